//! A capture's outbox table as a route's source.

use std::time::Duration;

use dayend_capture::{Capture, Change, Options};
use dayend_pipeline::Context;
use dayend_port::{Database, Stop};
use dayend_project::Route;
use dayend_record::Result;
use dayend_store::messages::{Content, Details, Posting};

use crate::intake::{Feed, MOST_AT_ONCE};

const OUTBOX_POLL: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(250)];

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
}

impl<'c> Outbox<'c> {
    pub fn new(route: &Route, options: &'c Options, topic: String, context: &'c Context<'c>) -> Result<Self> {
        Ok(Outbox {
            capture: Capture::new(&route.name, options)?,
            topic: options.topic.clone().unwrap_or(topic),
            db: &options.db,
            gives_keys: options.key.is_some() || route.records.key.is_none(),
            context,
            database: None,
            read: Vec::new(),
            wait: OUTBOX_POLL[0],
        })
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
