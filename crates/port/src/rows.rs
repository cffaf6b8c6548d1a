use std::ops::Range;

/// One output's encoded rows for a stretch of records. A record may give no row, one, or several.
#[derive(Debug, Default)]
pub struct EncodedRows {
    /// An encoder appends here, and [`end_row`](Self::end_row) follows.
    pub bytes: Vec<u8>,
    ends: Vec<usize>,
    records: Vec<usize>,
}

impl EncodedRows {
    /// `record` counts from the start of the stretch, and never goes down.
    #[inline]
    pub fn end_row(&mut self, record: usize) {
        self.ends.push(self.bytes.len());
        self.records.push(record);
    }

    /// Drops the rows of this record and later ones, and any row not yet ended.
    pub fn cut_from(&mut self, record: usize) {
        let kept = self.rows_of(0..record).end;
        self.ends.truncate(kept);
        self.records.truncate(kept);
        self.bytes.truncate(self.start(kept));
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn rows_of(&self, records: Range<usize>) -> Range<usize> {
        let first_row = |record| self.records.partition_point(|&earlier| earlier < record);
        first_row(records.start)..first_row(records.end)
    }

    #[inline]
    pub fn record_of(&self, row: usize) -> usize {
        self.records[row]
    }

    #[inline]
    pub fn bytes_of(&self, rows: Range<usize>) -> &[u8] {
        &self.bytes[self.start(rows.start)..self.start(rows.end)]
    }

    #[inline]
    fn start(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |previous| self.ends[previous])
    }
}
