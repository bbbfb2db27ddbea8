//! What a verdict on bytecode has to say about the graphs.

use crate::Options;
use crate::class::INITIALISER;
use crate::hierarchy::Hierarchy;

pub fn free_choices() -> Vec<String> {
    vec![
        "This run is from bytecode, where fields, arrays, arithmetic, a receiver's class and what a library call \
         returns or throws are free choices. Check that real data can take it."
            .into(),
    ]
}

pub fn ignored(hierarchy: &Hierarchy, options: &Options, skipped_versions: bool) -> Vec<String> {
    let mut methods = hierarchy.classes.values().flat_map(|class| &class.methods);
    let has_late_initialisers = !hierarchy.is_card() && methods.any(|method| method.signature.name == INITIALISER);
    let notes = [
        (
            !options.runtime_exceptions,
            "Exceptions that instructions raise are ignored: null references, array bounds, array stores, casts, \
             division by zero, monitors, the firewall and a full commit buffer. `option runtime_exceptions;` adds them.",
        ),
        (true, "Failures of the virtual machine, loss of power and other threads are ignored."),
        (hierarchy.is_card(), "The card is taken to call only the applets' life cycle and their Shareable methods."),
        (true, "Code that is not loaded is taken to call no loaded method back, and to extend no loaded class."),
        (
            has_late_initialisers,
            "A static initialiser runs on its own, not inside the method that first uses its class.",
        ),
        (skipped_versions, "Classes under META-INF/versions are ignored."),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
}
