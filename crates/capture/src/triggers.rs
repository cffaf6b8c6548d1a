//! The statements that make and remove a capture, for each database.
//!
//! Outbox rows are read in the order of their ids. For that to be the order of commits within a key, a trigger locks the
//! key before it draws an id, unless the key is the row's own, which the change has locked already.

use dayend_port::{Database, Dialect, Table, params};
use dayend_record::{Fault, Result};

use crate::expression::{Changed, literal};
use crate::{Capture, Operation, Options};

pub(crate) const BODY_QUOTE: &str = "$dayend$";

/// A capture, met with its table.
pub(crate) struct Triggers<'t> {
    options: &'t Options,
    suffix: &'t str,
    pub table: Table,
    dialect: Dialect,
    primary_key: Vec<String>,
    /// Where PostgreSQL finds the names in the user's SQL. A replica's own path is empty.
    search_path: String,
}

/// What one trigger evaluates.
struct Parts {
    when: String,
    key: String,
    query: String,
}

impl<'t> Triggers<'t> {
    pub fn of(capture: &'t Capture, database: &mut dyn Database) -> Result<Triggers<'t>> {
        let (options, dialect) = (&capture.options, database.dialect());
        let table = database.describe(&options.table, false).map_err(|fault| fault.under(&["table"]))?;
        let primary_key = match dialect {
            _ if !table.exists || options.key.is_some() => Vec::new(),
            Dialect::Postgres => database.query(
                "select attname::text from pg_index, unnest(indkey[:indnkeyatts - 1]) with ordinality k (number, place), \
                 pg_attribute where indrelid = ?::regclass and indisprimary and attrelid = indrelid and attnum = number \
                 order by place",
                params![&table.sql_name],
            )?,
            Dialect::Sqlite => {
                database.query("select name from pragma_table_info(?) where pk > 0 order by pk", params![&table.name])?
            }
            Dialect::Mysql => database.query(
                "select column_name from information_schema.statistics where index_name = 'PRIMARY' \
                 and concat('`', table_schema, '`.`', table_name, '`') = ? order by seq_in_index",
                params![&table.sql_name],
            )?,
        };
        let primary_key = primary_key.into_iter().map(|mut row| row.take()).collect::<Result<_>>()?;
        let search_path = match dialect {
            Dialect::Postgres => {
                let path = "select coalesce(string_agg(quote_ident(name) || ', ', '' order by place), '') || 'pg_temp' \
                            from unnest(current_schemas(false)) with ordinality schemas (name, place)";
                database.query_one(path, &[])?.take()?
            }
            Dialect::Mysql | Dialect::Sqlite => String::new(),
        };
        Ok(Triggers { options, suffix: &capture.suffix, table, dialect, primary_key, search_path })
    }

    pub fn name(&self, what: &str) -> String {
        format!("dayend_{what}_{}", self.suffix)
    }

    /// Beside the table.
    pub fn qualified(&self, what: &str) -> String {
        format!("{}{}", self.table.sql_prefix, self.name(what))
    }

    /// One writer at a time needs no lock.
    pub fn locks_keys(&self) -> bool {
        self.options.key.is_some() && !self.dialect.facts().has_one_writer
    }

    fn parts(&self, operation: Option<Operation>) -> Result<Parts> {
        let (changed, options) = (Changed { table: &self.table, dialect: self.dialect, operation }, self.options);
        let at = |key: &'static str| move |fault: Fault| fault.under(&[key]);
        let when = options.when.as_ref().map(|sql| changed.value(sql)).transpose().map_err(at("when"))?;
        let key = options.key.as_ref().map(|sql| changed.value(sql)).transpose().map_err(at("key"))?;
        let query = options.query.as_ref().map(|sql| changed.fill(sql)).transpose().map_err(at("query"))?;
        let body = changed.as_text("message");
        let query = query.unwrap_or_else(|| changed.as_json());
        Ok(Parts {
            when: when.unwrap_or("1 = 1".to_owned()),
            key: key.map_or_else(|| changed.joined(&self.primary_key), |key| changed.as_text(&key)),
            query: format!("(with gathered (message) as ({query}) select {body} as message from gathered) messages"),
        })
    }

    /// A mistake in a trigger would otherwise first show when it fails the application's write.
    pub fn try_out(&self, database: &mut dyn Database) -> Result<()> {
        if !self.table.exists {
            let message = format!("there is no table {} in {}", self.table.name, database.label());
            return Err(Fault::definition(message).under(&["table"]));
        }
        let Parts { when, key, query } = self.parts(None)?;
        let changed = Changed { table: &self.table, dialect: self.dialect, operation: None };
        // As a value, a query must have one column.
        let lone = self.options.query.as_ref().map_or(Ok("select 1".to_owned()), |sql| changed.fill(sql))?;
        for (name, sql) in [
            ("when", format!("select case when {when} then 1 end from (select 1) one where 1 = 0")),
            ("key", format!("select {key} from (select 1) one where 1 = 0")),
            ("query", format!("select ({lone}) from {query} where 1 = 0")),
        ] {
            database.query(&sql, &[]).map_err(|fault| match fault.kind {
                dayend_record::FaultKind::Failed | dayend_record::FaultKind::Definition => {
                    let fault = Fault::definition(format!("the database refuses `{name}`: {}", fault.message));
                    fault.hint("it is in the database's own SQL, and a query gives one column").under(&[name])
                }
                _ => fault,
            })?;
        }
        Ok(())
    }

    /// Stands in each trigger's text, and changes when what the trigger does should.
    pub fn stamp(&self, operation: Operation) -> Result<String> {
        let Parts { when, key, query } = self.parts(Some(operation))?;
        let all = format!("{when}\0{key}\0{query}\0{}\0{}", self.options.initial_copy, self.table.name);
        Ok(format!("dayend_{}", &blake3::hash(all.as_bytes()).to_hex()[..12]))
    }

    pub fn create_tables(&self) -> Vec<String> {
        let (outbox, keys) = (self.qualified("outbox"), self.qualified("keys"));
        let columns =
            "(id {id}, token {key} not null, message_key {text}, operation {key} not null, body {text}){engine}";
        let mut all = vec![format!("create table if not exists {outbox} {}", self.dialect.table_definition(columns))];
        let kind = match self.dialect {
            Dialect::Postgres => "unlogged table",
            Dialect::Mysql | Dialect::Sqlite => "table",
        };
        let columns = self.dialect.table_definition("(digest varchar(64) primary key){engine}");
        all.extend(self.locks_keys().then(|| format!("create {kind} if not exists {keys} {columns}")));
        all
    }

    pub fn drop_triggers(&self) -> Vec<String> {
        let names = Operation::ALL.into_iter().map(|operation| self.qualified(operation.word()));
        match self.dialect {
            Dialect::Postgres => {
                let of_copy = format!("drop function if exists {}()", self.qualified("copying"));
                names.map(|name| format!("drop function if exists {name}() cascade")).chain([of_copy]).collect()
            }
            Dialect::Mysql | Dialect::Sqlite => names.map(|name| format!("drop trigger if exists {name}")).collect(),
        }
    }

    /// No change slips through between the old triggers and the new: MySQL locks the table, and the others do all of
    /// this in one transaction.
    pub fn install(&self) -> Result<Vec<String>> {
        let (lock, unlock) = match self.dialect {
            Dialect::Mysql => Some((format!("lock tables {} write", self.table.sql_name), "unlock tables".to_owned())),
            Dialect::Postgres | Dialect::Sqlite => None,
        }
        .unzip();
        let mut all = self.create_tables();
        all.extend(lock);
        all.extend(self.drop_triggers());
        for &operation in &self.options.on {
            let (parts, stamp) = (self.parts(Some(operation))?, self.stamp(operation)?);
            match self.dialect {
                Dialect::Postgres => all.extend(self.for_postgres(operation, &parts, &stamp)),
                Dialect::Mysql => all.push(self.for_mysql(operation, &parts, &stamp)),
                Dialect::Sqlite => all.push(self.for_sqlite(operation, &parts, &stamp)),
            }
        }
        all.extend(unlock);
        Ok(all)
    }

    fn insert(&self, operation: Operation, token: &str, key: &str, query: &str) -> String {
        format!(
            "insert into {} (token, message_key, operation, body)\n    select {token}, {key}, {}, message\n    from {query};",
            self.qualified("outbox"),
            literal(operation.word())
        )
    }

    /// It fires at the commit, so that the query sees all that the transaction did.
    fn for_postgres(&self, operation: Operation, Parts { when, key, query }: &Parts, stamp: &str) -> Vec<String> {
        let (word, table, keys) = (operation.word(), &self.table.sql_name, self.qualified("keys"));
        let (trigger, function, copying) = (self.name(word), self.qualified(word), self.qualified("copying"));
        // An insert waits for any open transaction that inserted the same value, even if that has deleted it again.
        // Unlike an advisory lock this takes no shared memory, and unlike an update it fails no snapshot.
        let digest = "encode(sha256(convert_to(dayend_key, 'UTF8')), 'hex')";
        let lock = match self.locks_keys() {
            true => format!(
                "if dayend_key is not null then\n      insert into {keys} values ({digest});\n      \
                 delete from {keys} where digest = {digest};\n    end if;\n    "
            ),
            false => String::new(),
        };
        let insert = self.insert(operation, "gen_random_uuid()", "dayend_key", query);
        let mut all = vec![
            format!(
                "create function {function}() returns trigger language plpgsql security definer\n\
                 set search_path = {} set extra_float_digits = 1 set bytea_output = hex set datestyle = iso \
                 as {BODY_QUOTE}\n#variable_conflict use_column\n<<{stamp}>>\ndeclare dayend_key text;\nbegin\n  \
                 if {when} then\n    dayend_key := {key};\n    {lock}{insert}\n  end if;\n  return null;\nend {BODY_QUOTE}",
                self.search_path
            ),
            format!("revoke all on function {function}() from public"),
        ];
        let mut condition = String::new();
        if operation == Operation::Insert && !self.options.initial_copy {
            // Asked as each row arrives. By the commit, the copy counts as finished.
            all.push(format!(
                "create function {copying}() returns boolean language plpgsql security definer\n\
                 set search_path = pg_catalog, pg_temp as {BODY_QUOTE} begin\n  \
                 return exists (select from pg_stat_subscription join pg_subscription_rel on srsubid = subid and \
                 srrelid = relid\n    where pid = pg_backend_pid() and srsubstate = 'd');\nend {BODY_QUOTE}"
            ));
            all.push(format!("grant execute on function {copying}() to public"));
            condition = format!("\nwhen (current_setting('session_replication_role') <> 'replica' or not {copying}())");
        }
        all.push(format!(
            "create constraint trigger {trigger} after {word} on {table}\n\
             deferrable initially deferred for each row{condition}\nexecute function {function}()"
        ));
        all.push(format!("alter table {table} enable always trigger {trigger}"));
        all
    }

    fn for_mysql(&self, operation: Operation, Parts { when, key, query }: &Parts, stamp: &str) -> String {
        // The rows stay, since inserting over a deleted one takes gap locks, which deadlock.
        let lock = match self.locks_keys() {
            true => format!(
                "if dayend_key is not null then\n      insert into {} values (sha2(dayend_key, 256)) \
                 on duplicate key update digest = digest;\n    end if;\n    ",
                self.qualified("keys")
            ),
            false => String::new(),
        };
        format!(
            "create trigger {} after {} on {} for each row\n{stamp}: begin\n  \
             declare dayend_key longtext character set utf8mb4;\n  if {when} then\n    set dayend_key = {key};\n    \
             {lock}{}\n  end if;\nend",
            self.qualified(operation.word()),
            operation.word(),
            self.table.sql_name,
            self.insert(operation, "uuid()", "dayend_key", query)
        )
    }

    fn for_sqlite(&self, operation: Operation, Parts { when, key, query }: &Parts, stamp: &str) -> String {
        format!(
            "create trigger {} after {} on {} for each row\nwhen {when} begin /* {stamp} */\n    {}\nend",
            self.name(operation.word()),
            operation.word(),
            self.table.sql_name,
            self.insert(operation, "lower(hex(randomblob(16)))", key, query)
        )
    }

    /// The text of the trigger that is there, and whether it always fires.
    pub fn installed(&self, database: &mut dyn Database, operation: Operation) -> Result<Option<(String, bool)>> {
        let (sql, table) = match self.dialect {
            Dialect::Postgres => (
                "select prosrc, tgenabled = 'A' from pg_trigger join pg_proc on pg_proc.oid = tgfoid \
                 where tgname = ? and tgrelid = ?::regclass",
                &self.table.sql_name,
            ),
            Dialect::Mysql => (
                "select action_statement, 1 from information_schema.triggers where trigger_name = ? \
                 and concat('`', event_object_schema, '`.`', event_object_table, '`') = ?",
                &self.table.sql_name,
            ),
            Dialect::Sqlite => (
                "select sql, 1 from sqlite_schema where type = 'trigger' and name = ? and tbl_name = ? collate nocase",
                &self.table.name,
            ),
        };
        let row = database.query(sql, params![&self.name(operation.word()), table])?.pop();
        row.map(|mut row| Ok((row.take()?, row.take()?))).transpose()
    }

    /// The names of all triggers on the table.
    pub fn all_names(&self, database: &mut dyn Database) -> Result<Vec<String>> {
        let (sql, table) = match self.dialect {
            Dialect::Postgres => {
                ("select tgname::text from pg_trigger where tgrelid = ?::regclass", &self.table.sql_name)
            }
            Dialect::Mysql => (
                "select trigger_name from information_schema.triggers \
                 where concat('`', event_object_schema, '`.`', event_object_table, '`') = ?",
                &self.table.sql_name,
            ),
            Dialect::Sqlite => (
                "select name from sqlite_schema where type = 'trigger' and tbl_name = ? collate nocase",
                &self.table.name,
            ),
        };
        database.query(sql, params![table])?.into_iter().map(|mut row| row.take()).collect()
    }
}
