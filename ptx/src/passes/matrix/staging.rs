//! Keeps the loads that fill shared memory in flight together.
//!
//! Accumulators leave few registers, and LLVM then schedules for the fewest: it loads one word, waits
//! for it, stores it, and only then loads the next. So loads from global memory move up, past stores
//! to shared memory, into batches that its scheduler may not take apart.

use rustc_hash::FxHashSet;

use crate::ir::{Function, Intrinsic, Op, Space, Ty, Value};

/// How many registers a batch may fill.
const MOST_WORDS: u32 = 40;

pub fn batch_loads(function: &mut Function) {
    let is_shared_store = |&it: &Value| {
        matches!(function[it].op, Op::Store(_))
            && function[function.args(it)[0]].ty.space() == Some(Space::Shared)
    };
    let data = function.placed().filter(is_shared_store).map(|it| function.args(it)[1]);
    let copied = FxHashSet::from_iter(data);
    for block in function.block_ids() {
        let old = std::mem::take(&mut function[block].insts);
        let (mut rest, mut new) = (&old[..], Vec::new());
        while !rest.is_empty() {
            let batch = Batch::find(function, rest);
            let (insts, after) = rest.split_at(batch.length);
            if batch.loads.len() > 1 && (batch.is_stored || !batch.loads.is_disjoint(&copied)) {
                let (early, late) = split(function, insts, batch.loads);
                let nothing = function.make(Op::Constant(0), Ty::I32, []);
                let op = Op::Intrinsic(Intrinsic::ScheduleBarrier);
                new.extend(early.into_iter().chain([function.make(op, Ty::VOID, [nothing])]));
                new.extend(late);
            } else {
                new.extend(insts);
            }
            rest = after;
        }
        function[block].insts = new;
    }
}

/// The first instructions of a block's rest, whose loads from global memory can all come first.
#[derive(Default)]
struct Batch {
    length: usize,
    loads: FxHashSet<Value>,
    /// Something that they load is stored to shared memory.
    is_stored: bool,
}

impl Batch {
    fn find(function: &Function, insts: &[Value]) -> Self {
        let (mut batch, mut words) = (Self::default(), 0);
        // The values that wait for a load of the batch, or for shared memory.
        let mut waiting = FxHashSet::default();
        for &value in insts {
            let (inst, args) = (&function[value], function.args(value));
            let space = args.first().and_then(|&pointer| function[pointer].ty.space());
            let waits = args.iter().any(|arg| waiting.contains(arg));
            match (inst.op, space) {
                (Op::Load(access), Some(Space::Global)) if access.is_plain() => {
                    words += inst.ty.bytes().div_ceil(4);
                    if batch.length > 0 && (waits || words > MOST_WORDS) {
                        break;
                    }
                    batch.loads.insert(value);
                    waiting.insert(value);
                }
                (Op::Store(access), Some(Space::Shared)) if access.is_plain() => {
                    batch.is_stored |= waits;
                }
                (Op::Load(access), Some(Space::Constant)) if access.is_plain() && !waits => {}
                (op, _) if op.has_effect() || matches!(op, Op::Matrix(_)) => {
                    batch.length += 1;
                    break;
                }
                (op, _) => waiting.extend((waits || !op.is_pure()).then_some(value)),
            }
            batch.length += 1;
        }
        batch
    }
}

/// The instructions that `needed` depend on, with themselves, and the others.
fn split(
    function: &Function,
    insts: &[Value],
    mut needed: FxHashSet<Value>,
) -> (Vec<Value>, Vec<Value>) {
    for &value in insts.iter().rev() {
        if needed.contains(&value) {
            needed.extend(function.args(value));
        }
    }
    insts.iter().partition(|value| needed.contains(value))
}
