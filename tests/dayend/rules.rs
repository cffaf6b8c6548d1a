//! Lookups, programs and shared rules, within a step.

use crate::support::{CLAIMS_TABLE, Db, Site, claims};

crate::on_every_database![lookups_find_rows_as_the_database_would];

fn lookups_find_rows_as_the_database_would(site: &Site, db: &Db) {
    db.serve(
        site,
        "create table providers (id varchar(5), region integer, rate numeric(4,2));
        insert into providers values ('a', 1, 0.5), ('b', 2, 1), ('twin', 1, 1), ('twin', 1, 2);
        create table paid (n integer, total numeric(9,2), place varchar(9), doubled integer)",
    );
    let records: String = (1..=2000)
        .map(|n| format!("{n},{},10.50\n", ["a", "b", "", "far too long", "twin"][if n < 10 { n % 5 } else { n % 2 }]))
        .collect();
    site.write("a.csv", format!("n,provider_id,amount\n{records}"))
        .write("regions.csv", "code,place\n1,North\n2,South\n");
    site.write(
        "rules/price.yaml",
        "
lookup:
  provider: {db: db, table: providers, key: {id: provider_id}}
  region: {file: regions.csv, key: {code: provider.region}}
map: {total: 'round(amount * provider.rate, 2)', place: region.place}
check: {known: provider.id is not null}
filter: n <> 1999",
    );
    site.job(
        "pay",
        "
params: {factor: {type: integer, default: 2}}
steps:
  pay:
    read: {file: a.csv}
    rules: price
    lookup: {pair: {db: db, query: 'select id, region, region * :factor as doubled from providers', key: {id: \
    provider_id, region: provider.region}}}
    map: {doubled: pair.doubled}
    filter: n <> 2000
    write: {db: db, table: paid, columns: [n, total, place, doubled]}
    rejects: {limit: 6}",
    );
    assert_eq!(site.dayend("run pay --json", 4).counts(), [2000, 1992, 2, 6]);
    assert_eq!(site.rejects(1), ["2 known", "3 known", "4 provider", "7 known", "8 known", "9 provider"]);
    assert_eq!(
        db.rows(
            "select place, doubled, count(*) from paid where total in (5.25, 10.5) group by place, doubled order by 1"
        ),
        ["North|2|996", "South|4|996"]
    );
}

#[test]
fn a_lookup_on_the_written_table_and_under_another_spelling() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "create table names (name text collate nocase); insert into names values ('Ann')");
    site.write("a.csv", "name\nann\nBo\nANN\nbo\nCy\nAnn\n").job(
        "add",
        "
steps:
  add:
    read: {file: a.csv}
    lookup: {known: {db: db, table: names, key: {name: name}}}
    filter: known.name is null
    write: {db: db, table: names}
  list:
    read: {file: a.csv}
    lookup: {known: {db: db, table: names, key: {name: name}}}
    map: {name: known.name}
    write: {file: b.csv}",
    );
    site.dayend("run add", 0);
    assert_eq!(db.rows("select name from names"), ["Ann", "Bo", "Cy"]);
    assert_eq!(site.read("b.csv"), "name\nAnn\nBo\nAnn\nBo\nCy\nAnn\n");
}

#[test]
#[ignore = "needs Python"]
fn the_python_example_changes_drops_and_rejects() {
    let site = Site::example("programs");
    site.write("a.csv", "id,amount,status\n1,1250.10,OPEN\n2,5,VOID\n3,,OPEN\n4,99999,OPEN\n");
    let rules = "--set 'program={run: [python3, score.py], fields: {score: integer}}' --set 'filter=score < 99' --set \
        rejects.limit=1";
    assert_eq!(site.dayend(&format!("copy a.csv b.csv {rules} --json"), 4).counts(), [4, 1, 2, 1]);
    assert_eq!(site.read("b.csv"), "id,amount,status,score\n1,1250.10,OPEN,12\n");
}

#[test]
fn a_program_that_crashes_or_hangs_loses_nothing() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    site.write("claims.csv", claims(1..=1000));
    let copy = |script: &str| {
        site.write("program.sh", script);
        "copy claims.csv db --set checkpoint.records=100 --set 'program={run: [sh, program.sh], timeout: 1s}'"
    };
    site.dayend(copy("sed -u 250q; echo it broke >&2; exit 3"), 8).says(&["it broke"]);
    db.has_claims(1..=200);
    site.dayend(copy("sed -u 150q; sleep 600"), 8);
    site.dayend(copy("sed -u 150d"), 8);
    site.dayend(copy("cat; exit 1"), 8);
    site.dayend(copy("cat"), 0);
    db.has_claims(1..=1000);
}

#[test]
fn with_no_zone_an_expression_goes_by_the_machines_as_the_business_date_does() {
    let site = Site::new();
    site.write("a.csv", "id\n1\n").set_env("TZ", "America/Vancouver").job(
        "day",
        "steps:
  a:
    read: {file: a.csv}
    map: {served_on: \"cast(timestamptz '2027-01-05 02:00+00' as date)\"}
    write: {file: b.csv}",
    );
    site.dayend("run day", 0);
    assert!(site.read("b.csv").contains("1,2027-01-04"), "{}", site.read("b.csv"));
}
