//! Agreement with iconv and GnuCOBOL.

use std::fs;
use std::path::Path;
use std::process::Command;

use dayend_record::Value;
use serde_json::json;

use crate::properties::{Maker, assert_reads_as};
use crate::support::*;

fn run(folder: &Path, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

#[test]
#[ignore = "needs iconv"]
fn every_byte_of_every_code_page_agrees_with_iconv() {
    let folder = tempfile::tempdir().unwrap();
    let data: Vec<u8> = (0..=255).collect();
    fs::write(folder.path().join("bytes"), &data).unwrap();
    for page in [37, 273, 277, 278, 280, 284, 285, 297, 500, 871, 1047].into_iter().chain(1140..=1149) {
        let (name, copybook) = (format!("IBM{page:03}"), "01 A PIC X(256).");
        let text = run(folder.path(), "iconv", &["-f", &name, "-t", "UTF-8", "bytes"]);
        let (given, rows) = (json!({"encoding": name}), vec![vec![Value::Text(text.leak())]]);
        let schema = schema_of(copybook, &given).unwrap();
        assert_reads_as(&read(copybook, &given, &data).unwrap(), &rows, &schema, &name);
        assert_eq!(write(copybook, &given, schema, rows).unwrap(), data, "{name}");
    }
}

/// Compiles and runs a program with the files `ours` and `theirs`, whose records are R and OUT-R.
fn cobol(folder: &Path, copybook: &str, flags: &[&str], statements: &str) -> String {
    let length = table(copybook).unwrap()[0].length;
    let program = format!(
        "IDENTIFICATION DIVISION. PROGRAM-ID. PEER. ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
        SELECT OURS ASSIGN TO 'ours'. SELECT THEIRS ASSIGN TO 'theirs'.
        DATA DIVISION. FILE SECTION. FD OURS.\n{copybook}\nFD THEIRS. 01 OUT-R PIC X({length}).
        WORKING-STORAGE SECTION. 01 PLACES. 05 HERE POINTER. 05 HERE-N REDEFINES HERE PIC 9(18) COMP-5.
        01 FIRST-N PIC 9(18) COMP-5. PROCEDURE DIVISION.\n{statements}\nSTOP RUN.\n"
    );
    fs::write(folder.join("peer.cob"), program).unwrap();
    run(folder, "cobc", &[&["-x", "-free", "-fbinary-size=2-4-8", "peer.cob"], flags].concat());
    run(folder, folder.join("peer"), &[])
}

#[test]
#[ignore = "needs GnuCOBOL"]
fn gnucobol_reads_what_we_write_and_we_read_what_it_writes() {
    let native = if cfg!(target_endian = "little") { "little" } else { "big" };
    for (seed, signs, flag) in [(1, "ibm", "-fsign=EBCDIC"), (2, "ascii", "-fsign=ASCII")] {
        let mut maker = Maker::new(seed, true);
        let members = maker.members(2, 80);
        let rows: Rows = (0..8).map(|_| maker.row(&members)).collect();
        let (copybook, folder) = (&maker.copybook, tempfile::tempdir().unwrap());
        let given = json!({"encoding": "ascii", "native_endian": native});
        let schema = schema_of(copybook, &given).unwrap();
        let for_writing = json!({"encoding": "ascii", "native_endian": native, "signs": signs});
        let ours = write(copybook, &for_writing, schema.clone(), rows.clone()).unwrap();
        fs::write(folder.path().join("ours"), &ours).unwrap();

        let mut statements = String::from("OPEN INPUT OURS OUTPUT THEIRS\n");
        for row in &rows {
            statements += "READ OURS\n";
            for ((field, value), entry) in schema.names().zip(row).zip(copybook.lines().skip(1)) {
                let literal = if let Value::Text(text) = value { format!("'{text} '") } else { value.to_string() };
                // COBOL compares an edited item as text, so those are checked by comparing the files.
                if !entry.contains(['Z', '*', '$', '+']) && !entry.contains("--") {
                    statements += &format!("IF {field} NOT = {literal} DISPLAY '{field} is ' {field} END-IF\n");
                }
                statements += &format!("MOVE {literal} TO {field}\n");
            }
            statements += "WRITE OUT-R FROM R\n";
        }
        assert_eq!(cobol(folder.path(), copybook, &[flag], &(statements + "CLOSE OURS THEIRS")), "", "{copybook}");
        let theirs = fs::read(folder.path().join("theirs")).unwrap();
        assert_reads_as(&read(copybook, &given, &theirs).unwrap(), &rows, &schema, copybook);
        assert_eq!(theirs.escape_ascii().to_string(), ours.escape_ascii().to_string());
    }
}

#[test]
#[ignore = "needs GnuCOBOL"]
fn gnucobol_agrees_on_offsets() {
    let copybook = "01 R. 05 A PIC X. 05 B PIC S9(4) COMP SYNC. 05 C PIC X. 05 D PIC S9(9) COMP SYNC.
        05 E COMP-3. 10 F PIC S9(6). 10 G PIC 9V99. 05 H REDEFINES E PIC X(3). 05 I COMP-2 SYNC. 05 J COMP-1.
        05 K OCCURS 3. 10 L PIC X OCCURS 2. 10 M PIC S99 LEADING SEPARATE. 05 N PIC SVPP99. 05 O PIC $$,$$9.99CR.
        05 P PIC N(3). 05 Q PIC 9(5) COMP-X. 05 S PIC 9(4) COMP-6. 05 T PIC XXBXX. 05 U PIC X.";
    let lines = table(copybook).unwrap();
    let mut statements = String::from("SET HERE TO ADDRESS OF R MOVE HERE-N TO FIRST-N\n");
    for line in &lines {
        let subscripts = [("k", "(1)"), ("l", "(1 1)"), ("m", "(1)")].iter().find(|(name, _)| *name == line.name);
        let item = format!("{}{}", line.name, subscripts.map_or("", |(_, subscripts)| subscripts));
        statements += &format!(
            "SET HERE TO ADDRESS OF {item} SUBTRACT FIRST-N FROM HERE-N DISPLAY HERE-N ' ' FUNCTION \
             BYTE-LENGTH({item})\n"
        );
    }
    let shown = cobol(tempfile::tempdir().unwrap().path(), copybook, &[], &statements);
    let theirs: Vec<usize> = shown.split_whitespace().map(|number| number.parse().unwrap()).collect();
    assert_eq!(theirs, lines.iter().flat_map(|line| [line.offset, line.length]).collect::<Vec<_>>());
}
