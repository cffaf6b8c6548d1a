//! The example projects, undisturbed and then killed everywhere.

use std::collections::BTreeMap;

use dayend_testkit::Ftp;

use crate::support::{Db, Site};

const DATE: &str = "--date 2027-01-29";

type Outcome = BTreeMap<String, Vec<String>>;

struct Example {
    run: String,
    /// Makes a fresh copy with its input.
    prepare: Box<dyn Fn() -> Site>,
    /// All that a run leaves in tables and files.
    outcome: Box<dyn Fn(&Site) -> Outcome>,
}

impl Example {
    fn undisturbed(&self) -> Outcome {
        let site = (self.prepare)();
        site.dayend(&self.run, 4);
        (self.outcome)(&site)
    }

    fn survives_kills(&self, expected: &Outcome) {
        // The main thread syncs the store as each step starts and ends.
        let is_past_the_last = |nth: &usize| {
            let site = (self.prepare)();
            let was_killed = site.kill_at_sync(*nth, None, &self.run).code.is_none();
            assert!(
                matches!(site.start(&self.run).wait().code, Some(4 | 10)),
                "after a kill at sync {nth}: {}",
                site.dayend("show 2", 0).out
            );
            assert!((self.outcome)(&site) == *expected, "after a kill at sync {nth}");
            !was_killed
        };
        assert!((1..).find(is_past_the_last) > Some(6));
        for seed in 0..3 {
            let site = (self.prepare)();
            let (last, kills) = site.kill_at_random(seed, &self.run, |_| {});
            assert!(kills > 0 && matches!(last.code, Some(4 | 10)), "{last:?}");
            assert!((self.outcome)(&site) == *expected, "after {kills} kills with seed {seed}");
        }
    }
}

/// Each file's checksum, hidden ones too.
fn files(site: &Site, folders: &str) -> (String, Vec<String>) {
    let listed = site.shell(&format!("find {folders} -type f ! -name 'rejects-*' | sort | xargs cksum")).exits(0).out;
    ("files".to_owned(), listed.lines().map(str::to_owned).collect())
}

fn table(db: &Db, name: &str) -> (String, Vec<String>) {
    let mut rows = db.rows(&format!("select * from {name}"));
    rows.sort();
    (name.to_owned(), rows)
}

#[test]
#[cfg(feature = "transfer")]
#[ignore = "needs an FTP server and strace"]
fn the_insurers_night_ends_the_same_wherever_it_is_killed() {
    let ftp = std::rc::Rc::new(Ftp::start());
    let example = Example {
        run: format!("run night {DATE}"),
        prepare: Box::new(move || {
            let (site, partner) = (Site::example("insurer"), ftp.folder().display().to_string());
            site.shell(&format!(
                "rm -rf {partner}/*; ln -s {partner} partner; sed -i 's/limit: 1$/limit: 10/; \
                s/records: 2000/records: 200/' jobs/night.yaml"
            ))
            .exits(0);
            site.set_env("PARTNER_URL", &ftp.url()).dayend(&format!("run make-sample invoices=700 {DATE}"), 0);
            site
        }),
        outcome: Box::new(|site| {
            let db = Db::Sqlite(site.path("claims.db"));
            let set_aside =
                site.shell("cut -d, -f2- out/rejects-*.csv").exits(0).out.lines().map(str::to_owned).collect();
            [
                table(&db, "claims"),
                table(&db, "providers"),
                files(site, "partner/ inbox work out"),
                ("rejects".to_owned(), set_aside),
            ]
            .into()
        }),
    };
    let expected = example.undisturbed();
    assert_eq!(
        [expected["claims"].len(), expected["providers"].len(), expected["rejects"].len()],
        [700 - 14 - 2, 60, 1 + 2]
    );
    assert!(
        expected["claims"]
            .contains(&"1|P00008|Member 1031|2027-01-28|84.19|63.14|PAY|2027-01-29|2027-01-29".to_owned())
    );
    assert!(
        expected["files"]
            .iter()
            .any(|file| file.ends_with(&format!(" {} partner/in/decisions-2027-01-29.dat", (684 + 1) * 30)))
    );
    example.survives_kills(&expected);
}

fn card_posting(shared: Option<Db>) {
    let shared = std::rc::Rc::new(shared);
    let for_outcome = shared.clone();
    let example = Example {
        run: format!("run post {DATE}"),
        prepare: Box::new(move || {
            let site = Site::example("cards");
            if let Some(db) = &*shared {
                db.run("drop schema public cascade; create schema public");
                site.set_env("CARDS_URL", &db.url());
            }
            site.shell(
                "sed -i 's/1000 + 100/100 + 10/' jobs/make-sample.yaml; sed -i 's/records: 200/records: 40/' \
                jobs/post.yaml",
            )
            .exits(0);
            site.dayend(&format!("run make-sample transactions=200 {DATE}"), 0);
            site
        }),
        outcome: Box::new(move |site| {
            let own = Db::Sqlite(site.path("cards.db"));
            let db = Option::as_ref(&for_outcome).unwrap_or(&own);
            let unbalanced = "accounts a where abs(balance - (select sum(amount) from postings where account_id = \
                a.account_id)) > 0.001";
            let over_the_limit = "postings p join accounts using (account_id)
                where (select sum(amount) from postings where account_id = p.account_id and posting_id <= \
                p.posting_id) > credit_limit + 0.001";
            assert_eq!([db.count(unbalanced), db.count(over_the_limit)], [0, 0]);
            assert_eq!(db.count("postings where description = 'Interest'"), db.count("accounts where balance > 0"));
            [table(db, "accounts"), table(db, "postings"), files(site, "out")].into()
        }),
    };
    let expected = example.undisturbed();
    assert_eq!(expected["files"].len(), 20 + 1);
    example.survives_kills(&expected);
}

#[test]
#[ignore = "needs strace"]
fn card_posting_ends_the_same_wherever_it_is_killed() {
    card_posting(None);
}

#[test]
#[ignore = "needs PostgreSQL and strace"]
fn card_posting_on_postgresql_ends_the_same_wherever_it_is_killed() {
    card_posting(Some(Db::postgres()));
}

#[test]
fn the_demo_shows_a_reject_and_a_resume_and_its_suggestions_work() {
    let site = Site::new();
    let said = site
        .set_env("CLAIMS_URL", "postgres://unused")
        .dayend("demo", 0)
        .says(&["known_provider", "going on after", "Try next"])
        .out;
    assert_eq!(Db::Sqlite(site.path("dayend-demo/claims.db")).count("claims"), 19_598);
    let suggested = said.split_once("Try next:").unwrap().1.replace("\\\n", "");
    let commands: Vec<&str> = suggested.lines().filter_map(|line| line.trim().strip_prefix("dayend ")).collect();
    let codes: Vec<_> = commands
        .iter()
        .map(|command| site.shell(&format!("cd dayend-demo; unset CLAIMS_URL; dayend {command}")).code)
        .collect();
    assert_eq!(codes, [0, 10, 0, 0, 0].map(Some));
    site.dayend("demo dayend-demo", 2).says(&["not empty"]);
}
