//! Batches of matrix products, on [`tiled_gemm`]. A tensor's last two axes are those of its matrices.

use kernel_builder::{Array, Size, Val, alignment, coordinates, parameters};
use library_common::{Queue, Result, Type, unsupported};
use tiled_gemm::{
    Access, Factors, Index, LARGEST, LONGEST_RUN, Operand, Place, Shape, Sink, WIDEST,
};

use crate::problem::{Blend, Data};

parameters! {
    Matrices => MatricesView {
        ty: Type,
        address: u64,
        /// For each axis of the batch: its size, how many neighbouring products share a matrix, and the stride.
        batch: Vec<([i32; 2], i64)>,
        /// In bytes.
        steps: [Size; 2],
    }
}

impl Matrices {
    /// Also returns how many neighbours one access can move along each of the last two axes.
    fn new(Data { tensor, address }: &Data, batch: &[i64]) -> (Self, [usize; 2]) {
        let (ty, sizes, bytes) = (tensor.ty, &tensor.sizes, tensor.ty.bytes() as i64);
        let stride = |axis: usize| if sizes[axis] == 1 { 0 } else { tensor.strides[axis] };
        let own = [batch.len(), batch.len() + 1];
        let extent = own.iter().map(|&axis| sizes[axis] * stride(axis) * bytes).sum();
        let width = |along: usize| {
            let others = (0..sizes.len()).filter(|&axis| axis != along).map(stride);
            let distances = others.chain([*address as i64 / bytes, sizes[along]]);
            if stride(along) == 1 { alignment(WIDEST / ty.bytes(), distances) } else { 1 }
        };
        let axes = batch.iter().enumerate().filter(|(_, size)| **size > 1);
        let batch =
            axes.map(|(axis, &size)| ([size as i32, (size / sizes[axis]) as i32], stride(axis)));
        let steps = own.map(|axis| Size::offset(stride(axis) * bytes, extent));
        (Self { ty, address: *address, batch: batch.collect(), steps }, own.map(width))
    }
}

impl MatricesView {
    fn member(&self, index: Val) -> Self {
        let sizes: Vec<_> = self.batch.iter().map(|([size, _], _)| *size).collect();
        let places = coordinates(index, &sizes).into_iter().zip(&self.batch);
        let step = |array: Array, (place, &([_, share], stride)): (Val, &([Val; 2], Val))| {
            array.from(place / share * stride)
        };
        Self { address: places.fold(self.array(), step).address, ..self.clone() }
    }

    /// For a tensor of single numbers.
    fn value(&self, index: Val) -> Val {
        self.member(index).array().get(0)
    }
}

impl Operand for MatricesView {
    fn array(&self) -> Array {
        Array { address: self.address, ty: self.ty }
    }

    fn place(&self, index: Index, value: Val) -> Place {
        Place { index: value, offset: self.step(index) * value, coordinates: Vec::new() }
    }

    fn step(&self, index: Index) -> Val {
        self.steps[index as usize]
    }
}

parameters! {
    Pair => PairView {
        factors: [Matrices; 2],
        k: i32,
        limit: Option<Matrices>,
    }
}

impl Factors for PairView {
    fn member(&self, batch: Val) -> ([impl Operand; 2], Val) {
        let k = self.limit.as_ref().map_or(self.k, |limit| limit.value(batch).max(0).min(self.k));
        (self.factors.each_ref().map(|factor| factor.member(batch)), k)
    }
}

parameters! {
    Output => OutputView {
        result: Matrices,
        blend: Blend,
        /// Of the rows and the columns.
        limits: [Option<Matrices>; 2],
        padding: f64,
    }
}

impl Sink for OutputView {
    type Place = Val;

    fn member(&self, batch: Val) -> Self {
        let limits = self.limits.each_ref().map(|limit| limit.as_ref().map(|it| it.member(batch)));
        Self { result: self.result.member(batch), limits, ..*self }
    }

    fn place(&self, _: usize, index: Val) -> Val {
        index
    }

    fn store(&self, [&row, &column]: [&Val; 2], sums: &[Val]) {
        let padded = |(index, &sum): (usize, &Val)| {
            let limits = self.limits.iter().zip([row + index, column]);
            let tests =
                limits.filter_map(|(limit, at)| Some(at.lt(limit.as_ref()?.array().get(0))));
            tests.fold(sum, |sum, is_inside| is_inside.select(sum, self.padding.to(sum.ty)))
        };
        let [down, across] = self.result.steps;
        let place = self.result.array().at_byte(down * row + across * column);
        self.blend.store_run(place, &Vec::from_iter(sums.iter().enumerate().map(padded)));
    }
}

/// All three have the same rank.
pub fn multiply(queue: &Queue, factors: [&Data; 2], blend: Blend, result: &Data) -> Result {
    multiply_within(queue, factors, [None; 3], 0.0, blend, result)
}

/// `limits` may give m, n and k for each member of the batch. Past m and n, the result is the padding.
pub fn multiply_within(
    queue: &Queue,
    [a, b]: [&Data; 2],
    [m_limit, n_limit, k_limit]: [Option<&Data>; 3],
    padding: f64,
    blend: Blend,
    result: &Data,
) -> Result {
    let (batch, &[m, n]) = result.tensor.sizes.split_last_chunk().expect("a matrix has two axes");
    let (rank, k) = (batch.len() + 2, a.tensor.sizes[batch.len() + 1]);
    // The core wants a column's elements to be neighbours.
    if n > 1 && (m == 1 || result.tensor.strides[rank - 1] < result.tensor.strides[rank - 2]) {
        let (factors, limits) = ([b.transposed(), a.transposed()], [n_limit, m_limit, k_limit]);
        return multiply_within(
            queue,
            factors.each_ref(),
            limits,
            padding,
            blend,
            &result.transposed(),
        );
    }
    let batches = batch.iter().product();
    if [m, n, k, batches].iter().any(|&size| size > LARGEST) {
        return unsupported("a dimension of 2^31 or more");
    }
    let factor = |data: &Data, lines: i64| {
        let (matrices, mut widths) = Matrices::new(data, batch);
        let mut runs = [lines, k].map(|size| alignment(LONGEST_RUN, [size]));
        if k_limit.is_some() {
            (widths[1], runs[1]) = (1, 1);
        }
        let is_along_line = lines > 1 && data.tensor.strides[rank - 2] == 1;
        let along = if is_along_line { Index::Line } else { Index::K };
        (
            matrices,
            Access {
                ty: data.tensor.ty,
                along,
                width: widths[along as usize],
                runs,
                coordinates: 0,
            },
        )
    };
    let (a, b) = (factor(a, m), factor(&b.transposed(), n));
    let listed = |limit: Option<&Data>| limit.map(|limit| Matrices::new(limit, batch).0);
    let (result, [width, _]) = Matrices::new(result, batch);
    let ty = if [a.1.ty, b.1.ty].contains(&Type::F64) { Type::F64 } else { Type::F32 };
    let shape = Shape { size: [m, n, k], batches, is_uneven: k_limit.is_some(), ty, width };
    let pair = Pair { factors: [a.0, b.0], k: k as i32, limit: listed(k_limit) };
    let output = Output { result, blend, limits: [m_limit, n_limit].map(listed), padding };
    tiled_gemm::multiply("product", queue, shape, [a.1, b.1], &pair, &output)
}
