use super::Visitor;
use crate::support::Site;

/// `late` is due last, so it is the critical path, and `early` is off it.
#[test]
fn a_deadline_is_at_risk_while_any_job_before_it_needs_a_person() {
    let site = Site::new();
    let planned = |at: &str| format!("schedule: {{at: '{at}'}}\nsteps: {{a: {{shell: test ! -e bad}}}}");
    site.job("early", &planned("01:00")).job("late", &planned("04:00"));
    site.job("middle", "after: [early]\nsteps: {a: {run: [echo]}}");
    site.job("report", "after: [middle, late]\ndeadline: '06:00'\nsteps: {a: {run: [echo]}}");
    let server = site.serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role viewer");
    let outsider = Visitor::signed_in(&site, &server, "bob", "--role viewer --jobs report");
    let (page, plan) = ("/deadlines?date=2099-01-05", "plan --critical-path --from 2099-01-05");
    let is_at_risk = |why: &str| {
        ann.reads(page, &["At risk", why]);
        site.dayend(plan, 0).says(&["AT RISK", why]);
        assert_eq!(site.dayend(&format!("{plan} --json"), 0).json()["path"][0]["job"], "late");
        assert!(!outsider.reads(page, &["At risk"]).contains("early"));
    };
    ann.reads(page, &["On time"]);

    site.dayend("pause early", 0);
    is_at_risk("has paused early");
    site.dayend("submit early --date 2099-01-05", 0);
    site.shell("dayend hold 1 && dayend unpause early").exits(0);
    is_at_risk("run 1 of early is held");
    site.shell("dayend stop 1").exits(0);
    is_at_risk("run 1 of early is stopped");
    site.write("bad", "").shell("dayend release 1 && dayend resume 1").exits(8);
    is_at_risk("run 1 of early is failed");
    site.dayend("abandon 1", 0);
    is_at_risk("run 1 of early is abandoned");
    site.shell("rm bad && dayend submit early --date 2099-01-05 --wait").exits(0);
    ann.reads(page, &["On time"]);
}
