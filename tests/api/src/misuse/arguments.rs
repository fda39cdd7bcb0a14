//! A good and a bad value for each parameter, chosen by its type and name and its function's name.

use std::collections::BTreeMap;

use tempfile::NamedTempFile;

use crate::cases::graph::{instantiate, new_graph};
use crate::cases::graph_nodes::{copying, filling};
use crate::cases::pool::{GRANULE, memory_properties, pool_properties, read_write};
use crate::cases::stream::write_operation;
use crate::cases::texture::{array_of, new_array, resource_of};
use crate::cuda::Parameter;
use crate::fixtures::*;

const SUBJECT: &str = concat!(include_str!("../ptx/subject.ptx"), "\0");

const HANDLES: &str = "CUarray CUcontext CUdevResourceDesc CUevent CUexternalMemory \
    CUexternalSemaphore CUfunction CUgraph CUgraphExec CUgraphNode CUgreenCtx CUkernel CUlibrary \
    CUlinkState CUmemGenericAllocationHandle CUmemoryPool CUmipmappedArray CUmodule CUstream \
    CUsurfObject CUsurfref CUtexObject CUtexref CUuserObject";

/// Types that are neither handles nor enumerations, though their names begin as those do.
const OTHERS: &str =
    "CUdevice CUdeviceptr CUipcEventHandle CUipcMemHandle CUmemLocation CUoccupancyB2DSize";

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn is_handle(parameter: &Parameter) -> bool {
    listed(HANDLES, parameter.kind)
}

fn is_address(parameter: &Parameter) -> bool {
    let callbacks = "CUhostFn CUstreamCallback CUdeviceptr";
    parameter.kind.starts_with('*') || is_handle(parameter) || listed(callbacks, parameter.kind)
}

pub fn bad(parameter: &Parameter) -> Option<u64> {
    match (parameter.kind, parameter.name) {
        _ if is_address(parameter) => Some(0),
        ("CUdevice", _) => Some(NO_DEVICE as u64),
        (_, "flags" | "Flags") => Some(1 << 29),
        (kind, _) => (kind.starts_with("CU") && !listed(OTHERS, kind)).then_some(9999),
    }
}

/// For calls before `cuInit`, when nothing real can be made.
pub fn placeholder(parameter: &Parameter) -> u64 {
    if is_address(parameter) { zeroes() } else { 0 }
}

fn leak<T>(value: T) -> u64 {
    Box::into_raw(Box::new(value)) as u64
}

fn zeroes() -> u64 {
    leak([0_u64; 256])
}

extern "C" fn nothing() {}

/// The objects of one trial, made when first asked for.
pub struct Subjects {
    symbol: &'static str,
    context: CUcontext,
    made: BTreeMap<&'static str, u64>,
    file: Option<NamedTempFile>,
}

impl Subjects {
    pub fn new(symbol: &'static str, context: CUcontext) -> Self {
        if symbol == "cuDevicePrimaryCtxSetFlags" {
            // The first revision needs the context to be inactive.
            cuDevicePrimaryCtxReset_v2(0);
        } else if symbol.contains("PrimaryCtx") {
            cuDevicePrimaryCtxRetain(sink(), 0);
        }
        Self { symbol, context, made: BTreeMap::new(), file: None }
    }

    /// Whether the function's name holds any of these words.
    fn concerns(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.symbol.contains(word))
    }

    pub fn tidy(&self) {
        if let Some(&stream) = self.made.get("CUstream").filter(|_| !self.concerns("Destroy")) {
            cuStreamEndCapture(stream as CUstream, sink()).code();
            cuStreamDestroy_v2(stream as CUstream);
        }
    }

    fn shared<T>(&mut self, kind: &'static str) -> *mut T {
        if !self.made.contains_key(kind) {
            let object = self.object(kind);
            self.made.insert(kind, object);
        }
        self.made[kind] as *mut T
    }

    pub fn good(&mut self, parameter: &Parameter) -> u64 {
        let pointee = parameter.kind.rsplit(' ').next().unwrap();
        match (&*parameter.kind.replace("* ", "*"), parameter.name) {
            ("CUgraph", "childGraph") => new_graph() as u64,
            ("CUgraph", "hClonedGraph") => {
                get(|out| cuGraphClone(out, self.shared("CUgraph"))) as u64
            }
            ("CUgraph", _) => {
                self.shared::<()>("CUgraphNode");
                self.shared::<()>("CUgraph") as u64
            }
            _ if is_handle(parameter) => self.shared::<()>(parameter.kind) as u64,
            ("CUdeviceptr", _) if self.concerns("AddMemFreeNode") => {
                self.shared::<()>("graph memory") as u64
            }
            (_, "dependencies") if self.concerns("AddMemFreeNode") => {
                self.shared::<()>("graph memory");
                leak(self.made["allocation node"])
            }
            ("*mut c_void", "osHandle" | "handle") if self.concerns("Import") => self.descriptor(),
            (_, "dsts" | "srcs" | "dptrs") => leak(self.memory()),
            (_, "sizes") => leak(if self.concerns("Memcpy") { 16_usize } else { 4096 }),
            (_, "dataSizes") => leak(4_usize),
            (_, "attrsIdxs" | "prefetchLocIdxs") => zeroes(),
            ("CUdeviceptr", _) | (_, "addr") => self.memory(),
            ("CUhostFn" | "CUstreamCallback", _) => nothing as *const () as u64,
            ("*const c_char", name) => self.text(name),
            (_, "image" | "code" | "fatCubin") => SUBJECT.as_ptr() as u64,
            ("*mut c_void", "data") if self.concerns("Link") => SUBJECT.as_ptr() as u64,
            ("*mut c_void", "p") if self.concerns("Unregister") => {
                let memory = zeroes();
                cuMemHostRegister_v2(memory as *mut c_void, 16, 0);
                memory
            }
            ("*mut c_void", "p") if !self.concerns("Register") => pinned(4),
            (_, "dependencies" | "from") => leak(self.shared::<()>("CUgraphNode")),
            (_, "to") => leak(self.shared::<()>("second node")),
            (_, "extra") => 0,
            (_, "kernelParams" | "data") if pointee == "c_void" => leak(zeroes()),
            (kind, _) if kind.starts_with('*') => self.structure(pointee),
            (kind, name) => self.number(kind, name),
        }
    }

    fn number(&self, kind: &str, name: &str) -> u64 {
        const ONES: &str = "blockDimX blockDimY blockDimZ gridDimX gridDimY gridDimZ x y z \
            grid_width grid_height numBlocks count initialRefcount numDependencies Height \
            numChannels NumPackedComponents numMipmapLevels nbResources numFunctions numKernels \
            maxAniso numDevices numAttributes numAttrs numOps numPrefetchLocs";
        let value = match (kind, name) {
            ("usize", "size") if self.concerns("Link") => SUBJECT.len() as u32,
            ("usize", "size") if self.concerns("Address Map Unmap Access Create") => GRANULE as u32,
            ("CUmemLocation", _) => CU_MEM_LOCATION_TYPE_DEVICE,
            ("CUarray_format", _) => CU_AD_FORMAT_FLOAT,
            ("CUjitInputType", _) => CU_JIT_INPUT_PTX,
            ("CUkernelNodeAttrID" | "CUstreamAttrID", _) => CU_LAUNCH_ATTRIBUTE_PRIORITY,
            ("CUfunction_attribute", _) => CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            ("CUpointer_attribute", _) => CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
            ("CUgraphMem_attribute", _) => CU_GRAPH_MEM_ATTR_USED_MEM_HIGH,
            ("CUdevice_attribute" | "CUdevice_P2PAttribute" | "CUdevResourceType", _)
            | ("CUmemAllocationHandleType" | "CUmemAllocationType" | "CUmemPool_attribute", _)
            | ("CUmem_advise" | "CUmem_range_attribute", _) => 1,
            (_, "Flags") if self.concerns("SurfRef") => 0,
            (_, "texunit") => CU_PARAM_TR_DEFAULT as u32,
            (_, "flags" | "Flags") => self
                .concerns("Managed AttachMem UserObjectCreate GreenCtx SetArray SetMipmapped")
                .into(),
            (_, "ByteCount" | "WidthInBytes" | "bytesize" | "size" | "bytes" | "len") => 16,
            (_, "Pitch" | "dstPitch") => 512,
            (_, "blockSize") => 32,
            (_, "N" | "Width" | "ElementSizeBytes" | "dataSize" | "numbytes") => 4,
            (_, "cudaVersion") => 12000,
            _ => listed(ONES, name).into(),
        };
        value.into()
    }

    fn text(&mut self, name: &str) -> u64 {
        let text = match name {
            "symbol" => c"cuInit",
            "path" if self.concerns("Dot") => c"/dev/null",
            "fname" | "fileName" | "path" => {
                let file = self.file.insert(NamedTempFile::new().unwrap());
                std::fs::write(&file, SUBJECT.trim_end_matches('\0')).unwrap();
                return c_path(file.path()).into_raw() as u64;
            }
            "pciBusId" => {
                let id = zeroes();
                cuDeviceGetPCIBusId(id as *mut c_char, 16, 0);
                return id;
            }
            _ if self.concerns("Global") => c"variable",
            _ if self.concerns("Managed") => c"managed",
            _ if self.concerns("TexRef") => c"picture",
            _ if self.concerns("SurfRef") => c"canvas",
            _ => c"kernel",
        };
        text.as_ptr() as u64
    }

    /// A file descriptor of the memory or the pool that the function imports.
    fn descriptor(&mut self) -> u64 {
        const KIND: CUmemAllocationHandleType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        let descriptor = get(|out: *mut c_int| match self.concerns("Pool") {
            true => {
                cuMemPoolExportToShareableHandle(out.cast(), self.shared("CUmemoryPool"), KIND, 0)
            }
            false => cuMemExportToShareableHandle(
                out.cast(),
                self.object("CUmemGenericAllocationHandle"),
                KIND,
                0,
            ),
        });
        descriptor as u64
    }

    fn memory(&mut self) -> u64 {
        if self.concerns("Discard Advise Prefetch MemRange AttachMem") {
            return get(|out| cuMemAllocManaged(out, 4096, CU_MEM_ATTACH_GLOBAL));
        }
        if self.concerns("FreeAsync ExportPointer") {
            return get(|out| {
                cuMemAllocFromPoolAsync(out, 16, self.shared("CUmemoryPool"), null_mut())
            });
        }
        if !self.concerns("cuMemMap AddressFree Unmap etAccess RetainAllocation") {
            return if self.concerns("AddressReserve") { 0 } else { upload(&[0_u32; 256]) };
        }
        let address = get(|out| cuMemAddressReserve(out, GRANULE, 0, 0, 0));
        if !self.concerns("cuMemMap AddressFree") {
            cuMemMap(address, GRANULE, 0, self.object("CUmemGenericAllocationHandle"), 0);
        }
        address
    }

    fn structure(&mut self, kind: &str) -> u64 {
        macro_rules! one_thread {
            ($type:ident $(, $field:ident: $value:expr)*) => {
                leak($type {
                    gridDimX: 1, gridDimY: 1, gridDimZ: 1, blockDimX: 1, blockDimY: 1, blockDimZ: 1,
                    $($field: $value,)*
                    ..Default::default()
                })
            };
        }
        let parameters = || leak(zeroes()) as *mut *mut c_void;
        match kind {
            "CUDA_ARRAY3D_DESCRIPTOR" => leak(array_of([4, 4, 0], 0)),
            "CUDA_ARRAY_DESCRIPTOR" => leak(CUDA_ARRAY_DESCRIPTOR {
                Width: 4,
                Height: 1,
                Format: CU_AD_FORMAT_FLOAT,
                NumChannels: 1,
            }),
            "CUDA_RESOURCE_DESC" => leak(resource_of(self.shared("CUarray"))),
            "CUDA_RESOURCE_VIEW_DESC" => leak(CUDA_RESOURCE_VIEW_DESC {
                format: CU_RES_VIEW_FORMAT_FLOAT_1X32,
                width: 4,
                height: 4,
                ..Default::default()
            }),
            "CUDA_MEMCPY3D" | "CUDA_MEMCPY3D_PEER" => leak(copying(self.memory(), self.memory())),
            "CUDA_MEMSET_NODE_PARAMS" => leak(filling(self.memory(), 0)),
            "CUDA_HOST_NODE_PARAMS" => {
                leak(CUDA_HOST_NODE_PARAMS { fn_: Some(count_call), userData: counter() })
            }
            "CUstreamBatchMemOpParams" => leak(write_operation(self.memory(), 0)),
            "CUDA_BATCH_MEM_OP_NODE_PARAMS" => leak(CUDA_BATCH_MEM_OP_NODE_PARAMS {
                ctx: self.context,
                count: 1,
                paramArray: self.structure("CUstreamBatchMemOpParams") as *mut _,
                flags: 0,
            }),
            "CUDA_MEM_ALLOC_NODE_PARAMS" => leak(CUDA_MEM_ALLOC_NODE_PARAMS {
                poolProps: pool_properties(0),
                bytesize: 16,
                ..Default::default()
            }),
            "CUDA_KERNEL_NODE_PARAMS" | "CUDA_KERNEL_NODE_PARAMS_v1" => one_thread!(
                CUDA_KERNEL_NODE_PARAMS, func: self.shared("CUfunction"), kernelParams: parameters()
            ),
            "CUDA_LAUNCH_PARAMS" => one_thread!(
                CUDA_LAUNCH_PARAMS, function: self.shared("CUfunction"), kernelParams: parameters(),
                hStream: self.shared("CUstream")
            ),
            "CUlaunchConfig" => one_thread!(CUlaunchConfig),
            "CUgraphNodeParams" => {
                let mut host =
                    CUgraphNodeParams { type_: CU_GRAPH_NODE_TYPE_HOST, ..Default::default() };
                host.__bindgen_anon_1.host.fn_ = Some(count_call);
                leak(host)
            }
            "CUmemcpyAttributes" => leak(CUmemcpyAttributes {
                srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
                ..Default::default()
            }),
            "CUDA_MEMCPY3D_BATCH_OP" => {
                let [dst, src] = [self.memory(), self.memory()].map(|address| {
                    let mut operand = CUmemcpy3DOperand {
                        type_: CU_MEMCPY_OPERAND_TYPE_POINTER,
                        ..Default::default()
                    };
                    operand.op.ptr.ptr = address;
                    operand
                });
                let extent = CUextent3D { width: 16, height: 1, depth: 1 };
                leak(CUDA_MEMCPY3D_BATCH_OP {
                    dst,
                    src,
                    extent,
                    srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
                    flags: 0,
                })
            }
            "CUmem_range_attribute" | "CUpointer_attribute" => leak(self.number(kind, "")),
            "CUuuid" if self.concerns("ExportTable") => {
                leak(cuda_base::private::RUNTIME.to_be_bytes())
            }
            "CUmemAccessDesc" => leak(read_write()),
            "CUmemAllocationProp" => leak(memory_properties(0)),
            "CUmemLocation" => leak(location(0)),
            "CUmemPoolProps" => leak(pool_properties(0)),
            "CUdevResource" => {
                leak(get(|out| cuDeviceGetDevResource(0, out, CU_DEV_RESOURCE_TYPE_SM)))
            }
            // A list's capacity.
            "usize" | "c_uint" => leak([1_u64; 8]),
            _ => zeroes(),
        }
    }

    /// A node of the kind that the function is for.
    fn node(&mut self) -> CUgraphNode {
        let (graph, context, none) = (self.shared("CUgraph"), self.context, null());
        let kind = if self.concerns("GraphAdd Capture") { "" } else { self.symbol };
        let is = |word| kind.contains(word);
        get(|out| match () {
            _ if is("Kernel") || is("Enabled") => {
                let kernel = self.structure("CUDA_KERNEL_NODE_PARAMS") as *const _;
                cuGraphAddKernelNode_v2(out, graph, none, 0, kernel)
            }
            _ if is("Memcpy") => {
                let copy = self.structure("CUDA_MEMCPY3D") as *const _;
                cuGraphAddMemcpyNode(out, graph, none, 0, copy, context)
            }
            _ if is("Memset") => {
                cuGraphAddMemsetNode(out, graph, none, 0, &filling(self.memory(), 0), context)
            }
            _ if is("BatchMemOp") => {
                let batch = self.structure("CUDA_BATCH_MEM_OP_NODE_PARAMS") as *const _;
                cuGraphAddBatchMemOpNode(out, graph, none, 0, batch)
            }
            _ if is("MemAlloc") => {
                let block = self.structure("CUDA_MEM_ALLOC_NODE_PARAMS") as *mut _;
                cuGraphAddMemAllocNode(out, graph, none, 0, block)
            }
            _ if is("MemFree") => {
                let address = self.shared::<()>("graph memory") as u64;
                cuGraphAddMemFreeNode(out, graph, &self.shared("allocation node"), 1, address)
            }
            _ if is("SemaphoresSignal") => {
                cuGraphAddExternalSemaphoresSignalNode(out, graph, none, 0, &Default::default())
            }
            _ if is("SemaphoresWait") => {
                cuGraphAddExternalSemaphoresWaitNode(out, graph, none, 0, &Default::default())
            }
            _ if is("Child") => cuGraphAddChildGraphNode(out, graph, none, 0, new_graph()),
            _ if is("EventRecord") => cuGraphAddEventRecordNode(out, graph, none, 0, new_event()),
            _ if is("EventWait") => cuGraphAddEventWaitNode(out, graph, none, 0, new_event()),
            _ => {
                let host = self.structure("CUDA_HOST_NODE_PARAMS") as *const _;
                cuGraphAddHostNode(out, graph, none, 0, host)
            }
        })
    }

    fn object(&mut self, kind: &str) -> u64 {
        let none = null_mut();
        match kind {
            "CUcontext" if self.concerns("Destroy Detach") => {
                get(|out| cuCtxCreate_v2(out, 0, 0)) as u64
            }
            "CUcontext" => self.context as u64,
            "CUstream" => {
                let stream = new_stream();
                if self.concerns("EndCapture UpdateCapture") {
                    let (graph, mode) = (self.shared("CUgraph"), CU_STREAM_CAPTURE_MODE_RELAXED);
                    cuStreamBeginCaptureToGraph(stream, graph, null(), null(), 0, mode);
                }
                stream as u64
            }
            "CUevent" if self.concerns("Ipc") => {
                get(|out| cuEventCreate(out, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING))
                    as u64
            }
            "CUevent" if self.concerns("GreenCtxRecord") => {
                // A green context shares the events of its primary context.
                cuCtxPushCurrent_v2(get(|out| cuCtxFromGreenCtx(out, self.shared("CUgreenCtx"))));
                let event = new_event();
                cuCtxPopCurrent_v2(null_mut());
                event as u64
            }
            "CUevent" => {
                let event = new_event();
                cuEventRecord(event, null_mut());
                cuEventSynchronize(event);
                event as u64
            }
            "CUmodule" => load(SUBJECT) as u64,
            "CUfunction" => function(self.shared("CUmodule"), c"kernel") as u64,
            "CUlibrary" => get(|out| {
                let code = SUBJECT.as_ptr().cast();
                cuLibraryLoadData(out, code, null_mut(), none, 0, null_mut(), none, 0)
            }) as u64,
            "CUkernel" => {
                get(|out| cuLibraryGetKernel(out, self.shared("CUlibrary"), c"kernel".as_ptr()))
                    as u64
            }
            "CUlinkState" => {
                let linker = get(|out| cuLinkCreate_v2(0, null_mut(), none, out));
                let (text, size) = (SUBJECT.as_ptr().cast_mut().cast(), SUBJECT.len());
                if self.concerns("Complete") {
                    cuLinkAddData_v2(
                        linker,
                        CU_JIT_INPUT_PTX,
                        text,
                        size,
                        null(),
                        0,
                        null_mut(),
                        none,
                    );
                }
                linker as u64
            }
            "CUarray" if self.concerns("Plane") => new_array(CUDA_ARRAY3D_DESCRIPTOR {
                Format: CU_AD_FORMAT_NV12,
                NumChannels: 3,
                ..array_of([8, 4, 0], CUDA_ARRAY3D_VIDEO_ENCODE_DECODE | CUDA_ARRAY3D_SURFACE_LDST)
            }) as u64,
            "CUarray" => {
                let height = if self.concerns("Memcpy") { 0 } else { 4 };
                new_array(array_of([4, height, 0], CUDA_ARRAY3D_SURFACE_LDST)) as u64
            }
            "CUmipmappedArray" => {
                get(|out| cuMipmappedArrayCreate(out, &array_of([4, 4, 0], 0), 2)) as u64
            }
            "CUtexObject" => {
                let resource = resource_of(self.shared("CUarray"));
                let view = self.structure("CUDA_RESOURCE_VIEW_DESC") as *const _;
                get(|out| cuTexObjectCreate(out, &resource, &Default::default(), view))
            }
            "CUsurfObject" => {
                get(|out| cuSurfObjectCreate(out, &resource_of(self.shared("CUarray"))))
            }
            "CUtexref" if self.concerns("Destroy") => get(|out| cuTexRefCreate(out)) as u64,
            "CUtexref" => {
                let module = self.shared("CUmodule");
                let reference = get(|out| cuModuleGetTexRef(out, module, c"picture".as_ptr()));
                if self.concerns("GetAddress_v2") {
                    cuTexRefSetAddress_v2(sink(), reference, self.memory(), 16);
                } else if self.concerns("GetArray") {
                    cuTexRefSetArray(reference, self.shared("CUarray"), CU_TRSA_OVERRIDE_FORMAT);
                } else if self.concerns("GetMipmappedArray") {
                    cuTexRefSetMipmappedArray(
                        reference,
                        self.shared("CUmipmappedArray"),
                        CU_TRSA_OVERRIDE_FORMAT,
                    );
                }
                reference as u64
            }
            "CUsurfref" => {
                let module = self.shared("CUmodule");
                let reference = get(|out| cuModuleGetSurfRef(out, module, c"canvas".as_ptr()));
                if self.concerns("GetArray") {
                    cuSurfRefSetArray(reference, self.shared("CUarray"), 0);
                }
                reference as u64
            }
            "CUmemoryPool" => {
                let pool = get(|out| cuMemPoolCreate(out, &pool_properties(1)));
                if self.concerns("ExportPointer") {
                    cuMemPoolExportToShareableHandle(sink::<c_int>().cast(), pool, 1, 0);
                }
                pool as u64
            }
            "CUmemGenericAllocationHandle" => {
                get(|out| cuMemCreate(out, GRANULE, &memory_properties(1), 0))
            }
            "CUdevResourceDesc" => {
                let whole = self.structure("CUdevResource") as *mut _;
                get(|out| cuDevResourceGenerateDesc(out, whole, 1)) as u64
            }
            "CUgreenCtx" => {
                get(|out| cuGreenCtxCreate(out, self.shared("CUdevResourceDesc"), 0, 1)) as u64
            }
            "CUgraph" => new_graph() as u64,
            "CUgraphNode" => self.node() as u64,
            "graph memory" => {
                let mut block = CUDA_MEM_ALLOC_NODE_PARAMS {
                    poolProps: pool_properties(0),
                    bytesize: 16,
                    ..Default::default()
                };
                let graph = self.shared("CUgraph");
                let node = get(|out| cuGraphAddMemAllocNode(out, graph, null(), 0, &mut block));
                self.made.insert("allocation node", node as u64);
                block.dptr
            }
            "second node" => {
                let (graph, first) = (self.shared("CUgraph"), self.shared("CUgraphNode"));
                let edges = self.concerns("Remove").into();
                get(|out| cuGraphAddEmptyNode(out, graph, &first, edges)) as u64
            }
            "CUgraphExec" => {
                self.shared::<()>("CUgraphNode");
                instantiate(self.shared("CUgraph")) as u64
            }
            "CUuserObject" => {
                let object = get(|out| cuUserObjectCreate(out, counter(), Some(count_call), 2, 1));
                if self.concerns("GraphRelease") {
                    cuGraphRetainUserObject(self.shared("CUgraph"), object, 1, 0);
                }
                object as u64
            }
            // These come from another API, so their plain calls have a null handle.
            _ => 0,
        }
    }
}
