//! Columns, comments, continuations and words.

use std::sync::Arc;

use dayend_record::Fault;

use super::Place;
use crate::SourceFormat;

const INDICATOR_COLUMN: usize = 6;
const FIXED_CODE_WIDTH: usize = 65;
const MOST_COLUMNS: usize = 100_000;
const MOST_TOKENS: usize = 400_000;

/// A fault with its line, by which the readings of a text in different source formats are compared.
pub type Stop = (usize, Box<Fault>);

#[derive(Clone, Debug)]
pub struct Token {
    /// Upper case outside quotes. A full stop that ends an entry is `.` and not glued.
    pub text: String,
    /// No space stands before it, as with the parts of `:TAG:-NAME` and `X(5)`, which REPLACING sees singly.
    pub glued: bool,
    pub place: Place,
}

impl Token {
    pub fn is_full_stop(&self) -> bool {
        self.text == "." && !self.glued
    }

    pub fn stop(&self, message: impl AsRef<str>, hint: impl Into<String>) -> Stop {
        stop(&self.place, message, hint)
    }
}

fn stop(place: &Place, message: impl AsRef<str>, hint: impl Into<String>) -> Stop {
    (place.line, Box::new(place.fault(message, hint)))
}

/// Whether the sequence area of some line holds a level number and the start of a name.
pub fn has_code_in_sequence_area(text: &str) -> bool {
    lines(text).any(|line| {
        let area: String = line.iter().take(INDICATOR_COLUMN).collect();
        let mut words = area.split_whitespace();
        words.next().is_some_and(|level| level.len() <= 2 && level.parse::<u8>().is_ok())
            && words.next().is_some_and(|name| name.starts_with(char::is_alphabetic))
    })
}

fn lines(text: &str) -> impl Iterator<Item = Vec<char>> {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0', '\r', '\n']);
    text.lines().flat_map(|line| line.trim_end_matches('\r').split(['\r', '\u{85}'])).map(|line| {
        let mut columns = Vec::with_capacity(line.len());
        for character in line.chars() {
            match character {
                '\t' => columns.resize((columns.len() + 1).next_multiple_of(8), ' '),
                _ => columns.push(if character.is_whitespace() { ' ' } else { character }),
            }
        }
        columns
    })
}

pub fn tokens(file: &Arc<str>, text: &str, format: SourceFormat) -> Result<Vec<Token>, Stop> {
    let mut lexer = Lexer { tokens: Vec::new(), open_quote: None };
    for (index, line) in lines(text).enumerate().filter(|(_, line)| !line.is_empty()) {
        let place = Place { file: file.clone(), line: index + 1 };
        if line.len() > MOST_COLUMNS || lexer.tokens.len() > MOST_TOKENS {
            let message = format!("more than {MOST_COLUMNS} columns, or more than {MOST_TOKENS} words");
            return Err(stop(&place, message, "check that this is the copybook and not the data"));
        }
        let (indicator, mut code) = match format {
            SourceFormat::Free => (lexer.free_indicator(&line), line),
            _ => (
                line.get(INDICATOR_COLUMN).copied().unwrap_or(' '),
                line.get(INDICATOR_COLUMN + 1..).unwrap_or_default().to_vec(),
            ),
        };
        if format == SourceFormat::Fixed || code.len() < FIXED_CODE_WIDTH {
            code.resize(FIXED_CODE_WIDTH, ' ');
        }
        match indicator {
            '*' | '/' | 'D' | 'd' => {}
            ' ' if is_for_the_listing(&code) => {}
            ' ' => {
                lexer.refuse_open_literal()?;
                lexer.scan(&code, false, &place);
            }
            '-' => lexer.continue_with(&code, &place)?,
            other => {
                let message = format!("expected a space, * or - in column 7, found {other:?}");
                return Err(stop(&place, message, "in fixed format, code stands in columns 8 to 72"));
            }
        }
    }
    lexer.refuse_open_literal()?;
    Ok(lexer.tokens)
}

/// Blank lines, and those that only shape the compiler's listing.
fn is_for_the_listing(code: &[char]) -> bool {
    let line = code.iter().collect::<String>().to_uppercase();
    let line = line.trim().trim_end_matches('.');
    let is_title = line.strip_prefix("TITLE ").is_some_and(|title| title.trim_start().starts_with(['\'', '"']));
    let is_blank = code.iter().all(|&character| character == ' ');
    is_blank || is_title || line.starts_with(">>SOURCE") || ["EJECT", "SKIP1", "SKIP2", "SKIP3"].contains(&line)
}

struct Lexer {
    tokens: Vec<Token>,
    /// The quote that the last token still waits for.
    open_quote: Option<char>,
}

impl Lexer {
    /// Free-format copybooks often keep fixed format's comment lines.
    fn free_indicator(&self, line: &[char]) -> char {
        let wants_picture = self.tokens.last().is_some_and(|last| ["PIC", "PICTURE", "IS"].contains(&&*last.text));
        match line.iter().find(|&&character| character != ' ') {
            Some('*' | '/') if !wants_picture => '*',
            _ => ' ',
        }
    }

    fn refuse_open_literal(&self) -> Result<(), Stop> {
        match self.tokens.last().filter(|_| self.open_quote.is_some()) {
            Some(open) => {
                Err(open.stop("a literal has no closing quote", "close it, or put - in column 7 of the next line"))
            }
            None => Ok(()),
        }
    }

    fn continue_with(&mut self, code: &[char], place: &Place) -> Result<(), Stop> {
        let code = &code[code.iter().take_while(|&&character| character == ' ').count()..];
        match self.open_quote {
            Some(quote) if code.first() == Some(&quote) => self.scan(&code[1..], true, place),
            Some(_) => {
                return Err(stop(place, "expected a quote, to go on with the literal", "begin the line with one"));
            }
            None => {
                // A literal that ends in column 72 with the first half of a doubled quote goes on after two more.
                let doubled = matches!(code, [first @ ('\'' | '"'), second, ..] if first == second);
                self.scan(&code[usize::from(doubled)..], true, place);
            }
        }
        Ok(())
    }

    fn scan(&mut self, code: &[char], continued: bool, place: &Place) {
        let mut glued = continued && !self.tokens.is_empty();
        let mut in_word = glued;
        let mut index = 0;
        while let Some(&character) = code.get(index) {
            index += 1;
            let rest = &code[index..];
            if let Some(quote) = self.open_quote {
                self.push(character, true, true, place);
                self.open_quote = (character != quote).then_some(quote);
                continue;
            }
            let ends_word = matches!(rest, [] | [' ', ..] | ['=', '=', ..] | ['*', '>', ..]);
            match character {
                '*' if rest.first() == Some(&'>') && !glued => return,
                ' ' => (glued, in_word) = (false, false),
                ',' | ';' if ends_word => (glued, in_word) = (false, false),
                '.' if ends_word => {
                    self.push('.', false, false, place);
                    (glued, in_word) = (false, false);
                }
                '=' if rest.first() == Some(&'=') => {
                    self.tokens.push(Token { text: "==".into(), glued: false, place: place.clone() });
                    (glued, in_word, index) = (false, false, index + 1);
                }
                ':' | '(' | ')' => {
                    self.push(character, false, glued, place);
                    (glued, in_word) = (true, false);
                }
                _ => {
                    self.push(character.to_ascii_uppercase(), in_word, glued, place);
                    self.open_quote = matches!(character, '\'' | '"').then_some(character);
                    (glued, in_word) = (true, true);
                }
            }
        }
    }

    fn push(&mut self, character: char, in_word: bool, glued: bool, place: &Place) {
        match self.tokens.last_mut().filter(|_| in_word) {
            Some(last) => last.text.push(character),
            None => self.tokens.push(Token { text: character.into(), glued, place: place.clone() }),
        }
    }
}

/// Joins glued tokens into whole words.
pub fn words(tokens: &[Token]) -> Vec<Token> {
    let mut words: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        match words.last_mut().filter(|_| token.glued) {
            Some(last) => last.text.push_str(&token.text),
            None => words.push(token.clone()),
        }
    }
    words.retain(|word| !word.text.is_empty());
    words
}

/// The text inside a literal's quotes.
pub fn unquote(word: &str) -> Option<String> {
    let quote = word.chars().next().filter(|quote| matches!(quote, '\'' | '"'))?;
    let inside = word[1..].strip_suffix(quote)?;
    Some(inside.replace(&format!("{quote}{quote}"), &word[..1]))
}
