//! Running a job in this process, and what every command that answers with a run shares.

use std::path::PathBuf;

use dayend_pipeline::{Choices, Strictness};
use dayend_project::{Definition, Opened, Project, Snapshot};
use dayend_record::{Fault, Result};
use dayend_store::{Run, RunState};
use dayend_workflow::{Asking, Loaded, Request, Start};
use jiff::civil::Date;

use crate::error::flawless;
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
    let mistakes = dayend_workflow::check(&definition, known, Strictness::Lenient).mistakes;
    flawless((Some(definition), mistakes))
}

pub(crate) fn snapshot_of(home: &Home, run: &Run) -> Result<Snapshot> {
    dayend_workflow::parse_snapshot(&home.store.snapshot(&run.snapshot)?)
}

/// The job's file as it is now, or else the definition that the run last had.
pub(crate) fn current_definition(home: &Home, run: &Run) -> Result<Opened> {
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
        let corrected_day = corrected_day(home, &definition, request.corrects)?;
        let RunRequest { again, choices, corrects, .. } = *request;
        let (is_dated, date) = (date.is_some(), date.or(corrected_day));
        let request = Request { params, is_dated, date, again, corrects, ..Request::default() };
        let asking = Asking::new(&self.actor, false, choices);
        self.answer(home, self.engine(home).run(&Loaded::new(definition)?, &request, &asking, &self.stop)?)
    }

    /// For the hidden command that a pod runs.
    pub fn execute(&self, run: i64, attempt: i64, step: &str, part: i64) -> Result<()> {
        self.engine(self.home(None)?).execute_in_pod(run, attempt, step, part, &self.stop)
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
        view.next = verb.map(|verb| format!("dayend {verb} {run}{}", if self.is_remote { "" } else { &home.flag }));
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
            None => RunView { extra: start.is_extra, ..view },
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

pub(crate) fn parse_date(text: &str, definition: &Definition) -> Result<Date> {
    if text == "today" {
        return Ok(definition.business_day()?.date_at(jiff::Timestamp::now()));
    }
    // Other schedulers pass the basic form.
    let is_basic = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    let date = if is_basic { text.parse().ok() } else { dayend_record::iso::parse_date(text.as_bytes()) };
    date.ok_or_else(|| {
        Fault::definition(format!("--date: expected a date such as 2027-01-31 or 20270131, or today, found `{text}`"))
    })
}
