use std::fmt;
use std::sync::Arc;

use dayend_record::{Arena, Fault, Type, Value, convert, quote, value_at};

use crate::Scope;
use crate::bind::{Binder, Place, Read, Uses, blame_hyphen};
use crate::checked::Outcome;
use crate::node::{Context, Node};
use crate::parse::parse;
use crate::syntax::Syntax;
use crate::zone::Zone;

/// An SQL expression whose names and types have been checked. Cheap to clone.
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    text: String,
    root: Node,
    ty: Type,
    zone: Zone,
    uses: Uses,
}

#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    Value,
    Condition,
}

impl Expression {
    pub fn compile(text: &str, scope: &Scope) -> Result<Expression, Fault> {
        Expression::build(text, scope, Place::Rule, Wanted::Value)
    }

    /// Like [`compile`](Self::compile), but the result must be a boolean.
    pub fn condition(text: &str, scope: &Scope) -> Result<Expression, Fault> {
        Expression::build(text, scope, Place::Rule, Wanted::Condition)
    }

    /// Finds what can be found with no schema: bad syntax, unknown functions and wrong numbers of arguments.
    pub fn check_syntax(text: &str) -> Result<(), Fault> {
        parse(text).map(drop)
    }

    /// The dotted names in it, as they are written. Only a scope could say which are fields.
    pub fn names_in(text: &str) -> Result<Vec<String>, Fault> {
        Ok(parse(text)?.names().map(|words| words.join(".")).collect())
    }

    pub(crate) fn build(text: &str, scope: &Scope, place: Place, wanted: Wanted) -> Result<Expression, Fault> {
        Expression::bind(text, parse(text), scope, place, wanted)
    }

    pub(crate) fn bind(
        text: &str,
        syntax: Result<Syntax, Fault>,
        scope: &Scope,
        place: Place,
        wanted: Wanted,
    ) -> Result<Expression, Fault> {
        let mut binder = Binder::new(text, scope, place)?;
        let typed = syntax.and_then(|syntax| match wanted {
            Wanted::Value => binder.bind_value(&syntax),
            Wanted::Condition => binder.bind_condition(&syntax),
        });
        let typed = typed.map_err(|fault| blame_hyphen(fault, text, scope))?;
        let text = text.trim().lines().map(str::trim).collect::<Vec<_>>().join(" ");
        Ok(Expression(Arc::new(Compiled {
            text,
            root: typed.node,
            ty: typed.ty,
            zone: binder.zone,
            uses: binder.uses,
        })))
    }

    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// As it was written, on one line.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The paths of the fields that it reads.
    pub fn fields(&self) -> Vec<Vec<usize>> {
        self.0.uses.reads.iter().map(|read| read.path.clone()).collect()
    }

    /// `record` is the value of `source.record`.
    #[inline]
    pub fn evaluate<'a>(&self, values: &[Value<'a>], record: u64, arena: &'a Arena) -> Result<Value<'a>, String> {
        match &self.0.root {
            Node::Field(path) => Ok(value_at(values, path)),
            // The result may borrow a constant from this expression, which the batch can outlive.
            _ => Ok(self.run(&self.context(values, record, arena))?.copy_into(arena)),
        }
    }

    /// Whether it is true. Null is not.
    #[inline]
    pub fn holds<'a>(&self, values: &[Value<'a>], record: u64, arena: &'a Arena) -> Result<bool, String> {
        Ok(matches!(self.run(&self.context(values, record, arena))?, Value::Boolean(true)))
    }

    #[inline]
    pub(crate) fn context<'a>(&'a self, values: &'a [Value<'a>], record: u64, arena: &'a Arena) -> Context<'a> {
        Context { values, record, totals: &[], arena, zone: &self.0.zone }
    }

    #[inline]
    pub(crate) fn run<'a>(&'a self, context: &Context<'a>) -> Outcome<'a> {
        self.0.root.evaluate(context).map_err(|reason| self.hide_secrets(reason))
    }

    pub(crate) fn uses(&self) -> &Uses {
        &self.0.uses
    }

    /// A reason quotes the values that it is about, and those may come from the environment.
    #[cold]
    pub(crate) fn hide_secrets(&self, reason: String) -> String {
        match &self.0.uses.secrets[..] {
            [] => reason,
            secrets => {
                format!("a value is not valid here, and is not shown because it may come from {}", secrets.join(" or "))
            }
        }
    }

    /// Such as `amount is 5.00, status is "VOID"`.
    pub(crate) fn explain(&self, values: &[Value], arena: &Arena) -> String {
        let fields: Vec<String> = self.0.uses.reads.iter().map(|read| explain_read(read, values, arena)).collect();
        fields.join(", ")
    }
}

pub(crate) fn explain_read(read: &Read, values: &[Value], arena: &Arena) -> String {
    explain_value(&read.name, value_at(values, &read.path), &read.ty, arena)
}

pub(crate) fn explain_value(name: &str, value: Value, ty: &Type, arena: &Arena) -> String {
    let is_long = ty.is_nested() || matches!(ty, Type::Text | Type::Json | Type::Bytes);
    match convert(value, ty, &Type::Text, arena) {
        Ok(Value::Text(text)) if is_long => format!("{name} is {}", quote(text)),
        _ => format!("{name} is {value}"),
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.0.text).finish()
    }
}
