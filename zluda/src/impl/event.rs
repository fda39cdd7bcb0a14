//! Events.

use std::sync::atomic::AtomicBool;

use super::graph::work::Work;
use super::memory::pool;
use super::stream::capture::Frontier;
use crate::prelude::*;

pub struct Event {
    handle: Handle,
    pub context: Arc<Context>,
    flags: c_uint,
    pub hip: hip::Event,
    last: Lock<Record>,
    /// `last` is `Queued`. Recording the event again then takes no lock.
    is_queued: AtomicBool,
}
object!(Event, InvalidHandle, CUevent);

#[derive(Clone)]
enum Record {
    Never,
    Queued,
    /// The event marks a place in a capture, and HIP knows nothing of it.
    Captured(Frontier),
}

const INTERPROCESS: c_uint = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;

impl Event {
    fn register(
        context: &Arc<Context>,
        flags: c_uint,
        hip: hip::Event,
        last: Record,
    ) -> Result<CUevent> {
        let is_queued = AtomicBool::new(matches!(last, Record::Queued));
        let (context, last) = (context.owner().clone(), Lock::new(last));
        Ok(Self::table()
            .insert(|handle| Self { handle, context, flags, hip, last, is_queued })?
            .raw())
    }

    pub fn captured(&self) -> Option<Frontier> {
        if let Record::Captured(frontier) = &*self.last.lock() {
            Some(frontier.clone())
        } else {
            None
        }
    }

    pub fn record_in(&self, queue: &hip::Stream) -> Result {
        queue.record(&self.hip)?;
        if !self.was_queued() {
            self.note(Record::Queued);
        }
        Ok(())
    }

    fn note(&self, record: Record) {
        let mut last = self.last.lock();
        self.is_queued.store(matches!(record, Record::Queued), Release);
        *last = record;
    }

    fn was_queued(&self) -> bool {
        self.is_queued.load(Acquire)
    }

    /// Fails if the host cannot ask about this event.
    fn check_observable(&self) -> Result {
        self.context.check()?;
        match self.captured() {
            Some(frontier) if frontier.is_over() => Err(Error::InvalidValue),
            Some(frontier) => frontier.spoil(Error::CapturedEvent),
            None => Ok(()),
        }
    }
}

pub fn create(out: Out<CUevent>, flags: c_uint) -> Result {
    let context = context::current()?;
    ensure(flags & !(CU_EVENT_BLOCKING_SYNC | INTERPROCESS) == 0)?;
    ensure(flags & INTERPROCESS != CU_EVENT_INTERPROCESS)?;
    let event = hip::Event::new(context.device.gpu, flags)?;
    out.set(Event::register(&context, flags, event, Record::Never)?)
}

pub fn destroy(event: Arc<Event>) -> Result {
    event.context.check()?;
    event.unregister()
}

#[inline(always)]
pub fn record(event: Borrowed<Event>, stream: Borrowed<Stream>) -> Result {
    record_with_flags(event, stream, CU_EVENT_RECORD_DEFAULT)
}

#[inline(always)]
pub fn record_with_flags(
    event: Borrowed<Event>,
    stream: Borrowed<Stream>,
    flags: c_uint,
) -> Result {
    ensure(flags <= CU_EVENT_RECORD_EXTERNAL)?;
    require(event.context.shares_with(&stream.context), Error::InvalidHandle)?;
    match (stream.is_capturing()?, flags) {
        (false, CU_EVENT_RECORD_DEFAULT) => stream.enqueue(|queue| event.record_in(queue)),
        (false, _) => Err(Error::IllegalState),
        (true, CU_EVENT_RECORD_DEFAULT) => {
            event.note(Record::Captured(stream.capture_point()?));
            Ok(())
        }
        (true, _) => stream.capture(Work::Record(event.clone())),
    }
}

pub fn wait(stream: Arc<Stream>, event: Arc<Event>, flags: c_uint) -> Result {
    ensure(flags <= CU_EVENT_WAIT_EXTERNAL)?;
    let capturing = stream.is_capturing()?;
    if flags == CU_EVENT_WAIT_EXTERNAL {
        require(capturing, Error::IllegalState)?;
        return stream.capture(Work::Wait(event));
    }
    let last = event.last.lock().clone();
    match last {
        Record::Captured(frontier) if frontier.is_over() => Err(Error::InvalidValue),
        Record::Captured(frontier) => stream.join(&frontier),
        Record::Queued if capturing => stream.capture_point()?.spoil(Error::CaptureIsolation),
        Record::Never if capturing => Ok(()),
        Record::Queued | Record::Never => stream.enqueue(|queue| queue.wait(&event.hip)),
    }
}

pub fn query(event: Arc<Event>) -> Result {
    event.check_observable()?;
    require(event.hip.is_done()?, Error::NotReady)?;
    event.context.collect()
}

pub fn synchronize(event: Arc<Event>) -> Result {
    event.check_observable()?;
    event.hip.synchronize()?;
    event.context.collect()?;
    pool::release_surplus(event.context.device)
}

pub fn elapsed_time(out: *mut f32, start: Arc<Event>, end: Arc<Event>) -> Result {
    let out: Out<_> = out.field().map_err(|_| Error::InvalidHandle)?;
    for event in [&start, &end] {
        event.check_observable()?;
        let timed = event.flags & CU_EVENT_DISABLE_TIMING == 0 && event.was_queued();
        require(timed && event.context.shares_with(&start.context), Error::InvalidHandle)?;
    }
    out.set(end.hip.milliseconds_since(&start.hip)?)
}

pub fn export(out: Out<CUipcEventHandle>, event: Arc<Event>) -> Result {
    require(event.flags & INTERPROCESS == INTERPROCESS, Error::InvalidHandle)?;
    out.set(CUipcEventHandle { reserved: event.hip.export()? })
}

pub fn import(out: Out<CUevent>, shared: CUipcEventHandle) -> Result {
    let context = context::current()?;
    let event =
        hip::Event::import(context.device.gpu, shared.reserved).map_err(|_| Error::MapFailed)?;
    out.set(Event::register(&context, INTERPROCESS, event, Record::Queued)?)
}
