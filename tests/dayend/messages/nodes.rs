//! Nodes that are killed or frozen, and a store that answers badly.

use serde_json::json;

use super::{TO_PAYMENTS, payment, payments_table};
use crate::support::{Db, Mishap, Proxy, Site, wait_until};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_node_loses_its_route_and_can_add_nothing_when_it_thaws() {
    let (site, db) = (Site::new(), Db::postgres());
    db.serve(&site, &payments_table(true));
    site.set_env("DAYEND_STORE", &db.url()).route("payments", &format!("from: {{topic: pay}}{TO_PAYMENTS}"));
    let lines: Vec<String> = (1..=4000).map(|seq| payment("a", seq, "1")).collect();
    site.write("first", lines[..3000].join("\n")).write("second", lines[3000..].join("\n"));
    let old = site.node();
    site.dayend("publish pay first --lines", 0);
    wait_until("it has begun", || db.count("payments") > 0);
    old.process.freeze();
    let _new = site.node();
    // Instead of waiting out the lease.
    let silence =
        format!("update dayend_positions set seen_at = 0 where owner like '%\"pid\":{},%'", old.process.pid());
    db.run(&silence);
    site.dayend("publish pay second --lines", 0);
    wait_until("the other has delivered all", || db.count("payments") >= 4000);
    old.process.thaw();
    assert_eq!(old.call("POST", "topics/pay/messages", &json!({"account": "a", "seq": 4001, "amount": 1})).0, 200);
    wait_until("the last has come", || site.route_state("payments")["backlog"] == 0);
    assert_eq!(
        db.rows("select seq from payments order by n"),
        (1..=4001).map(|seq| seq.to_string()).collect::<Vec<_>>()
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lost_answer_to_any_commit_of_a_publisher_stores_its_message_once() {
    let (site, db) = (Site::new(), Db::postgres());
    site.write("body", "one").dayend(&format!("publish first body --store {}", db.url()), 0);
    for mishap in [Mishap::CutBefore, Mishap::CutAfter, Mishap::CutAndDelay] {
        let proxy = Proxy::start(db.server().port, 1, mishap);
        site.dayend(&format!("publish {mishap:?} body --store '{}'", proxy.url), 0);
        assert!(proxy.has_struck());
    }
    assert_eq!(
        db.rows("select topic from dayend_messages order by id"),
        ["first", "CutBefore", "CutAfter", "CutAndDelay"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lost_answer_to_a_routes_commit_publishes_its_message_once() {
    let db = Db::postgres();
    for mishap in [Mishap::CutBefore, Mishap::CutAfter, Mishap::CutAndDelay] {
        let site = Site::new();
        db.run("drop schema public cascade; create schema public");
        // It goes round 32 times, with a commit for each.
        site.set_env("DAYEND_STORE", &db.url()).route("round", "from: {topic: a}\nto: {topic: a}");
        site.write("body", "one").dayend("publish a body", 0);
        let proxy = Proxy::start(db.server().port, 28, mishap);
        let _server = site.start(&format!("serve --listen 127.0.0.1:0 --store '{}'", proxy.url));
        site.await_messages("--state suspended", 1);
        assert!(proxy.has_struck());
        assert_eq!((db.count("dayend_messages"), &site.route_state("round")["delivered"]), (32, &json!(31)));
    }
}

#[test]
fn kills_of_a_lone_server_double_nothing_between_a_capture_a_topic_and_a_table() {
    const COUNT: usize = 3000;
    let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(7));
    let db = Db::sqlite(&site);
    db.serve(&site, &(payments_table(false) + "; create table legacy (account text, seq integer, amount integer)"));
    site.route("old", "from: {capture: {db: db, table: legacy, key: account}}");
    site.route("payments", &format!("from: {{topic: old.insert}}{TO_PAYMENTS}")).dayend("capture install old", 0);
    for first in (0..COUNT).step_by(300) {
        let rows: Vec<String> = (first..first + 300).map(|it| format!("({}, {it}, 1)", it % 7)).collect();
        let server = site.node();
        db.run(&format!("insert into legacy values {}", rows.join(", ")));
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..400)));
        server.kill();
    }
    let _server = site.node();
    wait_until("all have come", || {
        db.count("payments") as usize >= COUNT && site.route_state("payments")["backlog"] == 0
    });
    let in_order = |table: &str| db.rows(&format!("select account, seq from {table} order by account, rowid"));
    assert!(in_order("payments") == in_order("legacy"));
}
