//! A run reads a local file where it lies. While the run is queued the sender may overwrite that, so a copy is kept.

use std::fs;
use std::path::Path;

use dayend_record::{Fault, Result};
use dayend_store::{LocalFile, Store};
use dayend_workflow::stamp_of;

pub(crate) fn keep_spares(store: &Store, job: &str, into: &Path) -> Result<()> {
    for LocalFile { run, place, stamp, .. } in store.files_without_spare(job)? {
        let (place, is_as_it_came) = (Path::new(&place), || stamp_of(place.as_ref()).as_ref() == Some(&stamp));
        let Some(name) = place.file_name().filter(|_| is_as_it_came()) else { continue };
        let cannot = |error| Fault::from(error).context(format!("cannot keep a copy of {}", place.display()));
        fs::create_dir_all(into).map_err(cannot)?;
        let folder = tempfile::Builder::new().prefix(&format!("run-{run}-")).tempdir_in(into).map_err(cannot)?;
        let spare = folder.path().join(name);
        fs::copy(place, &spare).and_then(|_| fs::File::open(&spare)?.sync_all()).map_err(cannot)?;
        if is_as_it_came() && store.set_spare(run, &spare.to_string_lossy())? {
            drop(folder.keep());
        }
    }
    Ok(())
}
