//! Values whose types were checked when their expression was bound.

use dayend_record::Value;

pub type Outcome<'a> = Result<Value<'a>, String>;

/// Takes a value apart, where the type check has settled what it is.
pub trait Checked<'a> {
    fn text(&self) -> &'a str;
    fn integer(&self) -> i64;
    fn decimal(&self) -> dayend_record::Decimal;
    fn float(&self) -> f64;
    fn date(&self) -> jiff::civil::Date;
    fn time(&self) -> jiff::civil::Time;
    fn timestamp(&self) -> jiff::civil::DateTime;
}

macro_rules! accessor {
    ($name:ident, $ty:ty, $pattern:pat => $inner:ident) => {
        #[inline]
        fn $name(&self) -> $ty {
            match *self {
                $pattern => $inner,
                _ => unreachable!("the schema promised {}", stringify!($name)),
            }
        }
    };
}

impl<'a> Checked<'a> for Value<'a> {
    accessor!(text, &'a str, Value::Text(text) | Value::Json(text) => text);
    accessor!(integer, i64, Value::Integer(integer) => integer);
    accessor!(decimal, dayend_record::Decimal, Value::Decimal(decimal) => decimal);
    accessor!(float, f64, Value::Float(float) => float);
    accessor!(date, jiff::civil::Date, Value::Date(date) => date);
    accessor!(time, jiff::civil::Time, Value::Time(time) => time);
    accessor!(timestamp, jiff::civil::DateTime, Value::Timestamp(at) | Value::Timestamptz(at) => at);
}
