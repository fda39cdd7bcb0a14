//! The GPUs that the kernel knows, and whether this user may open them. `root` is `/` but in tests.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Check;

/// A GPU that the kernel's compute driver has taken on.
struct Node {
    target: String,
    render_file: PathBuf,
}

fn nodes(root: &Path) -> Vec<Node> {
    let node = |folder: PathBuf| {
        let properties = fs::read_to_string(folder.join("properties")).ok()?;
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
    let entries = fs::read_dir(root.join("sys/class/kfd/kfd/topology/nodes")).into_iter().flatten();
    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders.into_iter().filter_map(node).collect()
}

pub fn gpus(root: &Path) -> Vec<Check> {
    let describe = |node: &Node| match ptx::Target::parse(&node.target) {
        Ok(_) => Check::ok("gpu", format!("{} at {}", node.target, node.render_file.display())),
        Err(error) => Check::note("gpu", error, "use a Radeon of the RX 5000 series or later"),
    };
    match &nodes(root)[..] {
        [] if host::rocm::amd_gpu_is_present(&root.join("sys")) => vec![Check::problem(
            "gpu",
            "there is an AMD GPU, but the kernel's compute driver does not list it",
            "load the amdgpu module, and see `dmesg` for why it did not take the GPU",
        )],
        [] => vec![Check::note(
            "gpu",
            "no AMD GPU, so programs run on the virtual one, which is slow",
            "if this is a container, start it with `--device /dev/kfd --device /dev/dri`",
        )],
        nodes => nodes.iter().map(describe).collect(),
    }
}

pub fn permissions(root: &Path) -> Vec<Check> {
    let files = nodes(root).into_iter().map(|node| node.render_file);
    let open = |file: PathBuf| match fs::File::options().read(true).write(true).open(&file) {
        Ok(_) => Check::ok("permissions", file.display()),
        Err(error) => {
            let cure = match error.kind() {
                ErrorKind::NotFound => {
                    "load the amdgpu module; give a container `--device /dev/kfd --device /dev/dri`"
                }
                _ => "run `sudo usermod -aG render,video $USER`, and log in again",
            };
            Check::problem("permissions", format!("cannot open {}: {error}", file.display()), cure)
        }
    };
    [root.join("dev/kfd")].into_iter().chain(files).map(open).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::Status::{self, Note, Problem};

    fn machine(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = root.path().join(name.replace("NODES", "sys/class/kfd/kfd/topology/nodes"));
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        root
    }

    #[track_caller]
    fn expect(checks: Vec<Check>, expected: &[(Status, &str)]) {
        let matches = |(check, (status, part)): (&Check, &(Status, &str))| {
            check.status == *status && format!("{check:?}").contains(part)
        };
        assert!(
            checks.len() == expected.len() && checks.iter().zip(expected).all(matches),
            "{checks:#?}"
        );
    }

    #[test]
    fn each_gpu_and_device_file_is_judged() {
        let root = machine(&[
            ("NODES/0/properties", "gfx_target_version 0\ndrm_render_minor 0\n"),
            (
                "NODES/1/properties",
                "simd_count 192\ngfx_target_version 110000\ndrm_render_minor 128\n",
            ),
            ("NODES/2/properties", "gfx_target_version 90010\ndrm_render_minor 129\n"),
            ("dev/kfd", ""),
            // Not even root can open a folder for writing.
            ("dev/dri/renderD128/file", ""),
        ]);
        expect(gpus(root.path()), &[(Status::Ok, "gfx1100"), (Note, "`gfx90a` runs waves of 64")]);
        let files = [(Status::Ok, "dev/kfd"), (Problem, "usermod"), (Problem, "--device")];
        expect(permissions(root.path()), &files);
    }

    #[test]
    fn a_gpu_without_its_kernel_driver_is_a_problem() {
        let pci =
            [("sys/bus/pci/devices/0/vendor", "0x1002"), ("sys/bus/pci/devices/0/class", "0x0300")];
        expect(gpus(machine(&pci).path()), &[(Problem, "amdgpu")]);
        expect(gpus(machine(&[]).path()), &[(Note, "virtual")]);
    }
}
