//! A triggered run reads its file where it lies, and the sender may have put the next one there since.

use std::fs::File;
use std::path::Path;

use dayend_project::{Definition, FILE_PARAM, Kind, Phase};
use dayend_record::{Fault, Result};
use dayend_store::{Run, step_name_in};

use crate::{Engine, stamp_of};

impl Engine<'_> {
    /// Refuses if one of these steps would read what is not the run's own. That content gets a run of its own.
    pub(crate) fn refuse_replaced_file(
        &self,
        definition: &Definition,
        run: &Run,
        steps: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        let Some(path) = run.params.get(FILE_PARAM).filter(|_| run.slot.is_some()) else { return Ok(()) };
        let Some((file, content)) = self.store.file_of(run.id)? else { return Ok(()) };
        let place = Path::new(&file.place);
        if file.spare.as_ref() == Some(path) || stamp_of(place).is_none_or(|now| now == file.stamp) {
            return Ok(());
        }
        let Some(reader) = steps.into_iter().find(|&step| may_read(definition, step, place)) else { return Ok(()) };
        let hash = File::open(place).and_then(|it| Ok(blake3::Hasher::new().update_reader(it)?.finalize()));
        if hash.map_err(|error| Fault::from(error).context(&file.place))?.to_string() == content {
            return Ok(());
        }
        let (id, name) = (run.id, definition.job.name_of(reader));
        let message = format!("{} is no longer the file of run {id}, so `{name}` may not read it", file.place);
        Err(Fault::blocked(message).hint(format!(
            "the new content gets a run of its own; `dayend abandon {id}` gives this one up if it is unfinished, \
             and the old content can be submitted from another path"
        )))
    }

    /// Before any step is reset, so that a run that has succeeded stays so.
    pub fn refuse_rerunning_replaced_file(
        &self,
        definition: &Definition,
        run: &Run,
        label: Option<&str>,
        only: bool,
    ) -> Result<()> {
        let job = &definition.job;
        let Some(label) = label else { return self.refuse_replaced_file(definition, run, 0..job.steps.len()) };
        let Some(first) = job.steps.get_index_of(step_name_in(label)) else { return Ok(()) };
        let repeated = (0..job.steps.len()).filter(|&step| step == first || !only && job.ancestors(step)[first]);
        self.refuse_replaced_file(definition, run, repeated)
    }
}

/// Any command gets the file's path in its environment. It is taken to use that unless an earlier step has the file.
fn may_read(definition: &Definition, step: usize, place: &Path) -> bool {
    let job = &definition.job;
    let follows_a_reader =
        || job.ancestors(step).iter().enumerate().any(|(other, &is)| is && names_file(definition, other, place));
    names_file(definition, step, place)
        || job.steps[step].is_command() && job.phase(step) == Phase::Main && !follows_a_reader()
}

fn names_file(definition: &Definition, step: usize, place: &Path) -> bool {
    let can_read = match definition.job.steps[step].kind() {
        Ok(Kind::Records | Kind::Command | Kind::Transfer(_) | Kind::Job(_)) => true,
        Ok(Kind::Http(http)) => http.body_file.is_some(),
        _ => false,
    };
    let work = definition.work_of(step).to_lowercase();
    let mut expressions = work.split("${").skip(1).filter_map(|rest| rest.split('}').next());
    let is_the_param = |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == FILE_PARAM);
    let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    can_read && (expressions.any(is_the_param) || work.contains("dayend_param_file") || work.contains(&name))
}
