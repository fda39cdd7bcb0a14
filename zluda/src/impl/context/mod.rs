//! Contexts: their queues, what they own, and each thread's stack of them.

mod channel;
pub mod counter;
pub mod green;
pub mod pinned;
pub mod primary;
pub mod queue;
mod reserve;
mod resource;
mod retired;
pub mod runtime;
pub mod service;
pub mod settings;
pub mod stack;
pub mod storage;

use std::cell::Cell;
use std::sync::atomic::AtomicU32;

use ffi::Argument;
use green::Share;
use queue::Queues;
use reserve::Reserve;
use resource::Resources;
pub use resource::{Registration, Resource};
use retired::Retired;
use runtime::Runtime;
use settings::Settings;
pub use stack::current;
use storage::Storage;

use crate::r#impl::device::Device;
use crate::r#impl::driver;
use crate::r#impl::observer;
use crate::prelude::*;

/// One life of a context. A reset puts a new one behind the primary context's handle.
pub struct Context {
    handle: Handle,
    pub id: u64,
    pub device: &'static Device,
    pub kind: Kind,
    /// The error that every use now returns, or 0.
    failure: AtomicU32,
    pub settings: Mutex<Settings>,
    pub queues: Queues,
    pub storage: Storage,
    runtime: OnceCell<Runtime>,
    slabs: OnceCell<Reserve>,
    resources: Resources,
    retired: Retired,
    /// The legacy stream. This and the next are made by higher areas, on first use.
    pub legacy_stream: OnceCell<Handle>,
    /// The module of the driver's own kernels.
    pub builtins: OnceCell<Handle>,
}
object!(Context, InvalidContext, CUcontext);

pub enum Kind {
    Primary,
    Created,
    /// Streams on a part of the device. Everything else belongs to the primary context.
    Green(Share),
}

impl Argument<'_, CUcontext, Error> for Option<Arc<Context>> {
    unsafe fn from_raw(&raw: &CUcontext) -> Result<Self> {
        Context::optional(raw)
    }
}

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
    static EXIT_WATCH: ExitWatch = const { ExitWatch };
}

/// `exit` drops this before it runs any handler. If a host function called it, a handler's calls could
/// wait for that function for ever, so the driver ends at once.
struct ExitWatch;

impl Drop for ExitWatch {
    fn drop(&mut self) {
        if is_in_host_function() {
            driver::end(Error::Deinitialized);
        }
    }
}

pub fn is_in_host_function() -> bool {
    IN_HOST_FUNCTION.get()
}

/// Runs the program's code where it may not use a context, since HIP would deadlock.
pub fn as_host_function(code: impl FnOnce()) {
    let _ = EXIT_WATCH.try_with(|_| ());
    let outer = IN_HOST_FUNCTION.replace(true);
    code();
    IN_HOST_FUNCTION.set(outer);
}

impl Context {
    fn new(handle: Handle, device: &'static Device, kind: Kind, flags: c_uint) -> Self {
        Self {
            handle,
            id: next_id(),
            device,
            kind,
            failure: AtomicU32::new(CUDA_SUCCESS),
            settings: Mutex::new(Settings::new(flags)),
            queues: Queues::default(),
            legacy_stream: OnceCell::new(),
            builtins: OnceCell::new(),
            runtime: OnceCell::new(),
            slabs: OnceCell::new(),
            storage: Storage::default(),
            resources: Resources::default(),
            retired: Retired::default(),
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

    /// The address of the memory that blocks use beyond their LDS.
    pub fn slabs(&self) -> Result<u64> {
        let allocate = || Reserve::zeroed(self, self.device.slabs().total_bytes());
        self.slabs.get_or_try_init(allocate)?.address()
    }

    fn failure(&self) -> Option<Error> {
        Error::from_code(self.failure.load(Acquire))
    }

    /// Makes every later use return `error`, unless the context has already failed or ended.
    pub fn fail(self: &Arc<Self>, error: Error) {
        let _ = self.owner().failure.compare_exchange(CUDA_SUCCESS, error as u32, Release, Relaxed);
    }

    pub fn is_alive(&self) -> bool {
        self.failure() != Some(Error::ContextIsDestroyed)
    }

    /// Fails if the context may not be used.
    pub fn check(self: &Arc<Self>) -> Result {
        require(!IN_HOST_FUNCTION.get(), Error::NotPermitted)?;
        self.failure().or_else(|| self.owner().failure()).map_or(Ok(()), Err)
    }

    /// Waits for all of the context's work, and reports nothing about it.
    pub fn drain(&self) -> Result {
        let retired_so_far = self.retired.mark();
        self.queues.synchronize()?;
        if let Kind::Primary = self.kind {
            self.greens().try_for_each(|green| green.queues.synchronize())?;
        }
        self.retired.free_before(retired_so_far);
        Ok(())
    }

    /// The green contexts that are parts of this one.
    pub fn greens(&self) -> impl Iterator<Item = Arc<Self>> {
        Self::table().all().filter(|other| other.id != self.id && other.owner().id == self.id)
    }

    /// Frees everything that the context owns.
    fn tear_down(self: &Arc<Self>) -> Result {
        if !matches!(self.kind, Kind::Green(_)) {
            observer::report_context(self.raw(), false);
        }
        // This comes next because cudart's destructors use the context.
        self.storage.destroy(self);
        // Other threads may still be launching kernels that use what is about to be freed.
        self.queues.close();
        self.greens().for_each(|green| green.queues.close());
        let drained = self.drain();
        // A kernel's fault ends with its context, so only its output matters here.
        let _ = self.collect();
        self.failure.store(CUDA_ERROR_CONTEXT_IS_DESTROYED, Release);
        self.greens().for_each(|green| green.resources.release_all());
        self.resources.release_all();
        self.free_retired();
        let heap = self.runtime.get().and_then(|runtime| runtime.heap.get());
        heap.into_iter().chain(self.slabs.get()).for_each(|reserve| reserve.replace(None));
        drained
    }
}

pub fn create_v2(out: Out<CUcontext>, flags: c_uint, device: &'static Device) -> Result {
    settings::check_flags(flags)?;
    let context = Context::table().insert(|h| Context::new(h, device, Kind::Created, flags))?;
    context.apply_stack_size()?;
    out.set(context.raw())?;
    stack::push(context.raw())?;
    observer::report_context(context.raw(), true);
    Ok(())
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
    let has_affinity =
        !parameters.execAffinityParams.is_null() && parameters.numExecAffinityParams != 0;
    require(!has_affinity, Error::UnsupportedExecAffinity)?;
    create_v2(out, flags, device)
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

/// These mark a region for a profiler, and do nothing when none is attached.
pub fn mark_for_profiler() -> Result {
    current().map(drop)
}
