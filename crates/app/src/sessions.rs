//! Who is calling: tokens, and signing in with a password or the first code.

use std::sync::LazyLock;

use argon2::{Argon2, PasswordHash, PasswordVerifier};
use dayend_record::{Fault, Result};
use dayend_store::{Access, Token, TokenKind};
use jiff::{SignedDuration, Timestamp};

use crate::callers::Caller;
use crate::host::{ADMIN, Host};
use crate::operations::{Issued, SignIn, digest_of, hash_password, issue};

const SESSION: SignedDuration = SignedDuration::from_hours(12);
const FIRST_CODE: SignedDuration = SignedDuration::from_hours(24);

impl Host {
    /// `None` for a token that is unknown, revoked or expired.
    pub fn identify(&self, token: &str) -> Result<Option<Caller>> {
        self.callers.identify(&self.home.store, token)
    }

    /// The same without waiting, if the token was looked up a moment ago.
    pub fn recall(&self, token: &str) -> Option<Caller> {
        self.callers.recall(token)
    }

    /// What to tell the holder of a token that was good once.
    pub fn explain_expiry(&self, token: &str) -> Result<Option<Fault>> {
        Ok(self.home.store.expired_token(&digest_of(token))?.and_then(|token| {
            let name = &token.name;
            let hint = match token.kind {
                TokenKind::Named => {
                    format!("an admin makes another: `dayend token revoke {name}`, then `{}`", token.command_for(name))
                }
                TokenKind::Session => format!("`dayend sign-in {name}` gives another"),
                TokenKind::FirstCode => return None,
            };
            Some(Fault::definition(format!("the token of {name} expired {}", token.expiry())).hint(hint))
        }))
    }

    /// Ends the session, here and on every other server.
    pub fn sign_out(&self, caller: &Caller, token: &str) -> Result<()> {
        self.home.store.end_session(&digest_of(token), &caller.name)
    }

    pub fn has_accounts(&self) -> Result<bool> {
        Ok(!self.home.store.users()?.is_empty() || !self.home.store.named_tokens()?.is_empty())
    }

    /// A way in that works once, while the store has no user and no token.
    pub fn first_code(&self) -> Result<Option<String>> {
        let about = token("first-admin", TokenKind::FirstCode, ADMIN, FIRST_CODE);
        Ok(issue(&self.home.store, about, None)?.map(|issued| issued.token))
    }

    /// `None` for anything wrong, and after the same time, so that a guess learns nothing.
    pub fn sign_in(&self, request: &SignIn) -> Result<Option<Issued>> {
        static NOBODYS: LazyLock<String> = LazyLock::new(|| hash_password("").unwrap_or_default());
        let store = &self.home.store;
        if let Some(code) = &request.code {
            let first = store.token(&digest_of(code))?.filter(|token| token.kind == TokenKind::FirstCode);
            return first
                .map_or(Ok(None), |it| issue(store, token(&it.name, TokenKind::Session, ADMIN, SESSION), Some(code)));
        }
        let name = request.name.as_deref().filter(|name| !name.contains('\0')).unwrap_or_default();
        let user = store.user(name)?.filter(|(user, _)| !user.provider);
        let password = request.password.as_deref().unwrap_or_default();
        let matches = |hash: PasswordHash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok();
        // A locked hash cannot be read, and must take as long as any other.
        let is_right = match user.as_ref().and_then(|(_, hash)| PasswordHash::new(hash).ok()) {
            Some(own) => matches(own),
            None => {
                std::hint::black_box(PasswordHash::new(&NOBODYS).is_ok_and(matches));
                false
            }
        };
        match user {
            Some((user, _)) if is_right => self.open_session(&user.name, user.access),
            // An unknown name may be a password in the wrong box.
            Some(_) => store.audit(name, "sign-in-refused", "").map(|()| None),
            None => store.audit("(unknown)", "sign-in-refused", "").map(|()| None),
        }
    }

    /// The same for every name and password, so that it tells nobody which accounts there are.
    pub fn explain_refused_sign_in(&self) -> Result<Fault> {
        Ok(match self.home.store.has_locked_passwords()? {
            true => Fault::definition("the store is restored from a backup, and the passwords that it had are locked")
                .hint("ask an admin to run `dayend store unlock`; until then only a password that was set since works"),
            false => Fault::definition("the name, the password or the code is wrong"),
        })
    }

    pub(crate) fn open_session(&self, name: &str, access: Access) -> Result<Option<Issued>> {
        issue(&self.home.store, token(name, TokenKind::Session, access, SESSION), None)
    }
}

fn token(name: &str, kind: TokenKind, access: Access, lasts: SignedDuration) -> Token {
    let created_at = Timestamp::now();
    let (name, created_by, expires_at) = (name.to_owned(), name.to_owned(), created_at.checked_add(lasts).ok());
    Token { name, kind, access, created_by, created_at, expires_at, used_at: None }
}
