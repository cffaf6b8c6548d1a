use crate::support::{check, utf16};

const FIELDS: &str =
    r#""fields": {"id": {"type": "integer", "width": 3}, "amount": {"width": 6, "scale": 2}, "name": {"width": 5}}"#;
const CLEAN: &str = r#"id:integer amount:decimal name:text | 1,12.50," Zoë" | 20,-0.05,null"#;

fn fixed(more: &str) -> String {
    format!("fixed {{{FIELDS}{more}}}")
}

#[test]
fn widths_count_characters() {
    check(&fixed(""), "", "001001250 Zoë \n 20-00005     \n", CLEAN);
    check(&fixed(""), "", "\u{feff}001001250 Zoë\r\n\r\n 20    5-\r\n\x1a", CLEAN);
    check(&fixed(""), "", utf16("\u{feff}001001250 Zoë \n 20-00005", u16::to_le_bytes), CLEAN);
    check(&fixed(r#", "skip": 1, "encoding": "latin1""#), "", b"title\n001001250 Zo\xEB \n 20-00005\n", CLEAN);
    check(&fixed(r#", "length": 15"#), "", "001001250 Zoë x 20-00005     y\n", CLEAN);
}

#[test]
fn a_line_that_is_padded_by_bytes_is_a_reject_if_that_shifts_a_field() {
    let format = r#"fixed {"fields": {"name": {"type": "text", "width": 4}, "city": {"type": "text", "width": 6}}}"#;
    check(format, "", "ZoëBonn  \n", "… | reject 1: expected 10 characters, found 9 in 10 bytes…");
    check(&format.replace("}}}", r#"}}, "encoding": "latin1"}"#), "", b"Zo\xEB Bonn \n", r#"… | "Zoë","Bonn""#);
    check(format, "", "Ann Köln \nZoë Paris\n", r#"… | "Ann","Köln" | "Zoë","Paris""#);
}

const PEOPLE: &str = r#"fixed {"fields": {"name": {"type": "text", "width": 8}, "n": {"type": "text", "width": 3},
    "city": {"type": "text", "width": 8}}}"#;

#[test]
fn a_trimmed_line_shows_by_its_words_whether_it_was_padded_by_bytes() {
    for line in ["Zoë    ab Bonn", "Zoë    abcHannover", "Renée  007Bonn"] {
        check(PEOPLE, "", format!("{line}\n"), "… | reject 1: expected 19 characters, found …padded by bytes…");
    }
    check(PEOPLE, "", "Zoë     ab Bonn\n", r#"… | "Zoë","ab","Bonn""#);
    check(PEOPLE, "", "Zoë       7Bonn\n", r#"… | "Zoë","  7","Bonn""#);
    check(PEOPLE, "", "Zoë Anna   Bonn\n", r#"… | "Zoë Anna",null,"Bonn""#);
    check(PEOPLE, "", "Zoë Li Qab Bonn\n", r#"… | "Zoë Li Q","ab","Bonn""#);
}

#[test]
fn the_lines_of_a_file_decide_together_how_it_was_padded() {
    let (plain, by_characters) = ("Ann     ab Bonn\n".repeat(1000), "Zoë     ab Bonn\n".repeat(2));
    check(PEOPLE, "", format!("Zoë Li Q   Bonn\n{by_characters}"), r#"… | "Zoë Li Q",null,"Bonn" | "Zoë",… | "Zoë",…"#);
    check(PEOPLE, "", format!("{plain}Zoë    ab Bonn\n"), &("… | ".repeat(1001) + "reject 1001: …by bytes…"));
    check(PEOPLE, "", "Zoë    ab Bonn\nZoë Annabc\n", "… | reject 1: …by bytes… | reject 2: …by bytes…");
}

#[test]
fn one_blank_may_part_two_words_and_takes_a_second_line_to_count() {
    for lines_before in [0, 1000] {
        let (plain, before) = ("Ann     ab Bonn\n".repeat(lines_before), "… | ".repeat(lines_before + 1));
        check(PEOPLE, "", format!("{plain}Zoë Li QabcBonn\n"), &(before + r#""Zoë Li Q","abc","Bonn""#));
    }
    check(PEOPLE, "", "Zoë Li abcBonn\nRenées abcUlm\n", "… | reject 1: … | reject 2: …");
}

#[test]
fn a_number_that_ends_with_its_field_speaks_for_characters() {
    let typed = PEOPLE.replace(r#""text", "width": 3"#, r#""integer", "width": 3"#);
    for format in [typed.as_str(), &PEOPLE.replace(r#""type": "text", "#, "")] {
        check(format, "", "Zoë Inés 42Bonn\n", r#"… | "Zoë Inés",42,"Bonn""#);
        check(format, "", "วิชัย    12Bangkok     \n", r#"… | "ว…",12,"Bangkok""#);
        check(format, "", utf16("\u{feff}Zoë      12Bonn   \n", u16::to_le_bytes), r#"… | "Zoë",12,"Bonn""#);
    }
}

#[test]
fn accents_that_were_decomposed_after_padding_make_a_reject() {
    for rest in ["ab Bonn    ", "ab Bonn", "abcHannover"] {
        check(PEOPLE, "", format!("Zoe\u{308}     {rest}\n"), "… | reject 1: expected 19 characters, found …NFC)");
    }
    check(PEOPLE, "", "か\u{3099}       ab Bonn    \n", "… | reject 1: …NFC)");
    for rest in ["ab Bonn    ", "ab Bonn"] {
        check(PEOPLE, "", format!("Zoe\u{308}    {rest}\n"), r#"… | "Zoe…","ab","Bonn""#);
    }
}

#[test]
fn no_break_spaces_are_padding() {
    check(PEOPLE, "", "Zoë Li~~~~~Bonn~~~~\n".replace('~', "\u{a0}"), r#"… | "Zoë Li",null,"Bonn""#);
}

#[test]
fn fields_can_be_placed_and_inferred() {
    let format = r#"fixed {"fields": {"b": {"start": 5, "width": 3}, "rest": {"width": 2, "filler": true}, "a": {"start": 1, "width": 3}}}"#;
    check(format, "", "007- 12xx\n", r#"b:integer a:text | 12,"007""#);
    check(format, "a:integer", "007- 12xx\n", "b:integer a:integer | 12,7");
}

#[test]
fn a_cut_or_overlong_record_is_a_reject() {
    check(
        &fixed(""),
        "",
        "0010012\n001\n001001250Zoe  x\n00112.50 Zoe\n",
        "… | reject 1: field amount: the line ends… | reject 2: field amount… | reject 3: expected 14… | reject \
         4: …implied…",
    );
    check(
        &fixed(r#", "length": 14"#),
        "",
        "001001250Zoe  001001250Z",
        "… | 1,… | reject 0: expected 14 characters, found 10…",
    );
    check(&fixed(r#", "length": 14"#), "", "001001250Zoe  \n001001250Zoe  \n", "fault: record 2: …read.fixed.length…");
    check(&fixed(""), "", b"001001250Zo\xEB\n", "fault: line 1: …read.fixed.encoding…");
}

#[test]
fn a_wrong_layout_is_refused() {
    check("fixed", "", "", "fault: fixed-width text needs its fields…");
    check(&fixed(r#", "length": 10"#), "", "", "fault: the field ends at character 14…");
    check(r#"fixed {"fields": {"a": {"width": 1, "start": 0}}}"#, "", "", "fault: the first character is number 1");
    check(r#"fixed {"fields": {"a": "text"}}"#, "", "", "fault: …width: 8}…");
}
