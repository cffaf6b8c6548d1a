//! The characters that a character set gives back as they were. The server refuses one that it lacks, but some sets
//! store a lookalike without a word, so we ask it to convert them all, there and back.

use dayend_port::Dialect;
use dayend_record::Result;

use crate::session::Session;

/// Stands for all characters past the basic plane: a set has every one of them or none.
const FIRST_SUPPLEMENTARY: char = '\u{10000}';

#[derive(Debug)]
pub(crate) struct Repertoire {
    pub name: String,
    kept: Vec<bool>,
    has_ascii: bool,
}

impl Repertoire {
    pub fn ask(session: &mut Session, name: &str) -> Result<Repertoire> {
        let all: Vec<char> = ('\0'..=FIRST_SUPPLEMENTARY).collect();
        // MySQL would give a bare parameter the narrow set, and refuse it.
        let sql = format!(
            "select convert(convert(convert(? using utf8mb4) using {}) using utf8mb4)",
            Dialect::Mysql.quote(name)
        );
        let mut kept = vec![false; FIRST_SUPPLEMENTARY as usize + 1];
        for asked in all.chunks(session.server.max_packet / 8) {
            let answer: Vec<u8> = session.row(&sql, (String::from_iter(asked),))?;
            for (&sent, back) in asked.iter().zip(String::from_utf8_lossy(&answer).chars()) {
                kept[sent as usize] = sent == back;
            }
        }
        Ok(Repertoire { name: name.to_owned(), has_ascii: !kept[..128].contains(&false), kept })
    }

    #[inline]
    pub fn first_missing(&self, text: &str) -> Option<char> {
        if self.has_ascii && text.is_ascii() {
            return None;
        }
        text.chars().find(|&character| !self.kept[character.min(FIRST_SUPPLEMENTARY) as usize])
    }
}
