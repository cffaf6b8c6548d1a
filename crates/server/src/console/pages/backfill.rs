//! Filling in past dates: a page that says what would become of each, and whose form does just that.

use axum::http::StatusCode;
use dayend_app::RunState;

use super::prelude::*;

const SLOTS_A_PAGE: usize = 100;

fn asked(visit: &Visit) -> Result<Backfill, Refusal> {
    let job = visit.field("job").to_owned();
    visit.require(Role::Operator, Concern::Job(job.clone()))?;
    let dates = visit.parsed("from")?.zip(visit.parsed("to")?);
    let (from, to) = dates.ok_or_else(|| invalid("Give the first date and the last."))?;
    Ok(Backfill { job, from, to, again: visit.has("again") })
}

/// Of what would be queued, and with which definition.
fn digest_of(BackfillForesight { slots, definition, .. }: &BackfillForesight) -> String {
    let queued: Vec<_> =
        slots.iter().filter(|it| it.queued).map(|it| (it.business_date, it.planned_at, it.run)).collect();
    blake3::hash(format!("{definition} {queued:?}").as_bytes()).to_string()
}

pub fn foresee(visit: &Visit) -> Answer {
    let (asked, offset) = (asked(visit)?, visit.parsed("offset")?.unwrap_or(0));
    let (foresight, Backfill { job, from, to, again }) = (visit.ask(ForeseeBackfill(asked.clone()))?, asked);
    let BackfillForesight { slots, followers, .. } = &foresight;
    let queued = slots.iter().filter(|slot| slot.queued).count();
    let rows = html! { @for slot in slots.iter().skip(offset).take(SLOTS_A_PAGE) {
        tr {
            td.tight { (ui::state(slot.state.map_or("planned", RunState::word))) }
            td.lead { strong { (slot.business_date) } @if let Some(run) = slot.run { " " (ui::run_link(run)) } }
            td.whole.faint[!slot.queued] { (slot.effect) }
            td.number data-label="Planned for" { (visit.time(slot.planned_at)) }
        }
    } };
    let choices = html! {
        input type="hidden" name="shown" value=(digest_of(&foresight));
        .actions {
            @if queued > 0 { button.primary { "Queue " (words::count(queued, "run")) } }
            a.button href=(ui::job_url(&job)) { "Cancel" }
        }
    };
    let query = [("from", &*from.to_string()), ("to", &*to.to_string()), ("again", if again { "on" } else { "" })];
    let body = html! { .narrow {
        (ui::head(html! { "Fill in past dates?" }, html! { (ui::job_link(&job)) " from " (from) " to " (to) }, html! {}))
        p.intro {
            @if queued == 0 { "There is nothing to queue for these dates." }
            @else { "The runs go one at a time, oldest first, with the job as it is defined now." }
        }
        (ui::card("What it affects", html! { (thousands(queued as u64)) " of " (words::count(slots.len(), "run")) },
            ui::table(&["Now", "Business date", "What happens to it", "#Planned for"], rows)))
        (visit.pages(offset, SLOTS_A_PAGE, slots.len()))
        @if queued > 0 && !followers.is_empty() {
            (ui::card("What follows each success", html! {}, html! { ul.plain { @for job in followers {
                li { (ui::job_link(job)) " starts, unless it has run for that date" }
            } } }))
        }
        (visit.form(&ui::url(&format!("{}/backfill", ui::job_url(&job)), &query), "stack", choices))
    } };
    Page::new(Section::Jobs, format!("{job}: Past dates"), body).still()
}

pub fn perform(visit: &Visit) -> Answer {
    let asked = asked(visit)?;
    if visit.field("shown") != digest_of(&visit.ask(ForeseeBackfill(asked.clone()))?) {
        let (message, hint) =
            ("the job or its runs have changed since you were shown them", "nothing was done; look again first");
        return Err(Refusal::new(StatusCode::CONFLICT, message, Some(hint)));
    }
    let filled = visit.ask(asked.clone())?;
    let queued = filled.iter().filter(|it| it.queued).count();
    go(ui::job_url(&asked.job), format!("Queued {queued} of {}.", words::count(filled.len(), "run")))
}
