//! Evidence kept between runs. Nothing in it is trusted: it is only something for the kernel to try first.
//!
//! `tasks/DIGEST` has the evidence and the lemmas for the task with that digest. `names/DIGEST` has, for a property of
//! a file, the digest of its latest task, and so leads to the old evidence after an edit. Every write is a rename, so
//! runs can share the folder with no lock.

use std::fs;
use std::path::{Path, PathBuf};

use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::wire;

use crate::error::Error;
use crate::files::{self, digest};
use crate::finding::{Answer, Run};
use crate::input::Input;
use crate::portfolio::Earlier;
use crate::question::Question;

/// Each format has a folder of its own, so that different releases can share a cache.
const FORMAT: &str = "v1";
const MAX_ENTRY_MEBIBYTES: u64 = 256;
const DIGEST_CHARS: usize = 64;

pub struct Cache<'a> {
    folder: PathBuf,
    input: &'a Input,
}

struct Keys {
    task: String,
    name: String,
}

impl<'a> Cache<'a> {
    pub fn new(folder: &Path, input: &'a Input) -> Cache<'a> {
        Cache { folder: folder.join(FORMAT), input }
    }

    pub fn recall(&self, question: &Question) -> Option<Earlier> {
        let keys = self.keys(question);
        self.entry(&keys.task).or_else(|| self.entry(&self.latest(&keys)?))
    }

    /// What the kernel did not check now, it would not accept later, so that is not kept.
    pub fn keep(&self, question: &Question, answer: &Answer, lemmas: &[Lemmas]) -> Result<(), Error> {
        let checked = answer.winner().and_then(|run| Some((&run.backend, run.support.as_ref()?.judgement()?)));
        let Some((backend, judgement)) = checked else { return Ok(()) };
        let keys = self.keys(question);
        let replaced = self.latest(&keys).filter(|task| *task != keys.task);
        self.write("tasks", &keys.task, &wire::encode(&(backend, &judgement.claimed, lemmas)))?;
        self.write("names", &keys.name, keys.task.as_bytes())?;
        // So the cache does not grow with each edit. If another name led there too, that costs one search.
        let _ = replaced.map(|task| fs::remove_file(self.folder.join("tasks").join(task)));
        Ok(())
    }

    fn keys(&self, Question { system, property }: &Question) -> Keys {
        let (file, options) =
            (files::tidy(&self.input.file).into_os_string().into_encoded_bytes(), &self.input.options);
        Keys {
            task: digest(&wire::encode(&(system.digest(), wire::V1(&**property)))),
            name: digest(&wire::encode(&(
                file,
                &options.constants,
                u8::from(options.overflow_is_error) | u8::from(options.is_fair) << 1 | u8::from(options.is_ilp32) << 2,
                &property.name,
            ))),
        }
    }

    fn entry(&self, task: &str) -> Option<Earlier> {
        let (backend, claimed, lemmas): (String, _, _) = wire::decode(&self.read("tasks", task)?).ok()?;
        Some(Earlier { run: Run { counts: vec![("cached".into(), 1)], ..Run::new(&backend) }, claimed, lemmas })
    }

    fn latest(&self, keys: &Keys) -> Option<String> {
        let task = String::from_utf8(self.read("names", &keys.name)?).ok()?;
        // It becomes part of a path.
        (task.len() == DIGEST_CHARS && task.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(task)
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
        // Others may write here, so a link is replaced and never followed.
        let write = |()| files::replace(&folder.join(key), &[digest(content).as_bytes(), content].concat());
        fs::create_dir_all(&folder).and_then(write).map_err(|error| files::cannot_write(&folder, error))
    }
}
