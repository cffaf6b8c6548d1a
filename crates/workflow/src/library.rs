//! The definitions that a process works with: the project's current version, and those that runs began with.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use dayend_calendar::BusinessDay;
use dayend_project::{
    Calendars, Definition, Diagnostic, Document, Files, Kind, Listing, OnResume, Phase, SETTINGS_FILE, Settings,
    Snapshot, Surroundings, Timetable, job_name, read_calendar, restore_secrets,
};
use dayend_record::{Fault, Result, locked, names};
use dayend_store::{Entries, Params, Run, RunState, StepSeed, Store};

/// Parsed definitions are large, and parsing one again is quick.
const MOST_KEPT: usize = 256;

/// A definition, with what the store is told of it.
#[derive(Debug)]
pub struct Loaded {
    pub definition: Definition,
    pub snapshot: String,
    pub seeds: Vec<StepSeed>,
}

/// One version of the project.
#[derive(Debug)]
pub struct Catalog {
    /// 0 until one is published.
    pub version: i64,
    pub entries: Entries,
    pub project: Surroundings,
    pub day: BusinessDay,
    pub timetable: Timetable,
    /// Of the settings' file here, whose secrets can change without a new version.
    settings_changed: Option<SystemTime>,
}

/// What only this process knows of a run that it drives itself.
#[derive(Clone, Debug)]
pub(crate) struct Own {
    pub job: Arc<Loaded>,
    /// They may hold a secret that the store's copy lacks.
    pub params: Option<Params>,
    /// The steps that lead to a child, under which its own are shown.
    pub prefix: String,
}

#[derive(Debug, Default)]
pub struct Library {
    /// Where the project stands on this machine, if not where it was published from.
    folder: Option<PathBuf>,
    catalog: Mutex<Option<Arc<Catalog>>>,
    /// Held while a catalog is made, so that it is made once.
    loading: Mutex<()>,
    loaded: Mutex<HashMap<String, Arc<Loaded>>>,
    /// By the name of the request.
    own: Mutex<HashMap<String, Own>>,
}

impl Loaded {
    pub fn new(definition: Definition) -> Result<Arc<Loaded>> {
        let snapshot =
            serde_json::to_string(&definition.snapshot()).map_err(|error| Fault::failed(error.to_string()))?;
        Ok(Loaded::stored_as(definition, snapshot))
    }

    fn stored_as(definition: Definition, snapshot: String) -> Arc<Loaded> {
        let job = &definition.job;
        let seed = |(index, (name, step)): (usize, (&String, &dayend_project::Step))| StepSeed {
            name: name.clone(),
            fingerprint: blake3::hash(definition.work_of(index).as_bytes()).to_string(),
            has_counts: step.read.is_some(),
            has_items: step.for_each.is_some(),
            repeatable: is_repeatable(step, &definition),
            every_attempt: job.phase(index) != Phase::Main || step.on_resume == OnResume::Rerun,
            labels: job.policy.labels.iter().chain(&step.labels).cloned().collect(),
            task_terms: crate::task::terms(&definition, index),
        };
        let seeds = job.steps.iter().enumerate().map(seed).collect();
        Arc::new(Loaded { definition, snapshot, seeds })
    }
}

/// Whether running the step again after an interruption is sure to do no harm.
pub(crate) fn is_repeatable(step: &dayend_project::Step, definition: &Definition) -> bool {
    let is_connection = |name: &str| definition.settings.connections.contains_key(name);
    let is_harmless = |kind| match kind {
        Kind::Command => false,
        Kind::Http(http) => http.is_safe_to_repeat(),
        Kind::Transfer(transfer) => !transfer.is_upload(&is_connection),
        // What these have done is committed with it, in the target or the store.
        Kind::Records | Kind::Sql(_) | Kind::Publish(_) | Kind::Job(_) | Kind::Task(_) | Kind::Wait(_) => true,
    };
    step.repeatable || step.kind().is_ok_and(is_harmless)
}

/// A run at noon, with no date, is not the night's run.
pub fn is_extra(run: &Run, timetable: &Timetable) -> bool {
    !run.dated
        && timetable.jobs.get(&run.job).is_some_and(|it| it.is_started_by_server())
        && timetable.planned_start(&run.job, run.business_date).is_some()
}

pub fn parse_snapshot(body: &str) -> Result<Snapshot> {
    serde_json::from_str(body).map_err(|error| Fault::failed(format!("a stored definition is damaged: {error}")))
}

pub(crate) fn as_one_fault(mistakes: &[Diagnostic]) -> Fault {
    Fault::failed(mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}

fn definition_in(project: &Surroundings, body: &str) -> Result<Definition> {
    let (definition, mut mistakes) = Definition::from_snapshot_in(project, &parse_snapshot(body)?);
    // A resource or a queue that the settings have lost since is a reason to wait, not to fail.
    mistakes.retain(|mistake| !mistake.keys.first().is_some_and(|key| key == "uses" || key == "queue"));
    definition.filter(|_| mistakes.is_empty()).ok_or_else(|| as_one_fault(&mistakes))
}

fn in_folder<'e>(entries: &'e Entries, folder: &'e str) -> impl Iterator<Item = (&'e String, &'e String)> {
    entries.iter().filter(move |(name, _)| Path::new(name).parent() == Some(Path::new(folder)))
}

impl Catalog {
    /// Of a job in `jobs/`, or of one that a step names by its path.
    pub fn digest_of(&self, job: &str) -> Result<&str> {
        let by_path: PathBuf = Path::new(job).components().filter(|it| it.as_os_str() != ".").collect();
        let places = [format!("jobs/{job}.yaml"), format!("jobs/{job}.yml"), by_path.display().to_string()];
        let found = places.iter().filter(|place| *place != SETTINGS_FILE).find_map(|place| self.entries.get(place));
        found.map(String::as_str).ok_or_else(|| {
            let known = names::suggest(job, "jobs", self.timetable.jobs.keys().map(String::as_str));
            Fault::definition(format!("the server has no job `{job}`"))
                .hint(format!("{known} (it takes the sound files in jobs/; `dayend check` finds the others)"))
        })
    }

    /// Whether it lets the jobs that are after it go.
    pub fn stands_for_its_date(&self, run: &Run) -> bool {
        run.state == RunState::Succeeded && run.corrects.is_none() && !is_extra(run, &self.timetable)
    }

    pub fn listing(&self, job: &str) -> Result<&Arc<Listing>> {
        self.digest_of(job)?;
        self.timetable.jobs.get(job).ok_or_else(|| Fault::definition(format!("`{job}` is not the name of a sound job")))
    }
}

impl Library {
    pub fn new(folder: Option<PathBuf>) -> Library {
        Library { folder, ..Library::default() }
    }

    pub fn current(&self, store: &Store) -> Result<Arc<Catalog>> {
        self.catalog_at(store, store.tide()?.project)
    }

    /// That version, or a later one.
    pub fn catalog_at(&self, store: &Store, version: i64) -> Result<Arc<Catalog>> {
        let is_fresh = |catalog: &Arc<Catalog>| {
            catalog.version >= version && catalog.settings_changed == last_changed(&catalog.project.folder)
        };
        if let Some(catalog) = locked(&self.catalog).clone().filter(is_fresh) {
            return Ok(catalog);
        }
        let (_loading, before) = (locked(&self.loading), locked(&self.catalog).clone());
        if let Some(catalog) = before.clone().filter(is_fresh) {
            return Ok(catalog);
        }
        let version = version.max(before.as_ref().map_or(0, |it| it.version));
        let catalog = Arc::new(self.load(store, version, before.as_deref())?);
        *locked(&self.catalog) = Some(catalog.clone());
        self.forget_definitions();
        Ok(catalog)
    }

    /// For when a file has changed in no more than a secret.
    pub fn forget_definitions(&self) {
        locked(&self.loaded).clear();
    }

    fn load(&self, store: &Store, version: i64, before: Option<&Catalog>) -> Result<Catalog> {
        let entries = store.entries(version)?;
        let snapshot = |digest: &String| parse_snapshot(&store.snapshot(digest)?);
        let stored = entries.get(SETTINGS_FILE).map(snapshot).transpose()?;
        let published_from = stored.as_ref().map(|it| it.folder.clone()).filter(|folder| folder.is_dir());
        let folder = self.folder.clone().or(published_from).map_or_else(std::env::current_dir, Ok)?;
        let (settings_changed, file) = (last_changed(&folder), folder.join(SETTINGS_FILE));
        let (here, mistakes_here) = Settings::read(dayend_project::open_document(&file));
        let text = restore_secrets(&stored.map(|it| it.text).unwrap_or_default(), &file, &|text| here.conceal(text));
        let (settings, mistakes) = Settings::read(Document::parse(SETTINGS_FILE, &text));
        if !mistakes.is_empty() {
            return Err(as_one_fault(&mistakes).context(format!("version {version} of the project")));
        }
        // A broken file gives no secrets, and the alert about it may need them.
        let known = before
            .filter(|it| !mistakes_here.is_empty() && it.entries.get(SETTINGS_FILE) == entries.get(SETTINGS_FILE));
        let settings = known.map_or(Arc::new(settings), |known| known.project.settings.clone());
        let (day, project) = (settings.business_day()?, Surroundings { folder, settings });

        let is_shared = |name: &&String| *name == SETTINGS_FILE || name.starts_with("calendars/");
        let shared =
            |entries: &Entries| entries.keys().filter(is_shared).map(|it| entries[it].clone()).collect::<Vec<_>>();
        let before = before.filter(|before| shared(&before.entries) == shared(&entries));
        let mut calendars = before.map_or_else(Calendars::new, |it| it.timetable.calendars.clone());
        for (name, digest) in in_folder(&entries, "calendars").filter(|_| before.is_none()) {
            let Snapshot { name: own_name, text, files, .. } = snapshot(digest)?;
            match read_calendar(Document::parse(name, &text), &Files::new(&project.folder, files)) {
                Ok(calendar) => drop(calendars.insert(own_name, Arc::new(calendar))),
                Err(mistakes) => tracing::error!("{}", as_one_fault(&mistakes)),
            }
        }
        let mut jobs = BTreeMap::new();
        for (name, digest) in in_folder(&entries, "jobs") {
            let job = job_name(Path::new(name));
            let unchanged = before.filter(|it| it.entries.get(name) == Some(digest));
            let listing = match unchanged.and_then(|it| it.timetable.jobs.get(job)) {
                Some(listing) => Ok(listing.clone()),
                None => definition_in(&project, &store.snapshot(digest)?).and_then(|definition| {
                    Listing::of(&definition, &calendars).map(Arc::new).map_err(|mut faults| faults.swap_remove(0))
                }),
            };
            match listing {
                Ok(listing) => drop(jobs.insert(job.to_owned(), listing)),
                Err(fault) => tracing::error!(job, "it is left out of the schedule: {fault}"),
            }
        }
        Ok(Catalog { version, entries, project, day, timetable: Timetable::new(jobs, calendars), settings_changed })
    }

    /// `read` gives a snapshot by its digest.
    pub fn job(
        &self,
        catalog: &Catalog,
        digest: &str,
        read: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Arc<Loaded>> {
        let is_current = |job: &&Arc<Loaded>| Arc::ptr_eq(&job.definition.settings, &catalog.project.settings);
        if let Some(job) = locked(&self.loaded).get(digest).filter(is_current) {
            return Ok(job.clone());
        }
        let body = read(digest)?;
        let job = Loaded::stored_as(definition_in(&catalog.project, &body)?, body);
        let mut loaded = locked(&self.loaded);
        if loaded.len() >= MOST_KEPT {
            loaded.retain(|_, job| Arc::strong_count(job) > 1);
        }
        loaded.insert(digest.to_owned(), job.clone());
        Ok(job)
    }

    /// As the project's current version has it.
    pub fn current_job(&self, store: &Store, name: &str) -> Result<Arc<Loaded>> {
        self.job_named(store, &*self.current(store)?, name)
    }

    pub fn job_named(&self, store: &Store, catalog: &Catalog, name: &str) -> Result<Arc<Loaded>> {
        self.job_by_digest(store, catalog, catalog.digest_of(name)?)
    }

    pub fn job_by_digest(&self, store: &Store, catalog: &Catalog, digest: &str) -> Result<Arc<Loaded>> {
        self.job(catalog, digest, |digest| store.snapshot(digest))
    }

    pub(crate) fn adopt(&self, request: &str, own: Own) {
        locked(&self.own).insert(request.to_owned(), own);
    }

    pub(crate) fn own(&self, run: &Run) -> Option<Own> {
        locked(&self.own).get(&run.request).cloned()
    }

    pub(crate) fn release(&self, request: &str) {
        locked(&self.own).remove(request);
    }

    /// A step's name for whoever is watching.
    pub(crate) fn label(&self, run: &Run, step: &str) -> String {
        let own = locked(&self.own);
        let prefix = own.get(&run.request).map_or("", |own| &own.prefix);
        format!("{prefix}/{step}").trim_matches('/').to_owned()
    }
}

fn last_changed(folder: &Path) -> Option<SystemTime> {
    folder.join(SETTINGS_FILE).metadata().and_then(|it| it.modified()).ok()
}
