//! Nobody answers for a run that they are behind.

use super::{APPROVAL, Office};
use crate::support::Site;

const BAN: &str = "nobody answers for their own run";

#[test]
fn neither_the_submitter_nor_the_resumer_may_answer() {
    let office = Office::with_jobs(&[("pay", APPROVAL)]);
    office.by("ada", "submit pay", 0);
    office.site.await_task(1);
    for act in ["claim 1", "complete 1", "reject 1 --comment no"] {
        office.by("ada", &format!("tasks {act}"), 2).says(&[BAN]);
    }
    assert_eq!(office.server.call(&office.tokens["ada"], "POST /api/v1/tasks/1/complete", "{}").0, 403);

    office.by("olga", "tasks claim 1", 0);
    office.by("olga", "stop 1", 0);
    office.by("olga", "submit pay", 0);
    assert!(office.site.await_task(1)["assignee"].is_null());
    office.by("olga", "tasks complete 1", 2).says(&[BAN]);
    office.by("ada", "tasks reassign 1 olga", 2).says(&["cannot answer task 1"]);
    assert_eq!(office.site.read("paid"), "");
    office.by("bea", "tasks complete 1", 0);
    office.site.await_state(1, "succeeded");
}

#[test]
fn the_ban_reaches_the_runs_that_a_run_starts() {
    let jobs = [
        ("pay", APPROVAL),
        ("stream", "steps: {pay: {job: pay}}"),
        ("hand-on", "steps: {go: {run: [dayend, submit, stream]}}"),
    ];
    let office = Office::with_jobs(&jobs);
    office.by("olga", "submit hand-on", 0);
    assert_eq!(office.site.await_task(1)["run"], 3);
    office.by("olga", "tasks complete 1", 2).says(&[BAN, "olga is behind run 3"]);
    office.by("ada", "tasks complete 1", 0);
    office.site.await_state(2, "succeeded");
    office.site.dayend("audit search --action task-complete", 0).says(&["an admin, for the group buyers"]);
}

#[test]
fn a_token_stands_for_whoever_made_it() {
    let mut office = Office::with_jobs(&[("pay", APPROVAL)]);
    for (maker, name) in [("ada", "first"), ("first", "second"), ("ada", "sibling")] {
        let token = office.by(maker, &format!("token create {name} --role admin --groups buyers"), 0).out;
        office.tokens.insert(name.to_owned(), token.trim().to_owned());
    }
    office.by("second", "submit pay --date 2027-01-04", 0);
    office.site.await_task(1);
    office.by("ada", "token revoke second", 0);
    office.by("ada", "token revoke first", 0);
    office.by("ada", "tasks complete 1", 2).says(&[BAN]);
    office.by("sibling", "tasks complete 1", 2).says(&["ada, for whom sibling acts"]);

    office.by("olga", "submit pay --date 2027-01-05", 0);
    office.site.await_task(2);
    office.by("sibling", "tasks complete 2", 0);
}

#[test]
fn a_limit_to_some_jobs_hides_the_tasks_of_others() {
    let mut office = Office::with_jobs(&[("pay", &format!("key: K\n{APPROVAL}"))]);
    office.tokens.insert("narrow".to_owned(), office.site.token("narrow", "--groups buyers --jobs 'claims-*'"));
    office.by("olga", "submit pay", 0);
    office.site.await_task(1);
    assert_eq!(office.by("narrow", "tasks --json", 0).out, "");
    office.by("narrow", "trace K", 0).says(&["no run, message or task"]);
    ["show", "complete"]
        .iter()
        .for_each(|act| _ = office.by("narrow", &format!("tasks {act} 1"), 2).says(&["is limited to"]));
}

#[test]
fn the_ban_reaches_a_run_that_waited_for_theirs() {
    let down = format!("after: [up]\n{APPROVAL}");
    let office = Office::with_jobs(&[("up", "steps: {a: {run: [echo]}}"), ("down", &down)]);
    office.by("olga", "submit up --date 2020-02-03 --wait", 0);
    office.site.await_task(1);
    office.by("olga", "tasks complete 1", 2).says(&[BAN]);
}

#[test]
fn the_ban_reaches_whoever_published_the_message_that_started_the_run() {
    let pay = format!("trigger: {{topic: bills}}\n{APPROVAL}");
    let site = Site::new();
    site.write("routes/on.yaml", "from: {topic: drafts}\nto: {topic: bills}").write("bill.json", "{}");
    let send = "params: {to: text}\nsteps: {a: {publish: {topic: '${to}', body: '{}'}}}";
    let office = Office::in_site(site, &[("pay", &pay), ("send", send)]);
    let ways = ["publish bills bill.json", "publish drafts bill.json", "submit send to=bills", "submit send to=drafts"];
    for (task, way) in (1..).zip(ways) {
        office.by("olga", way, 0);
        office.site.await_task(task);
        office.by("olga", &format!("tasks complete {task}"), 2).says(&[BAN]);
        office.by("bea", &format!("tasks complete {task}"), 0);
    }
}

#[test]
fn users_and_tokens_share_their_names() {
    let office = Office::with_jobs(&[]);
    office.by("ada", "token create Bea --role viewer", 2).says(&["is taken"]);
    office.by("ada", "token create ci --role viewer", 0);
    office.site.shell("echo a long enough password | dayend user create CI").exits(2).says(&["is taken"]);
}
