//! Text to [`Syntax`]. Nothing outside this module knows sqlparser.

mod keywords;
mod lower;

use std::thread;

use dayend_record::{Fault, Result};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::syntax::Syntax;

const MOST_BYTES: usize = 64 << 10;
/// Brackets, calls and CASEs inside one another.
const MOST_NESTING: usize = 64;
/// Of the finished tree, in which each operator of `a + b + c` is a level.
const MOST_DEPTH: usize = 250;
/// sqlparser's frames are large, and it builds and drops a chain of operators to any depth before we can refuse it.
/// Only the pages that it touches take memory.
const PARSER_STACK_BYTES: usize = 64 << 20;

pub fn parse(text: &str) -> Result<Syntax> {
    if text.len() > MOST_BYTES {
        return Err(Fault::definition(format!(
            "the expression has {} bytes, and the limit is {MOST_BYTES}",
            text.len()
        ))
        .hint("keep long lists of values in a lookup"));
    }
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, || parse_here(text))?;
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn parse_here(text: &str) -> Result<Syntax> {
    let dialect = PostgreSqlDialect {};
    let mut tokens = Tokenizer::new(&dialect, text)
        .tokenize_with_location()
        .map_err(|error| unreadable(text, &error.to_string()))?;
    refuse_lost_quotes(&tokens)?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if tokens.is_empty() {
        return Err(Fault::definition("expected an expression, found nothing").hint(yaml_hint("")));
    }
    keywords::demote(&mut tokens)?;
    // A level of nesting costs the parser a few levels of its own.
    let mut parser = Parser::new(&dialect).with_recursion_limit(MOST_NESTING * 4).with_tokens_with_locations(tokens);
    let parsed = parser.parse_expr().and_then(|parsed| match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(parsed),
        extra => parser.expected("an operator or the end", extra),
    });
    match parsed {
        Ok(parsed) => lower::lower(&parsed, 0),
        Err(ParserError::RecursionLimitExceeded) => Err(too_deep()),
        Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
            Err(unreadable(text, &message))
        }
    }
}

/// `2027-01-31` is a valid subtraction and `007` a valid number, but both are text that lost its quotes.
fn refuse_lost_quotes(tokens: &[TokenWithSpan]) -> Result<()> {
    let tokens: Vec<&Token> = tokens.iter().map(|token| &token.token).collect();
    if let [Token::Number(digits, _)] = tokens[..]
        && matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
    {
        return Err(
            Fault::definition(format!("the number {digits} would lose its leading zeros")).hint(yaml_hint(digits))
        );
    }
    for window in tokens.windows(5) {
        if let [Token::Number(year, _), Token::Minus, Token::Number(month, _), Token::Minus, Token::Number(day, _)] =
            window
            && (year.len(), month.len(), day.len()) == (4, 2, 2)
        {
            return Err(Fault::definition(format!("{year}-{month}-{day} without quotes is a subtraction"))
                .hint(format!("write date '{year}-{month}-{day}'")));
        }
    }
    Ok(())
}

fn too_deep() -> Fault {
    Fault::definition(format!(
        "the expression is too deep: the limits are {MOST_NESTING} levels of nesting and {MOST_DEPTH} \
         operators in a chain"
    ))
    .hint("compute a part of it in an earlier map entry")
}

pub fn yaml_hint(text: &str) -> String {
    format!("if you mean the text, write \"'{text}'\": YAML strips one pair of quotes, and SQL needs its own")
}

fn unreadable(text: &str, message: &str) -> Fault {
    let message = message
        .replacen("Expected: ", "expected ", 1)
        .replace("found: EOF", "found the end")
        .replace("found: ", "found ")
        .replace(" at Line: 1, Column: ", " at character ")
        .replace(" at Line: ", " at line ")
        .replace(", Column: ", ", character ");
    let fault = Fault::definition(format!("cannot read the expression: {message}"));
    let has_word =
        |word: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|w| w.eq_ignore_ascii_case(word));
    let reserved = ["case", "not", "from"].into_iter().find(|word| has_word(word));
    if text.contains("${") {
        fault.hint("this is already an expression: leave out the ${ }, as in params.region")
    } else if has_word("select") {
        fault.hint("an expression cannot hold a query: use a lookup")
    } else if !text.contains(['\'', '"', '(', '=', '<', '>', '+', '*', '|']) && reserved.is_none() {
        fault.hint(format!("{}. A field name with spaces takes underscores instead", yaml_hint(text.trim())))
    } else if let Some(word) = reserved {
        fault.hint(format!("if `{word}` is a field here, write it in double quotes: \"{word}\""))
    } else {
        fault
    }
}
