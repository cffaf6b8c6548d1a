//! The two halves of a sign-in.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use dayend_record::{Fault, Result, quote};
use serde_json::Value;

use crate::options::private_url;
use crate::provider::{Provider, fetch};
use crate::{Options, token};

const SECRET_CHARACTERS: usize = 64;

pub struct Departure {
    /// Where the browser is to go.
    pub url: String,
    /// For the browser to keep until it comes back.
    pub secret: String,
}

#[derive(Clone, Debug)]
pub struct Identity {
    /// The issuer and its own name for the person, which unlike `name` never changes.
    pub subject: String,
    pub name: String,
    pub groups: Vec<String>,
}

fn derive(secret: &str, purpose: &str) -> String {
    blake3::hash(format!("{purpose} {secret}").as_bytes()).to_string()
}

pub fn depart(options: &Options) -> Result<Departure> {
    let secret = format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple());
    let challenge = ring::digest::digest(&ring::digest::SHA256, derive(&secret, "verifier").as_bytes());
    let scopes = options.scopes.as_ref().map_or("profile email".to_owned(), |scopes| scopes.join(" "));
    let mut url = private_url(&Provider::discover(options)?.authorization_endpoint)?;
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", &options.client_id),
        ("redirect_uri", &options.redirect_uri()?),
        ("scope", format!("openid {scopes}").trim_end()),
        ("state", &derive(&secret, "state")),
        ("nonce", &derive(&secret, "nonce")),
        ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(challenge)),
        ("code_challenge_method", "S256"),
    ]);
    Ok(Departure { url: url.into(), secret })
}

/// `query` is what the browser came back with.
pub fn identify(options: &Options, secret: &str, query: &str) -> Result<Identity> {
    let given: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
    if secret.len() != SECRET_CHARACTERS || given.get("state").is_none_or(|state| *state != derive(secret, "state")) {
        return Err(
            Fault::definition("this sign-in did not begin in this browser, or it took too long").hint("start again")
        );
    }
    let Some(code) = given.get("code").filter(|_| given.get("iss").is_none_or(|issuer| *issuer == options.issuer))
    else {
        let why = given.get("error_description").or(given.get("error")).map_or("no code of its own came", |why| why);
        return Err(Fault::definition(format!("the provider did not sign you in: {why}")));
    };
    let provider = Provider::discover(options)?;
    let tokens = provider.redeem(options, code, &derive(secret, "verifier"))?;
    let keys = fetch(options, &provider.jwks_uri, None, None)?;
    let signed = token::verify(&tokens.id_token, &keys, options, &derive(secret, "nonce"))?;

    let user_info = || {
        let bearer = format!("Bearer {}", tokens.access_token);
        provider.userinfo_endpoint.as_ref().map_or(Ok(Value::Null), |url| fetch(options, url, Some(&bearer), None))
    };
    identity(options, &signed, user_info)
}

/// From the ID token's claims, and from the user info where those lack some.
fn identity(options: &Options, signed: &Value, user_info: impl FnOnce() -> Result<Value>) -> Result<Identity> {
    let name_claim = options.name_claim.as_deref().unwrap_or("preferred_username");
    let groups_claim = options.groups_claim.as_deref().unwrap_or("groups");
    let lacks_some = signed[name_claim].is_null() || signed[groups_claim].is_null();
    let fetched = lacks_some.then(user_info).transpose()?;
    let fetched = fetched.filter(|claims| claims["sub"] == signed["sub"]).unwrap_or_default();
    let claim = |name: &str| signed.get(name).filter(|value| !value.is_null()).unwrap_or(&fetched[name]);

    let name = claim(name_claim).as_str().ok_or_else(|| {
        Fault::failed(format!("the provider gave no `{name_claim}`")).hint("set `oidc.name_claim` or `oidc.scopes`")
    })?;
    // Amazon Cognito writes it as text.
    if name_claim == "email" && (*claim("email_verified") == false || *claim("email_verified") == "false") {
        return Err(Fault::definition(format!("the provider has not verified the address {}", quote(name))));
    }
    let groups = claim(groups_claim);
    if groups.is_null() && !signed["_claim_names"][groups_claim].is_null() {
        let why = format!("the provider left out the groups of {}, as Entra ID does beyond 200", quote(name));
        return Err(Fault::failed(why).hint(
            "have it send only the groups that are assigned to this application, or use app roles with \
             `oidc.groups_claim: roles`",
        ));
    }
    let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
    Ok(Identity {
        subject: serde_json::json!([options.issuer, signed["sub"]]).to_string(),
        name: name.to_owned(),
        groups: groups.iter().filter_map(|group| Some(group.as_str()?.to_owned())).collect(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    #[test]
    fn claims_are_read_as_providers_write_them() {
        let options = json!({"issuer": "", "client_id": "", "console_url": "", "roles": {}, "name_claim": "email"});
        let options = from_value(options).unwrap();
        for (signed, user_info, expected) in [
            (json!({"email": "a@b", "groups": "ops"}), json!(null), r#"a@b ["ops"]"#),
            (json!({}), json!({"email": "a@b", "email_verified": "true"}), "a@b []"),
            (json!({}), json!({"email": "a@b", "email_verified": "false"}), "has not verified"),
            (json!({"email": "a@b", "email_verified": false}), json!({}), "has not verified"),
            (json!({"email": "a@b", "_claim_names": {"groups": "src1"}}), json!({}), "left out the groups"),
        ] {
            let found = super::identity(&options, &signed, || Ok(user_info));
            let found = found.map_or_else(|fault| fault.message, |it| format!("{} {:?}", it.name, it.groups));
            assert!(found.contains(expected), "{signed}: {found}");
        }
    }
}
