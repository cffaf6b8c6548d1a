//! The end of a token's life, and the warning that comes before it.

use dayend_port::params;
use dayend_record::Result;
use jiff::SignedDuration;

use crate::{NewAlert, Store, Token};

const DAY_MS: i64 = 86_400_000;
/// A token that was made to last no longer than this needs no warning.
const NOTICE_MS: i64 = 30 * DAY_MS;
/// Long enough for a client that calls once a quarter.
const LATELY_MS: i64 = 100 * DAY_MS;

impl Token {
    /// How far `used_at` may lag, so that a call seldom costs a write.
    pub const USE_NOTED_EVERY: SignedDuration = SignedDuration::from_hours(24);

    /// When it expires, for a message.
    pub fn expiry(&self) -> String {
        self.expires_at.map_or("never".to_owned(), |at| at.strftime("on %F at %R UTC").to_string())
    }

    /// The command that makes another with the same rights.
    pub fn command_for(&self, name: &str) -> String {
        let access = &self.access;
        let lists = [("jobs", &access.jobs), ("topics", &access.topics), ("groups", &access.groups)];
        let given = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let options: String = given.map(|(option, list)| format!(" --{option} '{}'", list.join(","))).collect();
        format!("dayend token create {name} --role {}{options}", access.role.word())
    }
}

impl Store {
    pub fn expired_token(&self, digest: &str) -> Result<Option<Token>> {
        Ok(self.read(|session| session.tokens_where("digest = ? and expires_at <= {now}", params![digest]))?.pop())
    }

    pub fn note_token_use(&self, digest: &str) -> Result<()> {
        self.change(|session| {
            let now = session.now_ms();
            session.execute("update dayend_tokens set used_at = ? where digest = ?", params![now, digest]).map(drop)
        })
    }

    /// Once for each token that is in use.
    pub fn warn_of_expiring_tokens(&self) -> Result<()> {
        let due = "kind = 'named' and warned = 0 and expires_at between ? and ? and used_at > ?
                   and expires_at - created_at > ? order by expires_at";
        self.change(|session| {
            let now = session.now_ms();
            for token in session.tokens_where(due, params![now, now + NOTICE_MS, now - LATELY_MS, NOTICE_MS])? {
                let (name, command) = (&token.name, token.command_for("NEW_NAME"));
                session.raise(&NewAlert {
                    kind: "token",
                    summary: format!("the token {name} is in use, and expires {}", token.expiry()),
                    detail: format!("run `{command}`, give that to its client, and then `dayend token revoke {name}`"),
                    ..NewAlert::default()
                })?;
                session
                    .execute("update dayend_tokens set warned = 1 where kind = 'named' and name = ?", params![name])?;
            }
            Ok(())
        })
    }
}
