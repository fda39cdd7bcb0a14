//! Loads code objects, and refuses what AMD's loader refuses.

use crate::block::Code;
use crate::float::Mode;
use crate::memory::{Location, Memory};
use crate::wave::VGPRS;
use crate::{Chip, Gpu};
use goblin::elf::{Elf, header, program_header, sym};
use std::sync::Arc;

const DESCRIPTOR_SIZE: usize = 64;
/// Far more than any library's code object, and little enough to allocate.
const MAX_IMAGE_SIZE: u64 = 16 << 30;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("invalid code object: {0}")]
    Invalid(String),
    #[error("the code object, whose ELF flags are {flags:#x}, is not for {target}")]
    WrongMachine { flags: u32, target: String },
    #[error("the code object needs the undefined symbol {0:?}")]
    Undefined(String),
    #[error("the code object has a relocation of type {0}, which the loader does not apply")]
    Relocation(u32),
    #[error("no memory for the code object: {0}")]
    Memory(#[from] std::io::Error),
}

fn invalid(reason: impl ToString) -> LoadError {
    LoadError::Invalid(reason.to_string())
}

/// A code object in device memory, which it frees when dropped.
pub struct CodeObject {
    memory: Arc<Memory>,
    base: u64,
    pub symbols: Vec<Symbol>,
}

#[derive(Clone)]
pub struct Symbol {
    /// A kernel's name ends in `.kd`.
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub constant: bool,
    pub kernel: Option<Arc<Kernel>>,
}

/// A kernel's code and descriptor. The field names follow LLVM's AMDGPU usage guide.
pub struct Kernel {
    pub name: String,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub kernarg_size: u32,
    pub(crate) entry: u64,
    pub(crate) rsrc1: u32,
    pub(crate) rsrc2: u32,
    rsrc3: u32,
    /// With the field that says which arguments are preloaded in its upper half.
    pub(crate) properties: u32,
    pub(crate) code: Arc<Code>,
}

impl Kernel {
    fn new(name: &str, address: u64, descriptor: &[u8], code: Arc<Code>) -> Self {
        let word = |offset: usize| u32::from_le_bytes(descriptor.as_chunks().0[offset / 4]);
        Self {
            name: name.to_owned(),
            group_segment_size: word(0),
            private_segment_size: word(4),
            kernarg_size: word(8),
            entry: address.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32),
            rsrc3: word(44),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56),
            code,
        }
    }

    pub fn chip(&self) -> &'static Chip {
        self.code.settings.chip
    }

    /// The vector registers allocated to each wave, with the accumulation registers.
    pub fn vgprs(&self) -> usize {
        let most = if self.chip().has_accumulators { 2 * VGPRS } else { VGPRS };
        ((((self.rsrc1 & 63) + 1) * self.chip().descriptor_granule) as usize).min(most)
    }

    /// How many of them are ordinary ones, and how many are accumulation registers.
    pub(crate) fn register_files(&self) -> [usize; 2] {
        let all = self.vgprs();
        let offset = 4 * ((self.rsrc3 & 63) as usize + 1);
        let ordinary = if self.chip().has_accumulators { offset.min(all) } else { all };
        [ordinary, (all - ordinary).min(VGPRS)]
    }

    /// The code object's machine code, after the address at which a disassembler starts it.
    pub fn machine_code(&self) -> (u64, Vec<u8>) {
        let bytes = self.code.words.iter().flat_map(|word| word.to_le_bytes());
        (self.code.start - self.code.base, bytes.collect())
    }

    pub fn has_dynamic_stack(&self) -> bool {
        self.properties & 1 << 11 != 0
    }

    /// Whether a workgroup's waves may be on both compute units of a processor (WGP mode).
    pub(crate) fn spans_units(&self) -> bool {
        self.rsrc1 & 1 << 29 != 0
    }

    pub(crate) fn mode(&self) -> Mode {
        let has_flags = self.chip().generation < vgpu_isa::Generation::Gfx12;
        let flag =
            |bit: u32, value| if has_flags && self.rsrc1 & 1 << bit != 0 { value } else { 0 };
        Mode(self.rsrc1 >> 12 & 0xff | flag(21, Mode::DX10_CLAMP) | flag(23, Mode::IEEE))
    }

    /// What the descriptor asks for that the interpreter lacks.
    pub(crate) fn unsupported(&self) -> Option<&'static str> {
        let chip = self.chip();
        let checks = [
            (self.properties & 1 << 10 == 0 && chip.lanes() == 32, "wave64 on this chip"),
            (self.rsrc3 & 1 << 16 != 0 && chip.has_accumulators, "splitting a workgroup"),
            (self.rsrc1 & 1 << 26 != 0, "clamping of f16 overflow"),
            (self.rsrc2 >> 24 & 0x7f != 0, "trapping on floating-point exceptions"),
            (
                self.properties & 0b10_0001 != 0 && chip.has_architected_scratch(),
                "setting up scratch through user registers on this chip",
            ),
            (
                self.properties >> 16 != 0 && !chip.has_accumulators,
                "preloading arguments on this chip",
            ),
        ];
        checks.into_iter().find_map(|(asked, name)| asked.then_some(name))
    }
}

impl CodeObject {
    /// Loads `file` for the GPU numbered `device`. `external` gives the addresses of variables
    /// defined elsewhere.
    pub fn load(
        gpu: &Gpu,
        device: u32,
        file: &[u8],
        external: impl Fn(&str) -> Option<u64>,
    ) -> Result<Self, LoadError> {
        let elf = Elf::parse(file).map_err(invalid)?;
        if elf.header.e_machine != header::EM_AMDGPU
            || elf.header.e_type != header::ET_DYN
            || !elf.is_64
        {
            return Err(invalid("not a linked AMDGPU object"));
        }
        let (chip, flags) = (gpu.settings().chip, elf.header.e_flags);
        if !chip.accepts(flags) {
            return Err(LoadError::WrongMachine { flags, target: chip.target_id() });
        }
        let segments = || {
            elf.program_headers.iter().filter(|segment| segment.p_type == program_header::PT_LOAD)
        };
        let size = segments().map(|segment| segment.p_vaddr.saturating_add(segment.p_memsz)).max();
        let size = size
            .filter(|size| (1..MAX_IMAGE_SIZE).contains(size))
            .ok_or_else(|| invalid("bad segment sizes"))?;
        let memory = gpu.memory().clone();
        let bytes = crate::memory::Mapping::new(size, crate::memory::Pages::Zeroed)?;
        let region = memory.adopt(bytes, size, Location::Device(device))?;
        let mut object = Self { memory, base: region.start, symbols: Vec::new() };
        // SAFETY: the region is new, zeroed, and freed only when `object` is dropped.
        let image =
            unsafe { std::slice::from_raw_parts_mut(region.host as *mut u8, size as usize) };

        for segment in segments() {
            let contents = slice(file, segment.p_offset, segment.p_filesz)
                .filter(|_| segment.p_filesz <= segment.p_memsz);
            let contents = contents.ok_or_else(|| invalid("a segment lies outside the file"))?;
            image[segment.p_vaddr as usize..][..contents.len()].copy_from_slice(contents);
        }
        object.relocate(&elf, image, external)?;

        let text = segments().find(|segment| segment.is_executable());
        let (start, length) = text.map_or((0, 0), |segment| (segment.p_vaddr, segment.p_filesz));
        let code = Arc::new(Code::new(
            object.base,
            start,
            &image[start as usize..][..length as usize],
            gpu.settings(),
        ));
        for symbol in elf
            .dynsyms
            .iter()
            .filter(|symbol| symbol.st_type() == sym::STT_OBJECT && symbol.st_shndx != 0)
        {
            let name = elf
                .dynstrtab
                .get_at(symbol.st_name)
                .ok_or_else(|| invalid("a symbol has no name"))?;
            let contents = slice(image, symbol.st_value, symbol.st_size);
            let contents =
                contents.ok_or_else(|| invalid(format!("{name:?} lies outside the segments")))?;
            let address = object.base + symbol.st_value;
            let kernel = name.strip_suffix(".kd").filter(|_| contents.len() == DESCRIPTOR_SIZE);
            object.symbols.push(Symbol {
                name: name.to_owned(),
                address,
                size: symbol.st_size,
                constant: !segments().any(|segment| {
                    segment.is_write() && segment.vm_range().contains(&(symbol.st_value as usize))
                }),
                kernel: kernel
                    .map(|name| Arc::new(Kernel::new(name, address, contents, code.clone()))),
            });
        }
        Ok(object)
    }

    fn relocate(
        &self,
        elf: &Elf,
        image: &mut [u8],
        external: impl Fn(&str) -> Option<u64>,
    ) -> Result<(), LoadError> {
        const ABS32_LO: u32 = 1;
        const ABS32_HI: u32 = 2;
        const ABS64: u32 = 3;
        const ABS32: u32 = 6;
        const RELATIVE64: u32 = 13;
        for relocation in &elf.dynrelas {
            let part = match relocation.r_type {
                ABS64 | RELATIVE64 => 0..8,
                ABS32 | ABS32_LO => 0..4,
                ABS32_HI => 4..8,
                other => return Err(LoadError::Relocation(other)),
            };
            let target = if relocation.r_type == RELATIVE64 {
                self.base
            } else {
                let symbol = elf
                    .dynsyms
                    .get(relocation.r_sym)
                    .ok_or_else(|| invalid("a relocation has no symbol"))?;
                let name = elf.dynstrtab.get_at(symbol.st_name).unwrap_or_default();
                match symbol.st_shndx {
                    0 => external(name).ok_or_else(|| LoadError::Undefined(name.to_owned()))?,
                    _ => self.base.wrapping_add(symbol.st_value),
                }
            };
            let value = target.wrapping_add_signed(relocation.r_addend.unwrap_or(0)).to_le_bytes();
            let value = &value[part];
            let place = image
                .get_mut(relocation.r_offset as usize..)
                .and_then(|rest| rest.get_mut(..value.len()));
            place
                .ok_or_else(|| invalid("a relocation lies outside the segments"))?
                .copy_from_slice(value);
        }
        Ok(())
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }
}

impl Drop for CodeObject {
    fn drop(&mut self) {
        self.memory.free(self.base);
    }
}

fn slice(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(offset as usize..)?.get(..size as usize)
}
