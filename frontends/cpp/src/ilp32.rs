//! The system's headers for 32 bits. Those of x86-64 serve both widths, but for one list that is installed apart.

use std::ffi::OsString;
use std::{fs, io};

use tempfile::TempDir;

pub struct Headers(TempDir);

impl Headers {
    pub fn new() -> io::Result<Headers> {
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("gnu"))?;
        fs::write(folder.path().join("gnu/stubs-32.h"), "").map(|()| Headers(folder))
    }

    pub fn flags(&self) -> [OsString; 5] {
        let after = || OsString::from("-idirafter");
        ["-m32".into(), after(), "/usr/include/x86_64-linux-gnu".into(), after(), self.0.path().into()]
    }
}
