//! Turns each region into one loop whose every round gives each lane a turn.
//!
//! ```text
//! repeat {
//!     if state == gate 1 { ... }    if state == gate 2 { ... }
//!     if state == segment 1 { ... }    if state == segment 2 { ... }    ...
//! } until the lane has left
//! ```
//!
//! A lane's *state* names the [segment](super::segments) that it runs next. Its turn lasts until it
//! takes a back edge, leaves the region, or reaches a sync whose members are not all there. It then
//! waits at the *gate* for syncs of that kind, which opens in the first round in which they are.
//!
//! This form is already structured, so LLVM's time stays near linear; jumps into the middle of the
//! region would cost it minutes. The state is opaque to LLVM, which would otherwise thread the jumps.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::Sync;
use super::regions::{BackEdge, Plan, RegionId};
use super::segments::{Registers, SegmentId, Segments};
use crate::ir::lanes::{self, ALL_LANES};
use crate::ir::{BlockId, Builder, Cfg, Function, Group, Op, Ty, Val, Value, Var, Warp};
use crate::limits;
use crate::passes::{Result, ssa};

/// Set in the state of a lane that has left the region.
const LEFT: u32 = 1 << 31;

/// How many rounds a waiting loop runs in one turn. It must be a power of two. A loop that was not
/// waiting for a sibling usually ends within them, and one that is wastes them.
const ROUNDS_PER_TURN: u32 = 4;

pub fn apply(kernel: &mut Function, plan: &Plan) -> Result {
    let mut region_of = plan.region_of.clone();
    let first_after_sync = kernel.blocks.next_idx();
    let sites = isolate_syncs(kernel, &mut region_of);
    ssa::demote_values(kernel);
    let cfg = Cfg::new(kernel);
    let back_edge = |header: BlockId| plan.back_edges[header];
    let segments = Segments::new(kernel, &cfg, &region_of, back_edge, |it| it >= first_after_sync);
    let registers = Registers::assign(kernel, &cfg, &segments)?;
    let transfers = transfers(kernel, &cfg, plan, &segments, first_after_sync);
    let operands: Vec<_> = sites.iter().map(|site| site.take_operands(kernel)).collect();

    let first_new = kernel.blocks.next_idx();
    let b = Builder::new(std::mem::take(kernel));
    let frames = segments.all.iter().map(|_| Frame::new(&b)).collect();
    let regions = region_of.iter().flatten().max().map_or(0, |last| last.index() + 1);
    let mut schedulers: IndexVec<RegionId, _> = (0..regions)
        .map(|_| Scheduler::new(&b, plan.wave, &segments, &registers, &frames))
        .collect();
    for transfer in &transfers {
        schedulers[transfer.region].transfer(transfer);
        limits::check_size(b.function().size())?;
    }
    for (site, operands) in sites.iter().zip(operands) {
        schedulers[site.region].guard(site, &operands);
        limits::check_size(b.function().size())?;
    }
    for (id, segment) in segments.all.iter_enumerated() {
        schedulers[segment.region].order.push(id);
    }
    schedulers.into_iter().for_each(Scheduler::build);
    *kernel = b.finish();
    for block in kernel.block_ids() {
        kernel[block].is_scheduled = block >= first_new || region_of[block].is_some();
    }
    Ok(())
}

/// A sync in a region. It is alone in `block`, which jumps to `after`.
struct Site {
    region: RegionId,
    sync: Sync,
    block: BlockId,
    after: BlockId,
}

/// What a sync takes and gives, once values are carried by variables.
struct Operands {
    args: Vec<Value>,
    result: Option<Var>,
}

impl Site {
    /// Leaves only the reads of the sync's arguments in its block.
    fn take_operands(&self, kernel: &mut Function) -> Operands {
        let mut insts = std::mem::take(&mut kernel[self.block].insts);
        let position = insts.iter().position(|&value| value == self.sync.inst);
        let result = insts
            .drain(position.expect("the sync stays in its block")..)
            .find_map(|it| if let Op::Set(var) = kernel[it].op { Some(var) } else { None });
        kernel[self.block].insts = insts;
        Operands { args: kernel.args(self.sync.inst).to_vec(), result }
    }
}

fn isolate_syncs(
    kernel: &mut Function,
    region_of: &mut IndexVec<BlockId, Option<RegionId>>,
) -> Vec<Site> {
    let mut sites = Vec::new();
    for block in kernel.block_ids() {
        let sync = kernel[block].insts.first().and_then(|&first| Sync::of(kernel, first));
        if let (Some(region), Some(sync)) = (region_of[block], sync) {
            let after = kernel.split_block(block, 1);
            region_of.push(Some(region));
            sites.push(Site { region, sync, block, after });
        }
    }
    sites
}

/// The edges from one block to another, which must go through a scheduler.
struct Transfer {
    region: RegionId,
    from: BlockId,
    to: BlockId,
    /// It is the back edge of a waiting loop, which most rounds take directly.
    is_at_times: bool,
}

/// The edges that enter or leave a segment, but for those from a sync to the block after it.
fn transfers(
    kernel: &Function,
    cfg: &Cfg,
    plan: &Plan,
    segments: &Segments,
    first_after_sync: BlockId,
) -> Vec<Transfer> {
    let mut transfers = Vec::new();
    for &from in &cfg.order {
        let targets = kernel[from].terminator.targets();
        let mut targets: Vec<_> = targets.filter(|&to| to < first_after_sync).collect();
        targets.sort_unstable();
        targets.dedup();
        for to in targets {
            let Some(segment) = segments.of[from].or(segments.of[to]) else { continue };
            let is_inside = segments.of[from] == segments.of[to];
            let kind = match is_inside && cfg.is_back_edge(from, to) {
                true => plan.back_edges[to],
                false if is_inside => BackEdge::Stays,
                false => BackEdge::Yields,
            };
            if kind != BackEdge::Stays {
                let (region, is_at_times) =
                    (segments.all[segment].region, kind == BackEdge::YieldsAtTimes);
                transfers.push(Transfer { region, from, to, is_at_times });
            }
        }
    }
    transfers
}

/// The blocks round a segment.
struct Frame {
    /// Takes the values that the segment uses out of their registers.
    start: BlockId,
    /// Where the lanes that ran the segment join those that did not.
    end: BlockId,
}

impl Frame {
    fn new(b: &Builder) -> Self {
        Self { start: b.add_block(), end: b.add_block() }
    }
}

/// Where lanes wait for the members of a sync, whichever of its kind they have reached.
struct Gate {
    state: u32,
    op: Op,
    /// The member mask, if it is the same constant at every site.
    members: Option<u64>,
    args: Vec<Var>,
    result: Ty,
    outcome: Option<Var>,
}

struct Scheduler<'b> {
    b: &'b Builder,
    wave: Group,
    segments: &'b Segments,
    registers: &'b Registers,
    frames: &'b IndexVec<SegmentId, Frame>,
    /// The region's segments.
    order: Vec<SegmentId>,
    enter: BlockId,
    state: Var,
    /// The state with which a lane at a gate goes on.
    site: Var,
    /// The lanes that had not left the region when this round began.
    present: Var,
    /// The same for the whole wave, which a barrier waits for.
    present_in_wave: Var,
    /// The lane spent the last round at a closed gate.
    is_blocked: Var,
    /// Counts the rounds of waiting loops.
    rounds: Var,
    /// The blocks that follow the region, in the order of their states.
    exits: Vec<BlockId>,
    gates: Vec<Gate>,
    gate_indices: FxHashMap<(Op, Vec<Ty>), usize>,
    /// For a segment after a sync, the variable of the sync's result, and the gate's that holds it.
    results: FxHashMap<SegmentId, (Var, Var)>,
}

impl<'b> Scheduler<'b> {
    fn new(
        b: &'b Builder,
        wave: Group,
        segments: &'b Segments,
        registers: &'b Registers,
        frames: &'b IndexVec<SegmentId, Frame>,
    ) -> Self {
        let present = b.add_var(Ty::I32);
        Self {
            b,
            wave,
            segments,
            registers,
            frames,
            order: Vec::new(),
            enter: b.add_block(),
            state: b.add_var(Ty::I32),
            site: b.add_var(Ty::I32),
            present,
            present_in_wave: match wave {
                Group::Warp => present,
                Group::Pair => b.add_var(wave.mask_type()),
            },
            is_blocked: b.add_var(Ty::I1),
            rounds: b.add_var(Ty::I32),
            exits: Vec::new(),
            gates: Vec::new(),
            gate_indices: FxHashMap::default(),
            results: FxHashMap::default(),
        }
    }

    /// Puts the `changed` variables that are live at `block` in their registers.
    fn save(&self, block: BlockId, changed: impl Fn(Var) -> bool) {
        let live = self.registers.live[block].iter().filter(|&&(var, _)| changed(var));
        live.for_each(|&(var, register)| self.b.set(register, self.b.get(var)));
    }

    fn restore(&self, block: BlockId, needed: impl Fn(Var) -> bool) {
        let live = self.registers.live[block].iter().filter(|&&(var, _)| needed(var));
        live.for_each(|&(var, register)| self.b.set(var, self.b.get(register)));
    }

    /// The state of a lane that goes on at `block`.
    fn state_for(&mut self, block: BlockId) -> Val<'b> {
        self.b.word(self.segments.headed_by(block).map(SegmentId::raw).unwrap_or_else(|| {
            let known = self.exits.iter().position(|&exit| exit == block);
            self.exits.extend(known.is_none().then_some(block));
            LEFT | known.unwrap_or(self.exits.len() - 1) as u32
        }))
    }

    fn transfer(&mut self, &Transfer { from, to, is_at_times, .. }: &Transfer) {
        let (b, detour) = (self.b, self.b.add_block());
        b.redirect(from, to, detour);
        b.switch_to(detour);
        if is_at_times {
            let (rounds, suspend) = (b.get(self.rounds) + 1, b.add_block());
            b.set(self.rounds, rounds);
            b.branch((rounds & (ROUNDS_PER_TURN - 1)).ne(0), to, suspend);
            b.switch_to(suspend);
        }
        b.set(self.state, self.state_for(to));
        let Some(id) = self.segments.of[from] else {
            // No register's value is needed before here, and LLVM should know.
            self.registers.all.iter().for_each(|&register| clear(b, register));
            self.save(to, |_| true);
            return b.jump(self.enter);
        };
        self.save(to, |var| self.segments.all[id].sets.contains(&var));
        b.jump(self.frames[id].end);
    }

    /// Whether all the members of this lane's sync that have not left are active, with the same mask.
    fn has_members(&self, op: Op, members: Option<u64>, args: &[Val<'b>]) -> Val<'b> {
        let b = self.b;
        if self.wave == Group::Pair && matches!(op, Op::Barrier(_)) {
            return self.wave.ballot(b.truth(true)).eq(b.get(self.present_in_wave));
        }
        let (mask, arrived) = match members {
            Some(mask) => (b.word(mask as u32), lanes::active(b)),
            None => {
                let args = [b.word(ALL_LANES), args[0]];
                (args[1], b.emit_with(Op::Warp(Warp::Match), Ty::I32, &args))
            }
        };
        (mask & b.get(self.present) & !arrived).eq(0)
    }

    /// Runs a sync in place if its members are there, and else sends the lane to its gate.
    fn guard(&mut self, site: &Site, Operands { args, result }: &Operands) {
        let (b, Sync { inst, op, members }) = (self.b, site.sync);
        let [id, next] = [site.block, site.after]
            .map(|block| self.segments.of[block].expect("a site is in a region"));
        let ty = b.function()[inst].ty;
        let args: Vec<_> = args.iter().map(|&arg| b.val(arg)).collect();
        let index = self.gate_for(site.sync, ty, &args);
        let gate = &self.gates[index];
        let result = result.zip(gate.outcome);
        self.results.extend(result.map(|result| (next, result)));

        let [in_place, suspend] = [(); 2].map(|()| b.add_block());
        let is_result = |var| result.is_some_and(|(result, _)| result == var);
        b.switch_to(site.block);
        self.save(site.after, |var| self.segments.all[id].sets.contains(&var) && !is_result(var));
        b.branch(self.has_members(op, members, &args), in_place, suspend);

        b.switch_to(in_place);
        let value = b.emit_with(op, ty, &args);
        result.into_iter().for_each(|(_, outcome)| b.set(outcome, value));
        b.set(self.state, b.word(next.raw()));
        b.jump(self.frames[id].end);

        b.switch_to(suspend);
        gate.args.iter().zip(&args).for_each(|(&var, &arg)| b.set(var, arg));
        b.set(self.site, b.word(next.raw()));
        b.set(self.state, b.word(gate.state));
        b.jump(self.frames[id].end);
    }

    /// In a valid program, the lanes that are at aligned instructions are all at the same one. So
    /// those can share a gate too.
    fn gate_for(&mut self, sync: Sync, result: Ty, args: &[Val]) -> usize {
        let (b, types) = (self.b, args.iter().map(|arg| arg.ty).collect());
        let index = *self.gate_indices.entry((sync.op, types)).or_insert_with(|| {
            self.gates.push(Gate {
                state: (self.segments.all.len() + self.gates.len()) as u32,
                op: sync.op,
                members: sync.members,
                args: args.iter().map(|arg| b.add_var(arg.ty)).collect(),
                result,
                outcome: (result != Ty::VOID).then(|| b.add_var(result)),
            });
            self.gates.len() - 1
        });
        let members = &mut self.gates[index].members;
        *members = members.filter(|&mask| sync.members == Some(mask));
        index
    }

    fn opaque_state(&self) -> Val<'b> {
        let state = self.b.get(self.state).unary(Op::Opaque, Ty::I32);
        self.b.set(self.state, state);
        state
    }

    fn build(self) {
        let (b, round) = (self.b, self.b.add_block());
        b.switch_to(self.enter);
        let of_gates = self.gates.iter().flat_map(|gate| gate.args.iter().chain(&gate.outcome));
        let own = [self.site, self.present, self.present_in_wave, self.is_blocked, self.rounds];
        own.iter().chain(of_gates).for_each(|&var| clear(b, var));
        self.opaque_state();
        b.continue_in(round);
        b.forbid_unrolling();
        let is_forced = self.breaks_deadlock();
        b.set(self.present, lanes::active(b));
        b.set(self.present_in_wave, self.wave.ballot(b.truth(true)));
        clear(b, self.is_blocked);
        self.gates.iter().for_each(|gate| self.run_gate(gate, is_forced));
        self.order.iter().for_each(|&id| self.run_segment(id));

        let Some(last) = self.exits.len().checked_sub(1) else { return b.jump(round) };
        let (state, leave) = (self.opaque_state(), b.add_block());
        b.branch(state.ge(LEFT), leave, round);
        let resume = |(index, &exit): (usize, &BlockId)| {
            let block = b.add_block();
            b.switch_to(block);
            self.restore(exit, |_| true);
            b.jump(exit);
            (u64::from(LEFT) | index as u64, block)
        };
        let cases: Vec<_> = self.exits.iter().enumerate().map(resume).collect();
        b.switch_to(leave);
        b.switch(state, &cases[..last], cases[last].1);
    }

    fn run_gate(&self, gate: &Gate, is_forced: Val<'b>) {
        let b = self.b;
        b.when(self.opaque_state().eq(gate.state), || {
            let args: Vec<_> = gate.args.iter().map(|&var| b.get(var)).collect();
            let opens = self.has_members(gate.op, gate.members, &args) | is_forced;
            b.set(self.is_blocked, !opens);
            b.when(opens, || {
                let result = b.emit_with(gate.op, gate.result, &args);
                gate.outcome.into_iter().for_each(|outcome| b.set(outcome, result));
                b.set(self.state, b.get(self.site));
            });
        });
    }

    fn run_segment(&self, id: SegmentId) {
        let (b, segment, Frame { start, end }) = (self.b, &self.segments.all[id], &self.frames[id]);
        b.branch(self.opaque_state().eq(id.raw()), *start, *end);
        b.switch_to(*start);
        if let Some(&(result, outcome)) = self.results.get(&id) {
            b.set(result, b.get(outcome));
            self.save(segment.head, |var| var == result);
        }
        self.restore(segment.head, |var| segment.uses.contains(&var));
        b.jump(segment.head);
        b.switch_to(*end);
    }

    /// If every lane is at a closed gate, the program names members that never come, which PTX leaves
    /// undefined. As in lockstep, the lanes that are there then go on without them. Barriers open
    /// last, because each opening counts as the whole wave's arrival.
    fn breaks_deadlock(&self) -> Val<'b> {
        let b = self.b;
        if self.gates.is_empty() {
            return b.truth(false);
        }
        let barriers = self.gates.iter().filter(|gate| matches!(gate.op, Op::Barrier(_)));
        let is_at = |gate: &Gate| b.get(self.state).eq(gate.state);
        let at_barrier = barriers.map(is_at).fold(b.truth(false), |any, this| any | this);
        let is_stuck = |group: Group, before| {
            let present = group.ballot(b.truth(true));
            // A lane that has just left may be the one that a gate was waiting for.
            group.ballot(b.get(self.is_blocked)).eq(present) & present.eq(b.get(before))
        };
        at_barrier.select(
            is_stuck(self.wave, self.present_in_wave) & self.wave.ballot(!at_barrier).eq(0),
            is_stuck(Group::Warp, self.present),
        )
    }
}

fn clear(b: &Builder, var: Var) {
    let ty = b.function().vars[var];
    b.set(var, b.constant(ty, 0));
}
