use dayend_record::Arena;
use dayend_rules::Expression;

use crate::fixture::{Fixture, has_pieces};

fn outcome(text: &str, fixture: &Fixture) -> String {
    match Expression::compile(text, &fixture.scope()) {
        Err(fault) => format!("fault: {fault}"),
        Ok(expression) => match expression.evaluate(&fixture.row, 7, &Arena::new()) {
            Ok(value) => format!("{value} as {}", expression.ty()),
            Err(reason) => format!("reject: {reason}"),
        },
    }
}

#[test]
fn each_expression_has_its_outcome() {
    let fixture = Fixture::new();
    let lines = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong: Vec<String> = lines
        .filter_map(|line| {
            let (text, expected) = line.split_once(" => ").unwrap();
            let found = outcome(text, &fixture);
            let is_message = expected.starts_with("fault: ") || expected.starts_with("reject: ");
            let is_right =
                if is_message { has_pieces(&found, &expected.replacen(": ", ": ... ", 1)) } else { found == expected };
            (!is_right).then(|| format!("{line}\n  found {found}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_condition_is_boolean_and_null_does_not_hold() {
    let fixture = Fixture::new();
    let holds = |text| Expression::condition(text, &fixture.scope()).map(|c| c.holds(&fixture.row, 1, &Arena::new()));
    assert_eq!([holds("amount > 1"), holds("missing > 1"), holds("null")], [true, false, false].map(|b| Ok(Ok(b))));
    assert!(has_pieces(
        &holds("status").unwrap_err().to_string(),
        "true or false, found text (`status`) ... status = "
    ));
}

#[test]
fn it_lists_the_fields_that_it_reads() {
    let expression = Expression::compile("postcode || amount || header.file_date || amount", &Fixture::new().scope());
    assert_eq!(expression.unwrap().fields(), [vec![9, 1], vec![3], vec![0, 0, 0]]);
}

#[test]
fn syntax_is_checked_without_a_schema() {
    assert_eq!(Expression::check_syntax("upper(whatever) > 1"), Ok(()));
    for text in ["1 +", "uper(x)", "upper(x, y)", "now()", "x::money"] {
        assert!(Expression::check_syntax(text).is_err(), "{text}");
    }
}

#[test]
fn the_examples_in_the_manual_are_right() {
    let fixture = Fixture::new();
    let manual = include_str!("../../../../docs/expressions.md");
    let tables = manual.split("| Example | Result |\n").skip(1);
    let rows: Vec<&str> = tables.flat_map(|table| table.lines().skip(1).take_while(|row| !row.is_empty())).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let cells: Vec<String> = row.rsplit('`').skip(1).step_by(2).map(|cell| cell.replace("\\|", "|")).collect();
        assert_eq!(outcome(&format!("({})::text", cells[1]), &fixture), format!("{} as text", cells[0]), "{row}");
    }
}
