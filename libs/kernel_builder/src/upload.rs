//! Lists of the host's that kernels need.

use library_common::{Result, Stream, Type};

use crate::{Grid, Launch, Parameter, Val, Vector, for_each, kernel, text};

/// How many integers one launch carries. A kernel's parameters are limited to 4 KiB.
const MOST: usize = 896;

struct Integers<'a>(&'a [i32]);

impl Parameter for Integers<'_> {
    /// Their address among the parameters.
    type OnDevice = Val;

    fn pass(&self, launch: &mut Launch) {
        (0..MOST).for_each(|index| self.0.get(index).unwrap_or(&0).pass(launch));
    }

    fn receive(&self) -> Val {
        let offsets: Vec<_> = (0..MOST).map(|_| text::next_parameter(size_of::<i32>())).collect();
        Val::of(Type::I64, format_args!("mov.u64"), format_args!("given")) + offsets[0]
    }
}

/// Writes integers to device memory. They travel as parameters, so a graph keeps a copy of them.
pub fn upload(stream: Stream, address: u64, integers: &[i32]) -> Result {
    (0..).step_by(MOST).zip(integers.chunks(MOST)).try_for_each(|(first, chunk)| {
        let (count, from) = (chunk.len() as i32, Integers(chunk));
        let to = Vector::dense(Type::I32, Type::I32.offset(address, first));
        kernel!("upload", stream, Grid::over(count.into()), |count, from, to| {
            for_each(count, |index| {
                let at = from + index * size_of::<i32>();
                to.set(
                    index,
                    Val::of(Type::I32, format_args!("ld.param.s32"), format_args!("[{at}]")),
                );
            });
        })
    })
}
