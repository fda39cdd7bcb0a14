//! Follows what may differ between lanes, through data and through control.
//!
//! The caller says where differences come from. A value that depends on one differs too, and so
//! does a branch on it. A *divergent* branch makes more differ:
//!
//! - the parameters of each *join*, a block that its sides reach along separate paths;
//! - a loop that lanes can leave in different rounds, and so all its values as seen from outside.
//!
//! This is the method of Rosemann, Moll and Hack, "An Abstract Interpretation for SPMD Divergence on
//! Reducible Control Flow Graphs" (2021). Each loop must have a latch of its own.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};

use super::bits::{self, Bits, Input};
use super::{Budget, Exhausted, Flow, LoopId, Loops};
use crate::ir::{BlockId, Function, Op, Value};

/// After this many sweeps, a parameter that still changes is taken to be unknown.
const PRECISE_SWEEPS: usize = 4;
/// After this many, everything is.
const MOST_SWEEPS: usize = 32;

pub struct Divergence {
    values: IndexVec<Value, Bits>,
    homes: IndexVec<Value, Option<BlockId>>,
    blocks: IndexVec<BlockId, BlockFacts>,
    loops: IndexVec<LoopId, LoopFacts>,
}

#[derive(Clone, Copy, Default)]
struct BlockFacts {
    diverges: bool,
    is_join: bool,
    is_conditional: bool,
}

#[derive(Clone, Default)]
struct LoopFacts {
    early_exits: Vec<BlockId>,
    loses_lanes: bool,
}

/// What is known of the argument at each position.
pub type Inputs<'a> = &'a dyn Fn(usize) -> Input;

/// What to analyse.
pub struct Problem<'a> {
    pub function: &'a Function,
    pub loops: &'a Loops,
    /// Only the branches, the values that this picks, and what they depend on are analysed.
    pub is_wanted: &'a dyn Fn(Value) -> bool,
    /// Lanes that branch to such a block no longer count.
    pub is_end: &'a dyn Fn(BlockId) -> bool,
    /// What is known of a value in a block, if more than its arguments decide that.
    pub source: &'a dyn Fn(Value, BlockId, Inputs) -> Option<Bits>,
}

impl Divergence {
    pub fn new(problem: &Problem) -> Self {
        let Problem { function, loops, .. } = *problem;
        let mut solver = Solver {
            problem,
            flow: Flow::new(function),
            budget: Budget::for_blocks(function.blocks.len()),
            found: Self {
                values: function.per_value(Bits::default()),
                homes: function.per_value(None),
                blocks: function.per_block(BlockFacts::default()),
                loops: index_vec![LoopFacts::default(); loops.all.len()],
            },
        };
        if solver.solve().is_err() {
            solver.assume_the_worst();
        }
        solver.found
    }

    pub fn varies(&self, value: Value) -> bool {
        self.values[value].varies()
    }

    /// Like [`Self::varies`], for a use in `block`. Lanes may have left a loop with different values.
    pub fn varies_in(
        &self,
        function: &Function,
        loops: &Loops,
        value: Value,
        block: BlockId,
    ) -> bool {
        self.bits_in(function, loops, value, block).varies()
    }

    fn bits_in(&self, function: &Function, loops: &Loops, value: Value, block: BlockId) -> Bits {
        let is_stale = |home| loops.left(home, block).any(|id| self.is_divergent_loop(id));
        match self.homes[value] {
            None => function
                .constant(value)
                .map_or(Bits::UNIFORM, Bits::uniform)
                .of_type(function[value].ty),
            Some(home) if is_stale(home) => self.values[value].scattered(),
            Some(_) => self.values[value],
        }
    }

    /// Whether lanes may take different edges out of the block.
    pub fn diverges(&self, block: BlockId) -> bool {
        self.blocks[block].diverges
    }

    /// Whether the block is between a divergent branch and the join of all its sides.
    pub fn is_conditional(&self, block: BlockId) -> bool {
        self.blocks[block].is_conditional
    }

    /// Where some lanes may go while others go round the loop again.
    pub fn early_exits(&self, id: LoopId) -> &[BlockId] {
        &self.loops[id].early_exits
    }

    pub fn is_divergent_loop(&self, id: LoopId) -> bool {
        !self.early_exits(id).is_empty()
    }

    /// Like [`Self::is_divergent_loop`], but lanes that leave for an end count too.
    pub fn loses_lanes(&self, id: LoopId) -> bool {
        self.is_divergent_loop(id) || self.loops[id].loses_lanes
    }
}

struct Solver<'a> {
    problem: &'a Problem<'a>,
    flow: Flow,
    budget: Budget,
    found: Divergence,
}

/// The blocks that the sides of a branch have got to, by position. Each is labelled with the side's
/// first block, or with the latest join.
type Frontier = BTreeMap<usize, BlockId>;

impl Solver<'_> {
    fn solve(&mut self) -> Result<(), Exhausted> {
        let Problem { function, loops, .. } = *self.problem;
        for &block in &loops.order {
            function[block].values().for_each(|value| self.found.homes[value] = Some(block));
        }
        let is_needed = self.slice();
        for sweep in 0..MOST_SWEEPS {
            let mut changed = false;
            for &block in &loops.order {
                for value in function[block].values().filter(|&value| is_needed[value]) {
                    changed |= self.update(value, block, sweep >= PRECISE_SWEEPS);
                }
                let terminator = &function[block].terminator;
                let varies = |condition| self.input(condition, block).bits.varies();
                if !self.found.diverges(block) && terminator.operand.is_some_and(varies) {
                    self.diverge(block)?;
                    changed = true;
                }
            }
            if !changed {
                return Ok(());
            }
        }
        Err(Exhausted)
    }

    fn slice(&self) -> IndexVec<Value, bool> {
        let Problem { function, is_wanted, .. } = *self.problem;
        let conditions = function.blocks.iter().filter_map(|block| block.terminator.operand);
        self.flow.sources(function, function.placed().filter(|&it| is_wanted(it)).chain(conditions))
    }

    fn assume_the_worst(&mut self) {
        let Problem { function, loops, .. } = *self.problem;
        self.found.values.raw.fill(Bits::VARYING);
        for &block in &loops.order {
            let terminator = &function[block].terminator;
            let diverges = terminator.operand.is_some();
            self.found.blocks[block] = BlockFacts { diverges, is_join: true, is_conditional: true };
            for to in terminator.targets() {
                loops.left(block, to).for_each(|id| self.found.loops[id].early_exits.push(to));
            }
        }
    }

    fn input(&self, value: Value, block: BlockId) -> Input {
        let Problem { function, loops, .. } = *self.problem;
        let bits = self.found.bits_in(function, loops, value, block);
        Input { bits, ty: function[value].ty, constant: function.constant(value) }
    }

    fn update(&mut self, value: Value, block: BlockId, widens: bool) -> bool {
        let Problem { function, source, .. } = *self.problem;
        let (inst, inputs) = (&function[value], self.flow.inputs(function, value));
        let input = |index: usize| self.input(inputs[index], block);
        let all =
            || (0..inputs.len()).map(input).fold(Bits::default(), |all, it| all.join(it.bits));
        let old = self.found.values[value];
        let new = if inst.op != Op::Parameter {
            source(value, block, &input)
                .or_else(|| bits::transfer(inst.op, input))
                .unwrap_or_else(|| Bits::unknown(all().varies()))
        } else if self.found.blocks[block].is_join && inputs.iter().any(|&it| it != inputs[0]) {
            all().scattered()
        } else if widens && old.join(all()) != old {
            Bits::unknown(all().varies())
        } else {
            all()
        };
        self.found.values[value] = old.join(new.of_type(inst.ty));
        self.found.values[value] != old
    }

    /// Follows the sides of a newly divergent branch until they have joined.
    fn diverge(&mut self, branch: BlockId) -> Result<(), Exhausted> {
        let Problem { function, loops, .. } = *self.problem;
        self.found.blocks[branch].diverges = true;
        let mut frontier = Frontier::new();
        for to in function[branch].terminator.targets() {
            self.reach(&mut frontier, branch, to, to);
        }
        let mut scope = loops.around(branch).next();
        while let Some((position, label)) = frontier.pop_first() {
            if frontier.values().all(|&other| other == label) {
                break;
            }
            let block = loops.order[position];
            let terminator = &function[block].terminator;
            self.budget.spend(1 + terminator.edges.len())?;
            self.found.blocks[block].is_conditional = true;
            match scope {
                Some(id) if block == loops.latch(id) => {
                    if !self.leave_early(id, &mut frontier)? {
                        break;
                    }
                    scope = loops.all[id].parent;
                }
                _ => {
                    let forward = terminator.targets().filter(|&to| loops.position(to) > position);
                    forward.for_each(|to| self.reach(&mut frontier, block, to, label));
                }
            }
        }
        Ok(())
    }

    fn reach(&mut self, frontier: &mut Frontier, from: BlockId, to: BlockId, label: BlockId) {
        let Problem { loops, is_end, .. } = *self.problem;
        if is_end(to) {
            return loops.left(from, to).for_each(|id| self.found.loops[id].loses_lanes = true);
        }
        let known = frontier.entry(loops.position(to)).or_insert(label);
        if *known != label {
            *known = to;
            self.found.blocks[to].is_join = true;
        }
    }

    /// Some lanes go round the loop, and those of `frontier` have left it. So any of its exits may be
    /// taken apart from any other. Returns false if that was known.
    fn leave_early(&mut self, id: LoopId, frontier: &mut Frontier) -> Result<bool, Exhausted> {
        let Problem { function, loops, .. } = *self.problem;
        let is_new = !self.found.is_divergent_loop(id);
        self.budget.spend(frontier.len() + if is_new { loops.blocks(id).len() } else { 0 })?;
        let exits = std::mem::take(frontier).into_keys().map(|position| loops.order[position]);
        self.found.loops[id].early_exits.extend(exits);
        if is_new {
            for &block in loops.blocks(id) {
                for to in function[block].terminator.targets().filter(|&to| !loops.contains(id, to))
                {
                    self.found.blocks[to].is_join = true;
                    self.reach(frontier, block, to, to);
                }
            }
        }
        Ok(is_new)
    }
}
