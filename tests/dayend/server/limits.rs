//! Limits that reach past a run's start, and streams that wait for each other.

use super::{GATED, at_midday};
use crate::support::{CLAIMS_TABLE, Db, Site, claims, wait_until};

#[test]
fn what_a_step_submits_counts_against_its_user_and_may_take_its_place() {
    let site = Site::new();
    let fan = "steps: {a: {shell: 'dayend submit gated name=a; dayend submit gated name=b --wait'}}";
    site.write("dayend.yaml", "users: {ann: {runs: 1}}").job("gated", GATED).job("fan", fan);
    let (server, token) = (site.serve(""), site.token("ann", "--role operator"));
    server.json(&token, "POST /api/v1/jobs/fan/runs", "{}");
    site.await_runs("", 3);
    site.await_wait(3, "limit", "ann");
    site.await_state(2, "running");
    server.json(&token, "POST /api/v1/jobs/gated/runs", r#"{"params": {"name": "c"}}"#);
    site.await_wait(4, "limit", "ann");
    site.shell("touch go-c go-b go-a").exits(0);
    site.await_runs("--state succeeded", 4);
    assert_eq!(site.read("began"), "a\nb\nc\n");
}

#[test]
fn a_run_that_uses_up_the_days_time_waits_at_its_next_safe_place() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    site.write("dayend.yaml", site.read("dayend.yaml") + &at_midday()).write("a.csv", claims(1..=20_000));
    // At its own rate this would outlast the test's patience many times over.
    let load = "load: {read: {file: a.csv}, write: {db: db, table: claims}, rate: 10}";
    site.job("load", &format!("limits: {{time_a_day: 1s}}\nsteps: {{{load}}}"));
    site.job("shell", &format!("limits: {{time_a_day: 1ms}}\n{GATED}  next: {{shell: touch next}}"));
    let _server = site.serve("");
    site.dayend("submit load", 0);
    assert_eq!(site.await_wait(1, "limit", "job load"), "job load has had its 1s of run time for today");
    assert_eq!(site.state_of(1, "load"), "pending");
    site.shell("dayend adjust 1 --rate 1000000 && dayend release 1 --now").exits(0);
    site.await_state(1, "succeeded");
    db.has_claims(1..=20_000);

    site.dayend("submit shell", 0);
    wait_until("its time is used", || site.dayend("log 2", 0).out.contains("has had its 1ms"));
    site.write("go-x", "").await_wait(2, "limit", "job shell");
    assert_eq!([site.state_of(2, "work"), site.state_of(2, "next")], ["succeeded", "pending"]);
}

#[test]
fn waiting_uses_none_of_the_days_time() {
    let site = Site::new();
    site.write("dayend.yaml", at_midday());
    let _server = site.job("j", "limits: {time_a_day: 1ms}\nsteps: {a: {wait: 600ms}, b: {run: [echo]}}").serve("");
    site.dayend("submit j --wait", 0);
}

fn crossing_streams() -> Site {
    let site = Site::new();
    site.write("dayend.yaml", "resources: {a: 1, b: 1}");
    for (own, other) in [("a", "b"), ("b", "a")] {
        site.job(&format!("use-{own}"), &format!("uses: {{{own}: 1}}\nsteps: {{a: {{run: [echo]}}}}"));
        let steps = format!("meet: {{wait: {{file: go, quiet: 0}}}}, then: {{job: use-{other}}}");
        site.job(&format!("hold-{own}"), &format!("uses: {{{own}: 1}}\nsteps: {{{steps}}}"));
    }
    site
}

#[test]
fn streams_that_wait_for_each_other_are_told_of_and_a_stop_frees_them() {
    let site = crossing_streams();
    let _server = site.serve("");
    site.shell("dayend submit hold-a && dayend submit hold-b").exits(0);
    site.await_runs("--state running", 2);
    site.write("go", "");
    assert!(site.await_wait(1, "deadlock", "b").contains("`dayend stop 2`"));
    assert!(site.await_wait(2, "deadlock", "a").contains("`dayend stop 1`"));
    assert!(site.await_alert("failure")["summary"].as_str().unwrap().ends_with("is in a deadlock"));
    site.dayend("stop 2", 0);
    site.await_state(1, "succeeded");
    site.dayend("resume 2", 0);
}

#[test]
fn so_are_streams_at_two_terminals() {
    let site = crossing_streams();
    let first = site.start("run hold-a");
    site.await_runs("--state running", 1);
    let second = site.start("run hold-b");
    site.await_runs("--state running", 2);
    site.write("go", "").await_wait(1, "deadlock", "b");
    site.dayend("stop 2", 0);
    second.wait().exits(16);
    first.wait().exits(0).says(&["a deadlock"]);
}

#[test]
fn a_stream_that_only_waits_its_turn_is_in_no_deadlock() {
    let site = crossing_streams();
    let _server = site.job("busy", &format!("uses: {{b: 1}}\n{GATED}")).write("go", "").serve("");
    site.shell("dayend submit busy && dayend submit hold-a").exits(0);
    site.await_runs("", 3);
    site.await_wait(3, "resource", "b");
    site.write("go-x", "").await_state(2, "succeeded");
    assert_eq!(site.dayend("alerts --json", 0).out, "");
}
