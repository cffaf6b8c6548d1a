//! The destinations of a route in one database. Many messages commit at once, and each ends as it would have alone.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use dayend_port::{Database, Destination, EncodedRows, Encoder, Refusals, Table, in_transaction, url};
use dayend_project::Write;
use dayend_record::{Arena, Fault, FaultKind, Problem, Result, Value};
use dayend_rules::Scope;
use foldhash::{HashMap, HashSet};

use super::receipts::{Receipts, Sender};
use super::{Delivery, Message, Parcel};
use crate::Context;
use crate::lookup::LookupTable;
use crate::plan::{Output, Picks, to_table};
use crate::target::tables::writer::{Packer, Statements, write_records};
use crate::target::tables::{refuse_the_store, refuse_unfit};

const MOST_FORMS: usize = 2048;

pub(super) struct Tables<'c> {
    context: &'c Context<'c>,
    db: String,
    /// What its receipts call the database.
    pub known_as: String,
    /// These three have an entry for each destination. One that runs statements has no table.
    pub members: Vec<usize>,
    writes: Vec<Write>,
    pub tables: Vec<Option<Table>>,
    /// Goes up when a table is found to have changed.
    pub version: u64,
    sender: Sender,
    link: Option<Link>,
    forms: Vec<Arc<RowForm>>,
}

pub(super) struct Link {
    database: Box<dyn Database>,
    /// Set up at the first transaction, so that trying a route out changes nothing.
    receipts: Option<Receipts>,
    /// What the database is ready to write.
    prepared: Vec<Arc<RowForm>>,
    /// Repeats come after a crash, and in a run. Otherwise it is quicker to be refused a receipt than to look for it.
    expects_repeats: bool,
}

/// The columns that some of a destination's rows fill. Messages differ, since a field that is left out leaves its
/// column to its default, or as it was.
#[derive(Debug)]
struct RowForm {
    to: usize,
    version: u64,
    destination: Option<Destination>,
    statements: Statements,
}

#[derive(Clone, Debug)]
pub(super) struct RowNote {
    form: Arc<RowForm>,
    /// Equal for rows that an upsert takes to be the same.
    upsert_key: Option<u64>,
}

pub(super) struct RowEncoder {
    form: Arc<RowForm>,
    encoder: Box<dyn Encoder>,
    scratch: Vec<u8>,
}

impl RowEncoder {
    pub fn encode<'a>(
        &mut self,
        values: &[Value<'a>],
        arena: &'a Arena,
        out: &mut Vec<u8>,
    ) -> Result<RowNote, Problem> {
        self.encoder.encode(values, arena, out)?;
        let upsert_key = self.form.destination.as_ref().filter(|it| !it.key.is_empty()).map(|destination| {
            self.scratch.clear();
            for &index in &destination.key {
                match destination.columns[index].fit(values[index], &destination.field_types[index], arena) {
                    Ok(Value::Decimal(decimal)) => decimal.normalize().write(&mut self.scratch),
                    fitted => fitted.unwrap_or(values[index]).write_text(&mut self.scratch),
                }
                self.scratch.push(0);
            }
            let mut hasher = foldhash::quality::FixedState::default().build_hasher();
            [destination.table.name.as_bytes(), &self.scratch].iter().for_each(|bytes| hasher.write(bytes));
            hasher.finish()
        });
        Ok(RowNote { form: self.form.clone(), upsert_key })
    }
}

impl<'c> Tables<'c> {
    pub fn of(writes: &[Write], context: &'c Context<'c>) -> Vec<Tables<'c>> {
        let mut all: Vec<Tables> = Vec::new();
        for (to, write, db) in writes.iter().enumerate().filter_map(|(to, it)| Some((to, it, it.db.as_ref()?))) {
            let index = all.iter().position(|tables| tables.db == *db).unwrap_or(all.len());
            if index == all.len() {
                all.push(Tables {
                    context,
                    db: db.clone(),
                    known_as: url::without_passwords(db).to_string(),
                    members: Vec::new(),
                    writes: Vec::new(),
                    tables: Vec::new(),
                    version: 0,
                    sender: Sender::default(),
                    link: None,
                    forms: Vec::new(),
                });
            }
            all[index].members.push(to);
            all[index].writes.push(write.clone());
        }
        all
    }

    /// Two names for one database are two deliveries, so the name is part of the receipt.
    pub fn own(&mut self, stream: &str, fence: i64) {
        self.sender = Sender { name: format!("{stream} to {}", self.known_as), fence };
        self.close();
    }

    pub fn close(&mut self) {
        self.link = None;
    }

    pub fn open(&mut self) -> Result<&mut Link> {
        if self.link.is_none() {
            if self.context.store.is_some() {
                refuse_the_store(&self.db, self.context)?;
            }
            let mut database = (self.context.connect)(&self.context.url(&self.db)?)?;
            database.watch(&self.context.stop);
            self.describe_in(&mut *database)?;
            self.link = Some(Link { database, receipts: None, prepared: Vec::new(), expects_repeats: true });
        }
        Ok(self.link.as_mut().expect("opened just above"))
    }

    /// The link, and the receipts that it keeps between transactions.
    fn with_receipts<T>(&mut self, work: impl FnOnce(&mut Link, &Receipts) -> Result<T>) -> Result<T> {
        let receipts = match self.open()?.receipts.take() {
            Some(receipts) => receipts,
            None => {
                let beside = self.writes.iter().find_map(|it| it.table.as_ref()).map(|it| self.context.render(it));
                let (beside, sender) = (beside.transpose()?, self.sender.clone());
                Receipts::open(&mut *self.open()?.database, beside.as_deref(), &sender)?
            }
        };
        let link = self.open()?;
        work(link, &receipts).inspect(|_| link.receipts = Some(receipts))
    }

    /// Looks at the tables again.
    pub fn describe(&mut self) -> Result<()> {
        if let Some(mut link) = self.link.take() {
            self.describe_in(&mut *link.database)?;
            self.link = Some(Link { prepared: Vec::new(), ..link });
        }
        Ok(())
    }

    fn describe_in(&mut self, database: &mut dyn Database) -> Result<()> {
        let mut describe = |write: &Write| {
            let Some(name) = &write.table else { return Ok(None) };
            let table = database.describe(&self.context.render(name)?, false)?;
            refuse_unfit(&table, write.mode.unwrap_or_default(), false, database.label())
                .map_err(|fault| if table.exists { fault } else { fault.hint("create it") })?;
            Ok(Some(table))
        };
        let tables = self.writes.iter().map(&mut describe).collect::<Result<Vec<_>>>()?;
        if tables != self.tables {
            (self.tables, self.version) = (tables, self.version + 1);
            self.forms.clear();
        }
        Ok(())
    }

    /// Whether writing these tables may change what one of the lookups gives.
    pub fn may_change(&mut self, lookups: &mut [LookupTable]) -> Result<bool> {
        let tables = self.tables.clone();
        let database = &mut *self.open()?.database;
        lookups.iter_mut().try_for_each(|lookup| lookup.relate_to(database, &tables))?;
        Ok(lookups.iter().any(|lookup| lookup.is_live))
    }

    /// The inner fault says why these fields do not meet the table.
    pub fn encoder(&mut self, to: usize, output: &Output, scope: &Scope) -> Result<Result<(Picks, RowEncoder)>> {
        let dialect = self.open()?.database.dialect();
        let member = self.members.iter().position(|&member| member == to).unwrap_or_default();
        let write = &self.writes[member];
        let statements = Statements::of(write, dialect);
        let met = match &self.tables[member] {
            Some(table) => to_table(write, output, table).map(|(destination, picks)| (Some(destination), picks)),
            None => Picks::for_statements(&statements.list, scope).map(|picks| (None, picks)),
        };
        let (destination, picks) = match met {
            Ok(met) => met,
            Err(fault) => return Ok(Err(fault)),
        };
        let link = self.open()?;
        link.prepared.clear();
        let encoder = link.database.prepare(destination.as_slice())?.pop().unwrap_or_else(|| Box::new(Packer));
        let columns = |destination: &Option<Destination>| destination.as_ref().map(|it| it.columns.clone());
        let wanted = columns(&destination);
        let known = self.forms.iter().find(|form| form.to == to && columns(&form.destination) == wanted).cloned();
        let form = known.unwrap_or_else(|| {
            if self.forms.len() >= MOST_FORMS {
                self.forms.clear();
            }
            self.forms.push_mut(Arc::new(RowForm { to, version: self.version, destination, statements })).clone()
        });
        Ok(Ok((picks, RowEncoder { form, encoder, scratch: Vec::new() })))
    }

    pub fn transact<T>(&mut self, work: impl FnOnce(&Receipts, &mut dyn Database) -> Result<T>) -> Result<T> {
        self.with_receipts(|Link { database, .. }, receipts| {
            in_transaction(&mut **database, |database| receipts.enter(database).and_then(|()| work(receipts, database)))
        })
    }

    pub fn deliver(&mut self, batch: &[(&Message, &[Parcel])]) -> Result<Vec<Delivery>> {
        self.open()?;
        let mut forms: Vec<Arc<RowForm>> = Vec::new();
        let notes = batch.iter().flat_map(|(_, parcels)| *parcels).filter_map(|parcel| parcel.row.as_ref());
        for RowNote { form, .. } in notes.filter(|note| self.members.contains(&note.form.to)) {
            if !forms.iter().any(|known| Arc::ptr_eq(known, form)) {
                forms.push(form.clone());
            }
        }
        if forms.iter().any(|form| form.version != self.version) {
            return Err(Fault::new(FaultKind::Transient, "a table was altered after these messages were prepared"));
        }
        // Parents are listed before their children, and must go first.
        forms.sort_by_key(|form| form.to);
        self.with_receipts(|link, receipts| {
            if !forms.iter().map(Arc::as_ptr).eq(link.prepared.iter().map(Arc::as_ptr)) {
                link.database.prepare(&forms.iter().filter_map(|form| form.destination.clone()).collect::<Vec<_>>())?;
                link.prepared = forms;
            }
            let mut keeps_keys_apart = false;
            loop {
                link.database.begin()?;
                match link.write(receipts, batch, keeps_keys_apart).inspect_err(|_| link.database.rollback())? {
                    Some(deliveries) => return link.database.commit().map(|()| deliveries),
                    None => link.database.rollback(),
                }
                keeps_keys_apart = true;
            }
        })
    }
}

impl Link {
    /// The parcels that are this database's, each with the place of its form among those prepared.
    fn own<'p>(&self, parcels: &'p [Parcel]) -> impl Iterator<Item = (usize, &'p Parcel)> + Clone {
        let place = |note: &RowNote| self.prepared.iter().position(|form| Arc::ptr_eq(form, &note.form));
        parcels.iter().filter_map(move |parcel| Some((place(parcel.row.as_ref()?)?, parcel)))
    }

    /// Sorts the messages into rounds, each of which is one write.
    ///
    /// A write goes form by form, so a key's next message joins the same round only if both have the same one form. An
    /// upsert keeps only the last row of a key, and the database must judge each, so those never share a round.
    fn rounds(&self, batch: &[(&Message, &[Parcel])], waiting: &[usize], keeps_keys_apart: bool) -> Vec<Vec<usize>> {
        let mut rounds: Vec<Vec<usize>> = Vec::new();
        let (mut by_key, mut by_row) = (HashMap::default(), HashMap::<u64, usize>::default());
        for &index in waiting {
            let (message, own) = (batch[index].0, self.own(batch[index].1));
            let mut forms = own.clone().map(|(form, _)| form);
            let sole_form = forms.next().filter(|first| forms.all(|form| form == *first) && !keeps_keys_apart);
            let rows = own.filter_map(|(_, parcel)| parcel.row.as_ref()?.upsert_key);
            let after_key = match message.key.and_then(|key| by_key.get(key)) {
                Some(&(round, form)) => round + usize::from(sole_form.is_none() || form != sole_form),
                None => 0,
            };
            let round = rows.clone().filter_map(|row| Some(by_row.get(&row)? + 1)).fold(after_key, usize::max);
            by_key.extend(message.key.map(|key| (key, (round, sole_form))));
            by_row.extend(rows.map(|row| (row, round)));
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].push(index);
        }
        rounds
    }

    /// Begins a transaction's work. Says which had a receipt already.
    fn add_receipts(&mut self, receipts: &Receipts, ids: &[&str]) -> Result<Vec<bool>> {
        let database = &mut *self.database;
        receipts.enter(database)?;
        if !self.expects_repeats {
            if receipts.add(database, ids).is_ok() {
                return Ok(vec![false; ids.len()]);
            }
            database.rollback();
            database.begin().and_then(|()| receipts.enter(database))?;
        }
        let found = receipts.found(database, ids)?;
        self.expects_repeats = found.contains(&true);
        let new: Vec<&str> = ids.iter().zip(&found).filter(|(_, is_found)| !**is_found).map(|(id, _)| *id).collect();
        receipts.add(database, &new).map(|()| found)
    }

    /// `None` if a refused message shared a write with a later one of its key, which must be undone.
    fn write(
        &mut self,
        receipts: &Receipts,
        batch: &[(&Message, &[Parcel])],
        keeps_keys_apart: bool,
    ) -> Result<Option<Vec<Delivery>>> {
        let ids: Vec<&str> = batch.iter().map(|(message, _)| message.id).collect();
        let found = self.add_receipts(receipts, &ids)?;
        let mut deliveries: Vec<Delivery> =
            found.iter().map(|&is_found| if is_found { Delivery::Repeated } else { Delivery::Held }).collect();
        let waiting: Vec<usize> = (0..batch.len()).filter(|&index| !found[index]).collect();
        let statements: Vec<Statements> = self.prepared.iter().map(|form| form.statements.clone()).collect();
        let mut rows: Vec<EncodedRows> = self.prepared.iter().map(|_| EncodedRows::default()).collect();
        let mut held = HashSet::<&str>::default();
        for mut round in self.rounds(batch, &waiting, keeps_keys_apart) {
            let is_held = |held: &HashSet<&str>, index: usize| batch[index].0.key.is_some_and(|key| held.contains(key));
            round.retain(|&index| !is_held(&held, index));
            rows.iter_mut().for_each(|rows| rows.cut_from(0));
            for (record, &index) in round.iter().enumerate() {
                for (form, parcel) in self.own(batch[index].1) {
                    rows[form].bytes.extend_from_slice(&parcel.body);
                    rows[form].end_row(record);
                }
            }
            let mut refusals = Refusals { records: Vec::new(), bearable: u64::MAX };
            write_records(&mut *self.database, &statements, &rows, round.len(), &mut refusals)?;
            let mut refused = refusals.records.into_iter().peekable();
            for (record, &index) in round.iter().enumerate() {
                deliveries[index] = match refused.next_if(|(refused, _)| *refused == record) {
                    _ if is_held(&held, index) => return Ok(None),
                    Some((_, problem)) => {
                        held.extend(batch[index].0.key);
                        Delivery::Refused(problem)
                    }
                    None => Delivery::Delivered,
                };
            }
        }
        let left = waiting.iter().filter(|&&index| deliveries[index] != Delivery::Delivered);
        receipts.delete(&mut *self.database, &left.map(|&index| ids[index]).collect::<Vec<_>>())?;
        Ok(Some(deliveries))
    }
}
