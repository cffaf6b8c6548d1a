use crate::cast::Target;
use crate::node::Comparison;

/// An expression as it was written, before its names and types are known.
#[derive(Debug)]
pub struct Syntax {
    pub form: Form,
    pub parts: Vec<Syntax>,
}

#[derive(Debug)]
pub enum Form {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    /// The words between the dots.
    Name(Vec<String>),
    /// A field of the one part.
    Member(String),
    Subscript,
    /// A function or an operator.
    Call(String),
    Cast(Target),
    Compare(Comparison),
    Distinct,
    And,
    Or,
    Not,
    IsNull,
    Is(bool),
    /// The value, then the choices.
    In,
    Between,
    /// The operand if there is one, then each `when` and its `then`, then the `else`.
    Case {
        has_operand: bool,
    },
    /// The argument, then the filter.
    Total {
        function: TotalFunction,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TotalFunction {
    Count,
    Sum,
    Min,
    Max,
}

impl Syntax {
    pub fn leaf(form: Form) -> Syntax {
        Syntax { form, parts: Vec::new() }
    }

    /// This and everything inside it, in the order of writing.
    pub fn walk(&self) -> impl Iterator<Item = &Syntax> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|syntax| pending.extend(syntax.parts.iter().rev())))
    }

    pub fn names(&self) -> impl Iterator<Item = &[String]> {
        self.walk().filter_map(|syntax| if let Form::Name(words) = &syntax.form { Some(&words[..]) } else { None })
    }
}
