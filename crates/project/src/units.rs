//! Small values with a spelling of their own.

use std::str::FromStr;

use jiff::civil::Time;

/// Reads a type from its text, with its `FromStr` error as the message.
macro_rules! deserialize_from_text {
    ($($name:ty),*) => {
        $(impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<$name, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        })*
    };
}
pub(crate) use deserialize_from_text;

/// A time of day, as `06:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockTime(pub Time);

impl FromStr for ClockTime {
    type Err = String;

    fn from_str(text: &str) -> Result<ClockTime, String> {
        let time = dayend_record::iso::parse_time(format!("{text:0>5}").as_bytes());
        time.map(ClockTime).ok_or_else(|| format!("expected a time of day such as \"06:00\", found `{text}`"))
    }
}

deserialize_from_text!(ClockTime);
