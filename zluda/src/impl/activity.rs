//! Times kernels, copies and fills for a profiler, with an event before each and another after.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;

use cuda_base::profiler::{Call, Interval, Observer, Origin, ProfilerTable, Work};

use crate::abi::boundary;
use crate::r#impl::command::CommandQueue;
use crate::r#impl::context::{self, Context};
use crate::r#impl::driver;
use crate::r#impl::observer;
use crate::prelude::*;

pub static TABLE: ProfilerTable = ProfilerTable { observe: observer::set, collect };

static PENDING: Mutex<Vec<Timer>> = Mutex::new(Vec::new());
static ADDED_SINCE_COLLECTION: AtomicUsize = AtomicUsize::new(0);

/// Collections take turns, so that one does not return while another holds work that has ended. It is
/// held over questions to HIP, but never while waiting for the program's work.
static TURN: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

/// An event, and the host's time just before it was recorded.
struct Mark {
    event: hip::Event,
    not_before: u64,
}

impl Mark {
    fn new(observer: &Observer, gpu: hip::Gpu, queue: &hip::Stream) -> Result<Self> {
        let mark = Self { event: hip::Event::new(gpu, 0)?, not_before: (observer.now)() };
        queue.record(&mark.event).map(|()| mark)
    }

    fn in_stream(observer: &Observer, stream: &CommandQueue) -> Result<Self> {
        stream.enqueue(|queue| Self::new(observer, stream.context.device.gpu, queue))
    }

    fn nanoseconds_since(&self, other: &Self) -> Result<i64> {
        Ok((f64::from(self.event.milliseconds_since(&other.event)?) * 1e6) as i64)
    }
}

/// The observer gets its answer when this is dropped.
struct Ticket {
    observer: &'static Observer,
    number: u64,
    times: Option<Interval>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        (self.observer.timed)(self.number, self.times.as_ref());
    }
}

struct Timer {
    ticket: Ticket,
    context: Arc<Context>,
    start: Mark,
    end: Mark,
}

/// Runs `queue`, which adds work to the stream. The work is timed if a profiler wants that and
/// `describe` gives a description.
#[inline(always)]
pub fn timed(
    stream: &CommandQueue,
    describe: impl FnOnce() -> Option<Work>,
    queue: impl FnOnce() -> Result,
) -> Result {
    let begun = match observer::tracing() {
        Some(observer) => begin(observer, stream, describe())?,
        None => None,
    };
    queue()?;
    begun.map_or(Ok(()), |(ticket, start)| end(ticket, start, stream))
}

#[cold]
fn begin(
    observer: &'static Observer,
    stream: &CommandQueue,
    work: Option<Work>,
) -> Result<Option<(Ticket, Mark)>> {
    let origin = Origin {
        device: stream.context.device.ordinal,
        context: stream.context.id,
        stream: stream.stream_id,
        correlation: stream.correlation(),
    };
    // SAFETY: what the description points to outlives this call.
    let number = work.map_or(0, |work| unsafe { (observer.queued)(&work, &origin) });
    if number == 0 {
        return Ok(None);
    }
    let ticket = Ticket { observer, number, times: None };
    Ok(Some((ticket, Mark::in_stream(observer, stream)?)))
}

#[cold]
fn end(ticket: Ticket, start: Mark, stream: &CommandQueue) -> Result {
    let end = Mark::in_stream(ticket.observer, stream)?;
    PENDING.lock().push(Timer { ticket, context: stream.context.clone(), start, end });
    ADDED_SINCE_COLLECTION.fetch_add(1, Relaxed);
    Ok(())
}

/// Runs a call from C, which a profiler sees under this symbol.
#[inline(always)]
pub fn observed(symbol: &'static CStr, call: impl FnOnce() -> CUresult) -> CUresult {
    let observer = observer::tracing().inspect(|it| (it.enter)());
    let status = call();
    if let Some(observer) = observer {
        leave(observer, symbol, status);
    }
    status
}

#[cold]
fn leave(observer: &Observer, symbol: &'static CStr, status: CUresult) {
    /// A long profile must not hoard HIP's events.
    const BATCH: usize = 1024;
    if ADDED_SINCE_COLLECTION.load(Relaxed) >= BATCH {
        collect();
    }
    // SAFETY: the symbol lasts for good.
    unsafe { (observer.leave)(&Call::Driver(symbol.as_ptr()), status) };
}

extern "C" fn collect() {
    boundary("a profiler's flush", || driver::get().map(|_| report_ended()));
}

pub fn report_ended() {
    if context::is_in_host_function() {
        return;
    }
    let _turn = TURN.lock();
    ADDED_SINCE_COLLECTION.store(0, Relaxed);
    let all = std::mem::take(&mut *PENDING.lock());
    let (running, mut ended): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|timer| timer.end.event.is_done() == Ok(false));
    PENDING.lock().splice(..0, running);
    // HIP compares only the events of one GPU.
    let device = |timer: &Timer| timer.context.device.ordinal;
    ended.sort_by_key(device);
    for timers in ended.chunk_by_mut(|first, second| device(first) == device(second)) {
        // After a failure there are no times, which the tickets report.
        let _ = place_on_host_clock(timers);
    }
}

/// HIP gives only the time between two events. No event happens before it was recorded, so they are
/// put as early as that allows. Work then lies between the call that queued it and any that waited.
fn place_on_host_clock(timers: &mut [Timer]) -> Result {
    // Each is measured from the one before, since HIP's answers have only 24 bits.
    let (mut previous, mut offset) = (&timers[0].start, 0);
    let (mut origin, mut spans) = (i64::MIN, Vec::new());
    for timer in timers.iter() {
        offset += timer.start.nanoseconds_since(previous)?;
        origin = origin.max(timer.start.not_before as i64 - offset);
        spans.push([offset, offset + timer.end.nanoseconds_since(&timer.start)?]);
        previous = &timer.start;
    }
    // All of these may have waited behind other work. An event in an idle queue does not.
    let Timer { context, ticket, .. } = &timers[timers.len() - 1];
    let mut prompt = None;
    let record = |queue: &hip::Stream| {
        Mark::new(ticket.observer, context.device.gpu, queue).map(|mark| prompt = Some(mark))
    };
    if context.queues.run_now(context, record).is_ok()
        && let Some(mark) = prompt
    {
        origin = origin.max(mark.not_before as i64 - offset - mark.nanoseconds_since(previous)?);
    }
    for (timer, span) in timers.iter_mut().zip(spans) {
        let [start, end] = span.map(|offset| (origin + offset) as u64);
        timer.ticket.times = Some(Interval { start, end });
    }
    Ok(())
}
