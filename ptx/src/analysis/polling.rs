//! Finds the loops that may be waiting for another thread.
//!
//! A *poll* is a read that may see another thread's write without a barrier between them: an atomic
//! or volatile one, or any that shares a loop with a fence. A loop may be waiting if it has a poll,
//! and the round in which it ends depends on one. Nothing is guessed about what the loop means.

use index_vec::IndexVec;

use super::bits::Bits;
use super::divergence::Problem;
use super::{Divergence, LoopId, Loops};
use crate::ir::{
    Atomic, Binary, BlockId, Cast, Cfg, Comparison, Effect, FuncId, Function, Intrinsic, Op, Space,
    TerminatorKind, Value,
};

#[derive(Default)]
pub struct Polling {
    pub is_waiting: IndexVec<LoopId, bool>,
    /// Polls may decide the function's result, or what it stores.
    pub escapes: bool,
}

/// For each function, whether calling it counts as a poll.
type Callees<'a> = &'a IndexVec<FuncId, bool>;

fn is_poll(op: Op, callees: Callees) -> bool {
    match op {
        Op::Load(access) => !access.is_plain(),
        Op::Atomic(..) => true,
        Op::Call(callee) => callees[callee],
        Op::Intrinsic(intrinsic) => intrinsic.effect() == Effect::Image,
        _ => false,
    }
}

/// Whether it makes the loads around it read memory afresh.
fn is_fence(op: Op) -> bool {
    match op {
        Op::Fence(..) | Op::Intrinsic(Intrinsic::Sleep) => true,
        Op::Atomic(_, access) => access.ordering.acquires(),
        _ => false,
    }
}

/// A quick test. If it fails, the function has no poll.
pub fn may_poll(function: &Function, callees: Callees) -> bool {
    function.placed().map(|value| function[value].op).any(|op| is_poll(op, callees) || is_fence(op))
}

/// A set of the kinds of memory that a pointer may be into.
fn memories(function: &Function, pointer: Value) -> u8 {
    match function[pointer].ty.space() {
        Some(Space::Global) => 1,
        Some(Space::Shared) => 2,
        Some(Space::Private) => 4,
        Some(Space::Generic) => ANY_MEMORY,
        Some(Space::Constant) | None => 0,
    }
}

const ANY_MEMORY: u8 = 7;

impl Polling {
    /// Two runs of a thread differ where polls make them, so this is a question of [`Divergence`].
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops, callees: Callees) -> Self {
        let has = |block: BlockId, test: &dyn Fn(Op) -> bool| {
            function[block].insts.iter().any(|&value| test(function[value].op))
        };
        let is_fenced = loops.any_block(|block| has(block, &is_fence));
        // The memories in which a thread may have kept what it polled.
        let mut tainted = 0;
        let divergence = loop {
            let depends = |value: Value, block| match function[value].op {
                op if is_poll(op, callees) => true,
                Op::Load(access) if !access.invariant => {
                    let memories = memories(function, function.args(value)[0]);
                    memories & tainted != 0 || loops.around(block).any(|id| is_fenced[id])
                }
                Op::Call(_) => tainted != 0,
                _ => false,
            };
            let divergence = Divergence::new(&Problem {
                function,
                loops,
                is_wanted: &|value| {
                    matches!(function[value].op, Op::Store(_) | Op::Atomic(..) | Op::Call(_))
                },
                is_end: &|_| false,
                source: &|value, block, _| depends(value, block).then_some(Bits::VARYING),
            });
            let stored = tainted | tainted_memories(function, cfg, loops, &divergence, callees);
            if std::mem::replace(&mut tainted, stored) == stored {
                break divergence;
            }
        };

        let polls = loops.any_block(|block| has(block, &|op| is_poll(op, callees) || is_fence(op)));
        let is_waiting = |id: LoopId| {
            let leaves = |&block: &BlockId| {
                function[block].terminator.targets().any(|to| !loops.contains(id, to))
            };
            polls[id]
                && (divergence.is_divergent_loop(id) || !loops.blocks(id).iter().any(leaves))
                && !Retry { function, cfg, loops, id }.is_proven()
        };
        let has_result = |&block: &BlockId| {
            let terminator = &function[block].terminator;
            terminator.kind == TerminatorKind::Return && divergence.diverges(block)
        };
        Self {
            is_waiting: loops.all.indices().map(is_waiting).collect(),
            escapes: tainted != 0 || loops.order.iter().any(has_result),
        }
    }
}

fn tainted_memories(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    divergence: &Divergence,
    callees: Callees,
) -> u8 {
    let is_retry = |id| Retry { function, cfg, loops, id }.is_proven();
    let mut tainted = 0;
    for &block in &loops.order {
        for &value in &function[block].insts {
            let depends = || divergence.varies(value) || divergence.is_conditional(block);
            tainted |= match function[value].op {
                Op::Store(_) if depends() => memories(function, function.args(value)[0]),
                // What an atomic writes depends on a poll only through its operands or its condition.
                // Other threads' part in it is seen only by another poll, and a retry is one atomic.
                Op::Atomic(..)
                    if (divergence.is_conditional(block)
                        || function.args(value).iter().any(|&arg| divergence.varies(arg)))
                        && !loops.around(block).next().is_some_and(is_retry) =>
                {
                    memories(function, function.args(value)[0])
                }
                Op::Call(callee) if callees[callee] || depends() => ANY_MEMORY,
                _ => 0,
            };
        }
    }
    tainted
}

/// A loop that goes round only when a compare-and-swap fails, and then expects what that one found.
/// It ends as soon as no other thread writes, so it waits for none.
struct Retry<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    id: LoopId,
}

/// How far conditions and addresses are followed.
const DEPTH: u32 = 8;

impl Retry<'_> {
    fn is_proven(&self) -> bool {
        let (header, mut block) = (self.loops.all[self.id].header, self.loops.latch(self.id));
        while let (&[(from, edge)], true) = (self.cfg.incoming(block), block != header) {
            let terminator = &self.function[from].terminator;
            if let (TerminatorKind::Branch, Some(condition)) =
                (&terminator.kind, terminator.operand)
                && self.implies_failure(condition, edge == 0, DEPTH)
            {
                return true;
            }
            block = from;
        }
        false
    }

    /// Whether `condition` can be `truth` only if such a compare-and-swap has failed.
    fn implies_failure(&self, condition: Value, truth: bool, depth: u32) -> bool {
        let follow = |value, truth| depth > 0 && self.implies_failure(value, truth, depth - 1);
        match (self.function[condition].op, self.function.args(condition), truth) {
            (Op::Compare(Comparison::Ne), &[a, b], true)
            | (Op::Compare(Comparison::Eq), &[a, b], false) => {
                self.is_retried(a, b) || self.is_retried(b, a)
            }
            (Op::Binary(Binary::And), &[a, b], true) | (Op::Binary(Binary::Or), &[a, b], false) => {
                follow(a, truth) || follow(b, truth)
            }
            (Op::Binary(Binary::Xor), &[a, b], _) if self.function.constant(b) == Some(1) => {
                follow(a, !truth)
            }
            _ => false,
        }
    }

    fn is_retried(&self, found: Value, expected: Value) -> bool {
        let function = self.function;
        let [found, expected] = [found, expected].map(|value| function.without_bitcasts(value));
        let (Op::Atomic(Atomic::CompareSwap, _), &[address, compared, _]) =
            (function[found].op, function.args(found))
        else {
            return false;
        };
        let parameters = &function[self.loops.all[self.id].header].parameters;
        let passed = &function[self.loops.latch(self.id)].terminator.edges[0].args;
        let is_carried = |(&parameter, &next): (&Value, &Value)| {
            parameter == expected && function.without_bitcasts(next) == found
        };
        function.without_bitcasts(compared) == expected
            && parameters.iter().zip(passed).any(is_carried)
            && self.is_invariant(address, DEPTH)
    }

    fn is_invariant(&self, value: Value, depth: u32) -> bool {
        let function = self.function;
        let mut inside = self.loops.blocks(self.id).iter().flat_map(|&it| function[it].values());
        let is_arithmetic = matches!(
            function[value].op,
            Op::Binary(_)
                | Op::Offset
                | Op::Cast(Cast::ToPointer | Cast::ToAddress | Cast::ToSpace)
        );
        !inside.any(|other| other == value)
            || is_arithmetic
                && depth > 0
                && function.args(value).iter().all(|&arg| self.is_invariant(arg, depth - 1))
    }
}
