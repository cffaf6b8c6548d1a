//! What a template may call. Only `cut` and `round` ever drop anything.

use dayend_record::{Decimal, MAX_DIGITS, Value, quote};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use minijinja::value::{Kwargs, Value as Item};
use minijinja::{Environment, Error, filters, functions};
use unicode_width::UnicodeWidthStr;

use crate::operators::{MAX_WIDTH, operate, order};
use crate::values::{error, exact, scalar, shown, spell, to_value};

/// These take any value as its plain spelling.
pub const TEXT_FILTERS: [&str; 10] =
    ["left", "right", "center", "cut", "upper", "lower", "title", "capitalize", "trim", "replace"];
pub const NUMBER_FILTERS: [&str; 3] = ["number", "round", "abs"];
pub const OTHER_FILTERS: [&str; 4] = ["date", "default", "join", "length"];

pub fn install(environment: &mut Environment) {
    environment.add_filter("left", |text: &str, width, fill: Option<char>| pad(text, width, fill, |_| 0));
    environment.add_filter("right", |text: &str, width, fill: Option<char>| pad(text, width, fill, |room| room));
    environment.add_filter("center", |text: &str, width, fill: Option<char>| pad(text, width, fill, |room| room / 2));
    environment.add_filter("cut", cut);
    environment.add_filter("upper", filters::upper);
    environment.add_filter("lower", filters::lower);
    environment.add_filter("title", filters::title);
    environment.add_filter("capitalize", filters::capitalize);
    environment.add_filter("trim", filters::trim);
    environment.add_filter("replace", |text: &str, from: &str, to: &str| text.replace(from, to));
    environment.add_filter("number", number);
    environment.add_filter("round", round);
    environment.add_filter("abs", abs);
    environment.add_filter("date", date);
    environment.add_filter("default", |item: Item, other: Item| if item.is_none() { other } else { item });
    environment.add_filter("join", join);
    environment.add_filter("length", |item: &Item| if item.is_none() { Ok(0) } else { filters::length(item) });
    environment.add_function("range", functions::range);
    // Only compiled code can name these.
    environment.add_function("_operate", operate);
    environment.add_function("_spell", spell);
    environment
        .add_function("_part", |whole: Item, key: &Item| if whole.is_none() { Ok(whole) } else { whole.get_item(key) });
    environment.add_function("_items", |list: Item| if list.is_none() { Vec::<Item>::new().into() } else { list });
    environment.add_function("_is_null", |item: &Item| item.is_none());
}

fn pad(text: &str, width: usize, fill: Option<char>, before: fn(usize) -> usize) -> Result<String, Error> {
    if width > MAX_WIDTH {
        return Err(error(format!("a column is at most {MAX_WIDTH} wide")));
    }
    let room = width.checked_sub(text.width()).ok_or_else(|| {
        error(format!(
            "{} is {} wide, and its column is {width}: widen it, or use `cut` first",
            quote(text),
            text.width()
        ))
    })?;
    let (fill, before) = (fill.unwrap_or(' '), before(room));
    // Zeros go between a sign and its digits.
    let (sign, text) = text.strip_prefix('-').filter(|_| fill == '0').map_or(("", text), |digits| ("-", digits));
    let filled = |count| std::iter::repeat_n(fill, count);
    Ok(sign.chars().chain(filled(before)).chain(text.chars()).chain(filled(room - before)).collect())
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_string();
    }
    // A character's width depends on its neighbours, so each start of the text is measured whole.
    let ends: Vec<usize> = text.char_indices().map(|(end, _)| end).collect();
    let fitting = ends.partition_point(|&end| text[..end].width() <= width);
    text[..ends[..fitting].last().copied().unwrap_or(0)].to_string()
}

/// `None` for null. A float is taken at its shortest digits.
fn to_decimal(item: &Item) -> Result<Option<Decimal>, Error> {
    let value = to_value(item)?;
    let decimal = if let Value::Float(float) = value { Decimal::from_f64(float) } else { exact(value) };
    if decimal.is_none() && !value.is_null() {
        return Err(error(format!("expected a number of up to {MAX_DIGITS} digits, found {}", shown(value))));
    }
    Ok(decimal)
}

fn number(item: &Item, places: Option<u8>, options: Kwargs) -> Result<Item, Error> {
    let point = options.get::<Option<&str>>("point")?.unwrap_or(".");
    let separator = options.get::<Option<&str>>("separator")?.unwrap_or(if point == "," { "." } else { "," });
    options.assert_all_used()?;
    let Some(decimal) = to_decimal(item)? else { return Ok(item.clone()) };
    let places = places.unwrap_or(decimal.scale());
    let plain = decimal.rescale(places).map(|fitted| fitted.to_string()).ok_or_else(|| {
        error(format!("{decimal} cannot be shown exactly with {places} decimal places: use `round({places})` first"))
    })?;
    let (whole, fraction) = plain.split_once('.').map_or((&*plain, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut text = String::new();
    for (index, c) in whole.char_indices() {
        text.push(c);
        let following = whole.len() - index - 1;
        if c != '-' && following > 0 && following % 3 == 0 {
            text += separator;
        }
    }
    text.extend(fraction.into_iter().flat_map(|fraction| [point, fraction]));
    Ok(text.into())
}

/// Halves go away from zero.
fn round(item: &Item, places: Option<u8>) -> Result<Item, Error> {
    let Some(decimal) = to_decimal(item)? else { return Ok(item.clone()) };
    let places = places.unwrap_or(0);
    let rounded = match decimal.scale().checked_sub(places) {
        Some(dropped @ 1..) => {
            let (units, unit) = (decimal.units(), Decimal::power_of_ten(dropped));
            Decimal::new((units + units.signum() * (unit / 2)) / unit, places)
        }
        _ => decimal.rescale(places),
    };
    let too_long = || error(format!("{decimal} with {places} decimal places has more than {MAX_DIGITS} digits"));
    rounded.map(|rounded| scalar(Value::Decimal(rounded))).ok_or_else(too_long)
}

fn abs(item: &Item) -> Result<Item, Error> {
    let is_negative = order(to_value(item)?, Value::Integer(0))?.is_some_and(|order| order.is_lt());
    if is_negative { operate(&Item::from(0), "-", item) } else { Ok(item.clone()) }
}

/// An instant is shown in `zone`, or else in UTC.
fn date(item: &Item, pattern: &str, zone: Option<&str>) -> Result<Item, Error> {
    let unknown = |name| error(format!("unknown time zone {}", quote(name)));
    let zone = zone.map_or(Ok(TimeZone::UTC), |name| TimeZone::get(name).map_err(|_| unknown(name)))?;
    let text = match to_value(item)? {
        Value::Null => return Ok(item.clone()),
        Value::Date(date) => BrokenDownTime::from(date).to_string(pattern),
        Value::Time(time) => BrokenDownTime::from(time).to_string(pattern),
        Value::Timestamp(at) => BrokenDownTime::from(at).to_string(pattern),
        Value::Timestamptz(at) => match Offset::UTC.to_timestamp(at) {
            Ok(instant) => BrokenDownTime::from(&jiff::ZonedDateTime::new(instant, zone)).to_string(pattern),
            // The last day of 9999, which stands for "never", is the same in every zone.
            Err(_) => BrokenDownTime::from(at).to_string(pattern),
        },
        other => return Err(error(format!("expected a date or a time, found {}", shown(other)))),
    };
    text.map(Item::from).map_err(|cause| error(format!("{item} cannot be written as {}: {cause}", quote(pattern))))
}

fn join(list: &Item, separator: Option<&str>) -> Result<String, Error> {
    if list.is_none() {
        return Ok(String::new());
    }
    let texts = list.try_iter()?.map(|item| spell(&item).map(|text| text.to_string()));
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join(separator.unwrap_or("")))
}

#[cfg(test)]
mod tests {
    use super::cut;

    #[test]
    fn a_cut_keeps_all_that_fits() {
        for (text, width, kept) in
            [("", 0, ""), ("abc", 0, ""), ("abc", 2, "ab"), ("abc", 3, "abc"), ("日本語", 5, "日本")]
        {
            assert_eq!(cut(text, width), kept);
        }
        // Marks have no width, so any number of them fit.
        let marked = format!("a{}", "\u{301}".repeat(200_000));
        assert!(cut(&format!("{marked}b"), 1) == marked);
    }
}
