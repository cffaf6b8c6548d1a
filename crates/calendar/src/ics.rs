//! Holidays from an iCalendar file (RFC 5545). What would change the dates and is not understood is refused.

use std::collections::{HashMap, HashSet};

use dayend_record::{Fault, Result};
use jiff::civil::Date;

use crate::dates::{LAST_DATE, days_between, days_from, expected};
use crate::days_off::{Holidays, holiday_name};
use crate::recurrence::{Effort, Recurrence, split_date, unsupported};

const LONGEST_EVENT: i64 = 366;

#[derive(Default)]
pub struct Feed {
    pub holidays: Holidays,
    /// The last day of the events that do not repeat for ever.
    pub last_date: Option<Date>,
}

pub fn read(text: &str) -> Result<Feed> {
    let events = events(text)?;
    let mut replaced: HashMap<&str, HashSet<Date>> = HashMap::new();
    for event in &events {
        if let Some(date) = event.replaces().map_err(|fault| event.place(fault))? {
            replaced.entry(event.value("UID").unwrap_or_default()).or_default().insert(date);
        }
    }
    let (mut feed, mut effort) = (Feed::default(), Effort::default());
    for event in events.iter().filter(|event| event.is_holiday()) {
        let uid = event.value("UID").filter(|_| event.value("RECURRENCE-ID").is_none());
        let replaced = uid.and_then(|uid| replaced.get(uid));
        event.add_to(&mut feed, replaced, &mut effort).map_err(|fault| event.place(fault))?;
    }
    if feed.holidays.is_empty() {
        return Err(Fault::definition("expected all-day events, found none").hint("fetch the file again"));
    }
    Ok(feed)
}

struct Property {
    name: String,
    parameters: String,
    value: String,
}

impl Property {
    fn parse(line: &str) -> Option<Property> {
        let mut quoted = false;
        let (head, value) = line.split_once(|c| {
            quoted ^= c == '"';
            c == ':' && !quoted
        })?;
        let head = head.to_ascii_uppercase();
        let (name, parameters) = head.split_once(';').unwrap_or((&head, ""));
        Some(Property { name: name.trim().into(), parameters: parameters.into(), value: value.trim().into() })
    }
}

/// Each line with its number, and with the lines that continue it.
fn unfold(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        match (line.strip_prefix([' ', '\t']), lines.last_mut()) {
            (Some(rest), Some((_, last))) => last.push_str(rest),
            _ if line.trim().is_empty() => {}
            _ => lines.push((index + 1, line.to_owned())),
        }
    }
    lines
}

fn events(text: &str) -> Result<Vec<Event>> {
    let (mut events, mut open) = (Vec::<Event>::new(), Vec::<String>::new());
    for (line, text) in unfold(text) {
        let wrong = |what: &str| expected(what, &text).context(format_args!("line {line}"));
        if open.is_empty() && !text.trim().eq_ignore_ascii_case("BEGIN:VCALENDAR") {
            return Err(wrong("BEGIN:VCALENDAR").hint("give an iCalendar file, in UTF-8"));
        }
        let property = Property::parse(&text).ok_or_else(|| wrong("NAME:value"))?;
        let inside = open.last().map_or("", String::as_str);
        match property.name.as_str() {
            "BEGIN" => {
                let component = property.value.to_ascii_uppercase();
                if component == "VEVENT" {
                    events.push(Event { line, properties: Vec::new() });
                }
                open.push(component);
            }
            "END" if property.value.eq_ignore_ascii_case(inside) => drop(open.pop()),
            "END" => return Err(wrong(&format!("END:{inside}"))),
            _ if inside == "VEVENT"
                && let Some(event) = events.last_mut() =>
            {
                event.properties.push(property)
            }
            _ => {}
        }
    }
    match open.last() {
        Some(component) => {
            Err(Fault::definition(format!("the file ends before END:{component}"))
                .hint("it was cut short: fetch it again"))
        }
        None => Ok(events),
    }
}

struct Event {
    line: usize,
    properties: Vec<Property>,
}

impl Event {
    fn all<'e>(&'e self, name: &'static str) -> impl Iterator<Item = &'e Property> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    fn value(&self, name: &'static str) -> Option<&str> {
        self.all(name).next().map(|property| property.value.as_str())
    }

    fn dates(&self, name: &'static str) -> Result<Vec<Date>> {
        self.all(name).flat_map(|property| property.value.split(',')).map(|text| whole_day(name, text)).collect()
    }

    fn place(&self, fault: Fault) -> Fault {
        fault.context(format_args!("the event at line {}", self.line))
    }

    /// Google's feeds mix in days such as Valentine's, on which people work.
    fn is_holiday(&self) -> bool {
        !self.value("STATUS").is_some_and(|status| status.eq_ignore_ascii_case("CANCELLED"))
            && self.value("DESCRIPTION").and_then(|text| text.split("\\n").next()) != Some("Observance")
    }

    /// The occurrence of a repeating event that this one moves or cancels.
    fn replaces(&self) -> Result<Option<Date>> {
        match self.all("RECURRENCE-ID").next() {
            Some(id) if id.parameters.contains("RANGE=") => Err(unsupported("RECURRENCE-ID with RANGE")),
            id => id.map(|id| whole_day("RECURRENCE-ID", &id.value)).transpose(),
        }
    }

    fn length(&self, start: Date) -> Result<usize> {
        let days = match (self.value("DTEND"), self.value("DURATION")) {
            (Some(end), _) => days_between(start, whole_day("DTEND", end)?),
            (None, Some(text)) => {
                duration(text).ok_or_else(|| expected("a DURATION of whole days, as in P1D", text))?
            }
            (None, None) => 1,
        };
        match days {
            // Many feeds end a one-day event on the day that it starts.
            0..=LONGEST_EVENT => Ok(days.max(1) as usize),
            _ => Err(Fault::definition(format!("expected it to last 1 to {LONGEST_EVENT} days, found {days}"))),
        }
    }

    fn add_to(&self, feed: &mut Feed, replaced: Option<&HashSet<Date>>, effort: &mut Effort) -> Result<()> {
        if self.value("EXRULE").is_some() {
            return Err(unsupported("EXRULE"));
        }
        let start = self.value("DTSTART").ok_or_else(|| Fault::definition("DTSTART is missing"))?;
        let start = whole_day("DTSTART", start)?;
        let length = self.length(start)?;
        let (mut starts, mut endless) = (self.dates("RDATE")?, false);
        starts.push(start);
        for rule in self.all("RRULE") {
            let recurrence = Recurrence::parse(&rule.value)?;
            endless |= recurrence.is_endless();
            starts.extend(recurrence.after(start, effort)?);
        }
        let excluded: HashSet<Date> = self.dates("EXDATE")?.into_iter().collect();
        starts.retain(|date| !excluded.contains(date) && !replaced.is_some_and(|dates| dates.contains(date)));
        effort.spend(starts.len() * length)?;

        let name = holiday_name(self.value("SUMMARY").map(unescape).as_deref());
        for date in starts.into_iter().flat_map(|start| days_from(start).take(length)) {
            feed.holidays.entry(date).or_insert_with(|| name.clone());
            if !endless {
                feed.last_date = feed.last_date.max(Some(date.min(LAST_DATE)));
            }
        }
        Ok(())
    }
}

/// Outlook writes an all-day event as one from local midnight to local midnight.
fn whole_day(name: &str, text: &str) -> Result<Date> {
    match split_date(text) {
        Some((date, "" | "T000000")) => Ok(date),
        Some(_) => Err(expected(&format!("a whole day for {name}"), text)
            .hint("a holiday is an all-day event: take this one out, or write its dates without a time")),
        None => Err(expected(&format!("a date such as 20270101 for {name}"), text)),
    }
}

fn duration(text: &str) -> Option<i64> {
    let text = text.trim_start_matches('+').strip_prefix('P')?;
    let (count, days) = text.strip_suffix('D').map(|count| (count, 1)).or(text.strip_suffix('W').map(|it| (it, 7)))?;
    Some(i64::from(count.parse::<u32>().ok()?) * days)
}

fn unescape(text: &str) -> String {
    let plain = |part: &str| part.replace("\\n", " ").replace("\\N", " ").replace('\\', "");
    text.split("\\\\").map(plain).collect::<Vec<_>>().join("\\")
}
