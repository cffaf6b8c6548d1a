//! Takes records through a report's groups.

use std::io::Write;
use std::sync::Arc;

use dayend_port::{Encoder, FileRecords, FileShape, FileWriter};
use dayend_record::{Arena, Fault, Leaf, Problem, Result, Value, names};

use crate::WriteOptions;
use crate::compile::Block;
use crate::groups::Breaks;
use crate::pages::Pages;
use crate::template::{Scene, Template};
use crate::totals::Totals;

pub struct Report {
    options: WriteOptions,
    groups: Vec<Leaf>,
    template: Arc<Template>,
}

impl Report {
    pub fn new(options: &WriteOptions, text: &str, shape: &FileShape) -> Result<Report> {
        let groups =
            find_groups(&options.group_by, &shape.body.leaves()).map_err(|fault| fault.under(&["group_by"]))?;
        let template =
            Template::new(&options.template, text, shape, &groups).map_err(|fault| fault.under(&["template"]))?;
        Ok(Report { options: options.clone(), groups, template: Arc::new(template) })
    }

    fn totals(&self) -> Totals<'_> {
        Totals::new(&self.template.uses.totals)
    }
}

fn find_groups(wanted: &[String], leaves: &[Leaf]) -> Result<Vec<Leaf>> {
    let (known, mut groups) = (leaves.iter().map(|leaf| leaf.name.as_str()), Vec::new());
    for name in wanted {
        let unknown = || Fault::of_unknown_field(name).hint(names::suggest(name, "fields", known.clone()));
        let leaf = &leaves[names::find(name, known.clone()).ok_or_else(unknown)?];
        if groups.contains(leaf) {
            return Err(Fault::definition(format!("`{name}` is listed twice")));
        } else if ["page", "report"].contains(&&*names::fold(name)) {
            let message = format!("a group's blocks cannot be told from the {name}'s own");
            return Err(Fault::definition(message).hint("give the field another name in `map`"));
        }
        groups.push(leaf.clone());
    }
    Ok(groups)
}

impl FileWriter for Report {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(FitCheck(self.template.clone()))
    }

    fn appendable(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        None
    }

    fn write_file(&self, mut records: FileRecords<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
        let template = &*self.template;
        let mut scene = template.scene(records.header, records.trailer);
        let (mut breaks, mut report, mut open) = (Breaks::new(&self.groups), self.totals(), Vec::new());
        let mut pages = Pages::new(template, &self.options, out);
        records.each_row(|values, _| {
            close_groups(&mut open, breaks.advance(values, report.count + 1)?, &mut scene, &mut pages)?;
            scene.show(template, values, report.count + 1);
            if report.count == 0 {
                pages.start(&scene)?;
            }
            for depth in open.len()..self.groups.len() {
                pages.add(Block::GroupHeader(depth), &scene)?;
                open.push(self.totals());
            }
            open.iter_mut().chain([&mut report]).try_for_each(|totals| totals.add(values))?;
            scene.report = report.to_item();
            scene.group = open.last().map(Totals::to_item).unwrap_or_default();
            pages.add(Block::Detail, &scene)
        })?;
        if report.count == 0 {
            pages.start(&scene)?;
        }
        close_groups(&mut open, 0, &mut scene, &mut pages)?;
        pages.add(Block::ReportFooter, &scene)?;
        pages.finish(&scene)
    }
}

/// The scene still shows the groups' last record.
fn close_groups(open: &mut Vec<Totals>, kept: usize, scene: &mut Scene, pages: &mut Pages) -> Result<()> {
    for (index, totals) in open.drain(kept.min(open.len())..).enumerate().rev() {
        scene.group = totals.to_item();
        pages.add(Block::GroupFooter(kept + index), scene)?;
    }
    Ok(())
}

/// Tries each record's detail, as if it were the only record, so that a value that does not fit is a reject.
struct FitCheck(Arc<Template>);

impl Encoder for FitCheck {
    fn encode<'a>(&mut self, values: &[Value<'a>], _: &'a Arena, _: &mut Vec<u8>) -> Result<(), Problem> {
        let template = &self.0;
        let (mut scene, mut totals) = (template.scene(None, None), Totals::new(&template.uses.totals));
        totals.add(values).map_err(|fault| Problem::in_record(fault.message))?;
        scene.show(template, values, 1);
        (scene.report, scene.group) = (totals.to_item(), totals.to_item());
        template.render(Block::Detail, &scene, 1).map(drop).map_err(Problem::in_record)
    }
}
