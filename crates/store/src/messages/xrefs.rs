//! Cross-references: what one system's key is in another.

use dayend_port::params;
use dayend_record::Result;
use serde::{Deserialize, Serialize};

use super::events::NewEvent;
use super::message::indexable;
use crate::Store;
use crate::journal::storable;
use crate::session::{Session, to_json};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Xref {
    /// Of the mapping, such as `employers`.
    pub name: String,
    pub key: String,
    pub value: String,
}

impl Store {
    /// One answer for each key.
    pub fn look_up_xrefs(&self, name: &str, keys: &[&str]) -> Result<Vec<Option<String>>> {
        let names: Vec<String> = keys.iter().map(|key| indexable(name, key)).collect();
        let select = "select k.value, (select x.value from dayend_xrefs x where x.name = k.value) from {texts} k";
        let found: Vec<(String, Option<String>)> =
            self.read(|session| session.rows(select, params![&to_json(&names)], |row| Ok((row.take()?, row.take()?))))?;
        let found: std::collections::HashMap<_, _> = found.into_iter().collect();
        Ok(names.iter().map(|name| found.get(name).cloned().flatten()).collect())
    }

    /// Messages that wait for one of them go on.
    pub fn set_xrefs(&self, xrefs: &[Xref], actor: &str) -> Result<()> {
        self.change(|session| {
            session.lock_head()?;
            session.put_xrefs(xrefs)?;
            let shown = xrefs.iter().take(20).map(|it| format!("{} {} = {}", it.name, it.key, it.value));
            let detail = format!("{} in all: {}", xrefs.len(), shown.collect::<Vec<_>>().join(", "));
            session.audit_messages(actor, "set-xref", &detail)
        })
    }
}

impl Session<'_> {
    /// Gives the subscriptions that were waiting for one.
    pub(super) fn put_xrefs(&mut self, xrefs: &[Xref]) -> Result<Vec<String>> {
        let upsert = "insert into dayend_xrefs values (?, ?, {now})
                      on conflict (name) do update set value = excluded.value, at = excluded.at";
        let mut woken = Vec::new();
        for xref in xrefs {
            let name = indexable(&xref.name, &xref.key);
            self.execute(upsert, params![&name, &storable(&xref.value)])?;
            woken.extend(self.wake_awaiting(&name)?);
        }
        Ok(woken)
    }

    /// If the cross-reference exists, resumes what waits for it.
    pub(super) fn wake_awaiting(&mut self, name: &str) -> Result<Vec<String>> {
        let select = "select subscription, message_id, lane from dayend_holds
                      where awaits = ? and exists (select 1 from dayend_xrefs where name = ?)";
        let waiting: Vec<(String, i64, String)> =
            self.rows(select, params![name, name], |row| Ok((row.take()?, row.take()?, row.take()?)))?;
        let mut woken = Vec::new();
        for (subscription, message, lane) in waiting {
            self.reopen(&subscription, &[message], [lane].into())?;
            let detail = Some(format!("the cross-reference {name} has arrived"));
            self.add_events(&subscription, &[NewEvent { message, event: "resumed", actor: None, detail, body: &[] }])?;
            woken.push(subscription);
        }
        if !woken.is_empty() {
            self.nudge()?;
        }
        Ok(woken)
    }
}
