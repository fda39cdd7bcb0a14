//! Executables: sets of code objects that are loaded together.

use crate::agent::Agent;
use crate::api::{Answer, Array, Error, Out, Status, Text};
use crate::runtime::{lock, runtime};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use vgpu_core::{CodeObject, Kernel, LoadError, Symbol};

#[derive(Default)]
struct Executable {
    objects: Vec<CodeObject>,
    /// Variables that the caller has defined.
    externals: BTreeMap<String, u64>,
    frozen: bool,
}

impl Executable {
    fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.objects.iter().flat_map(|object| &object.symbols)
    }

    fn unfrozen(&mut self) -> Result<&mut Self, Error> {
        if self.frozen { Err(Error::FROZEN_EXECUTABLE) } else { Ok(self) }
    }
}

/// Every loaded kernel, by the address of its descriptor.
static KERNELS: Mutex<BTreeMap<u64, Arc<Kernel>>> = Mutex::new(BTreeMap::new());

pub fn kernel_at(address: u64) -> Option<Arc<Kernel>> {
    lock(&KERNELS).get(&address).cloned()
}

/// The caller's bytes, which it keeps until it destroys the reader.
struct Reader {
    file: Array<u8>,
    size: usize,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_create_from_memory(
    file: Array<u8>,
    size: usize,
    reader: Out<Box<Reader>>,
) -> Status {
    if size == 0 {
        Err(Error::INVALID_ARGUMENT)
    } else {
        reader.set(Box::new(Reader { file, size }))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: Option<Box<Reader>>) -> Status {
    reader.map(drop).ok_or(Error::INVALID_ARGUMENT)
}

/// The profile and rounding mode concern only code objects older than version 3.
#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(
    _profile: u32,
    _rounding: u32,
    _options: usize,
    executable: Out<Box<Executable>>,
) -> Status {
    executable.set(Box::default())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: Option<Box<Executable>>) -> Status {
    let executable = executable.ok_or(Error::INVALID_EXECUTABLE)?;
    let mut kernels = lock(&KERNELS);
    for symbol in executable.symbols() {
        kernels.remove(&symbol.address);
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_agent_global_variable_define(
    executable: Option<&mut Executable>,
    agent: Agent,
    name: Text,
    address: u64,
) -> Status {
    let externals = &mut executable.ok_or(Error::INVALID_EXECUTABLE)?.unfrozen()?.externals;
    agent.device()?;
    if externals.contains_key(name.get()?) {
        return Err(Error::VARIABLE_ALREADY_DEFINED);
    }
    externals.insert(name.get()?.to_owned(), address);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    executable: Option<&mut Executable>,
    agent: Agent,
    reader: Option<&Reader>,
    _options: usize,
    loaded: Option<&mut u64>,
) -> Status {
    let (executable, reader) = (
        executable.ok_or(Error::INVALID_EXECUTABLE)?.unfrozen()?,
        reader.ok_or(Error::INVALID_ARGUMENT)?,
    );
    // SAFETY: the size came with the bytes.
    let file = unsafe { reader.file.slice(reader.size) };
    let external = |name: &str| {
        let earlier =
            || executable.symbols().find(|symbol| symbol.name == name).map(|symbol| symbol.address);
        executable.externals.get(name).copied().or_else(earlier)
    };
    let object =
        CodeObject::load(&runtime().gpu, agent.device()?, file, external).map_err(|error| {
            host::log::error(&error);
            match error {
                LoadError::Invalid(_) | LoadError::Relocation(_) => Error::INVALID_CODE_OBJECT,
                LoadError::WrongMachine(_) => Error::INCOMPATIBLE_ARGUMENTS,
                LoadError::Undefined(_) => Error::VARIABLE_UNDEFINED,
                LoadError::Memory(_) => Error::OUT_OF_RESOURCES,
            }
        })?;
    lock(&KERNELS).extend(
        object.symbols.iter().filter_map(|symbol| Some((symbol.address, symbol.kernel.clone()?))),
    );
    executable.objects.push(object);
    if let Some(handle) = loaded {
        *handle = executable.objects.len() as u64;
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_freeze(
    executable: Option<&mut Executable>,
    _options: usize,
) -> Status {
    executable.ok_or(Error::INVALID_EXECUTABLE)?.unfrozen()?.frozen = true;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_get_symbol_by_name<'a>(
    executable: Option<&'a Executable>,
    name: Text,
    _agent: usize,
    found: Out<&'a Symbol>,
) -> Status {
    let name = name.get()?;
    let symbol = executable
        .ok_or(Error::INVALID_EXECUTABLE)?
        .objects
        .iter()
        .find_map(|object| object.symbol(name));
    found.set(symbol.ok_or(Error::INVALID_SYMBOL_NAME)?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    executable: Option<&Executable>,
    visit: extern "C" fn(&Executable, &Symbol, usize) -> Status,
    data: usize,
) -> Status {
    let executable = executable.ok_or(Error::INVALID_EXECUTABLE)?;
    executable.symbols().try_for_each(|symbol| visit(executable, symbol, data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_symbol_get_info(
    symbol: Option<&Symbol>,
    attribute: u32,
    answer: Answer,
) -> Status {
    let symbol = symbol.ok_or(Error::INVALID_ARGUMENT)?;
    match (attribute, &symbol.kernel) {
        (0 /* kind */, kernel) => answer.set(u32::from(kernel.is_some())),
        (1 /* name length */, _) => answer.set(symbol.name.len() as u32),
        (2 /* name */, _) => answer.set_slice(symbol.name.as_bytes()),
        (9 /* size */, _) => answer.set(symbol.size as u32),
        (10 /* constant */, _) => answer.set(symbol.constant),
        (21 /* address */, _) | (22 /* kernel object */, Some(_)) => answer.set(symbol.address),
        (11 /* argument bytes */, Some(kernel)) => answer.set(kernel.kernarg_size),
        (12 /* argument alignment */, Some(_)) => answer.set(16u32),
        (13 /* LDS bytes */, Some(kernel)) => answer.set(kernel.group_segment_size),
        (14 /* scratch bytes */, Some(kernel)) => answer.set(kernel.private_segment_size),
        (15 /* dynamic stack */, Some(kernel)) => answer.set(kernel.has_dynamic_stack()),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}
