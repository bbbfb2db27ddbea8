//! The files of a new plugin: one of `plugins/examples` under a new name, and the SDK that it needs.

const SDK: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const LICENCE: &str = include_str!("../../../LICENSE");
/// Cargo keeps the versions that it needs from this, which are those that Tribunal was tested with.
const LOCK: &str = include_str!("../../../Cargo.lock");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Example {
    Search,
    Bmc,
    Solver,
    C,
}

pub struct Scaffold {
    /// Paths within the new folder, with their contents.
    pub files: Vec<(String, String)>,
    /// The command that builds it there.
    pub build: String,
    /// What that makes.
    pub library: String,
}

impl Example {
    /// The name that it gives itself, and its source.
    fn source(self) -> (&'static str, &'static str) {
        match self {
            Example::Search => ("search", include_str!("../../examples/search/src/lib.rs")),
            Example::Bmc => ("bmc", include_str!("../../examples/bmc/src/lib.rs")),
            Example::Solver => ("brute", include_str!("../../examples/solver/src/lib.rs")),
            Example::C => ("dfs", include_str!("../../examples/c/backend.c")),
        }
    }

    pub fn named(self, name: &str) -> Result<Scaffold, &'static str> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-' || letter == '_';
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_plain) {
            return Err("a name starts with a letter, and has only letters, digits, `-` and `_`");
        }
        if SDK.iter().any(|(path, _)| path.split('/').next() == Some(&name.replace('_', "-"))) {
            return Err("a crate of the SDK has that name");
        }
        let (own_name, source) = self.source();
        let source = source.replace(&format!("\"{own_name}\""), &format!("\"{name}\""));
        let library = format!("lib{}.so", name.replace('-', "_"));
        if self == Example::C {
            let header = include_str!("../../host/include/tribunal.h").into();
            let files = vec![("backend.c".into(), source), ("tribunal.h".into(), header)];
            return Ok(Scaffold { files, build: format!("cc -O2 -shared -fPIC -o {library} backend.c"), library });
        }
        let manifest = include_str!("manifest.toml").replace("NAME", name);
        let own = [("Cargo.toml", &manifest[..]), ("Cargo.lock", LOCK), (".gitignore", "/target\n")];
        let own = own.into_iter().chain([("src/lib.rs", &source[..]), ("sdk/LICENSE", LICENCE)]);
        let sdk = SDK.iter().map(|(path, text)| (format!("sdk/{path}"), text.to_string()));
        let files = own.map(|(path, text)| (path.into(), text.into())).chain(sdk).collect();
        Ok(Scaffold { files, build: "cargo build --release".into(), library: format!("target/release/{library}") })
    }
}
