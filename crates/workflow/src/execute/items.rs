//! Lists the items of a `for_each`, once. Later attempts work through the same list.

use dayend_project::ForEach;
use dayend_record::{Fault, Result};

use super::Execution;
use crate::scope::Item;

/// Each is a row in the store, with two commits of its own. More is a job for a records step.
const MOST_ITEMS: usize = 1_000_000;

impl Execution<'_> {
    pub(super) fn list_items(&self, for_each: &ForEach) -> Result<Option<Vec<String>>> {
        if self.claim.step.memo.is_some() {
            return Ok(None);
        }
        let mut items = Vec::new();
        let mut add = |item: Item| {
            items.push(serde_json::to_string(&item).map_err(|error| Fault::failed(error.to_string()))?);
            if items.len() > MOST_ITEMS {
                Err(Fault::failed(format!("`for_each` takes at most {MOST_ITEMS} items")))
            } else {
                Ok(())
            }
        };
        let listed = self.with_context(|context| {
            let secrets = context.secrets();
            for given in for_each.values.iter().flatten() {
                let value = context.render(given)?;
                if secrets.mask(&value) != value && secrets.mask(given) == *given {
                    return Err(
                        Fault::definition("an item holds a secret, and items are stored").hint("pass it in `env`")
                    );
                }
                add(Item::of_text(&value))?;
            }
            for pattern in &for_each.files {
                let files = dayend_pipeline::files_matching(&context.path(pattern)?)?;
                files.iter().try_for_each(|file| add(Item::of_text(&file.to_string_lossy())))?;
            }
            let query = for_each.db.as_deref().zip(for_each.query.as_deref());
            query.map_or(Ok(()), |(db, query)| {
                dayend_pipeline::each_row(db, query, context, &mut |schema, row| add(Item::of_row(schema, row)))
            })
        });
        listed.map(|()| Some(items)).map_err(|fault| fault.under(&["for_each"]))
    }
}
