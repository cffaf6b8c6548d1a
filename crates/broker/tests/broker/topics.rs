use dayend_broker::{Asking, Wanted};
use dayend_port::Stop;
use dayend_store::messages::MessageState::{Filtered, Suspended, Unrouted};
use dayend_store::messages::{Content, Posting, Verdict};

use crate::order::TABLE;
use crate::support::{Site, content, until};

fn subscribe(site: &Site, topic: &str, when: Option<&str>, backlog_limit: Option<u32>) -> dayend_record::Result<()> {
    let wanted = Wanted { topic: topic.into(), when: when.map(Into::into), backlog_limit, backlog_alert: None };
    site.broker.subscribe("app", &wanted, "ann")
}

/// Each as `TOPIC KEY HEADERS BODY`.
fn consume(site: &Site) -> Vec<String> {
    let messages = site.broker.receive("app", &Asking::default(), &Stop::default()).unwrap().messages;
    site.broker.answer("app", &messages.iter().map(|it| it.id).collect::<Vec<_>>(), &Verdict::Done).unwrap();
    let shown =
        messages.into_iter().map(|it| format!("{} {:?} {:?} {}", it.topic, it.key, it.headers, it.body.body.unwrap()));
    shown.collect()
}

#[test]
fn only_a_filter_drops_and_what_no_condition_chooses_is_unrouted() {
    let route = "
from: {topic: 'in.*', when: n <> 1}
filter: n <> 2
to:
  - {when: n > 3, topic: 'out.${kind}', key: kind, headers: {n: '${n}'}}";
    let site = Site::new(&[], &[("r", route)]);
    subscribe(&site, "out.#", Some("n <> 5 and message.sender = 'test'"), None).unwrap();
    site.serving(|| {
        let bodies = [1, 2, 3, 4, 5].map(|n| format!(r#"{{"n":{n},"kind":"k{n}"}}"#));
        site.publish("in.x", &bodies.each_ref().map(String::as_str));
        site.publish("in.x", &[r#"{"n":6,"kind":"no topic"}"#]);
        until(|| site.ids(Suspended).len() == 1);
        assert_eq!(consume(&site), [r#"out.k4 Some("k4") {"n": "4"} {"n":4,"kind":"k4"}"#]);
        let unrouted: Vec<String> =
            site.listed(Unrouted).into_iter().map(|it| format!("{} {:?}", it.topic, it.route)).collect();
        assert_eq!(unrouted, ["in.x None", "in.x Some(\"r\")", "out.k5 None"]);
        assert_eq!((site.ids(Filtered), site.broker.store().subscription("r").unwrap().filtered), (vec![2], 1));
    });
}

#[test]
fn a_full_subscription_refuses_publishers_and_pauses_the_routes_that_feed_it() {
    let site = Site::new(&[], &[("r", "from: {topic: in}\nto: {topic: out}")]);
    subscribe(&site, "out", None, Some(1)).unwrap();
    site.publish("out", &["1"]);
    let refused = site.broker.publish(vec![Posting { content: content("out", "x"), ..Posting::default() }]).unwrap();
    assert_eq!(refused.unwrap_err().subscription, "app");
    site.serving(|| {
        site.publish("in", &["2"]);
        until(|| site.broker.store().subscription("r").unwrap().trouble.is_some_and(|it| it.contains("backlog limit")));
        assert_eq!(consume(&site), ["out None {} 1"]);
        until(|| site.broker.store().subscription("r").unwrap().backlog == 0);
        assert_eq!(consume(&site), ["out None {} 2"]);
    });
}

#[test]
fn routes_that_feed_each_other_for_ever_end_in_a_suspension() {
    let site = Site::new(&[], &[("r", "from: {topic: a}\nto: {topic: a}")]);
    site.serving(|| {
        site.publish("a", &["1"]);
        until(|| site.ids(Suspended) == [32]);
    });
}

#[test]
fn a_consumers_condition_cannot_read_the_environment() {
    let site = Site::new(&[], &[]);
    subscribe(&site, "a", Some("env.PATH is not null"), None).unwrap();
    site.publish("a", &["{}"]);
    assert!(consume(&site).is_empty());
}

#[test]
fn a_trial_shows_each_output_and_delivers_nothing() {
    let route = "from: {topic: a}\nkey: k\nmap: {n: n + 1}\nto: [{db: cms, table: t}, {topic: b, xml: {root: m}}]";
    let site = Site::new(&["create table t (k text, n integer)"], &[("r", route)]);
    let tried = |body| site.broker.try_route(&site.definitions.routes["r"], content("a", body)).unwrap().remove(0);
    let trial = tried(r#"{"k": "x", "n": 1}"#);
    let outputs: Vec<String> =
        trial.outputs.into_iter().map(|it| format!("{}: {}", it.to, it.body.body.unwrap())).collect();
    assert_eq!((&*trial.outcome, outputs[0].trim()), ("delivered", r#"db cms, table t: {"k":"x","n":2}"#));
    assert!(outputs[1].starts_with("topic b: ") && outputs[1].contains("<n>2</n>"), "{outputs:?}");
    assert_eq!(tried(r#"{"k": "x", "n": "one"}"#).outcome, "suspended");
    assert_eq!(site.rows("cms", "name", "sqlite_master"), "t");
}

#[test]
fn publishers_that_share_commits_each_get_their_own_ids() {
    let site = Site::new(&[], &[]);
    let publish = |body: String| {
        let id =
            site.broker.publish(vec![Posting { content: content("a", &body), ..Posting::default() }]).unwrap().unwrap()
                [0]
            .id;
        assert_eq!(site.broker.store().trace_message(id).unwrap().message.content.body, body.as_bytes());
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|thread| drop(scope.spawn(move || (0..10).for_each(|it| publish(format!("{thread} {it}"))))));
    });
    assert_eq!(site.listed(Unrouted).len(), 80);
}

#[test]
fn a_header_is_found_in_any_letter_case() {
    let route = "from: {topic: t, when: \"message.headers ->> 'Region' = 'BC'\"}
map: {k: \"message.headers->>'kind'\"}
to: {db: cms, table: t}";
    let site = Site::new(&[TABLE], &[("r", route)]);
    for (n, headers) in [[("region", "BC"), ("KIND", "a")], [("Region", "AB"), ("region", "BC")]].iter().enumerate() {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let content = Content { headers, ..content("t", &format!("{{\"n\": {n}}}")) };
        site.broker.publish(vec![Posting { content, ..Posting::default() }]).unwrap().unwrap();
    }
    site.run();
    assert_eq!(site.rows("cms", "k || n", "t"), "a0");
}
