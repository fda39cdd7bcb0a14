//! One cooperative launch on each of several devices.

use super::{Parameters, Shape, dispatch, shape_of};
use crate::r#impl::module::function::Function;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

/// Makes each stream wait for all the others.
fn barrier(streams: &[Arc<Stream>]) -> Result {
    let mark = |stream: &Arc<Stream>| {
        let event = hip::Event::marker(stream.context.device.gpu)?;
        stream.enqueue(|queue| queue.record(&event)).map(|()| event)
    };
    let events = streams.iter().map(mark).collect::<Result<Vec<_>>>()?;
    let wait = |queue: &hip::Stream| events.iter().try_for_each(|event| queue.wait(event));
    streams.iter().try_for_each(|stream| stream.enqueue(wait))
}

pub unsafe fn launch(launches: List<CUDA_LAUNCH_PARAMS>, count: c_uint, flags: c_uint) -> Result {
    const NO_SYNC_BEFORE: c_uint = CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC;
    const NO_SYNC_AFTER: c_uint = CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC;
    ensure(count > 0 && flags <= NO_SYNC_BEFORE | NO_SYNC_AFTER)?;
    // SAFETY: `count` is the length of `launches`.
    let launches = unsafe { launches.slice(count as usize) }?;
    let shape = Shape { cooperative: true, ..shape_of!(launches[0]) };
    let (mut streams, mut functions) = (Vec::<Arc<Stream>>::new(), Vec::<Arc<Function>>::new());
    for launch in launches {
        // The default streams belong to no one device.
        let stream = Stream::find(launch.hStream)?;
        stream.context.check()?;
        stream.forbid_capture()?;
        let device = stream.context.device;
        ensure(streams.iter().all(|it| it.context.device != device))?;
        let function = Function::resolve(launch.function, &stream.context)?;
        let name = &function.interface().name;
        ensure(functions.iter().all(|other| other.interface().name == *name))?;
        ensure(Shape { cooperative: true, ..shape_of!(launch) } == shape)?;
        shape.check(&function, &stream.context)?;
        streams.push(stream);
        functions.push(function.clone());
    }
    let barrier_unless = |flag| if flags & flag == 0 { barrier(&streams) } else { Ok(()) };
    barrier_unless(NO_SYNC_BEFORE)?;
    for ((launch, function), stream) in launches.iter().zip(&functions).zip(&streams) {
        // SAFETY: the program gave us these as the parameters of this function.
        let parameters = unsafe { Parameters::pointers(argument(&launch.kernelParams)?) };
        dispatch(function, shape, &parameters, stream)?;
    }
    barrier_unless(NO_SYNC_AFTER)
}
