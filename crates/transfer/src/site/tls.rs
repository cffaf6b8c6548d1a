//! Whose certificates to trust.

use std::sync::Arc;

use dayend_record::{Fault, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{Surroundings, transient};
use crate::url::Server;

#[allow(deprecated, reason = "it lacks only post-quantum key exchange, which would take a second crypto library")]
pub(super) fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Those in the URL's `ca` file, or else the system's.
pub(super) fn trusted(server: &Server, surroundings: &Surroundings) -> Result<Vec<CertificateDer<'static>>> {
    let Some(file) = server.settings.get("ca") else { return Ok(rustls_native_certs::load_native_certs().certs) };
    match CertificateDer::pem_file_iter(surroundings.folder.join(file)).and_then(Iterator::collect::<Result<Vec<_>, _>>)
    {
        Ok(certificates) if certificates.is_empty() => Err(Fault::failed(format!("{file} holds no PEM certificate"))),
        result => result.map_err(|error| Fault::failed(format!("cannot read {file}: {error}"))),
    }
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
