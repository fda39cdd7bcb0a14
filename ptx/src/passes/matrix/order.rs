//! Reorders MMAs so that fewer registers are live.
//!
//! Programs load all of one operand, and then stream the other past it. That suits PTX's layout, but
//! wide operands and their scales take several times the registers, and LLVM would sooner spill them
//! than change the order this much.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::ir::{Function, Matrix, Op, Space, Value};

/// An order stays if it needs no more registers than this. The others are for what lives on past it.
const ENOUGH: i32 = 128;
/// How many of the MMAs that could come next are tried.
const CHOICES: usize = 32;
/// A longer run keeps its order, so that the time stays linear.
const MOST_INSTRUCTIONS: usize = 1 << 15;

pub fn mmas(function: &mut Function) {
    let mut uses = function.per_value(0u32);
    let args = function.placed().flat_map(|value| function.args(value)).copied();
    let terminators = function.blocks.iter().flat_map(|block| block.terminator.uses());
    args.chain(terminators).for_each(|value| uses[value] += 1);
    for block in function.block_ids() {
        let mut insts = std::mem::take(&mut function[block].insts);
        for insts in insts.split_mut(|&value| function[value].op.has_effect()) {
            if insts.len() <= MOST_INSTRUCTIONS && insts.iter().any(|&it| is_mma(function, it)) {
                let order = Run::new(function, insts, &uses).better_order();
                order.into_iter().for_each(|order| insts.copy_from_slice(&order));
            }
        }
        function[block].insts = insts;
    }
}

fn is_mma(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Matrix(Matrix::WideMma(_)))
}

/// An instruction of the run, or a value from before it. Each is known by its position.
#[derive(Default)]
struct Node {
    args: Vec<usize>,
    registers: i32,
    /// It is used after the run.
    lives_on: bool,
}

/// An MMA, and the instructions for which it is the last that they wait for.
#[derive(Default)]
struct Bundle {
    members: Vec<usize>,
    waits_for: Vec<usize>,
    /// The loads from global memory just before it. They are slow, so they keep their places.
    prefetches: Vec<usize>,
}

/// Instructions without side effects, which may be in any order that their arguments allow.
struct Run<'a> {
    insts: &'a [Value],
    nodes: Vec<Node>,
    bundles: Vec<Bundle>,
}

/// The start of an order.
struct Schedule<'a> {
    nodes: &'a [Node],
    order: Vec<usize>,
    is_placed: Vec<bool>,
    uses_left: Vec<u32>,
    live: i32,
}

impl<'a> Run<'a> {
    fn new(function: &Function, insts: &'a [Value], uses: &IndexVec<Value, u32>) -> Self {
        let mut values = insts.to_vec();
        let mut positions = FxHashMap::from_iter(insts.iter().copied().zip(0..));
        let mut nodes = Vec::from_iter(insts.iter().map(|&value| {
            let args = function.args(value).iter().filter(|&&arg| !function[arg].op.is_global());
            let position = |&arg: &Value| {
                *positions.entry(arg).or_insert_with(|| {
                    values.push(arg);
                    values.len() - 1
                })
            };
            Node { args: args.map(position).collect(), ..Node::default() }
        }));
        nodes.resize_with(values.len(), Node::default);
        let inside = count_uses(&nodes);
        for ((node, &value), inside) in nodes.iter_mut().zip(&values).zip(inside) {
            node.registers = function[value].ty.total_bits().div_ceil(32) as i32;
            node.lives_on = uses[value] > inside;
        }

        let (mut bundles, mut prefetches) = (Vec::<Bundle>::new(), Vec::new());
        let mut owners: Vec<Option<usize>> = vec![None; nodes.len()];
        for (position, &value) in insts.iter().enumerate() {
            let awaited =
                Vec::from_iter(nodes[position].args.iter().filter_map(|&arg| owners[arg]));
            owners[position] = awaited.iter().copied().max();
            if is_mma(function, value) {
                // A chain along k is one bundle, since no part of it frees anything.
                let addend = function.args(value)[function.args(value).len() - 1];
                let continues = is_mma(function, addend) && uses[addend] == 1;
                let chain = continues.then(|| owners[positions[&addend]]).flatten();
                let mut bundle =
                    chain.map(|it| std::mem::take(&mut bundles[it])).unwrap_or_default();
                bundle.prefetches.append(&mut prefetches);
                owners[position] = Some(bundles.len());
                bundles.push(bundle);
            }
            if let Some(owner) = owners[position] {
                bundles[owner].members.push(position);
                bundles[owner].waits_for.extend(awaited.into_iter().filter(|&it| it != owner));
            } else if !function[value].op.is_pure()
                && function[function.args(value)[0]].ty.space() != Some(Space::Shared)
            {
                prefetches.push(position);
            }
        }
        // A product that only adds to a sum in progress is worked out when that needs it.
        for index in 0..bundles.len() {
            let mut awaited = std::mem::take(&mut bundles[index].waits_for);
            awaited.sort_unstable();
            awaited.dedup();
            awaited.retain(|&it| !bundles[it].members.is_empty());
            let is_start = |&it: &usize| bundles[it].waits_for.is_empty();
            if let [_, .., last] = awaited[..]
                && is_start(&last)
            {
                bundles[last].members.clear();
                awaited.pop();
            }
            bundles[index].waits_for = awaited;
        }
        Self { insts, nodes, bundles }
    }

    fn schedule(&self) -> Schedule<'_> {
        let is_placed = Vec::from_iter((0..self.nodes.len()).map(|it| it >= self.insts.len()));
        let live = self.nodes[self.insts.len()..].iter().map(|node| node.registers).sum();
        Schedule {
            nodes: &self.nodes,
            order: Vec::new(),
            is_placed,
            uses_left: count_uses(&self.nodes),
            live,
        }
    }

    /// The most registers that are live at once in this order.
    fn peak(&self, order: impl IntoIterator<Item = usize>) -> i32 {
        let mut schedule = self.schedule();
        let live_after = |node| {
            schedule.place(&[node]);
            schedule.live
        };
        order.into_iter().map(live_after).max().unwrap_or(0)
    }

    fn better_order(&self) -> Option<Vec<Value>> {
        let all = Vec::from_iter(0..self.insts.len());
        let before = Some(self.peak(all.iter().copied())).filter(|&peak| peak > ENOUGH)?;
        let (mut schedule, mut is_done) = (self.schedule(), vec![false; self.bundles.len()]);
        for in_its_place in &self.bundles {
            schedule.place(&in_its_place.prefetches);
            let is_ready = |&it: &usize| {
                !is_done[it] && self.bundles[it].waits_for.iter().all(|&it| is_done[it])
            };
            let ready = (0..self.bundles.len()).filter(is_ready).take(CHOICES);
            let best = ready.min_by_key(|&it| schedule.live_after(&self.bundles[it].members))?;
            schedule.place(&self.bundles[best].members);
            is_done[best] = true;
        }
        schedule.place(&all);
        let order = schedule.order;
        (self.peak(order.iter().copied()) < before * 7 / 8)
            .then(|| order.into_iter().map(|position| self.insts[position]).collect())
    }
}

fn count_uses(nodes: &[Node]) -> Vec<u32> {
    let mut uses = vec![0; nodes.len()];
    nodes.iter().flat_map(|node| &node.args).for_each(|&arg| uses[arg] += 1);
    uses
}

impl Schedule<'_> {
    /// Adds `wanted` and whatever they still need, in the order that these had.
    fn place(&mut self, wanted: &[usize]) {
        let (start, mut pending) = (self.order.len(), wanted.to_vec());
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut self.is_placed[next], true) {
                self.order.push(next);
                self.live += self.nodes[next].registers;
                for &arg in &self.nodes[next].args {
                    self.uses_left[arg] -= 1;
                    if self.uses_left[arg] == 0 && !self.nodes[arg].lives_on {
                        self.live -= self.nodes[arg].registers;
                    }
                    pending.push(arg);
                }
            }
        }
        self.order[start..].sort_unstable();
    }

    /// How many registers would be live after `wanted`.
    fn live_after(&mut self, wanted: &[usize]) -> i32 {
        let (length, before) = (self.order.len(), self.live);
        self.place(wanted);
        for node in self.order.drain(length..) {
            self.is_placed[node] = false;
            self.nodes[node].args.iter().for_each(|&arg| self.uses_left[arg] += 1);
        }
        std::mem::replace(&mut self.live, before)
    }
}
