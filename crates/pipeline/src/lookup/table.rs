//! What a lookup reads, settled before the first record.

use dayend_port::{BoundSql, Column, Database, Hints, Position, Table, each_batch, url};
use dayend_project::{Lookup, Step};
use dayend_record::{Fate, Fault, Result, Schema, Value, names};

use super::{Answers, pack_key};
use crate::Context;
use crate::bindings::Bindings;
use crate::input::{InputSet, Query};

/// A file is held in memory. One that takes more than this belongs in a table.
const FILE_BYTES: usize = 1 << 30;

pub(crate) struct LookupTable {
    pub name: String,
    pub schema: Schema,
    /// In the order of the lookup's `key`: their places in the schema, and what they can hold.
    pub(super) key_places: Vec<usize>,
    pub(super) key_columns: Vec<Column>,
    pub(super) rows: Rows,
    pub(super) is_cached: bool,
    /// The step's own writes may change what it gives, so each record must see those of the records before it.
    pub is_live: bool,
    /// It reads through the target's connection.
    pub is_on_target: bool,
    stated_cache: Option<bool>,
}

pub(super) enum Rows {
    Loaded(Answers),
    Stored(Box<Stored>),
}

pub(super) struct Stored {
    pub db: String,
    /// Tells the database from others, however its URL is spelled.
    identity: String,
    pub sql: BoundSql,
    pub bindings: Bindings,
    /// `None` for a query.
    table: Option<Table>,
}

impl LookupTable {
    pub fn open_all(step: &Step, context: &Context) -> Result<Vec<LookupTable>> {
        let open = |(name, lookup): (&String, &Lookup)| {
            LookupTable::open(name, lookup, context).map_err(|fault| fault.under(&["lookup", name]))
        };
        step.lookup.iter().map(open).collect()
    }

    /// A group that rules can read as they read a lookup's, and that the caller fills.
    pub fn given(name: &str, schema: Schema) -> LookupTable {
        LookupTable {
            name: name.to_owned(),
            schema,
            key_places: Vec::new(),
            key_columns: Vec::new(),
            rows: Rows::Loaded(Answers::default()),
            is_cached: true,
            is_live: false,
            is_on_target: false,
            stated_cache: None,
        }
    }

    fn open(name: &str, lookup: &Lookup, context: &Context) -> Result<LookupTable> {
        let source = lookup.source();
        let (schema, query, file) = match &lookup.db {
            Some(_) => Query::prepare(&source, None, context).map(|query| (query.schema.clone(), Some(query), None))?,
            None => {
                let hints = Hints {
                    names: lookup.key.keys().cloned().collect(),
                    zone: context.zone().map(str::to_owned),
                    ..Hints::default()
                };
                InputSet::of_files(&source, &hints, context).map(|files| (files.schema.clone(), None, Some(files)))?
            }
        };
        let place = |column: &String| {
            let unknown = || {
                Fault::definition(format!("there is no column `{column}` to look up by")).hint(names::suggest(
                    column,
                    "columns",
                    schema.names(),
                ))
            };
            schema.find(column).ok_or_else(|| unknown().under(&["key", column]))
        };
        let key_places = lookup.key.keys().map(place).collect::<Result<Vec<_>>>()?;
        let declared = query.iter().flat_map(|query| &query.table).flat_map(|table| &table.columns);
        let key_column = |&place: &usize| {
            let field = &schema.fields[place];
            let plain = Column::plain(&field.name, Some(field.ty.clone()), field.ty.to_string());
            declared.clone().find(|column| column.name == field.name && column.ty == plain.ty).cloned().unwrap_or(plain)
        };
        let key_columns = key_places.iter().map(key_column).collect();
        let rows = match (query, &lookup.db) {
            (Some(query), Some(db)) => {
                let (mut database, sql, bindings, table) = query.into_parts();
                Rows::Stored(Box::new(Stored {
                    db: db.clone(),
                    identity: identity(&mut *database)?,
                    sql,
                    bindings,
                    table,
                }))
            }
            _ => Rows::Loaded(
                file.iter().try_fold(Answers::default(), |answers, files| load(files, &key_places, answers))?,
            ),
        };
        let (name, is_cached) = (name.to_owned(), lookup.cache != Some(false));
        Ok(LookupTable {
            name,
            schema,
            key_places,
            key_columns,
            rows,
            is_cached,
            is_live: false,
            is_on_target: false,
            stated_cache: lookup.cache,
        })
    }

    /// Finds out whether the step writes what this reads. `written` has `None` for an output that runs statements.
    /// Where that cannot be known, as with statements, triggers and views, it is taken to be so.
    pub fn relate_to(&mut self, target: &mut dyn Database, written: &[Option<Table>]) -> Result<()> {
        let Rows::Stored(stored) = &self.rows else { return Ok(()) };
        if stored.identity != identity(target)? {
            return Ok(());
        }
        let reads = |table: &Table| match &stored.table {
            Some(own) if own.hazard.is_none() => {
                own.name == table.name || own.family.is_some() && own.family == table.family
            }
            _ => true,
        };
        let may_change =
            written.iter().any(|table| table.as_ref().is_none_or(|table| table.has_triggers || reads(table)));
        self.is_live = self.stated_cache.map_or(may_change, |cache| !cache);
        self.is_cached = !self.is_live;
        // With one writer, a second connection would wait for the load's own lock.
        self.is_on_target = self.is_live || target.dialect().facts().has_one_writer;
        Ok(())
    }
}

fn identity(database: &mut dyn Database) -> Result<String> {
    if let Some(query) = database.dialect().facts().identity_query {
        return database.query_one(query, &[])?.take();
    }
    let file = url::sqlite_path(database.label()).map(std::fs::canonicalize).transpose()?;
    Ok(file.unwrap_or_default().display().to_string())
}

fn load(files: &InputSet, key_places: &[usize], mut answers: Answers) -> Result<Answers> {
    let mut key = Vec::new();
    for input in &files.inputs {
        each_batch(&mut input.open(&Position::default())?, files.schema.len(), |batch| {
            for row in &batch.rows {
                if let Fate::Rejected(problems) = &row.fate {
                    return Err(Fault::failed(format!(
                        "{}, record {}: {}",
                        input.note.name, row.origin.record, problems[0]
                    ))
                    .hint("a lookup's file must be whole"));
                }
                key.clear();
                pack_key(key_places.iter().map(|&place| row.values[place]), &mut key);
                answers.add_row(&key, &Value::Group(row.values));
            }
            if answers.bytes > FILE_BYTES {
                return Err(Fault::failed(format!("{} takes over 1 GiB as a lookup", input.note.name))
                    .hint("load it into a table, and look that up"));
            }
            Ok(())
        })?;
    }
    Ok(answers)
}
