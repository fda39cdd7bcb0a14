//! The calls that wait for the GPU. CUDA also gives pools' surplus memory back at each of them.

use crate::r#impl::context::Context;
use crate::r#impl::event::Event;
use crate::r#impl::memory::reclaim;
use crate::r#impl::stream::Stream;
use crate::r#impl::stream::capture;
use crate::prelude::*;

pub fn current_context() -> Result {
    context(std::ptr::null_mut())
}

pub fn context(raw: CUcontext) -> Result {
    let context = Context::or_current(raw)?;
    capture::forbid_in_context(&context)?;
    context.drain()?;
    context.finish_freeing();
    reclaim::after_waiting(&context)?;
    context.collect()
}

pub fn stream(stream: Arc<Stream>) -> Result {
    stream.forbid_capture()?;
    stream.finish()?;
    reclaim::after_waiting(&stream.context)
}

pub fn event(event: Arc<Event>) -> Result {
    event.check_observable()?;
    event.synchronize()?;
    event.context.collect()?;
    reclaim::after_waiting(&event.context)
}
