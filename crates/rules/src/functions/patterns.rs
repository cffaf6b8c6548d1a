//! LIKE and regular expressions. Both run in time proportional to the text.

use dayend_record::{Value, quote};
use regex_automata::meta::Regex;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input, MatchKind};

use super::regex_syntax::{Flags, Translated, push_literal, translate};
use super::text::Builder;
use super::{Overload, prepared};
use crate::checked::Checked;
use crate::kind::Kind::{self, Boolean, Integer, Text};
use crate::node::{Function, function};

pub const TABLE: &[Overload] = &[
    prepared("LIKE", &[Text, Text], Boolean, &[1], |s| like(s[0], "\\", "(?s)")),
    prepared("LIKE", &[Text, Text, Text], Boolean, &[1, 2], |s| like(s[0], s[1], "(?s)")),
    prepared("ILIKE", &[Text, Text], Boolean, &[1], |s| like(s[0], "\\", "(?si)")),
    prepared("ILIKE", &[Text, Text, Text], Boolean, &[1, 2], |s| like(s[0], s[1], "(?si)")),
    prepared("~ regexp_like", &[Text, Text], Boolean, &[1], |s| matches(s[0], "")),
    prepared("~*", &[Text, Text], Boolean, &[1], |s| matches(s[0], "i")),
    prepared("regexp_like", &[Text, Text, Text], Boolean, &[1, 2], |s| matches(s[0], s[1])),
    prepared("regexp_replace", &[Text, Text, Text], Text, &[1], |s| replace(s[0], "")),
    prepared("regexp_replace", &[Text, Text, Text, Text], Text, &[1, 3], |s| replace(s[0], s[1])),
    prepared("substring", &[Text, Text], Text, &[1], first_group),
    prepared("regexp_substr", &[Text, Text], Text, &[1], |s| nth_match(s[0], "")),
    prepared("regexp_substr", SUBSTR.split_at(3).0, Text, &[1], |s| nth_match(s[0], "")),
    prepared("regexp_substr", SUBSTR.split_at(4).0, Text, &[1], |s| nth_match(s[0], "")),
    prepared("regexp_substr", SUBSTR.split_at(5).0, Text, &[1, 4], |s| nth_match(s[0], s[1])),
    prepared("regexp_substr", SUBSTR, Text, &[1, 4], |s| nth_match(s[0], s[1])),
];

/// The text, the pattern, where to start, which match, the flags, and which group.
const SUBSTR: &[Kind] = &[Text, Text, Integer, Integer, Text, Integer];

fn refused(pattern: &str, reason: &str) -> String {
    format!("cannot use the pattern {}: {reason}", quote(pattern))
}

fn build(pattern: &str, translated: &str, kind: MatchKind) -> Result<Regex, String> {
    Regex::builder().configure(Regex::config().match_kind(kind)).build(translated).map_err(|error| {
        // The rest of the engine's message shows the translation, which the user never wrote.
        let message = error.syntax_error().map_or("it is too large".to_string(), ToString::to_string);
        refused(pattern, message.rsplit("error: ").next().unwrap_or_default())
    })
}

fn test(regex: Regex) -> Function {
    function(move |v, _| Ok(Value::Boolean(regex.is_match(v[0].text()))))
}

fn like(pattern: &str, escape: &str, flags: &str) -> Result<Function, String> {
    if escape.chars().count() > 1 {
        return Err(format!("expected one character after ESCAPE, found {}", quote(escape)));
    }
    let (mut translated, mut rest) = (format!("{flags}^"), pattern.chars());
    while let Some(character) = rest.next() {
        match character {
            _ if escape.starts_with(character) => {
                let escaped = rest.next().ok_or_else(|| refused(pattern, "it ends with the escape character"))?;
                push_literal(escaped, &mut translated);
            }
            '%' => translated.push_str(".*"),
            '_' => translated.push('.'),
            _ => push_literal(character, &mut translated),
        }
    }
    build(pattern, &format!("{translated}$"), MatchKind::LeftmostFirst).map(test)
}

fn flags_for_one_match(letters: &str) -> Result<Flags, String> {
    Some(Flags::default().with(letters)?)
        .filter(|flags| !flags.is_global)
        .ok_or("only regexp_replace takes the flag g".into())
}

fn translated(pattern: &str, flags: Flags) -> Result<Translated, String> {
    translate(pattern, flags).map_err(|reason| refused(pattern, &reason))
}

fn matches(pattern: &str, flags: &str) -> Result<Function, String> {
    build(pattern, &translated(pattern, flags_for_one_match(flags)?)?.pattern, MatchKind::LeftmostFirst).map(test)
}

/// Finds the match that PostgreSQL does: of those that start earliest, the longest. The engine's own choice is the
/// first alternative that fits, so `a|ab` would stop after `a`.
struct Finder {
    earliest: Regex,
    longest: Option<Regex>,
}

/// Where the match and its first nine groups start and end.
struct Found([Option<NonMaxUsize>; 20]);

impl Found {
    fn span(&self, group: usize) -> Option<std::ops::Range<usize>> {
        let [start, end] = self.0.as_chunks().0.get(group)?;
        Some(start.as_ref()?.get()..end.as_ref()?.get())
    }

    fn value<'a>(&self, group: usize, text: &'a str) -> Value<'a> {
        self.span(group).map_or(Value::Null, |span| Value::Text(&text[span]))
    }
}

impl Finder {
    fn new(pattern: &str, flags: Flags) -> Result<Finder, String> {
        let Translated { pattern: translated, is_lazy, is_greedy } = translated(pattern, flags)?;
        if is_lazy && is_greedy {
            return Err(refused(
                pattern,
                "a lazy quantifier cannot be mixed with a greedy one or with |: try [^x]* for .*?",
            ));
        }
        let longest = is_greedy.then(|| build(pattern, &translated, MatchKind::All)).transpose()?;
        Ok(Finder { earliest: build(pattern, &translated, MatchKind::LeftmostFirst)?, longest })
    }

    fn groups(&self) -> usize {
        self.earliest.captures_len() - 1
    }

    fn find(&self, text: &str, from: usize) -> Option<Found> {
        let mut found = Found([None; 20]);
        let slots = &mut found.0[..2 * (self.groups().min(9) + 1)];
        let input = Input::new(text).range(from..);
        match &self.longest {
            Some(longest) => {
                let start = self.earliest.search(&input)?.start();
                longest.search_slots(&input.range(start..).anchored(Anchored::Yes), slots)
            }
            None => self.earliest.search_slots(&input, slots),
        }?;
        Some(found)
    }

    fn all<'f>(&'f self, text: &'f str, from: usize) -> impl Iterator<Item = Found> + 'f {
        let mut from = Some(from);
        std::iter::from_fn(move || {
            let found = self.find(text, from?)?;
            let span = found.span(0)?;
            let step = if span.is_empty() { text[span.end..].chars().next().map(char::len_utf8) } else { Some(0) };
            from = step.map(|step| span.end + step);
            Some(found)
        })
    }
}

fn first_group(settings: &[&str]) -> Result<Function, String> {
    let finder = Finder::new(settings[0], Flags::default())?;
    Ok(function(move |v, _| {
        Ok(finder.find(v[0].text(), 0).map_or(Value::Null, |found| found.value(finder.groups().min(1), v[0].text())))
    }))
}

fn nth_match(pattern: &str, flags: &str) -> Result<Function, String> {
    let finder = Finder::new(pattern, flags_for_one_match(flags)?)?;
    Ok(function(move |v, _| {
        let number = |at: usize, default: i64| v.get(at).map_or(default, Value::integer);
        let (start @ 1.., place @ 1.., group @ 0..=9) = (number(2, 1), number(3, 1), number(5, 0)) else {
            return Err("regexp_substr() takes a start and a match number from 1, and a group from 0 to 9".into());
        };
        let text = v[0].text();
        let from = text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(start as usize - 1);
        let found = from.and_then(|from| finder.all(text, from).nth(place as usize - 1));
        let group = if (finder.groups(), group) == (0, 1) { 0 } else { group as usize };
        Ok(found.map_or(Value::Null, |found| found.value(group, text)))
    }))
}

fn replace(pattern: &str, flags: &str) -> Result<Function, String> {
    let flags = Flags::default().with(flags)?;
    let finder = Finder::new(pattern, flags)?;
    Ok(function(move |v, context| {
        let (text, mut copied) = (v[0].text(), 0);
        let mut built = Builder::new(text.len(), context);
        for found in finder.all(text, 0).take(if flags.is_global { usize::MAX } else { 1 }) {
            let span = found.span(0).unwrap_or_default();
            built.push(&text[copied..span.start])?;
            expand(v[2].text(), &found, text, &mut built)?;
            copied = span.end;
        }
        built.push(&text[copied..])?;
        built.finish()
    }))
}

/// `\1` to `\9` are the groups, `\&` is the match and `\\` a backslash.
fn expand(mut replacement: &str, found: &Found, text: &str, built: &mut Builder) -> Result<(), String> {
    let group = |number: u8| found.span(number.into()).map_or("", |span| &text[span]);
    while let Some((before, after)) = replacement.split_once('\\') {
        let (inserted, used) = match after.bytes().next() {
            Some(digit @ b'1'..=b'9') => (group(digit - b'0'), 1),
            Some(b'&') => (group(0), 1),
            next => ("\\", usize::from(next == Some(b'\\'))),
        };
        built.push(before)?;
        built.push(inserted)?;
        replacement = &after[used..];
    }
    built.push(replacement)
}
