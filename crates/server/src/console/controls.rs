//! The parts of a page that depend on the visit: on what was typed, on the URL, or on the zone and the time.

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use maud::{Markup, html};

use super::ui::{icon, labelled, pager};
use super::visit::Visit;
use super::words::duration;

impl Visit<'_> {
    /// It keeps what was typed into it.
    pub fn input(&self, title: &str, name: &str, kind: &str, hint: &str) -> Markup {
        labelled(title, hint, html! { input type=(kind) name=(name) value=(self.field(name)) autocomplete="off"; })
    }

    pub fn checkbox(&self, title: &str, name: &str) -> Markup {
        html! { label.check { input type="checkbox" name=(name) checked[self.has(name)]; (title) } }
    }

    /// A search box that keeps the named parts of the query.
    pub fn filter(&self, prompt: &str, kept: &[&str]) -> Markup {
        html! {
            form.filter {
                @for name in kept.iter().filter(|name| self.has(name)) { input type="hidden" name=(name) value=(self.field(name)); }
                input type="search" name="q" value=(self.field("q")) placeholder=(prompt) aria-label=(prompt);
            }
        }
    }

    pub fn more(&self, next: &Option<String>) -> Markup {
        let first = self.has("cursor").then(|| self.here(&[("cursor", "")]));
        pager(&[("First page", first), ("Next page", next.as_ref().map(|next| self.here(&[("cursor", next)])))])
    }

    /// For a list that is paged by its offset.
    pub fn pages(&self, offset: usize, size: usize, count: usize) -> Markup {
        let at = |offset: usize| self.here(&[("offset", &offset.to_string())]);
        let next = Some(offset.saturating_add(size)).filter(|next| *next < count);
        pager(&[("Previous page", (offset > 0).then(|| at(offset.saturating_sub(size)))), ("Next page", next.map(at))])
    }

    pub fn date_picker(&self, date: Date) -> Markup {
        let on = |date: Date| self.here(&[("date", &date.to_string()), ("offset", "")]);
        html! {
            form.stepper {
                a.button href=(on(date.saturating_sub(1.day()))) aria-label="The day before" { (icon("left")) }
                input type="date" name="date" value=(date) aria-label="Business date" data-submits;
                a.button href=(on(date.saturating_add(1.day()))) aria-label="The day after" { (icon("right")) }
                @if date != self.today { a.button href=(self.here(&[("date", ""), ("offset", "")])) { "Today" } }
            }
        }
    }

    pub fn clock(&self, at: Timestamp, format: &str) -> String {
        at.to_zoned_datetime(self.zone.clone()).strftime(format).to_string()
    }

    /// With its date, unless that is today's.
    pub fn time(&self, at: Timestamp) -> Markup {
        let [then, now] = [at, self.now].map(|at| at.to_zoned_datetime(self.zone.clone()));
        let format = match then.date() {
            date if date == now.date() => "%T",
            date if date.year() == now.year() => "%-d %b %T",
            _ => "%-d %b %Y %R",
        };
        html! { time datetime=(format!("{at:.0}")) title=(then.strftime("%F %T %Z")) { (then.strftime(format)) } }
    }

    /// So far, if it has not ended.
    pub fn seconds(&self, started: Option<Timestamp>, ended: Option<Timestamp>) -> Option<f64> {
        Some(ended.unwrap_or(self.now).duration_since(started?).as_secs_f64().max(0.0))
    }

    pub fn took(&self, started: Option<Timestamp>, ended: Option<Timestamp>) -> String {
        self.seconds(started, ended).map(duration).unwrap_or_default()
    }
}
