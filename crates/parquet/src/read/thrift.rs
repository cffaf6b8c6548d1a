//! Just enough of Thrift's compact protocol to see the sizes that a footer or a page states before memory is spent on
//! them.

const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy)]
pub enum Event {
    /// An integer, or a boolean as 0 or 1.
    Number(i64),
    StructEnd,
}

/// Passes one struct, and tells `visit` what it meets, under the field ids that lead there. `None` if it is malformed.
pub fn walk(bytes: &mut &[u8], visit: &mut dyn FnMut(&[i16], Event)) -> Option<()> {
    Walk { bytes, visit, path: Vec::new() }.value(STRUCT, 0)
}

pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}

pub fn take<'b>(bytes: &mut &'b [u8], count: u64) -> Option<&'b [u8]> {
    bytes.split_off(..usize::try_from(count).ok()?)
}

fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    varint(bytes).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

struct Walk<'w, 'b> {
    bytes: &'w mut &'b [u8],
    visit: &'w mut dyn FnMut(&[i16], Event),
    path: Vec<i16>,
}

impl Walk<'_, '_> {
    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => return None,
            TRUE | FALSE | BYTE => drop(take(self.bytes, 1)?),
            I16..=I64 => (self.visit)(&self.path, Event::Number(zigzag(self.bytes)?)),
            DOUBLE => drop(take(self.bytes, 8)?),
            BINARY => drop(varint(self.bytes).and_then(|length| take(self.bytes, length))?),
            LIST | SET => {
                let head = self.bytes.split_off_first()?;
                let count = if head >> 4 == 15 { varint(self.bytes)? } else { u64::from(head >> 4) };
                (0..count).try_for_each(|_| self.value(head & 15, depth + 1))?;
            }
            STRUCT => self.fields(depth + 1)?,
            _ => return None,
        }
        Some(())
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0i16;
        loop {
            let head = *self.bytes.split_off_first()?;
            id = match head >> 4 {
                _ if head == 0 => break,
                0 => zigzag(self.bytes)?.try_into().ok()?,
                step => id.checked_add(step.into())?,
            };
            self.path.push(id);
            match head & 15 {
                // A boolean field's value is its type.
                kind @ (TRUE | FALSE) => (self.visit)(&self.path, Event::Number((kind == TRUE).into())),
                kind => self.value(kind, depth)?,
            }
            self.path.pop();
        }
        (self.visit)(&self.path, Event::StructEnd);
        Some(())
    }
}
