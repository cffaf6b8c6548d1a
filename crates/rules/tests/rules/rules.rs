use dayend_record::{Arena, Batch, Fate, Origin, Problem, Type, Value};
use dayend_rules::{Aggregate, Expression, RuleSet, Rules, Template, Totals, Variables};

use crate::fixture::{Fixture, value};

fn judge(set: &RuleSet, fixture: &Fixture) -> (Rules, Fate, Vec<Value<'static>>) {
    let rules = Rules::compile(set, &fixture.scope()).unwrap();
    let mut row = fixture.row.clone();
    row.resize(rules.schema().len(), Value::Null);
    let fate = rules.judge(&mut row, 1, crate::fixture::arena());
    (rules, fate, row)
}

#[test]
fn map_entries_replace_or_append_in_order() {
    let fixture = Fixture::new();
    let map = vec![
        ("claim-id", "claim_id || 'x'"),
        ("postcode", "length(postcode)"),
        ("work.city", "'Delta'"),
        ("label", "claim_id || postcode"),
    ];
    let (rules, fate, row) = judge(&RuleSet { map, ..RuleSet::default() }, &fixture);
    assert_eq!(fate, Fate::Live);
    assert_eq!(rules.schema().names().collect::<Vec<_>>(), fixture.schema.names().chain(["label"]).collect::<Vec<_>>());
    assert_eq!(rules.schema().fields[2].ty, Type::Text);
    assert_eq!(
        [row[9], row[10], row[row.len() - 1]].map(|value| value.to_string()),
        ["[Victoria, 3]", "[Delta]", "42x3"]
    );
}

#[test]
fn a_null_group_is_made_only_to_hold_a_value() {
    let mut fixture = Fixture::new();
    fixture.row[9..=10].fill(Value::Null);
    let (.., row) =
        judge(&RuleSet { map: vec![("postcode", "'X'"), ("work.city", "null")], ..RuleSet::default() }, &fixture);
    assert_eq!(row[9..=10], [Value::Group(&[Value::Null, Value::Text("X")]), Value::Null]);
}

#[test]
fn a_reject_says_what_failed_and_on_which_values() {
    let fate = |set: RuleSet| judge(&set, &Fixture::new()).1;
    let check = vec![
        ("small", "amount < 5 or status = 'VOID'"),
        ("fine", "true"),
        ("known", "missing > 0"),
        ("odd", "status::int > 0"),
    ];
    let reasons = [
        ("small", "check small failed: `amount < 5 or status = 'VOID'`, where amount is 100.10, status is \"PAID\""),
        ("known", "check known failed: `missing > 0`, where missing is null"),
        (
            "odd",
            "check odd could not be made: expected an integer of 64 bits, found \"PAID\", in `status::int > 0`, where \
             status is \"PAID\"",
        ),
    ];
    let problems = reasons.map(|(name, reason)| Problem::in_field(name, reason)).to_vec();
    assert_eq!(fate(RuleSet { check, filter: Some("false"), ..RuleSet::default() }), Fate::Rejected(problems));

    let problem = Problem::in_field("share", "division by zero, in `amount / 0`, where amount is 100.10");
    assert_eq!(
        fate(RuleSet { map: vec![("share", "amount / 0")], ..RuleSet::default() }),
        Fate::Rejected(vec![problem])
    );
    assert_eq!(fate(RuleSet { filter: Some("missing > 0"), ..RuleSet::default() }), Fate::Filtered);
    assert!(matches!(fate(RuleSet { filter: Some("amount / 0 > 0"), ..RuleSet::default() }), Fate::Rejected(_)));
}

#[test]
fn a_batch_keeps_the_fates_that_it_came_with() {
    let (fixture, arena) = (Fixture::new(), Arena::new());
    let set =
        RuleSet { map: vec![("amount", "source.record * 1.5")], check: vec![], filter: Some("source.record <> 2") };
    let mut batch = Batch::new(&arena, fixture.row.len(), 10);
    for record in 1..=3 {
        batch.push(Origin { record, ..Origin::default() }, b"");
    }
    batch.rows[0].reject(Problem::in_record("unreadable"));
    Rules::compile(&set, &fixture.scope()).unwrap().apply(&mut batch);
    let found: Vec<_> = batch.rows.iter().map(|row| (row.fate.clone(), row.values[3])).collect();
    let unreadable = Fate::Rejected(vec![Problem::in_record("unreadable")]);
    assert_eq!(
        found,
        [(unreadable, Value::Null), (Fate::Filtered, value("decimal", "3")), (Fate::Live, value("decimal", "4.5"))]
    );
}

#[test]
fn every_mistake_is_reported_once() {
    let set = RuleSet {
        map: vec![("total", "amuont"), ("double", "total * 2"), ("postcode", "1 +"), ("city", "1")],
        check: vec![("big", "double > 1"), ("near", "home.postcode > 1"), ("paid", "status")],
        filter: Some("uper(status) = 'X'"),
    };
    let keys = |faults: Vec<dayend_record::Fault>| faults.iter().map(|fault| fault.keys.join(".")).collect::<Vec<_>>();
    let faults = Rules::compile(&set, &Fixture::new().scope()).unwrap_err();
    assert_eq!(keys(faults), ["map.total", "map.postcode", "map.city", "check.paid", "filter"]);
    assert_eq!(keys(Rules::check_syntax(&set)), ["map.postcode", "filter"]);
    assert_eq!(set.names(), ["amuont", "total", "double", "status"]);
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Rules, Expression, Template, Aggregate, Totals, Variables)>();
};
