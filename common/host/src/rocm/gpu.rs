//! The machine's AMD GPUs, and the choice between them and the virtual one. `root` is `/` but in tests.

use std::fs;
use std::path::{Path, PathBuf};

use super::Error;
use super::layout::matching;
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
        Self::choose_from(&wanted.to_string_lossy(), "/".as_ref())
    }

    fn choose_from(wanted: &str, root: &Path) -> Result<Self, Error> {
        match wanted.trim().to_ascii_lowercase().as_str() {
            "amd" => Ok(Self::Amd),
            "virtual" => Ok(Self::Virtual),
            // Windows has no virtual GPU.
            "auto" if cfg!(windows) || amd_gpu_is_present(root) => Ok(Self::Amd),
            "auto" => Ok(Self::Virtual),
            _ => Err(Error::BadDevice(wanted.to_owned())),
        }
    }
}

pub fn amd_gpu_is_present(root: &Path) -> bool {
    let sysfs = root.join("sys");
    on_pci_bus(&sysfs) || known_to_kernel_driver(&sysfs) || has_wsl_gpu(root)
}

/// WSL2 has one device file for every maker's GPUs, so Windows' drivers tell whose they are. AMD's
/// have names such as `u0390955.inf_amd64_53cfc5cd131b06d4`. A container may be given only the file.
pub fn has_wsl_gpu(root: &Path) -> bool {
    let drivers = root.join("usr/lib/wsl/drivers");
    root.join("dev/dxg").exists() && (!drivers.exists() || !matching(&drivers, "u0*").is_empty())
}

/// A GPU that the kernel's compute driver has taken on.
pub struct Node {
    pub target: String,
    pub render_file: PathBuf,
}

pub fn nodes(root: &Path) -> Vec<Node> {
    let node = |folder: PathBuf| {
        let properties = read(folder.join("properties"));
        let property = |wanted: &str| {
            let mut rows = properties.lines().filter_map(|line| line.split_once(' '));
            rows.find(|(name, _)| *name == wanted)?.1.parse::<u32>().ok()
        };
        // Such as 110000 for gfx1100 and 90010 for gfx90a. A CPU's is 0.
        let version = property("gfx_target_version").filter(|&version| version != 0)?;
        Some(Node {
            target: format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100),
            render_file: root.join(format!("dev/dri/renderD{}", property("drm_render_minor")?)),
        })
    };
    let mut folders: Vec<_> = entries(root.join("sys/class/kfd/kfd/topology/nodes")).collect();
    folders.sort();
    folders.into_iter().filter_map(node).collect()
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
        Gpu::choose_from(wanted, crate::rocm::tree(files).path())
    }

    fn pci<'a>(vendor: &'a str, class: &'a str) -> [(&'a str, &'a str); 2] {
        [("sys/bus/pci/devices/0/vendor", vendor), ("sys/bus/pci/devices/0/class", class)]
    }

    #[test]
    fn the_virtual_gpu_is_chosen_only_without_an_amd_gpu() {
        let node = |id| [("sys/class/kfd/kfd/topology/nodes/0/gpu_id", id)];
        let (dxg, amd, nvidia) = (
            ("dev/dxg", ""),
            ("usr/lib/wsl/drivers/u0390955.inf_amd64_53cf/file", ""),
            ("usr/lib/wsl/drivers/nvlti.inf_amd64_70bf/file", ""),
        );
        for (files, expected) in [
            (&[][..], Gpu::Virtual),
            (&pci("0x1002", "0x030000"), Gpu::Amd),
            (&pci("0x1002", "0x120000"), Gpu::Amd),
            (&pci("0x1002", "0x040300"), Gpu::Virtual),
            (&pci("0x10de", "0x030000"), Gpu::Virtual),
            (&node("0"), Gpu::Virtual),
            (&node("51234"), Gpu::Amd),
            (&[dxg, amd, nvidia], Gpu::Amd),
            (&[dxg], Gpu::Amd),
            (&[dxg, nvidia], Gpu::Virtual),
            (&[amd], Gpu::Virtual),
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
