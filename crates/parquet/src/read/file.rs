//! A file's footer, and stretches of its bytes.

use std::fmt::Display;
use std::io::Read;

use bytes::Bytes;
use dayend_port::Content;
use dayend_record::{Fault, Result, contain_panic};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::thrift::{self, Event};

const MAX_FOOTER_BYTES: u64 = 128 << 20;
/// In the file's own terms, where a list takes two levels.
const MAX_NESTING: usize = 100;

pub fn damaged(cause: impl Display) -> Fault {
    Fault::failed(format!("the Parquet file is damaged: {cause}"))
        .hint("ask for the file again, and have it sent as binary")
}

/// A fault of ours that had to pass through the library comes out whole.
pub fn fault_of(error: ParquetError) -> Fault {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(damaged, |fault| *fault),
        error => damaged(error),
    }
}

/// The library panics on some damaged files.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    contain_panic(work).map_err(damaged)?
}

pub fn read_bytes(content: &dyn Content, start: u64, length: u64) -> Result<Bytes> {
    if start.checked_add(length).is_none_or(|end| end > content.size()) {
        return Err(damaged(format!("it points to offset {start}, past its end")));
    }
    let mut bytes = vec![0; length as usize];
    content.read_from(start)?.read_exact(&mut bytes)?;
    Ok(bytes.into())
}

pub fn read_footer(content: &dyn Content) -> Result<ParquetMetaData> {
    let size = content.size();
    let start = read_bytes(content, 0, size.min(4))?;
    if start == "PARE" {
        return Err(Fault::failed("the Parquet file is encrypted").hint("ask for one that is not"));
    } else if start != "PAR1" {
        let found = if size == 0 { "an empty file" } else { "another kind of file" };
        return Err(Fault::failed(format!("expected a Parquet file, which begins with PAR1, found {found}")));
    }
    let end = read_bytes(content, size.saturating_sub(8), size.min(8))?;
    let length = end.strip_suffix(b"PAR1").and_then(|length| length.try_into().ok()).map(u32::from_le_bytes);
    let Some(length) = length.map(u64::from).filter(|length| length + 12 <= size) else {
        return Err(damaged("it has no footer, so it is cut short or still being written"));
    };
    if length > MAX_FOOTER_BYTES {
        return Err(Fault::failed(format!("the footer has {length} bytes, and the limit is {MAX_FOOTER_BYTES}"))
            .hint("have the file written with larger row groups, or as several files"));
    }
    let footer = read_bytes(content, size - 8 - length, length)?;
    if nesting(&footer).ok_or_else(|| damaged("its footer cannot be read"))? > MAX_NESTING {
        return Err(Fault::failed(format!("the fields are nested more than {MAX_NESTING} levels deep")));
    }
    ParquetMetaDataReader::decode_metadata(&footer).map_err(fault_of)
}

/// The library builds a schema by recursion, so a deep one would overflow its stack.
fn nesting(mut footer: &[u8]) -> Option<usize> {
    const SCHEMA: i16 = 2;
    const CHILDREN: i16 = 5;
    // The children that each open group still awaits.
    let (mut open, mut children, mut deepest) = (Vec::new(), 0, 0);
    thrift::walk(&mut footer, &mut |path, event| match (path, event) {
        ([SCHEMA, CHILDREN], Event::Number(count)) => children = count,
        ([SCHEMA], Event::StructEnd) => {
            open.last_mut().into_iter().for_each(|awaited| *awaited -= 1);
            open.push(std::mem::take(&mut children));
            deepest = deepest.max(open.len() - 1);
            while open.pop_if(|awaited| *awaited <= 0).is_some() {}
        }
        _ => {}
    })?;
    Some(deepest)
}
