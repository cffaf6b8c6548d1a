use dayend_store::StepState::{Blocked, Failed, InDoubt, Pending, Succeeded};
use dayend_store::{Admission, Attempt, Ending, RunState, StopCause};

use crate::support::*;

pub fn a_hold_keeps_steps_from_starting_until_released(site: &Site) {
    let (store, attempt @ Attempt { run, .. }) = site.with_run();
    store.set_held(run, Some("send"), true, "bob").unwrap();
    assert_eq!(try_claim(&store, attempt, "send"), None);
    claim(&store, attempt, "load");
    refused(store.set_held(run, Some("load"), true, "bob"), "cannot be held");
    refused(store.set_held(run, Some("sned"), true, "bob"), "has no step `sned`");
    store.set_held(run, None, true, "bob").unwrap();
    assert_eq!(try_claim(&store, attempt, "each"), None);

    store.set_held(run, None, false, "cy").unwrap();
    claim(&store, attempt, "each");
    claim(&store, attempt, "send");
    assert_eq!(acts(&store, run), ["ann start", "bob hold", "bob hold", "cy release"]);
    store.end_run(attempt, RunState::Succeeded, 0).unwrap();
    refused(store.set_held(run, None, true, "bob"), "nothing to hold");
}

pub fn a_stop_reaches_the_owner_and_not_the_next_attempt(site: &Site) {
    let (store, attempt @ Attempt { run, .. }) = site.with_run();
    assert_eq!(store.run(run).unwrap().stop, None);
    assert_eq!(site.open().request_stop(run, "bob"), Ok(true));
    assert_eq!(store.run(run).unwrap().stop, Some(StopCause::Request));
    store.end_run(attempt, RunState::Stopped, 16).unwrap();
    assert_eq!(store.request_stop(run, "bob"), Ok(false));
    assert_eq!(store.run(started(store.submit(&nightly())).run).unwrap().stop, None);
    assert_eq!(acts(&store, run), ["ann start", "bob stop", "dayend end", "ann resume"]);
}

pub fn mark_ok_settles_a_step_of_an_idle_run(site: &Site) {
    let (store, attempt @ Attempt { run, .. }) = site.with_run();
    claim(&store, attempt, "send");
    refused(store.mark_ok(run, "send", "bob"), "is being worked on");
    site.interrupt(run);
    store.mark_ok(run, "send", "bob").unwrap();
    refused(store.mark_ok(run, "send", "bob"), "succeeded already");
    assert_eq!(store.audit_trail(run).unwrap().pop().unwrap().detail, "send, which was in_doubt");
    assert_eq!(try_claim(&store, started(store.submit(&nightly())), "send"), None);
    assert_eq!(states(&store, run), [Pending, Pending, Succeeded]);
}

pub fn rerun_reopens_a_step_and_its_descendants(site: &Site) {
    let (store, attempt @ Attempt { run, .. }) = site.with_run();
    for name in ["load", "each", "send"] {
        let step = claim(&store, attempt, name);
        store.set_load(&step, name).unwrap();
        store.add_rejects(&step, &[reject(1, "bad")]).unwrap();
        store.finish(&step, &success()).unwrap();
    }
    refused(store.rerun(run, "each", &["send"], "bob"), "is being worked on");
    store.end_run(attempt, RunState::Succeeded, 0).unwrap();
    store.rerun(run, "each", &["send"], "bob").unwrap();
    assert_eq!(store.run(run).unwrap().state, RunState::Stopped);
    assert_eq!(states(&store, run), [Succeeded, Pending, Pending]);
    assert_eq!(store.steps_with_rejects(run).unwrap(), ["load"]);
    let again = claim(&store, started(store.resume(run, &nightly().with)), "each").step;
    assert_eq!((again.round, again.load, again.prior_load.as_deref()), (1, None, Some("each")));
}

pub fn a_step_knows_of_its_rerun_until_it_has_a_new_memo(site: &Site) {
    let (store, mut attempt @ Attempt { run, .. }) = site.with_run();
    let mut load = claim(&store, attempt, "load");
    for (state, is_rerun, expected) in
        [(Blocked, true, Some(Blocked)), (InDoubt, false, None), (InDoubt, true, Some(InDoubt)), (Failed, true, None)]
    {
        store.set_memo(&load, "half way").unwrap();
        store.finish(&load, &Ending::of(state, None)).unwrap();
        store.end_run(attempt, RunState::Blocked, 12).unwrap();
        if is_rerun {
            store.rerun(run, "load", &[], "bob").unwrap();
        }
        attempt = started(store.resume(run, &nightly().with));
        load = claim(&store, attempt, "load");
        assert_eq!((load.step.rerun_from, load.step.memo.as_deref()), (expected, Some("half way")));
    }
}

pub fn an_abandoned_run_is_over_for_good(site: &Site) {
    let (store, attempt @ Attempt { run, .. }) = site.with_run();
    fail_halfway(&store, attempt);
    store.abandon(run, "bob", "the partner sends a new file").unwrap();
    assert_eq!(acts(&store, run).last().unwrap(), "bob abandon");
    let resumed = store.resume(run, &nightly().with);
    assert!(matches!(resumed, Ok(Admission::Over(run)) if run.state == RunState::Abandoned));
    refused(store.mark_ok(run, "each", "bob"), "is abandoned");
    refused(store.rerun(run, "load", &[], "bob"), "is abandoned");
    assert_ne!(started(store.submit(&nightly())).run, run);
}
