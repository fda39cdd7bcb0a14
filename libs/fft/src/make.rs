//! The many ways to describe a transform.

#![allow(non_snake_case)]

use library_common::{Integers, MaybeOut, Out, Result, Stream, Type, ensure, require, unsupported};

use crate::cufft::{INVALID_SIZE, INVALID_TYPE};
use crate::plan::{self, Handle};
use crate::transform::{Code, Transform, strides};

/// Whether the plan takes the transform, or the call only asks for its work area's size.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Yes,
    No,
}

fn types(code: i32) -> Result<[Type; 2]> {
    Code::new(code).map(Code::types).or(Err(INVALID_TYPE))
}

fn basic(code: i32, sizes: &[i64]) -> Result<Transform> {
    Ok(Transform { types: types(code)?, sizes: sizes.into(), layouts: None })
}

/// Each side has the sizes that it is stored with, a step and a distance.
fn advanced(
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
    let is_basic = sides.iter().any(|side| side.0.is_null());
    let layouts = if is_basic { None } else { Some([layout(&sides[0])?, layout(&sides[1])?]) };
    Ok(Transform { types, sizes: [vec![batch], sizes.read(rank as usize)?].concat(), layouts })
}

fn estimate(transform: &Transform) -> Result<u64> {
    transform.check().map(|()| plan::area_needed(transform) as u64)
}

fn make(keep: Keep, Handle(plan): Handle, transform: Transform, area: MaybeOut<u64>) -> Result {
    area.set(estimate(&transform)?);
    Stream::in_current_context()?;
    if keep == Keep::Yes { plan.lock().take(transform) } else { Ok(()) }
}

/// Defines the three calls that share a way of describing a transform.
macro_rules! forms {
    ($($plan:ident $make:ident $estimate:ident($($name:ident: $type:ty),*) => $transform:expr;)*) => {$(
        pub fn $make(keep: Keep, plan: Handle, $($name: $type,)* area: MaybeOut<u64>) -> Result {
            make(keep, plan, $transform?, area)
        }

        pub fn $estimate($($name: $type,)* area: Out<u64>) -> Result {
            area.set(estimate(&$transform?)?)
        }

        pub fn $plan(out: Out<i32>, $($name: $type),*) -> Result {
            let transform = $transform?;
            transform.check()?;
            Stream::in_current_context()?;
            plan::create_with(out, transform)
        }
    )*};
}

forms! {
    plan_1d make_1d estimate_1d(n: i64, code: i32, batch: i64) => basic(code, &[batch, n]);
    plan_2d make_2d estimate_2d(x: i64, y: i64, code: i32) => basic(code, &[1, x, y]);
    plan_3d make_3d estimate_3d(x: i64, y: i64, z: i64, code: i32) => basic(code, &[1, x, y, z]);
    plan_Many make_Many estimate_Many(
        rank: i32, sizes: Integers, input: Integers, input_step: i64, input_distance: i64,
        output: Integers, output_step: i64, output_distance: i64, code: i32, batch: i64
    ) => advanced(
        types(code)?, rank, sizes,
        [(input, input_step, input_distance), (output, output_step, output_distance)], batch,
    );
}

#[rustfmt::skip]
pub fn make_typed(
    keep: Keep, plan: Handle, rank: i32, sizes: Integers,
    input: Integers, input_step: i64, input_distance: i64, input_type: Type,
    output: Integers, output_step: i64, output_distance: i64, output_type: Type,
    batch: i64, area: MaybeOut<u64>, compute: Type,
) -> Result {
    ensure(compute.is_float())?;
    if compute.real() != input_type.real() {
        return unsupported("a precision other than that of the data");
    }
    let sides = [(input, input_step, input_distance), (output, output_step, output_distance)];
    make(keep, plan, advanced([input_type, output_type], rank, sizes, sides, batch)?, area)
}
