use dayend_record::{Arena, Type, Value, convert};

use crate::support::{decimal, for_all, scalar};

#[test]
fn every_value_comes_back_from_text() {
    let arena = Arena::new();
    for_all(20_000, |random| {
        let (value, ty) = scalar(random, &arena);
        let text = convert(value, &ty, &Type::Text, &arena).unwrap();
        assert_eq!(convert(text, &Type::Text, &ty, &arena), Ok(value), "{text}");
    });
}

#[test]
fn a_conversion_that_succeeds_can_be_undone() {
    let (arena, mut undone) = (Arena::new(), 0);
    let targets =
        [Type::Integer, Type::Decimal(None), Type::decimal(11, 2), Type::Boolean, Type::Date, Type::Timestamp];
    for_all(5_000, |random| {
        let (value, from) = scalar(random, &arena);
        for to in targets.iter().filter(|to| from != Type::Text && from != **to) {
            let Ok(changed) = convert(value, &from, to, &arena) else { continue };
            assert!(from.converts_to(to), "{from} to {to}");
            assert_eq!(convert(changed, to, &from, &arena), Ok(value), "{from} to {to}");
            undone += 1;
        }
    });
    assert!(undone > 1_000, "{undone}");
}

#[test]
fn a_sized_decimal_takes_exactly_what_fits() {
    let arena = Arena::new();
    for_all(10_000, |random| {
        let (number, precision) = (decimal(random), random.u32(1..=38));
        let (scale, text) = (random.u32(0..=precision), number.to_string());
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let fits = whole.trim_start_matches(['-', '0']).len() as u32 <= precision - scale
            && fraction.trim_end_matches('0').len() as u32 <= scale;
        let (value, to) = (Value::Decimal(number), Type::decimal(precision, scale));
        assert_eq!(convert(value, &Type::Decimal(None), &to, &arena).ok(), fits.then_some(value), "{number} as {to}");
    });
}

#[test]
fn what_would_change_is_refused_with_the_value_and_the_cause() {
    let arena = Arena::new();
    for (text, to, cause) in [
        ("1.005", "decimal(11,2)", "rounded"),
        ("1000", "decimal(5,2)", "before the point"),
        ("1.5", "integer", "exactly"),
        ("9223372036854775808", "integer", "exactly"),
        ("9007199254740993", "float", "exactly"),
        ("1e999", "float", "a float"),
        ("2", "boolean", "a boolean"),
        ("2027-01-31 00:00:01", "date", "a date"),
        ("2027-01-31 12:00:00+01", "timestamp", "no offset"),
    ] {
        let reason = convert(Value::Text(text), &Type::Text, &to.parse().unwrap(), &arena).unwrap_err();
        assert!(reason.contains(text) && reason.contains(cause), "{reason}");
    }
}
