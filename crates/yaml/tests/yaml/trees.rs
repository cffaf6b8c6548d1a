use dayend_yaml::Node;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::sound;

fn read(text: &str) -> Value {
    sound(text).read().0.unwrap()
}

#[test]
fn scalars_keep_their_spelling() {
    assert_eq!(
        read("[007, 1.10, no, 1e3, '12', 12, true, ~]"),
        json!(["007", "1.10", "no", "1e3", "12", 12, true, null])
    );
}

#[test]
fn an_alias_repeats_its_anchor_and_own_keys_win_a_merge() {
    let expected = json!({"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 2}, "c": {"x": 1, "y": 3}});
    assert_eq!(read("a: &base {x: 1, y: 2}\nb: *base\nc: {<<: *base, y: 3}\n"), expected);
}

#[test]
fn a_gist_does_not_depend_on_how_a_tree_is_written() {
    for text in ["{b: [1, 'x y', ~], a: ['null']}", "a: \"null\" # a word\nb:\n  - '1'\n  - x y\n  -\n"] {
        assert_eq!(sound(text).root.gist(), r#"{"a":"null","b":["1","x y",null]}"#);
    }
}

fn text(random: &mut Rng) -> String {
    const WORDS: [&str; 12] = ["null", "true", "007", "12", "1e3", "---", "...", "<<", ": ", " #", "f(", "a"];
    const CHARACTERS: &str = " \t\r\n\0\u{85}\u{a0}\u{2028}\u{feff}'\"\\-~,[]{})&*!|>%@?é請🧾";
    let pieces: Vec<String> = WORDS.map(String::from).into_iter().chain(CHARACTERS.chars().map(String::from)).collect();
    (0..random.usize(..4)).map(|_| pieces[random.usize(..pieces.len())].as_str()).collect()
}

fn tree(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => [Value::Null, random.bool().into(), random.i64(..).into()][random.usize(..3)].clone(),
        1..4 => text(random).into(),
        4 => (0..random.usize(..4)).map(|_| tree(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), tree(random, depth - 1))).collect(),
    }
}

#[test]
fn a_printed_tree_reads_back_the_same() {
    let mut random = Rng::with_seed(1);
    for _ in 0..3_000 {
        // JSON is YAML, which gives a tree of any shape without the printer's help.
        let expected = json!({"root": tree(&mut random, 3)});
        let printed = sound(&expected.to_string()).root.to_string();
        assert_eq!(read(&printed), expected, "{printed}");
    }
}

#[test]
fn a_built_tree_prints_as_blocks() {
    let mut root = Node::default();
    root.set(&["read", "skip"], Node::plain("2"));
    root.set(&["read", "null"], Node::text("007"));
    root.set(&["table"], Node::text("claims"));
    assert_eq!(root.to_string(), "read:\n  skip: 2\n  null: \"007\"\ntable: claims\n");
}
