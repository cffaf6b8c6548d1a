//! Does what one claim asks, whatever the kind of step. A new kind is one more arm of `dispatch`, and of `abandon`.

mod abandon;
mod child;
mod command;
mod items;
mod kubernetes;
mod messages;
mod outside;
mod pace;
mod records;
mod task;
pub(crate) mod unrecorded;
mod wait;

use dayend_command::Secrets;
use dayend_pipeline::{Choices, Context, LiveRate, Share, StoreAccess};
use dayend_port::Stop;
use dayend_project::{Definition, Kind, Phase, Step};
use dayend_record::{Fault, FaultKind, Result};
use dayend_rules::Variables;
use dayend_store::{Claim, Ending, LogLevel, Run, StepState, in_doubt_hint};

use self::records::Bookkeeper;
use crate::Engine;
use crate::advance::{EXIT_BLOCKED, EXIT_CLEAN, EXIT_DEFINITION, EXIT_FAILED, EXIT_STOPPED, failure};
use crate::dispatch::{Assignment, Finish};
use crate::library::is_repeatable;
use crate::original::{Original, advice_on_missing_copy};
use crate::orphans::token_of;
use crate::scope::{Item, JobScope, explain_withheld};

pub(crate) struct Execution<'e> {
    engine: &'e Engine<'e>,
    definition: &'e Definition,
    run: &'e Run,
    claim: &'e Claim,
    /// The step's place in the job.
    index: usize,
    variables: Variables,
    choices: Choices,
    stop: Stop,
    controls: Controls,
}

/// How a worker steers an execution. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Controls {
    pub stop: Stop,
    /// Let go of work that is being done elsewhere, for another worker to adopt.
    pub leave: Stop,
    pub rate: LiveRate,
    /// The work is to be done in a pod, and this is not that pod.
    pub is_remote: bool,
}

impl<'e> Execution<'e> {
    fn new(
        engine: &'e Engine<'e>,
        definition: &'e Definition,
        run: &'e Run,
        claim: &'e Claim,
        controls: Controls,
    ) -> Result<Execution<'e>> {
        let index = definition.job.steps.get_index_of(&claim.step.name);
        let index = index.ok_or_else(|| Fault::failed(format!("the job has no step `{}`", claim.step.name)))?;
        let scope = JobScope::new(definition, Some((&run.params, run.business_date)))?;
        let mut steps = scope.reads_steps(index).then(|| engine.store.steps(run.id)).transpose()?;
        steps.iter_mut().for_each(|steps| steps.retain(|step| definition.job.steps.contains_key(&step.name)));
        let variables = scope.for_step(index, steps.as_deref().filter(|it| it.len() == definition.job.steps.len()));
        // Leave to start a half-done load again is used up by the step's first try.
        let from_start = run.from_start && !claim.step.was_claimed_in(claim.attempt);
        let allow_duplicate = run.attempt_allows_duplicate || run.allow_duplicate && !run.from_start;
        let (choices, stop) = (Choices { allow_duplicate, from_start }, controls.stop.clone());
        Ok(Execution { engine, definition, run, claim, index, variables, choices, stop, controls })
    }

    fn step(&self) -> &Step {
        &self.definition.job.steps[self.index]
    }

    pub fn run(engine: &'e Engine<'e>, Assignment { claim, run, job }: &'e Assignment, controls: Controls) -> Finish {
        match Execution::new(engine, &job.definition, run, claim, controls) {
            Ok(mut it) => it.carry_out().unwrap_or_else(|fault| Finish::Ended(it.ending_for(fault))),
            Err(fault) => Finish::Ended(failure(fault, EXIT_FAILED)),
        }
    }

    fn carry_out(&mut self) -> Result<Finish> {
        if self.has_nothing_to_correct()? {
            self.say(LogLevel::Info, "skipped: it has no rejects to correct");
            return Ok(Finish::Ended(Ending::of(StepState::Skipped, None)));
        }
        if self.definition.lacks_secret(self.index) {
            let fault = Fault::definition(
                "a secret is written out in this step, so it is not in the store, nor in a file here",
            );
            return Err(fault.hint("write it as ${env.NAME}, and resume"));
        }
        let moves_files = self.step().is_command() || self.step().transfer.is_some();
        let original = if moves_files { Original::of(self.engine.store, self.run)? } else { None };
        let finish = match &self.step().for_each {
            Some(for_each) if self.claim.step.part == 0 => self.list_items(for_each).map(Finish::Items),
            _ => self.set_item().and_then(|()| self.dispatch()),
        };
        // The work is done, and must be recorded whatever becomes of this.
        match original.map_or(Ok(None), |original| original.follow_copy(self.engine.store)) {
            Ok(said) => said.iter().for_each(|text| self.say(LogLevel::Info, text)),
            Err(fault) => self.say(LogLevel::Warning, &fault.to_string()),
        }
        finish
    }

    /// Such a step did all its work in the run that is being corrected. But nobody has approved the corrections.
    fn has_nothing_to_correct(&self) -> Result<bool> {
        let is_main = self.definition.job.phase(self.index) == Phase::Main;
        let corrected = self.run.corrects.filter(|_| is_main && self.step().task.is_none());
        corrected
            .map_or(Ok(false), |run| Ok(!self.engine.store.steps_with_rejects(run)?.contains(&self.claim.step.name)))
    }

    fn dispatch(&self) -> Result<Finish> {
        let ending = match self.step().kind()? {
            _ if self.controls.is_remote => return self.on_kubernetes(),
            Kind::Records => return self.records(),
            Kind::Sql(sql) => {
                let output = self.with_context(|context| dayend_pipeline::run_sql(sql, &self.key(), context))?;
                Ok(Ending { output, ..succeeded(String::new()) })
            }
            Kind::Command => self.command(),
            Kind::Http(http) => self.http(http),
            Kind::Transfer(transfer) => self.transfer(transfer),
            Kind::Task(task) => self.ask_people(task),
            Kind::Job(name) => self.child(name),
            Kind::Wait(wait) => self.wait(wait),
            Kind::Publish(publish) => self.publish(publish),
        };
        ending.map(Finish::Ended)
    }

    fn item(&self) -> Result<Option<Item>> {
        self.claim
            .step
            .item
            .as_deref()
            .map(serde_json::from_str)
            .transpose()
            .map_err(|error| Fault::failed(format!("a stored item is damaged: {error}")))
    }

    fn set_item(&mut self) -> Result<()> {
        self.item()?.map_or(Ok(()), |item| item.set(&mut self.variables))
    }

    fn token(&self) -> String {
        token_of(self.run, &self.claim.step)
    }

    /// Names the work that must be done once: a rerun asks for it anew.
    fn key(&self) -> String {
        blake3::hash(format!("{}/{}", self.token(), self.claim.step.round).as_bytes()).to_hex()[..32].to_owned()
    }

    fn say(&self, level: LogLevel, text: &str) {
        self.engine.say(self.run, &self.claim.step.label(), level, text);
    }

    fn with_context<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        work(&self.context(&Bookkeeper::new(self)))
    }

    fn context<'c>(&'c self, observer: &'c Bookkeeper) -> Context<'c> {
        let share = self.share();
        let own = if let Share::Part(part) = share { format!("{}-{part}", self.key()) } else { self.key() };
        let work_folder = self.engine.work_folder.join(&self.run.uuid).join(own);
        let replaced_folder = self.engine.work_folder.with_extension("replaced");
        Context {
            definition: self.definition,
            step_name: &self.claim.step.name,
            variables: self.variables.clone(),
            business_date: self.run.business_date,
            takes_any_date: self.definition.job.is_one_load() && !self.run.has_a_chosen_date(),
            choices: self.choices,
            corrects: None,
            connect: self.engine.connect,
            store: Some(StoreAccess { url: self.engine.store.url(), work_folder, replaced_folder }),
            earlier_load: self.claim.step.load.clone(),
            load_before_rerun: self.claim.step.prior_load.clone(),
            run_began: self.run.started,
            label: format!("run {} of {}, step {}", self.run.id, self.run.job, self.claim.step.label()),
            token: self.token(),
            env: self.environment(),
            stop: self.stop.clone(),
            observer,
            share,
            takes_over: self.run.served && self.claim.step.fence > 1 || self.claim.fence.is_none(),
            rate: self.controls.rate.clone(),
        }
    }

    /// Partitions go to workers or pods of their own where there can be more than one machine.
    fn share(&self) -> Share {
        let (step, row) = (self.step(), &self.claim.step);
        let can_spread = self.run.served && self.engine.store.is_shared() || step.kubernetes.is_some();
        match row.part {
            _ if step.for_each.is_some() || step.partitions.is_none() || !can_spread => Share::Whole,
            0 if row.is_split() => Share::Close,
            0 => Share::Plan,
            part => Share::Part(part as usize - 1),
        }
    }

    /// What a step's processes learn of their run.
    fn environment(&self) -> Vec<(String, String)> {
        let variable = |prefix: &str, name: &str| {
            format!("{prefix}_{name}").trim_end_matches('_').to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_")
        };
        // A resume may have a definition with a parameter that the run began without.
        let value = |name, param: &dayend_project::Param| self.run.params.get(name).or(param.default.as_ref()).cloned();
        let declared = self.definition.job.params.iter();
        let mut env: Vec<(String, String)> =
            declared.filter_map(|(name, param)| Some((variable("DAYEND_PARAM", name), value(name, param)?))).collect();
        let item = self.item().ok().flatten().into_iter().flat_map(|item| item.0);
        env.extend(item.map(|(name, _, text)| (variable("DAYEND_ITEM", &name), text.unwrap_or_default())));
        env.push((dayend_pipeline::DATE_VARIABLE.to_owned(), self.run.business_date.to_string()));
        env.push(("DAYEND_RUN".to_owned(), self.run.id.to_string()));
        // So that the step's own `dayend submit` finds the server that runs it.
        env.extend(self.run.served.then(|| ("DAYEND_STORE".to_owned(), self.engine.store.url().to_owned())));
        env
    }

    fn secrets(&self) -> Result<Secrets> {
        self.with_context(|context| Ok(context.secrets()))
    }

    fn ending_for(&self, fault: Fault) -> Ending {
        let mut fault = explain_withheld(fault);
        fault.hint = fault.hint.take().or_else(|| advice_on_missing_copy(self.engine.store, self.run, &fault));
        let mask = |text: String| self.secrets().map_or(text.clone(), |secrets| secrets.mask(&text));
        let fault = Fault { message: mask(fault.message), hint: fault.hint.map(mask), ..fault };
        match fault.kind {
            FaultKind::Definition => {
                let placed = self.definition.place_in_step(self.index, &fault);
                let message = format!("{}:{}: {}", placed.file, placed.line, placed.message);
                failure(
                    Fault { message: if self.definition.path.is_some() { message } else { placed.message }, ..fault },
                    EXIT_DEFINITION,
                )
            }
            FaultKind::Blocked => Ending { state: StepState::Blocked, ..failure(fault, EXIT_BLOCKED) },
            // A command or a request that ends so has not begun.
            FaultKind::Stopped if self.step().transfer.is_none() => stopped(),
            // A statement that a stop has cancelled fails in the database's own words.
            _ if self.stop.is_requested() && !self.step().is_command() => self.interrupted(),
            _ => failure(fault, EXIT_FAILED),
        }
    }

    fn interrupted(&self) -> Ending {
        if is_repeatable(self.step(), self.definition) { stopped() } else { self.in_doubt("it was stopped half way") }
    }

    fn in_doubt(&self, why: &str) -> Ending {
        let hint = in_doubt_hint(self.run.id, &self.claim.step.label());
        Ending {
            state: StepState::InDoubt,
            ..failure(Fault::blocked(format!("in doubt: {why}")).hint(hint), EXIT_BLOCKED)
        }
    }
}

fn stopped() -> Ending {
    Ending { state: StepState::Stopped, ..failure(Fault::stopped(), EXIT_STOPPED) }
}

fn succeeded(output: String) -> Ending {
    Ending { output: Some(output), ..Ending::of(StepState::Succeeded, Some(EXIT_CLEAN)) }
}
