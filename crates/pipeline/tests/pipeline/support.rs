use std::any::Any;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};

use dayend_pipeline::{Choices, Context, LiveRate, Observer, Outcome, Progress, Share, StoreAccess, Tone};
use dayend_port::{Connect, Database, Stop};
use dayend_project::Definition;
use dayend_record::{Counts, Fault, FaultKind, Reject, Result};
use dayend_rules::Variables;
use dayend_testkit::{Mariadb, Postgres};
use tempfile::TempDir;

fn connect(url: &str) -> Result<Box<dyn Database>> {
    if url.starts_with("mysql:") { dayend_mysql::connect(url) } else { dayend_db::connect(url) }
}

/// A project with an empty table `claims` in its connection `db`. PostgreSQL is the store too.
pub struct Site {
    folder: TempDir,
    url: String,
    calls: AtomicUsize,
    store: String,
    _server: Box<dyn Any + Send + Sync>,
}

impl Site {
    pub fn postgres() -> Site {
        let server = Postgres::start();
        Site::with(TempDir::new().unwrap(), server.url(), Box::new(server))
    }

    pub fn mariadb() -> Site {
        let server = Mariadb::start();
        Site::with(TempDir::new().unwrap(), server.url(), Box::new(server))
    }

    pub fn sqlite() -> Site {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite:{}", folder.path().join("target.db").display());
        std::fs::write(folder.path().join("target.db"), "").unwrap();
        Site::with(folder, url, Box::new(()))
    }

    fn with(folder: TempDir, url: String, server: Box<dyn Any + Send + Sync>) -> Site {
        let own_store = format!("sqlite:{}", folder.path().join("store.db").display());
        std::fs::write(folder.path().join("store.db"), "").unwrap();
        let store = if url.starts_with("postgres:") { url.clone() } else { own_store };
        let site = Site { folder, url, calls: AtomicUsize::new(0), store, _server: server };
        site.connections("");
        site.sql("create table claims (id bigint, amount bigint)");
        site
    }

    pub fn connections(&self, more: &str) {
        self.write("dayend.yaml", &format!("connections: {{db: '{}', {more}}}", self.url));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn sql(&self, sql: &str) {
        connect(&self.url).unwrap().execute(sql, &[]).unwrap();
    }

    pub fn count(&self, from: &str) -> u64 {
        let rows = connect(&self.url).unwrap().query(&format!("select count(*) from {from}"), &[]);
        rows.unwrap()[0].take().unwrap()
    }

    #[track_caller]
    pub fn has_each_once(&self, rows: u64) {
        assert_eq!((self.count("claims"), self.count("(select distinct id from claims) ids")), (rows, rows));
    }

    /// Makes the ledger say that its loads' holders are on another machine.
    pub fn move_holders_away(&self) {
        self.sql(r#"update dayend_checkpoints set owner = replace(owner, '"pid_space":"', '"pid_space":"far ')"#);
    }

    pub fn forget_everything(&self) {
        self.sql("truncate claims, dayend_loads, dayend_checkpoints, dayend_claims, dayend_rejects");
        self.sql("truncate dayend_openings, dayend_samples");
    }

    pub fn call(&self, step: &str) -> Call<'_> {
        Call {
            site: self,
            step: step.to_owned(),
            job: "day",
            name: "load",
            beside: String::new(),
            choices: Choices::default(),
            run: "first",
            share: Share::Whole,
            takes_over: false,
            load: Arc::default(),
            rate: LiveRate::default(),
            is_refused: false,
        }
    }
}

pub fn claims(ids: RangeInclusive<u64>, bad: &[u64]) -> String {
    let line = |id| if bad.contains(&id) { format!("{id},oops\n") } else { format!("{id},{id}\n") };
    ids.fold("id,amount\n".to_owned(), |text, id| text + &line(id))
}

/// One call of a step, with a work folder of its own. Its clones share what the store would remember.
#[derive(Clone)]
pub struct Call<'s> {
    pub site: &'s Site,
    pub step: String,
    pub job: &'static str,
    pub name: &'static str,
    /// The job's other steps, each with a comma in front.
    pub beside: String,
    pub choices: Choices,
    pub run: &'static str,
    pub share: Share,
    pub takes_over: bool,
    pub load: Arc<Mutex<Option<String>>>,
    pub rate: LiveRate,
    /// The store has given the step to a later attempt.
    pub is_refused: bool,
}

pub struct Ended {
    pub outcome: Result<Outcome>,
    pub rejects: Vec<u64>,
    pub head: Vec<u8>,
    /// The last that the observer heard.
    pub committed: Option<Counts>,
}

impl Ended {
    #[track_caller]
    pub fn counts(&self) -> [u64; 3] {
        match &self.outcome {
            Ok(Outcome::Done { counts, .. }) => [counts.read, counts.written, counts.rejected],
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub fn fails(&self, kind: FaultKind, words: &str) {
        let outcome = &self.outcome;
        assert!(outcome.as_ref().is_err_and(|it| it.kind == kind && it.message.contains(words)), "{outcome:?}");
    }
}

impl<'s> Call<'s> {
    pub fn of(&self, share: Share) -> Call<'s> {
        Call { share, ..self.clone() }
    }

    pub fn taking_over(&self) -> Call<'s> {
        Call { takes_over: true, ..self.clone() }
    }

    pub fn by_a_stranger(&self) -> Call<'s> {
        Call { run: "second", load: Arc::default(), share: Share::Whole, ..self.clone() }
    }

    pub fn run(&self) -> Ended {
        self.watched(&|_| {})
    }

    /// `watch` is given the records read so far, inside the open chunk.
    pub fn watched(&self, watch: &(dyn Fn(u64) + Sync)) -> Ended {
        let (site, text) = (self.site, format!("steps: {{{}: {{{}}}{}}}", self.name, self.step, self.beside));
        let (definition, mistakes) = Definition::from_text(self.job, "day.yaml", &text, site.folder.path());
        assert!(mistakes.is_empty(), "{mistakes:?}");
        let (definition, drivers): (_, Connect) = (definition.unwrap(), Arc::new(connect));
        let (step, variables) = (&definition.job.steps[0], Variables::default());
        let faults = dayend_pipeline::check(step, &definition, &variables, dayend_pipeline::Strictness::Lenient).faults;
        assert_eq!(faults, []);
        let ended = Ended { outcome: Err(Fault::stopped()), rejects: Vec::new(), head: Vec::new(), committed: None };
        let listener = Listener { call: self, watch, heard: Mutex::new(ended) };
        let work_folder = site.path(&format!("work/{}", site.calls.fetch_add(1, Ordering::Relaxed)));
        let earlier_load = self.load.lock().unwrap().clone();
        let context = Context {
            definition: &definition,
            step_name: self.name,
            variables,
            business_date: jiff::civil::date(2027, 1, 4),
            choices: self.choices,
            takes_any_date: true,
            corrects: None,
            connect: &drivers,
            store: Some(StoreAccess {
                url: &site.store,
                work_folder,
                replaced_folder: site.folder.path().join(".replaced"),
            }),
            earlier_load,
            load_before_rerun: None,
            run_began: jiff::Timestamp::now(),
            label: format!("the {} run", self.run),
            token: format!("{}/{}", site.folder.path().display(), self.run),
            env: Vec::new(),
            stop: Stop::default(),
            observer: &listener,
            share: self.share,
            takes_over: self.takes_over,
            rate: self.rate.clone(),
        };
        let outcome = dayend_pipeline::run(step, &context);
        Ended { outcome, ..listener.heard.into_inner().unwrap() }
    }

    /// The step panics in a chunk, so it releases nothing, and its process lives on.
    pub fn dies_at(&self, records: u64) {
        let die = |read| assert!(read < records, "the step dies here");
        assert!(std::thread::scope(|scope| scope.spawn(|| self.watched(&die)).join().is_err()));
    }

    /// The step stands still in a chunk, with its locks, for as long as `meanwhile` takes.
    pub fn frozen_at(&self, records: u64, meanwhile: impl FnOnce()) -> Ended {
        let ((freezes, frozen), (thaw, thawed)) = (channel(), channel::<()>());
        let thawed = Mutex::new(thawed);
        let freeze = move |read| {
            if read >= records && freezes.send(()).is_ok() {
                let _ = thawed.lock().unwrap().recv();
            }
        };
        std::thread::scope(|scope| {
            let (step, thaw) = (scope.spawn(move || self.watched(&freeze)), thaw);
            if frozen.recv().is_err() {
                panic!("it ended first: {:?}", step.join().unwrap().outcome);
            }
            meanwhile();
            drop(thaw);
            step.join().unwrap()
        })
    }
}

struct Listener<'l> {
    call: &'l Call<'l>,
    watch: &'l (dyn Fn(u64) + Sync),
    heard: Mutex<Ended>,
}

impl Listener<'_> {
    fn confirm(&self) -> Result<()> {
        if self.call.is_refused { Err(Fault::blocked("the step is another attempt's")) } else { Ok(()) }
    }
}

impl Observer for Listener<'_> {
    fn say(&self, _: Tone, _: &str) {}

    fn load_met(&self, _id: &str) -> Result<()> {
        self.confirm()
    }

    fn load_found(&self, id: &str) -> Result<()> {
        self.confirm()?;
        *self.call.load.lock().unwrap() = Some(id.to_owned());
        Ok(())
    }

    fn began(&self, counts: Counts, (head, _): (&[u8], &[u8])) -> Result<()> {
        let mut heard = self.heard.lock().unwrap();
        (heard.rejects, heard.head, heard.committed) = (Vec::new(), head.to_vec(), Some(counts));
        Ok(())
    }

    fn progressed(&self, progress: Progress) {
        (self.watch)(progress.counts.read);
    }

    fn committed(&self, counts: Counts) -> Result<()> {
        self.confirm()?;
        self.heard.lock().unwrap().committed = Some(counts);
        Ok(())
    }

    fn rejected(&self, rejects: &[Reject]) -> Result<()> {
        self.heard.lock().unwrap().rejects.extend(rejects.iter().map(|reject| reject.origin.record));
        Ok(())
    }
}

pub const LOAD: &str = "read: {file: claims.csv}, write: {db: db, table: claims}, checkpoint: {records: 50}";

/// Runs the partitions at once.
pub fn all_parts(call: &Call, count: usize) -> Vec<Ended> {
    std::thread::scope(|scope| {
        let parts: Vec<_> = (0..count).map(|part| scope.spawn(move || call.of(Share::Part(part)).run())).collect();
        parts.into_iter().map(|part| part.join().unwrap()).collect()
    })
}

/// All the stages of a spread load. Gives the counts of its close.
#[track_caller]
pub fn spread(call: &Call, count: usize) -> [u64; 3] {
    assert_eq!(call.of(Share::Plan).run().outcome, Ok(Outcome::Split(count)));
    let read: u64 = all_parts(call, count).iter().map(|part| part.counts()[0]).sum();
    let total = call.of(Share::Close).run().counts();
    assert_eq!(read, total[0]);
    total
}
