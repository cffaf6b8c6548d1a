//! Where the order of records matters, only some partitions keep it.

use dayend_project::Step;
use dayend_record::{Fault, Result, names};

/// Refuses partitions that would change the order of records that depend on each other, as those with one `key` do.
pub(crate) fn order_matters(step: &Step, why: &str, key: &[String]) -> Result<()> {
    let Some(partitions) = step.partitions.as_ref().filter(|partitions| partitions.count > 1) else { return Ok(()) };
    let among = |field: &str, names: &[String]| names.iter().any(|name| names::fold(name) == names::fold(field));
    if partitions.kept_together().next().is_some() && partitions.kept_together().all(|field| among(field, key)) {
        return Ok(());
    }
    let hint = match key.iter().find(|field| field.chars().all(|c| c.is_alphanumeric() || c == '_')) {
        Some(field) => format!("split by its key: partitions: {{count: {}, key: {field}}}", partitions.count),
        None => "its key is computed, and only a field as it is read can split a load: remove `partitions`".to_owned(),
    };
    Err(Fault::definition(format!("{why}, so the order of records matters, and these partitions would change it"))
        .hint(hint)
        .under(&["partitions"]))
}

pub(crate) fn order_matters_to_lookup(step: &Step, name: &str) -> Result<()> {
    order_matters(
        step,
        &format!("the lookup `{name}` reads what this step writes"),
        &step.lookup[name].key.values().cloned().collect::<Vec<_>>(),
    )
}
