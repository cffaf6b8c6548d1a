//! What an operator does to a run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dayend_pipeline::Choices;
use dayend_project::{Definition, PRIORITIES};
use dayend_record::{Fault, Result};
use dayend_store::{Run, digest_of};
use dayend_workflow::{Asking, Loaded};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::operation;
use crate::runs::{current_definition, snapshot_of, sound};
use crate::{App, Error, RunView};

/// What a person may choose when work is done a second time.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Leave {
    /// Append content that was appended before.
    pub allow_duplicate: bool,
    /// Start a half-done load again.
    pub from_start: bool,
}

impl App<'_> {
    /// `request` is the caller's name for it, if it may come twice, and `what` all that it asks.
    pub(super) fn asking(
        &self,
        served: bool,
        leave: &Leave,
        request: &Option<String>,
        what: &impl Serialize,
    ) -> Asking {
        let choices = Choices { allow_duplicate: leave.allow_duplicate, from_start: leave.from_start };
        let asking = Asking::new(&self.actor, served, choices);
        if request.is_none() {
            return asking;
        }
        // A name that is used again, by another caller or for other work, is another request.
        let operation = std::any::type_name_of_val(what).rsplit("::").next();
        let whole = serde_json::json!([self.actor, operation, what]).to_string();
        Asking { name: blake3::hash(whole.as_bytes()).to_string(), ..asking }
    }

    pub(super) fn has_server(&self) -> Result<bool> {
        let store = self.store()?;
        Ok(store.nodes()?.iter().any(|node| node.serves && !node.is_lost(store.is_shared())))
    }

    /// The definition for a run's next attempt, and whether the servers are to do that: they keep what was theirs.
    pub(super) fn next_attempt(&self, run: i64) -> Result<(Arc<Loaded>, bool), Error> {
        let home = self.home(None)?;
        let run = home.store.run(run)?;
        if !(self.is_remote || run.served && self.has_server()?) {
            return Ok((Loaded::new(sound(current_definition(home, &run)?)?)?, false));
        }
        let place = snapshot_of(home, &run)?.place().map(|place| place.display().to_string());
        let catalog = self.catalog_after_edits(&run.job)?;
        let digest = place.and_then(|place| catalog.entries.get(&place)).or(run.served.then_some(&run.snapshot));
        let digest = digest.ok_or_else(|| {
            Fault::definition(format!("run {} is not of a job in the server's project", run.id))
                .hint("go on with it where it was started, without --server")
        })?;
        Ok((home.library.job_by_digest(&home.store, &catalog, digest)?, true))
    }
}

fn refuse_unless_shown(job: &Loaded, shown: &Option<String>) -> Result<()> {
    match shown.as_ref().is_some_and(|shown| *shown != digest_of(&job.snapshot)) {
        true => {
            Err(Fault::blocked(format!("the job {} has been changed since you were shown this", job.definition.name))
                .hint("nothing was done; look again at what it affects"))
        }
        false => Ok(()),
    }
}

/// Go on with an unfinished run, with the job's current definition.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub run: i64,
    #[serde(default)]
    pub leave: Leave,
    /// The `definition` of a foresight. The request is refused if the job has been changed since.
    pub definition: Option<String>,
    /// Any name. A request that comes twice under one name acts once.
    pub request: Option<String>,
}
operation!(Resume, Operator, RunView, |it| Run(it.run));

impl Resume {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        let (home, (job, served)) = (app.home(None)?, app.next_attempt(self.run)?);
        refuse_unless_shown(&job, &self.definition)?;
        app.answer(
            home,
            app.engine(home).resume(
                &job,
                self.run,
                &app.asking(served, &self.leave, &self.request, &self),
                &app.stop,
            )?,
        )
    }
}

/// Run a step again, and all that comes after it. With no step, all of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rerun {
    pub run: i64,
    pub step: Option<String>,
    /// Just that step. Those after it that are done stay done.
    #[serde(default)]
    pub only: bool,
    #[serde(default)]
    pub leave: Leave,
    /// The `definition` of a foresight. The request is refused if the job has been changed since.
    pub definition: Option<String>,
    /// Any name. A request that comes twice under one name acts once.
    pub request: Option<String>,
}
operation!(Rerun, Operator, RunView, |it| Run(it.run));

/// The step that is to run again alone, if `only` asks for that.
pub(super) fn lone_step(step: &Option<String>, only: bool) -> Result<Option<&str>> {
    only.then(|| step.as_deref().ok_or_else(|| Fault::definition("`only` needs the name of a step"))).transpose()
}

impl Rerun {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        let (home, (job, served)) = (app.home(None)?, app.next_attempt(self.run)?);
        refuse_unless_shown(&job, &self.definition)?;
        let (engine, asking) = (app.engine(home), app.asking(served, &self.leave, &self.request, &self));
        if home.store.attempt_of(&asking.name)?.is_none() {
            match lone_step(&self.step, self.only)? {
                Some(label) => engine.rerun_only(&job, &home.store.run(self.run)?, label)?,
                None => engine.rerun(&job.definition, self.run, self.step.as_deref())?,
            }
        }
        app.answer(home, engine.resume(&job, self.run, &asking, &app.stop)?)
    }
}

/// Stop a run at its next checkpoint. The reply waits for that, for up to 30 seconds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopRun {
    pub run: i64,
}
operation!(StopRun, Operator, RunView, |it| Run(it.run));

impl StopRun {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        const PATIENCE: Duration = Duration::from_secs(30);
        let (home, began) = (app.home(None)?, Instant::now());
        let attempt = home.store.run(self.run)?.attempt;
        let is_at_work = |run: Run| run.state.is_live() && run.attempt == attempt;
        if home.store.request_stop(self.run, &app.actor)? {
            while began.elapsed() < PATIENCE && is_at_work(home.store.run(self.run)?) {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        app.engine(home).end_orphans(&home.store.run(self.run)?)?;
        Ok(app.view(home, self.run)?)
    }
}

/// Give up an unfinished run. What it has written stays.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Abandon {
    pub run: i64,
}
operation!(Abandon, Operator, Abandoned, |it| Run(it.run));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Abandoned {
    #[serde(flatten)]
    pub run: RunView,
    /// Records of its half-done loads that stay written.
    pub left_written: u64,
}

impl Abandon {
    fn carry_out(self, app: &App) -> Result<Abandoned, Error> {
        let home = app.home(None)?;
        if home.store.run(self.run)?.state == dayend_store::RunState::Queued {
            home.store.request_stop(self.run, &app.actor)?;
        }
        let (run, engine) = (home.store.run(self.run)?, app.engine(home));
        // The definition that did the work knows where it is, even if the file has been broken since.
        let left_written = if run.served {
            let job = home.library.job_by_digest(&home.store, &*home.library.current(&home.store)?, &run.snapshot)?;
            engine.abandon(&job.definition, &run)?
        } else {
            match (Definition::from_snapshot(&snapshot_of(home, &run)?), current_definition(home, &run)?) {
                ((Some(then), _), (Some(now), _)) if now.snapshot().text == then.document.text => {
                    engine.abandon(&now, &run)?
                }
                ((Some(then), _), _) => engine.abandon(&then, &run)?,
                ((None, mistakes), _) => return Err(Error::Mistakes(mistakes)),
            }
        };
        Ok(Abandoned { run: app.view(home, self.run)?, left_written })
    }
}

/// Keep a step, or all of a run's steps, from starting.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    pub run: i64,
    pub step: Option<String>,
}
operation!(Hold, Operator, RunView, |it| Run(it.run));

impl Hold {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        app.store()?.set_held(self.run, self.step.as_deref(), true, &app.actor)?;
        Ok(app.view(app.home(None)?, self.run)?)
    }
}

/// Undo a hold.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub run: i64,
    pub step: Option<String>,
    /// Also let it go without waiting for other jobs, earlier dates, its calendar, its window, a pause or its time a day.
    #[serde(default)]
    pub now: bool,
}
operation!(Release, Operator, RunView, |it| Run(it.run));

impl Release {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        app.store()?.set_held(self.run, self.step.as_deref(), false, &app.actor)?;
        if self.now {
            app.store()?.waive(self.run, &app.actor)?;
        }
        Ok(app.view(app.home(None)?, self.run)?)
    }
}

/// Count a step as succeeded. With no step, the one that stands in the run's way, if there is just one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkOk {
    pub run: i64,
    pub step: Option<String>,
}
operation!(MarkOk, Operator, RunView, |it| Run(it.run));

impl MarkOk {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        let (home, run) = (app.home(None)?, self.run);
        let steps = app.view(home, run)?.steps;
        let troubled: Vec<&str> = steps
            .iter()
            .filter(|it| it.started_at.is_some() && !it.state.is_through())
            .map(|it| it.name.as_str())
            .collect();
        let ((Some(label), _) | (None, &[label])) = (self.step.as_deref(), &troubled[..]) else {
            return Err(Fault::definition("name the step to mark")
                .hint(format!("`dayend show {run}` lists them"))
                .into());
        };
        app.engine(home).mark_ok(&home.store.run(run)?, label)?;
        Ok(app.view(home, run)?)
    }
}

/// Change an unfinished run's priority, or the records a second of its loads.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adjust {
    pub run: i64,
    pub priority: Option<i64>,
    /// 0 goes back to the job's own.
    pub rate: Option<u32>,
}
operation!(Adjust, Operator, RunView, |it| Run(it.run));

pub(super) fn check_priority(priority: Option<i64>) -> Result<()> {
    match priority.filter(|priority| !PRIORITIES.contains(priority)) {
        Some(found) => Err(Fault::definition(format!("expected a priority from -1000 to 1000, found {found}"))),
        None => Ok(()),
    }
}

impl Adjust {
    fn carry_out(self, app: &App) -> Result<RunView, Error> {
        check_priority(self.priority)?;
        if self.priority.is_none() && self.rate.is_none() {
            return Err(Fault::definition("give a priority, a rate or both").into());
        }
        app.store()?.adjust(self.run, self.priority, self.rate.map(u64::from), &app.actor)?;
        Ok(app.view(app.home(None)?, self.run)?)
    }
}
