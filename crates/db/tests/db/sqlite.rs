use dayend_db::connect;
use dayend_port::{BoundSql, Database, Dialect, in_transaction};
use tempfile::TempDir;

fn with_table(folder: &TempDir) -> Box<dyn Database> {
    let mut db = connect(&format!("sqlite:{}", folder.path().join("a.db").display())).unwrap();
    db.describe("t", true).unwrap();
    db.execute("create table t (name text)", &[]).unwrap();
    db
}

#[test]
fn a_misspelt_name_in_quotes_is_not_a_text() {
    let folder = TempDir::new().unwrap();
    let mut db = with_table(&folder);
    let mut describe = |sql| db.describe_query(&BoundSql::new(sql, Dialect::Sqlite), &[]);
    assert!(describe(r#"select "nmae" from t"#).unwrap_err().message.contains("no such column"));
    assert_eq!(describe(r#"select "name", 'text' from t"#).unwrap().len(), 2);
    // An application's own triggers may still spell texts so.
    assert_eq!(db.execute(r#"insert into t select "text""#, &[]).unwrap(), 1);
}

#[test]
fn what_ended_a_transaction_is_told() {
    let folder = TempDir::new().unwrap();
    let mut db = with_table(&folder);
    db.execute("create trigger shut before insert on t begin select raise(rollback, 'books closed'); end", &[])
        .unwrap();
    let insert = BoundSql::new("insert into t values ('a')", Dialect::Sqlite);
    let fault = in_transaction(&mut *db, |db| db.run_statement(&insert, &[])).err().unwrap();
    assert!(fault.message.contains("ended the whole transaction: books closed"), "{fault}");
}
