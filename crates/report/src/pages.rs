//! Puts rendered blocks on pages.

use std::io::Write;

use dayend_record::{Fault, Result};

use crate::compile::Block;
use crate::template::{Scene, Template};
use crate::{LineEnding, WriteOptions};

pub struct Pages<'p> {
    template: &'p Template,
    options: &'p WriteOptions,
    out: &'p mut dyn Write,
    number: u64,
    used: usize,
    /// Whether the page has only its header, so that a new page would have no more room.
    is_fresh: bool,
    /// As it would be if the page ended here, which keeps its totals to the records that are on the page.
    footer: String,
}

impl<'p> Pages<'p> {
    pub fn new(template: &'p Template, options: &'p WriteOptions, out: &'p mut dyn Write) -> Pages<'p> {
        Pages { template, options, out, number: 1, used: 0, is_fresh: true, footer: String::new() }
    }

    /// Writes the report's header and the first page's.
    pub fn start(&mut self, scene: &Scene) -> Result<()> {
        let title = self.render(Block::ReportHeader, scene)?;
        self.write(&title)?;
        self.head(scene)?;
        (self.is_fresh, self.footer) = (title.is_empty(), self.render(Block::PageFooter, scene)?);
        let overflows = |lines| self.used + self.footer.lines().count() > lines;
        if self.options.page_lines.is_some_and(overflows) { Err(self.too_short()) } else { Ok(()) }
    }

    /// Keeps the block on one page, unless it is longer than any page.
    pub fn add(&mut self, block: Block, scene: &Scene) -> Result<()> {
        let mut text = self.render(block, scene)?;
        if self.options.page_lines.is_none() {
            return self.write(&text);
        }
        let mut footer = self.render(Block::PageFooter, scene)?;
        if text.lines().count() + footer.lines().count() > self.room() && !self.is_fresh {
            footer = self.turn(scene)?;
            text = self.render(block, scene)?;
        }
        self.footer = footer;
        for line in text.split_inclusive('\n') {
            if self.footer.lines().count() >= self.room() && !self.is_fresh {
                self.footer = self.turn(scene)?;
            }
            if self.footer.lines().count() >= self.room() {
                return Err(self.too_short());
            }
            self.write(line)?;
            self.is_fresh = false;
        }
        Ok(())
    }

    pub fn finish(mut self, scene: &Scene) -> Result<()> {
        if self.options.page_lines.is_none() {
            self.footer = self.render(Block::PageFooter, scene)?;
        }
        if self.footer.is_empty() { Ok(()) } else { self.foot() }
    }

    fn render(&self, block: Block, scene: &Scene) -> Result<String> {
        self.template.render(block, scene, self.number).map_err(|reason| match scene.number {
            0 => Fault::failed(reason),
            number => Fault::failed(format!("record {number} of the report: {reason}")),
        })
    }

    fn room(&self) -> usize {
        self.options.page_lines.map_or(usize::MAX, |lines| lines.saturating_sub(self.used))
    }

    /// Starts the next page, and gives its footer.
    fn turn(&mut self, scene: &Scene) -> Result<String> {
        self.foot()?;
        if self.options.form_feed {
            self.out.write_all(b"\x0C")?;
        }
        (self.number, self.used, self.is_fresh) = (self.number + 1, 0, true);
        self.head(scene)?;
        self.render(Block::PageFooter, scene)
    }

    fn head(&mut self, scene: &Scene) -> Result<()> {
        self.write(&self.render(Block::PageHeader, scene)?)
    }

    /// Fills the page to its last line, unless a form feed will do that.
    fn foot(&mut self) -> Result<()> {
        let footer = std::mem::take(&mut self.footer);
        if self.options.page_lines.is_some() && !(self.options.form_feed && footer.is_empty()) {
            self.write(&"\n".repeat(self.room().saturating_sub(footer.lines().count())))?;
        }
        self.write(&footer)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        for line in text.split_terminator('\n') {
            self.out.write_all(line.as_bytes())?;
            self.out.write_all(if self.options.line_ending == LineEnding::Crlf { b"\r\n" } else { b"\n" })?;
            self.used += 1;
        }
        Ok(())
    }

    fn too_short(&self) -> Fault {
        Fault::failed(format!("the headers and the footer of page {} leave it no line for anything else", self.number))
            .hint("raise `write.report.page_lines`")
    }
}
