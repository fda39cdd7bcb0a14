//! Vectors to one number. The order of the sums depends only on the length.

use kernel_builder::{
    Array, Grid, THREADS, Val, Vector, View, block, for_each, kernel, reduce_block, thread, when,
};
use library_common::{Queue, Result, Type};

use crate::problem::Reduction;

/// What a thread has found so far. For an index, the size and the index plus 1. For a norm, the sums
/// of the squares as they are, scaled down and scaled up, one of which is in range.
type State = [Val; 3];

const MOST_BLOCKS: i64 = 1024;

/// Room for any [`State`]: 16 bytes for each part.
const STATE_BYTES: usize = 48;

/// A power of two whose square, times that of any number that needs it, is in range.
fn norm_scale(ty: Type) -> f64 {
    2f64.powi(if ty == Type::F32 { 90 } else { 600 })
}

impl Reduction {
    fn is_index(self) -> bool {
        matches!(self, Self::Largest | Self::Smallest)
    }

    fn nothing(self, ty: Type) -> State {
        let ty = if matches!(self, Self::Dot | Self::Dotc) { ty.wide() } else { ty.wide().real() };
        [ty, if self.is_index() { Type::I64 } else { ty }, ty].map(Val::zero)
    }

    fn of_element(self, x: View, y: View, index: Val) -> State {
        let (value, [_, second, third]) = (x.get(index), self.nothing(x.ty));
        match self {
            Self::Dot | Self::Dotc => {
                [value.conj_if(self == Self::Dotc) * y.get(index), second, third]
            }
            Self::Asum => [value.abs(), second, third],
            Self::Largest | Self::Smallest => [value.abs(), index + 1, third],
            Self::Nrm2 => [1.0, 1.0 / norm_scale(third.ty), norm_scale(third.ty)]
                .map(|scale| ((value * scale) * (value * scale).conj_if(true)).re()),
        }
    }

    fn combine(self, a: State, b: State) -> State {
        if !self.is_index() {
            return [0, 1, 2].map(|part| a[part] + b[part]);
        }
        let beats = if self == Self::Largest { b[0].gt(a[0]) } else { b[0].lt(a[0]) };
        let takes_b = b[1].ne(0) & (a[1].eq(0) | beats | b[0].eq(a[0]) & b[1].lt(a[1]));
        [0, 1, 2].map(|part| takes_b.select(b[part], a[part]))
    }

    fn result(self, [first, second, third]: State) -> Val {
        if self != Self::Nrm2 {
            return if self.is_index() { second } else { first };
        }
        let scale = norm_scale(first.ty);
        let small = first.lt(1.0 / scale).select(third.sqrt() / scale, first.sqrt());
        first.gt(scale).select(second.sqrt() * scale, small)
    }

    /// Every thread gets the block's state.
    fn over(self, ty: Type, count: Val, item: impl Fn(Val) -> State) -> State {
        let state = self.nothing(ty).map(Val::variable);
        for_each(count, |index| {
            state
                .iter()
                .zip(self.combine(state, item(index)))
                .for_each(|(part, new)| part.set(new));
        });
        reduce_block(state, |a, b| self.combine(a, b))
    }

    /// Where a part of a block's state is kept.
    fn kept(self, ty: Type, states: Val, block: Val, part: usize) -> Array {
        Array { address: states + block * STATE_BYTES + 16 * part, ty: self.nothing(ty)[part].ty }
    }
}

/// Without a `destination` on the device, the result goes to scratch memory. Returns where it is.
pub fn run(
    queue: &Queue,
    kind: Reduction,
    n: i64,
    [x, y]: [Vector; 2],
    result_type: Type,
    destination: Option<u64>,
) -> Result<u64> {
    let (ty, stream) = (x.ty, queue.stream);
    let scratch = queue.scratch((MOST_BLOCKS as usize + 1) * STATE_BYTES)?;
    let result = Vector::dense(result_type, destination.unwrap_or(scratch));
    let blocks = (n / (8 * THREADS as i64)).clamp(1, MOST_BLOCKS);
    let states = (blocks > 1).then_some(scratch + STATE_BYTES as u64);
    kernel!("reduce", stream, Grid([blocks, 1, 1]), |kind, n, x, y, states, result| {
        let state = kind.over(x.ty, n, |index| kind.of_element(x, y, index));
        when(thread().eq(0), || match states {
            Some(states) => {
                (0..3).for_each(|part| kind.kept(x.ty, states, block(0), part).set(0, state[part]))
            }
            None => result.set(0, kind.result(state)),
        });
    })?;
    if let Some(states) = states {
        kernel!("reduce_blocks", stream, Grid([1; 3]), |kind, ty, blocks, states, result| {
            let state = kind.over(ty, blocks, |block| {
                [0, 1, 2].map(|part| kind.kept(ty, states, block, part).get(0))
            });
            when(thread().eq(0), || result.set(0, kind.result(state)));
        })?;
    }
    Ok(result.address)
}
