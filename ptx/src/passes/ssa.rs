//! Turns variables into SSA values, by dominance frontiers (Cytron and others), and back.

use crate::ir::{BlockId, Cfg, Function, Op, Ty, Value, Var};

/// Removes every `Get` and `Set`, and empties the blocks that cannot be reached.
pub fn promote_variables(function: &mut Function) {
    if function.vars.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    for block in function.block_ids().filter(|&block| !cfg.is_reachable(block)) {
        function[block] = Default::default();
    }
    let merged = add_parameters(function, &cfg);
    rename(function, &cfg, &merged);
    function.vars.clear();
}

/// Gives blocks a parameter for each variable whose values meet there, and lists those variables.
fn add_parameters(function: &mut Function, cfg: &Cfg) -> Vec<Vec<Var>> {
    // A variable needs none if it is read only below the one block that sets it, as most are.
    let mut first_set: Vec<Option<BlockId>> = vec![None; function.vars.len()];
    let mut set_again = vec![false; function.vars.len()];
    let mut read_outside = vec![false; function.vars.len()];
    let mut read_undominated = vec![false; function.vars.len()];
    let mut last_set = first_set.clone();
    let mut block_reads = vec![false; function.blocks.len()];
    let mut sets = Vec::new();
    for &block in &cfg.order {
        for &value in &function[block].insts {
            match function[value].op {
                Op::Set(var) if last_set[var.index()].replace(block) != Some(block) => {
                    set_again[var.index()] |= *first_set[var.index()].get_or_insert(block) != block;
                    sets.push((var, block));
                }
                Op::Get(var) if last_set[var.index()] != Some(block) => {
                    block_reads[block.index()] = true;
                    read_outside[var.index()] = true;
                    read_undominated[var.index()] |=
                        !first_set[var.index()].is_some_and(|set| cfg.dominates(set, block));
                }
                _ => {}
            }
        }
    }
    sets.retain(|(var, _)| {
        read_outside[var.index()] && (set_again[var.index()] || read_undominated[var.index()])
    });
    sets.sort_unstable();

    let frontiers = cfg.frontiers();
    let mut merged: Vec<Vec<Var>> = vec![Vec::new(); function.blocks.len()];
    let mut pending = Vec::new();
    for group in sets.chunk_by(|a, b| a.0 == b.0) {
        let var = group[0].0;
        pending.extend(group.iter().map(|set| set.1));
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                let is_dead_end =
                    function[join].exit.edges.is_empty() && !block_reads[join.index()];
                if !is_dead_end && merged[join.index()].last() != Some(&var) {
                    merged[join.index()].push(var);
                    let parameter = function.make(Op::Parameter, function.vars[var.index()], []);
                    function[join].parameters.push(parameter);
                    pending.push(join);
                }
            }
        }
    }
    merged
}

/// Walks the dominator tree with each variable's current value.
fn rename(function: &mut Function, cfg: &Cfg, merged: &[Vec<Var>]) {
    let mut current: Vec<Option<Value>> = vec![None; function.vars.len()];
    let mut undo: Vec<(BlockId, Var, Option<Value>)> = Vec::new();
    let mut replaced = Vec::new();
    let read = |function: &mut Function, current: &[Option<Value>], var: Var| {
        current[var.index()]
            .unwrap_or_else(|| function.make(Op::Constant(0), function.vars[var.index()], []))
    };
    for block in cfg.dominator_preorder() {
        while let Some((_, var, earlier)) = undo.pop_if(|entry| !cfg.dominates(entry.0, block)) {
            current[var.index()] = earlier;
        }
        let vars = &merged[block.index()];
        for (&var, &parameter) in vars.iter().rev().zip(function[block].parameters.iter().rev()) {
            undo.push((block, var, current[var.index()].replace(parameter)));
        }
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            match function[value].op {
                Op::Get(var) => replaced.push((value, read(function, &current, var))),
                Op::Set(var) => {
                    undo.push((block, var, current[var.index()].replace(function.args(value)[0])));
                }
                _ => return true,
            }
            false
        });
        function[block].insts = insts;
        let mut edges = std::mem::take(&mut function[block].exit.edges);
        for edge in &mut edges {
            let values = merged[edge.to.index()].iter().map(|&var| read(function, &current, var));
            edge.args.extend(values);
        }
        function[block].exit.edges = edges;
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
        for index in 0..function[block].exit.edges.len() {
            let edge = &mut function[block].exit.edges[index];
            let (to, args) = (edge.to, std::mem::take(&mut edge.args));
            for (position, arg) in args.into_iter().enumerate() {
                if let Op::Get(var) = function[function[to].parameters[position]].op {
                    let set = function.make(Op::Set(var), Ty::VOID, [arg]);
                    function[block].insts.push(set);
                }
            }
        }
    }
    let mut homes = vec![None; function.insts.len()];
    for block in function.block_ids() {
        let parameters = std::mem::take(&mut function[block].parameters);
        function[block].insts.splice(..0, parameters);
        function[block].insts.iter().for_each(|value| homes[value.index()] = Some(block));
    }
    let mut carriers: Vec<Option<Var>> = vec![None; homes.len()];
    for block in function.block_ids() {
        let mut gets = Vec::new();
        let mut localize = |function: &mut Function, value: Value| {
            if homes[value.index()].is_none_or(|home| home == block) {
                return value;
            }
            let ty = function[value].ty;
            let var = *carriers[value.index()].get_or_insert_with(|| function.add_var(ty));
            *gets.push_mut(function.make(Op::Get(var), ty, []))
        };
        for value in function[block].insts.clone() {
            for position in 0..function.args(value).len() {
                function.args_mut(value)[position] =
                    localize(function, function.args(value)[position]);
            }
        }
        function[block].exit.operand =
            function[block].exit.operand.map(|value| localize(function, value));
        function[block].insts.splice(..0, gets);
    }
    for (index, carrier) in carriers.into_iter().enumerate() {
        if let (Some(var), Some(home)) = (carrier, homes[index]) {
            let set = function.make(Op::Set(var), Ty::VOID, [Value(index as u32)]);
            function[home].insts.push(set);
        }
    }
}
