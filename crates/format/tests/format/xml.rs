use crate::support::{check, utf16};

const CLEAN: &str = r#"id:integer name:text | 1,"Zoë & <Li>" | 2,null"#;

#[test]
fn documents_as_programs_write_them_read_alike() {
    let saved = [
        "<claims><claim><id>1</id><name>Zoë &amp; &lt;Li></name></claim><claim><id>2</id></claim></claims>",
        "<?xml version='1.0' encoding='UTF-16'?>\r\n<!-- c -->\r\n<claims n='2'>\r\n <claim id='1' name='Zo&#235; \
         &amp; &lt;Li>'/>\r\n <claim id='2'/>\r\n</claims>\r\n",
        "<c:claims xmlns:c='u' xmlns:i='v'><c:claim xmlns='w'>\n<c:id> 1 </c:id><name><![CDATA[Zoë & ]]><!-- c \
         --><![CDATA[<Li>]]></name></c:claim>\
         <?pi?><c:claim><id>2</id><name i:nil='true'/></c:claim></c:claims>",
    ];
    for text in saved {
        check("xml", "", text, CLEAN);
        check(r#"xml {"records": "/claims/claim"}"#, "", utf16(&format!("\u{feff}{text}"), u16::to_le_bytes), CLEAN);
    }
    check(
        "xml",
        "",
        b"<?xml version='1.0' encoding='ISO-8859-1'?><a><b n='Zo\xEB'/><b n='x'/></a>",
        r#"n:text | "Zoë" | "x""#,
    );
    check("xml", "", b"<a><b>Zo\xEB</b></a>", "fault: line 1: …read.xml.encoding…");
    ["", "<claims/>", "<claims>\n</claims>"].iter().for_each(|text| check("xml", "", text, ""));
}

#[test]
fn nested_elements_are_groups_and_repeated_ones_lists() {
    check(
        "xml",
        "",
        "<r><c><t>1</t><g><x>a</x></g><t>2</t></c><c><t>3</t><g/></c></r>",
        r#"t:list(integer) g:group | [1,2],{"x":"a"} | [3],null"#,
    );
    let amounts = "<r><c><sum>1.5</sum></c><c><sum unit='EUR'>2</sum></c></r>";
    check("xml", "", amounts, r#"sum:group | {"sum":1.5,"unit":null} | {"sum":2,"unit":"EUR"}"#);
    check(
        r#"xml {"fields": {"sum": "text"}}"#,
        "",
        amounts,
        r#"sum:group | {"sum":"1.5","unit":null} | {"sum":"2","unit":"EUR"}"#,
    );
    check("xml", "t:list(text)", "<r><c><t>1</t></c></r>", r#"t:list(text) | ["1"]"#);
    check("xml", "", "<ids><id>1</id><id>2</id></ids>", "id:integer | 1 | 2");
    check(r#"xml {"records": "c"}"#, "", "<c><a>1</a><b> </b></c>", r#"a:integer b:text | 1," ""#);
}

#[test]
fn the_path_picks_the_records() {
    let text = "<f><head><c>9</c></head><g><c n='1'/><x/></g><g><c n='2'/></g></f>";
    check(r#"xml {"records": "f/g/c"}"#, "", text, "n:integer | 1 | 2");
    check(r#"xml {"records": "c"}"#, "", text, "fault: no element is at `c`…");
    check(r#"xml {"records": "f/claim"}"#, "", "<f><head/></f>", "");
    check(r#"xml {"records": "f/clam"}"#, "", "<f><claim/></f>", "fault: …did you mean `f/claim`?");
    check("xml", "", text, "fault: line 1: the root holds both <head> and <g>…read.xml.records…");
    check("xml", "", "<f><g><c n='1'/><c n='2'/></g></f>", "fault: …f/g/c…");
}

#[test]
fn a_broken_document_is_a_fault() {
    let text = "<r><c a='1'>x&amp;<![CDATA[y]]></c><!-- z --><c/></r>";
    (1..text.len()).for_each(|cut| check("xml", "", &text[..cut], "fault: line 1: the file ends before…"));
    check("xml", "", "<!DOCTYPE r [<!ENTITY e 'x'>]><r><c>&e;</c></r>", "fault: line 1: the document has a DOCTYPE…");
    check("xml", "", "<r>\n<c></d></r>", "fault: line 2: expected </c>, found </d>");
    check("xml", "", "<r/><r/>", "fault: …second root…");
    check("xml", "", "a,b\n", "fault: line 1: expected an XML element…");
    check("xml", "", "<a>".repeat(100), "fault: …64 levels");
    check("xml", "", format!("<r><c>{}</c></r>", "x".repeat(9 << 20)), "fault: line 1: …8 MiB…");
}

#[test]
fn a_bad_record_is_a_reject() {
    let text = "<r>\n<c><a>&nbsp;</a></c>\n<c><a>x & y</a></c>\n<c>x<a/>y</c>\n<c><a>x</a></c></r>";
    check(
        "xml",
        "",
        text,
        r#"a:text | reject 2: …&nbsp;… | reject 3: not well-formed… | reject 4: …both sides… | "x""#,
    );
}
