//! Data description entries: a level, a name and clauses.

use dayend_record::{Decimal, quote};

use super::Place;
use super::lex::{self, Stop, Token};

#[derive(Clone, Debug)]
pub struct Entry {
    pub place: Place,
    pub level: u8,
    /// In snake case. `None` for FILLER.
    pub name: Option<String>,
    pub redefines: Option<String>,
    pub picture: Option<String>,
    pub usage: Option<Usage>,
    pub sign: Option<SignClause>,
    pub occurs: Option<Occurs>,
    pub value: Option<Literal>,
    pub synchronized: bool,
    pub justified: bool,
    pub blank_when_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Display,
    National,
    Binary,
    Native,
    /// COMP-X: binary in as few bytes as will do.
    Compact,
    Packed,
    /// COMP-6: packed with no sign.
    PackedDigits,
    Float(usize),
    /// Indexes and pointers.
    Address(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SignClause {
    pub leading: bool,
    pub separate: bool,
}

#[derive(Clone, Debug)]
pub struct Occurs {
    pub least: usize,
    pub most: usize,
    /// The name after DEPENDING ON and its qualifiers; empty for a table of one size.
    pub counter: Vec<String>,
}

/// What a VALUE clause gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Text(String),
    Number(Decimal),
    Bytes(Vec<u8>),
    /// `ALL '*'`, SPACES, ZEROS and QUOTES.
    All(String),
    /// LOW-VALUES and HIGH-VALUES.
    AllBytes(Vec<u8>),
}

const CLAUSES: [&str; 22] = [
    "REDEFINES",
    "PIC",
    "PICTURE",
    "USAGE",
    "GROUP-USAGE",
    "SIGN",
    "LEADING",
    "TRAILING",
    "OCCURS",
    "VALUE",
    "VALUES",
    "SYNC",
    "SYNCHRONIZED",
    "JUST",
    "JUSTIFIED",
    "BLANK",
    "IS",
    "EXTERNAL",
    "GLOBAL",
    "VOLATILE",
    "ASCENDING",
    "DESCENDING",
];
const UNSUPPORTED: [&str; 9] =
    ["DISPLAY-1", "UTF-8", "DYNAMIC", "UNBOUNDED", "OBJECT", "TYPEDEF", "REPLACE", "EXEC", "BYTE-LENGTH"];

fn usage(word: &str) -> Option<Usage> {
    Some(match word.replacen("COMPUTATIONAL", "COMP", 1).as_str() {
        "DISPLAY" => Usage::Display,
        "NATIONAL" => Usage::National,
        "BINARY" | "COMP" | "COMP-0" | "COMP-4" => Usage::Binary,
        "COMP-5" => Usage::Native,
        "COMP-X" => Usage::Compact,
        "COMP-3" | "PACKED-DECIMAL" => Usage::Packed,
        "COMP-6" => Usage::PackedDigits,
        "COMP-1" => Usage::Float(4),
        "COMP-2" => Usage::Float(8),
        "INDEX" | "POINTER" | "POINTER-32" | "FUNCTION-POINTER" => Usage::Address(4),
        "PROCEDURE-POINTER" => Usage::Address(8),
        _ => return None,
    })
}

/// The entries that take up room. Levels 66, 78 and 88 only give further names to what those hold.
pub fn parse(words: &[Token]) -> Result<Vec<Entry>, Stop> {
    let mut entries = Vec::new();
    for sentence in words.split(Token::is_full_stop) {
        let Some((first, rest)) = sentence.split_first() else { continue };
        let mut parser = Parser { rest, last: first };
        match first.text.parse::<u8>().ok().filter(|_| first.text.len() <= 2) {
            Some(level @ (1..=49 | 77)) => entries.push(parser.entry(level)?),
            Some(66) => parser.renames()?,
            Some(78 | 88) => parser.condition()?,
            _ => return Err(unexpected(first, "a level number from 01 to 49, 66, 77 or 88")),
        }
    }
    Ok(entries)
}

fn unexpected(found: &Token, expected: &str) -> Stop {
    if UNSUPPORTED.contains(&&*found.text) {
        let hint = "describe the same bytes in another way, such as with PIC X";
        return found.stop(format!("{} is not supported", found.text), hint);
    }
    let hint = match found.text.parse::<u8>() {
        Ok(_) => "if a new entry begins here, the one before it needs a full stop, before column 73 in fixed format",
        Err(_) => "check the spelling, and that a comment has * in column 7",
    };
    found.stop(format!("expected {expected}, found {}", quote(&found.text)), hint)
}

pub fn snake_case(name: &str) -> String {
    let words = name.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

fn is_name(word: &str) -> bool {
    let is_keyword = CLAUSES.contains(&word) || usage(word).is_some() || ["INDEXED", "DEPENDING"].contains(&word);
    word.contains(char::is_alphabetic) && !word.contains(['\'', '"', '.']) && !is_keyword
}

struct Parser<'p> {
    rest: &'p [Token],
    last: &'p Token,
}

impl<'p> Parser<'p> {
    fn next_if<T>(&mut self, read: impl Fn(&'p str) -> Option<T>) -> Option<T> {
        let (first, rest) = self.rest.split_first()?;
        let value = read(&first.text)?;
        (self.last, self.rest) = (first, rest);
        Some(value)
    }

    fn take(&mut self, words: &[&str]) -> bool {
        self.next_if(|word| words.contains(&word).then_some(())).is_some()
    }

    fn expect<T>(&mut self, expected: &str, read: impl Fn(&'p str) -> Option<T>) -> Result<T, Stop> {
        self.next_if(read).ok_or_else(|| match self.rest.first() {
            Some(found) => unexpected(found, expected),
            None => self.last.stop(format!("expected {expected} after {}", self.last.text), "complete the entry"),
        })
    }

    fn keyword(&mut self, words: &[&str]) -> Result<&'p str, Stop> {
        self.expect(words[0], |word| words.contains(&word).then_some(word))
    }

    fn end(&mut self) -> Result<(), Stop> {
        self.rest.first().map_or(Ok(()), |found| Err(unexpected(found, "a full stop")))
    }

    fn name(&mut self) -> Result<String, Stop> {
        self.expect("a name", |word| is_name(word).then(|| snake_case(word)))
    }

    /// A name and the groups that it is in, innermost first.
    fn qualified_name(&mut self) -> Result<Vec<String>, Stop> {
        let mut names = vec![self.name()?];
        while self.take(&["OF", "IN"]) {
            names.push(self.name()?);
        }
        Ok(names)
    }

    fn renames(&mut self) -> Result<(), Stop> {
        self.name()?;
        self.keyword(&["RENAMES"])?;
        self.qualified_name()?;
        if self.take(&["THRU", "THROUGH"]) {
            self.qualified_name()?;
        }
        self.end()
    }

    /// Read word by word, since a missing full stop would otherwise swallow the next item.
    fn condition(&mut self) -> Result<(), Stop> {
        const JOINING: [&str; 9] = ["IS", "ARE", "THRU", "THROUGH", "ALL", "WHEN", "SET", "TO", "FALSE"];
        self.name()?;
        self.keyword(&["VALUE", "VALUES"])?;
        let is_list = |word: &str| word.split(',').all(|part| part.is_empty() || literal(part).is_some());
        while self.take(&JOINING)
            || self.next_if(|word| (literal(word).is_some() || is_list(word)).then_some(())).is_some()
        {}
        self.end()
    }

    fn entry(&mut self, level: u8) -> Result<Entry, Stop> {
        let mut entry = Entry::new(self.last.place.clone(), level);
        entry.name = self.next_if(|word| is_name(word).then(|| snake_case(word))).filter(|name| name != "filler");
        while !self.rest.is_empty() {
            if self.clause(&mut entry)? {
                return Err(self.last.stop("the entry has the same clause twice", "is a full stop missing before it?"));
            }
        }
        Ok(entry)
    }

    /// Says whether the entry had this clause already.
    fn clause(&mut self, entry: &mut Entry) -> Result<bool, Stop> {
        if let Some(usage) = self.next_if(usage) {
            return Ok(entry.usage.replace(usage).is_some());
        }
        let word = self.expect("a clause such as PIC, or a full stop", |word| {
            (CLAUSES.contains(&word) || word == "INDEXED").then_some(word)
        })?;
        self.take(&["IS"]);
        match word {
            "REDEFINES" => return Ok(entry.redefines.replace(self.name()?).is_some()),
            "PIC" | "PICTURE" => return Ok(entry.picture.replace(self.expect("a picture", Some)?.into()).is_some()),
            "USAGE" | "GROUP-USAGE" => return Ok(entry.usage.replace(self.expect("a usage", usage)?).is_some()),
            "OCCURS" => return Ok(entry.occurs.replace(self.occurs()?).is_some()),
            "VALUE" | "VALUES" => return Ok(entry.value.replace(self.value()?).is_some()),
            "SIGN" | "LEADING" | "TRAILING" => {
                let side = if word == "SIGN" { self.keyword(&["LEADING", "TRAILING"])? } else { word };
                let sign = SignClause { leading: side == "LEADING", separate: self.take(&["SEPARATE"]) };
                self.take(&["CHARACTER"]);
                return Ok(entry.sign.replace(sign).is_some());
            }
            "SYNC" | "SYNCHRONIZED" => {
                self.take(&["LEFT", "RIGHT"]);
                entry.synchronized = true;
            }
            "JUST" | "JUSTIFIED" => {
                self.take(&["RIGHT"]);
                entry.justified = true;
            }
            "BLANK" => {
                self.take(&["WHEN"]);
                self.keyword(&["ZERO", "ZEROS", "ZEROES"])?;
                entry.blank_when_zero = true;
            }
            "ASCENDING" | "DESCENDING" | "INDEXED" => {
                while self.take(&["KEY", "IS", "BY"]) {}
                self.name()?;
                while self.next_if(|word| is_name(word).then_some(())).is_some() {}
            }
            _ => {}
        }
        Ok(false)
    }

    fn occurs(&mut self) -> Result<Occurs, Stop> {
        let count = |word: &str| word.parse::<u32>().ok().map(|count| count as usize);
        let first = self.expect("the number of occurrences", count)?;
        let second = if self.take(&["TO"]) { Some(self.expect("the most occurrences", count)?) } else { None };
        self.take(&["TIMES"]);
        let mut occurs = Occurs { least: first, most: second.unwrap_or(first), counter: Vec::new() };
        if self.take(&["DEPENDING"]) {
            self.take(&["ON"]);
            occurs.counter = self.qualified_name()?;
            occurs.least = second.map_or(0, |_| first);
        } else if second.is_some() {
            self.keyword(&["DEPENDING"])?;
        }
        if occurs.most == 0 || occurs.least > occurs.most {
            return Err(self.last.stop("the table has room for no occurrence", "correct the numbers after OCCURS"));
        }
        Ok(occurs)
    }

    fn value(&mut self) -> Result<Literal, Stop> {
        let all = self.take(&["ALL"]);
        Ok(match self.expect("a literal", literal)? {
            Literal::Text(text) if all => Literal::All(text),
            Literal::Bytes(bytes) if all => Literal::AllBytes(bytes),
            other => other,
        })
    }
}

fn literal(word: &str) -> Option<Literal> {
    let quoted_after = |prefix| word.strip_prefix(prefix).and_then(lex::unquote);
    Some(match word {
        "SPACE" | "SPACES" => Literal::All(" ".into()),
        "ZERO" | "ZEROS" | "ZEROES" => Literal::All("0".into()),
        "QUOTE" | "QUOTES" => Literal::All("\"".into()),
        "LOW-VALUE" | "LOW-VALUES" | "NULL" | "NULLS" => Literal::AllBytes(vec![0]),
        "HIGH-VALUE" | "HIGH-VALUES" => Literal::AllBytes(vec![0xFF]),
        _ => match (quoted_after("").or(quoted_after("N")), quoted_after("X").or(quoted_after("NX"))) {
            (Some(text), _) => Literal::Text(text),
            (_, Some(digits)) => Literal::Bytes(hex::decode(digits).ok()?),
            _ => Literal::Number(word.replace(',', ".").parse().ok()?),
        },
    })
}

impl Entry {
    pub fn new(place: Place, level: u8) -> Entry {
        Entry {
            place,
            level,
            name: None,
            redefines: None,
            picture: None,
            usage: None,
            sign: None,
            occurs: None,
            value: None,
            synchronized: false,
            justified: false,
            blank_when_zero: false,
        }
    }
}
