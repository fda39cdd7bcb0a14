//! The many ways to describe a transform.

use library_common::{Integers, Out, OutList, Result, Shared, Type, ensure, require, unsupported};
use library_types::cufft::{cufftHandle, cufftType};

use super::plan::{self, Plan, types};
use super::status::{INVALID_SIZE, INVALID_TYPE};
use crate::backends::area_needed;
use crate::problem::{Transform, strides};

fn check(transform: &Transform) -> Result {
    let [input, output] = transform.types;
    require(
        input.is_float()
            && input.real() == output.real()
            && (input.is_complex() || output.is_complex()),
        INVALID_TYPE,
    )?;
    let positive = transform.sizes.iter().all(|&size| size > 0);
    require(
        (2..=4).contains(&transform.sizes.len()) && positive && transform.elements() < 1 << 48,
        INVALID_SIZE,
    )
}

/// Whether the plan takes the transform, or the call only asks for its work area's size.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Yes,
    No,
}

fn basic(code: cufftType, sizes: &[i64]) -> Result<Transform> {
    Ok(Transform { types: types(code)?, sizes: sizes.into(), layouts: None })
}

/// Each side has the sizes that it is stored with, a step and a distance.
unsafe fn advanced(
    types: [Type; 2],
    rank: i32,
    sizes: Integers,
    sides: [(Integers, i64, i64); 2],
    batch: i64,
) -> Result<Transform> {
    require((1..=3).contains(&rank), INVALID_SIZE)?;
    let layout = |(stored, step, distance): &(Integers, i64, i64)| {
        let stored = stored.read(rank as usize)?;
        require(
            *step > 0 && *distance >= 0 && stored[1..].iter().all(|&size| size > 0),
            INVALID_SIZE,
        )?;
        Result::Ok([vec![*distance], strides(&stored, *step)].concat())
    };
    let is_basic = sides.iter().any(|side| side.0.pointer.is_null());
    let layouts = if is_basic { None } else { Some([layout(&sides[0])?, layout(&sides[1])?]) };
    Ok(Transform { types, sizes: [vec![batch], sizes.read(rank as usize)?].concat(), layouts })
}

fn estimate(transform: &Transform) -> Result<usize> {
    check(transform).map(|()| area_needed(transform))
}

unsafe fn make(
    keep: Keep,
    plan: Shared<Plan>,
    transform: Transform,
    area: OutList<usize>,
) -> Result {
    check(&transform)?;
    if !area.is_null() {
        plan.lock().give_sizes(&transform, &area)?;
    }
    library_common::current()?;
    if keep == Keep::Yes { plan.lock().take(transform) } else { Ok(()) }
}

/// Defines the three calls that share a way of describing a transform.
macro_rules! forms {
    ($($plan:ident $make:ident $estimate:ident($($name:ident: $type:ty),*) => $transform:expr;)*) => {$(
        pub unsafe fn $make(
            keep: Keep, plan: Shared<Plan>, $($name: $type,)* area: OutList<usize>
        ) -> Result {
            make(keep, plan, $transform?, area)
        }

        pub unsafe fn $estimate($($name: $type,)* area: Out<usize>) -> Result {
            area.set(estimate(&$transform?)?)
        }

        pub unsafe fn $plan(out: Out<cufftHandle>, $($name: $type),*) -> Result {
            let transform = $transform?;
            check(&transform)?;
            library_common::current()?;
            plan::create_with(out, transform)
        }
    )*};
}

forms! {
    plan_1d make_1d estimate_1d(n: i64, code: cufftType, batch: i64) => basic(code, &[batch, n]);
    plan_2d make_2d estimate_2d(x: i64, y: i64, code: cufftType) => basic(code, &[1, x, y]);
    plan_3d make_3d estimate_3d(x: i64, y: i64, z: i64, code: cufftType) => basic(code, &[1, x, y, z]);
    plan_many make_many estimate_many(
        rank: i32, sizes: Integers, input: Integers, input_step: i64, input_distance: i64,
        output: Integers, output_step: i64, output_distance: i64, code: cufftType, batch: i64
    ) => advanced(
        types(code)?, rank, sizes,
        [(input, input_step, input_distance), (output, output_step, output_distance)], batch,
    );
}

#[rustfmt::skip]
pub unsafe fn make_typed(
    keep: Keep, plan: Shared<Plan>, rank: i32, sizes: Integers,
    input: Integers, input_step: i64, input_distance: i64, input_type: Type,
    output: Integers, output_step: i64, output_distance: i64, output_type: Type,
    batch: i64, area: OutList<usize>, compute: Type,
) -> Result {
    ensure(compute.is_float())?;
    if compute.real() != input_type.real() {
        return unsupported("a precision other than that of the data");
    }
    let sides = [(input, input_step, input_distance), (output, output_step, output_distance)];
    make(keep, plan, advanced([input_type, output_type], rank, sizes, sides, batch)?, area)
}
