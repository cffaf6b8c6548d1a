//! Publishers that come while a commit is under way share the next one, which the first of them makes.

use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use dayend_record::{Fault, Result, locked};
use dayend_store::messages::{Full, Posting, Published};

use crate::Broker;

type Receipt = Result<Result<Vec<Published>, Full>>;
/// It is sent its receipt, or before that `None` if it is to write.
type Waiter = (Vec<Posting>, Sender<Option<Receipt>>);

/// `None` while nobody writes.
#[derive(Default)]
pub struct Queue(Mutex<Option<Vec<Waiter>>>);

/// The right to write. It passes on when dropped.
struct Turn<'q>(&'q Queue);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queue = locked(&self.0.0);
        match queue.as_deref() {
            Some([(_, next), ..]) => drop(next.send(None)),
            _ => *queue = None,
        }
    }
}

impl Broker {
    /// Stores all of these or none, and returns once they are durable.
    pub fn publish(&self, mut postings: Vec<Posting>) -> Receipt {
        // An empty key comes from a variable that was never set, and must not outrank the route's.
        postings.iter_mut().for_each(|posting| drop(posting.content.key.take_if(|key| key.is_empty())));
        postings.iter().try_for_each(Posting::check)?;
        let (sender, answers) = channel();
        {
            let mut queue = locked(&self.queue.0);
            if queue.is_none() {
                drop(sender.send(None));
            }
            queue.get_or_insert_default().push((postings, sender));
        }
        for answer in answers {
            match answer {
                Some(receipt) => return receipt,
                None => self.write_waiting(Turn(&self.queue)),
            }
        }
        Err(Fault::failed("the messages may not have been stored"))
    }

    fn write_waiting(&self, turn: Turn) {
        let waiting = locked(&turn.0.0).replace(Vec::new()).unwrap_or_default();
        let stored = self.store.publish(&waiting.iter().map(|(batch, _)| &batch[..]).collect::<Vec<_>>());
        stored.iter().for_each(|(_, woken)| self.signals.wake(woken));
        for (place, (_, sender)) in waiting.iter().enumerate() {
            drop(sender.send(Some(stored.as_ref().map(|(results, _)| results[place].clone()).map_err(Fault::clone))));
        }
    }
}
