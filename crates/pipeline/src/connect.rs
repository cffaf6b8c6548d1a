//! From a `db:` key to an open connection.

use dayend_port::{Database, url};
use dayend_record::Result;

use crate::Context;
use crate::retry::Retry;

impl Context<'_> {
    /// The URL that a `db:` key means. It may hold a password.
    pub(crate) fn url(&self, db: &str) -> Result<String> {
        let url = self.render(db).and_then(|written| match self.definition.settings.connection(&written)? {
            // A URL that came from a parameter or the environment is a value, and is not filled in again.
            named if url::dialect_of(&written).is_none() => self.render(named),
            url => Ok(url.to_owned()),
        });
        url.map(|url| url::anchored(&url, &self.definition.folder)).map_err(|fault| fault.under(&["db"]))
    }

    pub fn open_database(&self, db: &str) -> Result<Box<dyn Database>> {
        let url = self.url(db)?;
        let mut database =
            Retry::brief().until_ok(self, || (self.connect)(&url)).map_err(|fault| fault.under(&["db"]))?;
        database.watch(&self.stop);
        Ok(database)
    }
}
