//! Tensors as kernels see them.

use kernel_builder::{
    Array, Grid, Size, Val, coordinates, for_each, for_each_block, for_each_thread, parameters,
    reduce_block, repeat, thread, when,
};
use library_common::Type;

use crate::problem::{BlendView, Data, Tensor};

parameters! {
    Axes => AxesView {
        sizes: Vec<Size>,
        strides: Vec<Size>,
    }
}

impl AxesView {
    pub fn offset(&self, places: &[Val]) -> Val {
        places
            .iter()
            .zip(&self.strides)
            .fold(Val::int(0), |sum, (&place, &stride)| place.fma(stride, sum))
    }

    pub fn offset_of(&self, index: Val) -> Val {
        self.offset(&coordinates(index, &self.sizes))
    }
}

parameters! {
    /// A tensor whose axes are in two sets: those that tell groups apart, and those within a group.
    Grouped => GroupedView {
        ty: Type,
        address: u64,
        groups: Axes,
        members: Axes,
    }
}

impl GroupedView {
    pub fn array(&self) -> Array {
        Array { address: self.address, ty: self.ty }
    }

    /// The first member of a group.
    pub fn group(&self, group: Val) -> Array {
        self.array().from(self.groups.offset_of(group))
    }

    pub fn at(&self, group: Val, member: Val) -> Array {
        self.group(group).from(self.members.offset_of(member))
    }

    pub fn get(&self, group: Val, member: Val) -> Val {
        self.at(group, member).get(0)
    }

    /// For a tensor that was kept [whole](Data::whole).
    pub fn place(&self, places: &[Val]) -> Array {
        self.array().from(self.groups.offset(places))
    }
}

impl Data {
    pub fn size(&self, value: i64) -> Size {
        Size::among(value, self.tensor.elements().max(self.tensor.extent()))
    }

    fn axes(&self, pairs: impl IntoIterator<Item = (i64, i64)>) -> Axes {
        let (sizes, strides) =
            pairs.into_iter().map(|(size, stride)| (self.size(size), self.size(stride))).unzip();
        Axes { sizes, strides }
    }

    /// With every axis as it is.
    pub fn whole(&self) -> Grouped {
        let Tensor { ty, sizes, strides } = &self.tensor;
        let groups = self.axes(sizes.iter().copied().zip(strides.iter().copied()));
        Grouped { ty: *ty, address: self.address, groups, members: self.axes([]) }
    }

    /// Neighbouring axes are merged where they can be, since each costs a division.
    pub fn grouped(&self, is_within: impl Fn(usize) -> bool) -> Grouped {
        let [groups, members] = [false, true].map(|within| {
            let mut merged: Vec<(i64, i64)> = Vec::new();
            for axis in (0..self.tensor.sizes.len()).filter(|&axis| is_within(axis) == within) {
                match (merged.last_mut(), self.tensor.sizes[axis], self.tensor.strides[axis]) {
                    (_, 1, _) => {}
                    (Some(last), size, stride) if last.1 == size * stride => {
                        *last = (last.0 * size, stride)
                    }
                    (_, size, stride) => merged.push((size, stride)),
                }
            }
            self.axes(merged)
        });
        Grouped { ty: self.tensor.ty, address: self.address, groups, members }
    }

    pub fn flat(&self) -> Grouped {
        self.grouped(|_| false)
    }
}

impl BlendView {
    pub fn store(self, place: Array, value: Val) {
        self.store_run(place, &[value]);
    }

    /// The values are neighbours, and are moved in one access.
    pub fn store_run(self, place: Array, values: &[Val]) {
        let mut values: Vec<_> = values.iter().map(|&value| self.alpha * value).collect();
        if let Some(beta) = self.beta {
            let old = place.get_run(values.len());
            values.iter_mut().zip(old).for_each(|(value, old)| *value = beta.fma(old, *value));
        }
        place.set_run(&values);
    }
}

parameters! {
    /// Who works on each group: a thread if it is small, and otherwise a block.
    #[derive(Copy)]
    Teams => Team {
        is_alone: bool,
        groups: Size,
        members: Size,
    }
}

impl Teams {
    pub fn new(data: &Data, is_within: impl Fn(usize) -> bool) -> (Self, Grid) {
        let sizes = data.tensor.sizes.iter().enumerate();
        let members: i64 =
            sizes.filter(|(axis, _)| is_within(*axis)).map(|(_, size)| size).product();
        let (groups, is_alone) = (data.tensor.elements() / members, members <= FEW_MEMBERS);
        let grid = if is_alone { Grid::over(groups) } else { Grid::of_blocks(groups) };
        (Self { is_alone, groups: data.size(groups), members: data.size(members) }, grid)
    }
}

/// A block has too little to do in a group of this many members.
pub const FEW_MEMBERS: i64 = 64;

impl Team {
    pub fn each_group(self, body: impl FnOnce(Val)) {
        if self.is_alone {
            for_each(self.groups, body)
        } else {
            for_each_block(0, self.groups, body)
        }
    }

    pub fn each_member(self, body: impl FnOnce(Val)) {
        if self.is_alone { repeat(self.members, body) } else { for_each_thread(self.members, body) }
    }

    pub fn once(self, body: impl FnOnce()) {
        if self.is_alone { body() } else { when(thread().eq(0), body) }
    }

    /// Every thread of the team gets the result.
    pub fn fold(
        self,
        start: Val,
        combine: fn(Val, Val) -> Val,
        term: impl FnOnce(Val) -> Val,
    ) -> Val {
        let total = start.variable();
        self.each_member(|member| total.set(combine(total, term(member))));
        if self.is_alone { total } else { reduce_block([total], |[a], [b]| [combine(a, b)])[0] }
    }

    pub fn sum(self, ty: Type, term: impl FnOnce(Val) -> Val) -> Val {
        self.fold(Val::zero(ty.wide()), |a, b| a + b, term)
    }
}

/// Only the axes of space are checked.
pub fn is_inside(places: &[Val], sizes: &[Val]) -> Val {
    places
        .iter()
        .zip(sizes)
        .skip(2)
        .fold(places[0].ge(0), |all, (place, &size)| all & place.ge(0) & place.lt(size))
}
