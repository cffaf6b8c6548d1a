//! A file in `routes/`.

use std::collections::BTreeMap;
use std::path::Path;

use dayend_port::url::without_passwords;
use dayend_record::Fault;
use dayend_yaml::{Diagnostic, Document, Node};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::exposed::exposed;
use crate::files::{job_name, open_document};
use crate::rules::merge_shared;
use crate::secrets::{in_query, is_written_secret};
use crate::{
    Definition, Destination, Lookup, Read, Retry, RouteRecords, Sink, Snapshot, Source, Step, Surroundings, Xref,
    restore_secrets,
};

/// The job of a definition that only stands for a route's surroundings.
const NO_STEPS: &str = "steps: {}";

/// A route: a file in `routes/`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RouteFile {
    /// For people.
    description: Option<String>,
    /// Where the messages come from.
    from: Source,
    /// Their format, and a schema to validate them by.
    read: Option<Read>,
    /// An expression. Order holds among messages with the same value.
    key: Option<String>,
    /// A list in the message. Each item becomes a message of its own.
    split: Option<String>,
    /// The names of files in `rules/`, whose rules come first.
    #[serde(default)]
    rules: Vec<String>,
    /// Cross-references to look up, by name.
    #[serde(default)]
    xref: IndexMap<String, Xref>,
    /// Rows to find by key, by name. Expressions read their columns, which are null if none matches.
    #[serde(default)]
    lookup: IndexMap<String, Lookup>,
    /// Fields to add or replace, in order, each with its expression.
    #[serde(default)]
    map: IndexMap<String, String>,
    /// Passes each record through a program of your own.
    program: Option<dayend_program::Options>,
    /// Conditions, by name. A record for which one is false or null is rejected under that name.
    #[serde(default)]
    check: IndexMap<String, String>,
    /// An expression. Only the records for which it is true are kept.
    filter: Option<String>,
    /// Environment variables for the program.
    #[serde(default)]
    env: IndexMap<String, String>,
    /// One destination, or a list.
    #[serde(default)]
    to: Vec<Destination>,
    /// What happens when messages pile up.
    #[serde(default)]
    backlog: Backlog,
    /// For a message on which a destination fails.
    retry: Option<Retry>,
}

/// In unfinished messages.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Backlog {
    /// Publishers are refused from here on.
    pub limit: Option<u32>,
    /// An alert goes out from here on.
    pub alert: Option<u32>,
}

#[derive(Debug)]
pub struct Route {
    pub name: String,
    pub description: Option<String>,
    pub from: Source,
    pub to: Vec<Destination>,
    pub records: RouteRecords,
    pub backlog: Backlog,
    /// For a message on which a destination fails.
    pub retry: Retry,
    /// The project's folder, settings and files, as steps are given them.
    pub surroundings: Definition,
    pub document: Document,
    rule_documents: Vec<Document>,
}

/// As much of a route as could be read, and what is wrong with it.
pub type OpenedRoute = (Option<Route>, Vec<Diagnostic>);

impl Route {
    pub fn open(project: &Surroundings, path: &Path) -> OpenedRoute {
        match Route::assemble(Route::surroundings(project, job_name(path), BTreeMap::new()), open_document(path)) {
            // Among other mistakes, the same secret could be named twice.
            (Some(route), mistakes) if mistakes.is_empty() => {
                let mut mistakes = exposed(&route.document, &without_passwords);
                // Not for a stored route, which opens all the same, and stalls with this reason.
                let other = route.from.dayend.as_ref().filter(|other| !other.url.contains("${"));
                let fault = other.and_then(|other| other.check_url().err());
                mistakes.extend(fault.map(|fault| route.place(&fault.under(&["from", "dayend"]))));
                (Some(route), mistakes)
            }
            opened => opened,
        }
    }

    /// What a job's topic trigger stands for. It has no file.
    pub fn to_job(project: &Surroundings, name: &str, from: Source, job: &str) -> Option<Route> {
        let file = RouteFile { from, to: vec![Destination::of_job(job)], ..RouteFile::default() };
        let document = Document { name: name.to_owned(), text: String::new(), root: Node::default() };
        Some(file.into_route(Route::surroundings(project, name, BTreeMap::new())?, document))
    }

    /// Passwords come back from the project's files, if they are here.
    pub fn from_snapshot(project: &Surroundings, snapshot: &Snapshot) -> OpenedRoute {
        let place = snapshot.place().unwrap_or(Path::new(&snapshot.name));
        let text = restore_secrets(&snapshot.text, &project.folder.join(place), &without_passwords);
        let document = Document::parse(&place.display().to_string(), &text);
        Route::assemble(Route::surroundings(project, &snapshot.name, snapshot.files.clone()), document)
    }

    pub fn surroundings(project: &Surroundings, name: &str, files: BTreeMap<String, String>) -> Option<Definition> {
        let (name, folder, text) = (name.to_owned(), project.folder.clone(), NO_STEPS.to_owned());
        Definition::from_snapshot_in(project, &Snapshot { name, path: None, folder, text, files }).0
    }

    fn assemble(
        surroundings: Option<Definition>,
        (document, mut diagnostics): (Option<Document>, Vec<Diagnostic>),
    ) -> OpenedRoute {
        let route = surroundings.zip(document).and_then(|(surroundings, document)| {
            let (file, in_file) = document.read::<RouteFile>();
            // Keys that were left out for their own mistakes would be missed a second time.
            let is_whole = in_file.is_empty();
            diagnostics.extend(in_file);
            let mut route = file?.into_route(surroundings, document);
            route.merge_rules(&mut diagnostics);
            diagnostics.extend(route.check().iter().filter(|_| is_whole).map(|fault| route.place(fault)));
            Some(route)
        });
        (route, diagnostics.into_iter().map(|it| it.concealing(without_passwords)).collect())
    }

    fn merge_rules(&mut self, diagnostics: &mut Vec<Diagnostic>) {
        for name in self.records.step.rules.clone().iter().rev() {
            let Definition { files, folder, .. } = &self.surroundings;
            let (document, found, faults) = merge_shared(name, files, folder, &mut self.records.step);
            diagnostics.extend(found.into_iter().chain(faults.iter().map(|fault| self.place(fault))));
            self.rule_documents.extend(document);
        }
    }

    fn check(&self) -> Vec<Fault> {
        let mut faults: Vec<Fault> = self.from.check().into_iter().map(|fault| fault.under(&["from"])).collect();
        for (index, to) in self.to.iter().enumerate() {
            faults.extend(to.check(&self.from).into_iter().map(|fault| fault.under(&["to", &index.to_string()])));
        }
        let env = self.records.step.env.iter().map(|(name, text)| (vec!["env".to_owned(), name.clone()], text.clone()));
        for (keys, text) in self.adapter_texts().into_iter().chain(env) {
            let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
            let is_secret = match keys[..] {
                [.., "headers" | "env", name] => is_written_secret(&(name, &text)),
                [.., "password" | "token"] => !text.contains("${"),
                [.., "url"] => in_query(&text).any(|pair| is_written_secret(&pair)),
                _ => false,
            };
            let fault = Fault::definition("a secret cannot be written out here, since routes are kept in the store");
            faults
                .extend(is_secret.then(|| fault.hint("put it in the environment, and write ${env.NAME}").under(&keys)));
        }
        if self.to.is_empty() {
            faults.push(Fault::definition("the route delivers nowhere").hint("give it `to`"));
        }
        if self.backlog.limit == Some(0) {
            let fault = Fault::definition("expected 1 or more, found 0").hint("`dayend routes pause` stops a route");
            faults.push(fault.under(&["backlog", "limit"]));
        }
        if self.from.is_outside() && dayend_port::check_topic(&self.name).is_err() {
            let fault = Fault::definition("the route's name becomes its messages' topic, and cannot be one");
            faults.push(fault.hint("name its file with letters, digits, _ and -"));
        }
        faults
    }

    /// The jobs that it names outright, each with its destination's place in `to`.
    pub fn jobs(&self) -> impl Iterator<Item = (String, &str)> {
        self.to.iter().enumerate().filter_map(|(index, to)| match to.sink() {
            Sink::Job(job) if !job.contains("${") => Some((index.to_string(), job)),
            _ => None,
        })
    }

    /// The adapters' texts that may hold `${...}`, with the keys that lead to each.
    pub fn adapter_texts(&self) -> Vec<(Vec<String>, String)> {
        let mut all = Vec::new();
        let mut add = |keys: &[&str], texts: Vec<dayend_http::Text>| {
            let under = |own: Vec<String>| keys.iter().map(|key| key.to_string()).chain(own).collect();
            all.extend(texts.into_iter().map(|(own, text)| (under(own), text.clone())));
        };
        self.from.jms.clone().iter_mut().for_each(|it| add(&["from", "jms"], it.texts_mut()));
        self.from.amqp.clone().iter_mut().for_each(|it| add(&["from", "amqp"], it.texts_mut()));
        self.from.dayend.clone().iter_mut().for_each(|it| add(&["from", "dayend"], it.texts_mut()));
        for (index, to) in self.to.iter().enumerate() {
            let index = &index.to_string();
            match to.sink() {
                Sink::Jms(it) => add(&["to", index, "jms"], it.clone().texts_mut()),
                Sink::Amqp(it) => add(&["to", index, "amqp"], it.clone().texts_mut()),
                Sink::Http(it) => add(&["to", index, "http"], it.clone().texts_mut()),
                Sink::Soap(it) => add(&["to", index, "soap"], it.clone().texts_mut()),
                _ => {}
            }
        }
        all
    }

    /// All that an entry of `to` says, but for passwords.
    pub fn gist_of_destination(&self, index: usize) -> String {
        let gist = self.document.root.get(&["to", &index.to_string()]).map(Node::gist).unwrap_or_default();
        // Each field of a `map` sees those before it.
        let order = Vec::from_iter(self.records.to[index].write.map.keys());
        format!("{} {}", without_passwords(&gist), serde_json::json!(order))
    }

    /// Shows where a fault's keys lead. That may be in the route's shared rules.
    pub fn place(&self, fault: &Fault) -> Diagnostic {
        let keys: Vec<&str> = fault.keys.iter().take(2).map(String::as_str).collect();
        let has = |document: &&Document| document.root.get(&keys).is_some();
        let found = std::iter::once(&self.document).chain(&self.rule_documents).find(has);
        found.unwrap_or(&self.document).place(fault).concealing(without_passwords)
    }

    /// With the files that have been read for it.
    pub fn snapshot(&self, path: &Path) -> Snapshot {
        Snapshot {
            path: Some(path.to_owned()),
            text: without_passwords(&self.document.text),
            ..self.surroundings.snapshot()
        }
    }
}

impl RouteFile {
    fn into_route(self, surroundings: Definition, document: Document) -> Route {
        let RouteFile { description, from, read, key, split, rules, xref, lookup, map, program, check, .. } = self;
        let RouteFile { filter, env, mut to, backlog, retry, .. } = self;
        if to.is_empty() && from.is_outside() {
            to.push(Destination::own_topic());
        }
        let step = Step { read, rules, lookup, map, program, check, filter, env, ..Step::default() };
        Route {
            name: surroundings.name.clone(),
            description,
            records: RouteRecords { step, key, split, xref, to: to.iter().map(Destination::outlet).collect() },
            from,
            to,
            backlog,
            retry: retry.unwrap_or(Retry { times: 5, ..Retry::default() }),
            surroundings,
            document,
            rule_documents: Vec::new(),
        }
    }
}
