//! Evidence kept between runs. Nothing in it is trusted: it is only something for the kernel to try first.
//!
//! `tasks/DIGEST` has the evidence and the lemmas for the task with that digest. `names/DIGEST` has, for a property of
//! a file, the digest of its latest task, and so leads to the old evidence after an edit. Every write is a rename, so
//! runs can share the folder with no lock.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use tribunal_ir::wire;

use crate::cli::ModelArgs;
use crate::error::Error;
use crate::portfolio::{Earlier, Portfolio, Question, Results, Support};
use crate::{files, warn};

/// Each format has a folder of its own, so that different releases can share a cache.
const FORMAT: &str = "v1";
const MAX_ENTRY_MEBIBYTES: u64 = 256;
const DIGEST_CHARS: usize = 64;

pub struct Cache<'a> {
    folder: PathBuf,
    model: &'a ModelArgs,
}

struct Keys {
    task: String,
    name: String,
}

/// In hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl<'a> Cache<'a> {
    pub fn new(folder: &Path, model: &'a ModelArgs) -> Cache<'a> {
        Cache { folder: folder.join(FORMAT), model }
    }

    pub fn decide(&self, portfolio: &Portfolio, questions: &[Question]) -> Results {
        let keys = self.keys(questions);
        let earlier = keys.iter().map(|keys| self.entry(&keys.task).or_else(|| self.entry(&self.latest(keys)?)));
        let results = portfolio.decide_from(questions, earlier.collect());
        let kept =
            keys.iter().zip(&results.decisions).zip(&results.lemmas).try_for_each(|((keys, decision), lemmas)| {
                // What the kernel did not check now, it would not accept later.
                let Some(decision) = decision.as_ref().filter(|it| matches!(it.support, Support::Checked(_))) else {
                    return Ok(());
                };
                let backend = &results.runs[decision.run].backend;
                self.keep(keys, &wire::encode(&(backend, decision.support.claimed(), lemmas)))
            });
        if let Err(error) = kept {
            warn(error.to_string().replacen("error:", "warning: the cache is not updated:", 1));
        }
        results
    }

    fn keys(&self, questions: &[Question]) -> Vec<Keys> {
        let file = files::tidy(&self.model.file).into_os_string().into_encoded_bytes();
        // Many properties may share one large model.
        let systems = questions.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b));
        let keys = systems.flat_map(|system| {
            let (model, file) = (digest(&wire::encode(system[0].0)), &file);
            system.iter().map(move |(_, property)| Keys {
                task: digest(&wire::encode(&(&model, property))),
                name: digest(&wire::encode(&(file, &self.model.set, self.model.overflow as u8, &property.name))),
            })
        });
        keys.collect_vec()
    }

    fn entry(&self, task: &str) -> Option<Earlier> {
        let (backend, claimed, lemmas) = wire::decode(&self.read("tasks", task)?).ok()?;
        Some(Earlier { backend, claimed, lemmas })
    }

    fn latest(&self, keys: &Keys) -> Option<String> {
        let task = String::from_utf8(self.read("names", &keys.name)?).ok()?;
        // It becomes part of a path.
        (task.len() == DIGEST_CHARS && task.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(task)
    }

    fn keep(&self, keys: &Keys, entry: &[u8]) -> Result<(), Error> {
        let replaced = self.latest(keys).filter(|task| *task != keys.task);
        self.write("tasks", &keys.task, entry)?;
        self.write("names", &keys.name, keys.task.as_bytes())?;
        // So the cache does not grow with each edit. If another name led there too, that costs one search.
        let _ = replaced.map(|task| fs::remove_file(self.folder.join("tasks").join(task)));
        Ok(())
    }

    /// A file starts with the digest of the rest, so that the kernel spends no time on what is merely damaged.
    fn read(&self, kind: &str, key: &str) -> Option<Vec<u8>> {
        let path = Some(self.folder.join(kind).join(key)).filter(|path| path.is_file())?;
        let bytes = files::read(&path, MAX_ENTRY_MEBIBYTES).ok()?;
        let (sum, content) = bytes.split_at_checked(DIGEST_CHARS)?;
        (sum == digest(content).as_bytes()).then(|| content.into())
    }

    fn write(&self, kind: &str, key: &str, content: &[u8]) -> Result<(), Error> {
        if self.read(kind, key).is_some_and(|old| old == content) {
            return Ok(());
        }
        let folder = self.folder.join(kind);
        fs::create_dir_all(&folder).map_err(|error| files::cannot_write(&folder, error))?;
        files::write(&folder.join(key), &[digest(content).as_bytes(), content].concat())
    }
}
