use dayend_pipeline::{Choices, Outcome};
use dayend_record::FaultKind::Blocked;

use crate::support::{Call, LOAD, Site, claims};

#[test]
fn a_file_is_not_posted_again_under_a_new_name_for_the_step() {
    let site = Site::sqlite();
    site.write("claims.csv", &claims(1..=300, &[]));
    let call = site.call(&LOAD.replace("table: claims", "sql: ['insert into claims values (:id, :amount)']"));
    let named = |name| Call { name, ..call.by_a_stranger() };
    call.dies_at(200);
    assert_eq!(named("post").run().counts(), [300, 300, 0]);
    assert!(matches!(named("book").run().outcome, Ok(Outcome::Duplicate(_))));
    let edited = Call { step: call.step.replace(":amount", "0"), ..named("post") };
    assert!(matches!(edited.run().outcome, Ok(Outcome::Duplicate(_))));
    site.has_each_once(300);
    let beside = format!(", load: {{{0}}}, post: {{{0}}}", call.step);
    let other_leg = Call { step: format!("{}, map: {{id: 0 - id}}", call.step), beside, ..named("credit") };
    assert_eq!(other_leg.run().counts(), [300, 300, 0]);
    site.has_each_once(600);
}

fn renamed_and_edited(site: Site) {
    let posting = |job, name, amount: &str| {
        let sql = format!("sql: ['insert into claims values (:id, {amount})']");
        Call { job, name, ..site.call(&LOAD.replace("table: claims", &sql)) }
    };
    site.write("claims.csv", &claims(1..=300, &[]));
    posting("day", "post", "1").dies_at(200);
    // Half done, and then saved with one more record.
    for last in [300, 301] {
        site.write("claims.csv", &claims(1..=last, &[]));
        posting("day", "book", "2").run().fails(Blocked, "the statements of day.post have posted");
    }
    assert_eq!(posting("day", "post", "1").run().counts(), [301, 301, 0]);
    posting("day", "book", "2").run().fails(Blocked, "under a new name");
    posting("night", "post", "2").run().fails(Blocked, "under a new name");
    // New files are posted under the new name, and the old one stays known.
    site.write("claims.csv", &claims(302..=400, &[]));
    assert_eq!(posting("day", "book", "2").run().counts(), [99, 99, 0]);
    site.write("claims.csv", &claims(1..=301, &[]));
    posting("day", "book", "2").run().fails(Blocked, "under a new name");
    site.has_each_once(400);

    // A job that is defined elsewhere needs a person's word once, and one in this project none.
    site.write("claims.csv", &claims(302..=400, &[]));
    let choices = Choices { allow_duplicate: true, ..Choices::default() };
    assert_eq!(Call { choices, ..posting("audit", "post", "3") }.run().counts(), [99, 99, 0]);
    site.write("claims.csv", &claims(401..=410, &[]));
    for call in [posting("day", "book", "2"), posting("audit", "post", "3")] {
        assert_eq!(call.run().counts(), [10, 10, 0]);
    }
    let define = |call: Call| {
        site.write(&format!("{}.yaml", call.job), &format!("steps: {{{}: {{{}}}}}", call.name, call.step));
    };
    define(posting("audit", "post", "3"));
    // The job is still there, but the step has moved out of it, or nothing shows that it has not.
    for day in ["steps: {other: {shell: 'true'}}", "steps: ["] {
        site.write("day.yaml", day);
        posting("fees", "post", "4").run().fails(Blocked, "the statements of day.book have posted");
    }
    define(posting("day", "book", "2"));
    assert_eq!(posting("fees", "post", "4").run().counts(), [10, 10, 0]);
}

#[test]
fn a_step_that_was_renamed_and_edited_asks_before_it_posts_a_file_again() {
    renamed_and_edited(Site::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn a_renamed_step_asks_on_a_database_server_too() {
    renamed_and_edited(Site::postgres());
    renamed_and_edited(Site::mariadb());
}

fn updates(site: &Site) {
    site.sql("insert into claims values (1, 1), (2, 0)");
    // The first is found and not changed, and the third is not there.
    site.write("claims.csv", &claims(1..=3, &[]));
    let (update, never) =
        ("'update claims set amount = :amount where id = :id'", "'update claims set id = 0 where id < 0'");
    for (sql, more, rejected) in [
        (update.to_owned(), "", 1),
        (format!("{never}, {update}, {never}"), "", 1),
        (update.to_owned(), ", allow_unmatched: true", 0),
        (format!("{update}, 'delete from claims where id < 0'"), "", 0),
    ] {
        let step = LOAD.replace("table: claims", &format!("sql: [{sql}]{more}")) + ", rejects: {limit: 1}";
        let choices = Choices { allow_duplicate: true, ..Choices::default() };
        let ended = Call { choices, ..site.call(&step) }.run();
        assert_eq!(
            (ended.counts(), ended.rejects),
            ([3, 3 - rejected, rejected], vec![3; rejected as usize]),
            "{step}"
        );
    }
    assert_eq!(site.count("claims where id = amount"), 2);
}

#[test]
fn a_record_whose_updates_match_no_row_is_a_reject() {
    let site = Site::sqlite();
    updates(&site);
    site.sql("create view seen as select * from claims");
    site.sql("create trigger pass instead of update on seen begin update claims set amount = 9 where id = old.id; end");
    site.write("claims.csv", &claims(2..=3, &[]));
    let step = LOAD.replace("table: claims", "sql: 'update seen set amount = 9 where id = :id'");
    assert_eq!(site.call(&format!("{step}, rejects: {{limit: 1}}")).run().counts(), [2, 1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn an_update_that_changes_nothing_has_matched_on_a_database_server_too() {
    updates(&Site::postgres());
    updates(&Site::mariadb());
}
