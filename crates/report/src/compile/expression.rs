use dayend_record::{Decimal, MAX_DIGITS, Result, Type, Value, names};
use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};
use minijinja::value::Value as Item;

use super::scope::{Meaning, Term, is_moment};
use super::{Compiler, fault};
use crate::filters::{NUMBER_FILTERS, OTHER_FILTERS, TEXT_FILTERS};
use crate::values::{scalar, to_value};

fn operation(left: &str, operator: &str, right: &str) -> String {
    format!("_operate({left}, '{operator}', {right})")
}

impl Compiler {
    pub(super) fn value(&mut self, expression: &Expr) -> Result<Term> {
        let term = self.term(expression)?;
        if matches!(term.meaning, Meaning::Any | Meaning::Typed(_)) {
            return Ok(term);
        }
        Err(fault(expression.span(), "expected a value, found something that only has parts or is called").hint(
            "write it in full, as in group.sum.amount or page.number; a field that is itself named group is \
             record.group",
        ))
    }

    /// A value that can be printed.
    pub(super) fn single(&mut self, expression: &Expr) -> Result<Term> {
        match self.value(expression)? {
            Term { meaning: Meaning::Typed(ty), .. } if ty.is_nested() => {
                Err(fault(expression.span(), format!("expected one value, found a {ty}"))
                    .hint("use `for` or `join` on a list, and name one field of a group"))
            }
            term => Ok(term),
        }
    }

    fn code(&mut self, expression: &Expr) -> Result<String> {
        self.value(expression).map(|term| term.code)
    }

    fn optional(&mut self, expression: &Option<Expr>, otherwise: &str) -> Result<String> {
        expression.as_ref().map_or(Ok(otherwise.into()), |expression| self.code(expression))
    }

    fn term(&mut self, expression: &Expr) -> Result<Term> {
        let span = expression.span();
        Ok(Term::any(match expression {
            Expr::Var(variable) => return self.name(variable.id, span),
            Expr::GetAttr(get) => return self.term(&get.expr).and_then(|whole| self.part(whole, get.name, span)),
            Expr::GetItem(get) => return self.item(get),
            Expr::Const(constant) => return self.literal(&constant.value, span),
            Expr::Filter(filter) => self.filter(filter)?,
            Expr::BinOp(binary) => self.binary(binary)?,
            Expr::Compare(chain) => self.comparisons(chain)?,
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => format!("(not {})", self.code(&unary.expr)?),
                UnaryOpKind::Neg => operation("0", "-", &self.code(&unary.expr)?),
            },
            Expr::IfExpr(choice) => {
                let (test, chosen) = (self.code(&choice.test_expr)?, self.code(&choice.true_expr)?);
                format!("({chosen} if {test} else {})", self.optional(&choice.false_expr, "none")?)
            }
            Expr::Test(test) => match (test.name, self.code(&test.expr)?) {
                ("none", value) => format!("_is_null({value})"),
                ("even", value) => operation(&operation(&value, "%", "2"), "==", "0"),
                ("odd", value) => operation(&operation(&value, "%", "2"), "==", "1"),
                (name, _) => {
                    return Err(fault(span, format!("unknown test `{name}`")).hint("the tests are none, even, odd"));
                }
            },
            Expr::Slice(slice) => {
                let (start, stop) = (self.optional(&slice.start, "")?, self.optional(&slice.stop, "")?);
                format!("{}[{start}:{stop}:{}]", self.code(&slice.expr)?, self.optional(&slice.step, "")?)
            }
            Expr::List(list) => self.list(&list.items)?,
            Expr::Tuple(tuple) => self.list(&tuple.items)?,
            Expr::Call(call) => self.call(call)?,
            Expr::Map(_) => return Err(fault(span, "a report cannot use a mapping")),
        }))
    }

    /// A number with a point is a decimal, of the digits that were written.
    fn literal(&mut self, constant: &Item, span: Span) -> Result<Term> {
        let too_long =
            || fault(span, format!("a number may have 15 digits if it has a point, and {MAX_DIGITS} places"));
        let (item, meaning) = match to_value(constant) {
            Ok(Value::Float(float)) => {
                let decimal = Decimal::from_f64(float).filter(|decimal| decimal.normalize().digits() <= 15);
                (scalar(Value::Decimal(decimal.ok_or_else(too_long)?)), Meaning::Typed(Type::Decimal(None)))
            }
            Ok(Value::Integer(_)) => (constant.clone(), Meaning::Typed(Type::Integer)),
            Ok(Value::Text(_)) => (constant.clone(), Meaning::Typed(Type::Text)),
            Ok(_) => (constant.clone(), Meaning::Any),
            Err(_) => return Err(fault(span, "an integer may have 18 digits")),
        };
        Ok(Term { code: self.constant(item), meaning })
    }

    fn item(&mut self, get: &ast::Spanned<ast::GetItem>) -> Result<Term> {
        if let Expr::Const(key) = &get.subscript_expr
            && let Some(name) = key.value.as_str()
        {
            return self.term(&get.expr).and_then(|whole| self.part(whole, name, get.span()));
        }
        let (list, index) = (self.value(&get.expr)?, self.code(&get.subscript_expr)?);
        Ok(Term { code: format!("_part({}, {index})", list.code), meaning: list.meaning.item() })
    }

    fn list(&mut self, items: &[Expr]) -> Result<String> {
        Ok(format!("[{}]", items.iter().map(|item| self.code(item)).collect::<Result<Vec<_>>>()?.join(", ")))
    }

    fn binary(&mut self, binary: &ast::Spanned<ast::BinOp>) -> Result<String> {
        let operator = match binary.op {
            BinOpKind::ScAnd => return Ok(format!("({} and {})", self.code(&binary.left)?, self.code(&binary.right)?)),
            BinOpKind::ScOr => return Ok(format!("({} or {})", self.code(&binary.left)?, self.code(&binary.right)?)),
            BinOpKind::Pow => return Err(fault(binary.span(), "a report cannot use `**`")),
            BinOpKind::Eq => "==",
            BinOpKind::Ne => "!=",
            BinOpKind::Lt => "<",
            BinOpKind::Lte => "<=",
            BinOpKind::Gt => ">",
            BinOpKind::Gte => ">=",
            BinOpKind::In => "in",
            BinOpKind::Add => "+",
            BinOpKind::Sub => "-",
            BinOpKind::Mul => "*",
            BinOpKind::Div => "/",
            BinOpKind::FloorDiv => "//",
            BinOpKind::Rem => "%",
            BinOpKind::Concat => "~",
        };
        self.operate(&binary.left, operator, &binary.right)
    }

    fn comparisons(&mut self, chain: &ast::Compare) -> Result<String> {
        let (mut left, mut tests) = (&chain.expr, Vec::new());
        for link in &chain.ops {
            let operator = match link.op {
                CompareOpKind::Eq => "==",
                CompareOpKind::Ne => "!=",
                CompareOpKind::Lt => "<",
                CompareOpKind::Lte => "<=",
                CompareOpKind::Gt => ">",
                CompareOpKind::Gte => ">=",
                CompareOpKind::In => "in",
                CompareOpKind::NotIn => "not in",
            };
            tests.push(self.operate(std::mem::replace(&mut left, &link.expr), operator, &link.expr)?);
        }
        Ok(format!("({})", tests.join(" and ")))
    }

    fn operate(&mut self, left: &Expr, operator: &str, right: &Expr) -> Result<String> {
        let (span, left, right) = (left.span(), self.value(left)?, self.value(right)?);
        if let (Meaning::Typed(one), Meaning::Typed(other)) = (&left.meaning, &right.meaning)
            && one.is_number() != other.is_number()
            && !["~", "*", "in", "not in"].contains(&operator)
        {
            return Err(fault(span, format!("`{operator}` cannot take {one} and {other}")));
        }
        Ok(operation(&left.code, operator, &right.code))
    }

    fn filter(&mut self, filter: &ast::Spanned<ast::Filter>) -> Result<String> {
        let (name, span) = (filter.name, filter.span());
        let subject = filter.expr.as_ref().ok_or_else(|| fault(span, "a filter needs a value"))?;
        let arguments = self.arguments(&filter.args, span)?;
        if TEXT_FILTERS.contains(&name) {
            return Ok(format!("(_spell({})|{name}({arguments}))", self.single(subject)?.code));
        } else if !NUMBER_FILTERS.contains(&name) && !OTHER_FILTERS.contains(&name) {
            let known = TEXT_FILTERS.into_iter().chain(NUMBER_FILTERS).chain(OTHER_FILTERS);
            return Err(fault(span, format!("unknown filter `{name}`")).hint(names::suggest(name, "filters", known)));
        }
        let subject = self.value(subject)?;
        if let Meaning::Typed(ty) = &subject.meaning
            && (NUMBER_FILTERS.contains(&name) && !ty.is_number() || name == "date" && !is_moment(ty))
        {
            return Err(
                fault(span, format!("`{name}` cannot take {ty}")).hint("give the field its type where it is read")
            );
        }
        Ok(format!("({}|{name}({arguments}))", subject.code))
    }

    fn call(&mut self, call: &ast::Spanned<ast::Call>) -> Result<String> {
        let is_macro =
            |name| self.locals.iter().any(|(known, meaning)| known == name && matches!(meaning, Meaning::Macro));
        match &call.expr {
            Expr::Var(callee) if callee.id == "range" || is_macro(callee.id) => {
                Ok(format!("{}({})", callee.id, self.arguments(&call.args, call.span())?))
            }
            _ => Err(fault(call.span(), "only `range` and a macro that stands above this line can be called")),
        }
    }

    fn arguments(&mut self, arguments: &[CallArg], span: Span) -> Result<String> {
        let codes = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) => self.code(value),
            CallArg::Kwarg(name, value) => Ok(format!("{name}={}", self.code(value)?)),
            _ => Err(fault(span, "a report cannot use `*` before an argument")),
        });
        Ok(codes.collect::<Result<Vec<_>>>()?.join(", "))
    }
}
