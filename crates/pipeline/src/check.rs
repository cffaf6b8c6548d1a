//! Finds a records step's mistakes with no input and no connection.

use dayend_port::{Mode, ReadFormat, url};
use dayend_project::{Definition, Read, Step, Write, format_of};
use dayend_record::{Fault, Result, Schema, names};
use dayend_rules::{Expression, RuleSet, Rules, Template, Variables};

use crate::control::bind_controls;
use crate::plan::{Bindings, Plan, Shape, in_write, pairs, rule_set};
use crate::rejects;
use crate::target::files::FileOutput;

/// What to make of a rule that reads a field which `fields` does not declare. The file may have it all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    DeclaredOnly,
    /// Left until the file is read.
    Lenient,
    /// The step's keys have mistakes already, so its fields cannot be trusted.
    SyntaxOnly,
}

#[derive(Debug, Default)]
pub struct Checked {
    /// Their keys start at the step.
    pub faults: Vec<Fault>,
    /// What only a run can verify.
    pub unverified: Vec<String>,
}

struct Checker<'c> {
    definition: &'c Definition,
    variables: &'c Variables,
    found: Checked,
}

/// `variables` may hold nulls for what is not known yet.
pub fn check(step: &Step, definition: &Definition, variables: &Variables, strictness: Strictness) -> Checked {
    let mut checker = Checker { definition, variables, found: Checked::default() };
    let format = step.read.as_ref().and_then(|read| checker.read(read));
    if strictness != Strictness::SyntaxOnly {
        checker.require(step.read.is_some(), &[], "`read` is missing", "add `read: {file: PATH}`");
        checker.require(
            !step.write.is_empty(),
            &[],
            "`write` is missing",
            "add `write: {db: NAME, table: NAME}` or `write: {file: PATH}`",
        );
        checker.writes(step);
    }
    let is_exact = step.read.as_ref().is_some_and(|read| read.copybook.is_some());
    let declared = format.as_ref().and_then(|format| format.declared_schema()).filter(|schema| match strictness {
        Strictness::DeclaredOnly => true,
        Strictness::Lenient => is_exact || names_only(step, schema),
        Strictness::SyntaxOnly => false,
    });
    match (&declared, &format) {
        (Some(schema), Some(format)) => {
            let zone = definition.settings.zone.as_deref();
            checker.bind(step, Shape { schema, record_types: format.record_types(), variables, zone }, is_exact);
        }
        _ => checker.syntax(step),
    }
    if let Some(nested) = rejects::step_for(step) {
        let mut inner = Checker { definition, variables, found: Checked::default() };
        inner.writes(&nested);
        inner.bind(&nested, Shape { schema: &rejects::schema(), record_types: &[], variables, zone: None }, true);
        checker.found.faults.extend(inner.found.faults.into_iter().map(rejects::in_rejects));
    }
    checker.found
}

/// Whether the step reads no field but these, and those that it makes itself.
fn names_only(step: &Step, schema: &Schema) -> bool {
    let reads_more = !step.control.is_empty()
        || step.write.iter().any(|it| it.when.is_some() || !it.map.is_empty() || it.columns.is_some());
    let known =
        |name: &String| schema.find(name).is_some() || names::find(name, step.map.keys().map(String::as_str)).is_some();
    !reads_more && rule_set(step).names().iter().all(|name| name == "business_date" || known(name))
}

impl Checker<'_> {
    fn require(&mut self, holds: bool, keys: &[&str], message: &str, hint: &str) {
        if !holds {
            self.found.faults.push(Fault::definition(message).hint(hint).under(keys));
        }
    }

    fn note<T>(&mut self, result: Result<T>, keys: &[&str]) -> Option<T> {
        result.map_err(|fault| self.found.faults.push(fault.under(keys))).ok()
    }

    /// The text, if it can be known already.
    fn template(&mut self, text: &str, keys: &[&str]) -> Option<String> {
        self.note(Template::compile(text, self.variables), keys)?.render().ok()
    }

    fn database(&mut self, db: &str, keys: &[&str]) {
        if let Some(db) = self.template(db, keys) {
            let connection =
                self.definition.settings.connection(&db).and_then(|url| Template::compile(url, self.variables));
            self.note(
                connection.map(drop).or_else(|fault| if url::dialect_of(&db).is_some() { Ok(()) } else { Err(fault) }),
                keys,
            );
        }
    }

    fn read(&mut self, read: &Read) -> Option<Box<dyn ReadFormat>> {
        if let Some(db) = &read.db {
            self.query(read, db);
            return None;
        }
        self.require(
            !read.file.is_empty(),
            &["read"],
            "`read` needs a `file`, or a `db` with a `query`",
            "add `file: PATH`",
        );
        self.require(
            read.query.is_none() && read.table.is_none(),
            &["read"],
            "a query needs a database",
            "add `db: NAME`",
        );
        let names: Vec<Option<String>> = read.file.iter().map(|file| self.template(file, &["read", "file"])).collect();
        let name = names.into_iter().next()?.unwrap_or_default();
        // Without a key, the format may have to wait for the file's real name.
        let waits = name.is_empty() || name.ends_with(['*', '?', ']']) || name.to_lowercase().ends_with(".zip");
        if read.formats_given().is_empty() && waits {
            return None;
        }
        self.note(read.format(&name, &self.definition.files), &["read"])
    }

    fn query(&mut self, read: &Read, db: &str) {
        self.database(db, &["read", "db"]);
        let is_alone = read.file.is_empty() && read.formats_given().is_empty();
        self.require(
            is_alone,
            &["read", "db"],
            "`read` takes a file or a database, not both",
            "remove `db`, or the keys of the file",
        );
        self.require(
            read.query.is_some() != read.table.is_some(),
            &["read"],
            "`db` needs either a `query` or a `table`",
            "give one of them",
        );
        read.table.iter().for_each(|table| drop(self.template(table, &["read", "table"])));
        if let Some(query) = &read.query {
            self.require(
                !query.contains("${"),
                &["read", "query"],
                "SQL takes no ${...}",
                "write :name, which binds the value",
            );
            let names = dayend_port::BoundSql::new(query, dayend_port::Dialect::Postgres).names;
            self.note(Bindings::constant(&names, self.variables), &["read", "query"]);
        }
    }

    fn writes(&mut self, step: &Step) {
        for (index, write) in step.write.iter().enumerate() {
            let before = self.found.faults.len();
            match (&write.db, &write.file) {
                (Some(db), None) => self.table(write, db),
                (None, Some(file)) => self.file(write, file),
                _ => self.require(
                    false,
                    &[],
                    "`write` needs either a `db` with a `table`, or a `file`",
                    "give one of them",
                ),
            }
            let is_alike = write.file.is_some() == step.write[0].file.is_some();
            self.require(is_alike, &[], "files and tables cannot commit together", "write them in two steps");
            let is_alone = !write.is_standard_output() || step.write.len() == 1 && step.rejects.write.is_none();
            self.require(is_alone, &["file"], "a step that prints has no other output", "write a file");
            let own = self.found.faults.split_off(before);
            self.found.faults.extend(own.into_iter().map(in_write(index)));
        }
    }

    fn table(&mut self, write: &Write, db: &str) {
        self.database(db, &["db"]);
        self.require(write.table.is_some(), &[], "`table` is missing", "add `table: NAME`");
        write.table.iter().for_each(|table| drop(self.template(table, &["table"])));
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
            self.found.unverified.push(format!("that the fields fit the columns of {table}"));
        }
    }

    fn file(&mut self, write: &Write, file: &str) {
        let is_whole =
            write.table.is_none() && write.key.is_empty() && write.mode.is_none_or(|mode| mode == Mode::Replace);
        self.require(is_whole, &["file"], "a file is always written whole", "remove `table`, `key` and `mode`");
        if !file.ends_with('}') || format_of(file).is_some() || !write.formats_given().is_empty() {
            self.note(write.format(file, &self.definition.files), &[]);
        }
    }

    fn bind(&mut self, step: &Step, shape: Shape, is_exact: bool) {
        let with_hint = |fault: Fault| match &fault.hint {
            Some(hint) if !is_exact && hint.starts_with("the fields are") => {
                let hint = format!("{hint}; if the file has it, declare it under `fields`");
                fault.hint(hint)
            }
            _ => fault,
        };
        let controls = bind_controls(step, shape).into_iter().filter_map(Result::err);
        let faults: Vec<Fault> = match Plan::bind(step, shape, None) {
            Err(faults) => faults,
            // Undeclared fields would be written too, so only an exact layout can be met with a file's.
            Ok(plan) if is_exact && self.found.faults.is_empty() => {
                let files = step
                    .write
                    .iter()
                    .zip(&plan.outputs)
                    .enumerate()
                    .filter(|(_, (write, _))| write.file.as_ref().is_some_and(|it| !it.ends_with('}')));
                let bind = |(index, (write, output))| {
                    FileOutput::bind(write, output, shape, &self.definition.files).map_err(in_write(index)).err()
                };
                files.filter_map(bind).collect()
            }
            Ok(_) => Vec::new(),
        };
        self.found.faults.extend(controls.chain(faults).map(with_hint));
    }

    fn syntax(&mut self, step: &Step) {
        self.found.faults.extend(Rules::check_syntax(&rule_set(step)));
        for (name, text) in &step.control {
            self.note(Expression::check_syntax(text), &["control", name]);
        }
        for (index, write) in step.write.iter().enumerate() {
            let when = write
                .when
                .as_deref()
                .and_then(|text| Expression::check_syntax(text).err())
                .map(|fault| fault.under(&["when"]));
            let map = Rules::check_syntax(&RuleSet { map: pairs(&write.map), ..RuleSet::default() });
            self.found.faults.extend(when.into_iter().chain(map).map(in_write(index)));
        }
        if !rule_set(step).names().is_empty() {
            self.found
                .unverified
                .push("the names and types in its rules, since the job does not declare its fields".to_owned());
        }
    }
}
