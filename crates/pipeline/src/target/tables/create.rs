//! Makes a missing table from the fields that are bound for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dayend_port::{Database, Encoder, Table, in_transaction};
use dayend_project::{Step, Write};
use dayend_record::{Arena, Fault, Field, MAX_DIGITS, Problem, Result, Type, Value, names};

use crate::ledger::{Checkpoint, Ledger, in_definitions};
use crate::plan::{Offer, Picks, Plan, in_write, new_columns};
use crate::produce::{Encoding, Task};

/// The columns of each output's table. None for a table that exists, or that waits for a record to show its types.
pub(super) fn plan_tables(
    step: &Step,
    plan: &Plan,
    tables: &[Option<Table>],
    has_records: bool,
) -> Result<Vec<Vec<Offer>>> {
    let is_untyped = |columns: &[Offer]| columns.is_empty() || columns.iter().any(|it| it.field.ty == Type::Unknown);
    let planned =
        step.write.iter().zip(&plan.outputs).zip(tables).enumerate().map(|(index, ((write, output), table))| {
            let columns = new_columns(write, output).map_err(in_write(index));
            let lacks_fields = output.offers.is_empty() || output.unseen_item.is_some();
            let waits = !has_records && (lacks_fields || columns.as_deref().is_ok_and(is_untyped));
            match columns {
                _ if waits || table.as_ref().is_none_or(|table| table.exists) => Ok(Vec::new()),
                Ok(columns) if columns.is_empty() => {
                    Err(Fault::failed("the table cannot be created, since the input names no fields"))
                }
                planned => planned,
            }
        });
    planned.collect()
}

/// SQLite keeps a decimal as a float or as text, and only the values can say whether a float will do.
pub(super) fn size_decimals(planned: &mut [Vec<Offer>], task: &Task) -> Result<()> {
    let unsized_decimal = |offer: &&mut Offer| offer.field.ty == Type::Decimal(None);
    let mut open: Vec<Vec<&mut Offer>> =
        planned.iter_mut().map(|columns| columns.iter_mut().filter(unsized_decimal).collect()).collect();
    if open.iter().all(Vec::is_empty) {
        return Ok(());
    }
    let gauges: Vec<Gauge> =
        open.iter().map(|columns| Gauge(columns.iter().map(|_| AtomicBool::new(false)).collect())).collect();
    let encoding = |(columns, gauge): (&Vec<&mut Offer>, &Gauge)| Encoding {
        picks: Picks::of(columns.iter().map(|offer| &**offer)),
        encoder: Box::new(gauge.clone()),
    };
    // A user's program may do more than answer, so it is not run for a trial. Its decimals are taken to be long.
    let is_measured = task.step.program.is_none();
    if is_measured {
        let mut encodings: Vec<Encoding> = open.iter().zip(&gauges).map(encoding).collect();
        task.produce(&mut encodings, &Checkpoint::default(), &task.piece_records().into(), &mut Ok)?;
    }
    for (offer, is_long) in open.iter_mut().flatten().zip(gauges.iter().flat_map(|gauge| gauge.0.iter())) {
        if is_long.load(Ordering::Relaxed) || !is_measured {
            offer.field.ty = Type::decimal(MAX_DIGITS.into(), 0);
        }
    }
    Ok(())
}

/// Notes, for each column, whether a value has more digits than a float keeps.
#[derive(Clone)]
struct Gauge(Arc<[AtomicBool]>);

impl Encoder for Gauge {
    fn encode<'a>(&mut self, values: &[Value<'a>], _: &'a Arena, _: &mut Vec<u8>) -> Result<(), Problem> {
        for (value, is_long) in values.iter().zip(self.0.iter()) {
            if let Value::Decimal(it) = value
                && u32::from(it.digits()) > f64::DIGITS
                && u32::from(it.normalize().digits()) > f64::DIGITS
            {
                is_long.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}

/// The history goes first, and only while the table is still missing: so a kill in between, or a rival that creates
/// and loads the table meanwhile, cannot leave rows without their claim.
pub(super) fn forget_history(database: &mut dyn Database, ledger: &Ledger, name: &str) -> Result<Table> {
    in_transaction(database, |database| {
        ledger.lock(database)?;
        let table = database.describe(name, true)?;
        if !table.exists {
            ledger.forget_target(database, &table.name)?;
        }
        Ok(table)
    })
}

pub(super) fn create_table(
    database: &mut dyn Database,
    ledger: &Ledger,
    name: &str,
    write: &Write,
    columns: &[Offer],
) -> Result<Table> {
    let table = forget_history(database, ledger, name)?;
    let sql = create_sql(database, &table, write, columns);
    let created = in_definitions(database, |database| database.execute(&sql, &[]));
    created.map_err(|fault| fault.context(format!("cannot create {}", table.name)))?;
    database.describe(name, true)
}

fn create_sql(database: &dyn Database, table: &Table, write: &Write, columns: &[Offer]) -> String {
    let dialect = database.dialect();
    let names = || columns.iter().map(|offer| offer.field.name.as_str());
    let key: Vec<&str> = write.key.iter().filter_map(|name| names().nth(names::find(name, names())?)).collect();
    let declare = |Field { name, ty }: &Field| {
        format!("{} {}", dialect.quote(name), database.column_type(ty, key.contains(&name.as_str())))
    };
    let mut parts: Vec<String> = columns.iter().map(|offer| declare(&offer.field)).collect();
    parts.extend((!key.is_empty()).then(|| format!("primary key ({})", dialect.quote_all(key.iter().copied()))));
    format!(
        "create table if not exists {} (\n  {}\n){}",
        table.sql_name,
        parts.join(",\n  "),
        dialect.table_definition("{engine}")
    )
}
