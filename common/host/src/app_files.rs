//! What we know of particular applications' files, for messages and for `zluda check`.

use std::path::Path;

use crate::app_profiles::is_named;

#[derive(Clone, Copy)]
pub enum Role {
    /// The application's kernels. Some builds have no PTX, and this names one that has.
    Kernels(&'static str),
    /// Its GPU code is never run. This says why, and names the feature that is lost, if any.
    Idle(&'static str, Option<&'static str>),
    /// It uses the GPU only through another package, so nothing in the file shows that.
    Indirect,
}

/// Files are named as in a profile.
const ROLES: [(&str, Role); 5] = [
    (
        "torch_cuda",
        Role::Kernels(
            "PyPI's builds of PyTorch have none. conda-forge's works: \
             CONDA_OVERRIDE_CUDA=12.9 conda install -c conda-forge 'pytorch=2.10.0=cuda129*'",
        ),
    ),
    (
        "onnxruntime_providers_cuda",
        Role::Kernels("ONNX Runtime 1.22 has PTX: pip install onnxruntime-gpu==1.22.0"),
    ),
    ("lib/kernel_sm_", Role::Idle("a profile makes Cycles take its PTX", None)),
    (
        "openimagedenoise_device_cuda",
        Role::Idle("a profile switches it off", Some("Open Image Denoise's CUDA device")),
    ),
    ("mitsuba/mitsuba_ext", Role::Indirect),
];

pub fn role(file: &Path) -> Option<Role> {
    ROLES.iter().find(|row| is_named(file, row.0)).map(|row| row.1)
}

/// Whether a package manager put the file there, so that its user is unlikely to build it.
fn is_packaged(file: &Path) -> bool {
    let holds_packages = |folder: &Path| {
        folder.ends_with("site-packages")
            || folder.ends_with("dist-packages")
            || folder.join("conda-meta").is_dir()
    };
    ["/usr/bin", "/usr/lib", "/usr/lib64"].iter().any(|folder| file.starts_with(folder))
        || file.ancestors().skip(1).any(holds_packages)
}

/// What the user can do about GPU code without PTX, given its file if that is known.
pub fn cure_without_ptx(file: Option<&Path>) -> &'static str {
    match file.and_then(role) {
        Some(Role::Kernels(cure)) => cure,
        _ if file.is_some_and(is_packaged) => {
            "Another version or source of its package may have PTX, which `zluda check` shows"
        }
        _ => "Rebuild it with `nvcc -gencode arch=compute_80,code=compute_80`, which adds PTX",
    }
}
