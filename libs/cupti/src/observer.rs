//! What the driver calls, and the settings that say which of it becomes records.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ffi::CStr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cuda_base::profiler::{Call, Interval, Observer, Origin, ProfilerTable, Work};
use library_common::{Result, private_table, unsupported};
use library_types::cupti::*;
use parking_lot::{Mutex, RwLock};

use crate::records::Record;
use crate::{buffers, clock};

pub struct Settings {
    pub kinds: Vec<CUpti_ActivityKind>,
    /// By kind and function: whether its calls are recorded, whatever `kinds` says.
    pub functions: BTreeMap<(u32, u32), bool>,
    pub has_system_thread_ids: bool,
}

#[derive(Clone)]
pub struct Subscriber {
    pub callback: CUpti_CallbackFunc,
    pub data: u64,
    /// Those of the resource domain that it wants.
    pub events: Vec<u32>,
}

/// The outermost call that a thread is in. The calls inside it are its own business.
#[derive(Clone, Copy, Default)]
struct Running {
    depth: u32,
    correlation: u32,
    start: u64,
    has_queued_work: bool,
}

static SETTINGS: RwLock<Settings> = RwLock::new(Settings::NONE);
pub static SUBSCRIBER: Mutex<Option<Subscriber>> = Mutex::new(None);
/// Records that await their times, by ticket.
static QUEUED: Mutex<BTreeMap<u64, Record>> = Mutex::new(BTreeMap::new());

static OBSERVER: Observer =
    Observer { now: clock::now, enter, leave, correlation, queued, timed, compiled, context };

thread_local! {
    static RUNNING: Cell<Running> = Cell::default();
    /// A stack for each kind.
    static EXTERNAL_IDS: RefCell<BTreeMap<u32, Vec<u64>>> = RefCell::default();
}

impl Settings {
    pub const NONE: Self =
        Self { kinds: Vec::new(), functions: BTreeMap::new(), has_system_thread_ids: false };

    fn wants(&self, kind: CUpti_ActivityKind) -> bool {
        self.kinds.contains(&kind)
    }

    /// The library is built only for Linux.
    fn thread_id(&self) -> u32 {
        // SAFETY: neither has preconditions.
        unsafe {
            match self.has_system_thread_ids {
                true => libc::gettid() as u32,
                false => libc::pthread_self() as u32,
            }
        }
    }
}

fn table() -> Result<&'static ProfilerTable> {
    // SAFETY: that is the table's type.
    unobserved(|| unsafe { private_table(cuda_base::private::PROFILER) })
}

/// Changes the settings, and tells the driver whether anything is wanted. It does not start CUDA.
pub fn update(change: impl FnOnce(&mut Settings) -> Result) -> Result {
    let (table, mut settings) = (table()?, SETTINGS.write());
    change(&mut settings)?;
    let is_tracing = !settings.kinds.is_empty() || settings.functions.values().any(|&it| it);
    if (table.observe)(&OBSERVER, is_tracing) { Ok(()) } else { unsupported("two copies of CUPTI") }
}

pub fn collect() -> Result {
    table().map(|table| (table.collect)())
}

/// Gives `None` on a thread that is ending.
pub fn with_external_ids<T>(action: impl FnOnce(&mut BTreeMap<u32, Vec<u64>>) -> T) -> Option<T> {
    EXTERNAL_IDS.try_with(|ids| action(&mut ids.borrow_mut())).ok()
}

/// Runs calls that are not the program's, or that its callbacks make, without recording them.
pub fn unobserved<T>(action: impl FnOnce() -> T) -> T {
    let outer = RUNNING.get();
    RUNNING.set(Running { depth: outer.depth + 1, ..outer });
    let result = action();
    RUNNING.set(outer);
    result
}

fn guarded<T: Default>(action: impl FnOnce() -> T) -> T {
    ffi::guard("CUPTI's observer", action).map_err(host::log::error).unwrap_or_default()
}

extern "C" fn enter() {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    RUNNING.set(match RUNNING.get() {
        Running { depth: 0, .. } => Running {
            depth: 1,
            correlation: NEXT.fetch_add(1, Ordering::Relaxed),
            start: clock::now(),
            has_queued_work: false,
        },
        outer => Running { depth: outer.depth + 1, ..outer },
    });
}

unsafe extern "C" fn leave(call: &Call, status: u32) {
    let running = RUNNING.get();
    if running.depth > 1 {
        return RUNNING.set(Running { depth: running.depth - 1, ..running });
    }
    if running.depth == 1 {
        guarded(|| {
            // SAFETY: the driver passes a C string.
            unsafe { record_call(call, status, running) };
            buffers::advance(running.has_queued_work);
        });
    }
    RUNNING.set(Running::default());
}

/// # Safety
/// A driver's symbol must be a C string.
unsafe fn record_call(call: &Call, status: u32, running: Running) {
    static IDS: LazyLock<HashMap<&CStr, u32>> =
        LazyLock::new(|| DRIVER_CALLS.iter().map(|&(id, name)| (name, id)).collect());
    let times = Interval { start: running.start, end: clock::now() };
    let (kind, function) = match *call {
        Call::Runtime(id) => (CUPTI_ACTIVITY_KIND_RUNTIME, id),
        // SAFETY: the caller's promise.
        Call::Driver(symbol) => match IDS.get(unsafe { CStr::from_ptr(symbol) }) {
            Some(&id) => (CUPTI_ACTIVITY_KIND_DRIVER, id),
            None => return,
        },
    };
    let settings = SETTINGS.read();
    if !settings.functions.get(&(kind.0, function)).copied().unwrap_or(settings.wants(kind)) {
        return;
    }
    if settings.wants(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
        with_external_ids(|stacks| {
            for (&external, stack) in stacks {
                let Some(&id) = stack.last() else { continue };
                buffers::add(Record::External(CUpti_ActivityExternalCorrelation {
                    kind: CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                    externalKind: CUpti_ExternalCorrelationKind(external),
                    externalId: id,
                    correlationId: running.correlation,
                    ..Default::default()
                }));
            }
        });
    }
    let record = Record::Call(CUpti_ActivityAPI {
        kind,
        cbid: function,
        processId: std::process::id(),
        threadId: settings.thread_id(),
        correlationId: running.correlation,
        returnValue: status,
        ..Default::default()
    });
    buffers::add(record.during(times));
}

extern "C" fn correlation() -> u32 {
    RUNNING.get().correlation
}

unsafe extern "C" fn queued(work: &Work, origin: &Origin) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let kinds: &[_] = match work {
        Work::Kernel(_) => &[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_KERNEL],
        Work::Copy { .. } => &[CUPTI_ACTIVITY_KIND_MEMCPY],
        Work::Fill { .. } => &[CUPTI_ACTIVITY_KIND_MEMSET],
    };
    let Some(&kind) = kinds.iter().find(|&&kind| SETTINGS.read().wants(kind)) else { return 0 };
    guarded(|| {
        let ticket = NEXT.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the driver passes a C string.
        QUEUED.lock().insert(ticket, unsafe { Record::of(kind, work, origin, ticket) });
        RUNNING.set(Running { has_queued_work: true, ..RUNNING.get() });
        ticket
    })
}

extern "C" fn timed(ticket: u64, times: Option<&Interval>) {
    let record = QUEUED.lock().remove(&ticket);
    if let Some((record, &times)) = record.zip(times) {
        guarded(|| buffers::add(record.during(times)));
    }
}

extern "C" fn compiled(times: &Interval) {
    let settings = SETTINGS.read();
    if settings.wants(CUPTI_ACTIVITY_KIND_OVERHEAD) {
        let mut record = CUpti_ActivityOverhead3 {
            kind: CUPTI_ACTIVITY_KIND_OVERHEAD,
            overheadKind: CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER,
            objectKind: CUPTI_ACTIVITY_OBJECT_THREAD,
            correlationId: correlation(),
            ..Default::default()
        };
        record.objectId.pt.processId = std::process::id();
        record.objectId.pt.threadId = settings.thread_id();
        guarded(|| buffers::add(Record::Overhead(record).during(*times)));
    }
}

extern "C" fn context(context: cuda_types::CUcontext, is_new: bool) {
    let event = match is_new {
        true => CUPTI_CBID_RESOURCE_CONTEXT_CREATED.0,
        false => CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING.0,
    };
    let subscriber = SUBSCRIBER.lock().clone().filter(|it| it.events.contains(&event));
    let Some(Subscriber { callback: Some(callback), data, .. }) = subscriber else { return };
    let resource = CUpti_ResourceData { context: context.cast(), ..Default::default() };
    // SAFETY: the program gave us this function to call with its data.
    unobserved(|| unsafe {
        callback(data as _, CUPTI_CB_DOMAIN_RESOURCE, event, (&raw const resource).cast());
    });
}
