//! Random expressions over random rows must give what PostgreSQL gives: the same spelling, or an error in both.
//! Each is built of operands that have already been compared, so a difference shows at its smallest.

use std::collections::{BTreeMap, BTreeSet};

use dayend_record::{Arena, Decimal, Field, Schema, Type, Value};
use dayend_rules::{Expression, Scope, Variables};
use dayend_testkit::Postgres;
use fastrand::Rng;

use crate::grammar::{Grammar, for_dayend, for_postgres};

const ROWS: usize = 12;
const ROUNDS: usize = 6;
/// A form that has given only nulls and errors so far gets more tries.
const MOST_ROUNDS: usize = 60;

const TYPES: [(char, &str, Type); 10] = [
    ('t', "text", Type::Text),
    ('i', "bigint", Type::Integer),
    ('n', "numeric", Type::Decimal(None)),
    ('f', "float8", Type::Float),
    ('b', "boolean", Type::Boolean),
    ('d', "date", Type::Date),
    ('p', "timestamp", Type::Timestamp),
    ('z', "timestamptz", Type::Timestamptz),
    ('c', "time", Type::Time),
    ('j', "json", Type::Json),
];

const FUNCTIONS: &str = "
    -- Hides a literal from the planner, which would otherwise skip or hoist its neighbours' errors.
    create function opaque(x anyelement) returns anyelement volatile language plpgsql as 'begin return x; end';
    create function attempt(expression text) returns setof text language plpgsql as $$
    declare at int; result text;
    begin
        for at in select id from sample order by id loop
            begin
                execute 'select (' || expression || ')::text from sample where id = $1' into result using at;
                return next coalesce('=' || result, 'null');
            exception when data_exception or program_limit_exceeded then
                return next 'error';
            end;
        end loop;
    end $$";

pub fn schema() -> Schema {
    let columns =
        TYPES.iter().flat_map(|(letter, _, ty)| (1..=3).map(move |n| Field::new(format!("{letter}{n}"), ty.clone())));
    columns.chain([Field::new("list", Type::List(Box::new(Type::Integer)))]).collect()
}

/// The values, and the same in SQL.
pub fn random_row<'a>(grammar: &Grammar, scope: &Scope, rng: &mut Rng, arena: &'a Arena) -> (Vec<Value<'a>>, String) {
    let (mut values, mut sql) = (Vec::new(), String::new());
    for (letter, sql_type, _) in TYPES.iter().flat_map(|ty| [ty; 3]) {
        let literal = format!("({})::{sql_type}", grammar.literal(*letter, rng));
        let compiled = Expression::compile(&literal, scope).ok().filter(|_| rng.u8(..8) > 0);
        sql += &format!("{}, ", if compiled.is_some() { &literal } else { "null" });
        values.push(compiled.map_or(Value::Null, |literal| literal.evaluate(&[], 0, arena).unwrap()));
    }
    let list: Vec<i64> = (0..rng.usize(..4)).map(|_| rng.i64(..)).collect();
    values.push(Value::List(arena.alloc_slice_fill_iter(list.iter().map(|&item| Value::Integer(item)))));
    (values, format!("{sql}array{list:?}::bigint[]"))
}

#[derive(Clone)]
struct Operand {
    text: String,
    /// One bit for each row on which it is past our limits.
    past_limits: u32,
}

/// Whether PostgreSQL's result is one that our types cannot hold as it is, or a number that overflowed its mask.
fn is_past_limits(letter: char, form: &str, theirs: &str) -> bool {
    let Some(result) = theirs.strip_prefix('=') else { return false };
    match letter {
        'n' => result.parse::<Decimal>().map_or(true, |decimal| decimal.to_string() != result),
        'd' | 'p' | 'z' => result.ends_with("BC") || result.find('-') != Some(4),
        _ => form.starts_with("to_char") && result.contains('#'),
    }
}

fn compare(zone: &str, seed: u64) {
    let (grammar, mut rng, arena) = (Grammar::load(), Rng::with_seed(seed), Arena::new());
    let scope = Scope { schema: &schema(), variables: &Variables::default(), qualified_only: &[], zone: Some(zone) };
    let server = Postgres::start();
    let mut client = server.client();
    let columns = TYPES.map(|(letter, sql, _)| format!("{letter}1 {sql}, {letter}2 {sql}, {letter}3 {sql}")).join(", ");
    let table = format!("create table sample (id serial, {columns}, list bigint[])");
    client.batch_execute(&format!("set timezone = '{zone}'; {table}; {FUNCTIONS}")).unwrap();
    let rows = [(); ROWS].map(|()| {
        let (values, sql) = random_row(&grammar, &scope, &mut rng, &arena);
        client.batch_execute(&format!("insert into sample values (default, {sql})")).unwrap();
        values
    });

    let mut operands: BTreeMap<char, Vec<Operand>> = BTreeMap::new();
    let (mut differences, mut proved, mut compared) = (Vec::new(), BTreeSet::new(), 0);
    let forms = grammar.forms();
    for (round, &(letter, form)) in (0..MOST_ROUNDS).flat_map(|round| forms.iter().map(move |form| (round, form))) {
        if round >= ROUNDS && proved.contains(form) {
            continue;
        }
        let mut past_limits = 0;
        let text = grammar.expand(form, &mut rng, &mut |letter, rng| match (rng.u8(..10), operands.get(&letter)) {
            (0..4, Some(earlier)) => {
                let operand = rng.choice(earlier).unwrap();
                past_limits |= operand.past_limits;
                format!("({})", operand.text)
            }
            (0..9, _) if letter != 'v' => format!("{letter}{}", rng.u8(1..=3)),
            _ => {
                let sql_type = TYPES.iter().find(|ty| ty.0 == letter).map_or("interval", |ty| ty.1);
                let literals = std::iter::repeat_with(|| format!("({})::{sql_type}", grammar.literal(letter, rng)));
                let mut valid =
                    literals.filter(|literal| Expression::compile(&format!("{literal}::text"), &scope).is_ok());
                format!("«opaque»({})", valid.next().unwrap())
            }
        });
        let (ours, sql) = (for_dayend(&text), for_postgres(&text));
        let theirs = client.query("select attempt($1)", &[&sql]).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
        let compiled = Expression::compile(&format!("({ours})::text"), &scope);
        let earlier_differences = differences.len();
        for (index, (row, theirs)) in rows.iter().zip(&theirs).enumerate() {
            if past_limits >> index & 1 == 1 {
                continue;
            }
            let theirs: &str = theirs.get(0);
            let result = compiled.as_ref().map_err(ToString::to_string).and_then(|ours| ours.evaluate(row, 1, &arena));
            let spelled = match &result {
                Ok(Value::Null) => "null".to_string(),
                Ok(value) => format!("={value}"),
                Err(_) => "error".to_string(),
            };
            compared += 1;
            let is_excused = match &result {
                Err(reason)
                    if reason.contains("outside the years") && is_near_end_of_calendar(&ours, &compiled, row) =>
                {
                    true
                }
                Err(_) => is_past_limits(letter, form, theirs),
                Ok(_) => is_same_value_respelt(letter, &spelled, theirs),
            };
            if is_excused {
                past_limits |= 1 << index;
            } else if spelled != theirs {
                let read = compiled
                    .iter()
                    .flat_map(Expression::fields)
                    .map(|path| format!("{} = {:?}", scope.schema.fields[path[0]].name, row[path[0]]));
                differences
                    .push(format!("{ours}\n  with {:?}\n  gives {result:?}, not {theirs:?}", read.collect::<Vec<_>>()));
                break;
            } else if spelled.starts_with('=') {
                proved.insert(form);
            }
        }
        if let Some((.., ty)) = TYPES.iter().find(|ty| ty.0 == letter)
            && let Ok(bare) = Expression::compile(&ours, &scope)
        {
            assert_eq!(std::mem::discriminant(bare.ty()), std::mem::discriminant(ty), "the type of {ours}");
        }
        if compiled.is_ok() && differences.len() == earlier_differences && ours.len() < 120 {
            operands.entry(letter).or_default().push(Operand { text, past_limits });
        }
    }
    assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
    let unproved: Vec<_> = forms.iter().filter(|(_, form)| !proved.contains(form)).collect();
    assert!(unproved.is_empty(), "these never gave a value: {unproved:?}");
    assert!(compared > forms.len() * ROUNDS * ROWS * 9 / 10, "only {compared} results were within the limits");
}

/// The spellings that may differ: a decimal with no room for its last zeros, the last of a float's 17 digits, and an
/// instant whose local date is outside the calendar.
fn is_same_value_respelt(letter: char, ours: &str, theirs: &str) -> bool {
    let float = |text: &str| text.strip_prefix('=').and_then(|text| text.parse::<f64>().ok());
    let lacks_zeros = || theirs.strip_prefix(ours).is_some_and(|rest| rest.trim_matches(['.', '0']).is_empty());
    match letter {
        'n' => is_past_limits(letter, "", theirs) && lacks_zeros(),
        'f' => ours != theirs && theirs.len() > 16 && float(ours) == float(theirs),
        'z' => is_past_limits(letter, "", theirs) && ours.ends_with("+00"),
        _ => false,
    }
}

/// There, a step on the way to the result can leave the years 1 to 9999.
fn is_near_end_of_calendar<E>(text: &str, compiled: &Result<Expression, E>, row: &[Value]) -> bool {
    let read = compiled.iter().flat_map(Expression::fields).map(|path| row[path[0]].to_string());
    read.chain([text.to_string()]).any(|text| text.contains("9999-12-") || text.contains("0001-01-"))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn in_utc() {
    compare("UTC", 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn in_a_zone_whose_clocks_change() {
    compare("America/New_York", 2);
}
