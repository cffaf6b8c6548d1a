//! The three lists of steps that a job has.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Main,
    OnFailure,
    Finally,
}

impl Phase {
    pub fn key(self) -> &'static str {
        match self {
            Phase::Main => "steps",
            Phase::OnFailure => "on_failure",
            Phase::Finally => "finally",
        }
    }
}
