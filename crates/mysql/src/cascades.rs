//! A delete cascades into tables that its user cannot even see, and `information_schema` hides their foreign keys.
//!
//! Turning `foreign_key_checks` off for the delete is no cure: it would leave orphans there, without a word.

use dayend_record::{Fault, Result};

use crate::catalog::{Place, shown};
use crate::errors::{self, NO_SUCH_DATABASE, NO_SUCH_TABLE, TABLE_DENIED, fault};
use crate::session::Session;

/// MariaDB shows these to a user who may only read the child, and does not show what they do on a delete.
const CHILDREN: &str = "
    select distinct table_schema, table_name from information_schema.key_column_usage
    where referenced_table_schema = ? and referenced_table_name = ?";

const CHILDREN_WITH_RULES: &str = "
    select distinct constraint_schema, table_name from information_schema.referential_constraints
    where unique_constraint_schema = ? and referenced_table_name = ?";

const INDEXES: &str = "select count(*) from information_schema.statistics where table_schema = ? and table_name = ?";

const TABLES_OPENED: &str =
    "show session status where variable_name in ('Table_open_cache_hits', 'Table_open_cache_misses')";

/// The cascades that the user can see have been refused already.
pub(crate) fn refuse_unseen(session: &mut Session, place: &Place, sql_name: &str) -> Result<()> {
    // A foreign key needs an index on the table that it refers to.
    if session.row::<u64>(INDEXES, place.clone())? == 0
        || session.server.is_mariadb && delete_opens_one_table(session, sql_name)?
        || sees_every_rule(session, place)?
    {
        return Ok(());
    }
    let name = shown(place);
    Err(Fault::definition(format!(
        "replacing the rows of {name} could cascade, and this user cannot see the foreign keys of every database"
    ))
    .hint("have your DBA run `grant references on *.* to USER`, which shows no rows; or use `mode: upsert`"))
}

/// Whoever asks, MariaDB opens each table that a delete could change, through a foreign key or a trigger.
fn delete_opens_one_table(session: &mut Session, sql_name: &str) -> Result<bool> {
    let mut count_after_delete = || -> Result<u64> {
        session.run(&format!("delete from {sql_name} where false"))?;
        Ok(session.rows::<(String, u64)>(TABLES_OPENED, ())?.iter().map(|(_, count)| count).sum())
    };
    // The first may also open the server's own tables of statistics.
    let before = count_after_delete()?;
    Ok(count_after_delete()? == before + 1)
}

fn sees_every_rule(session: &mut Session, place: &Place) -> Result<bool> {
    // Only a user with a privilege on all databases is told that this one is missing, and so roles count too.
    // Its name must not fit a grant such as `dayend%`.*.
    if let Err(error) = session.send("show create table `0nosuchdatabase0`.nothing", ()) {
        match errors::code(&error) {
            Some(TABLE_DENIED) => return Ok(false),
            Some(NO_SUCH_TABLE | NO_SUCH_DATABASE) => {}
            _ => return Err(fault(error)),
        }
    }
    let children: Vec<Place> = session.rows(CHILDREN, place.clone())?;
    let with_rules: Vec<Place> = session.rows(CHILDREN_WITH_RULES, place.clone())?;
    Ok(children.iter().all(|child| with_rules.contains(child)))
}
