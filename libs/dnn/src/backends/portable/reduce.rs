//! Reductions. A few long ones are cut into slices, which a second launch combines in a fixed order.

use kernel_builder::{Grid, Size, THREADS, Val, Vector, kernel, parameters, reduce_block, when};
use library_common::{Queue, Result, Stream, Type};
use tiled_gemm::count;

use super::expression::{Node, evaluate};
use super::views::{FEW_MEMBERS, Grouped, Teams};
use crate::problem::{Arena, Blend, Data, Expression, Fold, Reduction, ReductionView};

/// This many threads fill any GPU.
const WANTED_THREADS: i64 = 1 << 16;

/// The fewest members that are worth a thread.
const LEAST_SHARE: i64 = 16;

impl ReductionView {
    fn start(self) -> f64 {
        match self.fold {
            Fold::Product | Fold::ProductWithoutZeros => 1.0,
            Fold::Minimum => f64::INFINITY,
            Fold::Maximum | Fold::LargestMagnitude => f64::NEG_INFINITY,
            Fold::Sum | Fold::Mean | Fold::SumOfMagnitudes | Fold::Length => 0.0,
        }
    }

    fn term(self, x: Val) -> Val {
        match self.fold {
            Fold::LargestMagnitude | Fold::SumOfMagnitudes => x.abs(),
            Fold::Length => x * x,
            Fold::ProductWithoutZeros => x.eq(0).select(Val::constant(x.ty, 1.0), x),
            Fold::Sum | Fold::Product | Fold::Minimum | Fold::Maximum | Fold::Mean => x,
        }
    }

    /// Each is a value and its index. Among equals, the first is picked.
    fn combine(self, [a, i]: [Val; 2], [b, j]: [Val; 2]) -> [Val; 2] {
        let is_better = match self.fold {
            Fold::Product | Fold::ProductWithoutZeros => return [a * b, i],
            Fold::Sum | Fold::Mean | Fold::SumOfMagnitudes | Fold::Length => return [a + b, i],
            Fold::Minimum => b.lt(a),
            Fold::Maximum | Fold::LargestMagnitude => b.gt(a),
        };
        let (a_is_nan, b_is_nan) = (a.ne(a), b.ne(b));
        let by_nan = match self.keeps_nan {
            true => b_is_nan & (!a_is_nan | j.lt(i)),
            false => a_is_nan & !b_is_nan,
        };
        let takes = is_better | b.eq(a) & j.lt(i) | by_nan;
        [takes.select(b, a), takes.select(j, i)]
    }
}

parameters! {
    /// One launch. A team takes one slice of a group, and writes it at its own number.
    Pass => PassView {
        reduction: Reduction,
        groups: Size,
        members: Size,
        nodes: Vec<Node>,
        /// If the members are the results of slices, the indices that those picked, by slice and group.
        picked: Option<Vector>,
        is_first: bool,
        /// In the last pass, the number of elements that went into each result.
        whole: Option<f64>,
        blend: Blend,
        result: Grouped,
        indices: Option<Vector>,
    }
}

/// `indices` is 0, or the address of an integer for each result, which says where in its group it was.
pub fn run(
    queue: &Queue,
    reduction: Reduction,
    source: &Expression,
    blend: Blend,
    result: &Data,
    indices: u64,
) -> Result {
    let (mut source, mut kept) = (source.clone(), result.tensor.sizes.clone());
    for axis in (0..kept.len()).rev() {
        if (2..source.sizes[axis]).contains(&kept[axis]) {
            source.split(axis, kept[axis]);
            kept.insert(axis + 1, 1);
        }
    }
    let (sizes, groups, is_within) =
        (&source.sizes, result.tensor.elements(), |axis: usize| kept[axis] == 1);
    let (elements, axes) = (sizes.iter().product::<i64>(), Vec::from_iter(0..sizes.len()));
    let (members, size) = (elements / groups, |value| Size::among(value, elements));
    // A thread has a group to itself if that lets neighbouring threads read neighbouring elements.
    let is_across =
        axes.iter().rfind(|&&axis| sizes[axis] > 1).is_some_and(|&axis| !is_within(axis));
    let is_alone = members <= FEW_MEMBERS || is_across && groups >= FEW_MEMBERS;
    let threads = if is_alone { 1 } else { THREADS as i64 };
    let slices = (WANTED_THREADS / (groups * threads)).min(members / (LEAST_SHARE * threads));
    let list = |address| (indices != 0).then(|| Vector::dense(Type::I32, address));
    let whole = Pass {
        reduction,
        groups: size(groups),
        members: size(members),
        nodes: source.nodes(&axes, is_within),
        picked: None,
        is_first: true,
        whole: Some(members as f64),
        blend,
        result: result.flat(),
        indices: list(indices),
    };
    let ty = working_type(&whole.nodes, result.tensor.ty);
    let partials = |arena: &mut Arena| -> Result<[Data; 2]> {
        Ok([arena.take(ty, &[slices, groups])?, arena.take(Type::I32, &[slices, groups])?])
    };
    let mut measure = Arena::at(0);
    let lease = match slices {
        ..=FEW_SLICES => None,
        _ => partials(&mut measure).and_then(|_| queue.lease(measure.bytes as usize))?,
    };
    let Some(lease) = lease else {
        return launch(queue.stream, is_alone, [groups, members], whole);
    };
    let [values, picked] = partials(&mut Arena::at(lease.address))?;
    let (result, picked) = (values.flat(), list(picked.address));
    let first =
        Pass { whole: None, blend: Blend::plain(ty), result, indices: picked, ..whole.clone() };
    launch(queue.stream, is_alone, [groups * slices, count(members, slices as usize)], first)?;
    let nodes = Expression::from(values).nodes(&[0, 1], |axis| axis == 0);
    let second = Pass { members: size(slices), nodes, picked, is_first: false, ..whole };
    launch(queue.stream, slices <= FEW_MEMBERS, [groups, slices], second)
}

/// So few are not worth a second launch.
const FEW_SLICES: i64 = 3;

fn working_type(nodes: &[Node], result: Type) -> Type {
    let is_double = [nodes[nodes.len() - 1].ty, result].iter().any(|ty| ty.bytes() == 8);
    if is_double { Type::F64 } else { Type::F32 }
}

/// The counts are those of the teams, and of the members that each takes.
fn launch(stream: Stream, is_alone: bool, [teams, share]: [i64; 2], pass: Pass) -> Result {
    let grid = if is_alone { Grid::over(teams) } else { Grid::of_blocks(teams) };
    let (size, ty) =
        (|value| Size::among(value, teams * share), working_type(&pass.nodes, pass.result.ty));
    let team = Teams { is_alone, groups: size(teams), members: size(share) };
    kernel!("reduce", stream, grid, |team, ty, pass| team.each_group(|own| {
        let PassView { reduction, groups, .. } = pass;
        let (group, first) = (own % groups, own / groups * team.members);
        let total = [Val::constant(ty, reduction.start()), Val::int(i32::MAX as usize)];
        team.each_member(|member| {
            let member = first + member;
            when(member.lt(pass.members), || {
                let value = evaluate(&pass.nodes, group, member).to(ty);
                let value = if pass.is_first { reduction.term(value) } else { value };
                let index =
                    pass.picked.map_or(member, |picked| picked.get(member * groups + group));
                let new = reduction.combine(total, [value, index.to(Type::I32)]);
                total.iter().zip(new).for_each(|(total, new)| total.set(new));
            });
        });
        let [value, index] =
            if team.is_alone { total } else { reduce_block(total, |a, b| reduction.combine(a, b)) };
        team.once(|| {
            let value = match (reduction.fold, pass.whole) {
                (Fold::Mean, Some(whole)) => value / whole.to(ty),
                (Fold::Length, Some(_)) => value.sqrt(),
                _ => value,
            };
            pass.blend.store(pass.result.group(own), value);
            // A group that has only NaN, and drops them, picks nothing.
            let is_none = pass.whole.map(|_| index.eq(i32::MAX));
            let index = is_none.map_or(index, |is_none| is_none.select(Val::int(0), index));
            pass.indices.iter().for_each(|indices| indices.set(own, index));
        });
    }))
}
