//! What each fuzz target does with its bytes. Any of them may be refused, and none may cause a panic.

mod payloads;
mod sources;

pub use payloads::payloads;
pub use sources::{applets, c, caps, cubicle, machines, msr, programs, promela, rules};

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    #[test]
    fn each_kept_input_is_handled() {
        let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("findings").read_dir().unwrap();
        let findings = Vec::from_iter(findings.map(|entry| entry.unwrap().path()));
        assert!(!findings.is_empty());
        for path in findings {
            println!("{}", path.display());
            let bytes = fs::read(path).unwrap();
            for target in [programs, promela, c, rules, msr, cubicle, applets, caps, machines, payloads] {
                target(&bytes);
            }
        }
    }
}
