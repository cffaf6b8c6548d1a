//! TLS with libpq's meaning for `sslmode`.

use std::path::Path;
use std::sync::Arc;

use dayend_net::{TlsWords, tls};
use dayend_record::{Fault, Result};
use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};

use super::settings::{Settings, bad_url};

pub(super) const WORDS: TlsWords =
    TlsWords { authority: "sslrootcert=FILE", unchecked: "sslmode=require", plain: "sslmode=disable" };

pub(super) fn configure(settings: &Settings) -> Result<(SslMode, MakeRustlsConnect)> {
    let root_file = settings.file("sslrootcert", ".postgresql/root.crt");
    let system_roots = root_file.as_deref() == Some(Path::new("system"));
    let (mode, check_chain, check_name) = match settings.ssl_mode() {
        _ if settings.is_local_socket() => (SslMode::Disable, false, false),
        "disable" => (SslMode::Disable, false, false),
        // Anyone can get a certificate that the system trusts, so only its name proves anything.
        "allow" | "prefer" | "require" | "verify-ca" if system_roots => (SslMode::Require, true, true),
        "allow" | "prefer" => (SslMode::Prefer, false, false),
        "require" => (SslMode::Require, root_file.is_some(), false),
        "verify-ca" => (SslMode::Require, true, root_file.is_none()),
        "verify-full" => (SslMode::Require, true, true),
        other => {
            return Err(bad_url(&format!(
                "sslmode is disable, allow, prefer, require, verify-ca or verify-full, not `{other}`"
            )));
        }
    };
    let trusted = check_chain.then(|| tls::trusted(root_file.as_deref().filter(|_| !system_roots))).transpose()?;
    let verifier = Verifier { trusted, check_name, algorithms: tls::provider().signature_verification_algorithms };
    let builder = tls::builder().dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let identity = settings
        .file("sslcert", ".postgresql/postgresql.crt")
        .zip(settings.file("sslkey", ".postgresql/postgresql.key"));
    let mut config = match identity.filter(|_| mode != SslMode::Disable) {
        Some((certificate, key)) => builder
            .with_client_auth_cert(tls::read_chain(&certificate)?, tls::read_key(&key)?)
            .map_err(|error| Fault::failed(format!("cannot use {} for TLS: {error}", certificate.display())))?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((mode, MakeRustlsConnect::new(config)))
}

#[derive(Debug)]
struct Verifier {
    /// `None` encrypts without asking who answers, as `sslmode=require` does.
    trusted: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, fields) = (ParsedCertificate::try_from(certificate)?, decode(certificate)?.tbs_certificate);
        // PostgreSQL's manual makes a self-signed certificate that is its own root, which a chain cannot hold.
        if !trusted.contains(certificate) {
            let roots = tls::root_store(trusted.clone());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        } else if fields.validity.not_after.to_unix_duration().as_secs() < now.as_secs() {
            return Err(CertificateError::Expired.into());
        }
        let has_alternative_names =
            fields.extensions.iter().flatten().any(|it| it.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME);
        let mut subject = fields.subject.0.iter().flat_map(|part| part.0.iter());
        let has_common_name =
            subject.any(|it| it.oid == rfc4519::CN && it.value.value().eq_ignore_ascii_case(name.to_str().as_bytes()));
        if self.check_name && (has_alternative_names || !has_common_name) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// By the bare key, so that `prefer` and `require` also reach a server with a version 1 certificate.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = decode(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn decode(certificate: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}
