//! A `publish` step.

use dayend_http::{Json, Text, refuse_unescaped};
use dayend_port::check_topic;
use dayend_record::Fault;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Publish {
    /// Where to publish.
    pub topic: String,
    /// Order holds among messages with the same key.
    pub key: Option<String>,
    /// Names and values.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// The message's text.
    pub body: Option<String>,
    /// A mapping or a list, published as JSON.
    pub json: Option<Json>,
    /// A file that is one message.
    pub file: Option<String>,
    /// A file, each line of which is a message.
    pub lines: Option<String>,
    /// The JSON field that is each line's key.
    pub key_field: Option<String>,
}

impl Publish {
    /// Those that may hold `${...}`, with the keys that lead to each.
    pub fn texts_mut(&mut self) -> Vec<Text<'_>> {
        let Publish { topic, key, headers, body, json, file, lines, key_field: _ } = self;
        let mut texts = vec![(vec!["topic".to_owned()], topic)];
        for (name, text) in [("key", key), ("body", body), ("file", file), ("lines", lines)] {
            texts.extend(text.as_mut().map(|text| (vec![name.to_owned()], text)));
        }
        texts.extend(headers.iter_mut().map(|(name, text)| (vec!["headers".to_owned(), name.clone()], text)));
        if let Some(json) = json {
            json.texts_mut(vec!["json".to_owned()], &mut texts);
        }
        texts
    }

    pub fn check(&self) -> Vec<Fault> {
        let topic = check_topic(&self.topic).err().filter(|_| !self.topic.contains("${"));
        let mut faults: Vec<Fault> = topic.into_iter().map(|why| Fault::definition(why).under(&["topic"])).collect();
        if [&self.body, &self.file, &self.lines].into_iter().flatten().count() + usize::from(self.json.is_some()) != 1 {
            faults.push(Fault::definition("expected one of `body`, `json`, `file` and `lines`"));
        }
        faults.extend(self.body.as_deref().and_then(|body| refuse_unescaped(body, "file")));
        if self.key_field.is_some() && (self.lines.is_none() || self.key.is_some()) {
            faults.push(Fault::definition("`key_field` goes with `lines`, in place of `key`").under(&["key_field"]));
        }
        faults
    }
}
