use dayend_record::{Arena, Batch, Fate, Fault, Field, Problem, Schema, Type, Value, names};

use crate::bind::Place;
use crate::expression::Wanted;
use crate::parse::parse;
use crate::{Expression, Scope, resolve};

/// Rules as a definition gives them: names and the text of expressions.
#[derive(Clone, Debug, Default)]
pub struct RuleSet<'d> {
    pub map: Vec<(&'d str, &'d str)>,
    pub check: Vec<(&'d str, &'d str)>,
    pub filter: Option<&'d str>,
}

impl<'d> RuleSet<'d> {
    /// The bare names that the expressions read, each once.
    pub fn names(&self) -> Vec<String> {
        let mut found: Vec<String> = Vec::new();
        for syntax in self.entries().filter_map(|(_, text)| parse(text).ok()) {
            for words in syntax.names() {
                if let [name] = words
                    && !found.contains(name)
                {
                    found.push(name.clone());
                }
            }
        }
        found
    }

    /// Each expression, with the keys that lead to it.
    fn entries(&self) -> impl Iterator<Item = (Vec<&'d str>, &'d str)> {
        let map = self.map.iter().map(|&(name, text)| (vec!["map", name], text));
        let check = self.check.iter().map(|&(name, text)| (vec!["check", name], text));
        map.chain(check).chain(self.filter.map(|text| (vec!["filter"], text)))
    }
}

/// `map`, `check` and `filter`, bound to a schema.
#[derive(Clone, Debug)]
pub struct Rules {
    schema: Schema,
    map: Vec<Assignment>,
    check: Vec<(String, Expression)>,
    filter: Option<Expression>,
}

#[derive(Clone, Debug)]
struct Assignment {
    name: String,
    expression: Expression,
    index: usize,
    /// For a field inside groups: each group's number of fields, and the one to go on to.
    inside: Vec<(usize, usize)>,
}

impl Rules {
    /// Reports every mistake, except in expressions that read a map entry which is itself at fault.
    pub fn compile(set: &RuleSet, scope: &Scope) -> Result<Rules, Vec<Fault>> {
        let mut rules = Rules { schema: scope.schema.clone(), map: Vec::new(), check: Vec::new(), filter: None };
        let (mut faults, mut failed) = (Vec::new(), Vec::new());
        for (keys, text) in set.entries() {
            let syntax = parse(text);
            let reads_failed = syntax.as_ref().is_ok_and(|syntax| {
                syntax.names().any(|words| failed.iter().any(|failed: &Failed| failed.is_read_by(words, &rules, scope)))
            });
            let wanted = if keys[0] == "map" { Wanted::Value } else { Wanted::Condition };
            let bound = Expression::bind(text, syntax, &Scope { schema: &rules.schema, ..*scope }, Place::Rule, wanted);
            let added = match bound {
                _ if reads_failed => Err(None),
                Ok(expression) => rules.add(&keys, expression, scope).map_err(Some),
                Err(fault) => Err(Some(fault)),
            };
            if let Err(fault) = added {
                faults.extend(fault.map(|fault| fault.under(&keys)));
                if let ["map", name] = keys[..] {
                    failed.push(Failed { name, path: rules.target(name, scope).ok().flatten() });
                }
            }
        }
        if faults.is_empty() { Ok(rules) } else { Err(faults) }
    }

    /// Finds what can be found with no schema.
    pub fn check_syntax(set: &RuleSet) -> Vec<Fault> {
        set.entries().filter_map(|(keys, text)| Some(parse(text).err()?.under(&keys))).collect()
    }

    fn add(&mut self, keys: &[&str], expression: Expression, scope: &Scope) -> Result<(), Fault> {
        match *keys {
            ["map", name] => self.assign(name, expression, scope)?,
            [_, name] => self.check.push((name.to_string(), expression)),
            _ => self.filter = Some(expression),
        }
        Ok(())
    }

    /// The path of the field that a map entry of this name replaces.
    fn target(&self, name: &str, scope: &Scope) -> Result<Option<Vec<usize>>, Fault> {
        let scope = Scope { schema: &self.schema, ..*scope };
        let found = match resolve::field(&scope, &[name.to_string()])? {
            None => resolve::field(&scope, &name.split('.').map(String::from).collect::<Vec<_>>())?,
            whole => whole,
        };
        Ok(found.map(|found| found.path))
    }

    fn assign(&mut self, name: &str, expression: Expression, scope: &Scope) -> Result<(), Fault> {
        let path = self.target(name, scope)?.unwrap_or_else(|| {
            self.schema.fields.push(Field::new(name, Type::Text));
            vec![self.schema.len() - 1]
        });
        let (mut field, mut inside) = (&mut self.schema.fields[path[0]], Vec::new());
        for &index in &path[1..] {
            let Type::Group(group) = &mut field.ty else { unreachable!("a path leads through groups") };
            inside.push((group.len(), index));
            field = &mut group.fields[index];
        }
        field.ty = expression.ty().clone();
        self.map.push(Assignment { name: field.name.clone(), expression, index: path[0], inside });
        Ok(())
    }

    /// The fields after `map`. The input's keep their indexes.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The paths of the fields that the rules read.
    pub fn fields(&self) -> Vec<Vec<usize>> {
        let (map, check) = (self.map.iter().map(|it| &it.expression), self.check.iter().map(|(_, check)| check));
        map.chain(check).chain(&self.filter).flat_map(Expression::fields).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.map.is_empty() && self.check.is_empty() && self.filter.is_none()
    }

    /// Maps the live rows in place and sets their fate. Rows are at least as wide as [`schema`](Self::schema).
    pub fn apply(&self, batch: &mut Batch) {
        for row in batch.rows.iter_mut().filter(|row| row.is_live()) {
            row.fate = self.judge(row.values, row.origin.record, batch.arena);
        }
    }

    /// Maps one row in place. A rejected row lists every check that it fails.
    pub fn judge<'a>(&self, values: &mut [Value<'a>], record: u64, arena: &'a Arena) -> Fate {
        for Assignment { name, expression, index, inside } in &self.map {
            match expression.evaluate(values, record, arena) {
                Ok(value) if inside.is_empty() => values[*index] = value,
                Ok(value) => values[*index] = replaced(values[*index], inside, value, arena),
                Err(reason) => {
                    let reason = format!("{reason}, in {}", with_values(expression, values, arena));
                    return Fate::Rejected(vec![Problem::in_field(name, reason)]);
                }
            }
        }
        let mut problems = Vec::new();
        for (name, check) in &self.check {
            let verdict = match check.holds(values, record, arena) {
                Ok(true) => continue,
                Ok(false) => "failed:".to_string(),
                Err(reason) => format!("could not be made: {reason}, in"),
            };
            let reason = format!("check {name} {verdict} {}", with_values(check, values, arena));
            problems.push(Problem::in_field(name, reason));
        }
        if !problems.is_empty() {
            return Fate::Rejected(problems);
        }
        let Some(filter) = &self.filter else { return Fate::Live };
        match filter.holds(values, record, arena) {
            Ok(true) => Fate::Live,
            Ok(false) => Fate::Filtered,
            Err(reason) => {
                let reason = format!("{reason}, in the filter {}", with_values(filter, values, arena));
                Fate::Rejected(vec![Problem::in_record(reason)])
            }
        }
    }
}

/// A map entry that did not compile, so that the type of its field is not known.
struct Failed<'d> {
    name: &'d str,
    /// Of the field that it would have replaced.
    path: Option<Vec<usize>>,
}

impl Failed<'_> {
    fn is_read_by(&self, words: &[String], rules: &Rules, scope: &Scope) -> bool {
        match (&self.path, rules.target(&words.join("."), scope)) {
            (Some(path), Ok(Some(read))) => read.starts_with(path),
            _ => names::fold(&words[0]) == names::fold(self.name),
        }
    }
}

#[cold]
fn with_values(expression: &Expression, values: &[Value], arena: &Arena) -> String {
    match expression.explain(values, arena) {
        fields if fields.is_empty() => format!("`{}`", expression.text()),
        fields => format!("`{}`, where {fields}", expression.text()),
    }
}

/// A copy of `group` with one field changed. Groups are shared between rows, so none is changed in place.
fn replaced<'a>(group: Value<'a>, inside: &[(usize, usize)], value: Value<'a>, arena: &'a Arena) -> Value<'a> {
    let [(width, index), further @ ..] = inside else { return value };
    let fields = match group {
        Value::Group(fields) => arena.alloc_slice_copy(fields),
        _ if value.is_null() => return group,
        _ => arena.alloc_slice_fill_copy(*width, Value::Null),
    };
    fields[*index] = replaced(fields[*index], further, value, arena);
    Value::Group(fields)
}
