//! PostgreSQL's regular expressions in the syntax of the regex engine. What cannot mean the same is refused.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub ignores_case: bool,
    /// `^` and `$` match at each line, and nothing matches a newline unless it names one.
    pub by_line: bool,
    pub is_global: bool,
}

impl Flags {
    pub fn with(self, letters: &str) -> Result<Flags, String> {
        letters.chars().try_fold(self, |flags, letter| match letter {
            'i' | 'c' => Ok(Flags { ignores_case: letter == 'i', ..flags }),
            'n' | 'm' | 's' => Ok(Flags { by_line: letter != 's', ..flags }),
            'g' => Ok(Flags { is_global: true, ..flags }),
            _ => Err(format!("expected the flags i, c, n, m, s or g, found {letter:?}")),
        })
    }
}

#[derive(Default)]
pub struct Translated {
    pub pattern: String,
    /// Has a quantifier such as `*?`.
    pub is_lazy: bool,
    /// Has `|` or a quantifier such as `*`, which make PostgreSQL look for the longest match.
    pub is_greedy: bool,
}

type Rest<'p> = Peekable<Chars<'p>>;

pub fn translate(mut pattern: &str, mut flags: Flags) -> Result<Translated, String> {
    if let Some((letters, after)) = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'))
        && !letters.is_empty()
        && letters.bytes().all(|letter| letter.is_ascii_lowercase())
    {
        (pattern, flags) = (after, flags.with(letters)?);
    }
    let mut out = Translated::default();
    out.pattern.push_str(if flags.by_line { "(?m)" } else { "(?s)" });
    out.pattern.push_str(if flags.ignores_case { "(?i)" } else { "" });
    let (mut rest, mut can_repeat) = (pattern.chars().peekable(), false);
    while let Some(character) = rest.next() {
        can_repeat = match character {
            '*' | '+' | '?' | '{' if character != '{' || rest.peek().is_some_and(char::is_ascii_digit) => {
                if !can_repeat {
                    return Err(format!("{character} has nothing to repeat: write \\{character} for the character"));
                }
                quantifier(character, &mut rest, &mut out)?;
                false
            }
            '\\' => escape(&mut rest, &mut out.pattern)?,
            '[' => {
                bracket(&mut rest, flags, &mut out.pattern)?;
                true
            }
            '(' if rest.next_if_eq(&'?').is_some() => {
                rest.next_if_eq(&':').ok_or("look-ahead, look-behind and other (? groups are not supported")?;
                out.pattern.push_str("(?:");
                false
            }
            '(' | ')' | '|' | '^' | '$' | '.' => {
                out.is_greedy |= character == '|';
                out.pattern.push(character);
                matches!(character, ')' | '.')
            }
            _ => {
                push_literal(character, &mut out.pattern);
                true
            }
        };
    }
    Ok(out)
}

pub fn push_literal(character: char, out: &mut String) {
    if character.is_ascii_punctuation() {
        out.push_str(&format!("\\x{:02X}", character as u32));
    } else {
        out.push(character);
    }
}

fn quantifier(first: char, rest: &mut Rest, out: &mut Translated) -> Result<(), String> {
    let mut written = String::from(first);
    if first == '{' {
        written.extend(std::iter::from_fn(|| rest.next_if(|&c| c.is_ascii_digit() || c == ',')));
        written.push(rest.next_if_eq(&'}').ok_or("expected a count such as {3} or {2,5}")?);
    }
    let is_fixed = first == '{' && !written.contains(',');
    let lazy = rest.next_if_eq(&'?');
    out.is_lazy |= !is_fixed && lazy.is_some();
    out.is_greedy |= !is_fixed && lazy.is_none();
    out.pattern.extend(written.chars().chain(lazy));
    Ok(())
}

/// Says whether it stands for a character, rather than for a place between two.
fn escape(rest: &mut Rest, out: &mut String) -> Result<bool, String> {
    let letter = rest.next().ok_or("it ends with a backslash")?;
    match letter {
        'd' => out.push_str("[0-9]"),
        'D' => out.push_str("[^0-9]"),
        's' | 'S' | 'w' | 'W' | 'n' | 'r' | 't' | 'f' | 'v' | 'a' | 'A' | 'u' | 'U' => out.extend(['\\', letter]),
        'x' => {
            let digits: String = std::iter::from_fn(|| rest.next_if(char::is_ascii_hexdigit)).collect();
            out.push_str(&format!("\\x{{{digits}}}"));
        }
        'y' => out.push_str("\\b"),
        'Y' => out.push_str("\\B"),
        'm' => out.push_str("\\b{start}"),
        'M' => out.push_str("\\b{end}"),
        'Z' => out.push_str("\\z"),
        'b' | 'B' => {
            return Err(format!("\\{letter} is not about words in PostgreSQL: \\y is a word's edge, and \\Y is not"));
        }
        '1'..='9' => return Err("back references are not supported".into()),
        _ if letter.is_ascii_alphanumeric() => return Err(format!("\\{letter} is not supported")),
        _ => push_literal(letter, out),
    }
    Ok(!"yYmMAZ".contains(letter))
}

fn bracket(rest: &mut Rest, flags: Flags, out: &mut String) -> Result<(), String> {
    out.push('[');
    let is_negated = rest.next_if_eq(&'^').is_some();
    out.push_str(if is_negated { "^" } else { "" });
    let start = out.len();
    loop {
        let is_first = out.len() == start;
        match rest.next().ok_or("a [ has no closing ]")? {
            ']' if !is_first => break,
            '-' if !is_first && rest.peek() != Some(&']') && !out.ends_with('-') => {
                let is_class =
                    |text: &str| text.ends_with(']') || ["\\s", "\\S", "\\w", "\\W"].iter().any(|c| text.ends_with(c));
                if is_class(out) || rest.peek() == Some(&'[') {
                    return Err("a range cannot start or end with a class: put the - last in the brackets".into());
                }
                out.push('-');
            }
            '[' if rest.next_if_eq(&':').is_some() => {
                let name: String = rest.by_ref().take_while(|&c| c != ']').collect();
                out.push_str(class(&name).ok_or_else(|| format!("[:{name}] is not a supported class"))?);
            }
            '[' if matches!(rest.peek(), Some('.' | '=')) => return Err("[. .] and [= =] are not supported".into()),
            '\\' => _ = escape(rest, out)?,
            character => push_literal(character, out),
        }
    }
    out.push_str(if is_negated && flags.by_line { "\\n]" } else { "]" });
    Ok(())
}

fn class(name: &str) -> Option<&'static str> {
    Some(match name.strip_suffix(':')? {
        "alpha" => r"[\p{Alphabetic}]",
        "alnum" => r"[\p{Alphabetic}0-9]",
        "upper" => r"[\p{Uppercase}]",
        "lower" => r"[\p{Lowercase}]",
        "digit" => "[0-9]",
        "xdigit" => "[0-9A-Fa-f]",
        "word" => r"[\w]",
        "space" => r"[\s]",
        "blank" => r"[ \t]",
        "punct" => r"[\p{Punctuation}\p{Symbol}]",
        "cntrl" => r"[\p{Control}]",
        "print" => r"[^\p{Control}]",
        "graph" => r"[^\p{Control}\s]",
        "ascii" => r"[\x00-\x7F]",
        _ => return None,
    })
}
