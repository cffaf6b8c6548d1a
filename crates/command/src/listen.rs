//! A thread that empties a child's pipes, so that the child never waits on them.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};

use crate::transcript::{Heard, Stream, Transcript};

pub struct Listener {
    /// Closing it wakes the thread.
    alarm: PipeWriter,
    thread: JoinHandle<Heard>,
}

impl Listener {
    pub fn start(pipes: Vec<(Stream, File)>, transcript: Transcript) -> io::Result<Listener> {
        let (woken, alarm) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || listen(pipes, &woken, transcript))?;
        Ok(Listener { alarm, thread })
    }

    /// Takes what has been written so far, without waiting for the pipes to close.
    pub fn finish(self) -> Heard {
        drop(self.alarm);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn listen(mut pipes: Vec<(Stream, File)>, woken: &PipeReader, mut transcript: Transcript) -> Heard {
    let mut buffer = vec![0; 64 << 10];
    while !pipes.is_empty() {
        let mut watched = vec![PollFd::new(woken, PollFlags::IN)];
        watched.extend(pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)));
        if poll(&mut watched, None).is_err() {
            continue;
        }
        let mut ready = watched.iter().map(|one| !one.revents().is_empty()).collect::<Vec<_>>().into_iter();
        if ready.next() == Some(true) {
            break;
        }
        pipes.retain_mut(|(stream, pipe)| {
            ready.next() != Some(true)
                || match pipe.read(&mut buffer) {
                    Ok(length) => {
                        transcript.hear(*stream, &buffer[..length]);
                        length > 0
                    }
                    Err(error) => error.kind() == ErrorKind::Interrupted,
                }
        });
    }
    for (stream, mut pipe) in pipes {
        let mut waiting = vec![0; rustix::io::ioctl_fionread(&pipe).unwrap_or(0) as usize];
        if pipe.read_exact(&mut waiting).is_ok() {
            transcript.hear(stream, &waiting);
        }
        // A background process may still hold the pipe, and would be killed for writing to a closed one.
        let _ = thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink()));
    }
    transcript.close()
}
