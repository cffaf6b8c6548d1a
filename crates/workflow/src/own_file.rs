//! A triggered run reads its file where it lies, and the sender may have put the next one there since.

use std::fs::File;
use std::path::Path;

use dayend_project::{Definition, FILE_PARAM, Kind, Phase};
use dayend_record::{Fault, Result};
use dayend_store::{LocalFile, LogLevel, NewAlert, Run, step_name_in};

use crate::{Engine, stamp_of};

const PARAMETER_SPELLINGS: [&str; 3] = ["${file}", "${params.file}", "DAYEND_PARAM_FILE"];

/// A run's file, as it is found before a step.
pub(crate) struct OwnFile<'f> {
    engine: &'f Engine<'f>,
    run: &'f Run,
    file: LocalFile,
    /// The hash of what came.
    content: String,
    /// The stamp of what lies there now.
    found: Option<String>,
}

impl<'f> OwnFile<'f> {
    pub fn of(engine: &'f Engine<'f>, run: &'f Run) -> Result<Option<OwnFile<'f>>> {
        let may_have_one = run.slot.is_some() && run.params.contains_key(FILE_PARAM);
        let kept = if may_have_one { engine.store.file_of(run.id)? } else { None };
        Ok(kept.map(|(file, content)| OwnFile { engine, run, found: stamp_of(file.place.as_ref()), file, content }))
    }

    fn looks_replaced(&self) -> bool {
        self.found.as_ref().is_some_and(|found| *found != self.file.stamp)
    }

    /// The copy that its parameter names instead.
    fn spare_in_use(&self) -> Option<&String> {
        self.file.spare.as_ref().filter(|spare| self.run.params.get(FILE_PARAM) == Some(spare))
    }

    /// Refuses if one of these steps would read what is not the run's own.
    pub fn admit(&self, definition: &Definition, steps: impl IntoIterator<Item = usize>) -> Result<()> {
        let (id, place) = (self.run.id, &self.file.place);
        if !self.looks_replaced() {
            return Ok(());
        }
        let Some(reader) = steps.into_iter().find(|&step| self.may_be_read(definition, step)) else { return Ok(()) };
        let hash = File::open(place).and_then(|it| Ok(blake3::Hasher::new().update_reader(it)?.finalize()));
        if hash.map_err(|error| Fault::from(error).context(place))?.to_string() == self.content {
            return Ok(());
        }
        let name = definition.job.name_of(reader);
        let fault = Fault::blocked(format!("{place} is no longer the file of run {id}, so `{name}` may not read it"));
        Err(fault.hint(match self.spare_in_use() {
            Some(spare) => format!("its own content is in {spare}: write ${{file}} in place of the path, and resume"),
            None => format!(
                "the new content gets a run of its own. If it is the same file mended, wait for that run, which goes \
                 on with a half-done load. If not, ask for the old one and submit it from another path. Then \
                 `dayend abandon {id}`, if this run is still unfinished"
            ),
        }))
    }

    /// After a step that can change files. What happened meanwhile is taken for its work, since nothing tells.
    pub fn note_changes(&self, step: &str) -> Result<()> {
        match stamp_of(self.file.place.as_ref()) {
            now if now == self.found || self.spare_in_use().is_some() => Ok(()),
            Some(now) if !self.looks_replaced() => self.adopt(step, &now),
            None if self.looks_replaced() => self.alert_removal(step),
            _ => Ok(()),
        }
    }

    /// For a `job` step that comes back to its child, which has had the file since.
    pub fn note_changes_by_child(&self, step: &str) -> Result<()> {
        let changed = self.found.as_ref().filter(|_| self.looks_replaced() && self.spare_in_use().is_none());
        changed.map_or(Ok(()), |now| self.adopt(step, now))
    }

    /// If the run were blocked now, the next would edit the file again.
    fn adopt(&self, step: &str, stamp: &str) -> Result<()> {
        let text = format!("{} changed during this step; later steps read it as it is", self.file.place);
        self.engine.say(self.run, step, LogLevel::Warning, &text);
        self.engine.store.set_stamp(self.run.id, stamp)
    }

    fn alert_removal(&self, step: &str) -> Result<()> {
        let (run, place) = (self.run, &self.file.place);
        let summary = format!("{place} had been replaced, and was removed during `{step}` of run {}", run.id);
        let detail = "unless a later run has read the new content, find where it went and put it back".to_owned();
        let (job, business_date) = (Some(run.job.clone()), Some(run.business_date));
        let alert = NewAlert { kind: "missing_file", job, run: Some(run.id), business_date, summary, detail };
        self.engine.store.transact(|store| store.raise(&alert))
    }

    /// Any command gets the parameter in its environment. It is taken to use that unless an earlier step has the file.
    fn may_be_read(&self, definition: &Definition, step: usize) -> bool {
        let job = &definition.job;
        let follows_a_reader =
            || job.ancestors(step).iter().enumerate().any(|(other, &is)| is && self.is_named(definition, other));
        let gets_the_place = job.steps[step].is_command() && self.spare_in_use().is_none();
        self.is_named(definition, step) || gets_the_place && job.phase(step) == Phase::Main && !follows_a_reader()
    }

    fn is_named(&self, definition: &Definition, step: usize) -> bool {
        let can_read = match definition.job.steps[step].kind() {
            Ok(Kind::Records | Kind::Command | Kind::Transfer(_) | Kind::Job(_)) => true,
            Ok(Kind::Http(http)) => http.body_file.is_some(),
            _ => false,
        };
        let (work, place) = (definition.work_of(step), Path::new(&self.file.place));
        let path = place.strip_prefix(&definition.folder).unwrap_or(place).to_string_lossy();
        let by_parameter = self.spare_in_use().is_none() && PARAMETER_SPELLINGS.iter().any(|it| has_whole(&work, it));
        can_read && (by_parameter || has_whole(&work, &path))
    }
}

/// `${file}.gz` is another file.
fn has_whole(text: &str, name: &str) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "._-".contains(c));
    text.split(name).skip(1).any(|rest| !goes_on(rest))
}

impl Engine<'_> {
    /// Before any step is reset, so that a run that has succeeded stays so.
    pub fn refuse_rerunning_replaced_file(
        &self,
        definition: &Definition,
        run: &Run,
        label: Option<&str>,
        only: bool,
    ) -> Result<()> {
        let (job, Some(file)) = (&definition.job, OwnFile::of(self, run)?) else { return Ok(()) };
        let Some(label) = label else { return file.admit(definition, 0..job.steps.len()) };
        let Some(first) = job.steps.get_index_of(step_name_in(label)) else { return Ok(()) };
        file.admit(definition, (0..job.steps.len()).filter(|&it| it == first || !only && job.ancestors(it)[first]))
    }
}
