//! A compiled kernel. Cached code holds no addresses: they go into a copy, at load.

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::{Elf, Sym};
use ptx::interface::{ADDRESS_TABLE_SYMBOL, Abi, VariableId};

use crate::Error;

/// In a user's code object, a symbol of this and a variable's name receives the variable's address.
const ADDRESS_PREFIX: &str = "__zluda_address_of_";

pub struct Code {
    pub abi: Abi,
    elf: Vec<u8>,
    /// Where in `elf` each of `abi.addresses` goes.
    slots: Vec<usize>,
}

impl Code {
    pub(crate) fn new(abi: Abi, elf: Vec<u8>) -> Result<Self, Error> {
        let find = |count: usize| {
            let parsed = Elf::parse(&elf).ok()?;
            let (_, table) = symbols(&parsed).find(|(name, _)| *name == ADDRESS_TABLE_SYMBOL)?;
            let start = place(&parsed, &table, count * 8, elf.len())?;
            Some((start..).step_by(8).take(count).collect())
        };
        let slots = match abi.addresses.len() {
            0 => Vec::new(),
            count => find(count)
                .ok_or_else(|| Error::compiler("the code object has lost its address table"))?,
        };
        Ok(Self { abi, elf, slots })
    }

    /// A user's code object. It takes the kernel's CUDA parameters and nothing else.
    pub fn hand_made(
        kernel: &str,
        elf: Vec<u8>,
        variable: impl Fn(&str) -> Result<VariableId, String>,
    ) -> Result<Self, String> {
        let parsed = Elf::parse(&elf).map_err(|error| format!("it is no code object ({error})"))?;
        let descriptor =
            symbols(&parsed).find(|(name, _)| name.strip_suffix(".kd") == Some(kernel));
        let descriptor = descriptor.and_then(|(_, symbol)| place(&parsed, &symbol, 4, elf.len()));
        // A kernel's descriptor starts with the size of its static shared memory.
        let shared_bytes = descriptor
            .and_then(|start| elf[start..].first_chunk().copied().map(u32::from_le_bytes))
            .ok_or_else(|| format!("it has no kernel {kernel}"))?;
        let (mut abi, mut slots) =
            (Abi { symbol: kernel.to_owned(), shared_bytes, ..Abi::default() }, Vec::new());
        for (name, symbol) in symbols(&parsed) {
            if name == ADDRESS_TABLE_SYMBOL {
                return Err(format!(
                    "the order of {name} is private; use a symbol {ADDRESS_PREFIX}NAME for each variable"
                ));
            }
            if let Some(wanted) = name.strip_prefix(ADDRESS_PREFIX) {
                abi.addresses.push(variable(wanted)?);
                let slot = place(&parsed, &symbol, 8, elf.len());
                slots.push(slot.ok_or_else(|| {
                    format!("{name} must be 8 bytes with a value other than zero")
                })?);
            }
        }
        Ok(Self { abi, elf, slots })
    }

    /// The code object, without its addresses.
    pub fn elf(&self) -> &[u8] {
        &self.elf
    }

    /// The code object to load in a context whose variables are at these addresses.
    pub fn with_addresses(&self, mut address_of: impl FnMut(VariableId) -> u64) -> Vec<u8> {
        let mut elf = self.elf.clone();
        for (&slot, &variable) in self.slots.iter().zip(&self.abi.addresses) {
            elf[slot..][..8].copy_from_slice(&address_of(variable).to_le_bytes());
        }
        elf
    }
}

fn symbols<'a>(elf: &'a Elf) -> impl Iterator<Item = (&'a str, Sym)> {
    let (symbols, names) = match elf.syms.is_empty() {
        true => (&elf.dynsyms, &elf.dynstrtab),
        false => (&elf.syms, &elf.strtab),
    };
    symbols.iter().filter_map(|symbol| Some((names.get_at(symbol.st_name)?, symbol)))
}

/// The file offset of a symbol that has at least `size` bytes in the file.
fn place(elf: &Elf, symbol: &Sym, size: usize, file_size: usize) -> Option<usize> {
    let size = Some(size as u64).filter(|&size| size <= symbol.st_size)?;
    elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD).find_map(|segment| {
        let end = symbol.st_value.checked_sub(segment.p_vaddr)?.checked_add(size)?;
        let file_end = segment.p_offset.checked_add(end)?;
        (end <= segment.p_filesz && file_end <= file_size as u64)
            .then(|| (file_end - size) as usize)
    })
}
