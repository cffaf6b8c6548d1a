use dayend_record::Fault;
use dayend_yaml::{Diagnostic, Document};

use crate::sound;

#[track_caller]
fn only_mistake(text: &str) -> Diagnostic {
    let (_, mut mistakes) = Document::parse("job.yaml", text);
    assert_eq!(mistakes.len(), 1, "{text}: {mistakes:?}");
    mistakes.remove(0)
}

#[test]
fn a_fault_is_placed_by_line_and_character_however_the_file_was_saved() {
    let text = "# Prämien\nsteps:\n  größe: {név: 請求, to: claims}\n  list:\n    - a\n    - b\n";
    for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        for (keys, place) in [
            (&["steps", "größe", "to"][..], (3, 24)),
            (&["steps", "list", "1"], (6, 7)),
            (&["steps", "list"], (4, 3)),
            (&["steps", "größe", "absent"], (3, 3)),
        ] {
            let placed = sound(&saved).place(&Fault::definition("wrong").under(keys));
            assert_eq!((placed.line, placed.column), place, "{keys:?}");
        }
    }
}

#[test]
fn one_reading_reports_every_mistake() {
    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Options {
        table: String,
        retries: u8,
        header: bool,
    }
    let (options, mistakes) = sound("tabel: claims\nretries: 300\nheader: yes\n").read::<Options>();
    assert_eq!(options, Some(Options { header: true, ..Options::default() }));
    let places: Vec<_> = mistakes.iter().map(|it| (it.line, it.column, it.hint.as_deref())).collect();
    assert_eq!(places, [(1, 1, Some("did you mean `table`?")), (2, 10, None)]);
}

#[test]
fn a_key_given_twice_is_reported_at_the_second() {
    for (text, place) in [("a: 1\nb: 2\na: 3\n", (3, 1)), ("b: {a: 1, 'a': 2}\n", (1, 11))] {
        let mistake = only_mistake(text);
        assert_eq!((&*mistake.message, (mistake.line, mistake.column)), ("`a` is given twice", place));
    }
}

#[test]
fn a_tree_past_the_limits_is_refused() {
    let tenfold = |level: usize| format!("a{0}: &a{0} [{1}]\n", level + 1, vec![format!("*a{level}"); 10].join(", "));
    let wide = format!("a0: &a0 x\n{}", (0..9).map(tenfold).collect::<String>());
    for text in [wide, format!("{}{}", "[".repeat(70), "]".repeat(70))] {
        assert!(only_mistake(&text).message.contains("at most 200000 values, nested 64 deep"));
    }
}

#[test]
fn a_syntax_error_says_what_to_do() {
    for (text, hint) in [
        ("a:\n\tb: 1\n", "spaces, not tabs"),
        ("a: {file: ${params.file}}\n", "holds ${...} in double quotes"),
        ("a: 'BC' = region\n", "whole value in double quotes"),
        ("a: 'BC' = coalesce(region, '')\n", "whole value in double quotes"),
        ("a: {b: \"f(x, y)\" z}\n", "whole value in double quotes"),
        ("a: !x\n", "in quotes"),
        ("a: [1, 2\n", "is closed"),
        ("a: &a [*a]\n", "inside its own anchor"),
        ("a: 1\n---\nb: 2\n", "a file of its own"),
    ] {
        let mistake = only_mistake(text);
        assert!(mistake.hint.as_ref().unwrap().contains(hint), "{text}: {mistake}");
    }
}

#[test]
fn an_expression_split_by_a_comma_gets_two_remedies_that_work() {
    for expression in
        ["coalesce(a, '') <> ''", "coalesce(a, b) <> ''", "status in ('A', 'B')", "f(g(a), 'é') = 1", "decimal(11,2)"]
    {
        let one_line = format!("check: {{wanted: {expression}}}\n");
        for text in [one_line, format!("check: {{\n  a: 1,\n  wanted: {expression}\n  }}\n")] {
            let hint = only_mistake(&text).hint.unwrap();
            assert!(hint.contains("quotes") && hint.contains("on its own line"), "{text}: {hint}");
        }
        for text in [format!("check: {{wanted: \"{expression}\"}}"), format!("check:\n  wanted: {expression}")] {
            assert_eq!(sound(&text).root.get(&["check", "wanted"]).unwrap().as_text(), Some(expression));
        }
    }
}
