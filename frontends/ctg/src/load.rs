//! The statements that bring in what the file does not spell out: `load`, `option` and `use`.

use std::path::Path;

use tribunal_syntax::Diagnostic;

use crate::parse::{File, Name, Question, QuestionKind};

/// `load "PATH";`. The name is the path, without its quotes.
pub type Load = Name;

/// `option NAME;`
pub type Setting = Name;

/// `use RULE;` or `use RULE(METHODS, ..) as NAME;`. Each argument is a name or a set of names.
pub struct Use {
    pub rule: Name,
    pub arguments: Vec<Vec<Name>>,
    /// The property's name, which is the rule's unless `as` gives another.
    pub property: Name,
}

const RUNTIME_EXCEPTIONS: &str = "runtime_exceptions";

/// Adds the loaded applets to the file's graphs, and the rules used to its questions.
pub fn apply(file: &mut File, folder: &Path) -> Result<(), Diagnostic> {
    if let Some(unknown) = file.settings.iter().find(|setting| setting.text != RUNTIME_EXCEPTIONS) {
        return Err(unknown.error(format!("the only option is `{RUNTIME_EXCEPTIONS}`")));
    }
    if let Some(load) = file.loads.first() {
        return Err(
            load.error(format!("cannot load {}: this build reads no bytecode", folder.join(&load.text).display()))
        );
    }
    for used in &file.uses {
        let formula = crate::parse::rule(&rule_text(used)?, &used.rule)?;
        file.questions.push(Question { kind: QuestionKind::Property, name: used.property.clone(), formula });
    }
    Ok(())
}

fn rule_text(used: &Use) -> Result<String, Diagnostic> {
    Err(used.rule.error(format!("no rule `{}` takes {} arguments", used.rule.text, used.arguments.len())))
}
