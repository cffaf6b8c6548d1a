//! What a case expects, against what came out.

use dayend_project::{Document, Expected, ExpectedReject, Node, Record};
use dayend_record::{Decimal, Fault, Problem, Result, iso, names};
use serde::Serialize;

pub(super) struct Found {
    /// For each entry of `write` or `to`, its table.
    pub tables: Vec<Option<String>>,
    /// Or the message with which it failed.
    pub results: Result<Results, String>,
}

#[derive(Default)]
pub(super) struct Results {
    /// Each with the index of its output.
    pub records: Vec<(usize, Node)>,
    /// Each with the number of its record.
    pub rejects: Vec<(u64, Problem)>,
    pub filtered: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Difference {
    /// Where the case says what it expects.
    pub file: String,
    pub line: usize,
    /// The key under `expect`: records, outputs, rejects, filtered or fails.
    pub about: &'static str,
    pub output: Option<String>,
    /// From 1: among the output's records, or for a reject among the input's.
    pub record: Option<u64>,
    pub field: Option<String>,
    pub expected: String,
    pub found: String,
}

struct Comparison<'c> {
    document: &'c Document,
    differences: Vec<Difference>,
}

/// Where in the case, and about what.
#[derive(Clone)]
struct Place {
    keys: Vec<String>,
    difference: Difference,
}

impl Place {
    fn about(about: &'static str) -> Place {
        Place { keys: vec!["expect".into(), about.into()], difference: Difference { about, ..Difference::default() } }
    }

    fn under(&self, key: impl ToString) -> Place {
        Place { keys: [&self.keys[..], &[key.to_string()]].concat(), difference: self.difference.clone() }
    }

    fn of_record(mut self, record: u64) -> Place {
        self.difference.record = Some(record);
        self
    }

    /// Inside a group or a list, its name joins those round it.
    fn of_field(&self, key: &str, name: &str) -> Place {
        let mut place = self.under(key);
        place.difference.field = Some(self.difference.field.as_ref().map_or(name.into(), |it| format!("{it}.{name}")));
        place
    }
}

pub(super) fn differences(expected: &Expected, found: &Found, document: &Document) -> Result<Vec<Difference>> {
    let mut comparison = Comparison { document, differences: Vec::new() };
    let failure = |words: &str| format!("a failure with `{words}`");
    match (&expected.fails, &found.results) {
        (None, Ok(results)) => comparison.results(expected, results, &found.tables)?,
        (None, Err(message)) => comparison.add(Place::about("fails"), "no failure", message),
        (Some(words), Ok(_)) => comparison.add(Place::about("fails"), failure(words), "no failure"),
        (Some(words), Err(message)) if message.contains(words) => {}
        (Some(words), Err(message)) => comparison.add(Place::about("fails"), failure(words), message),
    }
    Ok(comparison.differences)
}

impl Comparison<'_> {
    fn add(&mut self, Place { keys, difference }: Place, expected: impl ToString, found: impl ToString) {
        let placed = self.document.place(&Fault { keys, ..Fault::failed("") });
        let (expected, found) = (expected.to_string(), found.to_string());
        self.differences.push(Difference { file: placed.file, line: placed.line, expected, found, ..difference });
    }

    fn results(&mut self, expected: &Expected, found: &Results, tables: &[Option<String>]) -> Result<()> {
        // A record that is rejected or filtered by mistake shifts all those after it, so these come first.
        self.rejects(&expected.rejects, &found.rejects);
        if let Some(filtered) = expected.filtered.filter(|filtered| *filtered != found.filtered) {
            self.add(Place::about("filtered"), filtered, found.filtered);
        }
        if let Some(records) = &expected.records {
            self.records(&Place::about("records"), records, found.records.iter().map(|(_, it)| it).collect());
        }
        for (name, records) in &expected.outputs {
            let is_meant = |output: usize| *name == (output + 1).to_string() || tables[output].as_ref() == Some(name);
            if !(0..tables.len()).any(is_meant) {
                let known: Vec<_> =
                    tables.iter().zip(1..).map(|(it, at)| it.clone().unwrap_or(format!("{at}"))).collect();
                let hint = names::suggest(name, "outputs", known.iter().map(String::as_str));
                let fault = Fault::definition(format!("there is no output `{name}`")).hint(hint);
                return Err(fault.under(&["expect", "outputs", name]));
            }
            let mut place = Place::about("outputs").under(name);
            place.difference.output = Some(name.clone());
            let own = found.records.iter().filter(|(output, _)| is_meant(*output));
            self.records(&place, records, own.map(|(_, record)| record).collect());
        }
        Ok(())
    }

    fn rejects(&mut self, expected: &[ExpectedReject], found: &[(u64, Problem)]) {
        let mut left: Vec<&(u64, Problem)> = found.iter().collect();
        for (index, ExpectedReject { record, field, reason }) in expected.iter().enumerate() {
            let place = Place::about("rejects").under(index).of_record(*record);
            let for_field = field.as_ref().map(|field| format!(" for {field}")).unwrap_or_default();
            let with_words = reason.as_ref().map(|words| format!(" with `{words}`")).unwrap_or_default();
            let wanted = format!("a reject{for_field}{with_words}");
            let is_as_wanted = |problem: &Problem| {
                field.as_ref().is_none_or(|it| problem.field.as_deref().map(names::fold) == Some(names::fold(it)))
                    && reason.as_ref().is_none_or(|words| problem.reason.contains(words))
            };
            match left.iter().position(|(number, _)| number == record).map(|at| left.remove(at)) {
                Some((_, problem)) if is_as_wanted(problem) => {}
                Some((_, problem)) => self.add(place, wanted, problem),
                None => self.add(place, wanted, "no reject"),
            }
        }
        for (record, problem) in left {
            self.add(Place::about("rejects").of_record(*record), "no reject", problem);
        }
    }

    fn records(&mut self, list: &Place, expected: &[Record], found: Vec<&Node>) {
        for index in 0..expected.len().max(found.len()) {
            let place = list.under(index).of_record(index as u64 + 1);
            match (expected.get(index).cloned().map(Node::mapping), found.get(index)) {
                (Some(expected), Some(found)) => self.value(place, &expected, found),
                (expected, found) => {
                    let shown = |record: Option<&Node>| record.map_or("no record".to_owned(), Node::to_json);
                    self.add(place, shown(expected.as_ref()), shown(found.copied()))
                }
            }
        }
    }

    fn value(&mut self, place: Place, expected: &Node, found: &Node) {
        match expected.items().zip(found.items()) {
            Some((expected, found)) if expected.len() == found.len() => {
                for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                    self.value(place.of_field(&index.to_string(), &(index + 1).to_string()), expected, found);
                }
            }
            _ if expected.is_mapping() && found.is_mapping() => self.fields(&place, expected, found),
            _ if is_same(expected, found) => {}
            _ => self.add(place, expected.to_json(), found.to_json()),
        }
    }

    fn fields(&mut self, place: &Place, expected: &Node, found: &Node) {
        let known: Vec<&str> = found.keys().collect();
        for (name, value) in expected.members() {
            match names::find(name, known.iter().copied()).and_then(|at| found.get(&[known[at]])) {
                Some(found) => self.value(place.of_field(name, name), value, found),
                None => {
                    let hint = names::suggest(name, "fields", known.iter().copied());
                    self.add(place.of_field(name, name), value.to_json(), format!("no such field: {hint}"))
                }
            }
        }
    }
}

/// Numbers and timestamps go by their values, and all else by its spelling: 80 is 80.00, but neither is "080".
fn is_same(expected: &Node, found: &Node) -> bool {
    let number = |node: &Node| node.as_number()?.parse::<Decimal>().ok();
    let timestamp = |text: Option<&str>| iso::parse_timestamp(text?.as_bytes());
    match (number(expected), number(found), timestamp(expected.as_plain())) {
        _ if expected.is_null() || found.is_null() => expected.is_null() && found.is_null(),
        (Some(expected), Some(found), _) => expected.normalize() == found.normalize(),
        _ if expected.as_text().is_some() && expected.as_text() == found.as_text() => true,
        (.., expected) => expected.is_some() && expected == timestamp(found.as_text()),
    }
}
