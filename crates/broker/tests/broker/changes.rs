//! A route is edited, renamed or replayed while messages wait.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use dayend_broker::{Asking, CaptureAct, Wanted};
use dayend_store::messages::MessageState::{Held, Suspended};
use dayend_store::messages::{Content, Posting, Target};
use jiff::Timestamp;

use crate::order::{KEYED, TABLE, TO_TABLE, publish};
use crate::support::{Service, Site, connect, content, until};

#[test]
fn a_half_delivered_message_follows_an_edit_of_the_destinations() {
    for (edited, is_doubted, taken) in
        [("b", false, "/a /b"), ("b a", false, "/a /b"), ("c a b", false, "/a /c /b"), ("c b", true, "/a /c /b")]
    {
        let is_mended = Arc::new(AtomicBool::new(false));
        let seen = is_mended.clone();
        let service =
            Service::start(move |path, _| if path != "/b" || seen.load(Ordering::SeqCst) { 200 } else { 400 });
        let route = |paths: &str| {
            let to = paths.split(' ').map(|path| format!("{{http: {{url: '{}/{path}'}}}}", service.url));
            format!("{KEYED}to: [{}]", to.collect::<Vec<_>>().join(", "))
        };
        let mut site = Site::new(&[], &[("r", &route("a b"))]);
        publish(&site, "x1");
        site.run();
        is_mended.store(true, Ordering::SeqCst);
        site.define(&[("r", &route(edited))]);
        for _ in 0..=usize::from(is_doubted) {
            assert_eq!(service.taken(), "/a");
            site.resume("r", 1);
            site.run();
        }
        assert_eq!((&*service.taken(), site.ids(Suspended)), (taken, vec![]), "{edited}");
    }
}

#[test]
fn entries_for_one_place_are_known_by_what_they_send_however_they_are_written() {
    let is_mended = Arc::new(AtomicBool::new(false));
    let (seen, bodies) = (is_mended.clone(), Arc::new(Mutex::new(Vec::new())));
    let taken = bodies.clone();
    let service = Service::start(move |_, body| {
        let is_taken = body.contains("11") || seen.load(Ordering::SeqCst);
        taken.lock().unwrap().extend(is_taken.then(|| body.to_owned()));
        if is_taken { 200 } else { 400 }
    });
    let http = format!("http: {{url: '{}'}}", service.url);
    let (early, late) = ("map: {total: n + 1, n: n * 2}", "map: {n: n * 2, total: n + 1}");
    let before = format!("{KEYED}to: [{{{http}, {early}, columns: total}}, {{{http}, {late}, columns: total}}]");
    let after = format!("{KEYED}to: [{{{late}, columns: total, {http}}}, {{{early}, columns: ['total'], {http}}}]");
    let mut site = Site::new(&[], &[("r", &before)]);
    publish(&site, "x10");
    site.run();
    is_mended.store(true, Ordering::SeqCst);
    site.define(&[("r", &after)]);
    site.resume("r", 1);
    site.run();
    assert_eq!(
        Vec::from_iter(bodies.lock().unwrap().iter().map(|it| it.trim())),
        [r#"{"total":11}"#, r#"{"total":21}"#]
    );
}

#[test]
fn a_table_that_is_added_gets_a_message_that_its_database_has() {
    let route = |more: &str| format!("{KEYED}to: [{{db: cms, table: t}}, {more}{{db: other, table: t}}]");
    let mut site = Site::new(&[TABLE, "create table u (k text, n integer)"], &[("r", &route(""))]);
    std::fs::write(site.folder.path().join("other.db"), "").unwrap();
    site.execute("other", "create table t (k text, n integer check (n > 1))");
    publish(&site, "x1");
    site.run();
    site.define(&[("r", &route("{db: cms, table: u}, "))]);
    for _ in 0..2 {
        site.resume("r", 1);
        site.run();
        assert_eq!([site.rows("cms", "k || n", "t"), site.rows("cms", "k || n", "u")], ["x1", "x1"]);
    }
}

#[test]
fn a_renamed_database_keeps_its_receipts() {
    let mut site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{TO_TABLE}"))]);
    publish(&site, "x1");
    site.run();
    // As if the process had died between the two commits.
    site.execute("store", "update dayend_positions set finished = 0, read_to = 0");
    site.define(&[("r", &format!("{KEYED}to: {{db: renamed, table: t}}"))]);
    publish(&site, "x2");
    site.run();
    assert_eq!(site.rows("cms", "k || n", "t"), "x1 x2");
}

#[test]
fn a_new_key_holds_for_the_messages_that_wait() {
    for (key, held) in [("key: \"'old'\"\n", "x500 x2"), ("", "x500")] {
        let mut site = Site::new(&[TABLE], &[("r", &format!("{}{TO_TABLE}", KEYED.replace("key: k\n", key)))]);
        publish(&site, held);
        site.run();
        site.define(&[("r", &format!("{KEYED}{TO_TABLE}"))]);
        publish(&site, "x3 y1");
        site.run();
        assert_eq!(site.rows("cms", "k || n", "t"), "y1");
        site.mender("r").discard(&[1]).unwrap();
        site.run();
        assert_eq!(site.rows("cms", "k || n", "t"), format!("y1{} x3", &held[4..]));
    }
}

#[test]
fn an_empty_key_is_none() {
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{TO_TABLE}"))]);
    publish(&site, "x500");
    let content = Content { key: Some(String::new()), ..content("a", r#"{"k": "x", "n": 2}"#) };
    site.broker.publish(vec![Posting { content, ..Posting::default() }]).unwrap().unwrap();
    site.run();
    assert_eq!(site.ids(Held), [2]);
}

#[test]
fn a_replay_goes_by_the_pattern_of_today() {
    let route = |pattern: &str| format!("from: {{topic: '{pattern}'}}\n{TO_TABLE}");
    for (pattern, rows) in [("w.*", "1 3 1 2 3"), ("w.b", "1 3 2")] {
        let mut site = Site::new(&[TABLE], &[("r", &route("w.a"))]);
        for (topic, n) in [("w.a", 1), ("w.b", 2), ("w.a", 3)] {
            site.publish(topic, &[&format!(r#"{{"n": {n}}}"#)]);
        }
        site.run();
        site.define(&[("r", &route(pattern))]);
        site.broker.store().replay("r", Timestamp::UNIX_EPOCH, "ann").unwrap();
        site.run();
        assert_eq!((&*site.rows("cms", "n", "t"), site.broker.store().subscription("r").unwrap().backlog), (rows, 0));
    }
}

#[test]
fn a_replay_delivers_again_after_the_route_was_removed_and_put_back() {
    let route = format!("{KEYED}{TO_TABLE}");
    let mut site = Site::new(&[TABLE], &[("r", &route)]);
    publish(&site, "x1");
    site.run();
    for rows in ["x1 x1", "x1 x1 x1"] {
        site.definitions.routes.clear();
        site.define(&[]);
        site.broker.store().remove_subscription("r", false, "ann").unwrap();
        site.define(&[("r", &route)]);
        site.broker.store().replay("r", Timestamp::UNIX_EPOCH, "ann").unwrap();
        site.run();
        assert_eq!(site.rows("cms", "k || n", "t"), rows);
    }
}

#[test]
fn a_replay_leaves_out_what_was_discarded_or_published_anew_while_unrouted() {
    let mut site = Site::new(&[TABLE], &[]);
    publish(&site, "x1 x2");
    let target = |ids| Target { subscription: None, ids, actor: "ann", note: None };
    site.broker.store().discard_messages(&target(&[1])).unwrap();
    site.broker.store().resume_messages(&target(&[2])).unwrap();
    site.define(&[("r", &format!("{KEYED}{TO_TABLE}"))]);
    assert_eq!(site.broker.store().replay("r", Timestamp::UNIX_EPOCH, "ann").unwrap(), 1);
    site.run();
    assert_eq!(site.rows("cms", "k || n", "t"), "x2");
}

#[test]
fn a_narrowed_subscription_hands_out_no_other_topic() {
    let site = Site::new(&[], &[]);
    for pattern in ["#", "orders"] {
        site.broker.subscribe("app", &Wanted { topic: pattern.into(), ..Wanted::default() }, "ann").unwrap();
        site.publish(if pattern == "#" { "payroll" } else { "orders" }, &["{}"]);
    }
    let handed = site.broker.receive("app", &Asking::default(), &Default::default()).unwrap().messages;
    assert_eq!(handed.iter().map(|it| &*it.topic).collect::<Vec<_>>(), ["orders"]);
    assert_eq!(site.broker.store().count_unrouted("app").unwrap(), 1);
}

#[test]
fn a_renamed_capture_is_led_to_its_old_outbox() {
    let route = |name: &str| format!("from: {{capture: {{db: cms, table: source{name}}}}}\n{TO_TABLE}");
    let mut site = Site::new(&[TABLE, "create table source (k text primary key, n integer)"], &[("old", &route(""))]);
    let act =
        |site: &Site, name: &str, act| dayend_broker::capture(&site.definitions.routes[name], &[], act, &connect());
    act(&site, "old", CaptureAct::Install).unwrap();
    site.execute("cms", "insert into source values ('x', 1)");
    site.definitions.routes.clear();
    site.define(&[("new", &route(""))]);
    assert!(act(&site, "new", CaptureAct::Install).unwrap_err().message.contains("dayend_outbox_old"));
    assert!(act(&site, "new", CaptureAct::Verify).unwrap().concat().contains("dayend_outbox_old"));
    site.define(&[("new", &route(", name: old"))]);
    site.serving(|| until(|| site.rows("cms", "k || n", "t") == "x1"));
}

#[test]
fn messages_that_wait_for_someone_who_is_gone_are_alerted() {
    let captures = "from: {capture: {db: cms, table: t}}";
    let idle = format!("from: {{topic: b}}\n{TO_TABLE}");
    let mut site = Site::new(&[TABLE], &[("old", &format!("{KEYED}{TO_TABLE}")), ("fed", captures), ("idle", &idle)]);
    for name in ["gone", "back", "new"] {
        site.broker.subscribe(name, &Wanted { topic: "a".into(), ..Wanted::default() }, "ann").unwrap();
    }
    publish(&site, "x1");
    site.execute("store", "update dayend_positions set seen_at = 0 where subscription in ('gone', 'back')");
    site.broker.receive("back", &Asking::default(), &Default::default()).unwrap();
    site.definitions.routes.clear();
    site.define(&[]);
    let store = site.broker.store();
    site.serving(|| until(|| store.subscriptions().unwrap().iter().all(|it| !it.has_news())));
    let mut alerts = store.alerts(None, 10).unwrap();
    alerts.sort_by_key(|it| it.job.clone());
    let told = alerts.iter().map(|it| format!("{} {} +{}", it.kind, it.job.as_ref().unwrap(), it.repeats));
    assert_eq!(Vec::from_iter(told), ["stalled fed +0", "stalled gone +0", "stalled old +0"]);
    assert!(alerts[2].detail.contains("dayend routes remove old --discard"));
}

#[test]
fn a_column_that_the_triggers_leave_out_is_alerted() {
    let route = format!("from: {{capture: {{db: cms, table: source}}}}\n{TO_TABLE}");
    let site = Site::new(&[TABLE, "create table source (k text primary key)"], &[("r", &route)]);
    dayend_broker::capture(&site.definitions.routes["r"], &[], CaptureAct::Install, &connect()).unwrap();
    site.execute("cms", "alter table source add n integer");
    site.execute("cms", "insert into source values ('x', 1)");
    site.serving(|| until(|| site.rows("cms", "k", "t") == "x"));
    let alerts = site.broker.store().alerts(None, 10).unwrap();
    assert!(matches!(&alerts[..], [it] if it.summary == "the changes that r captures lack `n`"), "{alerts:?}");
}
