//! Adds to a message's history.

use dayend_port::{Param, params};
use dayend_record::Result;

use crate::session::Session;

pub(super) struct NewEvent<'e> {
    pub message: i64,
    pub event: &'e str,
    pub actor: Option<&'e str>,
    pub detail: Option<String>,
    pub body: &'e [u8],
}

impl Session<'_> {
    pub(super) fn add_events(&mut self, subscription: &str, events: &[NewEvent]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let now = self.number("select {now}", &[])?;
        let rows: Vec<Vec<Param>> = (events.iter())
            .map(|it| {
                params![it.message, subscription, now, it.event, it.actor, it.detail.as_deref(), it.body].to_vec()
            })
            .collect();
        let into = "dayend_message_events (message_id, subscription, at, event, actor, detail, body)";
        self.database.insert_rows(into, &rows)
    }
}
