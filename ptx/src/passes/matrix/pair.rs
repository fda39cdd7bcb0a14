//! Joins MMAs that have the same A. One of 8 columns would leave half of a WMMA idle.

use rustc_hash::FxHashSet;

use crate::ir::{BlockId, Function, Matrix, Op, Value};

/// How many instructions ahead a partner is looked for.
const WINDOW: usize = 1024;

/// An MMA that has no partner yet.
struct Single {
    op: Op,
    a: Vec<Value>,
    /// The pair whose result is this one's C, and whether it is that pair's second half.
    continues: Option<(Value, bool)>,
}

impl Single {
    fn of(function: &Function, value: Value) -> Option<Self> {
        let op @ Op::Matrix(Matrix::Mma(operands, accumulator)) = function[value].op else {
            return None;
        };
        let (a, rest) = function.args(value).split_at(2 * operands.steps());
        let is_single = rest.len() == operands.steps() + accumulator.registers();
        is_single.then(|| Self {
            op,
            a: a.iter().map(|&word| function.without_bitcasts(word)).collect(),
            continues: source(function, function.without_bitcasts(rest[operands.steps()])),
        })
    }
}

fn source(function: &Function, register: Value) -> Option<(Value, bool)> {
    let whole = *function
        .args(register)
        .first()
        .filter(|_| matches!(function[register].op, Op::Extract(_)))?;
    match function[whole].op {
        Op::Matrix(Matrix::Mma(..)) => Some((whole, false)),
        Op::Matrix(Matrix::SecondHalf) => Some((function.args(whole)[0], true)),
        _ => None,
    }
}

pub fn mmas(function: &mut Function, block: BlockId) {
    let mut insts = std::mem::take(&mut function[block].insts);
    let mut position = 0;
    while position < insts.len() {
        let end = insts.len().min(position + WINDOW);
        position += usize::from(join_first(function, &mut insts[position..end]).is_none());
    }
    function[block].insts = insts;
}

/// If the first instruction has a partner, joins them where that is, and delays what depends on it.
fn join_first(function: &mut Function, insts: &mut [Value]) -> Option<()> {
    let (first, single) = (insts[0], Single::of(function, insts[0])?);
    let sibling = single.continues.map(|(pair, is_second)| (pair, !is_second));
    let mut dependents = FxHashSet::from_iter([first]);
    let mut partner = None;
    for (position, &value) in insts.iter().enumerate().skip(1) {
        let op = function[value].op;
        if function.args(value).iter().any(|arg| dependents.contains(arg)) {
            if !op.is_pure() {
                break;
            }
            dependents.insert(value);
        } else if let Some(other) = Single::of(function, value)
            && (other.op, &other.a) == (single.op, &single.a)
        {
            // Accumulators that were paired before stay so, and in the same order.
            if sibling.is_none() || other.continues == sibling {
                partner = Some((position, sibling.is_some_and(|(_, is_second)| !is_second)));
                break;
            }
            partner.get_or_insert((position, false));
        }
    }
    let (position, swaps) = partner?;
    let [left, right] = if swaps { [insts[position], first] } else { [first, insts[position]] };
    let args = [function.args(left), &function.args(right)[single.a.len()..]].concat();
    function.redefine(left, single.op, &args);
    function.redefine(right, Op::Matrix(Matrix::SecondHalf), &[left]);
    let (delayed, kept): (Vec<_>, Vec<_>) =
        insts[1..position].iter().partition(|value| dependents.contains(value));
    insts[..=position].copy_from_slice(&[&kept[..], &[left, right], &delayed].concat());
    Some(())
}
