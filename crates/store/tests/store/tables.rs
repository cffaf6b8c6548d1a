use dayend_store::{RunFilter, RunState, Store, Submission};

use crate::support::*;

fn versions(site: &Site) -> Vec<i64> {
    let rows = dayend_db::connect(&site.0).unwrap().query("select version from dayend_store", &[]).unwrap();
    rows.into_iter().map(|mut row| row.take().unwrap()).collect()
}

fn listed(store: &Store, filter: &RunFilter) -> Vec<i64> {
    store.runs(filter).unwrap().iter().map(|run| run.id).collect()
}

pub fn racing_first_opens_install_the_tables_once(site: &Site) {
    race(|| (), |()| drop(site.open()));
    assert!(matches!(versions(site)[..], [version] if version > 0));
    let (_, attempt) = site.with_run();
    assert_eq!(listed(&site.open(), &RunFilter::default()), [attempt.run]);
}

pub fn a_newer_store_is_refused_and_left_alone(site: &Site) {
    site.open();
    dayend_db::connect(&site.0).unwrap().execute("update dayend_store set version = 999", &[]).unwrap();
    refused(Store::open(&site.0).map(drop), "version 999");
    refused(Store::open(&site.0).map(drop), "upgrade Dayend");
    assert_eq!(versions(site), [999]);
}

pub fn runs_are_listed_newest_first_and_filtered(site: &Site) {
    let (store, first) = site.with_run();
    store.end_run(first, RunState::Failed, 8).unwrap();
    let (a, next_day) = (first.run, DAY.tomorrow().unwrap());
    let b = started(store.submit(&Submission { business_date: next_day, corrects: Some(a), ..nightly() })).run;
    let child = Submission { job: "child", identity: "child", parent: Some(b), business_key: Some("K7"), ..nightly() };
    let c = started(store.submit(&child)).run;
    let all = RunFilter::default;
    for (filter, expected) in [
        (all(), vec![c, b, a]),
        (RunFilter { limit: Some(2), ..all() }, vec![c, b]),
        (RunFilter { job: Some("nightly".into()), ..all() }, vec![b, a]),
        (RunFilter { job: Some("night%".into()), ..all() }, vec![]),
        (RunFilter { state: Some(RunState::Failed), ..all() }, vec![a]),
        (RunFilter { business_date: Some(DAY), ..all() }, vec![c, a]),
        (RunFilter { business_date: Some(DAY), state: Some(RunState::Running), ..all() }, vec![c]),
        (RunFilter { business_key: Some("K7".into()), ..all() }, vec![c]),
        (RunFilter { parent: Some(b), ..all() }, vec![c]),
        (RunFilter { corrects: Some(a), ..all() }, vec![b]),
    ] {
        assert_eq!(listed(&store, &filter), expected, "{filter:?}");
    }
    refused(store.run(99), "there is no run 99");
}

pub fn a_limit_counts_only_the_runs_that_match(site: &Site) {
    let store = site.open();
    let runs = ["a", "b", "c", "d"].map(|identity| started(store.submit(&Submission { identity, ..nightly() })).run);
    site.interrupt(runs[0]);
    site.interrupt(runs[3]);
    let newest = |state, limit| listed(&store, &RunFilter { state: Some(state), limit, ..RunFilter::default() });
    assert_eq!(newest(RunState::Interrupted, Some(2)), [runs[3], runs[0]]);
    assert_eq!(newest(RunState::Running, Some(1)), [runs[2]]);
}
