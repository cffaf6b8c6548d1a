use dayend_record::{Arena, Fault, Schema, Type, Value, convert, quote};

use crate::bind::Place;
use crate::expression::Wanted;
use crate::{Expression, Scope, Variables};

/// Text with `${expression}` in it.
#[derive(Clone, Debug)]
pub struct Template {
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Value(Expression),
}

impl Template {
    pub fn compile(text: &str, variables: &Variables) -> Result<Template, Fault> {
        let scope = Scope { schema: &Schema::default(), variables, qualified_only: &[], zone: None };
        Template::build(text, &scope, Place::Template { has_record: false })
    }

    /// With a record's fields in scope.
    pub fn compile_with(text: &str, scope: &Scope) -> Result<Template, Fault> {
        Template::build(text, scope, Place::Template { has_record: true })
    }

    /// As [`Expression::names_in`], for all its expressions.
    pub fn names_in(text: &str) -> Result<Vec<String>, Fault> {
        let names = split(text)?.into_iter().filter_map(|(_, source)| source).map(Expression::names_in);
        Ok(names.collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn build(text: &str, scope: &Scope, place: Place) -> Result<Template, Fault> {
        let mut pieces = Vec::new();
        for (before, source) in split(text)? {
            pieces.push(Piece::Text(before));
            let Some(source) = source else { continue };
            let expression = Expression::build(source, scope, place, Wanted::Value)
                .map_err(|fault| explain_unknown(fault, source, scope).context(format_args!("in ${{{source}}}")))?;
            pieces.push(Piece::Value(expression));
        }
        Ok(Template { pieces })
    }

    /// The paths of the fields that it reads.
    pub fn fields(&self) -> Vec<Vec<usize>> {
        let mut fields = Vec::new();
        for path in self.expressions().flat_map(Expression::fields) {
            if !fields.contains(&path) {
                fields.push(path);
            }
        }
        fields
    }

    /// Whether it gives the same text for every record. One that uses `source.record` reads no field, and yet does not.
    pub fn is_constant(&self) -> bool {
        !self.expressions().any(depends_on_record)
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Value(expression) = piece { Some(expression) } else { None })
    }

    /// The text of a template that needs no record.
    pub fn render(&self) -> Result<String, Fault> {
        if let Some(expression) = self.expressions().find(|expression| depends_on_record(expression)) {
            return Err(Fault::definition(format!(
                "${{{}}} needs a record, and there is none here",
                expression.text()
            )));
        }
        self.render_row(&[], 0, &Arena::new()).map_err(Fault::definition)
    }

    /// For a URL: values are passed through `escape`, but for one that opens the text, and those from the environment,
    /// which stand for a server's address.
    pub fn render_escaping(&self, escape: &dyn Fn(&str) -> String) -> Result<String, Fault> {
        self.pieces.iter().try_fold(String::new(), |rendered, piece| {
            let text = Template { pieces: vec![piece.clone()] }.render()?;
            let is_value = matches!(piece, Piece::Value(it) if !rendered.is_empty() && !it.text().starts_with("env."));
            Ok(rendered + &if is_value { escape(&text) } else { text })
        })
    }

    pub fn render_row<'a>(&self, values: &[Value<'a>], record: u64, arena: &'a Arena) -> Result<String, String> {
        self.render_row_with(values, record, arena, &|_| Ok(()))
    }

    /// Passes each substituted piece that depends on the record to `check`.
    pub fn render_row_with<'a>(
        &self,
        values: &[Value<'a>],
        record: u64,
        arena: &'a Arena,
        check: &dyn Fn(&str) -> Result<(), String>,
    ) -> Result<String, String> {
        let mut rendered = String::new();
        for piece in &self.pieces {
            rendered.push_str(match piece {
                Piece::Text(text) => text,
                Piece::Value(expression) => {
                    let located = |reason| format!("in ${{{}}}: {reason}", expression.text());
                    let value = expression.evaluate(values, record, arena).map_err(located)?;
                    let Value::Text(text) = convert(value, expression.ty(), &Type::Text, arena)? else {
                        return Err(no_value(expression));
                    };
                    if depends_on_record(expression) {
                        check(text).map_err(|reason| expression.hide_secrets(reason))?;
                    }
                    text
                }
            });
        }
        Ok(rendered)
    }
}

fn depends_on_record(expression: &Expression) -> bool {
    expression.uses().record_number || !expression.uses().reads.is_empty()
}

fn no_value(expression: &Expression) -> String {
    let text = expression.text();
    let cause = match &expression.uses().unset[..] {
        [] => "it is null".to_string(),
        unset => format!("{} is not set", unset.join(" or ")),
    };
    format!("${{{text}}} has no value, because {cause}: give it one, or write ${{coalesce({text}, 'default')}}")
}

/// A lone word in braces is no text that lost its quotes. It is a misspelt parameter, or the shell's habit.
fn explain_unknown(fault: Fault, source: &str, scope: &Scope) -> Fault {
    let name = source.trim();
    if fault.unknown_name().is_none() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return fault;
    }
    let variables = scope.variables.names().map(|name| name.strip_prefix("params.").unwrap_or(name));
    let leaves = scope.schema.leaves();
    let known = variables.chain(leaves.iter().map(|leaf| leaf.name.as_str()));
    let suggestion = dayend_record::names::suggest(name, "names", known);
    fault.hint(format!("{suggestion} (the environment variable {} is ${{env.{name}}})", quote(name)))
}

/// Each stretch of plain text, with the expression that follows it.
fn split(mut text: &str) -> Result<Vec<(String, Option<&str>)>, Fault> {
    let mut stretches = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        if before.ends_with('$') {
            stretches.push((format!("{before}{{"), None));
            text = after;
            continue;
        }
        // The text around the braces may be a password, so no message shows it.
        let end = closing_brace(after).ok_or_else(|| {
            Fault::definition("a ${ has no closing }").hint("close it, or write $${ for the two characters themselves")
        })?;
        stretches.push((before.to_string(), Some(&after[..end])));
        text = &after[end + 1..];
    }
    stretches.push((text.to_string(), None));
    Ok(stretches)
}

/// The first `}` that is not inside SQL quotes.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open_quote = None;
    text.bytes().position(|byte| {
        match (open_quote, byte) {
            (None, b'\'' | b'"') => open_quote = Some(byte),
            (Some(open), _) if open == byte => open_quote = None,
            _ => {}
        }
        open_quote.is_none() && byte == b'}'
    })
}
