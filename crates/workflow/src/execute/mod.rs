//! Does what one claim asks, whatever the kind of step. A new kind is one more arm of `Execution::dispatch`.

mod child;
mod command;
mod items;
mod outside;
pub(crate) mod records;
mod wait;

use dayend_command::Secrets;
use dayend_pipeline::{Choices, Context, StoreAccess};
use dayend_port::Stop;
use dayend_project::{Definition, Kind, Phase, Step};
use dayend_record::{Fault, FaultKind, Result};
use dayend_rules::Variables;
use dayend_store::{Attempt, Claim, Ending, LogLevel, Run, StepState};

use self::records::Bookkeeper;
use crate::Engine;
use crate::advance::{EXIT_BLOCKED, EXIT_CLEAN, EXIT_DEFINITION, EXIT_FAILED, EXIT_STOPPED, failure};
use crate::scope::{Item, JobScope, explain_withheld};

pub(crate) struct Execution<'e> {
    pub engine: &'e Engine<'e>,
    pub definition: &'e Definition,
    pub run: &'e Run,
    pub claim: &'e Claim,
    /// The step's place in the job.
    pub index: usize,
    pub variables: Variables,
    pub choices: Choices,
    pub stop: Stop,
}

pub(crate) enum Finish {
    Ended(Ending),
    /// A `for_each` step's items; `None` if an earlier attempt listed them.
    Items(Option<Vec<String>>),
}

/// Whether running the step again after an interruption is sure to do no harm.
pub(crate) fn is_repeatable(step: &Step, definition: &Definition) -> bool {
    let is_connection = |name: &str| definition.settings.connections.contains_key(name);
    let is_risky = step.is_command()
        || step.http.as_ref().is_some_and(|http| !http.is_safe_to_repeat())
        || step.transfer.as_ref().is_some_and(|transfer| transfer.is_upload(&is_connection));
    step.repeatable || !is_risky
}

/// Names a step or an item among all others, in any attempt. Its processes carry it.
pub(crate) fn token_of(run: &Run, step: &dayend_store::Step) -> String {
    format!("{}/{}/{}", run.uuid, step.name, step.part)
}

/// Says how many records the run's half-done loads leave written.
pub(crate) fn abandon(engine: &Engine, definition: &Definition, run: &Run) -> Result<u64> {
    let scope = JobScope::new(definition, Some((&run.params, run.business_date)))?;
    let rows = engine.store.steps(run.id)?;
    let in_order: Option<Vec<_>> =
        definition.job.steps.keys().map(|name| rows.iter().find(|row| row.name == *name).cloned()).collect();
    let mut left = 0;
    for row in rows.iter().filter(|row| row.started.is_some() && !row.state.is_through()) {
        let Some(index) = definition.job.steps.get_index_of(&row.name) else { continue };
        let items = engine.store.items(run.id, &row.name)?;
        for step in std::iter::once(row).chain(&items).filter(|step| step.started.is_some() && !step.state.is_through())
        {
            let claim = &Claim { attempt: Attempt { run: run.id, number: run.attempt }, step: step.clone() };
            let variables = scope.for_step(index, in_order.as_deref());
            let mut execution = Execution {
                engine,
                definition,
                run,
                claim,
                index,
                variables,
                choices: Choices::default(),
                stop: Stop::default(),
            };
            execution.set_item()?;
            left += execution.abandon()?;
        }
    }
    Ok(left)
}

impl Execution<'_> {
    fn step(&self) -> &Step {
        &self.definition.job.steps[self.index]
    }

    pub fn run(mut self) -> Finish {
        self.carry_out().unwrap_or_else(|fault| Finish::Ended(self.ending_for(fault)))
    }

    fn carry_out(&mut self) -> Result<Finish> {
        if self.has_nothing_to_correct()? {
            self.say(LogLevel::Info, "skipped: it has no rejects to correct");
            return Ok(Finish::Ended(Ending::of(StepState::Skipped, None)));
        }
        match &self.step().for_each {
            Some(for_each) if self.claim.step.part == 0 => self.list_items(for_each).map(Finish::Items),
            _ => self.set_item().and_then(|()| self.dispatch()).map(Finish::Ended),
        }
    }

    /// Such a step did all its work in the run that is being corrected.
    fn has_nothing_to_correct(&self) -> Result<bool> {
        let corrected = self.run.corrects.filter(|_| self.definition.job.phase(self.index) == Phase::Main);
        corrected
            .map_or(Ok(false), |run| Ok(!self.engine.store.steps_with_rejects(run)?.contains(&self.claim.step.name)))
    }

    fn dispatch(&self) -> Result<Ending> {
        match self.step().kind()? {
            Kind::Records => self.records(),
            Kind::Sql(sql) => {
                let output = self.with_context(|context| dayend_pipeline::run_sql(sql, &self.key(), context))?;
                Ok(Ending { output, ..succeeded(String::new()) })
            }
            Kind::Command => self.command(),
            Kind::Http(http) => self.http(http),
            Kind::Transfer(transfer) => self.transfer(transfer),
            Kind::Job(name) => self.child(name),
            Kind::Wait(wait) => self.wait(wait),
        }
    }

    fn abandon(&self) -> Result<u64> {
        if self.step().is_command() || self.step().program.is_some() {
            dayend_command::end_tree(&self.token())?;
        }
        match self.step().kind()? {
            Kind::Records => self.with_context(|context| dayend_pipeline::abandon(self.step(), context)),
            Kind::Job(_) => self.abandon_child(),
            _ => Ok(0),
        }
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
        self.engine.say(self.run.id, &self.claim.step.label(), level, text);
    }

    fn with_context<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        work(&self.context(&Bookkeeper::new(self)))
    }

    fn context<'c>(&'c self, observer: &'c Bookkeeper) -> Context<'c> {
        let work_folder = self.engine.work_folder.join(&self.run.uuid).join(self.key());
        Context {
            definition: self.definition,
            step_name: &self.claim.step.name,
            variables: self.variables.clone(),
            business_date: self.run.business_date,
            choices: self.choices,
            corrects: None,
            connect: self.engine.connect,
            store: Some(StoreAccess { url: self.engine.store.url(), work_folder }),
            earlier_load: self.claim.step.load.clone(),
            load_before_rerun: self.claim.step.prior_load.clone(),
            label: format!("run {} of {}, step {}", self.run.id, self.run.job, self.claim.step.label()),
            token: self.token(),
            env: self.environment(),
            stop: self.stop.clone(),
            observer,
        }
    }

    /// What a step's processes learn of their run.
    fn environment(&self) -> Vec<(String, String)> {
        let variable = |prefix: &str, name: &str| {
            format!("{prefix}_{name}").trim_end_matches('_').to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_")
        };
        let declared = self.run.params.iter().filter(|(name, _)| self.definition.job.params.contains_key(*name));
        let mut env: Vec<(String, String)> =
            declared.map(|(name, value)| (variable("DAYEND_PARAM", name), value.clone())).collect();
        let item = self.item().ok().flatten().into_iter().flat_map(|item| item.0);
        env.extend(item.map(|(name, _, text)| (variable("DAYEND_ITEM", &name), text.unwrap_or_default())));
        env.push(("DAYEND_BUSINESS_DATE".to_owned(), self.run.business_date.to_string()));
        env.push(("DAYEND_RUN".to_owned(), self.run.id.to_string()));
        env
    }

    fn secrets(&self) -> Result<Secrets> {
        self.with_context(|context| Ok(context.secrets()))
    }

    fn ending_for(&self, fault: Fault) -> Ending {
        let fault = explain_withheld(fault);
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
        let hint = format!(
            "find out whether it did its work. If so, `dayend mark-ok {0} {1}` and resume; if not, `dayend \
             rerun {0} {1}`",
            self.run.id,
            self.claim.step.label()
        );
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
