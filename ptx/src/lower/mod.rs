//! Lowers syntax trees to [`ir`]. Each family of instructions has a file, with its rows of the
//! instruction [`table`] and the functions that they name.

mod approximate;
mod asynchronous;
mod atomic;
mod barrier;
mod bits;
mod compare;
mod control;
mod convert;
pub mod early;
mod float;
mod fragment;
mod frame;
mod image;
mod instr;
mod integer;
mod matrix;
mod memory;
mod rounding;
mod special;
mod surface;
pub mod table;
mod texture;
mod video;
mod warp;

use std::cell::RefCell;

use frame::Frame;
use index_vec::IndexVec;
pub use instr::Instr;
use rustc_hash::FxHashMap;
pub use special::{
    PROCESSOR_REGISTER, is_special_register, special_register_name, special_register_names,
};
use table::Family;
pub use texture::sources::texture_sources;

use crate::diagnostic::Fault;
use crate::interface::{Abi, Hidden, Kernel, KernelId, MOST_SEPARATE_THREADS, Storage, VariableId};
use crate::ir::dispatch::{self, implicit_arguments};
use crate::ir::{self, Access, BlockShape, Builder, Mapping, Op, SharedId, Space, Ty, Val};
use crate::limits::SHARED_BYTES;
use crate::link::reach::Reach;
use crate::link::{Declared, FunctionId, Linked};
use crate::target::Wave;
use crate::{Diagnostic, Options};

pub const FAMILIES: &[&Family] = &[
    &integer::FAMILY,
    &bits::FAMILY,
    &video::FAMILY,
    &float::FAMILY,
    &approximate::FAMILY,
    &compare::FAMILY,
    &convert::FAMILY,
    &memory::FAMILY,
    &atomic::FAMILY,
    &control::FAMILY,
    &barrier::FAMILY,
    &asynchronous::FAMILY,
    &warp::FAMILY,
    &matrix::FAMILY,
    &fragment::FAMILY,
    &texture::FAMILY,
    &surface::FAMILY,
    &image::FAMILY,
];

pub type Lowered<T = ()> = Result<T, Fault>;

const MAX_THREADS: u32 = 1024;

/// Names a piece of shared memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SharedKey {
    Module(Declared),
    Function(FunctionId, usize),
    /// Every unsized array starts at the same address.
    Dynamic,
    /// What `%reserved_smem_offset_begin` points to.
    Reserved,
}

/// What the functions of one kernel share while they are lowered.
struct Context<'a> {
    linked: &'a Linked,
    reach: &'a Reach<'a>,
    options: &'a Options<'a>,
    kernel: &'a Kernel,
    resources: RefCell<Resources>,
}

#[derive(Default)]
struct Resources {
    abi: Abi,
    address_slots: FxHashMap<VariableId, usize>,
    shared: IndexVec<SharedId, ir::SharedVariable>,
    shared_indices: FxHashMap<SharedKey, SharedId>,
}

pub fn kernel(
    linked: &Linked,
    id: KernelId,
    reach: &Reach,
    options: &Options,
) -> Result<(ir::Module, Abi), Diagnostic> {
    let kernel = &linked.interface.kernels[id.0 as usize];
    let context = Context { linked, reach, options, kernel, resources: RefCell::default() };
    let (mut functions, mut size) = (IndexVec::new(), 0);
    for (position, reached) in reach.functions.iter_enumerated() {
        let function = Frame::lower(&context, position, size)
            .map_err(|fault| fault.within(&linked.unit(reached.id).source))?;
        size += function.size();
        functions.push(function);
    }

    let (block_shape, mapping) = (context.block_shape(), context.mapping());
    let Resources { mut abi, shared, .. } = context.resources.into_inner();
    abi.symbol = kernel.name.clone();
    let names = |storage| {
        abi.addresses.iter().any(|id| linked.interface.variables[id.0 as usize].storage == storage)
    };
    let has_host_atomics = options.variant.has_host_atomics || names(Storage::Managed);
    abi.uses_runtime = names(Storage::Runtime);
    abi.uses_heap = reach.functions.iter().any(|function| {
        linked.is_in_runtime(function.id)
            && device_lib::HEAP_SYMBOLS.contains(&linked.name(function.id))
    });
    let hidden_arguments = abi.hidden.len() as u32;
    let threads = kernel.required_threads.or(kernel.max_threads);
    let module = ir::Module {
        functions,
        block_shape,
        mapping,
        multiplies_apart: false,
        merges_recursion: options.variant.merges_recursion,
        stack_bytes: options.variant.stack_bytes(options.target),
        shared,
        addresses: abi.addresses.len() as u32,
        argument_bytes: match hidden_arguments {
            0 => kernel.parameter_bytes(),
            count => kernel.parameter_bytes().next_multiple_of(8) + 8 * count,
        },
        hidden_arguments,
        added_arguments: Vec::new(),
        has_host_atomics,
        atomic_parameters: Vec::new(),
        checks_alignment: options.variant.checks_alignment,
        aligned_parameters: Vec::new(),
        dynamic_shared_start: options.variant.exceeds_lds.then_some(0),
        max_threads: threads.map_or(MAX_THREADS, threads_in),
        flushes_denormals: false,
    };
    Ok((module, abi))
}

fn threads_in(extent: [u32; 3]) -> u32 {
    extent.into_iter().fold(1, u32::saturating_mul).clamp(1, MAX_THREADS)
}

impl Context<'_> {
    fn block_shape(&self) -> BlockShape {
        match self.kernel.required_threads {
            Some(extent) => BlockShape::Exactly(extent),
            None if self.options.variant.any_block_shape => BlockShape::Any,
            None => BlockShape::Rows,
        }
    }

    fn mapping(&self) -> Mapping {
        let least = self.kernel.required_threads.unwrap_or_default();
        match self.options.target.facts.wave {
            Wave::Lanes32 => Mapping::Chosen,
            Wave::Lanes64 if threads_in(least) > MOST_SEPARATE_THREADS => Mapping::Paired,
            Wave::Lanes64 => self.options.variant.mapping,
        }
    }

    /// Where generic addresses point.
    fn generic_space(&self) -> Space {
        if self.reach.has_generic_windows { Space::Generic } else { Space::Global }
    }

    /// A pointer to a variable that the driver owns, from the address table.
    fn variable<'b>(&self, b: &'b Builder, id: VariableId) -> Val<'b> {
        let Resources { abi, address_slots, .. } = &mut *self.resources.borrow_mut();
        let slot = *address_slots.entry(id).or_insert_with(|| {
            abi.addresses.push(id);
            abi.addresses.len() - 1
        });
        let table = b.emit(Op::AddressTable, Ty::pointer(Space::Constant), &[]);
        table.offset(8 * slot as i64).load(Ty::pointer(Space::Global), Access::INVARIANT)
    }

    /// The value of a hidden argument.
    fn hidden<'b>(&self, b: &'b Builder, argument: Hidden) -> Val<'b> {
        let hidden = &mut self.resources.borrow_mut().abi.hidden;
        let index = hidden.iter().position(|&other| other == argument).unwrap_or_else(|| {
            hidden.push(argument);
            hidden.len() - 1
        });
        dispatch::hidden(b, index as u32)
    }

    /// The 8-aligned end of the kernel's own parameters.
    fn parameters_end<'b>(&self, b: &'b Builder) -> Val<'b> {
        let implicit = implicit_arguments(b);
        implicit.unary(Op::Hidden(0), implicit.ty)
    }

    fn shared<'b>(&self, b: &'b Builder, key: SharedKey, size: u32, align: u32) -> Val<'b> {
        let Resources { shared, shared_indices, .. } = &mut *self.resources.borrow_mut();
        let index = *shared_indices
            .entry(key)
            .or_insert_with(|| shared.push(ir::SharedVariable { size, align }));
        shared[index].align = shared[index].align.max(align);
        b.emit(Op::Shared(index), Ty::pointer(Space::Shared), &[])
    }

    fn uses_shared(&self, key: SharedKey) -> bool {
        self.resources.borrow().shared_indices.contains_key(&key)
    }

    /// A pointer to a `.shared` variable of the PTX, which is used at offset `at` of the text.
    fn shared_variable<'b>(
        &self,
        b: &'b Builder,
        key: SharedKey,
        variable: &ptx_parser::Variable,
        at: u32,
    ) -> Lowered<Val<'b>> {
        if variable.size == 0 {
            // Programs count on the alignment that NVIDIA gives, whatever type they declare.
            return Ok(self.shared(b, SharedKey::Dynamic, 0, variable.align.max(16)));
        }
        if !self.uses_shared(key) {
            let used = &mut self.resources.borrow_mut().abi.shared_bytes;
            let total = u64::from(*used).next_multiple_of(variable.align.into()) + variable.size;
            if total > SHARED_BYTES {
                let message = format!(
                    "this needs {total} bytes of shared memory, and no GPU gives a block over {SHARED_BYTES}"
                );
                return Err(Fault::unsupported(at, message));
            }
            *used = total as u32;
        }
        // Aligning an array lets LLVM merge accesses to it.
        let align = variable.align.max(1 << variable.size.trailing_zeros().min(4));
        Ok(self.shared(b, key, variable.size as u32, align))
    }
}
