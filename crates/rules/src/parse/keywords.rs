//! Lets fields be called `date`, `end`, `order` or `user`: where a value is due, a word is a name unless it must be
//! more.

use dayend_record::Result;
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{MOST_NESTING, too_deep};

/// Turns the keywords that are names into plain words, and refuses deep nesting on the way.
pub fn demote(tokens: &mut [TokenWithSpan]) -> Result<()> {
    let (mut value_due, mut nesting) = (true, 0usize);
    for index in 0..tokens.len() {
        let token = |offset: isize| index.checked_add_signed(offset).and_then(|at| tokens.get(at)).map(|t| &t.token);
        let word = |offset| if let Some(Token::Word(word)) = token(offset) { word.keyword } else { NoKeyword };
        let opens = |function: Keyword| token(-1) == Some(&Token::LParen) && word(-2) == function;
        let mut is_name = false;
        value_due = match &tokens[index].token {
            Token::Word(_) if token(-1) == Some(&Token::Period) => {
                is_name = true;
                false
            }
            Token::Word(_) if value_due => match (word(0), token(1)) {
                (NOT | CASE | FROM, _) => true,
                (WHEN, _) if word(-1) == CASE => true,
                (WHERE, _) if opens(FILTER) => true,
                (BOTH | LEADING | TRAILING, _) if opens(TRIM) => true,
                (DISTINCT, Some(Token::Word(_))) if token(-1) == Some(&Token::LParen) => true,
                (TRUE | FALSE | NULL, _) | (_, Some(Token::SingleQuotedString(_))) => false,
                (CAST | TRIM | SUBSTRING | EXTRACT | POSITION, Some(Token::LParen)) => false,
                (TIMESTAMP | TIME, _) if matches!(word(1), WITH | WITHOUT) => false,
                _ => {
                    is_name = true;
                    false
                }
            },
            Token::Word(_) => match word(0) {
                AND | OR | WHEN | THEN | ELSE | LIKE | ILIKE | ESCAPE | BETWEEN | IN | FROM | FOR => true,
                ZONE => word(-2) == AT,
                _ => false,
            },
            Token::RParen | Token::RBracket | Token::DoubleColon | Token::Number(..) => false,
            Token::SingleQuotedString(_) | Token::EscapedStringLiteral(_) | Token::UnicodeStringLiteral(_) => false,
            Token::DollarQuotedString(_) => false,
            _ => true,
        };
        match &mut tokens[index].token {
            Token::Word(word) if is_name => word.keyword = NoKeyword,
            Token::Word(word) if word.keyword == CASE => nesting += 1,
            Token::Word(word) if word.keyword == END => nesting = nesting.saturating_sub(1),
            Token::LParen | Token::LBracket => nesting += 1,
            Token::RParen | Token::RBracket => nesting = nesting.saturating_sub(1),
            _ => {}
        }
        if nesting > MOST_NESTING {
            return Err(too_deep());
        }
    }
    Ok(())
}
