//! The calls that a server makes to the provider. Nothing is cached, so a new key counts at once.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dayend_http::{Method, Reply, Session, TlsFiles, parse_header};
use dayend_record::{Fault, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use crate::Options;
use crate::options::private_url;

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 1 << 20;

/// What the provider says of itself.
#[derive(Deserialize)]
pub(crate) struct Provider {
    issuer: String,
    pub authorization_endpoint: String,
    token_endpoint: String,
    pub jwks_uri: String,
    pub userinfo_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct Tokens {
    pub id_token: String,
    pub access_token: String,
}

/// A POST if there is a form, and otherwise a GET.
pub(crate) fn fetch<T: DeserializeOwned>(
    options: &Options,
    url: &str,
    authorization: Option<&str>,
    form: Option<&str>,
) -> Result<T> {
    let failed = |why: String| Fault::failed(format!("the provider at {url}: {why}"));
    let Reply { status, body, .. } =
        send(options, &private_url(url)?, authorization, form).map_err(|it| failed(it.message))?;
    if status != 200 {
        let said: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = ["error", "error_description"].map(|key| said[key].as_str().map(|it| format!(", {it}")));
        return Err(failed(format!(
            "it answered with status {status}{}",
            String::from_iter(said.into_iter().flatten())
        )));
    }
    serde_json::from_slice(&body).map_err(|error| failed(format!("its answer is not as expected: {error}")))
}

fn send(options: &Options, url: &Url, authorization: Option<&str>, form: Option<&str>) -> Result<Reply> {
    let mut session = Session::new(url, &TlsFiles { ca: options.ca.clone(), ..TlsFiles::default() }, TIMEOUT, 1)?;
    session.most_bytes = MOST_BYTES;
    let headers =
        [("authorization", authorization), ("content-type", form.and(Some("application/x-www-form-urlencoded")))];
    let headers =
        headers.into_iter().filter_map(|(name, value)| Some(parse_header(name, value?))).collect::<Result<_>>()?;
    session.send(
        if form.is_some() { Method::Post } else { Method::Get },
        url,
        headers,
        form.unwrap_or_default().as_bytes(),
    )
}

impl Provider {
    pub fn discover(options: &Options) -> Result<Provider> {
        let url = format!("{}/.well-known/openid-configuration", options.issuer.trim_end_matches('/'));
        let provider: Provider = fetch(options, &url, None, None)?;
        if provider.issuer != options.issuer {
            // Entra ID's `common` and `organizations` stand for every tenant there is.
            let is_pattern = provider.issuer.contains("{tenantid}");
            return Err(Fault::failed(format!(
                "the provider calls itself {}, not {}",
                provider.issuer, options.issuer
            ))
            .hint(if is_pattern {
                "write `oidc.issuer` so, with your tenant's id"
            } else {
                "write `oidc.issuer` exactly so"
            }));
        }
        Ok(provider)
    }

    pub fn redeem(&self, options: &Options, code: &str, verifier: &str) -> Result<Tokens> {
        let mut form = Serializer::new(String::new());
        form.extend_pairs([("grant_type", "authorization_code"), ("code", code), ("code_verifier", verifier)]);
        form.append_pair("redirect_uri", &options.redirect_uri()?);
        let methods = self.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|methods| methods.iter().any(|it| it == "client_secret_basic"));
        let basic = options.client_secret.as_ref().filter(|_| takes_basic).map(|secret| {
            let [id, secret] =
                [&options.client_id, secret].map(|text| String::from_iter(byte_serialize(text.as_bytes())));
            format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")))
        });
        if basic.is_none() {
            form.append_pair("client_id", &options.client_id);
            form.extend_pairs(options.client_secret.iter().map(|secret| ("client_secret", secret)));
        }
        fetch(options, &self.token_endpoint, basic.as_deref(), Some(&form.finish()))
    }
}
