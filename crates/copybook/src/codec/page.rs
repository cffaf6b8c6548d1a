//! Code pages of one byte a character.

use dayend_record::{Arena, Fault, Result, quote};

use super::tables::EBCDIC;

const NOT_ASCII: u8 = 0xFF;

#[derive(Clone, Debug)]
pub struct CodePage {
    pub name: String,
    pub space: u8,
    pub zero: u8,
    characters: [Option<char>; 256],
    to_ascii: [u8; 256],
    from_latin1: [Option<u8>; 256],
}

impl CodePage {
    pub fn named(name: Option<&str>) -> Result<CodePage> {
        let Some(name) = name else { return Ok(CodePage::cp037()) };
        let folded = dayend_record::names::fold(name);
        let prefixes = ["ebcdic", "ccsid", "ibm", "cp"];
        let number = prefixes.iter().fold(&*folded, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest));
        match &*folded {
            "ebcdic" => Ok(CodePage::cp037()),
            "ascii" | "usascii" => Ok(CodePage::ascii()),
            "latin1" | "iso88591" => Ok(CodePage::new("latin1".into(), |byte| Some(byte.into()))),
            _ => EBCDIC.iter().find(|(page, _)| number.parse() == Ok(*page)).map(CodePage::ebcdic).ok_or_else(|| {
                let pages = EBCDIC.iter().map(|(page, _)| format!("cp{page:03}")).collect::<Vec<_>>().join(", ");
                let fault = Fault::definition(format!("unknown encoding {}", quote(name)));
                fault.hint(format!("the encodings are ascii, latin1, {pages}")).under(&["encoding"])
            }),
        }
    }

    pub fn cp037() -> CodePage {
        CodePage::ebcdic(&EBCDIC[0])
    }

    pub fn ascii() -> CodePage {
        CodePage::new("ascii".into(), |byte| byte.is_ascii().then_some(byte.into()))
    }

    fn ebcdic((page, table): &(u16, [u16; 256])) -> CodePage {
        CodePage::new(format!("cp{page:03}"), |byte| char::from_u32(table[usize::from(byte)].into()))
    }

    fn new(name: String, character: impl Fn(u8) -> Option<char>) -> CodePage {
        let characters: [Option<char>; 256] = std::array::from_fn(|byte| character(byte as u8));
        let to_ascii =
            characters.map(|character| character.filter(char::is_ascii).map_or(NOT_ASCII, |ascii| ascii as u8));
        let mut from_latin1 = [None; 256];
        for byte in 0..=u8::MAX {
            if let Some(slot) = character(byte).and_then(|character| from_latin1.get_mut(character as usize)) {
                *slot = Some(byte);
            }
        }
        let (space, zero) = if character(b' ') == Some(' ') { (b' ', b'0') } else { (0x40, 0xF0) };
        CodePage { name, space, zero, characters, to_ascii, from_latin1 }
    }

    #[inline]
    pub fn is_ebcdic(&self) -> bool {
        self.space != b' '
    }

    /// The two bytes that end a line, the one that is written first. A carriage return may come before either.
    pub fn line_ends(&self) -> [u8; 2] {
        if self.is_ebcdic() { [0x15, 0x25] } else { [b'\n'; 2] }
    }

    #[inline]
    pub fn character(&self, byte: u8) -> Option<char> {
        self.characters[usize::from(byte)]
    }

    #[inline]
    pub fn byte(&self, character: char) -> Option<u8> {
        match self.from_latin1.get(character as usize) {
            Some(byte) => *byte,
            None => (0..=u8::MAX).find(|&byte| self.character(byte) == Some(character)),
        }
    }

    /// All spaces or all low-values.
    pub fn is_blank(&self, bytes: &[u8]) -> bool {
        [self.space, 0].iter().any(|blank| bytes.iter().all(|byte| byte == blank))
    }

    /// Without the spaces and low-values at the end.
    #[inline]
    pub fn trim<'b>(&self, mut bytes: &'b [u8]) -> &'b [u8] {
        // A space is a single bit in ASCII and in EBCDIC, so one mask clears both kinds of padding.
        let mask = !u64::from_ne_bytes([self.space; 8]);
        while let Some((rest, &last)) = bytes.split_last_chunk() {
            match u64::from_le_bytes(last) & mask {
                0 => bytes = rest,
                word => return &bytes[..bytes.len() - word.leading_zeros() as usize / 8],
            }
        }
        &bytes[..bytes.iter().rposition(|byte| byte & !self.space != 0).map_or(0, |last| last + 1)]
    }

    #[inline]
    pub fn decode<'a>(&self, bytes: &[u8], arena: &'a Arena) -> Option<&'a str> {
        let mut text = bumpalo::collections::String::with_capacity_in(bytes.len(), arena);
        for &byte in bytes {
            match self.to_ascii[usize::from(byte)] {
                ascii @ ..0x80 => text.push(ascii.into()),
                _ => return self.decode_beyond_ascii(bytes, arena),
            }
        }
        Some(text.into_bump_str())
    }

    #[inline(never)]
    fn decode_beyond_ascii<'a>(&self, bytes: &[u8], arena: &'a Arena) -> Option<&'a str> {
        let mut text = bumpalo::collections::String::with_capacity_in(2 * bytes.len(), arena);
        for &byte in bytes {
            text.push(self.character(byte)?);
        }
        Some(text.into_bump_str())
    }

    /// Writes as many characters as `out` has room for.
    #[inline]
    pub fn encode(&self, text: &str, out: &mut [u8]) -> Result<(), String> {
        for (place, character) in out.iter_mut().zip(text.chars()) {
            *place = self.byte(character).ok_or_else(|| {
                format!("expected text that {} can hold, found {character:?} in {}", self.name, quote(text))
            })?;
        }
        Ok(())
    }
}
