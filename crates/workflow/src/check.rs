//! Finds every mistake in a job that can be found with no input and no connection.

use std::path::PathBuf;

use dayend_pipeline::Strictness;
use dayend_port::TopicPattern;
use dayend_project::{Definition, Diagnostic, ForEach, Kind, Step, Wait};
use dayend_record::{Arena, Fault, Result, Type, Value, names};
use dayend_rules::{Expression, Template, Variables};

use crate::scope::JobScope;

/// A job stream nested deeper is taken for a mistake.
pub(crate) const MOST_NESTING: usize = 16;

#[derive(Debug, Default)]
pub struct Findings {
    pub mistakes: Vec<Diagnostic>,
    /// What only a run can verify.
    pub unverified: Vec<String>,
}

/// `known` are the mistakes that reading the definition found. They come first in the result.
pub fn check(definition: &Definition, known: Vec<Diagnostic>, strictness: Strictness) -> Findings {
    let mut findings = Findings { mistakes: known, unverified: Vec::new() };
    check_job(definition, strictness, &mut definition.path.iter().cloned().collect(), &mut findings);
    for mistake in std::mem::take(&mut findings.mistakes) {
        if !findings.mistakes.contains(&mistake) {
            findings.mistakes.push(mistake);
        }
    }
    findings
        .mistakes
        .sort_by_key(|mistake| (mistake.file != definition.document.name, mistake.file.clone(), mistake.line));
    findings
}

/// `callers` are the jobs that lead to this one, itself included.
fn check_job(definition: &Definition, strictness: Strictness, callers: &mut Vec<PathBuf>, findings: &mut Findings) {
    let job = &definition.job;
    let Ok(scope) = JobScope::new(definition, None) else { return };
    let mut faults = Vec::new();
    if job.steps.is_empty() && findings.mistakes.is_empty() {
        faults.push(Fault::definition("the job has no steps").hint("add one under `steps`").under(&["steps"]));
    }
    for (name, param) in &job.params {
        let default = param.default.as_ref().and_then(|text| param.ty.normalize(text, &definition.folder).err());
        faults.extend(default.map(|reason| Fault::definition(reason).under(&["params", name, "default"])));
        let written = definition.document.root.get(&["params", name, "default"]).and_then(|node| node.as_text());
        if written.is_some_and(|text| text.split("$${").any(|part| part.contains("${"))) {
            let fault = Fault::definition("a default is taken as it is written, so `${...}` would not be filled in");
            faults.push(
                fault
                    .hint("write it in the step that needs it, or `$${` for the characters themselves")
                    .under(&["params", name, "default"]),
            );
        }
        faults.extend(check_name(name, "parameter").err().map(|fault| fault.under(&["params", name])));
    }
    faults.extend(
        job.key.as_ref().and_then(|key| Template::compile(key, scope.base()).err()).map(|fault| fault.under(&["key"])),
    );
    let chooses = job.policy.topic_trigger().and_then(|(_, when)| Expression::check_syntax(when?).err());
    faults.extend(chooses.map(|fault| fault.under(&["trigger", "when"])));
    findings.mistakes.extend(faults.iter().map(|fault| definition.place(fault)));

    let on_cycle: Vec<bool> = (0..job.steps.len())
        .map(|index| job.steps.values().any(|it| it.after.is_some()) && job.ancestors(index)[index])
        .collect();
    for (index, (name, step)) in job.steps.iter().enumerate() {
        let keys = [job.phase(index).key().to_owned(), name.clone()];
        let in_step =
            findings.mistakes.iter().filter(|it| it.file == definition.document.name && it.keys.starts_with(&keys));
        let damaged: Vec<String> = in_step
            .filter_map(|it| Some(meant_key(it.keys.get(2)?, it.hint.as_deref().filter(|_| it.keys.len() == 3))))
            .collect();
        let is_damaged = !damaged.is_empty();
        let mut checker =
            StepChecker { definition, index, step, variables: scope.for_step(index, None), faults: Vec::new() };
        checker.place_in_graph(&scope, &on_cycle);
        checker.keys(is_damaged);
        checker.faults.extend(crate::trigger_check::check(job, step));
        match step.kind() {
            Ok(_) if step.for_each.as_ref().is_some_and(|for_each| for_each.db.is_some()) => {
                findings.unverified.push(format!("{name}: its use of `item`, whose fields only the query can say"));
            }
            Ok(Kind::Records) => {
                let hides_fields =
                    damaged.iter().any(|key| ["read", "rules", "lookup", "map", "program"].contains(&key.as_str()));
                let checked = dayend_pipeline::check(
                    step,
                    definition,
                    &checker.variables,
                    if hides_fields { Strictness::SyntaxOnly } else { strictness },
                );
                // What was left out for a mistake is not also reported as missing.
                let follows = |fault: &Fault| {
                    fault.keys.first().map_or(is_damaged, |key| {
                        damaged.contains(key) && !["map", "check", "control"].contains(&key.as_str())
                    })
                };
                checker.faults.extend(checked.faults.into_iter().filter(|fault| !follows(fault)));
                findings.unverified.extend(checked.unverified.iter().map(|what| format!("{name}: {what}")));
            }
            Ok(Kind::Task(task)) => {
                checker.faults.extend(crate::task::check(task, definition, index, &checker.variables));
            }
            Ok(Kind::Job(child)) => checker.child(child, strictness, callers, findings),
            Ok(kind) => checker.other(&kind),
            Err(fault) => checker.faults.extend((!is_damaged).then_some(fault)),
        }
        findings
            .mistakes
            .extend(checker.faults.into_iter().map(|fault| definition.place_in_step(index, &with_order_hint(fault))));
    }
}

/// The key of a step that a mistake is under, or that a misspelt one stands for.
fn meant_key(written: &str, hint: Option<&str>) -> String {
    hint.and_then(|hint| hint.strip_prefix("did you mean `")?.strip_suffix("`?")).unwrap_or(written).to_owned()
}

fn with_order_hint(fault: Fault) -> Fault {
    match &fault.hint {
        Some(hint) if fault.unknown_name().is_some_and(|name| name.starts_with("steps")) => {
            let hint = format!("{hint} (a step can read only the steps that it comes after)");
            fault.hint(hint)
        }
        _ => fault,
    }
}

fn check_name(name: &str, what: &str) -> Result<()> {
    if name.is_empty() || name.len() > 100 || name.contains(|c: char| !c.is_alphanumeric() && c != '_' && c != '-') {
        return Err(Fault::definition(format!("`{name}` cannot name a {what}"))
            .hint("use up to 100 letters, digits, hyphens and underscores"));
    }
    Ok(())
}

struct StepChecker<'c> {
    definition: &'c Definition,
    index: usize,
    step: &'c Step,
    variables: Variables,
    faults: Vec<Fault>,
}

impl StepChecker<'_> {
    fn refuse(&mut self, keys: &[&str], message: impl Into<String>, hint: impl Into<String>) {
        self.faults.push(Fault::definition(message).hint(hint).under(keys));
    }

    fn template(&mut self, text: &str, keys: &[&str]) {
        self.faults.extend(Template::compile(text, &self.variables).err().map(|fault| fault.under(keys)));
    }

    fn templates(&mut self, kind: &str, texts: Vec<dayend_http::Text>) {
        for (keys, text) in texts {
            self.template(text, &[kind].into_iter().chain(keys.iter().map(String::as_str)).collect::<Vec<_>>());
        }
    }

    fn place_in_graph(&mut self, scope: &JobScope, on_cycle: &[bool]) {
        let (job, name) = (&self.definition.job, self.definition.job.name_of(self.index));
        self.faults.extend(check_name(name, "step").err());
        let phase = job.phase(self.index);
        let peers = || (0..job.steps.len()).filter(|&it| job.phase(it) == phase).map(|it| job.name_of(it));
        let is_written = |other: &str| self.definition.document.root.get(&[phase.key(), other]).is_some();
        for unknown in self.step.after.iter().flatten().filter(|other| !is_written(other)) {
            self.refuse(
                &["after"],
                format!("there is no step `{unknown}` under `{}`", phase.key()),
                names::suggest(unknown, "steps", peers()),
            );
        }
        if on_cycle.contains(&true) {
            let ancestors = job.ancestors(self.index);
            let is_cause = |other: usize| {
                on_cycle[other] && ancestors[other] && (!on_cycle[self.index] || job.ancestors(other)[self.index])
            };
            let cycle: Vec<usize> = (0..job.steps.len()).filter(|&other| is_cause(other)).collect();
            let listed = cycle.iter().map(|&it| job.name_of(it)).collect::<Vec<_>>().join(", ");
            if cycle.first() == Some(&self.index) {
                self.refuse(
                    &["after"],
                    format!("these steps wait for each other in a cycle: {listed}"),
                    "a step with no `after` follows the one above it; `after: []` starts at once",
                );
            } else if !on_cycle[self.index] && !cycle.is_empty() {
                self.refuse(
                    &["after"],
                    format!("`{name}` is unreachable: it comes after the cycle of {listed}"),
                    "break the cycle",
                );
            }
        }
        let never_holds = |text| {
            scope.condition(text, &Variables::default()).is_ok_and(|it| it.holds(&[], 0, &Arena::new()) == Ok(false))
        };
        match self.step.when.as_ref().map(|text| (text, scope.condition(text, &self.variables))) {
            Some((_, Err(fault))) => self.faults.push(fault.under(&["when"])),
            // With nothing in scope, only a constant compiles. A plain `false` is how people switch a step off.
            Some((text, Ok(_)))
                if !text.eq_ignore_ascii_case("false") && !text.contains("env.") && never_holds(text) =>
            {
                self.refuse(
                    &["when"],
                    format!("`{name}` is unreachable: its `when` can never hold"),
                    "to switch a step off, write `when: false`",
                );
            }
            _ => {}
        }
    }

    fn keys(&mut self, is_damaged: bool) {
        let (step, job) = (self.step, &self.definition.job);
        let written = self.definition.document.root.get(&[job.phase(self.index).key(), job.name_of(self.index)]);
        if let Some(kind) = step.kind_key().filter(|_| !is_damaged) {
            for key in written.into_iter().flat_map(|node| node.keys()).filter(|key| !step.takes_key(key)) {
                self.refuse(
                    &[key],
                    format!("`{key}` has no meaning in a `{kind}` step"),
                    "remove it, or give it a step of its own",
                );
            }
        }
        match (&step.for_each, step.parallel) {
            (_, Some(0)) => {
                self.refuse(&["parallel"], "expected 1 or more, found 0", "remove it to take one item at a time")
            }
            (None, Some(_)) => self.refuse(
                &["parallel"],
                "`parallel` is for the items of a `for_each`",
                "steps that have the same `after` run side by side",
            ),
            (Some(for_each), _) => self.for_each(for_each),
            (None, None) => {}
        }
        if let Some(own) = &step.kubernetes {
            let mut options = own.over(&self.definition.settings.kubernetes);
            self.faults.extend(options.check().into_iter().map(|fault| fault.under(&["kubernetes"])));
            self.faults.extend(crate::volumes::check(step, &options, self.definition));
            options.texts_mut().into_iter().for_each(|text| self.template(text, &["kubernetes"]));
        }
        for (name, text) in &step.env {
            if step.for_each.as_ref().is_none_or(|for_each| for_each.db.is_none()) {
                self.template(text, &["env", name]);
            }
        }
    }

    fn for_each(&mut self, for_each: &ForEach) {
        let sources = [!for_each.files.is_empty(), for_each.values.is_some(), for_each.db.is_some()];
        if sources.into_iter().filter(|given| *given).count() != 1 || for_each.db.is_some() != for_each.query.is_some()
        {
            self.refuse(
                &["for_each"],
                "`for_each` takes `files`, `values`, or a `db` with a `query`",
                "give one of the three",
            );
        }
        for_each
            .files
            .iter()
            .chain(for_each.values.iter().flatten())
            .for_each(|text| self.template(text, &["for_each"]));
        if let Some((db, query)) = for_each.db.as_ref().zip(for_each.query.as_ref()) {
            let faults =
                dayend_pipeline::check_sql(db, "query", std::slice::from_ref(query), self.definition, &self.variables);
            self.faults.extend(faults.into_iter().map(|fault| fault.under(&["for_each"])));
        }
        self.variables.set("item", Type::Text, Value::Null);
    }

    fn other(&mut self, kind: &Kind) {
        let connections = &self.definition.settings.connections;
        match kind {
            Kind::Command => match self.step.run.as_deref() {
                Some([]) => self.refuse(&["run"], "`run` needs a program", "write [PROGRAM, ARGUMENT, ...]"),
                Some([only])
                    if only.contains(' ') && !only.contains("${") && !self.definition.folder.join(only).exists() =>
                {
                    self.refuse(
                        &["run"],
                        "`run` is a list of arguments, and no shell splits it",
                        "write [PROGRAM, ARGUMENT, ...], or use `shell`",
                    );
                }
                arguments => arguments
                    .into_iter()
                    .flatten()
                    .enumerate()
                    .for_each(|(at, text)| self.template(text, &["run", &at.to_string()])),
            },
            Kind::Sql(sql) => {
                let faults = dayend_pipeline::check_sql(
                    &sql.db,
                    "statements",
                    &sql.statements,
                    self.definition,
                    &self.variables,
                );
                self.faults.extend(faults.into_iter().map(|fault| fault.under(&["sql"])));
            }
            Kind::Http(http) => {
                self.faults.extend(http.check().into_iter().map(|fault| fault.under(&["http"])));
                self.templates("http", (*http).clone().texts_mut());
            }
            Kind::Transfer(transfer) => {
                self.faults.extend(
                    transfer
                        .check(&|name| connections.contains_key(name))
                        .into_iter()
                        .map(|fault| fault.under(&["transfer"])),
                );
                (*transfer)
                    .clone()
                    .texts_mut()
                    .into_iter()
                    .for_each(|(key, text)| self.template(text, &["transfer", key]));
            }
            Kind::Publish(publish) => {
                self.faults.extend(publish.check().into_iter().map(|fault| fault.under(&["publish"])));
                self.templates("publish", (*publish).clone().texts_mut());
            }
            Kind::Wait(wait) if wait.topic.is_some() || wait.key.is_some() => self.wait_for_message(wait),
            Kind::Wait(wait) if wait.duration.is_none() && wait.until.is_none() && wait.file.is_none() => {
                self.refuse(
                    &["wait"],
                    "`wait` needs something to wait for",
                    "write a length of time, {until: \"06:00\"}, {file: PATH} or {topic: NAME, key: KEY}",
                );
            }
            Kind::Wait(wait) => wait.file.iter().for_each(|file| self.template(file, &["wait", "file"])),
            Kind::Records | Kind::Job(_) | Kind::Task(_) => {}
        }
    }

    fn wait_for_message(&mut self, wait: &Wait) {
        let Some(topic) = wait.topic.as_ref().filter(|_| wait.file.is_none()) else {
            return self.refuse(
                &["wait"],
                "a wait for a message has a `topic`, and no `file`",
                "write {topic: NAME, key: KEY}",
            );
        };
        let unfit = topic.parse::<TopicPattern>().err().filter(|_| !topic.contains("${"));
        self.faults.extend(unfit.map(|why| Fault::definition(why).under(&["wait", "topic"])));
        self.template(topic, &["wait", "topic"]);
        wait.key.iter().for_each(|key| self.template(key, &["wait", "key"]));
    }

    fn child(&mut self, name: &str, strictness: Strictness, callers: &mut Vec<PathBuf>, findings: &mut Findings) {
        self.step.params.iter().for_each(|(name, text)| self.template(text, &["params", name]));
        let path = match self.definition.child_path(name) {
            Ok(path) if callers.contains(&path) => {
                return self.refuse(
                    &["job"],
                    format!("`{name}` would run itself, in a cycle of jobs"),
                    "remove one of the `job` steps",
                );
            }
            Ok(_) if callers.len() >= MOST_NESTING => {
                return self.refuse(&["job"], format!("jobs nest at most {MOST_NESTING} deep"), "flatten the stream");
            }
            Ok(path) => path,
            Err(fault) => return self.faults.push(fault.under(&["job"])),
        };
        let (child, mistakes) = Definition::open(&path);
        findings.mistakes.extend(mistakes);
        let Some(child) = child else { return };
        let declared = || child.job.params.keys().map(String::as_str);
        for unknown in self.step.params.keys().filter(|it| !child.job.params.contains_key(*it)) {
            self.refuse(
                &["params", unknown],
                format!("{name} has no parameter `{unknown}`"),
                names::suggest(unknown, "parameters", declared()),
            );
        }
        for (missing, _) in
            child.job.params.iter().filter(|(it, param)| param.default.is_none() && !self.step.params.contains_key(*it))
        {
            self.refuse(
                &["job"],
                format!("{name} needs the parameter `{missing}`"),
                format!("add `params: {{{missing}: VALUE}}`"),
            );
        }
        callers.push(path);
        check_job(&child, strictness, callers, findings);
        callers.pop();
    }
}
