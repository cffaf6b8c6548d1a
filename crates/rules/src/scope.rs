use std::fmt;

use dayend_record::{Schema, Type, Value, names};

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

impl Variables {
    /// Adds or replaces a variable. A null stands for a value that is not known yet.
    pub fn set(&mut self, dotted_name: &str, ty: Type, value: Value) {
        let variable = Variable { name: dotted_name.to_string(), ty, value: Constant::new(value) };
        match self.entries.iter_mut().find(|entry| entry.name == dotted_name) {
            Some(entry) => *entry = variable,
            None => self.entries.push(variable),
        }
    }

    /// The values of all that `text` may refer to, secrets too. For a digest that changes when they do.
    pub fn spell_those_in(&self, text: &str) -> String {
        let (text, arena) = (text.to_lowercase(), dayend_record::Arena::new());
        let is_mentioned = |it: &&Variable| text.contains(it.name.to_lowercase().trim_start_matches("params."));
        let mut spelled: Vec<String> = self
            .entries
            .iter()
            .filter(is_mentioned)
            .map(|it| format!("{}={:?}", it.name, it.value.get(&arena)))
            .collect();
        let is_read = |name: &std::ffi::OsStr| text.contains(&format!("env.{}", name.to_string_lossy().to_lowercase()));
        spelled.extend(std::env::vars_os().filter(|(name, _)| is_read(name)).map(|entry| format!("{entry:?}")));
        spelled.sort();
        spelled.join(" ")
    }

    pub(crate) fn find(&self, dotted_name: &str) -> Option<&Variable> {
        names::find(dotted_name, self.names()).map(|index| &self.entries[index])
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.entries.iter().map(|entry| entry.name.as_str())
    }
}

/// Names only: a value may be a secret.
impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
