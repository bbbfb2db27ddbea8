//! The TOML manifest. It has no way to load or trust a plugin.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use itertools::Itertools;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};
use tribunal_engine::{Error, files, frontends};
use tribunal_syntax::Source;

use super::arguments::Settings;
use super::plan::Wishes;
use super::row::{Expect, Expected};
use crate::values::{self, Certify, DataModel, Overflow};

const FORMAT: u32 = 1;
const MAX_MANIFEST_MEBIBYTES: u64 = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    format: Option<Spanned<u32>>,
    defaults: Option<Spanned<Entry>>,
    #[serde(default)]
    model: Vec<Spanned<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    path: Option<PathBuf>,
    name: Option<String>,
    #[serde(deserialize_with = "expect")]
    expect: Option<Expect>,
    allow_unknown: Option<bool>,
    skip: Option<bool>,
    #[serde(deserialize_with = "timeout")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "memory")]
    memory: Option<u64>,
    threads: Option<NonZeroUsize>,
    backends: Option<Vec<String>>,
    solver: Option<String>,
    properties: Option<Vec<String>>,
    set: BTreeMap<String, Value>,
    #[serde(deserialize_with = "language")]
    lang: Option<String>,
    #[serde(deserialize_with = "choice")]
    overflow: Option<Overflow>,
    fair: Option<bool>,
    include: Option<Vec<PathBuf>>,
    #[serde(deserialize_with = "choice")]
    data_model: Option<DataModel>,
    #[serde(deserialize_with = "choice")]
    certify: Option<Certify>,
    seed: Option<u64>,
    steps: Option<u64>,
}

/// A file or folder that a manifest or the command line lists.
pub struct Listed {
    pub path: PathBuf,
    pub name: Option<String>,
    pub own: Wishes,
    pub defaults: Wishes,
}

pub fn read(path: &Path) -> Result<Vec<Listed>, Error> {
    let source = Source::new("", &String::from_utf8_lossy(&files::read(path, MAX_MANIFEST_MEBIBYTES)?));
    let fault = |offset: usize, cause: &str| {
        let span = source.span(offset);
        Error::Source(format!("{}:{}:{}: error: {cause}", path.display(), span.line, span.column))
    };
    let manifest: Manifest = toml::from_str(source.text())
        .map_err(|error| fault(error.span().unwrap_or_default().start, error.message().trim()))?;
    if let Some(format) = manifest.format.filter(|format| *format.get_ref() != FORMAT) {
        return Err(fault(format.span().start, &format!("this release reads manifests of format {FORMAT}")));
    }
    let defaults = manifest.defaults.unwrap_or(Spanned::new(0..0, Entry::default()));
    if defaults.get_ref().path.is_some() || defaults.get_ref().name.is_some() {
        return Err(fault(defaults.span().start, "`path` and `name` belong in a [[model]]"));
    }
    if manifest.model.is_empty() {
        return Err(Error::Usage(format!("{} lists no [[model]]", path.display())));
    }
    let folder = path.parent().unwrap_or(path);
    let defaults = defaults.into_inner().wishes(folder);
    let listed = manifest.model.into_iter().map(|entry| {
        let (start, mut entry) = (entry.span().start, entry.into_inner());
        let relative = entry.path.take().ok_or_else(|| fault(start, "a [[model]] needs a `path`"))?;
        let (path, name) = (folder.join(relative), entry.name.take());
        if name.is_some() && path.is_dir() {
            return Err(fault(start, "only a file can have a `name`"));
        }
        Ok(Listed { path, name, own: entry.wishes(folder), defaults: defaults.clone() })
    });
    listed.collect()
}

impl Entry {
    /// Its paths start from the folder.
    fn wishes(self, folder: &Path) -> Wishes {
        let settings = Settings {
            model_timeout: self.timeout,
            model_memory: self.memory,
            model_threads: self.threads,
            backend: self.backends,
            solver: self.solver,
            property: self.properties,
            set: self.set.into_iter().map(|(name, value)| (name, bare(value))).collect(),
            define: Vec::new(),
            lang: self.lang,
            overflow: self.overflow,
            fair: self.fair,
            include: self.include.map(|folders| folders.iter().map(|it| folder.join(it)).collect()),
            data_model: self.data_model,
            certify: self.certify,
            seed: self.seed,
            steps: self.steps,
        };
        Wishes { settings, expect: self.expect, allows_unknown: self.allow_unknown, skips: self.skip }
    }
}

/// A value as one would type it on the command line.
fn bare(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn timeout<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    values::seconds(&bare(Value::deserialize(input)?)).map(Some).map_err(D::Error::custom)
}

fn memory<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    values::size(&bare(Value::deserialize(input)?)).map(Some).map_err(D::Error::custom)
}

fn language<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let name = Some(String::deserialize(input)?).filter(|name| frontends::named(name).is_some());
    name.map(Some).ok_or_else(|| D::Error::custom(format!("expected one of {}", frontends::list())))
}

fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(input: D) -> Result<Option<T>, D::Error> {
    T::from_str(&String::deserialize(input)?, true).map(Some).map_err(|_| {
        let words = T::value_variants().iter().filter_map(T::to_possible_value);
        D::Error::custom(format!("expected one of {}", words.map(|word| word.get_name().to_owned()).join(", ")))
    })
}

fn expect<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Expect>, D::Error> {
    let expect = match Value::deserialize(input)? {
        named @ Value::Table(_) => named.try_into().map(|named| Expect { named, others: Expected::Holds }),
        every => every.try_into().map(|others| Expect { named: BTreeMap::new(), others }),
    };
    let wanted =
        "expected holds, violated, vacuous or any, or a table of them; a property's name with a dot needs quotes";
    expect.map(Some).map_err(|_| D::Error::custom(wanted))
}
