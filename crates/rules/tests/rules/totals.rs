use dayend_record::{Arena, Field, Type, Value};
use dayend_rules::Aggregate;

use crate::fixture::{Fixture, has_pieces, value};

/// Over the fixture's row with these amounts. The record with no amount has no `home` either.
fn total(text: &str, amounts: &[&'static str]) -> Result<String, String> {
    let fixture = Fixture::new();
    let mut totals = Aggregate::compile(text, &fixture.scope()).map_err(|fault| fault.to_string())?.start();
    for (amount, record) in amounts.iter().zip(1..) {
        let mut row = fixture.row.clone();
        row[3] = value("decimal", amount);
        row[9] = if amount.is_empty() { Value::Null } else { row[9] };
        totals.add(&row, record, &Arena::new())?;
    }
    let arena = Arena::new();
    Ok(format!("{}: {}", totals.finish(&fixture.row, &arena)?, totals.explain(&fixture.row, &arena)))
}

#[test]
fn each_total_has_its_value_and_explanation() {
    let amounts = ["0.10", "", "-0.25", "7.00"];
    let cases = [
        ("claim_id = count(home)", "false: claim_id is 42, count(home) is 3"),
        ("sum(amount) + count(*) < amount", "true: sum(amount) is 6.85, count(*) is 4, amount is 100.10"),
        ("max(amount) - min(amount)", "7.25: max(amount) is 7.00, min(amount) is -0.25"),
        ("max('n' || amount)", "n7.00: max('n' || amount) is \"n7.00\""),
        ("sum(source.record) filter (where amount > 0)", "5: sum(source.record) FILTER (WHERE amount > 0) is 5"),
        ("sum(9223372036854775807)", "36893488147419103228: sum(9223372036854775807) is 36893488147419103228"),
    ];
    for (text, expected) in cases {
        assert_eq!(total(text, &amounts).as_deref(), Ok(expected));
    }
    assert_eq!(total("sum(amount)", &[]).unwrap(), "0: sum(amount) is 0");
    assert_eq!(total("min(amount)", &[]).unwrap(), "null: min(amount) is null");
}

#[test]
fn a_total_that_cannot_be_exact_is_an_error() {
    let cases = [
        ("sum(amount)", "more than 38 digits ... in sum(amount)"),
        ("sum(status)", "takes a number"),
        ("sum(count(*))", "inside another total"),
        ("count(distinct status)", "DISTINCT"),
    ];
    for (text, expected) in cases {
        let message = total(text, &["9e37", "9e37"]).unwrap_err();
        assert!(has_pieces(&message, expected), "{message}");
    }
}

#[test]
fn fields_inside_and_outside_totals_are_told_apart() {
    let aggregate =
        Aggregate::condition("claim_id = sum(amount) filter (where status = 'x')", &Fixture::new().scope()).unwrap();
    assert_eq!((aggregate.fields(), aggregate.outer_fields()), (vec![vec![3], vec![4]], vec![vec![2]]));
}

#[test]
fn a_field_with_no_values_fits_anywhere() {
    let mut fixture = Fixture::new();
    fixture.schema.fields.push(Field::new("u", Type::Unknown));
    fixture.row.push(Value::Null);
    let cases = [
        ("u > 0 or u like 'x%' or u < business_date or not u or u in (1, 2)", "boolean null"),
        ("sum(u) + sum(u * 2) + count(u)", "decimal 0"),
        ("max(u) <= business_date and min(u) > 0", "boolean null"),
        ("u + '1 day' > business_date and u + 1 > business_date and u - u > 3", "boolean null"),
        ("coalesce(u, u, '2027-01-01') < business_date", "boolean true"),
        ("coalesce(u, amount)", "decimal(11,2) 100.10"),
        ("case when amount > 0 then u end > 0 and nullif(u, '') > 0", "boolean null"),
        ("u.city = 'x' or u[1] = 2 or cardinality(u) > 0 or u ->> 'a' = 'b'", "boolean null"),
        ("round(abs(u), 2) > 0 or extract(year from u) = 2027 or to_char(u, 'YYYY') = '1'", "boolean null"),
        ("sum(1 / coalesce(u, 0)) filter (where false)", "decimal 0"),
        ("upper(u)", "text null"),
        ("u::date", "date null"),
        ("u", "unknown null"),
    ];
    for (text, expected) in cases {
        let (aggregate, arena) = (Aggregate::compile(text, &fixture.scope()).expect(text), Arena::new());
        let mut totals = aggregate.start();
        totals.add(&fixture.row, 1, &arena).unwrap();
        assert_eq!(format!("{} {}", aggregate.ty(), totals.finish(&fixture.row, &arena).unwrap()), expected, "{text}");
    }
}
