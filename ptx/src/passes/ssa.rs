//! Turns variables into SSA values, by dominance frontiers (Cytron and others), and back.

use index_vec::IndexVec;

use super::Result;
use crate::Target;
use crate::ir::{BlockId, Cfg, Function, Module, Op, Ty, Value, Var};
use crate::limits;

/// A variable that would be passed along more edges than this is first checked for being live.
const MANY_EDGES: usize = 32;

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        Cfg::check_nesting(function)?;
        promote_variables(function)
    })
}

/// For each block, the variables whose values meet there.
type Merged = IndexVec<BlockId, Vec<Var>>;

/// Removes every `Get` and `Set`, and empties the blocks that cannot be reached.
pub fn promote_variables(function: &mut Function) -> Result {
    if function.vars.is_empty() {
        return Ok(());
    }
    let cfg = Cfg::new(function);
    for block in function.block_ids().filter(|&block| !cfg.is_reachable(block)) {
        function[block] = Default::default();
    }
    let merged = add_parameters(function, &cfg)?;
    rename(function, &cfg, &merged);
    function.vars.clear();
    Ok(())
}

/// Gives blocks a parameter for each variable whose values meet there, and lists those variables.
fn add_parameters(function: &mut Function, cfg: &Cfg) -> Result<Merged> {
    // A variable needs none if it is read only below the one block that sets it, as most are.
    let mut first_set = function.per_var(None);
    let mut set_again = function.per_var(false);
    let mut last_read = first_set.clone();
    let mut read_undominated = function.per_var(false);
    let mut last_set = first_set.clone();
    let (mut sets, mut reads) = (Vec::new(), Vec::new());
    for &block in &cfg.order {
        for &value in &function[block].insts {
            match function[value].op {
                Op::Set(var) if last_set[var].replace(block) != Some(block) => {
                    set_again[var] |= *first_set[var].get_or_insert(block) != block;
                    sets.push((var, block));
                }
                Op::Get(var)
                    if last_set[var] != Some(block)
                        && last_read[var].replace(block) != Some(block) =>
                {
                    reads.push((var, block));
                    read_undominated[var] |=
                        !first_set[var].is_some_and(|set| cfg.dominates(set, block));
                }
                _ => {}
            }
        }
    }
    for list in [&mut sets, &mut reads] {
        list.retain(|&(var, _)| {
            last_read[var].is_some() && (set_again[var] || read_undominated[var])
        });
        list.sort_unstable();
    }

    let (frontiers, mut earliest) = (cfg.frontiers()?, None);
    let mut merged = function.per_block(Vec::new());
    // The latest variable to meet at each block, and to be live on entry to it.
    let [mut meets, mut live] = [(); 2].map(|()| function.per_block(None));
    let (mut pending, mut joins, mut arguments) = (Vec::new(), Vec::new(), 0);
    for sets in sets.chunk_by(|a, b| a.0 == b.0) {
        let var = sets[0].0;
        let is_new = |marks: &mut IndexVec<BlockId, Option<Var>>, block: BlockId| {
            marks[block].replace(var) != Some(var)
        };
        let mark_live = |live: &mut IndexVec<BlockId, Option<Var>>| {
            let reads = &reads[reads.partition_point(|read| read.0 < var)..];
            let reads = reads.iter().take_while(|read| read.0 == var);
            let mut pending: Vec<_> = reads.map(|read| read.1).collect();
            while let Some(block) = pending.pop() {
                if is_new(live, block) {
                    let passes_on = |from: &BlockId| sets.binary_search(&(var, *from)).is_err();
                    pending.extend(cfg.predecessors(block).filter(passes_on));
                }
            }
        };
        // In a scheduler every join leads to the next, so a long search stops where the variable is
        // dead.
        let mut knows_liveness = false;
        pending.extend(sets.iter().map(|set| set.1));
        while let Some(block) = pending.pop() {
            if !knows_liveness && MANY_EDGES + sets.len() < joins.len() {
                knows_liveness = true;
                mark_live(&mut live);
            }
            for &join in frontiers[block].iter().filter(|&&it| is_new(&mut meets, it)) {
                if !knows_liveness || live[join] == Some(var) {
                    joins.push(join);
                    pending.push(join);
                }
            }
        }
        // Liveness costs more than a few needless parameters do. But a block that thousands of
        // branches lead to would get one for every variable. A rough test comes before the exact one.
        let edges =
            |joins: &[BlockId]| joins.iter().map(|&it| cfg.incoming(it).len()).sum::<usize>();
        if MANY_EDGES < edges(&joins) {
            let earliest = earliest.get_or_insert_with(|| cfg.earliest_reachable());
            let last_read = last_read[var].map(|block| cfg.position(block));
            joins.retain(|&join| Some(earliest[join]) <= last_read);
        }
        if MANY_EDGES < edges(&joins) {
            mark_live(&mut live);
            joins.retain(|&join| live[join] == Some(var));
        }
        arguments += edges(&joins);
        limits::check_size(arguments)?;
        for join in joins.drain(..) {
            merged[join].push(var);
            let parameter = function.make(Op::Parameter, function.vars[var], []);
            function[join].parameters.push(parameter);
        }
    }
    Ok(merged)
}

/// Walks the dominator tree with each variable's current value.
fn rename(function: &mut Function, cfg: &Cfg, merged: &Merged) {
    let mut current = function.per_var(None);
    let mut undo: Vec<(BlockId, Var, Option<Value>)> = Vec::new();
    let mut replaced = Vec::new();
    let read = |function: &mut Function, current: &IndexVec<Var, Option<Value>>, var: Var| {
        current[var].unwrap_or_else(|| function.make(Op::Constant(0), function.vars[var], []))
    };
    for block in cfg.dominator_preorder() {
        while let Some((_, var, earlier)) = undo.pop_if(|entry| !cfg.dominates(entry.0, block)) {
            current[var] = earlier;
        }
        let vars = &merged[block];
        for (&var, &parameter) in vars.iter().rev().zip(function[block].parameters.iter().rev()) {
            undo.push((block, var, current[var].replace(parameter)));
        }
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            match function[value].op {
                Op::Get(var) => replaced.push((value, read(function, &current, var))),
                Op::Set(var) => {
                    undo.push((block, var, current[var].replace(function.args(value)[0])));
                }
                _ => return true,
            }
            false
        });
        function[block].insts = insts;
        let mut edges = std::mem::take(&mut function[block].terminator.edges);
        for edge in &mut edges {
            let values = merged[edge.to].iter().map(|&var| read(function, &current, var));
            edge.args.extend(values);
        }
        function[block].terminator.edges = edges;
    }
    function.replace_uses(&replaced);
}

/// Leaves no block parameter and no value that is used outside its block, so that edges can be
/// moved freely. Variables carry them instead.
pub fn demote_values(function: &mut Function) {
    for block in function.block_ids() {
        for parameter in function[block].parameters.clone() {
            let var = function.add_var(function[parameter].ty);
            function.redefine(parameter, Op::Get(var), &[]);
        }
    }
    for block in function.block_ids() {
        for index in 0..function[block].terminator.edges.len() {
            let edge = &mut function[block].terminator.edges[index];
            let (to, args) = (edge.to, std::mem::take(&mut edge.args));
            for (position, arg) in args.into_iter().enumerate() {
                if let Op::Get(var) = function[function[to].parameters[position]].op {
                    let set = function.make(Op::Set(var), Ty::VOID, [arg]);
                    function[block].insts.push(set);
                }
            }
        }
    }
    let mut homes = function.per_value(None);
    for block in function.block_ids() {
        let parameters = std::mem::take(&mut function[block].parameters);
        function[block].insts.splice(..0, parameters);
        function[block].insts.iter().for_each(|&value| homes[value] = Some(block));
    }
    let mut carriers = function.per_value(None);
    for block in function.block_ids() {
        let mut gets = Vec::new();
        let mut localize = |function: &mut Function, value: Value| {
            if homes[value].is_none_or(|home| home == block) {
                return value;
            }
            let ty = function[value].ty;
            let var = *carriers[value].get_or_insert_with(|| function.add_var(ty));
            *gets.push_mut(function.make(Op::Get(var), ty, []))
        };
        for value in function[block].insts.clone() {
            for position in 0..function.args(value).len() {
                function.args_mut(value)[position] =
                    localize(function, function.args(value)[position]);
            }
        }
        function[block].terminator.operand =
            function[block].terminator.operand.map(|value| localize(function, value));
        function[block].insts.splice(..0, gets);
    }
    for (value, carrier) in carriers.into_iter_enumerated() {
        if let (Some(var), Some(home)) = (carrier, homes[value]) {
            let set = function.make(Op::Set(var), Ty::VOID, [value]);
            function[home].insts.push(set);
        }
    }
}
