//! What the names in a template stand for.

use dayend_record::{Fault, Leaf, Result, Schema, Type, names};
use minijinja::machinery::Span;

use super::{Block, Compiler, Record, fault, in_line};
use crate::totals::{Function, Total};

const LOOP_FACTS: [&str; 6] = ["index", "index0", "revindex", "first", "last", "length"];

#[derive(Clone)]
pub enum Meaning {
    /// A value whose type shows only when it runs.
    Any,
    Typed(Type),
    // The rest are not values: they have parts, or are called.
    Record(Record),
    Totals,
    Total(Function),
    Page,
    Loop,
    Macro,
}

impl Meaning {
    pub fn item(self) -> Meaning {
        if let Meaning::Typed(Type::List(item)) = self { Meaning::Typed(*item) } else { Meaning::Any }
    }
}

pub struct Term {
    pub code: String,
    pub meaning: Meaning,
}

impl Term {
    pub fn any(code: String) -> Term {
        Term { code, meaning: Meaning::Any }
    }
}

/// A record's fields under the names of a flat file, and its top-level groups.
pub fn named(schema: &Schema) -> Vec<Leaf> {
    let groups = schema.fields.iter().enumerate().filter(|(_, field)| matches!(field.ty, Type::Group(_)));
    let groups =
        groups.map(|(index, field)| Leaf { name: field.name.clone(), path: vec![index], ty: field.ty.clone() });
    schema.leaves().into_iter().chain(groups).collect()
}

fn choose<'n>(name: &str, what: &str, known: impl Iterator<Item = &'n str> + Clone, span: Span) -> Result<usize> {
    let unknown = || in_line(span, Fault::of_unknown_name(name)).hint(names::suggest(name, what, known.clone()));
    names::find(name, known.clone()).ok_or_else(unknown)
}

/// Its place in the list, where it is added if need be.
fn place<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Compiler {
    pub(super) fn name(&mut self, name: &str, span: Span) -> Result<Term> {
        if let Some((_, meaning)) = self.locals.iter().rfind(|(known, _)| known == name) {
            return Ok(Term { code: name.into(), meaning: meaning.clone() });
        }
        let (code, meaning) = match name {
            "record" => ("_body", Meaning::Record(Record::Body)),
            "header" => ("_header", Meaning::Record(Record::Header)),
            "trailer" => ("_trailer", Meaning::Record(Record::Trailer)),
            "report" => ("_report", Meaning::Totals),
            "group" => ("_group", Meaning::Totals),
            "page" => ("_page", Meaning::Page),
            _ => return self.part(Term { code: "_body".into(), meaning: Meaning::Record(Record::Body) }, name, span),
        };
        Ok(Term { code: code.into(), meaning })
    }

    pub(super) fn part(&mut self, whole: Term, name: &str, span: Span) -> Result<Term> {
        let typed =
            |code, ty| Ok(Term { code, meaning: if ty == Type::Unknown { Meaning::Any } else { Meaning::Typed(ty) } });
        let code = whole.code;
        match whole.meaning {
            Meaning::Record(record) => {
                let field = self.field(record, name, span)?;
                let ty = field.ty.clone();
                typed(format!("{code}[{}]", place(&mut self.uses.fields[record as usize], field)), ty)
            }
            Meaning::Totals => {
                self.check_totals(&code, span)?;
                match choose(name, "totals", ["count", "sum", "min", "max"].into_iter(), span)?.checked_sub(1) {
                    None => typed(format!("{code}[0]"), Type::Integer),
                    Some(index) => {
                        Ok(Term { code, meaning: Meaning::Total([Function::Sum, Function::Min, Function::Max][index]) })
                    }
                }
            }
            Meaning::Total(function) => {
                let field = self.field(Record::Body, name, span)?;
                let ty = field.ty.clone();
                if !(ty.is_number() || ty == Type::Unknown || function != Function::Sum && is_moment(&ty)) {
                    return Err(fault(span, format!("`{name}` is {ty}, which has no such total")));
                }
                typed(format!("{code}[{}]", 1 + place(&mut self.uses.totals, Total { function, field })), ty)
            }
            Meaning::Page => {
                choose(name, "page's facts", ["number"].into_iter(), span).and_then(|_| typed(code, Type::Integer))
            }
            Meaning::Loop => {
                let fact = LOOP_FACTS[choose(name, "loop's facts", LOOP_FACTS.into_iter(), span)?];
                Ok(Term::any(format!("loop.{fact}")))
            }
            Meaning::Typed(Type::Group(schema)) => {
                let field = &schema.fields[choose(name, "group's fields", schema.names(), span)?];
                typed(format!("_part({code}, {})", self.constant(field.name.as_str().into())), field.ty.clone())
            }
            Meaning::Any => Ok(Term::any(format!("_part({code}, {})", self.constant(name.into())))),
            Meaning::Typed(_) | Meaning::Macro => {
                Err(fault(span, format!("`.{name}` follows something that has no parts")))
            }
        }
    }

    fn field(&self, record: Record, name: &str, span: Span) -> Result<Leaf> {
        let Some(fields) = &self.fields[record as usize] else {
            let key = if record == Record::Header { "header" } else { "trailer" };
            return Err(fault(span, format!("`{key}.{name}` needs `write.{key}`, and the step has none")));
        };
        Ok(fields[choose(name, "fields", fields.iter().map(|field| field.name.as_str()), span)?].clone())
    }

    /// A report is written as its records arrive, so a header cannot know what follows it.
    fn check_totals(&self, code: &str, span: Span) -> Result<()> {
        let reason = match (code, self.block) {
            (_, None) => "totals are known only in a block: pass them to the macro",
            ("_group", _) if !self.has_groups => "`group` needs `write.report.group_by`",
            ("_group", Some(Block::Detail | Block::GroupFooter(_))) => return Ok(()),
            ("_group", _) => "`group` has totals only in `detail` and in a group's footer",
            (_, Some(Block::ReportHeader | Block::PageHeader | Block::GroupHeader(_))) => {
                "a header has no totals: use a footer, or compute them in `write.header`"
            }
            _ => return Ok(()),
        };
        Err(fault(span, reason))
    }
}

pub fn is_moment(ty: &Type) -> bool {
    matches!(ty, Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz)
}
