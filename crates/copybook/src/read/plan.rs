//! A layout, compiled into the steps that decode a record and the schema that they fill.

use std::collections::HashMap;
use std::ops::Range;

use dayend_port::RecordType;
use dayend_record::{Fault, Field, Result, Schema, Type, names};

use crate::choose::{Choice, Key, Tag};
use crate::cobol::{Item, snake_case};
use crate::codec::{Dialect, Kind, Scalar};
use crate::options::READ;
use crate::{Odo, ReadOptions};

#[derive(Clone, Debug)]
pub enum Step {
    Leaf(Leaf),
    /// Remembers where a counter stands, for the tables that depend on it.
    Mark {
        counter: usize,
        offset: usize,
    },
    /// `slot` is `None` for a record type's own group, which goes to the top of the record wherever it stands.
    Group {
        slot: Option<usize>,
        width: usize,
        steps: Vec<Step>,
    },
    Table(Box<Table>),
    /// Views of the same bytes, none of them chosen.
    Views(Vec<View>),
}

#[derive(Clone, Debug)]
pub struct Leaf {
    pub slot: usize,
    pub offset: usize,
    pub scalar: Scalar,
    pub name: String,
    pub declared: String,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// `None` if it holds only filler.
    pub slot: Option<usize>,
    pub name: String,
    pub stride: usize,
    pub least: usize,
    pub most: usize,
    /// The counter, as a leaf whose slot is its number.
    pub counter: Option<Leaf>,
    /// Whether unused occurrences take no room.
    pub shifts: bool,
    /// They fill slot 0.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct View {
    pub steps: Vec<Step>,
    pub slots: Range<usize>,
    /// One text item over packed or binary ones: any bytes are text, so control characters show that it is not meant.
    pub text_over_binary: bool,
}

/// How to decode one type of record.
#[derive(Clone, Debug)]
pub struct Shape {
    pub steps: Vec<Step>,
    pub counters: usize,
    /// With every table full.
    pub length: usize,
    /// The same, with room for the longest view.
    pub full_length: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub schema: Schema,
    pub types: Vec<RecordType>,
    /// One for each type, or just one.
    pub shapes: Vec<Shape>,
    pub selector: Option<Selector>,
    pub first: Option<usize>,
    pub last: Option<usize>,
    pub other: Option<usize>,
    pub length_field: Option<(Key, i64)>,
    pub has_binary: bool,
    pub has_counters: bool,
}

#[derive(Clone, Debug)]
pub struct Selector {
    pub key: Key,
    pub tags: Vec<(Tag, usize)>,
}

impl Plan {
    pub fn new(records: &[Item], options: &ReadOptions, dialect: &Dialect) -> Result<Plan> {
        let picked =
            options.record.as_ref().map(|name| Choice::named(records, name).map_err(|fault| fault.under(&["record"])));
        let picked = picked.transpose()?;
        let records = picked.as_ref().map_or(records, |picked| std::slice::from_ref(&picked.record));
        let choices = match (&options.record_types, &picked) {
            (Some(types), _) => types.choices(records)?,
            (None, Some(picked)) => vec![(String::new(), picked.clone())],
            (None, None) => vec![(String::new(), Choice::only(records, READ)?)],
        };
        let chosen: Vec<&Choice> = choices.iter().map(|(_, choice)| choice).collect();
        let mut plan = Plan {
            has_binary: chosen.iter().any(|choice| choice.record.has_binary()),
            has_counters: chosen.iter().any(|choice| choice.record.any(&Item::has_counter)),
            ..Plan::default()
        };
        let typed = options.record_types.is_some();
        let share_a_record = chosen.iter().all(|choice| choice.area.is_some() && choice.area == chosen[0].area);
        for (name, choice) in &choices {
            plan.add_shape(typed.then_some(name), choice, typed && share_a_record, options.odo)?;
        }
        if let Some(types) = &options.record_types {
            let index = |name: &String| choices.iter().position(|(known, _)| names::fold(known) == names::fold(name));
            [plan.first, plan.last, plan.other] =
                [&types.first, &types.last, &types.other].map(|name| index(name.as_ref()?));
            if options.corrections {
                (plan.first, plan.last) = (None, None);
            }
            plan.selector = types.tags(&chosen, records, options.odo, dialect)?.map(|(key, tags)| {
                let tags = tags.into_iter().filter_map(|tag| index(&tag.type_name).map(|index| (tag, index)));
                Selector { key, tags: tags.collect() }
            });
        }
        if let Some(option) = &options.length_field {
            plan.length_field = Some(Key::length(option, &chosen, records, options.odo)?);
        }
        if plan.schema.is_empty() {
            return Err(chosen[0].record.fault("it has nothing but FILLER", "name the items that are to be read"));
        }
        Ok(plan)
    }

    fn add_shape(&mut self, type_name: Option<&String>, choice: &Choice, hoists: bool, odo: Odo) -> Result<()> {
        let counters = choice.counters(odo, READ)?;
        let mut marks = HashMap::new();
        for counter in counters.values() {
            let number = marks.len();
            marks.entry(counter.id).or_insert(number);
        }
        let mut compiler = Compiler { choice, counters, marks, odo, hoists, own: Vec::new() };
        let (mut steps, mut fields) = (Vec::new(), Vec::new());
        compiler.item(&choice.record, &mut steps, &mut fields);
        if type_name.is_some() && !hoists {
            steps = vec![Step::Group { slot: None, width: fields.len(), steps }];
            compiler.own = std::mem::take(&mut fields);
        }
        if self.shapes.is_empty() {
            self.schema = Schema { fields };
        }
        if let Some(name) = type_name {
            if self.schema.find(name).is_some() {
                let fault = Fault::definition(format!("`{name}` is the name of a record type and of a common field"));
                return Err(fault.hint("call the type by its layout's whole name").under(&["record_types"]));
            }
            self.types.push(RecordType { name: name.clone(), field: self.schema.len() });
            self.schema.fields.push(Field::new(snake_case(name), Type::Group(Schema { fields: compiler.own })));
        }
        let (length, full_length) = (choice.record.end(), choice.full_length);
        self.shapes.push(Shape { steps, counters: compiler.marks.len(), length, full_length });
        Ok(())
    }

    pub fn longest(&self) -> usize {
        self.shapes.iter().map(|shape| shape.full_length).max().unwrap_or(1)
    }
}

struct Compiler<'c> {
    choice: &'c Choice,
    counters: HashMap<usize, &'c Item>,
    /// From a counter's id to its number.
    marks: HashMap<usize, usize>,
    odo: Odo,
    /// Whether the chosen view becomes the record type's own group.
    hoists: bool,
    own: Vec<Field>,
}

impl Compiler<'_> {
    fn item(&mut self, item: &Item, steps: &mut Vec<Step>, fields: &mut Vec<Field>) {
        let Some(occurs) = &item.occurs else {
            if self.hoists && item.id == self.choice.chosen {
                let (mut inner, mut own) = (Vec::new(), Vec::new());
                self.occurrence(item, true, &mut inner, &mut own);
                steps.push(Step::Group { slot: None, width: own.len(), steps: inner });
                self.own = own;
            } else {
                let unwrapped = item.name.is_none() || [self.choice.chosen, self.choice.record.id].contains(&item.id);
                self.occurrence(item, unwrapped, steps, fields);
            }
            return;
        };
        let (mut inner, mut element) = (Vec::new(), Vec::new());
        self.occurrence(item, false, &mut inner, &mut element);
        let slot = element.pop().map(|element| {
            fields.push(Field::new(element.name, Type::List(Box::new(element.ty))));
            fields.len() - 1
        });
        if slot.is_some() || item.any(&Item::has_counter) {
            steps.push(Step::Table(Box::new(Table {
                slot,
                name: item.label().into(),
                stride: item.size,
                least: occurs.least,
                most: occurs.most,
                counter: self.counters.get(&item.id).and_then(|counter| leaf(counter, self.marks[&counter.id])),
                shifts: self.odo == Odo::Shift,
                steps: inner,
            })));
        }
    }

    /// A group that is `unwrapped` gives its fields to the group around it.
    fn occurrence(&mut self, item: &Item, unwrapped: bool, steps: &mut Vec<Step>, fields: &mut Vec<Field>) {
        if let Some(leaf) = leaf(item, fields.len()) {
            steps.extend(self.marks.get(&item.id).map(|&counter| Step::Mark { counter, offset: item.offset }));
            fields.push(Field::new(item.label(), leaf.scalar.ty()));
            return steps.push(Step::Leaf(leaf));
        }
        if unwrapped {
            return self.children(item, steps, fields);
        }
        let (mut inner, mut members) = (Vec::new(), Vec::new());
        self.children(item, &mut inner, &mut members);
        if members.is_empty() {
            return steps.append(&mut inner);
        }
        steps.push(Step::Group { slot: Some(fields.len()), width: members.len(), steps: inner });
        fields.push(Field::new(item.label(), Type::Group(Schema { fields: members })));
    }

    fn children(&mut self, group: &Item, steps: &mut Vec<Step>, fields: &mut Vec<Field>) {
        for area in group.areas() {
            if let [only] = area {
                self.item(only, steps, fields);
                continue;
            }
            let has_binary = area.iter().any(Item::has_binary);
            let views = area.iter().map(|item| {
                let (mut steps, start) = (Vec::new(), fields.len());
                self.item(item, &mut steps, fields);
                let is_text =
                    matches!(steps[..], [Step::Leaf(Leaf { scalar: Scalar { kind: Kind::Text { .. }, .. }, .. })]);
                View { steps, slots: start..fields.len(), text_over_binary: is_text && has_binary }
            });
            steps.push(Step::Views(views.collect()));
        }
    }
}

fn leaf(item: &Item, slot: usize) -> Option<Leaf> {
    let (name, scalar) = (item.name.clone()?, item.scalar.clone()?);
    Some(Leaf { slot, offset: item.offset, scalar, name, declared: item.declared.clone() })
}
