//! What serves each entry point.
//!
//! Each symbol gets a module of its name here, with its `STATUS`, its `function` and the macro
//! `call` that `exports` calls it through. So a symbol that has no row, or two, does not compile.
//! A per-thread form shares the row of its plain symbol. docs/driver-api.md is made from this table.

#![allow(non_snake_case)]

use std::ffi::CStr;

use crate::exports::lookup;
use crate::r#impl::array::{self, planar};
use crate::r#impl::context::{self, green, primary, settings, stack};
use crate::r#impl::graph::{self, executable, node, topology, user_object};
use crate::r#impl::graphics::{imported, opengl};
use crate::r#impl::launch::{self, legacy, multi_device, occupancy};
use crate::r#impl::memory::{self, allocate, external, ipc, managed, mapping, pool};
use crate::r#impl::module::{self, function, library};
use crate::r#impl::stream::{self, callback, capture};
use crate::r#impl::texture::{self, object, reference};
use crate::r#impl::transfer::{batch, copy, fill};
use crate::r#impl::{
    device, driver, event, graphics, link, memory_operation, pointer, private, process, semaphore,
    synchronize,
};

/// From the most support to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Implemented,
    /// It checks its arguments and may store them, but changes no result and no timing. The text
    /// says why that is right.
    NoEffect(&'static str),
    /// It needs the kernel's graphics driver, which the tests imitate.
    StandIn,
    /// It needs a graphics API, so the API suite leaves it to the tests that have one.
    Graphics,
    Refused(&'static CStr),
}

/// Calls a function that works without `cuInit`.
macro_rules! before_init {
    ($symbol:ident $(, $argument:expr)*) => {
        $crate::bindings::$symbol::function($($argument),*)
    };
}

/// Calls a function once the driver has started. Until then its arguments are not looked at.
macro_rules! after_init {
    ($symbol:ident $(, $argument:expr)*) => {{
        $crate::r#impl::driver::get()?;
        $crate::bindings::$symbol::function($($argument),*)
    }};
}

/// Calls a blocking copy or fill. Its function also serves the asynchronous form, so this adds the
/// last argument, which is that form's stream.
macro_rules! blocking {
    ($symbol:ident $(, $argument:expr)*) => {
        $crate::bindings::$symbol::function($($argument,)* {
            $crate::r#impl::driver::get()?;
            $crate::r#impl::transfer::Route::blocking()?
        })
    };
}

/// Names the symbol to the user, and says why it is not supported.
macro_rules! refused {
    ($symbol:ident $(, $argument:expr)*) => {{
        let reason = $crate::bindings::$symbol::REASON.to_string_lossy();
        $crate::error::unsupported(format_args!("{}, because {reason}", stringify!($symbol)))
    }};
}

pub(crate) use {after_init, before_init, blocking, refused};

/// Takes one of the macros above and a status, and then rows of `symbol | alias => function;`.
macro_rules! bind {
    ($call:ident, $status:expr; $($symbol:ident $(| $alias:ident)* => $($path:ident)::+;)*) => {$(
        pub mod $symbol {
            pub(crate) use super::$call as call;
            pub(crate) use super::$($path)::+ as function;
            pub const STATUS: super::Status = {
                use super::Status::*;
                $status
            };
        }
        $(pub use $symbol as $alias;)*
    )*};
}

/// Takes rows of `reason: symbols;`.
macro_rules! refuse {
    ($($reason:literal: $($symbol:ident),+;)*) => {$($(
        pub mod $symbol {
            pub(crate) use super::refused as call;
            pub const REASON: &std::ffi::CStr = $reason;
            pub const STATUS: super::Status = super::Status::Refused(REASON);
        }
    )+)*};
}

bind! {
    before_init, Implemented;

    cuInit => process::init;
    cuDriverGetVersion => driver::version;
    cuGetErrorName => driver::error_name;
    cuGetErrorString => driver::error_text;
    cuGetProcAddress => lookup::proc_address_v1;
    cuGetProcAddress_v2 => lookup::proc_address;
    cuGetExportTable => private::export_table;
}

bind! {
    after_init, Implemented;

    // Devices
    cuDeviceGetCount => device::count;
    cuDeviceGet => device::by_ordinal;
    cuDeviceGetName => device::name;
    cuDeviceGetUuid | cuDeviceGetUuid_v2 => device::uuid;
    cuDeviceGetLuid => device::luid;
    cuDeviceTotalMem_v2 => device::total_memory;
    cuDeviceComputeCapability => device::compute_capability;
    cuDeviceGetPCIBusId => device::pci_bus_id;
    cuDeviceGetByPCIBusId => device::by_pci_bus_id;
    cuDeviceGetAttribute => device::attribute::get;
    cuDeviceGetProperties => device::attribute::properties;
    cuDeviceGetTexture1DLinearMaxWidth => texture::max_linear_width;
    cuDeviceGetExecAffinitySupport => device::supports_affinity;
    cuDeviceCanAccessPeer => device::can_access_peer;
    cuDeviceGetP2PAttribute => device::peer_attribute;
    cuDeviceGetHostAtomicCapabilities => device::host_atomics;
    cuDeviceGetP2PAtomicCapabilities => device::peer_atomics;

    // Contexts
    cuCtxCreate_v2 => context::create_v2;
    cuCtxCreate_v3 => context::create_v3;
    cuCtxCreate_v4 => context::create;
    cuCtxDestroy | cuCtxDestroy_v2 => context::destroy;
    cuCtxAttach => context::attach;
    cuCtxDetach => context::detach;
    cuCtxSynchronize => synchronize::current_context;
    cuCtxSynchronize_v2 => synchronize::context;
    cuCtxGetDevice => context::current_device;
    cuCtxGetDevice_v2 => context::device;
    cuCtxGetId => context::id;
    cuCtxGetApiVersion => context::api_version;
    cuCtxRecordEvent => event::record_in_context;
    cuCtxWaitEvent => event::wait_in_context;
    cuCtxEnablePeerAccess => context::enable_peer_access;
    cuCtxPushCurrent => stack::push_v1;
    cuCtxPushCurrent_v2 => stack::push;
    cuCtxPopCurrent | cuCtxPopCurrent_v2 => stack::pop;
    cuCtxSetCurrent => stack::set;
    cuCtxGetCurrent => stack::get;
    cuCtxGetFlags => settings::flags;
    cuCtxSetFlags => settings::set_flags;
    cuCtxGetLimit => settings::limit;
    cuCtxSetLimit => settings::set_limit;
    cuCtxGetCacheConfig => settings::cache_preference;
    cuCtxGetSharedMemConfig => settings::bank_size;
    cuCtxGetStreamPriorityRange => settings::priority_range;
    cuCtxGetExecAffinity => settings::affinity;
    cuDevicePrimaryCtxRetain => primary::retain;
    cuDevicePrimaryCtxRelease => primary::release_v1;
    cuDevicePrimaryCtxRelease_v2 => primary::release;
    cuDevicePrimaryCtxReset => primary::reset_v1;
    cuDevicePrimaryCtxReset_v2 => primary::reset;
    cuDevicePrimaryCtxSetFlags => primary::set_flags_v1;
    cuDevicePrimaryCtxSetFlags_v2 => primary::set_flags;
    cuDevicePrimaryCtxGetState => primary::state;

    // Green contexts
    cuDeviceGetDevResource => green::device_resource;
    cuCtxGetDevResource => green::context_resource;
    cuStreamGetDevResource => stream::resource;
    cuGreenCtxGetDevResource => green::resource;
    cuDevSmResourceSplitByCount => green::split;
    cuDevResourceGenerateDesc => green::partition;
    cuGreenCtxCreate => green::create;
    cuGreenCtxDestroy => green::destroy;
    cuCtxFromGreenCtx => green::as_context;
    cuGreenCtxGetId => green::id;
    cuGreenCtxRecordEvent => event::record_in_green;
    cuGreenCtxWaitEvent => event::wait_in_green;
    cuGreenCtxStreamCreate => stream::create_in_green;
    cuStreamGetGreenCtx => stream::green_context;

    // Modules, libraries and linking
    cuModuleGetLoadingMode => driver::loading_mode;
    cuModuleLoad => module::load_file;
    cuModuleLoadData | cuModuleLoadFatBinary => module::load_data;
    cuModuleLoadDataEx => module::load_with_options;
    cuModuleUnload => module::unload;
    cuModuleGetFunction => module::function;
    cuModuleGetFunctionCount => module::function_count;
    cuModuleEnumerateFunctions => module::functions;
    cuModuleGetGlobal_v2 => module::global;
    cuModuleGetTexRef => module::texture_reference;
    cuModuleGetSurfRef => module::surface_reference;
    cuLibraryLoadData => library::load_data;
    cuLibraryLoadFromFile => library::load_file;
    cuLibraryUnload => library::unload;
    cuLibraryGetKernel => library::kernel;
    cuLibraryGetKernelCount => library::kernel_count;
    cuLibraryEnumerateKernels => library::kernels;
    cuLibraryGetModule => library::module;
    cuLibraryGetGlobal => library::global;
    cuLibraryGetManaged => library::managed;
    cuKernelGetFunction => library::function;
    cuKernelGetLibrary => library::of_kernel;
    cuKernelGetName => library::kernel_name;
    cuKernelGetParamInfo => library::parameter;
    cuKernelGetParamCount => library::parameter_count;
    cuKernelGetAttribute => library::attribute;
    cuKernelSetAttribute => library::set_attribute;
    cuLinkCreate | cuLinkCreate_v2 => link::create;
    cuLinkAddData | cuLinkAddData_v2 => link::add_data;
    cuLinkAddFile | cuLinkAddFile_v2 => link::add_file;
    cuLinkComplete => link::complete;
    cuLinkDestroy => link::destroy;

    // Functions and launches
    cuFuncGetAttribute => function::attribute;
    cuFuncSetAttribute => function::set_attribute;
    cuFuncGetModule => function::module;
    cuFuncGetName => function::name;
    cuFuncGetParamInfo => function::parameter;
    cuFuncGetParamCount => function::parameter_count;
    cuFuncIsLoaded => function::is_loaded;
    cuFuncLoad => function::load;
    cuOccupancyMaxActiveBlocksPerMultiprocessor => occupancy::blocks_v1;
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags => occupancy::blocks;
    cuOccupancyMaxPotentialBlockSize => occupancy::best_block_size_v1;
    cuOccupancyMaxPotentialBlockSizeWithFlags => occupancy::best_block_size;
    cuOccupancyAvailableDynamicSMemPerBlock => occupancy::spare_shared_bytes;
    cuOccupancyMaxPotentialClusterSize => occupancy::cluster_size;
    cuOccupancyMaxActiveClusters => occupancy::clusters;
    cuLaunchKernel => launch::kernel;
    cuLaunchKernelEx => launch::with_config;
    cuLaunchCooperativeKernel => launch::cooperative;
    cuLaunchCooperativeKernelMultiDevice => multi_device::launch;
    cuFuncSetBlockShape => legacy::set_block;
    cuFuncSetSharedSize => legacy::set_shared_bytes;
    cuParamSeti => legacy::set_integer;
    cuParamSetf => legacy::set_float;
    cuParamSetv => legacy::set_bytes;
    cuLaunch => legacy::one_block;
    cuLaunchGrid => legacy::grid;
    cuLaunchGridAsync => legacy::grid_in_stream;

    // Allocation
    cuMemGetInfo_v2 => allocate::info;
    cuMemAlloc_v2 => allocate::device;
    cuMemAllocPitch_v2 => allocate::pitched;
    cuMemFree_v2 => allocate::free;
    cuMemGetAddressRange_v2 => allocate::address_range;
    cuMemAllocHost_v2 => allocate::host_v2;
    cuMemHostAlloc => allocate::host;
    cuMemFreeHost => allocate::free_host;
    cuMemHostRegister | cuMemHostRegister_v2 => allocate::register;
    cuMemHostUnregister => allocate::unregister;
    cuMemHostGetDevicePointer_v2 => allocate::host_device_pointer;
    cuMemHostGetFlags => allocate::host_flags;
    cuPointerGetAttribute => pointer::attribute;
    cuPointerGetAttributes => pointer::attributes;
    cuPointerSetAttribute => pointer::set_attribute;
    cuMemAllocManaged => managed::allocate;
    cuMemAdvise => managed::advise_v1;
    cuMemAdvise_v2 => managed::advise;
    cuMemPrefetchAsync => managed::prefetch_v1;
    cuMemPrefetchAsync_v2 => managed::prefetch;
    cuMemPrefetchBatchAsync | cuMemDiscardAndPrefetchBatchAsync => managed::prefetch_batch;
    cuMemRangeGetAttribute => managed::range_attribute;
    cuMemRangeGetAttributes => managed::range_attributes;

    // Pools
    cuMemAllocAsync => pool::allocate;
    cuMemAllocFromPoolAsync => pool::allocate_from;
    cuMemFreeAsync => pool::free;
    cuMemPoolCreate => pool::create;
    cuMemPoolDestroy => pool::destroy;
    cuMemPoolTrimTo => pool::trim;
    cuMemPoolGetAttribute => pool::attribute;
    cuMemPoolSetAttribute => pool::set_attribute;
    cuMemPoolGetAccess => pool::access;
    cuMemPoolSetAccess => pool::set_access;
    cuDeviceGetDefaultMemPool => pool::default;
    cuDeviceGetMemPool => pool::current;
    cuDeviceSetMemPool => pool::choose;
    cuMemGetDefaultMemPool => pool::default_at;
    cuMemGetMemPool => pool::current_at;
    cuMemSetMemPool => pool::choose_at;

    // Virtual memory, and sharing
    cuMemAddressReserve => mapping::reserve;
    cuMemAddressFree => mapping::free_addresses;
    cuMemGetAllocationGranularity => mapping::granularity;
    cuMemCreate => mapping::create;
    cuMemRelease => mapping::release;
    cuMemRetainAllocationHandle => mapping::retain;
    cuMemGetAllocationPropertiesFromHandle => mapping::properties;
    cuMemMap => mapping::map;
    cuMemUnmap => mapping::unmap;
    cuMemGetAccess => mapping::access;
    cuMemSetAccess => mapping::set_access;
    cuMemExportToShareableHandle => mapping::export;
    cuMemImportFromShareableHandle => mapping::import;
    cuIpcGetMemHandle => ipc::export;
    cuIpcOpenMemHandle => ipc::open_v1;
    cuIpcOpenMemHandle_v2 => ipc::open;
    cuIpcCloseMemHandle => ipc::close;
    cuMemPoolExportToShareableHandle => ipc::export_pool;
    cuMemPoolImportFromShareableHandle => ipc::import_pool;
    cuMemPoolExportPointer => ipc::export_pointer;
    cuMemPoolImportPointer => ipc::import_pointer;
    cuImportExternalMemory => external::import;
    cuExternalMemoryGetMappedBuffer => external::map_buffer;
    cuDestroyExternalMemory => external::destroy;

    // Copies and fills
    cuMemcpyAsync => copy::unified;
    cuMemcpyHtoDAsync_v2 => copy::host_to_device;
    cuMemcpyDtoHAsync_v2 => copy::device_to_host;
    cuMemcpyDtoDAsync_v2 => copy::device_to_device;
    cuMemcpyHtoAAsync_v2 => copy::host_to_array;
    cuMemcpyAtoHAsync_v2 => copy::array_to_host;
    cuMemcpy2DAsync_v2 => copy::rectangle;
    cuMemcpy3DAsync_v2 => copy::cuboid;
    cuMemcpyPeerAsync => copy::peer;
    cuMemcpy3DPeerAsync => copy::peer_cuboid;
    cuMemcpyBatchAsync => batch::linear_v1;
    cuMemcpyBatchAsync_v2 => batch::linear;
    cuMemcpyWithAttributesAsync => batch::one;
    cuMemcpy3DBatchAsync => batch::cuboids_v1;
    cuMemcpy3DBatchAsync_v2 => batch::cuboids;
    cuMemcpy3DWithAttributesAsync => batch::one_cuboid;
    cuMemsetD8Async => fill::row;
    cuMemsetD16Async => fill::row;
    cuMemsetD32Async => fill::row;
    cuMemsetD2D8Async => fill::rectangle;
    cuMemsetD2D16Async => fill::rectangle;
    cuMemsetD2D32Async => fill::rectangle;

    // Streams and events
    cuStreamCreate => stream::create;
    cuStreamCreateWithPriority => stream::create_with_priority;
    cuStreamDestroy | cuStreamDestroy_v2 => stream::destroy;
    cuStreamSynchronize => synchronize::stream;
    cuStreamQuery => stream::query;
    cuStreamGetPriority => stream::priority;
    cuStreamGetFlags => stream::flags;
    cuStreamGetId => stream::id;
    cuStreamGetDevice => stream::device;
    cuStreamGetCtx => stream::context_v1;
    cuStreamGetCtx_v2 => stream::context;
    cuStreamGetAttribute => stream::attribute::get;
    cuStreamAddCallback => callback::add;
    cuLaunchHostFunc => callback::launch_v1;
    cuLaunchHostFunc_v2 => callback::launch;
    cuStreamWaitValue32 | cuStreamWaitValue32_v2 => memory_operation::wait_32;
    cuStreamWaitValue64 | cuStreamWaitValue64_v2 => memory_operation::wait_64;
    cuStreamWriteValue32 | cuStreamWriteValue32_v2 => memory_operation::write_32;
    cuStreamWriteValue64 | cuStreamWriteValue64_v2 => memory_operation::write_64;
    cuStreamBatchMemOp | cuStreamBatchMemOp_v2 => memory_operation::batch;
    cuEventCreate => event::create;
    cuEventDestroy | cuEventDestroy_v2 => event::destroy;
    cuEventRecord => event::record;
    cuEventRecordWithFlags => event::record_with_flags;
    cuStreamWaitEvent => event::wait;
    cuEventQuery => event::query;
    cuEventSynchronize => synchronize::event;
    cuEventElapsedTime | cuEventElapsedTime_v2 => event::elapsed_time;
    cuIpcGetEventHandle => event::export;
    cuIpcOpenEventHandle => event::import;

    // Capture
    cuStreamBeginCapture => graph::capture::begin_v1;
    cuStreamBeginCapture_v2 => graph::capture::begin;
    cuStreamBeginCaptureToGraph => graph::capture::begin_into;
    cuStreamEndCapture => capture::end;
    cuThreadExchangeStreamCaptureMode => capture::exchange_mode;
    cuStreamIsCapturing => capture::status;
    cuStreamGetCaptureInfo => capture::info_v1;
    cuStreamGetCaptureInfo_v2 => capture::info_v2;
    cuStreamGetCaptureInfo_v3 => capture::info;
    cuStreamUpdateCaptureDependencies => capture::update_v1;
    cuStreamUpdateCaptureDependencies_v2 => capture::update;

    // Graphs
    cuGraphCreate => graph::create;
    cuGraphDestroy => graph::destroy;
    cuGraphClone => graph::clone;
    cuGraphNodeFindInClone => graph::find_in_clone;
    cuGraphDestroyNode => graph::destroy_node;
    cuGraphGetId => graph::id;
    cuGraphNodeGetType => graph::node_type;
    cuGraphNodeGetContainingGraph => graph::containing;
    cuGraphNodeGetLocalId => graph::local_id;
    cuGraphNodeGetToolsId => graph::tools_id;
    cuGraphDebugDotPrint => graph::dot::print;
    cuGraphConditionalHandleCreate => graph::conditional::create;
    cuGraphGetNodes => topology::nodes;
    cuGraphGetRootNodes => topology::roots;
    cuGraphGetEdges => topology::edges_v1;
    cuGraphGetEdges_v2 => topology::edges;
    cuGraphNodeGetDependencies => topology::before_v1;
    cuGraphNodeGetDependencies_v2 => topology::before;
    cuGraphNodeGetDependentNodes => topology::after_v1;
    cuGraphNodeGetDependentNodes_v2 => topology::after;
    cuGraphAddDependencies => topology::add_edges_v1;
    cuGraphAddDependencies_v2 => topology::add_edges;
    cuGraphRemoveDependencies => topology::remove_edges_v1;
    cuGraphRemoveDependencies_v2 => topology::remove_edges;
    cuDeviceGraphMemTrim => memory::graph::trim;
    cuDeviceGetGraphMemAttribute => memory::graph::attribute;
    cuDeviceSetGraphMemAttribute => memory::graph::set_attribute;
    cuUserObjectCreate => user_object::create;
    cuUserObjectRetain => user_object::retain;
    cuUserObjectRelease => user_object::release;
    cuGraphRetainUserObject => user_object::retain_in_graph;
    cuGraphReleaseUserObject => user_object::release_in_graph;

    // Graph nodes
    cuGraphAddNode => node::add_any_v1;
    cuGraphAddNode_v2 | cuGraphAddNode_v3 => node::add_any;
    cuGraphAddKernelNode
    | cuGraphAddKernelNode_v2
    | cuGraphAddHostNode
    | cuGraphAddBatchMemOpNode => node::add;
    cuGraphAddMemcpyNode | cuGraphAddMemsetNode => node::add_in_context;
    cuGraphAddEmptyNode => node::add_empty;
    cuGraphAddChildGraphNode => node::add_child;
    cuGraphAddEventRecordNode => node::add_record;
    cuGraphAddEventWaitNode => node::add_wait;
    cuGraphAddMemAllocNode => node::add_allocation;
    cuGraphAddMemFreeNode => node::add_free;
    cuGraphNodeGetParams
    | cuGraphKernelNodeGetParams
    | cuGraphKernelNodeGetParams_v2
    | cuGraphHostNodeGetParams
    | cuGraphBatchMemOpNodeGetParams
    | cuGraphMemAllocNodeGetParams => node::get;
    cuGraphNodeSetParams
    | cuGraphNodeSetParams_v2
    | cuGraphKernelNodeSetParams
    | cuGraphKernelNodeSetParams_v2
    | cuGraphHostNodeSetParams
    | cuGraphBatchMemOpNodeSetParams => node::set;
    cuGraphMemcpyNodeGetParams | cuGraphMemsetNodeGetParams => node::get_without_context;
    cuGraphMemcpyNodeSetParams | cuGraphMemsetNodeSetParams => node::set_keeping_context;
    cuGraphChildGraphNodeGetGraph => node::child;
    cuGraphEventRecordNodeGetEvent => node::recorded_event;
    cuGraphEventRecordNodeSetEvent => node::set_recorded_event;
    cuGraphEventWaitNodeGetEvent => node::awaited_event;
    cuGraphEventWaitNodeSetEvent => node::set_awaited_event;
    cuGraphMemFreeNodeGetParams => node::freed_address;
    cuGraphKernelNodeGetAttribute => node::attribute;
    cuGraphKernelNodeSetAttribute => node::set_attribute;
    cuGraphKernelNodeCopyAttributes => node::copy_attributes;

    // Executable graphs
    cuGraphInstantiate | cuGraphInstantiate_v2 => executable::instantiate_v2;
    cuGraphInstantiateWithFlags => executable::instantiate;
    cuGraphInstantiateWithParams => executable::instantiate_with;
    cuGraphExecDestroy => executable::destroy;
    cuGraphExecGetFlags => executable::flags;
    cuGraphExecGetId => executable::id;
    cuGraphLaunch => executable::launch;
    cuGraphExecUpdate => executable::update_v1;
    cuGraphExecUpdate_v2 => executable::update;
    cuGraphExecNodeSetParams
    | cuGraphExecKernelNodeSetParams
    | cuGraphExecKernelNodeSetParams_v2
    | cuGraphExecHostNodeSetParams
    | cuGraphExecBatchMemOpNodeSetParams => executable::set;
    cuGraphExecMemcpyNodeSetParams
    | cuGraphExecMemsetNodeSetParams => executable::set_in_context;
    cuGraphExecChildGraphNodeSetParams => executable::set_child;
    cuGraphExecEventRecordNodeSetEvent => executable::set_recorded_event;
    cuGraphExecEventWaitNodeSetEvent => executable::set_awaited_event;
    cuGraphNodeSetEnabled => executable::set_enabled;
    cuGraphNodeGetEnabled => executable::is_enabled;

    // Arrays, textures and surfaces
    cuArrayCreate_v2 => array::create_2d;
    cuArray3DCreate_v2 => array::create;
    cuArrayGetDescriptor_v2 => array::describe_2d;
    cuArray3DGetDescriptor_v2 => array::describe;
    cuArrayGetPlane => planar::plane;
    cuArrayDestroy => array::destroy;
    cuMipmappedArrayCreate => array::create_mipmap;
    cuMipmappedArrayGetLevel => array::level;
    cuMipmappedArrayDestroy => array::destroy_mipmap;
    cuTexObjectCreate => object::create_texture;
    cuTexObjectDestroy => object::destroy_texture;
    cuTexObjectGetResourceDesc => object::texture_resource;
    cuTexObjectGetTextureDesc => object::texture_sampling;
    cuTexObjectGetResourceViewDesc => object::texture_view;
    cuSurfObjectCreate => object::create_surface;
    cuSurfObjectDestroy => object::destroy_surface;
    cuSurfObjectGetResourceDesc => object::surface_resource;
    cuTexRefCreate => reference::create;
    cuTexRefDestroy => reference::destroy;
    cuTexRefGetAddress_v2 => reference::address;
    cuTexRefSetAddress_v2 => reference::set_address;
    cuTexRefSetAddress2D_v2 | cuTexRefSetAddress2D_v3 => reference::set_address_2d;
    cuTexRefGetArray => reference::array;
    cuTexRefSetArray => reference::set_array;
    cuTexRefGetMipmappedArray => reference::mipmap;
    cuTexRefSetMipmappedArray => reference::set_mipmap;
    cuTexRefGetFormat => reference::format;
    cuTexRefSetFormat => reference::set_format;
    cuTexRefGetAddressMode => reference::address_mode;
    cuTexRefSetAddressMode => reference::set_address_mode;
    cuTexRefGetFilterMode => reference::filter;
    cuTexRefSetFilterMode => reference::set_filter;
    cuTexRefGetMipmapFilterMode => reference::level_filter;
    cuTexRefSetMipmapFilterMode => reference::set_level_filter;
    cuTexRefGetMipmapLevelBias => reference::level_bias;
    cuTexRefSetMipmapLevelBias => reference::set_level_bias;
    cuTexRefGetMipmapLevelClamp => reference::level_range;
    cuTexRefSetMipmapLevelClamp => reference::set_level_range;
    cuTexRefGetMaxAnisotropy => reference::anisotropy;
    cuTexRefGetBorderColor => reference::border_color;
    cuTexRefSetBorderColor => reference::set_border_color;
    cuTexRefGetFlags => reference::flags;
    cuTexRefSetFlags => reference::set_flags;
    cuSurfRefGetArray => reference::surface_array;
    cuSurfRefSetArray => reference::set_surface_array;
}

bind! {
    blocking, Implemented;

    cuMemcpy => copy::unified;
    cuMemcpyHtoD_v2 => copy::host_to_device;
    cuMemcpyDtoH_v2 => copy::device_to_host;
    cuMemcpyDtoD_v2 => copy::device_to_device;
    cuMemcpyHtoA_v2 => copy::host_to_array;
    cuMemcpyAtoH_v2 => copy::array_to_host;
    cuMemcpyDtoA_v2 => copy::device_to_array;
    cuMemcpyAtoD_v2 => copy::array_to_device;
    cuMemcpyAtoA_v2 => copy::array_to_array;
    cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2 => copy::rectangle;
    cuMemcpy3D_v2 => copy::cuboid;
    cuMemcpyPeer => copy::peer;
    cuMemcpy3DPeer => copy::peer_cuboid;
    cuMemsetD8_v2 => fill::row;
    cuMemsetD16_v2 => fill::row;
    cuMemsetD32_v2 => fill::row;
    cuMemsetD2D8_v2 => fill::rectangle;
    cuMemsetD2D16_v2 => fill::rectangle;
    cuMemsetD2D32_v2 => fill::rectangle;
}

bind! {
    after_init, NoEffect("AMD's caches and shared memory are separate, and have one bank size");

    cuCtxSetCacheConfig => settings::set_cache_preference;
    cuCtxSetSharedMemConfig => settings::set_bank_size;
    cuFuncSetCacheConfig => function::set_cache_preference;
    cuFuncSetSharedMemConfig => function::set_bank_size;
    cuKernelSetCacheConfig => library::set_cache_preference;
}

bind! {
    after_init, NoEffect("the device has no persisting cache lines");

    cuCtxResetPersistingL2Cache => settings::reset_persisting_cache;
}

bind! {
    after_init, NoEffect("HIP's peer access is between GPUs, so it stays on");

    cuCtxDisablePeerAccess => context::disable_peer_access;
}

bind! {
    after_init, NoEffect("a stream's attributes are hints, which are kept to be read back");

    cuStreamSetAttribute => stream::attribute::set;
    cuStreamCopyAttributes => stream::attribute::copy;
}

bind! {
    after_init, NoEffect("the kernel's own interface says this");

    cuParamSetSize => legacy::set_parameter_bytes;
    cuParamSetTexRef => legacy::set_texture;
}

bind! {
    after_init, NoEffect("the host and every stream can always use managed memory");

    cuStreamAttachMemAsync => managed::attach;
}

bind! {
    after_init, NoEffect("discarded memory may keep its contents");

    cuMemDiscardBatchAsync => managed::discard_batch;
}

bind! {
    after_init, NoEffect("a node's kernel is loaded when the node is made");

    cuGraphUpload => executable::upload;
}

bind! {
    after_init, NoEffect("filtering is always isotropic, and a warning says so when the texture is used");

    cuTexRefSetMaxAnisotropy => reference::set_anisotropy;
}

bind! {
    after_init, NoEffect("no profiler of NVIDIA's can be attached");

    cuProfilerStart | cuProfilerStop => context::mark_for_profiler;
}

bind! {
    after_init, StandIn;

    cuImportExternalSemaphore => semaphore::import;
    cuDestroyExternalSemaphore => semaphore::destroy;
    cuSignalExternalSemaphoresAsync => semaphore::signal;
    cuWaitExternalSemaphoresAsync => semaphore::wait;
    cuGraphAddExternalSemaphoresSignalNode | cuGraphAddExternalSemaphoresWaitNode => node::add;
    cuGraphExternalSemaphoresSignalNodeGetParams
    | cuGraphExternalSemaphoresWaitNodeGetParams => node::get;
    cuGraphExternalSemaphoresSignalNodeSetParams
    | cuGraphExternalSemaphoresWaitNodeSetParams => node::set;
    cuGraphExecExternalSemaphoresSignalNodeSetParams
    | cuGraphExecExternalSemaphoresWaitNodeSetParams => executable::set;
}

bind! {
    after_init, Graphics;

    cuGLGetDevices | cuGLGetDevices_v2 => opengl::devices;
    cuGraphicsGLRegisterBuffer => opengl::register_buffer;
    cuGraphicsGLRegisterImage => opengl::register_image;
    cuGraphicsUnregisterResource => graphics::unregister;
    cuGraphicsResourceSetMapFlags
    | cuGraphicsResourceSetMapFlags_v2 => graphics::set_map_flags;
    cuGraphicsMapResources => graphics::map;
    cuGraphicsUnmapResources => graphics::unmap;
    cuGraphicsResourceGetMappedPointer_v2 => graphics::mapped_pointer;
    cuGraphicsSubResourceGetMappedArray => graphics::mapped_array;
    cuGraphicsResourceGetMappedMipmappedArray => graphics::mapped_mipmap;
    cuExternalMemoryGetMappedMipmappedArray => imported::map_mipmap;

    cuGLInit => opengl::start;
    cuGLCtxCreate_v2 => context::create_v2;
    cuGLRegisterBufferObject => opengl::register_named;
    cuGLUnregisterBufferObject => opengl::unregister_named;
    cuGLSetBufferObjectMapFlags => opengl::set_named_flags;
    cuGLMapBufferObject_v2 => opengl::map_named;
    cuGLMapBufferObjectAsync_v2 => opengl::map_named_in;
    cuGLUnmapBufferObject => opengl::unmap_named;
    cuGLUnmapBufferObjectAsync => opengl::unmap_named_in;
}

refuse! {
    c"it is the revision for 32-bit device addresses":
        cuArray3DCreate, cuArray3DGetDescriptor, cuArrayCreate, cuArrayGetDescriptor,
        cuCtxCreate, cuDeviceTotalMem, cuGLCtxCreate, cuGLMapBufferObject,
        cuGLMapBufferObjectAsync, cuGraphicsResourceGetMappedPointer, cuMemAlloc,
        cuMemAllocHost, cuMemAllocPitch, cuMemFree, cuMemGetAddressRange, cuMemGetInfo,
        cuMemHostGetDevicePointer, cuMemcpy2D, cuMemcpy2DAsync, cuMemcpy2DUnaligned, cuMemcpy3D,
        cuMemcpy3DAsync, cuMemcpyAtoA, cuMemcpyAtoD, cuMemcpyAtoH, cuMemcpyAtoHAsync,
        cuMemcpyDtoA, cuMemcpyDtoD, cuMemcpyDtoDAsync, cuMemcpyDtoH, cuMemcpyDtoHAsync,
        cuMemcpyHtoA, cuMemcpyHtoAAsync, cuMemcpyHtoD, cuMemcpyHtoDAsync, cuMemsetD16,
        cuMemsetD2D16, cuMemsetD2D32, cuMemsetD2D8, cuMemsetD32, cuMemsetD8, cuModuleGetGlobal,
        cuTexRefGetAddress, cuTexRefSetAddress, cuTexRefSetAddress2D;
    c"HIP has no EGL or VDPAU interop":
        cuEGLStreamConsumerAcquireFrame, cuEGLStreamConsumerConnect,
        cuEGLStreamConsumerConnectWithFlags, cuEGLStreamConsumerDisconnect,
        cuEGLStreamConsumerReleaseFrame, cuEGLStreamProducerConnect,
        cuEGLStreamProducerDisconnect, cuEGLStreamProducerPresentFrame,
        cuEGLStreamProducerReturnFrame, cuEventCreateFromEGLSync, cuGraphicsEGLRegisterImage,
        cuGraphicsResourceGetMappedEglFrame, cuGraphicsVDPAURegisterOutputSurface,
        cuGraphicsVDPAURegisterVideoSurface, cuVDPAUCtxCreate, cuVDPAUCtxCreate_v2,
        cuVDPAUGetDevice;
    c"HIP has no sparse or deferred arrays":
        cuArrayGetMemoryRequirements, cuArrayGetSparseProperties,
        cuMemMapArrayAsync, cuMipmappedArrayGetMemoryRequirements,
        cuMipmappedArrayGetSparseProperties;
    c"it needs NVIDIA's NVLink fabric":
        cuDeviceGetCliqueCount, cuDeviceGetCliqueInfo, cuDeviceGetFabricClusterUuid,
        cuFabricCpyBatchAsync, cuLogicalEndpointAddDevice, cuLogicalEndpointBindAddr,
        cuLogicalEndpointBindMem, cuLogicalEndpointCreate, cuLogicalEndpointDestroy,
        cuLogicalEndpointExport, cuLogicalEndpointGetLimits, cuLogicalEndpointIdRelease,
        cuLogicalEndpointIdReserve, cuLogicalEndpointImport, cuLogicalEndpointQuery,
        cuLogicalEndpointUnbind, cuMulticastAddDevice, cuMulticastBindAddr,
        cuMulticastBindAddr_v2, cuMulticastBindMem, cuMulticastBindMem_v2, cuMulticastCreate,
        cuMulticastGetGranularity, cuMulticastUnbind;
    c"it needs NVIDIA's tensor memory accelerator":
        cuTensorMapEncodeIm2col, cuTensorMapEncodeIm2colWide, cuTensorMapEncodeTiled,
        cuTensorMapReplaceAddress, cuTensorMapSetAllocationClass;
    c"it needs NVIDIA's decompression engine":
        cuMemBatchDecompressAsync;
    c"it needs NVIDIA's NvSci libraries":
        cuDeviceGetNvSciSyncAttributes;
    c"it needs a graphics queue of NVIDIA's driver":
        cuStreamBeginCaptureToCig, cuStreamEndCaptureToCig;
    c"HIP cannot save and restore a process's GPU state":
        cuCheckpointOperationComplete, cuCheckpointProcessCheckpoint,
        cuCheckpointProcessGetRestoreThreadId, cuCheckpointProcessGetState,
        cuCheckpointProcessLock, cuCheckpointProcessRestore, cuCheckpointProcessUnlock;
    c"it controls NVIDIA's own core dumps, logs or profiler":
        cuCoredumpDeregisterCompleteCallback, cuCoredumpDeregisterStartCallback,
        cuCoredumpGetAttribute, cuCoredumpGetAttributeGlobal,
        cuCoredumpRegisterCompleteCallback, cuCoredumpRegisterStartCallback,
        cuCoredumpSetAttribute, cuCoredumpSetAttributeGlobal, cuLogsCurrent, cuLogsDumpToFile,
        cuLogsDumpToMemory, cuLogsRegisterCallback, cuLogsUnregisterCallback,
        cuProfilerInitialize;
    c"HIP does not hand memory to other PCIe devices":
        cuFlushGPUDirectRDMAWrites, cuMemGetHandleForAddressRange;
    c"HIP sends no notice of memory pressure":
        cuDeviceRegisterAsyncNotification, cuDeviceUnregisterAsyncNotification;
    c"kernels are compiled apart, so a function has no one address":
        cuLibraryGetUnifiedFunction;
    c"it has not been built":
        cuDevSmResourceSplit, cuMemGetLocationInfo, cuStreamBeginRecaptureToGraph;
}
