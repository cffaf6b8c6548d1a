//! `test`.

use crate::support::Site;

const JOB: &str = r#"
params: {file: path, region: {default: BC}}
steps:
  load:
    read: {file: "${file}", csv: {separator: ";", fields: {id: integer, code: text, day: {type: date, format: "%d/%m/%Y"}}}}
    lookup: {rate: {db: db, table: rates, key: {code: code}}}
    map: {due: day + 1, fee: id * rate.rate, region: params.region, today: business_date}
    check: {known: rate.code is not null}
    filter: id <> 0
    write:
      - {db: db, table: fees}
      - {db: db, table: large, when: id > 5, columns: [id]}
  export:
    read: {db: db, query: select * from fees}
    control: {count: count(*) < 3}
    map: {year: extract(year from day), by: env.CLERK}
    write: {file: "out/${code}.txt", columns: [code, year, by], fixed: {fields: {code: {width: 3}, year: {width: 4}, by: {width: 3}}}}
"#;
const RATES: &str = "lookups: {rate: {records: [{code: 007, rate: 1.25}]}}";

fn site() -> Site {
    let site = Site::new();
    site.set_env("DB_URL", "sqlite:real.db").job("fees", JOB);
    site.write(
        "samples/fees.csv",
        "id;code;day\n2;007;31/01/2027\n0;007;31/01/2027\n3;7;31/01/2027\n8;007;01/02/2027\n",
    );
    site.write("samples/rates.csv", "code,rate\n007,1.25\n");
    site.write("rules/tax.yaml", "map: {tax: amount * params.rate}");
    site.write(
        "routes/orders.yaml",
        "from: {topic: orders.*, when: message.sender <> 'robot'}\nsplit: lines\nxref: {other: {map: skus, key: sku}}\n\
         map: {theirs: xref.other, day: business_date}\nfilter: n > 0\n\
         to: [{db: db, table: lines}, {when: n > 5, topic: 'large.${sku}'}]",
    );
    site
}

fn load(rest: &str) -> String {
    format!("job: fees\nstep: load\n{RATES}\n{rest}")
}

fn export(rest: &str) -> String {
    format!("job: fees\nstep: export\nvariables: {{env.CLERK: 007}}\n{rest}")
}

#[test]
fn the_examples_cases_pass() {
    for example in ["insurer", "cards", "employers", "supply-chain"] {
        Site::example(example).dayend("test", 0).says(&["passed, 0 failed"]);
    }
}

#[test]
fn cases_pass_and_touch_nothing() {
    let cases = [
        load(
            "params: {region: ON}\ndate: 2027-03-01\ninput: samples/fees.csv\nexpect:\n  filtered: 1\n  \
             rejects: {record: 3, field: known}\n  outputs:\n    large: [{id: 8}]\n    \
             1: [{fee: 2.5, due: 2027-02-01, region: ON, today: 2027-03-01, code: 007}, {FEE: 10}]",
        ),
        load("input: {records: [{id: 1, code: 007, day: 2027-01-31}]}\nexpect: {records: {due: 2027-02-01, region: BC}}"),
        load("input: {records: [{id: 1, code: 007}]}\nexpect: {records: {due: null}}"),
        load("input: {text: \"id;code;day\\nx;007;31/01/2027\"}\nexpect: {records: [], rejects: {record: 1, field: id}}"),
        load("input: {records: []}\nexpect: {records: []}"),
        "job: fees\nstep: load\nlookups: {rate: samples/rates.csv}\ninput: {records: {id: 4, code: 007}}\n\
         expect: {records: {fee: 5}}"
            .into(),
        "job: fees\nstep: load\nlookups: {rate: {records: [], fields: {code: text, rate: decimal}}}\n\
         input: {records: {id: 4, code: 007}}\nexpect: {rejects: {record: 1, field: known}}"
            .into(),
        export(
            "input: {records: [{code: A, day: 2027-01-31}, {code: WIDE, day: 2027-01-31}]}\n\
             expect: {records: {year: 2027, by: 007, $file: out/A.txt}, rejects: {record: 2, field: code}}",
        ),
        export("input: {text: \"code,day\\nA,2027-01-31\\nB,2027-01-31\\nC,2027-01-31\"}\nexpect: {fails: count}"),
        "rules: tax\nparams: {rate: 0.1}\ninput: {records: {amount: 12345678901234567890.10, at: 2027-01-31 08:00:00}}\n\
         expect: {records: {tax: 1234567890123456789.01, at: 2027-01-31 08:00:00}}"
            .into(),
        "route: orders\ndate: 2027-03-01\nxrefs: {skus: {A: X}}\n\
         input: {records: [{lines: [{sku: A, n: 9}, {sku: A, n: 0}]}, {lines: [{sku: B, n: 1}]}]}\n\
         expect:\n  outputs: {lines: {theirs: X, day: 2027-03-01}, 2: {$to: topic large.A}}\n  \
         filtered: 1\n  rejects: {record: 2, reason: has no}"
            .into(),
        "route: orders\nmessage: {sender: robot}\ninput: {text: '{}'}\nexpect: {records: [], filtered: 1}".into(),
    ];
    let site = site();
    cases.iter().enumerate().for_each(|(index, case)| _ = site.write(&format!("tests/{index:02}.yaml"), case));
    let before = site.list("");
    site.dayend("test", 0).says(&[&format!("{} passed, 0 failed", cases.len())]);
    site.dayend("test 00 tests/01.yaml", 0).says(&["2 passed"]);
    assert_eq!(site.list(""), before);
}

#[test]
fn a_failure_shows_what_was_expected_and_found() {
    let one = |expect: &str| load(&format!("input: {{records: {{id: 2, code: 007}}}}\nexpect: {expect}"));
    let nested = "rules: tax\nparams: {rate: 1}\ninput: {records: {amount: 1, a: {b: [1, 2]}}}\nexpect: ";
    let cases = [
        (one("{records: {fee: 2.51}}"), ["it.yaml:5: record 1, fee", "expected  2.51", "found     2.50"]),
        (one("{records: {code: 7}}"), ["record 1, code", "expected  7", "found     \"007\""]),
        (one("{records: {id: 002}}"), ["record 1, id", "expected  \"002\"", "found     2"]),
        (one("{records: {due: ''}}"), ["record 1, due", "expected  \"\"", "found     null"]),
        (one("{records: {feee: 1}}"), ["record 1, feee", "no such field", "did you mean `fee`?"]),
        (one("{records: []}"), ["record 1", "expected  no record", "\"fee\": 2.50"]),
        (one("{outputs: {large: {id: 2}}}"), ["output large, record 1", "{\"id\": 2}", "found     no record"]),
        (one("{filtered: 1}"), ["filtered", "expected  1", "found     0"]),
        (one("{rejects: {record: 1}}"), ["input record 1", "expected  a reject", "found     no reject"]),
        (one("{fails: count}"), ["fails", "a failure with `count`", "found     no failure"]),
        (load("input: samples/fees.csv\nexpect: {}"), ["input record 3", "expected  no reject", "known"]),
        (load("input: samples/fees.csv\nexpect: {rejects: {record: 3, field: id}}"), ["record 3", "for id", "known"]),
        (format!("{nested}{{records: {{a: {{b: [1, 3]}}}}}}"), ["record 1, a.b.2", "expected  3", "found     2"]),
    ];
    let site = site();
    for (case, words) in cases {
        site.write("tests/it.yaml", case).dayend("test", 8).says(&words).says(&["FAILED  it", "0 passed, 1 failed"]);
    }
    let result = site.write("tests/it.yaml", one("{records: {fee: 2.51}}")).dayend("test --json", 8).json();
    let difference = serde_json::json!({"file": "tests/it.yaml", "line": 5, "about": "records", "output": null,
        "record": 1, "field": "fee", "expected": "2.51", "found": "2.50"});
    assert_eq!(
        result,
        serde_json::json!({"test": "it", "state": "failed", "differences": [difference], "mistakes": []})
    );
}

#[test]
fn a_mistake_in_a_case_is_placed() {
    let site = site();
    site.dayend("test", 2).says(&["there are no cases"]);
    let rest = "input: samples/fees.csv\nexpect: {}";
    let cases = [
        (rest.to_owned(), "one of `job`, `rules` and `route`"),
        (format!("job: fess\n{rest}"), "did you mean `fees`?"),
        (format!("rules: tex\n{rest}"), "did you mean `tax`?"),
        (format!("route: order\n{rest}"), "did you mean `orders`?"),
        (format!("job: fees\n{rest}"), "one of load, export"),
        (format!("job: fees\nstep: load\n{rest}"), "the lookup `rate` needs rows"),
        (format!("job: fees\nstep: load\nlookups: {{rates: a.csv}}\n{rest}"), "did you mean `rate`?"),
        (format!("rules: tax\n{rest}"), "rules/tax.yaml:1"),
        (load(rest).replace("rate: 1.25", "raet: 1.25"), "the case's `lookups.rate` has no such field"),
        ("rules: tax\ninput: {records: {amuont: 1}}\nexpect: {}".to_owned(), "the case's `input` has no such field"),
        (load(&format!("params: {{regoin: BC}}\n{rest}")), "did you mean `region`?"),
        (load(&format!("date: soon\n{rest}")), "expected a date"),
        (load("input: nothing.csv\nexpect: {}"), "there is no file"),
        (load("input: {}\nexpect: {}"), "one of `records`, `file` and `text`"),
        (load("input: samples/fees.csv\nexpect: {record: []}"), "did you mean `records`?"),
        (load("input: samples/fees.csv\nexpect: {outputs: {3: []}}"), "there is no output `3`"),
    ];
    for (case, words) in cases {
        site.write("tests/it.yaml", case).dayend("test", 2).says(&["BROKEN  it", words]);
    }
    site.dayend("test is", 2).says(&["did you mean `it`?"]);
}

#[test]
fn check_finds_the_mistakes_of_a_case_that_show_without_running_it() {
    let site = Site::new();
    site.job(
        "two",
        "steps:\n  a: {read: {file: a.csv}, write: {file: b.csv}}\n  b: {read: {file: b.csv}, write: {file: c.csv}}",
    );
    let case = |keys: &str| site.write("tests/it.yaml", format!("{keys}\ninput: {{records: {{n: 1}}}}\nexpect: {{}}"));
    case("job: two\nstep: a").dayend("check", 0);
    for (keys, words) in [
        ("job: two\nsetp: a", "did you mean `step`?"),
        ("job: twoo", "did you mean `two`?"),
        ("job: two", "one of a, b"),
        ("rules: tax", "there is no rules file `tax`"),
        ("route: orders", "there is no route `orders`"),
    ] {
        case(keys).dayend("check", 2).says(&["tests/it.yaml:", words]);
        site.dayend("check tests/it.yaml", 2).says(&[words]);
        site.dayend("check two", 0);
    }
}

#[test]
fn a_case_does_not_pass_by_a_slip() {
    let site = site();
    let case = |record: &str| load(&format!("input: {{records: [{record}]}}\nexpect: {{filtered: 1}}"));
    site.write("tests/fees/a.yaml", case("{id: 0, code: 007, note: x}")).dayend("test fees/a", 0).says(&["1 passed"]);
    site.write("tests/fees/a.yaml", case("{idd: 1, code: 007}")).dayend("test", 2).says(&["did you mean `id`?"]);
    site.write("tests/fees/a.yaml", case("{id: 0, code: 007}"));
    site.job("fees", &JOB.replace("table: fees}", "table: fees, mode: upsert, key: cod}"));
    site.dayend("test", 2).says(&["did you mean `code`?"]);
    site.job("bare", "steps: {a: {read: {file: a.csv}, write: {db: db, table: t, mode: upsert, key: id}}}");
    site.write("tests/none.yaml", "{job: bare, input: {records: []}, expect: {records: []}}").dayend("test none", 0);
    site.write("jobs/old/a.yaml", "{}").dayend("check", 0).says(&["jobs/old/a.yaml is not read"]);
}
