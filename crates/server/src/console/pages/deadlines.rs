//! Deadlines: for each, the chain of jobs that decides it, on a line of time.

use dayend_app::{Leg, Outlook, RunState};
use jiff::Timestamp;

use super::prelude::*;

const A_PAGE: usize = 20;
/// Of a longer chain, the last are drawn.
const MOST_LEGS: usize = 30;
const TICK_MINUTES: [i64; 11] = [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720];

fn is_over(outlook: &Outlook) -> bool {
    outlook.path.last().is_some_and(|leg| leg.state == Some(RunState::Succeeded))
}

fn verdict(outlook: &Outlook, now: Timestamp) -> &'static str {
    match (outlook.slack_seconds >= 0.0, is_over(outlook)) {
        (true, true) => "met",
        (true, false) if outlook.obstacle.is_some() => "at_risk",
        (true, false) => "on_time",
        (false, _) if outlook.deadline <= now => "missed",
        (false, _) => "at_risk",
    }
}

pub fn show(visit: &Visit) -> Answer {
    let (date, offset) = (visit.parsed("date")?.unwrap_or(visit.today), visit.parsed("offset")?.unwrap_or(0));
    let mut outlooks = visit.ask(CriticalPath { from: Some(date), ..CriticalPath::default() })?;
    outlooks.sort_by_key(|it| (is_over(it), verdict(it, visit.now) == "on_time", it.slack_seconds as i64));
    let body = html! {
        (ui::plain_head("Deadlines", "The chain of jobs that decides each one, with a forecast from their latest runs", visit.date_picker(date)))
        @for outlook in outlooks.iter().skip(offset).take(A_PAGE) { (card(visit, outlook)) }
        (visit.pages(offset, A_PAGE, outlooks.len()))
        @if outlooks.is_empty() {
            .card { (ui::empty(
                "No deadline falls on this date",
                "Give a planned job a `deadline`. Dayend then forecasts it through the jobs that it is `after`, and warns before it is missed.",
                "after: [claims, payments]\ndeadline: \"06:00\"",
            )) }
        }
    };
    Page::new(Section::Deadlines, "Deadlines", body).live()
}

/// Instants as parts of a picture's width.
struct Scale(i64, i64);

impl Scale {
    fn percent(&self, at: Timestamp) -> f64 {
        2.0 + 94.0 * (at.as_second() - self.0) as f64 / (self.1 - self.0) as f64
    }

    fn x(&self, at: Timestamp) -> String {
        format!("{:.2}%", self.percent(at))
    }

    /// On round times of the zone whose offset is given, in seconds.
    fn ticks(&self, offset: i64) -> Vec<Timestamp> {
        let least = (self.1 - self.0) / 5;
        let step =
            TICK_MINUTES.iter().map(|it| it * 60).find(|step| *step >= least).unwrap_or((least / 86_400 + 1) * 86_400);
        let first = (self.0 + offset + step - 1) / step * step - offset;
        (first..=self.1).step_by(step as usize).filter_map(|second| Timestamp::from_second(second).ok()).collect()
    }
}

fn card(visit: &Visit, outlook: &Outlook) -> Markup {
    let legs = &outlook.path[outlook.path.len().saturating_sub(MOST_LEGS)..];
    let start = legs.iter().map(|leg| leg.starts_at).fold(outlook.deadline, Timestamp::min).as_second();
    let scale = Scale(start, outlook.deadline.max(outlook.forecast).as_second().max(start + 300));
    let ticks = scale.ticks(visit.zone.to_offset(outlook.deadline).seconds().into());
    let format = if scale.1 - scale.0 > 86_400 { "%a %R" } else { "%R" };
    let is_now_shown = (scale.0..=scale.1).contains(&visit.now.as_second());
    let upright = |class: &str, at| html! { line.(class) x1=(scale.x(at)) x2=(scale.x(at)) y2="100%" {} };
    let marks = html! {
        @for tick in &ticks { (upright("rule", *tick)) }
        @if is_now_shown { (upright("now", visit.now)) }
        (upright("due", outlook.deadline))
    };
    let caption = |class: &str, at, text: &str, y: u8| {
        let is_right = scale.percent(at) > 50.0;
        html! { text.(class).end[is_right] x=(scale.x(at)) dx=(if is_right { -4 } else { 4 }) y=(y) { (text) } }
    };
    let slack = words::duration(outlook.slack_seconds);
    let summary = html! {
        "Due " (visit.time(outlook.deadline)) " · " (if is_over(outlook) { "ended " } else { "forecast " }) (visit.time(outlook.forecast))
        " · " strong { (slack) (if outlook.slack_seconds < 0.0 { " late" } else { " to spare" }) } " "
        (ui::state(verdict(outlook, visit.now)))
    };
    let obstacle = html! { @if let Some(obstacle) = &outlook.obstacle {
        .pad { (ui::notice("warn", html! {
            "It needs a person: " (obstacle.message) ". " @if let Some(run) = obstacle.run { (ui::run_link(run)) }
        })) }
    } };
    let picture = html! { (obstacle) .timeline {
        .leg.axis { span {} svg height="28" aria-hidden="true" {
            @if is_now_shown { (caption("now", visit.now, "now", 11)) }
            (caption("due", outlook.deadline, "deadline", 24))
        } }
        @for leg in legs { (row(visit, leg, &scale, &marks)) }
        .leg.axis { span {} svg height="20" aria-hidden="true" {
            @for tick in &ticks { text.middle x=(scale.x(*tick)) y="14" { (visit.clock(*tick, format)) } }
        } }
    } };
    ui::card(&outlook.job, summary, picture)
}

fn row(visit: &Visit, leg: &Leg, scale: &Scale, marks: &Markup) -> Markup {
    let state = leg.state.map_or("planned", RunState::word);
    let (from, to) = (scale.percent(leg.starts_at), scale.percent(leg.ends_at));
    let [starts, ends] = [leg.starts_at, leg.ends_at].map(|at| visit.clock(at, "%R"));
    let is_done = leg.state == Some(RunState::Succeeded);
    html! { .leg {
        div {
            a href=(leg.run.map_or(ui::job_url(&leg.job), |run| format!("/runs/{run}"))) { strong { (leg.job) } }
            " " (ui::state(state))
            small {
                (starts) " to " @if !is_done { "about " } (ends)
                @if !is_done && leg.usual_seconds.is_none() { ", with no history to go by" }
            }
        }
        svg height="48" aria-hidden="true" {
            (marks)
            rect.span.(ui::look(state).0).forecast[!is_done] x=(format!("{from:.2}%")) width=(format!("{:.2}%", (to - from).max(0.8)))
                y="15" height="18" rx="3" {}
        }
    } }
}
