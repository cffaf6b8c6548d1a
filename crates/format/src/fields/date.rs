//! Dates and times as people spell them, and as a strftime pattern describes them.

use dayend_record::english::{MONTHS, WEEKDAYS, find_name};
use dayend_record::{Fault, Result, Type, iso, quote};
use jiff::civil::{Date, Time, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy)]
pub(super) enum Day {
    /// The year leads, or the month is a word, or day and month are the same.
    Sure(Date),
    /// A date in this order only.
    Only(Order, Date),
    Either {
        day_first: Date,
        month_first: Date,
    },
    ShortYear,
    /// There is only a time.
    Absent,
}

pub(super) struct Moment {
    pub day: Day,
    pub time: Option<Time>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

/// Takes the characters at the start of `text` that `wanted` picks.
fn take<'t>(text: &mut &'t str, wanted: impl Fn(char) -> bool) -> &'t str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    taken
}

fn take_digits<'t>(text: &mut &'t str) -> &'t str {
    take(text, |c| c.is_ascii_digit())
}

/// Takes a word, or a number without its `st`, `nd`, `rd` or `th`.
fn take_part<'t>(text: &mut &'t str) -> &'t str {
    let digits = take_digits(text);
    if digits.is_empty() {
        return take(text, |c| c.is_ascii_alphabetic());
    }
    *text = ["st", "nd", "rd", "th"].iter().find_map(|suffix| text.strip_prefix(suffix)).unwrap_or(text);
    digits
}

fn small(digits: &str) -> Option<i8> {
    digits.parse().ok().filter(|_| digits.len() <= 2)
}

fn make_date(year: &str, month: i8, day: &str) -> Option<Date> {
    Date::new(year.parse().ok().filter(|&year| year > 0)?, month, small(day)?).ok()
}

impl Moment {
    /// Digits alone, as in `20270131`, count only if `is_wanted`, since they are a number too.
    pub fn scan(text: &str, is_wanted: bool) -> Option<Moment> {
        if let Some((time, offset)) = scan_time(text, ':') {
            return Some(Moment { day: Day::Absent, time: Some(time), offset });
        }
        let mut rest = text;
        let digits = take_digits(&mut rest);
        if digits.len() >= 8 {
            return scan_compact(text).filter(|_| is_wanted);
        }
        rest = text;
        let weekday = find_name(take(&mut rest, |c| c.is_ascii_alphabetic()), &WEEKDAYS);
        rest = if weekday.is_some() { rest.trim_start_matches([',', '.', ' ']) } else { text };
        let day = scan_day(&mut rest)?;
        if let (Some(weekday), Day::Sure(date)) = (weekday, day)
            && date.weekday().to_sunday_zero_offset() as usize != weekday
        {
            return None;
        }
        let (time, offset) = match rest.as_bytes() {
            [] => return Some(Moment { day, time: None, offset: None }),
            // Db2 writes 2027-01-31-23.59.59.
            [b'-', time @ ..] if time.get(2) == Some(&b'.') => scan_time(&rest[1..], '.')?,
            [b'T' | b't' | b':' | b',' | b' ', ..] => scan_time(rest[1..].trim_start(), ':')?,
            _ => return None,
        };
        Some(Moment { day, time: Some(time), offset })
    }
}

/// `20270131`, `20270131235959` or `20270131T235959Z`.
fn scan_compact(text: &str) -> Option<Moment> {
    let day = Day::Sure(make_date(&text[..4], small(&text[4..6])?, &text[6..8])?);
    if text.len() == 8 {
        return Some(Moment { day, time: None, offset: None });
    }
    let mut rest = text[8..].strip_prefix(['T', ' ']).unwrap_or(&text[8..]);
    let (time, offset) = scan_time(rest, ':').or_else(|| {
        let digits = Some(take_digits(&mut rest)).filter(|digits| digits.len() == 6)?;
        let time = Time::new(small(&digits[..2])?, small(&digits[2..4])?, small(&digits[4..])?, 0).ok()?;
        Some((time, scan_offset(rest)?))
    })?;
    Some(Moment { day, time: Some(time), offset })
}

fn scan_day(text: &mut &str) -> Option<Day> {
    let is_gap = |c: char| matches!(c, '/' | '-' | '.' | ',' | ' ' | '\u{a0}');
    let (first, gap, second) = (take_part(text), take(text, is_gap), take_part(text));
    let (second_gap, third) = (take(text, is_gap), take_digits(text));
    let named = |word| find_name(word, &MONTHS).map(|index| index as i8 + 1);
    if gap.len() > 2 || second_gap.len() > 2 {
        return None;
    }
    if let Some((month, day)) = named(first).map(|month| (month, second)).or(named(second).map(|month| (month, first)))
    {
        return match (day.len(), third.len()) {
            (4, _) if named(second).is_some() => make_date(first, month, third).map(Day::Sure),
            (_, 4) => make_date(third, month, day).map(Day::Sure),
            (_, 2) => small(day).map(|_| Day::ShortYear),
            _ => None,
        };
    }
    if gap != second_gap || !matches!(gap, "/" | "-" | "." | ". ") {
        return None;
    }
    if first.len() == 4 {
        return make_date(first, small(second)?, third).map(Day::Sure);
    }
    let in_year = |year| Some((make_date(year, small(second)?, first), make_date(year, small(first)?, second)));
    match third.len() {
        4 => match in_year(third)? {
            (Some(day_first), Some(month_first)) if day_first == month_first => Some(Day::Sure(day_first)),
            (Some(day_first), Some(month_first)) => Some(Day::Either { day_first, month_first }),
            (Some(date), None) => Some(Day::Only(Order::DayFirst, date)),
            (None, Some(date)) => Some(Day::Only(Order::MonthFirst, date)),
            (None, None) => None,
        },
        // 1.2.10 is far more often a version than a date.
        2 if gap == "/" || first.len() == 2 && second.len() == 2 => {
            let could_be = in_year("2000")? != (None, None) || make_date("2000", small(second)?, third).is_some();
            could_be.then_some(Day::ShortYear)
        }
        _ => None,
    }
}

/// `9:05`, `09:05:30.25`, `9:05 PM` or `9 pm`, and the offset if one follows.
fn scan_time(mut text: &str, separator: char) -> Option<(Time, Option<i32>)> {
    let text = &mut text;
    let mut hour = small(take_digits(text))?;
    let mut take_pair = || match text.strip_prefix(separator) {
        Some(rest) => {
            *text = rest;
            Some(take_digits(text)).filter(|digits| digits.len() == 2).and_then(small).map(Some)
        }
        None => Some(None),
    };
    let (minute, second) = (take_pair()?, take_pair()?);
    let mut nanosecond = 0;
    if let Some(rest) = text.strip_prefix(['.', ',']).filter(|_| second.is_some()) {
        *text = rest;
        let digits = take_digits(text);
        let (kept, beyond) = digits.split_at(digits.len().min(9));
        nanosecond = kept.parse::<i32>().ok().filter(|_| beyond.bytes().all(|digit| digit == b'0'))?;
        nanosecond *= 10i32.pow(9 - kept.len() as u32);
    }
    *text = text.trim_start();
    let half_days = [("am", 0), ("pm", 12), ("a.m.", 0), ("p.m.", 12)];
    match half_days
        .iter()
        .find(|(word, _)| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)))
    {
        Some((word, hours)) if (1..=12).contains(&hour) => (hour, *text) = (hour % 12 + hours, &text[word.len()..]),
        None if minute.is_some() => {}
        _ => return None,
    }
    Some((Time::new(hour, minute.unwrap_or(0), second.unwrap_or(0), nanosecond).ok()?, scan_offset(text)?))
}

fn scan_offset(text: &str) -> Option<Option<i32>> {
    match text.trim_start() {
        "" => Some(None),
        offset => iso::parse_offset(offset.as_bytes()).map(Some),
    }
}

/// A strftime pattern.
#[derive(Clone, Debug)]
pub(crate) struct DateFormat {
    pub pattern: String,
    /// A field's own format is its only spelling. A file's leaves room for columns in an unmistakable one.
    pub(super) is_only_spelling: bool,
    has_time: bool,
    is_time: bool,
    /// The type of a field that has this format of its own and no other type.
    implied: Option<Type>,
}

impl DateFormat {
    pub fn for_file(pattern: &str) -> Result<DateFormat> {
        let format = DateFormat::new(pattern, false).map_err(|fault| fault.under(&["date_format"]))?;
        // Under year, day, month, an ISO date is no longer unmistakable.
        let day_before_month = pattern.find("%d").zip(pattern.find("%m")).is_some_and(|(day, month)| day < month);
        Ok(DateFormat { is_only_spelling: pattern.starts_with("%Y") && day_before_month, implied: None, ..format })
    }

    pub fn for_field(pattern: &str, ty: Option<&Type>) -> Result<DateFormat> {
        let format = match ty.map(|ty| if let Type::List(item) = ty { item } else { ty }) {
            None | Some(Type::Date | Type::Timestamp | Type::Timestamptz) => DateFormat::new(pattern, false),
            Some(Type::Unknown) => DateFormat::new(pattern, false).or_else(|_| DateFormat::new(pattern, true)),
            Some(Type::Time) => DateFormat::new(pattern, true),
            Some(ty) => Err(Fault::definition(format!("`format` is for dates and times, and this field is {ty}"))),
        };
        format.map_err(|fault| fault.under(&["format"]))
    }

    fn new(pattern: &str, is_time: bool) -> Result<DateFormat> {
        let example = date(2027, 1, 31).at(23, 59, 58, 0);
        let mut parts = BrokenDownTime::from(example);
        parts.set_offset(Some(Offset::UTC));
        let read_back = parts.to_string(pattern).and_then(|text| BrokenDownTime::parse(pattern, text)).ok();
        let is_whole = |parts: &BrokenDownTime| {
            let hour = parts.to_time().ok().map(|time| time.hour());
            (hour == Some(23) || parts.hour().is_none() && !is_time)
                && (is_time || parts.to_date().ok() == Some(example.date()))
        };
        let Some(parts) = read_back.filter(is_whole) else {
            let what = if is_time { "time, such as \"%H%M%S\"" } else { "date, such as \"%d/%m/%Y\"" };
            return Err(Fault::definition(format!("expected a pattern for a whole {what}, found {}", quote(pattern)))
                .hint(
                    "%Y is the year, %m the month, %d the day, %H the hour (or %I with %p), %M the minute and \
                    %S the second",
                ));
        };
        let implied = Some(match (parts.offset(), parts.hour()) {
            (Some(_), _) => Type::Timestamptz,
            (None, Some(_)) => Type::Timestamp,
            (None, None) => Type::Date,
        });
        Ok(DateFormat {
            implied,
            pattern: pattern.to_string(),
            is_only_spelling: true,
            has_time: parts.hour().is_some(),
            is_time,
        })
    }

    /// Whether it is the pattern of a time alone.
    pub fn is_time(&self) -> bool {
        self.is_time
    }

    /// The order of day and month, where both are numbers and the year does not lead.
    pub(super) fn order(&self) -> Option<Order> {
        let place = |letters: [char; 2]| {
            self.pattern
                .split('%')
                .skip(1)
                .position(|part| part.trim_start_matches(['-', '_', '0']).starts_with(letters))
        };
        let (day, month) = place(['d', 'e']).zip(place(['m'; 2])).filter(|_| place(['Y', 'y']) != Some(0))?;
        Some(if day < month { Order::DayFirst } else { Order::MonthFirst })
    }

    pub fn implied_type(&self) -> Option<Type> {
        self.implied.clone()
    }

    pub fn has_time(&self) -> bool {
        self.has_time
    }

    fn lacks_century(&self) -> bool {
        let mut codes = self.pattern.split('%').skip(1).filter_map(|part| part.chars().find(char::is_ascii_alphabetic));
        codes.clone().any(|code| "yD".contains(code)) && !codes.any(|code| "YCF".contains(code))
    }

    /// A pattern for a date alone may be followed by a time.
    pub(super) fn scan(&self, text: &str) -> Option<Moment> {
        let (mut parts, length) = BrokenDownTime::parse_prefix(&self.pattern, text).ok()?;
        // Two digits mean 1970 to 2069, as `YY` does in an expression. jiff begins a year earlier.
        if parts.year() == Some(1969) && self.lacks_century() {
            parts.set_year(Some(2069)).ok()?;
        }
        let (read, rest) = text.split_at_checked(length)?;
        // jiff reads "27" as the year 27, second 60 as 59, and 1122027 as one of the dates that it could be.
        let short_year =
            parts.year().is_some_and(|year| year < 1 || year < 1000 && !read.contains(&format!("{year:04}")));
        let leap_second = parts.second() == Some(59)
            && parts
                .to_string(&self.pattern)
                .is_ok_and(|again| again.matches("59").count() > read.matches("59").count());
        let lacks_digits = read.bytes().all(|byte| byte.is_ascii_digit())
            && parts.timestamp().is_none()
            && parts.to_string(&self.pattern).is_ok_and(|whole| whole.len() != read.len());
        if short_year || leap_second || lacks_digits {
            return None;
        }
        let day = if parts.year().is_some() || parts.iso_week_year().is_some() {
            Day::Sure(parts.to_date().ok()?)
        } else {
            Day::Absent
        };
        let (time, offset) = match rest {
            "" if self.has_time => (Some(parts.to_time().ok()?), parts.offset().map(Offset::seconds)),
            "" => (None, None),
            "Z" if self.has_time && parts.offset().is_none() => (Some(parts.to_time().ok()?), Some(0)),
            _ if self.has_time => return None,
            _ => scan_time(rest.strip_prefix([' ', 'T'])?.trim_start(), ':')
                .map(|(time, offset)| (Some(time), offset))?,
        };
        Some(Moment { day, time, offset })
    }
}
