//! A database that a test looks into with a client other than Dayend's.

use std::path::PathBuf;
use std::time::Duration;

use dayend_testkit::{Mariadb, Postgres};
use postgres::SimpleQueryMessage;
use rusqlite::types::ValueRef;

use super::Site;

pub enum Db {
    Sqlite(PathBuf),
    Postgres(Postgres),
    Mariadb(Mariadb),
}

impl Db {
    pub fn sqlite(site: &Site) -> Db {
        Db::Sqlite(site.path("target.db"))
    }

    pub fn postgres() -> Db {
        Db::Postgres(Postgres::start())
    }

    pub fn mariadb() -> Db {
        Db::Mariadb(Mariadb::start())
    }

    pub fn server(&self) -> &Postgres {
        let Db::Postgres(server) = self else { panic!("not PostgreSQL") };
        server
    }

    pub fn url(&self) -> String {
        match self {
            Db::Sqlite(path) => format!("sqlite:{}", path.display()),
            Db::Postgres(server) => server.url(),
            Db::Mariadb(server) => server.url(),
        }
    }

    /// Makes it the site's connection `db`, and runs these statements.
    #[track_caller]
    pub fn serve(&self, site: &Site, statements: &str) {
        site.set_env("DB_URL", &self.url());
        if !statements.is_empty() {
            self.run(statements);
        }
    }

    #[track_caller]
    pub fn run(&self, statements: &str) {
        match self {
            Db::Sqlite(path) => open(path).execute_batch(statements).unwrap(),
            Db::Postgres(server) => server.client().batch_execute(statements).unwrap(),
            Db::Mariadb(server) => drop(server.query(statements)),
        }
    }

    /// Each with `|` between its columns, and `null` for a null.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        let rows: Vec<Vec<Option<String>>> = match self {
            Db::Sqlite(path) => {
                let connection = open(path);
                let mut statement = connection.prepare(query).unwrap();
                let width = statement.column_count();
                let row = |row: &rusqlite::Row| Ok((0..width).map(|index| text(row.get_ref_unwrap(index))).collect());
                statement.query_map([], row).unwrap().map(Result::unwrap).collect()
            }
            Db::Postgres(server) => (server.client().simple_query(query).unwrap().into_iter())
                .filter_map(|message| if let SimpleQueryMessage::Row(row) = message { Some(row) } else { None })
                .map(|row| (0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect())
                .collect(),
            Db::Mariadb(server) => server.query(query),
        };
        rows.into_iter()
            .map(|row| row.iter().map(|cell| cell.as_deref().unwrap_or("null")).collect::<Vec<_>>().join("|"))
            .collect()
    }

    #[track_caller]
    pub fn count(&self, table: &str) -> u32 {
        self.rows(&format!("select count(*) from {table}"))[0].parse().unwrap()
    }

    /// Asserts that `claims` has each of these ids once, with its own amount, and nothing else.
    #[track_caller]
    pub fn has_claims(&self, ids: impl IntoIterator<Item = u32>) {
        let (found, expected) = (
            self.rows("select id, amount from claims order by id"),
            ids.into_iter().map(|id| format!("{id}|{id}.25")).collect::<Vec<_>>(),
        );
        let odd = found.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert!(found == expected, "{} rows for {}; the first to differ: {odd:?}", found.len(), expected.len());
    }
}

fn open(path: &PathBuf) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(path).unwrap();
    connection.busy_timeout(Duration::from_secs(60)).unwrap();
    connection
}

fn text(value: ValueRef) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(integer) => Some(integer.to_string()),
        ValueRef::Real(float) => Some(float.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    }
}
