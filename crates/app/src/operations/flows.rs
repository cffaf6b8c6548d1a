//! The routes as a map: where each one's messages come from and go, and how fast.

use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ListRoutes, RouteView, operation};
use crate::{App, Error};

/// List the routes with their sources, destinations and rates.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MapRoutes {}
operation!(MapRoutes, Viewer, Vec<Flow>, |_| Messages);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Flow {
    #[serde(flatten)]
    pub route: RouteView,
    /// Each is a kind and a name, as `topic orders`.
    pub from: Vec<String>,
    pub to: Vec<String>,
    /// Deliveries, over the last minute or so. `None` the first time that this server is asked.
    pub a_second: Option<f64>,
}

impl MapRoutes {
    fn carry_out(self, app: &App) -> Result<Vec<Flow>, Error> {
        let (tallies, now, mut flows) = (&app.home(None)?.tallies, Instant::now(), Vec::new());
        let mut patterns = Vec::new();
        for route in app.ask(ListRoutes {})? {
            // One whose definition is broken or gone is still on the map, with its backlog.
            let defined = app.route_in_force(&route.name).ok().flatten();
            let outside = defined.as_ref().and_then(|it| {
                let (source, name) = (&it.from, &route.name);
                let table = source.capture.as_ref().map(|capture| format!("table {}", capture.table));
                let brokers = [
                    ("jms", source.jms.is_some()),
                    ("amqp", source.amqp.is_some()),
                    ("dayend", source.dayend.is_some()),
                ];
                table.or(brokers.iter().find(|(_, is_it)| *is_it).map(|(kind, _)| format!("{kind} source of {name}")))
            });
            patterns.push(defined.as_ref().filter(|_| outside.is_none()).and_then(|it| it.from.topic.clone()));
            flows.push(Flow {
                from: Vec::from_iter(outside.or(route.topic.as_ref().map(|topic| format!("topic {topic}")))),
                to: defined.iter().flat_map(|it| &it.to).map(|to| to.label()).collect(),
                a_second: tallies.rate(&route.name, now, route.delivered),
                route,
            });
        }
        let mut sent: Vec<String> = flows.iter().flat_map(|flow| flow.to.clone()).collect();
        sent.sort();
        sent.dedup();
        for (flow, pattern) in flows.iter_mut().zip(patterns) {
            let is_taken = |to: &&String| {
                let topic = to.strip_prefix("topic ").and_then(|topic| topic.parse().ok());
                topic.zip(pattern.as_ref()).is_some_and(|(topic, pattern)| pattern.covers(&topic))
            };
            let more: Vec<String> =
                sent.iter().filter(is_taken).filter(|to| !flow.from.contains(to)).cloned().collect();
            flow.from.extend(more);
        }
        Ok(flows)
    }
}
