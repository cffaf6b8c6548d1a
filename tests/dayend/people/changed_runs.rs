//! What stopping, marking, rerunning and editing do to a task.

use super::{APPROVAL, Office};
use crate::support::{Site, wait_until};

#[test]
fn a_task_outlives_a_stop_and_ends_with_its_run() {
    let office = Office::with_jobs(&[("pay", APPROVAL)]);
    office.by("olga", "submit pay --date 2027-01-04", 0);
    office.site.await_task(1);
    office.by("olga", "hold 1 approve", 0);
    office.by("bea", "tasks complete 1", 12).says(&["is held"]);
    office.by("olga", "release 1", 0);
    office.by("olga", "stop 1", 0);
    office.by("bea", "tasks complete 1", 0).says(&["run 1 is stopped"]);
    assert_eq!(office.site.read("paid"), "");
    office.by("olga", "submit pay --date 2027-01-04 --wait", 0);
    assert_eq!(office.site.read("paid"), "paid\n");

    office.by("olga", "submit pay --date 2027-01-05", 0);
    office.site.await_task(2);
    office.by("olga", "stop 2", 0);
    office.by("olga", "abandon 2", 0);
    office.by("bea", "tasks complete 2", 12).says(&["is cancelled, by olga"]);
}

#[test]
fn mark_ok_passes_no_task_by_any_way() {
    let stream = "steps:\n  first: {job: pay}\n  second: {job: pay}\n  last: {run: [\"true\"]}";
    let office = Office::with_jobs(&[("pay", APPROVAL), ("stream", stream)]);
    office.by("olga", "submit stream", 0);
    office.site.await_task(1);
    office.by("olga", "stop 1", 0);
    for marked in ["2", "2 approve", "2 pay", "1 first", "1 second", "1 last"] {
        office.by("ada", &format!("mark-ok {marked}"), 2).says(&["only its answer can pass"]);
    }
    office.by("bea", "tasks complete 1", 0);
    office.by("ada", "mark-ok 2 pay", 0);
    office.by("ada", "mark-ok 1 first", 0);
    office.by("ada", "mark-ok 1 second", 2).says(&["the task `approve` of pay"]);
}

#[test]
fn a_rerun_asks_again() {
    let office = Office::with_jobs(&[("pay", APPROVAL)]);
    let rerun = |step: &str| {
        office.server.json(&office.tokens["olga"], "POST /api/v1/runs/1/rerun", &format!("{{\"step\": \"{step}\"}}"))
    };
    office.by("olga", "submit pay", 0);
    office.site.await_task(1);
    office.by("olga", "stop 1", 0);
    rerun("prepare");
    office.site.await_task(2);
    assert_eq!(office.site.history_of_task(1), ["open by dayend", "cancel by olga"]);
    office.by("bea", "tasks complete 2", 0);
    office.site.await_state(1, "succeeded");
    rerun("approve");
    office.site.await_task(3);
    assert_eq!(office.site.read("paid"), "paid\n");
}

#[test]
fn an_edit_that_weakens_an_unanswered_task_is_audited_and_alerted() {
    let edits = [
        ("  approve: {task: {title: Pay it, group: buyers}}\n", "", "no longer has it"),
        ("task: {title: Pay it, group: buyers}", "run: [\"true\"]", "no longer has it"),
        ("approve: {", "approve: {when: false, ", "changes it"),
        ("pay: {", "pay: {after: [prepare], ", "changes it"),
        ("group: buyers", "group: buyers, self_approval: true", "changes it"),
    ];
    let names = ["a", "b", "c", "d", "e"];
    let office = Office::with_jobs(&names.map(|name| (name, APPROVAL)));
    for (run, name) in (1..).zip(names) {
        office.by("olga", &format!("submit {name}"), 0);
        office.site.await_task(run);
        office.by("olga", &format!("stop {run}"), 0);
    }
    for ((run, name), (old, new, how)) in (1..).zip(names).zip(edits) {
        office.site.job(name, &APPROVAL.replace(old, new));
        office.site.dayend("project publish", 0);
        office.server.json(&office.tokens["olga"], &format!("POST /api/v1/runs/{run}/resume"), "{}");
        office.site.dayend(&format!("audit search --run {run} --action task-edit"), 0).says(&["olga", how]);
        assert_eq!(office.site.history_of_task(run), ["open by dayend", "cancel by olga"]);
    }
    assert!(office.site.await_alert("warning")["summary"].as_str().unwrap().contains("olga resumed run 1"));
}

#[test]
fn a_question_that_has_changed_on_resume_is_asked_anew() {
    let job = "steps:
  price: {on_resume: rerun, run: [cat, price]}
  approve: {task: {title: \"Pay ${steps.price.output}\", group: buyers}}";
    let office = Office::with_jobs(&[("pay", job)]);
    office.site.write("price", "5");
    office.by("olga", "submit pay", 0);
    office.site.await_task(1);
    office.by("olga", "stop 1", 0);
    office.site.write("price", "5000");
    office.by("olga", "submit pay", 0);
    wait_until("the first is cancelled", || office.site.history_of_task(1).len() == 2);
    assert_eq!(office.site.await_task(2)["title"], "Pay 5000");
}

#[test]
fn corrected_records_need_an_approval_of_their_own() {
    let job = "params: {file: path}
steps:
  approve: {task: {group: buyers}}
  load: {read: {file: \"${file}\"}, check: {some: n > 0}, rejects: {limit: 1}, write: {file: \"${file}.out.csv\"}}";
    let office = Office::with_jobs(&[("load", job)]);
    office.site.write("first.csv", "n,m\n1,1\n0,1\n").write("fixed.csv", "n,m\n9000,1\n");
    office.by("olga", "submit load file=first.csv", 0);
    office.site.await_task(1);
    office.by("bea", "tasks complete 1", 0);
    office.site.await_state(1, "succeeded");
    office.by("olga", "submit load file=fixed.csv --corrects 1", 0);
    assert_eq!(office.site.await_task(2)["run"], 2);
}

#[test]
fn a_step_that_decides_on_a_task_cannot_be_marked_and_a_later_skip_is_audited() {
    let job = "steps:
  size: {run: [cat, size]}
  copy: {run: [echo, \"${steps.size.output}\"]}
  notify: {run: [cat, notified]}
  approve: {when: \"steps.copy.output = 'large'\", task: {group: buyers}}";
    let office = Office::with_jobs(&[("pay", job)]);
    office.by("olga", "submit pay --wait", 8);
    for step in ["size", "copy"] {
        office.by("olga", &format!("mark-ok 1 {step}"), 2).says(&["decides whether the task `approve`"]);
    }
    office.site.write("size", "large");
    office.by("olga", "submit pay --wait", 8);
    office.by("olga", "mark-ok 1 notify", 0);
    office.by("olga", "submit pay", 0);
    office.site.await_task(1);
    office.by("bea", "tasks reject 1 --comment no", 0);
    office.site.await_state(1, "failed");
    office.site.write("size", "small").write("notified", "");
    office.server.json(&office.tokens["olga"], "POST /api/v1/runs/1/rerun", r#"{"step": "size"}"#);
    office.site.await_state(1, "succeeded");
    office.site.dayend("audit search --run 1 --action task-skip", 0).says(&["was asked before"]);
}

#[test]
fn a_failed_run_does_not_wait_for_its_task_and_an_answer_starts_nothing_while_it_cleans_up() {
    let rest = "  other: {after: [], run: [cat, mended]}
on_failure:
  undo: {shell: 'touch undoing; until test -e undone; do sleep 0.1; done'}";
    let office = Office::with_jobs(&[("pay", &format!("{APPROVAL}{rest}"))]);
    office.by("olga", "submit pay", 0);
    wait_until("it cleans up", || office.site.path("undoing").exists());
    office.by("bea", "tasks complete 1", 0);
    office.site.write("undone", "").await_state(1, "failed");
    office.site.await_alert("failure");
    assert_eq!(office.site.read("paid"), "");
    office.site.write("mended", "");
    office.by("olga", "submit pay --wait", 0);
    assert_eq!(office.site.read("paid"), "paid\n");
}

#[test]
fn a_failed_run_waits_for_no_task_further_down() {
    let beside = |step: &str| {
        format!(
            "steps:\n  ask: {step}\n  other: {{after: [], shell: 'until test -e now; do sleep 0.02; done; test -e mended'}}"
        )
    };
    for (step, tasks) in [
        ("{job: pay}", 1),
        ("{job: middle}", 1),
        ("{for_each: {values: [a, b]}, task: {group: buyers}}", 2),
        ("{for_each: {values: [a, b]}, parallel: 2, job: pay, params: {n: '${item}'}}", 2),
    ] {
        let pay = format!("params: {{n: {{default: x}}}}\n{APPROVAL}");
        let office = Office::with_jobs(&[("pay", &pay), ("middle", "steps: {a: {job: pay}}"), ("top", &beside(step))]);
        office.by("olga", "submit top", 0);
        (1..=tasks).for_each(|task| _ = office.site.await_task(task));
        office.site.write("now", "").await_state(1, "failed");
        assert_eq!(
            (office.site.runs("--state running").len(), office.inbox("bea").len()),
            (0, tasks as usize),
            "{step}"
        );
        (1..=tasks).for_each(|task| _ = office.by("bea", &format!("tasks complete {task}"), 0));
        assert_eq!(office.site.write("mended", "").read("paid"), "");
        office.by("olga", "submit top --wait", 0);
    }
}

#[test]
fn a_run_at_a_terminal_that_has_failed_first_does_not_wait_for_its_childs_task() {
    let site = Site::new();
    site.job("pay", APPROVAL).job("top", "steps: {bad: {run: ['false']}, ask: {after: [], job: pay}}");
    assert_eq!(site.dayend("run top --json", 8).says(&["its tasks stay open"]).states(), ["bad failed", "ask stopped"]);
    assert_eq!(site.dayend("tasks show 1 --json", 0).json()["state"], "open");
}

#[test]
fn one_rejection_ends_a_for_each_of_tasks_and_the_others_stay_open() {
    let office = Office::with_jobs(&[("pay", "steps: {ask: {for_each: {values: [a, b]}, task: {group: buyers}}}")]);
    office.by("olga", "submit pay", 0);
    (1..=2).for_each(|task| _ = office.site.await_task(task));
    office.by("bea", "tasks reject 1 --comment no", 0);
    office.site.await_state(1, "failed");
    office.by("bea", "tasks complete 2", 0);
    office.by("olga", "submit pay", 0);
    office.site.await_task(3);
    office.by("bea", "tasks complete 3", 0);
    office.site.await_state(1, "succeeded");
}

#[test]
fn a_step_before_a_task_cannot_be_rerun_alone() {
    let office = Office::with_jobs(&[("pay", APPROVAL)]);
    office.by("olga", "submit pay", 0);
    office.site.await_task(1);
    office.by("bea", "tasks complete 1", 0);
    office.site.await_state(1, "succeeded");
    office.by("olga", "rerun 1 prepare --only", 2).says(&["the task `approve` of pay comes after `prepare`"]);
    assert_eq!(office.site.show(1)["state"], "succeeded");
}
