//! Dayend as a library: reads CSV, tidies it with `map`, applies a rule written in Rust, and then a `check`.
//!
//! ```sh
//! cargo run -p dayend-rules --example own_rule
//! ```

use std::io::{self, Write};
use std::sync::Arc;

use dayend_format::csv;
use dayend_port::Hints;
use dayend_record::{Arena, Batch, Fate, Fault, Problem, Result, Schema, Value};
use dayend_rules::{RuleSet, Rules, Scope, Variables};

const PAYMENTS: &str = "\
holder,card,amount
Ada,4111 1111 1111 1111,12.50
Ben,4111 1111 1111 1112,30.00
Cy,5555 5555 5555 4444,-4.00
Di,3782 822463 10005,7.25
";

fn main() -> Result<()> {
    screen(PAYMENTS, &mut io::stdout())
}

/// Prints what becomes of each payment.
fn screen(payments: &str, out: &mut impl Write) -> Result<()> {
    // A survey finds the separator, the header and the fields' types.
    let content = Arc::new(payments.as_bytes().to_vec());
    let layout = csv::reader(&csv::ReadOptions::default())?.survey(content, &Hints::default())?;

    // Two sets of rules, so that ours can run between them. Each sees the fields that the one before leaves.
    let map = RuleSet { map: vec![("digits", "replace(card, ' ', '')")], ..RuleSet::default() };
    let map = compile(&map, layout.schema())?;
    let check = RuleSet { check: vec![("positive", "amount > 0")], ..RuleSet::default() };
    let check = compile(&check, map.schema())?;
    let digits = map.schema().find("digits").expect("the map adds it");

    let (mut source, mut arena) = (layout.open(None)?, Arena::new());
    loop {
        // A batch's values live in the arena, so memory does not grow with the input.
        arena.reset();
        let mut batch = Batch::new(&arena, check.schema().len(), Batch::ROWS);
        source.fill(&mut batch)?;
        if batch.rows.is_empty() {
            return Ok(());
        }
        map.apply(&mut batch);
        check_digit_rule(&mut batch, digits);
        check.apply(&mut batch);
        print(&batch, out)?;
    }
}

fn compile(set: &RuleSet, schema: &Schema) -> Result<Rules> {
    let scope = Scope { schema, variables: &Variables::default(), qualified_only: &[], zone: None };
    Rules::compile(set, &scope).map_err(|mut faults: Vec<Fault>| faults.remove(0))
}

/// Our own rule. It leaves alone the rows that are rejected or filtered already.
fn check_digit_rule(batch: &mut Batch, field: usize) {
    for row in batch.rows.iter_mut().filter(|row| row.is_live()) {
        if !matches!(row.values[field], Value::Text(digits) if passes_luhn(digits)) {
            row.reject(Problem::in_field("card", "expected a number that ends in its check digit"));
        }
    }
}

/// From the right, every second digit is doubled. The digits of all the results must add up to a multiple of ten.
fn passes_luhn(number: &str) -> bool {
    let worth = |(place, digit): (usize, char)| {
        let weighted = digit.to_digit(10)? * if place % 2 == 1 { 2 } else { 1 };
        Some(weighted / 10 + weighted % 10)
    };
    let sum: Option<u32> = number.chars().rev().enumerate().map(worth).sum();
    number.len() > 1 && sum.is_some_and(|sum| sum.is_multiple_of(10))
}

fn print(batch: &Batch, out: &mut impl Write) -> io::Result<()> {
    for row in &batch.rows {
        let (verdict, details): (_, Vec<String>) = match &row.fate {
            Fate::Live => ("kept", row.values.iter().map(Value::to_string).collect()),
            Fate::Rejected(problems) => ("rejected", problems.iter().map(Problem::to_string).collect()),
            Fate::Filtered => continue,
        };
        writeln!(out, "line {} {verdict}: {}", row.origin.line, details.join(", "))?;
    }
    Ok(())
}

#[test]
fn each_payment_is_kept_or_rejected_with_its_reason() {
    let mut printed = Vec::new();
    screen(PAYMENTS, &mut printed).unwrap();
    let expected = "\
line 2 kept: Ada, 4111 1111 1111 1111, 12.50, 4111111111111111
line 3 rejected: field card: expected a number that ends in its check digit
line 4 rejected: field positive: check positive failed: `amount > 0`, where amount is -4.00
line 5 kept: Di, 3782 822463 10005, 7.25, 378282246310005
";
    assert_eq!(String::from_utf8(printed).unwrap(), expected);
}
