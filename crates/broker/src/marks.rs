//! The record of which destinations have a message. It must stay true when the route's `to` is edited.
//!
//! A mark is the destination's id, its stage's id, the ids of all that the route had then, and a label, between tabs.

use dayend_pipeline::messages::Parcel;
use dayend_project::{Route, Sink};
use dayend_store::messages::{Delivery, label_in};

const ID_LENGTH: usize = 12;

/// A place that can refuse a message or be down. Topics and jobs cannot: they commit with the message's end.
pub struct Stage {
    /// Unique in its route.
    pub label: String,
    /// Its entries in `to`. A database's commit together.
    pub destinations: Vec<usize>,
    /// Which of the route's databases it is.
    pub database: Option<usize>,
}

pub fn stages_of(route: &Route, databases: &[Vec<usize>]) -> Vec<Stage> {
    let mut stages: Vec<Stage> = Vec::new();
    for (index, to) in route.to.iter().enumerate() {
        let database = databases.iter().position(|members| members.contains(&index));
        let destinations = database.map_or(vec![index], |database| databases[database].clone());
        if destinations[0] == index && !matches!(to.sink(), Sink::Topic | Sink::Job(_)) {
            let alike = stages.iter().filter(|stage| route.to[stage.destinations[0]].label() == to.label()).count();
            let label = if alike == 0 { to.label() } else { format!("{} ({})", to.label(), alike + 1) };
            stages.push(Stage { label, destinations, database });
        }
    }
    stages
}

/// An id and a mark for each entry of `to`. They are stored, so every version must give the same.
pub struct Marks {
    ids: Vec<String>,
    marks: Vec<String>,
}

/// The same for every try of one delivery, and for nothing else.
pub fn stable_id(parts: &[&str]) -> String {
    blake3::hash(parts.join("\n").as_bytes()).to_hex()[..32].to_owned()
}

pub fn receipt_of(delivery: &Delivery) -> String {
    format!("{}.{}", delivery.message.stamp(), delivery.round)
}

fn short_id(parts: &[&str]) -> String {
    stable_id(parts)[..ID_LENGTH].to_owned()
}

fn part(mark: &str, index: usize) -> &str {
    mark.split('\t').nth(index).unwrap_or_default()
}

impl Marks {
    pub fn of(route: &Route, stages: &[Stage]) -> Marks {
        let places: Vec<String> = route.to.iter().map(|to| to.place()).collect();
        let wholes: Vec<String> = (0..places.len()).map(|to| route.gist_of_destination(to)).collect();
        // Only entries for one place are told apart by the rest, and only true twins by their order.
        let id = |index: usize| match places.iter().filter(|place| **place == places[index]).count() {
            1 => short_id(&[&places[index]]),
            _ => {
                let twins = wholes[..index].iter().filter(|whole| **whole == wholes[index]).count();
                short_id(&[&wholes[index], &twins.to_string()])
            }
        };
        let ids: Vec<String> = (0..places.len()).map(id).collect();
        let mut marks = vec![String::new(); ids.len()];
        for Stage { label, destinations, .. } in stages {
            for &to in destinations {
                marks[to] = [&*ids[to], &short_id(&[label]), &ids.join(" "), label].join("\t");
            }
        }
        Marks { ids, marks }
    }

    pub fn id(&self, to: usize) -> &str {
        &self.ids[to]
    }

    pub fn has(&self, delivery: &Delivery, to: usize) -> bool {
        delivery.done.iter().any(|mark| mark.starts_with(&self.ids[to]))
    }

    pub fn add(&self, delivery: &mut Delivery, to: usize) {
        if !self.has(delivery, to) {
            delivery.done.push(self.marks[to].clone());
        }
    }

    /// Rows for a table that was added since a database took the message need a receipt of their own.
    pub fn receipt(&self, delivery: &Delivery, stage: &Stage) -> String {
        let is_there = |mark: &&String| part(mark, 1) == part(&self.marks[stage.destinations[0]], 1);
        match delivery.done.iter().filter(is_there).count() {
            0 => receipt_of(delivery),
            written => format!("{}+{written}", receipt_of(delivery)),
        }
    }

    /// Says so, once, if a new destination may be one that has the message under another name.
    pub fn doubt(&self, delivery: &mut Delivery, parcels: &[Parcel]) -> Option<String> {
        let kind = |mark: &str| label_in(mark).split(' ').next().map(str::to_owned);
        let mut doubt = None;
        for mark in delivery.done.iter_mut().filter(|mark| !self.ids.iter().any(|id| mark.starts_with(id))) {
            let is_heir = |to: &usize| !part(mark, 2).contains(&self.ids[*to]) && kind(&self.marks[*to]) == kind(mark);
            if let Some(heir) = parcels.iter().map(|parcel| parcel.to).find(is_heir) {
                doubt = Some(format!(
                    "it has reached {}, whose entry in `to` has changed since, so {} may have it already; \
                     resume it to send it there too",
                    label_in(mark),
                    label_in(&self.marks[heir])
                ));
                *mark = [part(mark, 0), part(mark, 1), &self.ids.join(" "), label_in(mark)].join("\t");
            }
        }
        doubt
    }
}
