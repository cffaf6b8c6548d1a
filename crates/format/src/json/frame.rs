//! Finds where each record starts and ends, without parsing it.

use dayend_port::MAX_RECORD_BYTES;
use dayend_record::{Fault, Result, names, quote};

use crate::text::{Window, count_breaks, too_long};

#[derive(Clone, PartialEq)]
pub(super) enum Framing {
    Lines,
    /// Values one after another, over any number of lines.
    Sequence,
    /// The items of the array that these keys lead to.
    Array(Vec<String>),
}

/// A record at the start of the window.
pub(super) struct Frame {
    /// Of the value alone.
    pub value: usize,
    /// With the line ending or the comma after it.
    pub length: usize,
    pub breaks: u64,
}

/// Follows brackets and strings to the end of one value, over any number of pieces.
#[derive(Default)]
struct ValueEnd {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl ValueEnd {
    fn find(&mut self, text: &[u8]) -> Option<usize> {
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.in_string => self.is_escaped = true,
                b'"' if self.in_string && self.depth == 0 => return Some(at + 1),
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth == 1 => return Some(at + 1),
                b'}' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n' if self.depth == 0 => return Some(at),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Passes white space, and gives the byte after it.
pub(super) fn skip_space(window: &mut Window) -> Result<Option<u8>> {
    loop {
        let spaces = window.text().iter().take_while(|byte| is_space(byte)).count();
        if spaces > 0 {
            window.skip(spaces);
        }
        match window.text().first() {
            None if !window.ended() => window.extend()?,
            next => return Ok(next.copied()),
        }
    }
}

fn truncated(line: u64) -> Fault {
    Fault::failed(format!("line {line}: the file ends before the JSON document does"))
        .hint("it was probably cut short: fetch it again")
}

fn unexpected(window: &Window, at: usize, expected: &str) -> Fault {
    let (before, rest) = window.text().split_at(at);
    let line = window.line() + count_breaks(before);
    match String::from_utf8_lossy(&rest[..rest.len().min(20)]).lines().next() {
        Some(found) => Fault::failed(format!("line {line}: expected {expected}, found {}", quote(found))),
        None => truncated(line),
    }
}

fn expect(window: &mut Window, byte: u8, expected: &str) -> Result<()> {
    if skip_space(window)? != Some(byte) {
        return Err(unexpected(window, 0, expected));
    }
    window.skip(1);
    Ok(())
}

/// The length of the value that the window starts with.
fn value_length(window: &mut Window) -> Result<usize> {
    let (mut end, mut seen) = (ValueEnd::default(), 0);
    loop {
        let found = end.find(&window.text()[seen..]).map(|length| seen + length);
        seen = window.text().len();
        match found {
            _ if found.unwrap_or(seen) > MAX_RECORD_BYTES => {
                let hint = format!("if it holds the records, set `{}.records` to their key", window.input.key);
                return Err(too_long(window.line()).hint(hint));
            }
            Some(0) => return Err(unexpected(window, 0, "a JSON value")),
            Some(length) => return Ok(length),
            None if window.ended() => return Err(truncated(window.line())),
            None => window.extend()?,
        }
    }
}

/// Passes a value of any size.
fn skip_value(window: &mut Window) -> Result<()> {
    skip_space(window)?;
    let mut end = ValueEnd::default();
    loop {
        let found = end.find(window.text());
        window.skip(found.unwrap_or(window.text().len()));
        match found {
            Some(_) => return Ok(()),
            None if window.ended() => return Err(truncated(window.line())),
            None => window.extend()?,
        }
    }
}

/// Passes an object's next key and its colon, or else its closing brace.
fn next_key(window: &mut Window) -> Result<Option<String>> {
    if skip_space(window)? == Some(b',') {
        window.skip(1);
    }
    if skip_space(window)? == Some(b'}') {
        window.skip(1);
        return Ok(None);
    }
    let length = value_length(window)?;
    let key = serde_json::from_slice(&window.text()[..length]).map_err(|_| unexpected(window, 0, "a key"))?;
    window.skip(length);
    expect(window, b':', "a colon")?;
    Ok(Some(key))
}

/// Goes from the start of the document to just inside the array at `path`.
pub(super) fn enter_array(window: &mut Window, path: &[String]) -> Result<()> {
    let option = format!("`{}.records`", window.input.key);
    for wanted in path {
        expect(window, b'{', &format!("an object with the key `{wanted}` that {option} names"))?;
        let mut others = Vec::new();
        loop {
            match next_key(window)? {
                Some(key) if names::fold(&key) == names::fold(wanted) => break,
                Some(key) if others.len() < 100 => others.push(key),
                Some(_) => {}
                None => {
                    let message =
                        format!("line {}: the object lacks the key `{wanted}` that {option} names", window.line());
                    return Err(Fault::failed(message).hint(names::suggest(
                        wanted,
                        "keys",
                        others.iter().map(String::as_str),
                    )));
                }
            }
            skip_value(window)?;
        }
    }
    expect(window, b'[', &format!("an array where {option} leads"))
}

/// Goes from the array's closing bracket to the end, so that a cut or doubled document is noticed.
fn leave_array(window: &mut Window, path: &[String]) -> Result<()> {
    window.skip(1);
    for entered in path.iter().rev() {
        while let Some(key) = next_key(window)? {
            if names::fold(&key) == names::fold(entered) {
                return Err(Fault::failed(format!("line {}: the key {} occurs twice", window.line(), quote(&key))));
            }
            skip_value(window)?;
        }
    }
    skip_space(window)?.map_or(Ok(()), |_| Err(unexpected(window, 0, "the end of the file after the JSON document")))
}

/// The index of the first byte from `from` on that is not white space.
pub(super) fn find_content(window: &mut Window, from: usize) -> Result<Option<usize>> {
    loop {
        match window.text()[from..].iter().position(|byte| !is_space(byte)) {
            Some(spaces) => return Ok(Some(from + spaces)),
            None if window.ended() => return Ok(None),
            None if window.text().len() > 2 * MAX_RECORD_BYTES => return Err(too_long(window.line())),
            None => window.extend()?,
        }
    }
}

impl Framing {
    /// Brings the next record to the start of the window. Not to be called again after `None`.
    pub fn next(&self, window: &mut Window) -> Result<Option<Frame>> {
        let (value, length) = match self {
            Framing::Lines => loop {
                let Some((value, length)) = window.find_line()? else { return Ok(None) };
                if !window.text()[..value].iter().all(is_space) {
                    return Ok(Some(Frame { value, length, breaks: u64::from(length > value) }));
                }
                window.skip(length);
            },
            Framing::Sequence if skip_space(window)?.is_none() => return Ok(None),
            Framing::Sequence => value_length(window).map(|value| (value, value))?,
            Framing::Array(path) if skip_space(window)? == Some(b']') => {
                return leave_array(window, path).map(|()| None);
            }
            Framing::Array(_) => {
                let value = value_length(window)?;
                match find_content(window, value)?.map(|at| (at, window.text()[at])) {
                    Some((at, b',')) => (value, at + 1),
                    Some((_, b']')) | None => (value, value),
                    Some((at, _)) => return Err(unexpected(window, at, "a comma or the array's closing bracket")),
                }
            }
        };
        Ok(Some(Frame { value, length, breaks: count_breaks(&window.text()[..length]) }))
    }
}
