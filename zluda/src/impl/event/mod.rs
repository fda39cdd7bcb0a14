//! Events.

mod shared;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use self::shared::Records;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::green::Green;
use crate::r#impl::context::queue::progress::Position;
use crate::r#impl::context::{self, Context, Registration, Resource};
use crate::r#impl::stream::Stream;
use crate::r#impl::stream::capture::{self, Frontier};
use crate::prelude::*;

pub struct Event {
    handle: Handle,
    pub context: Registration,
    flags: c_uint,
    pub hip: hip::Event,
    /// These take the place of `hip` in an event that other processes may record or wait for.
    shared: Option<Records>,
    last: Mutex<LastRecord>,
    /// `last` is `Queued`. Recording the event again then takes no lock.
    is_queued: AtomicBool,
    /// How many times it has been recorded.
    records: AtomicU64,
    /// The number of a record, and its place in a stream that frees memory.
    position: Mutex<Option<(u64, Position)>>,
}
object!(Event, InvalidHandle, CUevent);

impl Resource for Event {}

#[derive(Clone)]
enum LastRecord {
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
        shared: Option<Records>,
        last: LastRecord,
    ) -> Result<CUevent> {
        let hip = hip::Event::new(context.device.gpu, flags & !CU_EVENT_INTERPROCESS)?;
        let is_queued = AtomicBool::new(matches!(last, LastRecord::Queued));
        let event = Self::table().insert(|handle| Self {
            handle,
            context: context.owner().register::<Self>(handle),
            flags,
            hip,
            shared,
            last: Mutex::new(last),
            is_queued,
            records: AtomicU64::new(0),
            position: Mutex::default(),
        })?;
        Ok(event.raw())
    }

    pub fn captured(&self) -> Option<Frontier> {
        if let LastRecord::Captured(frontier) = &*self.last.lock() {
            Some(frontier.clone())
        } else {
            None
        }
    }

    pub fn record_in(&self, queue: &hip::Stream) -> Result {
        self.record_numbered(queue).map(drop)
    }

    fn record_numbered(&self, queue: &hip::Stream) -> Result<u64> {
        let number = self.records.fetch_add(1, SeqCst) + 1;
        self.shared.as_ref().map_or_else(|| queue.record(&self.hip), |shared| shared.add(queue))?;
        if !self.was_queued() {
            self.note(LastRecord::Queued);
        }
        Ok(number)
    }

    /// Whoever waits for the event can then have the memory that the stream has freed so far.
    #[inline(never)]
    fn record_with_position(&self, stream: &Stream) -> Result {
        let position = stream.queue.position();
        let number = stream.enqueue(|queue| self.record_numbered(queue))?;
        // Another process could record the event without our knowing.
        if self.shared.is_none() {
            *self.position.lock() = Some((number, position));
        }
        Ok(())
    }

    /// Runs a wait for the event, and returns the position that it was for, if that is known.
    fn position_after(&self, wait: impl FnOnce() -> Result) -> Result<Option<Position>> {
        let known = self.position.lock().clone();
        wait()?;
        Ok(known.filter(|(number, _)| *number == self.records.load(SeqCst)).map(|known| known.1))
    }

    fn hold(&self, stream: &CommandQueue) -> Result {
        match &self.shared {
            Some(shared) => shared.last().hold(stream),
            None => stream.enqueue(|queue| queue.wait(&self.hip)),
        }
    }

    fn is_done(&self) -> Result<bool> {
        self.shared.as_ref().map_or_else(|| self.hip.is_done(), |it| Ok(it.last().has_passed()))
    }

    pub fn synchronize(&self) -> Result {
        if let Some(shared) = &self.shared {
            return shared.last().wait();
        }
        self.position_after(|| self.hip.synchronize())?.inspect(Position::note_passed);
        Ok(())
    }

    fn note(&self, record: LastRecord) {
        let mut last = self.last.lock();
        self.is_queued.store(matches!(record, LastRecord::Queued), Release);
        *last = record;
    }

    fn was_queued(&self) -> bool {
        self.is_queued.load(Acquire)
    }

    /// Fails if the host cannot ask about this event.
    pub fn check_observable(&self) -> Result {
        self.context.check()?;
        match self.captured() {
            Some(frontier) if frontier.is_over() => Err(Error::InvalidValue),
            Some(frontier) => frontier.invalidate_with(Error::CapturedEvent),
            None => Ok(()),
        }
    }
}

/// A graph node that records an event.
pub struct RecordEvent(pub Arc<Event>);

impl Command for RecordEvent {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_EVENT_RECORD
    }

    fn context(&self) -> Option<&Arc<Context>> {
        Some(&self.0.context)
    }

    fn label(&self) -> (&str, String) {
        ("EVENT_RECORD", format!("{:#x}", self.0.handle.0))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        stream.enqueue(|queue| self.0.record_in(queue))
    }
}

/// A graph node that waits for an event.
pub struct WaitEvent(pub Arc<Event>);

impl Command for WaitEvent {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_WAIT_EVENT
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        ("EVENT_WAIT", format!("{:#x}", self.0.handle.0))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        self.0.hold(stream)
    }
}

pub fn create(out: Out<CUevent>, flags: c_uint) -> Result {
    let context = context::current()?;
    ensure(flags & !(CU_EVENT_BLOCKING_SYNC | INTERPROCESS) == 0)?;
    ensure(flags & INTERPROCESS != CU_EVENT_INTERPROCESS)?;
    let shared =
        (cfg!(unix) && flags & CU_EVENT_INTERPROCESS != 0).then(Records::new).transpose()?;
    out.set(Event::register(&context, flags, shared, LastRecord::Never)?)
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
        (false, CU_EVENT_RECORD_DEFAULT) if stream.queue.is_watched() => {
            event.record_with_position(&stream)
        }
        (false, CU_EVENT_RECORD_DEFAULT) => stream.enqueue(|queue| event.record_in(queue)),
        (false, _) => Err(Error::IllegalState),
        (true, CU_EVENT_RECORD_DEFAULT) => {
            event.note(LastRecord::Captured(stream.capture_point()?));
            Ok(())
        }
        (true, _) => stream.capture(RecordEvent(event.clone())),
    }
}

pub fn wait(stream: Arc<Stream>, event: Arc<Event>, flags: c_uint) -> Result {
    ensure(flags <= CU_EVENT_WAIT_EXTERNAL)?;
    let capturing = stream.is_capturing()?;
    if flags == CU_EVENT_WAIT_EXTERNAL {
        require(capturing, Error::IllegalState)?;
        return stream.capture(WaitEvent(event));
    }
    let last = event.last.lock().clone();
    match last {
        LastRecord::Captured(frontier) if frontier.is_over() => Err(Error::InvalidValue),
        LastRecord::Captured(frontier) => stream.join(&frontier),
        LastRecord::Queued if capturing => {
            stream.capture_point()?.invalidate_with(Error::CaptureIsolation)
        }
        LastRecord::Never if capturing => Ok(()),
        LastRecord::Queued | LastRecord::Never => {
            let position = event.position_after(|| event.hold(&stream))?;
            position.into_iter().for_each(|position| stream.queue.note_follows(position));
            Ok(())
        }
    }
}

pub fn record_in_context(context: Arc<Context>, event: Arc<Event>) -> Result {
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

pub fn wait_in_context(context: Arc<Context>, event: Arc<Event>) -> Result {
    context.check()?;
    capture::forbid_in_context(&context)?;
    require(event.captured().is_none(), Error::CaptureUnsupported)?;
    if event.shared.is_some() {
        // The queues can wait only for HIP's event, so that is recorded behind a gate.
        let queue = context.queues.add_private(&context)?;
        let (context, scope) = (context.clone(), Default::default());
        let private = CommandQueue { context, queue, scope, stream_id: 0, cause: 0 };
        event.hold(&private)?;
        private.enqueue(|queue| queue.record(&event.hip))?;
    }
    let greens: Vec<_> = context.greens().collect();
    greens
        .iter()
        .chain([&context])
        .try_for_each(|member| member.queues.wait_in_all(member, &event.hip))
}

pub fn record_in_green(green: Arc<Green>, event: Arc<Event>) -> Result {
    record_in_context(green.context.clone(), event)
}

pub fn wait_in_green(green: Arc<Green>, event: Arc<Event>) -> Result {
    wait_in_context(green.context.clone(), event)
}

pub fn query(event: Arc<Event>) -> Result {
    event.check_observable()?;
    let ask = || require(event.is_done()?, Error::NotReady);
    event.position_after(ask)?.inspect(Position::note_passed);
    event.context.collect()
}

pub fn elapsed_time(out: MaybeOut<f32>, start: Arc<Event>, end: Arc<Event>) -> Result {
    require(out.is_wanted(), Error::InvalidHandle)?;
    for event in [&start, &end] {
        event.check_observable()?;
        let timed = event.flags & CU_EVENT_DISABLE_TIMING == 0 && event.was_queued();
        require(timed && event.context.shares_with(&start.context), Error::InvalidHandle)?;
    }
    out.set(end.hip.milliseconds_since(&start.hip)?);
    Ok(())
}

pub fn export(
    out: Out<CUipcEventHandle>,
    OrInvalidValue(event): OrInvalidValue<Arc<Event>>,
) -> Result {
    context::current()?;
    require(event.flags & INTERPROCESS == INTERPROCESS, Error::InvalidHandle)?;
    let Some(shared) = &event.shared else { return unsupported("sharing an event, on Windows") };
    out.set(shared.export())
}

pub fn import(out: Out<CUevent>, shared: CUipcEventHandle) -> Result {
    let context = context::current()?;
    let records = Some(Records::import(shared)?);
    out.set(Event::register(&context, INTERPROCESS, records, LastRecord::Queued)?)
}
