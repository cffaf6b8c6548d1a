//! A route's definition, made ready to work.

use std::collections::BTreeMap;
use std::sync::Arc;

use dayend_pipeline::messages::{self, Probe};
use dayend_pipeline::{Context, Observer, Tone};
use dayend_port::{Connect, Stop};
use dayend_project::{Definition, Diagnostic, Route};
use dayend_record::{Fault, Result, Type, Value};
use dayend_rules::{Template, Variables};
use dayend_store::messages::{Delivery, Message};
use jiff::Timestamp;

use crate::marks::{Marks, Stage, receipt_of, stages_of};

/// What a route's rules and destinations are given in place of a run.
pub struct Setting<'s> {
    pub surroundings: &'s Definition,
    pub connect: &'s Connect,
    pub stop: Stop,
    pub log: &'s (dyn Fn(&str) + Sync),
    /// Tells this store's route from others of its name.
    pub stream: String,
}

impl Observer for Setting<'_> {
    fn say(&self, _: Tone, text: &str) {
        (self.log)(text);
    }
}

impl<'s> Setting<'s> {
    /// For work that tells nobody anything, and that nobody stops.
    pub fn quiet(surroundings: &'s Definition, connect: &'s Connect) -> Setting<'s> {
        Setting { surroundings, connect, stop: Stop::default(), log: &|_| {}, stream: String::new() }
    }

    pub fn context(&self) -> Result<Context<'_>> {
        let business_date = self.surroundings.settings.business_date(Timestamp::now())?;
        let mut variables = Variables::default();
        variables.set("business_date", Type::Date, Value::Date(business_date));
        Ok(Context {
            variables,
            label: format!("route {}", self.surroundings.name),
            token: self.stream.clone(),
            stop: self.stop.clone(),
            ..Context::unrecorded(self.surroundings, business_date, self.connect, self)
        })
    }
}

pub struct Bound<'c> {
    pub route: &'c Route,
    pub context: &'c Context<'c>,
    pub records: messages::Route<'c>,
    pub chooses: Option<Probe<'c>>,
    /// By destination: what to remember of its reply.
    pub remembers: BTreeMap<usize, Probe<'c>>,
    /// In the order of `to`.
    pub stages: Vec<Stage>,
    pub marks: Marks,
}

impl<'c> Bound<'c> {
    /// It opens no connection.
    pub fn new(route: &'c Route, context: &'c Context<'c>) -> Result<Bound<'c>, Vec<Fault>> {
        let mut faults = Vec::new();
        let mut kept = |probe: Result<Probe<'c>>, keys: &[&str]| probe.map_err(|it| faults.push(it.under(keys))).ok();
        let read = route.records.step.read.as_ref();
        let chooses =
            route.from.when.as_ref().and_then(|it| kept(Probe::condition(it, read, context), &["from", "when"]));
        let remembers = route.to.iter().enumerate().filter_map(|(index, to)| {
            let probe = Probe::value(&to.remember.as_ref()?.value, None, context);
            Some((index, kept(probe, &["to", &index.to_string(), "remember", "value"])?))
        });
        let remembers = remembers.collect();
        match messages::Route::new(&route.records, context) {
            Ok(records) if faults.is_empty() => {
                let stages = stages_of(route, &records.databases());
                Ok(Bound { route, context, marks: Marks::of(route, &stages), stages, records, chooses, remembers })
            }
            bound => Err(faults
                .into_iter()
                .chain(bound.err().into_iter().flatten())
                .map(|it| in_own_keys(route, it))
                .collect()),
        }
    }

    pub fn open(route: &'c Route, context: &'c Context<'c>) -> Result<Bound<'c>> {
        Bound::new(route, context).map_err(|mut faults| faults.swap_remove(0))
    }

    /// Whether every destination has it, so that its rules have nothing left to decide.
    pub fn is_through(&self, delivery: &Delivery) -> bool {
        (0..self.route.to.len()).all(|to| self.marks.has(delivery, to))
    }

    /// Adds to each delivery's `done` the databases that have its receipt.
    pub fn find_receipts(&mut self, deliveries: &mut [&mut Delivery]) -> Result<()> {
        for stage in &self.stages {
            let Some(database) = stage.database.filter(|_| !deliveries.is_empty()) else { continue };
            let ids: Vec<String> = deliveries.iter().map(|delivery| self.marks.receipt(delivery, stage)).collect();
            let found = self.records.received(database, &ids.iter().map(String::as_str).collect::<Vec<_>>())?;
            for (delivery, _) in deliveries.iter_mut().zip(found).filter(|(_, has_receipt)| *has_receipt) {
                stage.destinations.iter().for_each(|to| self.marks.add(delivery, *to));
            }
        }
        Ok(())
    }
}

/// An outlet's `values` and `templates` have other names in the file.
fn in_own_keys(route: &Route, mut fault: Fault) -> Fault {
    if let [to, index, list, place] = &fault.keys[..]
        && let (Some(destination), Ok(place)) =
            (index.parse().ok().and_then(|it: usize| route.to.get(it)), place.parse())
        && to == "to"
        && let Some(keys) = destination.keys_of(list, place)
    {
        fault.keys.splice(2.., keys);
    }
    fault
}

/// Every mistake that shows without a connection.
pub fn check(route: &Route) -> Vec<Diagnostic> {
    let connect: Connect = Arc::new(|_| Err(Fault::failed("a check opens no connection")));
    let setting = Setting::quiet(&route.surroundings, &connect);
    let Ok(context) = setting.context() else { return Vec::new() };
    let mut faults = Bound::new(route, &context).err().unwrap_or_default();
    if let Some(options) = &route.from.capture {
        let known = route.surroundings.settings.connection(&options.db).err().filter(|_| !options.db.contains("${"));
        let found = dayend_capture::Capture::new(&route.name, options).err().into_iter();
        faults.extend(found.chain(known.map(|it| it.under(&["db"]))).map(|it| it.under(&["from", "capture"])));
    }
    for (mut keys, text) in route.adapter_texts() {
        if let Err(fault) = Template::compile(&text, &context.variables) {
            keys.extend(fault.keys.clone());
            faults.push(Fault { keys, ..fault });
        }
    }
    faults.iter().map(|fault| route.place(fault)).collect()
}

/// Fills in an adapter's `${...}`.
pub fn fill(texts: Vec<dayend_http::Text>, context: &Context) -> Result<()> {
    texts.into_iter().try_for_each(|(keys, text)| {
        let filled =
            if keys == ["url"] { context.render_url(text, &dayend_http::escape_for_url) } else { context.render(text) };
        filled.map(|filled| *text = filled).map_err(|fault| fault.context(keys.join(".")))
    })
}

/// The texts that the rules' view of a message borrows.
pub struct Texts {
    receipt: String,
    headers: String,
}

impl Texts {
    pub fn of(delivery: &Delivery) -> Texts {
        Texts::with_receipt(delivery, receipt_of(delivery))
    }

    pub fn with_receipt(delivery: &Delivery, receipt: String) -> Texts {
        Texts { receipt, ..Texts::of_message(&delivery.message) }
    }

    pub fn of_message(message: &Message) -> Texts {
        let headers = Some(&message.content.headers).filter(|headers| !headers.is_empty());
        Texts {
            receipt: String::new(),
            headers: headers.and_then(|it| serde_json::to_string(it).ok()).unwrap_or_default(),
        }
    }

    pub fn view<'m>(&'m self, message: &'m Message, key: Option<&'m str>) -> messages::Message<'m> {
        let content = &message.content;
        messages::Message {
            id: &self.receipt,
            key,
            sender: Some(&content.sender),
            topic: &content.topic,
            headers: &self.headers,
            body: &content.body,
            is_part: content.details.is_part,
        }
    }
}
