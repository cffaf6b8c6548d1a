//! Positions and lengths are in characters, from 1.

use dayend_record::Value;

use super::{Overload, plain};
use crate::checked::{Checked, Outcome};
use crate::kind::Kind::{Boolean, Bytes, Integer, Text};
use crate::node::Context;

const MOST_BYTES: usize = 16 << 20;

pub const TABLE: &[Overload] = &[
    plain("||", &[Text, Text], Text, concat),
    plain("upper", &[Text], Text, |v, context| recase(v[0].text(), str::make_ascii_uppercase, upper, context)),
    plain("lower", &[Text], Text, |v, context| recase(v[0].text(), str::make_ascii_lowercase, lower, context)),
    plain("initcap", &[Text], Text, initcap),
    plain("length char_length character_length", &[Text], Integer, |v, _| count(v[0].text().chars().count())),
    plain("octet_length", &[Text], Integer, |v, _| count(v[0].text().len())),
    plain("length octet_length", &[Bytes], Integer, |v, _| count(if let Value::Bytes(b) = v[0] { b.len() } else { 0 })),
    plain("btrim", &[Text], Text, |v, _| Ok(Value::Text(v[0].text().trim_matches(' ')))),
    plain("ltrim", &[Text], Text, |v, _| Ok(Value::Text(v[0].text().trim_start_matches(' ')))),
    plain("rtrim", &[Text], Text, |v, _| Ok(Value::Text(v[0].text().trim_end_matches(' ')))),
    plain("btrim", &[Text, Text], Text, |v, _| Ok(Value::Text(v[0].text().trim_matches(among(v[1]))))),
    plain("ltrim", &[Text, Text], Text, |v, _| Ok(Value::Text(v[0].text().trim_start_matches(among(v[1]))))),
    plain("rtrim", &[Text, Text], Text, |v, _| Ok(Value::Text(v[0].text().trim_end_matches(among(v[1]))))),
    plain("substring substr", &[Text, Integer], Text, substring),
    plain("substring substr", &[Text, Integer, Integer], Text, substring),
    plain("left", &[Text, Integer], Text, |v, _| Ok(Value::Text(split(v[0].text(), v[1].integer()).0))),
    plain("right", &[Text, Integer], Text, |v, _| match v[1].integer() {
        0 => Ok(Value::Text("")),
        count => Ok(Value::Text(split(v[0].text(), count.saturating_neg()).1)),
    }),
    plain("lpad", &[Text, Integer], Text, |v, context| pad(v, true, context)),
    plain("lpad", &[Text, Integer, Text], Text, |v, context| pad(v, true, context)),
    plain("rpad", &[Text, Integer], Text, |v, context| pad(v, false, context)),
    plain("rpad", &[Text, Integer, Text], Text, |v, context| pad(v, false, context)),
    plain("replace", &[Text, Text, Text], Text, |v, context| match v[1].text() {
        "" => Ok(v[0]),
        old => join(v[0].text().split(old), v[2].text(), v[0].text().len(), context),
    }),
    plain("translate", &[Text, Text, Text], Text, |v, context| {
        let (old, new) = (v[1].text(), v[2].text());
        let translate = |c| old.chars().position(|old| old == c).map_or(Some(c), |at| new.chars().nth(at));
        collect(v[0].text().chars().filter_map(translate), v[0].text().len(), context)
    }),
    plain("strpos", &[Text, Text], Integer, |v, _| {
        count(v[0].text().find(v[1].text()).map_or(0, |at| v[0].text()[..at].chars().count() + 1))
    }),
    plain("split_part", &[Text, Text, Integer], Text, split_part),
    plain("starts_with", &[Text, Text], Boolean, |v, _| Ok(Value::Boolean(v[0].text().starts_with(v[1].text())))),
    plain("repeat", &[Text, Integer], Text, |v, context| {
        let (text, times) = (v[0].text(), if v[0].text().is_empty() { 0 } else { size(v[1].integer()) });
        join(std::iter::repeat_n(text, times), "", bounded(text.len().saturating_mul(times))?, context)
    }),
    plain("reverse", &[Text], Text, |v, context| collect(v[0].text().chars().rev(), v[0].text().len(), context)),
    plain("ascii", &[Text], Integer, |v, _| count(v[0].text().chars().next().map_or(0, |first| first as usize))),
    plain("chr", &[Integer], Text, |v, context| {
        let character = u32::try_from(v[0].integer()).ok().and_then(char::from_u32).filter(|&c| c != '\0');
        collect([character.ok_or_else(|| format!("chr() found no character with the code {}", v[0]))?], 4, context)
    }),
];

/// Text that grows in the arena, up to the limit.
pub struct Builder<'a>(bumpalo::collections::String<'a>);

impl<'a> Builder<'a> {
    pub fn new(likely_bytes: usize, context: &Context<'a>) -> Builder<'a> {
        Builder(bumpalo::collections::String::with_capacity_in(likely_bytes.min(MOST_BYTES), context.arena))
    }

    #[inline]
    pub fn push(&mut self, text: &str) -> Result<(), String> {
        bounded(self.0.len() + text.len())?;
        self.0.push_str(text);
        Ok(())
    }

    pub fn finish(self) -> Outcome<'a> {
        Ok(Value::Text(self.0.into_bump_str()))
    }
}

#[inline]
fn bounded(bytes: usize) -> Result<usize, String> {
    if bytes <= MOST_BYTES { Ok(bytes) } else { Err(format!("the text would be longer than {} MB", MOST_BYTES >> 20)) }
}

fn collect<'a>(characters: impl IntoIterator<Item = char>, likely_bytes: usize, context: &Context<'a>) -> Outcome<'a> {
    let mut built = Builder::new(likely_bytes, context);
    characters.into_iter().try_for_each(|character| built.push(character.encode_utf8(&mut [0; 4])))?;
    built.finish()
}

fn join<'a, 't>(
    parts: impl Iterator<Item = &'t str>,
    gap: &str,
    likely_bytes: usize,
    context: &Context<'a>,
) -> Outcome<'a> {
    let mut built = Builder::new(likely_bytes, context);
    for (index, part) in parts.enumerate() {
        if index > 0 && !gap.is_empty() {
            built.push(gap)?;
        }
        built.push(part)?;
    }
    built.finish()
}

fn printed<'a>(value: &Value<'a>) -> Option<&'a str> {
    match value {
        Value::Null => None,
        Value::Boolean(boolean) => Some(if *boolean { "t" } else { "f" }),
        _ => Some(value.text()),
    }
}

fn join_values<'a>(v: &[Value], gap: &str, context: &Context<'a>) -> Outcome<'a> {
    let parts = || v.iter().filter_map(printed);
    join(parts(), gap, parts().map(|part| part.len() + gap.len()).sum(), context)
}

pub fn concat<'a>(v: &[Value<'a>], context: &Context<'a>) -> Outcome<'a> {
    join_values(v, "", context)
}

pub fn concat_ws<'a>(v: &[Value<'a>], context: &Context<'a>) -> Outcome<'a> {
    printed(&v[0]).map_or(Ok(Value::Null), |gap| join_values(&v[1..], gap, context))
}

fn count(count: usize) -> Outcome<'static> {
    Ok(Value::Integer(count as i64))
}

/// A negative number is none.
fn size(number: i64) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}

fn among(characters: Value) -> impl Fn(char) -> bool {
    move |character| characters.text().contains(character)
}

/// One character for one, as in PostgreSQL: ß stays.
fn upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(character) } else { character }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn recase<'a>(text: &str, ascii: fn(&mut str), any: fn(char) -> char, context: &Context<'a>) -> Outcome<'a> {
    if !text.is_ascii() {
        return collect(text.chars().map(any), text.len(), context);
    }
    let copy = context.arena.alloc_str(text);
    ascii(copy);
    Ok(Value::Text(copy))
}

fn initcap<'a>(v: &[Value<'a>], context: &Context<'a>) -> Outcome<'a> {
    let mut in_word = false;
    let recased = v[0]
        .text()
        .chars()
        .map(|c| if std::mem::replace(&mut in_word, c.is_alphanumeric()) { lower(c) } else { upper(c) });
    collect(recased, v[0].text().len(), context)
}

pub fn first_characters(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// After so many characters, or so many before the end if `count` is negative.
fn split(text: &str, count: i64) -> (&str, &str) {
    text.split_at(match count {
        0.. => first_characters(text, size(count)).len(),
        _ => text.char_indices().nth_back(size(-(count + 1))).map_or(0, |(at, _)| at),
    })
}

fn substring<'a>(v: &[Value<'a>], _: &Context<'a>) -> Outcome<'a> {
    let skipped = v[1].integer().saturating_sub(1);
    let rest = split(v[0].text(), skipped.max(0)).1;
    match v.get(2).map(Value::integer) {
        None => Ok(Value::Text(rest)),
        Some(length @ 0..) => Ok(Value::Text(first_characters(rest, size(length + skipped.min(0))))),
        Some(length) => Err(format!("expected a substring length of 0 or more, found {length}")),
    }
}

fn pad<'a>(v: &[Value<'a>], in_front: bool, context: &Context<'a>) -> Outcome<'a> {
    let (width, fill) = (bounded(size(v[1].integer()))?, v.get(2).map_or(" ", Value::text));
    let text = first_characters(v[0].text(), width);
    let missing = width - text.chars().count();
    let (before, after) = if in_front { ("", text) } else { (text, "") };
    collect(
        before.chars().chain(fill.chars().cycle().take(missing)).chain(after.chars()),
        text.len() + missing,
        context,
    )
}

fn split_part<'a>(v: &[Value<'a>], _: &Context<'a>) -> Outcome<'a> {
    let (text, gap) = (v[0].text(), v[1].text());
    let part = match v[2].integer() {
        0 => return Err("split_part() counts from 1, or back from -1, and found 0".into()),
        place if gap.is_empty() => matches!(place, 1 | -1).then_some(text),
        place @ 1.. => text.split(gap).nth(size(place - 1)),
        place => {
            text.split(gap).count().checked_sub(size(place.saturating_neg())).and_then(|at| text.split(gap).nth(at))
        }
    };
    Ok(Value::Text(part.unwrap_or("")))
}
