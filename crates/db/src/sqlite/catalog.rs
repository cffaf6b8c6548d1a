//! Reads a table's description from the schema.

use dayend_port::{Connection, Dialect, Table, params};
use dayend_record::{Fault, Result};

use super::types;
use crate::table_name;

#[derive(Clone, Debug, Default)]
pub(super) struct TableDetails {
    /// SQLite would make up a number for a null here, or let the null in.
    pub primary_key: Vec<String>,
    /// A trigger or a deferred key can refuse a row after part of its work is done.
    pub fails_late: bool,
}

const UNIQUE_INDEXES: &str = "
    select (select json_group_array(name) from pragma_index_info(list.name)) from pragma_index_list(?) list
    where list.\"unique\" and not list.partial and not exists (select 1 from pragma_index_info(list.name) where \
    name is null)";

const CASCADES: &str = "
    select distinct other.name from sqlite_schema other, pragma_foreign_key_list(other.name) key
    where other.type = 'table' and key.\"table\" = ?1 collate nocase and other.name <> ?1
      and key.on_delete in ('CASCADE', 'SET NULL', 'SET DEFAULT')";

pub(super) fn describe(connection: &mut dyn Connection, name: &str) -> Result<(Table, TableDetails)> {
    let name = match table_name::parse(name)? {
        (Some(schema), table) if !schema.text.eq_ignore_ascii_case("main") => format!("{}.{}", schema.text, table.text),
        (_, table) => table.text,
    };
    let mut table =
        Table { name: name.to_ascii_lowercase(), sql_name: Dialect::Sqlite.quote(&name), ..Table::default() };
    let mut details = TableDetails::default();
    let find = "select name, sql from sqlite_schema where type in ('table', 'view') and name = ? collate nocase";
    let Some(mut found) = connection.query(find, params![&name])?.pop() else { return Ok((table, details)) };
    let (name, definition): (String, String) = (found.take()?, found.take()?);
    let words = keywords(&definition);
    let triggers = "select 1 from sqlite_schema where type = 'trigger' and tbl_name = ? collate nocase";
    table.has_triggers = !connection.query(triggers, params![&name])?.is_empty();
    table.exists = true;
    table.hazard = hazard(&name, &words);
    details.fails_late = table.has_triggers || words.iter().any(|word| word == "DEFERRED");
    let columns = "select name, type, hidden > 1, pk > 0, \"notnull\", dflt_value is null from pragma_table_xinfo(?)";
    for mut row in connection.query(columns, params![&name])? {
        let mut column = types::column(&row.take::<String>()?, &row.take::<String>()?, &definition);
        let (generated, in_primary_key): (bool, bool) = (row.take()?, row.take()?);
        let (not_null, lacks_default): (bool, bool) = (row.take()?, row.take()?);
        column.generated = generated;
        // The encoder refuses a null in the primary key.
        column.not_null = not_null || in_primary_key;
        column.required = not_null && lacks_default && !generated && !in_primary_key;
        details.primary_key.extend(in_primary_key.then(|| column.name.clone()));
        table.columns.push(column);
    }
    table.unique_keys = connection
        .query(UNIQUE_INDEXES, params![&name])?
        .iter_mut()
        .map(|row| row.take_json())
        .collect::<Result<_>>()?;
    table.unique_keys.extend((!details.primary_key.is_empty()).then(|| details.primary_key.clone()));
    table.cascades_to =
        connection.query(CASCADES, params![&name])?.iter_mut().map(|row| row.take()).collect::<Result<_>>()?;
    Ok((table, details))
}

fn hazard(name: &str, words: &[String]) -> Option<Fault> {
    if let Some(kind @ ("VIEW" | "VIRTUAL")) = words.get(1).map(String::as_str) {
        let kind = if kind == "VIEW" { "view" } else { "virtual table" };
        return Some(Fault::definition(format!("{name} is a {kind}")).hint("load an ordinary table"));
    }
    let clause = words.windows(3).find(|three| three[0] == "ON" && three[1] == "CONFLICT" && three[2] != "ABORT")?;
    let message =
        format!("{name} has an ON CONFLICT {} clause, with which SQLite drops or undoes rows unseen", clause[2]);
    Some(
        Fault::definition(message)
            .hint("create the table without it, and use `mode: upsert` if later records should win"),
    )
}

/// The bare words of a statement, in capitals: not its strings, quoted names or comments.
fn keywords(sql: &str) -> Vec<String> {
    const ENCLOSED: [(&str, &str); 6] = [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
    let (mut words, mut rest) = (Vec::new(), sql);
    while let Some(first) = rest.chars().next() {
        let word_length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        words.extend((word_length > 0).then(|| rest[..word_length].to_ascii_uppercase()));
        rest = match ENCLOSED.iter().find(|(open, _)| rest.starts_with(open)) {
            Some((open, close)) => rest[open.len()..].split_once(close).map_or("", |(_, after)| after),
            None => &rest[word_length.max(first.len_utf8())..],
        };
    }
    words
}
