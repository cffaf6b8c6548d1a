//! Numbers laid out for people, such as `$$,$$9.99CR`.

use dayend_record::{Decimal, MAX_DIGITS, Value};

use super::number::{Digits, unpunch};
use super::{CodePage, Number, Storage};

const CURRENCIES: &str = "$£€¥";

/// What one character of the item holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cell {
    /// 9.
    Digit,
    /// Z, * or a floating symbol: a digit, unless it is a leading zero.
    Suppressed,
    /// The first of a floating run, which never holds a digit.
    FloatStart,
    Point,
    Comma,
    Blank,
    Currency(char),
    /// + or -, or a letter of CR or DB.
    Sign(char),
}

#[derive(Clone, Debug)]
pub struct Edited {
    pub number: Number,
    cells: Vec<Cell>,
    floating: Option<char>,
    fill: char,
    /// Where the fraction begins.
    point: usize,
    /// The picture has an S, so the last digit carries the sign.
    overpunched: bool,
}

impl Edited {
    /// `None` unless the picture is certainly an amount. `99/99/99` is a date, and `ZZ9,99` may have a decimal comma.
    pub fn new(symbols: &str, blank_when_zero: bool) -> Option<Edited> {
        let overpunched = symbols.starts_with('S');
        let symbols = symbols.strip_prefix('S').unwrap_or(symbols);
        let floats = |symbol: &char| symbols.matches(*symbol).count() > 1;
        let floating = "+-".chars().chain(CURRENCIES.chars()).find(floats);
        let (mut cells, mut point) = (Vec::new(), None);
        for symbol in symbols.chars() {
            if matches!(symbol, '.' | 'V') && point.replace(cells.len()).is_some() {
                return None;
            }
            cells.push(match symbol {
                'V' => continue,
                '9' => Cell::Digit,
                _ if Some(symbol) == floating && !cells.contains(&Cell::FloatStart) => Cell::FloatStart,
                _ if Some(symbol) == floating || matches!(symbol, 'Z' | '*') => Cell::Suppressed,
                '.' => Cell::Point,
                ',' => Cell::Comma,
                'B' if cells.last() != Some(&Cell::Sign('D')) => Cell::Blank,
                '+' | '-' | 'C' | 'R' | 'D' | 'B' => Cell::Sign(symbol),
                _ if CURRENCIES.contains(symbol) => Cell::Currency(symbol),
                _ => return None,
            });
        }
        let first = cells.iter().position(|cell| cell.takes_digit() || *cell == Cell::FloatStart)?;
        let end = cells.iter().rposition(|cell| cell.takes_digit())? + 1;
        let point = point.unwrap_or(end);
        let count = |cells: &[Cell]| cells.iter().filter(|cell| cell.takes_digit()).count();
        let in_thousands = |(index, cell): (usize, &Cell)| match cell {
            Cell::Comma => index < point && count(&cells[index..point]) >= 3,
            Cell::Blank | Cell::Currency(_) | Cell::Sign(_) => !(first..end).contains(&index),
            Cell::FloatStart => index == first,
            Cell::Suppressed => !cells[..index].contains(&Cell::Digit),
            _ => true,
        };
        let signs = cells.iter().filter(|cell| matches!(cell, Cell::Sign('+' | '-' | 'C' | 'D'))).count()
            + usize::from(overpunched)
            + usize::from(matches!(floating, Some('+' | '-')));
        if !cells.iter().enumerate().all(in_thousands) || signs > 1 || count(&cells) > usize::from(MAX_DIGITS) {
            return None;
        }
        let (digits, scale) = (count(&cells) as u8, count(&cells[point..]) as i8);
        let blank_when_zero = blank_when_zero || !cells.contains(&Cell::Digit);
        let storage = Storage::Zoned { leading: false, separate: false };
        let number = Number::new(storage, cells.len(), digits, scale, signs == 1, blank_when_zero);
        Some(Edited {
            number,
            cells,
            floating,
            fill: if symbols.contains('*') { '*' } else { ' ' },
            point,
            overpunched,
        })
    }

    pub fn decode(&self, bytes: &[u8], page: &CodePage) -> Option<Value<'static>> {
        if page.is_blank(bytes) {
            return if self.number.blank_when_zero && bytes[0] != 0 {
                self.number.value(0, false)
            } else {
                Some(Value::Null)
            };
        }
        // A number that stands too far left is still certain if it shows its point.
        let found_point = bytes.iter().position(|&byte| page.character(byte) == Some('.'));
        let shift = found_point.map_or(0, |found| self.point.saturating_sub(found));
        let (kept, spare) = bytes.split_at(bytes.len() - shift);
        if spare.iter().any(|&byte| byte != page.space) {
            return None;
        }
        let aligned = std::iter::repeat_n(page.space, shift).chain(kept.iter().copied());
        let (mut magnitude, mut started, mut signs, mut negative) = (0u128, false, 0, false);
        for (index, (&cell, byte)) in self.cells.iter().zip(aligned).enumerate() {
            let character = page.character(byte)?;
            let punched = self.overpunched && index + 1 == self.cells.len();
            let digit = unpunch(byte, page).filter(|_| cell.takes_digit() && (punched || character.is_ascii_digit()));
            let is_ahead = !started && (index < self.point || character == '*');
            match (cell, character) {
                _ if let Some((digit, minus)) = digit => {
                    (magnitude, started) = (magnitude * 10 + u128::from(digit), true);
                    negative |= minus;
                }
                (Cell::Point, '.') | (Cell::Comma, ',') | (Cell::Blank | Cell::Sign(_), ' ') => {}
                (Cell::Sign(letter @ ('C' | 'R' | 'D' | 'B')), _) if letter == character => negative = true,
                (Cell::Currency(symbol), _) if symbol == character => {}
                (Cell::Point, _) => return None,
                (_, '+' | '-') if is_ahead || matches!(cell, Cell::Sign(_)) => {
                    signs += 1;
                    negative |= character == '-';
                }
                _ if is_ahead && (character == ' ' || character == self.fill || CURRENCIES.contains(character)) => {}
                _ => return None,
            }
        }
        (signs <= 1 && (started || self.fill == '*')).then(|| self.number.value(magnitude, negative))?
    }

    pub fn encode(&self, value: Decimal, page: &CodePage, out: &mut [u8]) -> Result<(), String> {
        let units = self.number.units(value, out.len())?;
        let sign = |symbol| match symbol {
            '+' | '-' if units < 0 => '-',
            '-' | 'C' | 'R' | 'D' | 'B' if units >= 0 => ' ',
            _ => symbol,
        };
        let mut digits = Digits(units.unsigned_abs());
        let mut text: Vec<char> = (self.cells.iter().rev())
            .map(|cell| match *cell {
                Cell::Digit | Cell::Suppressed => char::from(b'0' + digits.take()),
                Cell::Point => '.',
                Cell::Comma => ',',
                Cell::FloatStart | Cell::Blank => ' ',
                Cell::Currency(symbol) | Cell::Sign(symbol) => sign(symbol),
            })
            .collect();
        text.reverse();
        let is_shown = |index: &usize| self.cells[*index] == Cell::Digit || matches!(text[*index], '1'..='9');
        let shown = (0..self.point).find(is_shown).unwrap_or(self.point);
        for (place, cell) in text.iter_mut().zip(&self.cells).take(shown) {
            if matches!(cell, Cell::Suppressed | Cell::Comma) {
                *place = self.fill;
            }
        }
        if let Some((symbol, before)) = self.floating.zip(shown.checked_sub(1)) {
            text[before] = sign(symbol);
        }
        if units == 0 && self.number.blank_when_zero {
            text.iter_mut().filter(|place| self.fill == ' ' || **place != '.').for_each(|place| *place = self.fill);
        }
        if self.overpunched && units < 0 {
            return Err(format!(
                "expected a number with no sign, as an edited picture's S has no place, found {value}"
            ));
        }
        page.encode(&String::from_iter(text), out)
    }
}

impl Cell {
    fn takes_digit(self) -> bool {
        matches!(self, Cell::Digit | Cell::Suppressed)
    }
}
