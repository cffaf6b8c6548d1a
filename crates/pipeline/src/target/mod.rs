//! Where a step's rows go: tables, files or standard output.

pub(crate) mod files;
pub(crate) mod print;
pub(crate) mod tables;

use dayend_port::{Database, Hints};
use dayend_project::Step;
use dayend_record::{Field, Reject, Result, Type, names};
use dayend_rules::RuleSet;

use crate::ledger::{Ledger, Load};
use crate::plan::{pairs, rule_set};
use crate::reading::Reading;
use crate::{Context, Outcome, rejects};

/// What a reader may assume about its fields, given the columns that they are bound for.
pub(crate) fn hints(step: &Step, columns: impl Iterator<Item = Field>, context: &Context) -> Hints {
    let mapped: Vec<&str> =
        step.map.keys().chain(step.write.iter().flat_map(|write| write.map.keys())).map(String::as_str).collect();
    let mut read = rule_set(step).names();
    read.extend(
        RuleSet { map: step.lookup.values().flat_map(|lookup| pairs(&lookup.key)).collect(), ..RuleSet::default() }
            .names(),
    );
    read.extend(step.write.iter().filter_map(|write| write.explode.clone()));
    let mut hints = Hints { names: read.clone(), zone: context.zone().map(str::to_owned), ..Hints::default() };
    for column in columns {
        let among = |names: &[&str]| names.iter().any(|name| names::fold(name) == names::fold(&column.name));
        // A mapped column's type is that of the result, not of the field; and rules need a document's inside.
        let misleads =
            among(&mapped) || column.ty == Type::Json && among(&read.iter().map(String::as_str).collect::<Vec<_>>());
        if misleads {
            hints.names.push(column.name);
        } else if hints.columns.find(&column.name).is_none() {
            hints.columns.fields.push(column);
        }
    }
    hints
}

/// The last commit went through, and the store never heard of it.
fn report_finished(
    ledger: &Ledger,
    database: &mut dyn Database,
    load: &Load,
    reading: &Reading,
    context: &Context,
) -> Result<Outcome> {
    let (head, tail) = reading.surround();
    context.observer.began(load.counts(), (&head, &tail))?;
    rejects::each_page(&mut |after| ledger.rejects_of_load_after(database, &load.id, after), |page| {
        context.observer.rejected(page)
    })?;
    let files = load
        .plan
        .targets
        .iter()
        .map(|target| target.name.as_str())
        .filter(|name| std::path::Path::new(name).is_absolute());
    Ok(Outcome::Done { counts: load.counts(), warned: false, output: files.collect::<Vec<_>>().join("\n") })
}

/// The open chunk's rejects, for a target that has no open transaction to keep them in.
#[derive(Default)]
struct PendingRejects {
    /// How many came before these.
    before: u64,
    rejects: Vec<Reject>,
    bytes: usize,
}

impl PendingRejects {
    fn add(&mut self, before: u64, rejects: &[Reject]) {
        self.before = before - self.rejects.len() as u64;
        self.rejects.extend_from_slice(rejects);
        self.bytes += rejects
            .iter()
            .map(|reject| size_of::<Reject>() + reject.raw.len() + reject.problem.reason.len())
            .sum::<usize>();
    }

    /// `None` if the next one is not here.
    fn after(&self, after: u64) -> Option<Vec<Reject>> {
        self.rejects
            .get(after.checked_sub(self.before)? as usize..)
            .filter(|rest| !rest.is_empty())
            .map(<[Reject]>::to_vec)
    }

    fn is_large(&self) -> bool {
        self.bytes > 4 << 20
    }

    fn take(&mut self) -> (u64, Vec<Reject>) {
        let taken = std::mem::take(self);
        (taken.before, taken.rejects)
    }
}
