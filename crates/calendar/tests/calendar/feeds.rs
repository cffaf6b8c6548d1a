use dayend_calendar::Calendar;

use crate::{date, dates, listed, try_calendar};

/// A file of events, in which a space parts the lines of each.
pub fn feed(events: &[&str]) -> String {
    let event = |lines: &&str| format!("BEGIN:VEVENT\r\n{}\r\nEND:VEVENT\r\n", lines.replace(' ', "\r\n"));
    format!("BEGIN:VCALENDAR\r\nVERSION:2.0\r\n{}END:VCALENDAR\r\n", events.iter().map(event).collect::<String>())
}

pub fn read(text: &str) -> Calendar {
    try_calendar("ics: feed.ics", text).unwrap_or_else(|faults| panic!("{text}: {faults:?}"))
}

pub fn holidays(calendar: &Calendar, first: &str, last: &str) -> String {
    let days = dates(date(first), date(last)).filter(|&date| calendar.holiday(date).is_some());
    days.map(|date| date.strftime("%Y%m%d").to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn events_give_their_days() {
    let yearly = "UID:a DTSTART:20260701 RRULE:FREQ=YEARLY";
    let cases: [(&[&str], &str, Option<&str>); 11] = [
        (&["DTSTART;VALUE=DATE:20271224 DTEND;VALUE=DATE:20271226"], "20271224 20271225", Some("2027-12-31")),
        (&["DTSTART:20270101 DTEND:20270101"], "20270101", Some("2027-12-31")),
        (&["dtstart:20271231 DURATION:P2D"], "20271231 20280101", Some("2028-01-01")),
        (&["DTSTART;TZID=\"UTC-08:00\":20270101T000000 DTEND:20270102T000000"], "20270101", Some("2027-12-31")),
        (&["DTSTART:20270101 BEGIN:VALARM DURATION:PT5M END:VALARM"], "20270101", Some("2027-12-31")),
        (&["DTSTART:20270101 RDATE;VALUE=DATE:20270301,20270401"], "20270101 20270301 20270401", Some("2027-12-31")),
        (&["DTSTART:19701126 RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH"], "20271125 20281123", None),
        (&["DTSTART:20260701 RRULE:FREQ=YEARLY;COUNT=3 EXDATE:20270701"], "20280701", Some("2028-07-01")),
        (&[yearly, "UID:a RECURRENCE-ID:20280701 DTSTART:20280703"], "20270701 20280703", Some("2028-07-03")),
        (&[yearly, "UID:a RECURRENCE-ID:20280701 DTSTART:20280701 STATUS:CANCELLED"], "20270701", None),
        (&[yearly, "DTSTART:20270214 DESCRIPTION:Observance\\nTo-hide"], "20270701 20280701", None),
    ];
    for (events, expected, through) in cases {
        let calendar = read(&feed(events));
        assert_eq!(holidays(&calendar, "2027-01-01", "2028-12-31"), expected, "{events:?}");
        assert_eq!(calendar.known_through(), through.map(date), "{events:?}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = feed(&["DTSTART:20270624 SUMMARY;LANGUAGE=fr:Fête\\,_nationale"]);
    let saved = [clean.replace("\r\n", "\n"), format!("\u{feff}{clean}\r\n"), clean.replace("nat", "n\r\n a\r\n\tt")];
    for text in saved.iter().chain([&clean]) {
        assert_eq!(read(text).holiday(date("2027-06-24")).as_deref(), Some("Fête,_nationale"), "{text}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    let one = |lines| feed(&[lines]);
    let cases = [
        (one("DTSTART:20270101T090000Z"), "ics.0: feed.ics: the event at line 3: expected a whole day for DTSTART"),
        (one("DTSTART:20270101 RRULE:FREQ=YEARLY;BYWEEKNO=1"), "\"BYWEEKNO=1\" in an RRULE is not supported"),
        (one("DTSTART:20270101 RRULE:RSCALE=CHINESE;FREQ=YEARLY"), "\"RSCALE=CHINESE\" in an RRULE"),
        (one("DTSTART:20270101 RRULE:FREQ=DAILY;INTERVAL=0"), "\"INTERVAL=0\" in an RRULE"),
        (one("DTSTART:20270101 RRULE:FREQ=HOURLY"), "expected an RRULE whose FREQ"),
        (one("DTSTART:20270101 EXRULE:FREQ=YEARLY"), "EXRULE is not supported"),
        (one("DTSTART:20270101 RECURRENCE-ID;RANGE=THISANDFUTURE:20270101"), "with RANGE is not supported"),
        (one("DTSTART:20270102 DTEND:20270101"), "expected it to last 1 to 366 days, found -1"),
        (one("DTSTART:20270101 DURATION:PT1H"), "expected a DURATION of whole days"),
        (one("DTSTART:20270230"), "expected a date such as"),
        (one("SUMMARY:x"), "DTSTART is missing"),
        (one("DTSTART:20270101 DURATION:P52W RRULE:FREQ=DAILY"), "more than 10,000,000 days"),
        (one("DTSTART:20270101").replace("END:VCALENDAR", ""), "the file ends before END:VCALENDAR"),
        ("<html>Sign in</html>".to_owned(), "line 1: expected BEGIN:VCALENDAR"),
        (String::new(), "found none"),
    ];
    for (text, expected) in cases {
        let found = listed(&try_calendar("ics: feed.ics", &text).unwrap_err());
        assert!(found.contains(expected), "{text}: {found}");
    }
}
