//! A job that works on a normal day also works on one whose file shows less of its fields, and on both at once.

use dayend_record::FaultKind;

use crate::support::Site;

/// Runs a step on these files, and gives its `out.jsonl` with single quotes and on one line, or else its fault.
fn output(site: &Site, files: &[(&str, &str)], step: &str) -> String {
    files.iter().for_each(|(name, text)| site.write(name, &text.replace('\'', "\"")));
    let write = if step.contains("write:") { "" } else { ", write: {file: out.jsonl}" };
    match site.call(&format!("{step}{write}")).run().outcome {
        Ok(_) => std::fs::read_to_string(site.path("out.jsonl")).unwrap().trim().replace('"', "'").replace('\n', " "),
        Err(fault) => fault.to_string(),
    }
}

#[test]
fn files_of_one_glob_may_show_different_parts_of_their_fields() {
    for (extension, quiet, normal, expected) in [
        ("jsonl", "{'a':1}", "{'b':'x','a':2.5}", "{'a':1,'b':null} {'a':2.5,'b':'x'}"),
        ("jsonl", "{'g':null,'l':null}", "{'g':{'x':1},'l':[2]}", "{'g':null,'l':null} {'g':{'x':1},'l':[2]}"),
        ("jsonl", "{'l':[]}", "{'l':[{'n':1}]}", "{'l':[]} {'l':[{'n':1}]}"),
        ("jsonl", "{'l':[{'n':1,'m':null}]}", "{'l':[{'m':2}]}", "{'l':[{'n':1,'m':null}]} {'l':[{'n':null,'m':2}]}"),
        (
            "jsonl",
            "{'g':{'x':1},'k':3}",
            "{'g':{'y':2},'k':'a'}",
            "{'g':{'x':1,'y':null},'k':'3'} {'g':{'x':null,'y':2},'k':'a'}",
        ),
        ("jsonl", "{'l':[{'n':1}]}", "{'l':[{'n':'x'}]}", "the field `l.n` is integer in 1.jsonl, and text in 2.jsonl"),
        (
            "xml",
            "<r><c><l n='1'/></c></r>",
            "<r><c><k>5</k><l n='2'/><l n='3'/></c></r>",
            "{'l':[{'n':1}],'k':null} {'l':[{'n':2},{'n':3}],'k':5}",
        ),
        ("xml", "<r><c><g/></c></r>", "<r><c><g><x>1</x></g></c></r>", "{'g':null} {'g':{'x':1}}"),
        ("csv", "a,b\n1,''\n", "b,a\n2.5,2\n", "{'a':1,'b':null} {'a':2,'b':2.5}"),
        ("csv", "a,b\n1,x\n", "a,b\n2,31 Jan 2027\n", "{'a':1,'b':'x'} {'a':2,'b':'31 Jan 2027'}"),
        ("csv", "a\n1\n", "a,b\n2,3\n", "1.csv lacks the field `b`, which 2.csv has"),
    ] {
        let files = [(&*format!("1.{extension}"), quiet), (&*format!("2.{extension}"), normal)];
        let found = output(&Site::sqlite(), &files, &format!("read: {{file: '[12].{extension}'}}"));
        assert_eq!(found.lines().next(), Some(expected));
    }
}

#[test]
fn parquet_files_of_quiet_and_normal_days_load_together() {
    let site = Site::sqlite();
    let days = [
        "{'n':1,'due':null,'g':null,'l':[]}",
        "{'n':2.25,'due':5,'g':{'x':'a'},'l':[{'m':1}]}",
        "{'n':3.5,'due':6,'g':{'x':null},'l':null}",
    ];
    for (day, record) in days.iter().enumerate() {
        site.write("in.jsonl", &record.replace('\'', "\""));
        site.call(&format!("read: {{file: in.jsonl}}, write: {{file: {day}.parquet}}")).run().counts();
    }
    assert_eq!(output(&site, &[], "read: {file: '*.parquet'}, filter: due is null or due < n * 9"), days.join(" "));
}

#[test]
fn a_field_with_no_values_goes_through_a_program() {
    let through = |edit: &str, rules: &str| {
        let step = format!("read: {{file: in.jsonl}}, program: {{run: [sed, -u, '{edit}']}}, {rules}");
        output(&Site::sqlite(), &[("in.jsonl", "{'note':null,'due':null,'g':{'on':null}}")], &step)
    };
    let rules = "check: {ok: due is null or due > 0 and extract(year from g.on) > 2000}, filter: note like 'x%'";
    assert_eq!(through(r#"s/null/"x"/"#, rules), "{'note':'x','due':null,'g':{'on':null}}");
    assert!(
        through(r#"s/"due":null/"due":5/"#, rules).contains("field due: found \"5\" where the input has no values")
    );
    let totalled = "write: [{file: out.jsonl}, {file: out.csv, trailer: {total: sum(due)}}]";
    assert_eq!(through(r#"s/null/"x"/"#, totalled), "{'note':'x','due':null,'g':{'on':null}}");
}

#[test]
fn a_list_with_no_items_is_exploded_into_no_rows() {
    let site = Site::sqlite();
    site.sql("create table lines (id bigint, code text not null, qty bigint not null, twice bigint, unique (code))");
    let tables = "read: {file: in.jsonl}, write: [{db: db, table: claims}, \
                  {db: db, table: lines, explode: lines, when: item.qty > 0, map: {twice: qty * 2}, mode: upsert, key: code}, \
                  {db: db, explode: lines, sql: ['update claims set amount = :qty where id = :id']}]";
    let files = "read: {file: in.jsonl}, write: [{file: out.jsonl}, \
                 {file: lines.csv, explode: lines, columns: [id, code, qty], trailer: {total: sum(qty)}}]";
    for (id, lines) in [(1, "null"), (2, "[]"), (3, "[{'code':'a','qty':4}]"), (4, "{'code':'b','qty':4}")] {
        let record = format!("{{'id':{id},'lines':{lines}}}");
        assert_eq!(output(&site, &[("in.jsonl", &record)], files), format!("{{'id':{id}}}"));
        assert!(std::fs::read_to_string(site.path("lines.csv")).unwrap().starts_with("id,code,qty\n"));
        assert_eq!(site.call(tables).run().counts(), [1, 1, 0]);
    }
    assert_eq!(
        [site.count("claims"), site.count("claims where amount = 4"), site.count("lines where twice = 8")],
        [4, 2, 2]
    );
    site.write("in.jsonl", r#"{"id":5,"lines":[]}"#);
    let creating = site.call("read: {file: in.jsonl}, write: {db: db, table: new, explode: lines, create: true}");
    creating.run().fails(FaultKind::Failed, "`lines` has no item to show its fields");
}

#[test]
fn a_quiet_day_creates_no_table_whose_types_are_unknown() {
    for (quiet, more) in [("id,amount\n", ""), ("", ""), ("id,amount\n", ", mode: replace")] {
        let site = Site::sqlite();
        let step = format!("read: {{file: in.csv}}, write: {{db: db, table: new, create: true{more}}}");
        site.write("in.csv", quiet);
        assert_eq!(site.call(&step).run().counts(), [0; 3]);
        assert_eq!(site.count("sqlite_schema where name = 'new'"), 0);
        site.write("in.csv", "id,amount\n1,2.5\n");
        assert_eq!(site.call(&step).run().counts(), [1, 1, 0]);
        assert_eq!(site.count("new where typeof(id) = 'integer' and typeof(amount) = 'real'"), 1);
    }
}

#[test]
fn a_quiet_day_creates_a_table_whose_types_are_declared() {
    let site = Site::sqlite();
    site.write("in.csv", "id,amount,note\n");
    let step = "read: {file: in.csv, csv: {fields: {id: integer}}}, write: [{db: db, table: vague, create: true}, \
                {db: db, table: ids, columns: [id], create: true}, {db: db, table: claims, columns: [id, amount]}]";
    assert_eq!(site.call(step).run().counts(), [0; 3]);
    assert_eq!((site.count("ids"), site.count("sqlite_schema where name = 'vague'")), (0, 0));
}
