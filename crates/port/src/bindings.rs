use crate::Dialect;

/// A user's SQL with its `:name` bindings turned into the database's own placeholders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoundSql {
    pub text: String,
    /// One for each placeholder, in order. A name may hold dots, as in `:steps.load.written`.
    pub names: Vec<String>,
}

impl BoundSql {
    /// Strings, quoted names, comments and `::` casts are left as they are. A final semicolon is dropped.
    pub fn new(sql: &str, dialect: Dialect) -> BoundSql {
        let mut bound = BoundSql { text: String::new(), names: Vec::new() };
        let mut rest = sql.trim_end().trim_end_matches(';');
        while !rest.is_empty() {
            let (token, after) = rest.split_at(token_length(rest, &bound.text, dialect));
            match token.strip_prefix(':').filter(|name| name.starts_with(starts_name)) {
                Some(name) => {
                    bound.names.push(name.to_owned());
                    bound.text.push_str(&dialect.placeholder(bound.names.len()));
                }
                None => bound.text.push_str(token),
            }
            rest = after;
        }
        bound
    }

    /// For when the database is not known yet: the names that every kind finds, and those that any kind does.
    pub fn sure_and_possible_names(sql: &str) -> (Vec<String>, Vec<String>) {
        let found = Dialect::ALL.map(|dialect| BoundSql::new(sql, dialect).names);
        let sure = found[0].iter().filter(|name| found.iter().all(|names| names.contains(name)));
        (sure.cloned().collect(), found.concat())
    }

    /// Whether it is an UPDATE, perhaps after a `with` that writes nothing else.
    pub fn is_update(&self, dialect: Dialect) -> bool {
        let (mut at, mut depth, mut words) = (0, 0, Vec::new());
        while at < self.text.len() {
            let (before, rest) = self.text.split_at(at);
            let length = token_length(rest, before, dialect);
            depth += i32::from(rest.starts_with('(')) - i32::from(rest.starts_with(')'));
            if rest.starts_with(starts_name) && !before.ends_with(in_name) {
                words.extend(rest.split(|c| !in_name(c)).next().map(|word| (word.to_lowercase(), depth)));
            }
            at += length;
        }
        let has = |word: &str| words.iter().any(|(it, _)| it == word);
        let mut outer = words.iter().filter(|(_, depth)| *depth == 0).map(|(word, _)| word.as_str());
        match outer.next() {
            Some("with") if ["insert", "delete", "merge"].into_iter().any(has) => false,
            Some("with") => outer.find(|word| ["select", "update"].contains(word)) == Some("update"),
            first => first == Some("update"),
        }
    }
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn token_length(sql: &str, before: &str, dialect: Dialect) -> usize {
    let facts = dialect.facts();
    let through = |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
    let name_end = |from: usize| sql[from..].find(|c| !in_name(c)).map_or(sql.len(), |at| from + at);
    match sql.as_bytes() {
        [quote @ (b'\'' | b'"' | b'`'), ..] => {
            let escape_string = before.strip_suffix(['e', 'E']).is_some_and(|rest| !rest.ends_with(in_name));
            let backslashes = facts.has_backslash_escapes && *quote != b'`'
                || facts.has_postgres_strings && *quote == b'\'' && escape_string;
            quoted_length(sql.as_bytes(), backslashes)
        }
        [b'-', b'-', ..] => through(2, "\n"),
        [b'#', ..] if facts.has_hash_comments => through(1, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'$', ..]
            if facts.has_postgres_strings && !before.ends_with(in_name) && sql[name_end(1)..].starts_with('$') =>
        {
            let tag = &sql[..=name_end(1)];
            through(tag.len(), tag)
        }
        [b':', b':', ..] => 2,
        // After a name, the colon is an array slice's.
        [b':', ..] if !before.ends_with(in_name) => {
            let mut end = name_end(1);
            while end > 1 && sql[end..].strip_prefix('.').is_some_and(|next| next.starts_with(starts_name)) {
                end = name_end(end + 1);
            }
            end
        }
        _ => sql.chars().next().map_or(1, char::len_utf8),
    }
}

fn quoted_length(sql: &[u8], backslashes: bool) -> usize {
    let mut at = 1;
    while at < sql.len() && sql[at] != sql[0] {
        at += if backslashes && sql[at] == b'\\' { 2 } else { 1 };
    }
    sql.len().min(at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_is_known_by_its_verb() {
        for (sql, expected) in [
            ("-- insert\n/* é */ UPDATE t set a = :a", true),
            ("with n as (select 'delete' a) update t set a = (select a from n)", true),
            ("with n as (insert into u values (1) returning a) update t set a = 1", false),
            ("with n as (select 1) select * from t for update", false),
            ("insert into t values (1) on conflict (a) do update set a = 2", false),
            ("call update_all()", false),
        ] {
            assert_eq!(BoundSql::new(sql, Dialect::Postgres).is_update(Dialect::Postgres), expected, "{sql}");
        }
    }

    #[test]
    fn a_name_that_only_some_databases_find_is_not_sure() {
        let (sure, possible) = BoundSql::sure_and_possible_names("select :a # :b\n, 'it\\'s', :c");
        assert_eq!(sure, ["a"]);
        assert!(["a", "b", "c"].iter().all(|name| possible.contains(&name.to_string())), "{possible:?}");
    }

    #[test]
    fn only_real_bindings_are_replaced() {
        use Dialect::*;
        for (dialect, sql, text, names) in [
            (
                Postgres,
                "select :a::int, :steps.load.rc, :a;",
                "select $1::int, $2, $3",
                &["a", "steps.load.rc", "a"][..],
            ),
            (Postgres, "select ':a', \":b\" -- :c\n/* :d */, :é", "select ':a', \":b\" -- :c\n/* :d */, $1", &["é"]),
            (Postgres, "select $$ :a $$, $x$ $$ :b $x$, v[i:j]", "select $$ :a $$, $x$ $$ :b $x$, v[i:j]", &[]),
            (Postgres, r"select E'\' :a', '\', :b", r"select E'\' :a', '\', $1", &["b"]),
            (Mysql, r"select '\' :a', `:b`, @x := :c # :d", r"select '\' :a', `:b`, @x := ? # :d", &["c"]),
            (Sqlite, "select 'it''s :a', :b, '12:30", "select 'it''s :a', ?, '12:30", &["b"]),
        ] {
            let bound = BoundSql::new(sql, dialect);
            assert_eq!((bound.text.as_str(), bound.names), (text, names.iter().map(|name| name.to_string()).collect()));
        }
    }
}
