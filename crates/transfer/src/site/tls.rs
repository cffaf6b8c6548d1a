//! Whose certificates to trust, and what a failure of TLS means.

use dayend_net::tls::{self, Chain};
use dayend_record::{Fault, Result};

use super::{Surroundings, transient};
use crate::url::Server;

/// Those in the URL's `ca` file, or else the system's.
pub(super) fn trusted(server: &Server, surroundings: &Surroundings) -> Result<Chain> {
    tls::trusted(server.settings.get("ca").map(|file| surroundings.folder.join(file)).as_deref())
}

pub(super) fn fault(error: &rustls::Error) -> Fault {
    match error {
        rustls::Error::InvalidCertificate(cause) => {
            Fault::failed(format!("the server's certificate is not trusted: {cause}"))
                .hint("use the host name that it was issued for; for a private authority, add ca=FILE to the URL")
        }
        rustls::Error::DecryptError => transient("the connection garbled its data"),
        _ => Fault::failed(format!("TLS failed: {error}")).hint("check that this port speaks TLS 1.2 or later"),
    }
}
