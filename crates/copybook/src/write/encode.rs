//! Filling one record. It is laid out with every table full, and then the unused occurrences are taken out.

use std::ops::Range;

use dayend_record::{Arena, Decimal, Problem, Type, Value, convert, value_at};
use jiff::civil::Date;

use crate::codec::{Dialect, Scalar};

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

pub struct Filler<'f> {
    pub dialect: &'f Dialect,
    pub record: &'f mut [u8],
    /// The unused occurrences, in order.
    pub gaps: Vec<Range<usize>>,
    /// Each counter's id, its place, and the count that it has been given.
    pub counters: Vec<(usize, usize, Option<usize>)>,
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
                Step::Mark { id, offset } => {
                    self.counters.retain(|(known, ..)| known != id);
                    self.counters.push((*id, base + offset, None));
                }
                Step::Table(table) => self.table(table, values, base, arena)?,
                Step::Views(views) => {
                    let Some(view) = views.iter().find(|view| has_content(&view.steps, values)).or(views.first())
                    else {
                        continue;
                    };
                    self.record[base + view.offset..][..view.blank.len()].copy_from_slice(&view.blank);
                    self.run(&view.steps, values, base, arena)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn put<'a>(&mut self, put: &Put, value: Value<'a>, base: usize, arena: &'a Arena) -> Result<(), String> {
        let out = &mut self.record[base + put.offset..][..put.scalar.size];
        let value = match (value, put.date) {
            (Value::Date(date), Some(form)) => Value::Text(arena.alloc_str(&form.spell(date)?)),
            _ => value,
        };
        match convert(value, &put.from, &put.to, arena)? {
            Value::Null if put.null_is_spaces => out.fill(self.dialect.page.space),
            value => put.scalar.encode(value, self.dialect, out)?,
        }
        Ok(())
    }

    fn table<'a>(&mut self, table: &Table, values: &[Value<'a>], base: usize, arena: &'a Arena) -> Result<(), Problem> {
        let Table { least, most, stride, .. } = *table;
        let elements = table.elements(values);
        let given = elements.len();
        let count = if table.counter.is_some() && table.path.is_some() { given } else { least };
        if given > most || count < least {
            let bound = if given > most { format!("most {most}") } else { format!("least {least}") };
            return Err(Problem::in_field(&table.name, format!("expected a list of at {bound}, found {given}")));
        }
        if let Some(counter) = &table.counter {
            self.count(counter, count).map_err(|reason| Problem::in_field(&counter.name, reason))?;
        }
        for index in 0..count {
            match elements.get(index) {
                Some(&element) => self.run(&table.steps, &[element], base + index * stride, arena)?,
                None => self.run(&table.steps, &[Value::Null], base + index * stride, arena)?,
            }
        }
        if count < most {
            self.gaps.push(base + table.offset + count * stride..base + table.offset + most * stride);
        }
        Ok(())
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

impl Table {
    fn elements<'a>(&self, values: &[Value<'a>]) -> &'a [Value<'a>] {
        match self.path.as_ref().map(|path| value_at(values, path)) {
            Some(Value::List(elements)) => elements,
            _ => &[],
        }
    }
}

/// Empty text does not count: it is how a text view reads when another view's bytes are all zero.
fn has_content(steps: &[Step], values: &[Value]) -> bool {
    steps.iter().any(|step| match step {
        Step::Put(put) => !matches!(value_at(values, &put.path), Value::Null | Value::Text("")),
        Step::Mark { .. } => false,
        Step::Table(table) => !table.elements(values).is_empty(),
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
