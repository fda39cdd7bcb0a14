//! The search for ROCm's libraries.

use std::path::{Path, PathBuf};

use super::Error;
use super::layout::{CORE_WHEEL, LIBRARY_WHEELS, Layout, NATIVE, matching};
use crate::paths::{USER_ROCM, USER_WHEELS, data_dir};
use crate::settings::path_setting;
use crate::system::{ROOT_VARIABLE, USUAL_ROOT, system_dirs};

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
        let dirs = NATIVE.library_dirs.iter().map(|dir| root.join(dir));
        Self { name, dirs: dirs.chain(core_wheels(root)).collect() }
    }

    /// The active Python environment, the user's own packages and the system's.
    fn python() -> Self {
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(path_setting);
        let shared = std::env::home_dir().map(|home| home.join(".local")).into_iter();
        let shared = shared.chain(["/usr/local".into()]).filter(|_| cfg!(unix));
        let dirs = active.chain(shared).flat_map(|root| core_wheels(&root)).collect();
        Self { name: "AMD's wheels among Python's packages".to_owned(), dirs }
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
        self.dirs.iter().find_map(|dir| Rocm::in_dir(dir, NATIVE))
    }
}

fn core_wheels(root: &Path) -> Vec<PathBuf> {
    let packages = NATIVE.package_dirs.iter().flat_map(|dir| matching(root, dir));
    packages.map(|dir| dir.join(CORE_WHEEL).join(NATIVE.wheel_dir)).collect()
}

impl Rocm {
    /// Takes the first installation that has both HIP and comgr.
    pub fn find() -> Result<Self, Error> {
        let chosen = Place::variable("ZLUDA_ROCM_PATH");
        if let Some(rocm) = chosen.search() {
            return Ok(rocm);
        }
        let passed_over = (!chosen.dirs.is_empty()).then(|| chosen.name.clone());
        let ours = |name| data_dir().map(|dir| Place::folder(&dir.join(name)));
        let mut places = vec![chosen];
        // These were installed because another ROCm was too old.
        places.extend(ours(USER_WHEELS));
        places.extend([
            Place::variable(ROOT_VARIABLE),
            Place::folder(USUAL_ROOT.as_ref()),
            Place { name: "the system's library paths".to_owned(), dirs: system_dirs() },
            Place::python(),
        ]);
        places.extend(ours(USER_ROCM));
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

    /// The folders that may have rocBLAS and the others, in order of preference.
    pub fn library_dirs(&self) -> Vec<PathBuf> {
        let Some(beside_hip) = self.hip.parent() else { return Vec::new() };
        let packages =
            beside_hip.parent().filter(|it| it.ends_with(CORE_WHEEL)).and_then(Path::parent);
        let wheels = packages.into_iter().flat_map(|dir| matching(dir, LIBRARY_WHEELS));
        wheels.map(|wheel| wheel.join(NATIVE.wheel_dir)).chain([beside_hip.to_owned()]).collect()
    }

    fn in_dir(dir: &Path, layout: &Layout) -> Option<Self> {
        let dir = std::path::absolute(dir).ok()?;
        let best = |names: &[&str]| names.iter().flat_map(|name| matching(&dir, name)).next();
        Some(Self {
            hip: best(layout.hip)?,
            comgr: best(layout.comgr)?,
            hiprtc: best(layout.hiprtc),
        })
    }
}

fn first_of(places: Vec<Place>) -> Result<Rocm, Error> {
    let found = places.iter().find_map(Place::search);
    found.ok_or_else(|| Error::NotFound { tried: places.into_iter().map(|p| p.name).collect() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rocm::layout::WINDOWS;

    fn tree(files: &[&str]) -> tempfile::TempDir {
        crate::rocm::tree(&Vec::from_iter(files.iter().map(|&file| (file, ""))))
    }

    #[test]
    fn each_name_of_comgr_on_windows_is_known_and_the_newest_wins() {
        for names in [
            &["amd_comgr.dll"][..],
            &["amd_comgr_drivers.dll", "amd_comgr_2.dll", "amd_comgr.dll"],
            &["amd_comgr_3.dll", "amd_comgr_2.dll", "amd_comgr.dll"],
            &["amd_comgr0713.dll", "amd_comgr0702.dll", "amd_comgr0604.dll"],
        ] {
            let folder = tree(&[&["amdhip64_7.dll"], names].concat());
            let found = Rocm::in_dir(folder.path(), &WINDOWS).map(|rocm| rocm.comgr);
            assert_eq!(found, Some(folder.path().join(names[0])));
        }
        let hip_5 = tree(&["amdhip64.dll", "amd_comgr.dll"]);
        assert_eq!(Rocm::in_dir(hip_5.path(), &WINDOWS), None);
    }

    #[test]
    fn wheels_are_found_from_any_folder_that_a_user_might_name() {
        let environment = tree(&[
            "lib/python3.12/site-packages/_rocm_sdk_core/lib/libamdhip64.so.7",
            "lib/python3.12/site-packages/_rocm_sdk_core/lib/libamd_comgr.so.3",
            "lib/python3.12/site-packages/_rocm_sdk_libraries_gfx120X_all/lib/librocblas.so.5",
        ]);
        let packages = environment.path().join("lib/python3.12/site-packages");
        let dirs = ["_rocm_sdk_libraries_gfx120X_all/lib", "_rocm_sdk_core/lib"];
        for root in [environment.path(), &packages, &packages.join("_rocm_sdk_core")] {
            assert_eq!(Rocm::at(root).unwrap().library_dirs(), dirs.map(|dir| packages.join(dir)));
        }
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
