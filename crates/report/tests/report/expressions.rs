use dayend_record::Decimal;
use dayend_report::WriteOptions;

use crate::{options, report};

const RECORD: &str = "North|7|-1234567.50|2027-01-31|[1.5,2]|2027-01-31 02:00:00Z";

fn detail(text: &str, record: &str) -> String {
    report(&options(&[], None), &format!("{{% block detail %}}{text}{{% endblock %}}"), &[record])
}

#[test]
fn expressions_are_exact() {
    for (expression, expected) in [
        ("branch_no ~ record['Branch No'] ~ record.region ~ header.title", "77NorthClaims"),
        ("0.1 + 0.2", "0.3"),
        ("-amount * 2 - 1", "2469134.00"),
        ("2 / 3", "0.66666666666666666666"),
        ("(2 / 3)|round(2) ~ ' ' ~ 7 / 2 ~ ' ' ~ 7 // 2 ~ ' ' ~ 7 % 2 ~ ' ' ~ 1 / 0.001", "0.67 3.5 3 1 1000"),
        ("amount < 0 and amount == -1234567.5 and -2000000 < amount <= 0", "true"),
        ("2 in codes and 3 not in codes and 'or' in region and branch_no is odd", "true"),
        ("filed >= '2027-01-31' and filed != '2027-02-01'", "true"),
        ("'CR' if amount < 0", "CR"),
        ("'yes' if amount - amount else 'no'", "no"),
        ("amount|number", "-1,234,567.50"),
        ("amount|abs|number(1, point=',')", "1.234.567,5"),
        ("(-100)|number(2, separator=' ')", "-100.00"),
        ("amount|round", "-1234568"),
        ("region|left(7) ~ region|right(7, '.') ~ region|center(8) ~ (-7)|right(4, '0')", "North  ..North North  -007"),
        ("'日本語'|cut(5)|right(5)", " 日本"),
        ("filed|date('%d.%m.%Y') ~ seen|date(' %d %H:%M', 'America/Vancouver')", "31.01.2027 30 18:00"),
        ("codes|join('+') ~ codes|length ~ codes[0] ~ region[:2]|upper", "1.5+221.5NO"),
        ("'-' * 3", "---"),
    ] {
        assert_eq!(detail(&format!("{{{{ {expression} }}}}"), RECORD), format!("{expected}\n"), "{expression}");
    }
}

#[test]
fn null_prints_nothing() {
    let text = "[{{ amount }}{{ (amount + 1)|round|number(2)|right(2) }}{{ filed|date('%Y') }}{{ codes|join }}\
                {% for code in codes %}x{% endfor %}{{ amount|default('-') }}{{ amount is none }}{{ amount < 0 }}]";
    assert_eq!(detail(text, "North"), "[  -truefalse]\n");
}

#[test]
fn macros_and_loops_work() {
    let template = "{% set width = 6 %}\n\
        {% macro money(n, places=2) %}{{ n|number(places)|right(width) }}{% endmacro %}\n\
        {% block detail %}\n  {% for code in codes %}\n{{ loop.index }}{{ money(code) }}\n  {% endfor %}\n{% \
        endblock %}\n";
    assert_eq!(report(&options(&[], None), template, &[RECORD]), "1  1.50\n2  2.00\n");
}

#[test]
fn nothing_is_cut_or_rounded_silently() {
    for (expression, expected) in [
        ("region|left(4)", "\"North\" is 5 wide, and its column is 4"),
        ("amount|number(0)", "cannot be shown exactly with 0 decimal places"),
        ("amount / (branch_no - 7)", "divides by zero"),
        ("filed|date('%H')", "cannot be written as"),
        ("filed < 'soon'", "expected a date"),
        ("codes[2]", "no such item"),
    ] {
        let shown = detail(&format!("\n\n{{{{ {expression} }}}}"), RECORD);
        assert!(shown.starts_with("reject: r.txt, line 3: ") && shown.contains(expected), "{shown}");
    }
}

#[test]
fn a_mistake_is_found_at_its_line_before_any_record() {
    for (block, text, expected) in [
        ("detail", "{% if false %}{{ amonut }}{% endif %}", "did you mean `amount`?"),
        ("detail", "{{ report.sum.amonut }}", "did you mean `amount`?"),
        ("detail", "{{ header.tilte }}", "did you mean `title`?"),
        ("detail", "{{ trailer.n }}", "needs `write.trailer`"),
        ("detail", "{{ report.sum.region }}", "no such total"),
        ("detail", "{{ group.count }}", "needs `write.report.group_by`"),
        ("detail", "{{ page }}", "page.number"),
        ("detail", "{{ codes }}", "expected one value"),
        ("detail", "{{ region|safe }}", "unknown filter `safe`"),
        ("detail", "{{ region|number }}", "`number` cannot take text"),
        ("detail", "{{ region|left }}", "missing argument"),
        ("detail", "{{ amount == 'x' }}", "`==` cannot take decimal(38,2) and text"),
        ("detail", "{{ amount + }}", "unexpected"),
        ("detail", "{{ _body }}", "unknown name"),
        ("detail", "{% include 'other' %}", "cannot use this tag"),
        ("page_header", "{{ report.count }}", "a header has no totals"),
        ("detail", "{% endblock %}{% block region_footer %}", "unknown block \"region_footer\""),
        ("detail", "{% endblock %}Title{% block report_header %}", "outside the blocks"),
    ] {
        let template = format!("{{# note #}}\n{{% block {block} %}}\n{text}\n{{% endblock %}}");
        let shown = report(&options(&[], None), &template, &[""; 0]);
        assert!(shown.starts_with("Definition [\"template\"]: r.txt, line 3: ") && shown.contains(expected), "{shown}");
    }
}

#[test]
fn a_records_text_stays_text() {
    let record = "{{ 7*7 }}<b>\r\nTotal\x0C\x1B\u{2028}\u{202E}";
    assert_eq!(detail("<i>{{ region }}", record), "<i>{{ 7*7 }}<b>  Total \u{FFFD} \u{FFFD}\n");
    let html = WriteOptions { template: "R.HTML".into(), ..options(&[], None) };
    let template = "{% macro cell(v) %}<td>{{ v }}{% endmacro %}\
                    {% block detail %}<tr>{{ cell(region) }}{{ region|left(5) ~ '' }}{{ cell('')|upper }}{% \
                    endblock %}";
    assert_eq!(report(&html, template, &["<b>\""]), "<tr><td>&lt;b&gt;&quot;&lt;b&gt;&quot; <TD>\n");
}

#[test]
fn a_rounded_quotient_is_the_nearest_cent() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut records, mut expected) = (Vec::new(), String::new());
    for _ in 0..500 {
        let (cents, parts) = (random.i128(..) >> random.u8(30..128), random.i128(1..400));
        records.push(format!("|{parts}|{}", Decimal::new(cents, 2).unwrap()));
        expected +=
            &format!("{}\n", Decimal::new((cents.abs() * 2 + parts) / (parts * 2) * cents.signum(), 2).unwrap());
    }
    let template = "{% block detail %}{{ (amount / branch_no)|round(2) }}{% endblock %}";
    assert_eq!(report(&options(&[], None), template, &records), expected);
}

#[test]
fn a_mutated_template_gives_a_report_or_a_message() {
    let whole = "{% macro m(a, b=1) %}{{ a ~ b }}{% endmacro %}{% block detail %}{% set x = amount / 3 %}\n\
                 {% for c in codes %}{{ m(c)|left(9) }}{% endfor %}{{ x|round(2)|number(2)|right(20, '0') }}\n\
                 {{ region[1:3]|cut(2) }}{{ filed|date('%d') if report.count > 0 }}{% endblock %}";
    let words = ["9", "99999999999", "-", "(", ".", "*", "'", "é", "%", "[0]", " in ", "|abs", "1e99", "{{", "\n", "_"];
    let (mut random, mut faults) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let (mut template, at) = (whole.to_string(), random.usize(..whole.len()));
        template.replace_range(at..at + random.usize(..2), words[random.usize(..words.len())]);
        let shown = report(&options(&[], Some(9)), &template, &[RECORD]);
        faults += usize::from(shown.contains("r.txt, line "));
    }
    assert!((1000..1990).contains(&faults), "{faults}");
}
