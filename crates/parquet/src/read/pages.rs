//! A column chunk's pages. The library's own page reader allocates whatever a header asks for, and reads the content
//! twice for each page.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use dayend_port::Content;
use dayend_record::{Fault, Result};
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;

use super::file::{damaged, read_bytes};
use super::thrift::{self, Event, take, varint};

const MAX_PAGE_BYTES: u32 = 256 << 20;
const MAX_PAGE_VALUES: u32 = 1 << 25;
/// A header holds at most a page's least and greatest values.
const HEADER_BYTES: [u64; 2] = [4 << 10, 20 << 20];

/// Bytes of the file that are in memory.
#[derive(Clone, Default)]
pub struct Window {
    pub start: u64,
    pub bytes: Bytes,
}

pub struct Pages {
    content: Arc<dyn Content>,
    window: Window,
    read_ahead: u64,
    unread: Range<u64>,
    values_left: i64,
    compression: Compression,
    /// Whether pages have repetition levels, and whether they have definition levels.
    has_levels: [bool; 2],
    /// Values in the pages that were given since the reader of records last cleared it.
    given: Arc<AtomicU64>,
}

/// The numbers of a page's header, by their field ids.
#[derive(Default)]
struct Header {
    outer: [Option<i64>; 5],
    /// Those of the struct for its kind of page.
    inner: [Option<i64>; 8],
}

impl Header {
    fn parse(mut bytes: &[u8]) -> Option<(Header, u64)> {
        let (mut header, before) = (Header::default(), bytes.len());
        thrift::walk(&mut bytes, &mut |path, event| match (path, event) {
            (&[id @ 1..=4], Event::Number(number)) => header.outer[id as usize] = Some(number),
            (&[5 | 7 | 8, id @ 1..=7], Event::Number(number)) => header.inner[id as usize] = Some(number),
            _ => {}
        })?;
        Some((header, (before - bytes.len()) as u64))
    }
}

fn count(number: Option<i64>, most: u32, what: &str) -> Result<u32> {
    match number.and_then(|number| u32::try_from(number).ok()) {
        Some(number) if number <= most => Ok(number),
        Some(number) => Err(Fault::failed(format!("a page has {number} {what}, and the limit is {most}"))
            .hint("unless the file is damaged, have it written with smaller pages")),
        None => Err(damaged(format!("a page does not state its {what}"))),
    }
}

fn encoding(number: Option<i64>) -> Result<Encoding> {
    let found = Encoding::VARIANTS.iter().find(|encoding| Some(**encoding as i64) == number);
    found.copied().ok_or_else(|| damaged("a page has an unknown encoding"))
}

pub fn chunk_range(chunk: &ColumnChunkMetaData) -> Result<Range<u64>> {
    // Some writers put 0 for the page that a chunk lacks.
    let start = chunk.dictionary_page_offset().filter(|offset| *offset > 0).unwrap_or(chunk.data_page_offset());
    let range = u64::try_from(start).ok().zip(u64::try_from(chunk.compressed_size()).ok());
    range.map(|(start, length)| start..start + length).ok_or_else(|| damaged("a column has a negative offset or size"))
}

impl Pages {
    pub fn new(
        content: Arc<dyn Content>,
        chunk: &ColumnChunkMetaData,
        window: Window,
        read_ahead: u64,
        given: Arc<AtomicU64>,
    ) -> Result<Pages> {
        let (unread, values_left, compression) = (chunk_range(chunk)?, chunk.num_values(), chunk.compression());
        let has_levels = [chunk.column_descr().max_rep_level() > 0, chunk.column_descr().max_def_level() > 0];
        Ok(Pages { content, window, read_ahead, unread, values_left, compression, has_levels, given })
    }

    /// The next bytes, or as many of them as the chunk has.
    fn peek(&mut self, length: u64) -> Result<Bytes> {
        let Range { start, end } = self.unread;
        let length = length.min(end - start);
        if start < self.window.start || start + length > self.window.start + self.window.bytes.len() as u64 {
            let bytes = read_bytes(&*self.content, start, (length + self.read_ahead).min(end - start))?;
            self.window = Window { start, bytes };
        }
        let from = (start - self.window.start) as usize;
        Ok(self.window.bytes.slice(from..from + length as usize))
    }

    fn next_header(&mut self) -> Result<Header> {
        for most in HEADER_BYTES {
            if let Some((header, length)) = Header::parse(&self.peek(most)?) {
                self.unread.start += length;
                return Ok(header);
            }
        }
        Err(damaged(format!("the header of the page at offset {} cannot be read", self.unread.start)))
    }

    fn next_page(&mut self) -> Result<Page> {
        const DATA: i64 = 0;
        const DICTIONARY: i64 = 2;
        const DATA_V2: i64 = 3;
        let Header { outer: [_, kind, size, packed_size, checksum], inner } = self.next_header()?;
        let size = count(size, MAX_PAGE_BYTES, "bytes")? as usize;
        let num_values = count(inner[1], MAX_PAGE_VALUES, "values")?;
        let (offset, packed_size) = (self.unread.start, count(packed_size, MAX_PAGE_BYTES, "bytes")?.into());
        let broken = |what: &str| damaged(format!("the page at offset {offset} {what}"));
        let packed = Some(self.peek(packed_size)?).filter(|packed| packed.len() as u64 == packed_size);
        let packed = packed.ok_or_else(|| broken("runs past its column's end"))?;
        self.unread.start += packed_size;
        if checksum.is_some_and(|checksum| checksum as u32 != crc32fast::hash(&packed)) {
            return Err(broken("fails its checksum"));
        }
        let unpacked =
            |compression, kept| unpack(compression, &packed, kept, size).ok_or_else(|| broken("does not unpack"));
        let page = match kind {
            Some(DICTIONARY) if num_values as usize <= size => {
                let (buf, encoding) = (unpacked(self.compression, 0)?, encoding(inner[2])?);
                return Ok(Page::DictionaryPage { buf, num_values, encoding, is_sorted: false });
            }
            Some(DATA) => Page::DataPage {
                buf: unpacked(self.compression, 0)?,
                num_values,
                encoding: encoding(inner[2])?,
                def_level_encoding: encoding(inner[3])?,
                rep_level_encoding: encoding(inner[4])?,
                statistics: None,
            },
            Some(DATA_V2) => {
                let def_levels_byte_len = count(inner[5], MAX_PAGE_BYTES, "bytes")?;
                let rep_levels_byte_len = count(inner[6], MAX_PAGE_BYTES, "bytes")?;
                let compression = if inner[7] == Some(0) { Compression::UNCOMPRESSED } else { self.compression };
                Page::DataPageV2 {
                    buf: unpacked(compression, (def_levels_byte_len + rep_levels_byte_len) as usize)?,
                    num_values,
                    encoding: encoding(inner[4])?,
                    num_nulls: count(inner[2], MAX_PAGE_VALUES, "nulls")?,
                    num_rows: count(inner[3], MAX_PAGE_VALUES, "rows")?,
                    def_levels_byte_len,
                    rep_levels_byte_len,
                    is_compressed: false,
                    statistics: None,
                }
            }
            _ => return Err(broken("is of no known kind")),
        };
        self.check_lengths(&page).ok_or_else(|| broken("states more values than it has"))?;
        self.values_left -= i64::from(num_values);
        // A few bytes of run lengths can make one record of any size.
        if self.given.fetch_add(num_values.into(), Ordering::Relaxed) > MAX_PAGE_VALUES.into() {
            return Err(Fault::failed(format!("a record has a list of more than {MAX_PAGE_VALUES} values")));
        }
        Ok(page)
    }

    /// The library makes room for as many lengths as a delta encoding states.
    fn check_lengths(&self, page: &Page) -> Option<()> {
        let runs = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Some(()),
        };
        let mut bytes = &page.buffer()[..];
        if let Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } = page {
            take(&mut bytes, (def_levels_byte_len + rep_levels_byte_len).into())?;
        } else {
            for _ in self.has_levels.iter().filter(|has| **has) {
                let length = u32::from_le_bytes(take(&mut bytes, 4)?.try_into().ok()?);
                take(&mut bytes, length.into())?;
            }
        }
        if bytes.is_empty() { Some(()) } else { (0..runs).try_for_each(|_| pass_deltas(&mut bytes, page.num_values())) }
    }
}

fn pass_deltas(bytes: &mut &[u8], most: u32) -> Option<()> {
    let (block, miniblocks, count, _first) = (varint(bytes)?, varint(bytes)?, varint(bytes)?, varint(bytes)?);
    let per_miniblock = block.checked_div(miniblocks).filter(|per| *per > 0 && count <= most.into())?;
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let _least = varint(bytes)?;
        for width in take(bytes, miniblocks)? {
            if left > 0 {
                let length = per_miniblock.checked_mul((*width).into())? / 8;
                take(bytes, length.min(bytes.len() as u64))?;
                left = left.saturating_sub(per_miniblock);
            }
        }
    }
    Some(())
}

/// The page's `size` bytes, of which the first `kept` are stored as they are.
fn unpack(compression: Compression, page: &Bytes, kept: usize, size: usize) -> Option<Bytes> {
    if compression == Compression::UNCOMPRESSED {
        return Some(page.clone());
    }
    let mut bytes = vec![0; size];
    let ((levels, packed), (start, out)) = (page.split_at_checked(kept)?, bytes.split_at_mut_checked(kept)?);
    start.copy_from_slice(levels);
    let length = match compression {
        _ if out.is_empty() => 0,
        Compression::SNAPPY => snap::raw::Decoder::new().decompress(packed, out).ok()?,
        Compression::ZSTD(_) => zstd::bulk::decompress_to_buffer(packed, out).ok()?,
        Compression::GZIP(_) => {
            let mut gzip = flate2::bufread::MultiGzDecoder::new(packed);
            gzip.read_exact(out).ok()?;
            // Reading on is what checks the stream's checksum.
            out.len() + gzip.read(&mut [0]).ok()?
        }
        Compression::LZ4 if unpack_hadoop_lz4(packed, out).is_some() => out.len(),
        Compression::LZ4 | Compression::LZ4_RAW => lz4_flex::block::decompress_into(packed, out).ok()?,
        _ => return None,
    };
    (length == out.len()).then(|| bytes.into())
}

/// Blocks, each after its two sizes. Writers disagree on whether the old LZ4 code means this or a bare block.
fn unpack_hadoop_lz4(mut packed: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        let mut size = || Some(u32::from_be_bytes(take(&mut packed, 4)?.try_into().ok()?));
        let (size, packed_size) = (size()? as usize, size()?);
        let length =
            lz4_flex::block::decompress_into(take(&mut packed, packed_size.into())?, out.split_off_mut(..size)?);
        length.ok().filter(|length| *length == size)?;
    }
    Some(())
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        self.next().transpose()
    }

    /// Without a count of rows, the library takes it that a record may go on in the next page.
    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Ok((self.values_left > 0).then_some(PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.values_left > 0).then(|| self.next_page().map_err(|fault| ParquetError::External(Box::new(fault))))
    }
}
