//! The structures and numbers that programs pass. docs/optix.md says how they are known.

use std::ffi::{c_char, c_void};

use bytemuck::{Pod, Zeroable};
use ffi::Handle;

use crate::error::{List, Text};
use crate::layout::Matrix;

pub mod primitive {
    pub const CUSTOM: u32 = 0x2500;
    pub const QUADRATIC_BSPLINE: u32 = 0x2501;
    pub const CUBIC_BSPLINE: u32 = 0x2502;
    pub const LINEAR: u32 = 0x2503;
    pub const CATMULL_ROM: u32 = 0x2504;
    pub const CUBIC_BEZIER: u32 = 0x2507;
    pub const TRIANGLE: u32 = 0x2531;

    pub const CURVES: [u32; 5] =
        [QUADRATIC_BSPLINE, CUBIC_BSPLINE, LINEAR, CATMULL_ROM, CUBIC_BEZIER];

    /// The type's bit among those that a pipeline says it uses.
    pub const fn bit(ty: u32) -> u32 {
        1 << if ty == TRIANGLE { 31 } else { ty - CUSTOM }
    }
}

pub mod ray_flag {
    pub const DISABLE_ANY_HIT: u32 = 1;
    pub const ENFORCE_ANY_HIT: u32 = 2;
    pub const TERMINATE_ON_FIRST_HIT: u32 = 4;
    pub const DISABLE_CLOSEST_HIT: u32 = 8;
    pub const CULL_BACK_FACES: u32 = 16;
    pub const CULL_FRONT_FACES: u32 = 32;
    pub const CULL_DISABLED_ANY_HIT: u32 = 64;
    pub const CULL_ENFORCED_ANY_HIT: u32 = 128;
}

pub mod instance_flag {
    pub const DISABLE_FACE_CULLING: u32 = 1;
    pub const FLIP_FACING: u32 = 2;
    pub const DISABLE_ANY_HIT: u32 = 4;
    pub const ENFORCE_ANY_HIT: u32 = 8;
}

pub mod geometry_flag {
    pub const DISABLE_ANY_HIT: u32 = 1;
    /// It always holds, since each primitive is in one leaf.
    pub const SINGLE_ANY_HIT_CALL: u32 = 2;
    pub const DISABLE_FACE_CULLING: u32 = 4;
}

pub mod build_flag {
    pub const ALLOW_UPDATE: u32 = 1;
    pub const ALLOW_COMPACTION: u32 = 2;
    pub const PREFER_FAST_TRACE: u32 = 4;
    pub const PREFER_FAST_BUILD: u32 = 8;
}

pub mod motion_flag {
    pub const START_VANISH: u32 = 1;
    pub const END_VANISH: u32 = 2;
}

pub type LogCallback = unsafe extern "C" fn(u32, *const c_char, *const c_char, *mut c_void);

#[repr(C)]
pub struct ContextOptions {
    pub callback: Option<LogCallback>,
    pub callback_data: usize,
    pub callback_level: u32,
    pub validation: u32,
}

#[repr(C)]
pub struct PayloadType {
    pub count: u32,
    pub semantics: *const u32,
}

#[repr(C)]
pub struct ModuleOptions<'call> {
    /// The most registers, and the levels of optimisation and debugging.
    pub tuning: [i32; 3],
    /// They repeat what the launch's parameters hold.
    pub bound_values: *const c_void,
    pub bound_value_count: u32,
    pub payload_type_count: u32,
    pub payload_types: List<'call, PayloadType>,
}

/// ABI 105 has one more field, which allows clusters. No structure of ours can hold them.
#[repr(C)]
pub struct PipelineOptions<'call> {
    pub uses_motion: u32,
    pub graph_flags: u32,
    pub payloads: u32,
    pub attributes: u32,
    pub exception_flags: u32,
    pub parameters: Text<'call>,
    pub primitive_types: u32,
    pub allows_micromaps: u32,
}

#[repr(C)]
pub struct Entry<'call> {
    pub module: Handle,
    pub name: Text<'call>,
}

#[repr(C)]
pub struct GroupDescription<'call> {
    pub kind: u32,
    pub flags: u32,
    pub entries: [Entry<'call>; 3],
}

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Records {
    pub base: u64,
    pub stride: u32,
    pub count: u32,
}

#[repr(C)]
pub struct ShaderBindingTable {
    pub ray_generation: u64,
    pub exception: u64,
    pub miss: Records,
    pub hit: Records,
    pub callables: Records,
}

#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct MotionOptions {
    pub keys: u16,
    pub flags: u16,
    pub begin: f32,
    pub end: f32,
}

#[repr(C)]
pub struct BuildOptions {
    pub flags: u32,
    pub operation: u32,
    pub motion: MotionOptions,
}

/// Which of an input's SBT records each primitive has.
#[repr(C)]
pub struct Materials<'call> {
    /// The geometry flags of each record.
    pub flags: List<'call, u32>,
    pub count: u32,
    pub indices: u64,
    pub index_bytes: u32,
    pub index_stride: u32,
    pub first_primitive: u32,
    /// Only triangles have this.
    pub transform_format: u32,
}

#[repr(C)]
pub struct Triangles<'call> {
    pub vertices: List<'call, u64>,
    pub vertex_count: u32,
    pub vertex_format: u32,
    pub vertex_stride: u32,
    pub indices: u64,
    pub count: u32,
    pub index_format: u32,
    pub index_stride: u32,
    pub transform: u64,
    pub materials: Materials<'call>,
    /// Of each micromap, the first word is its indexing mode, which is 0 if there is none.
    pub opacity_micromap: [u32; 12],
    pub displacement_micromap: u32,
}

#[repr(C)]
pub struct Boxes<'call> {
    pub boxes: List<'call, u64>,
    pub count: u32,
    pub stride: u32,
    pub materials: Materials<'call>,
}

#[repr(C)]
pub struct Curves<'call> {
    pub ty: u32,
    pub count: u32,
    pub vertices: List<'call, u64>,
    pub vertex_count: u32,
    pub vertex_stride: u32,
    pub radii: List<'call, u64>,
    pub radius_stride: u32,
    /// Only ribbons have these.
    pub normals: *const u64,
    pub normal_stride: u32,
    pub indices: u64,
    pub index_stride: u32,
    pub flags: u32,
    pub first_primitive: u32,
    pub has_caps: u32,
}

#[repr(C)]
pub struct Instances {
    pub address: u64,
    pub count: u32,
    pub stride: u32,
}

/// `kind` says which of the four structures above `body` holds.
#[repr(C)]
pub struct BuildInput {
    pub kind: u32,
    pub body: [u64; 128],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Instance {
    pub transform: Matrix,
    pub id: u32,
    pub sbt_offset: u32,
    pub mask: u32,
    pub flags: u32,
    pub child: u64,
    pub padding: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct StaticTransform {
    pub child: u64,
    pub padding: u64,
    pub transform: Matrix,
    pub inverse: Matrix,
}

/// A [`Matrix`] or an [`Srt`] follows for each key.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct MotionTransform {
    pub child: u64,
    pub motion: MotionOptions,
    pub padding: [u32; 3],
}

/// The upper triangle of a matrix by rows, then a quaternion, then a translation.
pub type Srt = [f32; 16];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Emit {
    pub address: u64,
    pub property: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Image {
    pub address: u64,
    pub width: u32,
    pub height: u32,
    pub row_stride: u32,
    pub pixel_stride: u32,
    pub format: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct DenoiserOptions {
    pub has_albedo: u32,
    pub has_normal: u32,
    pub denoises_alpha: u32,
}

#[repr(C)]
pub struct DenoiserSizes {
    pub state: usize,
    pub scratch: [usize; 2],
    pub overlap: u32,
    pub average_colour_scratch: usize,
    pub intensity_scratch: usize,
    pub internal_guide_pixel: usize,
}

#[repr(C)]
pub struct DenoiserParameters {
    pub intensity: u64,
    pub blend: f32,
    pub average_colour: u64,
}

/// The guides of temporal models follow.
#[repr(C)]
pub struct Guides {
    pub albedo: Image,
    pub normal: Image,
}

#[repr(C)]
pub struct Layer {
    pub input: Image,
    pub previous_output: Image,
    pub output: Image,
    pub kind: u32,
}
