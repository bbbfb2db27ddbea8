//! From the names that users write to methods.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::{Graphs, Method};

/// The name of the library methods that stand for allocation. Alone, it means all of them.
pub const ALLOCATION: &str = "new";

const CANDIDATES_SHOWN: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("`{0}` matches no method")]
    Unknown(String),
    #[error("`{name}` is ambiguous: add the package or descriptor, or a `*`, to pick among {}", candidates.join(", "))]
    Ambiguous { name: String, candidates: Vec<String> },
}

impl Graphs {
    pub fn applet_named(&self, name: &str) -> Option<usize> {
        self.applets.iter().position(|applet| applet.name == name)
    }

    /// `Applet.method`, or `package.Class.method`.
    pub fn qualified_name(&self, method: &Method) -> String {
        let parts = [&self.applets[method.applet].name, &method.class, &method.name];
        Vec::from_iter(parts.into_iter().map(String::as_str).filter(|part| !part.is_empty())).join(".")
    }

    /// `Applet.method`, or `Class.method`.
    pub fn short_name(&self, method: &Method) -> String {
        let owner = if method.class.is_empty() { &self.applets[method.applet].name } else { &method.class };
        format!("{owner}.{}", method.name)
    }

    /// The methods that a name stands for, in order.
    ///
    /// A name is a qualified name, less any of its leading parts, then perhaps a descriptor, whose
    /// result type may be left out. `*` is any text. A name with no `*` must mean one method.
    pub fn resolve(&self, name: &str) -> Result<Vec<usize>, NameError> {
        let (path, descriptor) = name.split_at(name.find('(').unwrap_or(name.len()));
        let any_result = if descriptor.is_empty() || descriptor.ends_with(')') { "*" } else { "" };
        let (whole, tail) = (WildMatch::new(path), WildMatch::new(&format!("*.{path}")));
        let descriptor = WildMatch::new(&format!("{descriptor}{any_result}"));
        let matching = |pattern: &WildMatch| {
            let fits = |method| pattern.matches(&self.qualified_name(method)) && descriptor.matches(&method.descriptor);
            Vec::from_iter((0..self.methods.len()).filter(|method| fits(&self.methods[*method])))
        };
        let is_set = name.contains('*') || path.rsplit('.').next() == Some(ALLOCATION);
        let mut found = matching(&whole);
        if is_set || found.is_empty() {
            found.extend(matching(&tail));
            found.sort_unstable();
            found.dedup();
        }
        if found.is_empty() {
            return Err(NameError::Unknown(name.into()));
        }
        let methods = found.iter().map(|method| &self.methods[*method]);
        let distinct = BTreeSet::from_iter(methods.map(|method| self.qualified_name(method) + &method.descriptor));
        if distinct.len() > 1 && !is_set {
            let candidates = distinct.into_iter().take(CANDIDATES_SHOWN).collect();
            return Err(NameError::Ambiguous { name: name.into(), candidates });
        }
        Ok(found)
    }
}
