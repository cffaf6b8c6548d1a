//! A message with no id that its broker hands out twice is neither doubled nor dropped.

use std::time::Duration;

use dayend_testkit::Rabbit;
use serde_json::json;

use super::{TO_PAYMENTS, payment, payments_table};
use crate::support::{Db, Site, wait_until};

#[test]
#[ignore = "needs RabbitMQ"]
fn a_likely_repeat_waits_for_a_person() {
    let (site, rabbit) = (Site::new(), Rabbit::start());
    let db = Db::sqlite(&site);
    db.serve(&site, &payments_table(false));
    rabbit.declare("payments", json!({}));
    site.set_env("AMQP_URL", &rabbit.url());
    site.route("payments", &format!("from: {{amqp: {{url: '${{env.AMQP_URL}}', queue: payments}}}}{TO_PAYMENTS}"));
    let send = |payments: &[(&str, usize)]| {
        let messages = payments.iter().map(|(account, seq)| json!({"text": payment(account, *seq, "5")}));
        rabbit.publish("payments", &messages.collect::<Vec<_>>());
    };
    let written = |count| {
        wait_until("the rows arrive", || db.count("payments") >= count);
        db.rows("select account || seq from payments order by n").join(" ")
    };

    let node = site.node();
    send(&[("a", 1), ("a", 2), ("b", 1), ("c", 1), ("c", 1)]);
    assert_eq!(written(5), "a1 a2 b1 c1 c1");
    node.kill();
    rabbit.take("payments", 5, Duration::from_millis(200));

    // This client is handed them all, and leaves after the first. So they stand as after a lost acknowledgement.
    send(&[("x", 0), ("a", 1), ("a", 2), ("b", 1), ("a", 3), ("d", 1)]);
    assert_eq!(rabbit.take("payments", 1, Duration::from_secs(30)).len(), 1);
    send(&[("c", 1)]);
    let _node = site.node();
    assert_eq!(written(7), "a1 a2 b1 c1 c1 d1 c1");
    let doubts = site.await_messages("--state suspended", 3);
    assert_eq!(doubts.len(), 3);
    assert!(doubts[0]["reason"].as_str().unwrap().contains("probably a repeat of message"), "{doubts:?}");

    site.dayend("messages resume --route payments --key b", 0);
    assert_eq!(written(8), "a1 a2 b1 c1 c1 d1 c1 b1");
    site.shell("dayend messages discard --cause ''").exits(2).says(&["the cause is empty"]);
    site.dayend("messages discard --cause repeat", 0);
    assert_eq!(written(9), "a1 a2 b1 c1 c1 d1 c1 b1 a3");
}
