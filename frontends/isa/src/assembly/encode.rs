//! From a mnemonic and its operands to bits.

use itertools::Itertools;

use super::Token;
use super::layout::Symbols;
use super::value;
use crate::machine::{Encoding, FieldKind, Form, Machine, Meaning, Operands, Piece, ones};

const MAX_ALIAS_DEPTH: usize = 8;
/// The most forms that are tried for one statement.
const MAX_TRIES: usize = 1000;

/// An instruction's bits, and how many cells they fill.
pub type Encoded = (u64, u64);

pub struct Encoder<'a, 'm> {
    machine: &'m Machine,
    symbols: &'a mut Symbols<'m>,
    tries: usize,
}

/// Encodes one statement at `symbols.here`, by the first form that takes it.
pub fn encode(symbols: &mut Symbols, mnemonic: &str, operands: &[Token]) -> Result<Vec<Encoded>, String> {
    Encoder { machine: symbols.machine, symbols, tries: 0 }.statement(mnemonic, operands, 0)
}

impl Encoder<'_, '_> {
    fn statement(&mut self, mnemonic: &str, operands: &[Token], depth: usize) -> Result<Vec<Encoded>, String> {
        let machine = self.machine;
        let forms = machine.mnemonics.get(&mnemonic.to_lowercase());
        let forms = forms.ok_or_else(|| format!("this machine has no instruction `{mnemonic}`"))?;
        let (mut first_fault, here, undefined) = (None, self.symbols.here, self.symbols.undefined.clone());
        for form in forms.iter().map(|form| &machine.forms[*form]) {
            self.tries += 1;
            if depth > MAX_ALIAS_DEPTH || self.tries > MAX_TRIES {
                return Err(format!("the aliases for `{mnemonic}` never come to an instruction"));
            }
            let encoded =
                self.matches(form, operands).and_then(|it| it.map(|it| self.form(form, &it, depth)).transpose());
            self.symbols.here = here;
            match encoded {
                Ok(Some(encoded)) => return Ok(encoded),
                Ok(None) => self.symbols.undefined.clone_from(&undefined),
                Err(fault) => _ = first_fault.get_or_insert(fault),
            }
        }
        let templates = forms.iter().map(|form| &machine.forms[*form].template.text).dedup();
        Err(first_fault.unwrap_or_else(|| format!("expected `{}`", templates.format("` or `"))))
    }

    /// The operands, if the tokens have the shape of this form.
    fn matches(&mut self, form: &Form, mut tokens: &[Token]) -> Result<Option<Operands>, String> {
        let (machine, mut operands) = (self.machine, Vec::new());
        let register = |token: &Token| match token {
            Token::Word(word) => machine.register_names.get(word).copied(),
            _ => None,
        };
        for (position, piece) in form.operands.iter().enumerate() {
            let field = match piece {
                Piece::Field(field) => *field,
                Piece::Literal(wanted) => match tokens.split_off_first() {
                    Some(token)
                        if token == wanted || register(token).is_some_and(|it| register(wanted) == Some(it)) =>
                    {
                        continue;
                    }
                    _ => return Ok(None),
                },
            };
            let value = match (&machine.fields[field].kind, tokens) {
                (FieldKind::Register(registers), _) => {
                    let named = tokens.split_off_first().and_then(register);
                    let Some(number) = registers.iter().position(|it| Some(*it) == named) else { return Ok(None) };
                    number as i64
                }
                (FieldKind::Flag(flag), _) => {
                    let rest = match (&flag[..], tokens) {
                        ([Token::Symbol(wanted)], [Token::Suffix(given), rest @ ..]) if wanted == given => Some(rest),
                        _ => tokens.strip_prefix(&flag[..]),
                    };
                    tokens = rest.unwrap_or(tokens);
                    rest.is_some().into()
                }
                // An offset of zero may be left out before `(register)`.
                (_, [Token::Symbol("("), base, Token::Symbol(")")])
                    if register(base).is_some() && form.operands.len() == position + 4 =>
                {
                    0
                }
                (_, []) => return Ok(None),
                (_, [first, ..]) if register(first).is_some() && !self.symbols.is_defined(&first.to_string()) => {
                    return Ok(None);
                }
                _ => value::take(&mut tokens, self.symbols)?,
            };
            operands.push((field, value));
        }
        Ok(tokens.is_empty().then_some(operands))
    }

    fn form(&mut self, form: &Form, operands: &Operands, depth: usize) -> Result<Vec<Encoded>, String> {
        let machine = self.machine;
        if !machine.meets_condition(form, operands, self.symbols.here)? {
            return Err(format!("`{}` does not take these operands", form.template.text));
        }
        let lines = match &form.meaning {
            Meaning::Instruction(encoding, _) => return Ok(vec![self.bits(encoding, operands)?]),
            Meaning::Alias(lines) => lines,
        };
        let mut encoded = Vec::new();
        for (mnemonic, tokens) in lines {
            let tokens = tokens.iter().flat_map(|token| self.substitute(token, operands)).collect_vec();
            for (bits, cells) in self.statement(mnemonic, &tokens, depth + 1)? {
                self.symbols.here += cells;
                encoded.push((bits, cells));
            }
        }
        Ok(encoded)
    }

    fn substitute(&self, token: &Token, operands: &Operands) -> Vec<Token> {
        let machine = self.machine;
        let named =
            operands.iter().find(|(field, _)| matches!(token, Token::Word(it) if *it == machine.fields[*field].name));
        match named.map(|(field, value)| (&machine.fields[*field].kind, *value)) {
            None => vec![token.clone()],
            Some((FieldKind::Register(registers), number)) => {
                vec![Token::Word(machine.registers[registers[number as usize]].name.clone())]
            }
            Some((FieldKind::Flag(tokens), set)) => tokens[..tokens.len() * set as usize].to_vec(),
            Some((FieldKind::Number { .. }, value)) => vec![Token::Number(value)],
        }
    }

    fn bits(&self, encoding: &Encoding, operands: &Operands) -> Result<Encoded, String> {
        let mut bits = encoding.pattern;
        for &(index, written) in operands {
            let (field, mut value, mut is_signed) = (&self.machine.fields[index], written, false);
            if let FieldKind::Number { is_signed: signed, conversions } = &field.kind {
                is_signed = *signed;
                if let Some(conversions) = conversions {
                    value = self.machine.convert(&conversions[0], (index, written), self.symbols.here)?;
                }
            }
            let (spare, raw) = (64 - field.bits, value as u64 & ones(field.bits));
            if value != if is_signed { value << spare >> spare } else { raw as i64 } {
                return Err(format!("{written} is out of range for `{}`, which has {} bits", field.name, field.bits));
            }
            let mut dropped = raw;
            for slice in encoding.slices.iter().filter(|slice| slice.field == index) {
                bits |= (raw >> slice.low & ones(slice.width)) << slice.position;
                dropped &= !(ones(slice.width) << slice.low);
            }
            if dropped != 0 {
                return Err(format!("{written} is not aligned as `{}` needs", field.name));
            }
        }
        Ok((bits, (encoding.bits / self.machine.memory.cell_bits).into()))
    }
}
