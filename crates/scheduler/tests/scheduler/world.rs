use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dayend_port::Stop;
use dayend_project::Project;
use dayend_scheduler::{Publisher, Service, Site};
use dayend_store::{Run, RunFilter, Store};
use dayend_workflow::Library;
use jiff::Timestamp;
use tempfile::TempDir;

/// A project, its store and a clock.
pub struct World {
    folder: TempDir,
    now: Arc<Mutex<Timestamp>>,
    pub store: Store,
    pub library: Library,
    stop: Stop,
}

pub fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

impl World {
    pub fn new(start: &str, settings: &str) -> World {
        // A week is tens of thousands of commits, and none of them needs a disk.
        let folder =
            Some(Path::new("/dev/shm")).filter(|it| it.is_dir()).map_or_else(TempDir::new, TempDir::new_in).unwrap();
        let now = Arc::new(Mutex::new(at(start)));
        let (store, clock) =
            (Store::open(&format!("sqlite:{}", folder.path().join("store.db").display())).unwrap(), now.clone());
        let store = store.with_clock(Arc::new(move || *clock.lock().unwrap()));
        let world =
            World { library: Library::new(Some(folder.path().to_owned())), folder, now, store, stop: Stop::default() };
        world.write("dayend.yaml", settings);
        world
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }

    /// Sets back the times of all that is in a folder.
    pub fn age(&self, folder: &str, age: std::time::Duration) {
        for entry in std::fs::read_dir(self.folder.path().join(folder)).unwrap() {
            let entry = std::fs::File::open(entry.unwrap().path()).unwrap();
            entry.set_modified(std::time::SystemTime::now() - age).unwrap();
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    pub fn remove(&self, name: &str) -> &World {
        std::fs::remove_file(self.folder.path().join(name)).map(|()| self).unwrap()
    }

    pub fn job(&self, name: &str, keys: &str) -> &World {
        self.write(&format!("jobs/{name}.yaml"), &format!("{keys}\nsteps: {{a: {{run: [work], repeatable: true}}}}"));
        self
    }

    pub fn site(&self) -> Site<'_> {
        Site { store: &self.store, library: &self.library, stop: &self.stop }
    }

    pub fn publish(&self) {
        Publisher::new(Project { folder: self.folder.path().to_owned() }, "ann").publish(self.site()).unwrap().unwrap();
    }

    pub fn now(&self) -> Timestamp {
        *self.now.lock().unwrap()
    }

    pub fn set_time(&self, time: Timestamp) {
        *self.now.lock().unwrap() = time;
    }

    /// Until it has nothing more to do at this instant.
    pub fn settle(&self, service: &mut dyn Service) {
        while service.pass(self.site()).unwrap() == Duration::ZERO {}
    }

    /// Oldest first.
    pub fn runs(&self, job: Option<&str>) -> Vec<Run> {
        let filter = RunFilter { job: job.map(str::to_owned), ..RunFilter::default() };
        self.store.runs(&filter).unwrap().into_iter().rev().collect()
    }

    /// Each as `KIND JOB`, oldest first.
    pub fn alerts(&self) -> Vec<String> {
        self.store
            .alerts(None, 1000)
            .unwrap()
            .into_iter()
            .rev()
            .map(|it| format!("{} {}", it.kind, it.job.unwrap_or_default()))
            .collect()
    }
}
