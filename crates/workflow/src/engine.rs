use std::collections::BTreeMap;
use std::path::Path;

use dayend_command::Secrets;
use dayend_pipeline::{Choices, Progress};
use dayend_port::url::without_passwords;
use dayend_port::{Connect, Stop};
use dayend_project::{Definition, OnResume, ParamType, Phase};
use dayend_record::{Fault, Result};
use dayend_store::{
    Admission, LogLevel, Params, Resumption, Run, RunState, Step, StepSeed, StepState, Store, Submission,
};
use jiff::civil::Date;

use crate::advance::{EXIT_BLOCKED, EXIT_DONE_ALREADY};
use crate::scope::JobScope;
use crate::{drive, execute};

/// Stored in place of a parameter that is a secret.
const CONCEALED: &str = "(a secret)";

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
    pub connect: &'e Connect,
    /// Steps keep their spools under here.
    pub work_folder: &'e Path,
    pub reporter: &'e dyn Reporter,
    pub actor: &'e str,
}

/// A request to run a job.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Checked, and with their defaults.
    pub params: Params,
    /// Today's business date if none is named.
    pub date: Option<Date>,
    /// The caller named the date, so a finished run for it means that there is nothing to do.
    pub is_dated: bool,
    pub again: bool,
    pub choices: Choices,
    pub corrects: Option<i64>,
    /// For a job that is another's step.
    pub parent: Option<i64>,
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

/// And those of the environment.
pub(crate) fn secrets_among(params: &Params) -> Secrets {
    let mut secrets = Secrets::from_environment();
    params.iter().for_each(|(name, value)| secrets.add_named(name, &without_passwords(value)));
    secrets
}

impl Engine<'_> {
    /// Starts a run or goes on with the unfinished one, and drives it to its end.
    pub fn run(&self, definition: &Definition, request: &Request, stop: &Stop) -> Result<Start> {
        self.act_on(self.submit(definition, request)?, definition, Some(&request.params), request.choices, stop)
    }

    pub(crate) fn submit(&self, definition: &Definition, request: &Request) -> Result<Admission> {
        let job = &definition.job;
        let business_date =
            request.date.map_or_else(|| definition.settings.business_date(jiff::Timestamp::now()), Ok)?;
        let scope = JobScope::new(definition, Some((&request.params, business_date)))?;
        let secrets = secrets_among(&request.params);
        let key = job.key.as_ref().map(|key| dayend_rules::Template::compile(key, scope.base())?.render());
        let business_key = key.transpose().map_err(|fault| fault.under(&["key"]))?.map(|key| secrets.mask(&key));
        let shown = |(name, value): (&String, &String)| match without_passwords(value) {
            // A path is no secret, though a folder's name may happen to be someone's password.
            value
                if job.params.get(name).is_some_and(|it| it.ty != ParamType::Path) && secrets.mask(&value) != value =>
            {
                (name.clone(), CONCEALED.to_owned())
            }
            value => (name.clone(), value),
        };
        let given: BTreeMap<&String, String> =
            request.params.iter().map(|(name, value)| (name, without_passwords(value))).collect();
        let identity = serde_json::json!([definition.name, definition.origin(), given, request.corrects]).to_string();
        self.with_resumption(definition, request.choices, |with| {
            self.store.submit(&Submission {
                job: &definition.name,
                identity: &blake3::hash(identity.as_bytes()).to_string(),
                params: &request.params.iter().map(shown).collect(),
                business_date,
                is_dated: request.is_dated,
                again: request.again,
                settles_itself: job.steps.len() == 1 && job.steps[0].is_one_load(),
                corrects: request.corrects,
                parent: request.parent,
                business_key: business_key.as_deref(),
                with: *with,
            })
        })
    }

    pub fn resume(&self, definition: &Definition, run: i64, choices: Choices, stop: &Stop) -> Result<Start> {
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
        self.act_on(self.readmit(definition, run, choices)?, definition, None, choices, stop)
    }

    pub(crate) fn readmit(&self, definition: &Definition, run: i64, choices: Choices) -> Result<Admission> {
        self.with_resumption(definition, choices, |with| self.store.resume(run, with))
    }

    /// The steps and items whose processes have outlived the Dayend that started them, each with its token.
    fn orphans(&self, run: &Run) -> Result<Vec<(Step, String)>> {
        let mut orphans = Vec::new();
        for step in self
            .store
            .steps(run.id)?
            .into_iter()
            .filter(|step| run.state != RunState::Running && !step.state.is_through())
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
                run.id,
                &step.label(),
                LogLevel::Warning,
                &format!("ended {ended} processes that an interrupted attempt left running"),
            );
        }
        self.store.flush_log()
    }

    /// Nobody can say that a command has done its work while it is still at it.
    pub fn mark_ok(&self, run: &Run, label: &str) -> Result<()> {
        if self.orphans(run)?.iter().any(|(step, _)| step.label() == label || step.name == label) {
            return Err(Fault::blocked(format!("the command of `{label}` is still running"))
                .hint(format!("wait for it, or end it with `dayend stop {}`", run.id)));
        }
        self.store.mark_ok(run.id, label, self.actor)
    }

    /// Readies a step to run again, with all that comes after it. With no step, all of them.
    pub fn rerun(&self, definition: &Definition, run: i64, label: Option<&str>) -> Result<()> {
        let job = &definition.job;
        let descendants: Vec<&str> =
            match label.map(|label| job.steps.get_index_of(label.split('[').next().unwrap_or(label))) {
                Some(index) => index.into_iter().flat_map(|index| job.descendants(index)).collect(),
                None => job.steps.keys().map(String::as_str).collect(),
            };
        self.store.rerun(run, label.unwrap_or(job.name_of(0)), &descendants, self.actor)
    }

    /// Gives up the run and whatever its steps have half done. Says how many records stay written.
    pub fn abandon(&self, definition: &Definition, run: &Run) -> Result<u64> {
        run.refuse_unless_idle("abandoned")?;
        let left = execute::abandon(self, definition, run)?;
        self.store.abandon(run.id, self.actor, &format!("{left} written records stay")).map(|()| left)
    }

    fn with_resumption<T>(
        &self,
        definition: &Definition,
        choices: Choices,
        admit: impl FnOnce(&Resumption) -> Result<T>,
    ) -> Result<T> {
        let job = &definition.job;
        let seed = |(index, (name, step)): (usize, (&String, &dayend_project::Step))| StepSeed {
            name: name.clone(),
            fingerprint: blake3::hash(definition.work_of(index).as_bytes()).to_string(),
            has_counts: step.read.is_some(),
            has_items: step.for_each.is_some(),
            repeatable: execute::is_repeatable(step, definition),
            every_attempt: job.phase(index) != Phase::Main || step.on_resume == OnResume::Rerun,
        };
        let steps: Vec<StepSeed> = job.steps.iter().enumerate().map(seed).collect();
        let snapshot =
            serde_json::to_string(&definition.snapshot()).map_err(|error| Fault::failed(error.to_string()))?;
        let Choices { allow_duplicate, from_start } = choices;
        admit(&Resumption { actor: self.actor, snapshot: &snapshot, steps: &steps, allow_duplicate, from_start })
    }

    /// `params` are those of a request, which may hold a secret that the store's copy lacks.
    pub(crate) fn act_on(
        &self,
        admission: Admission,
        definition: &Definition,
        params: Option<&Params>,
        choices: Choices,
        stop: &Stop,
    ) -> Result<Start> {
        let refuse = |run: &Run, exit_code, message: String, hint: Option<String>| {
            Ok(Start {
                run: run.id,
                refusal: Some(Refusal { exit_code, message: format!("run {} of {} {message}", run.id, run.job), hint }),
            })
        };
        match admission {
            Admission::Started(attempt) => {
                let mut run = self.store.run(attempt.run)?;
                run.params = params.cloned().unwrap_or(run.params);
                let choices = Choices {
                    allow_duplicate: choices.allow_duplicate || run.allow_duplicate && !choices.from_start,
                    ..choices
                };
                drive::drive(self, definition, &run, attempt, choices, stop)
                    .map(|()| Start { run: run.id, refusal: None })
            }
            Admission::Live(run) => {
                let owner = run.owner.as_ref().map(ToString::to_string).unwrap_or_default();
                refuse(
                    &run,
                    EXIT_BLOCKED,
                    format!("is being worked on by {owner}"),
                    Some(format!("wait for it, or `dayend stop {}`", run.id)),
                )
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
                let hint = params.map(|_| "add --again to run it once more".to_owned());
                refuse(
                    &run,
                    EXIT_DONE_ALREADY,
                    format!("for {} is already done ({})", run.business_date, run.state.word()),
                    hint,
                )
            }
            Admission::InDoubt(run, steps) => {
                let labels: Vec<String> = steps.iter().take(5).map(|step| step.label()).collect();
                let still = if self.orphans(&run)?.is_empty() { "" } else { "; its command is still running" };
                let message =
                    format!("waits for a person: {} was interrupted, and is in doubt{still}", labels.join(", "));
                let hint = format!(
                    "find out whether it did its work. If so, `dayend mark-ok {0} {1}` and resume; if not, `dayend \
                     rerun {0} {1}`",
                    run.id, labels[0]
                );
                refuse(&run, EXIT_BLOCKED, message, Some(hint))
            }
        }
    }
}
