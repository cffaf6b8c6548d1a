use dayend_record::Arena;
use dayend_rules::Template;

use crate::fixture::{Fixture, has_pieces};

#[test]
fn each_template_renders_or_says_why_not() {
    let cases = [
        ("out/${region}-${business_date}.csv", Ok("out/BC-2027-02-02.csv")),
        ("${to_char(business_date - 1, 'YYYYMMDD')}${'}'}", Ok("20270201}")),
        ("$5 $${region} {x}", Ok("$5 ${region} {x}")),
        ("${coalesce(env.DAYEND_NOT_SET, env.CARGO_PKG_NAME)}", Ok("dayend-rules")),
        ("${env.DAYEND_NOT_SET}", Err("env.DAYEND_NOT_SET is not set")),
        ("${unknown}", Err("params.unknown is not set")),
        ("${regoin}", Err("in ${regoin}: unknown name ... did you mean `region`?")),
        ("${HOME}", Err("${env.HOME}")),
        ("${source.record}", Err("unknown name")),
        ("${region", Err("no closing }")),
        ("${env.CARGO_PKG_NAME::date}", Err("not shown")),
        ("${'x' ~ ('(' || env.CARGO_PKG_NAME)}", Err("not shown")),
    ];
    for (text, expected) in cases {
        let found = Template::compile(text, &Fixture::new().variables).and_then(|template| template.render());
        match (found.map_err(|fault| fault.to_string()), expected) {
            (Err(message), Err(pieces)) => {
                assert!(has_pieces(&message, pieces) && !message.contains("dayend-rules"), "{message}")
            }
            (found, expected) => assert_eq!(found.as_deref().map_err(String::as_str), expected, "{text}"),
        }
    }
}

#[test]
fn only_pieces_that_depend_on_the_record_are_checked() {
    let (fixture, arena) = (Fixture::new(), Arena::new());
    let template = Template::compile_with("${region}/${lower(status)}-${source.record}", &fixture.scope()).unwrap();
    assert_eq!((template.fields(), template.is_constant()), (vec![vec![4]], false));
    assert_eq!(template.render_row(&fixture.row, 3, &arena).unwrap(), "BC/paid-3");
    assert_eq!(template.render_row_with(&fixture.row, 3, &arena, &|piece| Err(piece.into())), Err("paid".into()));
    assert!(template.render().unwrap_err().message.contains("needs a record"));
}
