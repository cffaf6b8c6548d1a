//! Record types, controls and corrections, on files that these tests spell out byte by byte.

use crate::support::{Db, Site};

const LAYOUT: &str = "
       01  CLAIM-RECORD.
           05  REC-TYPE            PIC X.
           05  HEADER.
               10  FILE-DATE       PIC 9(8).
           05  DETAIL REDEFINES HEADER.
               10  CLAIM-ID        PIC 9(3).
               10  AMOUNT          PIC S9(3)V99 COMP-3.
               10  FILLER          PIC X(2).
           05  TRAILER REDEFINES HEADER.
               10  RECORD-COUNT    PIC 9(3).
               10  TOTAL-AMOUNT    PIC S9(7)V99 COMP-3.
";

const JOB: &str = "
params: {file: path}
steps:
  load:
    read:
      file: ${file}
      copybook: {path: claim.cpy, record_types: {field: rec_type, values: {H: header, D: detail, T: trailer}}}
    control:
      count: trailer.record_count = count(detail)
      total: trailer.total_amount = sum(detail.amount)
    check: {wanted: \"claim_id::text <> coalesce(env.UNWANTED, '')\"}
    write:
      - {records: detail, db: db, table: lines, create: true, map: {sent_on: \"to_date(header.file_date, 'YYYYMMDD')\"}}
    checkpoint: {records: 2}
    rejects: {limit: 2}";

fn zoned(digits: &str) -> Vec<u8> {
    digits.bytes().map(|digit| digit - b'0' + 0xf0).collect()
}

fn header(date: &str) -> Vec<u8> {
    [vec![0xc8], zoned(date)].concat()
}

/// Of 1.25.
fn detail(id: &str) -> Vec<u8> {
    [vec![0xc4], zoned(id), vec![0x00, 0x12, 0x5c, 0x40, 0x40]].concat()
}

/// The total is in the nibbles of `cents`.
fn trailer(count: &str, cents: u16) -> Vec<u8> {
    [vec![0xe3], zoned(count), vec![0, 0, 0], (cents << 4 | 0xc).to_be_bytes().to_vec()].concat()
}

fn served() -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "");
    site.write("claim.cpy", LAYOUT).job("load", JOB);
    (site, db)
}

#[test]
fn a_file_that_fails_a_control_loads_nothing() {
    let (site, db) = served();
    let mut garbled = detail("002");
    garbled[5] = 0xab;
    let start = [header("20270131"), detail("001")].concat();
    for (rest, words) in [
        ([detail("002"), trailer("003", 0x250)].concat(), "trailer.record_count is 3, count(detail) is 2"),
        ([detail("002"), trailer("002", 0x251)].concat(), "control `total`"),
        (detail("002"), "there is no trailer record"),
        ([garbled, trailer("002", 0x125)].concat(), "cannot be verified: record 3"),
    ] {
        site.write("a.dat", [start.clone(), rest].concat()).dayend("run load file=a.dat", 8).says(&[words]);
        assert_eq!(db.count("sqlite_schema where name = 'lines'"), 0);
    }
}

#[test]
fn details_see_their_header_after_a_resume_and_in_a_correction() {
    let (site, db) = served();
    let mut no_id = detail("003");
    no_id[1] = 0x4b;
    let records = [
        header("20270131"),
        detail("001"),
        detail("002"),
        no_id.clone(),
        header("20270228"),
        detail("004"),
        detail("005"),
        trailer("005", 0x625),
    ];
    site.write("a.dat", records.concat()).set_env("UNWANTED", "4");
    site.job("load", &JOB.replace("limit: 2", "limit: 0")).dayend("run load file=a.dat", 8).says(&[
        "record 4",
        "offset 27",
        "claim_id",
        "4BF0F3",
    ]);
    assert_eq!(site.job("load", JOB).dayend("run load file=a.dat --json", 4).counts(), [8, 3, 3, 2]);
    assert_eq!(site.dayend("rejects 1 --raw", 0).bytes, [no_id, detail("004")].concat());

    site.set_env("UNWANTED", "")
        .write("half.dat", detail("004"))
        .dayend("run load file=half.dat --corrects 1", 8)
        .says(&["all 2 rejects"]);
    site.write("fixed.dat", [detail("003"), detail("004")].concat()).dayend("run load file=fixed.dat --corrects 1", 0);
    let days = ["1|2027-01-31", "2|2027-01-31", "3|2027-01-31", "4|2027-02-28", "5|2027-02-28"];
    assert_eq!(db.rows("select claim_id, sent_on from lines where amount = 1.25 order by 1"), days);
}

#[test]
fn a_reply_has_a_computed_header_and_trailer() {
    let (site, _) = served();
    site.write("a.csv", "claim_id,amount\n1,1.25\n1000,1.25\n2,1.25\n").job(
        "reply",
        "
steps:
  reply:
    read: {file: a.csv}
    write:
      file: reply.dat
      copybook: {path: claim.cpy, record_types: {field: rec_type, values: {H: header, D: detail, T: trailer}}}
      header: {file_date: business_date}
      trailer: {record_count: count(*), total_amount: sum(amount)}
    rejects: {limit: 1}",
    );
    site.dayend("run reply --date 2027-01-31", 4);
    assert_eq!(site.rejects(1), ["2 claim_id"]);
    assert_eq!(
        site.bytes("reply.dat"),
        [header("20270131"), detail("001"), detail("002"), trailer("002", 0x250)].concat()
    );
}

#[test]
fn inspect_shows_the_layout_and_finds_the_framing() {
    let site = Site::new();
    let framed = |id| [&[0, 12, 0, 0], &detail(id)[1..]].concat();
    site.write("a.cpy", "       01 R.\n         05 CLAIM-ID PIC 9(3).\n         05 AMOUNT PIC S9(3)V99 COMP-3.\n         05 FILLER PIC XX.\n");
    site.write("a.dat", [framed("001"), framed("002"), framed("003"), framed("004")].concat());
    site.dayend("inspect a.dat --copybook a.cpy", 4).says(&["amount", "decimal(5,2)", "read.copybook.framing", "rdw"]);
    let found = site.dayend("inspect a.dat --copybook a.cpy --set read.copybook.framing=rdw --json", 0).json();
    assert_eq!((&found["layout"][2]["offset"], &found["records"]), (&3.into(), &4.into()));
}
