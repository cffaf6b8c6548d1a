//! Writes merged items as the records of a file, with one for each key if that is asked for.

use dayend_port::Blocks;
use dayend_record::Result;

use crate::item::Item;
use crate::read::SORTED;
use crate::relay::Relay;
use crate::sum::Totals;

pub struct Writer<'w> {
    output: Output<'w>,
    /// Whether only one record of each key is written.
    collapses: bool,
    has_others: bool,
    totals: Option<Totals<'w>>,
    /// That of the last record, if later ones can collapse into it.
    key: Vec<u8>,
}

pub struct Output<'w> {
    pub relay: &'w mut Relay,
    pub block_bytes: usize,
    pub blocks: Option<Box<dyn Blocks>>,
    pub written: u64,
}

impl Output<'_> {
    #[inline]
    fn write(&mut self, raw: &[u8]) -> Result<()> {
        self.written += 1;
        match &mut self.blocks {
            Some(blocks) => blocks.push(raw, &mut self.relay.buffer),
            None => self.relay.buffer.extend_from_slice(raw),
        }
        if self.relay.buffer.len() >= self.block_bytes { self.relay.pass() } else { Ok(()) }
    }
}

impl<'w> Writer<'w> {
    pub fn new(output: Output<'w>, unique: bool, has_others: bool, totals: Option<Totals<'w>>) -> Writer<'w> {
        Writer { output, collapses: unique || totals.is_some(), has_others, totals, key: Vec::new() }
    }

    #[inline]
    pub fn take(&mut self, item: Item) -> Result<()> {
        if self.collapses { self.collapse(item) } else { self.output.write(item.body()) }
    }

    fn collapse(&mut self, item: Item) -> Result<()> {
        if item.key() == self.key {
            return self.totals.as_mut().map_or(Ok(()), |totals| totals.add(item.body()));
        }
        self.end_key()?;
        if self.has_others && item.key()[0] != SORTED {
            return self.output.write(item.body());
        }
        self.key.extend_from_slice(item.key());
        match &mut self.totals {
            Some(totals) => totals.start(item.body()),
            None => self.output.write(item.body())?,
        }
        Ok(())
    }

    fn end_key(&mut self) -> Result<()> {
        if let Some(totals) = self.totals.as_ref().filter(|_| !self.key.is_empty()) {
            self.output.write(&totals.record()?)?;
        }
        self.key.clear();
        Ok(())
    }

    /// Says how many records were written.
    pub fn finish(mut self) -> Result<u64> {
        self.end_key()?;
        let Output { relay, blocks, written, .. } = self.output;
        blocks.into_iter().for_each(|mut blocks| blocks.finish(&mut relay.buffer));
        Ok(written)
    }
}
