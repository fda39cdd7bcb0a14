//! Streams. Work given to one is either queued, or captured into a graph.

pub mod attribute;
pub mod callback;
pub mod capture;

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use attribute::Attributes;
use capture::Participation;

use ffi::Argument;

use crate::r#impl::command::{Command, CommandQueue, Scope};
use crate::r#impl::context::green::{self, Green};
use crate::r#impl::context::queue::Order;
use crate::r#impl::context::{self, Context, Registration, Resource};
use crate::r#impl::driver;
use crate::prelude::*;

pub struct Stream {
    handle: Handle,
    pub id: u64,
    commands: CommandQueue,
    /// A legacy or per-thread stream, which the program did not create.
    implicit: bool,
    priority: c_int,
    attributes: Mutex<Attributes>,
    capture: Participation,
    _registration: Registration,
}
object!(Stream, InvalidHandle);

impl Resource for Stream {
    fn release(&self) {
        self.abandon_capture();
        Self::table().remove(self.handle);
    }
}

impl Deref for Stream {
    type Target = CommandQueue;

    fn deref(&self) -> &CommandQueue {
        &self.commands
    }
}

/// The per-thread streams of one thread, by context ID.
struct ThreadStreams(Vec<(u64, Handle)>);

impl Drop for ThreadStreams {
    fn drop(&mut self) {
        if driver::get().is_ok() {
            self.0.iter().for_each(|&(_, handle)| drop(Stream::table().remove(handle)));
        }
    }
}

thread_local! {
    static THREAD_STREAMS: RefCell<ThreadStreams> = const { RefCell::new(ThreadStreams(Vec::new())) };
    static DEFAULT_IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// While this lives, stream 0 means the thread's own stream.
pub struct PerThreadScope(bool);

impl PerThreadScope {
    pub fn enter() -> Self {
        Self(DEFAULT_IS_PER_THREAD.replace(true))
    }
}

impl Drop for PerThreadScope {
    fn drop(&mut self) {
        DEFAULT_IS_PER_THREAD.set(self.0);
    }
}

impl Argument<'_, CUstream, Error> for Arc<Stream> {
    unsafe fn from_raw(&raw: &CUstream) -> Result<Self> {
        Stream::resolve(raw).map(|stream| stream.clone())
    }
}

impl Argument<'_, CUstream, Error> for Borrowed<Stream> {
    #[inline(always)]
    unsafe fn from_raw(&raw: &CUstream) -> Result<Self> {
        Stream::resolve(raw)
    }
}

impl Stream {
    fn new(
        context: &Arc<Context>,
        order: Order,
        priority: c_int,
        implicit: bool,
    ) -> Result<Arc<Self>> {
        let queue = context.queues.add(context, order, priority)?;
        let (id, scope) = (next_id(), Scope::default());
        Self::table().insert(|handle| Self {
            handle,
            id,
            commands: CommandQueue {
                context: context.clone(),
                queue,
                scope,
                stream_id: id,
                cause: 0,
            },
            implicit,
            priority,
            attributes: Mutex::default(),
            capture: Participation::default(),
            _registration: context.register::<Self>(handle),
        })
    }

    /// The usable stream that a handle, or one of the special values, names.
    #[inline(always)]
    pub fn resolve(raw: CUstream) -> Result<Borrowed<Self>> {
        if raw <= CU_STREAM_PER_THREAD {
            return Self::implicit(raw);
        }
        let stream = Self::borrow(Handle::of(raw))?;
        stream.context.check().map(|()| stream)
    }

    #[inline(never)]
    fn implicit(raw: CUstream) -> Result<Borrowed<Self>> {
        let context = context::stack::borrow_top()?;
        context.check()?;
        if raw == CU_STREAM_PER_THREAD || raw.is_null() && DEFAULT_IS_PER_THREAD.get() {
            Self::per_thread(&context)
        } else {
            Self::legacy(&context)
        }
    }

    /// Stream 0.
    pub fn default() -> Result<Borrowed<Self>> {
        Self::resolve(std::ptr::null_mut())
    }

    fn legacy(context: &Arc<Context>) -> Result<Borrowed<Self>> {
        let create = || Self::new(context, Order::Legacy, 0, true).map(|stream| stream.handle);
        Self::borrow(*context.legacy_stream.get_or_try_init(create)?)
    }

    fn per_thread(context: &Arc<Context>) -> Result<Borrowed<Self>> {
        let found = THREAD_STREAMS.try_with(|streams| {
            let streams = &mut streams.borrow_mut().0;
            if let Some(&(_, handle)) = streams.iter().find(|(id, _)| *id == context.id) {
                return Self::borrow(handle);
            }
            streams.retain(|&(_, handle)| Self::get(handle).is_ok());
            let stream = Self::new(context, Order::Blocking, 0, true)?;
            streams.push((context.id, stream.handle));
            Ok(stream.into())
        });
        // In an exit handler the thread's own stream is gone. The legacy stream comes after it.
        found.unwrap_or_else(|_| Self::legacy(context))
    }

    /// Queues the work or captures it.
    pub fn submit(&self, command: impl Command) -> Result {
        if self.is_capturing()? { self.capture(command) } else { command.run(self) }
    }
}

fn create_in(context: &Arc<Context>, out: Out<CUstream>, flags: u32, priority: c_int) -> Result {
    let order = match flags {
        CU_STREAM_DEFAULT => Order::Blocking,
        CU_STREAM_NON_BLOCKING => Order::Free,
        _ => return Err(Error::InvalidValue),
    };
    if priority < 0 && context.share().is_some() {
        host::log::warning(
            "not supported: stream priorities in a green context; the priority is 0",
        );
    }
    // CUDA clamps a priority to the context's range, and reads back the result.
    let priority = priority.clamp(*context.priorities().start(), *context.priorities().end());
    out.set(Stream::new(context, order, priority, false)?.raw())
}

pub fn create_with_priority(out: Out<CUstream>, flags: c_uint, priority: c_int) -> Result {
    create_in(&context::current()?, out, flags, priority)
}

pub fn create(out: Out<CUstream>, flags: c_uint) -> Result {
    create_with_priority(out, flags, 0)
}

pub fn create_in_green(
    out: Out<CUstream>,
    green: Arc<Green>,
    flags: u32,
    priority: c_int,
) -> Result {
    ensure(flags == CU_STREAM_NON_BLOCKING)?;
    create_in(&green.context, out, flags, priority)
}

pub fn destroy(raw: CUstream) -> Result {
    let stream = Stream::find(raw)?;
    require(!stream.implicit, Error::InvalidHandle)?;
    stream.context.check()?;
    stream.unregister()?;
    stream.leave_capture();
    Ok(())
}

pub fn query(stream: Arc<Stream>) -> Result {
    stream.forbid_capture()?;
    if stream.queue.order == Order::Legacy {
        stream.queue.follow_other_side(&stream.context.queues)?;
    }
    require(stream.queue.is_idle()?, Error::NotReady)?;
    stream.context.collect()
}

pub fn priority(stream: Arc<Stream>, out: Out<c_int>) -> Result {
    out.set(stream.priority)
}

pub fn flags(stream: Arc<Stream>, out: Out<c_uint>) -> Result {
    let blocking = stream.queue.order != Order::Free;
    out.set(if blocking { CU_STREAM_DEFAULT } else { CU_STREAM_NON_BLOCKING })
}

pub fn id(stream: Arc<Stream>, out: Out<u64>) -> Result {
    out.set(stream.id)
}

pub fn device(stream: Arc<Stream>, out: Out<CUdevice>) -> Result {
    out.set(stream.context.device.ordinal)
}

pub fn context_v1(stream: Arc<Stream>, out: Out<CUcontext>) -> Result {
    out.set(stream.context.raw())
}

pub fn context(
    stream: Arc<Stream>,
    out: MaybeOut<CUcontext>,
    green: MaybeOut<CUgreenCtx>,
) -> Result {
    ensure(out.is_wanted() || green.is_wanted())?;
    out.set(stream.context.owner().raw());
    green.set(stream.context.green_handle());
    Ok(())
}

pub fn green_context(stream: Arc<Stream>, out: Out<CUgreenCtx>) -> Result {
    out.set(stream.context.green_handle())
}

pub fn resource(stream: Arc<Stream>, out: Out<CUdevResource>, kind: CUdevResourceType) -> Result {
    green::context_resource(stream.context.clone(), out, kind)
}
