//! Bounded reads and atomic writes.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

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
        let folder = folder_of(path);
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| cannot_write(path, error))
}

/// Finds before a long run what would fail after it.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    tempfile::tempfile_in(folder_of(path)).map(drop).map_err(|error| cannot_write(path, error))
}

pub fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::Usage(format!("cannot write {}: {error}", path.display()))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path from the working folder if it lies below that, so that it is the same in every checkout.
pub fn tidy(path: &Path) -> PathBuf {
    let below = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    below.unwrap_or(path).components().filter(|part| *part != Component::CurDir).collect()
}

/// A reader that has gone away is no error: the exit code still tells the verdict.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Usage(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}
