//! What is particular to PostgreSQL.

use crate::support::{CLAIMS_TABLE, Db, Site, claims, wait_until};

fn served(statements: &str) -> (Site, Db) {
    let (site, db) = (Site::new(), Db::postgres());
    db.serve(&site, statements);
    (site, db)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_column_type_keeps_its_value_or_rejects_it() {
    let (site, db) =
        served("create type mood as enum ('calm'); create domain code as varchar(3) check (value <> 'bad')");
    type GivenAndKept = (&'static str, Option<&'static str>);
    let cases: &[(&str, &[GivenAndKept])] = &[
        ("smallint", &[("-32768", Some("-32768")), ("32768", None)]),
        ("numeric", &[("0.00001", Some("0.00001")), ("-10000", Some("-10000")), ("0.0", Some("0.0"))]),
        ("numeric(50,2)", &[("1.25", Some("1.25")), ("1.255", None)]),
        ("numeric(5,-2)", &[("1200", Some("1200")), ("1250", None)]),
        ("money", &[("1.25", Some("$1.25")), ("1.255", None)]),
        ("real", &[("0.1", Some("0.1")), ("16777217", None)]),
        ("varchar(3)", &[("ééé", Some("ééé")), ("abc ", None), ("a\0", None)]),
        ("timestamp(0)", &[("2027-01-31 23:59:59", Some("2027-01-31 23:59:59")), ("2027-01-31 23:59:59.7", None)]),
        ("time", &[("23:59:59.999999", Some("23:59:59.999999")), ("23:59:59.9999999", None)]),
        ("timestamptz", &[("2027-01-31T23:00:00-08:00", Some("2027-02-01 07:00:00+00"))]),
        (
            "uuid",
            &[("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", Some("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")), ("a0", None)],
        ),
        ("jsonb", &[(r#"{"a": 12345678901234567.89}"#, Some(r#"{"a": 12345678901234567.89}"#)), ("{", None)]),
        ("mood", &[("calm", Some("calm")), ("wild", None)]),
        ("code", &[("abc", Some("abc")), ("bad", None), ("abcd", None)]),
        (
            "numeric(5,2)[]",
            &[("{1.5,NULL}", Some("{1.50,NULL}")), ("[[1],[2]]", Some("{{1.00},{2.00}}")), ("{1.005}", None)],
        ),
        ("text[]", &[(r#"{"a,\"b\\",c}"#, Some(r#"{"a,\"b\\",c}"#)), ("a", None)]),
        ("bytea", &[(r"\x00ff", Some(r"\x00ff"))]),
        ("inet", &[("10.1.2.3", Some("10.1.2.3/32")), ("10.1", None)]),
    ];
    // A column of unknown binary form makes the whole row go as text, so each case is loaded both ways.
    for (index, ((ty, values), more)) in
        cases.iter().flat_map(|case| [(case, ""), (case, ", span interval")]).enumerate()
    {
        db.run(&format!("create table t{index} (n int, v {ty}{more})"));
        let rows: String =
            values.iter().zip(1..).map(|((text, _), n)| format!("{n},\"{}\"\n", text.replace('"', "\"\""))).collect();
        let map = if more.is_empty() { "" } else { "--set \"map.span='1 day'\"" };
        site.write("a.csv", format!("n,v\n{rows}"))
            .start(&format!("copy a.csv db --table t{index} --set rejects.limit=9 {map}"))
            .wait();
        let expected: Vec<&str> = values.iter().filter_map(|(_, stored)| *stored).collect();
        assert_eq!(db.rows(&format!("select v::text from t{index} order by n")), expected, "{ty}{more}");
        assert_eq!(site.rejects(index as u32 + 1).len(), values.len() - expected.len(), "{ty}{more}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn seeded_decimals_go_in_and_come_out_exactly() {
    let (site, db) = served("create table t (n int, v numeric)");
    let mut random = fastrand::Rng::with_seed(7);
    let mut decimal = || {
        let digits: String =
            (0..random.usize(1..=37)).map(|_| if random.bool() { '0' } else { random.digit(10) }).collect();
        let (whole, fraction) = digits.split_at(random.usize(..=digits.len()));
        let (sign, whole) =
            (if random.bool() && digits.contains(|c| c != '0') { "-" } else { "" }, whole.trim_start_matches('0'));
        format!("{sign}{whole:0>1}.{fraction}").trim_end_matches('.').to_owned()
    };
    let rows: Vec<String> = (0..3000).map(|n| format!("{n},{}", decimal())).collect();
    site.write("t.csv", format!("n,v\n{}\n", rows.join("\n"))).dayend("copy t.csv db", 0);
    assert_eq!(db.rows("select n || ',' || v from t order by n"), rows);
    site.dayend("copy db back.csv --table t", 0);
    assert_eq!(site.read("back.csv"), site.read("t.csv"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn targets_that_would_break_the_books_are_refused() {
    let (site, db) = served(
        "create unlogged table fleeting (id int); create table base (id int); create view seen as table base;
        create function drop_odd() returns trigger language plpgsql as $$ begin
          assert new.id <> 6, 'no sixes'; if new.id = 7 then raise 'no sevens' using errcode = 'U0001'; end if;
          if new.id = 4 then raise 'no fours'; end if; return case when new.id = 3 then null else new end; end $$;
        create trigger drop_odd before insert on base for each row execute function drop_odd()",
    );
    site.write("a.csv", "id\n1\n2\n3\n");
    site.dayend("copy a.csv db --table fleeting", 2).says(&["unlogged"]);
    site.dayend("copy a.csv db --table seen", 2).says(&["view"]);
    site.dayend("copy a.csv db --table base --set rejects.limit=9", 8).says(&["3 rows were sent", "trigger"]);
    assert_eq!(db.count("base"), 0);
    site.write("b.csv", "id\n4\n5\n").dayend("copy b.csv db --table base --set rejects.limit=9", 4).says(&["no fours"]);
    site.write("c.csv", "id\n6\n7\n8\n");
    site.dayend("copy c.csv db --table base --set rejects.limit=9", 4).says(&["no sixes", "no sevens"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_plain_user_is_shown_the_sql_and_loads_under_row_security() {
    let (site, db) = served(&format!(
        "{CLAIMS_TABLE}; create user clerk; grant insert on claims to clerk;
        alter table claims enable row level security; create policy small on claims with check (id <> 4)"
    ));
    site.set_env("DB_URL", &db.url().replace("postgres@", "clerk@")).write("claims.csv", claims(1..=5));
    let copy = "copy claims.csv db --set rejects.limit=1 --json";
    let hint = site.dayend(copy, 8).json()["steps"][0]["hint"].as_str().unwrap().to_owned();
    db.run(hint.split_once('\n').unwrap().1);
    site.dayend(copy, 4).says(&["row-level security"]);
    db.has_claims([1, 2, 3, 5]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_bad_row_costs_few_statements() {
    let (site, db) = served(
        "create table names (id int primary key); insert into names select generate_series(1, \
        19999);
        create table claims (id int references names, name text, amount numeric); alter database postgres set \
        log_statement = 'mod'",
    );
    site.write("claims.csv", claims(1..=20_000)).dayend("copy claims.csv db --set rejects.limit=1", 4);
    let copies = std::fs::read_to_string(db.server().folder().join("log")).unwrap().matches(": copy ").count();
    assert!((2..100).contains(&copies), "{copies}");
    db.has_claims(1..=19_999);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_deadlock_is_retried_and_a_timeout_cancels_a_blocked_statement() {
    let (site, db) = served("create table claims (id int primary key, name text, amount numeric)");
    let mut rival = db.server().client();
    rival.batch_execute("set deadlock_timeout = '1h'; begin; insert into claims values (9)").unwrap();
    site.write("claims.csv", claims(1..=10)).dayend("copy claims.csv db --set timeout=0.2s", 8).says(&["timed out"]);
    db.run("alter database postgres set deadlock_timeout = '3s'");
    let running = site.start("copy claims.csv db");
    wait_until("the load waits for the rival", || db.count("pg_locks where not granted") > 0);
    rival.batch_execute("insert into claims values (1); rollback").unwrap();
    running.wait().exits(0).says(&["deadlock"]);
    db.has_claims(1..=10);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn readers_see_the_old_rows_until_a_replacement_commits() {
    let (site, db) = served(&format!("{CLAIMS_TABLE}; insert into claims values (9, 'old', 9.25)"));
    let running =
        site.write("claims.csv", claims(1..=3000)).start("copy claims.csv db --set write.mode=replace --set rate=100");
    wait_until("rows are being written", || {
        db.count("pg_locks where mode = 'RowExclusiveLock' and relation = 'claims'::regclass") > 0
    });
    db.has_claims([9]);
    running.kill();
    db.has_claims([9]);
    site.dayend("copy claims.csv db --set write.mode=replace", 0);
    db.has_claims(1..=3000);
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn tls_and_passwords_work_as_in_libpq_and_leak_nowhere() {
    let (site, db) = served("create user clerk superuser password 's3cr@t-pw'");
    let (server, data) = (db.server(), db.server().folder().join("data"));
    let certificate = |name: &str| {
        format!("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout {name}.key -out {name}.crt")
    };
    site.shell(&format!("{} && {} && cp server.* {}", certificate("server"), certificate("stranger"), data.display()))
        .exits(0);
    server.hand_over(&data.join("server.key"));
    std::fs::write(
        data.join("pg_hba.conf"),
        "hostssl all clerk 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust\n",
    )
    .unwrap();
    // It has another machine's name, and `hostaddr` leads to this one.
    let remote = format!("postgres://postgres@db.invalid:{}/postgres?hostaddr=127.0.0.1", server.port);
    site.write("a.csv", "id\n1\n");
    for command in [format!("copy a.csv '{remote}'"), format!("runs --store '{remote}'")] {
        let ran = site.dayend(&command, 8).says(&["by default", "`sslmode=disable`"]);
        assert!(!ran.err.contains("trying again"), "{ran:?}");
    }
    site.shell(&format!("PGSSLMODE=prefer dayend copy a.csv '{remote}' --table plain")).exits(0);
    server.configure("ssl = on");
    server.crash_and_restart();
    site.dayend(&format!("copy a.csv '{remote}'"), 8).says(&["by default", "`sslrootcert=FILE`", "`sslmode=require`"]);
    site.dayend(&format!("copy a.csv '{remote}&sslrootcert=server.crt'"), 8).says(&["certificate names it"]);
    site.dayend(&format!("copy a.csv '{remote}&sslmode=require' --table unchecked"), 0);

    let copy = |host: &str, query: &str| {
        format!("copy a.csv 'postgres://clerk:s3cr%40t-pw@{host}:{}/postgres?{query}' --allow-duplicate", server.port)
    };
    for (host, query, code) in [
        ("127.0.0.1", "", 0),
        ("127.0.0.1", "sslmode=require", 0),
        ("127.0.0.1", "sslmode=disable", 8),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=server.crt", 0),
        ("localhost", "sslmode=verify-full&sslrootcert=server.crt", 0),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=server.crt", 8),
        ("localhost", "sslmode=require&sslrootcert=stranger.crt", 8),
        ("localhost", "sslmode=verify-full", 8),
        ("localhost", "sslmode=sometimes", 2),
    ] {
        let ran = site.dayend(&copy(host, query), code);
        assert!(!format!("{}{}", ran.out, ran.err).contains("t-pw"), "{ran:?}");
    }
    site.shell("grep -r t-pw .dayend").exits(1);

    site.set_env("PGHOST", "localhost")
        .set_env("PGPORT", &server.port.to_string())
        .set_env("PGUSER", "clerk")
        .set_env("PGDATABASE", "postgres");
    site.dayend("copy a.csv postgres:// --table b", 8).says(&["PGPASSWORD"]);
    site.shell("PGPASSWORD=s3cr@t-pw dayend copy a.csv postgres:// --table b").exits(0);
    site.write("home/.pgpass", "other:*:*:*:wrong\nlocalhost:*:*:clerk:s3cr@t-pw\n")
        .shell("chmod 600 home/.pgpass")
        .exits(0);
    site.dayend("copy a.csv postgres:// --table c", 0);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_pooler_in_transaction_mode_is_no_obstacle() {
    let (site, db) = served("create table claims (id int primary key check (id <> 50), name text, amount numeric)");
    let (folder, port) = (db.server().folder(), db.server().port);
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={port} user=postgres\n[pgbouncer]\nunix_socket_dir = \
         {}\nlisten_port = 1\n\
         auth_type = any\npool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3\n",
        folder.display()
    );
    std::fs::write(folder.join("pooler.ini"), settings).unwrap();
    let _pooler = site.start_shell(&format!(
        "exec /usr/sbin/pgbouncer $([ $(id -u) = 0 ] && echo -u postgres) {}/pooler.ini",
        folder.display()
    ));
    wait_until("the pooler listens", || folder.join(".s.PGSQL.1").exists());
    let url = format!("postgres://postgres@/postgres?host={}&port=1", folder.display());
    site.set_env("DB_URL", &url).set_env("DAYEND_STORE", &url).write("claims.csv", claims(1..=200));
    let copy = "copy claims.csv db --set checkpoint.records=10 --set rejects.limit=1";
    site.dayend(&format!("{copy} --set partitions=2"), 4);
    site.dayend(&format!("{copy} --set write.mode=upsert --set write.key=id"), 4);
    db.has_claims((1..=200).filter(|&id| id != 50));
    site.dayend("copy db back.csv --table claims", 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replacement_is_refused_where_it_would_delete_more_or_less_than_the_table() {
    let (site, db) = (Site::new(), Db::postgres());
    db.serve(
        &site,
        "create table parent (id integer); create table child () inherits (parent); insert into child values (7)",
    );
    site.write("parent.csv", "id\n1\n").dayend("copy parent.csv db --set write.mode=replace", 2).says(&["child"]);
    db.run(
        "create role clerk login; grant all on schema public to clerk; create table guarded (id integer);
        insert into guarded values (-1); grant all on guarded to clerk; alter table guarded enable row level security;
        create policy own on guarded using (id > 0)",
    );
    site.set_env("DB_URL", &db.url().replace("postgres@", "clerk@"));
    let refused = site.start("copy parent.csv db --table guarded --set write.mode=replace").wait();
    assert_ne!(refused.says(&["row-level security"]).code, Some(0));
    assert_eq!(db.rows("select id from parent union all select id from guarded"), ["7", "-1"]);
}
