//! Plans and running them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use library_common::export::version_number;
use library_common::{
    Error, Object, Out, OutList, Queue, Result, Shared, Stream, Type, ensure, object, require,
    unsupported,
};
use library_types::cufft::*;

use super::status::{INVALID_TYPE, NO_WORKSPACE};
use crate::backends::callbacks::{self, Linked};
use crate::backends::spread::Gpu;
use crate::backends::{Context, area_needed};
use crate::problem::{Callbacks, Run, Transform};

const INVERSE: i32 = CUFFT_INVERSE as i32;

#[derive(Clone, Default)]
pub struct Plan {
    transform: Option<Transform>,
    queue: Queue,
    /// The program has promised a work area.
    is_manual: bool,
    area: Option<u64>,
    context: Context,
    pub callbacks: Callbacks,
    /// Once a plan with callbacks has its transform.
    linked: Option<Arc<Linked>>,
    /// None, unless the program has chosen several.
    pub gpus: Arc<[Gpu]>,
}
object!(Plan, InvalidHandle, cufftHandle);

/// The types of the input and of the output.
pub fn types(code: cufftType) -> Result<[Type; 2]> {
    Ok(match code {
        CUFFT_C2C => [Type::C32; 2],
        CUFFT_R2C => [Type::F32, Type::C32],
        CUFFT_C2R => [Type::C32, Type::F32],
        CUFFT_Z2Z => [Type::C64; 2],
        CUFFT_D2Z => [Type::F64, Type::C64],
        CUFFT_Z2D => [Type::C64, Type::F64],
        _ => return Err(INVALID_TYPE),
    })
}

impl Plan {
    pub fn take(&mut self, transform: Transform) -> Result {
        require(self.transform.is_none(), Error::InvalidHandle)?;
        if !self.gpus.is_empty() && transform.layouts.is_some() {
            return unsupported("an advanced layout over several GPUs");
        }
        if self.callbacks.iter().any(Option::is_some) {
            if !self.gpus.is_empty() {
                return unsupported("callbacks over several GPUs");
            }
            let mut sides = self.callbacks.iter().zip(transform.types);
            if sides.any(|(callback, ty)| callback.iter().any(|it| it.code.ty != ty)) {
                return unsupported("a callback for another type than that of the data");
            }
            self.linked = Some(Linked::new(&self.callbacks)?.into());
        }
        self.transform = Some(transform);
        Ok(())
    }

    fn area_needed(&self, transform: &Transform) -> usize {
        callbacks::staging_bytes(&self.callbacks, transform) + area_needed(transform)
    }

    /// Gives the program the size of the work area, or one for each of several GPUs.
    pub unsafe fn give_sizes(&self, transform: &Transform, out: &OutList<usize>) -> Result {
        match self.gpus.len() {
            0 => out.fill(1, [self.area_needed(transform)]),
            count => out.fill(count, vec![0; count]),
        }
    }

    pub fn transform(&self) -> Result<&Transform> {
        self.transform.as_ref().ok_or(Error::InvalidHandle)
    }

    /// A `cufftHandle` is an `int`, which has no room for a handle of the table's.
    fn publish(self, out: Out<cufftHandle>) -> Result {
        static NEXT: AtomicI32 = AtomicI32::new(1);
        let number = NEXT.fetch_add(1, Relaxed);
        self.register_as(number as u64)?;
        out.set(number)
    }
}

pub fn create(out: Out<cufftHandle>) -> Result {
    Plan::default().publish(out)
}

pub fn create_with(out: Out<cufftHandle>, transform: Transform) -> Result {
    Plan { transform: Some(transform), ..Default::default() }.publish(out)
}

pub fn set_stream(plan: Shared<Plan>, stream: Stream) -> Result {
    plan.lock().queue.stream = stream;
    Ok(())
}

pub fn set_allocation(plan: Shared<Plan>, automatic: i32) -> Result {
    plan.lock().is_manual = automatic == 0;
    Ok(())
}

pub fn set_area(plan: Shared<Plan>, address: u64) -> Result {
    plan.lock().area = (address != 0).then_some(address);
    Ok(())
}

/// A policy is a wish, and the program reads the size that came of it.
pub fn set_policy(_: Shared<Plan>, policy: cufftXtWorkAreaPolicy, _limit: *mut usize) -> Result {
    ensure(matches!(
        policy,
        CUFFT_WORKAREA_MINIMAL | CUFFT_WORKAREA_USER | CUFFT_WORKAREA_PERFORMANCE
    ))
}

pub unsafe fn area_size(plan: Plan, out: OutList<usize>) -> Result {
    plan.give_sizes(plan.transform()?, &out)
}

/// A real transform has only one direction, and ignores the one given.
pub fn is_inverse(transform: &Transform, direction: i32) -> Result<bool> {
    match transform.types.map(|ty| ty.is_complex()) {
        [true, true] => {
            ensure([CUFFT_FORWARD, INVERSE].contains(&direction)).map(|()| direction == INVERSE)
        }
        [from_complex, _] => Ok(from_complex),
    }
}

pub fn execute(plan: Shared<Plan>, input: u64, output: u64, direction: i32) -> Result {
    let plan = plan.lock();
    let transform = plan.transform()?;
    let is_inverse = is_inverse(transform, direction)?;
    require(plan.gpus.is_empty(), Error::InvalidHandle)?;
    ensure(input != 0 && output != 0)?;
    require(plan.area.is_some() || !plan.is_manual, NO_WORKSPACE)?;
    let area = |bytes| match plan.area {
        Some(area) if bytes <= plan.area_needed(transform) => Ok(area),
        _ => plan.queue.scratch(bytes),
    };
    let run = Run {
        transform,
        stream: plan.queue.stream,
        data: [input, output],
        is_inverse,
        area: &area,
    };
    match &plan.linked {
        Some(linked) => linked.execute(&plan.callbacks, &run),
        None => plan.context.execute(&run),
    }
}

pub fn execute_complex(
    code: cufftType,
    plan: Shared<Plan>,
    input: u64,
    output: u64,
    direction: i32,
) -> Result {
    require(plan.lock().transform()?.types == types(code)?, INVALID_TYPE)?;
    execute(plan, input, output, direction)
}

pub fn execute_real(code: cufftType, plan: Shared<Plan>, input: u64, output: u64) -> Result {
    execute_complex(code, plan, input, output, 0)
}

pub fn version(out: Out<i32>) -> Result {
    out.set(version_number(1000) as i32)
}
