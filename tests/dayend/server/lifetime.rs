//! Edits while a server runs, SIGTERM, kills and backups.

use super::GATED;
use crate::support::{CLAIMS_TABLE, Db, Site, claims, wait_until};

#[test]
fn an_edit_is_taken_in_and_a_broken_one_leaves_the_last_sound_one_in_force() {
    let site = Site::new();
    let saying = |word: &str| format!("steps: {{a: {{run: [echo, {word}]}}}}");
    let server = site.job("say", &saying("one")).job("broken", "steps: 7").serve("");
    site.dayend("submit broken", 2).says(&["no job `broken`"]);
    site.dayend("submit say --wait", 0).says(&["| one"]);
    site.job("say", &saying("two")).dayend("submit say --wait", 0).says(&["| two"]);
    site.job("say", "steps: {a: {rnu: [echo]}}").job("new", &saying("new"));
    site.dayend("submit say --wait", 0).says(&["| two"]);
    site.dayend("submit new --wait", 0);
    site.dayend("alerts", 0).says(&["jobs/say.yaml has a mistake; the last sound one stays in force"]);
    site.dayend("audit search --job say --action define", 0).says(&["added in version 1", "changed in version 2"]);

    site.dayend("project rollback 1", 0);
    site.write("jobs/.say.yaml.swp", "").job("new", &saying("new")).dayend("submit new", 2);
    server.drain();
    let _server = site.serve("");
    site.dayend("submit say --wait", 0).says(&["| one"]);
    site.dayend("project show jobs/say.yaml 2", 0).says(&["echo, two"]);
    site.dayend("project publish", 2).says(&["rnu"]);
}

#[test]
fn a_live_run_keeps_its_definition_and_a_queued_one_takes_the_current() {
    let site = Site::new();
    let job = |word: &str| format!("limits: {{runs: 1}}\n{GATED}  last: {{shell: echo {word} >> seen}}");
    let _server = site.job("gated", &job("old")).serve("");
    site.dayend("submit gated name=a", 0);
    site.await_state(1, "running");
    site.dayend("submit gated name=b", 0);
    site.job("gated", &job("$DAYEND_PARAM_WORD").replace("params: {", "params: {word: {default: new}, "))
        .dayend("pause gated", 0);
    site.shell("touch go-a go-b; dayend unpause gated").exits(0);
    site.await_state(2, "succeeded");
    assert_eq!(site.read("seen"), "old\nnew\n");
}

fn slow_load() -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    site.write("a.csv", claims(1..=3000)).job("gated", GATED);
    site.job("load", "steps: {load: {read: {file: a.csv}, write: {db: db, table: claims}, rate: 500}}");
    (site, db)
}

#[test]
fn sigterm_lets_a_command_finish_and_a_load_goes_on_at_the_next_start() {
    let (site, db) = slow_load();
    let server = site.serve("");
    site.shell("dayend submit load && dayend submit gated").exits(0);
    wait_until("both have begun", || db.count("claims") > 0 && site.read("began") == "x\n");
    server.process.signal("TERM");
    wait_until("the load is handed on", || site.state_of(1, "load") == "ready");
    assert_eq!(server.call("", "GET /healthz?ready=true", "").0, 503);
    site.write("go-y", "").dayend("submit gated name=y", 0);
    site.write("go-x", "");
    server.process.wait().exits(0);
    assert_eq!([&site.show(2)["state"], &site.show(3)["state"]], ["succeeded", "queued"]);
    assert!(site.await_wait(3, "worker", "").contains("no server is running") && db.count("claims") < 3000);

    site.dayend("adjust 1 --rate 100000", 0);
    let _server = site.serve("");
    site.await_runs("--state succeeded", 3);
    db.has_claims(1..=3000);
}

#[test]
fn after_a_kill_loads_go_on_and_a_command_is_in_doubt() {
    let (site, db) = slow_load();
    let mut server = site.serve("");
    site.shell("dayend submit load && dayend submit gated").exits(0);
    for _ in 0..3 {
        let before = db.count("claims");
        wait_until("the load moves", || db.count("claims") > before && site.read("began") == "x\n");
        server.process.kill();
        server = site.serve("");
    }
    site.dayend("adjust 1 --rate 100000", 0);
    site.await_state(1, "succeeded");
    db.has_claims(1..=3000);
    assert_eq!((site.await_alert("in_doubt")["run"].clone(), site.read("began")), (2.into(), "x\n".to_owned()));
    site.dayend("submit gated --wait", 12).says(&["its command is still running"]);
    site.dayend("stop 2", 0);
    site.write("go-x", "").dayend("rerun 2 work", 0);
}

#[test]
fn a_backup_of_a_busy_store_is_a_whole_store() {
    let site = Site::new();
    site.write("a.csv", claims(1..=9)).job("out", "steps: {a: {read: {file: a.csv}, write: {file: b.csv}}}");
    let _server = site.job("tick", "schedule: {cron: '* * * * * *'}\nsteps: {a: {run: [echo]}}").serve("");
    site.dayend("submit out --date 2020-03-02 --wait", 0);
    site.job("live", "steps: {a: {wait: 1h}}").dayend("submit live", 0);
    site.dayend("store backup night.db", 0);
    assert_eq!(site.runs("live --store night.db")[0]["held"], true);
    let jobs = site.shell("cd /; dayend jobs --json --store \"$OLDPWD/night.db\"").exits(0).json_lines();
    let paused = jobs.iter().filter(|job| job["paused_by"] == "(backup)").map(|job| &job["job"]);
    assert_eq!(paused.collect::<Vec<_>>(), ["tick"]);
    site.dayend("alerts --store night.db", 0).says(&["restored from a backup"]);
    site.dayend("store backup night.db", 2).says(&["exists"]);
    assert_eq!(site.shell("stat -c %a night.db; ls -a | grep -c backup").out, "600\n0\n");
    site.dayend("audit verify --store night.db", 0);
    site.dayend("run out --date 2020-03-02 --store night.db", 10);
}

#[test]
fn a_store_that_cannot_be_written_is_named_with_the_likely_cause() {
    let site = Site::new();
    site.dayend("runs", 0);
    let words = [".dayend/store.db", "its disk is probably full"];
    site.shell("(trap '' XFSZ; ulimit -f 0; dayend runs) 2>&1 | cat").says(&words);
}

#[test]
#[ignore = "needs prlimit"]
fn an_idle_server_logs_that_it_cannot_write_its_store() {
    let site = Site::new();
    // The limit on a file's size holds for its log too, so that goes through a pipe.
    site.shell("mkfifo pipe").exits(0);
    let log = site.start_shell("exec cat pipe");
    let server = site.start_shell("exec dayend serve --listen 127.0.0.1:0 > pipe 2>&1");
    let logs = |words: &str| wait_until(words, || log.printed().0.contains(words));
    logs("started");
    wait_until("it has joined", || !site.dayend("workers --json", 0).json_lines().is_empty());
    for (limit, words) in [("0", "its disk is probably full"), ("unlimited", "the store can be written again")] {
        site.shell(&format!("prlimit --pid {} --fsize={limit}:", server.pid())).exits(0);
        logs(words);
    }
}

#[test]
fn a_backup_pauses_every_scheduled_job_but_those_that_append_files_to_tables() {
    let site = Site::new();
    for (name, read, write) in [
        ("append", "file: a.csv", "db: 'sqlite:a.db', table: t"),
        ("export", "file: a.csv", "file: b.csv"),
        ("query", "db: 'sqlite:a.db', query: select 1 as id", "db: 'sqlite:b.db', table: t"),
        ("replace", "file: a.csv", "db: 'sqlite:a.db', table: t, mode: replace"),
        ("upsert", "file: a.csv", "db: 'sqlite:a.db', table: t, mode: upsert, key: id"),
    ] {
        site.job(
            name,
            &format!("schedule: {{at: '02:00'}}\nsteps:\n  a:\n    read: {{{read}}}\n    write: {{{write}}}"),
        );
    }
    site.shell("dayend project publish && dayend store backup night.db").exits(0);
    let jobs = site.shell("cd /; dayend jobs --json --store \"$OLDPWD/night.db\"").exits(0).json_lines();
    let paused = jobs.iter().filter(|job| job["paused_by"] == "(backup)").map(|job| &job["job"]);
    assert_eq!(paused.collect::<Vec<_>>(), ["export", "query", "replace", "upsert"]);
}

#[test]
fn a_restored_store_lets_nobody_in_until_it_is_unlocked() {
    let site = Site::new();
    let [kept, gone] = ["kept", "gone"].map(|name| site.token(name, ""));
    site.shell("echo a-long-password | dayend user create ann --role admin").exits(0);
    site.job("nightly", "schedule: {at: '02:00'}\nsteps: {a: {run: [echo]}}").dayend("project publish", 0);
    site.shell("dayend store backup night.db && dayend token revoke gone").exits(0);
    site.shell("rm .dayend/store.db* && cp night.db .dayend/store.db").exits(0);
    let server = site.serve("");
    let statuses = || [&kept, &gone].map(|token| server.call(token, "GET /api/v1/jobs", "").0);
    let signs_in = || site.shell(&format!("echo a-long-password | dayend sign-in ann --server {}", server.url)).code;
    assert!(statuses() == [401, 401] && signs_in() != Some(0) && server.code.is_none());
    site.dayend("alerts", 0).says(&["locked until `dayend store unlock`", "paused until `dayend unpause JOB`"]);
    let refusals = [("ann", "a-long-password"), ("ann", ""), ("nobody", "a-long-password")].map(|(name, password)| {
        server.call("", "POST /api/v1/sign-in", &format!(r#"{{"name": "{name}", "password": "{password}"}}"#))
    });
    assert!(refusals[0].1.contains("store unlock") && refusals.iter().all(|it| *it == refusals[0]), "{refusals:?}");
    site.shell("dayend token revoke gone && dayend store unlock").exits(0).says(&["work again: 2"]);
    assert_eq!((statuses(), signs_in()), ([200, 401], Some(0)));
}

#[test]
fn the_threads_of_a_rush_of_calls_end_though_a_trickle_goes_on() {
    const RUSH: usize = 40;
    let site = Site::new();
    let (server, token) = (site.job("j", "steps: {a: {wait: 0s}}").serve(""), site.token("ann", "--role operator"));
    let threads = || std::fs::read_dir(format!("/proc/{}/task", server.process.pid())).unwrap().count();
    site.dayend("submit j --wait", 0);
    let before = threads();
    let store = rusqlite::Connection::open(site.path(".dayend/store.db")).unwrap();
    store.execute_batch("begin immediate").unwrap();
    std::thread::scope(|callers| {
        for _ in 0..RUSH {
            callers.spawn(|| server.call(&token, "POST /api/v1/jobs/j/runs", "{}"));
        }
        wait_until("the calls wait for the store", || threads() > before + RUSH * 3 / 4);
        store.execute_batch("rollback").unwrap();
    });
    wait_until("their threads have ended", || {
        server.json(&token, "GET /api/v1/runs?limit=1", "");
        threads() < before + RUSH / 4
    });
}
