//! Finding the records, views and fields that options name.

use std::collections::HashMap;

use dayend_record::{Decimal, Fault, Result, names, quote};

use crate::cobol::{Item, snake_case};
use crate::codec::{Dialect, Kind, Scalar};
use crate::{LengthField, Odo, RecordTypes};

const ABBREVIATIONS: [(&str, &[&str]); 3] =
    [("header", &["hdr", "head"]), ("detail", &["dtl", "det"]), ("trailer", &["trl", "tlr", "trlr", "footer"])];

/// One kind of record.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The whole record, without the views that were not chosen.
    pub record: Item,
    /// The id of the chosen item: the record's own, or a view's.
    pub chosen: usize,
    /// The id of the first view over the same bytes, if a view was chosen.
    pub area: Option<usize>,
    /// The record's length with the longest view. `record.end()` is that with the chosen one.
    pub full_length: usize,
}

impl Choice {
    fn whole(record: Item) -> Choice {
        Choice { chosen: record.id, area: None, full_length: record.end(), record }
    }

    /// The only record, where the options name none.
    pub fn only(records: &[Item], side: &str) -> Result<Choice> {
        match records {
            [only] => Ok(Choice::whole(only.clone())),
            _ => {
                let listed = records.iter().take(30).map(Item::label).collect::<Vec<_>>().join(", ");
                let hint = format!("name one in {side}.record, or say which is which in {side}.record_types");
                Err(records[1].place.fault(format!("the copybook has {} records: {listed}", records.len()), hint))
            }
        }
    }

    /// The 01 level, view or group of this name, or else the one 01 level or view that has it as a word.
    pub fn named(records: &[Item], name: &str) -> Result<Choice> {
        let (mut layouts, mut groups) = (Vec::new(), Vec::new());
        for record in records {
            layouts.push(vec![record]);
            record.walk(&mut |path| {
                if path.iter().all(|item| item.occurs.is_none()) {
                    for area in path[path.len() - 1].areas() {
                        let items = area.iter().filter(|item| item.name.is_some() && item.occurs.is_none());
                        let paths = items.map(|item| [path, &[item]].concat());
                        match area {
                            [only] => groups.extend(paths.filter(|_| only.scalar.is_none())),
                            _ => layouts.extend(paths),
                        }
                    }
                }
            });
        }
        let exact = [&layouts, &groups].into_iter().find_map(|paths| Some(&paths[names::find(name, labels(paths))?]));
        let mut similar: Vec<_> = layouts.iter().filter(|path| has_word(last(path).label(), name)).collect();
        if records.len() == 1 && similar.len() > 1 {
            similar.retain(|path| path.len() > 1);
        }
        let depth = similar.iter().map(|path| path.len()).min();
        similar.retain(|path| Some(path.len()) == depth);
        match (exact, &similar[..]) {
            (Some(path), _) | (None, &[path]) => Ok(Choice::at(path)),
            (None, []) => Err(Fault::definition(format!("the copybook has no 01 level or REDEFINES called `{name}`"))
                .hint(names::suggest(name, "layouts", labels(&layouts)))),
            (None, several) => {
                let listed = several.iter().map(|path| last(path).label()).collect::<Vec<_>>().join(", ");
                Err(Fault::definition(format!("`{name}` could be any of {listed}")).hint("give the whole name"))
            }
        }
    }

    fn at(path: &[&Item]) -> Choice {
        let area_of = |depth: usize| {
            let area = path[depth - 1].areas().find(|area| area.iter().any(|view| view.id == path[depth].id));
            area.filter(|area| area.len() > 1).map(|area| area[0].id)
        };
        let Some(area) = (path.len() > 1).then(|| area_of(path.len() - 1)).flatten() else {
            let mut record = last(path).clone();
            record.rebase(record.offset);
            return Choice::whole(record);
        };
        let mut record = path[0].clone();
        keep_views(&mut record, &path[1..]);
        Choice { record, chosen: last(path).id, area: Some(area), full_length: path[0].end() }
    }

    /// For each table with DEPENDING ON, by its id, the item that counts it.
    pub fn counters(&self, odo: Odo, side: &str) -> Result<HashMap<usize, &Item>> {
        if odo == Odo::Shift {
            check_shifting(&self.record, false, &mut false, side)?;
        }
        let (mut earlier, mut counters) = (HashMap::<&str, Vec<Vec<&Item>>>::new(), Vec::new());
        self.record.walk(&mut |path| {
            let item = last(path);
            if let Some(name) = item.occurs.as_ref().and_then(|occurs| occurs.counter.first()) {
                counters
                    .push(counter(path, earlier.get(&**name).map_or(&[], Vec::as_slice)).map(|found| (item.id, found)));
            }
            earlier.entry(item.label()).or_default().push(path.to_vec());
        });
        counters.into_iter().collect()
    }
}

fn last<'i>(path: &[&'i Item]) -> &'i Item {
    path[path.len() - 1]
}

fn labels<'i>(paths: &'i [Vec<&'i Item>]) -> impl Iterator<Item = &'i str> + Clone {
    paths.iter().map(|path| last(path).label())
}

fn has_word(name: &str, word: &str) -> bool {
    let word = snake_case(word);
    let short = ABBREVIATIONS.iter().filter(|(long, _)| *long == word).flat_map(|(_, short)| short.iter().copied());
    short.chain([&*word]).any(|word| format!("_{name}_").contains(&format!("_{word}_")))
}

/// Drops the views that lie over the items of `path`.
fn keep_views(group: &mut Item, path: &[&Item]) {
    let Some((kept, deeper)) = path.split_first() else { return };
    group.children.retain(|child| child.id == kept.id || child.offset != kept.offset);
    if let Some(child) = group.children.iter_mut().find(|child| child.id == kept.id) {
        child.redefines = None;
        keep_views(child, deeper);
    }
    group.size = group.children.iter().map(Item::end).max().unwrap_or(group.offset) - group.offset;
}

fn counter<'i>(table_path: &[&'i Item], candidates: &[Vec<&'i Item>]) -> Result<&'i Item> {
    let table = last(table_path);
    let names = table.occurs.as_ref().map_or(&[][..], |occurs| &occurs.counter);
    let shared = |path: &[&Item]| path.iter().zip(table_path).take_while(|(a, b)| a.id == b.id).count();
    let is_meant = |path: &&Vec<&Item>| {
        let mut outward = path.iter().rev();
        names.iter().all(|name| outward.any(|item| item.label() == name))
            && path[shared(path)..].iter().all(|item| item.occurs.is_none())
    };
    let nearest = candidates.iter().filter(is_meant).map(|path| shared(path)).max();
    let mut found = candidates.iter().filter(is_meant).filter(|path| Some(shared(path)) == nearest);
    let fault = |why: &str, hint: &str| Err(table.fault(format!("it depends on {}, which {why}", names[0]), hint));
    match (found.next().map(|path| last(path)), found.next()) {
        (None, _) => fault("is not before it in the record", "a file's record must hold its own counters"),
        (_, Some(_)) => fault("is the name of several items", "say which, as in DEPENDING ON N OF GROUP"),
        (Some(item), _) if is_whole_number(item.scalar.as_ref()) => Ok(item),
        _ => fault("is not a whole number", "give the counter a picture such as 9(4)"),
    }
}

fn is_whole_number(scalar: Option<&Scalar>) -> bool {
    matches!(scalar, Some(Scalar { kind: Kind::Number(number), .. }) if number.scale == 0)
}

/// Refuses layouts in which IBM's rules give no place to what follows a table of varying size.
fn check_shifting(group: &Item, followed: bool, shifted: &mut bool, side: &str) -> Result<()> {
    let hint = || format!("if the file has room for every occurrence, set {side}.odo to max");
    let areas = group.areas().count();
    for (index, area) in group.areas().enumerate() {
        let followed = followed || group.occurs.is_some() || index + 1 < areas;
        for item in area {
            if *shifted && item.declared.ends_with("SYNC") {
                return Err(item.fault("SYNC after a table with DEPENDING ON is not supported", hint()));
            }
            if area.len() > 1 && followed && item.any(&Item::has_counter) {
                return Err(item.fault("a REDEFINES with DEPENDING ON in it cannot have items after it", hint()));
            }
            check_shifting(item, followed, shifted, side)?;
            *shifted |= item.has_counter();
        }
    }
    Ok(())
}

/// A field that has one place in every record, so that it can be read before the record's layout is known.
#[derive(Clone, Debug)]
pub struct Key {
    pub name: String,
    pub offset: usize,
    pub scalar: Scalar,
}

impl Key {
    /// Looks in the chosen records, then in the others. `rec_type` also finds HDR-REC-TYPE and DTL-REC-TYPE.
    fn find(name: &str, chosen: &[&Choice], records: &[Item], odo: Odo) -> Result<Key> {
        let mut all = Vec::new();
        for record in chosen.iter().map(|choice| &choice.record).chain(records) {
            let mut shifts_from = usize::MAX;
            record.walk(&mut |path| {
                let item = last(path);
                if item.has_counter() && odo == Odo::Shift {
                    shifts_from = shifts_from.min(item.end());
                }
                let moves = item.offset >= shifts_from || path.iter().any(|item| item.occurs.is_some());
                let is_chosen = chosen.iter().any(|choice| std::ptr::eq(&choice.record, record));
                all.extend(item.name.as_ref().map(|_| (item, moves, is_chosen)));
            });
        }
        let (folded, ending) = (names::fold(name), format!("_{}", snake_case(name)));
        let rank = |&(item, _, is_chosen): &(&Item, bool, bool)| match item.label() {
            label if names::fold(label) == folded => Some(u8::from(!is_chosen)),
            label => (is_chosen && label.ends_with(&ending)).then_some(2),
        };
        let Some(best) = all.iter().filter_map(rank).min() else {
            let hint = names::suggest(name, "fields", all.iter().filter(|found| found.2).map(|found| found.0.label()));
            return Err(Fault::definition(format!("the copybook has no field `{name}`")).hint(hint));
        };
        all.retain(|found| rank(found) == Some(best));
        let item = all[0].0;
        if all.iter().any(|(other, moves, _)| *moves || (other.offset, other.size) != (item.offset, item.size)) {
            let fault = Fault::definition(format!("`{name}` is not at the same place in every record"));
            return Err(fault.hint("name a field that every record has at one offset, outside and before any table"));
        }
        let name = if best == 2 { snake_case(name) } else { item.label().into() };
        Ok(Key { name, offset: item.offset, scalar: item.scalar.clone().unwrap_or(Scalar::text(item.size)) })
    }

    /// The field that holds a record's length, and what to add to it.
    pub fn length(option: &LengthField, chosen: &[&Choice], records: &[Item], odo: Odo) -> Result<(Key, i64)> {
        let key =
            Key::find(&option.field, chosen, records, odo).and_then(|key| match is_whole_number(Some(&key.scalar)) {
                true => Ok(key),
                false => {
                    Err(Fault::definition(format!("`{}` is not a whole number", key.name)).hint("name a PIC 9 field"))
                }
            });
        Ok((key.map_err(|fault| fault.under(&["length_field", "field"]))?, option.add.into()))
    }

    pub fn end(&self) -> usize {
        self.offset + self.scalar.size
    }

    #[inline]
    pub fn bytes<'r>(&self, record: &'r [u8]) -> Option<&'r [u8]> {
        record.get(self.offset..self.end())
    }
}

/// A value of the field that tells record types apart.
#[derive(Clone, Debug)]
pub struct Tag {
    /// As the field holds it.
    pub bytes: Vec<u8>,
    pub meaning: Meaning,
    /// As the options spell it.
    pub spelling: String,
    pub type_name: String,
}

/// What else, besides the same bytes, is the same value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Bytes,
    /// With either kind of padding.
    Text,
    /// With any sign that means the same.
    Number(Decimal),
}

impl Tag {
    fn new(spelling: &str, type_name: &str, key: &Key, dialect: &Dialect) -> Result<Tag, String> {
        use dayend_record::Value;
        let mut bytes = vec![0; key.scalar.size];
        let hex = spelling.strip_prefix(['x', 'X']).and_then(|rest| rest.strip_prefix('\'')?.strip_suffix('\''));
        let meaning = if let Some(digits) = hex {
            let expected = format!("expected {} hex digits, found {spelling}", 2 * bytes.len());
            hex::decode_to_slice(digits, &mut bytes).map_err(|_| expected)?;
            Meaning::Bytes
        } else if matches!(key.scalar.kind, Kind::Number(_) | Kind::Edited(_)) {
            let number = spelling.parse().map_err(|_| format!("expected a number, found {}", quote(spelling)))?;
            key.scalar.encode(Value::Decimal(number), dialect, &mut bytes)?;
            Meaning::Number(number)
        } else {
            key.scalar.encode(Value::Text(spelling), dialect, &mut bytes)?;
            Meaning::Text
        };
        Ok(Tag { bytes, meaning, spelling: spelling.into(), type_name: type_name.into() })
    }

    #[inline]
    pub fn matches(&self, bytes: &[u8], key: &Key, dialect: &Dialect) -> bool {
        match self.meaning {
            Meaning::Bytes => self.bytes == bytes,
            Meaning::Text => dialect.page.trim(&self.bytes) == dialect.page.trim(bytes),
            Meaning::Number(number) => key.scalar.number(bytes, dialect) == Some(number),
        }
    }
}

impl RecordTypes {
    /// Each type once, with its layout.
    pub(crate) fn choices(&self, records: &[Item]) -> Result<Vec<(String, Choice)>> {
        let by_position = self.first.is_some() || self.last.is_some();
        if self.field.is_some() == self.values.is_empty()
            || self.field.is_none() && !(by_position && self.other.is_some())
        {
            return Err(Fault::definition("record types need `field` and `values`, or `first` or `last` with `other`")
                .hint("for example {field: rec_type, values: {H: header, D: detail}} or {first: header, other: detail}")
                .under(&["record_types"]));
        }
        let by_value = self.values.iter().map(|(value, name)| (vec!["values", value.as_str()], Some(name)));
        let named = [(vec!["first"], self.first.as_ref())].into_iter().chain(by_value);
        let mut choices: Vec<(String, Choice)> = Vec::new();
        for (keys, name) in named.chain([(vec!["other"], self.other.as_ref()), (vec!["last"], self.last.as_ref())]) {
            if let Some(name) =
                name.filter(|name| choices.iter().all(|(known, _)| names::fold(known) != names::fold(name)))
            {
                let choice =
                    Choice::named(records, name).map_err(|fault| fault.under(&keys).under(&["record_types"]))?;
                choices.push((name.clone(), choice));
            }
        }
        Ok(choices)
    }

    /// The field that tells the types apart, with its values.
    pub(crate) fn tags(
        &self,
        chosen: &[&Choice],
        records: &[Item],
        odo: Odo,
        dialect: &Dialect,
    ) -> Result<Option<(Key, Vec<Tag>)>> {
        let Some(field) = &self.field else { return Ok(None) };
        let key = Key::find(field, chosen, records, odo).map_err(|fault| fault.under(&["record_types", "field"]))?;
        let mut tags: Vec<Tag> = Vec::new();
        for (value, name) in &self.values {
            let tag = Tag::new(value, name, &key, dialect).and_then(|tag| {
                match tags.iter().find(|other| other.bytes == tag.bytes && other.type_name != *name) {
                    Some(other) => Err(format!("{value} is the same as {}", other.spelling)),
                    None => Ok(tag),
                }
            });
            tags.push(tag.map_err(|why| {
                let fault = Fault::definition(format!("not a usable value of {}: {why}", key.name));
                fault.hint("a value is text, a number, or hex as in x'C3'").under(&["record_types", "values", value])
            })?);
        }
        Ok(Some((key, tags)))
    }
}
