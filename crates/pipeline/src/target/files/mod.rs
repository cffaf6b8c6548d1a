//! A step that writes files. Nobody sees a file before it is whole, so whatever cannot go on simply starts again.

mod output;
pub(crate) mod replaced;

use std::io::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use dayend_port::{Database, EncodedRows, Mode, Refusals, in_transaction};
use dayend_project::{Checkpoint as Cadence, Step};
use dayend_record::{Fault, Reject, Result};
use serde::{Deserialize, Serialize};

use self::replaced::keep_replaced;
use super::{PendingRejects, hints};
use crate::aside::{Aside, Attempt, Ready, at, put_in_place};
use crate::books::Books;
use crate::commit::{Target, pump};
use crate::control::first_pass;
use crate::input::{Query, patterns_of};
use crate::ledger::{Checkpoint, Hold, Ledger, Load, LoadPlan, LoadState, TargetNote, starts_the_same};
use crate::overwrites::real_path;
use crate::partition::Split;
use crate::plan::{FileOutput, Plan, first_fault, in_write};
use crate::produce::{Encoding, Task};
use crate::reading::{Feed, Reading};
use crate::rejects::{self, RunLoad};
use crate::{Context, Outcome};

/// A spool is thrown away in the end, so unlike a file it reaches the disk only for the sake of checkpoints.
const SPOOL_CHUNK: Duration = Duration::from_secs(10);

/// What a checkpoint says about the files. Part of the ledger's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Written {
    /// A digest of all that decides the files' bytes, besides the input.
    recipe: String,
    /// Each output's work file, and how much of it is committed.
    work: Vec<(PathBuf, u64)>,
    /// Once every row is written and encoded.
    ready: Option<Vec<Ready>>,
}

impl Written {
    fn of(checkpoint: &Checkpoint) -> Written {
        serde_json::from_str(&checkpoint.output).unwrap_or_default()
    }
}

pub(crate) fn run(step: &Step, feed: &Feed, load_rejects: RunLoad, context: &Context) -> Result<Outcome> {
    Query::forget_spools(context);
    let mut reading =
        Reading::open(step, feed, &hints(step, std::iter::empty(), context), !step.needs_first_pass(), context)?;
    let outputs = bind_outputs(step, &reading, context)?;
    first_pass(step, &mut reading, context)?;

    let choice_of = |output: &FileOutput| {
        let deciding = serde_json::json!([context.variables.mentioned_in(&output.name), patterns_of(step, context)]);
        blake3::hash(deciding.to_string().as_bytes()).to_string()
    };
    let note = |output: &FileOutput| TargetNote {
        name: context.definition.folder.join(&output.name).display().to_string(),
        mode: Mode::Replace,
        alias: output.is_split().then(|| choice_of(output)),
    };
    let plan = LoadPlan {
        targets: outputs.iter().map(note).collect(),
        inputs: reading.notes(),
        split: Split::none(),
        business_date: context.business_date,
        label: context.label.clone(),
        worker: None,
        spread: None,
    };
    let (mut database, ledger) = open_ledger(context)?;
    let load = in_transaction(&mut *database, |database| settle(&ledger, database, &plan, context))?;
    context.observer.load_found(&load.id).inspect_err(|_| drop(ledger.release(&mut *database, &load.id)))?;
    if load.state == LoadState::Finished {
        return super::report_finished(&ledger, &mut *database, &load, &reading, context);
    }
    let mut target = FileTarget {
        database,
        ledger,
        hold: Hold { load: load.id.clone(), part: 0, fence: load.parts[0].fence },
        outputs: &outputs,
        reading: &reading,
        context,
        attempt: Attempt::new(plan.targets.iter().map(|target| target.name.as_str())),
        recipe: recipe_of(step, &reading, context),
        work: Vec::new(),
        committed: load.parts[0].checkpoint.clone(),
        resumed: false,
        pending: PendingRejects::default(),
    };
    let written = target.write_all(step, &load, &plan, load_rejects);
    if written.is_ok() || target.committed.counts.read == 0 && Written::of(&target.committed).ready.is_none() {
        target.sweep(true);
    }
    let _ = target.ledger.release(&mut *target.database, &load.id);
    written
}

/// Another version of Dayend may give another digest. That only starts the file again, which nobody has seen yet.
fn recipe_of(step: &Step, reading: &Reading, context: &Context) -> String {
    let rules = (&step.lookup, &step.program, &step.env, &step.map, &step.check, &step.filter);
    let definition = format!("{:?}", (&step.read, rules, &step.write, context.definition.files.read_so_far()));
    let variables = context.variables.mentioned_in(&definition);
    blake3::hash(format!("{} {definition} {variables:?} {:?}", context.label, reading.schema).as_bytes()).to_string()
}

/// Removes the load's temporary files. Nothing of it was ever visible.
pub(crate) fn abandon(id: &str, context: &Context) -> Result<()> {
    let (mut database, ledger) = open_ledger(context)?;
    let Some(load) = ledger.load(&mut *database, id)?.filter(|load| load.state == LoadState::Open) else {
        return Ok(());
    };
    ledger.refuse_if_live(&load)?;
    let load = in_transaction(&mut *database, |database| ledger.take_over(database, &load))?;
    let (mut attempt, written) =
        (Attempt::new(load.plan.targets.iter().map(|it| it.name.as_str())), Written::of(&load.parts[0].checkpoint));
    written
        .work
        .iter()
        .map(|(path, _)| path)
        .chain(written.ready.iter().flatten().map(|it| &it.aside))
        .for_each(|path| attempt.include(path));
    attempt.sweep(true);
    in_transaction(&mut *database, |database| ledger.erase(database, id))
}

fn open_ledger(context: &Context) -> Result<(Box<dyn Database>, Ledger)> {
    let mut database = (context.connect)(context.store()?.url)?;
    let ledger = Ledger::new("", database.dialect()).for_step(context);
    ledger.install(&mut *database)?;
    ledger.oust_predecessors(&mut *database, context)?;
    Ok((database, ledger))
}

pub(super) fn bind_outputs(step: &Step, reading: &Reading, context: &Context) -> Result<Vec<FileOutput>> {
    let plan = Plan::bind(step, reading.shape(context), None).map_err(first_fault)?;
    let bind = |(index, (write, output)): (usize, (&dayend_project::Write, _))| {
        let bound = FileOutput::bind(write, output, reading.shape(context)).map_err(in_write(index))?;
        // A name that is the same for every record must have a value now.
        write
            .file
            .iter()
            .filter(|_| !bound.is_split())
            .try_for_each(|name| context.render(name).map(drop))
            .map_err(|fault| in_write(index)(fault.under(&["file"])))?;
        Ok(bound)
    };
    step.write.iter().zip(&plan.outputs).enumerate().map(bind).collect()
}

/// Takes over the open load of these files, or begins one.
fn settle(ledger: &Ledger, database: &mut dyn Database, plan: &LoadPlan, context: &Context) -> Result<Load> {
    ledger.lock(database)?;
    let digests = |plan: &LoadPlan| plan.inputs.iter().map(|input| input.digest.clone()).collect::<Vec<_>>();
    let earlier = context.earlier_load.as_ref().map(|id| ledger.load(database, id)).transpose()?.flatten();
    let is_done = |load: &Load| {
        // Another run that took the load over has written the files anew, in its own way.
        load.state == LoadState::Finished
            && load.plan.label == plan.label
            && load.plan.targets == plan.targets
            && digests(&load.plan) == digests(plan)
    };
    if let Some(load) = earlier.filter(|load| is_done(load) && !context.choices.from_start) {
        return Ok(load);
    }
    if let Some(load) = ledger.unfinished_loads(database)?.into_iter().find(|load| load.plan.targets == plan.targets) {
        ledger.refuse_if_live(&load)?;
        return ledger.take_over(database, &load);
    }
    let id = ledger.insert(database, plan)?;
    ledger.load(database, &id)?.ok_or_else(|| Fault::failed("the new load is not in the ledger"))
}

struct FileTarget<'f> {
    database: Box<dyn Database>,
    ledger: Ledger,
    hold: Hold,
    outputs: &'f [FileOutput],
    reading: &'f Reading,
    context: &'f Context<'f>,
    attempt: Attempt,
    recipe: String,
    /// One for each output.
    work: Vec<Aside>,
    committed: Checkpoint,
    resumed: bool,
    /// The store is locked only for the moment of a commit, so rejects wait here.
    pending: PendingRejects,
}

impl FileTarget<'_> {
    fn write_all(&mut self, step: &Step, load: &Load, plan: &LoadPlan, load_rejects: RunLoad) -> Result<Outcome> {
        let (context, earlier) = (self.context, Written::of(&self.committed));
        let goes_on = !context.choices.from_start && earlier.recipe == self.recipe && self.inputs_allow(load)?;
        // Nobody sees a checkpoint of a file, so `none` would only cost the means to resume.
        let cadence = match step.checkpoint {
            Cadence::None | Cadence::Adaptive if self.has_only_spools() => Cadence::Every(SPOOL_CHUNK),
            Cadence::None => Cadence::Adaptive,
            chosen => chosen,
        };
        let task = Task::whole(step, context, self.reading, cadence);
        let ready = earlier.ready.filter(|_| goes_on && task.share.is_done(&self.committed.mark));
        if ready.is_none() {
            self.start_work(goes_on, Some(plan))?;
        }
        let mut encodings: Vec<Encoding> = self.outputs.iter().map(FileOutput::encoding).collect();
        let from = self.committed.clone();
        let books =
            Books::open(context.observer, step.rejects.limit, &plan.inputs, self.reading.surround(), &[from.counts])?;
        let mut end = pump(&task, &books, self, &mut encodings, from)?;
        let ready = ready.map_or_else(|| self.make_ready(&mut end), Ok)?;
        rejects::deliver(step, &load.id, &mut |after| self.rejects_after(after), load_rejects, context)?;
        keep_replaced(&ready, context)?;
        self.ledger.own_part(&mut *self.database, &self.hold)?;
        put_in_place(&ready)?;
        ready.iter().for_each(|file| self.attempt.include(&file.path));
        // Once the load is finished, no attempt comes back to remove what killed ones left here.
        self.sweep(false);
        in_transaction(&mut *self.database, |database| {
            self.ledger.enter_all(database, load)?;
            self.ledger.set_state(database, &load.id, LoadState::Finished)
        })?;
        let paths: Vec<String> = ready.iter().map(|file| file.path.display().to_string()).collect();
        context.note(&if paths.len() > 3 || paths.is_empty() {
            format!("wrote {} files", paths.len())
        } else {
            format!("wrote {}", paths.join(", "))
        });
        Ok(Outcome::Done { counts: end.counts, warned: false, output: paths.join("\n") })
    }

    /// An attempt that has lost the load removes nothing: its successor's files are there, and it may need ours.
    fn sweep(&mut self, own_too: bool) {
        self.attempt.sweep_if(own_too, || self.ledger.own_part(&mut *self.database, &self.hold).is_ok());
    }

    fn has_only_spools(&self) -> bool {
        !self.outputs.iter().any(FileOutput::is_direct)
    }

    /// Whether what the load has read is still the start of the inputs.
    fn inputs_allow(&self, load: &Load) -> Result<bool> {
        let (mark, inputs) = (&self.committed.mark, &self.reading.inputs);
        if self.reading.stream.is_some() {
            return Ok(mark.input == 1);
        }
        let same = |index: usize| {
            load.plan.inputs.get(index).zip(inputs.get(index)).filter(|(old, new)| old.name == new.note.name)
        };
        let done_are_unchanged =
            (0..mark.input).all(|index| same(index).is_some_and(|(old, new)| old.digest == new.note.digest));
        let current = same(mark.input).map_or(Ok(false), |(old, new)| {
            Ok::<_, Fault>(old.read_otherwise_in(&new.note).is_none() && starts_the_same(new, old, mark)?)
        })?;
        Ok(done_are_unchanged && (mark.position.records == 0 || current))
    }

    /// Opens work files of this attempt's own: with the committed part of the last attempt's if it `goes_on`, or else
    /// from nothing.
    fn start_work(&mut self, goes_on: bool, plan: Option<&LoadPlan>) -> Result<()> {
        let earlier = Written::of(&self.committed).work;
        let is_whole = |(path, length): &(PathBuf, u64)| path.metadata().is_ok_and(|file| file.len() >= *length);
        self.resumed = goes_on
            && self.committed.counts.read > 0
            && earlier.len() == self.outputs.len()
            && earlier.iter().all(is_whole);
        earlier.iter().for_each(|(path, _)| self.attempt.include(path));
        if !self.resumed {
            self.sweep(true);
        }
        self.work.clear();
        for (index, output) in self.outputs.iter().enumerate() {
            let path = self.context.definition.folder.join(&output.name);
            let mut work = if output.is_direct() {
                self.attempt.create(&path)?
            } else {
                self.attempt.create(&self.context.work_folder()?.join("spool"))?.into_spool()
            };
            let started = match earlier.get(index).filter(|_| self.resumed) {
                Some((earlier, length)) => work.continue_from(earlier, *length),
                None => work.write_all(&output.ends().unwrap_or_default().0),
            };
            started.map_err(at(&path)).inspect_err(|_| drop(std::fs::remove_file(&work.path)))?;
            self.work.push(work);
        }
        self.attempt.sync_folders()?;
        let mut start = if self.resumed { self.committed.clone() } else { Checkpoint::default() };
        let resumed = self.resumed;
        self.save(&mut start, None, |ledger, database, load| {
            plan.iter().try_for_each(|plan| ledger.set_plan(database, load, plan))?;
            if resumed { Ok(()) } else { ledger.drop_rejects(database, load) }
        })?;
        self.sweep(false);
        if resumed {
            self.context.note(&format!("going on after {} records", start.counts.read));
        }
        Ok(())
    }

    fn make_ready(&mut self, end: &mut Checkpoint) -> Result<Vec<Ready>> {
        let mut ready = Vec::new();
        for (output, work) in self.outputs.iter().zip(&mut self.work) {
            ready.extend(output.finish(
                work,
                !self.resumed && end.counts.rejected == 0,
                &mut self.attempt,
                self.context,
            )?);
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = ready.iter().find(|file| !seen.insert(real_path(&file.path))) {
            return Err(Fault::failed(format!("two outputs would both write {}", twice.path.display())));
        }
        if let Some(file) = ready.iter().find(|file| self.context.corrects.is_some() && file.path.exists()) {
            let message = format!("{} would be replaced by the corrections alone", file.path.display());
            return Err(Fault::failed(message).hint("write another file"));
        }
        self.attempt.sync_folders()?;
        self.save(end, Some(ready.clone()), |_, _, _| Ok(())).map(|()| ready)
    }

    /// Syncs the work files, then commits the checkpoint that covers them, with whatever else `also` does.
    fn save(
        &mut self,
        to: &mut Checkpoint,
        ready: Option<Vec<Ready>>,
        also: impl FnOnce(&Ledger, &mut dyn Database, &str) -> Result<()>,
    ) -> Result<()> {
        // Finishing adds a tail to a work file, which no resume may take for rows.
        let work = if ready.is_none() { &self.work[..] } else { &[] };
        work.iter().try_for_each(|work| work.sync().map_err(at(&work.path)))?;
        let work = work.iter().map(|work| (work.path.clone(), work.length)).collect();
        to.output = serde_json::to_string(&Written { recipe: self.recipe.clone(), work, ready })
            .map_err(|error| Fault::failed(error.to_string()))?;
        let (before, rejects) = self.pending.take();
        in_transaction(&mut *self.database, |database| {
            self.ledger.enter(database, &self.hold, &self.committed)?;
            also(&self.ledger, database, &self.hold.load)?;
            self.ledger.add_rejects(database, &self.hold, before, &rejects)?;
            self.ledger.advance(database, &self.hold, to)
        })?;
        self.committed = to.clone();
        Ok(())
    }
}

impl Target for FileTarget<'_> {
    fn begin(&mut self, _: &Checkpoint) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, _: &mut Refusals) -> Result<()> {
        let mut outputs = self.work.iter_mut().zip(rows).zip(self.outputs);
        outputs.try_for_each(|((work, rows), output)| {
            work.write_all(rows.bytes_of(rows.rows_of(0..records))).map_err(at(output.name.as_ref()))
        })
    }

    fn keep_rejects(&mut self, before: u64, rejects: &[Reject]) -> Result<()> {
        self.pending.add(before, rejects);
        Ok(())
    }

    fn rejects_after(&mut self, after: u64) -> Result<Vec<Reject>> {
        match self.pending.after(after) {
            Some(rejects) => Ok(rejects),
            None => self.ledger.rejects_after(&mut *self.database, &self.hold, after),
        }
    }

    /// So that reading goes on while the file is synced.
    fn pieces_waiting(&self) -> usize {
        4
    }

    fn wants_commit(&self) -> bool {
        self.pending.is_large()
    }

    fn commit(&mut self, to: &mut Checkpoint, is_last: bool) -> Result<()> {
        // The checkpoint of the finished files will cover these rows.
        if is_last && self.has_only_spools() && self.pending.rejects.is_empty() {
            return Ok(());
        }
        self.save(to, None, |_, _, _| Ok(()))
    }

    fn rollback(&mut self) {
        self.pending.take();
    }

    fn recover(&mut self) -> Result<Checkpoint> {
        self.database.reconnect()?;
        self.committed = in_transaction(&mut *self.database, |database| self.ledger.regain(database, &mut self.hold))?;
        // A second run of a query is another snapshot.
        self.start_work(self.reading.stream.is_none(), None)?;
        Ok(self.committed.clone())
    }
}
