use std::io;
use std::path::Path;
use std::time::Duration;

use dayend_port::Mode;
use dayend_project::{Outlet, RouteRecords, Step, Write, format_of};
use dayend_record::{Fault, Field, Problem, Result};
use dayend_rules::{Expression, Template};

use super::engine::Engine;
use super::outlet::format_for;
use super::recipe::Purpose;
use super::tables::Tables;
use super::{CrossReferences, Delivery, Message, Parcel, Prepared, Probe};
use crate::Context;
use crate::aside::{Attempt, at, put_in_place};
use crate::check::check_route;
use crate::hash::file_digest;
use crate::plan::in_write;
use crate::target::hints;

/// A route's rules and destinations, bound once and used for every batch.
///
/// A fault from any call is about a database, a program or a folder, and never about a message. The next call opens
/// what it needs again, and parcels from before the fault must be prepared again.
pub struct Route<'c> {
    context: &'c Context<'c>,
    engine: Engine<'c>,
    key: Option<Key<'c>>,
    splitter: Option<Engine<'c>>,
    databases: Vec<Tables<'c>>,
    /// The sum of the databases' versions when the plans were made.
    bound_at: Option<u64>,
    has_live_lookup: bool,
}

struct Key<'c> {
    probe: Probe<'c>,
    text: String,
}

fn keep<T>(result: Result<T>, keys: &[&str], faults: &mut Vec<Fault>) -> Option<T> {
    result.map_err(|fault| faults.push(fault.under(keys))).ok()
}

impl<'c> Route<'c> {
    /// Finds all the mistakes that can be found with no connection and no message.
    pub fn new(records: &RouteRecords, context: &'c Context<'c>) -> Result<Route<'c>, Vec<Fault>> {
        let step = Step { write: records.to.iter().map(|it| it.write.clone()).collect(), ..records.step.clone() };
        let mut faults = check_route(&step, context.definition, &context.variables);
        for (to, outlet) in records.to.iter().enumerate() {
            faults.extend(check_outlet(outlet, context).err().map(in_write(to)));
        }
        for (name, xref) in &records.xref {
            keep(Expression::check_syntax(&xref.key), &["xref", name, "key"], &mut faults);
            keep(xref.when.as_deref().map_or(Ok(()), Expression::check_syntax), &["xref", name, "when"], &mut faults);
        }
        let engine = keep(Engine::new(records, Purpose::Deliver, context), &[], &mut faults);
        let (mut key, mut splitter) = (None, None);
        if let Some(engine) = &engine {
            if faults.is_empty() && records.split.is_none() {
                faults = engine.faults_by_declaration();
            }
            key = records.key.as_ref().and_then(|text| {
                let probe = keep(Probe::value(text, step.read.as_ref(), context), &["key"], &mut faults)?;
                Some(Key { probe, text: text.clone() })
            });
            splitter = records
                .split
                .as_ref()
                .and_then(|list| keep(splitter_of(list, &step, context), &["split"], &mut faults));
        }
        let Some(engine) = engine.filter(|_| faults.is_empty()) else {
            let tops = faults.iter_mut().filter_map(|fault| fault.keys.first_mut());
            tops.filter(|key| *key == "write").for_each(|key| *key = "to".to_owned());
            return Err(faults);
        };
        let databases = Tables::of(&step.write, context);
        let mut route = Route { context, engine, key, splitter, databases, bound_at: None, has_live_lookup: false };
        route.own(context.step_name, 0);
        Ok(route)
    }

    /// `stream` is what the messages' ids are unique in. Once a database has seen a `fence`, it refuses lower ones.
    pub fn own(&mut self, stream: &str, fence: i64) {
        self.engine.stream = blake3::hash(stream.as_bytes()).to_hex()[..12].to_owned();
        self.databases.iter_mut().for_each(|tables| tables.own(stream, fence));
    }

    /// What each database's receipts call it: at first, its name in the route. A change holds from the next
    /// [`own`](Self::own).
    pub fn receipt_names(&mut self) -> Vec<&mut String> {
        self.databases.iter_mut().map(|tables| &mut tables.known_as).collect()
    }

    /// The envelope's key if there is one, unless the route's `key` is made from that. The body is not validated.
    pub fn key_of(&mut self, message: &Message) -> Result<Option<String>, Problem> {
        let Some(Key { probe, text }) =
            self.key.as_mut().filter(|key| message.key.is_none() || key.text.contains("message.key"))
        else {
            return Ok(message.key.map(str::to_owned));
        };
        let unreadable = |why: String| Problem::in_record(format!("its key, `{text}`, cannot be read: {why}"));
        match probe.text(message) {
            Ok(None) => Err(unreadable("it is missing or null".to_owned())),
            key => key.map_err(|problem| unreadable(problem.to_string())),
        }
    }

    /// Validates the message, and gives a JSON object for each item, with the fields round the list.
    pub fn split(&mut self, message: &Message) -> Result<Vec<Vec<u8>>, Problem> {
        let Some(splitter) = &mut self.splitter else { return Ok(vec![message.body.to_vec()]) };
        Ok(splitter.run_alone(message)?.into_iter().map(|parcel| parcel.body).collect())
    }

    /// How many messages may be prepared before the first is delivered. A lookup on what the route writes must see
    /// every earlier message.
    pub fn batch_limit(&mut self) -> Result<usize> {
        self.guarded(Route::open).map(|()| if self.has_live_lookup { 1 } else { usize::MAX })
    }

    /// Each message's fate, as it would be alone.
    pub fn prepare(&mut self, batch: &[Message], xrefs: &mut dyn CrossReferences) -> Result<Vec<Prepared>> {
        self.guarded(|route| {
            route.open()?;
            let fates = route.engine.run(batch, &mut route.databases, xrefs)?;
            if std::mem::take(&mut route.engine.doubts_tables) {
                route.databases.iter_mut().try_for_each(Tables::describe)?;
                if route.bound_at != Some(route.version()) {
                    route.open()?;
                    return route.engine.run(batch, &mut route.databases, xrefs);
                }
            }
            Ok(fates)
        })
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let done = work(self);
        if done.is_err() {
            self.engine.close();
            self.databases.iter_mut().for_each(Tables::close);
        }
        done
    }

    fn version(&self) -> u64 {
        self.databases.iter().map(|tables| tables.version).sum()
    }

    fn open(&mut self) -> Result<()> {
        self.databases.iter_mut().try_for_each(|tables| tables.open().map(drop))?;
        if self.engine.open()? || self.bound_at != Some(self.version()) {
            self.engine.forget_plans();
            let columns = self.databases.iter().flat_map(|it| it.tables.iter().flatten()).flat_map(|it| &it.columns);
            let columns = columns.filter_map(|column| Some(Field::new(&column.name, column.ty.clone()?)));
            self.engine.decoder.hints = hints(&self.engine.recipe.step, columns, self.context);
            self.has_live_lookup = false;
            for tables in &mut self.databases {
                self.has_live_lookup |= tables.may_change(&mut self.engine.lookups)?;
            }
            self.bound_at = Some(self.version());
        }
        Ok(())
    }

    /// For each database, the places in `to` of its destinations, which commit together.
    pub fn databases(&self) -> Vec<Vec<usize>> {
        self.databases.iter().map(|tables| tables.members.clone()).collect()
    }

    /// Commits the rows of the messages that the database takes, each with its receipt, in one transaction. Parcels
    /// for other destinations are passed over.
    pub fn deliver(&mut self, database: usize, batch: &[(&Message, &[Parcel])]) -> Result<Vec<Delivery>> {
        self.guarded(|route| route.databases[database].deliver(batch))
    }

    /// Which messages have a receipt. It waits for any commit that is in doubt.
    pub fn received(&mut self, database: usize, ids: &[&str]) -> Result<Vec<bool>> {
        self.guarded(|route| route.databases[database].transact(|receipts, it| receipts.found(it, ids)))
    }

    /// Deletes the receipts of messages that will never be tried again.
    pub fn forget(&mut self, database: usize, ids: &[&str]) -> Result<()> {
        self.guarded(|route| route.databases[database].transact(|receipts, it| receipts.delete(it, ids)))
    }

    /// Deletes the receipts of this age, by the database's clock, and counts them.
    pub fn prune(&mut self, database: usize, older_than: Duration) -> Result<u64> {
        self.guarded(|route| route.databases[database].transact(|receipts, it| receipts.prune(it, older_than)))
    }

    /// Writes the parcel aside, syncs it and renames it. Doing so again gives the same file. `false` if a file of other
    /// content stands there, which stays unless it `replaces`.
    pub fn write_file(&mut self, parcel: &Parcel, replaces: bool) -> Result<bool> {
        let path = parcel.file.as_ref().ok_or_else(|| Fault::definition("this destination is not a file"))?;
        let mut attempt = Attempt::new(std::iter::once(&*path.to_string_lossy()));
        let placed = attempt.write(path, |out| Ok(out.write_all(&parcel.body)?)).and_then(|ready| {
            if !replaces && holds_other(path, &ready.digest).map_err(at(path))? {
                return Ok(false);
            }
            put_in_place(&[ready]).map(|()| true)
        });
        if placed != Ok(true) {
            attempt.sweep(true);
        }
        placed
    }
}

fn holds_other(path: &Path, digest: &str) -> io::Result<bool> {
    match file_digest(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        found => Ok(found? != digest),
    }
}

/// `records` names the records of a format that has several to a message.
fn splitter_of<'c>(list: &str, step: &Step, context: &'c Context<'c>) -> Result<Engine<'c>> {
    let has_records = step.read.as_ref().is_some_and(|read| match read.formats_given()[..] {
        [] => false,
        ["json"] => read.json.as_ref().is_some_and(|options| options.records.is_some()),
        ["xml"] => read.xml.as_ref().is_some_and(|options| options.records.is_some()),
        _ => true,
    });
    let explode = Some(list.to_owned()).filter(|list| !has_records || list != "records");
    Expression::check_syntax(list)?;
    let write = Write { explode, file: Some("part.json".to_owned()), ..Write::default() };
    let step = Step { read: step.read.clone(), ..Step::default() };
    let to = vec![Outlet { write, ..Outlet::default() }];
    Engine::new(&RouteRecords { step, to, ..RouteRecords::default() }, Purpose::Split, context)
}

fn check_outlet(Outlet { write, values, .. }: &Outlet, context: &Context) -> Result<()> {
    let refuse = |is_so: bool, key: &str, message: &str, hint: &str| match is_so {
        true => Err(Fault::definition(message).hint(hint).under(&[key])),
        false => Ok(()),
    };
    refuse(write.create, "create", "one message cannot show what columns a table needs", "create the table first")?;
    let replaces = write.mode == Some(Mode::Replace);
    refuse(replaces, "mode", "each message would wipe out those before it", "use `append` or `upsert`")?;
    let has_ends = write.header.is_some() || write.trailer.is_some();
    refuse(has_ends, "header", "a message is one record, with no header or trailer", "remove them")?;
    refuse(write.db.is_some() && write.file.is_some(), "file", "a destination is one place", "make it two")?;
    let is_for_a_table = write.table.is_some() || !write.sql.is_empty() || write.mode.is_some();
    refuse(is_for_a_table && write.db.is_none(), "table", "`table`, `sql` and `mode` need a `db`", "add `db: NAME`")?;
    let is_one_name = |name: &String| !name.ends_with('/') && Template::compile(name, &context.variables).is_ok();
    let hint = "put `${message.id}` or a field in the name, or name a folder with a / at its end";
    refuse(write.file.as_ref().is_some_and(is_one_name), "file", "every message would be the same file", hint)?;
    values.iter().try_for_each(|text| Expression::check_syntax(text))?;
    let key = write.formats_given().first().copied().or(write.file.as_deref().and_then(format_of));
    key.map_or(Ok(()), |key| format_for(write, key, "", &context.definition.files).map(drop))
}
