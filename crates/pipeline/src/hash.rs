//! Hashes that the ledger stores, and that are therefore part of its format.

use std::fs::File;
use std::io;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Adds bytes to a running hash.
#[inline]
pub(crate) fn chain(hash: u64, bytes: &[u8]) -> u64 {
    xxh3_64_with_seed(bytes, hash)
}

/// What an output file is known by.
pub(crate) fn file_digest(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string())
}
