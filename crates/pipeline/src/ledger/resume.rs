//! Whether a half-done load can go on with the inputs at hand, which a person may have mended meanwhile.

use std::collections::HashSet;

use dayend_port::Database;
use dayend_record::{Fault, Result};

use super::relocate::relocate;
use super::settle::{Resumption, Wish};
use super::{Load, Reach};
use crate::input::{Input, InputNote};
use crate::partition::{KeyHash, Mark};

const WAIT: &str = "resume or abandon that run, and then run this again";
const FINISH: &str = "mend that run's own file, and resume it; or abandon it, remove its rows, and run this again";
const UNDO: &str = "put back what changed and run this again; or remove those rows and add --from-start \
                    (with --allow-duplicate unless the table is empty); or, if this is another file, abandon the run";

impl Wish<'_> {
    /// How `load` goes on, or `None` to start again in its place. `fresh` are the inputs that were not appended
    /// before, in order.
    pub(super) fn resumable(
        &self,
        load: &Load,
        fresh: &[usize],
        database: &mut dyn Database,
    ) -> Result<Option<Resumption>> {
        let written = load.counts().written;
        let so_far = format!("{written} rows were already written by {}", load.describe());
        if self.context.choices.from_start {
            return self.refuse_doubling(&so_far, written, database).map(|()| None);
        }
        let (obstacle, hint) = match self.resumption(load, fresh)? {
            _ if !load.plan.writes_to(self.targets) => ("it writes other tables, or in another mode".to_owned(), UNDO),
            _ if !self.may_repeat(load) => (format!("it is the snapshot of {}", load.plan.business_date), WAIT),
            _ if let Some(name) = self.other_param(load) => (format!("it has another value for `{name}`"), FINISH),
            _ if self.is_of_another_date(load)? => {
                (format!("its rules have the business date {}", load.plan.business_date), FINISH)
            }
            Ok(resumption) if let Some(name) = self.stranded(load, &resumption) => {
                (format!("it is of other files, and would leave {name} out"), WAIT)
            }
            _ if written > 0 && self.tables_are_empty(database)? => {
                ("the table is empty now".to_owned(), "add --from-start to load it all again")
            }
            Err(obstacle) => (obstacle, UNDO),
            Ok(resumption) => return Ok(Some(resumption).filter(|_| load.counts().read > 0)),
        };
        if written == 0 {
            return Ok(None);
        }
        Err(Fault::blocked(format!("{so_far}, and it cannot go on: {obstacle}")).hint(hint))
    }

    /// Starting again writes the committed rows a second time, unless they are gone or are only overwritten.
    fn refuse_doubling(&self, so_far: &str, written: u64, database: &mut dyn Database) -> Result<()> {
        let harmless = written == 0 || self.appended_targets().next().is_none();
        if harmless || self.context.choices.allow_duplicate || self.tables_are_empty(database)? {
            return Ok(());
        }
        Err(Fault::blocked(format!("{so_far}, and the table is not empty, so starting again could double them")).hint(
            "drop --from-start to go on from there; or remove those rows, and add --allow-duplicate if others remain",
        ))
    }

    /// For each of the load's inputs, the likest of those at hand.
    fn counterparts(&self, load: &Load) -> Vec<Option<usize>> {
        let mut unused: Vec<usize> = (0..self.inputs().len()).collect();
        let mut found = vec![None; load.plan.inputs.len()];
        let likenesses: [fn(&InputNote, &InputNote) -> bool; 4] = [
            |old, new| old.digest == new.digest && old.name == new.name,
            |old, new| old.digest == new.digest,
            |old, new| old.name == new.name,
            InputNote::resembles,
        ];
        for (rank, alike) in likenesses.into_iter().enumerate() {
            for (index, old) in load.plan.inputs.iter().enumerate() {
                // Among many files a shared first record is too weak a sign, but for the file that stopped the load.
                let is_current = load.parts.iter().any(|part| part.checkpoint.mark.input == index);
                if found[index].is_none() && (rank < 3 || is_current) {
                    found[index] =
                        unused.iter().position(|&new| alike(old, &self.inputs()[new].note)).map(|at| unused.remove(at));
                }
            }
        }
        found
    }

    /// The inner error says what has changed.
    fn resumption(&self, load: &Load, fresh: &[usize]) -> Result<Result<Resumption, String>> {
        let shape = self.reading.shape(self.context);
        if let Some(key) = &load.plan.split.key
            && KeyHash::new(&key.fields, shape).map(|hash| hash.types()).ok().as_ref() != Some(&key.types)
        {
            return Ok(Err(format!("it is partitioned by {}, whose type has changed", key.fields.join(", "))));
        }
        let inputs = self.counterparts(load);
        let taken: HashSet<usize> = inputs.iter().flatten().copied().collect();
        let left_out =
            fresh.iter().copied().filter(|new| !taken.contains(new) && self.inputs()[*new].note.has_records());
        let mut resumption = Resumption { inputs, left_out: left_out.collect(), moved: None };
        for (index, old) in load.plan.inputs.iter().enumerate() {
            let reach = load.reach(index);
            if reach == Reach::Untouched {
                // What has taken a waiting file's name may be in the table already.
                resumption.inputs[index]
                    .take_if(|new| self.inputs()[*new].note.digest != old.digest && fresh.binary_search(new).is_err());
            }
            let edited =
                resumption.inputs[index].map(|new| &self.inputs()[new].note).filter(|_| reach != Reach::Untouched);
            if let Some(field) = edited.and_then(|new| old.read_otherwise_in(new)) {
                return Ok(Err(format!(
                    "the edit to {} changes how `{field}` is read, in its committed records too",
                    old.name
                )));
            }
            let is_unchanged = match (&reach, resumption.inputs[index].map(|new| &self.inputs()[new])) {
                (Reach::Untouched, _) | (Reach::Done, None) => true,
                (_, None) => return Ok(Err(format!("{} is half loaded, and is not among the inputs", old.name))),
                (_, Some(new)) if new.note.digest == old.digest => true,
                (Reach::UpTo(mark), Some(new)) => starts_the_same(new, old, mark)?,
                (Reach::Scattered, Some(new)) if load.plan.inputs.len() == 1 => {
                    resumption.moved = relocate(load, new, shape)?;
                    resumption.moved.is_some()
                }
                (Reach::Scattered | Reach::Done, Some(_)) => false,
            };
            match reach {
                Reach::UpTo(mark) if !is_unchanged => {
                    return Ok(Err(format!(
                        "the first {} records of {} are committed, and their bytes have changed",
                        mark.position.records, old.name
                    )));
                }
                _ if !is_unchanged => {
                    return Ok(Err(format!("committed records of {} have changed or moved", old.name)));
                }
                Reach::Done => resumption.inputs[index] = None,
                _ => {}
            }
        }
        Ok(Ok(resumption))
    }
}

/// Whether the bytes before the mark are those that were committed.
pub(crate) fn starts_the_same(new: &Input, old: &InputNote, mark: &Mark) -> Result<bool> {
    // At the old end of the file, more bytes could have lengthened the last record.
    let may_differ_later = mark.position.offset < old.size;
    Ok(new.note.digest == old.digest
        || may_differ_later && new.content.prefix_digest(mark.position.offset)?.as_ref() == Some(&mark.prefix_digest))
}
