//! Who is calling, and the short memory of it that spares a busy publisher a query for each call.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use dayend_record::Result;
use dayend_store::{Access, Store, Token, TokenKind};
use jiff::Timestamp;

use crate::operations::digest_of;

/// Someone whose token is good.
#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    pub access: Access,
}

/// By digest. Only named tokens are kept, since only their revocation waits for servers to forget.
#[derive(Default)]
pub(crate) struct Callers(Mutex<HashMap<String, (Instant, Caller)>>);

impl Callers {
    pub fn recall(&self, token: &str) -> Option<Caller> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (asked, caller) = known.get(&digest_of(token))?;
        (asked.elapsed() < Token::TRUSTED_FOR).then(|| caller.clone())
    }

    pub fn identify(&self, store: &Store, token: &str) -> Result<Option<Caller>> {
        let (digest, asked) = (digest_of(token), Instant::now());
        let found = store.token(&digest)?.filter(|token| token.kind != TokenKind::FirstCode);
        let Some(Token { name, access, kind, used_at, .. }) = found else { return Ok(None) };
        let caller = Caller { name, access };
        if kind == TokenKind::Named {
            if used_at.is_none_or(|at| Timestamp::now().duration_since(at) > Token::USE_NOTED_EVERY) {
                // A store with a full disk can still be read.
                drop(store.note_token_use(&digest));
            }
            let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            known.retain(|_, (asked, _)| asked.elapsed() < Token::TRUSTED_FOR);
            known.insert(digest, (asked, caller.clone()));
        }
        Ok(Some(caller))
    }
}
