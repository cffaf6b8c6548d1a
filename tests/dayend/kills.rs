//! Kills and cuts at each commit boundary. Kills at random instants are in the suite of every database.

use crate::support::{CLAIMS_TABLE, Db, Mishap, Proxy, Site, claims, claims_with_bad, wait_until};

const COPY: &str = "copy claims.csv db --set checkpoint.records=10 --set rejects.limit=1 --json";

fn thirty_claims(db: &Db) -> Site {
    let site = Site::new();
    site.write("claims.csv", claims_with_bad(1..=30, &[15]));
    if let Db::Postgres(_) = db {
        db.serve(&site, &format!("drop schema public cascade; create schema public; {CLAIMS_TABLE}"));
    }
    site
}

/// The same command finishes the load, and the store has all its books.
fn finishes(site: &Site, db: &Db) {
    let ran = site.start(COPY).wait();
    if ran.code == Some(10) {
        assert_eq!(site.show(1)["state"], "succeeded");
    } else {
        assert_eq!(ran.exits(4).counts(), [30, 29, 0, 1]);
    }
    assert_eq!(site.rejects(1), ["15 amount"]);
    db.has_claims((1..=30).filter(|&id| id != 15));
}

#[test]
#[ignore = "needs strace"]
fn sqlite_is_killed_at_every_sync_of_the_target_and_of_the_store() {
    for file in [Some("target.db"), Some("target.db-journal"), Some(".dayend/store.db-wal"), None] {
        let survives = |nth: &usize| {
            let site = thirty_claims(&Db::Sqlite(Default::default()));
            let db = Db::sqlite(&site);
            db.serve(&site, CLAIMS_TABLE);
            let was_killed = site.kill_at_sync(*nth, file, COPY).code.is_none();
            finishes(&site, &db);
            !was_killed
        };
        assert!((1..).find(survives) > Some(4), "{file:?} was hardly synced");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_connection_is_cut_at_every_commit() {
    let db = Db::postgres();
    for mishap in [Mishap::CutBefore, Mishap::CutAfter, Mishap::CutAndDelay] {
        let is_past_the_last = |nth: &usize| {
            let (site, proxy) = (thirty_claims(&db), Proxy::start(db.server().port, *nth, mishap));
            assert_eq!(
                site.set_env("DB_URL", &proxy.url).dayend(COPY, 4).counts(),
                [30, 29, 0, 1],
                "{mishap:?} at {nth}"
            );
            finishes(&site, &db);
            !proxy.has_struck()
        };
        assert!((1..).find(is_past_the_last) > Some(5));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn dayend_is_killed_at_every_chunks_commit_and_its_backend_lives_on() {
    let db = Db::postgres();
    // The first two commits make the ledger and claim the file. Then come three chunks, and the end of the input.
    for (nth, mishap) in (3..=6).flat_map(|nth| [(nth, Mishap::FreezeBefore), (nth, Mishap::FreezeAfter)]) {
        let (site, proxy) = (thirty_claims(&db), Proxy::start(db.server().port, nth, mishap));
        let running = site.set_env("DB_URL", &proxy.url).start(COPY);
        wait_until("the commit comes", || proxy.has_struck());
        running.kill();
        finishes(&site, &db);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_owner_elsewhere_is_named_and_once_silent_is_fenced_out() {
    let (site, db) = (Site::new(), Db::postgres());
    db.serve(&site, CLAIMS_TABLE);
    site.write("claims.csv", claims(1..=3000));
    let frozen = site.start("copy claims.csv db --set rate=300 --set checkpoint.records=600");
    wait_until("a second chunk is open", || {
        db.count("claims") > 0 && db.count("pg_locks where locktype = 'advisory'") > 0
    });
    frozen.freeze();
    let other = "copy claims.csv db --store sqlite:other.db";
    site.dayend(other, 12).says(&[&format!("process {}", frozen.pid())]);
    // From another process namespace, the owner cannot be looked at.
    let elsewhere = format!("unshare --map-root-user --pid --fork --mount-proc dayend {other}");
    site.shell(&elsewhere).exits(12);
    wait_until("the lease has run out", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        site.shell(&elsewhere).code != Some(12)
    });
    db.has_claims(1..=3000);
    frozen.thaw();
    frozen.wait().exits(12).says(&["taken this load over"]);
    db.has_claims(1..=3000);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_crashes_under_the_load_and_under_the_store() {
    let (site, db) = (Site::new(), Db::postgres());
    db.serve(&site, CLAIMS_TABLE);
    site.write("claims.csv", claims(1..=20_000)).set_env("DAYEND_STORE", &db.url());
    let running = site.start("copy claims.csv db --set rate=5000 --set partitions=2 --json");
    for rows in [2000, 9000] {
        wait_until("more rows are in", || db.count("claims") > rows);
        db.server().crash_and_restart();
    }
    assert_eq!(running.wait().exits(0).says(&["trying again"]).counts(), [20_000, 20_000, 0, 0]);
    db.has_claims(1..=20_000);
}
