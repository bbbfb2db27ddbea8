//! The evidence file: a magic line, then a versioned payload. Nothing in it is trusted.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::wire;
use tribunal_passes::Pass;

use crate::error::Error;
use crate::files;

const MAGIC: &[u8] = b"tribunal evidence\n";
const MAX_EVIDENCE_MEBIBYTES: u64 = 1024;

/// Evidence for the task that these passes make of the original.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claimed {
    pub passes: Vec<Pass>,
    pub evidence: Evidence,
}

/// Each entry is a property's name and its evidence.
pub fn write(path: &Path, entries: &[(&str, &Claimed)]) -> Result<(), Error> {
    files::write(path, &[MAGIC, &wire::encode(&entries)].concat())
}

pub fn read(path: &Path) -> Result<Vec<(String, Claimed)>, Error> {
    let bytes = files::read(path, MAX_EVIDENCE_MEBIBYTES)?;
    let payload =
        bytes.strip_prefix(MAGIC).ok_or_else(|| Error::Usage(format!("{} is not an evidence file", path.display())))?;
    wire::decode(payload).map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))
}
