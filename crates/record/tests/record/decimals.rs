//! Decimals against 256-bit integers, in which none of their arithmetic can overflow.

use dayend_record::{Decimal, DecimalError};
use ethnum::I256;

use crate::support::{decimal, for_all};

fn ten_to(exponent: u8) -> I256 {
    I256::new(10i128.pow(exponent.into()))
}

/// The number times 10^38.
fn wide(decimal: Decimal) -> I256 {
    I256::new(decimal.units()) * ten_to(38 - decimal.scale())
}

/// The units and scale of a wide number at `scale`, if 38 digits hold it exactly.
fn narrow(wide: I256, scale: u8) -> Option<(i128, u8)> {
    let unit = ten_to(38u8.checked_sub(scale)?);
    (wide % unit == 0 && (wide / unit).abs() < ten_to(38)).then(|| ((wide / unit).as_i128(), scale))
}

fn parts(decimal: Decimal) -> (i128, u8) {
    (decimal.units(), decimal.scale())
}

#[test]
fn text_keeps_every_digit_and_the_scale() {
    for_all(10_000, |random| {
        let number = decimal(random);
        let (units, scale) = parts(number);
        let mut expected = format!("{}{:02$}", if units < 0 { "-" } else { "" }, units.abs(), usize::from(scale) + 1);
        if scale > 0 {
            expected.insert(expected.len() - usize::from(scale), '.');
        }
        assert_eq!(number.to_string(), expected);
        assert_eq!(expected.parse().map(parts), Ok((units, scale)));
        assert_eq!(format!("{units}e-{scale}").parse(), Ok(number));
    });
}

#[test]
fn what_is_no_number_or_too_long_is_refused() {
    for text in ["", "-", ".", "1.2.3", "--1", " 1", "1,000", "1e", "e1", "0x10", "NaN", "١"] {
        assert_eq!(text.parse::<Decimal>(), Err(DecimalError::NotANumber), "{text}");
    }
    let wraps_to_one = "340282366920938463463374607431768211457";
    for text in ["1e38", "1e-39", "1e-256", "1e2147483647", "1e-2147483648", wraps_to_one, &"9".repeat(39)] {
        assert_eq!(text.parse::<Decimal>(), Err(DecimalError::TooManyDigits), "{text}");
    }
}

#[test]
fn sums_and_differences_are_exact_or_refused() {
    let mut refused = 0;
    for_all(20_000, |random| {
        let (left, right) = (decimal(random), decimal(random));
        let scale = left.scale().max(right.scale());
        for right in [right, -right] {
            let both_fit = narrow(wide(left), scale).and(narrow(wide(right), scale));
            let expected = both_fit.and(narrow(wide(left) + wide(right), scale));
            assert_eq!(left.checked_add(right).map(parts), expected, "{left} + {right}");
            refused += usize::from(expected.is_none());
        }
    });
    assert!((4_000..36_000).contains(&refused), "both outcomes are tried: {refused}");
}

#[test]
fn rescaling_never_rounds_or_wraps() {
    for_all(20_000, |random| {
        let (number, scale) = (decimal(random), random.u8(0..=40));
        assert_eq!(number.rescale(scale).map(parts), narrow(wide(number), scale), "{number} at {scale}");
        assert_eq!(number.to_i64(), narrow(wide(number), 0).and_then(|(units, _)| units.try_into().ok()), "{number}");
        assert_eq!(Some(parts(number.normalize())), (0..=38).find_map(|scale| narrow(wide(number), scale)));
    });
}

#[test]
fn order_is_by_value_whatever_the_scale() {
    for_all(20_000, |random| {
        let (left, right) = (decimal(random), decimal(random));
        assert_eq!(left.cmp(&right), wide(left).cmp(&wide(right)), "{left} against {right}");
        assert_eq!(left, left.normalize());
    });
}

#[test]
fn the_float_is_the_nearest() {
    for_all(10_000, |random| {
        let number = decimal(random);
        assert_eq!(Ok(number.to_f64()), number.to_string().parse(), "{number}");
    });
}
