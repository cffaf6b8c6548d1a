//! Slots, followers and deadlines, on the real clock. The scheduler's own tests simulate whole weeks.

use serde_json::json;

use super::{GATED, at_midday, clock_in};
use crate::support::{Site, wait_until};

#[test]
fn a_plan_shifts_holidays_and_starts_nothing() {
    let site = Site::new();
    site.write("calendars/bc.yaml", "holidays: [2027-01-01, 2027-01-04]\nthrough: 2027-01-04").job(
        "day",
        "schedule: {cron: '30 2 * * *', zone: America/Vancouver, calendar: bc, on_holiday: next}\nsteps: {a: \
         {run: [echo]}}",
    );
    let planned =
        site.dayend("plan --from 2027-01-03 --to 2027-01-06 --json", 0).says(&["no holidays after 2027-01-04"]);
    let slots: Vec<String> =
        planned.json_lines().iter().map(|it| format!("{} {}", it["business_date"], it["at"])).collect();
    let on = |date, day| format!(r#""2027-01-0{date}" "2027-01-0{day}T02:30:00-0"#);
    assert_eq!(slots.len(), 4);
    assert!(
        slots.iter().zip([on(3, 5), on(4, 5), on(5, 5), on(6, 6)]).all(|(slot, start)| slot.starts_with(&start)),
        "{slots:?}"
    );
    assert!(!site.path(".dayend").exists());
    site.dayend("plan --from 2027-01-03 --to 2027-01-02", 2).says(&["before it starts"]);
}

#[test]
fn check_sees_jobs_and_calendars_together() {
    let site = Site::new();
    let job = |keys: &str| format!("{keys}\nsteps: {{a: {{run: [echo]}}}}");
    site.job("a", &job("after: [b]")).job("b", &job("after: [a, lod]")).job("load", &job("uses: {sas: 1}\nqueue: q"));
    site.job("c", &job("schedule: {at: '02:00', calendar: none, on_holiday: skip}\nparams: {n: integer}"));
    site.job("d", &job("trigger: {file: x}"))
        .job("e", &job("deadline: '06:00'"))
        .write("calendars/x.yaml", "holidays: [soon]");
    site.dayend("check", 2).says(&[
        "in a cycle: a, b",
        "there is no job `lod`",
        "unknown resource `sas`",
        "unknown queue `q`",
        "calendars/none.yaml",
        "has no value for `n`",
        "params: {file: path}",
        "on which days this deadline holds",
        "calendars/x.yaml:1",
    ]);
}

#[test]
fn every_slot_runs_once_across_kills() {
    let site = Site::new();
    site.job("tick", "schedule: {cron: '* * * * * *', catch_up: all}\nsteps: {a: {wait: 0}}");
    for count in [2, 4, 6] {
        let server = site.serve("");
        site.await_runs("--state succeeded", count);
        server.process.kill();
        std::thread::sleep(std::time::Duration::from_millis(1200));
    }
    let second =
        |run: &serde_json::Value| run["slot"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    let slots: Vec<i64> = site.runs("").iter().map(second).collect();
    assert_eq!(slots, (slots[0]..).take(slots.len()).collect::<Vec<_>>());
}

#[test]
fn a_job_follows_others_on_their_date_and_passes_one_that_is_not_planned() {
    let site = Site::new();
    let step = "steps: {a: {shell: echo $DAYEND_BUSINESS_DATE >> seen}}";
    site.job("first", GATED).job("never", &format!("schedule: {{at: '02:00', from: 2200-01-01}}\n{step}"));
    site.job("daily", &format!("schedule: {{at: '02:00'}}\n{step}"))
        .job("last", &format!("after: [first, never, daily]\n{step}"));
    let server = site.serve("");
    site.write("go-x", "").dayend("submit first --date 2020-03-02 --wait", 0);
    site.await_runs("last", 1);
    assert_eq!(site.await_wait(2, "job", "daily"), "daily has not run for 2020-03-02 yet");
    server.drain();
    // What ends while no server runs still counts.
    site.dayend("run daily --date 2020-03-02", 0);
    site.dayend("run daily --date 2020-03-03", 0);
    let _server = site.serve("");
    let followers = site.await_runs("last --state succeeded", 2);
    assert_eq!(
        followers.iter().map(|run| run["business_date"].clone()).collect::<Vec<_>>(),
        ["2020-03-02", "2020-03-03"]
    );
    assert_eq!(site.runs("last").len(), 2);
}

#[test]
fn a_sequential_follower_waits_for_a_date_that_has_not_reached_it() {
    let site = Site::new();
    site.job("load", "schedule: {at: '02:00'}\nsteps: {a: {shell: 'test ! -e bad-$DAYEND_BUSINESS_DATE'}}");
    site.job("post", "after: [load]\nsequential: true\nsteps: {a: {shell: echo $DAYEND_BUSINESS_DATE >> seen}}");
    let _server = site.write("bad-2020-03-02", "").write("bad-2020-03-04", "").serve("");
    site.dayend("backfill load --from 2020-03-01 --to 2020-03-05", 0);
    site.await_runs("load --state failed", 2);
    site.await_runs("post", 3);
    site.shell("rm bad-* && dayend resume 2").exits(0);
    site.await_runs("post --state succeeded", 3);
    site.dayend("abandon 4", 0);
    site.await_runs("post --state succeeded", 4);
    assert_eq!(site.read("seen"), "2020-03-01\n2020-03-02\n2020-03-03\n2020-03-05\n");
}

#[test]
fn a_sequential_follower_keeps_its_order_through_a_chain_and_when_a_person_queues_it() {
    let site = Site::new();
    site.job("load", "schedule: {at: '02:00'}\nsteps: {a: {shell: 'test ! -e bad-$DAYEND_BUSINESS_DATE'}}");
    site.job("mid", "after: [load]\nsteps: {a: {shell: 'true'}}");
    site.job("post", "after: [mid]\nsequential: true\nsteps: {a: {shell: echo $DAYEND_BUSINESS_DATE >> seen}}");
    let _server = site.write("bad-2020-03-02", "").serve("");
    site.dayend("backfill post --from 2020-03-03 --to 2020-03-03", 0);
    site.dayend("backfill load --from 2020-03-02 --to 2020-03-03", 0);
    wait_until("it says why", || site.show(1)["waiting"]["message"] == "run 2 of load for 2020-03-02 is failed");
    site.shell("rm bad-* && dayend resume 2").exits(0);
    site.await_runs("post --state succeeded", 2);
    assert_eq!(site.read("seen"), "2020-03-02\n2020-03-03\n");
}

#[test]
fn a_backfill_goes_oldest_first_and_a_failed_date_holds_the_later_ones() {
    let site = Site::new();
    site.job(
        "day",
        "schedule: {cron: '0 2 * * MON-FRI'}\nsequential: true
steps: {a: {shell: 'test ! -e bad-$DAYEND_BUSINESS_DATE && echo $DAYEND_BUSINESS_DATE >> seen'}}",
    );
    let (_server, backfill) =
        (site.write("bad-2020-03-06", "").serve(""), "backfill day --from 2020-03-05 --to 2020-03-10");
    assert_eq!(site.dayend(&format!("{backfill} --json"), 0).json_lines().len(), 4);
    site.await_state(2, "failed");
    wait_until("the next date says why", || {
        site.show(3)["waiting"]["message"] == "run 2 of day for 2020-03-06 is failed"
    });
    site.dayend("backfill day --from 2020-03-09 --to 2020-03-09", 12);
    site.dayend("show 2 --report", 0).says(&["exited with code 1", "run 3 of day, for 2020-03-09, is queued"]);
    site.shell("rm bad-*").exits(0);
    site.dayend(backfill, 0).says(&["already done"]);
    site.await_state(4, "succeeded");
    assert_eq!(site.read("seen"), "2020-03-05\n2020-03-06\n2020-03-09\n2020-03-10\n");
    site.dayend(backfill, 10);
    site.dayend("submit day --date 2020-03-09", 10);
}

#[test]
fn a_likely_miss_is_alerted_early_and_hurries_its_path_and_a_miss_even_if_nothing_started() {
    let site = Site::new();
    site.write("dayend.yaml", at_midday() + "resources: {door: 0}");
    site.job(
        "load",
        "params: {file: {default: x}}\ntrigger: {file: in/*}\nuses: {door: 1}\nsteps: {a: {shell: echo load >> seen}}",
    );
    site.job("other", "priority: 500\nuses: {door: 1}\nsteps: {a: {shell: echo other >> seen}}");
    let report = |deadline: &str| format!("after: [load]\ndeadline: {deadline}\nsteps: {{a: {{run: [echo]}}}}");
    site.job("report", &report(&clock_in(3600))).dayend("run report --date 2020-01-01", 0);
    crate::support::Db::Sqlite(site.path(".dayend/store.db"))
        .run("update dayend_runs set started_at = ended_at - 7200000");
    let _server = site.write("in/.keep", "").serve("");
    let alert = site.await_alert("at_risk");
    assert!(alert["detail"].as_str().unwrap().starts_with("load: has no run yet"), "{alert}");
    let outlook = site.dayend("plan --critical-path --json", 0).json();
    assert_eq!([&outlook["path"][0]["job"], &outlook["path"][1]["usual_seconds"]], [&json!("load"), &json!(7200.0)]);
    site.dayend("plan --critical-path", 0).says(&["LATE", "2h00m"]);

    site.dayend("submit other", 0);
    site.dayend("submit load", 0);
    let store = crate::support::Db::Sqlite(site.path(".dayend/store.db"));
    wait_until("the load is hurried", || store.count("dayend_runs where urgency > 0") == 1);
    site.write("none/.keep", "").job(
        "lone",
        &format!(
            "params: {{file: path}}\ntrigger: {{file: none/*, by: {0}}}\ndeadline: {0}\nsteps: {{a: {{run: [echo]}}}}",
            clock_in(8)
        ),
    );
    site.write("dayend.yaml", site.read("dayend.yaml").replace("door: 0", "door: 1"));
    site.await_state(2, "succeeded");
    assert_eq!(site.read("seen"), "load\nother\n");
    assert_eq!([&site.await_alert("late")["job"], &site.await_alert("missing_file")["job"]], ["lone"; 2]);
}

#[test]
fn an_extra_run_neither_stands_for_the_nights_run_nor_starts_its_followers() {
    let site = Site::new();
    let job = |at: &str| format!("schedule: {{at: {at}}}\nsteps: {{a: {{shell: test -e go && echo a >> seen}}}}");
    site.write("dayend.yaml", at_midday())
        .job("a", &job(&clock_in(3600)))
        .job("b", "after: [a]\nsteps: {b: {shell: echo b >> seen}}");
    let _server = site.serve("");
    site.write("go", "").dayend("submit a --wait", 0);
    site.shell("rm go; dayend run a").exits(8).says(&["an extra run"]);
    site.dayend("plan b", 0).says(&["b has no schedule", "after a", "no slots are planned from"]);
    site.write("go", "").job("a", &job(&clock_in(-60))).await_runs("b --state succeeded", 1);
    assert_eq!((site.read("seen"), site.show(2)["state"].clone()), ("a\na\nb\n".to_owned(), "failed".into()));
}

#[test]
fn a_run_is_called_extra_only_where_another_is_planned_for_its_day() {
    let site = Site::new();
    let job = |when: &str| format!("schedule: {{at: {}{when}}}\nsteps: {{a: {{run: [echo]}}}}", clock_in(3600));
    site.write("dayend.yaml", at_midday()).job("daily", &job("")).job("over", &job(", until: 2020-01-01"));
    let server = site.serve("");
    site.set_env("DAYEND_TOKEN", &site.token("operator", "--role operator"));
    let remote = format!("--server {}", server.url);
    for command in ["run JOB".to_owned(), format!("submit JOB --wait {remote}"), format!("submit JOB {remote}")] {
        for (job, times) in [("daily", 1), ("over", 0)] {
            let ran = site.dayend(&command.replace("JOB", job), 0);
            assert_eq!((ran.out + &ran.err).matches("an extra run").count(), times, "{command}: {job}");
        }
    }
}

#[test]
fn a_follower_that_is_added_while_no_server_runs_starts_for_no_past_date() {
    let site = Site::new();
    let (job, follower) =
        ("steps: {a: {run: [echo]}}", |job: &str| format!("after: [{job}]\nsteps: {{a: {{run: [echo]}}}}"));
    let server = site.job("a", job).job("x", job).job("y", &follower("x")).serve("");
    site.dayend("submit a --date 2020-03-02 --wait", 0);
    server.drain();
    site.job("pay", &follower("a")).dayend("run x --date 2020-03-02", 0);
    let _server = site.serve("");
    site.await_runs("y", 1);
    assert_eq!(site.runs("pay").len(), 0);
}

#[test]
fn a_slot_past_its_calendars_end_waits_and_then_goes_by_the_extended_calendar() {
    let site = Site::new();
    let calendar = |more: &str| site.write("calendars/bank.yaml", format!("weekend: []\n{more}"));
    calendar("holidays: [2020-01-01]");
    let jobs = [("extended", "skip"), ("released", "skip"), ("shifted", "next"), ("skipped", "skip")];
    for (job, on_holiday) in jobs {
        let name = if job.starts_with('s') { "bank" } else { "other" };
        let schedule = format!("cron: '*/3 * * * * *', catch_up: all, calendar: {name}, on_holiday: {on_holiday}");
        site.job(job, &format!("schedule: {{{schedule}}}\nsteps: {{a: {{run: [echo]}}}}"));
    }
    let _server = site.write("calendars/other.yaml", "weekend: []\nthrough: 2020-01-01").serve("");
    let first = jobs.map(|(job, _)| site.await_runs(job, 1).remove(0));
    let [extended, released, shifted, skipped] = first.each_ref().map(|run| run["run"].as_u64().unwrap() as u32);
    assert!(site.await_wait(released, "calendar", "other").contains("no holidays after 2020-01-01"));
    wait_until("it is alerted", || site.dayend("alerts --json", 0).out.contains("waits for its calendar"));
    site.dayend(&format!("release {released} --now"), 0);
    site.await_state(released, "succeeded");

    let dates = [&first[2]["business_date"], &first[3]["business_date"]];
    calendar(&format!("holidays: [{}, {}]\nthrough: 2200-01-01", dates[0], dates[1]));
    assert!(site.await_wait(shifted, "time", "").contains("has moved it"));
    wait_until("it is ruled out", || site.await_wait(skipped, "calendar", "bank").contains("no longer runs"));
    assert_eq!(site.show(extended)["state"], "queued");
    site.write("calendars/other.yaml", "weekend: []\nthrough: 2200-01-01");
    site.await_state(extended, "succeeded");
}
