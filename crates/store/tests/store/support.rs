use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, LazyLock};

use dayend_port::{Owner, params};
use dayend_record::{Origin, Problem, Reject, Result};
use dayend_store::{
    Admission, Attempt, Charge, Claim, Driver, Ending, LogLine, Move, Params, Resumption, RunState, StepSeed,
    StepState, Store, Submission,
};
use jiff::civil::{Date, date};

pub const DAY: Date = date(2027, 1, 31);
pub const RACERS: usize = 6;

/// The URL of an empty database.
pub struct Site(pub String);

impl Site {
    pub fn open(&self) -> Store {
        Store::open(&self.0).unwrap()
    }

    /// A store with a new run of [`nightly`].
    pub fn with_run(&self) -> (Store, Attempt) {
        let store = self.open();
        let attempt = started(store.submit(&nightly()));
        (store, attempt)
    }

    /// Gives the run to a process on another machine, which has just been heard of.
    pub fn move_elsewhere(&self, run: i64) {
        let owner = Owner { host: "elsewhere".into(), pid: 1, pid_space: String::new(), started: String::new() };
        let (update, owner) = ("update dayend_runs set owner = ? where id = ?", serde_json::to_string(&owner).unwrap());
        dayend_db::connect(&self.0).unwrap().execute(update, params![&owner, run]).unwrap();
    }

    /// As if the run's owner had long been silent.
    pub fn interrupt(&self, run: i64) {
        self.move_elsewhere(run);
        let update = "update dayend_runs set seen_at = 0 where id = ?";
        dayend_db::connect(&self.0).unwrap().execute(update, params![run]).unwrap();
    }
}

/// Hands each entrant to `work` on a thread of its own, all at the same instant.
pub fn race<E: Send, T: Send>(entrant: impl Fn() -> E, work: impl Fn(E) -> T + Sync) -> Vec<T> {
    let (entrants, gate): (Vec<E>, _) = ((0..RACERS).map(|_| entrant()).collect(), Barrier::new(RACERS));
    let run = |entrant| {
        gate.wait();
        work(entrant)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = entrants.into_iter().map(|entrant| scope.spawn(move || run(entrant))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn seed(name: &str) -> StepSeed {
    StepSeed {
        name: name.into(),
        fingerprint: format!("what {name} does"),
        has_counts: name == "load",
        has_items: name == "each",
        repeatable: name != "send",
        every_attempt: false,
        labels: Vec::new(),
        task_terms: None,
    }
}

/// A job of three steps: `load` has counts, `each` has items, and `send` cannot be repeated.
pub fn nightly() -> Submission<'static> {
    static STEPS: LazyLock<[StepSeed; 3]> = LazyLock::new(|| ["load", "each", "send"].map(seed));
    static PARAMS: LazyLock<Params> = LazyLock::new(Params::new);
    Submission {
        job: "nightly",
        identity: "nightly",
        line: None,
        params: &PARAMS,
        business_date: DAY,
        is_dated: true,
        again: false,
        is_extra: false,
        settles_itself: false,
        resumes: true,
        priority: 0,
        slot: None,
        submitted_by: None,
        charged_to: None,
        corrects: None,
        parent: None,
        business_key: None,
        with: Resumption {
            actor: "ann",
            request: fresh_name(),
            cause: "",
            driver: Driver::ThisProcess,
            snapshot: "first",
            steps: &*STEPS,
            allow_duplicate: false,
            from_start: false,
        },
    }
}

#[track_caller]
pub fn started(admission: Result<Admission>) -> Attempt {
    match admission {
        Ok(Admission::Started(attempt)) => attempt,
        other => panic!("expected a start, found {other:?}"),
    }
}

#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, words: &str) {
    let fault = result.unwrap_err().to_string();
    assert!(fault.contains(words), "{fault}");
}

pub fn fresh_name() -> &'static str {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed).to_string().leak()
}

/// The same work, asked for once more.
pub fn anew<'s>(submission: Submission<'s>) -> Submission<'s> {
    Submission { with: Resumption { request: fresh_name(), ..submission.with }, ..submission }
}

/// What a dispatcher does, each as a change of its own.
pub trait Dispatching {
    /// Makes the step ready, or with `items` that many more of its items, and claims what is.
    fn take(&self, attempt: Attempt, name: &str, items: Option<usize>) -> Vec<Claim>;
    fn finish(&self, claim: &Claim, ending: &Ending) -> Result<()>;
    fn expand(&self, claim: &Claim, items: Option<&[String]>) -> Result<()>;
    fn end_run(&self, attempt: Attempt, state: RunState, exit_code: i64) -> Result<()>;
}

impl Dispatching for Store {
    fn take(&self, attempt: Attempt, name: &str, items: Option<usize>) -> Vec<Claim> {
        let claims = self.transact(|store| {
            match items {
                Some(most) => store.ready_items(attempt.run, name, most)?,
                None => store.apply(attempt.run, &Move::Ready(name.into()))?,
            }
            let work = store.work(Charge::ThisProcess)?;
            let wanted = work.iter().filter(|work| work.attempt == attempt && work.name == name);
            wanted.filter_map(|work| store.claim(work, None).transpose()).collect()
        });
        claims.unwrap()
    }

    fn finish(&self, claim: &Claim, ending: &Ending) -> Result<()> {
        self.transact(|store| store.finish(claim, ending))
    }

    fn expand(&self, claim: &Claim, items: Option<&[String]>) -> Result<()> {
        self.transact(|store| store.expand(claim, items))
    }

    fn end_run(&self, attempt: Attempt, state: RunState, exit_code: i64) -> Result<()> {
        self.transact(|store| store.end_run(attempt, state, exit_code))
    }
}

pub fn try_claim(store: &Store, attempt: Attempt, name: &str) -> Option<Claim> {
    store.take(attempt, name, None).pop()
}

#[track_caller]
pub fn claim(store: &Store, attempt: Attempt, name: &str) -> Claim {
    try_claim(store, attempt, name).expect("a claim")
}

pub fn success() -> Ending {
    Ending::of(StepState::Succeeded, Some(0))
}

pub fn failure() -> Ending {
    Ending::of(StepState::Failed, Some(8))
}

/// Ends the attempt with `load` done and `each` failed.
pub fn fail_halfway(store: &Store, attempt: Attempt) {
    store.finish(&claim(store, attempt, "load"), &success()).unwrap();
    store.finish(&claim(store, attempt, "each"), &failure()).unwrap();
    store.end_run(attempt, RunState::Failed, 8).unwrap();
}

pub fn states(store: &Store, run: i64) -> Vec<StepState> {
    store.steps(run).unwrap().iter().map(|step| step.state).collect()
}

/// Each as `ann start`.
pub fn acts(store: &Store, run: i64) -> Vec<String> {
    store.audit_trail(run).unwrap().iter().map(|entry| format!("{} {}", entry.actor, entry.action)).collect()
}

pub fn reject(record: u64, text: &str) -> Reject {
    Reject {
        file: "claims.csv".into(),
        origin: Origin { record, offset: record << 32, line: record + 1 },
        problem: Problem::in_field(text, text),
        raw: [text.as_bytes(), b"\0\xff\r\n"].concat(),
        carried: String::new(),
    }
}

fn gather<T>(each: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()>) -> Vec<T> {
    let mut all = Vec::new();
    let mut keep = |one| {
        all.push(one);
        Ok(())
    };
    each(&mut keep).unwrap();
    all
}

pub fn rejects(store: &Store, run: i64, step: &str) -> Vec<Reject> {
    gather(|visit| store.each_reject(run, step, visit))
}

pub fn log(store: &Store, run: i64) -> Vec<LogLine> {
    let page = |after: i64| Some(store.log_page(run, after, 1000).unwrap()).filter(|page| !page.is_empty());
    std::iter::successors(page(0), |last| page(last.last()?.id)).flatten().collect()
}
