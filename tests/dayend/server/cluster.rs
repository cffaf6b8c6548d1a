//! Several nodes on one PostgreSQL store.

use serde_json::Value;

use super::GATED;
use crate::support::{CLAIMS_TABLE, Db, Site, claims, claims_with_bad, wait_until};

/// The store and the table `claims` are in databases of their own on one server.
pub fn cluster() -> (Site, Db) {
    let (site, db) = (Site::new(), Db::postgres());
    db.serve(&site, CLAIMS_TABLE);
    db.run("create database store");
    site.set_env("DAYEND_STORE", &store_url(&db));
    (site, db)
}

fn store_url(db: &Db) -> String {
    format!("postgres://postgres@127.0.0.1:{}/store", db.server().port)
}

fn workers_of(steps: &Value) -> Vec<String> {
    let mut names: Vec<String> =
        steps.as_array().into_iter().flatten().filter_map(|it| Some(it["worker"].as_str()?.to_owned())).collect();
    names.sort();
    names
}

#[test]
#[ignore = "needs PostgreSQL"]
fn steps_go_to_the_least_loaded_worker_that_fits_and_a_drained_one_gets_none() {
    let (site, _db) = cluster();
    let steps: String =
        (1..=4).map(|n| format!("  s{n}: {{after: [], shell: 'until test -e go; do sleep 0.02; done'}}\n")).collect();
    site.job("wide", &format!("steps:\n{steps}"))
        .job("special", &format!("labels: [sas]\n{GATED}"))
        .dayend("project publish", 0);
    // From here on the store is the only place that has the definitions.
    site.shell("rm -r jobs dayend.yaml").exits(0);
    let _server = site.serve("--capacity 0");
    let _workers = [site.worker("small", "--capacity 2"), site.worker("large", "--capacity 6")];
    site.dayend("submit wide", 0);
    wait_until("all four run", || site.show(1)["steps"].as_array().unwrap().iter().all(|it| it["state"] == "running"));
    assert_eq!(workers_of(&site.show(1)["steps"]), ["large", "large", "large", "small"]);

    site.dayend("workers drain large", 0);
    site.dayend("workers", 0).says(&["draining", "3/6"]);
    site.write("go", "").await_state(1, "succeeded");
    site.shell("rm go; dayend submit wide").exits(0);
    wait_until("two run", || workers_of(&site.show(2)["steps"]) == ["small", "small"]);
    assert!(site.await_wait(2, "worker", "").contains("busy"));

    site.write("go", "").write("go-x", "").dayend("submit special", 0);
    assert_eq!(site.await_wait(3, "worker", "sas"), "work: no worker that has the labels sas is taking work");
    let _sas = site.worker("third", "--labels linux,sas");
    site.await_state(3, "succeeded");
    site.dayend("log 3", 0).says(&["work | at work"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_workers_partitions_go_on_elsewhere_and_it_commits_nothing_when_it_wakes() {
    let (site, db) = cluster();
    site.write("a.csv", claims_with_bad(1..=8000, &[100, 7900])).job("gated", &format!("labels: [a]\n{GATED}")).job(
        "load",
        "steps: {load: {read: {file: a.csv}, write: {db: db, table: claims}, partitions: 4, rate: 400, rejects: \
         {limit: 2}}}",
    );
    let _server = site.serve("--capacity 0");
    let (frozen, _other) = (site.worker("a", "--labels a"), site.worker("b", ""));
    site.dayend("submit load", 0);
    wait_until("the partitions are spread", || workers_of(&site.show(1)["steps"][0]["items"]) == ["a", "a", "b", "b"]);
    site.dayend("submit gated", 0);
    wait_until("all are at work", || {
        db.count("dayend_checkpoints where written > 0") == 4 && site.read("began") == "x\n"
    });
    frozen.freeze();
    site.dayend("adjust 1 --rate 100000", 0);
    site.await_state(1, "succeeded");
    site.await_state(2, "blocked");
    frozen.thaw();
    wait_until("it has joined again", || site.dayend("workers --json", 0).json_lines().len() == 3);
    site.write("go-y", "").dayend("submit gated name=y --wait", 0);
    db.has_claims((1..=8000).filter(|id| ![100, 7900].contains(id)));
    assert_eq!(site.dayend("show 1 --json", 0).counts(), [8000, 7998, 0, 2]);
    assert_eq!(
        (site.rejects(1), site.state_of(2, "work")),
        (vec!["100 amount".into(), "7900 amount".into()], "in_doubt".into())
    );
    site.dayend("log 1", 0).says(&["its worker a was lost"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_that_loses_the_store_stops_its_work_before_anyone_takes_it() {
    let (site, db) = cluster();
    site.job("long", "steps: {a: {shell: 'echo $$ > pid; exec sleep 600'}}");
    let server = site.serve("");
    site.dayend("submit long", 0);
    wait_until("it runs", || site.read("pid").ends_with('\n'));
    let mut spy = postgres::Client::connect(&store_url(&db), postgres::NoTls).unwrap();
    let own: i32 = spy.query_one("select pg_backend_pid()", &[]).unwrap().get(0);
    db.run("alter database store allow_connections false");
    db.run(&format!("select pg_terminate_backend(pid) from pg_stat_activity where datname = 'store' and pid <> {own}"));
    wait_until("the command is gone", || !std::path::Path::new(&format!("/proc/{}", site.read("pid").trim())).exists());
    let is_leased = "select extract(epoch from clock_timestamp()) * 1000 - seen_at < 15000 from dayend_nodes";
    assert!(spy.query_one(is_leased, &[]).unwrap().get::<_, bool>(0));
    assert_eq!(server.call("", "GET /healthz?ready=true", "").0, 503);
    db.run("alter database store allow_connections true");
    site.await_state(1, "blocked");
    assert_eq!(site.state_of(1, "a"), "in_doubt");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_moves_whole_and_its_half_done_work_goes_on() {
    let (site, db) = (Site::new(), Db::postgres());
    db.run("create database store");
    site.write("a.csv", claims_with_bad(1..=300, &[250])).job(
        "out",
        "steps: {once: {shell: echo once >> seen}, out: {read: {file: a.csv, csv: {fields: {id: integer, name: text, \
         amount: \
         'decimal(9,2)'}}}, write: {file: b.csv}, checkpoint: {records: 100}}}",
    );
    let (server, token, to) = (site.serve(""), site.token("ann", ""), store_url(&db));
    site.dayend("submit out --wait", 8);
    site.dayend(&format!("store move {to}"), 12).says(&["is using the store"]);
    server.drain();
    let (before, head) = (site.show(1), site.dayend("audit verify --json", 0).json()["head"].take());
    site.dayend(&format!("store move {to}"), 0);
    site.dayend("run out", 2).says(&["has been moved to postgres://"]);

    site.set_env("DAYEND_STORE", &to).dayend(&format!("audit verify --head {head}"), 0);
    assert_eq!((site.show(1), site.rejects(1)), (before, vec!["250 amount".to_owned()]));
    let server = site.write("a.csv", claims(1..=300)).serve("");
    site.dayend("resume 1", 0);
    assert_eq!((site.read("b.csv"), site.read("seen")), (claims(1..=300), "once\n".to_owned()));
    assert_eq!(site.dayend("submit out --wait --json", 0).json()["run"], 2);
    assert_eq!(server.call(&token, "GET /api/v1/runs", "").0, 200);

    postgres::Client::connect(&to, postgres::NoTls)
        .unwrap()
        .batch_execute("update dayend_store set version = 999")
        .unwrap();
    site.dayend("worker", 8).says(&["version 999", "upgrade Dayend"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_with_an_old_checkout_does_not_undo_the_clusters_version() {
    let (site, _db) = cluster();
    site.job("say", "steps: {a: {run: [echo, old]}}").dayend("project publish", 0);
    site.shell("mkdir new; cp -r jobs dayend.yaml new; cd new; sed -i s/old/new/ jobs/say.yaml").exits(0);
    let _upgraded = site.start_shell("cd new; exec dayend serve --listen 127.0.0.1:0");
    wait_until("it has joined", || site.dayend("workers --json", 0).json_lines().len() == 1);
    let _stale = site.serve("");
    site.dayend("submit say --wait", 0).says(&["| new"]);
    assert_eq!(site.dayend("project versions --json", 0).json_lines().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_database_can_be_the_store_and_a_target() {
    let (site, db) = (Site::new(), Db::postgres());
    db.serve(&site, CLAIMS_TABLE);
    site.set_env("DAYEND_STORE", &db.url()).write("a.csv", claims(1..=9)).job(
        "night",
        "steps:
  load: {read: {file: a.csv}, write: {db: db, table: claims}}
  more: {sql: {db: db, statements: [\"insert into claims values (10, 'x', 10.25)\"]}}
  out: {read: {db: db, table: claims}, write: {file: b.csv}}",
    );
    let _server = site.serve("");
    site.dayend("submit night --wait", 0);
    db.has_claims(1..=10);
    site.dayend("store backup night.db", 0);
    assert_eq!(site.runs("--store night.db")[0]["state"], "succeeded");
}
