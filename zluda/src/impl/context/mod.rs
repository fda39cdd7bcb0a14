//! Contexts: what they own, and each thread's stack of them.

pub mod green;
pub mod primary;
pub mod runtime;
pub mod settings;
pub mod stack;

use std::any::Any;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use green::Share;
use runtime::Runtime;
use settings::Settings;
pub use stack::current;

use super::event::Event;
use super::graphics::GraphicsResource;
use super::memory::external::ExternalMemory;
use super::private::Storage;
use super::stream::queue::Queues;
use super::stream::semaphore::ExternalSemaphore;
use super::stream::{callback, capture};
use super::{memory, module, texture};
use crate::abi::Argument;
use crate::prelude::*;

/// One life of a context. A reset puts a new one behind the primary context's handle.
pub struct Context {
    handle: Handle,
    pub id: u64,
    pub device: &'static Device,
    pub kind: Kind,
    /// The error that every use now returns, or 0.
    failure: AtomicU32,
    pub settings: Lock<Settings>,
    pub queues: Queues,
    pub legacy_stream: Lazy<Handle>,
    pub private_stream: Lazy<Handle>,
    /// The module of the driver's own kernels.
    pub builtins: Lazy<Handle>,
    runtime: Lazy<Runtime>,
    pub storage: Storage,
    /// What queued work may still use. It goes when the context is next idle.
    retired: Lock<Vec<Box<dyn Any + Send>>>,
}
object!(Context, InvalidContext, CUcontext);

pub enum Kind {
    Primary,
    Created,
    /// Streams on a part of the device. Everything else belongs to the primary context.
    Green(Share),
}

impl Argument<CUcontext> for Option<Arc<Context>> {
    unsafe fn from_raw(raw: CUcontext) -> Result<Self> {
        Context::optional(raw)
    }
}

impl Context {
    fn new(handle: Handle, device: &'static Device, kind: Kind, flags: c_uint) -> Self {
        Self {
            handle,
            id: next_id(),
            device,
            kind,
            failure: AtomicU32::new(CUDA_SUCCESS),
            settings: Lock::new(Settings::new(flags)),
            queues: Queues::default(),
            legacy_stream: Lazy::new(),
            private_stream: Lazy::new(),
            builtins: Lazy::new(),
            runtime: Lazy::new(),
            storage: Storage::default(),
            retired: Lock::default(),
        }
    }

    fn optional(raw: CUcontext) -> Result<Option<Arc<Self>>> {
        (!raw.is_null()).then(|| Self::find(raw)).transpose()
    }

    /// The usable context that a handle names. Null names the current one.
    pub fn or_current(raw: CUcontext) -> Result<Arc<Self>> {
        let context = Self::optional(raw)?.map_or_else(current, Ok)?;
        context.check().map(|()| context)
    }

    /// The context that owns the memory, modules and events made in this one.
    pub fn owner(self: &Arc<Self>) -> &Arc<Self> {
        match &self.kind {
            Kind::Green(share) => &share.primary,
            Kind::Primary | Kind::Created => self,
        }
    }

    /// Whether objects of the one context work in the other.
    pub fn shares_with(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        self.owner().id == other.owner().id
    }

    pub fn multiprocessors(&self) -> u32 {
        match &self.kind {
            Kind::Green(share) => share.units.len() as u32,
            Kind::Primary | Kind::Created => self.device.multiprocessors(),
        }
    }

    fn failure(&self) -> Option<Error> {
        Error::from_code(self.failure.load(Acquire))
    }

    pub fn is_alive(&self) -> bool {
        self.failure() != Some(Error::ContextIsDestroyed)
    }

    /// Fails if the context may not be used.
    pub fn check(self: &Arc<Self>) -> Result {
        require(!callback::is_running(), Error::NotPermitted)?;
        self.failure().or_else(|| self.owner().failure()).map_or(Ok(()), Err)
    }

    /// Waits for all of the context's work, and reports nothing about it.
    pub fn drain(&self) -> Result {
        let retired = std::mem::take(&mut *self.retired.lock());
        self.queues.synchronize()?;
        if let Kind::Primary = self.kind {
            self.greens().try_for_each(|green| green.queues.synchronize())?;
        }
        drop(retired);
        Ok(())
    }

    fn greens(&self) -> impl Iterator<Item = Arc<Self>> {
        Self::table().all().filter(|other| other.id != self.id && other.owner().id == self.id)
    }

    pub fn synchronize(self: &Arc<Self>) -> Result {
        self.drain()?;
        memory::pool::release_surplus(self.device)?;
        self.collect()
    }

    /// Keeps `object` until the work queued so far has finished.
    pub fn retire(&self, object: impl Any + Send) -> Result {
        const MOST: usize = 256;
        let mut retired = self.retired.lock();
        retired.push(Box::new(object));
        let full = retired.len() > MOST;
        drop(retired);
        if full { self.drain() } else { Ok(()) }
    }

    /// Frees everything that the context owns.
    fn tear_down(self: &Arc<Self>) -> Result {
        // cudart's destructors call back into the driver.
        self.storage.destroy(self);
        // Other threads may still be launching kernels that use what is about to be freed.
        self.queues.close();
        self.greens().for_each(|green| green.queues.close());
        let drained = self.drain();
        // A kernel's fault ends with its context, so only its output matters here.
        let _ = self.collect();
        self.failure.store(CUDA_ERROR_CONTEXT_IS_DESTROYED, Release);
        capture::abandon(self);
        let owned = |context: &Arc<Self>| context.id == self.id || context.owner().id == self.id;
        Stream::table().remove_where(|stream| owned(&stream.context));
        Event::table().remove_where(|event| owned(&event.context));
        module::release(self);
        texture::release(self);
        GraphicsResource::table().remove_where(|resource| owned(&resource.context));
        memory::release(self);
        ExternalMemory::table().remove_where(|external| owned(&external.context));
        ExternalSemaphore::table().remove_where(|external| owned(&external.context));
        self.retired.lock().clear();
        drained
    }
}

/// For the process's exit. Lets queued work end, since HIP is about to free its memory, and prints
/// what it has written. A kernel that never ends must not keep the process alive.
pub fn conclude_all() -> Result {
    let deadline = Instant::now() + Duration::from_secs(2);
    for context in Context::table().all() {
        while !context.queues.are_idle() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        // Nobody is left to hear of a fault.
        let _ = context.collect();
    }
    hip::await_tidying();
    Ok(())
}

pub fn create_v2(out: Out<CUcontext>, flags: c_uint, device: &'static Device) -> Result {
    settings::check_flags(flags)?;
    let context = Context::table().insert(|h| Context::new(h, device, Kind::Created, flags))?;
    context.apply_stack_size()?;
    out.set(context.raw())?;
    stack::push(context.raw())
}

pub fn create_v3(
    out: Out<CUcontext>,
    affinities: List<CUexecAffinityParam>,
    count: c_int,
    flags: c_uint,
    device: &'static Device,
) -> Result {
    require(affinities.is_null() || count == 0, Error::UnsupportedExecAffinity)?;
    create_v2(out, flags, device)
}

pub fn create(
    out: Out<CUcontext>,
    parameters: Option<&CUctxCreateParams>,
    flags: c_uint,
    device: &'static Device,
) -> Result {
    let parameters = parameters.copied().unwrap_or_default();
    if !parameters.cigParams.is_null() {
        return unsupported("a context inside a graphics queue (CIG)");
    }
    let affinities = parameters.execAffinityParams.field()?;
    create_v3(out, affinities, parameters.numExecAffinityParams, flags, device)
}

pub fn destroy(raw: CUcontext) -> Result {
    ensure(!raw.is_null())?;
    let context = Context::find(raw)?;
    require(matches!(context.kind, Kind::Created), Error::InvalidContext)?;
    let result = context.tear_down();
    stack::pop_if_current(context.handle);
    context.unregister().and(result)
}

pub fn attach(out: Out<CUcontext>, flags: c_uint) -> Result {
    let context = current()?;
    ensure(flags == 0)?;
    context.settings.lock().attachments += 1;
    out.set(context.raw())
}

pub fn detach(context: Arc<Context>) -> Result {
    require(context.id == stack::top()?.id, Error::InvalidContext)?;
    let mut settings = context.settings.lock();
    if settings.attachments > 0 {
        settings.attachments -= 1;
        return Ok(());
    }
    drop(settings);
    destroy(context.raw())
}

pub fn synchronize_current() -> Result {
    synchronize(std::ptr::null_mut())
}

pub fn synchronize(raw: CUcontext) -> Result {
    let context = Context::or_current(raw)?;
    capture::forbid_in_context(&context)?;
    context.synchronize()
}

pub fn current_device(out: Out<CUdevice>) -> Result {
    device(out, None)
}

pub fn device(out: Out<CUdevice>, context: Option<Arc<Context>>) -> Result {
    out.set(context.map_or_else(stack::top, Ok)?.device.ordinal)
}

pub fn id(context: Option<Arc<Context>>, out: Out<u64>) -> Result {
    let context = context.map_or_else(stack::top, Ok)?;
    require(context.is_alive(), Error::ContextIsDestroyed)?;
    out.set(context.id)
}

/// The release that gave contexts 64-bit addresses.
pub fn api_version(context: Option<Arc<Context>>, out: Out<c_uint>) -> Result {
    require(context.map_or_else(stack::top, Ok)?.is_alive(), Error::InvalidContext)?;
    out.set(3020)
}

pub fn record_event(context: Arc<Context>, event: Arc<Event>) -> Result {
    context.check()?;
    capture::forbid_in_context(&context)?;
    require(context.shares_with(&event.context), Error::InvalidHandle)?;
    let joint = context.queues.add_private(&context)?;
    let greens: Vec<_> = context.greens().collect();
    for member in greens.iter().chain([&context]) {
        joint.wait_for_all(&member.queues)?;
    }
    joint.submit(&context.queues, |stream| event.record_in(stream))
}

pub fn wait_event(context: Arc<Context>, event: Arc<Event>) -> Result {
    context.check()?;
    capture::forbid_in_context(&context)?;
    require(event.captured().is_none(), Error::CaptureUnsupported)?;
    let greens: Vec<_> = context.greens().collect();
    greens.iter().chain([&context]).try_for_each(|member| member.queues.hold(member, &event.hip))
}

pub fn enable_peer_access(peer: Arc<Context>, flags: c_uint) -> Result {
    let context = current()?;
    ensure(flags == 0)?;
    require(context.device.can_access(peer.device)?, Error::PeerAccessUnsupported)?;
    let peers = &mut context.settings.lock().peers;
    require(!peers.contains(&peer.id), Error::PeerAccessAlreadyEnabled)?;
    context.device.gpu.grant_access_to(peer.device.gpu)?;
    peers.push(peer.id);
    Ok(())
}

pub fn disable_peer_access(peer: Arc<Context>) -> Result {
    let context = current()?;
    let peers = &mut context.settings.lock().peers;
    let index = peers.iter().position(|&id| id == peer.id).ok_or(Error::PeerAccessNotEnabled)?;
    peers.swap_remove(index);
    Ok(())
}
