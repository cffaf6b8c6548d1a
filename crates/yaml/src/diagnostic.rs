use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// One mistake in a definition, with its place.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Diagnostic {
    pub file: String,
    /// From 1; 0 where the whole file is meant.
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub hint: Option<String>,
    /// The keys that lead to it, outermost first.
    #[serde(skip)]
    pub keys: Vec<String>,
    #[serde(skip)]
    source_line: String,
    /// The bytes of `source_line` to underline.
    #[serde(skip)]
    marked: Range<usize>,
}

impl Diagnostic {
    /// About a file as a whole, such as one that cannot be read.
    pub fn of_file(file: &str, message: String, hint: Option<String>) -> Diagnostic {
        let (keys, source_line) = Default::default();
        Diagnostic { file: file.to_owned(), line: 0, column: 0, message, hint, keys, source_line, marked: 0..0 }
    }

    /// Points at these characters of `text`.
    pub(crate) fn at(self, text: &str, span: &Range<usize>) -> Diagnostic {
        let text = text.trim_end();
        let start = text.char_indices().nth(span.start).map_or(text.len(), |(at, _)| at);
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let source_line = text[line_start..].lines().next().unwrap_or_default().to_owned();
        let from = source_line.len().min(start - line_start);
        let length: usize = source_line[from..].chars().take(span.len()).map(char::len_utf8).sum();
        let (line, column) = (text[..start].matches('\n').count() + 1, source_line[..from].chars().count() + 1);
        Diagnostic { line, column, source_line, marked: from..from + length, ..self }
    }

    /// Passes the quoted line through `conceal`, which takes out what must not be shown.
    #[must_use]
    pub fn concealing(mut self, conceal: impl Fn(&str) -> String) -> Diagnostic {
        let shown = conceal(&self.source_line);
        if shown != self.source_line {
            self.marked = shown.len() - shown.trim_start().len()..shown.len();
            self.source_line = shown;
        }
        self.message = conceal(&self.message);
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = if self.line == 0 { format!("{}: {}", self.file, self.message) } else { self.message.clone() };
        let snippet = Snippet::source(&self.source_line).line_start(self.line).path(&self.file);
        let report = Level::ERROR
            .primary_title(title)
            .elements((self.line > 0).then(|| snippet.annotation(AnnotationKind::Primary.span(self.marked.clone()))))
            .elements(self.hint.iter().map(|hint| Level::HELP.with_name("hint").message(hint)));
        f.write_str(&Renderer::plain().render(&[report]))
    }
}
