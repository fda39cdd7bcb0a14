//! The GPUs that the kernel knows, and whether this user may open them. `root` is `/` but in tests.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use host::rocm::{Node, amd_gpu_is_present, has_wsl_gpu, nodes};

use super::Check;

pub fn gpus(root: &Path) -> Vec<Check> {
    let describe = |node: &Node| match ptx::Target::parse(&node.target) {
        Ok(_) => Check::ok("gpu", format!("{} at {}", node.target, node.render_file.display())),
        Err(error) => Check::note("gpu", error, "use a Radeon of the RX 5000 series or later"),
    };
    match &nodes(root)[..] {
        [] if has_wsl_gpu(root) => vec![Check::note(
            "gpu",
            "WSL2 passes on Windows' GPUs, which only a ROCm built for it can use",
            "if no device is listed below, follow AMD's guide to ROCm on WSL, which adds librocdxg",
        )],
        [] if amd_gpu_is_present(root) => vec![Check::problem(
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
    let compute_file = root.join(if has_wsl_gpu(root) { "dev/dxg" } else { "dev/kfd" });
    [compute_file].into_iter().chain(files).map(open).collect()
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
            ("NODES/2/properties", "gfx_target_version 70001\ndrm_render_minor 129\n"),
            ("dev/kfd", ""),
            // Not even root can open a folder for writing.
            ("dev/dri/renderD128/file", ""),
        ]);
        expect(
            gpus(root.path()),
            &[(Status::Ok, "gfx1100"), (Note, "unknown GPU target `gfx701`")],
        );
        let files = [(Status::Ok, "dev/kfd"), (Problem, "usermod"), (Problem, "--device")];
        expect(permissions(root.path()), &files);
    }

    #[test]
    fn wsl2_is_not_asked_for_the_kernels_compute_driver() {
        let root = machine(&[("dev/dxg", "")]);
        expect(gpus(root.path()), &[(Note, "WSL2")]);
        expect(permissions(root.path()), &[(Status::Ok, "dev/dxg")]);
    }

    #[test]
    fn a_gpu_without_its_kernel_driver_is_a_problem() {
        let pci =
            [("sys/bus/pci/devices/0/vendor", "0x1002"), ("sys/bus/pci/devices/0/class", "0x0300")];
        expect(gpus(machine(&pci).path()), &[(Problem, "amdgpu")]);
        expect(gpus(machine(&[]).path()), &[(Note, "virtual")]);
    }
}
