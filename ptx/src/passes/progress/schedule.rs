//! Turns each region into one loop whose every round gives each lane a turn.
//!
//! A lane's *state* says where it goes on. It ends its turn where a spin loop would go round
//! again, before a meeting, and on leaving the region. A meeting is held in the first round in
//! which all its members are at one of the same kind. The loop ends when every lane has left.
//!
//! ```text
//! enter -> dispatch -> (blocks of the region) -> latch -> leave
//!             ^------------------------------------'
//! ```
//!
//! The state is opaque to LLVM, which would otherwise thread the jumps and undo all this.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::Regions;
use crate::ir::lanes;
use crate::ir::{BlockId, Builder, Cfg, Function, Intrinsic, Op, Ty, Val, Value, Var};
use crate::passes::ssa;

/// Set in the state of a lane that has left the region.
const LEFT: u32 = 1 << 31;

/// One place that holds all the meetings of a kind in a region.
struct MeetingPoint {
    op: Op,
    arguments: Vec<Var>,
    result: Ty,
    outcome: Option<Var>,
    /// Where lanes wait for their members.
    gate: BlockId,
    /// Where they come from, and go on.
    sites: Vec<BlockId>,
}

struct Scheduler {
    enter: BlockId,
    latch: BlockId,
    state: Var,
    /// Which site a lane at a meeting point came from.
    site: Var,
    /// The blocks of the region where a turn can start, and those outside it that lanes leave for.
    starts: Vec<BlockId>,
    exits: Vec<BlockId>,
    points: Vec<MeetingPoint>,
}

pub fn regions(function: &mut Function, cfg: &Cfg, regions: &Regions) {
    let region_of = number_regions(function, cfg, &regions.inside);
    let meets = |block: &BlockId| {
        let first = *function[*block].insts.first()?;
        matches!(function[first].op, Op::Warp(_) | Op::Intrinsic(Intrinsic::Barrier))
            .then_some((*block, first))
    };
    let meetings: Vec<_> =
        cfg.order.iter().filter(|&&block| regions.inside[block]).filter_map(meets).collect();
    ssa::demote_values(function);

    let mut schedulers: Vec<Scheduler> = Vec::new();
    let count = region_of.iter().flatten().max().map_or(0, |last| last + 1);
    schedulers.resize_with(count, || Scheduler::new(function));
    let mut detours = Vec::new();
    for &from in &cfg.order {
        let mut made = FxHashMap::default();
        for index in 0..function[from].terminator.edges.len() {
            let to = function[from].terminator.edges[index].to;
            let (source, target) = (region_of[from], region_of[to]);
            let (region, state, enters) = match (source, target) {
                (None, Some(region)) => (region, to.raw(), true),
                (Some(region), None) => (region, to.raw() | LEFT, false),
                (Some(region), Some(_)) if regions.spins[to] && cfg.is_back_edge(from, to) => {
                    (region, to.raw(), false)
                }
                _ => continue,
            };
            function[from].terminator.edges[index].to = *made.entry(to).or_insert_with(|| {
                let scheduler = &mut schedulers[region];
                if target.is_some() { &mut scheduler.starts } else { &mut scheduler.exits }
                    .push(to);
                detours.push_mut((function.add_block(), region, state, enters)).0
            });
        }
    }
    let mut sites = Vec::new();
    for (block, meeting) in meetings {
        let position =
            function[block].insts.iter().position(|&value| value == meeting).unwrap_or(0);
        let rest = function.split_block(block, position);
        sites.extend(region_of[block].map(|region| (region, block, rest, meeting)));
    }
    // What a block read before its meeting is now used after it.
    ssa::demote_values(function);
    let departures: Vec<_> = sites
        .into_iter()
        .map(|(region, block, rest, meeting)| {
            (region, schedulers[region].adopt(function, block, rest, meeting))
        })
        .collect();

    let b = Builder::new(std::mem::take(function));
    for (block, region, state, enters) in detours {
        let scheduler = &schedulers[region];
        b.switch_to(block);
        b.set(scheduler.state, b.word(state));
        b.jump(if enters { scheduler.enter } else { scheduler.latch });
    }
    for (region, (block, site, gate)) in departures {
        let scheduler = &schedulers[region];
        b.switch_to(block);
        b.set(scheduler.site, b.word(site.raw()));
        b.set(scheduler.state, b.word(gate.raw()));
        b.jump(scheduler.latch);
    }
    schedulers.into_iter().for_each(|scheduler| scheduler.build(&b));
    *function = b.finish();
}

/// Numbers the regions. Blocks are in the same one if an edge joins them or one block leads to both.
fn number_regions(
    function: &Function,
    cfg: &Cfg,
    inside: &IndexVec<BlockId, bool>,
) -> IndexVec<BlockId, Option<usize>> {
    let mut region_of = function.per_block(None);
    let mut count = 0;
    for &seed in &cfg.order {
        if !inside[seed] || region_of[seed].is_some() {
            continue;
        }
        let mut pending = vec![seed];
        while let Some(block) = pending.pop() {
            if inside[block] && region_of[block].replace(count).is_none() {
                pending.extend(function[block].terminator.targets());
                for from in cfg.predecessors(block) {
                    pending.push(from);
                    pending.extend(function[from].terminator.targets());
                }
            }
        }
        count += 1;
    }
    region_of
}

/// Jumps to the one of `targets` whose number, with `flag`, is `selector`.
fn dispatch(b: &Builder, selector: Val, flag: u32, mut targets: Vec<BlockId>) {
    targets.sort_unstable();
    targets.dedup();
    let Some(last) = targets.pop() else { return };
    let cases: Vec<_> =
        targets.into_iter().map(|target| (u64::from(target.raw() | flag), target)).collect();
    b.switch(selector, &cases, last);
}

impl Scheduler {
    fn new(function: &mut Function) -> Self {
        Self {
            enter: function.add_block(),
            latch: function.add_block(),
            state: function.add_var(Ty::I32),
            site: function.add_var(Ty::I32),
            starts: Vec::new(),
            exits: Vec::new(),
            points: Vec::new(),
        }
    }

    /// Moves `meeting` from the block `rest` to its meeting point. Returns the block that must
    /// end the lane's turn, the site where it goes on, and the point's gate.
    fn adopt(
        &mut self,
        function: &mut Function,
        block: BlockId,
        rest: BlockId,
        meeting: Value,
    ) -> (BlockId, BlockId, BlockId) {
        let (inst, args) = (function[meeting], function.args(meeting).to_vec());
        let types: Vec<_> = args.iter().map(|&arg| function[arg].ty).collect();
        let is_alike = |point: &MeetingPoint| {
            point.op == inst.op
                && point.arguments.iter().map(|&var| function.vars[var]).eq(types.iter().copied())
        };
        let index = self.points.iter().position(is_alike).unwrap_or_else(|| {
            self.points.push(MeetingPoint {
                op: inst.op,
                arguments: types.iter().map(|&ty| function.add_var(ty)).collect(),
                result: inst.ty,
                outcome: (inst.ty != Ty::VOID).then(|| function.add_var(inst.ty)),
                gate: function.add_block(),
                sites: Vec::new(),
            });
            self.points.len() - 1
        });
        let point = &mut self.points[index];
        for (&var, mut arg) in point.arguments.iter().zip(args) {
            if let Op::Get(carrier) = function[arg].op {
                arg = function.make(Op::Get(carrier), function[arg].ty, []);
                function[block].insts.push(arg);
            }
            let set = function.make(Op::Set(var), Ty::VOID, [arg]);
            function[block].insts.push(set);
        }
        match point.outcome {
            Some(outcome) => function.redefine(meeting, Op::Get(outcome), &[]),
            None => function[rest].insts.retain(|&value| value != meeting),
        }
        point.sites.push(rest);
        (block, rest, point.gate)
    }

    fn build(mut self, b: &Builder) {
        let opaque_state = || b.get(self.state).unary(Op::Opaque, Ty::I32);
        let (round, leave) = (b.add_block(), b.add_block());
        b.switch_to(self.enter);
        b.set(self.state, opaque_state());
        b.continue_in(round);
        b.forbid_unrolling();
        let present = lanes::active(b);
        self.starts.extend(self.points.iter().map(|point| point.gate));
        dispatch(b, b.get(self.state), 0, self.starts);

        for point in self.points {
            b.switch_to(point.gate);
            let arguments: Vec<_> = point.arguments.iter().map(|&var| b.get(var)).collect();
            let members = arguments.first().map_or(present, |&mask| mask & present);
            let meet = b.add_block();
            b.branch((members & !lanes::active(b)).eq(0), meet, self.latch);
            b.switch_to(meet);
            let result = b.emit_with(point.op, point.result, &arguments);
            point.outcome.into_iter().for_each(|outcome| b.set(outcome, result));
            dispatch(b, b.get(self.site), 0, point.sites);
        }

        b.switch_to(self.latch);
        let state = opaque_state();
        b.set(self.state, state);
        if self.exits.is_empty() {
            return b.jump(round);
        }
        b.branch(state.ge(LEFT), leave, round);
        b.switch_to(leave);
        dispatch(b, state, LEFT, self.exits);
    }
}
