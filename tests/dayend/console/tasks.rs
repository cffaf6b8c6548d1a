use super::Visitor;
use crate::support::Site;

#[test]
fn a_task_is_claimed_released_reassigned_and_rejected() {
    let site = Site::new();
    let job = "steps: {approve: {task: {title: Pay it, group: buyers}}, pay: {shell: touch paid}}";
    let server = site.job("j", job).serve("");
    let [bea, carl] = ["bea", "carl"].map(|it| Visitor::signed_in(&site, &server, it, "--role viewer --groups buyers"));
    let olga = Visitor::signed_in(&site, &server, "olga", "--role operator");
    site.dayend("submit j", 0);
    site.await_wait(1, "person", "approve");
    let task = || site.dayend("tasks show 1 --json", 0).json();

    for (who, form, status, assignee) in [
        (&bea, "do=claim", 303, Some("bea")),
        (&carl, "do=release", 403, Some("bea")),
        (&bea, "do=release", 303, None),
        (&olga, "do=reassign&to=olga", 400, None),
        (&olga, "do=reassign&to=carl", 303, Some("carl")),
        (&bea, "do=reject&comment=no", 403, Some("carl")),
        (&carl, "do=reject&comment=", 400, Some("carl")),
    ] {
        let answered = who.post("/tasks/1", form).status().as_u16();
        assert_eq!((answered, task()["assignee"].as_str()), (status, assignee), "{form}");
    }
    carl.does("/tasks/1", "do=reject&comment=too dear");
    site.await_state(1, "failed");
    assert!(!site.path("paid").exists());
    bea.reads("/tasks/1", &["Rejected", "too dear", "task-release", "task-reassign", "task-reject"]);
    assert_eq!(carl.post("/tasks/1", "do=complete").status(), 409);
}
