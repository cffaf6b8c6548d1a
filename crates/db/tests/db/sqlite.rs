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
fn a_misspelt_name_in_a_statement_is_not_a_text_either() {
    let folder = TempDir::new().unwrap();
    let mut db = with_table(&folder);
    db.execute(r#"create trigger own after insert on t begin update t set name = "its text"; end"#, &[]).unwrap();
    let mut run = |sql| in_transaction(&mut *db, |db| db.run_statement(&BoundSql::new(sql, Dialect::Sqlite), &[]));
    assert_eq!(run(r#"insert into t ("name") values ('a')"#).unwrap().unwrap().rows, 1);
    for sql in
        [r#"update t set name = "nmae""#, r#"delete from t where "nmae" <> ''"#, r#"create index i on t ("nmae")"#]
    {
        assert!(run(sql).unwrap_err().message.contains("no such column"), "{sql}");
    }
    assert_eq!(db.query_one("select name from t", &[]).unwrap().take::<String>().unwrap(), "its text");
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

#[test]
fn nothing_is_written_to_a_file_that_was_replaced() {
    let (folder, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut db = with_table(&folder);
    db.query("pragma journal_mode = wal", &[]).unwrap();
    let insert = |db: &mut dyn Database| in_transaction(db, |db| db.execute("insert into t values ('a')", &[]));
    insert(&mut *db).unwrap();
    drop(with_table(&other));
    for name in ["a.db", "a.db-wal", "a.db-shm"] {
        std::fs::remove_file(folder.path().join(name)).unwrap();
    }
    std::fs::rename(other.path().join("a.db"), folder.path().join("a.db")).unwrap();
    assert!(insert(&mut *db).unwrap_err().message.contains("replaced"));
    assert!(db.query("select * from t", &[]).is_err());
    db.reconnect().unwrap();
    insert(&mut *db).unwrap();
    assert_eq!(db.query("select * from t", &[]).unwrap().len(), 1);
}
