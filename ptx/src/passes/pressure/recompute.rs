//! Computes addresses again where they are used, so that they do not wait in registers.
//!
//! nvcc and LLVM both move arithmetic on the thread's position as far out of loops as it can go. Past a
//! loop whose accumulators fill the registers, it is then spilled. So such a function is cut into
//! regions: before each of those loops, after it, and the loop itself if it is long. Each region works
//! from a copy of the position that LLVM can neither move nor see through.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::{CROWDED, count_wmmas};
use crate::analysis::{Flow, Loops};
use crate::ir::lanes::{ALL_LANES, WARP_SIZE};
use crate::ir::{Binary, BlockId, Cfg, ENTRY, Function, Intrinsic, Op, Ty, Value};
use crate::passes::dead_code;

/// A loop with this many WMMAs can afford to compute its own addresses in each round.
const LONG: usize = 96;
/// A value that takes more instructions than this is kept.
const MOST_COST: u32 = 24;

pub fn addresses(function: &mut Function, threads: u32) {
    let cfg = Cfg::new(function);
    if let Some(loops) = Loops::new(function, &cfg) {
        let (regions, costs) = (regions(function, &cfg, &loops), costs(function, &cfg));
        Copier { function, costs, threads, positions: FxHashMap::default() }.run(&cfg, &regions);
        dead_code::remove(function);
    }
}

/// The block that starts each block's region, and dominates it.
fn regions(function: &Function, cfg: &Cfg, loops: &Loops) -> IndexVec<BlockId, BlockId> {
    let mut products = loops.all.iter().map(|_| 0).collect::<IndexVec<_, _>>();
    for &block in &cfg.order {
        let count = count_wmmas(function, function[block].insts.iter().copied());
        loops.around(block).for_each(|id| products[id] += count);
    }
    let mut is_outer = loops.all.iter().map(|_| false).collect::<IndexVec<_, _>>();
    for (id, inner) in loops.all.iter_enumerated() {
        inner.parent.into_iter().for_each(|parent| is_outer[parent] |= products[id] >= CROWDED);
    }
    let mut starts = function.per_block(ENTRY);
    for &block in &cfg.order[1..] {
        let headed = loops.headed_by(block);
        let entering = || {
            cfg.predecessors(block)
                .filter(|&from| headed.is_none_or(|id| !loops.contains(id, from)))
        };
        let above = starts[cfg.dominator(block)];
        let is_start = headed.is_some_and(|id| is_outer[id] || products[id] >= LONG)
            || entering().any(|from| {
                starts[from] != above || loops.left(from, block).any(|id| products[id] >= CROWDED)
            });
        starts[block] = if is_start { block } else { above };
    }
    starts
}

/// The bits that a coordinate of the thread can have, if `value` is one.
fn position_bits(function: &Function, value: Value, threads: u32) -> Option<u32> {
    use Intrinsic::{LanesBelow, ThreadX, ThreadY, ThreadZ};
    let constant = |index: usize| function.constant(function.args(value)[index]);
    match function[value].op {
        Op::Intrinsic(ThreadX | ThreadY | ThreadZ) => Some(threads.next_power_of_two() - 1),
        Op::Intrinsic(LanesBelow)
            if (constant(0), constant(1)) == (Some(ALL_LANES.into()), Some(0)) =>
        {
            Some(WARP_SIZE - 1)
        }
        _ => None,
    }
}

/// The instructions that each value takes, if it follows from the thread's position and from values
/// that do not. Those are likely to be in scalar registers.
fn costs(function: &Function, cfg: &Cfg) -> IndexVec<Value, Option<u32>> {
    let is_position = |value| position_bits(function, value, 1).is_some();
    let (flow, mut varies) = (Flow::new(function), function.per_value(false));
    flow.settle(function, &cfg.order, |value| {
        let now = is_position(value) || flow.inputs(function, value).iter().any(|&it| varies[it]);
        std::mem::replace(&mut varies[value], now) != now
    });
    let mut costs = function.per_value(None);
    for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
        use Op::{Binary, Cast, Compare, Offset, Select};
        costs[value] = match function[value].op {
            _ if is_position(value) => Some(0),
            Binary(_) | Cast(_) | Compare(_) | Offset | Select if varies[value] => {
                let args = function.args(value).iter().filter(|&&arg| varies[arg]);
                let below: Option<u32> = args.map(|&arg| costs[arg]).sum();
                below.map(|cost| cost + 1).filter(|&cost| cost <= MOST_COST)
            }
            _ => None,
        };
    }
    costs
}

struct Copier<'f> {
    function: &'f mut Function,
    costs: IndexVec<Value, Option<u32>>,
    threads: u32,
    /// Each region's copy of each coordinate.
    positions: FxHashMap<(BlockId, Op), Value>,
}

/// A block that is being built anew.
struct Rebuilt {
    region: BlockId,
    insts: Vec<Value>,
    copies: FxHashMap<Value, Value>,
}

impl Copier<'_> {
    fn run(mut self, cfg: &Cfg, regions: &IndexVec<BlockId, BlockId>) {
        let mut heads = self.function.per_block(Vec::new());
        for &block in cfg.order.iter().filter(|&&block| regions[block] != ENTRY) {
            let mut new =
                Rebuilt { region: regions[block], insts: Vec::new(), copies: FxHashMap::default() };
            for value in std::mem::take(&mut self.function[block].insts) {
                // A cheap value stays as it is, since its users take copies.
                let is_cheap = self.costs[value].is_some();
                for index in 0..if is_cheap { 0 } else { self.function.args(value).len() } {
                    let copy = self.copy(self.function.args(value)[index], &mut new, &mut heads);
                    self.function.args_mut(value)[index] = copy;
                }
                new.insts.push(value);
            }
            let mut terminator = std::mem::take(&mut self.function[block].terminator);
            terminator.uses_mut().for_each(|used| *used = self.copy(*used, &mut new, &mut heads));
            (self.function[block].insts, self.function[block].terminator) = (new.insts, terminator);
        }
        for (block, head) in self.function.blocks.iter_mut().zip(heads) {
            block.insts.splice(..0, head);
        }
    }

    /// `value` from the region's own position, if it is cheap.
    fn copy(
        &mut self,
        value: Value,
        block: &mut Rebuilt,
        heads: &mut IndexVec<BlockId, Vec<Value>>,
    ) -> Value {
        if self.costs.get(value).is_none_or(Option::is_none) {
            return value;
        }
        let (inst, function) = (self.function[value], &mut *self.function);
        if let Some(bits) = position_bits(function, value, self.threads) {
            return *self.positions.entry((block.region, inst.op)).or_insert_with(|| {
                let original = function.make(inst.op, inst.ty, function.args(value).to_vec());
                let hidden = function.make(Op::Opaque, Ty::I32, [original]);
                let mask = function.make(Op::Constant(bits.into()), Ty::I32, []);
                let bounded = function.make(Op::Binary(Binary::And), Ty::I32, [hidden, mask]);
                heads[block.region].extend([original, hidden, bounded]);
                bounded
            });
        }
        if let Some(&known) = block.copies.get(&value) {
            return known;
        }
        let mut args = function.args(value).to_vec();
        args.iter_mut().for_each(|arg| *arg = self.copy(*arg, block, heads));
        let copy = self.function.make(inst.op, inst.ty, args);
        let made = &mut self.function.insts[copy];
        (made.flags, made.at) = (inst.flags, inst.at);
        block.insts.push(copy);
        block.copies.insert(value, copy);
        copy
    }
}
