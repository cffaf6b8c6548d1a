//! What a step is given, and what it reports.

use std::path::{Path, PathBuf};

use dayend_port::{Connect, Database, Stop, url};
use dayend_project::Definition;
use dayend_record::{Counts, Fault, Reject, Result, Schema, Type, Value};
use dayend_rules::{Scope, Template, Variables};
use jiff::civil::Date;

use crate::retry::Retry;

#[derive(Clone)]
pub struct Context<'c> {
    pub definition: &'c Definition,
    pub variables: Variables,
    pub business_date: Date,
    pub choices: Choices,
    /// For an input of corrected rejects: the headers that each reject could see. Its controls are waived.
    pub corrects: Option<&'c [String]>,
    pub connect: &'c Connect,
    /// `None` when nothing is recorded, which only printing allows.
    pub store: Option<StoreAccess<'c>>,
    /// The load that an earlier attempt of this step worked on.
    pub earlier_load: Option<String>,
    /// Names the run and the step in the target's ledger, for whoever finds the load there later.
    pub label: String,
    pub stop: Stop,
    pub observer: &'c dyn Observer,
}

/// What a step needs of the store: a file has no database of its own to keep its ledger in.
#[derive(Clone)]
pub struct StoreAccess<'s> {
    pub url: &'s str,
    /// This step's own, kept between attempts. It may not exist yet.
    pub work_folder: PathBuf,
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
    },
    /// Says which earlier load it was.
    Duplicate(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Committed or not.
    pub counts: Counts,
    /// From 0 to 1, where the input's size is known.
    pub fraction: Option<f64>,
}

/// Follows a step, to show it and to keep a copy of its books. An error fails the step.
pub trait Observer: Sync {
    fn note(&self, text: &str) -> Result<()>;

    fn warn(&self, text: &str) -> Result<()>;

    /// The step concerns this load. It may yet turn out to be blocked by it.
    fn load_found(&self, id: &str) -> Result<()>;

    /// Reading starts from these committed counts. Rejects that were reported before are void, and come again.
    /// `surround` goes before and after the rejects' raw bytes.
    fn began(&self, counts: Counts, surround: (&[u8], &[u8])) -> Result<()>;

    fn progressed(&self, progress: Progress);

    fn committed(&self, counts: Counts) -> Result<()>;

    /// In order. Those that a failure rolled back are reported too, since they are what must be fixed.
    fn rejected(&self, rejects: &[Reject]) -> Result<()>;
}

impl Context<'_> {
    pub fn render(&self, template: &str) -> Result<String> {
        let scope =
            Scope { schema: &Schema::default(), variables: &self.variables, qualified_only: &[], zone: self.zone() };
        Template::compile_with(template, &scope)?.render()
    }

    /// Relative to the project's folder, or a lone job's.
    pub fn path(&self, template: &str) -> Result<PathBuf> {
        Ok(self.definition.folder.join(self.render(template)?).components().collect())
    }

    /// The URL that a `db:` key means. It may hold a password.
    pub fn url(&self, db: &str) -> Result<String> {
        let written = self.render(db)?;
        // A URL that came from a parameter or the environment is a value, and is not filled in again.
        let url = match self.definition.settings.connection(&written)? {
            named if url::dialect_of(&written).is_none() => self.render(named)?,
            url => url.to_owned(),
        };
        Ok(url::anchored(&url, &self.definition.folder))
    }

    pub fn open_database(&self, db: &str) -> Result<Box<dyn Database>> {
        let url = self.url(db).map_err(|fault| fault.under(&["db"]))?;
        Retry::brief().until_ok(self, || (self.connect)(&url))
    }

    pub(crate) fn store(&self) -> Result<&StoreAccess<'_>> {
        self.store.as_ref().ok_or_else(|| Fault::definition("this needs the store, and printing records nothing"))
    }

    pub(crate) fn work_folder(&self) -> Result<&Path> {
        let folder = &self.store()?.work_folder;
        std::fs::create_dir_all(folder).map_err(|error| Fault::from(error).context(folder.display()))?;
        Ok(folder)
    }

    pub(crate) fn zone(&self) -> Option<&str> {
        self.definition.settings.zone.as_deref()
    }

    /// A load keeps the business date that it began with, so that its rows agree.
    pub(crate) fn on_date(&self, date: Date) -> Self {
        let mut context = Context { business_date: date, ..self.clone() };
        context.variables.set("business_date", Type::Date, Value::Date(date));
        context
    }
}
