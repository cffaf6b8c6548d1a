//! Starting runs, and what an operator does to them.

use std::path::PathBuf;
use std::time::Duration;

use dayend_pipeline::{Choices, Strictness};
use dayend_project::{Definition, Opened, Project, Snapshot};
use dayend_record::{Fault, Result};
use dayend_store::RunState;
use dayend_workflow::{Request, Start};
use jiff::civil::Date;

use crate::home::Home;
use crate::{App, Error, RunView};

#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    /// A name in the project, or a path.
    pub job: String,
    pub params: Vec<(String, String)>,
    /// A date, or `today`.
    pub date: Option<String>,
    pub again: bool,
    pub choices: Choices,
    pub corrects: Option<i64>,
}

/// A definition that nothing is known to be wrong with.
pub(crate) fn sound((definition, known): Opened) -> Result<Definition, Error> {
    let Some(definition) = definition else { return Err(Error::Mistakes(known)) };
    match dayend_workflow::check(&definition, known, Strictness::Lenient).mistakes {
        none if none.is_empty() => Ok(definition),
        mistakes => Err(Error::Mistakes(mistakes)),
    }
}

pub(crate) fn snapshot_of(home: &Home, run: i64) -> Result<Snapshot> {
    serde_json::from_str(&home.store.snapshot(run)?)
        .map_err(|error| Fault::failed(format!("the definition of run {run} is damaged: {error}")))
}

/// The job's file as it is now, or else the definition that the run last had.
fn current_definition(home: &Home, run: i64) -> Result<Opened> {
    let snapshot = snapshot_of(home, run)?;
    Ok(snapshot
        .path
        .as_deref()
        .filter(|path| path.is_file())
        .map_or_else(|| Definition::from_snapshot(&snapshot), Definition::open))
}

impl App<'_> {
    pub(crate) fn job_path(&self, job: &str) -> Result<PathBuf> {
        let path: PathBuf = self.folder.join(job).components().collect();
        let is_path = job.contains(['/', '\\']) || job.ends_with(".yaml") || job.ends_with(".yml");
        match Project::find(&self.folder).filter(|_| !is_path) {
            Some(project) => project
                .job_path(job)
                .or_else(|fault| Some(path.with_extension("yaml")).filter(|it| it.is_file()).ok_or(fault)),
            None => [path.clone(), path.with_extension("yaml")]
                .into_iter()
                .find(|path| path.is_file())
                .map(|path| path.canonicalize().unwrap_or(path))
                .ok_or_else(|| {
                    Fault::definition(format!("there is no job file {}", path.display()))
                        .hint("give a job file's path, or run this inside a project, which has a dayend.yaml")
                }),
        }
    }

    pub fn run(&self, request: &RunRequest) -> Result<RunView, Error> {
        let definition = sound(Definition::open(&self.job_path(&request.job)?))?;
        let params = definition.job.bind_params(&request.params, &self.folder, &definition.folder)?;
        let date = request.date.as_deref().map(|date| parse_date(date, &definition)).transpose()?;
        let home = self.home(Some(&definition))?;
        let corrected_day = corrected_day(&home, &definition, request.corrects)?;
        let RunRequest { again, choices, corrects, .. } = *request;
        let request = Request {
            params,
            is_dated: date.is_some(),
            date: date.or(corrected_day),
            again,
            choices,
            corrects,
            parent: None,
        };
        self.answer(&home, self.engine(&home).run(&definition, &request, &self.stop)?)
    }

    pub fn resume(&self, run: i64, choices: Choices) -> Result<RunView, Error> {
        let home = self.home(None)?;
        let definition = sound(current_definition(&home, run)?)?;
        self.answer(&home, self.engine(&home).resume(&definition, run, choices, &self.stop)?)
    }

    /// Runs a step again, and all that comes after it. With no step, all of them.
    pub fn rerun(&self, run: i64, step: Option<&str>, choices: Choices) -> Result<RunView, Error> {
        let home = self.home(None)?;
        let definition = sound(current_definition(&home, run)?)?;
        self.engine(&home).rerun(&definition, run, step)?;
        self.answer(&home, self.engine(&home).resume(&definition, run, choices, &self.stop)?)
    }

    /// Also says how many records stay written.
    pub fn abandon(&self, run: i64) -> Result<(RunView, u64), Error> {
        let home = self.home(None)?;
        // The definition that did the work knows where it is, even if the file has been broken since.
        let definition = match (Definition::from_snapshot(&snapshot_of(&home, run)?), current_definition(&home, run)?) {
            ((Some(then), _), (Some(now), _)) if now.snapshot().text == then.document.text => now,
            ((Some(then), _), _) => then,
            ((None, mistakes), _) => return Err(Error::Mistakes(mistakes)),
        };
        let left = self.engine(&home).abandon(&definition, &home.store.run(run)?)?;
        Ok((self.view(&home, run)?, left))
    }

    /// Waits for the run to stop, though not for ever.
    pub fn stop(&self, run: i64) -> Result<RunView, Error> {
        const PATIENCE: Duration = Duration::from_secs(30);
        let (home, began) = (self.home(None)?, std::time::Instant::now());
        let attempt = home.store.run(run)?.attempt;
        if home.store.request_stop(run, &self.actor)? {
            while began.elapsed() < PATIENCE
                && home.store.run(run).map(|run| run.state == RunState::Running && run.attempt == attempt)?
            {
                self.stop.sleep(Duration::from_millis(50))?;
            }
        }
        self.engine(&home).end_orphans(&home.store.run(run)?)?;
        Ok(self.view(&home, run)?)
    }

    pub fn set_held(&self, run: i64, step: Option<&str>, held: bool) -> Result<RunView, Error> {
        let home = self.home(None)?;
        home.store.set_held(run, step, held, &self.actor)?;
        Ok(self.view(&home, run)?)
    }

    /// With no step, the one that stands in the run's way, if there is just one.
    pub fn mark_ok(&self, run: i64, step: Option<&str>) -> Result<RunView, Error> {
        let home = self.home(None)?;
        let steps = self.view(&home, run)?.steps;
        let troubled: Vec<&str> = steps
            .iter()
            .filter(|it| it.started_at.is_some() && !it.state.is_through())
            .map(|it| it.name.as_str())
            .collect();
        let label = match (step, &troubled[..]) {
            (Some(label), _) | (None, &[label]) => label,
            (None, _) => {
                return Err(Fault::definition("name the step to mark")
                    .hint(format!("`dayend show {run}` lists them"))
                    .into());
            }
        };
        self.engine(&home).mark_ok(&home.store.run(run)?, label)?;
        Ok(self.view(&home, run)?)
    }

    pub(crate) fn view(&self, home: &Home, run: i64) -> Result<RunView> {
        let mut view = RunView::of(home.store.run(run)?, &home.store)?;
        let rejects = view.steps.iter().any(|step| step.counts.rejected > 0);
        let verb = match view.state {
            RunState::Blocked if view.held || view.steps.iter().any(|step| step.held) => Some("release"),
            // The step's hint names the choices, and a plain resume is none of them.
            RunState::Blocked if view.steps.iter().any(|step| step.hint.is_some()) => None,
            state if state.can_resume() => Some("resume"),
            _ => rejects.then_some("rejects"),
        };
        view.next = verb.map(|verb| format!("dayend {verb} {run}{}", home.flag));
        Ok(view)
    }

    pub(crate) fn answer(&self, home: &Home, start: Start) -> Result<RunView, Error> {
        let view = self.view(home, start.run)?;
        Ok(match start.refusal {
            Some(refusal) => RunView {
                exit_code: Some(refusal.exit_code),
                message: Some(refusal.message),
                hint: refusal.hint,
                next: None,
                ..view
            },
            None => view,
        })
    }
}

/// Corrections belong to the day of the records that they correct.
pub(crate) fn corrected_day(home: &Home, definition: &Definition, corrects: Option<i64>) -> Result<Option<Date>> {
    let Some(run) = corrects.map(|run| home.store.run(run)).transpose()? else { return Ok(None) };
    if run.job != definition.name || run.state != RunState::Succeeded {
        let message = format!(
            "--corrects takes a finished run of {}, and run {} is a {} run of {}",
            definition.name,
            run.id,
            run.state.word(),
            run.job
        );
        return Err(
            Fault::definition(message).hint("to fix the record that stopped a run, mend its file and resume it")
        );
    }
    let steps = home.store.steps_with_rejects(run.id)?;
    if steps.is_empty() {
        return Err(Fault::definition(format!("run {} has no rejects to correct", run.id)));
    }
    if let Some(gone) = steps.iter().find(|step| !definition.job.steps.contains_key(*step)) {
        let message = format!("run {} has rejects of the step `{gone}`, which is no longer in the job", run.id);
        return Err(Fault::definition(message).hint("give the step that name again"));
    }
    Ok(Some(run.business_date))
}

fn parse_date(text: &str, definition: &Definition) -> Result<Date> {
    if text == "today" {
        return definition.settings.business_date(jiff::Timestamp::now());
    }
    dayend_record::iso::parse_date(text.as_bytes()).ok_or_else(|| {
        Fault::definition(format!("--date: expected a date such as 2027-01-31, or today, found `{text}`"))
    })
}
