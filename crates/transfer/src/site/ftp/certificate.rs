//! Many FTPS servers sign their own certificate, often with no usable name in it. Such a one is trusted if it is,
//! byte for byte, in the `ca` file. Any other must chain to a trusted authority and name the host.

use std::sync::Arc;

use dayend_net::tls::{builder, provider, root_store};
use dayend_record::{Fault, Result};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};
use suppaftp::RustlsConnector;

use crate::site::{Surroundings, tls};
use crate::url::Server;

pub(super) fn connector(server: &Server, surroundings: &Surroundings) -> Result<RustlsConnector> {
    let trusted = tls::trusted(server, surroundings)?;
    let pinned = if server.settings.contains_key("ca") { trusted.clone() } else { Vec::new() };
    let chains =
        WebPkiServerVerifier::builder_with_provider(root_store(trusted).into(), provider()).build().map_err(|_| {
            Fault::failed("there is no certificate to trust").hint("install the system's, or add ca=FILE to the URL")
        })?;
    let config = builder()
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { pinned, chains }))
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

#[derive(Debug)]
struct Verifier {
    pinned: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.pinned.contains(own) {
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(own, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
