use std::collections::BTreeMap;
use std::fmt;

use dayend_record::{Arena, Schema, Type, Value, json, names};

use crate::constant::Constant;

/// What the names in an expression can mean.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'s> {
    pub schema: &'s Schema,
    pub variables: &'s Variables,
    /// Top-level groups whose fields need the group's name in front: other record types, and lookups.
    pub qualified_only: &'s [usize],
    /// The zone in which an instant has a date and a time of day. The machine's if `None`.
    pub zone: Option<&'s str>,
}

/// Constants known before the first record, such as `params.region` and `business_date`.
#[derive(Clone, Default)]
pub struct Variables {
    entries: Vec<Variable>,
    /// For an expression from someone who may not learn the secrets in `env.*`.
    pub hides_environment: bool,
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub name: String,
    pub ty: Type,
    pub value: Constant,
}

impl Variable {
    fn as_json(&self) -> String {
        as_json(&self.value.get(&Arena::new()), &self.ty)
    }
}

fn as_json(value: &Value, ty: &Type) -> String {
    let mut spelling = Vec::new();
    json::write(value, ty, &mut spelling);
    String::from_utf8_lossy(&spelling).into_owned()
}

impl Variables {
    /// Adds or replaces a variable. A null stands for a value that is not known yet.
    pub fn set(&mut self, dotted_name: &str, ty: Type, value: Value) {
        let variable = Variable { name: dotted_name.to_string(), ty, value: Constant::new(value) };
        match self.entries.iter_mut().find(|entry| entry.name == dotted_name) {
            Some(entry) => *entry = variable,
            None => self.entries.push(variable),
        }
    }

    /// All that `text` may refer to, secrets too, each with its value as JSON. Digests of this are stored.
    pub fn mentioned_in(&self, text: &str) -> BTreeMap<String, String> {
        let text = text.replace("\\\"", "").replace('"', "").to_lowercase();
        let folded = names::fold(&text);
        let is_mentioned = |name: &str| folded.contains(&names::fold(name.trim_start_matches("params.")));
        let is_read = |name: &str| {
            let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
            !text.split(&name.to_lowercase()).skip(1).all(goes_on)
        };
        let own = self.entries.iter().filter(|it| is_mentioned(&it.name)).map(|it| (it.name.clone(), it.as_json()));
        let environment = std::env::vars_os().map(|(name, value)| (format!("env.{}", name.display()), value));
        let read = environment.filter(|(name, _)| is_read(name));
        own.chain(read.map(|(name, value)| (name, as_json(&Value::Text(&value.to_string_lossy()), &Type::Text))))
            .collect()
    }

    /// The variable that an expression means by this name: its own name, and its value as JSON.
    pub fn spell(&self, dotted_name: &str) -> Option<(&str, String)> {
        self.find(dotted_name).map(|variable| (variable.name.as_str(), variable.as_json()))
    }

    pub(crate) fn find(&self, dotted_name: &str) -> Option<&Variable> {
        names::find(dotted_name, self.names()).map(|index| &self.entries[index])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.entries.iter().map(|entry| entry.name.as_str())
    }
}

/// Names only: a value may be a secret.
impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
