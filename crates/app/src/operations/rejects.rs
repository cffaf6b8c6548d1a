//! A run's rejected records.

use std::io::Write;
use std::ops::Range;

use dayend_project::Definition;
use dayend_record::{Fault, Reject, Result};
use dayend_store::{RejectCursor, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Concern, Page, operation, page_size, read_cursor};
use crate::runs::snapshot_of;
use crate::{App, Error};

/// A longer record is cut to this many bytes round its mark.
const MOST_BYTES_SHOWN: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RejectView {
    pub record: u64,
    pub offset: u64,
    pub field: Option<String>,
    pub reason: String,
    pub line: Option<u64>,
    pub file: String,
    pub step: String,
}

/// List a run's rejected records.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRejects {
    pub run: i64,
    pub step: Option<String>,
    pub limit: Option<u64>,
    pub cursor: Option<String>,
}
operation!(ListRejects, Viewer, Page<RejectView>, |it| Run(it.run));

impl RejectView {
    fn of(step: String, Reject { file, origin, problem, .. }: Reject) -> RejectView {
        RejectView {
            record: origin.record,
            offset: origin.offset,
            field: problem.field,
            reason: problem.reason,
            line: Some(origin.line).filter(|&line| line > 0),
            file,
            step,
        }
    }
}

impl ListRejects {
    fn carry_out(self, app: &App) -> Result<Page<RejectView>, Error> {
        let Page { items, next } = self.page(app)?;
        Ok(Page { items: items.into_iter().map(|(step, reject)| RejectView::of(step, reject)).collect(), next })
    }

    /// Each with its step.
    fn page(self, app: &App) -> Result<Page<(String, Reject)>, Error> {
        let (first, mut cursor): (usize, RejectCursor) = read_cursor(&self.cursor)?.unwrap_or_default();
        let (size, mut items) = (page_size(self.limit), Vec::new());
        for (index, step) in app.steps_named(self.run, self.step.as_deref())?.into_iter().enumerate().skip(first) {
            let rejects = app.store()?.reject_page(self.run, &step, &mut cursor, size - items.len() as u64)?;
            items.extend(rejects.into_iter().map(|reject| (step.clone(), reject)));
            if items.len() as u64 == size {
                return Ok(Page::of(items, size, |_| (index, &cursor)));
            }
            cursor = RejectCursor::default();
        }
        Ok(Page { items, next: None })
    }
}

/// List a run's rejected records with their bytes, and where in them the field at fault lies.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExamineRejects {
    pub run: i64,
    pub step: Option<String>,
    pub limit: Option<u64>,
    pub cursor: Option<String>,
}
// As for the raw rejects: these are a partner's own data.
operation!(ExamineRejects, Operator, Page<Examined>, |it| Run(it.run));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Examined {
    #[serde(flatten)]
    pub reject: RejectView,
    pub length: usize,
    /// All, or of a long record those from `skipped` on.
    pub bytes: Vec<u8>,
    pub skipped: usize,
    /// One for each of `bytes`, if the file has a mainframe's layout.
    pub characters: Option<String>,
    /// Among `bytes`. `None` if its place is in doubt.
    pub mark: Option<Range<usize>>,
    /// The field that is marked. For a check or a computed field, that is the one field that it reads.
    pub marked: Option<String>,
}

impl ExamineRejects {
    fn carry_out(self, app: &App) -> Result<Page<Examined>, Error> {
        let (ExamineRejects { run, step, limit, cursor }, home) = (self, app.home(None)?);
        let Page { items, next } = ListRejects { run, step, limit, cursor }.page(app)?;
        let definition = Definition::from_snapshot(&snapshot_of(home, &home.store.run(run)?)?).0;
        let examine = |(step, reject): (String, Reject)| {
            let (head, raw) = (home.store.reject_surround(run, &step)?.0, &reject.raw);
            let defined = definition.as_ref().and_then(|it| Some((it.job.steps.get(&step)?, &it.files)));
            let field = defined.zip(reject.problem.field.as_deref());
            let (marked, mark) =
                field.and_then(|((step, files), field)| step.locate(files, &reject.file, &head, raw, field)).unzip();
            let is_far = |mark: &&Range<usize>| mark.end > MOST_BYTES_SHOWN;
            let skipped = mark.as_ref().filter(is_far).map_or(0, |mark| mark.start.saturating_sub(64) / 16 * 16);
            let bytes: Vec<u8> = raw.iter().skip(skipped).take(MOST_BYTES_SHOWN).copied().collect();
            Ok(Examined {
                length: raw.len(),
                characters: defined.and_then(|(step, _)| step.read.as_ref()?.characters_of(&bytes)),
                marked,
                mark: mark.map(|mark| mark.start - skipped..(mark.end - skipped).min(bytes.len())),
                reject: RejectView::of(step, reject),
                bytes,
                skipped,
            })
        };
        Ok(Page { items: items.into_iter().map(examine).collect::<Result<_, Error>>()?, next })
    }
}

/// Get the rejected records as they came, in a file of their own format.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawRejects {
    pub run: i64,
    pub step: Option<String>,
}

impl RawRejects {
    /// These are a partner's own data, whole.
    pub const ROLE: Role = Role::Operator;

    pub fn write(&self, app: &App, out: &mut dyn Write) -> Result<(), Error> {
        app.allow(RawRejects::ROLE, Concern::Run(self.run))?;
        app.store()?.transact(|store| store.audit(&app.actor, "raw-rejects", Some(self.run), ""))?;
        Ok(app.raw_rejects(self.run, self.step.as_deref(), out)?)
    }
}

impl App<'_> {
    fn raw_rejects(&self, run: i64, step: Option<&str>, out: &mut dyn Write) -> Result<()> {
        let (store, mut steps) = (self.store()?, self.steps_named(run, step)?);
        let with_rejects = store.steps_with_rejects(run)?;
        steps.retain(|step| with_rejects.contains(step));
        let step = match &steps[..] {
            [] => return Ok(()),
            [only] => only,
            several => {
                return Err(Fault::definition("more than one step has rejects, and their files may differ")
                    .hint(format!("name one: {}", several.join(", "))));
            }
        };
        let (head, tail) = store.reject_surround(run, step)?;
        out.write_all(&head)?;
        // Each file's last record lacks what would part it from the next.
        let mut parting: &[u8] = b"";
        store.each_reject(run, step, &mut |Reject { raw, origin, .. }| {
            out.write_all(parting).and_then(|()| out.write_all(&raw))?;
            parting = match raw.trim_ascii_end().last() {
                Some(b'}') if tail.trim_ascii().starts_with(b"]") => b",\n",
                _ if origin.line > 0
                    && tail.is_empty()
                    && !raw.ends_with(b"\0")
                    && !raw.ends_with(b"\n")
                    && !raw.ends_with(b"\r")
                    && raw.is_ascii() =>
                {
                    b"\n"
                }
                _ => b"",
            };
            Ok(())
        })?;
        Ok(out.write_all(&tail)?)
    }
}
