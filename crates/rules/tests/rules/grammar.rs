//! Random expressions, from `grammar.txt`.

use std::collections::BTreeMap;

use fastrand::Rng;

pub struct Grammar {
    choices: BTreeMap<&'static str, Vec<&'static str>>,
}

impl Grammar {
    pub fn load() -> Grammar {
        let mut choices = BTreeMap::from([("space", vec![" "]), ("newline", vec!["\n"])]);
        for line in include_str!("grammar.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (symbol, rest) = line.split_once(':').unwrap();
            choices.entry(symbol).or_default().extend(rest.split('¦').map(str::trim));
        }
        Grammar { choices }
    }

    /// Every way to make an expression, with the letter of its type.
    pub fn forms(&self) -> Vec<(char, &'static str)> {
        let typed = self.choices.iter().filter_map(|(symbol, forms)| Some((type_letter(symbol)?, forms)));
        typed.flat_map(|(letter, forms)| forms.iter().map(move |form| (letter, *form))).collect()
    }

    /// `operand` supplies an expression of a type.
    pub fn expand(&self, form: &str, rng: &mut Rng, operand: &mut dyn FnMut(char, &mut Rng) -> String) -> String {
        let Some((before, after)) = form.split_once('{') else { return form.to_string() };
        let (middle, rest) = match after.split_once('}').filter(|(symbol, _)| self.choices.contains_key(symbol)) {
            Some((symbol, rest)) => match type_letter(symbol) {
                Some(letter) => (operand(letter, rng), rest),
                None => (self.expand(rng.choice(&self.choices[symbol]).unwrap(), rng, operand), rest),
            },
            None => ("{".to_string(), after),
        };
        format!("{before}{middle}{}", self.expand(rest, rng, operand))
    }

    pub fn literal(&self, letter: char, rng: &mut Rng) -> String {
        self.expand(&format!("{{{letter}.literal}}"), rng, &mut |_, _| unreachable!("a literal has no operands"))
    }
}

fn type_letter(symbol: &str) -> Option<char> {
    symbol.parse().ok().filter(char::is_ascii_lowercase)
}

pub fn for_dayend(text: &str) -> String {
    text.split(['«', '»']).step_by(2).collect()
}

pub fn for_postgres(text: &str) -> String {
    text.replace(['«', '»'], "")
}
