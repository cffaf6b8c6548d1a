//! The decoding side: records go through the rules and come out as encoded pieces.

use std::time::{Duration, Instant};

use dayend_port::{Encoder, Position, Source};
use dayend_project::{Checkpoint as Cadence, Step};
use dayend_record::{Arena, Batch, Fate, Fault, Problem, Result};

use crate::Context;
use crate::input::Reading;
use crate::ledger::Mark;
use crate::piece::Piece;
use crate::plan::{Carry, Picks, Plan, Shape, first_fault};

/// Large enough that a piece's round trips cost little, and small enough that three of them take little memory.
const PIECE_BYTES: usize = 3 << 20;
const PIECE_RECORDS: usize = 16_384;
/// With a slow source, checkpoints and stops must not wait for a full piece.
const PIECE_TIME: Duration = Duration::from_millis(100);

/// A step with its inputs settled: what both sides of the work share.
#[derive(Clone, Copy)]
pub(crate) struct Task<'t> {
    pub step: &'t Step,
    pub context: &'t Context<'t>,
    pub reading: &'t Reading,
    /// The load's inputs that were done before this attempt, and are not in `reading`.
    pub inputs_before: usize,
    pub cadence: Cadence,
    pub reject_limit: u64,
}

/// How one output's rows are made.
pub(crate) struct Encoding {
    pub picks: Picks,
    pub encoder: Box<dyn Encoder>,
}

/// Takes each finished piece, and gives back one to fill.
pub(crate) type Deliver<'d> = &'d mut dyn FnMut(Piece) -> Result<Piece>;

impl Task<'_> {
    pub fn shape(&self) -> Shape<'_> {
        self.reading.shape(self.context)
    }

    pub fn is_done(&self, mark: &Mark) -> bool {
        mark.input >= self.inputs_before + self.reading.input_count()
    }

    /// Reads from `from` to the end of the last input. `read_before` is how many records came before `from`.
    pub fn produce(&self, encodings: &mut [Encoding], from: &Mark, read_before: u64, deliver: Deliver) -> Result<()> {
        let mut producer = Producer { task: *self, encodings, piece: Piece::default(), read: read_before, deliver };
        let mut mark = from.clone();
        for input in from.input - self.inputs_before..self.reading.input_count() {
            let plan = Plan::bind(self.step, self.shape(), Some(self.reading.name_of(input))).map_err(first_fault)?;
            let mut carry =
                Carry::new(&plan, &self.reading.record_types, &mark.carried, self.context.corrects.unwrap_or_default());
            self.reading
                .read(input, &mark.position, &mut |source| producer.read_input(input, source, &plan, &mut carry))?;
            mark = Mark::default();
        }
        Ok(())
    }

    fn fraction_at(&self, input: usize, position: &Position) -> Option<f64> {
        let inputs = &self.reading.inputs;
        let size = |inputs: &[crate::input::Input]| inputs.iter().map(|input| input.note.size).sum::<u64>() as f64;
        let current = inputs.get(input)?;
        Some(
            (size(&inputs[..input]) + current.fraction_at(position) * current.note.size as f64) / size(inputs).max(1.0),
        )
    }
}

struct Producer<'p> {
    task: Task<'p>,
    encodings: &'p mut [Encoding],
    piece: Piece,
    /// Over all inputs and attempts, up to the last piece that was delivered.
    read: u64,
    deliver: Deliver<'p>,
}

impl Producer<'_> {
    fn read_input(&mut self, input: usize, source: &mut dyn Source, plan: &Plan, carry: &mut Carry) -> Result<()> {
        let mut arena = Arena::new();
        loop {
            self.piece.reset(input, self.encodings.len());
            let (began, records_before) = (Instant::now(), source.position().records);
            let most = match self.task.cadence {
                Cadence::Records(every) => (every - self.read % every).min(PIECE_RECORDS as u64) as usize,
                _ => PIECE_RECORDS,
            };
            let mut ended = false;
            while !ended && self.piece.len() < most && self.piece.bytes() < PIECE_BYTES && began.elapsed() < PIECE_TIME
            {
                arena.reset();
                let mut batch = Batch::new(&arena, plan.width(), Batch::ROWS.min(most - self.piece.len()));
                source.fill(&mut batch)?;
                ended = batch.rows.is_empty();
                self.add(&mut batch, plan, carry);
            }
            let position = source.position();
            if position.records != records_before + self.piece.len() as u64 {
                return Err(Fault::failed(format!(
                    "the books do not balance: the reader is at record {}, not {}",
                    position.records,
                    records_before + self.piece.len() as u64
                )));
            }
            self.end_piece(input, position, ended, carry)?;
            if ended {
                return Ok(());
            }
        }
    }

    fn end_piece(&mut self, input: usize, position: Position, ended: bool, carry: &Carry) -> Result<()> {
        let task = &self.task;
        self.piece.fraction = task.fraction_at(input, &position);
        self.piece.end = Mark { input: task.inputs_before + input + usize::from(ended), ..Mark::default() };
        if !ended {
            let prefix = task.reading.inputs.get(input).map(|input| input.content.prefix_digest(position.offset));
            self.piece.end.prefix_digest = prefix.transpose()?.flatten().unwrap_or_default();
            (self.piece.end.position, self.piece.end.carried) = (position, carry.save());
        }
        self.piece.is_last = task.is_done(&self.piece.end);
        self.read += self.piece.len() as u64;
        self.piece = (self.deliver)(std::mem::take(&mut self.piece))?;
        Ok(())
    }

    fn add(&mut self, batch: &mut Batch, plan: &Plan, carry: &mut Carry) {
        let (first, piece, arena) = (self.piece.len(), &mut self.piece, batch.arena);
        batch.rows.iter().for_each(|row| piece.keep(row, self.task.reading.schema.len()));
        carry.apply(batch, &mut |row, carried| piece.carried.push((first + row, carried)));
        for row in batch.rows.iter_mut().filter(|row| row.is_live() && !plan.written_types[row.record_type]) {
            row.fate = Fate::Filtered;
        }
        if !plan.rules.is_empty() {
            plan.rules.apply(batch);
        }
        let mut picked = Vec::new();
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

/// A reject names one field. Its reason mentions a few more, so that the record can be fixed in one go.
#[cold]
fn in_one(problems: Vec<Problem>) -> Problem {
    let mut problems = problems.into_iter();
    let mut first = problems.next().unwrap_or_else(|| Problem::in_record("rejected"));
    problems.by_ref().take(3).for_each(|problem| first.reason.push_str(&format!("; also {problem}")));
    if problems.len() > 0 {
        first.reason.push_str(&format!("; and {} more", problems.len()));
    }
    first
}
