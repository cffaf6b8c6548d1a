//! The one way into an XML document. It refuses a DOCTYPE, so no entity is ever defined and nothing is fetched.

use std::io::{self, BufRead, Read};

use dayend_port::MAX_RECORD_BYTES;
use dayend_record::{Fault, Result, names, quote};
use indexmap::IndexMap;
use quick_xml::Reader;
use quick_xml::events::Event;

use crate::node::MAX_DEPTH;
use crate::text::{Window, count_breaks, too_long};

/// Lets the parser read ahead in a window, which keeps the bytes until they are passed.
struct Feed {
    window: Window,
    parsed: usize,
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.parsed > MAX_RECORD_BYTES {
            return Err(too_long(self.window.line()).hint("check `read.xml.records`").into());
        }
        Ok(&self.window.peek(self.parsed + 1)?[self.parsed..])
    }

    fn consume(&mut self, length: usize) {
        self.parsed += length;
    }
}

impl Feed {
    /// A fault in the markup that starts at `at`.
    fn fault(&self, at: usize, message: impl std::fmt::Display) -> Fault {
        Fault::failed(format!("line {}: {message}", self.window.line() + count_breaks(&self.window.text()[..at])))
    }

    fn syntax_fault(&self, at: usize, error: quick_xml::Error) -> Fault {
        let text = &self.window.text()[at..self.parsed];
        match error {
            quick_xml::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref::<Fault>()) {
                Some(fault) => fault.clone(),
                None => Fault::failed(error.to_string()),
            },
            _ if self.window.ended() && self.parsed == self.window.text().len() && !text.ends_with(b">") => {
                self.truncated(at)
            }
            quick_xml::Error::Encoding(_) => self.fault(at, self.window.input.undecodable(text)),
            error => self.fault(at, format!("not well-formed XML: {error}")),
        }
    }

    fn truncated(&self, at: usize) -> Fault {
        self.fault(at, "the file ends before the XML document does").hint("it was probably cut short: fetch it again")
    }
}

pub(super) fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

/// Walks a document from record to record.
pub(super) struct Document {
    parser: Reader<Feed>,
    buffer: Vec<u8>,
    /// Local names, or `*` for any.
    path: Vec<String>,
    /// The open elements' names, each with a space after it.
    open: String,
    depth: usize,
    /// How many of the open elements lie on the path.
    on_path: usize,
    has_root: bool,
    /// The start tags of those that do.
    pub tags: Vec<String>,
    pub reached_parent: bool,
    /// How often each of the first few paths that lead to no record was seen.
    pub strays: IndexMap<String, usize>,
}

impl Document {
    /// `open` is empty at the start, and otherwise what [`open`](Self::open) gave after a record.
    pub fn new(window: Window, path: &[String], open: &str) -> Document {
        let has_root = window.here().records > 0;
        let mut parser = Reader::from_reader(Feed { window, parsed: 0 });
        // After a resume the parser has not seen the start tags, so end tags are matched here.
        parser.config_mut().check_end_names = false;
        parser.config_mut().allow_unmatched_ends = true;
        // A bare ampersand spoils its record only.
        parser.config_mut().allow_dangling_amp = true;
        let depth = open.matches(' ').count();
        Document {
            parser,
            buffer: Vec::new(),
            path: path.to_vec(),
            open: open.to_string(),
            depth,
            on_path: depth,
            has_root,
            tags: Vec::new(),
            reached_parent: false,
            strays: IndexMap::new(),
        }
    }

    pub fn window(&mut self) -> &mut Window {
        &mut self.parser.get_mut().window
    }

    pub fn open(&self) -> &str {
        &self.open
    }

    /// Brings the next record to the start of the window, and gives its length. The caller passes it.
    pub fn next_record(&mut self) -> Result<Option<usize>> {
        loop {
            let at = self.parser.get_ref().parsed;
            self.buffer.clear();
            let event = self.parser.read_event_into(&mut self.buffer);
            let feed = self.parser.get_mut();
            let event = event.map_err(|error| feed.syntax_fault(at, error))?;
            match &event {
                Event::DocType(_) => {
                    return Err(feed
                        .fault(
                            at,
                            "the document has a DOCTYPE, which is refused: it could define entities \
                        or name other files",
                        )
                        .hint("remove the DOCTYPE"));
                }
                Event::Eof if self.depth > 0 => return Err(feed.truncated(at)),
                Event::Eof => return Ok(None),
                Event::Start(_) | Event::Empty(_) if self.depth == 0 && self.has_root => {
                    return Err(feed.fault(at, "expected the end of the file, found a second root element"));
                }
                Event::Start(_) | Event::Empty(_) if self.depth >= MAX_DEPTH => {
                    return Err(feed.fault(at, format!("elements nest deeper than the limit of {MAX_DEPTH} levels")));
                }
                Event::Start(tag) | Event::Empty(tag) => {
                    let name = tag.name().into_inner();
                    self.open.extend([name, " "]);
                    let is_step = |step: &String| {
                        step == "*" || step == local(name) || names::fold(step) == names::fold(local(name))
                    };
                    if self.on_path == self.depth && self.path.get(self.depth).is_some_and(is_step) {
                        self.on_path += 1;
                        self.reached_parent |= self.on_path + 1 >= self.path.len();
                        if self.on_path < self.path.len() {
                            self.tags.push(format!("<{}>", &**tag));
                        }
                    } else if self.on_path < self.path.len() && self.strays.len() < 20 {
                        let path = self.open.split_whitespace().map(local).collect::<Vec<_>>().join("/");
                        *self.strays.entry(path).or_default() += 1;
                    }
                    (self.depth, self.has_root) = (self.depth + 1, true);
                }
                Event::End(tag) => {
                    let (expected, found) = (self.open.rsplit(' ').nth(1), tag.name().into_inner());
                    if expected != Some(found) {
                        let expected = expected.map_or("no end tag".to_string(), |name| format!("</{name}>"));
                        return Err(feed.fault(at, format!("expected {expected}, found </{found}>")));
                    }
                }
                Event::Text(_) | Event::CData(_) | Event::GeneralRef(_)
                    if self.depth == 0 && !event.trim().is_empty() =>
                {
                    return Err(feed.fault(at, format!("expected an XML element, found {}", quote(event.trim()))));
                }
                _ => {}
            }
            let is_in_record = self.on_path == self.path.len();
            if matches!(event, Event::End(_) | Event::Empty(_)) {
                self.open.pop();
                self.open.truncate(self.open.rfind(' ').map_or(0, |space| space + 1));
                self.depth -= 1;
                self.on_path = self.on_path.min(self.depth);
                self.tags.truncate(self.on_path);
            }
            if self.on_path < self.path.len() {
                let parsed = std::mem::take(&mut feed.parsed);
                if is_in_record {
                    return Ok(Some(parsed));
                }
                feed.window.skip(parsed);
            }
        }
    }
}
