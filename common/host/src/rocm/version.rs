//! The least ROCm that each GPU needs.

use std::fmt;
use std::path::Path;

use super::Error;
use crate::paths::{USER_WHEELS, data_dir};
use crate::settings::{or_warn, switch_setting};

/// A major and a minor number. HIP has those of its ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

const ALLOW_OLD: &str = "ZLUDA_ALLOW_OLD_ROCM";

const RDNA4: &str = "gfx12";

/// How a target's name begins, the least version for it, and what is wrong before that. The first row
/// that matches counts.
const LEAST: &[(&str, Version, &str)] = &[
    (RDNA4, Version(6, 4), "its compiler leaves out waits, so results can be wrong"),
    // Windows' HIP does not use ROCr.
    #[cfg(unix)]
    ("gfx1151", Version(7, 2), "its runtime miscounts the registers, so kernels can crash"),
    ("gfx950", Version(6, 4), "it does not know this GPU"),
    ("gfx1152", Version(6, 4), "it does not know this GPU"),
    ("gfx1153", Version(6, 4), "it does not know this GPU"),
    ("gfx", Version(6, 3), "zluda is not written for its compiler and runtime"),
];

impl Version {
    /// Reads the result of `hipRuntimeGetVersion`.
    pub fn of_hip(number: u32) -> Self {
        Self(number / 10_000_000, number / 100_000 % 100)
    }

    /// Refuses a GPU for which this ROCm is too old, unless the user has allowed that. `target` may
    /// have features, as in `gfx1010:xnack-`.
    pub fn check(self, target: &str) -> Result<(), Error> {
        let Some(error) = self.objection(target) else { return Ok(()) };
        refuse_unless_allowed(error, format_args!("ROCm {self}"), target)
    }

    /// As [`Self::check`], for every GPU that Linux lists. `root` is `/` but in tests.
    pub fn check_machine(self, root: &Path) -> Result<(), Error> {
        super::nodes(root).iter().try_for_each(|node| self.check(&node.target))
    }

    fn objection(self, target: &str) -> Option<Error> {
        let target = target.split(':').next()?.to_owned();
        let &(_, least, reason) = LEAST.iter().find(|(start, ..)| target.starts_with(start))?;
        (self < least).then_some(Error::TooOld { target, found: self, least, reason })
    }
}

/// As [`Version::check`], for comgr. `waits` says whether it waits for RDNA4's hazard.
pub fn check_compiler(target: &str, waits: impl FnOnce() -> bool) -> Result<(), Error> {
    if !target.starts_with(RDNA4) || waits() {
        return Ok(());
    }
    let error = Error::OldCompiler { target: target.to_owned() };
    refuse_unless_allowed(error, format_args!("this comgr"), target)
}

fn refuse_unless_allowed(error: Error, what: fmt::Arguments, target: &str) -> Result<(), Error> {
    if or_warn(switch_setting(ALLOW_OLD)) != Some(true) {
        return Err(error);
    }
    crate::log::warning(format_args!("{what} is too old for {target}, but {ALLOW_OLD} is set"));
    Ok(())
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// What to do about a ROCm that is too old for a GPU.
pub(super) fn cure(target: &str) -> String {
    let command = install_command(target);
    format!(
        "Install a newer one with\n  {command}\nand unset ZLUDA_ROCM_PATH, or set {ALLOW_OLD}=1 to take \
         the risk."
    )
}

/// The command that installs AMD's present ROCm for a GPU, without root, where the search finds it
/// before any older one.
fn install_command(target: &str) -> String {
    const INDEX: &str = "https://stable.repo.amd.com/rocm/whl-next/";
    let python = if cfg!(windows) { "py" } else { "python3" };
    let folder = data_dir().unwrap_or_default().join(USER_WHEELS);
    format!(
        "{python} -m pip install --upgrade --target \"{}\" --index-url {INDEX} \"rocm[libraries,device-{target}]\"",
        folder.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gpu_is_refused_below_its_least_version() {
        for (target, too_old, least) in [
            ("gfx1010:xnack-", 60_241_134, 60_342_134),
            ("gfx1150", 60_241_134, 60_342_134),
            ("gfx1151", 70_125_424, 70_253_211),
            ("gfx1153", 60_342_134, 60_443_484),
            ("gfx1200", 60_342_134, 60_443_484),
            ("gfx1201", 60_342_134, 100_000_000),
        ] {
            assert!(Version::of_hip(too_old).objection(target).is_some(), "{target}");
            assert!(Version::of_hip(least).objection(target).is_none(), "{target}");
        }
    }

    #[test]
    fn a_machine_is_judged_by_every_gpu_and_told_what_to_run() {
        let node = |version| format!("gfx_target_version {version}\ndrm_render_minor 128\n");
        let root = crate::rocm::tree(&[
            ("sys/class/kfd/kfd/topology/nodes/1/properties", &node(100306)),
            ("sys/class/kfd/kfd/topology/nodes/2/properties", &node(120001)),
        ]);
        Version(6, 4).check_machine(root.path()).unwrap();
        let message = Version(6, 3).check_machine(root.path()).unwrap_err().to_string();
        for part in ["gfx1201 needs ROCm 6.4", "pip install", USER_WHEELS, "device-gfx1201"] {
            assert!(message.contains(part), "{message}");
        }
    }
}
