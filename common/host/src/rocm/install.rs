//! The search for ROCm's libraries.

use std::path::{Path, PathBuf};

use super::Error;
use crate::paths::{USER_ROCM, data_dir};
use crate::settings::path_setting;
use crate::system::{COMGR, HIP, HIPRTC, LIBRARY_DIRS, ROOT_VARIABLE, USUAL_ROOT, system_dirs};

/// One installation's libraries.
#[derive(Clone, Debug, PartialEq)]
pub struct Rocm {
    pub hip: PathBuf,
    pub comgr: PathBuf,
    /// Only tests and benchmarks compile HIP C++.
    pub hiprtc: Option<PathBuf>,
}

/// A step of the search, named as the user would know it.
struct Place {
    name: String,
    dirs: Vec<PathBuf>,
}

impl Place {
    fn under(name: String, root: &Path) -> Self {
        Self { name, dirs: LIBRARY_DIRS.map(|dir| root.join(dir)).into() }
    }

    fn folder(root: &Path) -> Self {
        Self::under(root.display().to_string(), root)
    }

    fn variable(name: &str) -> Self {
        match path_setting(name) {
            Some(root) => Self::under(format!("{name} ({})", root.display()), &root),
            None => Self { name: format!("{name} (not set)"), dirs: Vec::new() },
        }
    }

    fn search(&self) -> Option<Rocm> {
        self.dirs.iter().find_map(|dir| Rocm::in_dir(dir))
    }
}

impl Rocm {
    /// Takes the first installation that has both HIP and comgr.
    pub fn find() -> Result<Self, Error> {
        let chosen = Place::variable("ZLUDA_ROCM_PATH");
        if let Some(rocm) = chosen.search() {
            return Ok(rocm);
        }
        let passed_over = (!chosen.dirs.is_empty()).then(|| chosen.name.clone());
        let mut places = vec![
            chosen,
            Place::variable(ROOT_VARIABLE),
            Place::folder(USUAL_ROOT.as_ref()),
            Place { name: "the system's library paths".to_owned(), dirs: system_dirs() },
        ];
        places.extend(data_dir().map(|dir| Place::folder(&dir.join(USER_ROCM))));
        let rocm = first_of(places)?;
        if let Some(name) = passed_over {
            crate::log::warning(format_args!("{name} holds no ROCm; using {}", rocm.hip.display()));
        }
        Ok(rocm)
    }

    /// The installation whose top folder is `root`.
    pub fn at(root: &Path) -> Result<Self, Error> {
        first_of(vec![Place::folder(root)])
    }

    fn in_dir(dir: &Path) -> Option<Self> {
        let dir = std::path::absolute(dir).ok()?;
        let newest = |names: &[&str]| names.iter().map(|n| dir.join(n)).find(|p| p.exists());
        Some(Self { hip: newest(&HIP)?, comgr: newest(&COMGR)?, hiprtc: newest(&HIPRTC) })
    }
}

fn first_of(places: Vec<Place>) -> Result<Rocm, Error> {
    let found = places.iter().find_map(Place::search);
    found.ok_or_else(|| Error::NotFound { tried: places.into_iter().map(|p| p.name).collect() })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn tree(files: &[&str]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        root
    }

    #[test]
    fn the_first_whole_installation_wins() {
        let half = tree(&["lib/libamdhip64.so.6"]);
        let old = tree(&["lib/libamdhip64.so.5", "lib/libamd_comgr.so.2"]);
        let whole = tree(&["lib64/libamdhip64.so.6", "lib64/libamd_comgr.so.3"]);
        let later = tree(&["lib/libamdhip64.so.7", "lib/libamd_comgr.so.3"]);
        let places = [&half, &old, &whole, &later].map(|root| Place::folder(root.path()));
        let rocm = first_of(places.into()).unwrap();
        assert_eq!(rocm.hip, whole.path().join("lib64/libamdhip64.so.6"));
        assert_eq!(rocm.comgr, whole.path().join("lib64/libamd_comgr.so.3"));
        assert_eq!(rocm.hiprtc, None);
    }

    #[test]
    fn a_failed_search_says_what_was_tried_and_what_to_run() {
        let empty = tree(&[]);
        let places = vec![Place::variable("ZLUDA_TEST_UNSET"), Place::folder(empty.path())];
        let message = first_of(places).unwrap_err().to_string();
        for part in ["ZLUDA_TEST_UNSET (not set)", empty.path().to_str().unwrap(), "cargo xtask"] {
            assert!(message.contains(part), "{message}");
        }
    }
}
