//! What a frontend makes of a file, and what a backend answers. The kernel sees one [`Task`] at a time, and only
//! the parts of the evidence that are more than advice.

pub mod cover;
pub mod evidence;
pub mod narration;

use rustc_hash::FxHashSet;
use tribunal_core::{Fact, Invalid, Model, Property, Span, Task, validate_system};

use narration::Narration;

/// What a frontend makes of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// The first is the file's own behaviour. Others serve properties with their own code or
    /// initial states, such as contracts.
    pub systems: Vec<System>,
}

/// A model and the properties that share it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct System {
    pub model: Model,
    pub properties: Vec<Property>,
    /// The user's own clauses in the initial constraint, so that a report can name those that clash.
    pub assumptions: Vec<Fact>,
    /// The names of the properties whose failure stops a thread, and so hides what it would do next.
    pub stops: Vec<String>,
    pub narration: Narration,
}

impl System {
    pub fn new(model: Model, properties: Vec<Property>) -> System {
        System { model, properties, assumptions: Vec::new(), stops: Vec::new(), narration: Narration::default() }
    }
}

impl Program {
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.systems.iter().flat_map(|system| {
            system.properties.iter().map(|property| Task { model: system.model.clone(), property: property.clone() })
        })
    }
}

/// Checks every model and property, and that the properties have distinct names.
pub fn validate_program(program: &Program) -> Result<(), Vec<Invalid>> {
    let (mut errors, mut names) = (Vec::new(), FxHashSet::default());
    if program.systems.is_empty() {
        errors.push(Invalid { span: Span::default(), message: "the program has no system".into() });
    }
    for System { model, properties, assumptions, .. } in &program.systems {
        errors.extend(validate_system(model, properties, assumptions).err().into_iter().flatten());
        for Property { name, span, .. } in properties.iter().filter(|property| !names.insert(&property.name)) {
            errors.push(Invalid {
                span: *span,
                message: format!("property `{name:.80}`: another property has this name"),
            });
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
