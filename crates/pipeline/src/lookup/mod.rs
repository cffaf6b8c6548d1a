//! `lookup`: rows of a table or a file, found by key. A batch's missing keys are fetched together, and remembered.

mod fetch;
mod table;

use std::sync::{Arc, Mutex};

use dayend_port::Database;
use dayend_record::{Arena, Batch, Problem, Result, Value, pack};
use dayend_rules::Expression;

use self::fetch::Fetcher;
pub(crate) use self::table::LookupTable;
use self::table::Rows;
use crate::Context;

/// A cache that outgrows this is emptied, and fills again with what is in use.
const CACHE_BYTES: usize = 32 << 20;

/// A connection that the writing side lends to lookups.
pub(crate) type SharedDatabase = Arc<Mutex<Box<dyn Database>>>;

/// Packed keys, and for each a packed answer: the row as a group, null for none, or the text of a problem.
#[derive(Default)]
struct Answers {
    by_key: foldhash::HashMap<Box<[u8]>, Box<[u8]>>,
    bytes: usize,
}

impl Answers {
    fn put(&mut self, key: &[u8], answer: &Value) {
        const ENTRY_BYTES: usize = 80;
        let mut packed = Vec::new();
        pack::write(answer, &mut packed);
        self.bytes += ENTRY_BYTES + key.len() + packed.len();
        self.by_key.insert(key.into(), packed.into());
    }

    /// A second row for a key is never chosen between.
    fn add_row(&mut self, key: &[u8], row: &Value) {
        self.put(key, if self.by_key.contains_key(key) { &Value::Text("more than one row has this key") } else { row });
    }
}

/// Equal keys give equal bytes.
fn pack_key<'a>(values: impl Iterator<Item = Value<'a>>, out: &mut Vec<u8>) {
    for value in values {
        pack::write(
            &if let Value::Decimal(decimal) = value { Value::Decimal(decimal.normalize()) } else { value },
            out,
        );
    }
}

/// One partition's lookups.
pub(crate) struct Lookups<'l> {
    tables: &'l [LookupTable],
    /// For those that read a database.
    fetchers: Vec<Option<(Fetcher<'l>, Answers)>>,
    /// The place in a row of the first lookup's group.
    first_field: usize,
}

impl<'l> Lookups<'l> {
    /// `needed` are the paths of the fields to fetch, or `None` for all. `database` lends a lookup a connection.
    pub fn over(
        tables: &'l [LookupTable],
        first_field: usize,
        needed: Option<Vec<Vec<usize>>>,
        context: &'l Context<'l>,
        database: &dyn Fn(usize) -> Option<SharedDatabase>,
    ) -> Lookups<'l> {
        let fetcher = |(index, table): (usize, &'l LookupTable)| {
            let is_read = |column| {
                let leads_to_it =
                    |path: &Vec<usize>| path[0] == first_field + index && path.get(1).is_none_or(|it| *it == column);
                needed.as_ref().is_none_or(|paths| paths.iter().any(leads_to_it))
            };
            Some((Fetcher::new(table, &is_read, context, database(index))?, Answers::default()))
        };
        Lookups { tables, fetchers: tables.iter().enumerate().map(fetcher).collect(), first_field }
    }

    /// `keys` has the key of each lookup.
    pub fn apply(&mut self, batch: &mut Batch, keys: &[Vec<Expression>]) -> Result<()> {
        let (arena, mut key) = (batch.arena, Vec::new());
        for (index, (table, expressions)) in self.tables.iter().zip(keys).enumerate() {
            let field = self.first_field + index;
            let mut fetcher = self.fetchers[index].as_mut();
            if let Some((_, cache)) =
                fetcher.as_mut().filter(|(_, cache)| cache.bytes > CACHE_BYTES || !table.is_cached)
            {
                *cache = Answers::default();
            }
            let known = match (&table.rows, &fetcher) {
                (Rows::Loaded(all), _) => all,
                (_, Some((_, cache))) => cache,
                (_, None) => continue,
            };
            // Rows whose keys are not known yet, with those keys.
            let mut waiting: Vec<(usize, &[u8])> = Vec::new();
            for (at, row) in batch.rows.iter_mut().enumerate().filter(|(_, row)| row.is_live()) {
                key.clear();
                match table.key_of(expressions, row.values, row.origin.record, arena, &mut key) {
                    Err(reason) => row.reject(Problem::in_field(&table.name, reason)),
                    Ok(false) => {}
                    Ok(true) => match known.by_key.get(&key[..]) {
                        Some(answer) => table.give(row, field, answer, &key, arena),
                        None => waiting.push((at, arena.alloc_slice_copy(&key))),
                    },
                }
            }
            let Some((fetcher, cache)) = fetcher.filter(|_| !waiting.is_empty()) else { continue };
            fetcher.fetch(waiting.iter().map(|(_, key)| *key).collect(), cache)?;
            for (at, key) in waiting {
                table.give(&mut batch.rows[at], field, &cache.by_key[key], key, arena);
            }
        }
        Ok(())
    }
}

impl LookupTable {
    /// Packs a record's key. False if no row can have it: a part is null, or is nothing that its column could hold.
    #[inline]
    fn key_of<'a>(
        &self,
        expressions: &[Expression],
        values: &[Value<'a>],
        record: u64,
        arena: &'a Arena,
        out: &mut Vec<u8>,
    ) -> Result<bool, String> {
        for (expression, column) in expressions.iter().zip(&self.key_columns) {
            let value = expression.evaluate(values, record, arena)?;
            match column.fit(value, expression.ty(), arena) {
                Ok(Value::Text(text))
                    if text.contains('\0') || column.native == "uuid" && uuid::Uuid::try_parse(text).is_err() =>
                {
                    return Ok(false);
                }
                Ok(Value::Null) | Err(_) => return Ok(false),
                Ok(value) => pack_key([value].into_iter(), out),
            }
        }
        Ok(true)
    }

    #[inline]
    fn give<'a>(&self, row: &mut dayend_record::Row<'a>, field: usize, answer: &[u8], key: &[u8], arena: &'a Arena) {
        match pack::read(&mut &*arena.alloc_slice_copy(answer), arena).unwrap_or(Value::Null) {
            Value::Text(problem) => {
                let mut key = &*arena.alloc_slice_copy(key);
                let parts = std::iter::from_fn(|| pack::read(&mut key, arena)).map(|part| part.to_string());
                row.reject(Problem::in_field(
                    &self.name,
                    format!("looking up {}: {problem}", parts.collect::<Vec<_>>().join(", ")),
                ));
            }
            found => row.values[field] = found,
        }
    }
}
