//! Stopping, holding and mending a run.

use crate::support::{CLAIMS_TABLE, Db, Running, Site, claims, wait_until};

/// Its second step leaves a child in another session, notes that child's number, and waits for the file `go`.
fn night(second_step_keys: &str) -> Site {
    let site = Site::new();
    site.job(
        "night",
        &format!(
            "
steps:
  first: {{shell: echo first >> seen}}
  second:
    shell: test -e go || {{ setsid sleep 600 & echo $! > child; }}; echo second >> seen; until test -e go; do sleep \
    0.01; done
    {second_step_keys}
  third: {{shell: echo third >> seen}}"
        ),
    );
    site
}

fn start_second_step(site: &Site) -> Running {
    let running = site.start("run night --json");
    wait_until("the second step runs", || site.read("seen").contains("second"));
    running
}

fn is_child_alive(site: &Site) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", site.read("child").trim())).is_ok_and(|stat| !stat.contains(") Z"))
}

#[test]
fn a_stop_ends_the_whole_tree_and_leaves_the_step_in_doubt() {
    let site = night("");
    let running = start_second_step(&site);
    site.dayend("stop 1", 0).says(&["stopped"]);
    assert_eq!(running.wait().exits(16).states(), ["first succeeded", "second in_doubt", "third pending"]);
    assert!(!is_child_alive(&site));
    site.dayend("run night", 12).says(&["dayend mark-ok 1 second", "dayend rerun 1 second"]);
    site.dayend("mark-ok 1 second", 0);
    site.dayend("resume 1", 0);
    assert_eq!(site.read("seen"), "first\nsecond\nthird\n");
    let actions: Vec<_> = site.show(1)["audit"].as_array().unwrap().iter().map(|it| it["action"].clone()).collect();
    assert_eq!(actions, ["start", "stop", "end", "mark-ok", "resume", "end"]);
}

#[test]
fn a_timeout_ends_the_whole_tree_and_is_a_plain_failure() {
    let site = night("timeout: 1s");
    site.dayend("run night", 8).says(&["timed out after 1s"]);
    assert!(!is_child_alive(&site));
    site.write("go", "").dayend("run night", 0);
}

#[test]
fn after_a_kill_a_command_waits_for_a_person_and_never_runs_twice_at_once() {
    for (keys, command) in [("", "rerun 1 second"), ("repeatable: true", "run night")] {
        let site = night(keys);
        start_second_step(&site).kill();
        assert!(is_child_alive(&site));
        if keys.is_empty() {
            site.dayend("run night", 12).says(&["in doubt"]);
        }
        let orphan = site.read("child");
        let running = site.start(command);
        wait_until("it runs again", || site.read("seen").matches("second").count() == 2);
        let copy = site.read("child");
        assert!(!is_child_alive(site.write("child", orphan)));
        site.write("go", "").shell(&format!("kill {copy}")).exits(0);
        running.wait().exits(0);
        assert_eq!(site.read("seen"), "first\nsecond\nsecond\nthird\n");
    }
}

#[test]
fn a_live_run_waits_for_its_release_and_a_resume_does_not() {
    let site = night("");
    let running = start_second_step(&site);
    site.dayend("hold 1 second", 2);
    site.dayend("hold 1 third", 0);
    site.write("go", "").shell("kill $(cat child)").exits(0);
    wait_until("it says that it is held", || site.dayend("log 1", 0).out.contains("held"));
    running.signal("TERM");
    running.wait().exits(16);
    site.dayend("resume 1", 12);
    assert_eq!(site.read("seen"), "first\nsecond\n");
    site.dayend("release 1", 0);
    site.dayend("resume 1", 0);

    std::fs::remove_file(site.path("go")).unwrap();
    let running = start_second_step(site.write("seen", ""));
    site.dayend("hold 2", 0);
    site.write("go", "").shell("kill $(cat child)").exits(0);
    wait_until("the second step is through", || site.state_of(2, "second") == "succeeded");
    assert_eq!(site.state_of(2, "third"), "pending");
    site.dayend("release 2", 0);
    running.wait().exits(0);
}

#[test]
fn a_rerun_takes_the_steps_descendants_and_no_others() {
    let site = Site::new();
    let step = |name: &str, after: &str| format!("  {name}: {{after: [{after}], shell: echo {name} >> seen}}\n");
    site.job("night", &["steps:\n".to_owned(), step("a", ""), step("b", "a"), step("c", "b"), step("d", "a")].concat())
        .dayend("run night", 0);
    site.write("seen", "").dayend("rerun 1 b", 0);
    assert_eq!(site.read("seen"), "b\nc\n");
    site.dayend("rerun 1 bb", 2).says(&["did you mean `b`"]);
    site.dayend("mark-ok 1 a", 2);
    site.dayend("show 9", 2).says(&["no run 9"]);
}

#[test]
fn marking_a_job_step_marks_its_runs_too() {
    let site = Site::new();
    site.job("inner", "params: {n: text}\nsteps: {bad: {run: ['false']}, rest: {shell: echo rest >> seen}}");
    site.job("middle", "steps: {each: {for_each: {values: [a, b]}, job: inner, params: {n: '${item}'}}}");
    site.job("top", "steps: {first: {job: middle}, last: {shell: echo last >> seen}}");
    site.dayend("run top --date 2027-01-04", 8);
    site.dayend("mark-ok 2 'each[1]'", 0);
    assert_eq!([&site.show(3)["state"], &site.show(4)["state"]], ["succeeded", "failed"]);
    site.dayend("mark-ok 1 first", 0);
    site.dayend("resume 1", 0);
    assert_eq!(site.runs("--state succeeded").len(), 4);
    assert_eq!(
        site.dayend("show 4 --json", 0).says(&["with first of run 1"]).states(),
        ["bad succeeded", "rest skipped"]
    );
    site.dayend("run inner n=b --date 2027-01-04", 10);
    assert_eq!(site.read("seen"), "last\n");
}

#[test]
#[ignore = "needs script, for a terminal"]
fn progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere() {
    let site = Site::new();
    site.write("a.csv", crate::support::claims(1..=3000));
    let copy = "dayend copy a.csv b.csv --set rate=1000";
    site.set_env("TERM", "xterm").shell(&format!("script -qec 'stty cols 120; {copy}' /dev/null")).exits(0).says(&[
        "=>",
        "records/s",
        " left",
        "\x1b[",
    ]);
    let plain = site.shell(copy).exits(0).says(&["%", " left", "3,000 read, 3,000 written, 0 filtered, 0 rejected in"]);
    assert!(!plain.err.contains(['\x1b', '\r']));
}

#[test]
fn a_step_that_is_repeated_holds_back_all_that_follows_it() {
    let site = Site::new();
    let steps = [
        "a: {shell: test ! -e bad && echo a >> seen, on_resume: rerun}",
        "b: {shell: echo b >> seen}",
        "c: {shell: echo c >> seen; test -e go}",
    ];
    site.job("night", &format!("steps: {{{}}}", steps.join(", "))).dayend("run night", 8);
    let resumed = site.write("bad", "").write("go", "").dayend("resume 1 --json", 8);
    assert_eq!(resumed.states(), ["a failed", "b succeeded", "c pending"]);
    site.shell("rm bad && dayend resume 1").exits(0);
    assert_eq!(site.read("seen"), "a\nb\nc\na\nc\n");
}

#[test]
fn a_restored_target_is_loaded_again_and_the_partner_gets_no_second_file() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    let job = "steps:
  load: {read: {file: 'in-${business_date}.csv'}, write: {db: db, table: claims}}
  send: {shell: echo sent >> seen}\n";
    site.job("night", job).write("in-2027-01-04.csv", claims(1..=5)).write("in-2027-01-05.csv", claims(6..=10));
    let Db::Sqlite(file) = &db else { unreachable!() };
    site.dayend("run night --date 2027-01-04", 0);
    let backup = std::fs::read(file).unwrap();
    site.dayend("run night --date 2027-01-05", 0);
    std::fs::write(file, backup).unwrap();

    site.job("night", &format!("{job}  added: {{shell: echo added >> seen}}"));
    for run in [1, 2] {
        let ran = site.dayend(&format!("rerun {run} load --only --json"), 0);
        assert_eq!(ran.states(), ["load succeeded", "send succeeded", "added skipped"]);
        let log = site.dayend(&format!("log {run}"), 0).out;
        assert_eq!(log.matches("5 read, 5 written").count(), run, "{log}");
        assert_eq!(log.contains("no record was read or written this time"), run == 1, "{log}");
    }
    db.has_claims(1..=10);
    assert_eq!(site.read("seen"), "sent\nsent\n");
    site.dayend("audit", 0).says(&["load --only"]);
    site.dayend("rerun 1 --only", 2);
    site.dayend("rerun 1 lood --only", 2).says(&["did you mean `load`"]);
}

#[test]
fn an_unfinished_run_goes_on_after_the_one_step_that_is_rerun() {
    let site = Site::new();
    let job = "steps: {a: {shell: sleep 0.2; echo a >> seen}, b: {shell: echo b >> seen}, c: {shell: cat go >> seen}}";
    site.job("night", job).dayend("run night", 8);
    site.write("go", "c\n").dayend("rerun 1 a --only", 0);
    assert_eq!(site.read("seen"), "a\nb\na\nc\n");
}

#[test]
fn a_date_may_come_without_its_hyphens() {
    let site = Site::new();
    site.job("night", "steps: {a: {run: [echo]}}").dayend("run night --date 20270104", 0);
    site.dayend("run night --date 2027-01-04", 10);
    site.dayend("submit night --date 20270104", 10);
    assert_eq!(site.runs("--date 20270104").len(), 1);
    for wrong in ["270104", "20270230", "04012027", "2027-1-4"] {
        site.dayend(&format!("run night --date {wrong}"), 2).says(&["2027-01-31 or 20270131"]);
    }
}

#[test]
fn a_rerun_of_a_step_repeats_an_item_that_was_rerun_before() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "create table seen (item text)");
    let sql = "sql: {db: db, statements: ['insert into seen values (:item)']}";
    site.job("night", &format!("steps: {{each: {{for_each: {{values: [a, b]}}, {sql}}}}}"));
    site.shell("dayend run night && dayend rerun 1 'each[2]' && dayend rerun 1 each").exits(0);
    assert_eq!(db.rows("select item from seen order by 1"), ["a", "a", "b", "b", "b"]);
}

#[test]
fn a_rerun_says_what_it_repeats_before_it_does() {
    let site = Site::new();
    site.job("day", "steps: {fetch: {run: [echo, 1]}, load: {run: [echo, loading]}, send: {run: [echo, 3]}}");
    site.dayend("run day", 0);
    let said = site.dayend("rerun 1 load", 0).err;
    let (before, _) = said.split_once("loading").unwrap();
    assert!(before.contains("load runs again\nsend runs again\n") && !before.contains("fetch runs"), "{said}");
    let said = site.dayend("rerun 1 load --only", 0).err;
    assert!(said.contains("load runs again") && !said.contains("send runs again"), "{said}");
}
