//! Filling one record. It is laid out with every table full, and then the unused occurrences are taken out.

use std::ops::Range;

use dayend_record::{Arena, Decimal, Problem, Type, Value, convert, value_at};
use jiff::civil::Date;

use super::listed;
use crate::codec::{Dialect, Scalar};

/// Text pads over the zero bytes of a number in another view, so a second pass may have to restore them. The third
/// finds nothing to change, unless the views disagree.
const MENDING_PASSES: usize = 3;

pub enum Step {
    Put(Put),
    /// Remembers where a counter stands.
    Mark {
        id: usize,
        offset: usize,
    },
    Table(Table),
    Views(Vec<View>),
}

pub struct Put {
    pub path: Vec<usize>,
    pub name: String,
    pub offset: usize,
    pub scalar: Scalar,
    pub from: Type,
    pub to: Type,
    pub date: Option<DateForm>,
    pub null_is_spaces: bool,
    pub refuses_null: bool,
}

#[derive(Clone, Copy)]
pub enum DateForm {
    /// YYYYMMDD.
    Digits,
    /// YYYYDDD.
    Julian,
}

pub struct Table {
    /// `None` where no field fills it.
    pub path: Option<Vec<usize>>,
    /// The type of an element, where the field is JSON text.
    pub json_element: Option<Type>,
    pub name: String,
    pub offset: usize,
    pub stride: usize,
    pub least: usize,
    pub most: usize,
    pub counter: Option<Counter>,
    pub steps: Vec<Step>,
}

pub struct Counter {
    pub id: usize,
    pub name: String,
    pub scalar: Scalar,
}

pub struct View {
    pub offset: usize,
    /// The whole area as it is when no field fills this view.
    pub blank: Vec<u8>,
    pub steps: Vec<Step>,
}

/// The fields that a pass over views had to write, each with the reason if it could not.
type Unsettled<'s> = Vec<(&'s str, Option<String>)>;

pub struct Filler<'f> {
    pub dialect: &'f Dialect,
    pub record: &'f mut [u8],
    /// The unused occurrences, in order.
    pub gaps: Vec<Range<usize>>,
    /// Each counter's id, its place, and the count that it has been given.
    pub counters: Vec<(usize, usize, Option<usize>)>,
    /// Within a view or an occurrence that the row does not use, where a null is no value.
    pub is_unused: bool,
}

impl Filler<'_> {
    /// `base` is the room that the occurrences before this one take.
    pub fn run<'a>(
        &mut self,
        steps: &[Step],
        values: &[Value<'a>],
        base: usize,
        arena: &'a Arena,
    ) -> Result<(), Problem> {
        for step in steps {
            match step {
                Step::Put(put) => self
                    .put(put, value_at(values, &put.path), base, arena)
                    .map_err(|reason| Problem::in_field(&put.name, reason))?,
                Step::Mark { id, offset } => self.mark(*id, base + offset),
                Step::Table(table) => self.table(table, values, base, arena)?,
                Step::Views(views) => self.views(views, values, base, arena)?,
            }
        }
        Ok(())
    }

    fn run_part<'a>(
        &mut self,
        is_used: bool,
        steps: &[Step],
        values: &[Value<'a>],
        base: usize,
        arena: &'a Arena,
    ) -> Result<(), Problem> {
        let outside = self.is_unused;
        self.is_unused |= !is_used;
        self.run(steps, values, base, arena).map(|()| self.is_unused = outside)
    }

    fn mark(&mut self, id: usize, place: usize) {
        self.counters.retain(|(known, ..)| *known != id);
        self.counters.push((id, place, None));
    }

    /// Writes the first view that has a value, and then whatever the others have that its bytes do not yet say.
    fn views<'a>(
        &mut self,
        views: &[View],
        values: &[Value<'a>],
        base: usize,
        arena: &'a Arena,
    ) -> Result<(), Problem> {
        let mut filled = views.iter().filter(|view| has_content(&view.steps, values));
        let used = filled.next();
        let Some(view) = used.or(views.first()) else { return Ok(()) };
        self.record[base + view.offset..][..view.blank.len()].copy_from_slice(&view.blank);
        self.run_part(used.is_some(), &view.steps, values, base, arena)?;
        if filled.next().is_none() {
            return Ok(());
        }
        let mut unsettled = Vec::new();
        for _ in 0..MENDING_PASSES {
            unsettled.clear();
            self.mend_views(views, values, base, arena, &mut unsettled)?;
            if unsettled.is_empty() {
                return Ok(());
            }
        }
        let (name, misfit) = unsettled.remove(unsettled.len() - 1);
        let other = unsettled.first().map_or("another field", |(other, _)| other);
        let clash = || {
            format!("it shares its bytes with {other} by REDEFINES, and their values disagree: make one of them null")
        };
        Err(Problem::in_field(name, misfit.unwrap_or_else(clash)))
    }

    fn mend_views<'s, 'a>(
        &mut self,
        views: &'s [View],
        values: &[Value<'a>],
        base: usize,
        arena: &'a Arena,
        unsettled: &mut Unsettled<'s>,
    ) -> Result<(), Problem> {
        let mut filled = views.iter().filter(|view| has_content(&view.steps, values));
        filled.try_for_each(|view| self.mend(&view.steps, values, base, arena, unsettled))
    }

    /// Writes each value that does not read back.
    fn mend<'s, 'a>(
        &mut self,
        steps: &'s [Step],
        values: &[Value<'a>],
        base: usize,
        arena: &'a Arena,
        unsettled: &mut Unsettled<'s>,
    ) -> Result<(), Problem> {
        for step in steps {
            match step {
                Step::Put(put) => {
                    let (value, place) =
                        (value_at(values, &put.path), base + put.offset..base + put.offset + put.scalar.size);
                    if !put.reads_back(value, &self.record[place.clone()], self.dialect, arena) {
                        let before = arena.alloc_slice_copy(&self.record[place.clone()]);
                        let misfit = self.put(put, value, base, arena).err();
                        if misfit.is_some() || *before != self.record[place.clone()] {
                            unsettled.push((&put.name, misfit.clone()));
                        }
                        if misfit.is_some() {
                            self.record[place].copy_from_slice(before);
                        }
                    }
                }
                Step::Mark { id, offset } => self.mark(*id, base + offset),
                Step::Table(table) => {
                    for (index, &element) in self.counted(table, values, arena)?.0.iter().enumerate() {
                        self.mend(&table.steps, &[element], base + index * table.stride, arena, unsettled)?;
                    }
                }
                Step::Views(views) => self.mend_views(views, values, base, arena, unsettled)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn put<'a>(&mut self, put: &Put, value: Value<'a>, base: usize, arena: &'a Arena) -> Result<(), String> {
        let out = &mut self.record[base + put.offset..][..put.scalar.size];
        match put.converted(value, arena)? {
            Value::Null if put.null_is_spaces => out.fill(self.dialect.page.space),
            Value::Null if put.refuses_null && !self.is_unused => {
                return Err("expected a number, found null: set the copybook's `null_numbers` to zero or spaces".into());
            }
            value => put.scalar.encode(value, self.dialect, out)?,
        }
        Ok(())
    }

    fn table<'a>(&mut self, table: &Table, values: &[Value<'a>], base: usize, arena: &'a Arena) -> Result<(), Problem> {
        let Table { most, stride, .. } = *table;
        let (elements, count) = self.counted(table, values, arena)?;
        for index in 0..count {
            self.run_part(
                index < elements.len(),
                &table.steps,
                &[elements.get(index).copied().unwrap_or(Value::Null)],
                base + index * stride,
                arena,
            )?;
        }
        if count < most {
            self.gaps.push(base + table.offset + count * stride..base + table.offset + most * stride);
        }
        Ok(())
    }

    /// A table's elements and its number of occurrences, which goes into its counter.
    fn counted<'a>(
        &mut self,
        table: &Table,
        values: &[Value<'a>],
        arena: &'a Arena,
    ) -> Result<(&'a [Value<'a>], usize), Problem> {
        let Table { least, most, .. } = *table;
        let elements = match (table.field(values), &table.json_element) {
            (Value::List(elements), _) => elements,
            (Value::Text(text) | Value::Json(text), Some(element)) => {
                listed::parse(text, element, arena).map_err(|reason| Problem::in_field(&table.name, reason))?
            }
            _ => &[],
        };
        let given = elements.len();
        let count = if table.counter.is_some() && table.path.is_some() { given } else { least };
        if given > most || count < least {
            let bound = if given > most { format!("most {most}") } else { format!("least {least}") };
            return Err(Problem::in_field(&table.name, format!("expected a list of at {bound}, found {given}")));
        }
        if let Some(counter) = &table.counter {
            self.count(counter, count).map_err(|reason| Problem::in_field(&counter.name, reason))?;
        }
        Ok((elements, count))
    }

    fn count(&mut self, counter: &Counter, count: usize) -> Result<(), String> {
        let Some((_, place, given)) = self.counters.iter_mut().find(|(id, ..)| *id == counter.id) else {
            return Err("it counts a table, but lies in a view that is not written".into());
        };
        if let Some(other) = given.replace(count).filter(|&other| other != count) {
            return Err(format!("expected the lists that it counts to be of one length, found {other} and {count}"));
        }
        let out = &mut self.record[*place..][..counter.scalar.size];
        counter.scalar.encode(Value::Decimal(Decimal::from(count as i64)), self.dialect, out)
    }
}

impl Put {
    #[inline]
    fn converted<'a>(&self, value: Value<'a>, arena: &'a Arena) -> Result<Value<'a>, String> {
        let value = match (value, self.date) {
            (Value::Date(date), Some(form)) => Value::Text(arena.alloc_str(&form.spell(date)?)),
            _ => value,
        };
        convert(value, &self.from, &self.to, arena)
    }

    /// A blank value asks only that its bytes decode, without which its whole view would read as null.
    fn reads_back<'a>(&self, value: Value<'a>, bytes: &[u8], dialect: &Dialect, arena: &'a Arena) -> bool {
        let Some(read) = self.scalar.decode(bytes, dialect, arena) else { return false };
        is_blank(value)
            || match (self.converted(value, arena), convert(read, &self.to, &self.to, arena)) {
                (Ok(Value::Text(given)), Ok(Value::Text(read))) => given.trim_end_matches([' ', '\0']) == read,
                (given, read) => given.is_ok() && given == read,
            }
    }
}

impl Table {
    fn field<'a>(&self, values: &[Value<'a>]) -> Value<'a> {
        self.path.as_ref().map_or(Value::Null, |path| value_at(values, path))
    }
}

/// Empty text counts too: it is how a text view reads when another view's bytes are all zero.
fn is_blank(value: Value) -> bool {
    match value {
        Value::Text(text) => text.bytes().all(|byte| byte == b' '),
        Value::List(elements) => elements.is_empty(),
        _ => value.is_null(),
    }
}

fn has_content(steps: &[Step], values: &[Value]) -> bool {
    steps.iter().any(|step| match step {
        Step::Put(put) => !is_blank(value_at(values, &put.path)),
        Step::Mark { .. } => false,
        Step::Table(table) => match table.field(values) {
            Value::Text("[]") | Value::Json("[]") => false,
            list => !is_blank(list),
        },
        Step::Views(views) => views.iter().any(|view| has_content(&view.steps, values)),
    })
}

impl DateForm {
    fn spell(self, date: Date) -> Result<String, String> {
        match self {
            _ if date.year() < 0 => Err(format!("expected a date from the year 0 on, found {date}")),
            DateForm::Digits => Ok(format!("{:04}{:02}{:02}", date.year(), date.month(), date.day())),
            DateForm::Julian => Ok(format!("{:04}{:03}", date.year(), date.day_of_year())),
        }
    }
}
