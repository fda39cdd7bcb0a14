//! Plans and running them.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use library_common::handle::Shared;
use library_common::{
    Argument, Error, Object, Out, Raw, Result, Scratch, Stream, ensure, object, require,
};

use crate::cufft::{INVALID_TYPE, NO_WORKSPACE};
use crate::transform::{Code, Transform};
use crate::{kernels, rocfft};

#[derive(Clone, Default)]
pub struct Plan {
    transform: Option<Transform>,
    stream: Stream,
    /// The program has promised a work area.
    is_manual: bool,
    area: Option<u64>,
    scratch: Scratch,
    rocfft: rocfft::Plans,
}
object!(Plan, InvalidHandle);

/// `cufftHandle`, which is an `int`.
pub struct Handle(pub(crate) Shared<Plan>);

impl Argument<i32> for Handle {
    unsafe fn from_raw(number: i32) -> Result<Self> {
        Plan::find(number as Raw).map(Self)
    }
}

/// One run of a transform.
pub(crate) struct Run<'a> {
    pub transform: &'a Transform,
    pub stream: Stream,
    /// The input and the output.
    pub data: [u64; 2],
    pub is_inverse: bool,
    /// Gives a work area of at least this size.
    pub area: &'a dyn Fn(usize) -> Result<u64>,
}

/// What we ask the program for. If rocFFT turns out to need more, that is allocated.
pub(crate) fn area_needed(transform: &Transform) -> usize {
    transform.dense_bytes() * if rocfft::is_installed() { 1 } else { 2 }
}

impl Plan {
    pub(crate) fn take(&mut self, transform: Transform) -> Result {
        require(self.transform.is_none(), Error::InvalidHandle)?;
        self.transform = Some(transform);
        Ok(())
    }

    fn transform(&self) -> Result<&Transform> {
        self.transform.as_ref().ok_or(Error::InvalidHandle)
    }

    fn publish(self, out: Out<i32>) -> Result {
        static NEXT: AtomicI32 = AtomicI32::new(1);
        let number = NEXT.fetch_add(1, Relaxed);
        self.register_as(number as Raw);
        out.set(number)
    }
}

pub fn create(out: Out<i32>) -> Result {
    Plan::default().publish(out)
}

pub(crate) fn create_with(out: Out<i32>, transform: Transform) -> Result {
    Plan { transform: Some(transform), ..Default::default() }.publish(out)
}

pub fn destroy(number: i32) -> Result {
    Plan::destroy(number as Raw)
}

pub fn set_stream(Handle(plan): Handle, stream: Stream) -> Result {
    plan.lock().stream = stream;
    Ok(())
}

pub fn set_allocation(Handle(plan): Handle, automatic: i32) -> Result {
    plan.lock().is_manual = automatic == 0;
    Ok(())
}

pub fn set_area(Handle(plan): Handle, address: u64) -> Result {
    plan.lock().area = (address != 0).then_some(address);
    Ok(())
}

/// A policy is a wish, and the program reads the size that came of it.
pub fn set_policy(_: Handle, policy: i32, _limit: u64) -> Result {
    ensure((0..=2).contains(&policy))
}

pub fn area_size(Handle(plan): Handle, out: Out<u64>) -> Result {
    out.set(area_needed(plan.lock().transform()?) as u64)
}

/// A real transform has only one direction, and ignores the one given.
pub fn execute(Handle(plan): Handle, input: u64, output: u64, direction: i32) -> Result {
    let plan = plan.lock();
    let transform = plan.transform()?;
    let is_inverse = match transform.types.map(|ty| ty.is_complex()) {
        [true, true] => ensure(matches!(direction, -1 | 1)).map(|()| direction == 1)?,
        [from_complex, _] => from_complex,
    };
    ensure(input != 0 && output != 0)?;
    require(plan.area.is_some() || !plan.is_manual, NO_WORKSPACE)?;
    let area = |bytes| match plan.area {
        Some(area) if bytes <= area_needed(transform) => Ok(area),
        _ => plan.scratch.get(plan.stream, bytes),
    };
    let run =
        Run { transform, stream: plan.stream, data: [input, output], is_inverse, area: &area };
    if plan.rocfft.execute(&run)? { Ok(()) } else { kernels::execute(&run) }
}

pub fn execute_complex(
    code: Code,
    plan: Handle,
    input: u64,
    output: u64,
    direction: i32,
) -> Result {
    require(plan.0.lock().transform()?.types == code.types(), INVALID_TYPE)?;
    execute(plan, input, output, direction)
}

pub fn execute_real(code: Code, plan: Handle, input: u64, output: u64) -> Result {
    execute_complex(code, plan, input, output, 0)
}
