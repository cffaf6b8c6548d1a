//! The step graph, and the kinds of step.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::{Db, Site, claims, wait_until};

#[test]
fn branches_run_side_by_side_and_join() {
    let site = Site::new();
    // Each branch waits for the other, so they end only if both are running.
    site.job(
        "night",
        "
steps:
  start: {run: [echo, '7']}
  left: {shell: 'touch left; until test -e right; do sleep 0.01; done', timeout: 60s}
  right: {after: [start], shell: 'touch right; until test -e left; do sleep 0.01; done; exit 4', ok: [4], timeout: 60s}
  unwanted: {after: [left], when: steps.start.output::integer > 7, shell: touch unwanted}
  join: {after: [unwanted, right], when: steps.right.rc = 4, run: [touch, '${steps.unwanted.state} \
  ${steps.start.output}']}",
    );
    let states = site.dayend("run night --json", 4).states();
    assert_eq!(states, ["start succeeded", "left succeeded", "right succeeded", "unwanted skipped", "join succeeded"]);
    assert!(site.path("skipped 7").exists() && !site.path("unwanted").exists());
    site.dayend("show 1", 0).says(&["●─╮ start", "●─╯ join"]);
}

#[test]
fn handlers_run_in_every_attempt_and_never_make_a_success() {
    let site = Site::new();
    site.job(
        "night",
        "
steps:
  once: {shell: echo once >> seen}
  always: {shell: echo always >> seen, on_resume: rerun}
  flaky: {shell: test -e go}
  later: {shell: echo later >> seen}
on_failure:
  page: {run: [sh, -c, 'echo page $0 >> seen', '${failure.step}']}
finally:
  tidy: {shell: echo tidy >> seen; test ! -e untidy}",
    );
    site.dayend("run night", 8);
    site.write("go", "").write("untidy", "").dayend("run night", 8);
    std::fs::remove_file(site.path("untidy")).unwrap();
    site.dayend("run night", 0);
    assert_eq!(
        site.read("seen").lines().collect::<Vec<_>>(),
        ["once", "always", "page flaky", "tidy", "always", "later", "tidy", "always", "tidy"]
    );
}

#[test]
fn a_failed_step_is_tried_again_as_often_as_it_says() {
    let site = Site::new();
    site.job(
        "night",
        "params: {need: integer}\nsteps: {flaky: {shell: 'echo >> tries; test $(wc -l < tries) = \
        $DAYEND_PARAM_NEED', retry: {times: 2, wait: 10ms}}}",
    );
    site.dayend("run night need=3", 0).says(&["try 2 of 3 comes in 10ms", "try 3 of 3 comes in 20ms"]);
    site.dayend("run night need=99", 8);
    assert_eq!(site.read("tries").len(), 6);
}

#[test]
fn values_stay_values_and_secrets_stay_out_of_the_store() {
    let site = Site::new();
    site.set_env("DB_URL", "postgres://u:url-s3cret@h/d").set_env("API_TOKEN", "env-s3cret").job(
        "night",
        r#"
key: order-${text}
params: {text: text, file: path}
steps:
  arguments: {run: [sh, -c, 'printf "%s|" "$@" > seen', sh, '${text}', '${file}']}
  shell: {shell: 'printf "%s" "${DAYEND_PARAM_TEXT}" >> seen; echo $DB_URL $API_TOKEN; seq 400000 >&2'}"#,
    );
    site.write("sub/here", "").shell("cd sub; dayend run night 'text=a b; $(touch owned) ${x}' file=./a.csv").exits(0);
    assert_eq!(
        site.read("seen"),
        format!("a b; $(touch owned) ${{x}}|{}|a b; $(touch owned) ${{x}}", site.path("sub/a.csv").display())
    );
    let log = site.dayend("log 1 shell", 0).says(&["postgres://u:", "| 400000\n"]).out;
    assert!(log.lines().count() < 300_000);
    site.shell("grep -r s3cret .dayend").exits(1);
    assert_eq!(site.dayend("runs --key 'order-a b; $(touch owned) ${x}' --json", 0).json_lines().len(), 1);
    assert_eq!(site.dayend("runs --key other --json", 0).out, "");
}

#[test]
fn only_the_items_that_did_not_succeed_run_again() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(
        &site,
        "create table regions (code text, size integer); insert into regions values ('AB', 1), ('BC', 2), ('ON', 3)",
    );
    site.write("in/a.csv", claims(1..=5)).write("in/b.csv", claims(6..=9)).job(
        "night",
        "
steps:
  load:
    for_each: {files: in/*.csv}
    read: {file: '${item}'}
    write: {db: db, table: claims, create: true}
  each:
    for_each: {db: db, query: select * from regions where size <= :steps.load.written}
    parallel: 2
    run: [sh, -c, 'test $0 != BC -o -e go && echo $DAYEND_ITEM_CODE $1 >> seen', '${item.code}', '${item.size * 10}']
  none:
    for_each: {files: nothing/*}
    run: ['false']
  empty:
    for_each: {values: []}
    run: ['false']",
    );
    assert_eq!(site.dayend("run night --json", 8).says(&["each[2]"]).counts(), [9, 9, 0, 0]);
    site.dayend("show 1", 0).says(&["each (2/3)", "each[2]"]);
    db.run("insert into regions values ('QC', 4)");
    site.write("go", "").dayend("run night", 0);
    assert_eq!(site.shell("sort seen").out, "AB 10\nBC 20\nON 30\n");
    db.has_claims(1..=9);
}

fn a_nul_is_carried_whole_or_not_at_all(site: &Site) {
    let db = Db::sqlite(site);
    db.serve(site, "create table seen (word text)");
    let job = r#"
steps:
  each:
    for_each: {db: db, query: "select 'a' || char(0) || 'b' as word"}
    sql: {db: db, statements: ["insert into seen values (:item.word)"]}
  say: {shell: printf 'a\000b'}
  use: {run: [touch, '${steps.say.output}']}
  pass: {after: [say], for_each: {db: db, query: "select char(0) as word"}, run: [echo]}
  complain: {after: [say], shell: printf 'a\000b'; exit 1}"#;
    let ran = site.job("j", job).dayend("run j --json", 8).says(&["output was not kept", "code 1: a\\\\0b"]);
    assert_eq!(ran.says(&["cannot hold a NUL"]).states()[..3], ["each succeeded", "say succeeded", "use failed"]);
    assert_eq!(db.rows("select hex(word) from seen"), ["610062"]);
}

#[test]
fn a_nul_in_an_item_or_an_output() {
    a_nul_is_carried_whole_or_not_at_all(&Site::new());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_nul_with_the_store_on_postgresql() {
    let (site, store) = (Site::new(), Db::postgres());
    a_nul_is_carried_whole_or_not_at_all(site.set_env("DAYEND_STORE", &store.url()));
}

#[test]
fn a_job_stream_resumes_inside_its_jobs() {
    let site = Site::new();
    site.job(
        "child",
        "params: {name: text}\nsteps: {first: {shell: echo $DAYEND_PARAM_NAME $DAYEND_BUSINESS_DATE >> \
        seen}, second: {shell: test -e $DAYEND_PARAM_NAME}}",
    );
    site.job(
        "stream",
        "steps: {one: {job: child, params: {name: a}}, two: {job: child, params: {name: 'b${steps.one.rc}'}}}",
    );
    site.write("a", "").dayend("run stream --date 2027-01-04", 8).says(&["two/second", "dayend show 3"]);
    site.write("b0", "").dayend("resume 1", 0);
    assert_eq!(site.read("seen"), "a 2027-01-04\nb0 2027-01-04\n");
    assert_eq!((site.show(3)["parent"].clone(), site.show(3)["attempt"].clone()), (1.into(), 2.into()));

    std::fs::remove_file(site.path("a")).unwrap();
    site.dayend("run stream --date 2027-01-05", 8);
    site.dayend("abandon 4", 0);
    assert_eq!(site.show(5)["state"], "abandoned");
}

#[test]
fn a_wait_ends_when_its_file_comes_and_survives_a_kill() {
    let site = Site::new();
    site.job(
        "night",
        "steps: {pause: {wait: 20ms}, past: {wait: {until: '00:00'}}, file: {wait: {file: in/*.ok, \
        quiet: 0}}, use: {run: [cp, '${steps.file.output}', seen]}}",
    );
    let running = site.start("run night");
    wait_until("it waits", || site.state_of(1, "file") == "waiting");
    running.kill();
    let running = site.start("run night");
    site.write("new.ok", "here").shell("mkdir in; mv new.ok in/").exits(0);
    running.wait().exits(0);
    assert_eq!(site.read("seen"), "here");
    site.job("never", "steps: {file: {wait: {file: never}, timeout: 50ms}}")
        .dayend("run never", 8)
        .says(&["timed out", "never"]);
}

#[test]
fn a_file_whose_time_is_far_from_ours_must_still_be_seen_to_settle() {
    for time in ["1 day ago", "tomorrow"] {
        let site = Site::new();
        site.job("night", "steps: {file: {wait: {file: a, quiet: 1h}}}")
            .shell(&format!("touch -d '{time}' a"))
            .exits(0);
        let running = site.start("run night");
        wait_until("it waits", || site.state_of(1, "file") == "waiting");
        running.kill();
        site.job("night", "steps: {file: {wait: {file: a, quiet: 100ms}}}").dayend("resume 1", 0);
    }
}

#[test]
fn a_file_that_is_there_at_the_timeout_may_settle_unless_it_changes() {
    let site = Site::new();
    site.job("night", "steps: {file: {wait: {file: a, quiet: 300ms}, timeout: 1ms}}");
    site.write("a", "whole").dayend("run night", 0);
    site.job("growing", "steps: {file: {wait: {file: a, quiet: 1h}, timeout: 1ms}}");
    let running = site.start("run growing");
    wait_until("it gives up", || site.write("a", site.read("a") + "more").state_of(2, "file") == "failed");
    running.wait().exits(8).says(&["timed out"]);

    site.job("once", "steps: {file: {wait: {file: a, quiet: 1h}, timeout: 300ms}}");
    let (running, store) = (site.start("run once"), Db::Sqlite(site.path(".dayend/store.db")));
    wait_until("it has looked late", || store.count("dayend_steps where run_id = 3 and memo like '% true %'") == 1);
    site.write("a", "changed");
    running.wait().exits(8).says(&["timed out"]);
}

#[test]
fn a_request_with_no_answer_is_in_doubt() {
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    site.set_env("API", &format!("http://{}", listener.local_addr().unwrap()));
    site.job("call", "params: {id: text}\nsteps: {call: {http: {url: '${env.API}/orders/${id}', method: POST}}}");
    let serve = |answer: &str| {
        let (mut stream, _) = listener.accept().unwrap();
        let head: Vec<String> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        stream.write_all(answer.as_bytes()).unwrap();
        (head[0].clone(), head.into_iter().find(|line| line.to_lowercase().starts_with("idempotency-key")).unwrap())
    };
    let running = site.start("run call id=../a?b");
    let (line, key) = serve("");
    assert_eq!(line, "POST /orders/..%2Fa%3Fb HTTP/1.1");
    running.wait().exits(12).says(&["in doubt"]);
    site.dayend("resume 1", 12);
    let running = site.start("rerun 1 call --json");
    assert_eq!(serve("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").1, key);
    assert_eq!(running.wait().exits(0).json()["steps"][0]["output"], "ok");
}

#[test]
fn the_business_date_turns_over_when_the_day_starts() {
    let site = Site::new();
    site.job("day", "steps: {a: {run: ['true']}}");
    for (starts, minutes) in [("00:00", 0), ("06:00", 360), ("23:59", 1439)] {
        let expected = || site.shell(&format!("date -u -d '{minutes} minutes ago' +%F")).out.trim().to_owned();
        site.write("dayend.yaml", format!("zone: UTC\nday_starts: '{starts}'"));
        let (before, run, after) = (expected(), site.dayend("run day --json", 0).json(), expected());
        assert!(run["business_date"] == before || run["business_date"] == after, "{starts}: {run}");
    }
}
