//! Converting between a node's work and the C structures that describe it.

use super::conditional::Conditional;
use super::{Child, Empty, Graph, Node};
use crate::abi::array_field;
use crate::r#impl::command::Work;
use crate::r#impl::context::Context;
use crate::r#impl::event::{Event, RecordEvent, WaitEvent};
use crate::r#impl::launch::{KernelNode, Parameters, shape_of};
use crate::r#impl::memory::graph::{Allocate, Block, Free};
use crate::r#impl::memory_operation::Batch;
use crate::r#impl::module::function::Function;
use crate::r#impl::semaphore::Operations;
use crate::r#impl::stream::callback::HostCall;
use crate::r#impl::transfer::copy::CopyNode;
use crate::r#impl::transfer::fill::Fill;
use crate::prelude::*;

/// A C structure that describes one kind of work.
pub trait Description: Sized {
    /// # Safety
    /// The pointers in the description must be as CUDA's manual says.
    unsafe fn to_work(&self) -> Result<Work>;

    /// Fails if the node is of another kind.
    fn of(node: &Node) -> Result<Self>;
}

/// A copy of a kernel node's parameters, and pointers into it, that the program may read and edit.
/// It stays where it is while the kernel's signature does.
#[derive(Default)]
pub struct Lent {
    /// Words, so that parameters are aligned.
    block: Vec<u128>,
    pointers: Vec<AssertSend<*mut c_void>>,
}

impl Lent {
    fn lend(&mut self, kernel: &KernelNode) -> *mut *mut c_void {
        self.block.clear();
        self.block.extend(kernel.parameters.chunks(16).map(|chunk| {
            let mut word = [0; 16];
            word[..chunk.len()].copy_from_slice(chunk);
            u128::from_ne_bytes(word)
        }));
        let start = self.block.as_mut_ptr().cast::<c_void>();
        let parameters = kernel.function.interface().parameters.iter();
        self.pointers.clear();
        self.pointers.extend(
            parameters.map(|it| AssertSend::pointer(start.wrapping_byte_add(it.offset as usize))),
        );
        if self.pointers.is_empty() {
            std::ptr::null_mut()
        } else {
            self.pointers.as_mut_ptr().cast()
        }
    }
}

/// The revisions of a kernel node's parameters differ only in whether `$extra` fields follow.
macro_rules! kernel_description {
    ($type:ty, |$given:ident| $function:expr, |$kernel:ident| { $($extra:ident: $value:expr),* }) => {
        impl Description for $type {
            unsafe fn to_work(&self) -> Result<Work> {
                let $given = self;
                // SAFETY: the caller's promise.
                let parameters = unsafe { Parameters::new(&self.kernelParams, &self.extra) }?;
                KernelNode::new($function?, shape_of!(self), &parameters).map(Work::new)
            }

            fn of(node: &Node) -> Result<Self> {
                let work = node.work();
                let $kernel: &KernelNode = work.get()?;
                let shape = $kernel.shape;
                Ok(Self {
                    func: $kernel.function.raw(),
                    gridDimX: shape.grid[0],
                    gridDimY: shape.grid[1],
                    gridDimZ: shape.grid[2],
                    blockDimX: shape.block[0],
                    blockDimY: shape.block[1],
                    blockDimZ: shape.block[2],
                    sharedMemBytes: shape.shared_bytes,
                    kernelParams: node.lent.lock().lend($kernel),
                    extra: std::ptr::null_mut(),
                    $($extra: $value,)*
                })
            }
        }
    };
}

/// The context matters only for a `CUkernel`, which may be in either field.
fn function_of(
    function: CUfunction,
    kernel: CUkernel,
    context: CUcontext,
) -> Result<Arc<Function>> {
    let raw = if function.is_null() { kernel.cast() } else { function };
    Function::find(raw)
        .or_else(|_| Ok(Function::resolve(raw, &Context::or_current(context)?)?.clone()))
}

kernel_description!(
    CUDA_KERNEL_NODE_PARAMS_v1,
    |given| function_of(given.func, std::ptr::null_mut(), std::ptr::null_mut()),
    |kernel| {}
);
kernel_description!(
    CUDA_KERNEL_NODE_PARAMS_v2,
    |given| function_of(given.func, given.kern, given.ctx),
    |kernel| { kern: kernel.function.kernel_handle(), ctx: kernel.function.module.context.raw() }
);
kernel_description!(
    CUDA_KERNEL_NODE_PARAMS_v3,
    |given| function_of(given.func, given.kern, given.ctx),
    |kernel| { kern: kernel.function.kernel_handle(), ctx: kernel.function.module.context.raw() }
);

/// Work that the older calls describe apart from its context.
pub trait InContext: Sized {
    /// # Safety
    /// As for [`Description::to_work`].
    unsafe fn to_work_in(&self, context: Arc<Context>) -> Result<Work>;

    fn of(node: &Node) -> Result<Self>;
}

impl InContext for CUDA_MEMCPY3D {
    unsafe fn to_work_in(&self, context: Arc<Context>) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe { CopyNode::new(context, self) }.map(Work::new)
    }

    fn of(node: &Node) -> Result<Self> {
        Ok(*node.work().get::<CopyNode>()?.description)
    }
}

impl InContext for CUDA_MEMSET_NODE_PARAMS {
    unsafe fn to_work_in(&self, context: Arc<Context>) -> Result<Work> {
        Fill::new(context, *self).map(Work::new)
    }

    fn of(node: &Node) -> Result<Self> {
        Ok(node.work().get::<Fill>()?.description)
    }
}

impl Description for CUDA_HOST_NODE_PARAMS {
    unsafe fn to_work(&self) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe { HostCall::new(self.fn_, self.userData) }.map(Work::new)
    }

    fn of(node: &Node) -> Result<Self> {
        Ok(node.work().get::<HostCall>()?.description())
    }
}

impl Description for CUDA_BATCH_MEM_OP_NODE_PARAMS {
    unsafe fn to_work(&self) -> Result<Work> {
        let context = Context::or_current(self.ctx)?;
        // SAFETY: the caller's promise.
        let operations = unsafe { array_field(&self.paramArray, self.count as usize) }?;
        Batch::new(context, operations, self.flags).map(Work::new)
    }

    fn of(node: &Node) -> Result<Self> {
        let work = node.work();
        let batch: &Batch = work.get()?;
        let (count, operations) = (batch.parameters.len() as c_uint, batch.parameters.as_ptr());
        Ok(Self {
            ctx: batch.context.raw(),
            count,
            paramArray: operations.cast_mut().cast(),
            flags: 0,
        })
    }
}

macro_rules! semaphore_description {
    ($type:ty, waits: $waits:literal) => {
        impl Description for $type {
            unsafe fn to_work(&self) -> Result<Work> {
                let (handles, parameters) = (self.extSemArray, self.paramsArray.cast());
                // SAFETY: the caller's promise.
                unsafe { Operations::new($waits, handles, parameters, self.numExtSems) }
                    .map(Work::new)
            }

            fn of(node: &Node) -> Result<Self> {
                let work = node.work();
                let it: &Operations = work.get()?;
                ensure(it.waits == $waits)?;
                Ok(Self {
                    extSemArray: it.handles.as_ptr().cast_mut().cast(),
                    paramsArray: it.parameters.as_ptr().cast(),
                    numExtSems: it.handles.len() as c_uint,
                })
            }
        }
    };
}

semaphore_description!(CUDA_EXT_SEM_SIGNAL_NODE_PARAMS, waits: false);
semaphore_description!(CUDA_EXT_SEM_WAIT_NODE_PARAMS, waits: true);

impl Description for CUDA_MEM_ALLOC_NODE_PARAMS {
    unsafe fn to_work(&self) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe { Block::from_description(self) }.map(Allocate).map(Work::new)
    }

    fn of(node: &Node) -> Result<Self> {
        Ok(node.work().get::<Allocate>()?.0.description())
    }
}

/// Reads the member of the general description that is laid out as `T`, or starts so.
///
/// # Safety
/// `T` must be C data, which any bytes are a value of.
unsafe fn member<T: Copy>(description: &CUgraphNodeParams) -> T {
    const { assert!(size_of::<T>() <= size_of::<CUgraphNodeParams_st__bindgen_ty_1>()) };
    // SAFETY: `T` fits in the union, and the caller's promise covers its value.
    unsafe { (&raw const description.__bindgen_anon_1).cast::<T>().read() }
}

fn set_member<T: Copy>(description: &mut CUgraphNodeParams, value: T) {
    const { assert!(size_of::<T>() <= size_of::<CUgraphNodeParams_st__bindgen_ty_1>()) };
    // SAFETY: `T` fits in the union.
    unsafe { (&raw mut description.__bindgen_anon_1).cast::<T>().write(value) }
}

impl Description for CUgraphNodeParams {
    unsafe fn to_work(&self) -> Result<Work> {
        ensure(self.reserved0 == [0; 3] && self.reserved2 == 0)?;
        // SAFETY: the type says which member is set, and the caller's promise covers its pointers.
        unsafe {
            match self.type_ {
                CU_GRAPH_NODE_TYPE_EMPTY => Ok(Work::new(Empty)),
                CU_GRAPH_NODE_TYPE_KERNEL => member::<CUDA_KERNEL_NODE_PARAMS_v3>(self).to_work(),
                CU_GRAPH_NODE_TYPE_MEMCPY => {
                    let copy: CUDA_MEMCPY_NODE_PARAMS = member(self);
                    ensure(copy.flags == 0 && copy.reserved == 0)?;
                    copy.copyParams.to_work_in(Context::or_current(copy.copyCtx)?)
                }
                CU_GRAPH_NODE_TYPE_MEMSET => {
                    let context =
                        Context::or_current(member::<CUDA_MEMSET_NODE_PARAMS_v2>(self).ctx)?;
                    member::<CUDA_MEMSET_NODE_PARAMS>(self).to_work_in(context)
                }
                CU_GRAPH_NODE_TYPE_HOST => member::<CUDA_HOST_NODE_PARAMS>(self).to_work(),
                CU_GRAPH_NODE_TYPE_GRAPH => {
                    let child: CUDA_CHILD_GRAPH_NODE_PARAMS = member(self);
                    let graph = Graph::find(child.graph)?;
                    match child.ownership {
                        CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE => graph.as_child(),
                        CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => {
                            ensure(!graph.embedded.swap(true, Relaxed))
                                .map(|()| Work::new(Child(graph)))
                        }
                        _ => Err(Error::InvalidValue),
                    }
                }
                CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
                    Event::find::<CUevent_st>(member(self)).map(RecordEvent).map(Work::new)
                }
                CU_GRAPH_NODE_TYPE_WAIT_EVENT => {
                    Event::find::<CUevent_st>(member(self)).map(WaitEvent).map(Work::new)
                }
                CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                    member::<CUDA_MEM_ALLOC_NODE_PARAMS>(self).to_work()
                }
                CU_GRAPH_NODE_TYPE_MEM_FREE => Block::at(member(self)).map(Free).map(Work::new),
                CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => {
                    member::<CUDA_BATCH_MEM_OP_NODE_PARAMS>(self).to_work()
                }
                CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL => {
                    member::<CUDA_EXT_SEM_SIGNAL_NODE_PARAMS>(self).to_work()
                }
                CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
                    member::<CUDA_EXT_SEM_WAIT_NODE_PARAMS>(self).to_work()
                }
                CU_GRAPH_NODE_TYPE_CONDITIONAL => Conditional::new(&member(self)).map(Work::new),
                other if other <= CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH => {
                    unsupported("batch copy nodes")
                }
                _ => Err(Error::InvalidValue),
            }
        }
    }

    fn of(node: &Node) -> Result<Self> {
        let work = node.work();
        let mut general = Self { type_: work.kind(), ..Default::default() };
        let description = &mut general;
        match work.kind() {
            CU_GRAPH_NODE_TYPE_EMPTY => {}
            CU_GRAPH_NODE_TYPE_KERNEL => {
                set_member(description, CUDA_KERNEL_NODE_PARAMS_v3::of(node)?)
            }
            CU_GRAPH_NODE_TYPE_MEMCPY => {
                let copy: &CopyNode = work.get()?;
                description.__bindgen_anon_1.memcpy.copyCtx = copy.context.raw();
                description.__bindgen_anon_1.memcpy.copyParams = *copy.description;
            }
            CU_GRAPH_NODE_TYPE_MEMSET => {
                let fill: &Fill = work.get()?;
                set_member(description, fill.description);
                description.__bindgen_anon_1.memset.ctx = fill.context.raw();
            }
            CU_GRAPH_NODE_TYPE_HOST => set_member(description, CUDA_HOST_NODE_PARAMS::of(node)?),
            CU_GRAPH_NODE_TYPE_GRAPH => set_member(description, work.get::<Child>()?.0.handle),
            CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
                set_member(description, work.get::<RecordEvent>()?.0.handle())
            }
            CU_GRAPH_NODE_TYPE_WAIT_EVENT => {
                set_member(description, work.get::<WaitEvent>()?.0.handle())
            }
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                set_member(description, CUDA_MEM_ALLOC_NODE_PARAMS::of(node)?)
            }
            CU_GRAPH_NODE_TYPE_MEM_FREE => set_member(description, work.get::<Free>()?.0.address()),
            CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
                set_member(description, CUDA_EXT_SEM_WAIT_NODE_PARAMS::of(node)?)
            }
            CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL => {
                set_member(description, CUDA_EXT_SEM_SIGNAL_NODE_PARAMS::of(node)?)
            }
            CU_GRAPH_NODE_TYPE_CONDITIONAL => {
                set_member(description, work.get::<Conditional>()?.description())
            }
            CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => {
                set_member(description, CUDA_BATCH_MEM_OP_NODE_PARAMS::of(node)?)
            }
            other => {
                return unsupported(format_args!(
                    "reading the parameters of a node of type {other}"
                ));
            }
        }
        Ok(general)
    }
}
