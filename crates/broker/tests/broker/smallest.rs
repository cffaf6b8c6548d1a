//! Messages with nothing in them.

use dayend_store::messages::MessageState::{Suspended, Unrouted};

use crate::order::{TABLE, TO_TABLE};
use crate::support::Site;

#[test]
fn a_message_with_no_fields_is_one_like_any_other() {
    let to_file = "to: {file: out/}";
    for (when, keys, body, expected) in [
        (", when: n > 1", to_file, "{}", "unrouted"),
        (", when: n > 1", to_file, "<a/>", "unrouted"),
        (", when: n is null", to_file, "{}", "file {}"),
        ("", "read: {json: {}}\nto: {file: out/}", "{}", "file {}"),
        ("", "read: {xml: {}}\nto: {file: out/}", "<ping/>", "file <ping/>"),
        ("", "to: {file: 'out/${message.id}.json'}", "{}", "file {}"),
        ("", "map: {n: '1'}\nto: {file: out/}", "{}", r#"file {"n":1}"#),
        ("", "map: {n: '1'}\nto: {db: cms, table: t}", "{}", "row 1"),
        ("", TO_TABLE, "{}", "no field is written to t"),
        ("", "to: {file: out/, csv: {}}", "{}", "no fields to write"),
        ("", "filter: n > 1\nto: {file: out/}", "{}", "the message lacks it"),
        ("", TO_TABLE, "", "the message is empty"),
    ] {
        let site = Site::new(&[TABLE], &[("r", &format!("from: {{topic: a{when}}}\n{keys}"))]);
        site.publish("a", &[body]);
        site.run();
        let mut found: Vec<String> = site.files("out").iter().map(|text| format!("file {text}")).collect();
        found.extend(site.rows("cms", "n", "t").split_terminator(' ').map(|n| format!("row {n}")));
        found.extend(site.listed(Suspended).into_iter().filter_map(|it| it.reason));
        found.extend(site.ids(Unrouted).iter().map(|_| "unrouted".to_owned()));
        assert!(matches!(&found[..], [it] if it.contains(expected)), "{when} {keys} {body}: {found:?}");
    }
}
