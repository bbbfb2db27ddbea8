//! From paths and manifests to the models of a suite.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tribunal_engine::audit::Waiver;
use tribunal_engine::frontends::{self, Frontend};
use tribunal_engine::{Error, LoadOptions, Options, files};
use walkdir::WalkDir;

use super::arguments::{Models, Settings};
use super::manifest::{self, Listed};
use super::row::Expect;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// One model, with everything that its result depends on apart from its content.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    pub file: OsString,
    pub reading: LoadOptions,
    /// Without the limits.
    pub options: Options,
    pub compares: bool,
    pub timeout: Duration,
    pub memory: Option<u64>,
    pub threads: Option<usize>,
    pub expect: Expect,
    pub allows_unknown: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audit>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Audit {
    pub with: Vec<OsString>,
    pub runtime_exceptions: bool,
    pub waivers: Vec<Waiver>,
}

/// What is asked for a model in one place.
#[derive(Clone, Default, PartialEq)]
pub struct Wishes {
    pub settings: Settings,
    pub expect: Option<Expect>,
    pub allows_unknown: Option<bool>,
    pub skips: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Wishes {
    fn or(self, base: &Wishes) -> Wishes {
        Wishes {
            settings: self.settings.or(&base.settings),
            expect: self.expect.or(base.expect.clone()),
            allows_unknown: self.allows_unknown.or(base.allows_unknown),
            skips: self.skips.or(base.skips),
        }
    }
}

impl Shard {
    /// Dealing in turn spreads a family of hard models over the shards.
    pub fn takes(self, position: usize) -> bool {
        position.checked_rem(self.count).is_some_and(|turn| turn + 1 == self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let numbers = numbers.filter(|(index, count)| (1..=*count).contains(index));
        numbers.map(|(index, count)| Shard { index, count }).ok_or("expected I/N with I from 1 to N, such as 2/3")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// A folder that has this file stands for it.
const OWN_MANIFEST: &str = "tribunal.toml";

/// Every model of every shard, in order of name.
pub fn jobs(args: &Models, compares: bool) -> Result<Vec<Job>, Error> {
    let mut listed = Vec::new();
    for path in &args.paths {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            listed.extend(manifest::read(path)?);
        } else if path.join(OWN_MANIFEST).is_file() {
            listed.extend(manifest::read(&path.join(OWN_MANIFEST))?);
        } else {
            listed.push(Listed { path: path.clone(), name: None, own: Wishes::default(), defaults: Wishes::default() });
        }
    }
    // A file's own entry refines those of the folders that hold it, and a folder's those of the folders above.
    let (mut folders, files): (Vec<_>, Vec<_>) = listed.into_iter().partition(|listed| listed.path.is_dir());
    folders.sort_by_key(|folder| files::tidy(&folder.path).components().count());
    let mut inherited: BTreeMap<PathBuf, Listed> = BTreeMap::new();
    for folder in folders {
        let settings = args.settings.clone().or(&folder.own.settings).or(&folder.defaults.settings);
        for path in models_in(&folder.path, settings.lang.as_deref())? {
            let own =
                Listed { path: path.clone(), name: None, own: folder.own.clone(), defaults: folder.defaults.clone() };
            inherited.insert(path.clone(), refine(own, inherited.get(&path)));
        }
    }
    let files = files.into_iter().map(|file| {
        let path = files::tidy(&file.path);
        refine(Listed { path: path.clone(), ..file }, inherited.get(&path))
    });
    let files = files.collect_vec();
    files.iter().for_each(|file| drop(inherited.remove(&file.path)));

    let mut models = BTreeMap::new();
    for Listed { path, name, own, defaults } in files.into_iter().chain(inherited.into_values()) {
        let (name, model) = (name.unwrap_or_else(|| name_of(&path)), (path, own.or(&defaults)));
        if models.insert(name.clone(), model.clone()).is_some_and(|earlier| earlier != model) {
            return Err(Error::Usage(format!("{name} is listed twice, differently; give each entry its own `name`")));
        }
    }
    models.retain(|_, (_, wishes)| wishes.skips != Some(true));
    if models.is_empty() {
        return Err(Error::Usage("every model of the suite is skipped".into()));
    }
    Ok(models.into_iter().map(|(name, (file, wishes))| job(name, file, wishes, args, compares)).collect())
}

fn refine(listed: Listed, base: Option<&Listed>) -> Listed {
    match base {
        Some(base) => Listed { own: listed.own.or(&base.own), defaults: listed.defaults.or(&base.defaults), ..listed },
        None => listed,
    }
}

pub fn name_of(path: &Path) -> String {
    path.to_str().map_or_else(|| path.as_os_str().as_encoded_bytes().escape_ascii().to_string(), String::from)
}

/// What cannot be read counts as a model, so that it fails a row of its own.
///
/// C often lies beside models as what they are about, so it counts only where it is the language, and then alone.
fn models_in(folder: &Path, language: Option<&str>) -> Result<Vec<PathBuf>, Error> {
    let wants_c = language.and_then(frontends::named).is_some_and(Frontend::is_c);
    let is_model = |path: &Path| frontends::of_file(path).is_some_and(|frontend| frontend.is_c() == wants_c);
    let visible = WalkDir::new(folder)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let models = visible.filter_map(|entry| match entry {
        Ok(entry) => (!entry.file_type().is_dir() && is_model(entry.path())).then(|| files::tidy(entry.path())),
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => error.path().filter(|path| is_model(path) || path.is_dir()).map(files::tidy),
    });
    let models = models.collect_vec();
    if models.is_empty() { Err(Error::Usage(format!("{} holds no model", folder.display()))) } else { Ok(models) }
}

fn job(name: String, file: PathBuf, wishes: Wishes, args: &Models, compares: bool) -> Job {
    let (settings, mut expect) = (args.settings.clone().or(&wishes.settings), wishes.expect.unwrap_or_default());
    if let Some(asked) = &args.settings.property {
        expect.named.retain(|property, _| asked.contains(property));
    }
    let (reading, mut options) = settings.clone().into_options();
    (options.plugins, options.trusted) = (args.plugin.iter().map(PathBuf::from).collect(), args.trust.clone());
    Job {
        name,
        file: file.into(),
        reading,
        options,
        compares,
        timeout: settings.model_timeout.unwrap_or(DEFAULT_TIMEOUT),
        memory: settings.model_memory,
        threads: settings.model_threads.map(NonZeroUsize::get),
        expect,
        allows_unknown: wishes.allows_unknown.unwrap_or(false),
        audit: None,
    }
}
