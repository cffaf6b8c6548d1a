//! Running a plan's steps over one record.

use dayend_record::{Arena, Decimal, Problem, Value};

use super::plan::{Leaf, Shape, Step, Table, View};
use crate::codec::{Dialect, Kind, show};

/// More than any record has fields, short of its tables.
const MOST_PROBLEMS: usize = 1000;

/// What went wrong, kept small since it is thrown away whenever another view decodes.
#[derive(Clone, Copy)]
enum Flaw<'p> {
    Invalid(&'p Leaf, usize),
    Missing(&'p Leaf),
    Count(&'p Table, usize),
}

/// Follows the places of a record's items. Steps hold their offsets with every table full.
pub struct Cursor<'p, 'r> {
    record: &'r [u8],
    dialect: &'p Dialect,
    /// What to add to a step's offset: the occurrences before this one, less the unused room of earlier tables.
    shift: isize,
    counters: Vec<usize>,
}

impl<'p, 'r> Cursor<'p, 'r> {
    pub fn new(shape: &Shape, record: &'r [u8], dialect: &'p Dialect) -> Cursor<'p, 'r> {
        Cursor { record, dialect, shift: 0, counters: vec![0; shape.counters] }
    }

    #[inline]
    pub fn place(&self, offset: usize) -> usize {
        offset.wrapping_add_signed(self.shift)
    }

    #[inline]
    fn bytes(&self, leaf: &Leaf, place: usize) -> Option<&'r [u8]> {
        self.record.get(place..place + leaf.scalar.size)
    }

    fn count(&self, table: &'p Table) -> Result<usize, Flaw<'p>> {
        let Some(counter) = &table.counter else { return Ok(table.most) };
        let place = self.counters[counter.slot];
        let bytes = self.bytes(counter, place).ok_or(Flaw::Missing(counter))?;
        let count = counter.scalar.number(bytes, self.dialect).and_then(Decimal::to_i64);
        let count = count.and_then(|count| usize::try_from(count).ok());
        count.filter(|count| (table.least..=table.most).contains(count)).ok_or(Flaw::Count(table, place))
    }

    fn leave(&mut self, table: &Table, count: usize) {
        self.shift -= (table.stride * if table.shifts { table.most } else { count }) as isize;
    }

    /// Gives `visit` each item outside unchosen views, with its bytes, and decodes only the counters.
    pub fn walk(&mut self, steps: &'p [Step], visit: &mut dyn FnMut(&Leaf, &[u8])) -> Result<(), Problem> {
        for step in steps {
            match step {
                Step::Leaf(leaf) => {
                    self.bytes(leaf, self.place(leaf.offset)).into_iter().for_each(|bytes| visit(leaf, bytes))
                }
                Step::Mark { counter, offset } => self.counters[*counter] = self.place(*offset),
                Step::Group { steps, .. } => self.walk(steps, visit)?,
                Step::Table(table) => {
                    let count = self.count(table).map_err(|flaw| self.problem(flaw))?;
                    for _ in 0..count {
                        self.walk(&table.steps, visit)?;
                        self.shift += table.stride as isize;
                    }
                    self.leave(table, count);
                }
                Step::Views(views) => {
                    let shift = self.shift;
                    for view in views {
                        // A view may hold a counter. One that does not decode is no fault.
                        self.walk(&view.steps, &mut |_, _| {}).ok();
                        self.shift = shift;
                    }
                }
            }
        }
        Ok(())
    }

    /// Where `target` stands, which is one of `steps` and in no table. `None` if a counter before it is bad.
    pub fn seek(&mut self, steps: &'p [Step], target: &Leaf) -> Option<usize> {
        for step in steps {
            let found = match step {
                Step::Leaf(leaf) if leaf.offset == target.offset && leaf.name == target.name => {
                    Some(self.place(leaf.offset))
                }
                Step::Group { steps, .. } => self.seek(steps, target),
                Step::Views(views) => {
                    let shift = self.shift;
                    views.iter().find_map(|view| {
                        let found = self.seek(&view.steps, target);
                        self.shift = shift;
                        found
                    })
                }
                _ => {
                    self.walk(std::slice::from_ref(step), &mut |_, _| {}).ok()?;
                    None
                }
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    #[cold]
    fn problem(&self, flaw: Flaw) -> Problem {
        let found = |leaf, place| show(self.bytes(leaf, place).unwrap_or_default(), &self.dialect.page);
        match flaw {
            Flaw::Invalid(leaf, place) => {
                let expected = leaf.scalar.expected(self.dialect);
                Problem::in_field(
                    &leaf.name,
                    format!("expected {expected} (PIC {}), found {}", leaf.declared, found(leaf, place)),
                )
            }
            Flaw::Missing(leaf) => {
                let length = self.record.len();
                Problem::in_field(&leaf.name, format!("the record ends after {length} bytes, before this field does"))
            }
            Flaw::Count(Table { name, least, most, counter, .. }, place) => Problem {
                field: counter.as_ref().map(|counter| counter.name.clone()),
                reason: format!(
                    "expected a count of {name} from {least} to {most}, found {}",
                    counter.as_ref().map(|counter| found(counter, place)).unwrap_or_default()
                ),
            },
        }
    }
}

pub struct Decoder<'p, 'a> {
    pub cursor: Cursor<'p, 'a>,
    arena: &'a Arena,
    /// A line may have lost the spaces at its end.
    pads: bool,
    flaws: Vec<Flaw<'p>>,
    /// A counter is bad, so nothing after its table can be found.
    pub lost: bool,
    /// The record type's own group.
    pub own: Value<'a>,
    /// How many values tables have taken.
    pub listed: usize,
}

impl<'p, 'a> Decoder<'p, 'a> {
    #[inline]
    pub fn new(cursor: Cursor<'p, 'a>, pads: bool, arena: &'a Arena) -> Decoder<'p, 'a> {
        Decoder { cursor, arena, pads, flaws: Vec::new(), lost: false, own: Value::Null, listed: 0 }
    }

    #[inline]
    pub fn is_clean(&self) -> bool {
        self.flaws.is_empty()
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.flaws.iter().take(MOST_PROBLEMS).map(|&flaw| self.cursor.problem(flaw))
    }

    pub fn run(&mut self, steps: &'p [Step], values: &mut [Value<'a>]) {
        for step in steps {
            if let Step::Leaf(leaf) = step {
                let place = self.cursor.place(leaf.offset);
                let (page, slot) = (&self.cursor.dialect.page, &mut values[leaf.slot]);
                match self.cursor.bytes(leaf, place) {
                    Some(bytes) if leaf.scalar.decode_quickly(bytes, page, self.arena, slot) => {}
                    _ => *slot = self.unusual(leaf, place),
                }
            } else {
                self.nested(step, values);
                if self.lost {
                    return;
                }
            }
        }
    }

    #[inline(never)]
    fn unusual(&mut self, leaf: &'p Leaf, place: usize) -> Value<'a> {
        let Cursor { record, dialect, .. } = self.cursor;
        if let Some(bytes) = self.cursor.bytes(leaf, place) {
            return leaf.scalar.decode(bytes, dialect, self.arena).unwrap_or_else(|| {
                self.flaws.push(Flaw::Invalid(leaf, place));
                Value::Null
            });
        }
        if self.pads && matches!(leaf.scalar.kind, Kind::Text { .. } | Kind::Edited(_)) {
            let mut padded = record.get(place..).unwrap_or_default().to_vec();
            padded.resize(leaf.scalar.size, dialect.page.space);
            if let Some(value) = leaf.scalar.decode(&padded, dialect, self.arena) {
                return value;
            }
        }
        self.flaws.push(Flaw::Missing(leaf));
        Value::Null
    }

    #[inline(never)]
    fn nested(&mut self, step: &'p Step, values: &mut [Value<'a>]) {
        match step {
            Step::Leaf(_) => self.run(std::slice::from_ref(step), values),
            Step::Mark { counter, offset } => self.cursor.counters[*counter] = self.cursor.place(*offset),
            Step::Group { slot, width, steps } => {
                let members = self.arena.alloc_slice_fill_copy(*width, Value::Null);
                self.run(steps, members);
                *slot.map_or(&mut self.own, |slot| &mut values[slot]) = Value::Group(members);
            }
            Step::Table(table) => self.table(table, values),
            Step::Views(views) => self.views(views, values),
        }
    }

    fn table(&mut self, table: &'p Table, values: &mut [Value<'a>]) {
        let count = match self.cursor.count(table) {
            Ok(count) => count,
            Err(flaw) => {
                // This says more about the counter than that its digits are bad.
                let name = table.counter.as_ref().map(|counter| &counter.name);
                self.flaws.retain(
                    |old| !matches!(old, Flaw::Invalid(leaf, _) | Flaw::Missing(leaf) if Some(&leaf.name) == name),
                );
                self.flaws.push(flaw);
                self.lost = true;
                return;
            }
        };
        self.listed += count;
        let elements = self.arena.alloc_slice_fill_copy(count, Value::Null);
        for element in elements.chunks_mut(1) {
            self.run(&table.steps, element);
            if self.lost {
                break;
            }
            self.cursor.shift += table.stride as isize;
        }
        if !self.lost {
            self.cursor.leave(table, count);
        }
        if let Some(slot) = table.slot {
            values[slot] = Value::List(elements);
        }
    }

    /// A view that does not decode is null. If none does, the bytes would be lost, so the first one's flaws stand.
    fn views(&mut self, views: &'p [View], values: &mut [Value<'a>]) {
        let (shift, earlier) = (self.cursor.shift, std::mem::take(&mut self.flaws));
        let mut any_decodes = false;
        for (index, view) in views.iter().enumerate().rev() {
            self.run(&view.steps, values);
            let slots = &mut values[view.slots.clone()];
            let garbled =
                view.text_over_binary && matches!(slots, [Value::Text(text)] if text.contains(char::is_control));
            if self.flaws.is_empty() && !garbled {
                any_decodes = true;
            } else if index > 0 || any_decodes {
                slots.fill(Value::Null);
                self.flaws.clear();
            }
            (self.cursor.shift, self.lost) = (shift, false);
        }
        let own = std::mem::replace(&mut self.flaws, earlier);
        self.flaws.extend(own);
    }
}
