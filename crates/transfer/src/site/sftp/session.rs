//! Reaching an SSH server, making sure that it is the right one, and signing in.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use dayend_record::{Fault, Result};
use russh::client::{self, Handle, KeyboardInteractiveAuthResponse};
use russh::keys::known_hosts::known_host_keys_path;
use russh::keys::{
    self, Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyBase64, PublicKeyOrCertificate,
};

use crate::site::net::{Watch, dial, lost, stalled};
use crate::site::{Surroundings, transient};
use crate::url::Server;

/// A server that asks more often wants something other than the password.
const MOST_PROMPTS: usize = 3;

pub(super) struct HostCheck {
    trusted: Vec<String>,
    refused: Arc<OnceLock<PublicKey>>,
}

impl client::Handler for HostCheck {
    type Error = russh::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = offered else { return Ok(false) };
        let is_trusted = self.trusted.contains(&fingerprint(key));
        if !is_trusted {
            self.refused.get_or_init(|| key.clone());
        }
        Ok(is_trusted)
    }
}

pub(super) async fn open(server: &Server, surroundings: &Surroundings) -> Result<(Handle<HostCheck>, Watch)> {
    let user =
        server.user.as_deref().ok_or_else(|| Fault::failed("the URL names no user").hint("write sftp://USER@HOST"))?;
    let (mut session, watch) = reach(server, surroundings).await?;
    if in_time(surroundings, sign_in(&mut session, user, server, surroundings)).await? {
        return Ok((session, watch));
    }
    if session.is_closed() {
        return Err(transient("the connection was lost while signing in"));
    }
    Err(Fault::failed(format!("cannot sign in as {user}")).hint("check the URL's password, or its key=FILE"))
}

pub(super) async fn in_time<T>(surroundings: &Surroundings, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(surroundings.stall, work).await.map_err(|_| stalled())?
}

/// A server has keys of several kinds and shows one a connection, so each kind is tried until a trusted key comes.
async fn reach(server: &Server, surroundings: &Surroundings) -> Result<(Handle<HostCheck>, Watch)> {
    let port = server.port.unwrap_or(22);
    let trusted = trusted_fingerprints(server, port, surroundings)?;
    let mut kinds = russh::Preferred::default().key.into_owned();
    let mut first_refused = None;
    loop {
        let (stream, watch) = dial(&server.host, port, surroundings)?;
        let stream = stream.set_nonblocking(true).and_then(|()| tokio::net::TcpStream::from_std(stream))?;
        let mut config = client::Config::default();
        config.preferred.key = kinds.clone().into();
        let refused = Arc::new(OnceLock::new());
        let check = HostCheck { trusted: trusted.clone(), refused: refused.clone() };
        let connecting = async { client::connect_stream(Arc::new(config), stream, check).await.map_err(fault) };
        let failure = match in_time(surroundings, connecting).await {
            Ok(session) => return Ok((session, watch)),
            Err(failure) => failure,
        };
        let count = kinds.len();
        if let Some(key) = refused.get() {
            let is_rsa = |kind: &Algorithm| matches!(kind, Algorithm::Rsa { .. });
            kinds.retain(|kind| *kind != key.algorithm() && !(is_rsa(kind) && is_rsa(&key.algorithm())));
            first_refused.get_or_insert_with(|| key.clone());
        }
        if trusted.is_empty() || kinds.is_empty() || kinds.len() == count {
            return Err(first_refused.map_or(failure, |key| untrusted(&key, trusted.is_empty())));
        }
    }
}

fn trusted_fingerprints(server: &Server, port: u16, surroundings: &Surroundings) -> Result<Vec<String>> {
    if let Some(given) = server.settings.get("host_key") {
        return Ok(given.split(',').map(|fingerprint| fingerprint.trim_end_matches('=').to_owned()).collect());
    }
    let named = server.settings.get("known_hosts");
    let files = match named {
        Some(file) => vec![surroundings.folder.join(file)],
        None => {
            let own = std::env::home_dir().map(|home| home.join(".ssh/known_hosts"));
            own.into_iter().chain([PathBuf::from("/etc/ssh/ssh_known_hosts")]).filter(|file| file.exists()).collect()
        }
    };
    let (mut known, mut revoked) = (Vec::new(), String::new());
    for file in files {
        let unreadable =
            |error: &dyn std::error::Error| Fault::failed(format!("cannot read {}: {error}", file.display()));
        let text = std::fs::read_to_string(&file).map_err(|error| unreadable(&error))?;
        revoked.extend(text.lines().filter(|line| line.starts_with("@revoked")));
        known.extend(
            known_host_keys_path(&server.host.to_lowercase(), port, &file).map_err(|error| unreadable(&error))?,
        );
    }
    let keys = known.iter().map(|(_, key)| key);
    Ok(keys.filter(|key| !revoked.contains(&key.public_key_base64())).map(fingerprint).collect())
}

fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

fn untrusted(key: &PublicKey, is_unknown: bool) -> Fault {
    let (kind, fingerprint) = (key.algorithm(), fingerprint(key));
    let verdict = if is_unknown { "is not known" } else { "is not the expected one, so this may be another server" };
    Fault::failed(format!("the server's host key, {kind} {fingerprint}, {verdict}"))
        .hint(format!("if its owner confirms that fingerprint, put host_key={fingerprint} in the URL, after a ?"))
}

async fn sign_in(
    session: &mut Handle<HostCheck>,
    user: &str,
    server: &Server,
    surroundings: &Surroundings,
) -> Result<bool> {
    let mut password = server.password.as_deref();
    if let Some(file) = server.settings.get("key") {
        let path = surroundings.folder.join(file);
        let key = match keys::load_secret_key(&path, None) {
            // Then the password is the key's passphrase, which the server must not see.
            Err(_) if password.is_some() => keys::load_secret_key(&path, password.take()),
            result => result,
        };
        let key = key.map_err(|error| {
            Fault::failed(format!("cannot read the key {file}: {error}"))
                .hint("name a private key, and give its passphrase, if it has one, as the URL's password")
        })?;
        let hash = match key.algorithm() {
            Algorithm::Rsa { .. } => {
                session.best_supported_rsa_hash().await.map_err(fault)?.unwrap_or(Some(HashAlg::Sha256))
            }
            _ => None,
        };
        let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash);
        if session.authenticate_publickey(user, key).await.map_err(fault)?.success() {
            return Ok(true);
        }
    }
    let Some(password) = password else { return Ok(false) };
    if session.authenticate_password(user, password).await.map_err(fault)?.success() {
        return Ok(true);
    }
    let mut reply = session.authenticate_keyboard_interactive_start(user, None).await.map_err(fault)?;
    for _ in 0..MOST_PROMPTS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = reply else { break };
        let answers = vec![password.to_owned(); prompts.len()];
        reply = session.authenticate_keyboard_interactive_respond(answers).await.map_err(fault)?;
    }
    Ok(matches!(reply, KeyboardInteractiveAuthResponse::Success))
}

pub(super) fn fault(error: russh::Error) -> Fault {
    match error {
        russh::Error::IO(error) => lost(error),
        russh::Error::NoCommonAlgo { .. } | russh::Error::UnknownKey | russh::Error::WrongServerSig => {
            Fault::failed(format!("SSH failed: {error}"))
        }
        _ => transient(format!("the connection was lost: {error}")),
    }
}
