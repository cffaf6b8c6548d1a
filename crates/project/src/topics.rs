//! What `dayend.yaml` says of topics.

use std::time::Duration;

use dayend_port::{Period, TopicPattern};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_RETENTION: Duration = Duration::from_secs(7 * 86_400);

/// `topics` in `dayend.yaml`. The first pattern that matches a topic holds for it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Topics(IndexMap<TopicPattern, Topic>);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Topic {
    /// How long its messages are kept.
    retain: Period,
}

impl Topics {
    pub fn retention_of(&self, topic: &str) -> Duration {
        self.0.iter().find(|(pattern, _)| pattern.matches(topic)).map_or(DEFAULT_RETENTION, |(_, it)| it.retain.0)
    }

    pub fn shortest_retention(&self) -> Duration {
        self.0.values().map(|it| it.retain.0).fold(DEFAULT_RETENTION, Duration::min)
    }
}
