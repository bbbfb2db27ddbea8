//! Finds class files in folders and jars, within limits of size.

mod check;
mod decode;
mod lambda;
mod parse;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use walkdir::WalkDir;
use zip::ZipArchive;

use crate::class::Class;
use crate::{Error, api};

const MAX_CLASS_MEBIBYTES: u64 = 4;
const MAX_TOTAL_MEBIBYTES: u64 = 256;

#[derive(Default)]
pub struct Reader {
    pub classes: BTreeMap<String, Class>,
    /// Whether a multi-release jar had classes for later versions of Java.
    pub skipped_versions: bool,
    bytes: u64,
    /// Counts a class each time that it is found.
    found: usize,
}

impl Reader {
    pub fn path(&mut self, path: &Path) -> Result<(), Error> {
        let before = self.found;
        let metadata = path.metadata().map_err(|error| Error::new(path.display(), error))?;
        if metadata.is_dir() {
            self.folder(path)?;
        } else if !metadata.is_file() {
            return Err(Error::new(path.display(), "this is neither a file nor a folder"));
        } else if path.extension().is_some_and(|extension| extension == "class") {
            self.file(path)?;
        } else {
            self.jar(path)?;
        }
        if self.found == before {
            return Err(Error::new(path.display(), "there is no class file here, outside the platform's packages"));
        }
        Ok(())
    }

    fn folder(&mut self, path: &Path) -> Result<(), Error> {
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| Error::new(path.display(), error))?;
            let name = entry.path().strip_prefix(path).unwrap_or(entry.path()).to_string_lossy();
            if entry.file_type().is_file() && self.wants(&name) {
                self.file(entry.path())?;
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), Error> {
        let failed = |error| Error::new(path.display(), error);
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        self.reserve(size).and_then(|()| self.class(file, size)).map_err(|problem| Error::new(path.display(), problem))
    }

    /// All the sizes are checked before anything is unpacked.
    fn jar(&mut self, path: &Path) -> Result<(), Error> {
        let damaged = |error| Error::new(path.display(), format!("this is no jar, or a damaged one: {error}"));
        let file = File::open(path).map_err(|error| Error::new(path.display(), error))?;
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        let mut wanted = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(entry.name_raw());
            if self.wants(&name) {
                let place = format!("{}, entry {}", path.display(), name.escape_debug());
                self.reserve(entry.size()).map_err(|problem| Error::new(&place, problem))?;
                wanted.push((index, entry.size(), place));
            }
        }
        for (index, size, place) in wanted {
            let entry = archive.by_index(index).map_err(|error| Error::new(&place, error))?;
            self.class(entry, size).map_err(|problem| Error::new(&place, problem))?;
        }
        Ok(())
    }

    fn wants(&mut self, name: &str) -> bool {
        let file = name.rsplit('/').next().unwrap_or(name);
        // macOS leaves a `._` file of attributes beside each file that it archives.
        let is_class = file.ends_with(".class") && file != "module-info.class" && !file.starts_with("._");
        let is_versioned = name.starts_with("META-INF/versions/");
        self.skipped_versions |= is_class && is_versioned;
        is_class && !is_versioned
    }

    fn reserve(&mut self, size: u64) -> Result<(), String> {
        if size > MAX_CLASS_MEBIBYTES << 20 {
            return Err(format!("it has {size} bytes, and the limit for a class file is {MAX_CLASS_MEBIBYTES} MiB"));
        }
        self.bytes += size;
        if self.bytes > MAX_TOTAL_MEBIBYTES << 20 {
            return Err(format!("the class files together are over the limit of {MAX_TOTAL_MEBIBYTES} MiB"));
        }
        Ok(())
    }

    fn class(&mut self, input: impl Read, size: u64) -> Result<(), String> {
        let mut bytes = Vec::new();
        input.take(size + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        if bytes.len() as u64 > size {
            return Err(format!("it is longer than the {size} bytes that it declares"));
        }
        for class in parse::classes(&bytes)?.into_iter().filter(|class| !api::is_platform(&class.name)) {
            if self.classes.get(&class.name).is_some_and(|earlier| *earlier != class) {
                return Err(format!("a different class `{}` is loaded already", class.name.replace('/', ".")));
            }
            self.found += 1;
            self.classes.insert(class.name.clone(), class);
        }
        Ok(())
    }
}
