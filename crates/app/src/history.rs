//! Looking at what has run.

use std::io::Write;

use dayend_project::Definition;
use dayend_record::{Fault, Reject, Result, names};
use dayend_store::{LogLine, RunFilter};
use serde::Serialize;

use crate::runs::snapshot_of;
use crate::{App, Details, RunView, StepView};

#[derive(Clone, Debug, Serialize)]
pub struct RejectView {
    pub record: u64,
    pub offset: u64,
    pub field: Option<String>,
    pub reason: String,
    pub line: Option<u64>,
    pub file: String,
    pub step: String,
}

impl App<'_> {
    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<RunView>> {
        let home = self.home(None)?;
        home.store.runs(filter)?.into_iter().map(|run| RunView::of(run, &home.store)).collect()
    }

    pub fn show(&self, run: i64) -> Result<RunView> {
        let home = self.home(None)?;
        let (mut view, store) = (self.view(&home, run)?, &home.store);
        let job = Definition::from_snapshot(&snapshot_of(&home, run)?).0.map(|definition| definition.job);
        for step in &mut view.steps {
            let Some((job, index)) = job.as_ref().and_then(|job| Some((job, job.steps.get_index_of(&step.name)?)))
            else {
                continue;
            };
            step.after = Some(job.predecessors(index).into_iter().map(|other| job.name_of(other).to_owned()).collect());
            if job.steps[index].for_each.is_some() {
                step.items =
                    store.items(run, &step.name)?.into_iter().map(|item| StepView::of(item, view.state)).collect();
            }
        }
        let corrected_by =
            store.runs(&RunFilter { corrects: Some(run), ..RunFilter::default() })?.iter().map(|run| run.id).collect();
        Ok(RunView {
            details: Some(Details { corrected_by, attempts: store.attempts(run)?, audit: store.audit_trail(run)? }),
            ..view
        })
    }

    pub fn log(&self, run: i64, step: Option<&str>, visit: &mut dyn FnMut(LogLine) -> Result<()>) -> Result<()> {
        let store = self.home(None)?.store;
        let wanted =
            self.steps_named(&store, run, step.map(|label| label.split('[').next().unwrap_or(label))).map(|_| step)?;
        let is_of = |label: &str, step: &str| {
            label.strip_prefix(step).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
        };
        store.each_log_line(run, &mut |line| {
            if wanted.is_none_or(|step| line.step.as_deref().is_some_and(|it| is_of(it, step))) {
                visit(line)
            } else {
                Ok(())
            }
        })
    }

    pub fn rejects(&self, run: i64, step: Option<&str>, visit: &mut dyn FnMut(RejectView) -> Result<()>) -> Result<()> {
        let store = self.home(None)?.store;
        self.steps_named(&store, run, step)?.iter().try_for_each(|step| {
            store.each_reject(run, step, &mut |Reject { file, origin, problem, .. }| {
                let line = Some(origin.line).filter(|&line| line > 0);
                visit(RejectView {
                    record: origin.record,
                    offset: origin.offset,
                    field: problem.field,
                    reason: problem.reason,
                    line,
                    file,
                    step: step.clone(),
                })
            })
        })
    }

    /// The rejected records as they came, in a file of their own format.
    pub fn raw_rejects(&self, run: i64, step: Option<&str>, out: &mut dyn Write) -> Result<()> {
        let store = self.home(None)?.store;
        let mut steps = self.steps_named(&store, run, step)?;
        let with_rejects = store.steps_with_rejects(run)?;
        steps.retain(|step| with_rejects.contains(step));
        let step = match &steps[..] {
            [] => return Ok(()),
            [only] => only,
            several => {
                return Err(Fault::definition("more than one step has rejects, and their files may differ")
                    .hint(format!("name one: {}", several.join(", "))));
            }
        };
        let (head, tail) = store.reject_surround(run, step)?;
        out.write_all(&head)?;
        // Each file's last record lacks what would part it from the next.
        let mut parting: &[u8] = b"";
        store.each_reject(run, step, &mut |Reject { raw, origin, .. }| {
            out.write_all(parting).and_then(|()| out.write_all(&raw))?;
            parting = match raw.trim_ascii_end().last() {
                Some(b'}') if tail.trim_ascii().starts_with(b"]") => b",\n",
                _ if origin.line > 0
                    && tail.is_empty()
                    && !raw.ends_with(b"\0")
                    && !raw.ends_with(b"\n")
                    && !raw.ends_with(b"\r")
                    && raw.is_ascii() =>
                {
                    b"\n"
                }
                _ => b"",
            };
            Ok(())
        })?;
        Ok(out.write_all(&tail)?)
    }

    /// The one that is named, or else all.
    fn steps_named(&self, store: &dayend_store::Store, run: i64, step: Option<&str>) -> Result<Vec<String>> {
        let all: Vec<String> = store.steps(store.run(run)?.id)?.into_iter().map(|step| step.name).collect();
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
