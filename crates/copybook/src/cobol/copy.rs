//! Finding a text's source format, and COPY with REPLACING.

use std::collections::HashMap;
use std::sync::Arc;

use dayend_record::Result;

use super::lex::{self, Stop, Token};
use super::{Place, entry};
use crate::{Load, SourceFormat};

const MOST_COPY_DEPTH: usize = 16;
const MOST_COPIES: usize = 1000;
/// Of all the text, with each member counted as often as it is copied.
const MOST_TEXT_BYTES: usize = 2 << 20;
const MOST_REPLACING_WORDS: usize = 500;
const EXTENSIONS: [&str; 6] = [".cpy", "", ".cbl", ".cob", ".copy", ".txt"];

/// The words of a copybook, with its members in place.
pub fn expand(path: &str, format: Option<SourceFormat>, side: &str, load: Load) -> Result<Vec<Token>> {
    let text = load(path).map_err(|fault| fault.under(&["path"]))?;
    let mut expander = Expander { format, side, load, loaded: HashMap::new(), open: Vec::new(), copies: 0, bytes: 0 };
    Ok(lex::words(&expander.file(path, &text)?))
}

struct Expander<'e> {
    format: Option<SourceFormat>,
    side: &'e str,
    load: Load<'e>,
    loaded: HashMap<String, Option<Arc<str>>>,
    open: Vec<String>,
    copies: usize,
    bytes: usize,
}

struct Replacement {
    /// LEADING or TRAILING, for a part of a word.
    part: Option<String>,
    from: Vec<Token>,
    to: Vec<Token>,
}

struct CopyStatement {
    member: String,
    library: Option<String>,
    replacements: Vec<Replacement>,
}

impl Expander<'_> {
    fn file(&mut self, path: &str, text: &str) -> Result<Vec<Token>> {
        let file: Arc<str> = path.into();
        self.spend(text.len(), &Place { file: file.clone(), line: 1 })?;
        let tokens = match self.format {
            Some(format) => lex::tokens(&file, text, format),
            None => tokens_in_any_format(&file, text, self.side),
        };
        let tokens = tokens.map_err(|(_, fault)| *fault)?;
        self.open.push(path.into());
        let mut expanded = Vec::with_capacity(tokens.len());
        let mut rest = &tokens[..];
        while let Some(token) = rest.first() {
            if starts_copy(rest) {
                let statement = copy_statement(&mut rest).map_err(|(_, fault)| *fault)?;
                expanded.extend(self.member(path, &statement, &token.place)?);
            } else {
                expanded.push(token.clone());
                rest = &rest[1..];
            }
        }
        self.open.pop();
        Ok(expanded)
    }

    fn spend(&mut self, bytes: usize, place: &Place) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MOST_TEXT_BYTES {
            let message = format!("the copybook and its members come to more than {} MiB", MOST_TEXT_BYTES >> 20);
            return Err(place.fault(message, "check that this is the copybook and not the data"));
        }
        Ok(())
    }

    fn member(&mut self, including: &str, statement: &CopyStatement, place: &Place) -> Result<Vec<Token>> {
        let name = &statement.member;
        self.copies += 1;
        if self.copies > MOST_COPIES || self.open.len() > MOST_COPY_DEPTH {
            let message = format!("more than {MOST_COPIES} COPY statements, or more than {MOST_COPY_DEPTH} deep");
            return Err(place.fault(message, "copy only the members that describe this file"));
        }
        let mut copies_itself = false;
        for path in member_paths(including, statement) {
            if self.open.contains(&path) {
                copies_itself = true;
                continue;
            }
            let text = self.loaded.entry(path.clone()).or_insert_with(|| (self.load)(&path).ok().map(Arc::from));
            if let Some(text) = text.clone() {
                let tokens = self.file(&path, &text)?;
                return self.replace(&tokens, &statement.replacements, place);
            }
        }
        Err(if copies_itself {
            place.fault(format!("the member {name} copies itself"), "remove this COPY")
        } else {
            place.fault(format!("cannot find the member {name}"), format!("put {name}.cpy beside {including}"))
        })
    }

    fn replace(&mut self, mut rest: &[Token], replacements: &[Replacement], place: &Place) -> Result<Vec<Token>> {
        let mut replaced = Vec::with_capacity(rest.len());
        while let Some(token) = rest.first() {
            let Some((taken, texts)) = replacements.iter().find_map(|replacement| replacement.apply(rest)) else {
                replaced.push(token.clone());
                rest = &rest[1..];
                continue;
            };
            self.spend(texts.iter().map(|(text, _)| text.len() + 1).sum(), place)?;
            replaced.extend(texts.into_iter().enumerate().map(|(index, (text, glued))| Token {
                text,
                glued: if index == 0 { token.glued } else { glued },
                place: token.place.clone(),
            }));
            rest = &rest[taken..];
        }
        Ok(replaced)
    }
}

impl Replacement {
    /// How many of the first tokens this replaces, and each new text with whether it is glued.
    fn apply(&self, tokens: &[Token]) -> Option<(usize, Vec<(String, bool)>)> {
        let (word, from) = (&tokens[0].text, &self.from[0].text);
        let to = self.to.first().map_or("", |token| &token.text);
        let word = match self.part.as_deref() {
            Some("LEADING") => format!("{to}{}", word.strip_prefix(from)?),
            Some(_) => format!("{}{to}", word.strip_suffix(from)?),
            None if !tokens.get(..self.from.len())?.iter().zip(&self.from).all(|(a, b)| a.text == b.text) => {
                return None;
            }
            // An empty word keeps what follows from being glued to what went before.
            None if self.to.is_empty() => String::new(),
            None => return Some((self.from.len(), self.to.iter().map(|to| (to.text.clone(), to.glued)).collect())),
        };
        Some((self.from.len(), vec![(word, false)]))
    }
}

fn member_paths(including: &str, statement: &CopyStatement) -> Vec<String> {
    let folder = &including[..including.rfind(['/', '\\']).map_or(0, |slash| slash + 1)];
    let cases = |text: &str| [text.to_string(), text.to_lowercase(), text.to_uppercase()];
    let libraries = statement.library.iter().flat_map(|library| cases(&format!("{library}/")));
    let mut paths = Vec::new();
    for library in libraries.chain([String::new()]) {
        for extension in EXTENSIONS.into_iter().flat_map(cases) {
            for path in cases(&statement.member).map(|name| format!("{folder}{library}{name}{extension}")) {
                if !paths.contains(&path) {
                    paths.push(path);
                }
            }
        }
    }
    paths
}

fn starts_copy(tokens: &[Token]) -> bool {
    matches!(tokens, [copy, member, ..] if copy.text == "COPY" && !copy.glued && !member.glued)
}

/// Takes a COPY statement, with its full stop, from the front of `rest`.
fn copy_statement(rest: &mut &[Token]) -> Result<CopyStatement, Stop> {
    let malformed = rest[0].stop(
        "cannot understand this COPY statement",
        format!(
            "expected `COPY NAME.` or `COPY NAME REPLACING ==OLD== BY ==NEW==.`, of up to {MOST_REPLACING_WORDS} words"
        ),
    );
    *rest = &rest[1..];
    let name = |rest: &mut &[Token]| {
        let word = lex::words(&operand(rest)?).pop()?.text;
        Some(lex::unquote(&word).unwrap_or(word))
    };
    let mut parse = || {
        let member = name(rest)?;
        let library = if take(rest, &["OF", "IN"]).is_some() { Some(name(rest)?) } else { None };
        take(rest, &["SUPPRESS"]);
        let (mut replacements, mut words) = (Vec::new(), 0);
        let replacing = take(rest, &["REPLACING"]).is_some();
        while replacing && rest.first().is_some_and(|token| !token.is_full_stop()) {
            let part = take(rest, &["LEADING", "TRAILING"]);
            let from = operand(rest).filter(|from| !from.is_empty())?;
            take(rest, &["BY"])?;
            let to = operand(rest)?;
            words += from.len() + to.len();
            if words > MOST_REPLACING_WORDS || part.is_some() && (from.len() > 1 || to.len() > 1) {
                return None;
            }
            replacements.push(Replacement { part, from, to });
        }
        (rest.is_empty() || take(rest, &["."]).is_some()).then_some(CopyStatement { member, library, replacements })
    };
    parse().ok_or(malformed)
}

fn take(rest: &mut &[Token], words: &[&str]) -> Option<String> {
    rest.first().filter(|token| words.contains(&&*token.text))?;
    rest.split_off_first().map(|token| token.text.clone())
}

/// Pseudo-text, or one word.
fn operand(rest: &mut &[Token]) -> Option<Vec<Token>> {
    let pseudo = take(rest, &["=="]).is_some();
    let length = match pseudo {
        true => rest.iter().position(|token| token.text == "==")?,
        false => 1 + rest.iter().skip(1).take_while(|token| token.glued).count(),
    };
    let operand = rest.get(..length)?.to_vec();
    *rest = &rest[length + usize::from(pseudo)..];
    Some(operand)
}

/// Reads the text in every source format. Those in which it is COBOL must agree. If there is none, the format that got
/// furthest is used, and either REPLACING makes sense of it or its fault is reported.
fn tokens_in_any_format(file: &Arc<str>, text: &str, side: &str) -> Result<Vec<Token>, Stop> {
    let formats: &[SourceFormat] = match lex::has_code_in_sequence_area(text) {
        true => &[SourceFormat::Free, SourceFormat::Fixed, SourceFormat::Variable],
        false => &[SourceFormat::Fixed, SourceFormat::Free, SourceFormat::Variable],
    };
    let mut valid: Option<Vec<Token>> = None;
    let mut furthest = (0, formats[0]);
    for &format in formats {
        match (lex::tokens(file, text, format).and_then(checked), &valid) {
            (Err((line, _)), _) if line > furthest.0 => furthest = (line, format),
            (Err(_), _) => {}
            (Ok(tokens), None) if format == SourceFormat::Free && formats[0] == format => return Ok(tokens),
            (Ok(tokens), _) if tokens.is_empty() => {}
            (Ok(tokens), None) => valid = Some(tokens),
            (Ok(tokens), Some(earlier)) => {
                let [ours, theirs] = [&tokens, earlier].map(|all| all.iter().filter(|token| !token.is_full_stop()));
                let same = ours.clone().zip(theirs.clone()).take_while(|(a, b)| a.text == b.text).count();
                if let Some(token) = ours.skip(same).chain(theirs.skip(same)).min_by_key(|token| token.place.line) {
                    return Err(token.stop(
                        "this line has text outside columns 8 to 72, which may be code or a remark",
                        format!(
                            "set {side}.source_format to fixed (it is a remark), or to free or variable (it is code)"
                        ),
                    ));
                }
            }
        }
    }
    valid.map_or_else(|| lex::tokens(file, text, furthest.1), Ok)
}

fn checked(tokens: Vec<Token>) -> Result<Vec<Token>, Stop> {
    let (mut own, mut rest) = (Vec::with_capacity(tokens.len()), &tokens[..]);
    while !rest.is_empty() {
        if starts_copy(rest) {
            copy_statement(&mut rest)?;
        } else {
            own.extend(rest.split_off_first().cloned());
        }
    }
    entry::parse(&lex::words(&own))?;
    Ok(tokens)
}
