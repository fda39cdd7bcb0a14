//! The choice between an AMD GPU and the virtual one.

use std::fs;
use std::path::{Path, PathBuf};

use super::Error;
use crate::settings::setting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpu {
    Amd,
    Virtual,
}

impl Gpu {
    /// Follows `ZLUDA_DEVICE`. Without it, an AMD GPU that is present is used even if it cannot be
    /// opened: a permissions mistake must be an error, not a thousandfold slowdown.
    pub fn choose() -> Result<Self, Error> {
        let wanted = setting("ZLUDA_DEVICE").unwrap_or_else(|| "auto".into());
        Self::choose_from(&wanted.to_string_lossy(), "/sys".as_ref())
    }

    fn choose_from(wanted: &str, sysfs: &Path) -> Result<Self, Error> {
        match wanted.trim().to_ascii_lowercase().as_str() {
            "amd" => Ok(Self::Amd),
            "virtual" => Ok(Self::Virtual),
            // Windows has no virtual GPU.
            "auto" if cfg!(windows) || amd_gpu_is_present(sysfs) => Ok(Self::Amd),
            "auto" => Ok(Self::Virtual),
            _ => Err(Error::BadDevice(wanted.to_owned())),
        }
    }
}

pub fn amd_gpu_is_present(sysfs: &Path) -> bool {
    on_pci_bus(sysfs) || known_to_kernel_driver(sysfs)
}

fn entries(dir: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn on_pci_bus(sysfs: &Path) -> bool {
    const VENDOR: &str = "0x1002";
    // Display controllers, and processing accelerators such as Instinct parts.
    const CLASSES: [&str; 2] = ["0x03", "0x12"];
    entries(sysfs.join("bus/pci/devices")).any(|device| {
        read(device.join("vendor")).trim() == VENDOR && {
            let class = read(device.join("class"));
            CLASSES.iter().any(|wanted| class.starts_with(wanted))
        }
    })
}

/// Containers may hide the PCI bus and still pass the compute driver through.
fn known_to_kernel_driver(sysfs: &Path) -> bool {
    entries(sysfs.join("class/kfd/kfd/topology/nodes"))
        .any(|node| read(node.join("gpu_id")).trim().parse::<u64>().is_ok_and(|id| id != 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(wanted: &str, files: &[(&str, &str)]) -> Result<Gpu, Error> {
        let sysfs = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = sysfs.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("{text}\n")).unwrap();
        }
        Gpu::choose_from(wanted, sysfs.path())
    }

    fn pci<'a>(vendor: &'a str, class: &'a str) -> [(&'a str, &'a str); 2] {
        [("bus/pci/devices/0/vendor", vendor), ("bus/pci/devices/0/class", class)]
    }

    #[test]
    fn the_virtual_gpu_is_chosen_only_without_an_amd_gpu() {
        let node = |id| [("class/kfd/kfd/topology/nodes/0/gpu_id", id)];
        for (files, expected) in [
            (&[][..], Gpu::Virtual),
            (&pci("0x1002", "0x030000"), Gpu::Amd),
            (&pci("0x1002", "0x120000"), Gpu::Amd),
            (&pci("0x1002", "0x040300"), Gpu::Virtual),
            (&pci("0x10de", "0x030000"), Gpu::Virtual),
            (&node("0"), Gpu::Virtual),
            (&node("51234"), Gpu::Amd),
        ] {
            assert_eq!(choose("auto", files).unwrap(), expected, "{files:?}");
        }
    }

    #[test]
    fn the_setting_forces_either_and_a_bad_value_is_named() {
        assert_eq!(choose(" AMD ", &[]).unwrap(), Gpu::Amd);
        assert_eq!(choose("virtual", &pci("0x1002", "0x030000")).unwrap(), Gpu::Virtual);
        assert!(choose("cpu", &[]).unwrap_err().to_string().contains("\"cpu\""));
    }
}
