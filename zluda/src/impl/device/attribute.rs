//! What a device says about itself.
//!
//! Limits that programs take for granted are those of NVIDIA's compute capability 8.6. Sizes and
//! speeds are HIP's. A multiprocessor is what HIP calls one: on RDNA, a pair of compute units.

use super::{Device, shared};
use crate::prelude::*;

pub const WARP_SIZE: u32 = 32;
pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_PITCH: usize = i32::MAX as usize;
/// NVIDIA's limits on a texture of linear or pitched memory, which hold whatever HIP's are.
pub const MAX_LINEAR_TEXELS: usize = 1 << 28;
pub const TEXTURE_PITCH_ALIGNMENT: usize = 32;
pub const MAX_TEXTURE_PITCH: usize = (2 << 20) - TEXTURE_PITCH_ALIGNMENT;
pub const MAX_PITCHED_TEXTURE: [usize; 2] = [131072, 65000];
/// RDNA has room for 32 workgroups with barriers in a multiprocessor, and 8.6 for 16.
pub const MAX_RESIDENT_BLOCKS: u32 = 16;
/// RDNA 1 and GCN have room for more, but no NVIDIA GPU has, and HIP's occupancy stops here.
const MAX_RESIDENT_THREADS: c_int = 2048;

impl Device {
    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<c_int> {
        let hip = &self.properties;
        Ok(match attribute {
            // Launches.
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS as c_int,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X | CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => {
                MAX_BLOCK[0] as c_int
            }
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => MAX_BLOCK[2] as c_int,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0] as c_int,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y | CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => {
                MAX_GRID[1] as c_int
            }
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => WARP_SIZE as c_int,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => shared::DEFAULT_BYTES as c_int,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => {
                self.max_shared_bytes() as c_int
            }
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => {
                self.multiprocessor_shared_bytes() as c_int
            }
            CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK => {
                self.reserved_shared_bytes() as c_int
            }
            CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY
            | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
            | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => 64 << 10,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
            | CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_MULTIPROCESSOR_COUNT => hip.multiProcessorCount,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => {
                hip.maxThreadsPerMultiProcessor.min(MAX_RESIDENT_THREADS)
            }
            CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => MAX_RESIDENT_BLOCKS as c_int,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => self.capability as c_int / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => self.capability as c_int % 10,

            // The hardware.
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE => hip.clockRate,
            CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => hip.memoryClockRate,
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => hip.memoryBusWidth,
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => hip.l2CacheSize,
            CU_DEVICE_ATTRIBUTE_INTEGRATED => hip.integrated,
            // Windows resets a GPU that does not answer for two seconds.
            CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT => cfg!(windows).into(),
            CU_DEVICE_ATTRIBUTE_ECC_ENABLED => hip.ECCEnabled,
            CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => hip.asyncEngineCount.clamp(1, 2),
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 32,
            CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID => hip.pciDomainID,
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => hip.pciBusID,
            CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => hip.pciDeviceID,
            CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID => self.ordinal,
            CU_DEVICE_ATTRIBUTE_NUMA_ID => -1,
            CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID => crate::os::numa_node_of(self.pci_address()),
            CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT
            | CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT => 1,

            // Memory.
            CU_DEVICE_ATTRIBUTE_MAX_PITCH => MAX_PITCH as c_int,
            CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM => {
                hip.canUseHostPointerForRegisteredMem
            }
            CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS => hip.pageableMemoryAccess,
            CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES => {
                hip.pageableMemoryAccessUsesHostPageTables
            }
            CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST => {
                hip.directManagedMemAccessFromHost
            }
            CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES
                if cfg!(windows) =>
            {
                0
            }
            CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED => {
                self.gpu.has_virtual_memory().into()
            }
            CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES => {
                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR as c_int
            }

            CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED => cfg!(unix).into(),

            // Textures and surfaces.
            CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT | CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT => {
                hip.textureAlignment as c_int
            }
            CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => TEXTURE_PITCH_ALIGNMENT as c_int,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH => hip.maxTexture1D,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH => MAX_LINEAR_TEXELS as c_int,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH => hip.maxTexture1DLayered[0],
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH => hip.maxTexture2D[0],
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT => hip.maxTexture2D[1],
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH => MAX_PITCHED_TEXTURE[0] as c_int,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT => MAX_PITCHED_TEXTURE[1] as c_int,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH => MAX_TEXTURE_PITCH as c_int,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH => {
                hip.maxTexture2DLayered[0]
            }
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT => hip.maxTexture2DLayered[1],
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS => hip.maxTexture2DLayered[2],
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS => {
                hip.maxTexture2DLayered[2] / 6 * 6
            }
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH => hip.maxTexture3D[0],
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT => hip.maxTexture3D[1],
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE
            | CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH => hip.maxTexture3D[2],

            // Features that we have. Where HIP cannot migrate managed memory, it is shared host memory.
            CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
            | CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
            | CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
            | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
            | CU_DEVICE_ATTRIBUTE_CAN_TEX2D_GATHER
            | CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
            | CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS
            | CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
            | CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH
            | CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
            | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
            | CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED => 1,

            // Every other attribute announces or measures a feature that we lack. cudart does not
            // start unless it gets an answer for each.
            _ if (1..CU_DEVICE_ATTRIBUTE_MAX).contains(&attribute) => 0,
            _ => return Err(Error::InvalidValue),
        })
    }
}

pub fn get(out: Out<c_int>, attribute: CUdevice_attribute, device: &'static Device) -> Result {
    out.set(device.attribute(attribute)?)
}

pub fn properties(out: Out<CUdevprop>, device: &'static Device) -> Result {
    out.set(CUdevprop {
        maxThreadsPerBlock: MAX_THREADS as c_int,
        maxThreadsDim: MAX_BLOCK.map(|size| size as c_int),
        maxGridSize: MAX_GRID.map(|size| size as c_int),
        sharedMemPerBlock: shared::DEFAULT_BYTES as c_int,
        totalConstantMemory: device.attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
        SIMDWidth: WARP_SIZE as c_int,
        memPitch: MAX_PITCH as c_int,
        regsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        clockRate: device.properties.clockRate,
        textureAlign: device.properties.textureAlignment as c_int,
    })
}
