//! Outages, and edits of a schedule.

use dayend_scheduler::{Deadlines, Slots};
use dayend_store::RunState;

use crate::world::{World, at};

fn dates(world: &World, job: &str) -> Vec<String> {
    world.runs(Some(job)).iter().map(|run| run.business_date.strftime("%d").to_string()).collect()
}

fn dropped(world: &World, job: &str) -> u64 {
    world.store.slots(job, 9999).unwrap().iter().map(|slot| slot.dropped).sum()
}

#[test]
fn an_outage_is_caught_up_as_each_schedule_says_and_every_dropped_slot_is_recorded() {
    let world = World::new("2027-03-01T12:00:30Z", "zone: UTC");
    world.job("daily", "schedule: {at: '02:00'}").job("hourly", "schedule: {cron: '0 * * * *'}");
    world
        .job("never", "schedule: {at: '02:00', catch_up: none}")
        .job("capped", "schedule: {cron: '*/5 * * * *', catch_up: all}");
    world.job("manual", "").publish();
    world.settle(&mut Slots::default());
    assert_eq!(world.runs(None), []);

    world.set_time(at("2027-03-04T12:30:30Z"));
    world.job("manual", "schedule: {at: '02:00'}").job("new", "schedule: {at: '02:00'}").publish();
    for _ in 0..2 {
        world.settle(&mut Slots::default());
    }
    assert_eq!(dates(&world, "daily"), ["02", "03", "04"]);
    let counts = |job| (world.runs(Some(job)).len(), dropped(&world, job));
    assert_eq!(
        ["hourly", "never", "capped", "manual", "new"].map(counts),
        [(1, 71), (0, 3), (500, 370), (0, 0), (0, 0)]
    );
    assert_eq!(world.runs(Some("hourly"))[0].slot, Some(at("2027-03-04T12:00:00Z")));
    assert_eq!(world.alerts(), ["dropped capped", "dropped hourly", "dropped never"]);
}

#[test]
fn a_slot_that_is_overtaken_in_the_queue_is_dropped_unless_all_are_wanted() {
    let (world, mut slots) = (World::new("2027-03-01T12:00:30Z", "zone: UTC"), Slots::default());
    world
        .job("latest", "schedule: {cron: '0 * * * *'}")
        .job("all", "schedule: {cron: '0 * * * *', catch_up: all}")
        .publish();
    for time in ["12:00:30", "13:00:00", "14:00:00"] {
        world.set_time(at(&format!("2027-03-01T{time}Z")));
        world.settle(&mut slots);
    }
    let states = |job| world.runs(Some(job)).iter().map(|run| run.state).collect::<Vec<_>>();
    assert_eq!([states("latest"), states("all")], [[RunState::Abandoned, RunState::Queued], [RunState::Queued; 2]]);
    assert_eq!((dropped(&world, "latest"), world.alerts()), (1, vec!["dropped latest".to_owned()]));
}

#[test]
fn moving_a_daily_job_neither_loses_nor_doubles_its_date() {
    let (world, mut slots) = (World::new("2027-03-01T01:00:00Z", "zone: UTC"), Slots::default());
    let mut go_to = |time: &str| {
        world.set_time(at(time));
        world.settle(&mut slots);
    };
    world.job("later", "schedule: {at: '02:00'}").job("earlier", "schedule: {at: '04:00'}").publish();
    go_to("2027-03-01T01:00:00Z");
    go_to("2027-03-01T03:00:00Z");
    world.job("later", "schedule: {at: '04:00'}").job("earlier", "schedule: {at: '02:00'}").publish();
    for time in ["01T03:00", "01T05:00", "02T05:00"] {
        go_to(&format!("2027-03-{time}:00Z"));
    }
    assert_eq!([dates(&world, "later"), dates(&world, "earlier")], [["01", "02"]; 2]);
}

#[test]
fn deadlines_that_passed_during_an_outage_fire_once_and_an_ending_calendar_is_warned_of() {
    let world = World::new("2027-03-01T00:00:00Z", "zone: UTC");
    world.write("calendars/bank.yaml", "holidays: [2027-03-03]\nthrough: 2027-03-03");
    world.job("day", "schedule: {at: '22:00', calendar: bank, on_holiday: skip}\ndeadline: '06:00'").publish();
    world.settle(&mut Deadlines::default());
    world.set_time(at("2027-03-05T07:00:00Z"));
    for _ in 0..2 {
        world.settle(&mut Deadlines::default());
    }
    assert_eq!(world.alerts(), ["calendar ", "late day"]);
    let late = world.store.alerts(None, 1).unwrap().remove(0);
    assert!(late.summary.contains("for 2027-03-01 has missed its deadline of 2027-03-02 06:00:00"), "{late:?}");
    assert!(
        late.repeats == 2 && late.detail.contains("for 2027-03-04") && !late.detail.contains("for 2027-03-03"),
        "{late:?}"
    );
}

#[test]
fn a_date_survives_an_edit_during_an_outage_a_new_default_and_a_moments_absence() {
    let (world, mut slots) = (World::new("2027-03-01T01:00:00Z", "zone: UTC"), Slots::default());
    let job = |at: &str, default: u8| format!("schedule: {{at: '{at}'}}\nparams: {{n: {{default: {default}}}}}");
    let go_to = |time: &str, slots: &mut Slots| {
        world.set_time(at(&format!("2027-03-01T{time}:00Z")));
        world.settle(slots);
    };
    world.job("moved", &job("23:00", 1)).job("changed", &job("02:00", 1)).job("away", &job("03:00", 1));
    world.job("odd", "schedule: {at: '02:00'}\nkey: ${repeat('x', 4000)}").publish();
    go_to("01:00", &mut slots);
    go_to("02:59", &mut slots);
    world.remove("jobs/away.yaml").publish();
    go_to("02:59", &mut slots);
    go_to("03:01", &mut slots);
    world.job("away", &job("03:00", 1)).publish();
    go_to("03:01", &mut slots);
    world.job("moved", &job("01:30", 1)).job("changed", &job("04:00", 2)).publish();
    go_to("05:00", &mut Slots::default());
    assert_eq!(["moved", "changed", "away"].map(|job| dates(&world, job)), [["01"]; 3]);
    assert_eq!(world.alerts(), ["dropped odd"]);
}
