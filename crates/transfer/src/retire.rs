//! Deleting or archiving a source whose copy is safe. All of it can be repeated.

use dayend_record::{Fault, Result};

use crate::end::{Content, End};

/// Takes the source away, unless it is no longer what was delivered. Says what became of it.
///
/// If an earlier try may have done so, a new file may have come since with the same size and time: `doubt` reads it.
pub(crate) fn retire(
    source: &mut End,
    archive: Option<&mut End>,
    name: &str,
    content: &Content,
    doubt: bool,
    id: &str,
) -> Result<String> {
    let shown = source.place.show(name);
    let Some(stamp) = source.stat(name)? else { return Ok(format!("{shown} is gone already")) };
    if stamp != content.stamp || (doubt && !source.holds(name, content)?) {
        return Ok(format!("{shown} is no longer the file that was copied, so it stays"));
    }
    let Some(archive) = archive else {
        source.at(name, |site, path| site.remove(path))?;
        return Ok(format!("deleted {shown}"));
    };
    let (kept_as, is_there) = name_in_archive(archive, name, content, id)?;
    let outcome = format!("archived {shown} as {}", archive.place.show(&kept_as));
    if is_there {
        source.check_distinct(name, archive, &kept_as, id)?;
        archive.at(&kept_as, |site, path| site.sync(path))?;
    } else {
        archive.make_folder()?;
        let to = archive.place.path(&kept_as);
        if source.place.server == archive.place.server && source.at(name, |site, from| site.rename(from, &to))? {
            return Ok(outcome);
        }
        let draft = archive.fresh_draft(&kept_as, id)?;
        if let Err(fault) = source.copy(name, &stamp, archive, &kept_as, &draft) {
            // The copy's fault matters more than a draft left behind.
            let _ = archive.at(&kept_as, |site, path| site.discard(path, &draft));
            return Err(fault);
        }
        archive.at(&kept_as, |site, path| site.publish(path, &draft))?;
        if source.stat(name)? != Some(stamp) {
            return Ok(format!("{shown} changed while it was archived, so it stays"));
        }
    }
    source.at(name, |site, path| site.remove(path))?;
    Ok(outcome)
}

/// Nothing in an archive is ever replaced. Gives a name that is free, or that has this content already.
fn name_in_archive(archive: &mut End, name: &str, content: &Content, id: &str) -> Result<(String, bool)> {
    let plain = archive.place.name_for(name).to_owned();
    for name in [plain.clone(), format!("{plain}.{id}")] {
        let is_there = archive.stat(&name)?.is_some();
        if !is_there || archive.holds(&name, content)? {
            return Ok((name, is_there));
        }
    }
    let taken = archive.place.show(&format!("{plain}.{id}"));
    Err(Fault::failed(format!("{taken} exists with other content")).hint("move it away"))
}
