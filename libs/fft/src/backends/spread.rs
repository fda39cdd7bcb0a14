//! Transforms whose data is spread over several GPUs. Each call waits for them all.
//!
//! | Transform | Natural order | Shuffled order | Work |
//! | --- | --- | --- | --- |
//! | A batch | Split by member | | Each GPU takes its members |
//! | One of two or three axes | Split along the first | Split along the second | Each GPU takes the axes that it has whole. The order changes between the two steps |
//! | One of one axis | Split along it | The same | The first GPU does it all |

use std::ops::Range;

use library_common::{Buffer, Device, Queue, Result, Stream, ensure, unsupported};

use super::Context;
use crate::problem::{Run, Transform};

pub struct Gpu {
    queue: Queue,
    /// Each keeps what rocFFT has made for one transform: of the later axes, and of the first.
    contexts: [Context; 2],
    /// It is last, so that the memory is freed first.
    pub device: Device,
}

impl Gpu {
    pub fn new(device: Device) -> Self {
        Self { queue: Queue::default(), contexts: Default::default(), device }
    }

    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.device.enter(|| Buffer::new(bytes))
    }

    fn run(&self, step: usize, transform: &Transform, data: [u64; 2], is_inverse: bool) -> Result {
        let (stream, area) = (self.queue.stream, &|bytes| self.queue.scratch(bytes));
        let run = Run { transform, stream, data, is_inverse, area };
        if transform.elements() == 0 {
            Ok(())
        } else {
            self.device.enter(|| self.contexts[step].execute(&run))
        }
    }
}

/// How an array is stored.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The two axes along which it may be split, and the bytes of what lies within them.
    sizes: [usize; 3],
    is_shuffled: bool,
}

/// A part of an array: its ranges of those two axes.
type Part = [Range<usize>; 2];

impl Layout {
    /// `side` is 0 for the input and 1 for the output, or None if one replaces the other.
    pub fn new(transform: &Transform, side: Option<usize>, is_shuffled: bool) -> Self {
        let side = side.unwrap_or(usize::from(!transform.types[0].is_complex()));
        let stored: Vec<_> =
            transform.stored_sizes(side).into_iter().map(|size| size as usize).collect();
        let bytes = |axes: &[usize]| axes.iter().product::<usize>() * transform.types[side].bytes();
        match stored[..] {
            [1, first, second, ..] => {
                Self { sizes: [first, second, bytes(&stored[3..])], is_shuffled }
            }
            [1, length] => Self { sizes: [length, 1, bytes(&[])], is_shuffled: false },
            _ => Self { sizes: [stored[0], 1, bytes(&stored[1..])], is_shuffled: false },
        }
    }

    /// Whether both are of the same array, in either order.
    pub fn is_like(self, other: Self) -> bool {
        self.sizes == other.sizes
    }

    /// If the axis does not divide evenly, the first GPUs get one more.
    fn part(self, index: usize, count: usize) -> Part {
        let (mut part, axis) =
            ([0..self.sizes[0], 0..self.sizes[1]], usize::from(self.is_shuffled));
        let start =
            |index: usize| index * (self.sizes[axis] / count) + index.min(self.sizes[axis] % count);
        part[axis] = start(index)..start(index + 1);
        part
    }

    pub fn bytes(self, index: usize, count: usize) -> usize {
        self.part(index, count).iter().map(Range::len).product::<usize>() * self.sizes[2]
    }
}

/// The address of each part. One on the host has just one.
#[derive(Clone)]
pub struct Array {
    pub layout: Layout,
    pub addresses: Vec<u64>,
}

impl Array {
    fn parts(&self) -> impl Iterator<Item = (Part, u64)> {
        let count = self.addresses.len();
        self.addresses
            .iter()
            .enumerate()
            .map(move |(index, &at)| (self.layout.part(index, count), at))
    }
}

fn synchronize(gpus: &[Gpu]) -> Result {
    gpus.iter().try_for_each(|gpu| gpu.device.synchronize())
}

/// # Safety
/// An array on the host must have room for its layout.
pub unsafe fn copy(gpus: &[Gpu], from: &Array, to: &Array) -> Result {
    let bytes = from.layout.sizes[2];
    ensure(from.layout.is_like(to.layout))?;
    synchronize(gpus)?;
    let pairs =
        from.parts().flat_map(|source| to.parts().map(move |target| (source.clone(), target)));
    for (source, target) in pairs {
        let [rows, columns] = [0, 1].map(|axis| {
            let (a, b) = (&source.0[axis], &target.0[axis]);
            a.start.max(b.start)..a.end.min(b.end)
        });
        if rows.is_empty() || columns.is_empty() {
            continue;
        }
        let [from, to] = [source, target].map(|([down, across], address)| {
            let skipped = (rows.start - down.start) * across.len() + columns.start - across.start;
            (address + (skipped * bytes) as u64, across.len() * bytes)
        });
        let (stream, width) = (Stream::default(), columns.len() * bytes);
        // SAFETY: the caller's promise, and we wait for the copy.
        gpus[0].device.enter(|| unsafe {
            match [from.1, to.1] == [width; 2] {
                true => stream.copy(to.0, from.0, rows.len() * width),
                false => stream.copy_rows(to, from, width, rows.len()),
            }
        })?;
    }
    synchronize(gpus)
}

/// Returns whether the result is in shuffled order.
pub fn execute(
    gpus: &[Gpu],
    transform: &Transform,
    [input, output]: [&Array; 2],
    is_inverse: bool,
) -> Result<bool> {
    let with_sizes = |sizes: Vec<i64>| Transform { sizes, ..transform.clone() };
    synchronize(gpus)?;
    if transform.sizes[0] > 1 {
        for (gpu, (([members, _], from), &to)) in
            gpus.iter().zip(input.parts().zip(&output.addresses))
        {
            let own = with_sizes([&[members.len() as i64], &transform.sizes[1..]].concat());
            gpu.run(0, &own, [from, to], is_inverse)?;
        }
        return synchronize(gpus).map(|()| false);
    }
    let (is_real, is_shuffled) =
        (transform.types[0] != transform.types[1], input.layout.is_shuffled);
    if input.addresses != output.addresses {
        return unsupported("a single transform that is not in place");
    } else if is_real && (transform.sizes.len() == 2 || is_shuffled != is_inverse) {
        return unsupported("a real transform of one axis, or one whose real side is shuffled");
    } else if transform.sizes.len() == 2 {
        let whole = gpus[0].allocate(input.layout.bytes(0, 1))?;
        let gathered = Array { addresses: vec![whole.address], ..*input };
        // SAFETY: both arrays are on the device.
        unsafe { copy(gpus, input, &gathered) }?;
        gpus[0].run(0, transform, [whole.address; 2], is_inverse)?;
        // SAFETY: as above.
        return unsafe { copy(gpus, &gathered, output) }.map(|()| true);
    }

    let laid = |is_shuffled, addresses| Array {
        layout: Layout { is_shuffled, ..input.layout },
        addresses,
    };
    let (natural, shuffled) =
        (laid(false, input.addresses.clone()), laid(true, input.addresses.clone()));
    let allocate =
        |(index, gpu): (usize, &Gpu)| gpu.allocate(shuffled.layout.bytes(index, gpus.len()));
    let buffers = gpus.iter().enumerate().map(allocate).collect::<Result<Vec<_>>>()?;
    let spare = laid(true, buffers.iter().map(|buffer| buffer.address).collect());
    let later_axes = || {
        gpus.iter().zip(natural.parts()).try_for_each(|(gpu, ([planes, _], at))| {
            let own = with_sizes([&[planes.len() as i64], &transform.sizes[2..]].concat());
            gpu.run(0, &own, [at; 2], is_inverse)
        })
    };
    let first_axis = |from: &Array, to: &Array| {
        gpus.iter().zip(from.parts().zip(&to.addresses)).try_for_each(
            |(gpu, (([_, across], from), &to))| {
                let ty = transform.types[0].complex();
                let lines = (across.len() * input.layout.sizes[2] / ty.bytes()) as i64;
                let layouts = Some([vec![1, lines], vec![1, lines]]);
                let own =
                    Transform { types: [ty; 2], sizes: vec![lines, transform.sizes[1]], layouts };
                gpu.run(1, &own, [from, to], is_inverse)
            },
        )
    };
    // SAFETY: all the arrays are on the device.
    let exchange = |from, to| unsafe { copy(gpus, from, to) };
    if is_shuffled {
        first_axis(&shuffled, &spare)?;
        exchange(&spare, &natural)?;
        later_axes()?;
    } else {
        later_axes()?;
        exchange(&natural, &spare)?;
        first_axis(&spare, &shuffled)?;
    }
    synchronize(gpus).map(|()| !is_shuffled)
}
