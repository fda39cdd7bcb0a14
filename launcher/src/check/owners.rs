//! The package that installed a file, as conda and pip record it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// For each folder that has been asked about, its packages' names and versions by relative path.
#[derive(Default)]
pub struct Owners(HashMap<PathBuf, HashMap<PathBuf, String>>);

impl Owners {
    /// The outermost record wins, since a conda package may hold a wheel's record too.
    pub fn of(&mut self, file: &Path) -> Option<String> {
        let file = file.canonicalize().ok()?;
        let folders: Vec<_> = file.ancestors().skip(1).collect();
        folders.into_iter().rev().find_map(|folder| {
            let records = self.0.entry(folder.to_owned()).or_insert_with(|| records_in(folder));
            records.get(file.strip_prefix(folder).ok()?).cloned()
        })
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn records_in(folder: &Path) -> HashMap<PathBuf, String> {
    let conda = entries(&folder.join("conda-meta")).filter_map(conda_record);
    let packages = entries(folder).filter_map(wheel_record).chain(conda);
    packages
        .flat_map(|(name, files)| files.into_iter().map(move |file| (file, name.clone())))
        .collect()
}

fn conda_record(path: PathBuf) -> Option<(String, Vec<PathBuf>)> {
    #[derive(Deserialize)]
    struct Record {
        name: String,
        version: String,
        files: Vec<PathBuf>,
    }
    let Record { name, version, files } = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    Some((format!("{name} {version}"), files))
}

/// The folder is `NAME-VERSION.dist-info`, and each line of its list is `PATH,HASH,SIZE`.
fn wheel_record(path: PathBuf) -> Option<(String, Vec<PathBuf>)> {
    let (name, version) =
        path.file_name()?.to_str()?.strip_suffix(".dist-info")?.split_once('-')?;
    let list = fs::read_to_string(path.join("RECORD")).ok()?;
    let files = list.lines().filter_map(|line| Some(line.rsplitn(3, ',').nth(2)?.into()));
    Some((format!("{} {version}", name.replace('_', "-")), files.collect()))
}
