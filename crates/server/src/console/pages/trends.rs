//! A job's recent runs: a grid of steps by runs, and how long each took and how much it read.

use std::collections::{HashMap, HashSet};

use axum::http::StatusCode;
use dayend_app::RunView;

use super::prelude::*;
use super::{job, run};

const MOST_RUNS: usize = 30;
/// A job of many steps shows fewer runs at a time.
const MOST_CELLS: usize = 3000;

pub fn show(visit: &Visit) -> Answer {
    let outline = match job::of(visit) {
        Err(refusal) if refusal.0 != StatusCode::NOT_FOUND => return Err(refusal),
        outline => outline,
    };
    let steps = outline.as_ref().map_or(1, |outline| outline.steps.len().max(1));
    let limit = Some((MOST_CELLS / steps).clamp(3, MOST_RUNS) as u64);
    let page =
        visit.ask(ListRuns { job: visit.text("job"), limit, cursor: visit.text("cursor"), ..ListRuns::default() })?;
    let outline = if page.items.is_empty() { Some(outline?) } else { outline.ok() };
    let runs: Vec<&RunView> = page.items.iter().rev().collect();
    let took = |run: &RunView| {
        visit.seconds(run.started_at.filter(|_| run.ended_at.is_some() || run.state.is_live()), run.ended_at)
    };
    let read = |run: &RunView| Some(run.steps.iter().map(|step| step.counts.read).sum::<u64>() as f64);
    let content = html! {
        @if runs.is_empty() {
            .card { (ui::empty("It has not run yet", "Each run becomes a column here, with a cell for each step, below the trends of its duration and volume.", "")) }
        } @else {
            .halves {
                (chart("Duration", &runs, &took, &words::duration))
                (chart("Records read", &runs, &read, &|records| thousands(records as u64)))
            }
            (ui::card("Steps by runs", html! { "Oldest on the left" }, grid(visit, &runs)))
            (visit.more(&page.next))
        }
    };
    job::page(visit, outline.as_ref().map(|outline| &outline.about), "Runs", content).live()
}

fn chart(
    title: &str,
    runs: &[&RunView],
    value: &dyn Fn(&RunView) -> Option<f64>,
    spell: &dyn Fn(f64) -> String,
) -> Markup {
    const TOP: f64 = 20.0;
    const BOTTOM: f64 = 112.0;
    let mut values: Vec<f64> = runs.iter().filter_map(|run| value(run)).collect();
    values.sort_by(f64::total_cmp);
    let Some(most) = values.last().copied().filter(|most| *most > 0.0) else {
        return ui::card(title, html! {}, ui::empty("Nothing to show", "These runs have none.", ""));
    };
    let (median, slot) = (values[values.len() / 2], 100.0 / runs.len().max(10) as f64);
    let y = |value: f64| BOTTOM - (value / most * (BOTTOM - TOP)).max(1.0);
    let bars = html! {
        svg.chart height="132" role="img" aria-label={ (title) ": at most " (spell(most)) ", and usually " (spell(median)) } {
            line.rule x2="100%" y1=(TOP) y2=(TOP) {}
            @for (index, run) in runs.iter().enumerate() { @if let Some(value) = value(run) {
                @let (tone, left) = (ui::look(ui::run_state(run)).0, index as f64 * slot);
                rect.bar.bad[tone == "bad"] x=(format!("{:.2}%", left + slot * 0.12)) width=(format!("{:.2}%", slot * 0.76))
                    y=(format!("{:.1}", y(value))) height=(format!("{:.1}", BOTTOM - y(value))) rx="2" {
                    title { "#" (run.run) ", " (run.business_date) ", " (run.state.word()) ": " (spell(value)) }
                }
                @if tone == "bad" { text.cross x=(format!("{:.2}%", left + slot / 2.0)) y=(y(value) - 3.0) { "×" } }
            } }
            line.median x2="100%" y1=(y(median)) y2=(y(median)) {}
            text y="128" { (runs[0].business_date) }
            @if runs.len() >= 10 { text.end x="100%" y="128" { (runs[runs.len() - 1].business_date) } }
        }
    };
    ui::card(title, html! { "Median " (spell(median)) " · most " (spell(most)) }, html! { .pad { (bars) } })
}

fn grid(visit: &Visit, runs: &[&RunView]) -> Markup {
    let mut seen = HashSet::new();
    let names: Vec<&str> = runs
        .iter()
        .rev()
        .flat_map(|run| &run.steps)
        .map(|step| step.name.as_str())
        .filter(|name| seen.insert(*name))
        .collect();
    let columns: Vec<HashMap<&str, _>> =
        runs.iter().map(|run| run.steps.iter().map(|step| (step.name.as_str(), step)).collect()).collect();
    let cell = |url: String, state: &str, words: String| {
        let (tone, symbol) = ui::look(state);
        html! { a.cell.(tone) href=(url) title=(words) { (icon(symbol)) } }
    };
    let table = html! { table {
        thead { tr {
            th { "Step" }
            @for run in runs { th scope="col" { span.upright { (run.business_date.strftime("%-d %b")) " #" (run.run) } } }
        } }
        tbody {
            tr.total {
                th scope="row" { "Whole run" }
                @for run in runs {
                    @let state = ui::run_state(run);
                    td { (cell(format!("/runs/{}", run.run), state, format!("Run {}: {}", run.run, words::label(state)))) }
                }
            }
            @for name in names { tr {
                th scope="row" { (name) }
                @for (run, steps) in runs.iter().zip(&columns) { td { @if let Some(step) = steps.get(name) {
                    @let (state, took) = (ui::step_state(step), visit.took(step.ended_at.and(step.started_at), step.ended_at));
                    (cell(run::step_url(run.run, name), state, format!("{} {took}", words::label(state))))
                } } }
            } }
        }
    } };
    ui::scroller("grid", "Steps by runs", table)
}
