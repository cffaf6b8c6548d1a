use std::path::Path;
use std::sync::Arc;

use dayend_pipeline::Progress;
use dayend_port::{Connect, Stop};
use dayend_project::Definition;
use dayend_record::{Fault, Result};
use dayend_store::{
    Admission, Attempt, LogLevel, Params, Run, RunState, Step, StepState, Store, in_doubt_hint, step_name_in,
};

use crate::advance::{EXIT_BLOCKED, EXIT_DONE_ALREADY};
use crate::library::Own;
use crate::request::CONCEALED;
use crate::{Asking, Library, Loaded, Request, execute};

/// Follows a run for whoever is watching. The store's log gets the same lines.
pub trait Reporter: Sync {
    fn line(&self, step: &str, level: LogLevel, text: &str);

    fn progressed(&self, step: &str, progress: Progress);

    /// No more progress will come from this step.
    fn ended(&self, step: &str);
}

/// What every run in a process shares.
#[derive(Clone, Copy)]
pub struct Engine<'e> {
    pub store: &'e Store,
    pub library: &'e Library,
    pub connect: &'e Connect,
    /// Steps keep their spools under here.
    pub work_folder: &'e Path,
    pub reporter: &'e dyn Reporter,
    pub actor: &'e str,
}

/// What came of asking for an attempt.
#[derive(Clone, Debug)]
pub struct Start {
    pub run: i64,
    /// Why no attempt was made.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub exit_code: i64,
    pub message: String,
    pub hint: Option<String>,
}

impl Engine<'_> {
    /// Starts a run or goes on with the unfinished one. Unless it is served, also drives it to its end.
    pub fn run(&self, job: &Arc<Loaded>, request: &Request, asking: &Asking, stop: &Stop) -> Result<Start> {
        self.adopt(job, asking, Some(&request.params), String::new());
        let admission = self.store.transact(|store| asking.submit(store, job, request))?;
        self.act_on(admission, job, asking, true, stop)
    }

    pub fn resume(&self, job: &Arc<Loaded>, run: i64, asking: &Asking, stop: &Stop) -> Result<Start> {
        let stored = self.store.run(run)?;
        if let Some((name, _)) =
            stored.params.iter().find(|(_, value)| *value == CONCEALED && stored.state.can_reopen())
        {
            let hint = "go on by repeating the `dayend run` command; better, pass secrets in the environment";
            return Err(Fault::definition(format!(
                "the parameter `{name}` of run {run} is a secret, so it was not stored"
            ))
            .hint(hint));
        }
        self.adopt(job, asking, None, String::new());
        self.act_on(self.store.transact(|store| asking.resume(store, job, run))?, job, asking, false, stop)
    }

    /// Before the request is made, since a pass may find its run the moment after.
    pub(crate) fn adopt(&self, job: &Arc<Loaded>, asking: &Asking, params: Option<&Params>, prefix: String) {
        if !asking.served {
            self.library.adopt(&asking.name, Own { job: job.clone(), params: params.cloned(), prefix });
        }
    }

    /// To the log and to whoever is watching. `step` is empty for the run as a whole.
    pub(crate) fn say(&self, run: &Run, step: &str, level: LogLevel, text: &str) {
        self.store.log(run.id, Some(step), level, text);
        self.reporter.line(&self.library.label(run, step), level, text);
    }

    pub(crate) fn mention_dropped_steps(&self, job: &Loaded, attempt: Attempt) -> Result<()> {
        if attempt.number > 1 {
            let run = self.store.run(attempt.run)?;
            for gone in self.store.steps(run.id)?.iter().filter(|it| !job.definition.job.steps.contains_key(&it.name)) {
                self.say(
                    &run,
                    &gone.name,
                    LogLevel::Warning,
                    "it ran in an earlier attempt, and is no longer in the job",
                );
            }
        }
        self.store.flush_log()
    }

    /// The steps and items whose processes have outlived the Dayend that started them, each with its token.
    fn orphans(&self, run: &Run) -> Result<Vec<(Step, String)>> {
        let mut orphans = Vec::new();
        for step in
            self.store.steps(run.id)?.into_iter().filter(|step| !run.state.is_live() && !step.state.is_through())
        {
            let items = self.store.items(run.id, &step.name)?;
            let interrupted = std::iter::once(step)
                .chain(items)
                .filter(|it| matches!(it.state, StepState::Running | StepState::InDoubt | StepState::Stopped));
            let with_tokens = interrupted.map(|step| (execute::token_of(run, &step), step));
            orphans.extend(
                with_tokens
                    .filter(|(token, _)| !dayend_command::survivors_of(token).is_empty())
                    .map(|(token, step)| (step, token)),
            );
        }
        Ok(orphans)
    }

    pub fn end_orphans(&self, run: &Run) -> Result<()> {
        for (step, token) in self.orphans(run)? {
            let ended = dayend_command::end_tree(&token)?;
            self.say(
                run,
                &step.label(),
                LogLevel::Warning,
                &format!("ended {ended} processes that an interrupted attempt left running"),
            );
        }
        self.store.flush_log()
    }

    /// Nobody can say that a command has done its work while it is still at it.
    pub fn mark_ok(&self, run: &Run, label: &str) -> Result<()> {
        let refuse = |run: &Run| {
            Err(Fault::blocked(format!("the command of `{label}` is still running"))
                .hint(format!("wait for it, or end it with `dayend stop {}`", run.id)))
        };
        if self.orphans(run)?.iter().any(|(step, _)| step.label() == label || step.name == label) {
            return refuse(run);
        }
        for child in self.store.unfinished_under(run.id, label)? {
            if !self.orphans(&child)?.is_empty() {
                return refuse(&child);
            }
        }
        self.refuse_marking_past_task(run, label)?;
        self.store.mark_ok(run.id, label, self.actor)
    }

    /// Readies a step to run again, with all that comes after it. With no step, all of them.
    pub fn rerun(&self, definition: &Definition, run: i64, label: Option<&str>) -> Result<()> {
        let job = &definition.job;
        let descendants: Vec<&str> = match label.map(|label| job.steps.get_index_of(step_name_in(label))) {
            Some(index) => index.into_iter().flat_map(|index| job.descendants(index)).collect(),
            None => job.steps.keys().map(String::as_str).collect(),
        };
        self.store.rerun(run, label.unwrap_or(job.name_of(0)), &descendants, self.actor)
    }

    /// Readies a step to run again, and leaves those after it as they are.
    pub fn rerun_only(&self, job: &Loaded, run: &Run, label: &str) -> Result<()> {
        self.refuse_rerunning_before_task(&job.definition, run, label)?;
        let steps = &job.definition.job;
        let needed = steps.steps.get_index_of(step_name_in(label)).map(|index| steps.ancestors(index));
        let is_needed = |index: usize| needed.as_ref().is_some_and(|needed| needed[index]);
        let unneeded = job.seeds.iter().enumerate().filter(|(index, _)| !is_needed(*index)).map(|(_, seed)| seed);
        self.store.rerun_only(run.id, label, &unneeded.collect::<Vec<_>>(), self.actor)
    }

    /// Gives up the run and whatever its steps have half done. Says how many records stay written.
    pub fn abandon(&self, definition: &Definition, run: &Run) -> Result<u64> {
        run.refuse_unless_idle("abandoned")?;
        let left = execute::abandon(self, definition, run)?;
        self.store.abandon(run.id, self.actor, &format!("{left} written records stay")).map(|()| left)
    }

    fn act_on(&self, admission: Admission, job: &Loaded, asking: &Asking, is_new: bool, stop: &Stop) -> Result<Start> {
        let Admission::Started(attempt) = admission else { return self.refusal(admission, is_new) };
        self.mention_dropped_steps(job, attempt)?;
        if !asking.served {
            self.drive(attempt, stop)?;
        }
        Ok(Start { run: attempt.run, refusal: None })
    }

    /// `is_new` if the request was for a job, and not for a run by its number.
    pub fn refusal(&self, admission: Admission, is_new: bool) -> Result<Start> {
        let refuse = |run: &Run, exit_code, message: String, hint: Option<String>| {
            let message = format!("run {} of {} {message}", run.id, run.job);
            Ok(Start { run: run.id, refusal: Some(Refusal { exit_code, message, hint }) })
        };
        match admission {
            Admission::Started(attempt) => Ok(Start { run: attempt.run, refusal: None }),
            Admission::Live(run) => {
                let hint = format!("wait for it, or `dayend stop {}`", run.id);
                refuse(&run, EXIT_BLOCKED, run.in_whose_hands(), Some(hint))
            }
            Admission::Earlier(run) => {
                let hint = format!(
                    "finish it with `dayend resume {0}`, give it up with `dayend abandon {0}`, or leave it and name a \
                     date with --date",
                    run.id
                );
                refuse(&run, EXIT_BLOCKED, format!("for {} is {}", run.business_date, run.state.word()), Some(hint))
            }
            Admission::Over(run) if run.state == RunState::Abandoned => {
                Err(Fault::definition(format!("run {} was abandoned, so it cannot be resumed", run.id))
                    .hint("start a new run"))
            }
            Admission::Over(run) => {
                let message = format!("for {} is already done ({})", run.business_date, run.state.word());
                refuse(&run, EXIT_DONE_ALREADY, message, is_new.then(|| "add --again to run it once more".to_owned()))
            }
            Admission::InDoubt(run, steps) => {
                let labels: Vec<String> = steps.iter().take(5).map(|step| step.label()).collect();
                let still = if self.orphans(&run)?.is_empty() { "" } else { "; its command is still running" };
                let message =
                    format!("waits for a person: {} was interrupted, and is in doubt{still}", labels.join(", "));
                refuse(&run, EXIT_BLOCKED, message, Some(in_doubt_hint(run.id, &labels[0])))
            }
            Admission::Purged(through) => {
                let message = format!("the job's history up to {through} is past retention, so this date may have run");
                Err(Fault::blocked(message).hint("add --again if it is to run all the same"))
            }
        }
    }
}
