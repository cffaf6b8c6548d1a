//! Looking at what has run.

use dayend_project::{Definition, Phase};
use dayend_record::{Fault, Result, names};
use dayend_store::{Pace, RunFilter, RunState};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, operation, page_size, read_cursor};
use crate::runs::snapshot_of;
use crate::{App, Details, Error, RunView, StepView};

/// List runs, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRuns {
    pub job: Option<String>,
    pub state: Option<RunState>,
    /// A business date.
    #[schemars(with = "Option<String>")]
    pub date: Option<Date>,
    /// A business key.
    pub key: Option<String>,
    pub limit: Option<u64>,
    pub cursor: Option<String>,
}
operation!(ListRuns, Viewer, Page<RunView>, |it| it.job.clone().map_or(Filtered, Job));

impl ListRuns {
    fn carry_out(self, app: &App) -> Result<Page<RunView>, Error> {
        let (store, size, before) = (app.store()?, page_size(self.limit), read_cursor(&self.cursor)?);
        let ListRuns { job, state, date: business_date, key: business_key, .. } = self;
        let filter =
            RunFilter { job, state, business_date, business_key, before, limit: Some(size), ..RunFilter::default() };
        let Page { items, next } =
            Page::of(store.runs(&filter)?, size, |run| run.id).keeping(|it| app.may_see(&it.job));
        Ok(Page { items: items.into_iter().map(|run| RunView::of(run, store)).collect::<Result<_>>()?, next })
    }
}

/// Show a run, with its steps, its attempts, and why it waits.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowRun {
    pub run: i64,
}
operation!(ShowRun, Viewer, RunView, |it| Run(it.run));

impl ShowRun {
    pub(super) fn carry_out(self, app: &App) -> Result<RunView, Error> {
        let home = app.home(None)?;
        let (mut view, store) = (app.view(home, self.run)?, &home.store);
        let (run, nodes, rows) = (store.run(self.run)?, store.nodes()?, store.steps(self.run)?);
        let job = Definition::from_snapshot(&snapshot_of(home, &run)?).0.map(|definition| definition.job);
        let worker = |row: &dayend_store::Step| {
            nodes.iter().find(|it| Some(&it.id) == row.node.as_ref()).map(|it| it.name.clone())
        };
        let paces = if run.state == RunState::Running { store.paces(run.id)? } else { Vec::new() };
        let pace = |row: &dayend_store::Step| {
            paces.iter().find(|(name, part, _)| *name == row.name && *part == row.part).map(|(.., pace)| *pace)
        };
        let (mut all_rows, partitions) = (rows.clone(), store.partitions(run.id)?);
        for (step, row) in view.steps.iter_mut().zip(&rows) {
            let Some((job, index)) = job.as_ref().and_then(|job| Some((job, job.steps.get_index_of(&step.name)?)))
            else {
                continue;
            };
            step.after = Some(job.predecessors(index).into_iter().map(|other| job.name_of(other).to_owned()).collect());
            (step.worker, step.pace) = (worker(row), pace(row));
            step.kind = job.steps[index].kind_key().map(str::to_owned);
            step.phase = Some(job.phase(index)).filter(|it| *it != Phase::Main).map(|it| it.key().to_owned());
            if let Some((_, partitions)) = partitions.iter().find(|(name, _)| *name == row.name) {
                step.partitions = partitions.iter().zip(1..).map(|(it, part)| step.partition(part, it)).collect();
            }
            if job.steps[index].for_each.is_some() || row.is_split() {
                let items = store.items(run.id, &step.name)?;
                step.items = items
                    .iter()
                    .map(|it| StepView { worker: worker(it), pace: pace(it), ..StepView::of(it.clone(), view.state) })
                    .collect();
                if row.waits_for_items() {
                    step.counts = step.items.iter().fold(Default::default(), |sum, item| sum + item.counts);
                    step.pace = pace_of_all(&step.items);
                }
                all_rows.extend(items.into_iter().filter(|item| item.state.is_under_way()));
            }
        }
        view.waiting = super::waiting::reason(store, &run, job.as_ref(), &all_rows, &nodes)?;
        let corrections = store.runs(&RunFilter { corrects: Some(run.id), ..RunFilter::default() })?;
        let corrected_by = corrections.iter().map(|run| run.id).collect();
        let details = Details { corrected_by, attempts: store.attempts(run.id)?, audit: store.audit_trail(run.id)? };
        Ok(RunView { details: Some(details), ..view })
    }
}

/// Items are taken to be of one size, and those that have yet to start to go as fast as those at work.
fn pace_of_all(items: &[StepView]) -> Option<Pace> {
    let paces = || items.iter().filter_map(|item| item.pace);
    let done = |item: &StepView| match item.pace {
        Some(pace) => pace.fraction,
        None => Some(f64::from(item.state.is_through())),
    };
    let fraction = items.iter().map(done).sum::<Option<f64>>().map(|sum| sum / items.len() as f64);
    let a_second =
        paces().map(|pace| Some((1.0 - pace.fraction?) / pace.seconds_left?.max(0.001))).sum::<Option<f64>>();
    let left =
        fraction.zip(a_second.filter(|it| *it > 0.0)).map(|(done, speed)| (1.0 - done) * items.len() as f64 / speed);
    let read = items.iter().map(|item| item.pace.map_or(item.counts.read, |pace| pace.read)).sum();
    Pace::together(paces()).map(|sum| Pace {
        read,
        fraction,
        seconds_left: left.map(|left| left.max(sum.seconds_left.unwrap_or(0.0))),
        ..sum
    })
}

impl App<'_> {
    /// The one that is named, or else all.
    pub(super) fn steps_named(&self, run: i64, step: Option<&str>) -> Result<Vec<String>> {
        let all: Vec<String> = self.store()?.steps(run)?.into_iter().map(|step| step.name).collect();
        match step {
            None => Ok(all),
            Some(name) if all.iter().any(|it| it == name) => Ok(vec![name.to_owned()]),
            Some(name) => Err(Fault::definition(format!("run {run} has no step `{name}`")).hint(names::suggest(
                name,
                "steps",
                all.iter().map(String::as_str),
            ))),
        }
    }
}
