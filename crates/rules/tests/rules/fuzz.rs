//! No text and no row may cause a panic, or overflow the 2 MB stack of an ordinary thread.

use dayend_record::Arena;
use dayend_rules::{Aggregate, Expression, Scope, Template, Variables};
use fastrand::Rng;

use crate::against_postgres::{random_row, schema};
use crate::fixture::Fixture;
use crate::grammar::{Grammar, for_dayend};

const SPLINTERS: &str = "( ) [ ] ' \" , . :: - * || -> \\ ${ } é 0 null not case end from is in interval select sum( \
    count(*) list 9223372036854775807 -9223372036854775807 1e37 1e-38 '' /* -- $$ E' U&' x' array[ over() filter";

fn mutate(text: &str, rng: &mut Rng) -> String {
    let mut pieces: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    for _ in 0..rng.usize(..3) {
        let (at, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        match rng.u8(..4) {
            0 => pieces[at] = "",
            1 => pieces.swap(at, other),
            2 => pieces.insert(at, pieces[other]),
            _ => pieces.insert(at, rng.choice(SPLINTERS.split(' ').collect::<Vec<_>>()).unwrap()),
        }
    }
    pieces.concat()
}

#[test]
fn mutated_expressions_give_a_value_or_a_message() {
    let (grammar, mut rng, arena) = (Grammar::load(), Rng::with_seed(3), Arena::new());
    let scope =
        Scope { schema: &schema(), variables: &Variables::default(), qualified_only: &[], zone: Some("Asia/Tokyo") };
    let rows = [(); 8].map(|()| random_row(&grammar, &scope, &mut rng, &arena).0);
    let (forms, mut compiled) = (grammar.forms(), 0);
    for (_, form) in forms.iter().cycle().take(4_000) {
        // Counts of any size, and operands of the wrong type, reach what the comparison with PostgreSQL leaves out.
        let text = grammar.expand(&form.replace("{count}", "{i}"), &mut rng, &mut |letter, rng| match rng.u8(..10) {
            0 => rng.choice(scope.schema.names().chain(["null", "'1'"]).collect::<Vec<_>>()).unwrap().to_string(),
            1..7 if letter != 'v' => format!("{letter}{}", rng.u8(1..=3)),
            _ => format!("({})", grammar.literal(letter, rng)),
        });
        let text = mutate(&for_dayend(&text), &mut rng);
        let attempt = std::panic::AssertUnwindSafe(|| {
            let scratch = Arena::new();
            if let Ok(template) = Template::compile_with(&format!("${{({text})::text}}"), &scope) {
                compiled += 1;
                rows.iter().for_each(|row| drop(template.render_row(row, 1, &scratch)));
            }
            if let Ok(aggregate) = Aggregate::compile(&format!("max({text})::text"), &scope) {
                let mut totals = aggregate.start();
                if totals.add(&rows[0], 1, &scratch).is_ok() {
                    drop((totals.finish(&rows[0], &scratch), totals.explain(&rows[0], &scratch)));
                }
            }
        });
        assert!(std::panic::catch_unwind(attempt).is_ok(), "{text}");
    }
    assert!(compiled > 1_000, "only {compiled} got as far as running");
}

#[test]
fn deep_expressions_run_or_are_refused() {
    // What goes before the middle, the middle, what goes after it, and how many times must still work.
    let shapes = [
        ("(", "amount", ")", 64),
        ("abs(", "amount", ")", 64),
        ("cast(", "amount", " as text)", 64),
        ("trim(", "status", ")", 64),
        ("position('a' in ", "status", ")::text", 64),
        ("case when true then ", "amount", " end", 64),
        ("true in (", "true", ")", 64),
        ("not ", "missing is null", "", 100),
        ("- ", "amount", "", 100),
        ("", "amount", "+1", 250),
        ("", "status", "||1", 250),
        ("", "status", "::text", 250),
        ("", "missing", " is not null", 250),
        ("", "amount", "::int % 7 + 0.5", 1),
        ("", "document", "->0", 250),
        ("", "served_on", " at time zone 'UTC'", 250),
        ("", "missing = 1", " or missing = 2", 4000),
        ("", "status", "[1]", 0),
        ("", "status::text", "[]", 0),
        ("interval ", "'1'", "", 0),
        ("status::array<", "text", ">", 0),
    ];
    let check = move || {
        let fixture = Fixture::new();
        let run = |text: String| {
            let expression = Expression::compile(&text, &fixture.scope())?;
            Ok::<_, dayend_record::Fault>(expression.evaluate(&fixture.row, 1, &Arena::new()).is_ok())
        };
        for (before, middle, after, works) in shapes {
            let repeated =
                |times: usize, middle: &str| format!("{}{middle}{}", before.repeat(times), after.repeat(times));
            assert!(works == 0 || run(repeated(works, middle)) == Ok(true), "{before}{middle}{after}");
            assert!(run(repeated(works.min(60), "1 1")).is_err());
            let longest = 65_000 / (before.len() + after.len());
            assert_eq!(run(repeated(longest, middle)).is_ok(), after.contains(" or "), "{before}{middle}{after}");
            assert!(run(repeated(longest * 2, middle)).unwrap_err().message.contains("the limit"));
        }
        for pattern in ["(".repeat(20_000), "(".repeat(200) + &")*".repeat(200), "((a{200}){200}){200}".to_string()] {
            assert!(run(format!("status ~ '{pattern}'")).is_err());
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}
