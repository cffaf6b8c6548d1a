//! Warns before a token expires, so that its client does not fail one night unannounced.

use std::time::Duration;

use dayend_record::Result;

use crate::{Service, Site};

const BETWEEN_LOOKS: Duration = Duration::from_secs(3600);

pub struct ExpiringTokens;

impl Service for ExpiringTokens {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        site.store.warn_of_expiring_tokens().map(|()| BETWEEN_LOOKS)
    }
}
