//! Turns each region into one loop whose every round gives each lane a turn.
//!
//! ```text
//! enter -> round -> gates -> blocks of the region -> latch -> leave
//!            ^-----------------------------------------'
//! ```
//!
//! A lane ends its turn by *suspending*: it puts its live values in the scheduler's registers, and
//! where it will go on in its *state*. It does that on a loop's back edge, on leaving the region, and
//! at a sync whose members are not all there. It then waits at the *gate* for syncs of that kind,
//! which opens in the first round in which they are.
//!
//! All this is right wherever LLVM makes lanes join, provided that they do at the latch. The state is
//! opaque to LLVM, which would otherwise thread the jumps and undo the loop.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::Sync;
use super::regions::{BackEdge, Plan, RegionId};
use crate::analysis::live_variables;
use crate::ir::lanes::{self, ALL_LANES};
use crate::ir::{Access, BlockId, Builder, Cfg, Function, Op, Ty, Val, Value, Var, Warp};
use crate::limits;
use crate::passes::{Result, ssa};

/// Set in the state of a lane that has left the region.
const LEFT: u32 = 1 << 31;

/// How many rounds a waiting loop runs in one turn. It must be a power of two. A loop that was not
/// waiting for a sibling usually ends within them, and one that is wastes them.
const ROUNDS_PER_TURN: u32 = 4;

/// A scheduler is *large* if it saves more values than this, over all its suspensions. Each would be
/// an operand of two phis, and LLVM can take minutes to structure that many. So a large one keeps
/// them in memory, and runs syncs only at their gates.
const MOST_SAVES: usize = 512;

const SLOT_ALIGN: u32 = 4;
/// Unless it were volatile, LLVM would take the values out of memory again.
const SLOT_ACCESS: Access = Access { align: SLOT_ALIGN as u8, ..Access::VOLATILE };

pub fn apply(kernel: &mut Function, cfg: &Cfg, plan: &Plan) -> Result {
    let mut region_of = plan.region_of.clone();
    let sites = isolate_syncs(kernel, &mut region_of);
    let transfers = transfers(kernel, cfg, plan, &region_of, &sites);
    ssa::demote_values(kernel);
    let live = live_at_resumption(kernel, &region_of, &sites, &transfers)?;
    let operands: Vec<_> = sites.iter().map(|site| site.take_operands(kernel)).collect();

    let first_new = kernel.blocks.next_idx();
    let b = Builder::new(std::mem::take(kernel));
    let regions = region_of.iter().flatten().max().map_or(0, |last| last.index() + 1);
    let mut saves: IndexVec<RegionId, _> = index_vec::index_vec![0; regions];
    transfers.iter().for_each(|it| saves[it.region] += live[it.to].len());
    sites.iter().for_each(|it| saves[it.region] += live[it.after].len());
    let mut schedulers: IndexVec<RegionId, _> =
        saves.iter().map(|&saves| Scheduler::new(&b, &live, saves > MOST_SAVES)).collect();
    for transfer in &transfers {
        schedulers[transfer.region].transfer(transfer);
        limits::check_size(b.function().size())?;
    }
    for (site, operands) in sites.iter().zip(operands) {
        schedulers[site.region].guard(site, &operands);
        limits::check_size(b.function().size())?;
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
    kind: TransferKind,
}

#[derive(Clone, Copy, PartialEq)]
enum TransferKind {
    Enter,
    Leave,
    Yield,
    YieldAtTimes,
}

fn transfers(
    kernel: &Function,
    cfg: &Cfg,
    plan: &Plan,
    region_of: &IndexVec<BlockId, Option<RegionId>>,
    sites: &[Site],
) -> Vec<Transfer> {
    let moved: FxHashMap<_, _> = sites.iter().map(|site| (site.block, site.after)).collect();
    let mut transfers = Vec::new();
    for &block in &cfg.order {
        let from = *moved.get(&block).unwrap_or(&block);
        let mut targets: Vec<_> = kernel[from].terminator.targets().collect();
        targets.sort_unstable();
        targets.dedup();
        for to in targets {
            let (region, kind) = match (region_of[from], region_of[to]) {
                (None, Some(region)) => (region, TransferKind::Enter),
                (Some(region), None) => (region, TransferKind::Leave),
                (Some(region), Some(_)) if cfg.is_back_edge(block, to) => match plan.back_edges[to]
                {
                    BackEdge::Stays => continue,
                    BackEdge::YieldsAtTimes => (region, TransferKind::YieldAtTimes),
                    BackEdge::Yields => (region, TransferKind::Yield),
                },
                (Some(_), Some(_)) | (None, None) => continue,
            };
            transfers.push(Transfer { region, from, to, kind });
        }
    }
    transfers
}

type Live = IndexVec<BlockId, Vec<Var>>;

/// The variables to keep for each block at which a turn can start. One that no region sets needs no
/// keeping, since it is the same whenever it is read.
fn live_at_resumption(
    kernel: &Function,
    region_of: &IndexVec<BlockId, Option<RegionId>>,
    sites: &[Site],
    transfers: &[Transfer],
) -> Result<Live> {
    let mut is_set = kernel.per_var(false);
    for block in kernel.block_ids().filter(|&block| region_of[block].is_some()) {
        for &value in &kernel[block].insts {
            if let Op::Set(var) = kernel[value].op {
                is_set[var] = true;
            }
        }
    }
    let mut resumes = kernel.per_block(false);
    let targets = sites.iter().map(|site| site.after).chain(transfers.iter().map(|it| it.to));
    targets.for_each(|block| resumes[block] = true);
    live_variables(kernel, &Cfg::new(kernel), |var| is_set[var], |block| resumes[block])
}

/// Where lanes wait for the members of a sync, whichever of its kind they have reached.
struct Gate {
    block: BlockId,
    op: Op,
    /// The member mask, if it is the same constant at every site.
    members: Option<u64>,
    args: Vec<Var>,
    result: Ty,
    outcome: Option<Var>,
    /// The blocks that lanes go on at.
    sites: Vec<BlockId>,
}

/// Where a suspended lane keeps a value.
#[derive(Clone, Copy)]
enum Register<'b> {
    Variable(Var),
    Slot(Val<'b>, Ty),
}

struct Scheduler<'b> {
    b: &'b Builder,
    live: &'b Live,
    enter: BlockId,
    latch: BlockId,
    state: Var,
    /// Where a lane at a gate goes on.
    site: Var,
    /// The lanes that had not left the region when this round began.
    present: Var,
    /// The lane spent the last round at a closed gate.
    is_blocked: Var,
    /// Counts the rounds of waiting loops.
    rounds: Var,
    /// What suspended lanes keep, by type. Sharing these keeps the need for registers to that of the
    /// busiest place, not the sum of all.
    registers: FxHashMap<Ty, Vec<Register<'b>>>,
    is_large: bool,
    /// For each block that a turn can start at or leave for, the block that restores its values.
    resumptions: FxHashMap<BlockId, BlockId>,
    starts: Vec<BlockId>,
    exits: Vec<BlockId>,
    gates: Vec<Gate>,
    gate_indices: FxHashMap<(Op, Vec<Ty>), usize>,
}

/// Jumps to the one of `targets` whose number, with `flag`, is `selector`.
fn dispatch(b: &Builder, selector: Val, flag: u32, targets: &[BlockId]) {
    let (&last, others) = targets.split_last().expect("a lane has somewhere to go");
    let cases: Vec<_> = others.iter().map(|&to| (u64::from(to.raw() | flag), to)).collect();
    b.switch(selector, &cases, last);
}

impl<'b> Scheduler<'b> {
    fn new(b: &'b Builder, live: &'b Live, is_large: bool) -> Self {
        Self {
            b,
            live,
            enter: b.add_block(),
            latch: b.add_block(),
            state: b.add_var(Ty::I32),
            site: b.add_var(Ty::I32),
            present: b.add_var(Ty::I32),
            is_blocked: b.add_var(Ty::I1),
            rounds: b.add_var(Ty::I32),
            registers: FxHashMap::default(),
            is_large,
            resumptions: FxHashMap::default(),
            starts: Vec::new(),
            exits: Vec::new(),
            gates: Vec::new(),
            gate_indices: FxHashMap::default(),
        }
    }

    /// Each variable that is live at `block`, with the register that keeps it.
    fn kept(&mut self, block: BlockId, except: Option<Var>) -> Vec<(Var, Register<'b>)> {
        let mut used = FxHashMap::<Ty, usize>::default();
        let assign = |&var: &Var| {
            let ty = self.b.function().vars[var];
            let (registers, count) =
                (self.registers.entry(ty).or_default(), used.entry(ty).or_default());
            *count += 1;
            if registers.len() < *count {
                let size = ty.total_bits().div_ceil(8).next_power_of_two();
                registers.push(match self.is_large {
                    true => Register::Slot(self.b.slot(size, SLOT_ALIGN), ty),
                    false => Register::Variable(self.b.add_var(ty)),
                });
            }
            (var, registers[*count - 1])
        };
        self.live[block].iter().filter(|&&var| Some(var) != except).map(assign).collect()
    }

    fn save(&self, kept: &[(Var, Register<'b>)]) {
        for &(var, register) in kept {
            match register {
                Register::Variable(register) => self.b.set(register, self.b.get(var)),
                Register::Slot(slot, _) => slot.store(self.b.get(var), SLOT_ACCESS),
            }
        }
    }

    fn restore(&self, kept: &[(Var, Register<'b>)]) {
        for &(var, register) in kept {
            let value = match register {
                Register::Variable(register) => self.b.get(register),
                Register::Slot(slot, ty) => slot.load(ty, SLOT_ACCESS),
            };
            self.b.set(var, value);
        }
    }

    fn transfer(&mut self, &Transfer { from, to, kind, .. }: &Transfer) {
        let (b, kept) = (self.b, self.kept(to, None));
        let leaves = kind == TransferKind::Leave;
        let resumption = self.resumptions.get(&to).copied().unwrap_or_else(|| {
            let block = b.add_block();
            b.switch_to(block);
            self.restore(&kept);
            b.jump(to);
            if leaves { &mut self.exits } else { &mut self.starts }.push(block);
            self.resumptions.insert(to, block);
            block
        });
        let detour = b.add_block();
        b.redirect(from, to, detour);
        b.switch_to(detour);
        if kind == TransferKind::YieldAtTimes {
            let (rounds, suspend) = (b.get(self.rounds) + 1, b.add_block());
            b.set(self.rounds, rounds);
            b.branch((rounds & (ROUNDS_PER_TURN - 1)).ne(0), to, suspend);
            b.switch_to(suspend);
        }
        self.save(&kept);
        b.set(self.state, b.word(resumption.raw() | if leaves { LEFT } else { 0 }));
        b.jump(if kind == TransferKind::Enter { self.enter } else { self.latch });
    }

    /// Whether all the members of this lane's sync that have not left are active, with the same mask.
    fn has_members(&self, members: Option<u64>, args: &[Val<'b>]) -> Val<'b> {
        let b = self.b;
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
        let ty = b.function()[inst].ty;
        let args: Vec<_> = args.iter().map(|&arg| b.val(arg)).collect();
        let [suspend, resumption] = [(); 2].map(|()| b.add_block());
        b.switch_to(site.block);
        if self.is_large {
            b.jump(suspend);
        } else {
            let in_place = b.add_block();
            b.branch(self.has_members(members, &args), in_place, suspend);
            b.switch_to(in_place);
            let value = b.emit_with(op, ty, &args);
            result.iter().for_each(|&var| b.set(var, value));
            b.jump(site.after);
        }

        let kept = self.kept(site.after, *result);
        let index = self.gate_for(site.sync, ty, &args);
        self.gates[index].sites.push(resumption);
        let gate = &self.gates[index];
        b.switch_to(suspend);
        self.save(&kept);
        gate.args.iter().zip(&args).for_each(|(&var, &arg)| b.set(var, arg));
        b.set(self.site, b.word(resumption.raw()));
        b.set(self.state, b.word(gate.block.raw()));
        b.jump(self.latch);

        b.switch_to(resumption);
        self.restore(&kept);
        result.iter().zip(gate.outcome).for_each(|(&var, outcome)| b.set(var, b.get(outcome)));
        b.jump(site.after);
    }

    /// In a valid program, the lanes that are at aligned instructions are all at the same one. So
    /// those can share a gate too.
    fn gate_for(&mut self, sync: Sync, result: Ty, args: &[Val]) -> usize {
        let (b, types) = (self.b, args.iter().map(|arg| arg.ty).collect());
        let index = *self.gate_indices.entry((sync.op, types)).or_insert_with(|| {
            self.gates.push(Gate {
                block: b.add_block(),
                op: sync.op,
                members: sync.members,
                args: args.iter().map(|arg| b.add_var(arg.ty)).collect(),
                result,
                outcome: (result != Ty::VOID).then(|| b.add_var(result)),
                sites: Vec::new(),
            });
            self.gates.len() - 1
        });
        let members = &mut self.gates[index].members;
        *members = members.filter(|&mask| sync.members == Some(mask));
        index
    }

    fn build(mut self) {
        let b = self.b;
        let opaque_state = || b.get(self.state).unary(Op::Opaque, Ty::I32);
        let (round, leave) = (b.add_block(), b.add_block());
        b.switch_to(self.enter);
        b.set(self.state, opaque_state());
        b.set(self.is_blocked, b.truth(false));
        b.set(self.rounds, b.word(0));
        b.set(self.present, b.word(0));
        b.continue_in(round);
        b.forbid_unrolling();
        let present = lanes::active(b);
        let is_forced = b.var(self.breaks_deadlock(present));
        b.set(self.present, present);
        b.set(self.is_blocked, b.truth(false));
        self.starts.extend(self.gates.iter().map(|gate| gate.block));
        dispatch(b, b.get(self.state), 0, &self.starts);

        for gate in &self.gates {
            let (open, closed) = (b.add_block(), b.add_block());
            let args = || gate.args.iter().map(|&var| b.get(var)).collect::<Vec<_>>();
            b.switch_to(gate.block);
            b.branch(self.has_members(gate.members, &args()) | b.get(is_forced), open, closed);
            b.switch_to(closed);
            b.set(self.is_blocked, b.truth(true));
            b.jump(self.latch);
            b.switch_to(open);
            let result = b.emit_with(gate.op, gate.result, &args());
            gate.outcome.into_iter().for_each(|outcome| b.set(outcome, result));
            dispatch(b, b.get(self.site), 0, &gate.sites);
        }

        b.switch_to(self.latch);
        let state = opaque_state();
        b.set(self.state, state);
        if self.exits.is_empty() {
            return b.jump(round);
        }
        b.branch(state.ge(LEFT), leave, round);
        b.switch_to(leave);
        dispatch(b, state, LEFT, &self.exits);
    }

    /// If every lane is at a closed gate, the program names members that never come, which PTX leaves
    /// undefined. As in lockstep, the lanes that are there then go on without them. Barriers open
    /// last, because each opening counts as the whole warp's arrival.
    fn breaks_deadlock(&self, present: Val<'b>) -> Val<'b> {
        let b = self.b;
        if self.gates.is_empty() {
            return b.truth(false);
        }
        let barriers = self.gates.iter().filter(|gate| matches!(gate.op, Op::Barrier(_)));
        let is_at = |gate: &Gate| b.get(self.state).eq(gate.block.raw());
        let at_barrier = barriers.map(is_at).fold(b.truth(false), |any, this| any | this);
        // A lane that has just left may be the one that a gate was waiting for.
        let is_stuck =
            lanes::ballot(b.get(self.is_blocked)).eq(present) & present.eq(b.get(self.present));
        is_stuck & (!at_barrier | lanes::ballot(!at_barrier).eq(0))
    }
}
