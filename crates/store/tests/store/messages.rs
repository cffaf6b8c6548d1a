use std::time::Duration;

use dayend_port::params;
use dayend_store::messages::*;
use dayend_store::{RunState, Store};
use jiff::Timestamp;

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn wants(name: &str, pattern: &str) -> Subscriber {
    Subscriber { name: name.into(), pattern: Some(pattern.parse().unwrap()), ..Subscriber::default() }
}

fn posting(topic: &str, key: &str) -> Posting {
    let key = Some(key.to_owned()).filter(|key| !key.is_empty());
    Posting {
        content: Content { topic: topic.into(), key, body: b"one".to_vec(), ..Content::default() },
        ..Posting::default()
    }
}

/// One message on the topic `a` for each letter, which is its key.
fn send(store: &Store, keys: &str) {
    let postings: Vec<Posting> = keys.chars().map(|key| posting("a", &key.to_string())).collect();
    store.publish(&[&postings]).unwrap().0.remove(0).unwrap();
}

fn route(site: &Site) -> (Store, Lease) {
    let store = site.open();
    store.define_routes(&[wants("r", "a.#")]).unwrap();
    let lease = store.acquire_route("r").unwrap().unwrap();
    (store, lease)
}

fn ids(deliveries: &[Delivery]) -> Vec<i64> {
    deliveries.iter().map(|it| it.message.id).collect()
}

fn fresh(store: &Store, lease: &Lease) -> Vec<Delivery> {
    store.take_fresh(lease).unwrap().unwrap().deliveries
}

fn held(store: &Store, lease: &Lease) -> Vec<Delivery> {
    store.take_held(lease).unwrap().unwrap().deliveries
}

/// A letter for each: Delivered, Held, Suspended, Unrouted, Filtered, sKipped, or awaiting a cross-reference (X).
fn settlement(deliveries: Vec<Delivery>, fates: &str) -> Settlement {
    assert_eq!(deliveries.len(), fates.len());
    let fates = deliveries.into_iter().zip(fates.chars()).map(|(mut delivery, letter)| {
        let fate = match letter {
            'D' => Fate::Delivered,
            'H' => Fate::Held,
            'S' => Fate::Suspended(None),
            'U' => Fate::Unrouted,
            'F' => Fate::Filtered,
            'K' => Fate::Skipped,
            _ => Fate::Suspended(Some(("ids".into(), delivery.lane.key().unwrap().into()))),
        };
        if matches!(fate, Fate::Suspended(_)) {
            delivery.reason =
                Some(format!("amount: expected a number, found \"x{0}\" at byte {0}", delivery.message.id));
        }
        (delivery, fate)
    });
    Settlement { fates: fates.collect(), ..Settlement::default() }
}

fn settle(store: &Store, lease: &Lease, deliveries: Vec<Delivery>, fates: &str) {
    store.settle(lease, &settlement(deliveries, fates)).unwrap().unwrap();
}

fn on_route(ids: &[i64]) -> Target<'_> {
    Target { subscription: Some("r"), ids, actor: "ann", note: None }
}

fn listed(store: &Store, state: MessageState) -> Vec<i64> {
    let filter = MessageFilter { state: Some(state), limit: 100, ..MessageFilter::default() };
    store.list_messages(&filter).unwrap().iter().map(|it| it.id).collect()
}

fn backlog(store: &Store) -> i64 {
    store.subscription("r").unwrap().backlog
}

pub fn racing_publishers_leave_no_gap_and_store_a_name_once(site: &Site) {
    let (store, lease) = route(site);
    let named = Posting { name: Some("order\0 7".into()), ..posting("a.b", "") };
    let batch = [posting("a", "k"), named.clone(), named];
    let results = race(|| site.open(), |store| store.publish(&[&batch]).unwrap().0.remove(0).unwrap());
    assert_eq!(results.iter().flatten().filter(|it| !it.is_duplicate).count(), RACERS + 1);
    assert!(results.iter().all(|it| it[1].id == 2 && it[2].id == 2));
    assert_eq!(ids(&fresh(&store, &lease)), (1..=RACERS as i64 + 1).collect::<Vec<_>>());
}

pub fn a_message_comes_back_as_it_was_sent(site: &Site) {
    let (store, lease) = route(site);
    let content = Content {
        topic: "elsewhere".into(),
        key: Some("'; ? é".into()),
        sender: "cms".into(),
        headers: [("a\0".into(), "\"?".into())].into(),
        details: Details { reply_to: Some("q".into()), path: vec!["x/y".into()], ..Details::default() },
        body: (0..=255).collect(),
    };
    store
        .publish(&[&[Posting { content: content.clone(), only_for: Some("r".into()), ..Posting::default() }]])
        .unwrap();
    assert_eq!(fresh(&store, &lease)[0].message.content, content);
}

pub fn a_suspended_message_holds_back_only_its_key(site: &Site) {
    let (store, lease) = route(site);
    send(&store, "xyx");
    settle(&store, &lease, fresh(&store, &lease), "SDH");
    send(&store, "yx");
    let page = fresh(&store, &lease);
    assert_eq!(store.occupied_lanes("r", &page).unwrap(), [Lane::Key("x".into())].into());
    settle(&store, &lease, page, "DH");
    assert_eq!((listed(&store, MessageState::Suspended), listed(&store, MessageState::Held)), (vec![1], vec![3, 5]));
    assert_eq!((ids(&held(&store, &lease)), backlog(&store)), (vec![], 3));

    let edits = [1, 3].map(|id| Edit { id, body: b"two".to_vec() });
    assert_eq!(store.edit_messages("r", &edits, false, "ann", Some("typo")).unwrap(), [1]);
    assert_eq!(store.resume_messages(&on_route(&[1, 2, 3])).unwrap(), [1]);
    let page = held(&store, &lease);
    assert_eq!((ids(&page), &page[0].message.content.body[..]), (vec![1, 3, 5], &b"two"[..]));
    assert!(store.discard_messages(&on_route(&[1, 3])).unwrap().is_empty(), "they may be on their way");
    settle(&store, &lease, page, "DSH");
    assert_eq!(store.discard_messages(&on_route(&[3])).unwrap(), [3]);
    settle(&store, &lease, held(&store, &lease), "D");
    assert_eq!((backlog(&store), listed(&store, MessageState::Delivered)), (0, vec![5, 4, 2, 1]));

    let trace = store.trace_message(1).unwrap();
    let events: Vec<&str> = trace.events.iter().map(|it| it.event.as_str()).collect();
    assert_eq!(
        (events, &trace.message.content.body[..]),
        (vec!["suspended", "edited", "resumed", "delivered"], &b"one"[..])
    );
}

pub fn a_follower_is_not_stranded_by_a_discard_under_way(site: &Site) {
    let (store, lease) = route(site);
    send(&store, "x");
    settle(&store, &lease, fresh(&store, &lease), "S");
    send(&store, "x");
    let page = fresh(&store, &lease);
    store.discard_messages(&on_route(&[1])).unwrap();
    settle(&store, &lease, page, "H");
    assert_eq!(ids(&held(&store, &lease)), [2]);
}

pub fn an_unreadable_key_holds_the_whole_route(site: &Site) {
    let (store, lease) = route(site);
    send(&store, "x?y");
    let mut page = fresh(&store, &lease);
    page.pop();
    page[1].lane = Lane::Whole;
    settle(&store, &lease, page, "SS");
    assert!(fresh(&store, &lease).is_empty());
    store.resume_messages(&on_route(&[2])).unwrap();
    let mut page = held(&store, &lease);
    page[0].lane = Lane::Key("x".into());
    settle(&store, &lease, page, "H");
    assert_eq!((ids(&held(&store, &lease)), ids(&fresh(&store, &lease))), (vec![], vec![3]));
    assert_eq!(store.suspension_causes().unwrap()[0].cause, "amount: expected a number, found … at byte …");
}

pub fn a_cross_reference_resumes_what_waits_whichever_comes_first(site: &Site) {
    let (store, lease) = route(site);
    let xref = |key: &str| Xref { name: "ids".into(), key: key.into(), value: format!("new {key}") };
    send(&store, "xyz");
    let page = fresh(&store, &lease);
    store.set_xrefs(&[xref("x")], "ann").unwrap();
    settle(&store, &lease, page, "XXX");
    assert_eq!(ids(&held(&store, &lease)), [1]);
    store.settle(&lease, &Settlement { xrefs: vec![xref("z")], ..Settlement::default() }).unwrap();
    assert_eq!(ids(&held(&store, &lease)), [1, 3]);
    assert_eq!(store.look_up_xrefs("ids", &["y", "z"]).unwrap(), [None, Some("new z".into())]);
}

pub fn what_nobody_takes_is_kept_as_unrouted(site: &Site) {
    let store = site.open();
    store.publish(&[&[posting("a", "x"), posting("b", "x"), posting("a", "y"), posting("a", "z")]]).unwrap();
    assert_eq!(listed(&store, MessageState::Unrouted), [1, 2, 3, 4]);
    store.define_routes(&[wants("r", "a"), wants("s", "a")]).unwrap();
    for (name, fates) in [("r", "KKU"), ("s", "KDD")] {
        let lease = store.acquire_route(name).unwrap().unwrap();
        settle(&store, &lease, fresh(&store, &lease), fates);
    }
    assert_eq!((listed(&store, MessageState::Unrouted), backlog(&store)), (vec![1, 2, 4], 0));
    assert_eq!(store.sweep_messages(0, Duration::ZERO, &|_| Duration::ZERO).unwrap().removed, 1);
    assert_eq!(store.resume_messages(&on_route(&[4])).unwrap(), [4]);
    assert_eq!(store.resume_messages(&Target { subscription: None, ..on_route(&[1, 4]) }).unwrap(), [1]);
    assert_eq!((backlog(&store), store.trace_message(1).unwrap().children), (2, vec![5]));
}

pub fn a_full_backlog_refuses_whole_batches_but_not_repeats(site: &Site) {
    let store = site.open();
    store.define_routes(&[Subscriber { backlog_limit: Some(2), ..wants("r", "a") }]).unwrap();
    let named = [Posting { name: Some("n".into()), ..posting("a", "") }, posting("b", "")];
    let mixed = [posting("b", ""), posting("a", "")];
    let (results, woken) = store.publish(&[&named, &mixed, &mixed, &named]).unwrap();
    let stored: Vec<_> = results.into_iter().map(|it| it.map(|all| all[1].id).map_err(|full| full.limit)).collect();
    assert_eq!((stored, woken), (vec![Ok(2), Ok(4), Err(2), Ok(5)], vec!["r".to_owned()]));
}

pub fn a_silent_owner_loses_its_route_and_can_settle_nothing(site: &Site) {
    let (store, old) = route(site);
    send(&store, "xy");
    let page = fresh(&store, &old);
    assert_eq!(store.acquire_route("r").unwrap(), None);
    dayend_db::connect(&site.0).unwrap().execute("update dayend_positions set seen_at = ?", params![0i64]).unwrap();
    let winners: Vec<Lease> = race(|| site.open(), |it| it.acquire_route("r").unwrap()).into_iter().flatten().collect();
    assert!(matches!(&winners[..], [new] if new.fence > old.fence));
    assert_eq!(store.settle(&old, &settlement(page, "DD")).unwrap(), None);
    refused(store.publish_as(&old, &[posting("a", "x")]), "stopped");
    assert!(store.oldest_unfinished("r").unwrap() < MINUTE);
    assert_eq!(store.renew_routes(&[old, winners[0].clone()]).unwrap(), [false, true]);
    assert_eq!(ids(&fresh(&store, &winners[0])), [1, 2]);
}

pub fn a_replay_keeps_edits_and_discards_and_reaches_before_the_subscription(site: &Site) {
    let store = site.open();
    store.define_routes(&[wants("other", "#")]).unwrap();
    send(&store, "w");
    let (store, lease) = route(site);
    send(&store, "xyz");
    settle(&store, &lease, fresh(&store, &lease), "SSF");
    store.edit_messages("r", &[Edit { id: 2, body: b"two".to_vec() }], false, "ann", None).unwrap();
    store.discard_messages(&on_route(&[3])).unwrap();
    assert_eq!(store.replay("r", Timestamp::MAX, "ann").unwrap(), 1);
    assert_eq!(store.replay("r", Timestamp::UNIX_EPOCH, "ann").unwrap(), 4);
    assert!(store.take_fresh(&lease).unwrap().is_none());
    let page = fresh(&store, &store.acquire_route("r").unwrap().unwrap());
    let seen: Vec<_> = page.iter().map(|it| (it.message.id, it.is_edited, it.is_discarded)).collect();
    assert_eq!(seen, [(1, false, false), (2, true, false), (3, false, true), (4, false, false)]);
    assert!(page.iter().all(|it| it.round > 0 && it.round == page[0].round));
}

pub fn retention_removes_only_what_is_old_and_finished(site: &Site) {
    let (store, lease) = route(site);
    let named = [Posting { name: Some("n".into()), ..posting("a", "w") }];
    store.publish(&[&named, &[posting("a.long", "v")]]).unwrap();
    send(&store, "xx");
    settle(&store, &lease, fresh(&store, &lease), "DDSH");
    send(&store, "y");
    let kept_for = |topic: &str| if topic == "a.long" { MINUTE } else { Duration::ZERO };
    assert_eq!(store.sweep_messages(0, Duration::ZERO, &kept_for).unwrap(), Swept { removed: 1, next: Some(5) });
    assert_eq!(store.sweep_messages(5, Duration::ZERO, &kept_for).unwrap(), Swept { removed: 0, next: None });
    refused(store.trace_message(1), "there is no message 1");
    assert_eq!(store.publish(&[&named]).unwrap().0, [Ok(vec![Published { id: 1, is_duplicate: true }])]);
    assert_eq!(store.replay("r", Timestamp::UNIX_EPOCH, "ann").unwrap(), 4);
}

pub fn a_consumer_gets_one_message_of_a_key_until_it_answers(site: &Site) {
    let store = site.open();
    store.define_consumer(&wants("r", "a"), "ann").unwrap();
    let ask = |lease| ids(&store.hand_out("r", 10, lease, &|message| Ok(message.id != 4)).unwrap().deliveries);
    send(&store, "xyxz");
    assert_eq!((ask(Duration::ZERO), ask(MINUTE), ask(MINUTE)), (vec![1, 2], vec![1, 2], vec![]));
    assert_eq!(store.answer("r", &[1, 3], &Verdict::Done).unwrap(), 1);
    assert_eq!(store.answer("r", &[2], &Verdict::Bad("no such employer".into())).unwrap(), 1);
    let handed: Vec<i64> = (0..12).flat_map(|_| ask(Duration::ZERO)).collect();
    assert_eq!((handed, listed(&store, MessageState::Suspended)), (vec![3; 10], vec![2, 3]));
    assert_eq!(store.define_routes(&[wants("r", "b")]).unwrap(), ["r"]);
    refused(store.remove_subscription("r", false, "ann"), "2 unfinished messages");
    assert_eq!(store.remove_subscription("r", true, "ann").unwrap(), 2);
}

pub fn a_waiting_step_finds_what_is_new_or_unrouted(site: &Site) {
    let (store, _) = route(site);
    store.publish(&[&[posting("a", "x"), posting("b", "y"), posting("a", "x")]]).unwrap();
    let find = |key, after| store.find_message(&"*".parse().unwrap(), Some(key), after).unwrap().map(|it| it.id);
    assert_eq!((find("x", 1), find("x", 3), find("y", 3)), (Ok(3), Err(3), Ok(2)));
    store.note_taken(2, "run 1").unwrap();
    assert_eq!(find("y", 3), Err(3));
}

pub fn a_message_that_a_run_has_taken_is_kept_until_that_is_over(site: &Site) {
    let (store, attempt) = site.with_run();
    send(&store, "x");
    store.note_taken(1, &format!("run {} of {}", attempt.run, nightly().job)).unwrap();
    let removed = || store.sweep_messages(0, Duration::ZERO, &|_| Duration::ZERO).unwrap().removed;
    assert_eq!(removed(), 0);
    store.end_run(attempt, RunState::Succeeded, 0).unwrap();
    assert_eq!(removed(), 1);
}

pub fn alerts_tell_once_of_what_still_stands(site: &Site) {
    let (store, lease) = route(site);
    store.define_routes(&[Subscriber { backlog_alert: Some(3), ..wants("r", "a") }]).unwrap();
    let told = || {
        if store.subscription("r").unwrap().has_news() {
            store.raise_message_alerts("r").unwrap();
        }
        let alerts = store.alerts(None, 10).unwrap().into_iter().rev();
        alerts.map(|it| format!("{} +{}", it.summary, it.repeats)).collect::<Vec<_>>()
    };
    send(&store, "x");
    settle(&store, &lease, fresh(&store, &lease), "X");
    store.set_xrefs(&[Xref { name: "ids".into(), key: "x".into(), value: "X".into() }], "ann").unwrap();
    assert!(told().is_empty());
    send(&store, "?");
    let mut page = fresh(&store, &lease);
    page[0].lane = Lane::Whole;
    settle(&store, &lease, page, "S");
    for key in ["y", "z"] {
        send(&store, key);
        assert_eq!(
            told(),
            ["all of r is held by a message whose key cannot be read +0", "r has a backlog of 3 messages +0"]
        );
    }
}

pub fn a_message_in_hand_is_suspended_and_holds_are_moved_to_their_lanes(site: &Site) {
    let (store, lease) = route(site);
    let adopted = Adopted { keyed_by: Some("k".into()), receipt_names: [("new".into(), "old".into())].into() };
    store.adopt(&lease, &adopted).unwrap();
    send(&store, "xyzw");
    assert_eq!(store.suspend_messages("r", &on_route(&[3])).unwrap(), [3]);
    assert!(store.take_held(&lease).unwrap().is_none());
    assert_eq!(store.adopted("r").unwrap(), Adopted { keyed_by: None, ..adopted });
    assert_eq!((store.holds_after("r", 1).unwrap(), store.count_unrouted("r").unwrap()), (vec![2, 3], 0));
    let (lease, key) = (store.acquire_route("r").unwrap().unwrap(), |key: &str| Lane::Key(key.into()));
    assert_eq!(ids(&held(&store, &lease)), [1, 2]);
    store.move_holds(&lease, &[(1, key("x"), Lane::Whole)]).unwrap();
    assert_eq!(ids(&held(&store, &lease)), [1]);
    store.move_holds(&lease, &[(1, Lane::Whole, key("y"))]).unwrap();
    assert_eq!((ids(&held(&store, &lease)), ids(&fresh(&store, &lease))), (vec![1, 2], vec![4]));
}
