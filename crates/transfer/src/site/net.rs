//! TCP connections that give up when the server is silent, and at once on a stop.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use dayend_net::{STOP_POLL, unless_stopped};
use dayend_record::{Fault, Result};
use socket2::{SockRef, TcpKeepalive};

use super::{Surroundings, transient};

/// Firewalls forget a quiet connection, such as FTP's control connection during a long file.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Cuts a connection when a stop is requested, which ends any call that waits on it.
/// The connection does not close while this lives.
#[derive(Debug)]
pub(super) struct Watch {
    #[cfg_attr(not(feature = "ftp"), expect(dead_code))]
    socket: Arc<TcpStream>,
    thread: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Watch {
    #[cfg(feature = "ftp")]
    pub fn cut(&self) {
        cut(&self.socket);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.thread.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}

fn cut(socket: &TcpStream) {
    // It fails only if the connection has ended anyway.
    let _ = socket.shutdown(Shutdown::Both);
}

pub(super) fn dial(host: &str, port: u16, surroundings: &Surroundings) -> Result<(TcpStream, Watch)> {
    let (address, stall) = ((host.to_owned(), port), surroundings.stall);
    let stream = unless_stopped(&surroundings.stop, move || connect(address, stall))?;
    let stream = stream.map_err(|error| transient(format!("cannot connect to {host} on port {port}: {error}")))?;
    let socket = Arc::new(stream.try_clone()?);
    let ((alive, ended), watched, stop) = (mpsc::channel(), socket.clone(), surroundings.stop.clone());
    let thread = thread::Builder::new().spawn(move || {
        while ended.recv_timeout(STOP_POLL) == Err(RecvTimeoutError::Timeout) {
            if stop.is_requested() {
                return cut(&watched);
            }
        }
    })?;
    Ok((stream, Watch { socket, thread: Some((alive, thread)) }))
}

fn connect(address: (String, u16), stall: Duration) -> io::Result<TcpStream> {
    let mut result = Err(ErrorKind::NotFound.into());
    for address in address.to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, stall));
    }
    let stream = result?;
    stream.set_read_timeout(Some(stall))?;
    stream.set_write_timeout(Some(stall))?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(stream)
}

pub(super) fn stalled() -> Fault {
    transient("the server stopped answering").hint("if it is only slow, raise `stall_seconds`")
}

/// The fault for an error on a connection.
pub(super) fn lost(error: io::Error) -> Fault {
    #[cfg(any(feature = "ftp", feature = "s3"))]
    if let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
        return super::tls::fault(error);
    }
    error.downcast().unwrap_or_else(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => stalled(),
        _ => transient(format!("the connection was lost: {error}")),
    })
}
