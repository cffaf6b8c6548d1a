use dayend_store::messages::MessageState::{Delivered, Held, Pending, Suspended};
use dayend_store::messages::Xref;

use crate::support::{Site, until};

pub const TABLE: &str = "create table t (k text, n integer check (n < 100))";
pub const KEYED: &str = "from: {topic: 'a.#'}\nread: {json: {fields: {k: text, n: integer}}}\nkey: k\n";
pub const TO_TABLE: &str = "to: {db: cms, table: t}";

/// `x1` is `{"k": "x", "n": 1}`.
pub fn publish(site: &Site, messages: &str) {
    let bodies: Vec<String> = messages.split(' ').map(body).collect();
    site.publish("a", &bodies.iter().map(String::as_str).collect::<Vec<_>>());
}

fn body(short: &str) -> String {
    format!(r#"{{"k": "{}", "n": {}}}"#, &short[..1], &short[1..])
}

#[test]
fn a_bad_message_holds_back_its_key_alone_until_it_is_mended_or_discarded() {
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}check: {{not_13: n <> 13}}\n{TO_TABLE}"))]);
    site.serving(|| {
        publish(&site, "x1 x13 y1 x3 z500 z2 y2");
        site.settle();
        publish(&site, "x4 y3");
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "x1 y1 y2 y3");
        assert_eq!((site.ids(Suspended), site.ids(Held)), (vec![2, 5], vec![4, 6, 8]));
        let first = site.listed(Suspended).remove(0);
        assert!(first.key == Some("x".into()) && first.reason.unwrap().contains("not_13"));

        site.mend("r", 2, &body("x2"));
        site.settle();
        assert_eq!(site.mender("r").discard(&[5]).unwrap(), (vec![5], vec![]));
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "x1 y1 y2 y3 x2 x3 x4 z2");
    });
}

#[test]
fn a_message_whose_key_cannot_be_read_holds_the_route_and_then_takes_its_place() {
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{TO_TABLE}"))]);
    site.serving(|| {
        site.publish("a", &[&body("x500"), "{not json", &body("x3"), &body("y1")]);
        until(|| site.ids(Suspended) == [1, 2]);
        assert!(site.listed(Suspended)[1].holds_route && site.ids(Pending) == [4, 3]);
        site.mend("r", 2, &body("x2"));
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "y1");
        site.mend("r", 1, &body("x1"));
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "y1 x1 x2 x3");
    });
}

#[test]
fn a_destination_that_is_down_pauses_and_the_other_gets_nothing_twice() {
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}to: [{{db: cms, table: t}}, {{db: other, table: t}}]"))]);
    site.serving(|| {
        publish(&site, "x1 x50 x3 y1");
        until(|| site.broker.store().subscription("r").unwrap().trouble.is_some());
        assert!(site.ids(Suspended).is_empty());
        std::fs::write(site.folder.path().join("other.db"), "").unwrap();
        site.execute("other", "create table t (k text, n integer check (n < 10))");
        site.settle();
        assert_eq!(
            (site.rows("cms", "k || n", "t"), site.rows("other", "k || n", "t")),
            ("x1 x50 y1".into(), "x1 y1".into())
        );
        assert_eq!(site.listed(Suspended)[0].delivered_to, ["db cms"]);
        site.mend("r", 2, &body("x2"));
        site.settle();
        assert_eq!(
            (site.rows("cms", "k || n", "t"), site.rows("other", "k || n", "t")),
            ("x1 x50 y1 x3".into(), "x1 y1 x2 x3".into())
        );
    });
}

#[test]
fn a_receipt_is_checked_before_a_retry_an_edit_and_a_discard() {
    let once = "lookup: {old: {db: cms, table: t, key: {k: k}}}\ncheck: {is_new: old.k is null}\n";
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{once}{TO_TABLE}"))]);
    publish(&site, "x1 y1 z1");
    site.serving(|| site.settle());
    // As if the store had missed that the first was delivered, and had the others as suspended.
    site.execute("store", "update dayend_positions set finished = 0");
    site.execute(
        "store",
        "insert into dayend_holds select 'r', id, '=' || id, iif(id = 1, 'ready', 'suspended'), 0, 0, 0, 0, 0, '[]', null,
           null, null from dayend_messages",
    );
    assert_eq!(site.mender("r").edit(&[2], false, &|_| Some(body("y2").into())).unwrap(), (vec![], vec![2]));
    assert_eq!(site.mender("r").discard(&[3]).unwrap(), (vec![], vec![3]));
    site.serving(|| site.settle());
    assert_eq!((site.rows("cms", "k || n", "t"), site.ids(Delivered)), ("x1 y1 z1".into(), vec![3, 2, 1]));
}

#[test]
fn a_missing_cross_reference_suspends_until_it_arrives() {
    let rules = "xref: {new: {map: ids, key: k}}\nmap: {k: xref.new}\n";
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{rules}{TO_TABLE}"))]);
    site.serving(|| {
        publish(&site, "x1 x2");
        site.settle();
        assert_eq!(site.listed(Suspended)[0].reason.as_deref(), Some("the cross-reference `ids` has no \"x\""));
        site.broker
            .store()
            .set_xrefs(&[Xref { name: "ids".into(), key: "x".into(), value: "X".into() }], "ann")
            .unwrap();
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "X1 X2");
    });
}

#[test]
fn a_split_list_gives_messages_of_their_own_and_a_replay_gives_each_once_more() {
    let route = "from: {topic: a}\nsplit: items\nkey: k\nto: {db: cms, table: t, columns: [k, n]}";
    let site = Site::new(&[TABLE], &[("r", route)]);
    site.serving(|| {
        site.publish("a", &[&format!(r#"{{"items": [{}, {}, {}]}}"#, body("x1"), body("y500"), body("x2"))]);
        site.settle();
        assert_eq!((site.rows("cms", "k || n", "t"), site.ids(Suspended)), ("x1 x2".into(), vec![3]));
        site.mend("r", 3, &body("y1"));
        site.settle();
        site.broker.store().replay("r", jiff::Timestamp::UNIX_EPOCH, "ann").unwrap();
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "x1 x2 y1 x1 y1 x2");
    });
}

#[test]
fn a_paused_route_delivers_nothing_until_it_is_resumed() {
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{TO_TABLE}")), ("s", "from: {topic: a}\nto: {topic: b}")]);
    site.broker.store().pause_subscription("r", true, "ann").unwrap();
    site.serving(|| {
        publish(&site, "x1");
        until(|| site.broker.store().subscription("s").unwrap().delivered == 1);
        assert_eq!(site.rows("cms", "k || n", "t"), "");
        site.broker.store().pause_subscription("r", false, "ann").unwrap();
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "x1");
    });
}

#[test]
fn a_lookup_is_made_again_on_resume() {
    let rules = "lookup: {known: {db: cms, table: known, key: {k: k}}}\ncheck: {is_known: known.k is not null}\n";
    let site = Site::new(&[TABLE, "create table known (k text)"], &[("r", &format!("{KEYED}{rules}{TO_TABLE}"))]);
    site.serving(|| {
        publish(&site, "x1 x2");
        site.settle();
        site.execute("cms", "insert into known values ('x')");
        site.resume("r", 1);
        site.settle();
        assert_eq!(site.rows("cms", "k || n", "t"), "x1 x2");
    });
}

#[test]
fn a_store_that_is_restored_gives_old_ids_to_new_messages_and_they_are_delivered() {
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{TO_TABLE}"))]);
    publish(&site, "x1");
    site.serving(|| site.settle());
    for undo in [
        "delete from dayend_messages",
        "delete from dayend_offers",
        "update dayend_broker set last_id = 0",
        "update dayend_positions set read_to = 0",
    ] {
        site.execute("store", undo);
    }
    publish(&site, "x2");
    site.serving(|| site.settle());
    assert_eq!((site.rows("cms", "k || n", "t"), site.ids(Delivered)), ("x1 x2".into(), vec![1]));
}

#[test]
fn a_file_of_other_content_is_replaced_only_if_the_route_says_so() {
    let route = |mode: &str| format!("{KEYED}to: {{file: 'out/${{k}}.json'{mode}}}");
    let mut site = Site::new(&[], &[("r", &route(""))]);
    publish(&site, "x1 x1 x2 y1 x1 x3");
    site.run();
    assert_eq!(site.files("out"), ["x1", "y1"].map(body));
    assert_eq!((site.ids(Suspended), site.ids(Held)), (vec![3], vec![5, 6]));
    site.define(&[("r", &route(", mode: replace"))]);
    site.resume("r", 3);
    site.run();
    assert_eq!(site.files("out"), ["x3", "y1"].map(body));
}
