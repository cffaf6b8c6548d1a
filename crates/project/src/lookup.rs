//! The keys of a lookup.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Read;
use crate::format_table::formats;

formats! { read
    #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Lookup {
        /// Each column, with the expression that it must equal.
        pub key: IndexMap<String, String>,
        /// The user's word that the step does not change what this reads, or that it does.
        pub cache: Option<bool>,

        /// A connection's name, or a URL.
        pub db: Option<String>,
        /// The table that has the rows.
        pub table: Option<String>,
        /// SQL that gives the rows, in place of a table.
        pub query: Option<String>,

        /// A file that has the rows, in place of a database.
        pub file: Option<String>,
    }
}

impl Lookup {
    /// The same lookup in another file.
    pub fn with_source(&self, read: Read) -> Lookup {
        Lookup { key: self.key.clone(), file: read.file.last().cloned(), ..Lookup::default() }.with_formats_of(&read)
    }

    /// Where its rows come from.
    pub fn source(&self) -> Read {
        let Lookup { db, table, query, file, .. } = self.clone();
        Read { db, table, query, file: file.into_iter().collect(), ..Read::default() }.with_formats_of(self)
    }
}
