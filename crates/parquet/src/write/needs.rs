//! What a column's type must allow for: a decimal's size, and nanoseconds.

use dayend_record::{Decimal, MAX_DIGITS};
use jiff::civil::{DateTime, Time};

use crate::EPOCH;

/// What one column's values have needed so far.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Needs {
    pub whole_digits: u8,
    pub scale: u8,
    pub nanoseconds: bool,
    /// A timestamp that is too far from 1970 to be counted in nanoseconds.
    far_years: bool,
}

impl Needs {
    #[inline]
    pub fn of_decimal(decimal: Decimal) -> Needs {
        // Nearly every decimal fits 64 bits, where counting digits is several times faster.
        let small = u64::try_from(decimal.units().unsigned_abs()).ok().and_then(u64::checked_ilog10);
        let digits = small.map_or_else(|| decimal.digits(), |log| log as u8 + 1);
        Needs { whole_digits: digits.saturating_sub(decimal.scale()), scale: decimal.scale(), ..Needs::default() }
    }

    #[inline]
    pub fn of_timestamp(at: DateTime) -> Needs {
        let far_years =
            !(1678..2262).contains(&at.year()) && i64::try_from(at.duration_since(EPOCH).as_nanos()).is_err();
        Needs { nanoseconds: at.subsec_nanosecond() % 1000 != 0, far_years, ..Needs::default() }
    }

    #[inline]
    pub fn of_time(time: Time) -> Needs {
        Needs { nanoseconds: time.subsec_nanosecond() % 1000 != 0, ..Needs::default() }
    }

    #[inline]
    pub fn and(self, other: Needs) -> Needs {
        Needs {
            whole_digits: self.whole_digits.max(other.whole_digits),
            scale: self.scale.max(other.scale),
            nanoseconds: self.nanoseconds | other.nanoseconds,
            far_years: self.far_years | other.far_years,
        }
    }

    pub fn conflict(self) -> Option<String> {
        let Needs { whole_digits, scale, .. } = self;
        if whole_digits + scale > MAX_DIGITS {
            return Some(format!(
                "the column would need {whole_digits} digits before the point and {scale} after it, \
                 and it holds {MAX_DIGITS} in all: round the field"
            ));
        }
        let reason =
            "the column would need both nanoseconds and a year outside 1677 to 2262: cut the field to microseconds";
        (self.nanoseconds && self.far_years).then(|| reason.to_string())
    }
}
