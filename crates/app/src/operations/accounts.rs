//! Users and tokens.

use argon2::{Argon2, PasswordHasher};
use dayend_port::{Period, TopicPattern};
use dayend_record::{Fault, Result};
use dayend_store::{Access, Role, Store, Token, TokenKind, User};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Done, done, operation};
use crate::{App, Error};

const PASSWORD_CHARACTERS: std::ops::RangeInclusive<usize> = 12..=1000;
const TOKEN_LASTS: &str = "365d";

/// Shown once: only its hash is kept.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Issued {
    pub token: String,
    #[serde(flatten)]
    pub about: Token,
}

pub(crate) fn digest_of(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

/// `None` if the store would not have it. `spent` is the first code that it is given for.
pub(crate) fn issue(store: &Store, about: Token, spent: Option<&str>) -> Result<Option<Issued>> {
    let token = format!("dayend_{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple());
    let is_added = store.add_token(&digest_of(&token), &about, spent.map(digest_of).as_deref())?;
    Ok(is_added.then_some(Issued { token, about }))
}

pub(crate) fn hash_password(password: &str) -> Result<String> {
    Argon2::default()
        .hash_password(password.as_bytes())
        .map(|hash| hash.to_string())
        .map_err(|it| Fault::failed(it.to_string()))
}

pub(crate) fn check_account(name: &str, jobs: &[String]) -> Result<()> {
    if name.is_empty() || name.len() > 100 || name.contains(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c)) {
        let fault = Fault::definition(format!("{} cannot be a name", dayend_record::quote(name)));
        return Err(fault.hint("use up to 100 letters, digits and any of - _ . @"));
    }
    match jobs.iter().any(String::is_empty) {
        true => Err(Fault::definition("expected a job's name or a pattern such as claims-*, found nothing")),
        false => Ok(()),
    }
}

/// Without the blanks that a form or `--groups ''` leaves.
fn named(groups: Vec<String>) -> Vec<String> {
    groups.iter().map(|group| group.trim().to_owned()).filter(|group| !group.is_empty()).collect()
}

fn is_admin(access: &Access) -> bool {
    access.role == Role::Admin && access.is_unlimited()
}

/// Whoever has opened the store itself can always make another.
fn refuse_losing_last_admin(app: &App, name: &str) -> Result<(), Error> {
    let users = app.store()?.users()?;
    if app.is_remote && users.iter().filter(|user| is_admin(&user.access)).map(|user| user.name.as_str()).eq([name]) {
        return Err(Fault::blocked(format!("{name} is the only admin")).hint("make another admin first").into());
    }
    Ok(())
}

/// List the users.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListUsers {}
operation!(ListUsers, Admin, Vec<User>, |_| Everything);

impl ListUsers {
    fn carry_out(self, app: &App) -> Result<Vec<User>, Error> {
        Ok(app.store()?.users()?)
    }
}

/// Make a user, or change one. That signs it out everywhere.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetUser {
    pub name: String,
    /// What is left out stays as it is. A new user needs a role and a password.
    pub role: Option<Role>,
    /// Patterns with `*`. With none, every job.
    pub jobs: Option<Vec<String>>,
    /// Tasks are offered to these.
    pub groups: Option<Vec<String>>,
    pub password: Option<String>,
}
operation!(SetUser, Admin, Done, |_| Everything);

impl SetUser {
    fn carry_out(self, app: &App) -> Result<Done, Error> {
        let (store, name) = (app.store()?, &self.name);
        check_account(name, self.jobs.as_deref().unwrap_or_default())?;
        if self.password.as_ref().is_some_and(|password| !PASSWORD_CHARACTERS.contains(&password.chars().count())) {
            return Err(Fault::definition("a password has 12 to 1,000 characters").into());
        }
        let (before, hash_before) = store.user(name)?.map(|(user, hash)| (user.access, hash)).unzip();
        let hash = self.password.as_deref().map(hash_password).transpose()?.or(hash_before);
        let Some((role, hash)) = self.role.or(before.as_ref().map(|it| it.role)).zip(hash) else {
            return Err(
                Fault::definition(format!("there is no user `{name}`; a new one needs a role and a password")).into()
            );
        };
        let groups = named(self.groups.or(before.as_ref().map(|it| it.groups.clone())).unwrap_or_default());
        let jobs = self.jobs.or(before.map(|it| it.jobs)).unwrap_or_default();
        let access = Access { jobs, groups, ..Access::unlimited(role) };
        if !is_admin(&access) {
            refuse_losing_last_admin(app, name)?;
        }
        store.set_user(name, &access, &hash, &app.actor)?;
        done(format!("{name} has the role {}", role.word()))
    }
}

/// Remove a user, and sign it out everywhere.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveUser {
    pub name: String,
}
operation!(RemoveUser, Admin, Done, |_| Everything);

impl RemoveUser {
    fn carry_out(self, app: &App) -> Result<Done, Error> {
        refuse_losing_last_admin(app, &self.name)?;
        app.store()?.remove_user(&self.name, &app.actor)?;
        done(format!("{} is removed", self.name))
    }
}

/// List the tokens, without their secrets.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTokens {}
operation!(ListTokens, Admin, Vec<Token>, |_| Everything);

impl ListTokens {
    fn carry_out(self, app: &App) -> Result<Vec<Token>, Error> {
        Ok(app.store()?.named_tokens()?)
    }
}

/// Make a token. The reply is the only time that it is shown.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: String,
    pub role: Role,
    /// It may answer the tasks that are offered to these.
    #[serde(default)]
    pub groups: Vec<String>,
    /// Patterns with `*`. With none, every job.
    #[serde(default)]
    pub jobs: Vec<String>,
    /// Patterns with `*` and `#`. A limit to jobs or to topics allows nothing that neither names.
    #[serde(default)]
    pub topics: Vec<String>,
    /// A length of time such as `90d`, or `never`. The default is a year.
    pub expires: Option<String>,
}
operation!(CreateToken, Admin, Issued, |_| Everything);

impl CreateToken {
    fn carry_out(self, app: &App) -> Result<Issued, Error> {
        check_account(&self.name, &self.jobs)?;
        self.topics.iter().try_for_each(|text| text.parse::<TopicPattern>().map(drop)).map_err(Fault::definition)?;
        let created_at = Timestamp::now();
        let about = Token {
            name: self.name,
            kind: TokenKind::Named,
            access: Access { role: self.role, jobs: self.jobs, topics: self.topics, groups: named(self.groups) },
            created_by: app.actor.clone(),
            created_at,
            expires_at: expiry(created_at, self.expires.as_deref().unwrap_or(TOKEN_LASTS))?,
            used_at: None,
        };
        Ok(issue(app.store()?, about, None)?.ok_or_else(|| Fault::failed("the store did not take the token"))?)
    }
}

fn expiry(from: Timestamp, lasts: &str) -> Result<Option<Timestamp>> {
    if lasts == "never" {
        return Ok(None);
    }
    // Whoever writes a bare 90 here means days, where elsewhere it is seconds.
    let period = lasts.parse::<Period>().ok().filter(|_| lasts.contains(char::is_alphabetic));
    let end = period.and_then(|lasts| from.checked_add(lasts.0).ok());
    let found = dayend_record::quote(lasts);
    end.map(Some).ok_or_else(|| {
        Fault::definition(format!(
            "expected a token to expire after a time such as 12h or 730d, or never, found {found}"
        ))
    })
}

/// Revoke a token, at once.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeToken {
    pub name: String,
}
operation!(RevokeToken, Admin, Done, |_| Everything);

impl RevokeToken {
    fn carry_out(self, app: &App) -> Result<Done, Error> {
        app.store()?.revoke_token(&self.name, &app.actor)?;
        done(format!("the token {} is revoked", self.name))
    }
}

/// Get a token that lasts twelve hours, for a name and a password or for the code that the first start printed.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub name: Option<String>,
    pub password: Option<String>,
    pub code: Option<String>,
}
