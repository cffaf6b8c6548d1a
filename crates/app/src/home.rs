//! Where the store is.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fs};

use dayend_port::{Dialect, make_private_folder, url};
use dayend_project::{Definition, Project};
use dayend_record::{Fault, Result};
use dayend_scheduler::Site;
use dayend_store::Store;
use dayend_workflow::{Engine, Library};

use crate::App;
use crate::tallies::Tallies;

pub(crate) struct Home {
    pub store: Store,
    pub library: Library,
    /// It has connections of its own, so it is opened only when needed.
    pub broker: OnceLock<dayend_broker::Broker>,
    pub tallies: Tallies,
    work_folder: PathBuf,
    /// What a later command needs to find this store from the caller's folder: nothing, or `--store URL`.
    pub flag: String,
}

impl App<'_> {
    /// The store that the caller names; or else the job's project's, the caller's project's, or the user's.
    pub(crate) fn home(&self, definition: Option<&Definition>) -> Result<&Home> {
        match self.home.get() {
            Some(home) => Ok(home),
            None => self.open_home(definition).map(|home| &**self.home.get_or_init(|| Arc::new(home))),
        }
    }

    pub(crate) fn store(&self) -> Result<&Store> {
        Ok(&self.home(None)?.store)
    }

    pub(crate) fn site(&self) -> Result<Site<'_>> {
        let Home { store, library, .. } = self.home(None)?;
        Ok(Site { store, library, stop: &self.stop })
    }

    fn open_home(&self, definition: Option<&Definition>) -> Result<Home> {
        let callers = state_folder(&self.folder)?;
        let state = definition
            .and_then(|it| Project::find(&it.folder))
            .map_or(Ok(callers.clone()), |project| state_folder(&project.folder))?;
        let url = match self.store.as_deref().map(|named| (named, url::dialect_of(named))) {
            None => format!("sqlite:{}", private_folder(&state)?.join("store.db").display()),
            Some((named, Some(Dialect::Postgres | Dialect::Sqlite))) => url::anchored(named, &self.folder),
            Some((named, _)) if named.contains("://") => {
                return Err(Fault::definition(format!("cannot keep a store at {}", url::without_passwords(named)))
                    .hint("write sqlite:PATH or postgres://..."));
            }
            Some((path, _)) => format!("sqlite:{}", self.folder.join(path).display()),
        };
        let work_folder = match url::sqlite_path(&url) {
            Some(path) => private_folder(path.parent().unwrap_or(path)).map(|_| path.with_extension("work"))?,
            None => state.join("store.work"),
        };
        let is_default = self.store.is_none() && state == callers
            || self.store.is_some() && self.store == env::var("DAYEND_STORE").ok();
        let flag = if is_default { String::new() } else { format!(" --store {}", url::without_passwords(&url)) };
        let library = Library::new(Project::find(&self.folder).map(|project| project.folder));
        Ok(Home {
            store: Store::open(&url)?,
            library,
            broker: OnceLock::new(),
            tallies: Tallies::default(),
            work_folder,
            flag,
        })
    }

    pub(crate) fn engine<'e>(&'e self, home: &'e Home) -> Engine<'e> {
        Engine {
            store: &home.store,
            library: &home.library,
            connect: &self.connect,
            work_folder: &home.work_folder,
            reporter: self.reporter,
            actor: &self.actor,
        }
    }
}

fn state_folder(from: &Path) -> Result<PathBuf> {
    let of_user = || {
        env::var_os("XDG_STATE_HOME")
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".local/state")))
    };
    let found =
        Project::find(from).map(|project| project.folder.join(".dayend")).or_else(|| Some(of_user()?.join("dayend")));
    found.ok_or_else(|| {
        Fault::definition("there is no project here, and no home folder to keep a store in")
            .hint("name one with --store")
    })
}

/// A store holds rejected records, so a folder that we make for it is its owner's alone, and stays out of git.
fn private_folder(folder: &Path) -> Result<&Path> {
    if !folder.exists() {
        let made = make_private_folder(folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n"));
        made.map_err(|error| {
            Fault::from(error)
                .context(format!("cannot make the store's folder {}", folder.display()))
                .hint("name another with --store")
        })?;
    }
    Ok(folder)
}
