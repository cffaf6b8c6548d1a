//! A project's folder, read as a whole: what is sound in it, what is broken, and whether it has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use dayend_pipeline::Strictness;
use dayend_port::url::without_passwords;
use dayend_project::{
    Calendars, Definition, Diagnostic, Files, Listing, Project, Route, SETTINGS_FILE, Snapshot, Surroundings,
    Timetable, job_name, open_document, read_calendar,
};
use jiff::civil::Date;

/// A calendar that ends sooner than this is warned of.
const NOTICE_DAYS: i32 = 60;
const FOLDERS: [&str; 4] = ["calendars", "jobs", "routes", "rules"];

type Stamp = Option<(u64, SystemTime)>;

pub struct Folder {
    project: Project,
    /// Of every file and folder that the last survey read, from just before it did.
    stamps: BTreeMap<PathBuf, Stamp>,
    /// The sound jobs of the last survey, which are not read again until one of their files changes.
    jobs: BTreeMap<String, Arc<Job>>,
}

struct Job {
    body: Arc<str>,
    listing: Arc<Listing>,
    files: Vec<PathBuf>,
    /// Those that its steps name by their paths.
    children: Vec<PathBuf>,
}

/// Entries go by their paths in the project.
pub struct Survey {
    /// The snapshot of each sound entry.
    pub bodies: BTreeMap<String, Arc<str>>,
    pub broken: BTreeMap<String, Vec<Diagnostic>>,
    pub timetable: Timetable,
    pub project: Surroundings,
}

fn stamp(path: &Path) -> Stamp {
    path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok()
}

fn body_of(snapshot: &Snapshot) -> Arc<str> {
    serde_json::to_string(snapshot).unwrap_or_default().into()
}

impl Survey {
    /// The same for the same files, wherever the folder stands.
    pub fn content(&self) -> String {
        let folder = serde_json::to_string(&self.project.folder).unwrap_or_default();
        let mut hasher = blake3::Hasher::new();
        for (name, body) in &self.bodies {
            hasher.update(name.as_bytes()).update(body.replace(folder.trim_end_matches('"'), "").as_bytes());
        }
        for name in self.broken.keys() {
            hasher.update(name.as_bytes());
        }
        hasher.finalize().to_string()
    }

    pub fn mistakes(&self) -> Vec<Diagnostic> {
        self.broken.values().flatten().cloned().collect()
    }

    fn add(&mut self, name: String, read: Result<Arc<str>, Vec<Diagnostic>>) {
        match read {
            Ok(body) => drop(self.bodies.insert(name, body)),
            Err(mistakes) => drop(self.broken.insert(name, mistakes)),
        }
    }
}

impl Folder {
    pub fn new(project: Project) -> Folder {
        Folder { project, stamps: BTreeMap::new(), jobs: BTreeMap::new() }
    }

    /// The files that differ from the last survey's, as they are now.
    pub(crate) fn changes(&self) -> Vec<(PathBuf, Stamp)> {
        let changed = |(path, before): (&PathBuf, &Stamp)| {
            Some(stamp(path)).filter(|now| now != before).map(|now| (path.clone(), now))
        };
        let mut changes: Vec<_> = self.stamps.iter().filter_map(changed).collect();
        if !changes.is_empty() {
            let all = FOLDERS.iter().flat_map(|folder| self.project.yaml_files(folder));
            changes.extend(all.filter(|path| !self.stamps.contains_key(path)).map(|path| (path.clone(), stamp(&path))));
        }
        changes
    }

    fn watch(&mut self, path: &Path) {
        self.stamps.entry(path.to_owned()).or_insert_with(|| stamp(path));
    }

    fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.project.folder).unwrap_or(path).display().to_string()
    }

    fn snapshot(&self, path: &Path, text: String, files: BTreeMap<String, String>) -> Arc<str> {
        let (name, folder) = (job_name(path).to_owned(), self.project.folder.clone());
        body_of(&Snapshot { name, path: Some(path.to_owned()), folder, text, files })
    }

    /// `last_good` stand in for calendars that are broken.
    pub fn survey(&mut self, last_good: &Calendars) -> Survey {
        let changed: BTreeSet<PathBuf> = self.changes().into_iter().map(|(path, _)| path).collect();
        let (root, settings_path) = (self.project.folder.clone(), self.project.settings_path());
        let is_one_jobs = |path: &PathBuf| path.starts_with(root.join("jobs"));
        let is_shared_changed = !changed.iter().all(is_one_jobs);
        self.jobs.retain(|_, job| !is_shared_changed && !job.files.iter().any(|path| changed.contains(path)));
        self.stamps.clear();
        FOLDERS.iter().map(|folder| root.join(folder)).chain([settings_path.clone()]).for_each(|it| self.watch(&it));

        let opened = open_document(&settings_path);
        let text = opened.0.as_ref().map(|document| document.text.clone()).unwrap_or_default();
        let (settings, mistakes) = dayend_project::Settings::read_for_storing(opened);
        let body = self.snapshot(&settings_path, settings.conceal(&text), BTreeMap::new());
        let project = Surroundings { folder: root, settings: Arc::new(settings) };
        let mut survey =
            Survey { bodies: BTreeMap::new(), broken: BTreeMap::new(), timetable: Timetable::default(), project };
        survey.add(SETTINGS_FILE.to_owned(), if mistakes.is_empty() { Ok(body) } else { Err(mistakes) });
        let calendars = self.read_calendars(&mut survey, last_good);
        self.read_rules(&mut survey);
        self.read_jobs(&mut survey, calendars);
        self.read_routes(&mut survey);
        survey
    }

    fn read_calendars(&mut self, survey: &mut Survey, last_good: &Calendars) -> Calendars {
        let mut calendars = Calendars::new();
        for path in self.project.yaml_files("calendars") {
            self.watch(&path);
            let (opened, files) = (open_document(&path), Files::new(&self.project.folder, BTreeMap::new()));
            let text = opened.0.as_ref().map(|document| document.text.clone()).unwrap_or_default();
            let (name, read) = (job_name(&path), read_calendar(opened, &files).map(Arc::new));
            files.asked_for().iter().for_each(|file| self.watch(file));
            calendars.extend(read.as_ref().ok().or(last_good.get(name)).map(|it| (name.to_owned(), it.clone())));
            survey.add(self.name_of(&path), read.map(|_| self.snapshot(&path, text, files.read_so_far())));
        }
        calendars
    }

    /// Each is kept as a job of one step with those rules, for callers who send one record.
    fn read_rules(&mut self, survey: &mut Survey) {
        for path in self.project.yaml_files("rules") {
            self.watch(&path);
            let read = match Definition::of_rules(&survey.project, job_name(&path)) {
                (Some(definition), none) if none.is_empty() => Ok(body_of(&definition.snapshot())),
                (_, mistakes) => Err(mistakes),
            };
            survey.add(self.name_of(&path), read);
        }
    }

    fn read_routes(&mut self, survey: &mut Survey) {
        for path in self.project.route_paths() {
            self.watch(&path);
            let (route, mut mistakes) = Route::open(&survey.project, &path);
            if let Some(route) = &route {
                if mistakes.is_empty() {
                    mistakes = dayend_broker::check(route);
                }
                let absent = route
                    .jobs()
                    .filter_map(|(keys, job)| Some(self.project.job_path(job).err()?.under(&["to", &keys, "job"])));
                mistakes.extend(absent.map(|fault| route.place(&fault)));
                route.surroundings.files.asked_for().iter().for_each(|file| self.watch(file));
            }
            let body = route.filter(|_| mistakes.is_empty()).map(|route| body_of(&route.snapshot(&path)));
            survey.add(self.name_of(&path), body.ok_or(mistakes));
        }
    }

    fn read_jobs(&mut self, survey: &mut Survey, calendars: Calendars) {
        let own = self.project.job_paths();
        let names: BTreeSet<String> = own.iter().map(|path| job_name(path).to_owned()).collect();
        let (mut before, mut listed) = (std::mem::take(&mut self.jobs), BTreeMap::new());
        let mut pending: Vec<(PathBuf, bool)> = own.into_iter().map(|path| (path, true)).collect();
        let mut paths = BTreeMap::new();
        while let Some((path, is_listed)) = pending.pop() {
            let name = self.name_of(&path);
            if survey.bodies.contains_key(&name) {
                continue;
            }
            self.watch(&path);
            let read = before.remove(&name).map_or_else(|| self.read_job(&survey.project, &path, &calendars), Ok);
            if let Ok(job) = &read {
                job.files.iter().for_each(|file| self.watch(file));
                pending.extend(job.children.iter().map(|child| (child.clone(), false)));
                self.jobs.insert(name.clone(), job.clone());
                if is_listed {
                    listed.insert(job_name(&path).to_owned(), job.listing.clone());
                    paths.insert(job_name(&path).to_owned(), path);
                }
            }
            survey.add(name, read.map(|job| job.body.clone()));
        }
        survey.timetable = Timetable::new(listed, calendars);
        for (job, fault) in survey.timetable.check(&|job| names.contains(job)) {
            let (name, document) = (self.name_of(&paths[&job]), open_document(&paths[&job]).0);
            survey.bodies.remove(&name);
            let mistake = document.map(|document| document.place(&fault).concealing(without_passwords));
            survey.broken.entry(name).or_default().extend(mistake);
        }
    }

    fn read_job(
        &mut self,
        project: &Surroundings,
        path: &Path,
        calendars: &Calendars,
    ) -> Result<Arc<Job>, Vec<Diagnostic>> {
        let (definition, known) = Definition::open_in(project, path);
        let Some(definition) = definition else { return Err(known) };
        let mut mistakes = dayend_workflow::check(&definition, known, Strictness::Lenient).mistakes;
        let files: Vec<PathBuf> = definition.files.asked_for().into_iter().chain([path.to_owned()]).collect();
        files.iter().for_each(|file| self.watch(file));
        let listing = Listing::of(&definition, calendars);
        mistakes.extend(listing.as_ref().err().into_iter().flatten().map(|fault| definition.place(fault)));
        let children = definition.job.steps.values().filter_map(|step| definition.child_path(step.job.as_ref()?).ok());
        let children: Vec<PathBuf> = children.filter(|it| it.parent() != Some(&project.folder.join("jobs"))).collect();
        children.iter().for_each(|child| self.watch(child));
        match listing.ok().filter(|_| mistakes.is_empty()).map(Arc::new) {
            Some(listing) => Ok(Arc::new(Job { body: body_of(&definition.snapshot()), listing, files, children })),
            None => Err(mistakes),
        }
    }
}

/// For each calendar in use whose dates end soon after `last`, or have ended by then.
pub fn calendar_warnings(timetable: &Timetable, last: Date) -> Vec<String> {
    let in_use: BTreeSet<&String> = timetable.jobs.values().flat_map(|listing| listing.policy.calendars()).collect();
    let warning = |name: &String| {
        let through = timetable.calendars.get(name)?.known_through()?;
        (through < last.saturating_add(jiff::Span::new().days(NOTICE_DAYS))).then(|| {
            format!("the calendar {name} has no holidays after {through}, and later runs will wait: add the next year's, or say `through`")
        })
    };
    in_use.into_iter().filter_map(warning).collect()
}
