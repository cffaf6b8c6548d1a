//! Checks a template against its fields, and rewrites each block as a template of its own.
//!
//! Names are resolved here, so a misspelt one is found even in a branch that is rarely taken. Operators become calls of
//! our exact ones. Every text and name goes into a table of constants, so that nothing needs quoting. The new code
//! keeps each statement on its old line, for messages.

mod expression;
mod scope;

use dayend_port::FileShape;
use dayend_record::{Fault, Leaf, Result, names, quote};
use minijinja::machinery::ast::{self, Expr, Stmt};
use minijinja::machinery::{Span, parse};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Value as Item;

use crate::totals::Total;
use scope::Meaning;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Block {
    ReportHeader,
    PageHeader,
    /// By its place in `group_by`.
    GroupHeader(usize),
    Detail,
    GroupFooter(usize),
    PageFooter,
    ReportFooter,
}

/// Lines are counted in 16 bits.
const MAX_TEMPLATE_LINES: usize = 60_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Record {
    Body,
    Header,
    Trailer,
}

/// What the blocks read, in the order of the lists that they read it from.
#[derive(Default)]
pub struct Uses {
    /// For each [`Record`].
    pub fields: [Vec<Leaf>; 3],
    pub totals: Vec<Total>,
}

pub struct Compiled {
    /// With each one's name and code.
    pub blocks: Vec<(Block, String, String)>,
    pub constants: Vec<Item>,
    pub uses: Uses,
}

struct Compiler {
    /// For each [`Record`] that the file has.
    fields: [Option<Vec<Leaf>>; 3],
    has_groups: bool,
    /// `None` in a macro or a `set` outside the blocks.
    block: Option<Block>,
    locals: Vec<(String, Meaning)>,
    constants: Vec<Item>,
    uses: Uses,
    code: String,
    /// The line that `code` has reached.
    line: u16,
}

pub fn fault_of(error: &minijinja::Error) -> Fault {
    let reason = error.detail().map_or_else(|| error.kind().to_string(), String::from);
    Fault::definition(format!("line {}: {reason}", error.line().unwrap_or(1)))
}

fn fault(span: Span, message: impl std::fmt::Display) -> Fault {
    in_line(span, Fault::definition(message.to_string()))
}

fn in_line(span: Span, fault: Fault) -> Fault {
    fault.context(format_args!("line {}", span.start_line))
}

pub fn compile(text: &str, shape: &FileShape, groups: &[Leaf]) -> Result<Compiled> {
    if text.lines().count() > MAX_TEMPLATE_LINES {
        return Err(Fault::definition(format!("line {MAX_TEMPLATE_LINES}: a template may have no more lines")));
    }
    // A line that holds only a tag prints nothing.
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    let parsed = syntax.and_then(|syntax| parse(text, "template", syntax)).map_err(|error| fault_of(&error))?;
    let statements = if let Stmt::Template(template) = &parsed { &template.children[..] } else { &[] };
    let mut compiler = Compiler {
        fields: [Some(&shape.body), shape.header.as_ref(), shape.trailer.as_ref()]
            .map(|schema| schema.map(scope::named)),
        has_groups: !groups.is_empty(),
        block: None,
        locals: Vec::new(),
        constants: Vec::new(),
        uses: Uses::default(),
        code: String::new(),
        line: 1,
    };
    let mut blocks: Vec<(Block, String, String)> = Vec::new();
    for statement in statements {
        match statement {
            Stmt::EmitRaw(text) if text.raw.trim().is_empty() => {}
            Stmt::Set(_) | Stmt::Macro(_) => compiler.statement(statement)?,
            Stmt::Block(source) => {
                let block = find_block(source, groups)?;
                if blocks.iter().any(|(known, ..)| *known == block) {
                    return Err(fault(source.span(), format!("the block `{}` is given twice", source.name)));
                }
                blocks.push((block, source.name.to_string(), compiler.block(block, &source.body)?));
            }
            _ => {
                return Err(fault(span_of(statement), "only `set`, `macro` and comments may stand outside the blocks")
                    .hint("put it in a block, such as {% block report_header %} ... {% endblock %}"));
            }
        }
    }
    if blocks.is_empty() {
        return Err(Fault::definition(
            "line 1: the template has no block, such as {% block detail %} ... {% endblock %}",
        ));
    }
    Ok(Compiled { blocks, constants: compiler.constants, uses: compiler.uses })
}

fn find_block(source: &ast::Spanned<ast::Block>, groups: &[Leaf]) -> Result<Block> {
    let mut known = vec![("detail".to_string(), Block::Detail)];
    let own = [("report", Block::ReportHeader, Block::ReportFooter), ("page", Block::PageHeader, Block::PageFooter)];
    let of_groups =
        groups.iter().enumerate().map(|(at, field)| (&*field.name, Block::GroupHeader(at), Block::GroupFooter(at)));
    for (name, header, footer) in own.into_iter().chain(of_groups) {
        let name = name.replace([' ', '-'], "_");
        known.extend([(format!("{name}_header"), header), (format!("{name}_footer"), footer)]);
    }
    let all = known.iter().map(|(name, _)| name.as_str());
    names::find(source.name, all.clone()).map(|index| known[index].1).ok_or_else(|| {
        let listed = all.collect::<Vec<_>>().join(", ");
        fault(source.span(), format!("unknown block {}", quote(source.name)))
            .hint(format!("the blocks are {listed}; each field of `write.report.group_by` adds two"))
    })
}

fn span_of(statement: &Stmt) -> Span {
    macro_rules! spans {
        ($($kind:ident)*) => { match statement { $(Stmt::$kind(inner) => inner.span(),)* } };
    }
    spans!(Template EmitExpr EmitRaw ForLoop IfCond WithBlock Set SetBlock AutoEscape FilterBlock Block Import FromImport
        Extends Include Macro CallBlock Do)
}

impl Compiler {
    /// The block's code follows that of the macros and `set`s above it.
    fn block(&mut self, block: Block, body: &[Stmt]) -> Result<String> {
        let (shared, line) = (self.code.clone(), self.line);
        self.block = Some(block);
        self.scoped(Vec::new(), body)?;
        (self.block, self.line) = (None, line);
        Ok(std::mem::replace(&mut self.code, shared))
    }

    fn scoped(&mut self, locals: Vec<(String, Meaning)>, body: &[Stmt]) -> Result<()> {
        let outer = self.locals.len();
        self.locals.extend(locals);
        self.statements(body)?;
        self.locals.truncate(outer);
        Ok(())
    }

    fn statements(&mut self, body: &[Stmt]) -> Result<()> {
        body.iter().try_for_each(|statement| self.statement(statement))
    }

    fn tag(&mut self, code: &str) {
        self.code += &format!("{{% {code} %}}");
    }

    fn statement(&mut self, statement: &Stmt) -> Result<()> {
        let span = span_of(statement);
        if span.start_line > self.line {
            self.code += &format!("{{#{}#}}", "\n".repeat((span.start_line - self.line).into()));
            self.line = span.start_line;
        }
        match statement {
            Stmt::EmitRaw(text) => {
                let text = self.constant(Item::from_safe_string(text.raw.to_string()));
                self.code += &format!("{{{{ {text} }}}}");
            }
            Stmt::EmitExpr(emit) => {
                let value = self.single(&emit.expr)?.code;
                self.code += &format!("{{{{ _spell({value}) }}}}");
            }
            Stmt::IfCond(choice) => {
                let test = self.value(&choice.expr)?.code;
                self.tag(&format!("if {test}"));
                self.statements(&choice.true_body)?;
                self.tag("else");
                self.statements(&choice.false_body)?;
                self.tag("endif");
            }
            Stmt::ForLoop(each) if !each.recursive && each.filter_expr.is_none() => {
                let (name, list) = (local_name(&each.target)?, self.value(&each.iter)?);
                self.tag(&format!("for {name} in _items({})", list.code));
                self.scoped(vec![(name, list.meaning.item()), ("loop".into(), Meaning::Loop)], &each.body)?;
                self.tag("else");
                self.scoped(Vec::new(), &each.else_body)?;
                self.tag("endfor");
            }
            Stmt::Set(set) => {
                let (name, value) = (local_name(&set.target)?, self.value(&set.expr)?);
                self.tag(&format!("set {name} = {}", value.code));
                // Set twice, as in two branches, it may have either type.
                let is_new = self.locals.iter().all(|(known, _)| *known != name);
                self.locals.push((name, if is_new { value.meaning } else { Meaning::Any }));
            }
            Stmt::Macro(definition) => self.define(definition)?,
            _ => {
                return Err(fault(span, "a report cannot use this tag here")
                    .hint("the tags are `block` at the top level, and plain `if`, `for`, `set` and `macro`"));
            }
        }
        Ok(())
    }

    fn define(&mut self, definition: &ast::Spanned<ast::Macro>) -> Result<()> {
        let name = checked_name(definition.name, definition.span())?;
        let names = definition.args.iter().map(local_name).collect::<Result<Vec<_>>>()?;
        let mut parameters = names.clone();
        for (parameter, default) in parameters.iter_mut().rev().zip(definition.defaults.iter().rev()) {
            *parameter += &format!("={}", self.value(default)?.code);
        }
        self.tag(&format!("macro {name}({})", parameters.join(", ")));
        self.scoped(names.into_iter().map(|name| (name, Meaning::Any)).collect(), &definition.body)?;
        self.tag("endmacro");
        self.locals.push((name, Meaning::Macro));
        Ok(())
    }

    fn constant(&mut self, item: Item) -> String {
        self.constants.push(item);
        format!("_constants[{}]", self.constants.len() - 1)
    }
}

fn local_name(target: &Expr) -> Result<String> {
    match target {
        Expr::Var(variable) => checked_name(variable.id, variable.span()),
        _ => Err(fault(target.span(), "expected one plain name")),
    }
}

fn checked_name(name: &str, span: Span) -> Result<String> {
    if name.starts_with('_') { Err(fault(span, format!("`{name}` may not begin with `_`"))) } else { Ok(name.into()) }
}
