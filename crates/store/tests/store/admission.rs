use dayend_store::StepState::{InDoubt, Pending, Succeeded};
use dayend_store::{Admission, Attempt, Resumption, RunFilter, RunState, Submission};

use crate::support::*;

pub fn racing_requests_make_one_run(site: &Site) {
    let store = site.open();
    // First for a new run, then for its resumption.
    for number in [1, 2] {
        let answers = race(|| site.open(), |store| store.submit(&nightly()).unwrap());
        let [run] = &store.runs(&RunFilter::default()).unwrap()[..] else { panic!("{answers:?}") };
        let attempt = Attempt { run: run.id, number };
        assert_eq!(answers.iter().filter(|answer| **answer == Admission::Started(attempt)).count(), 1);
        assert_eq!(answers.iter().filter(|answer| matches!(answer, Admission::Live(_))).count(), RACERS - 1);
        assert_eq!((run.state, run.business_date), (RunState::Running, DAY));
        assert_eq!(states(&store, run.id), [Pending; 3]);
        store.end_run(attempt, RunState::Failed, 8).unwrap();
    }
}

pub fn a_failed_run_resumes_with_what_is_left(site: &Site) {
    let (store, first @ Attempt { run, .. }) = site.with_run();
    fail_halfway(&store, first);
    let with = Resumption { actor: "bob", snapshot: "second", ..nightly().with };
    let second = started(store.submit(&Submission { with, ..nightly() }));
    assert_eq!(second, Attempt { run, number: 2 });
    assert_eq!(states(&store, run), [Succeeded, Pending, Pending]);
    assert_eq!(try_claim(&store, second, "load"), None);
    assert_eq!(store.snapshot(&store.run(run).unwrap().snapshot).unwrap(), "second");
    let attempts: Vec<_> = store.attempts(run).unwrap().iter().map(|it| (it.state, it.new_definition)).collect();
    assert_eq!(attempts, [(Some(RunState::Failed), false), (None, true)]);
    assert_eq!(acts(&store, run), ["ann start", "dayend end", "bob resume"]);
}

pub fn a_finished_date_runs_again_only_on_request(site: &Site) {
    let (store, mut last) = site.with_run();
    for again in [Submission { again: true, ..nightly() }, Submission { is_dated: false, ..nightly() }] {
        store.end_run(last, RunState::Succeeded, 0).unwrap();
        let over = Ok(Admission::Over(store.run(last.run).unwrap()));
        assert_eq!(store.submit(&nightly()), over);
        assert_eq!(store.resume(last.run, &nightly().with), over);
        let next = started(store.submit(&again));
        assert!(next.run > last.run && next.number == 1);
        last = next;
    }
}

pub fn an_unfinished_earlier_day_stands_in_the_way(site: &Site) {
    let (store, first) = site.with_run();
    let next_day = Submission { business_date: DAY.tomorrow().unwrap(), is_dated: false, ..nightly() };
    assert!(matches!(store.submit(&anew(next_day)), Ok(Admission::Live(run)) if run.id == first.run));
    fail_halfway(&store, first);
    assert!(matches!(store.submit(&anew(next_day)), Ok(Admission::Earlier(run)) if run.id == first.run));
    assert_ne!(started(store.submit(&Submission { settles_itself: true, ..next_day })).run, first.run);
}

pub fn an_owner_elsewhere_keeps_its_run_for_a_lease(site: &Site) {
    let (store, Attempt { run, .. }) = site.with_run();
    site.move_elsewhere(run);
    let Ok(Admission::Live(live)) = store.submit(&nightly()) else { panic!("the run was taken") };
    assert_eq!(live.owner.unwrap().host, "elsewhere");
    site.interrupt(run);
    assert_eq!(store.run(run).unwrap().state, RunState::Interrupted);
    assert_eq!(started(store.submit(&nightly())), Attempt { run, number: 2 });
    assert_eq!(store.attempts(run).unwrap()[0].state, Some(RunState::Interrupted));
}

pub fn an_interrupted_step_that_cannot_repeat_is_in_doubt(site: &Site) {
    let (store, first) = site.with_run();
    claim(&store, first, "load");
    claim(&store, first, "send");
    site.interrupt(first.run);
    for _ in 0..2 {
        let Ok(Admission::InDoubt(run, steps)) = store.submit(&nightly()) else { panic!("nothing was in doubt") };
        assert_eq!((run.state, run.exit_code), (RunState::Blocked, Some(12)));
        assert_eq!(steps.iter().map(|step| (&*step.name, step.state)).collect::<Vec<_>>(), [("send", InDoubt)]);
    }
    store.rerun(first.run, "send", &[], "bob").unwrap();
    assert_eq!(started(store.submit(&nightly())).number, 2);
    assert_eq!(states(&store, first.run), [Pending; 3]);
}

pub fn a_request_that_comes_twice_begins_one_attempt(site: &Site) {
    let (store, request) = (site.open(), Submission { is_dated: false, ..nightly() });
    let attempt = started(store.submit(&request));
    store.end_run(attempt, RunState::Failed, 8).unwrap();
    assert_eq!(started(store.submit(&request)), attempt);
    assert_eq!(store.run(attempt.run).unwrap().state, RunState::Failed);
    let resume = nightly().with;
    let second = started(store.resume(attempt.run, &resume));
    store.end_run(second, RunState::Succeeded, 0).unwrap();
    assert_eq!([store.resume(attempt.run, &resume), store.submit(&request)].map(started), [second, attempt]);
}

pub fn a_run_in_a_line_keeps_its_identity_and_knows_the_first_ahead(site: &Site) {
    let store = site.open();
    let in_line = |identity, line| Submission { identity, line: Some(line), ..nightly() };
    let [first, second, other] =
        [("a", "k"), ("b", "k"), ("c", "l")].map(|(it, line)| started(store.submit(&in_line(it, line))));
    assert!(matches!(store.submit(&in_line("b", "k")), Ok(Admission::Live(run)) if run.id == second.run));
    let ahead = |of: Attempt| store.first_ahead_in_line(&store.run(of.run).unwrap()).unwrap().map(|run| run.id);
    [first, second, other].into_iter().for_each(|attempt| store.end_run(attempt, RunState::Failed, 8).unwrap());
    assert_eq!([first, second, other].map(ahead), [None, Some(first.run), None]);
    store.abandon(first.run, "bob", "").unwrap();
    assert_eq!(ahead(second), None);
}
