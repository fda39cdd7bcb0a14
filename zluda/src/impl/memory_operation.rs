//! Streams that write a word, or wait for one.

use crate::r#impl::builtin::{self, Word};
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::Context;
use crate::r#impl::memory;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

#[derive(Clone, Copy)]
enum Operation {
    /// With a `CUstreamWaitValue_flags` condition.
    Wait(Word, c_uint),
    Write(Word),
    /// HIP's writes are already fenced at system scope.
    Barrier,
}

impl Operation {
    fn new(raw: &CUstreamBatchMemOpParams) -> Result<Self> {
        // SAFETY: the union holds only integers. Waits and writes have one layout.
        let (kind, fields, value, barrier) = unsafe {
            let fields = raw.waitValue;
            (raw.operation, fields, fields.__bindgen_anon_1.value64, raw.memoryBarrier.flags)
        };
        let word = |wide| {
            let size = if wide { 8 } else { 4 };
            ensure(fields.address % size == 0)?;
            let address = memory::device_address(fields.address, size as usize)?;
            Ok::<_, Error>(Word {
                address,
                value: if wide { value } else { value as u32 as u64 },
                wide,
            })
        };
        match kind {
            CU_STREAM_MEM_OP_WAIT_VALUE_32 | CU_STREAM_MEM_OP_WAIT_VALUE_64 => {
                ensure(fields.flags & !CU_STREAM_WAIT_VALUE_FLUSH <= CU_STREAM_WAIT_VALUE_NOR)?;
                if fields.flags & CU_STREAM_WAIT_VALUE_FLUSH != 0 {
                    return unsupported("flushing remote writes");
                }
                Ok(Self::Wait(word(kind == CU_STREAM_MEM_OP_WAIT_VALUE_64)?, fields.flags))
            }
            CU_STREAM_MEM_OP_WRITE_VALUE_32 | CU_STREAM_MEM_OP_WRITE_VALUE_64 => {
                ensure(fields.flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER)?;
                Ok(Self::Write(word(kind == CU_STREAM_MEM_OP_WRITE_VALUE_64)?))
            }
            CU_STREAM_MEM_OP_BARRIER => {
                ensure(barrier <= CU_STREAM_MEMORY_BARRIER_TYPE_GPU).map(|()| Self::Barrier)
            }
            CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES => unsupported("flushing remote writes"),
            CU_STREAM_MEM_OP_ATOMIC_REDUCTION => unsupported("atomic reductions in a stream"),
            _ => Err(Error::InvalidValue),
        }
    }
}

pub struct Batch {
    pub context: Arc<Context>,
    /// As the program gave them.
    pub parameters: Vec<AssertSend<CUstreamBatchMemOpParams>>,
    operations: Vec<Operation>,
}

impl Batch {
    pub fn new(
        context: Arc<Context>,
        raw: &[CUstreamBatchMemOpParams],
        flags: u32,
    ) -> Result<Self> {
        const MOST: usize = 256;
        ensure(flags == 0 && (1..=MOST).contains(&raw.len()))?;
        let operations = raw.iter().map(Operation::new).collect::<Result<_>>()?;
        let parameters = raw.iter().copied().map(assert_send).collect();
        Ok(Self { context, parameters, operations })
    }
}

impl Command for Batch {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_BATCH_MEM_OP
    }

    fn context(&self) -> Option<&Arc<Context>> {
        Some(&self.context)
    }

    fn label(&self) -> (&str, String) {
        ("BATCH_MEM_OP", format!("{} operations", self.parameters.len()))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        self.operations.iter().try_for_each(|&operation| match operation {
            Operation::Wait(word, condition) => builtin::wait(stream, word, condition),
            Operation::Write(Word { address, value, wide }) => {
                stream.enqueue(|queue| queue.write_value(address, value, wide))
            }
            Operation::Barrier => Ok(()),
        })
    }
}

pub unsafe fn batch(
    stream: Arc<Stream>,
    count: c_uint,
    operations: List<CUstreamBatchMemOpParams>,
    flags: c_uint,
) -> Result {
    // SAFETY: `count` is the length of `operations`.
    stream.submit(Batch::new(
        stream.context.clone(),
        unsafe { operations.slice(count as usize) }?,
        flags,
    )?)
}

fn single(stream: Arc<Stream>, kind: u32, address: u64, value: u64, flags: c_uint) -> Result {
    let mut raw = CUstreamBatchMemOpParams::default();
    raw.waitValue.operation = kind;
    raw.waitValue.address = address;
    raw.waitValue.__bindgen_anon_1.value64 = value;
    raw.waitValue.flags = flags;
    stream.submit(Batch::new(stream.context.clone(), &[raw], 0)?)
}

pub fn wait_32(stream: Arc<Stream>, address: u64, value: u32, flags: c_uint) -> Result {
    single(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value.into(), flags)
}

pub fn wait_64(stream: Arc<Stream>, address: u64, value: u64, flags: c_uint) -> Result {
    single(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags)
}

pub fn write_32(stream: Arc<Stream>, address: u64, value: u32, flags: c_uint) -> Result {
    single(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value.into(), flags)
}

pub fn write_64(stream: Arc<Stream>, address: u64, value: u64, flags: c_uint) -> Result {
    single(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, flags)
}
