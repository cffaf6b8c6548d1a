//! Where a route's messages come from, and where they go.

use dayend_messaging::{AmqpDestination, AmqpSource, HttpDestination, JmsDestination, JmsSource, SoapDestination, Tls};
use dayend_port::{Mode, TopicPattern, check_topic, url};
use dayend_record::Fault;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::format_table::formats;
use crate::{Outlet, Write, refusal};

/// A route's `from`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Source {
    /// Alone, the topics to subscribe to. Beside `jms` or `amqp`, the topic that their messages are given.
    pub topic: Option<TopicPattern>,
    /// The changes to a table.
    pub capture: Option<dayend_capture::Options>,
    /// A JMS queue or topic, over AMQP 1.0.
    pub jms: Option<JmsSource>,
    /// A RabbitMQ queue.
    pub amqp: Option<AmqpSource>,
    /// Another Dayend's topics.
    pub dayend: Option<Federation>,
    /// An expression. Only messages for which it holds are taken.
    pub when: Option<String>,
}

/// Another Dayend's topics.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Federation {
    /// Of the other server.
    pub url: String,
    /// As `${env.NAME}`.
    pub token: String,
    /// A pattern for the topics to take.
    pub topic: TopicPattern,
    /// The name under which the other keeps our messages.
    pub subscription: Option<String>,
    pub tls: Option<Tls>,
    /// Allows an `http://` URL off loopback, although the token then crosses the network in the clear.
    #[serde(default)]
    pub plain_http: bool,
}

formats! { message
    /// One entry of a route's `to`.
    #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields, default)]
    pub struct Destination {
        /// An expression. This destination takes the messages for which it holds.
        when: Option<String>,
        /// Only these record types.
        records: Vec<String>,
        /// A list, to write one row for each of its items.
        explode: Option<String>,
        /// Fields to add or replace for this destination alone, each with its expression.
        map: IndexMap<String, String>,
        /// The fields to write, in this order.
        columns: Option<Vec<String>>,
        /// An upsert's columns, or else one expression: the key of the message that is sent.
        key: Vec<String>,
        /// Added to the message's own.
        pub headers: IndexMap<String, String>,
        /// A cross-reference to record from the reply.
        pub remember: Option<Remember>,

        /// A connection's name, or a URL.
        db: Option<String>,
        /// Fields meet its columns by name.
        table: Option<String>,
        /// Statements to run for each record, in place of a table.
        sql: Vec<String>,
        /// Lets a message count as delivered when its statements, all of them updates, match no row.
        allow_unmatched: bool,
        /// How rows meet those that the table has. The default is `append`. With `replace`, a `file` takes the place
        /// of another of its name.
        mode: Option<Mode>,
        /// A file for each message, or a folder if it ends with a slash.
        file: Option<String>,
        /// A topic to publish on.
        topic: Option<String>,
        /// A job to run for each message.
        job: Option<String>,
        /// The job's parameters.
        pub params: IndexMap<String, String>,
        /// A JMS queue or topic, over AMQP 1.0.
        jms: Option<JmsDestination>,
        /// A RabbitMQ queue or exchange.
        amqp: Option<AmqpDestination>,
        /// A web service.
        http: Option<HttpDestination>,
        /// What follows an `http` destination's URL, a level each.
        pub path: Vec<String>,
        /// A SOAP service.
        soap: Option<SoapDestination>,
        /// Answers whoever sent a message from `jms` or `amqp`.
        reply: bool,
    }
}

/// A cross-reference to record from a destination's reply.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    /// The cross-reference's name.
    pub map: String,
    /// An expression on the message.
    pub key: String,
    /// An expression on the reply.
    pub value: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Sink<'d> {
    Database(&'d str),
    File(&'d str),
    Topic,
    Job(&'d str),
    Jms(&'d JmsDestination),
    Amqp(&'d AmqpDestination),
    Http(&'d HttpDestination),
    Soap(&'d SoapDestination),
    /// Whoever sent the message, at its reply-to address.
    Reply,
}

fn under(key: &str, faults: Vec<Fault>) -> Vec<Fault> {
    faults.into_iter().map(|fault| fault.under(&[key])).collect()
}

impl Federation {
    /// Of a URL that is filled in.
    pub fn check_url(&self) -> Result<(), Fault> {
        let url = dayend_http::parse_url(&self.url)?;
        if url.scheme() == "https" || dayend_http::is_loopback(&url) || self.plain_http {
            return Ok(());
        }
        let hint = "write https://, or add `plain_http: true` if that network is safe";
        Err(refusal(&["url"], "the token would cross the network in the clear", hint))
    }

    pub fn texts_mut(&mut self) -> Vec<dayend_http::Text<'_>> {
        let own = [
            ("url", Some(&mut self.url)),
            ("token", Some(&mut self.token)),
            ("subscription", self.subscription.as_mut()),
        ];
        own.into_iter().filter_map(|(key, text)| Some((vec![key.to_owned()], text?))).collect()
    }
}

impl Source {
    pub fn is_outside(&self) -> bool {
        self.capture.is_some() || self.dayend.is_some() || self.takes_replies()
    }

    pub fn takes_replies(&self) -> bool {
        self.jms.is_some() || self.amqp.is_some()
    }

    pub(crate) fn check(&self) -> Vec<Fault> {
        let is_subscribed = self.topic.is_some() && !self.takes_replies();
        let given =
            [is_subscribed, self.capture.is_some(), self.jms.is_some(), self.amqp.is_some(), self.dayend.is_some()];
        let mut faults = Vec::new();
        if given.into_iter().filter(|is_given| *is_given).count() != 1 {
            faults.push(refusal(&[], "a route has one source", "give one of topic, capture, jms, amqp and dayend"));
        }
        let named = self.topic.iter().filter(|_| self.takes_replies()).map(|it| (&["topic"][..], it.as_str()));
        let captured = self.capture.iter().flat_map(|it| it.topic.as_deref()).map(|it| (&["capture", "topic"][..], it));
        for (keys, topic) in named.chain(captured) {
            faults.extend(check_topic(topic).err().map(|reason| Fault::definition(reason).under(keys)));
        }
        faults.extend(self.jms.iter().flat_map(|it| under("jms", it.check())));
        faults.extend(self.amqp.iter().flat_map(|it| under("amqp", it.check())));
        faults
    }
}

impl Destination {
    /// Publishes a message as it came.
    pub(crate) fn own_topic() -> Destination {
        Destination { topic: Some("${message.topic}".to_owned()), ..Destination::default() }
    }

    /// The name is taken as it is, not as a template.
    pub(crate) fn of_job(name: &str) -> Destination {
        Destination { job: Some(name.replace("${", "$${")), ..Destination::default() }
    }

    fn sinks(&self) -> impl Iterator<Item = Sink<'_>> {
        let given = [
            self.db.as_deref().map(Sink::Database),
            self.file.as_deref().map(Sink::File),
            self.topic.as_ref().map(|_| Sink::Topic),
            self.job.as_deref().map(Sink::Job),
            self.jms.as_ref().map(Sink::Jms),
            self.amqp.as_ref().map(Sink::Amqp),
            self.http.as_ref().map(Sink::Http),
            self.soap.as_ref().map(Sink::Soap),
            self.reply.then_some(Sink::Reply),
        ];
        given.into_iter().flatten()
    }

    /// Of a destination that has passed its check.
    pub fn sink(&self) -> Sink<'_> {
        self.sinks().next().unwrap_or(Sink::Reply)
    }

    /// Whether what it sends has another key than the message.
    pub fn has_own_key(&self) -> bool {
        self.db.is_none() && !self.key.is_empty()
    }

    /// Whether its file may take the place of one with other content. In a folder, a name is one message's alone.
    pub fn replaces_files(&self) -> bool {
        self.file.as_ref().is_some_and(|name| name.ends_with('/') || self.mode == Some(Mode::Replace))
    }

    /// Where it is, as written. This stays the same when what is sent there changes, or how.
    pub fn place(&self) -> String {
        let Destination { table, sql, path, mut jms, mut amqp, mut http, mut soap, .. } = self.clone();
        let method = http.as_ref().and_then(|it| Some(it.method?.name()));
        let mut texts = Vec::new();
        texts.extend(jms.iter_mut().flat_map(|it| it.texts_mut()));
        texts.extend(amqp.iter_mut().flat_map(|it| it.texts_mut()));
        texts.extend(http.iter_mut().flat_map(|it| it.texts_mut()));
        texts.extend(soap.iter_mut().flat_map(|it| it.texts_mut()));
        texts.retain(|(keys, _)| matches!(&*keys[0], "url" | "queue" | "topic" | "exchange" | "routing_key"));
        serde_json::json!([self.label(), table, sql, path, method, texts]).to_string()
    }

    /// For people. It holds no secret.
    pub fn label(&self) -> String {
        let either = |one: &Option<String>, other: &Option<String>| one.clone().or(other.clone()).unwrap_or_default();
        // A webhook's secret is in its path.
        let server = |address: &str| url::without_passwords(address).split('/').take(3).collect::<Vec<_>>().join("/");
        match self.sink() {
            Sink::Database(db) => format!("db {}", url::without_passwords(db)),
            Sink::File(file) => format!("file {file}"),
            Sink::Topic => format!("topic {}", either(&self.topic, &None)),
            Sink::Job(job) => format!("job {job}"),
            Sink::Jms(jms) => format!("jms {}", either(&jms.queue, &jms.topic)),
            Sink::Amqp(amqp) => format!("amqp {}", either(&amqp.queue, &amqp.exchange)),
            Sink::Http(http) => format!("http {}", server(&http.url)),
            Sink::Soap(soap) => format!("soap {}", soap.action.clone().unwrap_or_else(|| server(&soap.url))),
            Sink::Reply => "reply".to_owned(),
        }
    }

    /// Its `values` are its own key and then that of `remember`, where it has them. Its `templates` are its topic or
    /// job, then its headers, its parameters and its path.
    pub(crate) fn outlet(&self) -> Outlet {
        let Destination { when, records, explode, map, columns, key, db, table, sql, mode, file, .. } = self.clone();
        let (key, mut values) = if db.is_some() { (key, Vec::new()) } else { (Vec::new(), key) };
        values.extend(self.remember.iter().map(|it| it.key.clone()));
        let templates = self.topic.iter().chain(&self.job).chain(self.headers.values()).chain(self.params.values());
        let (mode, allow_unmatched) = (mode.filter(|_| file.is_none()), self.allow_unmatched);
        let places = Write { db, table, sql, allow_unmatched, mode, key, file, ..Write::default() };
        let write = Write { when, records, explode, map, columns, ..places }.with_formats_of(self);
        Outlet { write, values, templates: templates.chain(&self.path).cloned().collect() }
    }

    /// The keys in the file of an entry of its outlet's `values` or `templates`.
    pub fn keys_of(&self, list: &str, place: usize) -> Option<Vec<String>> {
        let named = |key: &'static str, names: &IndexMap<String, String>| {
            names.keys().map(|name| vec![key.to_owned(), name.clone()]).collect::<Vec<_>>()
        };
        let given = |is_given: bool, key: &str| is_given.then(|| vec![key.to_owned()]).into_iter().collect::<Vec<_>>();
        let all = match list {
            "values" => [given(self.has_own_key(), "key"), given(true, "remember")].concat(),
            "templates" => {
                let place = [given(self.topic.is_some(), "topic"), given(self.job.is_some(), "job")].concat();
                [
                    place,
                    named("headers", &self.headers),
                    named("params", &self.params),
                    vec![vec!["path".to_owned()]; self.path.len()],
                ]
                .concat()
            }
            _ => Vec::new(),
        };
        all.into_iter().nth(place)
    }

    pub(crate) fn check(&self, source: &Source) -> Vec<Fault> {
        let sink = self.sink();
        if self.sinks().count() != 1 {
            let hint = "give one of db, file, topic, job, jms, amqp, http, soap and reply; `to` takes a list";
            return vec![refusal(&[], "a destination names one place", hint)];
        }
        let is_sent = !matches!(sink, Sink::Database(_) | Sink::File(_) | Sink::Job(_));
        let answers =
            matches!(sink, Sink::Http(_) | Sink::Soap(_)) || self.jms.iter().any(|it| it.wait_for_reply.is_some());
        let is_table = self.table.is_some() || !self.sql.is_empty() || self.mode.is_some() && self.file.is_none();
        let rules = [
            (is_table && self.db.is_none(), "table", "`table`, `sql` and `mode` need a `db`"),
            (
                self.file.is_some() && self.mode.is_some_and(|mode| mode != Mode::Replace),
                "mode",
                "the only `mode` of a file is `replace`",
            ),
            (
                self.has_own_key() && (self.key.len() > 1 || !is_sent),
                "key",
                "`key` is an upsert's columns, or one expression for a message that is sent",
            ),
            (!self.headers.is_empty() && !is_sent, "headers", "only a message that is sent has headers"),
            (!self.params.is_empty() && self.job.is_none(), "params", "`params` needs a `job`"),
            (
                self.remember.is_some() && !answers,
                "remember",
                "`remember` needs a reply: from http, soap, or jms with `wait_for_reply`",
            ),
            (!self.path.is_empty() && self.http.is_none(), "path", "`path` needs `http`"),
            (self.reply && !source.takes_replies(), "reply", "only a message from jms or amqp can be answered"),
        ];
        let mut faults: Vec<Fault> = rules
            .into_iter()
            .filter(|rule| rule.0)
            .map(|(_, key, says)| Fault::definition(says).under(&[key]))
            .collect();
        let fixed_topic = self.topic.iter().filter(|topic| !topic.contains("${"));
        faults.extend(fixed_topic.filter_map(|it| Some(Fault::definition(check_topic(it).err()?).under(&["topic"]))));
        faults.extend(match sink {
            Sink::Jms(it) => under("jms", it.check()),
            Sink::Amqp(it) => under("amqp", it.check()),
            Sink::Http(it) => under("http", it.check()),
            Sink::Soap(it) => under("soap", it.check()),
            _ => Vec::new(),
        });
        faults
    }
}
