//! From a child's bytes to a bounded, masked log.

use std::collections::VecDeque;

use crate::Secrets;

const LINE_BYTES: usize = 8 << 10;
const HEAD_BYTES: usize = 1 << 20;
const END_BYTES: usize = 256 << 10;
const OUTPUT_BYTES: usize = 64 << 10;
/// The least that a line counts for, since whoever keeps the log spends about this much on each.
const LEAST_LINE_COST: usize = 32;
const TAIL_LINES: usize = 10;
const TAIL_LINE_BYTES: usize = 400;

pub type Sink = Box<dyn Fn(&str) + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What is kept of a child's words beside the log.
#[derive(Default)]
pub struct Heard {
    pub output: String,
    pub is_whole: bool,
    pub tail: Vec<String>,
}

pub struct Transcript {
    secrets: Secrets,
    sink: Sink,
    /// The start of the line that each stream is in the middle of.
    open_lines: [Vec<u8>; 2],
    /// All of standard output, until it is too long.
    output: Option<Vec<u8>>,
    last_output_line: Vec<u8>,
    head_bytes: usize,
    /// Lines after the head, held back until the end.
    held: VecDeque<String>,
    held_bytes: usize,
    dropped_lines: u64,
    tail: VecDeque<String>,
}

impl Transcript {
    pub fn new(secrets: Secrets, sink: Sink) -> Transcript {
        Transcript {
            secrets,
            sink,
            open_lines: Default::default(),
            output: Some(Vec::new()),
            last_output_line: Vec::new(),
            head_bytes: 0,
            held: VecDeque::new(),
            held_bytes: 0,
            dropped_lines: 0,
            tail: VecDeque::new(),
        }
    }

    pub fn hear(&mut self, stream: Stream, mut bytes: &[u8]) {
        if stream == Stream::Out {
            self.output.iter_mut().for_each(|output| output.extend_from_slice(bytes));
            // Twice the limit leaves room for the trailing line breaks, which do not count.
            self.output.take_if(|output| output.len() > 2 * OUTPUT_BYTES);
        }
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend_line(stream, &bytes[..end]);
            self.end_line(stream);
            bytes = &bytes[end + 1..];
        }
        self.extend_line(stream, bytes);
    }

    fn extend_line(&mut self, stream: Stream, bytes: &[u8]) {
        let line = &mut self.open_lines[stream as usize];
        let room = OUTPUT_BYTES + self.secrets.look_ahead() - line.len();
        line.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn end_line(&mut self, stream: Stream) {
        let open = &mut self.open_lines[stream as usize];
        let bytes = without_line_breaks(open);
        let line = self.secrets.mask_start(bytes, LINE_BYTES);
        if stream == Stream::Out && !bytes.is_empty() {
            bytes.clone_into(&mut self.last_output_line);
        }
        open.clear();
        if !line.trim().is_empty() {
            self.tail.push_back(line[..line.floor_char_boundary(TAIL_LINE_BYTES)].to_owned());
            if self.tail.len() > TAIL_LINES {
                self.tail.pop_front();
            }
        }
        self.log(line);
    }

    fn log(&mut self, line: String) {
        let cost = |line: &str| LEAST_LINE_COST.max(line.len() + 1);
        if self.head_bytes < HEAD_BYTES {
            self.head_bytes += cost(&line);
            (self.sink)(&line);
            if self.head_bytes >= HEAD_BYTES {
                (self.sink)("[the log is full: the last lines follow when the command ends]");
            }
            return;
        }
        self.held_bytes += cost(&line);
        self.held.push_back(line);
        while self.held_bytes > END_BYTES
            && let Some(oldest) = self.held.pop_front()
        {
            self.held_bytes -= cost(&oldest);
            self.dropped_lines += 1;
        }
    }

    pub fn close(mut self) -> Heard {
        for stream in [Stream::Out, Stream::Err] {
            if !self.open_lines[stream as usize].is_empty() {
                self.end_line(stream);
            }
        }
        if self.dropped_lines > 0 {
            (self.sink)(&format!("[{} lines left out]", self.dropped_lines));
        }
        self.held.iter().for_each(|line| (self.sink)(line));
        let whole = self.output.as_deref().map(without_line_breaks).filter(|output| output.len() <= OUTPUT_BYTES);
        let output = self.secrets.mask_start(whole.unwrap_or(&self.last_output_line), OUTPUT_BYTES);
        Heard { is_whole: whole == Some(output.as_bytes()), output, tail: self.tail.into() }
    }
}

fn without_line_breaks(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| !matches!(byte, b'\n' | b'\r')).map_or(0, |last| last + 1)]
}
