use dayend_report::{LineEnding, WriteOptions};

use crate::{options, report};

const GROUPED: &str = "\
{% block report_header %}{{ header.title }}{% endblock %}
{% block region_header %}{{ region }}{% endblock %}
{% block detail %}  {{ group.count }} {{ amount }}{% endblock %}
{% block branch_no_footer %} branch {{ branch_no }}: {{ group.sum.amount }}{% endblock %}
{% block region_footer %}
{{ region }}: {{ group.count }}, {{ group.min.amount }} to {{ group.max.amount }}, so far {{ report.sum.amount }}
{% endblock %}
{% block report_footer %}{{ report.count }} for {{ report.sum.amount }} until {{ report.max.filed }}{% endblock %}
";

const PAGED: &str = "\
{% block page_header %}Page {{ page.number }} from {{ branch_no }}{% endblock %}
{% block detail %}{% for code in codes %}{{ branch_no }} on {{ page.number }}\n{% endfor %}{% endblock %}
{% block page_footer %}carried {{ report.sum.branch_no }}{% endblock %}
";

#[test]
fn groups_break_with_exact_totals() {
    let options = options(&["region", "branch_no"], None);
    let records = ["S|1|0.10|2027-01-31", "S|1|0.20", "S|2|", "N|2|99999999999999999999.99|2026-01-01"];
    let expected = "Claims\nS\n  1 0.10\n  2 0.20\n branch 1: 0.30\n  1 \n branch 2: 0.00\nS: 3, 0.10 to 0.20, so far \
        0.30\n\
                    N\n  1 99999999999999999999.99\n branch 2: 99999999999999999999.99\n\
                    N: 1, 99999999999999999999.99 to 99999999999999999999.99, so far 100000000000000000000.29\n\
                    4 for 100000000000000000000.29 until 2027-01-31\n";
    assert_eq!(report(&options, GROUPED, &records), expected);
    assert_eq!(report(&options, &format!("\u{FEFF}{}", GROUPED.replace('\n', "\r\n")), &records), expected);
    assert_eq!(report(&options, GROUPED, &[""; 0]), "Claims\n0 for 0.00 until \n");
}

#[test]
fn what_would_give_wrong_totals_is_a_fault() {
    let most = format!("S|1|{}", "9".repeat(36));
    for (group_by, records, expected) in [
        (
            ["region", "branch_no"],
            &["S|1", "N|1", "S|1"][..],
            "record 3 of the report has region \"S\", and that group has",
        ),
        (["region", "branch_no"], &["S|1", "S|", "S|2", "S|"], "record 4 of the report has Branch No null"),
        (["region", "branch_no"], &[&most, &most], "the sum of amount has more than 38 digits"),
        (["regoin", "branch_no"], &[], "Definition [\"group_by\"]: there is no field `regoin`"),
        (["region", "Region"], &[], "listed twice"),
    ] {
        let shown = report(&options(&group_by, None), GROUPED, records);
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn a_block_stays_on_one_page_and_the_footer_totals_what_is_above_it() {
    let records = ["|1|||[1]", "|2|||[1]", "|4|||[1,2]"];
    let expected = "Page 1 from 1\n1 on 1\n2 on 1\n\ncarried 3\nPage 2 from 4\n4 on 2\n4 on 2\n\ncarried 7\n";
    assert_eq!(report(&options(&[], Some(5)), PAGED, &records), expected);
    let printer = WriteOptions { form_feed: true, line_ending: LineEnding::Crlf, ..options(&[], Some(5)) };
    assert_eq!(report(&printer, PAGED, &records), expected.replace('\n', "\r\n").replace("Page 2", "\x0CPage 2"));
    assert_eq!(report(&options(&[], None), PAGED, &records[..1]), "Page 1 from 1\n1 on 1\ncarried 1\n");
    assert!(report(&options(&[], Some(2)), PAGED, &records).contains("raise `write.report.page_lines`"));
}

#[test]
fn every_page_has_its_length_and_every_line_is_printed_once() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (length, heights) =
            (random.usize(3..9), Vec::from_iter((0..random.usize(..12)).map(|_| random.usize(..9))));
        let records =
            Vec::from_iter(heights.iter().enumerate().map(|(n, lines)| format!("|{n}|||{:?}", vec![1; *lines])));
        let text = report(&options(&[], Some(length)), PAGED, &records);
        for (index, page) in text.lines().collect::<Vec<_>>().chunks(length).enumerate() {
            assert!(
                page[0].starts_with(&format!("Page {} ", index + 1)) && page[length - 1].starts_with("carried"),
                "{text}"
            );
        }
        let printed = text.lines().filter_map(|line| line.split_once(" on ")?.0.parse::<usize>().ok());
        assert!(printed.eq(heights.iter().enumerate().flat_map(|(n, lines)| vec![n; *lines])), "{text}");
    }
}
