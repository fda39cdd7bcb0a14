//! A build's inputs.

use bytemuck::Pod;
use obvhs::aabb::Aabb;

use super::{geometry, instances};
use crate::abi::{Boxes, BuildInput, BuildOptions, Curves, Instances, Triangles};
use crate::error::{Code, Result, ensure, unsupported};
use crate::layout::{self, Label, link};
use crate::memory::Memory;

enum Input<'a> {
    Triangles(&'a Triangles<'a>),
    Boxes(&'a Boxes<'a>),
    Curves(&'a Curves<'a>),
    Instances(&'a Instances),
    /// The array is of pointers to instances.
    Pointers(&'a Instances),
}

pub struct Inputs<'a> {
    list: Vec<Input<'a>>,
    /// Of primitives.
    pub count: usize,
    /// That of a link to one of them.
    pub tag: u32,
    pub record_bytes: usize,
}

/// Each primitive's box over its whole motion, and its record. One that is inactive has an empty box.
#[derive(Default)]
pub struct Primitives {
    pub bounds: Vec<Aabb>,
    pub records: Vec<u8>,
    /// The SBT records of the inputs that have been read.
    pub sbt_records: u32,
}

impl Primitives {
    pub fn write(&mut self, part: &impl Pod) {
        self.records.extend_from_slice(bytemuck::bytes_of(part));
    }
}

impl<'a> Input<'a> {
    fn new(input: &'a BuildInput) -> Result<Self> {
        let body = input.body.as_ptr();
        // SAFETY: the body is larger and as aligned as each structure, and any bits are valid in those.
        Ok(unsafe {
            match input.kind {
                0x2141 => Self::Triangles(&*body.cast()),
                0x2142 => Self::Boxes(&*body.cast()),
                0x2143 => Self::Instances(&*body.cast()),
                0x2144 => Self::Pointers(&*body.cast()),
                0x2145 => Self::Curves(&*body.cast()),
                0x2146 => return unsupported("built-in spheres"),
                other => {
                    return Err(
                        Code::InvalidValue.because(format_args!("no input's type is {other:#x}"))
                    );
                }
            }
        })
    }

    fn count(&self) -> u32 {
        match self {
            Self::Triangles(it) => geometry::triangle_count(it),
            Self::Boxes(it) => it.count,
            Self::Curves(it) => it.count,
            Self::Instances(it) | Self::Pointers(it) => it.count,
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(inputs: &'a [BuildInput], options: &BuildOptions) -> Result<Self> {
        let list: Vec<_> = inputs.iter().map(Input::new).collect::<Result<_>>()?;
        ensure(!list.is_empty(), "a structure needs an input")?;
        ensure(
            inputs.iter().all(|it| it.kind == inputs[0].kind),
            "all inputs must be of one type",
        )?;
        let keys = usize::from(options.motion.keys.max(1));
        ensure(
            keys == 1 || options.motion.begin <= options.motion.end,
            "motion must not end before it begins",
        )?;
        let (tag, record_bytes) = match list[0] {
            Input::Triangles(_) => (
                if keys > 1 { link::MOVING_TRIANGLE } else { 1 },
                keys * size_of::<layout::Triangle>(),
            ),
            Input::Boxes(_) => (link::CUSTOM, size_of::<Label>()),
            Input::Curves(_) => {
                (link::CURVE, size_of::<Label>() + keys * size_of::<layout::Segment>())
            }
            Input::Instances(_) | Input::Pointers(_) => {
                ensure(list.len() == 1, "instances must be in one input")?;
                (link::INSTANCE, size_of::<layout::Instance>())
            }
        };
        let count = list.iter().map(|it| it.count() as usize).sum();
        Ok(Self { list, count, tag, record_bytes })
    }

    /// # Safety
    /// Each input must have a buffer for each motion key, and flags for each of its SBT records.
    pub unsafe fn read(&self, memory: Memory, options: &BuildOptions) -> Result<Primitives> {
        let (mut all, keys) = (Primitives::default(), options.motion.keys.max(1).into());
        for input in &self.list {
            // SAFETY: the caller's promise.
            unsafe {
                match input {
                    Input::Triangles(it) => geometry::read_triangles(memory, it, keys, &mut all),
                    Input::Boxes(it) => geometry::read_boxes(memory, it, keys, &mut all),
                    Input::Curves(it) => geometry::read_curves(memory, it, keys, &mut all),
                    Input::Instances(it) => instances::read(memory, it, false, &mut all),
                    Input::Pointers(it) => instances::read(memory, it, true, &mut all),
                }
            }?;
        }
        Ok(all)
    }
}
