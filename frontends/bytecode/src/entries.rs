//! Which methods are called from outside the loaded code.

use rustc_hash::FxHashSet;

use crate::api;
use crate::class::{Access, CONSTRUCTOR, Class, INITIALISER, Method};
use crate::hierarchy::{Hierarchy, MethodId, Target};

/// What a card calls: the life cycle of its applets, and what they share with other applets.
pub fn commands<'c>(hierarchy: &Hierarchy<'c>) -> FxHashSet<MethodId<'c>> {
    let mut commands = FxHashSet::default();
    for class in hierarchy.classes.values() {
        for (position, method) in class.methods.iter().enumerate() {
            if method.signature.name == INITIALISER || (method.is(Access::STATIC) && api::is_install(&method.signature))
            {
                commands.insert((class.name.as_str(), position));
            }
        }
        let above = hierarchy.supertypes(&class.name).filter_map(|name| hierarchy.classes.get(name));
        for method in above.flat_map(|class| &class.methods).filter(|method| is_exposed(hierarchy, class, method)) {
            for target in hierarchy.select(&class.name, &method.signature, None) {
                if let Target::Code(selected) = target {
                    commands.insert(selected);
                }
            }
        }
    }
    commands
}

fn is_exposed(hierarchy: &Hierarchy, class: &Class, method: &Method) -> bool {
    let signature = &method.signature;
    let exposes = |supertype: &str| match hierarchy.classes.get(supertype) {
        None => api::card_may_call(supertype, &signature.name),
        Some(shared) if shared.is_interface() && hierarchy.is_subtype(supertype, api::SHAREABLE) => {
            hierarchy.supertypes(supertype).any(|above| hierarchy.declaration(above, signature).is_some())
        }
        Some(_) => false,
    };
    method.is(Access::PUBLIC | Access::PROTECTED)
        && !method.is(Access::STATIC)
        && signature.name != CONSTRUCTOR
        && hierarchy.supertypes(&class.name).any(exposes)
}

/// Whether code that is not loaded can link to the method. A package with an applet in it exports
/// only its Shareable interfaces.
pub fn is_exported(hierarchy: &Hierarchy, class: &Class, method: &Method) -> bool {
    if hierarchy.is_card() {
        !hierarchy.applet_packages.contains(class.package()) && method.is(Access::PUBLIC | Access::PROTECTED)
    } else {
        !method.is(Access::PRIVATE)
    }
}
