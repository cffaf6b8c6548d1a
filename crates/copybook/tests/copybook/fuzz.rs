//! Damaged copybooks and damaged files: any verdict will do, but not a panic, a hang or a byte unaccounted for.

use std::sync::Arc;

use dayend_record::FaultKind;
use fastrand::Rng;
use serde_json::json;

use crate::diagnosis::findings;
use crate::properties::Maker;
use crate::support::*;

const SEED_COPYBOOK: &str = "       01 R.
           05 K PIC X VALUE 'A''B'.
              88 IS-A VALUE 'A' THRU 'C'.
           05 N PIC S9(2) COMP SYNC.
           05 G.
              10 M PIC 9 VALUE 1.
              10 E PIC $$,$$9.99CR BLANK WHEN ZERO.
           05 H REDEFINES G.
              10 P PIC SVPP9(3) COMP-3 OCCURS 2.
              10 FILLER PIC N(2) JUST.
           COPY P REPLACING ==:T:== BY ==W== .
           05 T OCCURS 0 TO 3 DEPENDING ON N OF R.
              10 C PIC 9.
              10 U COMP-1 OCCURS 1 TO 2 DEPENDING C.
--- P.cpy
           05 :T:-A PIC S9 SIGN LEADING SEPARATE.";
const PIECES: [&str; 24] = [
    ".",
    "'",
    "==",
    "(",
    ")",
    "\n      -",
    "\n",
    "é",
    "01",
    "05",
    "77",
    "99999",
    "0",
    "P",
    "V",
    "S",
    "FILLER",
    "OCCURS 3",
    "REDEFINES",
    "COMP-X",
    "COMP-6",
    "DEPENDING ON M",
    "PIC",
    "SYNC",
];

fn rounds(usual: u64) -> u64 {
    std::env::var("DAYEND_FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

fn damage(rng: &mut Rng, copybook: &str) -> String {
    let mut words: Vec<String> = copybook.split(' ').map(String::from).collect();
    let filled: Vec<usize> = (0..words.len()).filter(|&index| !words[index].is_empty()).collect();
    for _ in 0..rng.usize(1..3) {
        let (at, other) = (*rng.choice(&filled).unwrap(), *rng.choice(&filled).unwrap());
        let piece = rng.choice(PIECES).unwrap();
        let cut = words[at].floor_char_boundary(rng.usize(..=words[at].len()));
        match rng.u8(..5) {
            0 => words[at].clear(),
            1 => words[at] = words[other].clone(),
            2 => words[at] = piece.into(),
            3 => words[at].insert_str(0, &format!("{piece} ")),
            _ => words[at].insert_str(cut, piece),
        }
    }
    words.join(" ")
}

#[test]
fn damaged_copybooks() {
    let mut accepted = 0;
    for seed in 0..rounds(3000) {
        let mut rng = Rng::with_seed(seed);
        let copybook = damage(&mut rng, SEED_COPYBOOK);
        let mut given = json!({"framing": rng.choice(["fixed", "none", "rdw"]), "odo": rng.choice(["shift", "max"])});
        if rng.bool() {
            given["record_types"] = json!({"field": "k", "values": {"A": "g"}, "other": "h"});
        }
        match schema_of(&copybook, &given) {
            Err(fault) => assert_eq!(fault.kind, FaultKind::Definition, "{copybook}"),
            Ok(schema) => {
                accepted += 1;
                let row = vec![dayend_record::Value::Null; schema.len()];
                let length = table(&copybook).unwrap()[0].length;
                let noise = (0..length * 2).map(|_| rng.choice([0, 0, 1, 0xF1, 0xC1]).unwrap()).collect();
                let mut lenient = given.clone();
                lenient["null_numbers"] = "zero".into();
                let data = write(&copybook, &lenient, schema, vec![row]).unwrap_or(noise);
                rewrite(&copybook, &given, &data).ok();
            }
        }
    }
    assert!(accepted > 100, "only {accepted} damaged copybooks got as far as their records");
}

#[test]
fn damaged_files() {
    for seed in 0..rounds(1500) {
        let mut maker = Maker::new(seed, false);
        let members = maker.members(2, 3);
        let rows = (0..4).map(|_| maker.row(&members)).collect();
        let Maker { rng, copybook, .. } = &mut maker;
        let framings = ["fixed", "rdw", "bdw", "none", "lines"];
        let mut given = json!({"framing": rng.choice(&framings[..4]), "encoding": rng.choice(["cp037", "ascii"])});
        let mut data = write(copybook, &given, schema_of(copybook, &given).unwrap(), rows).unwrap();
        for _ in 0..rng.usize(1..6) {
            let at = rng.usize(..data.len());
            match rng.u8(..8) {
                0 => data.truncate(at + 1),
                1 => data.insert(at, rng.u8(..)),
                2 => given["framing"] = rng.choice(framings).into(),
                _ => data[at] = rng.u8(..),
            }
        }
        dayend_copybook::guess(Arc::new(data.clone()));
        match read(copybook, &given, &data) {
            Ok(rows) if given["framing"] != "bdw" && given["framing"] != "lines" => {
                let raw: Vec<u8> = rows.into_iter().flat_map(|row| row.raw).collect();
                assert!(matches!(data.strip_prefix(&*raw), Some([] | [0x1A])), "seed {seed}");
            }
            Ok(_) => {}
            Err(_) => assert!(!findings(copybook, &given, &data).is_empty(), "seed {seed}"),
        }
    }
}
