//! The union of the shapes of many records.

use std::cell::Cell;

use dayend_port::Hints;
use dayend_record::{Decimal, Fault, Result, Type, names};

use super::plan::{GroupPlan, Keys, Plan, Syntax, members_of};
use crate::fields::{ColumnSurvey, Declarations, MAX_FIELDS, SAMPLE_RECORDS};
use crate::node::{Kind, Node};

/// A JSON object inside a record that has more keys than this is a map, not a group.
const MAX_GROUP_FIELDS: usize = 1000;

struct Context<'s> {
    fields: Declarations,
    hints: &'s Hints,
    syntax: Syntax,
    /// How many shapes there are.
    count: Cell<usize>,
}

/// All that one field has been seen to hold.
struct Shape {
    name: String,
    /// The names from the top of the record down, with dots between them.
    path: String,
    declared: Option<usize>,
    hinted: Option<Type>,
    /// Whether hints apply below it, which they do outside lists.
    is_flat: bool,
    /// Whether its type is given, so that what is inside it does not matter.
    is_leaf: bool,
    leaf: ColumnSurvey,
    has_scalars: bool,
    object: Option<Members>,
    /// The items' shape, in JSON.
    item: Option<Box<Shape>>,
    /// Whether it is repeated, in XML, where this shape is that of the items too.
    repeats: bool,
}

#[derive(Default)]
struct Members {
    keys: Keys,
    shapes: Vec<Shape>,
}

impl Context<'_> {
    fn shape(&self, name: &str, parent: Option<&Shape>) -> Shape {
        self.count.set(self.count.get() + 1);
        let path = parent.map_or(name.to_string(), |parent| format!("{}.{name}", parent.path));
        // The text of an XML element with attributes is a member with the element's name, and takes its declaration.
        let owner = parent.filter(|parent| self.syntax == Syntax::Xml && parent.name == name);
        let declared = names::find(&path, self.fields.names()).or(owner.and_then(|owner| owner.declared));
        let is_flat = parent.is_none_or(|parent| parent.is_flat);
        // Leaves whose names collide reach a table with their group's name in front.
        let qualified = parent.and_then(|parent| self.hints.type_of(&format!("{}_{name}", parent.name)));
        let hinted = qualified.or_else(|| self.hints.type_of(name)).filter(|_| is_flat).cloned();
        let declared_type = declared.and_then(|index| self.fields.type_at(index));
        let keeps_raw = self.syntax == Syntax::Json && hinted == Some(Type::Json);
        let leaf = match &hinted {
            _ if declared_type.is_none() && keeps_raw => self.fields.survey(&path, declared, None).wanting(Type::Json),
            Some(Type::List(item)) if self.syntax == Syntax::Xml => self.fields.survey(&path, declared, Some(item)),
            hinted => self.fields.survey(&path, declared, hinted.as_ref()),
        };
        Shape {
            name: name.to_string(),
            is_leaf: declared_type.is_some_and(|ty| self.syntax == Syntax::Json || ty.is_nested()) || keeps_raw,
            repeats: self.syntax == Syntax::Xml
                && declared_type.is_none()
                && owner.is_none()
                && matches!(hinted, Some(Type::List(_))),
            path,
            declared,
            hinted,
            is_flat,
            leaf,
            has_scalars: false,
            object: None,
            item: None,
        }
    }

    fn item_of(&self, list: &Shape) -> Shape {
        self.count.set(self.count.get() + 1);
        let hinted = if let Some(Type::List(item)) = &list.hinted { Some((**item).clone()) } else { None };
        Shape {
            name: list.name.clone(),
            path: list.path.clone(),
            leaf: self.fields.survey(&list.path, list.declared, hinted.as_ref()),
            hinted,
            is_flat: false,
            object: None,
            item: None,
            has_scalars: false,
            ..*list
        }
    }
}

impl Members {
    fn see(&mut self, members: &[Node], parent: Option<&Shape>, line: u64, context: &Context) {
        let mut likely = 0;
        for member in members {
            let index = match self.keys.find(member.name, likely) {
                Some(index) => index,
                None if context.count.get() > MAX_FIELDS => return,
                None => {
                    self.shapes.push(context.shape(member.name, parent));
                    self.keys.add(member.name)
                }
            };
            self.shapes[index].see(member, line, context);
            likely = index + 1;
        }
    }

    fn settle(self, is_whole: bool, context: &Context) -> Result<GroupPlan> {
        let fields = self.shapes.into_iter().map(|shape| Ok((shape.name.clone(), shape.settle(is_whole, context)?)));
        let fields = fields.collect::<Result<_>>()?;
        Ok(GroupPlan { keys: self.keys, fields, syntax: context.syntax, key: context.fields.key(), wanted: None })
    }
}

impl Shape {
    fn see(&mut self, node: &Node, line: u64, context: &Context) {
        match node.kind {
            Kind::Null => return,
            Kind::Array(items) if self.is_leaf || context.syntax == Syntax::Xml => {
                self.repeats = !self.is_leaf;
                return items.iter().for_each(|item| self.see(item, line, context));
            }
            Kind::Array(items) => {
                let mut shape = self.item.take().unwrap_or_else(|| Box::new(context.item_of(self)));
                items.iter().for_each(|item| shape.see(item, line, context));
                self.item = Some(shape);
                return;
            }
            Kind::Object(_) if self.is_leaf => return,
            Kind::Object(members) => return self.see_members(members, line, context),
            Kind::Text(text) if text.trim().is_empty() => return self.leaf.see_blank(text),
            Kind::Text(_) if self.object.is_some() => {
                return self.see_members(&[*node], line, context);
            }
            Kind::Text(text) => self.leaf.see(text, line),
            Kind::String(text) => self.leaf.see_string(text, line),
            Kind::Boolean(_) => self.leaf.see_typed(&Type::Boolean),
            Kind::Number if self.leaf.wanted().is_some() => {}
            Kind::Number if node.raw.parse::<i64>().is_ok() => self.leaf.see_typed(&Type::Integer),
            Kind::Number if Decimal::parse(node.raw.as_bytes()).is_ok() => self.leaf.see_typed(&Type::Decimal(None)),
            Kind::Number => self.leaf.see_typed(&Type::Text),
        }
        self.has_scalars = true;
    }

    fn see_members(&mut self, members: &[Node], line: u64, context: &Context) {
        let mut object = self.object.take().unwrap_or_default();
        if context.syntax == Syntax::Xml && std::mem::take(&mut self.has_scalars) {
            // The elements so far had only text, which is now one field of a group.
            let mut text = context.shape(&self.name, Some(self));
            if text.leaf.wanted() == self.leaf.wanted() {
                text.leaf = self.leaf.clone();
            }
            object.shapes.push(text);
            object.keys.add(&self.name);
        }
        object.see(members, Some(self), line, context);
        if context.syntax == Syntax::Json && object.shapes.len() > MAX_GROUP_FIELDS {
            context.count.set(context.count.get() - object.shapes.len());
            (self.is_leaf, self.leaf) = (true, self.leaf.clone().wanting(Type::Json));
        } else {
            self.object = Some(object);
        }
    }

    fn needs_more(&self) -> bool {
        match (&self.object, &self.item) {
            (None, None) => self.leaf.needs_more(false),
            (object, item) => {
                object.iter().flat_map(|object| &object.shapes).chain(item.as_deref()).any(Shape::needs_more)
            }
        }
    }

    fn settle(self, is_whole: bool, context: &Context) -> Result<Plan> {
        let plan = match (self.object, self.item, self.has_scalars) {
            (object, item, _) if self.is_leaf || object.is_none() && item.is_none() => {
                Plan::Leaf(self.leaf.settle(is_whole, false)?)
            }
            (Some(object), None, false) if !object.shapes.is_empty() => Plan::Group(object.settle(is_whole, context)?),
            (None, Some(item), false) => Plan::List(Box::new(item.settle(is_whole, context)?)),
            _ if self.hinted.is_some() => Plan::Leaf(self.leaf.settle(is_whole, false)?),
            _ => Plan::Leaf(self.leaf.wanting(Type::Json).settle(is_whole, false)?),
        };
        Ok(if self.repeats { Plan::List(Box::new(plan)) } else { plan })
    }

    fn collect_declared(&self, met: &mut [bool]) {
        self.declared.into_iter().for_each(|index| met[index] = true);
        let inner = self.object.iter().flat_map(|object| &object.shapes).chain(self.item.as_deref());
        inner.for_each(|shape| shape.collect_declared(met));
    }
}

/// The survey of a file of nested records.
pub(crate) struct TreeSurvey<'s> {
    context: Context<'s>,
    top: Members,
    records: u64,
    is_whole: bool,
    /// What is wrong with the first record.
    first_problem: Option<String>,
}

impl<'s> TreeSurvey<'s> {
    pub fn new(fields: &Declarations, hints: &'s Hints, syntax: Syntax) -> Result<TreeSurvey<'s>> {
        let context = Context { fields: fields.with_zone_of(hints)?, hints, syntax, count: Cell::new(0) };
        let mut survey =
            TreeSurvey { context, top: Members::default(), records: 0, is_whole: true, first_problem: None };
        fields.names().filter(|name| !name.contains('.')).for_each(|name| survey.add(name));
        Ok(survey)
    }

    fn add(&mut self, name: &str) {
        self.top.shapes.push(self.context.shape(name, None));
        self.top.keys.add(name);
    }

    /// Takes note of a record, and says whether more are wanted. Without declared fields they all are, since any
    /// record could bring a new one.
    pub fn see(&mut self, record: &Result<Node, String>, line: u64) -> Result<bool> {
        match members_of(record) {
            Ok(members) => self.top.see(members, None, line, &self.context),
            Err(reason) if self.records == 0 => self.first_problem = Some(format!("line {line}: {reason}")),
            Err(_) => {}
        }
        if self.context.count.get() > MAX_FIELDS {
            let key = self.context.fields.key();
            return Err(Fault::failed(format!(
                "line {line}: the records have more than {MAX_FIELDS} different fields"
            ))
            .hint(format!("check `{key}.records`, or declare the field that holds them as json in `{key}.fields`")));
        }
        self.records += 1;
        self.is_whole = !self.records.is_multiple_of(SAMPLE_RECORDS)
            || self.context.fields.schema().is_none()
            || self.top.shapes.iter().any(Shape::needs_more);
        Ok(self.is_whole)
    }

    pub fn settle(mut self) -> Result<GroupPlan> {
        let fields = self.context.fields.clone();
        let mut met = vec![false; fields.names().count()];
        self.top.shapes.iter().for_each(|shape| shape.collect_declared(&mut met));
        fields.names().zip(met).filter(|(_, met)| !met).for_each(|(name, _)| self.add(name));
        // A schema without fields would pass the input off as empty.
        if self.top.shapes.is_empty() && self.records > 0 {
            return Err(Fault::failed(self.first_problem.unwrap_or("none of the records has a field".into())));
        }
        self.top.settle(self.is_whole, &self.context)
    }
}

/// A file is read as a stream, and a schema is about a whole document.
pub(crate) fn refuse_schema(schema: &Option<String>) -> Result<()> {
    let fault = || Fault::definition("`schema` validates the messages of a route, and not a file");
    schema.as_ref().map_or(Ok(()), |_| Err(fault().hint("declare `fields`, and add a `check`").under(&["schema"])))
}
