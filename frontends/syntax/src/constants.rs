//! Values given to a model's constants from outside it.

use tribunal_ir::{IBig, Value};

use crate::{Diagnostic, split_number};

/// Settings of the form `NAME=VALUE`. The last one for a name wins.
pub struct Overrides<'o> {
    settings: &'o [(String, String)],
    declared: Vec<String>,
}

impl<'o> Overrides<'o> {
    pub fn new(settings: &'o [(String, String)]) -> Overrides<'o> {
        Overrides { settings, declared: Vec::new() }
    }

    /// Notes that the model has this constant, and gives the integer or truth value set for it.
    pub fn declare(&mut self, name: &str) -> Result<Option<Value>, Diagnostic> {
        self.declared.push(name.to_owned());
        let Some((_, text)) = self.settings.iter().rfind(|(set, _)| set == name) else {
            return Ok(None);
        };
        let value = text.trim().parse().ok().map(Value::Bool).or_else(|| integer(text.trim()).map(Value::Int));
        value.map(Some).ok_or_else(|| Overrides::refuse(name, &format!("`{text}` is not a number, `true` or `false`")))
    }

    pub fn refuse(name: &str, reason: &str) -> Diagnostic {
        Diagnostic { message: format!("cannot set `{name}`: {reason}"), range: None }
    }

    /// Refuses a setting for a name that was never declared.
    pub fn finish(&self) -> Result<(), Diagnostic> {
        let Some((name, _)) = self.settings.iter().find(|(name, _)| !self.declared.contains(name)) else {
            return Ok(());
        };
        let known = &self.declared[..self.declared.len().min(20)];
        let hint = if known.is_empty() { String::new() } else { format!(" (it has {})", known.join(", ")) };
        Err(Overrides::refuse(name, &format!("the model has no such constant{hint}")))
    }
}

fn integer(text: &str) -> Option<IBig> {
    let digits = text.strip_prefix('-');
    let (magnitude, _) = split_number(digits.unwrap_or(text)).filter(|(_, suffix)| suffix.is_empty())?;
    Some(if digits.is_some() { -magnitude } else { magnitude })
}
