//! Encodes and compresses one column of a row group.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression as Codec, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::group::Column;
use crate::Compression;

/// Entries go to the library this many at a time, so that their converted values stay in the processor's cache.
const STRIDE: usize = 1024;
/// The values that decide whether a column gets a dictionary.
const SAMPLE: usize = 2048;
/// Longer least and greatest values are left out of the footer.
const MAX_BOUND_BYTES: usize = 128;

pub type Chunk = (Bytes, ColumnCloseResult);

#[derive(Clone)]
pub struct Settings {
    /// Without and with a dictionary; and in each, without and with the library's statistics.
    properties: [[WriterPropertiesPtr; 2]; 2],
}

impl Settings {
    pub fn new(compression: Compression) -> Settings {
        let codec = match compression {
            Compression::None => Codec::UNCOMPRESSED,
            Compression::Snappy => Codec::SNAPPY,
            Compression::Gzip => Codec::GZIP(Default::default()),
            Compression::Lz4 => Codec::LZ4_RAW,
            Compression::Zstd => Codec::ZSTD(Default::default()),
        };
        let build = |has_dictionary, statistics| {
            // Indexes of pages would stay in memory until the footer.
            let properties = WriterProperties::builder()
                .set_compression(codec)
                .set_dictionary_enabled(has_dictionary)
                .set_statistics_enabled(statistics)
                .set_offset_index_disabled(true);
            Arc::new(properties.build())
        };
        let both = |has_dictionary| {
            [EnabledStatistics::None, EnabledStatistics::Chunk].map(|kind| build(has_dictionary, kind))
        };
        Settings { properties: [false, true].map(both) }
    }

    pub fn of_file(&self) -> WriterPropertiesPtr {
        self.properties[0][1].clone()
    }
}

pub fn encode(column: &Column, settings: &Settings) -> Result<Chunk> {
    let is_strings = column.described.physical_type() == Physical::BYTE_ARRAY;
    let properties = &settings.properties[usize::from(repeats_values(column))][usize::from(!is_strings)];
    let mut bytes = TrackedWrite::new(Vec::new());
    let pages = Box::new(SerializedPageWriter::new(&mut bytes));
    let mut writer = get_column_writer(column.described.clone(), properties.clone(), pages);
    let mut strings = Strings { column, start: 0 };
    match &mut writer {
        ColumnWriter::BoolColumnWriter(writer) => {
            write(writer, column, |from, to| to.extend(from.iter().map(|n| *n != 0)))
        }
        ColumnWriter::Int32ColumnWriter(writer) => {
            write(writer, column, |from, to| to.extend(from.iter().map(|n| *n as i32)))
        }
        ColumnWriter::Int64ColumnWriter(writer) => write(writer, column, |from, to| to.extend(from)),
        ColumnWriter::DoubleColumnWriter(writer) => {
            write(writer, column, |from, to| to.extend(from.iter().map(|bits| f64::from_bits(*bits as u64))))
        }
        ColumnWriter::ByteArrayColumnWriter(writer) => write(writer, column, |ends, to| strings.take(ends, to)),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => write(writer, column, |ends, to| strings.take(ends, to)),
        ColumnWriter::Int96ColumnWriter(_) | ColumnWriter::FloatColumnWriter(_) => {
            unreachable!("no field has this type")
        }
    }?;
    let mut closed = writer.close()?;
    if is_strings {
        closed.metadata = closed.metadata.into_builder().set_statistics(string_statistics(column)).build()?;
    }
    Ok((bytes.into_inner()?.into(), closed))
}

/// The library compares whole strings, twice for each value. Their first eight bytes nearly always settle it.
fn string_statistics(column: &Column) -> Statistics {
    let mut start = 0;
    let mut strings = column.numbers.iter().map(|&end| {
        let from = std::mem::replace(&mut start, end as usize);
        let string = &column.bytes[from..start];
        let head = match column.bytes[from..].first_chunk() {
            Some(eight) => u64::from_be_bytes(*eight) & !u64::MAX.unbounded_shr(8 * string.len().min(8) as u32),
            None => (0..8).fold(0, |head, at| head << 8 | u64::from(string.get(at).copied().unwrap_or(0))),
        };
        (head, string)
    });
    let is_before = |(head, string): (u64, &[u8]), (other_head, other): (u64, &[u8])| match head == other_head {
        true if string.len().min(other.len()) <= 8 => string.len() < other.len(),
        true => string < other,
        false => head < other_head,
    };
    let bounds = strings.next().map(|first| {
        strings.fold([first, first], |[least, most], next| {
            [if is_before(next, least) { next } else { least }, if is_before(most, next) { next } else { most }]
        })
    });
    let bounds = bounds.filter(|bounds| bounds.iter().all(|(_, string)| string.len() <= MAX_BOUND_BYTES));
    let [least, most] = [0, 1].map(|side| bounds.map(|bounds| ByteArray::from(bounds[side].1.to_vec())));
    let nulls = column.definitions.len() - column.numbers.len();
    Statistics::byte_array(least, most, None, Some(nulls as u64), false)
}

/// Building a dictionary of ids or amounts costs more than all the rest, and saves nothing.
fn repeats_values(column: &Column) -> bool {
    let sample = &column.numbers[..column.numbers.len().min(SAMPLE)];
    let distinct = if column.bytes.is_empty() {
        sample.iter().collect::<HashSet<_>>().len()
    } else {
        sample.windows(2).map(|ends| &column.bytes[ends[0] as usize..ends[1] as usize]).collect::<HashSet<_>>().len()
    };
    distinct * 5 <= sample.len() * 4
}

fn write<T: DataType>(
    writer: &mut ColumnWriterImpl<T>,
    column: &Column,
    mut convert: impl FnMut(&[i64], &mut Vec<T::T>),
) -> Result<()> {
    let (present, entries) = (column.described.max_def_level(), column.definitions.len());
    let (mut start, mut numbers, mut values) = (0, &column.numbers[..], Vec::new());
    while start < entries {
        let mut end = entries.min(start + STRIDE);
        // The library takes only whole records.
        while column.repetitions.get(end).is_some_and(|level| *level > 0) {
            end += 1;
        }
        let definitions = &column.definitions[start..end];
        let (taken, rest) = numbers.split_at(definitions.iter().filter(|level| **level == present).count());
        values.clear();
        convert(taken, &mut values);
        writer.write_batch(&values, Some(definitions), column.repetitions.get(start..end))?;
        (start, numbers) = (end, rest);
    }
    Ok(())
}

struct Strings<'c> {
    column: &'c Column,
    start: usize,
}

impl Strings<'_> {
    /// The values share one allocation.
    fn take<T: From<ByteArray>>(&mut self, ends: &[i64], values: &mut Vec<T>) {
        let Some(&last) = ends.last() else { return };
        let mut shared = Bytes::copy_from_slice(&self.column.bytes[self.start..last as usize]);
        values.extend(ends.iter().map(|&end| {
            let length = end as usize - std::mem::replace(&mut self.start, end as usize);
            ByteArray::from(shared.split_to(length)).into()
        }));
    }
}
