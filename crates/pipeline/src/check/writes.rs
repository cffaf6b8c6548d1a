//! What a step writes: tables, files, or a sort's one file.

use dayend_port::Mode;
use dayend_project::{Step, Write, format_of};

use super::Checker;

impl Checker<'_> {
    pub(super) fn sort_output(&mut self, step: &Step) {
        let is_bare = |write: &Write| {
            write.file.is_some()
                && format!("{:?}", Write { file: None, ..write.clone() }) == format!("{:?}", Write::default())
        };
        let is_one_file =
            step.write.len() <= 1 && step.write.iter().all(|write| is_bare(write) && !write.is_standard_output());
        self.require(
            is_one_file,
            &["write"],
            "a sort writes one file, with its records' bytes as they are",
            "give `write` a `file` and nothing else",
        );
        self.require(
            step.read.as_ref().is_none_or(|read| read.db.is_none()),
            &["read"],
            "a sort reads files",
            "use ORDER BY in the query",
        );
        step.write
            .iter()
            .flat_map(|write| &write.file)
            .for_each(|file| drop(self.under(&["write"], |checker| checker.template(file, "file"))));
    }

    pub(super) fn writes(&mut self, step: &Step) {
        for (index, write) in step.write.iter().enumerate() {
            self.under(&["write", &index.to_string()], |checker| {
                match (&write.db, &write.file) {
                    (Some(db), None) => checker.table(write, db),
                    (None, Some(file)) => checker.file(write, file),
                    _ => checker.require(
                        false,
                        &[],
                        "`write` needs either a `db` with a `table`, or a `file`",
                        "give one of them",
                    ),
                }
                let has_use = !write.allow_unmatched || !write.sql.is_empty();
                checker.require(has_use, &["allow_unmatched"], "`allow_unmatched` is for `sql`", "remove it");
                let is_alike = write.file.is_some() == step.write[0].file.is_some();
                checker.require(is_alike, &[], "files and tables cannot commit together", "write them in two steps");
                let is_alone = !write.is_standard_output() || step.write.len() == 1 && step.rejects.write.is_none();
                checker.require(is_alone, &["file"], "a step that prints has no other output", "write a file");
            });
        }
    }

    pub(super) fn table(&mut self, write: &Write, db: &str) {
        self.database(db);
        self.require(
            write.table.is_some() == write.sql.is_empty(),
            &[],
            "`db` needs either a `table` or `sql`",
            "add `table: NAME`",
        );
        let is_plain = write.mode.is_none() && write.key.is_empty() && !write.create && write.columns.is_none();
        self.require(
            write.sql.is_empty() || is_plain,
            &["sql"],
            "`mode`, `key`, `create` and `columns` are for a table",
            "remove them",
        );
        self.statements(&write.sql, "sql", false);
        let is_upsert = write.mode == Some(Mode::Upsert);
        self.require(
            !is_upsert || !write.key.is_empty(),
            &["mode"],
            "an upsert needs a key",
            "add `key: [COLUMN, ...]`",
        );
        let key_has_use = write.key.is_empty() || is_upsert || write.create;
        self.require(
            key_has_use,
            &["key"],
            "`key` does nothing here",
            "add `mode: upsert`, or `create: true` to make it the primary key",
        );
        for key in write
            .formats_given()
            .into_iter()
            .chain(write.header.as_ref().map(|_| "header"))
            .chain(write.trailer.as_ref().map(|_| "trailer"))
        {
            self.require(false, &[key], &format!("`{key}` is for a file, and this is a table"), "remove it");
        }
        if let Some(table) = &write.table {
            self.template(table, "table");
            self.found.unverified.push(format!("that the fields fit the columns of {table}"));
        }
    }

    fn file(&mut self, write: &Write, file: &str) {
        let is_whole = write.table.is_none()
            && write.sql.is_empty()
            && write.key.is_empty()
            && write.mode.is_none_or(|mode| mode == Mode::Replace);
        self.require(is_whole, &["file"], "a file is always written whole", "remove `table`, `sql`, `key` and `mode`");
        if !file.ends_with('}') || format_of(file).is_some() || !write.formats_given().is_empty() {
            self.note(write.format(file, &self.definition.files), &[]);
        }
    }
}
