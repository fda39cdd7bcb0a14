//! Functions that are compiled apart from the kernels that call them.

use goblin::elf::Elf;
use goblin::elf::section_header::{SHT_NOTE, SHT_NULL};

use crate::action::Request;
use crate::metadata::Metadata;
use crate::{Comgr, Error, Job};

/// A relocatable object, and the usage of the one kernel in it.
pub struct Part {
    pub object: Vec<u8>,
    pub vector_registers: u32,
    pub accumulators: u32,
    pub private_bytes: u32,
}

impl Comgr {
    /// Compiles LLVM text for [`Self::compile_with_parts`]. Its kernel serves only to be measured.
    pub fn compile_part(&self, text: &str, job: &Job) -> Result<Part, Error> {
        let request = Request { api: &self.api, target: job.target };
        let object = self.compile_object(text, job)?;
        let kernel = Metadata::of_first_kernel(&request, &object)?;
        Ok(Part {
            vector_registers: kernel.number(c".vgpr_count")?,
            // Only a GPU that has them has the key.
            accumulators: kernel.number(c".agpr_count").unwrap_or(0),
            private_bytes: kernel.number(c".private_segment_fixed_size")?,
            object: without_notes(object)?,
        })
    }
}

/// HIP would look for each kernel that the notes of a linked object list.
fn without_notes(mut object: Vec<u8>) -> Result<Vec<u8>, Error> {
    /// Where a section's header has its type.
    const TYPE: usize = 4;
    let elf = Elf::parse(&object)
        .map_err(|error| Error::Failed { step: "reading the object", log: error.to_string() })?;
    let headers = (elf.header.e_shoff as usize..).step_by(elf.header.e_shentsize.into());
    let notes = headers.zip(&elf.section_headers).filter(|(_, it)| it.sh_type == SHT_NOTE);
    for header in notes.map(|(header, _)| header).collect::<Vec<_>>() {
        object[header + TYPE..][..4].copy_from_slice(&SHT_NULL.to_le_bytes());
    }
    Ok(object)
}
