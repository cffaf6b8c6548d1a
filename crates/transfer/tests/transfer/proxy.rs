//! A TCP proxy that breaks every connection through it at a chosen point, once.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy)]
pub enum After {
    Bytes(usize),
    /// Reads from either side: with one small request at a time, requests and answers.
    Messages(usize),
}

#[derive(Clone, Copy)]
pub enum Trouble {
    Cut,
    /// The connections stay open and carry nothing more.
    Stall,
}

type Alarm = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    plan: Option<(After, Trouble, Alarm)>,
    sockets: Vec<TcpStream>,
    /// Connections made in an earlier era carry nothing more.
    era: usize,
}

#[derive(Clone, Default)]
pub struct Proxy(Arc<Mutex<State>>);

impl Proxy {
    /// Forwards each connection to the port that `upstream` gives at that moment.
    pub fn serve(&self, listener: TcpListener, upstream: impl Fn() -> Option<u16> + Send + 'static) {
        let proxy = self.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(Ok(server)) = upstream().map(|port| TcpStream::connect(("127.0.0.1", port))) else { continue };
                let mut state = proxy.0.lock().unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    to.set_nodelay(true).unwrap();
                    let (proxy, era) = (proxy.clone(), state.era);
                    state.sockets.push(from.try_clone().unwrap());
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || proxy.pump(era, from, to));
                }
            }
        });
    }

    /// Calls `alarm` when the trouble comes.
    pub fn plan(&self, after: After, trouble: Trouble, alarm: impl FnOnce() + Send + 'static) {
        self.0.lock().unwrap().plan = Some((after, trouble, Box::new(alarm)));
    }

    /// Closes every connection and drops the plan. True if its trouble had come.
    pub fn reset(&self) -> bool {
        let mut state = self.0.lock().unwrap();
        state.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        state.era += 1;
        state.plan.take().is_none()
    }

    fn pump(&self, era: usize, mut from: TcpStream, mut to: TcpStream) {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let count = from.read(&mut buffer).unwrap_or(0);
            if !self.lets_pass(era, count) {
                return;
            }
            if count == 0 || to.write_all(&buffer[..count]).is_err() {
                return drop(to.shutdown(Shutdown::Write));
            }
        }
    }

    fn lets_pass(&self, era: usize, count: usize) -> bool {
        let mut state = self.0.lock().unwrap();
        if era < state.era {
            return false;
        }
        let (left, spent) = match &mut state.plan {
            Some((After::Bytes(left), ..)) => (left, count),
            Some((After::Messages(left), ..)) => (left, count.min(1)),
            None => return true,
        };
        if let Some(rest) = left.checked_sub(spent) {
            *left = rest;
            return true;
        }
        let (_, trouble, alarm) = state.plan.take().unwrap();
        state.era += 1;
        if let Trouble::Cut = trouble {
            // Closing a socket with unread data resets it, which also ends a write that is under way.
            state.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        }
        alarm();
        false
    }
}
