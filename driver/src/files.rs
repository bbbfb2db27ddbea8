//! Bounded reads and atomic writes.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::Error;

pub fn read(path: &Path, max_mebibytes: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take((max_mebibytes << 20) + 1).read_to_end(&mut bytes));
    match read {
        Ok(length) if length as u64 <= max_mebibytes << 20 => Ok(bytes),
        Ok(_) => Err(Error::Usage(format!("{} is larger than the limit of {max_mebibytes} MiB", path.display()))),
        Err(error) => Err(Error::Usage(format!("cannot read {}: {error}", path.display()))),
    }
}

/// Either the whole new content is there afterwards, or the old file is untouched.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| Error::Usage(format!("cannot write {}: {error}", path.display())))
}

/// A reader that has gone away is no error: the exit code still tells the verdict.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Usage(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}
