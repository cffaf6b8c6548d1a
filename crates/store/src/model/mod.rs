//! What the store's rows are read as.

mod run;
mod step;

use std::time::Duration;

use dayend_port::SqlRow;
use dayend_record::Result;
use jiff::Timestamp;
use jiff::civil::Date;

pub use self::run::*;
pub use self::step::*;

/// An enum that is stored, and shown, as a word.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(schemars::JsonSchema)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const WORDS: &[&str] = &[$($word),*];

            pub fn word(self) -> &'static str {
                match self {
                    $($name::$variant => $word,)*
                }
            }

            pub fn from_word(word: &str) -> Option<$name> {
                match word {
                    $($word => Some($name::$variant),)*
                    _ => None,
                }
            }
        }

        impl dayend_port::FromSql for $name {
            fn from_sql(value: dayend_port::SqlValue) -> Option<$name> {
                $name::from_word(&<String as dayend_port::FromSql>::from_sql(value)?)
            }
        }
    };
}
pub(crate) use words;

pub(crate) fn take_time(row: &mut SqlRow) -> Result<Option<Timestamp>> {
    Ok(row.take::<Option<i64>>()?.and_then(|millisecond| Timestamp::from_millisecond(millisecond).ok()))
}

pub(crate) fn take_instant(row: &mut SqlRow) -> Result<Timestamp> {
    take_time(row).map(Option::unwrap_or_default)
}

pub(crate) fn take_date(row: &mut SqlRow) -> Result<Option<Date>> {
    Ok(row.take::<Option<String>>()?.and_then(|date| date.parse().ok()))
}

pub(crate) fn take_duration(row: &mut SqlRow) -> Result<Duration> {
    Ok(Duration::from_millis(row.take::<i64>()?.max(0).unsigned_abs()))
}
