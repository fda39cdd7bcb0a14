//! A Vulkan device of our own, which imports the program's memory a second time. Only the driver that
//! laid an image out can read it, and only a software driver knows where in its file the memory is.

use std::sync::{Mutex, OnceLock, PoisonError};

use ash::vk;
use cuda_types::*;

use crate::{Result, refuse};

mod image;
pub use image::Image;

/// Exported memory. It stays its owner's.
#[derive(Clone, Copy)]
pub struct Handle {
    pub kind: CUexternalMemoryHandleType,
    /// A descriptor, or a handle of Windows.
    pub raw: isize,
    pub size: u64,
    pub is_dedicated: bool,
}

fn failed(error: vk::Result) -> CUresult {
    host::log::error(format_args!("a call of Vulkan's failed with error {}", error.as_raw()));
    CUDA_ERROR_OPERATING_SYSTEM
}

/// A physical device.
pub struct Adapter {
    instance: &'static ash::Instance,
    physical: vk::PhysicalDevice,
    pub uuid: [u8; 16],
    /// With its node mask.
    pub luid: Option<([u8; 8], u32)>,
    pub is_software: bool,
    device: OnceLock<Result<Device>>,
}

struct Device {
    vulkan: ash::Device,
    kinds: vk::PhysicalDeviceMemoryProperties,
    /// A queue of family 0, which every driver that we know can copy in, and its one command buffer.
    queue: Mutex<(vk::Queue, vk::CommandBuffer)>,
}

/// There are none if Vulkan is not installed.
pub fn adapters() -> &'static [Adapter] {
    static ADAPTERS: OnceLock<Option<Vec<Adapter>>> = OnceLock::new();
    // SAFETY: the loader and the instance are kept for good, and each structure outlives its call.
    let find = || unsafe {
        let entry = Box::leak(Box::new(ash::Entry::load().ok()?));
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let wanted = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = &*Box::leak(Box::new(entry.create_instance(&wanted, None).ok()?));
        let describe = |physical| {
            let mut id = vk::PhysicalDeviceIDProperties::default();
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut id);
            instance.get_physical_device_properties2(physical, &mut all);
            let is_software = all.properties.device_type == vk::PhysicalDeviceType::CPU;
            let luid = (id.device_luid_valid != 0).then_some((id.device_luid, id.device_node_mask));
            let (uuid, device) = (id.device_uuid, OnceLock::new());
            Adapter { instance, physical, uuid, luid, is_software, device }
        };
        Some(instance.enumerate_physical_devices().ok()?.into_iter().map(describe).collect())
    };
    ADAPTERS.get_or_init(find).as_deref().unwrap_or_default()
}

/// The adapter that lays out the images of the GPU with this UUID or LUID.
pub fn adapter_of(uuid: &[u8; 16], luid: Option<[u8; 8]>) -> Result<&'static Adapter> {
    let has_luid = |it: &Adapter| luid.is_some() && it.luid.map(|it| it.0) == luid;
    match Vec::from_iter(adapters().iter().filter(|it| it.uuid == *uuid || has_luid(it)))[..] {
        [only] => Ok(only),
        [] => refuse(
            "imported images on a GPU that has no Vulkan driver, since their layout is unknown",
            CUDA_ERROR_NOT_SUPPORTED,
        ),
        _ => refuse(
            "imported images on a GPU that has two Vulkan drivers, whose layouts may differ; \
             name one in VK_DRIVER_FILES",
            CUDA_ERROR_NOT_SUPPORTED,
        ),
    }
}

impl Adapter {
    fn device(&self) -> Result<&Device> {
        // SAFETY: each structure outlives its call, and the objects are kept for good.
        let open = || unsafe {
            let extension = match cfg!(windows) {
                true => [ash::khr::external_memory_win32::NAME.as_ptr()],
                false => [ash::khr::external_memory_fd::NAME.as_ptr()],
            };
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let wanted = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let wanted = wanted.enabled_extension_names(&extension);
            let vulkan = self.instance.create_device(self.physical, &wanted, None)?;
            let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
            let pool = vk::CommandPoolCreateInfo::default().flags(flags);
            let pool = vulkan.create_command_pool(&pool, None)?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(pool);
            let commands = vulkan.allocate_command_buffers(&one.command_buffer_count(1))?[0];
            let queue = Mutex::new((vulkan.get_device_queue(0, 0), commands));
            let kinds = self.instance.get_physical_device_memory_properties(self.physical);
            Ok(Device { vulkan, kinds, queue })
        };
        self.device.get_or_init(|| open().map_err(failed)).as_ref().map_err(|&error| error)
    }
}

impl Device {
    /// The first of the allowed memory types that has the flags.
    fn kind(&self, allowed: u32, flags: vk::MemoryPropertyFlags) -> Option<u32> {
        let has_flags =
            |it: u32| self.kinds.memory_types[it as usize].property_flags.contains(flags);
        (0..self.kinds.memory_type_count).find(|&it| allowed >> it & 1 != 0 && has_flags(it))
    }

    /// Runs commands to their end.
    fn run(&self, record: impl FnOnce(vk::CommandBuffer)) -> ash::prelude::VkResult<()> {
        let turn = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let (queue, commands) = *turn;
        // SAFETY: the lock makes both ours, and the queue is idle.
        unsafe {
            self.vulkan.begin_command_buffer(commands, &Default::default())?;
            record(commands);
            self.vulkan.end_command_buffer(commands)?;
            let (all, fence) = ([commands], vk::Fence::null());
            let submission = vk::SubmitInfo::default().command_buffers(&all);
            self.vulkan.queue_submit(queue, &[submission], fence)?;
            self.vulkan.queue_wait_idle(queue)
        }
    }
}

struct Memory {
    device: &'static Device,
    raw: vk::DeviceMemory,
}

impl Handle {
    fn vulkan_kind(&self) -> vk::ExternalMemoryHandleTypeFlags {
        use vk::ExternalMemoryHandleTypeFlags as Kind;
        match self.kind {
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32 => Kind::OPAQUE_WIN32,
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT => Kind::OPAQUE_WIN32_KMT,
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP => Kind::D3D12_HEAP,
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE => Kind::D3D12_RESOURCE,
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE => Kind::D3D11_TEXTURE,
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE_KMT => Kind::D3D11_TEXTURE_KMT,
            _ => Kind::OPAQUE_FD,
        }
    }

    /// `image` is null unless the memory is dedicated to it.
    fn import(&self, device: &'static Device, kind: u32, image: vk::Image) -> Option<Memory> {
        #[cfg(windows)]
        let import = vk::ImportMemoryWin32HandleInfoKHR::default().handle(self.raw);
        // Vulkan takes the copy over. lavapipe closes it even if it fails, which `Kept` notices.
        #[cfg(unix)]
        let (import, copy) = {
            use std::os::fd::{AsRawFd, BorrowedFd};
            // SAFETY: the descriptor is only duplicated, which fails if it is closed.
            let borrowed = unsafe { BorrowedFd::borrow_raw(self.raw as c_int) };
            let copy = borrowed.try_clone_to_owned().and_then(host::descriptor::Kept::new).ok()?;
            (vk::ImportMemoryFdInfoKHR::default().fd(copy.get().ok()?.as_raw_fd()), copy)
        };
        let mut import = import.handle_type(self.vulkan_kind());
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().image(image);
        let wanted = vk::MemoryAllocateInfo::default().allocation_size(self.size);
        let wanted =
            wanted.memory_type_index(kind).push_next(&mut dedicated).push_next(&mut import);
        // SAFETY: the structures outlive the call.
        let raw = unsafe { device.vulkan.allocate_memory(&wanted, None) }.ok()?;
        #[cfg(unix)]
        std::mem::forget(copy);
        Some(Memory { device, raw })
    }
}

impl Memory {
    /// Until it is freed.
    fn map(&self) -> ash::prelude::VkResult<usize> {
        // SAFETY: the callers choose memory that the host can see.
        let mapped = unsafe {
            self.device.vulkan.map_memory(self.raw, 0, vk::WHOLE_SIZE, Default::default())
        };
        mapped.map(|address| address as usize)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and no commands are running that use it.
        unsafe { self.device.vulkan.free_memory(self.raw, None) };
    }
}

/// A software driver's memory, mapped into the process.
pub struct HostMemory {
    pub adapter: &'static Adapter,
    pub address: u64,
    _memory: Memory,
}

impl HostMemory {
    /// `None` if the memory is no software driver's.
    pub fn import(handle: Handle) -> Option<Self> {
        adapters().iter().filter(|adapter| adapter.is_software).find_map(|adapter| {
            let device = adapter.device().ok()?;
            let kind = device.kind(u32::MAX, vk::MemoryPropertyFlags::HOST_COHERENT)?;
            let memory = handle.import(device, kind, vk::Image::null())?;
            Some(Self { adapter, address: memory.map().ok()? as u64, _memory: memory })
        })
    }
}
