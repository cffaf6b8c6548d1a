//! When old history is removed.

use std::time::Duration;

use dayend_scheduler::{Retention, Service};
use dayend_store::AuditFilter;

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
