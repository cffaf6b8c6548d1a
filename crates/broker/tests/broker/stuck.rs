//! One message must not stop a route.

use dayend_store::messages::MessageState::{Held, Suspended};
use dayend_store::messages::Target;

use crate::order::{KEYED, TABLE, publish};
use crate::support::{Service, Site, until};

#[test]
fn a_message_that_alone_looks_like_an_outage_is_suspended() {
    for (status, path, taken) in [(404, ", path: ['${k}']", "/y /z"), (404, "", "/ /"), (503, "", "/ /")] {
        let service = Service::start(move |_, body| if body.contains('x') { status } else { 200 });
        let site = Site::new(&[], &[("r", &format!("{KEYED}to: {{http: {{url: '{}'}}{path}}}", service.url))]);
        publish(&site, "x1 x2 y1 z1");
        site.run();
        assert_eq!((site.ids(Suspended), site.ids(Held), &*service.taken()), (vec![1], vec![2], taken));
        let cause = &site.broker.store().suspension_causes().unwrap()[0].cause;
        assert!(cause.contains(&format!("status was {status}")), "{cause}");
    }
}

#[test]
fn a_message_on_which_a_statement_fails_is_found_among_the_others() {
    let insert = "insert into t values (:k, :n + 0 * abs(-9223372036854775807 - (:n = 13)))";
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}to: {{db: cms, sql: ['{insert}']}}"))]);
    publish(&site, "a1 b1 x13 x2 c1 a2");
    site.run();
    assert_eq!((site.ids(Suspended), site.ids(Held)), (vec![3], vec![4]));
    assert_eq!(site.rows("cms", "k || n", "t"), "a1 b1 c1 a2");
}

#[test]
fn an_outage_suspends_nothing_and_an_operator_can_suspend_the_message_in_hand() {
    let requests = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let (counted, order) = (requests.clone(), std::sync::atomic::Ordering::SeqCst);
    let service = Service::start(move |path, _| {
        counted.fetch_add(1, order);
        if path.starts_with("/up") { 200 } else { 503 }
    });
    let route = |at: &str| format!("{KEYED}to: {{http: {{url: '{}/{at}'}}, path: ['${{k}}${{n}}']}}", service.url);
    let mut site = Site::new(&[], &[("r", &route("down"))]);
    publish(&site, "x1 y1 y2 x2");
    let store = site.broker.store();
    site.serving(|| {
        until(|| requests.load(order) >= 10);
        until(|| store.subscription("r").unwrap().trouble.is_some_and(|it| it.contains("message 1 is in hand")));
        assert!(site.ids(Suspended).is_empty());
        let target = Target { subscription: Some("r"), ids: &[2], actor: "ann", note: None };
        assert_eq!(store.suspend_messages("r", &target).unwrap(), [2]);
    });
    site.define(&[("r", &route("up"))]);
    site.run();
    assert_eq!((&*service.taken(), site.ids(Suspended), site.ids(Held)), ("/up/x1 /up/x2", vec![2], vec![3]));
}

#[test]
fn a_secret_that_a_refusal_quotes_is_not_stored() {
    let service = Service::start(|_, _| 400);
    let route = format!("{KEYED}to: {{http: {{url: '{}/hook/${{env.CARGO_PKG_NAME}}'}}}}", service.url);
    let site = Site::new(&[], &[("r", &route)]);
    publish(&site, "x1");
    site.run();
    let reason = site.listed(Suspended).remove(0).reason.unwrap();
    assert!(reason.starts_with(&format!("http {}: the status was 400: /hook/", service.url)), "{reason}");
    assert!(!reason.contains(env!("CARGO_PKG_NAME")), "{reason}");
}

#[test]
fn a_message_that_crashes_the_program_or_fails_its_lookup_is_found_among_the_others() {
    let crashing =
        r#"program: {run: [sh, -c, 'while read -r it; do case $it in *n\":13*) exit 3;; esac; echo "$it"; done']}"#;
    let failing = "lookup: {found: {db: cms, table: rates, key: {n: n}}}\ncheck: {rated: found.rate > 0}";
    let tables = [
        TABLE,
        "create table rates (n integer primary key)",
        "insert into rates values (1), (2), (13)",
        "alter table rates add rate integer as (abs(-9223372036854775807 - (n = 13)))",
    ];
    for rules in [crashing, failing] {
        let site = Site::new(&tables, &[("r", &format!("{KEYED}{rules}\nto: {{db: cms, table: t}}"))]);
        publish(&site, "a1 b1 x13 x2 c1 a2");
        site.run();
        assert_eq!((site.ids(Suspended), site.ids(Held)), (vec![3], vec![4]), "{rules}");
        assert_eq!(site.rows("cms", "k || n", "t"), "a1 b1 c1 a2");
    }
}

#[test]
fn a_lookup_follows_a_database_file_that_is_replaced() {
    let rules = "lookup: {found: {db: other, table: rates, key: {id: '1'}}}\nmap: {n: found.rate}";
    let site = Site::new(&[TABLE], &[("r", &format!("{KEYED}{rules}\nto: {{db: cms, table: t}}"))]);
    let path = |name: &str| site.folder.path().join(name);
    let rates = |rate: u8| {
        std::fs::write(path("new.db"), "").unwrap();
        site.execute(
            "new",
            &format!("create table rates as select cast(1 as integer) id, cast({rate} as integer) rate"),
        );
        std::fs::rename(path("new.db"), path("other.db")).unwrap();
    };
    site.serving(|| {
        for (rate, message) in [(5, "a1"), (6, "b1")] {
            rates(rate);
            publish(&site, message);
            site.settle();
        }
    });
    assert_eq!(site.rows("cms", "k || n", "t"), "a5 b6");
}
