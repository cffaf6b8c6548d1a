use dayend_calendar::Calendar;
use jiff::civil::{self, Date};

use crate::{BC, calendar, date, dates, listed, try_calendar};

const US_FEDERAL: &str = "
rules:
  - {month: 1, day: 1, observed: nearest}
  - {month: 1, weekday: mon, nth: 3}
  - {month: 2, weekday: mon, nth: 3}
  - {month: 5, weekday: mon, nth: last}
  - {month: 6, day: 19, observed: nearest, from: 2021}
  - {month: 7, day: 4, observed: nearest}
  - {month: 9, weekday: mon, nth: 1}
  - {month: 10, weekday: mon, nth: 2}
  - {month: 11, day: 11, observed: nearest}
  - {month: 11, weekday: thu, nth: 4}
  - {month: 12, day: 25, observed: nearest}
";

const ENGLAND: &str = "
rules:
  - {month: January, day: 1, observed: next}
  - {easter: -2}
  - {easter: 1}
  - {month: may, weekday: Monday, nth: 1, except: 2020}
  - {month: may, weekday: mon, nth: -1, except: [2012, 2022]}
  - {month: aug, weekday: mon, nth: last}
  - {name: Boxing Day, month: dec, day: 26, observed: next}
  - {name: Christmas Day, month: dec, day: 25, observed: next}
holidays: [2020-05-08, 2022-06-02, {date: 2022-06-03, name: Platinum Jubilee}, 2022-09-19]
";

#[test]
fn rules_give_the_published_weekdays_off() {
    let reserve = US_FEDERAL.replace("nearest", "sunday_to_monday");
    let cases = [
        (US_FEDERAL, 2020, "01-01 01-20 02-17 05-25 07-03 09-07 10-12 11-11 11-26 12-25"),
        (US_FEDERAL, 2021, "01-01 01-18 02-15 05-31 06-18 07-05 09-06 10-11 11-11 11-25 12-24 12-31"),
        (US_FEDERAL, 2022, "01-17 02-21 05-30 06-20 07-04 09-05 10-10 11-11 11-24 12-26"),
        (&reserve, 2023, "01-02 01-16 02-20 05-29 06-19 07-04 09-04 10-09 11-23 12-25"),
        (ENGLAND, 2020, "01-01 04-10 04-13 05-08 05-25 08-31 12-25 12-28"),
        (ENGLAND, 2021, "01-01 04-02 04-05 05-03 05-31 08-30 12-27 12-28"),
        (ENGLAND, 2022, "01-03 04-15 04-18 05-02 06-02 06-03 08-29 09-19 12-26 12-27"),
        (BC, 2018, "01-01 02-12 03-30 05-21 07-02 08-06 09-03 10-08 11-12 12-25"),
        (BC, 2021, "01-01 02-15 04-02 05-24 07-01 08-02 09-06 10-11 11-11 12-27"),
        (BC, 2026, "01-01 02-16 04-03 05-18 07-01 08-03 09-07 09-30 10-12 11-11 12-25"),
        ("rules: [{orthodox_easter: -2}, {orthodox_easter: 1}]", 2024, "05-03 05-06"),
        ("rules: {month: nov, weekday: thu, nth: 4, offset: 1}", 2024, "11-29"),
        ("rules: {month: jun, weekday: fri, on_or_after: 19}", 2026, "06-19"),
        ("rules: {month: jun, weekday: fri, on_or_after: 19}", 2027, "06-25"),
        ("rules: {month: feb, day: 29}", 2027, ""),
        ("{rules: {month: dec, day: 25, observed: next}, holidays: 2021-12-27}", 2021, "12-27"),
    ];
    for (yaml, year, expected) in cases {
        let (calendar, usual) = (calendar(yaml), Calendar::default());
        let off = dates(civil::date(year, 1, 1), civil::date(year, 12, 31))
            .filter(|&date| usual.is_business_day(date) && !calendar.is_business_day(date))
            .map(|date| date.strftime("%m-%d").to_string());
        assert_eq!(off.collect::<Vec<_>>().join(" "), expected, "{year} {yaml}");
    }
}

#[test]
fn days_have_their_names() {
    let gulf = "{weekend: [fri, sat], working_days: [2027-01-02, 2027-12-02], rules: {month: 12, day: 2}}";
    let cases = [
        (ENGLAND, "2022-12-26", false, Some("Boxing Day")),
        (ENGLAND, "2022-12-27", false, Some("Christmas Day (observed)")),
        (ENGLAND, "2021-12-28", false, Some("Boxing Day (observed)")),
        (ENGLAND, "2022-06-03", false, Some("Platinum Jubilee")),
        (ENGLAND, "2022-06-02", false, Some("holiday")),
        (ENGLAND, "2022-06-04", false, None),
        (gulf, "2027-01-01", false, None),
        (gulf, "2027-01-02", true, None),
        (gulf, "2027-01-03", true, None),
        (gulf, "2027-12-02", true, None),
        ("weekend: []", "2027-01-02", true, None),
    ];
    for (yaml, day, open, name) in cases {
        let calendar = calendar(yaml);
        assert_eq!(
            (calendar.is_business_day(date(day)), calendar.holiday(date(day)).as_deref()),
            (open, name),
            "{day}"
        );
    }
}

#[test]
fn the_default_is_monday_to_friday_in_any_year() {
    let years = [-9999, 1899, 1900, 2024, 2299, 2300, 9999];
    let days = years.into_iter().flat_map(|year| dates(civil::date(year, 1, 1), civil::date(year, 12, 31)));
    let calendar = Calendar::default();
    for day in days.chain([Date::MAX]) {
        assert_eq!(calendar.is_business_day(day), day.weekday().to_monday_one_offset() <= 5, "{day}");
    }
}

#[test]
fn only_dates_run_out() {
    let cases = [
        (BC, None),
        ("weekend: sun", None),
        ("holidays: [2028-01-01, 2027-12-25]", Some("2028-01-01")),
        ("holidays: [2027-04-02, 2028-03-17]", Some("2028-03-17")),
        ("holidays: [2027-01-01, 2028-12-25]", Some("2028-12-31")),
        ("holidays: [2027-01-01, 2027-07-01]", Some("2027-12-31")),
        ("{holidays: 2027-12-25, through: 2027-12-28}", Some("2027-12-28")),
    ];
    for (yaml, expected) in cases {
        assert_eq!(calendar(yaml).known_through(), expected.map(date), "{yaml}");
    }
}

#[test]
fn mistakes_are_placed() {
    let cases = [
        ("weekend: [sat, sunny]", "weekend.1: expected a day of the week"),
        ("weekend: [mon, tue, wed, thu, fri, sat, sun]", "weekend: the weekend is the whole week"),
        ("holidays: [2027-01-01, 2027-02-30]", "holidays.1: expected a date such as"),
        ("holidays: 0227-01-01", "holidays.0: expected a date from 1900-01-01"),
        ("{holidays: 2027-01-01, working_days: 2027-01-01}", "working_days.0: 2027-01-01 is also under"),
        ("rules: {month: feb, day: 30}", "rules.0.day: expected a day that month 2 has"),
        ("rules: {month: 13, day: 1}", "rules.0.month: expected a month"),
        ("rules: {month: 1, weekday: mon, nth: 0}", "rules.0.nth: expected 1 to 5"),
        ("rules: {month: 1, day: 1, weekday: mon}", "rules.0: these keys do not name one day"),
        ("rules: {month: 1, easter: 1}", "rules.0: these keys do not name one day"),
        ("rules: {easter: 400}", "rules.0: expected an offset"),
        ("rules: {easter: 1, from: 27}", "rules.0.from: expected a year"),
        ("rules: {easter: 1, from: 2027, until: 2026}", "rules.0.until: `until` is before"),
        ("{weekend: x, through: soon}", "found \"x\"\nthrough: expected a date"),
    ];
    for (yaml, expected) in cases {
        let found = listed(&try_calendar(yaml, "").unwrap_err());
        assert!(found.contains(expected), "{yaml}: {found}");
    }
}
