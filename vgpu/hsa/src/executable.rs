//! Executables: sets of code objects that are loaded together.

use std::collections::BTreeMap;
use std::sync::Arc;

use ffi::{Handle, MaybeOut, Object};
use parking_lot::{Mutex, MutexGuard};
use vgpu_core::{CodeObject, Kernel, LoadError};

use crate::agent::Agent;
use crate::api::{Error, List, Out, Status, Text, Untyped, apply, export, object, set_text};
use crate::generated::*;
use crate::runtime::runtime;

const KERNARG_ALIGNMENT: u32 = 16;

/// A code object that is waiting to be loaded.
struct Reader {
    handle: Handle,
    file: Vec<u8>,
}

struct Executable {
    handle: Handle,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    objects: Vec<CodeObject>,
    /// Those of all the objects, in order.
    symbols: Vec<Arc<Symbol>>,
    /// Variables that the caller has defined.
    externals: BTreeMap<String, u64>,
    frozen: bool,
}

struct Symbol {
    handle: Handle,
    definition: vgpu_core::Symbol,
}

object!(Reader, Error::INVALID_ARGUMENT);
object!(Executable, Error::INVALID_EXECUTABLE);
object!(Symbol, Error::INVALID_ARGUMENT);

impl Executable {
    fn unfrozen(&self) -> Result<MutexGuard<'_, Contents>, Error> {
        let contents = self.contents.lock();
        if contents.frozen { Err(Error::FROZEN_EXECUTABLE) } else { Ok(contents) }
    }
}

impl Contents {
    fn symbol(&self, name: &str) -> Option<&Arc<Symbol>> {
        self.symbols.iter().find(|symbol| symbol.definition.name == name)
    }

    /// Where a variable is that a new object uses and does not define.
    fn external(&self, name: &str) -> Option<u64> {
        let earlier = || Some(self.symbol(name)?.definition.address);
        self.externals.get(name).copied().or_else(earlier)
    }

    fn add(&mut self, object: CodeObject) -> Status {
        for definition in object.symbols.iter().cloned() {
            if let Some(kernel) = &definition.kernel {
                KERNELS.lock().insert(definition.address, kernel.clone());
            }
            self.symbols.push(Symbol::table().insert(|handle| Symbol { handle, definition })?);
        }
        self.objects.push(object);
        Ok(())
    }
}

/// Every loaded kernel, by the address of its descriptor.
static KERNELS: Mutex<BTreeMap<u64, Arc<Kernel>>> = Mutex::new(BTreeMap::new());

pub fn kernel_at(address: u64) -> Option<Arc<Kernel>> {
    KERNELS.lock().get(&address).cloned()
}

#[apply(export)]
unsafe fn hsa_code_object_reader_create_from_memory(
    file: List<u8>,
    size: usize,
    reader: Out<Handle>,
) -> Status {
    let reader = reader.required()?;
    if size == 0 {
        return Err(Error::INVALID_ARGUMENT);
    }
    // SAFETY: the size came with the bytes.
    let file = unsafe { file.slice(size) }?.to_vec();
    reader.set(Reader::table().insert(|handle| Reader { handle, file })?.handle)
}

#[apply(export)]
fn hsa_code_object_reader_destroy(reader: Handle) -> Status {
    Reader::get(reader)?.unregister()
}

/// The profile and rounding mode concern only code objects older than version 3.
#[apply(export)]
fn hsa_executable_create_alt(
    _profile: u32,
    _rounding: u32,
    _options: usize,
    executable: Out<Handle>,
) -> Status {
    let executable = executable.required()?;
    let empty = |handle| Executable { handle, contents: Mutex::default() };
    executable.set(Executable::table().insert(empty)?.handle)
}

#[apply(export)]
fn hsa_executable_destroy(executable: Handle) -> Status {
    let executable = Executable::get(executable)?;
    executable.unregister()?;
    for symbol in &executable.contents.lock().symbols {
        KERNELS.lock().remove(&symbol.definition.address);
        symbol.unregister()?;
    }
    Ok(())
}

#[apply(export)]
fn hsa_executable_agent_global_variable_define(
    executable: Handle,
    agent: Agent,
    name: Text,
    address: u64,
) -> Status {
    let executable = Executable::get(executable)?;
    let externals = &mut executable.unfrozen()?.externals;
    agent.device()?;
    let name = name.to_str()?;
    if externals.contains_key(name) {
        return Err(Error::VARIABLE_ALREADY_DEFINED);
    }
    externals.insert(name.to_owned(), address);
    Ok(())
}

#[apply(export)]
fn hsa_executable_load_agent_code_object(
    executable: Handle,
    agent: Agent,
    reader: Handle,
    _options: usize,
    loaded: MaybeOut<u64>,
) -> Status {
    let executable = Executable::get(executable)?;
    let mut contents = executable.unfrozen()?;
    let file = &Reader::get(reader)?.file;
    let external = |name: &str| contents.external(name);
    let object =
        CodeObject::load(&runtime().gpu, agent.device()?, file, external).map_err(|error| {
            host::log::error(&error);
            match error {
                LoadError::Invalid(_) | LoadError::Relocation(_) => Error::INVALID_CODE_OBJECT,
                LoadError::WrongMachine { .. } => Error::INCOMPATIBLE_ARGUMENTS,
                LoadError::Undefined(_) => Error::VARIABLE_UNDEFINED,
                LoadError::Memory(_) => Error::OUT_OF_RESOURCES,
            }
        })?;
    contents.add(object)?;
    loaded.set(contents.objects.len() as u64);
    Ok(())
}

#[apply(export)]
fn hsa_executable_freeze(executable: Handle, _options: usize) -> Status {
    Executable::get(executable)?.unfrozen()?.frozen = true;
    Ok(())
}

#[apply(export)]
fn hsa_executable_get_symbol_by_name(
    executable: Handle,
    name: Text,
    _agent: usize,
    found: Out<Handle>,
) -> Status {
    let name = name.to_str()?;
    let executable = Executable::get(executable)?;
    let contents = executable.contents.lock();
    found.set(contents.symbol(name).ok_or(Error::INVALID_SYMBOL_NAME)?.handle)
}

#[apply(export)]
fn hsa_executable_iterate_symbols(
    executable: Handle,
    visit: extern "C" fn(Handle, Handle, usize) -> Status,
    data: usize,
) -> Status {
    // The list is copied, since the callback may call us about the same executable.
    let symbols = Executable::get(executable)?.contents.lock().symbols.clone();
    symbols.iter().try_for_each(|symbol| visit(executable, symbol.handle, data))
}

#[apply(export)]
unsafe fn hsa_executable_symbol_get_info(
    symbol: Handle,
    attribute: hsa_executable_symbol_info_t,
    answer: Untyped,
) -> Status {
    let symbol = &Symbol::get(symbol)?.definition;
    // SAFETY: the caller has room for the attribute's type, which each arm gives.
    unsafe {
        match (attribute, &symbol.kernel) {
            (HSA_EXECUTABLE_SYMBOL_INFO_TYPE, None) => answer.set(HSA_SYMBOL_KIND_VARIABLE),
            (HSA_EXECUTABLE_SYMBOL_INFO_TYPE, Some(_)) => answer.set(HSA_SYMBOL_KIND_KERNEL),
            (HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, _) => answer.set(symbol.name.len() as u32),
            (HSA_EXECUTABLE_SYMBOL_INFO_NAME, _) => {
                set_text(answer, &symbol.name, symbol.name.len())
            }
            (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, _) => answer.set(symbol.size as u32),
            (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST, _) => answer.set(symbol.constant),
            (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, _)
            | (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, Some(_)) => answer.set(symbol.address),
            (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, Some(kernel)) => {
                answer.set(kernel.kernarg_size)
            }
            (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT, Some(_)) => {
                answer.set(KERNARG_ALIGNMENT)
            }
            (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, Some(kernel)) => {
                answer.set(kernel.group_segment_size)
            }
            (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, Some(kernel)) => {
                answer.set(kernel.private_segment_size)
            }
            (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK, Some(kernel)) => {
                answer.set(kernel.has_dynamic_stack())
            }
            _ => Err(Error::INVALID_ARGUMENT),
        }
    }
}
