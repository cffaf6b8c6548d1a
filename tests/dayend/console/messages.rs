use super::Visitor;
use crate::support::{Db, Site, wait_until};

const ROUTE: &str = "from: {topic: pay}
read: {json: {fields: {account: text, amount: integer}}}
key: account
check: {positive: amount > 0}
to: {db: db, table: payments}";

#[test]
fn a_route_is_paused_and_its_suspended_messages_are_mended_together() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "create table payments (account text, amount integer check (amount < 1000))");
    let server = site.write("routes/payments.yaml", ROUTE).serve("");
    let ann = Visitor::signed_in(&site, &server, "ann", "--role operator");
    let has = |rows: &[&str]| {
        wait_until("the rows have come", || db.count("payments") as usize >= rows.len());
        assert_eq!(db.rows("select account || amount from payments order by 1"), rows);
    };
    let state = || site.dayend("routes --json", 0).json()["state"].take();

    ann.does("/routes/payments/pause", "paused=yes");
    ann.reads("/messages", &["Paused payments", "Unpause"]);
    assert_eq!(state(), "paused");
    let lines = [("a", -1), ("b", -2), ("c", 5000), ("d", 6000), ("e", 0), ("e", 7), ("f", 8)]
        .map(|(account, amount)| format!(r#"{{"account":"{account}","amount":{amount}}}"#));
    site.write("lines", lines.join("\n")).dayend("publish pay lines --lines", 0);
    has(&[]);
    ann.does("/routes/payments/pause", "");
    let all = "/messages/list?state=suspended";
    wait_until("five are suspended", || ann.get(all).contains("Discard 5 messages?"));
    has(&["f8"]);

    let mend = |list: &str, form: &str| ann.does(list, &format!("{form}&{}", ann.digest(list, "shown")));
    mend(&format!("{all}&key=e"), "do=discard&note=a test payment");
    has(&["e7", "f8"]);
    mend(all, "do=replace&old=:-&new=:");
    has(&["a1", "b2", "e7", "f8"]);
    db.run(
        "alter table payments rename to old; create table payments (account text, amount integer);
         insert into payments select * from old",
    );
    mend(all, "do=resume");
    has(&["a1", "b2", "c5000", "d6000", "e7", "f8"]);
    ann.reads(all, &["Nothing is stuck here"]);
    ann.reads("/audit?actor=ann", &["pause-route", "discard-message", "a test payment", "resume-message"]);
}
