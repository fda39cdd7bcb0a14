//! LLVM's disassembler.

use std::ffi::{CStr, c_char, c_void};

use goblin::elf::Elf;

use crate::action::isa_name;
use crate::api::{Functions, Owned};
use crate::{Comgr, Error};

pub struct Function {
    pub name: String,
    pub instructions: Vec<Instruction>,
}

pub struct Instruction {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// A word that is no instruction reads `.long 0x…`.
    pub text: String,
}

/// What comgr's callbacks see.
struct State<'a> {
    code: &'a [u8],
    base: u64,
    text: String,
}

impl Comgr {
    /// Disassembles every function of a code object.
    pub fn disassemble(&self, elf: &[u8], target: &str) -> Result<Vec<Function>, Error> {
        let unreadable = |log: String| Error::Failed { step: "reading the code object", log };
        let parsed = Elf::parse(elf).map_err(|error| unreadable(error.to_string()))?;
        let (symbols, names) = match parsed.syms.is_empty() {
            true => (&parsed.dynsyms, &parsed.dynstrtab),
            false => (&parsed.syms, &parsed.strtab),
        };
        let info = self.disassembler(target)?;
        let functions = symbols.iter().filter(|symbol| symbol.is_function()).map(|symbol| {
            let name = names.get_at(symbol.st_name).unwrap_or_default().to_owned();
            let code = parsed.section_headers.get(symbol.st_shndx).and_then(|section| {
                let start =
                    symbol.st_value.checked_sub(section.sh_addr)?.checked_add(section.sh_offset)?;
                elf.get(start as usize..)?.get(..symbol.st_size as usize)
            });
            let code = code.ok_or_else(|| unreadable(format!("{name} lies outside the file")))?;
            Ok(Function { name, instructions: decode(&info, code, symbol.st_value) })
        });
        functions.collect()
    }

    /// Disassembles bare machine code that starts at address 0.
    pub fn disassemble_code(&self, code: &[u8], target: &str) -> Result<Vec<Instruction>, Error> {
        Ok(decode(&self.disassembler(target)?, code, 0))
    }

    fn disassembler(&self, target: &str) -> Result<Owned<'_>, Error> {
        let isa = isa_name(target)?;
        // SAFETY: the name is a C string, and the callbacks expect the `State` that `decode` passes.
        let create = |out: &mut _| unsafe {
            self.api.call.create_disassembly_info(isa.as_ptr(), read, print, annotate, out)
        };
        self.api.create(create, Functions::destroy_disassembly_info)
    }
}

fn decode(info: &Owned, code: &[u8], base: u64) -> Vec<Instruction> {
    let mut state = State { code, base, text: String::new() };
    let (mut instructions, mut rest) = (Vec::new(), code);
    while let Some(word) = rest.first_chunk::<4>() {
        let (address, mut size) = (base + (code.len() - rest.len()) as u64, 0);
        // SAFETY: `info` is live, and `state` outlives the call.
        let result = unsafe {
            info.api.call.disassemble_instruction(
                info.handle,
                address,
                (&raw mut state).cast(),
                &mut size,
            )
        };
        let (size, text) = match result {
            Ok(()) => ((size as usize).clamp(4, rest.len()), state.text.trim().to_owned()),
            Err(_) => (4, format!(".long {:#010x}", u32::from_le_bytes(*word))),
        };
        instructions.push(Instruction { address, bytes: rest[..size].to_vec(), text });
        rest = &rest[size..];
    }
    instructions
}

unsafe extern "C" fn read(from: u64, to: *mut u8, size: u64, state: *mut c_void) -> u64 {
    // SAFETY: comgr hands back the `State` given to it.
    let state = unsafe { &*state.cast::<State>() };
    let rest = state.code.get(from.wrapping_sub(state.base) as usize..).unwrap_or_default();
    let count = rest.len().min(size as usize);
    // SAFETY: `to` has room for `size` bytes.
    unsafe { to.copy_from_nonoverlapping(rest.as_ptr(), count) };
    count as u64
}

unsafe extern "C" fn print(text: *const c_char, state: *mut c_void) {
    // SAFETY: comgr passes a C string and the `State` given to it.
    unsafe { (*state.cast::<State>()).text = CStr::from_ptr(text).to_string_lossy().into_owned() };
}

/// Branch targets are already in the instruction's text.
unsafe extern "C" fn annotate(_address: u64, _state: *mut c_void) {}
