use dayend_port::BoundSql;
use dayend_record::{Arena, Result, Schema, Value};
use dayend_rules::{Expression, Scope, Variables};

/// The values of a statement's `:name` bindings.
#[derive(Clone, Default)]
pub(crate) struct Bindings(Vec<Expression>);

impl Bindings {
    /// A name is a field, a variable, or a parameter's bare name.
    pub fn new(names: &[String], scope: &Scope) -> Result<Bindings> {
        let bind = |name: &String| {
            let quoted = format!("\"{}\"", name.replace('.', "\".\""));
            let bound = Expression::compile(&quoted, scope);
            let bound =
                bound.or_else(|fault| Expression::compile(&format!("params.{quoted}"), scope).map_err(|_| fault));
            bound.map_err(|fault| fault.context(format!("in :{name}")))
        };
        names.iter().map(bind).collect::<Result<_>>().map(Bindings)
    }

    /// Whatever these statements may bind, in any database. Only a name that all would bind must be known.
    pub fn in_any_database(statements: &[String], scope: &Scope) -> Result<Bindings> {
        let mut all = Vec::new();
        for (sure, possible) in statements.iter().map(|sql| BoundSql::sure_and_possible_names(sql)) {
            Bindings::new(&sure, scope)?;
            all.extend(possible.chunks(1).flat_map(|name| Bindings::new(name, scope).unwrap_or_default().0));
        }
        Ok(Bindings(all))
    }

    /// With no record in scope.
    pub fn constant(names: &[String], variables: &Variables) -> Result<Bindings> {
        Bindings::new(names, &Scope { schema: &Schema::default(), variables, qualified_only: &[], zone: None })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn fields(&self) -> Vec<Vec<usize>> {
        self.0.iter().flat_map(Expression::fields).collect()
    }

    pub fn evaluate<'a>(&self, values: &[Value<'a>], record: u64, arena: &'a Arena) -> Result<Vec<Value<'a>>, String> {
        self.0.iter().map(|expression| expression.evaluate(values, record, arena)).collect()
    }
}
