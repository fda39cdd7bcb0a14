//! Memory that a graphics API exported. It is mapped once, as one allocation whose parts are the
//! program's buffers, because those may overlap.

use graphics_apis::vulkan;

use super::{Allocation, Kind, Owner};
use crate::r#impl::context::{self, Context, Registration, Resource};
use crate::os;
use crate::prelude::*;

pub struct Import {
    /// Declared first, so that it is given up before what it maps.
    _mapping: hip::Memory,
    source: Source,
    exported: os::ExportedMemory,
    users: Mutex<Users>,
}

enum Source {
    Gpu {
        _hip: hip::External,
    },
    /// HIP cannot import a software driver's memory, but can pin it.
    Host(vulkan::HostMemory),
}

/// The allocation lasts while it has either.
struct Users {
    has_handle: bool,
    /// The address and size of each.
    buffers: Vec<(u64, usize)>,
}

fn for_vulkan(
    given: &CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    exported: &os::ExportedMemory,
) -> Result<vulkan::Handle> {
    let (kind, size, is_dedicated) = (given.type_, given.size, given.flags != 0);
    Ok(vulkan::Handle { kind, raw: exported.raw()?, size, is_dedicated })
}

impl Import {
    /// `exported` must have been made from `given`.
    pub fn insert(
        context: &Arc<Context>,
        given: &CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
        exported: os::ExportedMemory,
    ) -> Result<Arc<Allocation>> {
        let (gpu, size) = (context.device.gpu, given.size as usize);
        let handle = exported.is_plain_file.then(|| for_vulkan(given, &exported)).transpose()?;
        let ((mapping, address), source) = match handle.and_then(vulkan::HostMemory::import) {
            Some(host) => (hip::Memory::register(gpu, host.address, size)?, Source::Host(host)),
            None => {
                let hip = hip::External::import(gpu, given)?;
                let mapping = hip.map(given.size)?;
                let address = mapping.address;
                ((mapping, address), Source::Gpu { _hip: hip })
            }
        };
        let users = Mutex::new(Users { has_handle: true, buffers: Vec::new() });
        let kind = Kind::External(Self { _mapping: mapping, source, exported, users });
        Ok(Allocation::insert(Owner::Context(context), address, size, kind))
    }

    /// The buffer that holds an address and starts nearest to it.
    pub fn around(&self, address: u64) -> Option<(u64, usize)> {
        let holds = |&(start, size): &(u64, usize)| (start..start + size as u64).contains(&address);
        self.users.lock().buffers.iter().copied().filter(holds).max()
    }

    /// Takes the allocation out of the table if that leaves it unused. It never waits, since programs
    /// destroy the handle as soon as they have mapped it.
    fn give_up(&self, whole: &Arc<Allocation>, user: impl FnOnce(&mut Users) -> Result) -> Result {
        let mut users = self.users.lock();
        user(&mut users)?;
        let is_unused = !users.has_handle && users.buffers.is_empty();
        drop(users);
        if let Some(context) = whole.context.as_ref().filter(|_| is_unused) {
            whole.remove()?;
            context.retire(whole.clone());
        }
        Ok(())
    }

    pub fn free_buffer(&self, address: u64, whole: &Arc<Allocation>) -> Result {
        self.give_up(whole, |Users { buffers, .. }| {
            let index = buffers.iter().rposition(|&(start, _)| start == address);
            buffers.remove(index.ok_or(Error::InvalidValue)?);
            Ok(())
        })?;
        whole.context.as_ref().map_or(Ok(()), |context| context.drain())
    }
}

pub struct ExternalMemory {
    handle: Handle,
    pub context: Registration,
    given: AssertSend<CUDA_EXTERNAL_MEMORY_HANDLE_DESC>,
    whole: Arc<Allocation>,
}
object!(ExternalMemory, InvalidValue, CUexternalMemory);

impl Resource for ExternalMemory {}

impl ExternalMemory {
    fn import(&self) -> &Import {
        let Kind::External(import) = &self.whole.kind else { unreachable!("`import` made it") };
        import
    }

    /// The Vulkan device that knows how its images are laid out, and what to import there.
    pub fn for_vulkan(&self) -> Result<(&'static vulkan::Adapter, vulkan::Handle)> {
        let device = self.context.device;
        let adapter = match &self.import().source {
            Source::Host(host) => host.adapter,
            Source::Gpu { .. } => vulkan::adapter_of(&device.uuid, device.luid())?,
        };
        Ok((adapter, for_vulkan(&self.given, &self.import().exported)?))
    }
}

pub fn import(out: Out<CUexternalMemory>, given: &CUDA_EXTERNAL_MEMORY_HANDLE_DESC) -> Result {
    let context = context::current()?.owner().clone();
    ensure((1..=CU_EXTERNAL_MEMORY_HANDLE_TYPE_DMABUF_FD).contains(&given.type_))?;
    ensure(given.size > 0 && given.flags <= CUDA_EXTERNAL_MEMORY_DEDICATED)?;
    let whole = Import::insert(&context, given, os::ExportedMemory::new(given)?)?;
    // SAFETY: the union holds only plain data.
    os::close(unsafe { given.handle.fd });
    let memory = ExternalMemory::table().insert(|handle| ExternalMemory {
        handle,
        context: context.register::<ExternalMemory>(handle),
        given: assert_send(*given),
        whole,
    })?;
    out.set(memory.raw())
}

pub fn map_buffer(
    out: Out<CUdeviceptr>,
    memory: Arc<ExternalMemory>,
    buffer: &CUDA_EXTERNAL_MEMORY_BUFFER_DESC,
) -> Result {
    let end = buffer.offset.checked_add(buffer.size).ok_or(Error::InvalidValue)?;
    ensure(buffer.flags == 0 && buffer.size > 0 && end <= memory.whole.size as u64)?;
    let address = memory.whole.address + buffer.offset;
    memory.import().users.lock().buffers.push((address, buffer.size as usize));
    out.set(address)
}

pub fn destroy(memory: Arc<ExternalMemory>) -> Result {
    memory.unregister()?;
    memory.import().give_up(&memory.whole, |users| {
        users.has_handle = false;
        Ok(())
    })
}
