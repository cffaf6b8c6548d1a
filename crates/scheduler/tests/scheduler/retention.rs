//! When old history is removed.

use std::time::Duration;

use dayend_scheduler::{Arrivals, Retention, Service};
use dayend_store::AuditFilter;
use jiff::{SignedDuration, Timestamp};

use crate::world::{World, at};

#[test]
fn a_sweep_comes_each_hour_by_the_stores_clock() {
    let world = World::new("2027-03-01T12:00:00Z", "retention: {audit: 1d}");
    world.publish();
    world.store.audit("bea", "note", "").unwrap();
    let of_bea = AuditFilter { actor: Some("bea".into()), limit: 9, ..AuditFilter::default() };
    let mut retention = Retention::default();
    for (time, kept) in [("11:30", 1), ("12:29", 1), ("12:30", 0)] {
        world.set_time(at(&format!("2027-03-02T{time}:00Z")));
        let rest = (0..5).map(|_| retention.pass(world.site()).unwrap()).max();
        assert!(rest < Some(Duration::from_secs(60)));
        assert_eq!(world.store.audit_entries(&of_bea).unwrap().len(), kept, "at {time}");
    }
}

#[test]
fn copies_go_in_their_time_unless_their_run_is_unfinished() {
    let world = World::new(&Timestamp::now().to_string(), "{}");
    world.job("load", "params: {file: path}\ntrigger: {file: in/*, renamed: true, into: kept}").publish();
    let others = [
        "kept/copy-0123456789abcdef0123/a",
        ".dayend/arrivals/fetched-0123456789abcdef0123/a",
        "kept/2025010112000000/a",
    ];
    others.iter().chain(&["in/a"]).for_each(|name| world.write(name, "text"));
    Arrivals::new(false).pass(world.site()).unwrap();
    let (queued, start) = (world.runs(None).remove(0), world.now());
    // At first the store's clock is far ahead of the folders', as it may be of a share's.
    world.set_time(start + SignedDuration::from_hours(24 * 401));
    for (days, left) in [(0, [true; 3]), (13, [true; 3]), (15, [false, true, true]), (401, [false, false, true])] {
        for folder in ["kept", ".dayend/arrivals"] {
            world.age(folder, Duration::from_hours(24 * days));
        }
        let mut retention = Retention::default();
        (0..5).try_for_each(|_| retention.pass(world.site()).map(drop)).unwrap();
        assert_eq!(others.map(|name| world.has(name)), left, "after {days} days");
        assert!(queued.params["file"].contains("kept/copy-") && world.has(&queued.params["file"]));
    }
}
