//! What a step reads: its input and its lookups.

use dayend_port::ReadFormat;
use dayend_project::{Read, Step, Write};
use dayend_rules::Expression;

use super::Checker;
use crate::input::is_s3_url;
use crate::order::order_matters_to_lookup;

impl Checker<'_> {
    pub(super) fn read(&mut self, read: &Read) -> Option<Box<dyn ReadFormat>> {
        if let Some(db) = &read.db {
            self.database(db);
            let is_alone = read.file.is_empty() && read.formats_given().is_empty();
            self.require(
                is_alone,
                &["db"],
                "records come from a file or a database, not both",
                "remove `db`, or the keys of the file",
            );
            self.require(
                read.query.is_some() != read.table.is_some(),
                &[],
                "`db` needs either a `query` or a `table`",
                "give one of them",
            );
            read.table.iter().for_each(|table| drop(self.template(table, "table")));
            self.statements(read.query.as_slice(), "query", true);
            return None;
        }
        self.require(
            !read.file.is_empty(),
            &[],
            "a `file` is missing, or a `db` with a `query` or a `table`",
            "add `file: PATH`",
        );
        self.require(
            read.file.is_empty() || read.query.is_none() && read.table.is_none(),
            &[],
            "a query needs a database",
            "add `db: NAME`",
        );
        let names: Vec<Option<String>> = read.file.iter().map(|file| self.template(file, "file")).collect();
        let name = names.into_iter().next()?.unwrap_or_default();
        let name = if is_s3_url(&name) { name.split('?').next().unwrap_or_default().to_owned() } else { name };
        // Without a key, the format may have to wait for the file's real name.
        let waits = name.is_empty() || name.ends_with(['*', '?', ']']) || name.to_lowercase().ends_with(".zip");
        if read.formats_given().is_empty() && waits {
            return None;
        }
        self.note(read.format(&name, &self.definition.files), &[])
    }

    pub(super) fn lookups(&mut self, step: &Step) {
        for (name, lookup) in &step.lookup {
            self.under(&["lookup", name], |checker| {
                checker.read(&lookup.source());
                checker.require(
                    !lookup.key.is_empty(),
                    &["key"],
                    "a lookup needs a key",
                    "write `key: {COLUMN: EXPRESSION}`",
                );
                lookup
                    .key
                    .iter()
                    .for_each(|(column, text)| _ = checker.note(Expression::check_syntax(text), &["key", column]));
            });
            let is_written = |write: &Write| {
                write.db == lookup.db
                    && lookup.cache != Some(true)
                    && (!write.sql.is_empty() || write.table == lookup.table)
            };
            if lookup.db.is_some() && step.write.iter().any(is_written) {
                self.note(order_matters_to_lookup(step, name), &[]);
            }
        }
    }
}
