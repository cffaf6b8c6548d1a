use std::sync::Arc;

use dayend_pipeline::messages::{CrossReferences, Message, Prepared};
use dayend_pipeline::{Context, Observer, Tone};
use dayend_port::{Connect, Database};
use dayend_project::{Definition, Outlet, RouteRecords, Step};
use tempfile::TempDir;

/// A project folder with a database, `main`, and a job of one step.
pub struct Site {
    pub folder: TempDir,
    pub url: String,
    definition: Option<Definition>,
    connect: Connect,
}

/// Knows one key, `1`, in every map.
pub struct Known;

impl CrossReferences for Known {
    fn find(&mut self, map: &str, keys: &[&str]) -> dayend_record::Result<Vec<Option<String>>> {
        Ok(keys.iter().map(|key| (*key == "1").then(|| format!("{map}-A"))).collect())
    }
}

pub fn message(body: &str) -> Message<'_> {
    Message { id: "7", topic: "a.b", headers: r#"{"kind": "new"}"#, body: body.as_bytes(), ..Message::default() }
}

pub fn show(fate: &Prepared) -> String {
    match fate {
        Prepared::Ready(parcels) => {
            let each = parcels.iter().map(|it| format!("{}:{}", it.to, String::from_utf8_lossy(&it.body).trim_end()));
            each.collect::<Vec<_>>().join(" | ")
        }
        Prepared::Rejected(problem) => format!("rejected: {problem}"),
        other => format!("{other:?}"),
    }
}

struct Silent;

impl Observer for Silent {
    fn say(&self, _: Tone, _: &str) {}
}

impl Site {
    pub fn new() -> Site {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite:{}", folder.path().join("main.db").display());
        Site::on(folder, url)
    }

    pub fn on(folder: TempDir, url: String) -> Site {
        let connect: Connect = Arc::new(|url: &str| match url.starts_with("mysql") {
            true => dayend_mysql::connect(url),
            false => dayend_db::connect(url),
        });
        let site = Site { folder, url, definition: None, connect };
        site.file("dayend.yaml", &format!("connections: {{main: '{}'}}", site.url));
        site.file("main.db", "");
        site
    }

    pub fn file(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn database(&self) -> Box<dyn Database> {
        (self.connect)(&self.url).unwrap()
    }

    pub fn run(&self, statements: &str) {
        let mut database = self.database();
        statements.split(';').for_each(|sql| _ = database.execute(sql, &[]).unwrap());
    }

    /// The text in the first column of each row.
    pub fn texts(&self, query: &str) -> Vec<String> {
        self.database().query(query, &[]).unwrap().iter_mut().map(|row| row.take().unwrap()).collect()
    }

    /// `keys` are a step's, inside braces.
    pub fn define(&mut self, keys: &str) -> Step {
        self.definition = Definition::from_text("job", "job", "steps: {one: {shell: 'true'}}", self.folder.path()).0;
        let (document, found) = dayend_project::Document::parse("step", &format!("{{{keys}}}"));
        let (step, more) = document.unwrap_or_else(|| panic!("{keys}: {found:?}")).read::<Step>();
        assert!(more.is_empty(), "{keys}: {more:?}");
        step.unwrap()
    }

    /// The step's `write` stands for the route's `to`.
    pub fn route(&mut self, keys: &str) -> RouteRecords {
        let mut step = self.define(keys);
        let to = step.write.drain(..).map(|write| Outlet { write, ..Outlet::default() }).collect();
        RouteRecords { step, to, ..RouteRecords::default() }
    }

    pub fn context(&self) -> Context<'_> {
        let (definition, date) = (self.definition.as_ref().unwrap(), jiff::civil::date(2027, 1, 4));
        Context { step_name: "one", ..Context::unrecorded(definition, date, &self.connect, &Silent) }
    }
}
