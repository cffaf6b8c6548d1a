//! A capture's outbox table as a route's source.

use std::time::{Duration, Instant};

use dayend_capture::{Capture, Change, Options};
use dayend_pipeline::Context;
use dayend_port::{Database, Stop};
use dayend_project::Route;
use dayend_record::Result;
use dayend_store::Store;
use dayend_store::messages::{Content, Details, Posting};

use crate::feed::{Feed, MOST_AT_ONCE};

const OUTBOX_POLL: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(250)];
const COMPARE_EVERY: Duration = Duration::from_secs(10);

pub struct Outbox<'c> {
    capture: Capture,
    topic: String,
    db: &'c str,
    /// The table's primary key is only the default, and yields to the route's `key`.
    gives_keys: bool,
    context: &'c Context<'c>,
    /// It is put back only after it has worked, so that a fault brings a new connection.
    database: Option<Box<dyn Database>>,
    read: Vec<Change>,
    wait: Duration,
    store: &'c Store,
    route: &'c str,
    /// The latest change, until it has been compared with the table's columns.
    latest: Option<Change>,
    compared: Option<Instant>,
    /// The columns that the triggers were last found to leave out.
    left_out: Vec<String>,
}

impl<'c> Outbox<'c> {
    pub fn new(
        route: &'c Route,
        options: &'c Options,
        topic: String,
        context: &'c Context<'c>,
        store: &'c Store,
    ) -> Result<Self> {
        Ok(Outbox {
            capture: Capture::new(&route.name, options)?,
            topic: options.topic.clone().unwrap_or(topic),
            db: &options.db,
            gives_keys: options.key.is_some() || route.records.key.is_none(),
            context,
            database: None,
            read: Vec::new(),
            wait: OUTBOX_POLL[0],
            store,
            route: &route.name,
            latest: None,
            compared: None,
            left_out: Vec::new(),
        })
    }

    /// Changes go on flowing: holding them back would not bring the missing values.
    fn watch_columns(&mut self) -> Result<()> {
        self.latest = self.read.last().cloned().or(self.latest.take());
        let is_due = self.compared.is_none_or(|at| at.elapsed() >= COMPARE_EVERY);
        let Some(change) = self.latest.take_if(|_| is_due) else { return Ok(()) };
        self.compared = Some(Instant::now());
        let left_out = self.with_database(|this, database| this.capture.left_out(database, &change))?;
        if !left_out.is_empty() && left_out != self.left_out {
            let summary = format!("the changes that {} captures lack `{}`", self.route, left_out.join("`, `"));
            let detail = format!(
                "the table has gained that since its triggers were made: `dayend capture install {}` renews them, and \
                 rows that changed meanwhile come whole at their next update",
                self.route
            );
            self.store.raise_route_warning(self.route, &summary, &detail)?;
        }
        self.left_out = left_out;
        Ok(())
    }

    fn with_database<T>(&mut self, work: impl FnOnce(&Self, &mut dyn Database) -> Result<T>) -> Result<T> {
        let mut database = self.database.take().map_or_else(|| self.context.open_database(self.db), Ok)?;
        let done = work(self, &mut *database)?;
        self.database = Some(database);
        Ok(done)
    }
}

impl Feed for Outbox<'_> {
    fn fetch(&mut self, stop: &Stop) -> Result<Vec<Posting>> {
        self.read = self.with_database(|this, database| this.capture.read(database, MOST_AT_ONCE))?;
        self.watch_columns()?;
        if self.read.is_empty() {
            stop.sleep(self.wait)?;
        }
        self.wait = if self.read.is_empty() { (self.wait * 2).min(OUTBOX_POLL[1]) } else { OUTBOX_POLL[0] };
        let posting = |change: &Change| Posting {
            content: Content {
                topic: format!("{}.{}", self.topic, change.operation),
                key: change.key.clone().filter(|_| self.gives_keys),
                sender: "capture".to_owned(),
                headers: [("operation".to_owned(), change.operation.clone())].into(),
                details: Details::default(),
                body: change.body.clone(),
            },
            name: Some(change.id.clone()),
            ..Posting::default()
        };
        Ok(self.read.iter().map(posting).collect())
    }

    fn confirm(&mut self) -> Result<()> {
        self.with_database(|this, database| this.capture.delete(database, &this.read))
    }
}
