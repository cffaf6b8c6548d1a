use crate::support::{CLAIMS_TABLE, Db, Site, claims, claims_with_bad};

crate::on_every_database![killed_partitions_lose_and_double_nothing, an_upsert_split_by_its_key_keeps_the_last_record];

fn killed_partitions_lose_and_double_nothing(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    site.write("a.csv", claims(1..=6000)).write("b.csv", claims(6001..=9000));
    (0..5).for_each(|file| _ = site.write(&format!("c{file}.csv"), claims(9001 + file * 600..=9600 + file * 600)));
    for (seed, (source, partitions)) in
        [("a.csv", "3"), ("b.csv", "{count: 2, key: name}"), ("c*.csv", "2")].into_iter().enumerate()
    {
        let copy = format!(
            "copy '{source}' db --table claims --set checkpoint.records=150 --set rate=20000 --set \
             'partitions={partitions}'"
        );
        let (last, kills) = site.kill_at_random(seed as u64, &copy, |_| {});
        assert!(kills > 0 && matches!(last.code, Some(0 | 10)), "{last:?}");
    }
    db.has_claims(1..=12_000);
    assert_eq!(db.count("dayend_checkpoints where written > 0"), 7);
}

fn an_upsert_split_by_its_key_keeps_the_last_record(site: &Site, db: &Db) {
    db.serve(site, "create table t (id integer primary key, n integer)");
    site.write("t.csv", format!("id,n\n{}", (0..1000).map(|n| format!("{},{n}\n", n % 50)).collect::<String>()));
    site.dayend(
        "copy t.csv db --set write.mode=upsert --set write.key=id --set 'partitions={count: 3, key: id}' \
        --set checkpoint.records=70",
        0,
    );
    assert_eq!((db.count("t"), db.count("t where n = 950 + id")), (50, 50));
}

fn served() -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    (site, db)
}

#[test]
fn the_record_that_stopped_one_partition_can_be_fixed_or_removed() {
    let without = |id: u32| claims(1..=900).replace(&format!("\n{id},name {id},{id}.25"), "");
    for partitions in ["3", "{count: 3, key: id}"] {
        for (bad, mended, gone) in [(55, claims(1..=900), 0), (450, without(450), 450), (899, claims(1..=900), 0)] {
            let (site, db) = served();
            let copy = format!("copy claims.csv db --set checkpoint.records=20 --set 'partitions={partitions}' --json");
            site.write("claims.csv", claims_with_bad(1..=900, &[bad])).dayend(&copy, 8);
            assert!(db.count("claims") > 550, "the other partitions go on");
            site.write("claims.csv", mended.replace("name 610,", "Name 610,").replace("name 620,", "Name 620,"))
                .dayend(&copy, 12);
            site.write("claims.csv", mended).dayend(&copy, 0);
            db.has_claims((1..=900).filter(|&id| id != gone));
        }
    }
}

#[test]
fn the_limit_is_shared_and_the_split_is_kept() {
    let (site, db) = served();
    site.write("claims.csv", claims_with_bad(1..=900, &[100, 500, 800]));
    site.dayend("copy claims.csv db --set partitions=3 --set rejects.limit=2", 8).says(&["record 800"]);
    assert_eq!(
        site.dayend("copy claims.csv db --set partitions=7 --set rejects.limit=3 --json", 4).counts(),
        [900, 897, 0, 3]
    );
    assert_eq!(site.rejects(1), ["100 amount", "500 amount", "800 amount"]);
    assert_eq!(db.count("dayend_checkpoints"), 3);
}

#[test]
fn a_query_is_split_between_values_of_its_key() {
    let (site, db) = served();
    site.write("source.csv", claims(1..=900)).dayend("copy source.csv sqlite:source.db --set map.band=id/200", 0);
    site.dayend(
        "copy sqlite:source.db db --table source --set write.table=claims --set write.columns=[id,amount] \
        --set 'partitions={count: 2, range: band}'",
        0,
    );
    db.has_claims(1..=900);
    assert_eq!(db.rows("select written from dayend_checkpoints order by part"), ["599", "301"]);
}

#[test]
fn a_paced_load_commits_in_small_chunks_and_loses_nothing() {
    let (site, db) = served();
    site.write("claims.csv", claims_with_bad(1..=3000, &[2999]))
        .dayend("copy claims.csv db --set pace=true --set checkpoint.records=5000", 8);
    assert!(db.count("claims") > 0);
    site.write("claims.csv", claims(1..=3000)).dayend("copy claims.csv db --set pace=true", 0);
    db.has_claims(1..=3000);
}
