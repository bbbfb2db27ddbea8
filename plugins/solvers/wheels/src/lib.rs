//! For build scripts: gets each solver's shared libraries from the wheel that its makers publish.
//!
//! pip fetches a wheel by its hash, once for each target folder, into `target/solvers`. To build
//! offline or on another platform than x86-64 Linux, set `TRIBUNAL_SOLVER_LIBRARIES` to a folder
//! laid out like that one: a subfolder for each solver, with its libraries under their sonames and
//! their licences beside them.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub const LIBRARIES_SETTING: &str = "TRIBUNAL_SOLVER_LIBRARIES";

pub struct Wheel {
    /// The library's name for the linker.
    name: &'static str,
    package: &'static str,
    version: &'static str,
    sha256: &'static str,
    /// The wheel's folder of libraries.
    libraries: &'static str,
    /// The wheel's folders of licences.
    licences: &'static [&'static str],
    /// For a wheel that lacks its licence.
    licence_text: Option<&'static str>,
}

pub const Z3: Wheel = Wheel {
    name: "z3",
    package: "z3-solver",
    version: "5.5.0.0",
    sha256: "fd14a8733748c4e5a6f8aa458ab592753436c97ee0900a17bcfd6f618bc7d060",
    libraries: "z3/lib",
    licences: &[],
    licence_text: Some(include_str!("../z3-LICENSE.txt")),
};

pub const CVC5: Wheel = Wheel {
    name: "cvc5",
    package: "cvc5",
    version: "1.4.2",
    sha256: "fad09688fd0ee6ef6e8ce81fbf7e2ebaab466bd1b4bd6fefe0dd24ca772d089f",
    libraries: "cvc5.libs",
    licences: &["cvc5-1.4.2.dist-info/licenses", "cvc5-1.4.2.dist-info/licenses/licenses"],
    licence_text: None,
};

pub fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR for build scripts").into()
}

/// The folder that all of cargo's profiles share.
pub fn target_folder() -> PathBuf {
    out_dir().ancestors().nth(4).expect("OUT_DIR is PROFILE/build/PACKAGE/out").into()
}

/// The folder with a subfolder for each solver.
pub fn libraries_folder() -> PathBuf {
    println!("cargo::rerun-if-env-changed={LIBRARIES_SETTING}");
    env::var_os(LIBRARIES_SETTING).map_or_else(|| target_folder().join("solvers"), PathBuf::from)
}

impl Wheel {
    /// The solver's libraries and licences, fetched if need be.
    pub fn files(&self) -> io::Result<Vec<PathBuf>> {
        let folder = libraries_folder().join(format!("{}-{}", self.name, self.version));
        if !folder.is_dir() {
            if env::var_os(LIBRARIES_SETTING).is_some() {
                return Err(io::Error::other(format!("{LIBRARIES_SETTING} is set, but {folder:?} is no folder")));
            }
            self.fetch(&folder)?;
        }
        files_in(&folder)
    }

    /// Links the package that is being built with the solver.
    ///
    /// Cargo runs tests with the folders that build scripts name on the library path, if they are
    /// in the profile's folder. So the links made here also serve the tests of dependent packages.
    pub fn link(&self) -> io::Result<()> {
        let (files, links) = (self.files()?, out_dir().join("lib"));
        if links.exists() {
            fs::remove_dir_all(&links)?;
        }
        fs::create_dir(&links)?;
        files.iter().try_for_each(|file| symlink(file, links.join(name_of(file))))?;
        let is_main = |file: &&PathBuf| name_of(file).split(['.', '-']).next() == Some(&format!("lib{}", self.name));
        let main = files.iter().find(is_main).ok_or_else(|| io::Error::other(format!("no lib{}", self.name)))?;
        let for_linker = links.join(format!("lib{}.so", self.name));
        if !for_linker.exists() {
            symlink(main, for_linker)?;
        }
        println!("cargo::rerun-if-changed={}", main.display());
        println!("cargo::rustc-link-search=native={}", links.display());
        println!("cargo::rustc-link-lib=dylib={}", self.name);
        // The older kind of search path wins over LD_LIBRARY_PATH, so a plugin gets the solver beside it.
        println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN");
        if env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", links.display());
        }
        Ok(())
    }

    fn fetch(&self, folder: &Path) -> io::Result<()> {
        if env::var("TARGET").is_ok_and(|target| target != "x86_64-unknown-linux-gnu") {
            return Err(io::Error::other(format!("no wheel is pinned for this platform: set {LIBRARIES_SETTING}")));
        }
        let parent = folder.parent().expect("the folder has a name");
        fs::create_dir_all(parent)?;
        let scratch = tempfile::tempdir_in(parent)?;
        let (wheel, kept) = (scratch.path().join("wheel"), scratch.path().join("kept"));
        self.install(&scratch.path().join("requirements.txt"), &wheel)?;
        fs::create_dir(&kept)?;
        for library in files_in(&wheel.join(self.libraries))? {
            if name_of(&library).contains(".so.") && !name_of(&library).contains("parser") {
                fs::rename(&library, kept.join(name_of(&library)))?;
            }
        }
        for licences in self.licences {
            for licence in files_in(&wheel.join(licences))? {
                fs::rename(&licence, kept.join(format!("{}-{}", self.name, name_of(&licence))))?;
            }
        }
        if let Some(text) = self.licence_text {
            fs::write(kept.join(format!("{}-LICENSE.txt", self.name)), text)?;
        }
        // Cargo would take files that are newer than the build script's start for a change.
        for file in files_in(&kept)? {
            fs::File::open(file)?.set_modified(std::time::UNIX_EPOCH)?;
        }
        // Another build script may have been quicker.
        fs::rename(kept, folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
    }

    fn install(&self, requirements: &Path, into: &Path) -> io::Result<()> {
        fs::write(requirements, format!("{}=={} --hash=sha256:{}\n", self.package, self.version, self.sha256))?;
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--require-hashes", "--no-deps", "--no-compile"]);
        pip.args(["--only-binary=:all:", "--python-version=3.11"]);
        pip.args(["--platform=manylinux_2_27_x86_64", "--platform=manylinux2014_x86_64"]);
        match pip.arg("--target").arg(into).arg("--requirement").arg(requirements).status() {
            Ok(status) if status.success() => Ok(()),
            failure => Err(io::Error::other(format!(
                "`python3 -m pip` could not get {} ({failure:?}). Install pip, or set {LIBRARIES_SETTING}",
                self.package
            ))),
        }
    }
}

pub fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into()
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}
