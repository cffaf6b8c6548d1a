//! The manual, run as tests. A block's fence says what is done with it, and one that says nothing fails.
//!
//! | Fence | What happens |
//! |---|---|
//! | `console` | Each `$ command` runs in the page's one shell. It must exit 0, or as its `# exits N` says, and print the lines under it in their order. `...` stands for anything |
//! | `console eventually` | The same, but each command is repeated until that holds, since a server is at work |
//! | `LANGUAGE file=PATH`, or `yaml` that begins with `# PATH` | The file is written. On a page with no `console`, it must pass `dayend check` |
//! | `yaml FRAME` | It must pass `dayend check` as the `BLOCK` of `frames/FRAME.yaml`, in a copy of `project/` |
//! | `sh` | Its `dayend` commands must pass the argument parser |
//! | `json` | It must be JSON |
//! | `LANGUAGE untested: REASON` | Nothing |

mod commands;
mod definitions;
mod page;
mod walk;

use dayend_testkit::Postgres;

use page::{Page, Use};

/// Makes a test of each page that has commands to run.
macro_rules! walks {
    ($($(#[$mark:meta])* $name:ident: $path:literal, $database:expr;)*) => {
        const WALKS: &[&str] = &[$($path),*];

        $(#[test]
        $(#[$mark])*
        fn $name() {
            walk::follow(&Page::read($path), $database);
        })*
    };
}

walks! {
    the_tutorial_works: "docs/tutorial.md", None;
    a_project_is_started_and_tested: "docs/projects.md", None;
    the_runbook_works: "docs/operating.md", None;
    a_mainframe_file_is_loaded: "docs/guides/load-a-mainframe-file.md", None;
    a_mainframe_file_is_sent: "docs/guides/send-a-mainframe-file.md", None;
    a_month_end_is_scheduled: "docs/guides/schedule-a-month-end.md", None;
    another_scheduler_runs_a_job: "docs/guides/run-under-another-scheduler.md", None;
    two_systems_are_integrated: "docs/guides/integrate-two-systems.md", None;
    #[ignore = "needs PostgreSQL"]
    one_machine_becomes_a_cluster: "docs/guides/go-to-a-cluster.md", Some(Postgres::start());
}

/// Reports every fault of every page at once.
fn assert_sound(pages: &[Page], faults_of: impl Fn(&Page) -> Vec<(usize, String)>) {
    assert!(!pages.is_empty());
    let placed = |page: &Page| {
        faults_of(page).iter().map(|(line, fault)| format!("{}:{line}: {fault}\n", page.path)).collect::<String>()
    };
    let report: String = pages.iter().map(placed).collect();
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn no_block_is_passed_over_without_a_reason() {
    assert_sound(&Page::all(), |page| {
        let fault = |block: &page::Block| match &block.usage {
            Use::Unsaid => Some("this fence says neither how it is tested nor `untested: REASON`".to_owned()),
            Use::Session { .. } if !WALKS.contains(&page.path.as_str()) => Some("add this page to `walks!`".to_owned()),
            Use::Json => serde_json::from_str::<serde_json::Value>(&block.text).err().map(|it| it.to_string()),
            _ => None,
        };
        page.blocks.iter().filter_map(|block| Some((block.line, fault(block)?))).collect()
    });
}

#[test]
fn every_definition_passes_check() {
    assert_sound(&Page::all(), |page| definitions::mistakes(page, WALKS.contains(&page.path.as_str())));
}

#[test]
fn every_command_is_one_that_dayend_takes() {
    let parser = commands::Parser::new();
    assert_sound(&Page::all(), |page| parser.refusals(page));
}

#[test]
fn every_link_leads_somewhere() {
    assert_sound(&Page::all(), |page| {
        let is_broken = |link: &str| {
            let (file, anchor) = page.target_of(link);
            !file.exists() || anchor.is_some_and(|anchor| !Page::at(&file).anchors.contains(&anchor))
        };
        let broken = page.links.iter().filter(|(_, link)| is_broken(link));
        broken.map(|(line, link)| (*line, format!("{link} leads nowhere"))).collect()
    });
}

#[test]
fn the_index_lists_every_page() {
    let index = Page::read("README.md");
    let listed: Vec<_> = index.links.iter().map(|(_, link)| index.target_of(link).0).collect();
    assert_sound(&Page::all(), |page| {
        let is_listed = page.path == index.path || listed.contains(&page::root().join(&page.path));
        if is_listed { Vec::new() } else { vec![(1, "the README does not lead here".to_owned())] }
    });
}
