//! Motion keys, and taking a ray through a transform.

use std::array::from_fn;
use std::mem::offset_of;

use kernel_builder::{Val, either, when};
use library_common::Type::{F32, I32, I64};

use super::Plan;
use super::words::{Bits, Vec3, apply, float, int, lerp, load, load_one, long, set_all, truth};
use crate::abi::{MotionOptions, MotionTransform, Srt, StaticTransform, motion_flag};
use crate::layout::{self, handle};

type Matrix = [[Val; 4]; 3];

/// A time, as a motion key and the fraction of the way to the next.
#[derive(Clone, Copy)]
pub struct Key {
    index: Val,
    pub fraction: Val,
}

impl Key {
    pub fn new() -> Self {
        Self { index: int(0).variable(), fraction: float(0.0).variable() }
    }

    /// Moves to a time under the [`MotionOptions`] at an address. Says whether what they move is there.
    pub fn seek(&self, options: Val, time: Val) -> Val {
        let word = load_one(I32, options, 0);
        let (last, flags) = ((word & 0xffff) - 1, word.shift_right(16));
        let is_there = truth(true).variable();
        set_all([self.index, self.fraction], [int(0), float(0.0)]);
        when(last.gt(0), || {
            let [begin, end] = [offset_of!(MotionOptions, begin), offset_of!(MotionOptions, end)]
                .map(|offset| load_one(F32, options, offset));
            let position = ((time - begin) / (end - begin)).max(0).min(1) * last.to(F32);
            self.index.set(apply("cvt.rmi.f32.f32", &[position]).to(I32).min(last - 1));
            self.fraction.set(position - self.index.to(F32));
            is_there.set(
                !(time.lt(begin) & flags.has(motion_flag::START_VANISH)
                    | time.gt(end) & flags.has(motion_flag::END_VANISH)),
            );
        });
        is_there
    }

    /// Of this key, in an array of `T`.
    pub fn address<T>(&self, first: Val) -> Val {
        first + (self.index * size_of::<T>()).widen()
    }

    /// The rows of a transform's keys, at this time.
    fn rows<T, const N: usize>(&self, transform: Val) -> [[Val; 4]; N] {
        let first = self.address::<T>(transform + size_of::<MotionTransform>());
        from_fn(|row| {
            let [from, to] = [0, size_of::<T>()].map(|key| load::<4>(F32, first, key + 16 * row));
            from_fn(|column| lerp(from[column], to[column], self.fraction))
        })
    }
}

pub fn load_matrix(address: Val, offset: usize) -> Matrix {
    from_fn(|row| load(F32, address, offset + 16 * row))
}

pub fn transform(matrix: Matrix, [origin, direction]: [Vec3; 2]) -> [Vec3; 2] {
    [
        Vec3(matrix.map(|row| Vec3::of(&row).dot_plus(origin, Some(row[3])))),
        Vec3(matrix.map(|row| Vec3::of(&row).dot(direction))),
    ]
}

fn undo(matrix: Matrix, [origin, direction]: [Vec3; 2]) -> [Vec3; 2] {
    let column = |index: usize| Vec3(matrix.map(|row| row[index % 3]));
    let cofactors: [_; 3] = from_fn(|index| column(index + 1).cross(column(index + 2)));
    let scale = float(1.0) / cofactors[0].dot(column(0));
    let moved = origin - Vec3(matrix.map(|row| row[3]));
    [moved, direction].map(|vector| Vec3(cofactors.map(|it| it.dot(vector))) * scale)
}

/// The translation of the rotation of the scaling. The quaternion need not be of unit length.
fn matrix_of(srt: [[Val; 4]; 4]) -> Matrix {
    let [[sx, a, b, px], [sy, c, py, sz], [pz, qx, qy, qz], [qw, tx, ty, tz]] = srt;
    let (axis, zero) = (Vec3([qx, qy, qz]), float(0.0));
    let scale = float(2.0) / axis.dot_plus(axis, Some(qw * qw));
    let rotate = |vector: Vec3| vector + axis.cross(axis.cross(vector) + vector * qw) * scale;
    let mut columns =
        [[sx, zero, zero], [a, sy, zero], [b, c, sz], [px, py, pz]].map(Vec3).map(rotate);
    columns[3] = columns[3] + Vec3([tx, ty, tz]);
    from_fn(|row| columns.map(|column| column.0[row]))
}

/// Takes the local ray into the space of a transform's child. Gives the child, and whether it is there.
pub fn pass_through(plan: &Plan, handle: Val) -> (Val, Val) {
    let (local, tag) = (&plan.state.local, handle & long(handle::MASK));
    let (address, is_there) = (handle - tag, truth(true).variable());
    let is_static = tag.eq(long(handle::STATIC));
    when(is_static, || {
        local.set(transform(
            load_matrix(address, offset_of!(StaticTransform, inverse)),
            local.get(),
        ));
    });
    if plan.shape.has_motion {
        when(!is_static, || {
            let (key, options) = (Key::new(), address + offset_of!(MotionTransform, motion));
            is_there.set(key.seek(options, plan.state.current.ray.time.get()));
            let matrix: Matrix = from_fn(|_| from_fn(|_| Val::new(F32)));
            let set = |rows: Matrix| (0..3).for_each(|row| set_all(matrix[row], rows[row]));
            either(
                tag.eq(long(handle::MATRIX_MOTION)),
                || set(key.rows::<layout::Matrix, 3>(address)),
                || set(matrix_of(key.rows::<Srt, 4>(address))),
            );
            local.set(undo(matrix, local.get()));
        });
    }
    (load_one(I64, address, 0), is_there)
}
