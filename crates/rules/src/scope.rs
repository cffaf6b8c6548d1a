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
    /// The zone in which an instant has a date and a time of day. UTC if `None`.
    pub zone: Option<&'s str>,
}

/// Constants known before the first record, such as `params.region` and `business_date`.
#[derive(Clone, Default)]
pub struct Variables {
    entries: Vec<Variable>,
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
