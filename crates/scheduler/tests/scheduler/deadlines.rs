//! Warnings before a deadline is missed.

use dayend_scheduler::{Deadlines, Slots};
use dayend_store::RunState;

use crate::world::{World, at};

#[test]
fn a_deadline_is_at_risk_each_time_that_a_run_on_its_way_needs_a_person() {
    let world = World::new("2027-03-01T00:00:00Z", "zone: UTC");
    world.job("load", "schedule: {at: '01:00'}").job("report", "after: [load]\ndeadline: '06:00'").publish();
    world.settle(&mut Slots::default());
    let warnings_at = |time: &str| {
        world.set_time(at(&format!("2027-03-01T{time}:00Z")));
        world.settle(&mut Slots::default());
        world.settle(&mut Deadlines::default());
        let alerts = world.store.alerts(None, 9).unwrap();
        // Those that come before the first has gone out are added to its detail.
        let said = alerts.iter().filter(|it| it.kind == "at_risk").map(|it| format!("{}\n{}\n", it.summary, it.detail));
        let said: String = said.collect();
        Vec::from_iter(said.lines().filter_map(|line| Some(line.split_once("06:00:00 UTC: ")?.1.to_owned())))
    };
    world.store.set_paused("load", true, "ann").unwrap();
    assert_eq!(warnings_at("00:30").len(), 0);
    assert_eq!(warnings_at("01:00"), ["ann has paused load"]);
    assert_eq!(warnings_at("01:10").len(), 1);
    world.store.set_paused("load", false, "ann").unwrap();
    assert_eq!(warnings_at("01:20").len(), 1);

    world.store.set_held(1, None, true, "ann").unwrap();
    assert_eq!(warnings_at("01:30")[1..], ["run 1 of load is held"]);
    world.store.set_held(1, None, false, "ann").unwrap();
    warnings_at("01:40");
    let attempt = world.store.run(1).unwrap().current_attempt();
    world.store.transact(|store| store.end_run(attempt, RunState::Failed, 8)).unwrap();
    world.store.set_paused("report", true, "ann").unwrap();
    assert_eq!(warnings_at("01:50")[2..], ["run 1 of load is failed"]);
    world.store.set_paused("report", false, "ann").unwrap();
    assert_eq!(warnings_at("02:00").len(), 3);
}
