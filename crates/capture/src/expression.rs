//! The user's SQL, as it stands in a trigger.

use dayend_port::{BoundSql, Column, Dialect, Table};
use dayend_record::{Fault, Result, Type, names};

use crate::Operation;

/// Goes in front of a bare `new.` or `old.`, to make it a binding like the others.
const MARK: &str = ":dayend.";
/// The application's SQLite may be one whose functions take 127 arguments.
const MEMBERS_AT_ONCE: usize = 60;

/// How the changed row's columns are spelled.
#[derive(Clone, Copy)]
pub(crate) struct Changed<'c> {
    pub table: &'c Table,
    pub dialect: Dialect,
    /// `None` outside a trigger, to try the SQL out: each column is then a null of its type.
    pub operation: Option<Operation>,
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(crate) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Changed<'_> {
    /// Without a side, it is the new row's, or the old one's after a delete.
    fn column(&self, side: Option<&str>, column: &Column) -> String {
        let name = self.dialect.quote(&column.name);
        let names_absent_row = match self.dialect {
            // Its own null has the column's type.
            Dialect::Postgres => true,
            Dialect::Mysql | Dialect::Sqlite => false,
        };
        match (self.operation, side) {
            (None, _) => format!("(select {name} from {} where 1 = 0)", self.table.sql_name),
            (Some(Operation::Insert), Some("old")) | (Some(Operation::Delete), Some("new")) if !names_absent_row => {
                "null".to_owned()
            }
            (_, Some(side)) => format!("{side}.{name}"),
            (Some(Operation::Delete), None) => format!("old.{name}"),
            (_, None) => format!("new.{name}"),
        }
    }

    fn binding(&self, name: &str) -> Result<String> {
        let name = name.strip_prefix(&MARK[1..]).unwrap_or(name);
        let side = name.split_once('.').map(|(side, column)| (side.to_lowercase(), column));
        let (side, name) = match &side {
            Some((side, column)) if side == "new" || side == "old" => (Some(side.as_str()), *column),
            _ => (None, name),
        };
        let known = || self.table.columns.iter().map(|column| column.name.as_str());
        let unknown = || {
            let fault = Fault::definition(format!("{} has no column `{name}`", self.table.name));
            fault.hint(names::suggest(name, "columns", known()))
        };
        Ok(self.column(side, &self.table.columns[names::find(name, known()).ok_or_else(unknown)?]))
    }

    /// Fills in `:name`, `new.name` and `old.name`. It ends in a line break, in case its last line is a comment.
    pub fn fill(&self, sql: &str) -> Result<String> {
        let mut marked = String::new();
        for (at, character) in sql.char_indices() {
            let names_a_side = sql.get(at..at + 4).is_some_and(|it| ["new.", "old."].contains(&&*it.to_lowercase()))
                && sql[at + 4..].starts_with(|c: char| c.is_alphabetic() || c == '_')
                && !marked.ends_with(|c: char| in_name(c) || ":.".contains(c));
            marked.push_str(if names_a_side { MARK } else { "" });
            marked.push(character);
        }
        // The two texts part only where there is a binding.
        let BoundSql { text, names } = BoundSql::new(&marked, self.dialect);
        let (mut own, mut bound, mut filled) = (&marked[..], &text[..], String::new());
        for (name, number) in names.iter().zip(1usize..) {
            let shared = own.bytes().zip(bound.bytes()).take_while(|(one, other)| one == other).count();
            let placeholder = self.dialect.placeholder(number).len();
            filled += &own[..shared];
            filled += &self.binding(name)?;
            (own, bound) = (&own[shared + 1 + name.len()..], &bound[shared + placeholder..]);
        }
        Ok((filled + bound).replace(MARK, "") + "\n")
    }

    /// One value, in which a column's bare name will do too.
    pub fn value(&self, sql: &str) -> Result<String> {
        let (filled, lowercase) = (self.fill(sql)?, sql.to_lowercase());
        let named = self.table.columns.iter().filter(|column| lowercase.contains(&column.name.to_lowercase()));
        let in_scope = named.map(|it| format!("{} as {}", self.column(None, it), self.dialect.quote(&it.name)));
        Ok(match &in_scope.collect::<Vec<_>>()[..] {
            [] => format!("({filled})"),
            columns => format!("(select {filled} from (select {}) changed)", columns.join(", ")),
        })
    }

    pub fn as_text(&self, value: &str) -> String {
        match self.dialect {
            Dialect::Mysql => format!("convert({value} using utf8mb4)"),
            Dialect::Postgres | Dialect::Sqlite => format!("cast({value} as text)"),
        }
    }

    /// These columns' values, with colons between them.
    pub fn joined(&self, columns: &[String]) -> String {
        let chosen = columns.iter().filter_map(|name| self.table.columns.iter().find(|column| column.name == *name));
        let parts: Vec<String> = chosen.map(|column| self.as_text(&self.plain(column))).collect();
        match self.dialect {
            _ if parts.is_empty() => self.as_text("null"),
            Dialect::Mysql => format!("concat_ws(':', {})", parts.join(", ")),
            Dialect::Postgres | Dialect::Sqlite => parts.join(" || ':' || "),
        }
    }

    /// In a form that JSON can hold, and that does not depend on the application's session.
    fn plain(&self, column: &Column) -> String {
        let value = self.column(None, column);
        match (self.dialect, &column.ty) {
            (Dialect::Sqlite, ty) => {
                // Left to itself, the application's SQLite may write 15 digits of a float that needs 17.
                let exact = format!(
                    "when 'real' then case when abs({value}) < 9e999 and {value} <> cast(cast({value} as text) as real) \
                     then json(printf('%!.17g', {value})) else {value} end "
                );
                let exact = if *ty == Some(Type::Float) { &*exact } else { "" };
                format!("case typeof({value}) {exact}when 'blob' then '\\x' || lower(hex({value})) else {value} end")
            }
            (Dialect::Mysql, _) if column.native.starts_with("bit") => format!("{value} + 0"),
            (Dialect::Mysql, Some(Type::Bytes)) => format!("concat('\\\\x', lower(hex({value})))"),
            (Dialect::Mysql, Some(Type::Text)) => self.as_text(&value),
            // A `datetime` that holds instants is in UTC, whatever the session's zone.
            (Dialect::Mysql, Some(Type::Timestamptz)) if column.native.starts_with("datetime") => {
                format!("date_format({value}, '%Y-%m-%dT%T.%fZ')")
            }
            (Dialect::Mysql, Some(Type::Timestamptz)) => format!(
                "date_format(timestampadd(microsecond, unix_timestamp({value}) * 1000000, timestamp '1970-01-01 \
                 00:00:00'), '%Y-%m-%dT%T.%fZ')"
            ),
            (Dialect::Mysql | Dialect::Postgres, _) => value,
        }
    }

    /// A query that gives the row as a JSON object.
    pub fn as_json(&self) -> String {
        let name = |column: &Column| match self.dialect {
            Dialect::Mysql => literal(&column.name.replace('\\', "\\\\")),
            Dialect::Postgres | Dialect::Sqlite => literal(&column.name),
        };
        let object = |columns: &[Column]| {
            let members: Vec<String> = columns.iter().map(|it| format!("{}, {}", name(it), self.plain(it))).collect();
            format!("json_object({})", members.join(", "))
        };
        match self.dialect {
            Dialect::Postgres if self.operation == Some(Operation::Delete) => "select row_to_json(old)".to_owned(),
            Dialect::Postgres if self.operation.is_some() => "select row_to_json(new)".to_owned(),
            Dialect::Postgres => "select '{}'".to_owned(),
            Dialect::Mysql => format!("select {}", object(&self.table.columns)),
            Dialect::Sqlite if self.table.columns.len() <= MEMBERS_AT_ONCE => {
                format!("select {}", object(&self.table.columns))
            }
            Dialect::Sqlite => {
                let inside = |columns| format!("substr(rtrim({}, '}}'), 2)", object(columns));
                let parts: Vec<String> = self.table.columns.chunks(MEMBERS_AT_ONCE).map(inside).collect();
                format!("select '{{' || {} || '}}'", parts.join(" || ',' || "))
            }
        }
    }
}
