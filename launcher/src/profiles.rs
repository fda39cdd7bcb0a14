//! The one table of what particular applications need. Nothing else here knows their names.

use std::path::Path;
use std::process::Command;

/// A variable, and the file or folder of ours that it names.
const PATHS: [(&str, &str); 3] = [
    // Triton runs its own copy of ptxas, whose cubins we cannot load.
    ("TRITON_PTXAS_PATH", "zluda-ptxas"),
    ("TRITON_PTXAS_BLACKWELL_PATH", "zluda-ptxas"),
    // Triton links its launchers with the driver that ldconfig lists.
    ("TRITON_LIBCUDA_PATH", ""),
];

/// Sets the variables that the user has not. A script may start any program, so all are set.
pub fn apply(command: &mut Command, folder: &Path) {
    for (variable, file) in PATHS.into_iter().filter(|row| rocm::setting(row.0).is_none()) {
        command.env(variable, folder.join(file));
    }
}
