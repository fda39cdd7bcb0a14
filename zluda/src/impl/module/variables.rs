//! A module's variables. The driver owns their memory, so that each kernel can be a code object of
//! its own, and finding a variable compiles nothing.

use std::sync::atomic::AtomicBool;

use ptx::interface::{Storage, Variable, VariableId};

use super::program::Program;
use crate::r#impl::context::Context;
use crate::r#impl::device::Device;
use crate::r#impl::memory::allocate::device_memory;
use crate::r#impl::memory::{Allocation, Kind, Owned, Owner, managed};
use crate::prelude::*;

/// Some of a program's variables, laid out in one block with the initialised ones first.
struct Layout {
    /// Each variable's index and offset.
    places: Vec<(usize, u64)>,
    size: usize,
    alignment: u64,
}

impl Layout {
    fn new(variables: &[Variable], wanted: impl Fn(Storage) -> bool) -> Result<Self> {
        let mut order: Vec<_> =
            (0..variables.len()).filter(|&i| wanted(variables[i].storage)).collect();
        order
            .sort_by_key(|&i| variables[i].bytes.is_empty() && variables[i].relocations.is_empty());
        let (mut places, mut end, mut alignment) = (Vec::new(), 0_u64, 1);
        for index in order {
            // Programs copy to variables, and bind textures to them, as if they came from cuMemAlloc.
            let align = u64::from(variables[index].align).max(256);
            let offset = end.checked_next_multiple_of(align).ok_or(Error::OutOfMemory)?;
            end = offset.checked_add(variables[index].size.max(1)).ok_or(Error::OutOfMemory)?;
            alignment = alignment.max(align);
            places.push((index, offset));
        }
        Ok(Self { places, size: end as usize, alignment })
    }

    /// The size to allocate, which leaves room to align the start.
    fn padded_size(&self) -> usize {
        self.size.saturating_add(self.alignment as usize)
    }

    fn assign(&self, block: &Allocation, addresses: &mut [u64]) {
        let start = block.address.next_multiple_of(self.alignment);
        self.places.iter().for_each(|&(index, offset)| addresses[index] = start + offset);
    }

    /// The first bytes of the block, as far as any is not zero.
    fn image(&self, variables: &[Variable], block: &Allocation, addresses: &[u64]) -> Vec<u8> {
        let mut image = Vec::new();
        let mut write = |offset: u64, bytes: &[u8]| {
            let range = offset as usize..offset as usize + bytes.len();
            image.resize(image.len().max(range.end), 0);
            image[range].copy_from_slice(bytes);
        };
        for &(index, _) in &self.places {
            let (variable, start) = (&variables[index], addresses[index] - block.address);
            if !variable.bytes.is_empty() {
                write(start, &variable.bytes);
            }
            for (offset, bytes) in relocated(variable, addresses) {
                write(start + offset, &bytes);
            }
        }
        image
    }
}

/// The addresses in a variable's initial value, each with its offset.
fn relocated(variable: &Variable, addresses: &[u64]) -> impl Iterator<Item = (u64, Vec<u8>)> {
    variable.relocations.iter().map(|relocation| {
        let target = addresses[relocation.target.0 as usize].wrapping_add_signed(relocation.addend);
        (
            relocation.offset,
            (target >> relocation.shift).to_le_bytes()[..relocation.size.into()].to_vec(),
        )
    })
}

/// Managed variables need no context, and cudart asks for them before it has one.
pub struct ManagedVariables {
    block: Option<Owned>,
    /// By `VariableId`, with 0 for variables that are not managed.
    addresses: Vec<u64>,
    /// Pointers to device variables have been filled in, with those of the first module.
    complete: AtomicBool,
}

impl ManagedVariables {
    pub fn of(program: &Program) -> Result<&Self> {
        program.managed.get_or_try_init(|| {
            let variables = &program.interface().variables;
            let layout = Layout::new(variables, |storage| storage == Storage::Managed)?;
            let mut managed =
                Self { block: None, addresses: vec![0; variables.len()], complete: false.into() };
            if layout.size > 0 {
                let device = Device::get(0)?;
                let block =
                    managed::create(Owner::Device(device), device.gpu, layout.padded_size(), true)?;
                layout.assign(&block, &mut managed.addresses);
                let mut image = layout.image(variables, &block, &managed.addresses);
                image.resize(block.size, 0);
                managed.block = Some(Owned(block));
                managed.write(0, &image);
            }
            Ok(managed)
        })
    }

    pub fn address(&self, id: VariableId) -> u64 {
        self.addresses[id.0 as usize]
    }

    fn write(&self, offset: u64, bytes: &[u8]) {
        let Some(Owned(block)) = &self.block else { return };
        assert!(offset as usize + bytes.len() <= block.size, "an initialiser fits its variable");
        // SAFETY: the range is inside our block, and the host may write managed memory.
        unsafe { ((block.address + offset) as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    fn complete(&self, variables: &[Variable], addresses: &[u64]) {
        let Some(Owned(block)) = self.block.as_ref().filter(|_| !self.complete.swap(true, Relaxed))
        else {
            return;
        };
        for (variable, &address) in
            variables.iter().zip(&self.addresses).filter(|(_, at)| **at != 0)
        {
            for (relocation, (offset, bytes)) in
                variable.relocations.iter().zip(relocated(variable, addresses))
            {
                if self.address(relocation.target) == 0 {
                    self.write(address - block.address + offset, &bytes);
                }
            }
        }
    }
}

pub struct Variables {
    _block: Option<Owned>,
    /// By `VariableId`, with 0 for the device runtime's block.
    addresses: Vec<u64>,
}

impl Variables {
    pub fn new(context: &Arc<Context>, program: &Program) -> Result<Self> {
        let variables = &program.interface().variables;
        let managed = ManagedVariables::of(program)?;
        let mut addresses = managed.addresses.clone();
        let layout =
            Layout::new(variables, |storage| matches!(storage, Storage::Global | Storage::Const))?;
        let mut block = None;
        if layout.size > 0 {
            let memory = device_memory(context.device, layout.padded_size())?;
            let (address, size, kind) =
                (memory.address, memory.size, Kind::Variables { _memory: memory });
            let Owned(allocation) = block.insert(Owned(Allocation::insert(
                Owner::Context(context),
                address,
                size,
                kind,
            )));
            layout.assign(allocation, &mut addresses);
            let mut image = layout.image(variables, allocation, &addresses);
            // A fill costs a kernel launch, which a small block is better without.
            if size <= 64 << 10 {
                image.resize(size, 0);
            }
            context.queues.run_now(context, |queue| {
                // SAFETY: the image fits the block, and `run_now` waits for the copy.
                unsafe { queue.copy(address, image.as_ptr() as u64, image.len()) }?;
                queue.fill(address + image.len() as u64, 0, 1, size - image.len())
            })?;
        }
        managed.complete(variables, &addresses);
        Ok(Self { _block: block, addresses })
    }

    pub fn address(&self, id: VariableId) -> u64 {
        self.addresses[id.0 as usize]
    }
}
