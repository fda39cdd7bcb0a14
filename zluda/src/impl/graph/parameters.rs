//! Converting between a node's work and the C structures that describe it.

use super::conditional::Conditional;
use super::memory::Block;
use super::work::{KernelNode, Work};
use super::{Graph, Node};
use crate::r#impl::event::Event;
use crate::r#impl::launch::{Parameters, shape_of};
use crate::r#impl::memory::copy::CopyNode;
use crate::r#impl::memory::fill::Fill;
use crate::r#impl::module::function::Function;
use crate::r#impl::stream::callback::HostCall;
use crate::r#impl::stream::memory_operation::Batch;
use crate::r#impl::stream::semaphore::Operations;
use crate::prelude::*;

/// A C structure that describes one kind of work.
pub trait Description: Sized {
    fn to_work(&self) -> Result<Work>;

    /// Fails if the node is of another kind.
    fn of(node: &Node) -> Result<Self>;
}

/// A copy of a kernel node's parameters, and pointers into it, that the program may read and edit.
/// It stays where it is while the kernel's signature does.
#[derive(Default)]
pub struct Lent {
    /// Words, so that parameters are aligned.
    block: Vec<u128>,
    pointers: Vec<Plain<*mut c_void>>,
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
        self.pointers
            .extend(parameters.map(|it| Plain(start.wrapping_byte_add(it.offset as usize))));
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
            fn to_work(&self) -> Result<Work> {
                let $given = self;
                let parameters = Parameters::new(self.kernelParams, self.extra)?;
                KernelNode::new($function?, shape_of!(self), &parameters).map(Work::Kernel)
            }

            fn of(node: &Node) -> Result<Self> {
                let Work::Kernel($kernel) = &*node.work.lock() else { return Err(Error::InvalidValue) };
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
    fn to_work_in(&self, context: Arc<Context>) -> Result<Work>;

    fn of(node: &Node) -> Result<Self>;
}

impl InContext for CUDA_MEMCPY3D {
    fn to_work_in(&self, context: Arc<Context>) -> Result<Work> {
        CopyNode::work(context, self)
    }

    fn of(node: &Node) -> Result<Self> {
        let Work::Copy(copy) = node.work() else { return Err(Error::InvalidValue) };
        Ok(*copy.description)
    }
}

impl InContext for CUDA_MEMSET_NODE_PARAMS {
    fn to_work_in(&self, context: Arc<Context>) -> Result<Work> {
        Ok(Work::Fill(Fill::new(*self)?, context))
    }

    fn of(node: &Node) -> Result<Self> {
        let Work::Fill(fill, _) = node.work() else { return Err(Error::InvalidValue) };
        Ok(fill.description)
    }
}

impl Description for CUDA_HOST_NODE_PARAMS {
    fn to_work(&self) -> Result<Work> {
        HostCall::new(self.fn_, self.userData).map(Work::Host)
    }

    fn of(node: &Node) -> Result<Self> {
        let Work::Host(call) = node.work() else { return Err(Error::InvalidValue) };
        Ok(Self { fn_: Some(call.function), userData: *call.data })
    }
}

impl Description for CUDA_BATCH_MEM_OP_NODE_PARAMS {
    fn to_work(&self) -> Result<Work> {
        let operations: List<_> = self.paramArray.field()?;
        Batch::work(
            Context::or_current(self.ctx)?,
            operations.get(self.count as usize)?,
            self.flags,
        )
    }

    fn of(node: &Node) -> Result<Self> {
        let Work::MemoryOperations(batch) = node.work() else { return Err(Error::InvalidValue) };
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
            fn to_work(&self) -> Result<Work> {
                Operations::work($waits, self.extSemArray, self.paramsArray.cast(), self.numExtSems)
            }

            fn of(node: &Node) -> Result<Self> {
                let Work::Semaphores(it) = node.work() else { return Err(Error::InvalidValue) };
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
    fn to_work(&self) -> Result<Work> {
        Block::from_description(self).map(Work::Allocate)
    }

    fn of(node: &Node) -> Result<Self> {
        let Work::Allocate(block) = node.work() else { return Err(Error::InvalidValue) };
        Ok(block.description())
    }
}

/// Reads the member of the general description that is laid out as `T`, or starts so.
fn member<T: Copy>(description: &CUgraphNodeParams) -> T {
    const { assert!(size_of::<T>() <= size_of::<CUgraphNodeParams_st__bindgen_ty_1>()) };
    // SAFETY: `T` fits in the union, and all its members are plain data.
    unsafe { (&raw const description.__bindgen_anon_1).cast::<T>().read() }
}

fn set_member<T: Copy>(description: &mut CUgraphNodeParams, value: T) {
    const { assert!(size_of::<T>() <= size_of::<CUgraphNodeParams_st__bindgen_ty_1>()) };
    // SAFETY: as for `member`.
    unsafe { (&raw mut description.__bindgen_anon_1).cast::<T>().write(value) }
}

impl Description for CUgraphNodeParams {
    fn to_work(&self) -> Result<Work> {
        ensure(self.reserved0 == [0; 3] && self.reserved2 == 0)?;
        match self.type_ {
            CU_GRAPH_NODE_TYPE_EMPTY => Ok(Work::Empty),
            CU_GRAPH_NODE_TYPE_KERNEL => member::<CUDA_KERNEL_NODE_PARAMS_v3>(self).to_work(),
            CU_GRAPH_NODE_TYPE_MEMCPY => {
                let copy: CUDA_MEMCPY_NODE_PARAMS = member(self);
                ensure(copy.flags == 0 && copy.reserved == 0)?;
                copy.copyParams.to_work_in(Context::or_current(copy.copyCtx)?)
            }
            CU_GRAPH_NODE_TYPE_MEMSET => {
                let context = Context::or_current(member::<CUDA_MEMSET_NODE_PARAMS_v2>(self).ctx)?;
                member::<CUDA_MEMSET_NODE_PARAMS>(self).to_work_in(context)
            }
            CU_GRAPH_NODE_TYPE_HOST => member::<CUDA_HOST_NODE_PARAMS>(self).to_work(),
            CU_GRAPH_NODE_TYPE_GRAPH => {
                let child: CUDA_CHILD_GRAPH_NODE_PARAMS = member(self);
                let graph = Graph::find(child.graph)?;
                match child.ownership {
                    CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE => graph.as_child(),
                    CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => {
                        ensure(!graph.embedded.swap(true, Relaxed)).map(|()| Work::Child(graph))
                    }
                    _ => Err(Error::InvalidValue),
                }
            }
            CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
                Event::find::<CUevent_st>(member(self)).map(Work::Record)
            }
            CU_GRAPH_NODE_TYPE_WAIT_EVENT => {
                Event::find::<CUevent_st>(member(self)).map(Work::Wait)
            }
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => member::<CUDA_MEM_ALLOC_NODE_PARAMS>(self).to_work(),
            CU_GRAPH_NODE_TYPE_MEM_FREE => Block::at(member(self)).map(Work::Free),
            CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => {
                member::<CUDA_BATCH_MEM_OP_NODE_PARAMS>(self).to_work()
            }
            CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL => {
                member::<CUDA_EXT_SEM_SIGNAL_NODE_PARAMS>(self).to_work()
            }
            CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
                member::<CUDA_EXT_SEM_WAIT_NODE_PARAMS>(self).to_work()
            }
            CU_GRAPH_NODE_TYPE_CONDITIONAL => Conditional::work(&member(self)),
            other if other <= CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH => {
                unsupported("batch copy nodes")
            }
            _ => Err(Error::InvalidValue),
        }
    }

    fn of(node: &Node) -> Result<Self> {
        let work = node.work();
        let mut general = Self { type_: work.kind(), ..Default::default() };
        let description = &mut general;
        match &work {
            Work::Empty | Work::Native(..) => {}
            Work::Kernel(_) => set_member(description, CUDA_KERNEL_NODE_PARAMS_v3::of(node)?),
            Work::Copy(copy) => {
                description.__bindgen_anon_1.memcpy.copyCtx = copy.context.raw();
                description.__bindgen_anon_1.memcpy.copyParams = *copy.description;
            }
            Work::Fill(fill, context) => {
                set_member(description, fill.description);
                description.__bindgen_anon_1.memset.ctx = context.raw();
            }
            Work::Host(_) => set_member(description, CUDA_HOST_NODE_PARAMS::of(node)?),
            Work::Child(child) => set_member(description, child.handle),
            Work::Record(event) | Work::Wait(event) => set_member(description, event.handle()),
            Work::Allocate(block) => set_member(description, block.description()),
            Work::Free(block) => set_member(description, block.address()),
            Work::Semaphores(it) if it.waits => {
                set_member(description, CUDA_EXT_SEM_WAIT_NODE_PARAMS::of(node)?)
            }
            Work::Semaphores(_) => {
                set_member(description, CUDA_EXT_SEM_SIGNAL_NODE_PARAMS::of(node)?)
            }
            Work::Conditional(it) => set_member(description, it.description()),
            Work::MemoryOperations(_) => {
                set_member(description, CUDA_BATCH_MEM_OP_NODE_PARAMS::of(node)?)
            }
        }
        Ok(general)
    }
}
