//! Reads a table's description from `information_schema`. MariaDB opens every table on the server for a query that
//! does not name one, so these join nothing.

use std::collections::HashMap;
use std::sync::Arc;

use dayend_db::table_name::{self, Part};
use dayend_port::{Column, Dialect, Table};
use dayend_record::{Fault, Result, Type};

use crate::charset::Repertoire;
use crate::session::Session;
use crate::types::{Declared, Quirk, Storage};

/// A database's name and a table's.
pub(crate) type Place = (String, String);

/// What `describe` learned and a [`Table`] has no place for.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableDetails {
    pub place: Place,
    pub declared: Vec<Declared>,
    /// By column name.
    pub storage: HashMap<String, Storage>,
    /// The name and the columns of each unique index, to name the field in a refusal.
    pub unique_indexes: Vec<(String, Vec<String>)>,
}

const COLUMNS: &str = "
    select column_name, lower(data_type), column_type, character_maximum_length, character_octet_length,
           character_set_name, column_comment, is_nullable = 'YES', column_default is not null, lower(extra)
    from information_schema.columns where table_schema = ? and table_name = ? order by ordinal_position";

const UNIQUE_INDEXES: &str = "
    select index_name, column_name, sub_part is null from information_schema.statistics
    where table_schema = ? and table_name = ? and non_unique = 0 order by index_name, seq_in_index";

const CASCADES: &str = "
    select distinct constraint_schema, table_name from information_schema.referential_constraints
    where unique_constraint_schema = ? and referenced_table_name = ? and delete_rule not in ('RESTRICT', 'NO ACTION')";

const TRIGGERS: &str = "
    select count(*) from information_schema.triggers
    where event_object_schema = ? and event_object_table = ? and event_manipulation = 'INSERT'";

const CHECKS: &str =
    "select check_clause from information_schema.check_constraints where constraint_schema = ? and table_name = ?";

pub(crate) fn describe(session: &mut Session, name: &str) -> Result<(Table, TableDetails)> {
    let (place, exists) = find(session, name)?;
    let sql_prefix = format!("{}.", Dialect::Mysql.quote(&place.0));
    let sql_name = format!("{sql_prefix}{}", Dialect::Mysql.quote(&place.1));
    let mut table = Table { name: shown(&place), sql_name, sql_prefix, exists, ..Table::default() };
    let mut details = TableDetails { place, ..TableDetails::default() };
    if exists {
        add_indexes(session, &mut table, &mut details)?;
        add_columns(session, &mut table, &mut details)?;
        let children: Vec<Place> = session.rows(CASCADES, details.place.clone())?;
        table.cascades_to = children.iter().filter(|child| **child != details.place).map(shown).collect();
        table.hazard = hazard(session, &details.place)?;
    }
    Ok((table, details))
}

pub(crate) fn shown((schema, table): &Place) -> String {
    format!("{schema}.{table}")
}

/// The table that a user's name means, and whether it is there.
fn find(session: &mut Session, name: &str) -> Result<(Place, bool)> {
    let in_backticks = name.trim_start().starts_with('`') || name.trim_end().ends_with('`');
    let (schema, table) = table_name::parse(&if in_backticks { name.replace('`', "\"") } else { name.to_owned() })?;
    let (current, folding): (Option<String>, u8) = session.row("select database(), @@lower_case_table_names", ())?;
    // An unquoted name means its exact spelling if that is there, and otherwise the only one that differs in case.
    let choose = |part: &Part, mut alike: Vec<String>| {
        if alike.contains(&part.text) {
            return (part.text.clone(), true);
        }
        alike.retain(|name| name.to_lowercase() == part.text.to_lowercase() && (!part.quoted || folding != 0));
        match alike.pop().filter(|_| alike.is_empty()) {
            Some(only) => (only, true),
            None => (if folding == 1 { part.text.to_lowercase() } else { part.text.clone() }, false),
        }
    };
    let schema = match schema {
        Some(part) => choose(&part, session.rows("select schema_name from information_schema.schemata", ())?).0,
        None => current.ok_or_else(|| {
            Fault::definition(format!("no database is selected for {name}"))
                .hint("end the URL with /DATABASE, or write DATABASE.TABLE")
        })?,
    };
    let alike =
        "select table_name from information_schema.tables where table_schema = ? and lower(table_name) = lower(?)";
    let (table, exists) = choose(&table, session.rows(alike, (&schema, &table.text))?);
    Ok(((schema, table), exists))
}

pub(crate) fn declared_columns(session: &mut Session, place: &Place) -> Result<Vec<Declared>> {
    let declared = |(name, family, full, characters, bytes, charset, comment, nullable, has_default, extra)| Declared {
        name,
        family,
        full,
        characters,
        bytes,
        charset,
        comment,
        nullable,
        has_default,
        extra,
    };
    Ok(session.rows(COLUMNS, place.clone())?.into_iter().map(declared).collect())
}

/// The columns whose type does not show that they hold JSON or instants. MariaDB's `json` is a text with a check.
pub(crate) fn hidden_types(
    session: &mut Session,
    place: &Place,
    declared: &[Declared],
) -> Result<HashMap<String, Type>> {
    let checks: Vec<String> = if session.server.is_mariadb { session.rows(CHECKS, place.clone())? } else { Vec::new() };
    let is_json = |name| checks.contains(&format!("json_valid({})", Dialect::Mysql.quote(name)));
    let hidden = declared.iter().filter_map(|column| {
        let checked = (column.family == "longtext" && is_json(&column.name)).then_some(Type::Json);
        Some((column.name.clone(), column.marked_type().or(checked)?))
    });
    Ok(hidden.collect())
}

fn add_columns(session: &mut Session, table: &mut Table, details: &mut TableDetails) -> Result<()> {
    details.declared = declared_columns(session, &details.place)?;
    let mut hidden = hidden_types(session, &details.place, &details.declared)?;
    let has_triggers = session.row::<u64>(TRIGGERS, details.place.clone())? > 0;
    table.has_triggers = has_triggers;
    let mut repertoires: HashMap<&str, Arc<Repertoire>> = HashMap::new();
    for declared in &details.declared {
        let (ty, limits, mut quirk) = declared.resolve(session.server);
        if let Quirk::SpelledDecimal { in_key } = &mut quirk {
            *in_key = table.unique_keys.iter().any(|key| key.contains(&declared.name));
        }
        let narrow = declared.charset.as_deref().filter(|charset| *charset != "utf8mb4");
        if let Some(charset) = narrow.filter(|charset| !repertoires.contains_key(charset)) {
            repertoires.insert(charset, Arc::new(Repertoire::ask(session, charset)?));
        }
        let counts = declared.extra.contains("auto_increment");
        let generated = ["virtual generated", "stored generated"].iter().any(|word| declared.extra.contains(word));
        // An enum that is left out takes its first value.
        let fills_itself = declared.nullable || declared.has_default || counts || declared.family == "enum";
        let storage = Storage {
            quirk,
            replaces_null: counts || declared.family == "timestamp" && !declared.nullable,
            repertoire: narrow.map(|charset| repertoires[charset].clone()),
        };
        details.storage.insert(declared.name.clone(), storage);
        table.columns.push(Column {
            name: declared.name.clone(),
            ty: Some(hidden.remove(&declared.name).unwrap_or(ty)),
            limits,
            native: declared.full.clone(),
            generated,
            required: !(fills_itself || generated || has_triggers),
            not_null: !declared.nullable,
        });
    }
    Ok(())
}

fn add_indexes(session: &mut Session, table: &mut Table, details: &mut TableDetails) -> Result<()> {
    let parts: Vec<(String, Option<String>, bool)> = session.rows(UNIQUE_INDEXES, details.place.clone())?;
    for index in parts.chunk_by(|left, right| left.0 == right.0) {
        let columns: Vec<String> = index.iter().filter_map(|(_, column, _)| column.clone()).collect();
        // An index on a prefix or an expression takes different keys for the same.
        if index.iter().all(|(_, column, whole)| column.is_some() && *whole) {
            table.unique_keys.push(columns.clone());
        }
        details.unique_indexes.push((index[0].0.clone(), columns));
    }
    Ok(())
}

pub(crate) fn hazard(session: &mut Session, place: &Place) -> Result<Option<Fault>> {
    let about = "select table_type, engine from information_schema.tables where table_schema = ? and table_name = ?";
    let (name, found) = (shown(place), session.rows::<(String, Option<String>)>(about, place.clone())?.pop());
    Ok(found.and_then(|(kind, engine)| match (kind.as_str(), engine.as_deref().unwrap_or("unknown")) {
        ("BASE TABLE" | "SYSTEM VERSIONED", "InnoDB") => None,
        ("BASE TABLE" | "SYSTEM VERSIONED", engine) => Some(
            Fault::definition(format!(
                "{name} uses the {engine} engine: its rows would not commit with the load's checkpoint"
            ))
            .hint(format!("run `alter table {name} engine = InnoDB`")),
        ),
        ("VIEW", _) => Some(Fault::definition(format!("{name} is a view")).hint("load the table under it")),
        (kind, _) => Some(Fault::definition(format!("{name} is a {}, not a table", kind.to_lowercase()))),
    }))
}
