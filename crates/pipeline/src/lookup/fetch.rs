//! Asks a database for the rows of many keys at once.

use std::sync::{Arc, Mutex};

use dayend_port::{BoundSql, Dialect, each_batch};
use dayend_record::{Arena, Fate, Fault, Result, Schema, Type, Value, locked, pack};

use super::table::{LookupTable, Rows, Stored};
use super::{Answers, SharedDatabase, pack_key};
use crate::Context;

/// SQLite nests a chain of ORs no deeper than a thousand.
const KEYS_A_QUERY: usize = 512;

pub(super) struct Fetcher<'f> {
    table: &'f LookupTable,
    stored: &'f Stored,
    context: &'f Context<'f>,
    /// The target's, or else opened at the first miss.
    database: Option<SharedDatabase>,
    /// The key's columns, then the others that any rule reads.
    places: Vec<usize>,
    selected: Schema,
}

impl<'f> Fetcher<'f> {
    /// `None` for a lookup that is all in memory.
    pub fn new(
        table: &'f LookupTable,
        is_read: &dyn Fn(usize) -> bool,
        context: &'f Context<'f>,
        database: Option<SharedDatabase>,
    ) -> Option<Fetcher<'f>> {
        let Rows::Stored(stored) = &table.rows else { return None };
        let others = (0..table.schema.len()).filter(|&place| is_read(place) && !table.key_places.contains(&place));
        let places: Vec<usize> = table.key_places.iter().copied().chain(others).collect();
        let selected = places.iter().map(|&place| table.schema.fields[place].clone()).collect();
        Some(Fetcher { table, stored, context, database, places, selected })
    }

    /// Leaves an answer for each of the keys.
    pub fn fetch(&mut self, mut keys: Vec<&[u8]>, answers: &mut Answers) -> Result<()> {
        keys.sort_unstable();
        keys.dedup();
        for some in keys.chunks(KEYS_A_QUERY) {
            self.fetch_some(some, answers)
                .map_err(|fault| fault.context(format!("the lookup `{}`", self.table.name)))?;
        }
        Ok(())
    }

    /// The database decides what equals what: `abc` may find `ABC`, or `abc  `. A row that comes back under another
    /// spelling cannot be told to its key, so such keys are asked for one at a time.
    fn fetch_some(&mut self, keys: &[&[u8]], answers: &mut Answers) -> Result<()> {
        let mut rows = 0;
        self.each_row(keys, &mut |own_key, row| {
            rows += 1;
            match keys {
                [only] => answers.add_row(only, row),
                _ if keys.binary_search(&own_key).is_ok() => answers.add_row(own_key, row),
                _ => {}
            }
        })?;
        let missing: Vec<&[u8]> = keys.iter().copied().filter(|key| !answers.by_key.contains_key(*key)).collect();
        let is_exact = self.table.key_columns.iter().all(|column| column.ty != Some(Type::Text));
        match missing.len() {
            _ if rows == 0 || is_exact => missing.iter().for_each(|key| answers.put(key, &Value::Null)),
            0 => {}
            all if all == keys.len() => missing.chunks(1).try_for_each(|key| self.fetch_some(key, answers))?,
            _ => self.fetch_some(&missing, answers)?,
        }
        Ok(())
    }

    /// Calls `visit` with each row's own packed key, and its answer.
    fn each_row(&mut self, keys: &[&[u8]], visit: &mut dyn FnMut(&[u8], &Value)) -> Result<()> {
        let database = match self.database.clone() {
            Some(database) => database,
            None => self.database.insert(Arc::new(Mutex::new(self.context.open_database(&self.stored.db)?))).clone(),
        };
        let (mut database, arena) = (locked(&database), Arena::new());
        let mut values = self.stored.bindings.evaluate(&[], 0, &arena).map_err(Fault::definition)?;
        let sql = BoundSql { text: self.select(database.dialect(), values.len(), keys.len()), names: Vec::new() };
        values.extend(keys.iter().flat_map(|&(mut key)| {
            std::iter::from_fn({
                let arena = &arena;
                move || pack::read(&mut key, arena)
            })
        }));
        let (key_width, mut key) = (self.table.key_places.len(), Vec::new());
        database.read_query(&sql, &values, &self.selected, &mut |source| {
            each_batch(source, self.places.len(), |batch| {
                for row in &batch.rows {
                    key.clear();
                    pack_key(row.values[..key_width].iter().copied(), &mut key);
                    let whole = batch.arena.alloc_slice_fill_copy(self.table.schema.len(), Value::Null);
                    self.places.iter().zip(&*row.values).for_each(|(&place, value)| whole[place] = *value);
                    match &row.fate {
                        Fate::Rejected(problems) => visit(&key, &Value::Text(&problems[0].to_string())),
                        _ => visit(&key, &Value::Group(whole)),
                    }
                }
                Ok(())
            })
        })
    }

    /// `bound` placeholders come before the keys'.
    fn select(&self, dialect: Dialect, bound: usize, keys: usize) -> String {
        let mut numbers = bound + 1..;
        let mut placeholder = || dialect.placeholder(numbers.next().unwrap_or_default());
        let columns: Vec<String> = self.table.key_columns.iter().map(|column| dialect.quote(&column.name)).collect();
        let condition = if let [column] = &columns[..] {
            format!("{column} in ({})", (0..keys).map(|_| placeholder()).collect::<Vec<_>>().join(", "))
        } else {
            let one = |_| {
                columns.iter().map(|column| format!("{column} = {}", placeholder())).collect::<Vec<_>>().join(" and ")
            };
            (0..keys).map(one).collect::<Vec<_>>().join(" or ")
        };
        format!(
            "select {} from ({}\n) looked_up where {condition}",
            dialect.quote_all(self.selected.names()),
            self.stored.sql.text
        )
    }
}
