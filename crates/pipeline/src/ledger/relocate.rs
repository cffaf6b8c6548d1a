//! Finds a split load's committed records again, after an edit to its input.

use dayend_port::{Position, Source};
use dayend_record::{Arena, Batch, Result};

use super::Load;
use crate::hash::chain;
use crate::input::Input;
use crate::partition::{KeyHash, Mark, Split};
use crate::plan::Shape;

/// A split load's one input has been edited. This finds each partition's committed records in the new content, where
/// an edit before them may have moved them, and gives the split and the marks as they now stand. `None` if any of
/// those records has changed.
pub(super) fn relocate(load: &Load, new: &Input, shape: Shape) -> Result<Option<(Split, Vec<Mark>)>> {
    let (old, mut split) = (&load.plan.inputs[0], load.plan.split.clone());
    if old.surround != new.note.surround {
        return Ok(None);
    }
    let key = split.key.as_ref().map(|key| KeyHash::new(&key.fields, shape)).transpose()?;
    let mut marks: Vec<Mark> = Vec::new();
    for (index, part) in load.parts.iter().enumerate() {
        let (start, committed) = (&mut split.starts[index], &part.checkpoint);
        let previous = marks.last().filter(|_| key.is_none());
        if committed.counts.read == 0 {
            *start = Mark { own_digest: 0, ..previous.cloned().unwrap_or_default() };
            marks.push(start.clone());
            continue;
        }
        let shifted = start.position.offset.saturating_add(new.note.size).saturating_sub(old.size);
        let offsets = if previous.is_some() { vec![start.position.offset, shifted] } else { vec![0] };
        let mut found = None;
        for offset in
            offsets.into_iter().filter(|&offset| previous.is_none_or(|previous| previous.position.offset <= offset))
        {
            let mut source = new.open(&Position::default())?;
            source.skip(offset)?;
            let begins = if offset == 0 { Position::default() } else { source.position() };
            let owner = key.as_ref().map(|key| (key, index, load.parts.len()));
            if digest_of_next(&mut source, committed.counts.read, shape.schema.len(), owner)?
                == Some(committed.mark.own_digest)
            {
                found = Some((begins, source.position()));
                break;
            }
        }
        let Some((begins, position)) = found else { return Ok(None) };
        start.position = begins;
        marks.push(Mark { input: 0, position, prefix_digest: String::new(), ..committed.mark.clone() });
    }
    Ok(Some((split, marks)))
}

/// With a key, a partition and their number, only that partition's records count.
/// `None` if there are fewer records, or they have no bytes to know them by.
fn digest_of_next(
    source: &mut dyn Source,
    count: u64,
    width: usize,
    owner: Option<(&KeyHash, usize, usize)>,
) -> Result<Option<u64>> {
    let (mut arena, mut digest, mut left) = (Arena::new(), 0, count);
    while left > 0 {
        arena.reset();
        let mut batch = Batch::new(&arena, width, left.min(Batch::ROWS as u64) as usize);
        source.fill(&mut batch)?;
        if batch.rows.is_empty() || batch.rows.iter().any(|row| row.raw.is_empty()) {
            return Ok(None);
        }
        for row in
            batch.rows.iter().filter(|row| owner.is_none_or(|(key, part, parts)| key.owner(row, parts, &arena) == part))
        {
            (digest, left) = (chain(digest, row.raw), left - 1);
        }
    }
    Ok(Some(digest))
}
