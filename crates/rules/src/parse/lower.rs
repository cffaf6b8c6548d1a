//! sqlparser's tree to ours. Whatever the language lacks is refused here.

use dayend_record::{Fault, Result};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    InTarget, Interval, Subscript, TrimWhereField, UnaryOperator, Value,
};

use super::{MOST_DEPTH, too_deep};
use crate::cast::Target;
use crate::functions;
use crate::node::Comparison;
use crate::syntax::{Form, Syntax, TotalFunction};

pub fn lower(expr: &Expr, depth: usize) -> Result<Syntax> {
    if depth > MOST_DEPTH {
        return Err(too_deep());
    }
    let node = |form, parts: &[&Expr]| branch(form, parts.iter().copied(), depth);
    let call = |name: &str, parts: &[&Expr]| node(Form::Call(name.to_string()), parts);
    match expr {
        Expr::Nested(inner) => lower(inner, depth),
        Expr::Value(value) => literal(&value.value),
        Expr::Identifier(word) => {
            if word.quote_style.is_none() {
                functions::refuse_clock_word(&word.value.to_lowercase())?;
            }
            Ok(Syntax::leaf(Form::Name(vec![word.value.clone()])))
        }
        Expr::CompoundIdentifier(words) => {
            Ok(Syntax::leaf(Form::Name(words.iter().map(|word| word.value.clone()).collect())))
        }
        Expr::CompoundFieldAccess { root, access_chain } => access(root, access_chain, depth),
        Expr::IsNull(inner) | Expr::IsUnknown(inner) => node(Form::IsNull, &[inner]),
        Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => negate(true, node(Form::IsNull, &[inner])),
        Expr::IsTrue(inner) => node(Form::Is(true), &[inner]),
        Expr::IsFalse(inner) => node(Form::Is(false), &[inner]),
        Expr::IsNotTrue(inner) => negate(true, node(Form::Is(true), &[inner])),
        Expr::IsNotFalse(inner) => negate(true, node(Form::Is(false), &[inner])),
        Expr::IsDistinctFrom(left, right) => node(Form::Distinct, &[left, right]),
        Expr::IsNotDistinctFrom(left, right) => negate(true, node(Form::Distinct, &[left, right])),
        Expr::In { expr, target: InTarget::List(choices), negated, global: false } => {
            negate(*negated, branch(Form::In, [&**expr].into_iter().chain(choices), depth))
        }
        Expr::Between { expr, negated, low, high } => negate(*negated, node(Form::Between, &[expr, low, high])),
        Expr::BinaryOp { left, op, right } => binary(left, op, right, depth),
        Expr::Like { negated, any: false, expr: text, pattern, escape_char }
        | Expr::ILike { negated, any: false, expr: text, pattern, escape_char } => {
            let name = if matches!(expr, Expr::Like { .. }) { "LIKE" } else { "ILIKE" };
            let parts = [&**text, pattern].into_iter().chain(escape_char.as_deref());
            negate(*negated, branch(Form::Call(name.to_string()), parts, depth))
        }
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => node(Form::Not, &[expr]),
        // sqlparser negates the power, and PostgreSQL the base.
        Expr::UnaryOp { expr, .. } if matches!(**expr, Expr::BinaryOp { op: BinaryOperator::PGExp, .. }) => {
            Err(Fault::definition("a sign before ^ can be read in two ways").hint("write (-a) ^ b or -(a ^ b)"))
        }
        Expr::UnaryOp { op: UnaryOperator::Plus, expr } => call("+", &[expr]),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => call("-", &[expr]),
        Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, format: None } => {
            node(cast_to(data_type)?, &[expr])
        }
        Expr::TypedString(typed) => {
            Ok(Syntax { form: cast_to(&typed.data_type)?, parts: vec![literal(&typed.value.value)?] })
        }
        Expr::Interval(parts) => interval(parts),
        Expr::AtTimeZone { timestamp, time_zone } => call("timezone", &[time_zone, timestamp]),
        Expr::Extract { field, expr, .. } => {
            let mut extract = call("extract", &[expr])?;
            extract.parts.insert(0, Syntax::leaf(Form::Text(field.to_string().replace('\'', ""))));
            Ok(extract)
        }
        Expr::Position { expr, r#in } => call("strpos", &[r#in, expr]),
        Expr::Substring { expr, substring_from: None, substring_for: Some(count), .. } => {
            let mut substring = call("substring", &[expr, count])?;
            substring.parts.insert(1, Syntax::leaf(Form::Number("1".to_string())));
            Ok(substring)
        }
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            let parts = [&**expr].into_iter().chain(substring_from.as_deref()).chain(substring_for.as_deref());
            checked_call("substring", parts.collect(), depth)
        }
        Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                Some(TrimWhereField::Both) | None => "btrim",
            };
            let parts = [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten());
            checked_call(name, parts.collect(), depth)
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let branches = conditions.iter().flat_map(|when| [&when.condition, &when.result]);
            let parts = operand.as_deref().into_iter().chain(branches).chain(else_result.as_deref());
            let mut case = branch(Form::Case { has_operand: operand.is_some() }, parts, depth)?;
            case.parts.extend(else_result.is_none().then(|| Syntax::leaf(Form::Null)));
            Ok(case)
        }
        Expr::Function(function) => function_call(function, depth),
        Expr::SimilarTo { .. } => Err(unsupported("SIMILAR TO").hint("use LIKE, or ~ with a regular expression")),
        Expr::AnyOp { .. } | Expr::AllOp { .. } => Err(unsupported("ANY or ALL").hint("use IN (...)")),
        Expr::Collate { .. } => Err(unsupported("COLLATE").hint("text always compares by code point")),
        Expr::Tuple(_) => Err(unsupported("a list of values outside IN (...)")),
        _ => Err(unsupported("this kind of SQL")),
    }
}

fn unsupported(what: &str) -> Fault {
    Fault::definition(format!("{what} is not supported in expressions"))
}

fn branch<'e>(form: Form, parts: impl IntoIterator<Item = &'e Expr>, depth: usize) -> Result<Syntax> {
    Ok(Syntax { form, parts: parts.into_iter().map(|part| lower(part, depth + 1)).collect::<Result<_>>()? })
}

fn negate(negated: bool, syntax: Result<Syntax>) -> Result<Syntax> {
    if negated { Ok(Syntax { form: Form::Not, parts: vec![syntax?] }) } else { syntax }
}

fn literal(value: &Value) -> Result<Syntax> {
    Ok(Syntax::leaf(match value {
        Value::Null => Form::Null,
        Value::Boolean(boolean) => Form::Boolean(*boolean),
        Value::Number(digits, false) => Form::Number(digits.clone()),
        Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) | Value::UnicodeStringLiteral(text) => {
            Form::Text(text.clone())
        }
        Value::DollarQuotedString(text) => Form::Text(text.value.clone()),
        Value::Placeholder(name) => {
            return Err(unsupported(&format!("the placeholder {name}")).hint("a parameter is written params.NAME"));
        }
        other => return Err(unsupported(&format!("the literal {other}"))),
    }))
}

fn cast_to(data_type: &DataType) -> Result<Form> {
    if matches!(data_type, DataType::Array(_)) {
        return Err(unsupported("a cast to a list"));
    }
    Ok(Form::Cast(Target::named(&data_type.to_string().to_lowercase())?))
}

fn interval(interval: &Interval) -> Result<Syntax> {
    let text = match (&*interval.value, &interval.last_field, interval.leading_precision) {
        (Expr::Value(value), None, None) => value.value.clone().into_string(),
        _ => None,
    };
    let text = match (text, &interval.leading_field) {
        (Some(text), None) => text,
        (Some(count), Some(unit)) if count.parse::<i64>().is_ok() => format!("{count} {unit}"),
        _ => return Err(unsupported("this form of interval").hint("write interval '3 days', or n * interval '1 day'")),
    };
    Ok(Syntax { form: Form::Cast(Target::named("interval")?), parts: vec![Syntax::leaf(Form::Text(text))] })
}

fn binary(left: &Expr, op: &BinaryOperator, right: &Expr, depth: usize) -> Result<Syntax> {
    use BinaryOperator::*;
    let call = |name: &str| Form::Call(name.to_string());
    let (negated, form) = match op {
        And | Or => {
            // A long run of one connective is a single level.
            let (mut first, mut parts) = (left, vec![right]);
            while let Expr::BinaryOp { left, op: earlier, right } = first
                && earlier == op
            {
                parts.push(right);
                first = left;
            }
            parts.push(first);
            return branch(if *op == And { Form::And } else { Form::Or }, parts.into_iter().rev(), depth);
        }
        Eq => (false, Form::Compare(Comparison::Equal)),
        NotEq => (false, Form::Compare(Comparison::Unequal)),
        Lt => (false, Form::Compare(Comparison::Less)),
        LtEq => (false, Form::Compare(Comparison::LessOrEqual)),
        Gt => (false, Form::Compare(Comparison::Greater)),
        GtEq => (false, Form::Compare(Comparison::GreaterOrEqual)),
        Plus | Minus | Multiply | Divide | Modulo | StringConcat | Arrow | LongArrow => (false, call(&op.to_string())),
        PGExp => (false, call("power")),
        PGRegexMatch | PGRegexNotMatch => (*op == PGRegexNotMatch, call("~")),
        PGRegexIMatch | PGRegexNotIMatch => (*op == PGRegexNotIMatch, call("~*")),
        PGOverlap => return Err(unsupported("the operator &&").hint("write AND")),
        _ => return Err(unsupported(&format!("the operator {op}"))),
    };
    negate(negated, branch(form, [left, right], depth))
}

fn access(root: &Expr, chain: &[AccessExpr], depth: usize) -> Result<Syntax> {
    let depth = depth + chain.len();
    chain.iter().try_fold(lower(root, depth)?, |mut outer, step| match (step, &mut outer.form) {
        (AccessExpr::Dot(Expr::Identifier(word)), Form::Name(words)) => {
            words.push(word.value.clone());
            Ok(outer)
        }
        (AccessExpr::Dot(Expr::Identifier(word)), _) => {
            Ok(Syntax { form: Form::Member(word.value.clone()), parts: vec![outer] })
        }
        (AccessExpr::Subscript(Subscript::Index { index }), _) => {
            Ok(Syntax { form: Form::Subscript, parts: vec![outer, lower(index, depth)?] })
        }
        (AccessExpr::Subscript(_), _) => Err(unsupported("a slice of a list")),
        (AccessExpr::Dot(_), _) => Err(Fault::definition("expected a field's name after the dot")),
    })
}

fn checked_call(name: &str, arguments: Vec<&Expr>, depth: usize) -> Result<Syntax> {
    functions::check_call(name, arguments.len())?;
    branch(Form::Call(name.to_string()), arguments, depth)
}

fn function_call(function: &Function, depth: usize) -> Result<Syntax> {
    let name = function.name.to_string().to_lowercase();
    let is_plain = matches!(function.parameters, FunctionArguments::None)
        && function.within_group.is_empty()
        && function.null_treatment.is_none()
        && function.over.is_none();
    let list = match &function.args {
        FunctionArguments::List(list) if is_plain && list.duplicate_treatment.is_none() && list.clauses.is_empty() => {
            &list.args
        }
        _ => return Err(unsupported(&format!("DISTINCT, ORDER BY or OVER on {name}()"))),
    };
    let always = Expr::value(Value::Boolean(true));
    let arguments = list.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" => Ok(&always),
        _ => Err(unsupported(&format!("a * or a named argument in {name}()"))),
    });
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    let total = match name.as_str() {
        "count" => TotalFunction::Count,
        "sum" => TotalFunction::Sum,
        "min" => TotalFunction::Min,
        "max" => TotalFunction::Max,
        _ if function.filter.is_some() => return Err(unsupported(&format!("FILTER on {name}()"))),
        _ => return checked_call(&name, arguments, depth),
    };
    let [argument] = arguments[..] else {
        let fault = Fault::definition(format!("{name}() takes 1 argument, found {}", arguments.len()));
        return Err(match total {
            TotalFunction::Min | TotalFunction::Max => fault.hint("least(a, b) and greatest(a, b) choose among values"),
            TotalFunction::Count | TotalFunction::Sum => fault,
        });
    };
    // The parts come first: they bound the depth that printing has to go to.
    let parts = vec![lower(argument, depth + 1)?, lower(function.filter.as_deref().unwrap_or(&always), depth + 1)?];
    Ok(Syntax { form: Form::Total { function: total, text: function.to_string() }, parts })
}
