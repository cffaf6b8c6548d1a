use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dayend_broker::{Broker, Definitions, Host, Mender};
use dayend_port::{Connect, Stop};
use dayend_project::{Project, Route};
use dayend_record::{Fault, Result};
use dayend_store::messages::{Content, Listed, MessageFilter, MessageState, Posting, Submit, Target};
use tempfile::TempDir;

/// A project with no jobs.
struct Jobless;

impl Host for Jobless {
    fn log(&self, route: &str, text: &str) {
        eprintln!("{route}: {text}");
    }

    fn params_of(&self, job: &str) -> Result<Vec<String>> {
        Err(Fault::definition(format!("there is no job `{job}`")))
    }

    fn plan_run(&self, job: &str, _: &[(String, String)], _: &str, _: Option<&str>, _: &str) -> Result<Submit> {
        Err(Fault::definition(format!("there is no job `{job}`")))
    }

    fn run_result(&self, run: i64) -> Result<Option<(i64, Vec<u8>)>> {
        Err(Fault::definition(format!("there is no run {run}")))
    }
}

pub fn connect() -> Connect {
    Arc::new(dayend_db::connect)
}

/// A project whose connection `cms` has these tables, with routes by name.
pub struct Site {
    pub folder: TempDir,
    pub broker: Broker,
    pub definitions: Definitions,
}

struct Stopping(Stop);

impl Drop for Stopping {
    fn drop(&mut self) {
        self.0.request();
    }
}

impl Site {
    pub fn new(tables: &[&str], routes: &[(&str, &str)]) -> Site {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::write(
            path("dayend.yaml"),
            "connections: {cms: 'sqlite:cms.db', other: 'sqlite:other.db', renamed: 'sqlite:cms.db'}",
        )
        .unwrap();
        fs::write(path("cms.db"), "").unwrap();
        let broker = Broker::open(&format!("sqlite:{}", path("store.db").display()), connect()).unwrap();
        let mut site = Site { folder, broker, definitions: Definitions::default() };
        site.define(routes);
        tables.iter().for_each(|sql| site.execute("cms", sql));
        site
    }

    /// Adds these routes, or changes them.
    pub fn define(&mut self, routes: &[(&str, &str)]) {
        let path = |name: &str| self.folder.path().join(name);
        for (name, text) in routes {
            fs::write(path(name), text).unwrap();
            let (route, mistakes) = Route::open(&Project { folder: path("") }.surroundings().0, &path(name));
            assert!(mistakes.is_empty(), "{mistakes:?}");
            assert_eq!(dayend_broker::check(route.as_ref().unwrap()), []);
            self.definitions.routes.insert(name.to_string(), Arc::new(route.unwrap()));
        }
        self.broker.define(self.definitions.clone(), &Jobless).unwrap();
    }

    pub fn run(&self) {
        self.serving(|| self.settle());
    }

    pub fn serving(&self, test: impl FnOnce()) {
        let stop = Stop::default();
        std::thread::scope(|scope| {
            let _stopping = Stopping(stop.clone());
            scope.spawn(|| self.broker.serve(&Jobless, &stop));
            test();
        });
    }

    fn database(&self, name: &str) -> Box<dyn dayend_port::Database> {
        dayend_db::connect(&format!("sqlite:{}/{name}.db", self.folder.path().display())).unwrap()
    }

    pub fn execute(&self, database: &str, sql: &str) {
        self.database(database).execute(sql, &[]).unwrap();
    }

    /// An expression over a table's rows, in the order that they were written.
    pub fn rows(&self, database: &str, value: &str, table: &str) -> String {
        let select = format!("select coalesce(group_concat({value}, ' ' order by rowid), '') from {table}");
        self.database(database).query_one(&select, &[]).unwrap().take().unwrap()
    }

    /// The texts of a folder's files, sorted.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path().join(folder)).into_iter().flatten();
        let mut texts: Vec<String> = entries.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
        texts.sort();
        texts
    }

    pub fn publish(&self, topic: &str, bodies: &[&str]) {
        let posting = |body: &&str| Posting { content: content(topic, body), ..Posting::default() };
        self.broker.publish(bodies.iter().map(posting).collect()).unwrap().unwrap();
    }

    pub fn listed(&self, state: MessageState) -> Vec<Listed> {
        self.broker
            .store()
            .list_messages(&MessageFilter { state: Some(state), limit: 100, ..Default::default() })
            .unwrap()
    }

    pub fn ids(&self, state: MessageState) -> Vec<i64> {
        self.listed(state).iter().map(|it| it.id).collect()
    }

    /// Until nothing more will happen by itself.
    pub fn settle(&self) {
        until(|| self.listed(MessageState::Pending).is_empty());
    }

    pub fn mender<'s>(&'s self, route: &'s str) -> Mender<'s> {
        let defined = Some(&*self.definitions.routes[route]);
        Mender { broker: &self.broker, route: defined, subscription: route, actor: "ann", note: None }
    }

    pub fn mend(&self, route: &str, id: i64, body: &str) {
        assert_eq!(self.mender(route).edit(&[id], false, &|_| Some(body.into())).unwrap(), (vec![id], vec![]));
        self.resume(route, id);
    }

    pub fn resume(&self, route: &str, id: i64) {
        let target = Target { subscription: Some(route), ids: &[id], actor: "ann", note: None };
        assert_eq!(self.broker.store().resume_messages(&target).unwrap(), [id]);
    }
}

pub fn content(topic: &str, body: &str) -> Content {
    Content { topic: topic.into(), sender: "test".into(), body: body.into(), ..Content::default() }
}

#[track_caller]
pub fn until(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came to pass");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A web service that answers by a request's path and body, and quotes the path.
pub struct Service {
    pub url: String,
    taken: Arc<Mutex<Vec<String>>>,
}

impl Service {
    pub fn start(status_of: impl Fn(&str, &str) -> u16 + Send + 'static) -> Service {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service = Service { url: format!("http://{}", listener.local_addr().unwrap()), taken: Arc::default() };
        let taken = service.taken.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                let head: Vec<String> =
                    stream.by_ref().lines().map_while(|line| line.ok()).take_while(|line| !line.is_empty()).collect();
                let length =
                    head.iter().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                let mut body = String::new();
                let (Some(length), Some(first)) = (length, head.first()) else { continue };
                if stream.by_ref().take(length).read_to_string(&mut body).is_ok() {
                    let path = first.split(' ').nth(1).unwrap();
                    let status = status_of(path, &body);
                    taken.lock().unwrap().extend((status == 200).then(|| path.to_owned()));
                    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", path.len());
                    let _ = write!(stream.get_mut(), "{head}\r\n\r\n{path}");
                }
            }
        });
        service
    }

    /// The paths of the requests that it has taken.
    pub fn taken(&self) -> String {
        self.taken.lock().unwrap().join(" ")
    }
}
