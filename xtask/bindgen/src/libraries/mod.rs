//! What libs/ needs from the headers of NVIDIA's libraries and of ROCm's.
//!
//! Only the items that the libraries' sources name are written, with the types that those need. So
//! to use another function or type, name it in the source and generate again.

mod nvidia;
mod rocm;
mod selection;

use std::path::{Path, PathBuf};

use crate::Result;

#[derive(clap::Args)]
pub struct Headers {
    /// A folder for each of NVIDIA's libraries in the catalog, with include/ and exports.txt.
    #[arg(long)]
    nvidia_libraries: PathBuf,
    /// The include folder of the toolkit that the newest of those libraries came with.
    #[arg(long)]
    toolkit: PathBuf,
    /// The folder that holds rocblas/rocblas.h and the other libraries' headers.
    #[arg(long)]
    rocm_libraries: PathBuf,
}

/// A path from the workspace's root, and the file's text without its notice.
pub type Output = (String, String);

pub fn generate(root: &Path, headers: &Headers) -> Result<Vec<Output>> {
    let used = selection::names_in_sources(&root.join("libs"))?;
    let mut outputs = nvidia::generate(&headers.nvidia_libraries, &headers.toolkit, &used)?;
    outputs.extend(rocm::generate(&headers.rocm_libraries, &used)?);
    Ok(outputs)
}

/// Each enumeration is a type of its own, so that one cannot be passed for another.
fn builder(header: &str) -> bindgen::Builder {
    let style = bindgen::EnumVariation::NewType { is_bitfield: false, is_global: true };
    crate::declarations::builder(header).default_enum_style(style)
}
