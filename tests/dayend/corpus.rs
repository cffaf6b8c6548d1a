//! Public mainframe files, loaded into real databases.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::support::{Db, Site};

/// As text, by column name. Numbers keep their digits, without zeros at the end.
fn published(object: &str, leaves: &mut BTreeMap<String, String>) {
    for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(object).unwrap() {
        match value.get() {
            group if group.starts_with('{') => published(group, leaves),
            text => drop(leaves.insert(
                key.to_lowercase().replace('-', "_"),
                serde_json::from_str(text).unwrap_or_else(|_| plain(text)),
            )),
        }
    }
}

fn plain(number: &str) -> String {
    if number.contains('.') && number.parse::<f64>().is_ok() {
        number.trim_end_matches('0').trim_end_matches('.')
    } else {
        number
    }
    .to_owned()
}

fn carddemo_loads_with_its_published_values(site: &Site, db: &Db) {
    db.serve(site, "");
    // Where CardDemo's EBCDIC file differs from the ASCII twin that its values were published from.
    let cases = [
        ("account", Some((48, "acct_addr_zip", "ZEROAPR"))),
        ("customer", None),
        ("daily-transactions", None),
        ("disclosure-groups", Some((33, "dis_int_rate", "15"))),
    ];
    for (table, (name, disputed)) in cases.into_iter().enumerate() {
        let case = dayend_testkit::corpus().join(format!("mainframe/carddemo-{name}"));
        site.dayend(
            &format!(
                "copy {0}/data.bin db --table t{table} --copybook {0}/layout.cpy --set map.n=source.record",
                case.display()
            ),
            0,
        );
        let lines = std::fs::read_to_string(case.join("expected.jsonl")).unwrap();
        let mut expected = vec![BTreeMap::new(); lines.lines().count()];
        lines.lines().zip(&mut expected).for_each(|(line, leaves)| published(line, leaves));
        disputed
            .into_iter()
            .for_each(|(record, field, value)| drop(expected[record].insert(field.to_owned(), value.to_owned())));
        for column in expected[0].keys() {
            let stored: Vec<String> =
                db.rows(&format!("select {column} from t{table} order by n")).iter().map(|it| plain(it)).collect();
            assert_eq!(
                stored,
                expected.iter().map(|record| plain(&record[column])).collect::<Vec<_>>(),
                "{name}.{column}"
            );
        }
    }
}

#[test]
#[ignore = "needs DAYEND_CORPUS"]
fn carddemo_loads_into_sqlite() {
    let site = Site::new();
    carddemo_loads_with_its_published_values(&site, &Db::sqlite(&site));
}

#[test]
#[ignore = "needs DAYEND_CORPUS and PostgreSQL"]
fn carddemo_loads_into_postgresql() {
    carddemo_loads_with_its_published_values(&Site::new(), &Db::postgres());
}
