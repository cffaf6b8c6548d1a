//! Which of a row's values an output hands to its encoder.

use dayend_port::BoundSql;
use dayend_record::{Arena, Fault, Field, Problem, Result, Schema, Type, Value, names, quote, value_at};
use dayend_rules::{Scope, Template};

use crate::bindings::Bindings;

/// A field that an output can write.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub field: Field,
    pub path: Vec<usize>,
    /// Written only to a table that has a column for it, or when `columns` names it.
    pub optional: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Picks {
    pub paths: Vec<Vec<usize>>,
    /// The values of statements' bindings come next.
    pub bindings: Bindings,
    /// Last comes the name of the file that the row belongs in.
    pub file_name: Option<Template>,
    /// The paths are the record's first fields, in order.
    pub is_prefix: bool,
}

impl Picks {
    pub fn of<'o>(offers: impl IntoIterator<Item = &'o Offer>) -> Picks {
        let paths: Vec<Vec<usize>> = offers.into_iter().map(|offer| offer.path.clone()).collect();
        Picks { is_prefix: paths.iter().enumerate().all(|(index, path)| *path == [index]), paths, ..Picks::default() }
    }

    pub fn for_statements(statements: &[BoundSql], scope: &Scope) -> Result<Picks> {
        let names: Vec<String> = statements.iter().flat_map(|sql| sql.names.clone()).collect();
        Ok(Picks { bindings: Bindings::new(&names, scope).map_err(|fault| fault.under(&["sql"]))?, ..Picks::default() })
    }

    /// Besides those that are picked as they are.
    pub fn fields_read(&self) -> Vec<Vec<usize>> {
        [self.bindings.fields(), self.file_name.as_ref().map(Template::fields).unwrap_or_default()].concat()
    }

    #[inline]
    pub(super) fn pick<'v, 'a>(
        &self,
        values: &'v [Value<'a>],
        record: u64,
        arena: &'a Arena,
        picked: &'v mut Vec<Value<'a>>,
    ) -> Result<&'v [Value<'a>], Problem> {
        if self.is_prefix && self.bindings.is_empty() && self.file_name.is_none() {
            return Ok(&values[..self.paths.len()]);
        }
        picked.clear();
        picked.extend(self.paths.iter().map(|path| value_at(values, path)));
        if !self.bindings.is_empty() {
            picked.extend(self.bindings.evaluate(values, record, arena).map_err(Problem::in_record)?);
        }
        if let Some(template) = &self.file_name {
            let name = template.render_row_with(values, record, arena, &safe_in_file_name);
            picked.push(Value::Text(
                arena.alloc_str(&name.map_err(|reason| Problem::in_record(format!("the file's name: {reason}")))?),
            ));
        }
        Ok(picked)
    }
}

/// A record's text must not lead a file into another folder, or hide it.
fn safe_in_file_name(piece: &str) -> Result<(), String> {
    if piece.is_empty()
        || piece.len() > 200
        || piece.starts_with('.')
        || piece.contains(|c: char| c.is_control() || "/\\".contains(c))
    {
        return Err(format!("expected 1 to 200 bytes with no slash and no dot in front, found {}", quote(piece)));
    }
    Ok(())
}

impl Offer {
    pub fn named<'o>(offers: &'o [Offer], name: &str) -> Result<&'o Offer> {
        let known = || offers.iter().map(|offer| offer.field.name.as_str());
        let unknown = || Fault::of_unknown_field(name).hint(names::suggest(name, "fields", known()));
        names::find(name, known()).map(|index| &offers[index]).ok_or_else(unknown)
    }

    /// The same fields with their groups opened, but for those that `keep_whole` picks.
    pub fn leaves(offers: &[Offer], keep_whole: &dyn Fn(&Field) -> bool) -> Vec<Offer> {
        let schema: Schema = offers.iter().map(|offer| offer.field.clone()).collect();
        let leaves = schema.leaves_keeping(keep_whole).into_iter().map(|leaf| {
            let top = &offers[leaf.path[0]];
            Offer {
                field: Field::new(leaf.name, leaf.ty),
                path: [&top.path, &leaf.path[1..]].concat(),
                optional: top.optional,
            }
        });
        leaves.collect()
    }

    /// A list that is exploded goes to its own output and no other. The groups round it are opened.
    pub(super) fn without(self, list: &[usize]) -> Vec<Offer> {
        match &self.field.ty {
            _ if self.path == list => Vec::new(),
            Type::Group(inner) if list.starts_with(&self.path) => {
                let child = |(at, field): (usize, &Field)| Offer {
                    field: field.clone(),
                    path: [&self.path[..], &[at]].concat(),
                    ..self.clone()
                };
                inner.fields.iter().enumerate().map(child).flat_map(|child| child.without(list)).collect()
            }
            _ => vec![self],
        }
    }
}
