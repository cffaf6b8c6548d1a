//! Users and tokens. Only hashes of their secrets are kept.

use dayend_port::{Param, params};
use dayend_record::{Fault, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::model::{take_instant, take_time, words};
use crate::session::{Session, to_json};

words! {
    /// Each may do all that those before it may.
    Role {
        Viewer = "viewer",
        Operator = "operator",
        Admin = "admin",
    }
}

words! {
    TokenKind {
        /// Made by `token create`.
        Named = "named",
        /// Made by signing in.
        Session = "session",
        /// The one-time way into a store that has no users and no tokens.
        FirstCode = "first_code",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    pub role: Role,
    /// Patterns with `*`. With none, every job.
    #[serde(default)]
    pub jobs: Vec<String>,
    /// Patterns with `*` and `#`. A limit to jobs or to topics allows nothing that neither names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<String>,
    /// Tasks are offered to these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

impl Access {
    pub const fn unlimited(role: Role) -> Access {
        Access { role, jobs: Vec::new(), topics: Vec::new(), groups: Vec::new() }
    }

    pub fn is_unlimited(&self) -> bool {
        self.jobs.is_empty() && self.topics.is_empty()
    }

    pub fn covers_job(&self, job: &str) -> bool {
        self.is_unlimited() || self.jobs.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(job))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub name: String,
    #[serde(flatten)]
    pub access: Access,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// It signs in at the OpenID Connect provider, which also gives it its role and groups.
    #[serde(default)]
    pub provider: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// A session's is its user's.
    pub name: String,
    pub kind: TokenKind,
    #[serde(flatten)]
    pub access: Access,
    pub created_by: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    /// When a server last took a named token, to within a day.
    #[schemars(with = "Option<String>")]
    pub used_at: Option<Timestamp>,
}

impl Token {
    /// How long a server may go on taking a named token after it began to look it up.
    pub const TRUSTED_FOR: std::time::Duration = std::time::Duration::from_millis(100);
}

impl Store {
    pub fn users(&self) -> Result<Vec<User>> {
        let users = self.read(|session| session.users_where("true order by name", &[]))?;
        Ok(users.into_iter().map(|(user, _)| user).collect())
    }

    /// With the hash of the password.
    pub fn user(&self, name: &str) -> Result<Option<(User, String)>> {
        Ok(self.read(|session| session.users_where("name = ?", params![name]))?.pop())
    }

    /// Makes the user, or changes one and signs it out everywhere.
    pub fn set_user(&self, name: &str, access: &Access, password_hash: &str, actor: &str) -> Result<()> {
        let set = "insert into dayend_users (name, password_hash, access, created_at) values (?, ?, ?, {now})
                   on conflict (name) do update set password_hash = excluded.password_hash, access = excluded.access";
        self.change(|session| {
            if session.exists("dayend_users where name = ? and subject is not null", params![name])? {
                return Err(Fault::definition(format!("`{name}` signs in at the provider, which gives it its groups"))
                    .hint("change it there, or change `oidc.roles` in dayend.yaml"));
            }
            if !session.exists("dayend_users where name = ?", params![name])? && session.is_name_taken(name)? {
                return Err(name_taken(name));
            }
            session.execute(set, params![name, password_hash, &to_json(access)])?;
            session.execute(END_FIRST_CODE, &[])?;
            session.after_user_change(name, Some(access), actor)
        })
    }

    pub fn remove_user(&self, name: &str, actor: &str) -> Result<()> {
        self.change(|session| {
            if session.execute("delete from dayend_users where name = ?", params![name])? == 0 {
                return Err(
                    Fault::definition(format!("there is no user `{name}`")).hint("`dayend user list` names them")
                );
            }
            session.after_user_change(name, None, actor)
        })
    }

    pub fn named_tokens(&self) -> Result<Vec<Token>> {
        self.read(|session| session.tokens_where("kind = 'named' order by name", &[]))
    }

    /// Unless it has expired or been revoked.
    pub fn token(&self, digest: &str) -> Result<Option<Token>> {
        let good = "digest = ? and (expires_at is null or expires_at > {now})";
        Ok(self.read(|session| session.tokens_where(good, params![digest]))?.pop())
    }

    /// Says whether it was added: a first code is not, once anyone else can get in.
    /// `spent` is the digest of the first code that it is given for.
    pub fn add_token(&self, digest: &str, token: &Token, spent: Option<&str>) -> Result<bool> {
        let Token { name, kind, access, created_by, created_at, expires_at, .. } = token;
        self.change(|session| {
            if session.exists("dayend_tokens where digest = ?", params![digest])? {
                return Ok(true);
            }
            session.execute("delete from dayend_tokens where kind <> 'named' and expires_at < {now}", &[])?;
            let named = "dayend_tokens where kind = 'named'";
            let action = match kind {
                TokenKind::Named if session.exists(&format!("{named} and name = ?"), params![name])? => {
                    let fault = Fault::definition(format!("there is a token `{name}` already"));
                    return Err(fault.hint("choose another name, or revoke that one"));
                }
                // A revoked token may be made again.
                TokenKind::Named if session.is_name_taken_but_by_token(name, name)? => return Err(name_taken(name)),
                TokenKind::Named => session.execute(END_FIRST_CODE, &[]).map(|_| "token-create")?,
                TokenKind::FirstCode if session.exists(named, &[])? || session.exists("dayend_users", &[])? => {
                    return Ok(false);
                }
                TokenKind::FirstCode => "first-code",
                TokenKind::Session => "sign-in",
            };
            if let Some(code) = spent {
                if !session.exists("dayend_tokens where digest = ?", params![code])? {
                    return Ok(false);
                }
                session.execute(END_FIRST_CODE, &[])?;
            }
            let (created, expires) = (created_at.as_millisecond(), expires_at.map(Timestamp::as_millisecond));
            let stored = to_json(access);
            let values = params![digest, kind.word(), name, &stored, created_by, created, expires];
            let insert = "insert into dayend_tokens (digest, kind, name, access, created_by, created_at, expires_at)
                          values (?, ?, ?, ?, ?, ?, ?)";
            session.execute(insert, values)?;
            if *kind == TokenKind::Named {
                let note = "insert into dayend_token_makers values (?, ?) on conflict do nothing";
                session.execute(note, params![name, created_by])?;
            }
            let detail = format!("{name} {stored}, expires {}", token.expiry());
            session.audit(created_by, action, None, &detail).map(|()| true)
        })
    }

    pub fn end_session(&self, digest: &str, actor: &str) -> Result<()> {
        self.change(|session| {
            session.execute("delete from dayend_tokens where kind = 'session' and digest = ?", params![digest])?;
            session.audit(actor, "sign-out", None, "")
        })
    }

    /// Ends every session, and makes no token or password match: a `!` is put before each hash. Says how many.
    pub fn lock_accounts(&self, actor: &str) -> Result<u64> {
        self.change(|session| {
            session.execute("delete from dayend_tokens where kind <> 'named'", &[])?;
            session.execute("update dayend_tokens set digest = '!' || digest where digest not like '!%'", &[])?;
            let lock = "update dayend_users set password_hash = '!' || password_hash
                        where subject is null and password_hash not like '!%'";
            session.execute(lock, &[])?;
            let count = "select (select count(*) from dayend_tokens)
                              + (select count(*) from dayend_users where subject is null)";
            let locked: u64 = session.query_one(count, &[])?.take()?;
            if locked > 0 {
                session.audit(actor, "store-lock", None, &format!("{locked} tokens and passwords"))?;
            }
            Ok(locked)
        })
    }

    pub fn has_locked_passwords(&self) -> Result<bool> {
        self.read(|session| session.exists("dayend_users where password_hash like '!%'", &[]))
    }

    /// Undoes [`lock_accounts`](Self::lock_accounts) for those that are left. Says how many.
    pub fn unlock_accounts(&self, actor: &str) -> Result<u64> {
        let tokens = "update dayend_tokens set digest = substr(digest, 2) where digest like '!%'";
        let users = "update dayend_users set password_hash = substr(password_hash, 2) where password_hash like '!%'";
        self.change(|session| {
            let unlocked = session.execute(tokens, &[])? + session.execute(users, &[])?;
            session.audit(actor, "store-unlock", None, &format!("{unlocked} tokens and passwords")).map(|()| unlocked)
        })
    }

    /// Returns once no server can still trust it.
    pub fn revoke_token(&self, name: &str, actor: &str) -> Result<()> {
        self.change(|session| {
            if session.execute("delete from dayend_tokens where kind = 'named' and name = ?", params![name])? == 0 {
                return Err(
                    Fault::definition(format!("there is no token `{name}`")).hint("`dayend token list` names them")
                );
            }
            session.audit(actor, "token-revoke", None, name)
        })?;
        std::thread::sleep(Token::TRUSTED_FOR);
        Ok(())
    }
}

impl Session<'_> {
    /// Each with the hash of its password.
    pub(crate) fn users_where(&mut self, condition: &str, values: &[Param]) -> Result<Vec<(User, String)>> {
        let select =
            format!("select name, access, created_at, subject, password_hash from dayend_users where {condition}");
        self.query_as(&select, values, |row| {
            let (name, access, created_at) = (row.take()?, row.take_json()?, take_instant(row)?);
            Ok((User { name, access, created_at, provider: row.take::<Option<String>>()?.is_some() }, row.take()?))
        })
    }

    pub(crate) fn tokens_where(&mut self, condition: &str, values: &[Param]) -> Result<Vec<Token>> {
        let columns = "name, kind, access, created_by, created_at, expires_at, used_at";
        self.query_as(&format!("select {columns} from dayend_tokens where {condition}"), values, |row| {
            Ok(Token {
                name: row.take()?,
                kind: row.take()?,
                access: row.take_json()?,
                created_by: row.take()?,
                created_at: take_instant(row)?,
                expires_at: take_time(row)?,
                used_at: take_time(row)?,
            })
        })
    }

    /// With no access, the user has been removed.
    pub(crate) fn after_user_change(&mut self, name: &str, access: Option<&Access>, actor: &str) -> Result<()> {
        self.execute(END_SESSIONS, params![name])?;
        self.release_tasks_of(name, access, actor)?;
        match access {
            Some(access) => self.audit(actor, "user-set", None, &format!("{name} {}", to_json(access))),
            None => self.audit(actor, "user-remove", None, name),
        }
    }
}

fn name_taken(name: &str) -> Fault {
    Fault::definition(format!("the name `{name}` is taken"))
        .hint("choose another: users and tokens, even revoked ones, share their names, in any case")
}

const END_SESSIONS: &str = "delete from dayend_tokens where kind = 'session' and name = ?";
const END_FIRST_CODE: &str = "delete from dayend_tokens where kind = 'first_code'";
