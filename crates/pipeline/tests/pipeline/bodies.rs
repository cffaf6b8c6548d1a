//! Routes whose destinations take a body.

use dayend_pipeline::messages::{Message, Prepared, Probe, Route};
use dayend_project::Xref;

use crate::site::{Known, Site, message, show};

fn site() -> Site {
    let site = Site::new();
    site.file("e.json", r#"{"required": ["id"]}"#);
    site.file(
        "e.xsd",
        r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><include schemaLocation="in/part.xsd"/></schema>"#,
    );
    site.file(
        "in/part.xsd",
        r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="e" type="integer"/></schema>"#,
    );
    site.file("e.cpy", "       01 E.\n          05 ID PIC 9(3).\n          05 NAME PIC X(4).\n");
    site.file("rates.csv", "code,rate\nA,2\n");
    site
}

/// Each message must meet its fate alone, and again among the others in either order.
fn expect(keys: &str, cases: &[(&str, &str)]) {
    let mut site = site();
    let mut records = site.route(keys);
    if keys.contains("xref.") {
        records.xref.insert("id".into(), Xref { map: "ids".into(), key: "id".into(), when: Some("id <> 0".into()) });
    }
    let context = site.context();
    let fates = |batch: &[Message]| -> Vec<String> {
        Route::new(&records, &context).unwrap().prepare(batch, &mut Known).unwrap().iter().map(show).collect()
    };
    let mut batch: Vec<Message> = cases.iter().map(|(body, _)| message(body)).collect();
    let mut alone: Vec<String> = batch.chunks(1).flat_map(fates).collect();
    for ((body, expected), found) in cases.iter().zip(&alone) {
        let agrees = expected.split("...").all(|piece| found.contains(piece));
        assert!(found == expected || expected.contains("...") && agrees, "{keys}\n{body}\n{found}\n{expected}");
    }
    assert_eq!(fates(&batch), alone);
    batch.reverse();
    alone.reverse();
    assert_eq!(fates(&batch), alone);
}

#[test]
fn a_body_that_nothing_changes_goes_on_as_it_is() {
    expect("write: {when: \"message.headers ->> 'kind' = 'new'\"}", &[("not JSON", "0:not JSON")]);
    expect(
        "write: [{when: amount > 10}, {when: \"province = 'BC'\"}]",
        &[
            ("{\"amount\": 9, \"province\": \"BC\"}", "1:{\"amount\": 9, \"province\": \"BC\"}"),
            ("<x:e xmlns:x='u' amount='11'><province/></x:e>", "0:<x:e xmlns:x='u' amount='11'><province/></x:e>"),
            ("<e amount='9' province='AB'/>", "Unrouted"),
            ("{\"amount\": null, \"province\": null}", "Unrouted"),
            ("{\"amount\": 11}", "rejected: field province: the route names it...declare it"),
            ("{\"amount\": \"many\", \"province\": null}", "rejected: ..."),
            ("{\"amount\": 1, \"amount\": 2}", "rejected: ...occurs twice"),
            ("{\"amount\"", "rejected: not valid JSON..."),
            ("", "rejected: ..."),
            ("<e><a></e>", "rejected: ...expected </a>"),
            ("<e/><e/>", "rejected: ...second root"),
            ("<!DOCTYPE e><e/>", "rejected: ...DOCTYPE"),
        ],
    );
}

#[test]
fn values_are_read_from_their_own_message_alone() {
    expect(
        "read: {json: {fields: {day: date, n: decimal, site.city: text}}}, map: {c: site.city}, write: {json: {}}",
        &[
            (r#"{"day":"13/01/2027"}"#, r#"0:{"day":"2027-01-13",..."c":null}"#),
            (r#"{"day":"01/02/2027"}"#, "rejected: field day..."),
            (r#"{"n":"1,25"}"#, "rejected: field n...`read.json.decimal` sets the mark"),
            (r#"{"n":"1,250"}"#, "rejected: field n..."),
            (
                r#"{"site":{"city":"Hope"},"x":12345678901234567890.10}"#,
                r#"..."x":12345678901234567890.10,"c":"Hope"}"#,
            ),
        ],
    );
    expect(
        "map: {total: a + b}, filter: \"code <> '007'\", write: {json: {}}",
        &[
            (
                "<e><a>9</a><b>1.50</b><code>7</code><z>01</z></e>",
                r#"0:{"a":9,"b":1.50,"code":"7","z":"01","total":10.50}"#,
            ),
            ("<e><a>9</a><b>1</b><code>007</code></e>", "Filtered"),
        ],
    );
}

#[test]
fn schemas_validate() {
    expect(
        "read: {json: {schema: e.json}}, write: {}",
        &[("{\"id\":1}", "0:{\"id\":1}"), ("{\"a\":1}", "rejected: not valid by e.json...")],
    );
    expect(
        "read: {xml: {schema: e.xsd}}, write: {}",
        &[("<e>1</e>", "0:<e>1</e>"), ("<e>x</e>", "rejected: not valid by e.xsd...")],
    );
    let mut site = site();
    let records = site.route("read: {xml: {schema: e.xsd}}, write: {}");
    let context = site.context();
    Route::new(&records, &context).unwrap();
    assert_eq!(Vec::from_iter(context.definition.snapshot().files.into_keys()), ["e.xsd", "in/part.xsd"]);
}

#[test]
fn records_are_written_nested_and_in_other_formats() {
    let layout = "{'@id': id, c:Site: {City: city}, c:Line: {$each: lines, '@of': id, $text: qty}}";
    expect(
        &format!("write: {{xml: {{root: c:Order, namespace: 'urn:d', namespaces: {{c: 'urn:c'}}, layout: {layout}}}}}"),
        &[
            (
                r#"{"id":"a\"\n<","city":"A&B","lines":[{"qty":1},{"qty":2.50}]}"#,
                "0:<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<c:Order xmlns=\"urn:d\" xmlns:c=\"urn:c\" \
                 id=\"a&#34;&#10;&lt;\"><c:Site><City>A&amp;B</City></c:Site><c:Line of=\"a&#34;&#10;&lt;\">1</c:Line>\
                 <c:Line of=\"a&#34;&#10;&lt;\">2.50</c:Line></c:Order>",
            ),
            (r#"{"id":1,"city":null,"lines":[]}"#, r#"...id="1"></c:Order>"#),
            (r#"{"id":1,"city":null,"lines":[3]}"#, "rejected: field lines..."),
        ],
    );
    expect(
        "write: {json: {layout: {order: {no: id, lines: {$each: line, n: qty}}}}}",
        &[
            ("<o id='1'><line qty='2'/></o>", r#"0:{"order":{"no":"1","lines":[{"n":"2"}]}}"#),
            ("<o id='1'><line qty='2'/><line qty='3'/></o>", r#"...[{"n":"2"},{"n":"3"}]}}"#),
        ],
    );
    expect(
        "write: {copybook: {path: e.cpy, encoding: ascii}}",
        &[(r#"{"id":7,"name":"Ann"}"#, "0:007Ann"), (r#"{"id":7,"name":"Annie"}"#, "rejected: field name...")],
    );
    expect(
        "read: {copybook: {path: e.cpy, encoding: ascii}}, write: {xml: {root: e}}",
        &[
            ("007Ann ", "...<e><id>7</id><name>Ann</name></e>"),
            ("007Ann 008Bo  ", "...Ann</name></e> | 0:...Bo<"),
            ("00", "rejected: ..."),
        ],
    );
    expect("read: {csv: {}}, filter: n > 1, write: {json: {}}", &[("n,m\n1,a\n2,b\n", r#"0:{"n":2,"m":"b"}"#)]);
}

#[test]
fn a_destination_minds_only_the_messages_that_it_takes() {
    expect(
        "write: [{when: \"kind = 'a'\", map: {y: x + 1}, columns: y}, {when: \"kind = 'b'\", explode: items, map: {z: q}, columns: z}]",
        &[
            (r#"{"kind":"a","x":1}"#, r#"0:{"y":2}"#),
            (r#"{"kind":"a"}"#, "rejected: field x..."),
            (r#"{"kind":"b","items":[{"q":1},{"q":2}]}"#, r#"1:{"z":1} | 1:{"z":2}"#),
            (r#"{"kind":"b","x":"text","items":[]}"#, "Unrouted"),
            ("<e kind='b'><items q='1'/></e>", "1:...<e><z>1</z></e>"),
        ],
    );
}

#[test]
fn rules_read_lookups_cross_references_and_programs() {
    expect(
        "map: {new: xref.id, at: message.topic}, write: {columns: [new, at]}",
        &[
            (r#"{"id":1.0}"#, r#"0:{"new":"ids-A","at":"a.b"}"#),
            (r#"{"id":2}"#, r#"Missed { map: "ids", key: "2" }"#),
            (r#"{"id":0}"#, r#"0:{"new":null,"at":"a.b"}"#),
        ],
    );
    expect("program: {run: [cat]}, write: {}", &[(r#"{"a":1}"#, r#"0:{"a":1}"#), (r#"{"b":"x"}"#, r#"0:{"b":"x"}"#)]);

    let mut site = site();
    let mut records =
        site.route("lookup: {r: {file: rates.csv, key: {code: code}}}, check: {known: r.rate > 0}, write: {}");
    (records.to[0].values, records.to[0].templates) = (vec!["r.rate".into()], vec!["to.${code}".into()]);
    let context = site.context();
    let mut route = Route::new(&records, &context).unwrap();
    let mut prepare = || route.prepare(&[message(r#"{"code":"B"}"#)], &mut Known).unwrap().remove(0);
    assert!(show(&prepare()).contains("check known failed"));
    site.file("rates.csv", "code,rate\nA,2\nB,3\n");
    let Prepared::Ready(parcels) = prepare() else { panic!("the lookup's file was not read again") };
    assert_eq!((&parcels[0].values[..], &parcels[0].texts[..]), (&[Some("3".into())][..], &["to.B".into()][..]));
}

#[test]
fn a_bad_message_still_has_its_key() {
    let mut site = site();
    let mut records = site.route("read: {json: {schema: e.json, fields: {day: date}}}, write: {}");
    records.key = Some("no".into());
    let context = site.context();
    let mut route = Route::new(&records, &context).unwrap();
    for (message, key) in [
        (message(r#"{"no": 7.0, "day": "never"}"#), Some("7")),
        (message(r#"{"in": {"no": "007"}}"#), Some("007")),
        (Message { key: Some("k"), ..message("{") }, Some("k")),
        (message("{"), None),
        (message(r#"{"id": 1}"#), None),
    ] {
        assert_eq!(route.key_of(&message).ok(), key.map(|key| Some(key.to_owned())));
    }
}

#[test]
fn a_list_is_split_into_messages() {
    let mut site = site();
    let read = "read: {xml: {fields: {day: {type: date, format: '%d/%m/%Y'}, line.qty: integer}}}";
    let mut records = site.route(&format!("{read}, map: {{due: day + qty}}, write: {{columns: due}}"));
    (records.split, records.key) = (Some("line".into()), Some("sku".into()));
    let context = site.context();
    let mut route = Route::new(&records, &context).unwrap();
    let mut split = |body| route.split(&message(body)).unwrap();
    assert_eq!(split("<o day='01/02/2027'/>").len(), 0);
    assert_eq!(split("<o><line sku='a' qty='1'/><line sku='b' qty='2'/></o>").len(), 2);
    let parts = split("<o day='01/02/2027'><line sku='a' qty='1'/></o>");
    assert_eq!(parts, [br#"{"day":"2027-02-01","sku":"a","qty":1}"#]);
    let part = Message { body: &parts[0], is_part: true, ..Message::default() };
    assert_eq!(route.key_of(&part), Ok(Some("a".into())));
    assert_eq!(show(&route.prepare(&[part], &mut Known).unwrap()[0]), r#"0:{"due":"2027-02-02"}"#);
}

#[test]
fn probes_read_envelopes_content_and_replies() {
    let mut site = site();
    site.define("");
    let context = site.context();
    for (condition, body, expected) in [
        ("message.topic = 'a.b'", "not JSON", Some(true)),
        ("amount > 5", "<e><amount>10</amount></e>", Some(true)),
        ("amount > 5", r#"{"other": 1}"#, Some(false)),
        ("site.city is null", r#"{"site": {"zip": 1}}"#, Some(true)),
        ("site.at.city is null and site.zip = 1", r#"{"in": {"site": {"zip": 1}}}"#, Some(true)),
        ("amount > 5", "not JSON", None),
    ] {
        let holds = Probe::condition(condition, None, &context).unwrap().holds(&message(body));
        assert_eq!(holds.clone().ok(), expected, "{condition} of {body}: {holds:?}");
    }
    let mut probe = Probe::value("new_id", None, &context).unwrap();
    for body in ["<r:Reply xmlns:r='u'><r:Result><r:NewId>1.10</r:NewId></r:Result></r:Reply>", r#"{"newId":"1.10"}"#] {
        assert_eq!(probe.text(&message(body)), Ok(Some("1.10".into())));
    }
}

#[test]
fn files_appear_under_stable_names() {
    let mut site = site();
    let records = site.route("write: [{file: out/}, {file: 'named/${id}.xml'}]");
    let context = site.context();
    let mut route = Route::new(&records, &context).unwrap();
    for _ in 0..2 {
        let fates = route.prepare(&[message(r#"{"id":"a"}"#), message(r#"{"id":"../a"}"#)], &mut Known).unwrap();
        let [Prepared::Ready(parcels), Prepared::Rejected(_)] = &fates[..] else { panic!("{fates:?}") };
        parcels.iter().for_each(|parcel| assert!(route.write_file(parcel, false).unwrap()));
    }
    let texts = |folder| {
        let entries = std::fs::read_dir(site.folder.path().join(folder)).unwrap();
        entries.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(texts("out"), [r#"{"id":"a"}"#]);
    assert!(matches!(&texts("named")[..], [xml] if xml.ends_with("<record><id>a</id></record>\n")));
}

#[test]
fn mistakes_are_found_before_any_message() {
    let mut site = site();
    for (keys, at) in [
        ("filter: 'a +', write: {}", "filter"),
        ("read: {xml: {schema: gone.xsd}}, write: {}", "read xml schema"),
        ("read: {json: {fields: {d: date}}}, write: {when: d * 2 > 1}", "to 0 when"),
        ("write: {file: out.json}", "to 0 file"),
        ("write: {xml: {root: 'c:a'}}", "to 0 xml root"),
        ("write: {db: main, table: t, mode: replace}", "to 0 mode"),
        ("write: {db: main, table: t, mode: upsert}", "to 0 mode"),
        ("write: {db: other, table: t}", "to 0 db"),
    ] {
        let records = site.route(keys);
        let faults = Route::new(&records, &site.context()).err().unwrap_or_default();
        assert_eq!(Vec::from_iter(faults.iter().map(|fault| fault.keys.join(" "))), [at], "{faults:?}");
    }
}
