//! [`Syntax`] to [`Node`]: resolves names, checks types, adds the implied conversions and computes what is constant.

mod calls;
mod forms;
mod hints;

use dayend_record::{Arena, Decimal, Fault, MAX_DIGITS, Result, Type, Value, quote};

pub use hints::blame_hyphen;

use crate::constant::Constant;
use crate::kind::Kind;
use crate::node::{Context, Node};
use crate::resolve::{self, Found};
use crate::syntax::{Form, Syntax, TotalFunction};
use crate::zone::Zone;
use crate::{Scope, cast};

/// Where an expression stands, which decides what it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Rule,
    Control,
    Template { has_record: bool },
}

pub struct Typed {
    pub node: Node,
    pub kind: Kind,
    pub ty: Type,
    /// As it was written, if it is a name.
    name: Option<String>,
}

impl Typed {
    fn new(node: Node, ty: Type) -> Typed {
        if ty == Type::Unknown { Typed::unknown() } else { Typed { node, kind: Kind::of(&ty), ty, name: None } }
    }

    /// A field with no values, or a null whose type would depend on that of such a field.
    fn unknown() -> Typed {
        Typed { node: Node::Constant(Constant::NULL), kind: Kind::Untyped, ty: Type::Unknown, name: None }
    }

    fn is_unknown(&self) -> bool {
        self.ty == Type::Unknown
    }

    fn is_untyped_null(&self) -> bool {
        self.kind == Kind::Untyped && self.node.as_constant().is_some_and(Constant::is_null)
    }

    fn of_kind(node: Node, kind: Kind) -> Typed {
        Typed { node, kind, ty: kind.plain_type(), name: None }
    }

    fn constant(value: Value, kind: Kind) -> Typed {
        Typed::of_kind(Node::Constant(Constant::new(value)), kind)
    }

    /// How far-fetched it is to pass this where `kind` is asked for. `None` if that takes a cast.
    fn cost_as(&self, kind: Kind) -> Option<u32> {
        match (self.kind, &self.ty, kind) {
            (Kind::Untyped, _, Kind::Text) => Some(2),
            (Kind::Untyped, ..) => Some(3),
            // Copybooks and `extract` give whole numbers as decimals.
            (_, Type::Decimal(size), Kind::Integer) => size.is_none_or(|size| size.scale == 0).then_some(50),
            _ => self.kind.steps_to(kind).map(|steps| steps * 10),
        }
    }

    fn describe(&self) -> String {
        match (&self.name, &self.node, self.kind) {
            (Some(name), ..) => format!("{} (`{name}`)", self.ty),
            (None, Node::Constant(Constant::Text(text)), Kind::Untyped) => format!("the text {}", quote(text)),
            (None, _, Kind::Untyped) => "null".to_string(),
            (None, _, kind) => kind.to_string(),
        }
    }
}

/// A field that an expression reads.
#[derive(Clone)]
pub struct Read {
    pub name: String,
    pub path: Vec<usize>,
    pub ty: Type,
}

pub struct Total {
    pub function: TotalFunction,
    pub argument: Node,
    pub filter: Node,
    pub kind: Kind,
    pub ty: Type,
    pub text: String,
    /// How many of the fields outside totals were written before it.
    pub reads_before: usize,
}

/// What an expression depends on.
#[derive(Default)]
pub struct Uses {
    /// Outside totals.
    pub reads: Vec<Read>,
    pub total_reads: Vec<Read>,
    pub totals: Vec<Total>,
    pub record_number: bool,
    /// Environment variables, whose values no message may show.
    pub secrets: Vec<String>,
    /// The variables that are null.
    pub unset: Vec<String>,
}

pub struct Binder<'s> {
    scope: &'s Scope<'s>,
    text: &'s str,
    place: Place,
    pub zone: Zone,
    pub uses: Uses,
    in_total: bool,
    /// Inside a part that may never be evaluated.
    is_guarded: bool,
}

impl<'s> Binder<'s> {
    pub fn new(text: &'s str, scope: &'s Scope<'s>, place: Place) -> Result<Binder<'s>> {
        let zone = scope.zone.map_or_else(|| Ok(Zone::system()), Zone::named).map_err(Fault::definition)?;
        Ok(Binder { scope, text, place, zone, uses: Uses::default(), in_total: false, is_guarded: false })
    }

    pub fn bind_value(&mut self, syntax: &Syntax) -> Result<Typed> {
        let typed = self.bind(syntax)?;
        if typed.kind == Kind::Interval {
            return Err(Fault::definition("the result is an interval, which no field can hold")
                .hint("take a number from it, as in extract(epoch from ...), or cast it to text"));
        }
        Ok(typed)
    }

    pub fn bind_condition(&mut self, syntax: &Syntax) -> Result<Typed> {
        let typed = self.bind(syntax)?;
        self.condition(typed)
    }

    // This recurses, so the work and its large frames are kept in other functions.
    fn bind(&mut self, syntax: &Syntax) -> Result<Typed> {
        let outer = (self.in_total, self.is_guarded);
        self.enter(&syntax.form)?;
        let mut parts = Vec::with_capacity(syntax.parts.len());
        for part in &syntax.parts {
            parts.push(self.bind(part)?);
            self.is_guarded |= is_lazy(&syntax.form);
        }
        (self.in_total, self.is_guarded) = outer;
        self.combine(&syntax.form, parts)
    }

    fn enter(&mut self, form: &Form) -> Result<()> {
        let Form::Total { text, .. } = form else { return Ok(()) };
        if self.place != Place::Control {
            return Err(Fault::definition(format!("{text} totals many records, and this expression sees one"))
                .hint("count, sum, min and max belong in control totals and trailers"));
        }
        if std::mem::replace(&mut self.in_total, true) {
            return Err(Fault::definition(format!("{text} is inside another total")));
        }
        Ok(())
    }

    /// Whether a failure among constants may be the variables' fault: one is not known yet, or must not be shown.
    /// A field with no values counts too: it is a constant only in this input.
    fn is_unsure(&self) -> bool {
        let Uses { reads, total_reads, unset, secrets, .. } = &self.uses;
        !unset.is_empty() || !secrets.is_empty() || reads.iter().chain(total_reads).any(|read| read.ty == Type::Unknown)
    }

    /// Computes it now if no record can change it. A failure that may never happen is left for the record that meets
    /// it.
    fn fold(&self, mut typed: Typed) -> Result<Typed> {
        if typed.node.has_constant_parts() {
            match self.compute(&typed.node) {
                Ok(constant) => typed.node = Node::Constant(constant),
                Err(_) if self.is_guarded || self.is_unsure() => {}
                Err(reason) => return Err(Fault::definition(reason)),
            }
        }
        Ok(typed)
    }

    fn compute(&self, node: &Node) -> Result<Constant, String> {
        let context = Context { values: &[], record: 0, totals: &[], arena: &Arena::new(), zone: &self.zone };
        node.evaluate(&context).map(Constant::new)
    }

    /// Makes the conversion that needs no cast. The caller has seen that there is one.
    fn coerce(&self, typed: Typed, kind: Kind) -> Result<Typed> {
        match (typed.kind, kind) {
            (from, to) if from == to => Ok(typed),
            (Kind::Untyped, _) => {
                let node = Node::Strict(cast::function(Kind::Text, kind.into()), vec![typed.node]);
                Ok(Typed::of_kind(Node::Constant(self.compute(&node).map_err(Fault::definition)?), kind))
            }
            (Kind::Decimal, Kind::Integer) => {
                self.fold(Typed::of_kind(Node::Strict(Box::new(cast::whole), vec![typed.node]), kind))
            }
            (from, to) => {
                self.fold(Typed::of_kind(Node::Strict(cast::function(from, to.into()), vec![typed.node]), to))
            }
        }
    }

    fn condition(&self, typed: Typed) -> Result<Typed> {
        if typed.cost_as(Kind::Boolean).is_none() {
            return Err(hints::mismatch("expected a condition that is true or false", &[&typed], &[Kind::Boolean]));
        }
        self.coerce(typed, Kind::Boolean)
    }

    fn name(&mut self, words: &[String]) -> Result<Typed> {
        let name = words.join(".");
        let typed = if let Some(found) = resolve::from_top(self.scope, words)? {
            self.read(found, &name)
        } else if let Some(variable) = self.variable(words) {
            variable
        } else if let Some(found) = resolve::from_inside(self.scope, words)? {
            self.read(found, &name)
        } else if let Place::Template { .. } = self.place
            && let Some(parameter) = self.variable(&["params".to_string(), name.clone()])
        {
            parameter
        } else if let Some(top) = resolve::from_top(self.scope, &words[..1])?
            && top.field.ty == Type::Unknown
        {
            // It may be a group in another input.
            self.read(top, &words[0])
        } else {
            return Err(hints::unknown_name(words, self.text, self.scope));
        };
        Ok(Typed { name: Some(name), ..typed })
    }

    fn read(&mut self, found: Found, name: &str) -> Typed {
        let reads = if self.in_total { &mut self.uses.total_reads } else { &mut self.uses.reads };
        if !reads.iter().any(|read| read.path == found.path) {
            reads.push(Read { name: name.to_string(), path: found.path.clone(), ty: found.field.ty.clone() });
        }
        Typed::new(Node::Field(found.path.into()), found.field.ty.clone())
    }

    fn variable(&mut self, words: &[String]) -> Option<Typed> {
        let name = words.join(".");
        if name.eq_ignore_ascii_case("source.record") && self.place != (Place::Template { has_record: false }) {
            self.uses.record_number = true;
            return Some(Typed::new(Node::RecordNumber, Type::Integer));
        }
        let (value, ty) = match (words, self.scope.variables.find(&name)) {
            (_, Some(variable)) => (variable.value.clone(), variable.ty.clone()),
            ([env, key], None) if env.eq_ignore_ascii_case("env") && !self.scope.variables.hides_environment => {
                self.uses.secrets.push(name.clone());
                (std::env::var(key).map_or(Constant::NULL, |text| Constant::Text(text.into())), Type::Text)
            }
            _ => return None,
        };
        if value.is_null() {
            self.uses.unset.push(name);
        }
        Some(Typed::new(Node::Constant(value), ty))
    }
}

/// Whether the parts after the first are evaluated only when they are needed.
fn is_lazy(form: &Form) -> bool {
    matches!(form, Form::And | Form::Or | Form::Case { .. }) || matches!(form, Form::Call(name) if name == "coalesce")
}

fn number(digits: &str) -> Result<Typed> {
    let digits = digits.replace('_', "");
    match (digits.parse(), digits.parse::<Decimal>()) {
        (Ok(integer), _) => Ok(Typed::constant(Value::Integer(integer), Kind::Integer)),
        (_, Ok(decimal)) => Ok(Typed::constant(Value::Decimal(decimal), Kind::Decimal)),
        _ => {
            Err(Fault::definition(format!("expected a number of up to {MAX_DIGITS} digits, found {}", quote(&digits)))
                .hint("a float is written in quotes, as in '1e300'::float"))
        }
    }
}
