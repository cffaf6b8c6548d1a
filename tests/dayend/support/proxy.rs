//! Stands between Dayend and PostgreSQL, and has one mishap at a chosen COMMIT.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

const COMMIT: &[u8] = b"Q\0\0\0\x0bcommit\0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The server never gets the COMMIT, and both ends see the connection close.
    CutBefore,
    /// It commits, and Dayend never hears.
    CutAfter,
    /// Dayend sees the connection close at once, and the server gets the COMMIT a little later.
    CutAndDelay,
    /// Nothing more is passed on, and the server's end stays open with all its locks.
    FreezeBefore,
    /// The same, once the server has the COMMIT.
    FreezeAfter,
}

pub struct Proxy {
    pub url: String,
    struck: Arc<AtomicBool>,
}

impl Proxy {
    pub fn start(port: u16, nth_commit: usize, mishap: Mishap) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("postgres://postgres@{}/postgres?sslmode=disable", listener.local_addr().unwrap());
        let (struck, commits) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        let proxy = Proxy { url, struck: struck.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (struck, commits) = (struck.clone(), commits.clone());
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                thread::spawn(move || {
                    relay(client, server, mishap, &|| commits.fetch_add(1, Ordering::SeqCst) + 1 == nth_commit, &struck)
                });
            }
        });
        proxy
    }

    pub fn has_struck(&self) -> bool {
        self.struck.load(Ordering::SeqCst)
    }
}

fn relay(
    mut client: TcpStream,
    mut server: TcpStream,
    mishap: Mishap,
    is_due: &dyn Fn() -> bool,
    struck: &AtomicBool,
) -> std::io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (deaf, mut buffer) = (Arc::new(AtomicBool::new(false)), vec![0; 1 << 16]);
    let (mut answers, mut to_client, is_deaf) = (server.try_clone()?, client.try_clone()?, deaf.clone());
    let answering = thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = answers.read(&mut buffer) {
            if !is_deaf.load(Ordering::SeqCst) {
                let _ = to_client.write_all(&buffer[..count]);
            }
        }
        to_client.shutdown(Shutdown::Both)
    });
    while let Ok(count @ 1..) = client.read(&mut buffer) {
        let bytes = &buffer[..count];
        if !(bytes.ends_with(COMMIT) && is_due()) {
            server.write_all(bytes)?;
            continue;
        }
        deaf.store(true, Ordering::SeqCst);
        if matches!(mishap, Mishap::CutAfter | Mishap::FreezeAfter) {
            server.write_all(bytes)?;
        }
        struck.store(true, Ordering::SeqCst);
        if matches!(mishap, Mishap::FreezeBefore | Mishap::FreezeAfter) {
            return answering.join().unwrap();
        }
        client.shutdown(Shutdown::Both)?;
        if mishap == Mishap::CutAndDelay {
            thread::sleep(Duration::from_millis(110));
            server.write_all(bytes)?;
        }
        break;
    }
    server.shutdown(Shutdown::Write)
}
