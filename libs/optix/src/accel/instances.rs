//! Reads instances, and finds the box of whatever is below each.

use std::collections::HashMap;

use glam::{Affine3A, DAffine3, Mat4, Quat, Vec3A};
use obvhs::aabb::Aabb;

use super::input::Primitives;
use super::read_header;
use crate::abi::{Instance, Instances, MotionTransform, Srt, StaticTransform, instance_flag};
use crate::context::MOST_DEPTH;
use crate::error::{Result, ensure, unsupported};
use crate::layout::{self, Matrix, handle};
use crate::memory::Memory;

pub fn affine([a, b, c]: Matrix) -> Affine3A {
    Affine3A::from_mat4(Mat4::from_cols_array_2d(&[a, b, c, [0.0, 0.0, 0.0, 1.0]]).transpose())
}

fn inverse(matrix: Matrix) -> Matrix {
    let columns = affine(matrix).to_cols_array_2d().map(|it| it.map(f64::from));
    let columns = DAffine3::from_cols_array_2d(&columns).inverse().to_cols_array_2d();
    [0, 1, 2].map(|row| columns.map(|column| column[row] as f32))
}

fn corners(Aabb { min, max }: Aabb) -> [Vec3A; 8] {
    let pick =
        |corner: usize, axis: usize| if corner >> axis & 1 == 0 { min[axis] } else { max[axis] };
    std::array::from_fn(|corner| Vec3A::from_array([0, 1, 2].map(|axis| pick(corner, axis))))
}

/// The box of a box under several transforms, with room for the rounding of rays that go through them.
fn moved(bounds: Aabb, transforms: impl IntoIterator<Item = Affine3A>) -> Aabb {
    if !bounds.valid() {
        return bounds;
    }
    let points = transforms
        .into_iter()
        .flat_map(|it| corners(bounds).map(|point| it.transform_point3a(point)));
    let all = Aabb::from_points(&Vec::from_iter(points));
    grown(all, all.min.abs().max(all.max.abs()).max_element() * 8.0 * f32::EPSILON)
}

fn grown(Aabb { min, max }: Aabb, margin: f32) -> Aabb {
    Aabb::new(min - margin, max + margin)
}

fn rotation(srt: &Srt) -> Quat {
    Quat::from_slice(&srt[9..])
}

fn scaling(&[sx, a, b, px, sy, c, py, sz, pz, ..]: &Srt) -> Affine3A {
    affine([[sx, a, b, px], [0.0, sy, c, py], [0.0, 0.0, sz, pz]])
}

/// The box of a box as it moves from one key to the next.
fn swept(bounds: Aabb, from: &Srt, to: &Srt) -> Aabb {
    const STEPS: u8 = 32;
    if !bounds.valid() {
        return bounds;
    }
    let translation = |srt: &Srt| Vec3A::from_slice(&srt[13..]);
    // Between quaternions that point apart, any angle may pass between two steps.
    if rotation(from).dot(rotation(to)) < 0.0 {
        let Aabb { min, max } = moved(bounds, [from, to].map(scaling));
        return grown(
            Aabb::from_points(&[from, to].map(translation)),
            min.abs().max(max.abs()).length(),
        );
    }
    let at = |step: u8| {
        let fraction = f32::from(step) / f32::from(STEPS);
        let srt = std::array::from_fn(|it| from[it] + (to[it] - from[it]) * fraction);
        Affine3A::from_rotation_translation(rotation(&srt).normalize(), translation(&srt).into())
            * scaling(&srt)
    };
    let steps = Vec::from_iter((0..=STEPS).map(at));
    let strides = steps.windows(2).flat_map(|pair| {
        corners(bounds)
            .map(|it| pair[0].transform_point3a(it).distance(pair[1].transform_point3a(it)))
    });
    let margin = strides.fold(0.0, f32::max);
    grown(moved(bounds, steps), margin)
}

/// Many instances share a child, so each is read once.
struct Children<'a> {
    memory: Memory<'a>,
    known: HashMap<u64, Aabb>,
}

impl Children<'_> {
    fn bounds(&mut self, child: u64, depth: u32) -> Result<Aabb> {
        if let Some(&bounds) = self.known.get(&child) {
            return Ok(bounds);
        }
        ensure(
            depth < MOST_DEPTH,
            format_args!("a traversable graph is at most {MOST_DEPTH} deep"),
        )?;
        let (tag, address) = (child & handle::MASK, child & !handle::MASK);
        let bounds = match tag {
            handle::STATIC => {
                let it: StaticTransform = self.memory.read_one("a transform", address)?;
                moved(self.bounds(it.child, depth + 1)?, [affine(it.transform)])
            }
            handle::MATRIX_MOTION | handle::SRT_MOTION => {
                let it: MotionTransform = self.memory.read_one("a transform", address)?;
                let (below, count) =
                    (self.bounds(it.child, depth + 1)?, usize::from(it.motion.keys));
                ensure(count >= 2, "a motion transform needs two keys")?;
                let size =
                    if tag == handle::SRT_MOTION { size_of::<Srt>() } else { size_of::<Matrix>() };
                let first = (address + size_of::<MotionTransform>() as u64, 0);
                let keys =
                    self.memory.read_strided("a transform's keys", first, count as u32, size)?;
                match tag {
                    handle::SRT_MOTION => (1..count)
                        .map(|key| swept(below, &keys.get(key - 1), &keys.get(key)))
                        .fold(Aabb::empty(), |all, one| all.union(&one)),
                    _ => moved(below, (0..count).map(|key| affine(keys.get(key)))),
                }
            }
            _ => read_header(self.memory, child)
                .map(|it| Aabb::new(it.bounds[0].into(), it.bounds[1].into()))?,
        };
        self.known.insert(child, bounds);
        Ok(bounds)
    }
}

fn check_flags(flags: u32) -> Result {
    use instance_flag::*;
    const MICROMAP_FLAGS: u32 = 0x30;
    match flags & !(DISABLE_FACE_CULLING | FLIP_FACING | DISABLE_ANY_HIT | ENFORCE_ANY_HIT) {
        rest if rest & MICROMAP_FLAGS != 0 => unsupported("an instance's flags for micromaps"),
        rest => ensure(rest == 0, format_args!("{flags:#x} must be flags of an instance")),
    }
}

pub fn read(memory: Memory, input: &Instances, has_pointers: bool, all: &mut Primitives) -> Result {
    let size = if has_pointers { size_of::<u64>() } else { size_of::<Instance>() };
    let array =
        memory.read_strided("the instances", (input.address, input.stride), input.count, size)?;
    let mut children = Children { memory, known: HashMap::from([(0, Aabb::empty())]) };
    for index in 0..input.count {
        let instance: Instance = match has_pointers {
            true => memory.read_one("an instance", array.get(index as usize))?,
            false => array.get(index as usize),
        };
        check_flags(instance.flags)?;
        let Instance { transform, id, sbt_offset, mask, flags, child, .. } = instance;
        let inverse = inverse(transform);
        let is_active = mask != 0 && inverse.as_flattened().iter().all(|it| it.is_finite());
        let below = if is_active { children.bounds(child, 1)? } else { Aabb::empty() };
        all.bounds.push(moved(below, [affine(transform)]));
        all.write(&layout::Instance {
            inverse,
            mask,
            flags,
            sbt_offset,
            id,
            child,
            index,
            padding: 0,
            transform,
        });
    }
    Ok(())
}
