//! Hands full buffers to a second thread, and gets them back empty.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use dayend_record::{Fault, Result};

pub struct Relay {
    pub buffer: Vec<u8>,
    full: SyncSender<Vec<u8>>,
    empty: Receiver<Vec<u8>>,
}

impl Relay {
    /// Passes the buffer on, and waits for an empty one.
    #[inline(never)]
    pub fn pass(&mut self) -> Result<()> {
        let sent = self.full.send(std::mem::take(&mut self.buffer)).ok();
        // The other thread has then failed, and it is its fault that is reported.
        self.buffer = sent.and_then(|()| self.empty.recv().ok()).ok_or_else(Fault::stopped)?;
        Ok(())
    }
}

/// Runs `produce` here and `consume` on another thread, with this many buffers of this size between them.
pub fn relay<T>(
    (buffers, bytes): (usize, usize),
    mut consume: impl FnMut(&[u8]) -> Result<()> + Send,
    produce: impl FnOnce(&mut Relay) -> Result<T>,
) -> Result<T> {
    let ((full, filled), (emptied, empty)) = (sync_channel::<Vec<u8>>(buffers), sync_channel(buffers));
    // Room for the item that goes over the size. Memory that is never touched costs nothing.
    let new_buffer = || Vec::with_capacity(bytes + bytes / 4);
    (1..buffers).for_each(|_| drop(emptied.send(new_buffer())));
    std::thread::scope(|scope| {
        let consumer = std::thread::Builder::new().name("sort".into()).spawn_scoped(scope, move || -> Result<()> {
            for mut buffer in filled {
                consume(&buffer)?;
                buffer.clear();
                drop(emptied.send(buffer));
            }
            Ok(())
        })?;
        let mut relay = Relay { buffer: new_buffer(), full, empty };
        let produced = produce(&mut relay).and_then(|produced| {
            if !relay.buffer.is_empty() {
                relay.pass()?;
            }
            Ok(produced)
        });
        drop(relay);
        consumer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        produced
    })
}
