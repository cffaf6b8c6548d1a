//! A template, bound to its fields and ready to render block by block.

use dayend_port::FileShape;
use dayend_record::{Fault, Leaf, Result, Value, value_at};
use minijinja::value::Value as Item;
use minijinja::{AutoEscape, Environment, Error, UndefinedBehavior, context};

use crate::compile::{self, Block, Record, Uses};
use crate::filters;
use crate::totals::Totals;
use crate::values::to_item;

/// What a block can see. Each item is a list of just the values that the template uses.
pub struct Scene {
    /// The record's, from 1; 0 where there is none.
    pub number: i64,
    body: Item,
    header: Item,
    trailer: Item,
    pub report: Item,
    pub group: Item,
}

impl Scene {
    pub fn show(&mut self, template: &Template, values: &[Value], number: i64) {
        (self.number, self.body) = (number, template.pick(Record::Body, Some(values)));
    }
}

pub struct Template {
    path: String,
    /// It holds each block as a template of its own, under the block's name.
    environment: Environment<'static>,
    blocks: Vec<(Block, String)>,
    pub uses: Uses,
}

impl Template {
    pub fn new(path: &str, text: &str, shape: &FileShape, groups: &[Leaf]) -> Result<Template> {
        let compiled = compile::compile(text, shape, groups).map_err(|fault| fault_in(path, fault))?;
        let mut environment = Environment::empty();
        let extension = path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        let is_markup = matches!(extension.as_deref(), Some("html" | "htm" | "xml"));
        environment.set_auto_escape_callback(move |_| if is_markup { AutoEscape::Html } else { AutoEscape::None });
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_global("_constants", compiled.constants);
        filters::install(&mut environment);
        let mut template = Template { path: path.into(), environment, blocks: Vec::new(), uses: compiled.uses };
        for (block, name, code) in compiled.blocks {
            let added = template.environment.add_template_owned(name.clone(), code);
            added.map_err(|error| Fault::definition(template.explain(&error)))?;
            template.blocks.push((block, name));
        }
        template.try_blocks()?;
        Ok(template)
    }

    /// A trial with null fields shows filters whose arguments are wrong. Other errors may be the nulls' doing.
    fn try_blocks(&self) -> Result<()> {
        use minijinja::ErrorKind::{MissingArgument, TooManyArguments};
        let scene = self.scene(None, None);
        self.blocks.iter().try_for_each(|(_, name)| match self.run(name, &scene, 1) {
            Err(error) if matches!(error.kind(), MissingArgument | TooManyArguments) => {
                Err(Fault::definition(self.explain(&error)))
            }
            _ => Ok(()),
        })
    }

    /// Before the first record.
    pub fn scene(&self, header: Option<&[Value]>, trailer: Option<&[Value]>) -> Scene {
        let nothing = Totals::new(&self.uses.totals).to_item();
        Scene {
            number: 0,
            body: self.pick(Record::Body, None),
            header: self.pick(Record::Header, header),
            trailer: self.pick(Record::Trailer, trailer),
            report: nothing.clone(),
            group: nothing,
        }
    }

    fn pick(&self, record: Record, values: Option<&[Value]>) -> Item {
        let item = |leaf: &Leaf| to_item(values.map_or(Value::Null, |values| value_at(values, &leaf.path)), &leaf.ty);
        Vec::from_iter(self.uses.fields[record as usize].iter().map(item)).into()
    }

    /// Empty if the template has no such block.
    pub fn render(&self, block: Block, scene: &Scene, page: u64) -> Result<String, String> {
        let Some((_, name)) = self.blocks.iter().find(|(known, _)| *known == block) else { return Ok(String::new()) };
        self.run(name, scene, page).map_err(|error| self.explain(&error))
    }

    fn run(&self, name: &str, scene: &Scene, page: u64) -> Result<String, Error> {
        self.environment.get_template(name)?.render(context! {
            _body => scene.body.clone(),
            _header => scene.header.clone(),
            _trailer => scene.trailer.clone(),
            _report => scene.report.clone(),
            _group => scene.group.clone(),
            _page => page,
        })
    }

    fn explain(&self, error: &Error) -> String {
        fault_in(&self.path, compile::fault_of(error)).message
    }
}

fn fault_in(path: &str, fault: Fault) -> Fault {
    Fault { message: format!("{path}, {}", fault.message), ..fault }
}
