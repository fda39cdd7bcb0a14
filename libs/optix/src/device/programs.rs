//! Finding programs in the shader binding table, and calling them.

use std::mem::offset_of;

use kernel_builder::{Val, block, instruction, thread, when};
use library_common::Type::{self, I32, I64};

use super::state::{BROKEN, HAS_HIT, IGNORED, MISSED, TERMINATED};
use super::words::{Bits, apply, call, int, load_one, long, trap_if};
use super::{ANY_HIT, Plan, SHADE, TRAVERSE, stack_bytes};
use crate::abi::{Records, ray_flag};
use crate::group::{Program, Role};
use crate::layout::{Launch, TABLES_SYMBOL, TILE_THREADS, Tables};

pub const MISS_RECORDS: usize = offset_of!(Tables, miss);
pub const HIT_RECORDS: usize = offset_of!(Tables, hit);
const CALLABLE_RECORDS: usize = offset_of!(Tables, callables);

/// A field of [`Launch`].
fn parameter(ty: Type, offset: usize) -> Val {
    Val::of(ty, format_args!("ld.param.b{}", 8 * ty.bytes()), format_args!("[launch+{offset}]"))
}

/// A field of [`Tables`].
fn constant(ty: Type, offset: usize) -> Val {
    let bits = 8 * ty.bytes();
    Val::of(ty, format_args!("ld.const.b{bits}"), format_args!("[{TABLES_SYMBOL}+{offset}]"))
}

/// The address of a record. `records` is their offset in [`Tables`].
pub fn record(records: usize, index: Val) -> Val {
    let stride = constant(I32, records + offset_of!(Records, stride));
    constant(I64, records) + index.widen() * stride.widen()
}

fn has_record(records: usize, index: Val) -> Val {
    index.is_below(constant(I32, records + offset_of!(Records, count)))
}

impl Plan<'_> {
    fn with_role(&self, role: Role) -> impl Iterator<Item = &Program> {
        self.programs.iter().filter(move |program| program.role == role)
    }

    pub fn has(&self, role: Role) -> bool {
        self.with_role(role).next().is_some()
    }

    /// Calls the program that a record has in this role, if it has one. A record that is past the
    /// table's end, or whose program is not the pipeline's, breaks the launch.
    fn dispatch(&self, role: Role, records: usize, index: Val) {
        if !self.has(role) {
            return;
        }
        let (record, id) = (record(records, index), long(!0).variable());
        self.state.record.set(record);
        when(has_record(records, index), || id.set(load_one(I64, record, role.header_offset())));
        let is_none = self.with_role(role).fold(id.ne(0), |none, it| none & id.ne(long(it.id)));
        self.state.leaving.set(is_none.select(int(BROKEN), self.state.leaving.get()));
        for program in self.with_role(role) {
            when(id.eq(long(program.id)), || call(&[], &program.symbol(), &[]));
        }
    }
}

/// A launch may queue the kernel of every ray generation program. Each returns at once unless the
/// SBT names its own.
pub fn kernel(plan: &Plan, program: &Program) {
    let state = &plan.state;
    instruction(format_args!(".local .align 16 .b8 stack[{}]", stack_bytes(plan.shape)));
    state.stack.set(Val::from_bits(I32, "stack"));
    let record = parameter(I64, offset_of!(Launch, record));
    state.record.set(record);
    let id = load_one(I64, record, program.role.header_offset());
    let others = plan.with_role(program.role).map(|it| id.ne(long(it.id)));
    trap_if(others.reduce(|all, one| all & one).expect("the program is among them"));

    let word = |offset: usize, index: usize| parameter(I32, offset + 4 * index);
    let [across, down] = [0, 1].map(|axis| word(offset_of!(Launch, tiles), axis));
    let tile = [block(0), int(0), int(0)].map(Val::variable);
    when(block(0).ge(across), || {
        let row = block(0) / across;
        tile[0].set(block(0) - row * across);
        tile[2].set(row / down);
        tile[1].set(row - tile[2] * down);
    });
    let shift = parameter(I32, offset_of!(Launch, tile_shift));
    let (width, row) = (apply("shl.b32", &[int(1), shift]), thread().shift_right(shift));
    let height = int(TILE_THREADS).shift_right(shift);
    let index = [tile[0] * width + (thread() & (width - 1)), tile[1] * height + row, tile[2]];
    let size = [0, 1, 2].map(|axis| word(offset_of!(Launch, size), axis));
    let registers = state.index.iter().chain(&state.size);
    registers.zip([index, size].concat()).for_each(|(register, value)| register.set(value));
    let is_inside = |axis: usize| index[axis].is_below(size[axis]);
    when(id.eq(long(program.id)) & is_inside(0) & is_inside(1), || {
        call(&[], &program.symbol(), &[]);
    });
}

pub fn trace(plan: &Plan, tmax: Val) {
    plan.state.current.hit.tmax.set(tmax);
    call(&[], TRAVERSE, &[]);
    call(&[], SHADE, &[deeper(plan)]);
}

/// The depth at which a ray's closest-hit or miss program would run.
pub fn deeper(plan: &Plan) -> Val {
    let Some(limit) = plan.shape.trace_depth else { return int(0) };
    trap_if(plan.state.depth.get().ge(int(limit)));
    plan.state.depth.get() + 1
}

pub fn shade(plan: &Plan, depth: Val) {
    let (ray, hit) = (&plan.state.current.ray, &plan.state.current.hit);
    plan.state.depth.set(depth);
    let outcome = hit.outcome.get();
    when(outcome.is(HAS_HIT) & !ray.flags.get().has(ray_flag::DISABLE_CLOSEST_HIT), || {
        plan.dispatch(Role::ClosestHit, HIT_RECORDS, hit.record_index.get());
    });
    when(outcome.is(MISSED), || plan.dispatch(Role::Miss, MISS_RECORDS, ray.miss_index.get()));
    trap_if(plan.state.leaving.get().is(BROKEN));
}

pub fn intersect(plan: &Plan) {
    plan.dispatch(Role::Intersection, HIT_RECORDS, plan.state.current.hit.record_index.get());
}

/// Gives the reason for which the program left, if it left early.
pub fn any_hit(plan: &Plan) -> Val {
    plan.dispatch(Role::AnyHit, HIT_RECORDS, plan.state.current.hit.record_index.get());
    plan.state.leaving.get()
}

/// Makes the candidate the best hit, unless its any-hit program ignores it. Gives 1 if it did.
pub fn offer(plan: &Plan) -> Val {
    let (state, hit) = (&plan.state, &plan.state.current.hit);
    let verdict = int(0).variable();
    when(state.is_filtered.get().ne(0), || call(&[verdict], ANY_HIT, &[]));
    let is_accepted = !verdict.is(IGNORED);
    when(is_accepted, || {
        hit.outcome.set(int(HAS_HIT));
        state.best.copy(hit);
        let is_first_enough = state.current.ray.flags.get().has(ray_flag::TERMINATE_ON_FIRST_HIT);
        state.leaving.set(is_first_enough.select(int(TERMINATED), 0).max(verdict));
    });
    hit.tmax.set(state.best.tmax.get());
    is_accepted.to(I32)
}

/// The address of a callable's function. Calling 0 fails the launch.
pub fn callable(plan: &Plan, role: Role, index: Val) -> Val {
    trap_if(!has_record(CALLABLE_RECORDS, index));
    let record = record(CALLABLE_RECORDS, index);
    plan.state.callable.set(record);
    let id = load_one(I64, record, role.header_offset());
    plan.with_role(role).fold(long(0), |rest, program| {
        id.eq(long(program.id)).select(Val::from_bits(I64, program.symbol()), rest)
    })
}
