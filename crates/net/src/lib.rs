//! What the adapters share: TLS from PEM files, and blocking calls that a stop or a time limit can leave behind.

mod aside;
mod remote;
pub mod tls;

pub use aside::{STOP_POLL, unless_late, unless_stopped};
pub use remote::{TlsWords, is_loopback};
