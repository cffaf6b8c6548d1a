//! Every operator and function, as rows of tables. In a body, `v` holds the arguments, none of which is null.

mod date_mask;
mod date_read;
mod dates;
mod json;
mod number_mask;
pub mod numbers;
mod patterns;
mod regex_syntax;
pub mod text;

use std::sync::{Arc, Mutex};

use dayend_record::{Fault, Value, locked, names};

use crate::checked::{Checked, Outcome};
use crate::kind::Kind;
use crate::node::{Context, Function, function};

type Plain = for<'a> fn(&[Value<'a>], &Context<'a>) -> Outcome<'a>;
type Prepare = fn(&[&str]) -> Result<Function, String>;

/// One form of a function or an operator.
pub struct Overload {
    /// With spaces between its spellings.
    names: &'static str,
    pub takes: &'static [Kind],
    pub gives: Kind,
    pub body: Body,
}

#[derive(Clone, Copy)]
pub enum Body {
    Plain(Plain),
    /// `settings` are the places of the arguments, such as a pattern or a mask, that are worth reading only once.
    Prepared {
        settings: &'static [usize],
        prepare: Prepare,
    },
}

const fn plain(names: &'static str, takes: &'static [Kind], gives: Kind, body: Plain) -> Overload {
    Overload { names, takes, gives, body: Body::Plain(body) }
}

const fn prepared(
    names: &'static str,
    takes: &'static [Kind],
    gives: Kind,
    settings: &'static [usize],
    prepare: Prepare,
) -> Overload {
    Overload { names, takes, gives, body: Body::Prepared { settings, prepare } }
}

impl Overload {
    pub fn signature(&self) -> String {
        format!("({})", self.takes.iter().map(Kind::to_string).collect::<Vec<_>>().join(", "))
    }
}

static TABLES: &[&[Overload]] = &[
    numbers::TABLE,
    text::TABLE,
    patterns::TABLE,
    dates::TABLE,
    date_mask::TABLE,
    date_read::TABLE,
    number_mask::TABLE,
    json::TABLE,
];

/// Those that take any type and have typing rules of their own, with their fewest and most arguments.
const GENERIC: [(&str, usize, usize); 6] = [
    ("coalesce", 1, usize::MAX),
    ("nullif", 2, 2),
    ("greatest", 1, usize::MAX),
    ("least", 1, usize::MAX),
    ("concat", 1, usize::MAX),
    ("concat_ws", 2, usize::MAX),
];

/// What other dialects call things.
const ELSEWHERE: [(&str, &str); 8] = [
    ("nvl ifnull isnull", "use coalesce(x, default)"),
    ("if iif decode", "use CASE WHEN ... THEN ... ELSE ... END"),
    ("len", "use length(x)"),
    ("instr charindex locate", "use strpos(text, part)"),
    ("year month day", "use extract(year from x)"),
    ("dateadd datediff add_months date_add", "use +, - and intervals, as in d + interval '1 month'"),
    ("to_number date int text", "use a cast, as in x::decimal or x::date"),
    ("avg", "use sum(x) / count(x)"),
];

pub fn overloads(name: &str) -> impl Iterator<Item = &'static Overload> {
    TABLES.iter().copied().flatten().filter(move |overload| overload.names.split(' ').any(|known| known == name))
}

fn changes_between_runs(name: &str) -> Fault {
    Fault::definition(format!("{name} is not allowed, because a resumed run must give the same result"))
        .hint("use business_date for today's date, source.record to number records, or a parameter")
}

pub fn refuse_clock_word(word: &str) -> Result<(), Fault> {
    match word {
        "current_date" | "current_time" | "current_timestamp" | "localtime" | "localtimestamp" => {
            Err(changes_between_runs(word))
        }
        _ => Ok(()),
    }
}

/// Whether there is such a function, with so many arguments.
pub fn check_call(name: &str, count: usize) -> Result<(), Fault> {
    const UNSTEADY: &str =
        "now today getdate random gen_random_uuid clock_timestamp statement_timestamp transaction_timestamp";
    refuse_clock_word(name)?;
    if UNSTEADY.split(' ').any(|unsteady| unsteady == name) || (name, count) == ("age", 1) {
        return Err(changes_between_runs(&format!("{name}({})", if count == 0 { "" } else { "x" })));
    }
    let counts = || overloads(name).map(|overload| overload.takes.len());
    let generic = GENERIC.iter().find(|(known, ..)| *known == name).map(|&(_, fewest, most)| (fewest, most));
    let Some((fewest, most)) = generic.or_else(|| counts().min().zip(counts().max())) else {
        return Err(unknown(name));
    };
    let is_known =
        if generic.is_some() { (fewest..=most).contains(&count) } else { counts().any(|known| known == count) };
    let expected = match most {
        _ if is_known => return Ok(()),
        1 => "1 argument".to_string(),
        usize::MAX => format!("{fewest} or more arguments"),
        _ if generic.is_some() => format!("{most} arguments"),
        _ => {
            let known = (fewest..=most).filter(|count| counts().any(|known| known == *count));
            format!("{} arguments", known.map(|count| count.to_string()).collect::<Vec<_>>().join(" or "))
        }
    };
    Err(Fault::definition(format!("{name}() takes {expected}, found {count}")))
}

fn unknown(name: &str) -> Fault {
    let listed = TABLES.iter().copied().flatten().flat_map(|overload| overload.names.split(' '));
    let known = listed.filter(|name| name.starts_with(char::is_lowercase)).chain(GENERIC.map(|(name, ..)| name));
    let elsewhere = ELSEWHERE.iter().find(|(names, _)| names.split(' ').any(|other| other == name));
    let hint = match (elsewhere, names::nearest(name, known.chain(["trim", "position", "count", "sum"]))) {
        (Some((_, hint)), _) => hint.to_string(),
        (None, Some(meant)) => format!("did you mean `{meant}`?"),
        (None, None) => "the manual's page on expressions lists the functions".to_string(),
    };
    Fault::definition(format!("unknown function `{name}`")).hint(hint)
}

/// For settings that come from the record. They are nearly always a handful, from a lookup, so the latest are kept.
pub fn prepared_on_use(settings: &'static [usize], prepare: Prepare) -> Function {
    const MOST_KEPT: usize = 64;
    let kept: Mutex<Vec<(Vec<String>, Arc<Function>)>> = Mutex::default();
    function(move |v, context| {
        let texts = || settings.iter().map(|&at| v[at].text());
        let mut kept = locked(&kept);
        let ready = match kept.iter().find(|(known, _)| known.iter().eq(texts())) {
            Some((_, ready)) => Arc::clone(ready),
            None => {
                let ready = Arc::new(prepare(&texts().collect::<Vec<_>>())?);
                kept.truncate(MOST_KEPT - 1);
                kept.insert(0, (texts().map(String::from).collect(), Arc::clone(&ready)));
                ready
            }
        };
        drop(kept);
        ready(v, context)
    })
}
