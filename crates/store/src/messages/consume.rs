//! Outside applications that ask for their messages, and answer for each.

use std::time::Duration;

use dayend_port::params;
use dayend_record::{Fault, Result};

use super::offers::PAGE_MESSAGES;
use super::take::{HOLD_COLUMNS, Hold};
use super::{Delivery, Fate, Lane, Message, Settlement, Subscription, SubscriptionKind, new_mark};
use crate::Store;
use crate::session::{Session, to_json};

/// A message that is handed out this often with no acknowledgement is suspended.
const MOST_DELIVERIES: i64 = 10;

#[derive(Debug, Default)]
pub struct Handed {
    /// One of each key at most.
    pub deliveries: Vec<Delivery>,
    /// Asking again at once may give more.
    pub has_moved: bool,
    pub next_due: Option<Duration>,
}

/// What a consumer says of messages that it was handed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Done,
    Again(Duration),
    Bad(String),
}

impl Store {
    /// Hands out up to `most` messages, which come again unless they are answered for within `lease`.
    pub fn hand_out(
        &self,
        name: &str,
        most: usize,
        lease: Duration,
        chooses: &dyn Fn(&Message) -> Result<bool, String>,
    ) -> Result<Handed> {
        self.change_unlocked(|session| {
            let found = session.lock_consumer(name)?;
            let heard = "update dayend_positions set seen_at = {now}, trouble = null
                         where subscription = ? and seen_at < {now} - 60000";
            session.execute(heard, params![name])?;
            if found.is_paused || found.backlog == 0 {
                return Ok(Handed::default());
            }
            let due = session.take_held(&found, most, false)?;
            let fresh = session.take_fresh(&found, PAGE_MESSAGES.min(most as i64 * 4 + 20))?;
            let mut occupied = session.occupied_lanes(name, &fresh)?;
            let (mut fates, mut deliveries) = (Vec::new(), Vec::new());
            for mut delivery in due.deliveries.into_iter().chain(fresh) {
                if deliveries.len() == most {
                    break;
                }
                let is_behind = delivery.held_in.is_none() && occupied.contains(&delivery.lane);
                // Who may read a subscription goes by its pattern, which may have been narrowed since.
                let matches = found.wants.pattern.iter().all(|it| it.matches(&delivery.message.content.topic));
                let fate = match chooses(&delivery.message) {
                    _ if delivery.is_discarded => Fate::Discarded,
                    _ if !matches => Fate::Skipped,
                    Ok(false) => Fate::Skipped,
                    _ if is_behind => Fate::Held,
                    Err(reason) => suspend(&mut delivery, reason),
                    _ if delivery.tries >= MOST_DELIVERIES => suspend(
                        &mut delivery,
                        format!("it was handed out {MOST_DELIVERIES} times, and never acknowledged"),
                    ),
                    Ok(true) => {
                        delivery.tries += 1;
                        deliveries.push(delivery.clone());
                        Fate::Later(lease)
                    }
                };
                if !fate.is_finished() && delivery.lane != Lane::Free {
                    occupied.insert(delivery.lane.clone());
                }
                fates.push((delivery, fate));
            }
            let has_moved = !fates.is_empty();
            if has_moved {
                session.settle(name, &Settlement { fates, ..Settlement::default() }, new_mark())?;
            }
            Ok(Handed { deliveries, has_moved, next_due: due.next_due })
        })
    }

    /// Says how many of them were out. One that was answered for already is left alone.
    pub fn answer(&self, name: &str, ids: &[i64], verdict: &Verdict) -> Result<usize> {
        let select = format!(
            "select {HOLD_COLUMNS} from dayend_holds where {{holds of ids}} and tries > 0
             and state = 'ready'"
        );
        self.change_unlocked(|session| {
            session.lock_consumer(name)?;
            let (mut left, mut count) = (ids.to_vec(), 0);
            loop {
                let holds = session.rows(&select, params![name, &to_json(&left)], Hold::from_row)?;
                let mut page = session.load_held(name, holds)?;
                let Some(last) = page.last().map(|it| it.message.id) else { return Ok(count) };
                left.retain(|id| *id > last);
                count += page.len();
                let fates = page.drain(..).map(|mut delivery| {
                    let fate = match verdict {
                        Verdict::Done => Fate::Delivered,
                        Verdict::Again(wait) => Fate::Later(*wait),
                        Verdict::Bad(reason) => suspend(&mut delivery, reason.clone()),
                    };
                    (delivery, fate)
                });
                session.settle(name, &Settlement { fates: fates.collect(), ..Settlement::default() }, new_mark())?;
            }
        })
    }
}

fn suspend(delivery: &mut Delivery, reason: String) -> Fate {
    delivery.reason = Some(reason);
    Fate::Suspended(None)
}

impl Session<'_> {
    fn lock_consumer(&mut self, name: &str) -> Result<Subscription> {
        match self.lock_subscription(name)? {
            found if found.kind == SubscriptionKind::Consumer => Ok(found),
            _ => Err(Fault::blocked(format!("`{name}` is a route, and delivers its messages itself"))),
        }
    }
}
