mod db;
mod proxy;
mod server;
mod site;

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub use db::Db;
pub use proxy::{Mishap, Proxy};
pub use server::Server;
pub use site::{Ran, Running, Site};

/// The table for [`claims`]. It has no unique key, so nothing but Dayend keeps a row from being doubled.
pub const CLAIMS_TABLE: &str = "create table claims (id integer, name varchar(40), amount numeric(11,2))";

/// A CSV file in which every seventh record has a quoted line break.
pub fn claims(ids: impl IntoIterator<Item = u32>) -> String {
    let line = |id| {
        if id % 7 == 0 { format!("{id},\"two\nlines, {id}\",{id}.25\n") } else { format!("{id},name {id},{id}.25\n") }
    };
    std::iter::once("id,name,amount\n".to_owned()).chain(ids.into_iter().map(line)).collect()
}

/// The same, with an amount that is no number in each of these records.
pub fn claims_with_bad(ids: RangeInclusive<u32>, bad: &[u32]) -> String {
    bad.iter().fold(claims(ids), |text, id| text.replace(&format!(",{id}.25\n"), ",oops\n"))
}

/// A number from the environment, for a longer or another run of a test.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Makes a test of each function for each database.
#[macro_export]
macro_rules! on_every_database {
    ($($case:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $case() {
                let site = $crate::support::Site::new();
                super::$case(&site, &$crate::support::Db::sqlite(&site));
            })*
        }

        mod on_postgresql {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $case() {
                super::$case(&$crate::support::Site::new(), &$crate::support::Db::postgres());
            })*
        }

        #[cfg(feature = "mysql")]
        mod on_mariadb {
            $(#[test]
            #[ignore = "needs MariaDB"]
            fn $case() {
                super::$case(&$crate::support::Site::new(), &$crate::support::Db::mariadb());
            })*
        }
    };
}
