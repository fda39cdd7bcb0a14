//! What OptiX keeps for each thread, as the [state registers](crate::link) of a few scopes.

use std::array::from_fn;

use kernel_builder::{Operand, Val, instruction};
use library_common::Type::{self, F32, I32, I64};

use super::Shape;
use super::words::{Vec3, pick};
use crate::link::{self, STATE_PREFIX};

/// The launch's index and size, and the traversal's stack, which the kernel owns.
pub const THREAD: &str = "thread";
/// How many closest-hit and miss programs are running.
pub const DEPTH: &str = "depth";
/// The ray that is being traced, and its payload.
pub const RAY: &str = "ray";
/// The hit that a program is told of. During traversal it is a candidate.
pub const HIT: &str = "hit";
/// The closest hit that has been accepted so far.
pub const BEST: &str = "best";
/// The rest of what a traversal shares with any-hit and intersection programs.
pub const WALK: &str = "walk";
/// A program's hit object, which is a ray and its hit.
pub const OBJECT: &str = "object";
pub const RECORD: &str = "record";
pub const LEAVING: &str = "leaving";

/// The values of [`Hit::outcome`]. A hit object starts at 0, which is neither.
pub const MISSED: u32 = 1;
pub const HAS_HIT: u32 = 2;

/// The values of [`State::leaving`].
pub const IGNORED: u32 = 1;
pub const TERMINATED: u32 = 2;
/// The launch must fail. It does so after the traversal, since a trap inside would slow every round.
pub const BROKEN: u32 = 3;

#[derive(Clone)]
pub struct Register {
    name: String,
    ty: Type,
}

impl Register {
    fn new(ty: Type, scope: &str, field: impl std::fmt::Display) -> Self {
        Self { name: format!("{STATE_PREFIX}{}_{scope}_{field}", 8 * ty.bytes()), ty }
    }

    fn many(ty: Type, scope: &str, field: &str, count: u32) -> Vec<Self> {
        (0..count).map(|index| Self::new(ty, scope, format_args!("{field}{index}"))).collect()
    }

    pub fn get(&self) -> Val {
        Val::from_bits(self.ty, &self.name)
    }

    pub fn set(&self, value: impl Operand) {
        let (bits, value) = (8 * self.ty.bytes(), value.beside(self.ty));
        instruction(format_args!("mov.b{bits} {}, {value}", self.name));
    }
}

/// Registers that are indexed at run time.
pub trait Indexed {
    fn at(&self, ty: Type, index: Val) -> Val;
    fn set_at(&self, index: Val, value: Val);
}

impl Indexed for [Register] {
    fn at(&self, ty: Type, index: Val) -> Val {
        pick(self.iter().map(Register::get), ty, index)
    }

    fn set_at(&self, index: Val, value: Val) {
        for (at, register) in self.iter().enumerate() {
            register.set(index.eq(at).select(value, register.get()));
        }
    }
}

/// A ray's origin and direction, in some space.
pub struct Line(pub [[Register; 3]; 2]);

impl Line {
    fn new(scope: &str) -> Self {
        let vector = |name| from_fn(|axis| Register::new(F32, scope, format_args!("{name}{axis}")));
        Self(["origin", "direction"].map(vector))
    }

    pub fn get(&self) -> [Vec3; 2] {
        self.0.each_ref().map(|vector| Vec3(vector.each_ref().map(Register::get)))
    }

    pub fn set(&self, vectors: [Vec3; 2]) {
        let values = vectors.into_iter().flat_map(|vector| vector.0);
        self.0.as_flattened().iter().zip(values).for_each(|(register, value)| register.set(value));
    }
}

/// Declares a group of registers that can be copied from one scope to another.
macro_rules! group {
    ($group:ident($scope:ident, $shape:ident) {
        $($(#[$note:meta])* $field:ident: $ty:ident,)* ;
        $($(#[$list_note:meta])* $list:ident: [$element:ident; $count:expr],)*
    }) => {
        pub struct $group {
            $($(#[$note])* pub $field: Register,)*
            $($(#[$list_note])* pub $list: Vec<Register>,)*
        }

        impl $group {
            fn new($scope: &str, $shape: &Shape) -> Self {
                Self {
                    $($field: Register::new($ty, $scope, stringify!($field)),)*
                    $($list: Register::many($element, $scope, stringify!($list), $count),)*
                }
            }

            pub fn copy(&self, from: &Self) {
                $(self.$field.set(from.$field.get());)*
                $(self.$list.iter().zip(&from.$list).for_each(|(to, from)| to.set(from.get()));)*
            }
        }
    };
}

group!(Ray(scope, _shape) {
    handle: I64,
    tmin: F32,
    time: F32,
    mask: I32,
    flags: I32,
    sbt_offset: I32,
    sbt_stride: I32,
    miss_index: I32,
;});

group!(Hit(scope, shape) {
    outcome: I32,
    tmax: F32,
    kind: I32,
    primitive: I32,
    /// Among the SBT records of the structure's inputs.
    sbt_index: I32,
    /// Among the SBT's hit records.
    record_index: I32,
    structure: I64,
    /// The address of the innermost instance, or 0.
    instance: I64,
    transform_count: I32,
;
    /// The handles of the instances and transforms above the structure.
    transforms: [I64; shape.graph_depth - 1],
    attributes: [I32; shape.attributes],
});

/// A ray, and what it has hit.
pub struct Query {
    pub line: Line,
    pub ray: Ray,
    pub hit: Hit,
}

impl Query {
    pub fn copy(&self, from: &Self) {
        self.line.set(from.line.get());
        self.ray.copy(&from.ray);
        self.hit.copy(&from.hit);
    }
}

pub struct State {
    pub index: Vec<Register>,
    pub size: Vec<Register>,
    pub stack: Register,
    pub depth: Register,
    pub payload: Vec<Register>,
    pub current: Query,
    pub object: Query,
    pub best: Hit,
    /// The ray in the space of the structure that is being traversed.
    pub local: Line,
    /// Whether the candidate goes to an any-hit program.
    pub is_filtered: Register,
    pub record: Register,
    pub callable: Register,
    pub leaving: Register,
}

impl State {
    pub fn new(shape: &Shape) -> Self {
        let query = |ray, hit| Query {
            line: Line::new(ray),
            ray: Ray::new(ray, shape),
            hit: Hit::new(hit, shape),
        };
        Self {
            index: Register::many(I32, THREAD, "index", 3),
            size: Register::many(I32, THREAD, "size", 3),
            stack: Register::new(I32, THREAD, "stack"),
            depth: Register::new(I32, DEPTH, "count"),
            payload: Register::many(I32, RAY, "payload", shape.payloads),
            current: query(RAY, HIT),
            object: query(OBJECT, OBJECT),
            best: Hit::new(BEST, shape),
            local: Line::new(WALK),
            is_filtered: Register::new(I32, WALK, "filtered"),
            record: Register { name: link::RECORD.into(), ty: I64 },
            callable: Register { name: link::CALLABLE.into(), ty: I64 },
            leaving: Register { name: link::LEAVING.into(), ty: I32 },
        }
    }
}
