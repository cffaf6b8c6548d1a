use dayend_project::{Outlet, Read, RouteRecords, Step, Write};
use dayend_record::{Fault, Problem, Result};
use dayend_rules::Expression;

use super::Message;
use super::engine::Engine;
use super::recipe::Purpose;
use crate::Context;

/// One expression on a message's envelope and content. The body is decoded only if the expression names a field, and
/// is never validated. A field that the message lacks is null.
pub struct Probe<'c>(Engine<'c>);

impl<'c> Probe<'c> {
    /// Without `read`, a body is JSON or XML by its first character.
    pub fn condition(text: &str, read: Option<&Read>, context: &'c Context<'c>) -> Result<Probe<'c>> {
        let write = Write { when: Some(text.to_owned()), ..Write::default() };
        Probe::new(text, Outlet { write, ..Outlet::default() }, read, context)
    }

    pub fn value(text: &str, read: Option<&Read>, context: &'c Context<'c>) -> Result<Probe<'c>> {
        Probe::new(text, Outlet { values: vec![text.to_owned()], ..Outlet::default() }, read, context)
    }

    fn new(text: &str, outlet: Outlet, read: Option<&Read>, context: &'c Context<'c>) -> Result<Probe<'c>> {
        Expression::check_syntax(text)?;
        let step = Step { read: read.cloned(), ..Step::default() };
        let records = RouteRecords { step, to: vec![outlet], ..RouteRecords::default() };
        let engine = Engine::new(&records, Purpose::Probe, context)?;
        match engine.faults_by_declaration().pop() {
            Some(fault) => Err(Fault { keys: Vec::new(), ..fault }),
            None => Ok(Probe(engine)),
        }
    }

    /// For a message of several records: whether it holds for any.
    pub fn holds(&mut self, message: &Message) -> Result<bool, Problem> {
        self.0.run_alone(message).map(|parcels| !parcels.is_empty())
    }

    /// A message of several records must not give two values.
    pub fn text(&mut self, message: &Message) -> Result<Option<String>, Problem> {
        let mut values = self.0.run_alone(message)?.into_iter().filter_map(|mut parcel| parcel.values.pop()?);
        let first = values.next();
        match (&first, values.find(|other| Some(other) != first.as_ref())) {
            (Some(first), Some(other)) => Err(Problem::in_record(format!("its records give both {first} and {other}"))),
            _ => Ok(first),
        }
    }
}
