//! What can be said of a message before its turn: whether the route wants it, and its key.

use dayend_record::Problem;
use dayend_store::messages::{Content, Delivery, Details, Fate, Lane, Posting, check_key};

use crate::bind::{Bound, Texts};

pub enum Triage {
    /// On to the rules, when its turn comes.
    Deliver,
    /// It is nothing to this route, whatever stands before it.
    Pass(Fate),
    /// It is suspended when its turn comes.
    Faulty(String),
    /// It is suspended at once, so that a person can settle all such in one go.
    Doubted(String),
    /// These take its place when its turn comes.
    Split(Vec<Posting>),
}

pub fn describe(problem: &Problem) -> String {
    problem.field.as_ref().map_or(problem.reason.clone(), |field| format!("{field}: {}", problem.reason))
}

impl Bound<'_> {
    /// Sets the delivery's lane too.
    pub fn triage(&mut self, delivery: &mut Delivery) -> Triage {
        let triage = self.examine(delivery);
        let doubt = delivery.message.content.details.may_repeat.filter(|_| !matches!(triage, Triage::Pass(_)));
        let Some(earlier) = doubt else { return triage };
        // Any key may be among its parts.
        if matches!(triage, Triage::Split(_)) && self.route.records.key.is_some() {
            delivery.lane = Lane::Whole;
        }
        Triage::Doubted(format!(
            "it is probably a repeat of message {earlier}: the broker has handed it out before, and it has no id; \
             discard it, or resume it if the sender did send two alike"
        ))
    }

    fn examine(&mut self, delivery: &mut Delivery) -> Triage {
        if delivery.is_discarded {
            return Triage::Pass(Fate::Discarded);
        }
        let (texts, content) = (Texts::of(delivery), &delivery.message.content);
        let view = texts.view(&delivery.message, content.key.as_deref());
        let mut flaw = content.details.flaw.clone();
        if let Some(chooses) = self.chooses.as_mut().filter(|_| flaw.is_none() && !view.is_part) {
            match chooses.holds(&view) {
                Ok(true) => {}
                Ok(false) => return Triage::Pass(Fate::Skipped),
                Err(problem) => flaw = Some(describe(&problem)),
            }
        }
        let is_keyed = self.route.records.key.is_some();
        if self.route.records.split.is_some() && !view.is_part {
            let parts = flaw.map_or_else(|| self.records.split(&view).map_err(|it| describe(&it)), Err);
            // The key is its parts', so while they are unknown any key may be among them.
            if is_keyed {
                delivery.lane = if parts.is_ok() { Lane::Free } else { Lane::Whole };
            }
            return parts.map_or_else(Triage::Faulty, |parts| Triage::Split(self.parts_of(delivery, parts)));
        }
        let is_known = matches!(delivery.held_in, Some(Lane::Key(_))) && !delivery.is_edited;
        let lane = match is_known {
            true => Ok(delivery.lane.clone()),
            false => (self.records.key_of(&view).map_err(|it| describe(&it)))
                .and_then(|key| key.map_or(Ok(Lane::Free), |key| check_key(&key).map(|()| Lane::Key(key)))),
        };
        match lane {
            Ok(lane) => delivery.lane = lane,
            Err(why) => {
                // An edit that spoils the key leaves the message where it stood.
                if delivery.lane.key().is_none() {
                    delivery.lane = Lane::Whole;
                }
                flaw = flaw.or(Some(why));
            }
        }
        flaw.map_or(Triage::Deliver, Triage::Faulty)
    }

    fn parts_of(&self, whole: &Delivery, bodies: Vec<Vec<u8>>) -> Vec<Posting> {
        let Content { topic, key, sender, headers, details, .. } = &whole.message.content;
        let content = Content {
            topic: topic.clone(),
            key: key.clone().filter(|_| self.route.records.key.iter().all(|text| text.contains("message.key"))),
            sender: sender.clone(),
            headers: headers.clone(),
            details: Details {
                is_part: true,
                content_type: Some("application/json".into()),
                origin: None,
                may_repeat: None,
                ..details.clone()
            },
            body: Vec::new(),
        };
        // A replay brings the parts back themselves. Named so, they are not made a second time.
        let part = |(index, body)| Posting {
            content: Content { body, ..content.clone() },
            name: Some(format!("part {index} of {}", whole.message.id)),
            only_for: Some(self.route.name.clone()),
            parent: Some(whole.message.id),
        };
        bodies.into_iter().enumerate().map(part).collect()
    }
}
