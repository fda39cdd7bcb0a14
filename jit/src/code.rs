//! A compiled kernel. Cached code holds no addresses: they go into a copy, at load.

use goblin::elf::Elf;
use goblin::elf::program_header::PT_LOAD;
use ptx::interface::{ADDRESS_TABLE_SYMBOL, Abi, VariableId};

use crate::Error;

pub struct Code {
    pub abi: Abi,
    elf: Vec<u8>,
    /// The address table's offset in `elf`.
    table: usize,
}

impl Code {
    pub(crate) fn new(abi: Abi, elf: Vec<u8>) -> Result<Self, Error> {
        let table = match abi.addresses.len() {
            0 => 0,
            slots => find_table(&elf, slots as u64 * 8)
                .ok_or_else(|| Error::compiler("the code object has lost its address table"))?,
        };
        Ok(Self { abi, elf, table })
    }

    /// The code object, with its address table empty.
    pub fn elf(&self) -> &[u8] {
        &self.elf
    }

    /// The code object to load in a context whose variables are at these addresses.
    pub fn with_addresses(&self, mut address_of: impl FnMut(VariableId) -> u64) -> Vec<u8> {
        let mut elf = self.elf.clone();
        for (slot, &variable) in elf[self.table..].chunks_exact_mut(8).zip(&self.abi.addresses) {
            slot.copy_from_slice(&address_of(variable).to_le_bytes());
        }
        elf
    }
}

fn find_table(bytes: &[u8], size: u64) -> Option<usize> {
    let elf = Elf::parse(bytes).ok()?;
    let address = [(&elf.dynsyms, &elf.dynstrtab), (&elf.syms, &elf.strtab)].into_iter().find_map(
        |(symbols, names)| {
            let table = symbols
                .iter()
                .find(|symbol| names.get_at(symbol.st_name) == Some(ADDRESS_TABLE_SYMBOL))?;
            (table.st_size >= size).then_some(table.st_value)
        },
    )?;
    elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD).find_map(|segment| {
        let offset = address.checked_sub(segment.p_vaddr)?;
        (offset + size <= segment.p_filesz).then_some((segment.p_offset + offset) as usize)
    })
}
