//! How fast EBCDIC records of 12 fields decode: `cargo run --release -p dayend-copybook --example read_speed`.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Instant;

use dayend_copybook::{ReadOptions, WriteOptions};
use dayend_port::{Content, FileShape, Hints};
use dayend_record::{Arena, Batch, Decimal, Fault, Result, Type, Value};

const RECORDS: usize = 2_000_000;
const COPYBOOK: &str = "01 CLAIM. 05 ID PIC 9(10). 05 PROVIDER PIC X(8). 05 MEMBER PIC X(12). 05 NAME PIC X(30).
    05 SERVED-ON PIC 9(8). 05 CODE PIC X(6). 05 UNITS PIC S9(4) COMP. 05 BILLED PIC S9(9)V99 COMP-3.
    05 ALLOWED PIC S9(9)V99 COMP-3. 05 PAID PIC S9(9)V99 COMP-3. 05 REGION PIC XX. 05 STATUS PIC X(4).";

struct InMemory(Arc<[u8]>);

impl Content for InMemory {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let mut cursor = io::Cursor::new(self.0.clone());
        cursor.set_position(offset);
        Ok(Box::new(cursor))
    }
}

fn main() -> Result<()> {
    let (path, mut load) = (String::from("claim.cpy"), |_: &str| Ok(COPYBOOK.into()));
    let reader = dayend_copybook::reader(&ReadOptions { path: path.clone(), ..Default::default() }, &mut load)?;
    let shape = FileShape { body: reader.declared_schema().unwrap_or_default(), ..Default::default() };
    let mut encoder =
        dayend_copybook::writer(&WriteOptions { path, ..Default::default() }, &mut load)?.bind(&shape)?.encoder();
    let (mut rng, mut arena, mut data) = (fastrand::Rng::with_seed(1), Arena::new(), Vec::new());
    for _ in 0..RECORDS {
        let row = shape.body.fields.iter().map(|field| match (&field.ty, &*field.name) {
            (Type::Text, "name") => Value::Text(&"Alexandria Montgomery Smith"[..rng.usize(8..27)]),
            (Type::Text, "region" | "status") => Value::Text("BC"),
            (Type::Text, _) => Value::Text("P12345"),
            (Type::Integer, _) => Value::Integer(rng.i64(0..9999)),
            _ => Decimal::new(rng.i128(-9999..9_999_999), 2).map_or(Value::Null, Value::Decimal),
        });
        encoder
            .encode(&row.collect::<Vec<_>>(), &arena, &mut data)
            .map_err(|problem| Fault::failed(problem.to_string()))?;
    }
    let megabytes = data.len() as f64 / 1e6;
    let layout = reader.survey(Arc::new(InMemory(data.into())), &Hints::default())?;
    for _ in 0..5 {
        let (start, mut source) = (Instant::now(), layout.open(None)?);
        while source.position().records < RECORDS as u64 {
            arena.reset();
            source.fill(&mut Batch::new(&arena, shape.body.len(), Batch::ROWS))?;
        }
        let seconds = start.elapsed().as_secs_f64();
        println!("{:.2}M records/s, {:.0} MB/s", RECORDS as f64 / 1e6 / seconds, megabytes / seconds);
    }
    Ok(())
}
