//! Reads the containers in which NVIDIA's tools ship GPU code.
//!
//! A [`Fatbin`] holds one program as several [`Entry`] values: PTX for some architectures, machine
//! code for others. [`Fatbin::select_ptx`] chooses among them and [`Entry::contents`] decompresses,
//! so nothing unwanted is ever unpacked. [`scan`] finds the fatbins in any file, [`Format`] tells
//! what a program handed to the driver, [`Imports`] what it calls, and [`pack`] writes a fatbin.
//!
//! The input is not trusted: every offset and size is checked. The layout is in docs/formats.md.

#![forbid(unsafe_code)]

mod container;
mod entry;
mod format;
mod imports;
mod layout;
mod pack;

pub use container::{Fatbin, MAX_MEMBERS, scan};
pub use entry::{Architecture, Compression, Entry, Kind, MAX_CONTENTS, Payload};
pub use format::{ELF_HEADER_SIZE, Format, cubin_architecture, debug_ptx, elf_size, kernel_names};
pub use imports::Imports;
pub use layout::HEADER_SIZE;
pub use pack::pack;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("not a fatbin")]
    NotFatbin,
    #[error("fatbin version {0} is not known")]
    Version(u16),
    #[error("damaged fatbin: {0} is out of bounds")]
    OutOfBounds(&'static str),
    #[error("damaged fatbin: {0}")]
    Decompress(String),
    #[error("a fatbin entry of {0} bytes is over the limit of {MAX_CONTENTS}")]
    TooLarge(u64),
    #[error("a group of {0} fatbin entries is over the limit of {MAX_MEMBERS}")]
    TooManyMembers(u64),
    #[error("there is no memory for a fatbin entry of {0} bytes")]
    NoMemory(usize),
}
