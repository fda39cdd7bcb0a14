//! Reads triangles, boxes and curves.

use std::array::from_fn;

use bytemuck::pod_read_unaligned;
use glam::{Mat4, Vec3A, Vec4};
use half::f16;
use obvhs::aabb::Aabb;

use super::input::Primitives;
use super::instances::affine;
use crate::abi::{Boxes, Curves, Materials, Triangles, geometry_flag, primitive};
use crate::context::MOST_RECORDS;
use crate::error::{Code, List, Result, ensure, unsupported};
use crate::layout::{CONTINUES, HAS_CAPS, Label, Segment, Triangle, hit_kind};
use crate::memory::{Memory, Strided};

/// Gives the first bytes of a number their value.
type Decode = fn(&[u8]) -> f32;

const FLOAT: Decode = |it| pod_read_unaligned(&it[..4]);
const HALF: Decode = |it| f16::from_le_bytes([it[0], it[1]]).to_f32();
const SIGNED: Decode = |it| (f32::from(i16::from_le_bytes([it[0], it[1]])) / 32767.0).max(-1.0);

/// Each vertex format, its components, and the bytes of each.
const VERTEX_FORMATS: [(u32, usize, usize, Decode); 6] = [
    (0x2121, 3, 4, FLOAT),
    (0x2122, 2, 4, FLOAT),
    (0x2123, 3, 2, HALF),
    (0x2124, 2, 2, HALF),
    (0x2125, 3, 2, SIGNED),
    (0x2126, 2, 2, SIGNED),
];

/// Each index format, and the bytes of an index.
const INDEX_FORMATS: [(u32, usize); 3] = [(0x2101, 1), (0x2102, 2), (0x2103, 4)];

fn unsigned(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// The box of some spheres, which is empty if any is not finite.
fn bounds(spheres: impl IntoIterator<Item = Vec4>) -> Aabb {
    let grow = |all: Aabb, it: Vec4| {
        let (centre, radius) = (Vec3A::from_vec4(it), it.w.abs());
        it.is_finite().then(|| all.union(&Aabb::new(centre - radius, centre + radius)))
    };
    spheres.into_iter().try_fold(Aabb::empty(), grow).unwrap_or(Aabb::empty())
}

/// Reads a buffer for each motion key.
///
/// # Safety
/// There must be that many.
unsafe fn read_keys(
    memory: Memory,
    what: &str,
    (buffers, stride): (&List<u64>, u32),
    [keys, count, size]: [usize; 3],
) -> Result<Vec<Strided>> {
    // SAFETY: the caller's promise.
    let addresses = unsafe { buffers.read(if count == 0 { 0 } else { keys }) }?;
    addresses
        .into_iter()
        .map(|it| memory.read_strided(what, (it, stride), count as u32, size))
        .collect()
}

fn check_flags(flags: u32) -> Result {
    use geometry_flag::*;
    let known = DISABLE_ANY_HIT | SINGLE_ANY_HIT_CALL | DISABLE_FACE_CULLING;
    ensure(flags & !known == 0, format_args!("{flags:#x} must be flags of geometry"))
}

/// # Safety
/// There must be flags for each SBT record.
unsafe fn read_labels(
    memory: Memory,
    it: &Materials,
    count: u32,
    all: &mut Primitives,
) -> Result<Vec<Label>> {
    let first = all.sbt_records;
    all.sbt_records = first.saturating_add(it.count);
    ensure(
        all.sbt_records <= MOST_RECORDS,
        format_args!("a structure has at most {MOST_RECORDS} SBT records"),
    )?;
    if count == 0 {
        return Ok(Vec::new());
    }
    ensure(it.count > 0, "an input needs an SBT record")?;
    // SAFETY: the caller's promise.
    let flags = unsafe { it.flags.read(it.count as usize) }?;
    flags.iter().copied().try_for_each(check_flags)?;
    let (size, what) = (it.index_bytes as usize, "the SBT indices");
    ensure(it.count == 1 || [1, 2, 4].contains(&size), "an SBT index has 1, 2 or 4 bytes")?;
    let read = || memory.read_strided(what, (it.indices, it.index_stride), count, size);
    let indices = (it.count > 1).then(read).transpose()?;
    let label = |index: u32| {
        let record = indices.as_ref().map_or(0, |it| unsigned(&it.at(index as usize)[..size]));
        let record = record.min(flags.len() - 1);
        let (primitive, sbt_index) =
            (it.first_primitive.wrapping_add(index), first + record as u32);
        Label { primitive, sbt_index, flags: flags[record], kind: 0 }
    };
    Ok((0..count).map(label).collect())
}

pub fn triangle_count(input: &Triangles) -> u32 {
    if input.index_format == 0 { input.vertex_count / 3 } else { input.count }
}

/// # Safety
/// As for [`super::input::Inputs::read`].
pub unsafe fn read_triangles(
    memory: Memory,
    input: &Triangles,
    keys: usize,
    all: &mut Primitives,
) -> Result {
    if input.opacity_micromap[0] != 0 || input.displacement_micromap != 0 {
        return unsupported("triangles with a micromap");
    }
    let (count, vertex_count) = (triangle_count(input), input.vertex_count as usize);
    // SAFETY: the caller's promise.
    let labels = unsafe { read_labels(memory, &input.materials, count, all) }?;
    if count == 0 {
        return Ok(());
    }
    let unknown =
        |what, format| Code::InvalidValue.because(format_args!("no {what} format is {format:#x}"));
    let format = VERTEX_FORMATS.iter().find(|row| row.0 == input.vertex_format);
    let &(_, components, size, decode) =
        format.ok_or_else(|| unknown("vertex", input.vertex_format))?;
    let (buffers, sizes) =
        ((&input.vertices, input.vertex_stride), [keys, vertex_count, components * size]);
    // SAFETY: the caller's promise.
    let vertices = unsafe { read_keys(memory, "the vertices", buffers, sizes) }?;
    let indices =
        match (input.index_format, INDEX_FORMATS.iter().find(|row| row.0 == input.index_format)) {
            (0, _) => None,
            (format, None) => return Err(unknown("index", format)),
            (_, Some(&(_, size))) => Some((
                memory.read_strided(
                    "the indices",
                    (input.indices, input.index_stride),
                    count,
                    3 * size,
                )?,
                size,
            )),
        };
    let has_transform = input.materials.transform_format != 0 && input.transform != 0;
    let read_transform = || memory.read_one("the transform", input.transform).map(affine);
    let transform = has_transform.then(read_transform).transpose()?;
    let vertex = |key: &Strided, index: usize| {
        let component =
            |axis| if axis < components { decode(&key.at(index)[axis * size..]) } else { 0.0 };
        let point = Vec3A::from_array(from_fn(component));
        transform.map_or(point, |it| it.transform_point3a(point))
    };
    for (index, label) in labels.into_iter().enumerate() {
        let corners: [_; 3] = from_fn(|corner| match &indices {
            Some((indices, size)) => unsigned(&indices.at(index)[corner * size..][..*size]),
            None => 3 * index + corner,
        });
        let rule = format_args!("triangle {index} must have only the {vertex_count} vertices");
        ensure(corners.iter().all(|&it| it < vertex_count), rule)?;
        let at_keys = vertices.iter().map(|key| corners.map(|it| vertex(key, it)));
        all.bounds.push(bounds(at_keys.clone().flatten().map(|it| it.extend(0.0))));
        for [a, b, c] in at_keys {
            let words = [label.primitive, label.sbt_index, label.flags];
            let rows: Triangle =
                from_fn(|i| [a[i].to_bits(), b[i].to_bits(), c[i].to_bits(), words[i]]);
            all.write(&rows);
        }
    }
    Ok(())
}

/// # Safety
/// As for [`super::input::Inputs::read`].
pub unsafe fn read_boxes(
    memory: Memory,
    input: &Boxes,
    keys: usize,
    all: &mut Primitives,
) -> Result {
    let sizes = [keys, input.count as usize, size_of::<[[f32; 3]; 2]>()];
    // SAFETY: the caller's promise.
    let (labels, boxes) = unsafe {
        let labels = read_labels(memory, &input.materials, input.count, all)?;
        (labels, read_keys(memory, "the boxes", (&input.boxes, input.stride), sizes)?)
    };
    for (index, label) in labels.into_iter().enumerate() {
        let at_keys = boxes.iter().map(|key| key.get::<[[f32; 3]; 2]>(index));
        let active =
            at_keys.map(|[min, max]| Aabb::new(min.into(), max.into())).filter(Aabb::valid);
        all.bounds.push(active.fold(Aabb::empty(), |all, one| all.union(&one)));
        all.write(&label);
    }
    Ok(())
}

/// Each type of curve and its control points. A column is the weights of one Bézier point, in sixths.
const BASES: [(u32, usize, [[f32; 4]; 4]); 5] = [
    (
        primitive::LINEAR,
        2,
        [[6., 0., 0., 0.], [4., 2., 0., 0.], [2., 4., 0., 0.], [0., 6., 0., 0.]],
    ),
    (
        primitive::QUADRATIC_BSPLINE,
        3,
        [[3., 3., 0., 0.], [1., 5., 0., 0.], [0., 5., 1., 0.], [0., 3., 3., 0.]],
    ),
    (
        primitive::CUBIC_BSPLINE,
        4,
        [[1., 4., 1., 0.], [0., 4., 2., 0.], [0., 2., 4., 0.], [0., 1., 4., 1.]],
    ),
    (
        primitive::CATMULL_ROM,
        4,
        [[0., 6., 0., 0.], [-1., 6., 1., 0.], [0., 1., 6., -1.], [0., 0., 6., 0.]],
    ),
    (
        primitive::CUBIC_BEZIER,
        4,
        [[6., 0., 0., 0.], [0., 6., 0., 0.], [0., 0., 6., 0.], [0., 0., 0., 6.]],
    ),
];

fn basis(ty: u32) -> Result<(usize, Mat4)> {
    match (ty, BASES.iter().find(|row| row.0 == ty)) {
        (_, Some((_, points, weights))) => Ok((*points, Mat4::from_cols_array_2d(weights) / 6.0)),
        (0x2505, _) => unsupported("flat curves"),
        (0x2506, _) => unsupported("built-in spheres"),
        (0x2508..=0x250b, _) => unsupported("curves of round capsules"),
        _ => Err(Code::InvalidValue.because(format_args!("no curve's type is {ty:#x}"))),
    }
}

/// The search for a hit needs a tangent at each end, and a doubled control point leaves none. So that
/// point moves a little towards the next distinct one, which is the way that the curve starts.
fn with_tangents(bezier: Mat4) -> Mat4 {
    const SHARE: f32 = 1e-3;
    let handle = |[end, own, second, third]: [Vec4; 4]| {
        let reach = |point: Vec4| (point - end).truncate().length();
        let next = if reach(second) < SHARE * reach(third) { third } else { second };
        if reach(own) < SHARE * reach(next) { end.lerp(next, SHARE) } else { own }
    };
    let [a, b, c, d] = from_fn(|index| bezier.col(index));
    Mat4::from_cols(a, handle([a, b, c, d]), handle([d, c, b, a]), d)
}

pub fn check_curve_type(ty: u32) -> Result {
    basis(ty).map(drop)
}

/// # Safety
/// As for [`super::input::Inputs::read`].
pub unsafe fn read_curves(
    memory: Memory,
    input: &Curves,
    keys: usize,
    all: &mut Primitives,
) -> Result {
    let ((points, basis), vertex_count) = (basis(input.ty)?, input.vertex_count as usize);
    check_flags(input.flags)?;
    // SAFETY: the caller's promise.
    let (vertices, radii) = unsafe {
        (
            read_keys(
                memory,
                "the vertices",
                (&input.vertices, input.vertex_stride),
                [keys, vertex_count, 12],
            )?,
            read_keys(
                memory,
                "the radii",
                (&input.radii, input.radius_stride),
                [keys, vertex_count, 4],
            )?,
        )
    };
    let indices =
        memory.read_strided("the indices", (input.indices, input.index_stride), input.count, 4)?;
    let caps = if input.has_caps != 0 && input.ty != primitive::LINEAR { HAS_CAPS } else { 0 };
    for index in 0..input.count {
        let first = indices.get::<u32>(index as usize) as usize;
        let rule = format_args!("segment {index} must have only the {vertex_count} vertices");
        ensure(first + points <= vertex_count, rule)?;
        let continues = input.ty == primitive::LINEAR
            && index > 0
            && indices.get::<u32>(index as usize - 1) as usize + 1 == first;
        all.write(&Label {
            primitive: input.first_primitive.wrapping_add(index),
            sbt_index: all.sbt_records,
            flags: input.flags | if continues { CONTINUES } else { caps },
            kind: hit_kind::of_curve(input.ty),
        });
        let at_keys = vertices.iter().zip(&radii).map(|(vertices, radii)| -> Segment {
            let point = |at| Vec3A::from_array(vertices.get(at)).extend(radii.get(at));
            let [a, b, c, d] = from_fn(|i| if i < points { point(first + i) } else { Vec4::ZERO });
            with_tangents(Mat4::from_cols(a, b, c, d) * basis).to_cols_array_2d()
        });
        all.bounds.push(bounds(at_keys.clone().flatten().map(Vec4::from)));
        at_keys.for_each(|segment| all.write(&segment));
    }
    all.sbt_records += 1;
    Ok(())
}
