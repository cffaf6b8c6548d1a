//! The English names of months and weekdays, which files, masks and schedules all use.

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Where a name stands among `names`, in any letter case, whole or cut to three letters or more.
#[inline]
pub fn find_name(word: &str, names: &[&str]) -> Option<usize> {
    let starts = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(starts).filter(|_| word.len() >= 3)
}
