//! `copy` and `inspect`: a command line turned into a job of one step.

use std::path::{Path, PathBuf};

use dayend_pipeline::{Choices, Inspection};
use dayend_port::url;
use dayend_project::{Definition, Document, Node, Packing, Project};
use dayend_record::{Fault, Result, names};
use dayend_workflow::{Asking, Loaded, Request};

use crate::error::flawless;
use crate::runs::{corrected_day, sound};
use crate::{App, Error, RunView};

const SHOWN_AS: &str = "the job that the command line makes";

const PATH_KEYS: [&[&str]; 6] = [
    &["read", "file"],
    &["read", "copybook", "path"],
    &["write", "file"],
    &["write", "copybook", "path"],
    &["write", "report", "template"],
    &["rejects", "write", "file"],
];

#[derive(Clone, Debug, Default)]
pub struct CopyRequest {
    pub source: String,
    pub dest: String,
    pub table: Option<String>,
    pub copybook: Option<String>,
    /// Each is `KEY=YAML`.
    pub set: Vec<String>,
    pub choices: Choices,
    pub corrects: Option<i64>,
}

pub enum Copied {
    Run(Box<RunView>),
    /// To standard output, with this exit code.
    Printed(i64),
}

/// A value that holds `${` must come out of the job as it went in.
fn literal(text: &str) -> Node {
    Node::text(text.replace("${", "$${"))
}

impl App<'_> {
    pub fn copy(&self, request: &CopyRequest) -> Result<Copied, Error> {
        let step = self.step_for(request)?;
        let definition =
            sound(Definition::from_text("copy", SHOWN_AS, &job_of(step.clone()).to_string(), &self.folder))?;
        let text = |keys: &[&str]| step.get(keys).and_then(Node::as_text).map(str::to_owned);
        if text(&["read", "file"]).is_some()
            && dayend_pipeline::files_matching(&self.absolute(&request.source))?.is_empty()
        {
            return Err(Fault::definition(format!("there is no file {}", request.source)).into());
        }
        if request.dest == "-" {
            return Ok(Copied::Printed(self.unrecorded().print(&definition)?));
        }
        // What makes two commands the same run. Other settings may change between attempts, as a job's file may.
        let identity = [
            ("source", text(&["read", "file"]).or(text(&["read", "db"]))),
            ("query", text(&["read", "query"]).or(text(&["read", "table"]))),
            ("dest", text(&["write", "file"]).or(text(&["write", "db"]))),
            ("table", text(&["write", "table"])),
        ];
        let params = identity.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        let home = self.home(Some(&definition))?;
        let (choices, corrects) = (request.choices, request.corrects);
        let date = corrected_day(home, &definition, corrects)?;
        let (job, request) = (Loaded::new(definition)?, Request { params, date, corrects, ..Request::default() });
        let start = self.engine(home).run(&job, &request, &Asking::new(&self.actor, false, choices), &self.stop)?;
        let (mut view, definition) = (self.answer(home, start)?, &job.definition);
        // A resume has no password, and cannot mend the command line.
        let has_password = definition.snapshot().text != definition.document.text;
        match view.exit_code {
            Some(2) => view.next = None,
            _ if view.state.can_resume() && has_password => {
                view.next = view.next.map(|_| "the same command again".to_owned())
            }
            _ => {}
        }
        Ok(Copied::Run(Box::new(view)))
    }

    /// The same work as a job file, with the input as a parameter and without passwords.
    pub fn job_for(&self, request: &CopyRequest) -> Result<String, Error> {
        let mut job = job_of(self.step_for(request)?);
        if job.get(&["steps", "copy", "read", "file"]).is_some_and(|file| file.as_text().is_some()) {
            let steps = std::mem::take(&mut job);
            job.set(&["params", "file", "type"], Node::plain("path"));
            job.set(&["params", "file", "default"], literal(&self.absolute(&request.source).to_string_lossy()));
            job.set(&[], steps);
            job.set(&["steps", "copy", "read", "file"], Node::text("${file}"));
        }
        let mut text = url::without_passwords(&job.to_string());
        if text != job.to_string() {
            text.insert_str(
                0,
                "# Passwords are left out: put ${env.NAME} in their place, or use PGPASSWORD or MYSQL_PWD.\n",
            );
        }
        sound(Definition::from_text("copy", SHOWN_AS, &text, &self.folder)).map(|_| text)
    }

    pub fn inspect(&self, request: &CopyRequest, records: usize) -> Result<Inspection, Error> {
        let job = job_of(self.step_for(&CopyRequest { dest: "-".to_owned(), ..request.clone() })?);
        let definition = flawless(Definition::from_text("inspect", SHOWN_AS, &job.to_string(), &self.folder))?;
        let path = self.absolute(&request.source);
        if !path.exists() {
            return Err(Fault::definition(format!("there is no file {}", request.source)).into());
        }
        Ok(dayend_pipeline::inspect(
            &path,
            &definition.job.steps[0].read.clone().unwrap_or_default(),
            &definition.files,
            records,
        )?)
    }

    fn absolute(&self, path: &str) -> PathBuf {
        self.folder.join(path).components().collect()
    }

    /// A URL with its path made absolute, or the name of one of the project's connections. `None` for a file.
    fn database(&self, place: &str) -> Result<Option<String>> {
        let is_connection =
            || Project::find(&self.folder).is_some_and(|project| project.settings().0.connections.contains_key(place));
        match url::dialect_of(place) {
            Some(_) => Ok(Some(url::anchored(place, &self.folder))),
            None if is_connection() && !self.absolute(place).exists() => Ok(Some(place.to_owned())),
            None if place.contains("://")
                || ["host=", "dbname=", "password="].iter().any(|word| place.contains(word)) =>
            {
                Err(Fault::definition("that is no database URL that Dayend knows")
                    .hint("a database is postgres://..., mysql://... or sqlite:PATH"))
            }
            None if let Some(name) = place.strip_prefix("${env.").and_then(|rest| rest.strip_suffix('}'))
                && !name.contains('}') =>
            {
                Err(Fault::definition(format!("`{place}` would be taken for a file's name"))
                    .hint(format!("on a command line, let the shell fill it in: \"${name}\"")))
            }
            None if [".db", ".sqlite", ".sqlite3"].iter().any(|end| place.ends_with(end)) => {
                Err(Fault::definition(format!("`{place}` would be taken for a file of records"))
                    .hint(format!("for a database, write sqlite:{place}")))
            }
            None => Ok(None),
        }
    }

    fn step_for(&self, request: &CopyRequest) -> Result<Node> {
        let file = |path: &str| {
            literal(&if path == "-" { path.into() } else { self.absolute(path).to_string_lossy().into_owned() })
        };
        let (source, dest, mut step) =
            (self.database(&request.source)?, self.database(&request.dest)?, Node::default());
        let settings = request.set.iter().map(|setting| parse_setting(setting)).collect::<Result<Vec<_>>>()?;
        let mut given = Node::default();
        settings.iter().for_each(|(keys, value)| given.set(keys, value.clone()));
        let needs = |side: &str| ["query", "sql", "table"].iter().all(|key| given.get(&[side, key]).is_none());
        let unnamed = || {
            Fault::definition("which table?")
                .hint("name it with --table, or give a query with --set read.query='select ...'")
        };

        match &source {
            None if request.source == "-" => {
                return Err(Fault::definition("an input is read more than once, so it cannot be a pipe")
                    .hint("save it to a file first"));
            }
            None => step.set(&["read", "file"], file(&request.source)),
            Some(db) => step.set(&["read", "db"], literal(db)),
        }
        if source.is_some() && needs("read") {
            step.set(&["read", "table"], literal(request.table.as_deref().ok_or_else(unnamed)?));
        }
        match &dest {
            // It may name a file for each key.
            None if request.dest.contains("${") => {
                step.set(&["write", "file"], Node::text(self.absolute(&request.dest).to_string_lossy()))
            }
            None => step.set(&["write", "file"], file(&request.dest)),
            Some(db) => step.set(&["write", "db"], literal(db)),
        }
        if dest.is_some() && given.get(&["write", "sql"]).is_none() {
            let named_after_file = source.is_none().then(|| table_name_for(&request.source)).flatten();
            let table = given
                .get(&["write", "table"])
                .cloned()
                .or_else(|| request.table.clone().or(named_after_file).map(|name| literal(&name)));
            step.set(&["write", "table"], table.ok_or_else(unnamed)?);
            step.set(&["write", "create"], Node::plain("true"));
        }
        if let Some(copybook) = &request.copybook {
            // It describes the source, unless that is plainly something else and the destination is not.
            let is_plain = |place: &str, db: &Option<String>| {
                db.is_some() || place == "-" || dayend_project::format_of(place).is_some()
            };
            let side =
                if is_plain(&request.source, &source) && !is_plain(&request.dest, &dest) { "write" } else { "read" };
            step.set(&[side, "copybook", "path"], Node::text(self.absolute(copybook).to_string_lossy()));
        }
        // So that the job means the same files wherever it is saved.
        for keys in PATH_KEYS {
            let path = given
                .get(keys)
                .and_then(Node::as_text)
                .filter(|path| *path != "-" && !path.starts_with("${"))
                .map(|path| self.absolute(path));
            path.into_iter().for_each(|path| given.set(keys, Node::text(path.to_string_lossy())));
        }
        if !settings.is_empty() {
            step.set(&[], given);
        }
        Ok(step)
    }
}

fn job_of(step: Node) -> Node {
    let mut job = Node::default();
    job.set(&["steps", "copy"], step);
    job
}

fn parse_setting(setting: &str) -> Result<(Vec<&str>, Node)> {
    let malformed = || {
        Fault::definition(format!("--set: expected KEY=VALUE, found `{setting}`")).hint("as in --set rejects.limit=10")
    };
    let (key, value) =
        setting.split_once('=').filter(|(key, _)| key.split('.').all(|part| !part.is_empty())).ok_or_else(malformed)?;
    let is_structured = value.trim_start().starts_with(['{', '[']);
    let is_quoted = value.len() > 1 && value.starts_with('"') && value.ends_with('"');
    let node = match Document::parse("--set", value) {
        (Some(document), mistakes) if mistakes.is_empty() && (is_structured || is_quoted) => document.root,
        (_, mistakes) if is_structured => {
            let (message, hint) = mistakes.into_iter().next().map(|it| (it.message, it.hint)).unwrap_or_default();
            return Err(Fault { hint, ..Fault::definition(format!("--set {key}: {message}")) });
        }
        // In an expression the quotes make a text literal. Anywhere else they are YAML's.
        (Some(document), _)
            if value.starts_with('\'')
                && !key.split('.').any(|part| matches!(part, "map" | "check" | "filter" | "when")) =>
        {
            document.root
        }
        // The shell has done the quoting, so SQL and separators such as `|` and `#` are taken as they stand.
        _ => Node::plain(value),
    };
    Ok((key.split('.').collect(), node))
}

/// `Daily Claims.csv.gz` gives `daily_claims`. A glob gives none.
fn table_name_for(source: &str) -> Option<String> {
    let name = Path::new(Packing::of(source).1).file_stem()?.to_str().filter(|name| !name.contains(['*', '?', '[']))?;
    Some(names::snake_case(&name.replace('.', " ")))
}
