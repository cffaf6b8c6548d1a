//! Changes to a job's graph, made in its text.

use dayend_project::{Definition, Document, KINDS};
use dayend_record::{Fault, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StepOutline;
use super::outline::steps_of;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Edit {
    /// With no `after`, it starts when the run does.
    Add {
        step: String,
        kind: String,
        after: Option<String>,
    },
    Connect {
        step: String,
        after: String,
    },
    Disconnect {
        step: String,
        after: String,
    },
    /// The text starts with the step's name.
    Replace {
        step: String,
        text: String,
    },
    /// What waited for it then waits for what it waited for.
    Remove {
        step: String,
    },
}

type Reader<'r> = &'r dyn Fn(&str) -> Option<Definition>;

fn by_hand() -> Fault {
    Fault::definition("the steps are written in a way that cannot be changed from the graph")
        .hint("make this change in the YAML")
}

fn named<'s>(steps: &'s [StepOutline], name: &str) -> Result<&'s StepOutline> {
    let found = steps.iter().find(|step| step.name == name);
    found.ok_or_else(|| Fault::definition(format!("the job has no step `{name}`")))
}

impl Edit {
    pub(super) fn apply(self, text: &str, read: Reader) -> Result<String> {
        let unread = || Fault::definition("the YAML cannot be read").hint("mend it first");
        let definition = read(text).ok_or_else(unread)?;
        let (document, steps) = (&definition.document, steps_of(&definition.job));
        // The graph as it is to be. A step with no `after` follows the one above it, so others may have to be told.
        let mut wanted = steps.clone();
        let edited = match &self {
            Edit::Add { step, kind, after } => {
                if step.is_empty() || !step.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
                    return Err(Fault::definition("a step needs a name of letters, digits and underscores"));
                }
                if named(&steps, step).is_ok() {
                    return Err(Fault::definition(format!("there is a step `{step}` already")));
                }
                let body = KINDS.iter().find(|it| it.key == kind).map(|it| it.example.replace('\n', "\n  "));
                let body = body.ok_or_else(|| Fault::definition(format!("there is no kind of step `{kind}`")))?;
                let before = after.as_deref().map(|name| named(&steps, name)).transpose()?;
                let phase = before.map_or("steps", |before| &before.phase).to_owned();
                let edited = document.with_entry_added(&[&phase], &format!("{step}:\n  {body}"));
                wanted.push(StepOutline {
                    name: step.clone(),
                    kind: None,
                    phase,
                    after: Vec::from_iter(after.clone()),
                });
                edited
            }
            Edit::Connect { step, after } | Edit::Disconnect { step, after } => {
                if named(&steps, step)?.phase != named(&steps, after)?.phase {
                    return Err(Fault::definition(format!("`{step}` and `{after}` are in different parts of the job")));
                }
                for own in wanted.iter_mut().filter(|it| it.name == *step) {
                    own.after.retain(|other| other != after);
                    own.after.extend(matches!(self, Edit::Connect { .. }).then(|| after.clone()));
                }
                Some(text.to_owned())
            }
            Edit::Replace { step, text } => {
                let keys = [named(&steps, step)?.phase.as_str(), step];
                return document.with_entry_replaced(&keys, &text.replace("\r\n", "\n")).ok_or_else(by_hand);
            }
            Edit::Remove { step } => {
                let gone = named(&steps, step)?;
                wanted.retain(|other| other.name != *step);
                for other in wanted.iter_mut().filter(|other| other.after.contains(step)) {
                    other.after.retain(|it| it != step && !gone.after.contains(it));
                    other.after.extend(gone.after.iter().cloned());
                }
                document.with_entry_replaced(&[&gone.phase, step], "")
            }
        };
        rewire(edited.ok_or_else(by_hand)?, &wanted, read)
    }
}

/// Sets `after` wherever the text's graph is not the wanted one, and reads the result to be sure.
fn rewire(mut text: String, wanted: &[StepOutline], read: Reader) -> Result<String> {
    let wrong_in = |text: &str| -> Result<Vec<&StepOutline>> {
        let found = read(text).map(|definition| steps_of(&definition.job));
        let found = found.filter(|found| found.len() == wanted.len()).ok_or_else(by_hand)?;
        Ok(wanted.iter().filter(|step| !named(&found, &step.name).is_ok_and(|it| it.after == step.after)).collect())
    };
    for step in wrong_in(&text)? {
        let after: Vec<&str> = step.after.iter().map(String::as_str).collect();
        let document = Document::parse("", &text).0;
        text = document.and_then(|it| it.with_list(&[&step.phase, &step.name], "after", &after)).ok_or_else(by_hand)?;
    }
    if wrong_in(&text)?.is_empty() { Ok(text) } else { Err(by_hand()) }
}

#[cfg(test)]
mod tests {
    use dayend_pipeline::Strictness;

    use super::*;

    const JOB: &str = "steps:\n  a: {shell: x} # first\n  # second\n  b:\n    shell: y\n  c: {shell: z}\n";

    fn read(text: &str) -> Option<Definition> {
        Definition::from_text("job", "job", text, &std::env::temp_dir()).0
    }

    #[test]
    fn an_edit_changes_the_graph_as_asked_and_nothing_else() {
        let name = str::to_owned;
        for (edit, from, to) in [
            (Edit::Connect { step: name("c"), after: name("a") }, "c: {", "c: {after: [b, a], "),
            (Edit::Disconnect { step: name("b"), after: name("a") }, "b:\n", "b:\n    after: []\n"),
            (Edit::Remove { step: name("b") }, "  b:\n    shell: y\n", ""),
            (Edit::Replace { step: name("b"), text: name("d:\r\n  run: [y]") }, "b:\n    shell: y", "d:\n    run: [y]"),
            (
                Edit::Add { step: name("d"), kind: name("job"), after: Some(name("a")) },
                "z}\n",
                "z}\n  d:\n    after: [a]\n    job: other\n",
            ),
        ] {
            assert_eq!(edit.apply(JOB, &read).unwrap(), JOB.replace(from, to));
        }
    }

    #[test]
    fn a_step_that_others_copy_is_not_changed_under_them() {
        let job = "steps:\n  a: {shell: x}\n  b: &same {shell: y}\n  c: *same\n";
        assert!(Edit::Disconnect { step: "b".into(), after: "a".into() }.apply(job, &read).is_err());
        assert!(Edit::Remove { step: "b".into() }.apply(job, &read).is_err());
    }

    #[test]
    fn each_kind_of_step_starts_sound() {
        for kind in KINDS.iter().map(|it| it.key).filter(|key| *key != "job") {
            let text = Edit::Add { step: "d".into(), kind: kind.into(), after: None }.apply(JOB, &read).unwrap();
            let (definition, known) = Definition::from_text("job", "job", &text, &std::env::temp_dir());
            let definition = definition.unwrap();
            assert_eq!(definition.job.steps["d"].kind_key(), Some(kind));
            assert_eq!(dayend_workflow::check(&definition, known, Strictness::DeclaredOnly).mistakes, []);
        }
    }
}
