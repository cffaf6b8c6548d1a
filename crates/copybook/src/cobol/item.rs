//! The tree of items, and where each one stands.

use std::collections::HashMap;
use std::iter::Peekable;

use dayend_port::MAX_RECORD_BYTES;
use dayend_record::{Fault, Result};

use super::entry::{Entry, Literal, Occurs, SignClause, Usage};
use super::{Place, picture};
use crate::codec::{Kind, Number, Scalar, Storage};

/// In one record, with every occurrence and every view counted.
const MOST_VALUES: usize = 1_000_000;
const MOST_VIEWED_BYTES: usize = 64 << 20;
const MOST_ITEMS: usize = 50_000;
/// Of records, of REDEFINES, and of tables with DEPENDING ON.
const MOST_OF_A_KIND: usize = 2000;

#[derive(Clone, Debug)]
pub struct Item {
    /// Unique in the copybook.
    pub id: usize,
    pub place: Place,
    pub level: u8,
    /// `None` for FILLER.
    pub name: Option<String>,
    /// Of the first occurrence, from the start of the record, when every table is full.
    pub offset: usize,
    /// Of one occurrence.
    pub size: usize,
    pub occurs: Option<Occurs>,
    /// The name of the item that this one lies over.
    pub redefines: Option<String>,
    /// `None` for a group.
    pub scalar: Option<Scalar>,
    pub children: Vec<Item>,
    pub value: Option<Literal>,
    /// The picture and the usage, for people.
    pub declared: String,
    /// The widest boundary that SYNC asks for, here or within.
    alignment: usize,
}

impl Item {
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("filler")
    }

    pub fn fault(&self, message: impl AsRef<str>, hint: impl Into<String>) -> Fault {
        self.place.fault(format!("{}: {}", self.label(), message.as_ref()), hint)
    }

    pub fn times(&self) -> usize {
        self.occurs.as_ref().map_or(1, |occurs| occurs.most)
    }

    pub fn end(&self) -> usize {
        self.offset + self.size * self.times()
    }

    pub fn has_counter(&self) -> bool {
        self.occurs.as_ref().is_some_and(|occurs| !occurs.counter.is_empty())
    }

    /// Whether this item, or any within it, passes the test.
    pub fn any(&self, test: &dyn Fn(&Item) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    pub fn has_binary(&self) -> bool {
        self.any(&|item| item.scalar.as_ref().is_some_and(|scalar| !scalar.is_characters()))
    }

    /// The children, with those that share their bytes together.
    pub fn areas(&self) -> impl Iterator<Item = &[Item]> {
        self.children.chunk_by(|_, next| next.redefines.is_some())
    }

    /// Calls `visit` for this item and each within it, with the items that lead to it, itself last.
    pub fn walk<'i>(&'i self, visit: &mut dyn FnMut(&[&'i Item])) {
        fn descend<'i>(item: &'i Item, path: &mut Vec<&'i Item>, visit: &mut dyn FnMut(&[&'i Item])) {
            path.push(item);
            visit(path);
            item.children.iter().for_each(|child| descend(child, path, visit));
            path.pop();
        }
        descend(self, &mut Vec::new(), visit);
    }

    /// Makes this item the start of a record.
    pub fn rebase(&mut self, origin: usize) {
        self.offset -= origin;
        self.children.iter_mut().for_each(|child| child.rebase(origin));
    }

    fn values(&self) -> usize {
        self.children.iter().map(Item::values).fold(1, usize::saturating_add).saturating_mul(self.times())
    }

    /// The item's bytes, with each shared area counted once for every view of it.
    fn viewed_bytes(&self) -> usize {
        let area = |views: &[Item]| views.len().saturating_mul(views.iter().map(Item::viewed_bytes).max().unwrap_or(0));
        self.areas().map(area).fold(0, usize::saturating_add).max(self.size).saturating_mul(self.times())
    }

    /// The names that this item adds to its group: a FILLER group's fields belong to the group around it.
    fn names_mut<'i>(&'i mut self, names: &mut Vec<&'i mut String>) {
        match &mut self.name {
            Some(name) => names.push(name),
            None => self.children.iter_mut().for_each(|child| child.names_mut(names)),
        }
    }
}

pub fn build(mut entries: Vec<Entry>) -> Result<Vec<Item>> {
    refuse_too_many(&entries)?;
    let headless = entries.first().filter(|first| !matches!(first.level, 1 | 77)).map(|first| first.place.clone());
    if let Some(place) = &headless {
        entries.insert(0, Entry { name: Some("record".into()), ..Entry::new(place.clone(), 1) });
    }
    let mut builder = Builder { entries: entries.into_iter().peekable(), made: 0 };
    let mut records = Vec::new();
    while let Some(entry) = builder.entries.next() {
        let mut record = builder.item(entry, 0, None, None)?;
        if record.values() > MOST_VALUES {
            return Err(record.fault(format!("more than {MOST_VALUES} values in one record"), "check each OCCURS"));
        }
        if record.viewed_bytes() > MOST_VIEWED_BYTES {
            let message = format!("its views come to more than {} MiB", MOST_VIEWED_BYTES >> 20);
            return Err(record.fault(message, "remove the REDEFINES that this file does not use"));
        }
        if headless.is_some()
            && records.is_empty()
            && matches!(&record.children[..], [only] if only.scalar.is_none() && only.occurs.is_none())
        {
            record = record.children.remove(0);
        }
        records.push(record);
    }
    Ok(records)
}

fn refuse_too_many(entries: &[Entry]) -> Result<()> {
    let limit = |most: usize, what: &str, counts: fn(&&Entry) -> bool| match entries.iter().filter(counts).nth(most) {
        Some(entry) => Err(entry.place.fault(format!("more than {most} {what}"), "keep only this file's records")),
        None => Ok(()),
    };
    limit(MOST_ITEMS, "items", |_| true)?;
    limit(MOST_OF_A_KIND, "records", |entry| matches!(entry.level, 1 | 77))?;
    limit(MOST_OF_A_KIND, "REDEFINES", |entry| entry.redefines.is_some())?;
    limit(MOST_OF_A_KIND, "tables with DEPENDING ON", |entry| {
        entry.occurs.as_ref().is_some_and(|occurs| !occurs.counter.is_empty())
    })
}

struct Builder {
    entries: Peekable<std::vec::IntoIter<Entry>>,
    made: usize,
}

impl Builder {
    fn item(&mut self, entry: Entry, offset: usize, usage: Option<Usage>, sign: Option<SignClause>) -> Result<Item> {
        let (usage, sign) = (entry.usage.or(usage), entry.sign.or(sign));
        self.made += 1;
        let mut item = Item {
            id: self.made,
            place: entry.place.clone(),
            level: entry.level,
            name: entry.name.clone(),
            offset,
            size: 0,
            occurs: entry.occurs.clone(),
            redefines: entry.redefines.clone(),
            scalar: None,
            children: Vec::new(),
            value: entry.value.clone(),
            declared: String::new(),
            alignment: 1,
        };
        self.add_children(&mut item, &entry, usage, sign)?;
        if item.children.is_empty() {
            make_elementary(&mut item, &entry, usage, sign)?;
        } else if entry.picture.is_some() {
            return Err(item.fault("it has a picture and also items under it", "check the level numbers"));
        } else {
            name_fields(&mut item);
            // Slack bytes before a group's first item belong to whatever is before the group.
            item.size -= item.children[0].offset - item.offset;
            item.offset = item.children[0].offset;
            if item.occurs.is_some() {
                // Slack bytes keep every occurrence aligned like the first.
                item.size = item.size.next_multiple_of(item.alignment);
            }
        }
        if item.size.saturating_mul(item.times()).saturating_add(item.offset) > MAX_RECORD_BYTES {
            let message = format!("the record is longer than {} MiB", MAX_RECORD_BYTES >> 20);
            return Err(item.fault(message, "check the picture and each OCCURS"));
        }
        Ok(item)
    }

    fn add_children(
        &mut self,
        group: &mut Item,
        entry: &Entry,
        usage: Option<Usage>,
        sign: Option<SignClause>,
    ) -> Result<()> {
        let mut area_start = 0;
        while let Some(mut next) = self.entries.next_if(|next| next.level > group.level && next.level != 77) {
            next.synchronized |= entry.synchronized;
            let area = &group.children[area_start..];
            let offset = match &next.redefines {
                None => group.offset + group.size,
                Some(name) if area.iter().any(|view| view.name.as_ref() == Some(name)) => area[0].offset,
                Some(name) if name == "filler" && !area.is_empty() => area[0].offset,
                Some(name) => {
                    let hint = "a REDEFINES comes straight after the item that it lies over, at the same level";
                    return Err(next.place.fault(format!("REDEFINES {name}, which is not the item before it"), hint));
                }
            };
            let child = self.item(next, offset, usage, sign)?;
            if child.redefines.is_none() {
                area_start = group.children.len();
            } else if child.offset != offset {
                return Err(child.fault("SYNC would move it off the item that it redefines", "align that item too"));
            }
            group.size = group.size.max(child.end() - group.offset);
            group.alignment = group.alignment.max(child.alignment);
            group.children.push(child);
        }
        Ok(())
    }
}

fn make_elementary(item: &mut Item, entry: &Entry, usage: Option<Usage>, sign: Option<SignClause>) -> Result<()> {
    let picture = entry.picture.as_deref().unwrap_or_default();
    let scalar = picture::scalar(entry, usage, sign).map_err(|why| match picture {
        "" => item.fault(why, "add a PIC clause, or check the level numbers"),
        _ => item.fault(format!("PIC {picture}: {why}"), "correct the entry, or describe the same bytes with PIC X"),
    })?;
    item.alignment = match &scalar.kind {
        _ if !entry.synchronized => 1,
        Kind::Number(_) if usage == Some(Usage::Compact) => 1,
        Kind::Number(Number { storage: Storage::Binary { .. }, .. }) | Kind::Bytes => scalar.size.min(4),
        Kind::Float => scalar.size,
        _ => 1,
    };
    item.offset = item.offset.next_multiple_of(item.alignment);
    item.size = scalar.size;
    let usage = match (&scalar.kind, usage) {
        (Kind::Number(Number { storage: Storage::Zoned { leading, separate }, .. }), _) => match (leading, separate) {
            (true, true) => "SIGN LEADING SEPARATE",
            (true, false) => "SIGN LEADING",
            (false, true) => "SIGN TRAILING SEPARATE",
            (false, false) => "",
        },
        (_, Some(Usage::Binary)) => "COMP",
        (_, Some(Usage::Float(4))) => "COMP-1",
        (_, Some(Usage::Float(_))) => "COMP-2",
        (_, Some(Usage::Packed)) => "COMP-3",
        (_, Some(Usage::Native)) => "COMP-5",
        (_, Some(Usage::PackedDigits)) => "COMP-6",
        (_, Some(Usage::Compact)) => "COMP-X",
        (_, Some(Usage::Address(_))) => "POINTER",
        _ => "",
    };
    item.declared = format!("{picture} {usage}{}", if item.alignment > 1 { " SYNC" } else { "" }).trim().into();
    item.scalar = Some(scalar);
    Ok(())
}

/// COBOL lets names repeat in a group, and lets a table of named items be FILLER. Fields need names of their own.
fn name_fields(group: &mut Item) {
    let mut names = Vec::new();
    group.children.iter_mut().for_each(|child| child.names_mut(&mut names));
    let mut uses: HashMap<String, usize> = names.iter().map(|name| (name.to_string(), 0)).collect();
    for name in &mut names {
        let mut number = uses[name.as_str()] + 1;
        while number > 1 && uses.contains_key(&format!("{name}_{number}")) {
            number += 1;
        }
        uses.insert(name.to_string(), number);
        if number > 1 {
            **name = format!("{name}_{number}");
        }
    }
    if group.name.is_none() && group.occurs.is_some() {
        group.name = names.first().map(|first| format!("{first}_list"));
    }
}
