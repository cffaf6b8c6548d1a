//! The decoding side: records go through the rules and come out as encoded pieces.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use dayend_port::{Encoder, Source};
use dayend_project::{Checkpoint as Cadence, Step};
use dayend_record::{Arena, Batch, Fate, Fault, Result};

use crate::Context;
use crate::hash::chain;
use crate::input::Input;
use crate::judge::{UserProgram, in_one, judge};
use crate::ledger::Checkpoint;
use crate::lookup::{Lookups, SharedDatabase};
use crate::partition::{KeyHash, Mark, Portion};
use crate::piece::Piece;
use crate::plan::{Carry, Picks, Plan, first_fault};
use crate::reading::Reading;

/// Large enough that a piece's round trips cost little, and small enough that a few of them take little memory.
const PIECE_BYTES: usize = 2 << 20;
const PIECE_RECORDS: usize = 16_384;
/// Statements take round trips for each record, and a stop or a new rate waits for the piece in hand.
const POSTED_PIECE_RECORDS: usize = 256;
/// With a slow source, checkpoints and stops must not wait for a full piece.
const PIECE_TIME: Duration = Duration::from_millis(100);

/// One partition of a step whose inputs are settled: what both sides of the work share.
#[derive(Clone)]
pub(crate) struct Task<'t> {
    pub step: &'t Step,
    pub context: &'t Context<'t>,
    pub reading: &'t Reading,
    /// For each of the load's inputs, its index in `reading`. `None` for one that is done, or gone.
    pub inputs: Vec<Option<usize>>,
    pub part: usize,
    pub share: Portion,
    pub cadence: Cadence,
    /// The target's connection, for lookups that must go through it.
    pub target_database: Option<SharedDatabase>,
}

/// How one output's rows are made.
pub(crate) struct Encoding {
    pub picks: Picks,
    pub encoder: Box<dyn Encoder>,
}

/// Takes each finished piece, and gives back one to fill.
pub(crate) type Deliver<'d> = &'d mut dyn FnMut(Piece) -> Result<Piece>;

impl<'t> Task<'t> {
    /// All of the reading, in one partition.
    pub fn whole(step: &'t Step, context: &'t Context<'t>, reading: &'t Reading, cadence: Cadence) -> Task<'t> {
        let inputs: Vec<Option<usize>> = (0..reading.input_count()).map(Some).collect();
        Task {
            step,
            context,
            reading,
            part: 0,
            share: Portion::whole(inputs.len()),
            inputs,
            cadence,
            target_database: None,
        }
    }

    /// Each record must be written before the next is looked up.
    pub fn is_serial(&self) -> bool {
        self.target_database.is_some() && self.reading.lookups.iter().any(|lookup| lookup.is_live)
    }

    pub fn piece_records(&self) -> usize {
        match self.step.write.iter().any(|write| !write.sql.is_empty()) {
            _ if self.is_serial() => 1,
            true => POSTED_PIECE_RECORDS,
            false => PIECE_RECORDS,
        }
    }

    pub fn input(&self, index: usize) -> Option<&Input> {
        self.reading.inputs.get((*self.inputs.get(index)?)?)
    }

    pub fn name_of(&self, index: usize) -> &str {
        self.inputs[index].map_or("", |input| self.reading.name_of(input))
    }

    /// Adds the digest by which a resume knows that the bytes before the mark are unchanged.
    pub fn seal(&self, mark: &mut Mark) -> Result<()> {
        let prefix = self.input(mark.input).map(|input| input.content.prefix_digest(mark.position.offset));
        mark.prefix_digest = prefix.transpose()?.flatten().unwrap_or_default();
        Ok(())
    }

    /// Of the share, from 0 to 1.
    fn fraction_at(&self, mark: &Mark) -> Option<f64> {
        let bytes_before = |mark: &Mark| {
            let done: u64 = (0..mark.input).filter_map(|index| self.input(index)).map(|input| input.note.size).sum();
            done as f64
                + self.input(mark.input).map_or(0.0, |input| input.fraction_at(&mark.position) * input.note.size as f64)
        };
        let start = bytes_before(&self.share.start);
        self.reading
            .stream
            .is_none()
            .then(|| (bytes_before(mark) - start) / (bytes_before(&self.share.end) - start).max(1.0))
    }

    /// Reads from a checkpoint to the end of the share, in pieces of at most `piece_records`.
    pub fn produce(
        &self,
        encodings: &mut [Encoding],
        from: &Checkpoint,
        piece_records: &AtomicUsize,
        deliver: Deliver,
    ) -> Result<()> {
        let shape = self.reading.shape(self.context);
        let plan = Plan::bind(self.step, shape, None).map_err(first_fault)?;
        let database = |index: usize| self.target_database.clone().filter(|_| shape.lookups[index].is_on_target);
        let mut producer = Producer {
            task: self,
            lookups: Lookups::over(shape.lookups, shape.schema.len(), plan.fields_needed(), self.context, &database),
            program: UserProgram::start(self.step, &plan, self.context)?,
            key: self.share.key.as_ref().map(|key| KeyHash::new(&key.fields, shape)).transpose()?,
            encodings,
            piece: Piece::default(),
            piece_records,
            mark: from.mark.clone(),
            read: from.counts.read,
            deliver,
        };
        while !self.share.is_done(&producer.mark) {
            let Mark { input: index, position, carried, .. } = producer.mark.clone();
            let Some(input) = self.inputs[index] else {
                producer.piece.reset(index, producer.encodings.len());
                producer.end_piece(Mark { input: index + 1, ..Mark::default() })?;
                continue;
            };
            let plan = Plan::bind(self.step, shape, Some(self.name_of(index))).map_err(first_fault)?;
            let mut carry =
                Carry::new(&plan, shape.record_types, &carried, self.context.corrects.map_or(&[], |it| &it.carried));
            self.reading.read(input, &position, &mut |source| producer.read_input(index, source, &plan, &mut carry))?;
        }
        Ok(())
    }
}

struct Producer<'p> {
    task: &'p Task<'p>,
    encodings: &'p mut [Encoding],
    lookups: Lookups<'p>,
    program: Option<UserProgram<'p>>,
    key: Option<KeyHash>,
    piece: Piece,
    piece_records: &'p AtomicUsize,
    /// The end of the last piece that was delivered, and the records up to there over all attempts.
    mark: Mark,
    read: u64,
    deliver: Deliver<'p>,
}

impl Producer<'_> {
    fn read_input(&mut self, index: usize, source: &mut dyn Source, plan: &Plan, carry: &mut Carry) -> Result<()> {
        let (task, mut arena) = (self.task, Arena::new());
        let end_record = if task.share.end.input == index { task.share.end.position.records } else { u64::MAX };
        while self.mark.input == index && !task.share.is_done(&self.mark) {
            self.piece.reset(index, self.encodings.len());
            let until_commit =
                if let Cadence::Records(every) = task.cadence { every - self.read % every } else { u64::MAX };
            let most = until_commit.min(self.piece_records.load(Ordering::Relaxed) as u64);
            let (began, mut records, mut ended) = (Instant::now(), self.mark.position.records, false);
            while !ended && self.piece.bytes() < PIECE_BYTES && began.elapsed() < PIECE_TIME {
                let room = (most - self.piece.len() as u64).min(end_record - records).min(Batch::ROWS as u64);
                if room == 0 {
                    break;
                }
                arena.reset();
                let mut batch = Batch::new(&arena, plan.width(), room as usize);
                source.fill(&mut batch)?;
                (records, ended) = (records + batch.rows.len() as u64, batch.rows.is_empty());
                self.add(&mut batch, plan, carry)?;
            }
            let position = source.position();
            if position.records != records {
                return Err(Fault::failed(format!(
                    "the books do not balance: the reader is at record {}, not {records}",
                    position.records
                )));
            }
            let own_digest = self.mark.own_digest;
            let end = Mark { input: index, position, carried: carry.save(), own_digest, ..Mark::default() };
            self.end_piece(if ended { Mark { input: index + 1, own_digest, ..Mark::default() } } else { end })?;
        }
        Ok(())
    }

    fn end_piece(&mut self, mut end: Mark) -> Result<()> {
        // Sealing hashes a block, which is too dear for each record: then it waits for the commit.
        if !self.task.is_serial() {
            self.task.seal(&mut end)?;
        }
        if let Some(program) = self.program.take_if(|_| self.task.share.is_done(&end)) {
            program.finish()?;
        }
        (self.piece.fraction, self.piece.end) = (self.task.fraction_at(&end), end.clone());
        (self.mark, self.read) = (end, self.read + self.piece.len() as u64);
        self.piece = (self.deliver)(std::mem::take(&mut self.piece))?;
        Ok(())
    }

    fn add(&mut self, batch: &mut Batch, plan: &Plan, carry: &mut Carry) -> Result<()> {
        let (first, task) = (self.piece.len(), self.task);
        let owners = self.key.as_ref().zip(task.share.key.as_ref());
        let owned: Option<Vec<bool>> = owners.map(|(hash, key)| {
            batch.rows.iter().map(|row| hash.owner(row, key.count, batch.arena) == task.part).collect()
        });
        let is_owned = |index: usize| owned.as_ref().is_none_or(|owned| owned[index]);
        for (_, row) in batch.rows.iter().enumerate().filter(|(index, _)| is_owned(*index)) {
            self.piece.keep(row, task.reading.schema.len());
            if task.share.is_one_of_several {
                self.mark.own_digest = chain(self.mark.own_digest, row.raw);
            }
        }
        // Another partition's header is still this one's to see.
        let place =
            |index: usize| owned.as_ref().map_or(index, |owned| owned[..index].iter().filter(|it| **it).count());
        carry.apply(batch, &mut |index, carried| self.piece.carried.push((first + place(index), carried)));
        if let Some(owned) = &owned {
            let mut owned = owned.iter();
            batch.rows.retain(|_| owned.next() == Some(&true));
        }
        judge(batch, plan, &mut self.lookups, self.program.as_mut())?;
        self.encode(batch, plan, first);
        Ok(())
    }

    /// `first` is the batch's place in the piece.
    fn encode(&mut self, batch: &mut Batch, plan: &Plan, first: usize) {
        let (piece, arena, mut picked) = (&mut self.piece, batch.arena, Vec::new());
        for (record, row) in (first..).zip(&mut batch.rows) {
            let mut rows_made = 0;
            let made = match &mut row.fate {
                Fate::Filtered => Ok(()),
                Fate::Rejected(problems) => Err(in_one(std::mem::take(problems))),
                Fate::Live => plan.outputs.iter().zip(&mut *self.encodings).zip(&mut piece.rows).try_for_each(
                    |((output, encoding), rows)| {
                        output.rows_of(row, &encoding.picks, arena, &mut picked, &mut |values| {
                            encoding.encoder.encode(values, arena, &mut rows.bytes)?;
                            rows.end_row(record);
                            rows_made += 1;
                            Ok(())
                        })
                    },
                ),
            };
            match made {
                Ok(()) if rows_made == 0 => piece.filtered += 1,
                Ok(()) => piece.written += 1,
                Err(problem) => {
                    piece.rows.iter_mut().for_each(|rows| rows.cut_from(record));
                    piece.rejects.push((record, problem));
                }
            }
        }
    }
}
