use dayend_messaging::{AmqpDestination, AmqpSource};
use dayend_testkit::{Peer, Rabbit};
use serde_json::json;

use super::*;
use crate::brokers::{Broker, conforms};

impl Broker for Rabbit {
    fn peer(&self) -> &Peer {
        self
    }

    fn ends(&self, keys: &str) -> (Box<dyn Outlet>, Box<dyn Inlet>) {
        let keys = &format!("declare: true, {keys}");
        let outlet = parse::<AmqpDestination>(keys).outlet(self.folder());
        (outlet.unwrap(), parse::<AmqpSource>(keys).inlet(self.folder()).unwrap())
    }
}

fn source(broker: &Rabbit, keys: &str) -> AmqpSource {
    parse(&format!("url: '{}', {keys}", broker.url()))
}

fn outlet(broker: &Rabbit, keys: &str) -> Box<dyn Outlet> {
    parse::<AmqpDestination>(&format!("url: '{}', {keys}", broker.url())).outlet(broker.folder()).unwrap()
}

#[test]
#[ignore = "needs RabbitMQ"]
fn rabbitmq() {
    let broker = &Rabbit::start();
    // Declaring a queue ourselves means a wait, so that is left to the one in the crash.
    for queue in ["limits", "many", "again", "secure", "silent", "patient"] {
        broker.declare(queue, json!({}));
    }
    another_client_is_understood(broker);
    refusals_are_told_apart(broker);
    a_return_is_laid_on_the_right_message(broker);
    an_alarm_piles_up_no_copies(broker);
    lost_connections_do_not_wear_out_what_was_sent_ahead(broker);
    conforms(broker);
}

fn another_client_is_understood(broker: &Rabbit) {
    broker.declare("pika", json!({"x-queue-type": "quorum"}));
    let mut theirs = json!({"text": "Zoë", "message_id": "one", "content_type": "text/plain", "correlation_id": "c",
        "reply_to": "answers", "type": "Hire", "headers": {"employer": 7, "tags": ["a", {"b": true}], "none": null}});
    broker.publish("pika", &[theirs.clone()]);
    let mut inlet = source(broker, "queue: pika, key_header: employer, declare: true").inlet(broker.folder()).unwrap();
    let mut got = take(&mut inlet, 1).remove(0).envelope;
    drop(inlet);
    got.headers.remove("x-delivery-count");
    let expected = Envelope {
        headers: headers([("amqp-type", "Hire"), ("employer", "7"), ("tags", r#"["a",{"b":true}]"#)]),
        content_type: Some("text/plain".into()),
        key: Some("7".into()),
        reply_to: Some("answers".into()),
        correlation_id: Some("c".into()),
        ..message("one", "Zoë")
    };
    assert_eq!(got, expected);

    broker.declare("back", json!({}));
    expect(send(&mut outlet(broker, "exchange: amq.direct, routing_key: back"), &[got]), &["Delivered"]);
    theirs["headers"] = json!({"dayend-key": "7", "employer": "7", "tags": r#"["a",{"b":true}]"#});
    theirs["delivery_mode"] = json!(2);
    assert_eq!(broker.take("back", 1, PATIENCE), [theirs]);
}

fn refusals_are_told_apart(broker: &Rabbit) {
    let batch = ["a", "b", "c"].map(|id| message(id, id));
    broker.declare("small", json!({"x-max-length": 2, "x-overflow": "reject-publish"}));
    expect(send(&mut outlet(broker, "queue: small"), &batch), &["Delivered", "Delivered", "Down full"]);
    expect(send(&mut outlet(broker, "queue: missing"), &batch), &["Down NO_ROUTE"; 3]);
    expect(send(&mut outlet(broker, "exchange: missing"), &batch[..1]), &["Down no exchange"]);
    assert!(
        glance(&mut source(broker, "queue: missing").inlet(broker.folder()).unwrap()).unwrap_err().contains("no queue")
    );

    let mut outlet = outlet(broker, "queue: limits");
    expect(send(&mut outlet, &[message("large", vec![0; 2 << 20])]), &["Bad is larger"]);
    let heavy = Envelope { headers: headers([("heavy", &"x".repeat(200_000))]), ..message("heavy", "") };
    let copied = Envelope { headers: headers([("CC", "small")]), ..message("copied", "") };
    let odd = [message(&"x".repeat(256), ""), heavy, copied];
    expect(send(&mut outlet, &odd), &["Bad 255 bytes", "Bad headers", "Delivered"]);
}

fn a_return_is_laid_on_the_right_message(broker: &Rabbit) {
    broker.declare("answers", json!({}));
    let mut replies = source(broker, "queue: unused").replies(broker.folder()).unwrap();
    let reply = |n: usize| Envelope { to: Some(["answers", "gone"][n % 2].into()), ..message(&n.to_string(), "") };
    expect(send(&mut replies, &Vec::from_iter((0..200).map(reply))), &["Delivered", "Bad NO_ROUTE"].repeat(100));
    assert_eq!(broker.take("answers", 100, PATIENCE).len(), 100);
}

fn an_alarm_piles_up_no_copies(broker: &Rabbit) {
    broker.declare("alarm", json!({}));
    let (mut outlet, mut last) = (outlet(broker, "queue: alarm, timeout: 4s"), Vec::new());
    let batch = [message("a", "a"), message("b", "b")];
    broker.short_of_memory(|| (0..4).for_each(|_| expect(send(&mut outlet, &batch), &["Down short of memory"; 2])));
    for _ in 0..100 {
        last = send(&mut outlet, &batch);
        if !matches!(last[0], Outcome::Down(_)) {
            break;
        }
        std::thread::sleep(GLANCE);
    }
    expect(last, &["Delivered"; 2]);
    let arrived = broker.take("alarm", 10, GLANCE);
    assert!((2..=4).contains(&arrived.len()), "{arrived:?}");
}

fn lost_connections_do_not_wear_out_what_was_sent_ahead(broker: &Rabbit) {
    broker.declare("worn", json!({"x-queue-type": "quorum", "x-delivery-limit": 20}));
    let publish = |all: &[&str]| broker.publish("worn", &Vec::from_iter(all.iter().map(|it| json!({"text": it}))));
    publish(&["a", "b", "c", "d", "e"]);
    let mut inlet = source(broker, "queue: worn").inlet(broker.folder()).unwrap();
    // With no acknowledgement, each is a new connection.
    for lost in 0..30 {
        let batch = inlet.receive(1, PATIENCE, &Stop::default()).unwrap();
        assert!(batch.len() == 1 && (lost >= 10 || texts(&batch) == ["a"]), "{lost}: {:?}", texts(&batch));
    }
    let worn = take(&mut inlet, 5);
    let mut left = texts(&worn);
    left.sort_unstable();
    assert_eq!(left, ["a", "b", "c", "d", "e"]);

    publish(&["f", "g", "h"]);
    assert_eq!(texts(&take(&mut inlet, 2)), ["f", "g"]);
    assert_eq!(texts(&take(&mut inlet, 1)), ["h"]);
}
