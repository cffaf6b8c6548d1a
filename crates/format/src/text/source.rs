use dayend_port::{Position, Source};
use dayend_record::{Batch, Result};

/// Reads one record at a time.
pub(crate) trait Rows: Send + 'static {
    /// Adds a row, or says that the input has ended. It is not called again after that, or after a fault.
    fn add_row(&mut self, batch: &mut Batch<'_>) -> Result<bool>;

    /// Like [`add_row`](Self::add_row), but decodes nothing.
    fn pass_row(&mut self) -> Result<bool>;

    /// The place just after the last row.
    fn position(&self) -> Position;
}

pub(crate) fn source(rows: impl Rows) -> Box<dyn Source> {
    Box::new(RowSource { rows, goes_on: Ok(true) })
}

struct RowSource<R> {
    rows: R,
    /// A fault waits here until the rows before it have been delivered.
    goes_on: Result<bool>,
}

impl<R: Rows> Source for RowSource<R> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let before = batch.rows.len();
        while matches!(self.goes_on, Ok(true)) && !batch.is_full() {
            match self.rows.add_row(batch) {
                Ok(true) => {}
                end => self.goes_on = end,
            }
        }
        match &self.goes_on {
            Err(fault) if batch.rows.len() == before => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    fn position(&self) -> Position {
        self.rows.position()
    }

    fn skip(&mut self, until_offset: u64) -> Result<()> {
        while matches!(self.goes_on, Ok(true)) && self.rows.position().offset < until_offset {
            match self.rows.pass_row() {
                Ok(true) => {}
                end => self.goes_on = end,
            }
        }
        if self.rows.position().offset < until_offset { self.goes_on.clone().map(drop) } else { Ok(()) }
    }
}
