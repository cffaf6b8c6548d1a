//! Whom we trust, and who we are, from PEM files.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dayend_record::{Fault, Result};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

pub type Chain = Vec<CertificateDer<'static>>;

#[derive(Clone, Debug, Default)]
pub struct TlsFiles {
    /// Trusted instead of the system's authorities.
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    /// By default it is in the certificate's file.
    pub key: Option<PathBuf>,
}

pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider that we build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For TLS 1.2 and 1.3.
pub fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().expect("ring has both")
}

/// The certificates in this file, or else the system's.
pub fn trusted(ca: Option<&Path>) -> Result<Chain> {
    ca.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), read_chain)
}

pub fn root_store(trusted: Chain) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted);
    roots
}

impl TlsFiles {
    pub fn client_config(&self) -> Result<Arc<ClientConfig>> {
        let builder = builder().with_root_certificates(root_store(self.roots()?));
        Ok(Arc::new(match self.identity()? {
            Some((chain, key)) => {
                builder.with_client_auth_cert(chain, key).map_err(|error| Fault::failed(error.to_string()))?
            }
            None => builder.with_no_client_auth(),
        }))
    }

    pub fn roots(&self) -> Result<Chain> {
        trusted(self.ca.as_deref()).map_err(|fault| fault.under(&["ca"]))
    }

    /// Our chain, and the key that is known to belong to it.
    pub fn identity(&self) -> Result<Option<(Chain, PrivateKeyDer<'static>)>> {
        let (Some(certificate), Some(path)) = (&self.certificate, self.key_file()) else { return Ok(None) };
        let (chain, key) = (read_chain(certificate)?, read_key(path)?);
        CertifiedKey::from_der(chain.clone(), key.clone_key(), &provider())
            .map_err(|error| cannot_read(path, format!("expected the key of the certificate: {error}")))?;
        Ok(Some((chain, key)))
    }

    pub fn key_file(&self) -> Option<&Path> {
        self.key.as_deref().or(self.certificate.as_deref())
    }
}

pub fn read_chain(path: &Path) -> Result<Chain> {
    let chain: Chain = CertificateDer::pem_slice_iter(&read(path)?).flatten().collect();
    if chain.is_empty() { Err(cannot_read(path, "expected certificates in PEM form, found none")) } else { Ok(chain) }
}

pub fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(&read(path)?)
        .map_err(|_| cannot_read(path, "expected a private key in PEM form, with no passphrase, found none"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| cannot_read(path, error))
}

fn cannot_read(path: &Path, why: impl Display) -> Fault {
    Fault::failed(format!("cannot read {}: {why}", path.display()))
}
