//! What a step is given, and what it reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dayend_command::{Launch, Secrets};
use dayend_port::{Connect, Stop};
use dayend_project::Definition;
use dayend_record::{Counts, Fault, Reject, Result, Schema, Type, Value};
use dayend_rules::{Scope, Template, Variables};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;

/// Where a step's processes find the business date.
pub const DATE_VARIABLE: &str = "DAYEND_BUSINESS_DATE";

#[derive(Clone)]
pub struct Context<'c> {
    pub definition: &'c Definition,
    pub step_name: &'c str,
    pub variables: Variables,
    pub business_date: Date,
    /// Nobody chose that date and no other step goes by it, so a load of another date may be finished on its own.
    pub takes_any_date: bool,
    pub choices: Choices,
    /// For an input of corrected rejects. Its controls are waived.
    pub corrects: Option<&'c Corrected>,
    pub connect: &'c Connect,
    /// `None` when nothing is recorded, which only printing allows.
    pub store: Option<StoreAccess<'c>>,
    /// The load that an earlier attempt of this step worked on.
    pub earlier_load: Option<String>,
    /// The one that it had made when a person asked for it again.
    pub load_before_rerun: Option<String>,
    pub run_began: Timestamp,
    /// Names the run and the step in the target's ledger, for whoever finds the load there later.
    pub label: String,
    /// Marks the step's processes, in any attempt. It is the same in every [`Share`], and tells the step's loads
    /// from those of other runs.
    pub token: String,
    /// What those processes learn of their run.
    pub env: Vec<(String, String)>,
    pub stop: Stop,
    pub observer: &'c dyn Observer,
    pub share: Share,
    /// The store has ruled that whoever did this step, or this partition, before has lost it, though that process may
    /// still be alive.
    pub takes_over: bool,
    pub rate: LiveRate,
}

/// How much of a step one call does. Each stage may be repeated, and the later ones need `earlier_load`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Share {
    #[default]
    Whole,
    /// Settles the load and gives [`Outcome::Split`], or does the whole step if it cannot be spread.
    Plan,
    /// One partition, counted from 0. It reports only its own counts and rejects.
    Part(usize),
    /// Ends a load whose partitions are all finished, and gives their total.
    Close,
}

/// An operator's records a second, in place of a running step's own `rate`. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct LiveRate(Arc<AtomicU64>);

impl LiveRate {
    /// `None` goes back to the step's own. The least is one record a second.
    pub fn set(&self, rate: Option<u64>) {
        self.0.store(rate.map_or(0, |rate| rate.max(1)), Ordering::Relaxed);
    }

    pub fn get(&self) -> Option<u64> {
        Some(self.0.load(Ordering::Relaxed)).filter(|rate| *rate > 0)
    }
}

/// The rejects that an input corrects.
#[derive(Clone, Debug)]
pub struct Corrected {
    /// For each, the headers that it could see.
    pub carried: Vec<String>,
    /// How many are not corrected yet.
    pub left: u64,
}

/// What a step needs of the store: a file has no database of its own to keep its ledger in.
#[derive(Clone)]
pub struct StoreAccess<'s> {
    pub url: &'s str,
    /// This step's own, kept between attempts. It may not exist yet.
    pub work_folder: PathBuf,
    /// For the files that outputs replace. All steps share it, and it may not exist yet.
    pub replaced_folder: PathBuf,
}

/// What a person has chosen for this attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    pub allow_duplicate: bool,
    pub from_start: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        counts: Counts,
        /// Something was noted that a person should see, beside any rejects.
        warned: bool,
        /// The files that it wrote, a line each.
        output: String,
    },
    /// Says which earlier load it was.
    Duplicate(String),
    /// The load is planned in this many partitions, which are yet to be run.
    Split(usize),
}

impl Outcome {
    pub(crate) fn done(counts: Counts) -> Outcome {
        Outcome::Done { counts, warned: false, output: String::new() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Committed or not.
    pub counts: Counts,
    /// From 0 to 1, where the input's size is known.
    pub fraction: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Note,
    Warning,
    /// What a user's program printed.
    Output,
}

/// Follows a step, to show it and to keep a copy of its books. An error fails the step.
pub trait Observer: Sync {
    fn say(&self, tone: Tone, text: &str);

    /// The step works on this load.
    /// It must fail for an attempt that has lost its step: that keeps such an attempt from taking the load back.
    fn load_found(&self, _id: &str) -> Result<()> {
        Ok(())
    }

    /// The same for another's load that the step may never work on, which only abandoning the step should reach.
    fn load_met(&self, _id: &str) -> Result<()> {
        Ok(())
    }

    /// Reading starts from these committed counts. Rejects that were reported before are void, and come again.
    /// `surround` goes before and after the rejects' raw bytes.
    fn began(&self, _counts: Counts, _surround: (&[u8], &[u8])) -> Result<()> {
        Ok(())
    }

    fn progressed(&self, _progress: Progress) {}

    fn committed(&self, _counts: Counts) -> Result<()> {
        Ok(())
    }

    /// What one of a load's partitions has committed, before the sum is told.
    fn partition_committed(&self, _part: usize, _progress: Progress, _is_done: bool) {}

    /// Those that a failure rolled back are reported too, since they are what must be fixed.
    fn rejected(&self, _rejects: &[Reject]) -> Result<()> {
        Ok(())
    }
}

impl<'c> Context<'c> {
    /// For work outside any run, which has no store, no variables and no earlier attempt.
    pub fn unrecorded(
        definition: &'c Definition,
        business_date: Date,
        connect: &'c Connect,
        observer: &'c dyn Observer,
    ) -> Context<'c> {
        Context {
            definition,
            step_name: &definition.name,
            variables: Variables::default(),
            business_date,
            takes_any_date: false,
            choices: Choices::default(),
            corrects: None,
            connect,
            store: None,
            earlier_load: None,
            load_before_rerun: None,
            run_began: Timestamp::now(),
            label: String::new(),
            token: format!("unrecorded/{}", uuid::Uuid::new_v4()),
            env: Vec::new(),
            stop: Stop::default(),
            observer,
            share: Share::Whole,
            takes_over: false,
            rate: LiveRate::default(),
        }
    }

    pub(crate) fn note(&self, text: &str) {
        self.observer.say(Tone::Note, text);
    }

    pub(crate) fn warn(&self, text: &str) {
        self.observer.say(Tone::Warning, text);
    }

    fn template(&self, text: &str) -> Result<Template> {
        Template::compile_with(
            text,
            &Scope { schema: &Schema::default(), variables: &self.variables, qualified_only: &[], zone: self.zone() },
        )
    }

    pub fn render(&self, template: &str) -> Result<String> {
        self.template(template)?.render()
    }

    pub fn render_url(&self, template: &str, escape: &dyn Fn(&str) -> String) -> Result<String> {
        self.template(template)?.render_escaping(escape)
    }

    /// Relative to the project's folder, or a lone job's.
    pub fn path(&self, template: &str) -> Result<PathBuf> {
        Ok(self.definition.folder.join(self.render(template)?).components().collect())
    }

    /// Each argument is filled in on its own, so that a value is never split.
    pub fn launch(&self, arguments: &[String], env: &IndexMap<String, String>) -> Result<Launch> {
        let own = env.iter().map(|(name, text)| Ok((name.clone(), self.render(text)?)));
        Ok(Launch {
            arguments: arguments.iter().map(|argument| self.render(argument)).collect::<Result<_>>()?,
            folder: self.definition.folder.clone(),
            env: self.env.iter().cloned().map(Ok).chain(own).collect::<Result<_>>()?,
            token: self.token.clone(),
        })
    }

    /// What must not reach a log: the secrets in the environment, in the connections, and among the step's own values.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::from_environment();
        self.definition
            .settings
            .connections
            .values()
            .flat_map(|url| self.render(url))
            .for_each(|url| secrets.add_url(&url));
        self.env.iter().for_each(|(name, value)| secrets.add_named(name, value));
        let own = self.definition.job.steps.get(self.step_name).into_iter().flat_map(|step| &step.env);
        own.for_each(|(name, text)| secrets.add_named(name, &self.render(text).unwrap_or_default()));
        let step = self.definition.job.steps.get(self.step_name);
        for text in step.into_iter().flat_map(|step| step.run.iter().flatten().chain(&step.shell)) {
            text.split(|c: char| c.is_whitespace() || "'\"".contains(c)).for_each(|word| secrets.add_url(word));
        }
        secrets
    }

    /// A log for another thread, and the lines that it has gathered.
    pub(crate) fn output_log() -> (Arc<impl Fn(&str) + Send + Sync + use<>>, std::sync::mpsc::Receiver<String>) {
        let (sender, lines) = std::sync::mpsc::channel();
        (Arc::new(move |line: &str| drop(sender.send(line.to_owned()))), lines)
    }

    pub(crate) fn store(&self) -> Result<&StoreAccess<'_>> {
        self.store.as_ref().ok_or_else(|| Fault::definition("this needs the store, and printing records nothing"))
    }

    /// Whether the step has worked on this load, in an earlier attempt or before a rerun.
    pub(crate) fn has_had(&self, load: &str) -> bool {
        self.earlier_load.iter().chain(&self.load_before_rerun).any(|own| own == load)
    }

    /// Records a load that stands in the step's way.
    pub(crate) fn met_load(&self, id: &str) -> Result<()> {
        if self.has_had(id) { self.observer.load_found(id) } else { self.observer.load_met(id) }
    }

    pub(crate) fn work_folder(&self) -> Result<&Path> {
        let folder = &self.store()?.work_folder;
        std::fs::create_dir_all(folder).map_err(|error| Fault::from(error).context(folder.display()))?;
        Ok(folder)
    }

    /// A partition's program has a mark of its own, so that ending it spares those of the others.
    pub(crate) fn token_of(&self, share: Share) -> String {
        if let Share::Part(part) = share { format!("{}/part {part}", self.token) } else { self.token.clone() }
    }

    pub(crate) fn zone(&self) -> Option<&str> {
        self.definition.settings.zone.as_deref()
    }

    /// A load keeps the business date that it began with, so that its rows agree.
    pub(crate) fn on_date(&self, date: Date) -> Self {
        let mut context = Context { business_date: date, ..self.clone() };
        context.variables.set("business_date", Type::Date, Value::Date(date));
        context.env.iter_mut().filter(|(name, _)| name == DATE_VARIABLE).for_each(|(_, text)| *text = date.to_string());
        context
    }
}
