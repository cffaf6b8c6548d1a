use std::thread;

use dayend_messaging::{JmsDestination, JmsSource};
use dayend_testkit::{Artemis, JmsClient, Peer};
use serde_json::{Value, json};

use super::*;
use crate::brokers::{Broker, conforms};

impl Broker for Artemis {
    fn peer(&self) -> &Peer {
        self
    }

    fn ends(&self, keys: &str) -> (Box<dyn Outlet>, Box<dyn Inlet>) {
        let outlet = parse::<JmsDestination>(keys).outlet(self.folder());
        (outlet.unwrap(), parse::<JmsSource>(keys).inlet(self.folder()).unwrap())
    }
}

fn source(broker: &Artemis, keys: &str) -> JmsSource {
    parse(&format!("url: '{}', {keys}", broker.url()))
}

fn inlet(broker: &Artemis, keys: &str) -> Box<dyn Inlet> {
    source(broker, keys).inlet(broker.folder()).unwrap()
}

fn outlet(broker: &Artemis, keys: &str) -> Box<dyn Outlet> {
    parse::<JmsDestination>(&format!("url: '{}', {keys}", broker.url())).outlet(broker.folder()).unwrap()
}

#[test]
#[ignore = "needs Artemis"]
fn artemis() {
    let broker = &Artemis::start();
    let (mut qpid, mut core) = (broker.client(), broker.core_client());
    for (java, name) in [(&mut qpid, "qpid"), (&mut core, "core")] {
        every_kind_of_message_comes_in(broker, java, &format!("in.{name}"));
        java_sees_what_we_send(broker, java, &format!("out.{name}"));
        we_reply_to_a_temporary_queue(broker, java, &format!("ask.{name}"));
        we_wait_for_a_reply(broker, java, &format!("serve.{name}"));
    }
    a_message_that_is_not_amqp_stays_on_the_broker(broker, &mut qpid);
    refusals_are_told_apart(broker);

    let subscription = "topic: news, subscription: desk, selector: \"region = 'BC'\"";
    assert_eq!(glance(&mut inlet(broker, subscription)), Ok(vec![]));
    let news = |text: &str, region: &str| json!({"text": text, "properties": {"region": region}});
    qpid.send("topic:news", &[news("first", "BC"), news("elsewhere", "AB")]);
    for (changed, kept) in [
        ("topic: news, subscription: desk, selector: \"region <> 'AB'\"", "has the selector"),
        ("topic: news, subscription: desk", "has the selector"),
        (&*subscription.replace("news", "weather"), "has another topic"),
    ] {
        let refusal = glance(&mut inlet(broker, changed)).unwrap_err();
        assert!(refusal.contains(kept), "{refusal}");
    }
    conforms(broker);
    let ours = Envelope { headers: headers([("region", "BC")]), ..message("n", "second") };
    expect(send(&mut outlet(broker, "topic: news"), &[ours]), &["Delivered"]);
    assert_eq!(texts(&take(&mut inlet(broker, subscription), 2)), ["first", "second"]);
}

fn every_kind_of_message_comes_in(broker: &Artemis, java: &mut JmsClient, queue: &str) {
    let ids = java.send(
        queue,
        &[
            json!({"text": "Zoë", "key": "k", "type": "Hire", "correlation": "c", "reply": "topic:answers",
                   "properties": {"text": "007", "count": 5, "rate": 0.1, "flag": true}}),
            json!({"bytes": "\u{0}\u{ff}"}),
            json!({"map": {"count": 5}}),
            json!({}),
            json!({"text": "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>"}),
            json!({"object": "Java's own"}),
        ],
    );
    let got = take(&mut inlet(broker, &format!("queue: {queue}")), ids.len());
    let mut first = got[0].envelope.clone();
    first.headers.retain(|name, _| !name.starts_with('_'));
    let expected = Envelope {
        headers: headers([("JMSType", "Hire"), ("text", "007"), ("count", "5"), ("rate", "0.1"), ("flag", "true")]),
        content_type: Some("text/plain; charset=utf-8".into()),
        key: Some("k".into()),
        reply_to: Some("topic:answers".into()),
        correlation_id: Some("c".into()),
        ..message(&ids[0], "Zoë")
    };
    assert_eq!(first, expected);
    assert_eq!(got[1].envelope.body, [0, 255]);
    assert_eq!(texts(&got[2..5]), [r#"{"count":5}"#, "", "<?xml version='1.0' encoding='UTF-8'?><a>é</a>"]);
    assert!(got[..5].iter().all(|message| message.unreadable.is_none()));
    assert!(
        got[5].unreadable.as_ref().unwrap().contains("ObjectMessage") && got[5].envelope.body.ends_with(b"Java's own")
    );
}

fn java_sees_what_we_send(broker: &Artemis, java: &mut JmsClient, queue: &str) {
    let full = Envelope {
        headers: headers([("JMSType", "Hire"), ("text", "007"), ("count", "5"), ("_AMQ_DUPL_ID", "stale")]),
        content_type: Some("application/xml".into()),
        key: Some("k".into()),
        correlation_id: Some("c".into()),
        ..message("one", "Zoë")
    };
    let bad = Envelope { headers: headers([("count", "five")]), key: Some("b".into()), ..message("bad", "") };
    let behind = Envelope { key: bad.key.clone(), ..message("behind", "") };
    let mut usual = outlet(broker, &format!("queue: {queue}, reply_to: answers, property_types: {{count: int}}"));
    let batch = [full.clone(), bad, behind, full, message("two", [0, 255])];
    expect(send(&mut usual, &batch), &["Delivered", "Bad expected an int", "NotSent", "Delivered", "Delivered"]);
    let json = Envelope { content_type: Some("application/json".into()), ..message("three", "{}") };
    expect(send(&mut outlet(broker, &format!("queue: {queue}, body: bytes")), &[json]), &["Delivered"]);
    let mut text_only = outlet(broker, &format!("queue: {queue}, body: text"));
    expect(send(&mut text_only, &batch[4..]), &["Bad must be UTF-8"]);

    // The broker has dropped the one that was sent twice.
    let got = java.receive(queue, 3, PATIENCE);
    let expected = json!({"text": "Zoë", "id": "ID:one", "key": "k", "type": "Hire", "correlation": "c",
                          "reply": "answers", "persistent": true, "properties": {"text": "007", "count": 5}});
    assert_eq!(got[0], expected);
    assert_eq!([&got[1]["bytes"], &got[2]["bytes"]], ["\u{0}\u{ff}", "{}"]);
}

fn we_reply_to_a_temporary_queue(broker: &Artemis, java: &mut JmsClient, queue: &str) {
    let source = source(broker, &format!("queue: {queue}"));
    let mut replies = source.replies(broker.folder()).unwrap();
    let reply = thread::scope(|scope| {
        let asked = scope.spawn(|| java.request(queue, json!({"text": "ping"}), 1, PATIENCE));
        let request = take(&mut source.inlet(broker.folder()).unwrap(), 1).remove(0).envelope;
        let reply = Envelope { body: "pong".into(), ..request.reply().unwrap() };
        expect(send(&mut replies, std::slice::from_ref(&reply)), &["Delivered"]);
        let (id, answers) = asked.join().unwrap();
        assert_eq!([&answers[0]["text"], &answers[0]["correlation"]], ["pong", &id]);
        reply
    });
    assert!(reply.to.unwrap().starts_with("temporary-queue:"));
    let gone = Envelope { to: Some("temporary-queue:missing.gone".into()), ..Envelope::default() };
    let there = Envelope { to: Some("queue:answers".into()), ..Envelope::default() };
    for _ in 0..10 {
        let batch = [Envelope::default(), gone.clone(), there.clone()];
        expect(send(&mut replies, &batch), &["Bad no reply", "Bad missing.gone", "Delivered"]);
    }
}

fn we_wait_for_a_reply(broker: &Artemis, java: &mut JmsClient, queue: &str) {
    let requests = [message("a", "1"), message("b", "2")];
    let mut hasty = outlet(broker, "queue: unserved, wait_for_reply: 0.2s");
    expect(send(&mut hasty, &requests), &["Down no reply"; 2]);
    thread::scope(|scope| {
        scope.spawn(|| java.serve(queue, 4, PATIENCE));
        let mut outlet = outlet(broker, &format!("queue: {queue}, wait_for_reply: 30s"));
        for _ in 0..2 {
            assert_eq!(
                send(&mut outlet, &requests),
                ["re: 1", "re: 2"].map(|text| Outcome::Delivered(Some(text.into())))
            );
        }
    });
}

fn a_message_that_is_not_amqp_stays_on_the_broker(broker: &Artemis, java: &mut JmsClient) {
    java.send("odd", &[json!({"text": "odd", "properties": {"list": [1]}}), json!({"text": "next"})]);
    let got = take(&mut inlet(broker, "queue: odd"), 2);
    assert!(got[0].unreadable.as_ref().unwrap().contains("stays on the broker"));
    assert_eq!(texts(&got[1..]), ["next"]);
    let left = java.receive("odd", 2, GLANCE * 3);
    assert_eq!(Vec::from_iter(left.iter().map(|message| &message["text"])), [&Value::from("odd")]);
}

fn refusals_are_told_apart(broker: &Artemis) {
    let batch = ["a", "b", "c", "d"].map(|id| Envelope { key: Some("k".into()), ..message(id, id) });
    expect(send(&mut outlet(broker, "queue: missing.out"), &batch[..1]), &["Down missing.out"]);
    assert!(glance(&mut inlet(broker, "queue: missing.in")).unwrap_err().contains("missing.in"));
    let mut small = outlet(broker, "queue: small.queue, timeout: 3s");
    expect(send(&mut small, &batch), &["Delivered", "Delivered", "Down full", "NotSent"]);
    // The refusal must not have been remembered as a delivery.
    let mut inlet = inlet(broker, "queue: small.queue");
    assert_eq!(texts(&take(&mut inlet, 2)), ["a", "b"]);
    assert_eq!(glance(&mut inlet), Ok(vec![]));
    expect(send(&mut small, &batch[2..]), &["Delivered"; 2]);
    assert_eq!(texts(&take(&mut inlet, 2)), ["c", "d"]);
}
