//! A record on its way through the sort: the lengths of its key and of its body, and then those two.

pub const HEAD_BYTES: usize = 8;

/// The bytes from an item's start. Other items may follow it.
#[derive(Clone, Copy)]
pub struct Item<'b>(pub &'b [u8]);

impl<'b> Item<'b> {
    /// Appends an item, whose key and body the two functions append.
    #[inline]
    pub fn write(out: &mut Vec<u8>, key: impl FnOnce(&mut Vec<u8>), body: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.extend([0; HEAD_BYTES]);
        key(out);
        let key_length = out.len() - start - HEAD_BYTES;
        body(out);
        let lengths = key_length as u64 | ((out.len() - start) as u64) << 32;
        out[start..start + HEAD_BYTES].copy_from_slice(&lengths.to_le_bytes());
    }

    #[inline]
    fn lengths(self) -> u64 {
        u64::from_le_bytes(*self.0.first_chunk().expect("an item starts with its lengths"))
    }

    #[inline]
    pub fn length(self) -> usize {
        (self.lengths() >> 32) as usize
    }

    #[inline]
    pub fn key_length(self) -> usize {
        self.lengths() as u32 as usize
    }

    #[inline]
    pub fn bytes(self) -> &'b [u8] {
        &self.0[..self.length()]
    }

    #[inline]
    pub fn key(self) -> &'b [u8] {
        &self.0[HEAD_BYTES..][..self.key_length()]
    }

    #[inline]
    pub fn body(self) -> &'b [u8] {
        &self.0[HEAD_BYTES + self.key_length()..self.length()]
    }

    /// Sixteen bytes of the key from `depth` on, with zeros past its end.
    #[inline]
    pub fn prefix(self, depth: usize) -> u128 {
        let (rest, left) = (&self.0[HEAD_BYTES + depth..], self.key_length() - depth);
        let bytes =
            rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
        u128::from_be_bytes(bytes) & !u128::MAX.unbounded_shr(8 * left.min(16) as u32)
    }
}

/// Sorts chunks of items, each small enough for the processor's cache.
#[derive(Default)]
pub struct ChunkSorter {
    /// For each item, some bytes of its key above its offset. The offset keeps equal keys in their order.
    entries: Vec<u128>,
}

impl ChunkSorter {
    pub const BYTES_AN_ITEM: usize = size_of::<u128>();
    const PREFIX_BYTES: usize = 12;
    /// Keys that agree for this long are compared whole.
    const DEEPEST: usize = 8 * ChunkSorter::PREFIX_BYTES;

    /// Appends the items in order, and gives the length of the longest.
    pub fn sort(&mut self, chunk: &[u8], out: &mut Vec<u8>) -> usize {
        self.entries.clear();
        let (mut offset, mut longest) = (0, 0);
        while offset < chunk.len() {
            let item = Item(&chunk[offset..]);
            self.entries.push(entry(item, 0, offset as u32));
            offset += item.length();
            longest = longest.max(item.length());
        }
        sort_entries(&mut self.entries, chunk, ChunkSorter::PREFIX_BYTES);
        self.entries.iter().for_each(|&entry| out.extend_from_slice(item_of(entry, chunk).bytes()));
        longest
    }
}

#[inline]
fn entry(item: Item, depth: usize, offset: u32) -> u128 {
    item.prefix(depth) >> 32 << 32 | u128::from(offset)
}

#[inline]
fn item_of(entry: u128, chunk: &[u8]) -> Item<'_> {
    Item(&chunk[entry as u32 as usize..])
}

/// The entries hold their keys' bytes just before `depth`. Those that tie are given the next bytes, and sorted again.
fn sort_entries(entries: &mut [u128], chunk: &[u8], depth: usize) {
    entries.sort_unstable();
    for tied in entries.chunk_by_mut(|one, other| one >> 32 == other >> 32).filter(|tied| tied.len() > 1) {
        // No key is the start of another, so if one has ended they all have.
        if item_of(tied[0], chunk).key_length() <= depth {
            continue;
        }
        if depth >= ChunkSorter::DEEPEST {
            tied.sort_unstable_by_key(|&entry| (&item_of(entry, chunk).key()[depth..], entry));
        } else {
            tied.iter_mut().for_each(|old| *old = entry(item_of(*old, chunk), depth, *old as u32));
            sort_entries(tied, chunk, depth + ChunkSorter::PREFIX_BYTES);
        }
    }
}
