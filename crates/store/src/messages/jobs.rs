//! Runs that messages start, and the answers that their senders are owed.

use dayend_port::params;
use dayend_record::Result;

use super::events::NewEvent;
use crate::Store;
use crate::journal::storable;
use crate::session::Session;

/// Makes a run, and gives its number.
pub type Submit = Box<dyn Fn(&mut Session) -> Result<i64>>;

/// It commits with the end of its message, so the one is never without the other.
pub struct JobStart {
    pub message: i64,
    pub job: String,
    pub submit: Submit,
    pub reply_to: Option<String>,
    pub correlation_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwedReply {
    pub message: i64,
    pub run: i64,
    pub reply_to: String,
    pub correlation_id: Option<String>,
}

impl Store {
    pub fn owed_replies(&self, subscription: &str) -> Result<Vec<OwedReply>> {
        let select = "select message_id, run_id, reply_to, correlation_id from dayend_owed_replies
                      where subscription = ? order by message_id, run_id";
        self.read(|session| {
            session.rows(select, params![subscription], |row| {
                Ok(OwedReply {
                    message: row.take()?,
                    run: row.take()?,
                    reply_to: row.take()?,
                    correlation_id: row.take()?,
                })
            })
        })
    }

    /// With why it could not be sent, if it never can be.
    pub fn end_owed_reply(&self, subscription: &str, reply: &OwedReply, refusal: Option<&str>) -> Result<()> {
        let delete = "delete from dayend_owed_replies where subscription = ? and message_id = ? and run_id = ?";
        let event = if refusal.is_some() { "unanswered" } else { "answered" };
        self.change_unlocked(|session| {
            let detail = Some(storable(refusal.unwrap_or(&reply.reply_to)));
            match session.execute(delete, params![subscription, reply.message, reply.run])? {
                0 => Ok(()),
                _ => session.add_events(
                    subscription,
                    &[NewEvent { message: reply.message, event, actor: None, detail, body: &[] }],
                ),
            }
        })
    }
}

impl Session<'_> {
    /// Whoever sent or edited the message, or one that it was made from.
    fn authors_of(&mut self, message: i64) -> Result<Vec<String>> {
        let select = "with recursive line (id, parent, sender) as (
                        select id, parent, sender from dayend_messages where id = ?
                        union select m.id, m.parent, m.sender from line join dayend_messages m on m.id = line.parent)
                      select sender from line
                      union select actor from dayend_message_events
                        where message_id in (select id from line) and event = 'edited' and actor is not null";
        self.column(select, params![message])
    }

    pub(super) fn start_job(&mut self, subscription: &str, start: &JobStart) -> Result<()> {
        let run = (start.submit)(self)?;
        self.authors_of(start.message)?.iter().try_for_each(|name| self.note_starter(run, name))?;
        self.note_publishers_of(start.message, run)?;
        if let Some(reply_to) = start.reply_to.as_deref().map(storable) {
            let insert = "insert into dayend_owed_replies values (?, ?, ?, ?, ?) on conflict do nothing";
            let correlation_id = start.correlation_id.as_deref().map(storable);
            self.execute(insert, params![subscription, start.message, run, &reply_to, correlation_id.as_deref()])?;
        }
        let detail = Some(format!("run {run} of {}", start.job));
        self.add_events(
            subscription,
            &[NewEvent { message: start.message, event: "started", actor: None, detail, body: &[] }],
        )
    }
}
