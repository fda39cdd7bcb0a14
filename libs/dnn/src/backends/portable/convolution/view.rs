//! A tensor seen as a matrix. Each of the matrix's two indices is a number with several digits, and each
//! digit walks along one axis of the tensor. Two digits may walk along the same axis, as a pixel and a
//! tap of the filter do, and may then leave the tensor for its padding.

use kernel_builder::{Array, Divisor, Size, Val, alignment, parameters};
use library_common::Type;
use tiled_gemm::{Access, Index, LONGEST_RUN, Operand, Place, WIDEST};

use crate::problem::Data;

#[derive(Clone, Copy)]
pub struct Walk {
    pub axis: usize,
    pub size: i64,
    pub step: i64,
    /// The kernel [sets](MatrixView::resize) the size, to at most that given.
    pub varies: bool,
}

impl Walk {
    pub fn new(axis: usize, size: i64, step: i64) -> Self {
        Self { axis, size, step, varies: false }
    }
}

/// Where the digits start on one axis of the tensor.
#[derive(Clone, Copy, Default)]
pub struct Start {
    pub place: i64,
    /// The kernel [moves](MatrixView::shift) it, by at least the first and at most the second.
    pub shifts: [i64; 2],
}

/// What a matrix is made from.
pub struct Walks {
    /// By axis.
    pub starts: Vec<Start>,
    /// The digits of each index, of which the last changes fastest.
    pub indices: [Vec<Walk>; 2],
    /// From one group's matrix to the next. Its size is that of the groups.
    pub groups: Walk,
}

parameters! {
    #[derive(Copy)]
    Digit => DigitView {
        size: Divisor,
        /// In bytes.
        stride: Size,
        /// The axis and the step along it, if that axis has a window.
        walk: Option<(usize, i32)>,
        /// The axis, if the size varies.
        varies_on: Option<usize>,
    }
}

parameters! {
    /// An axis on which the digits may leave the tensor.
    #[derive(Copy)]
    Window => WindowView {
        axis: usize,
        start: i32,
        size: i32,
    }
}

parameters! {
    Matrix => MatrixView {
        ty: Type,
        address: u64,
        /// In bytes, as are the next two.
        group_stride: i64,
        start: Size,
        /// Those of the axes whose start the kernel moves.
        strides: Vec<(usize, Size)>,
        windows: Vec<Window>,
        digits: [Vec<Digit>; 2],
    }
}

/// A matrix, with what the host needs to plan its product.
pub struct Described {
    pub matrix: Matrix,
    pub size: [i64; 2],
    pub access: Access,
    /// The distances between neighbours, in elements.
    pub steps: [i64; 2],
}

impl Walks {
    fn leave(&self, axis: usize, size: i64) -> bool {
        let Start { place, shifts } = self.starts[axis];
        let walks = || self.indices.iter().flatten().filter(|walk| walk.axis == axis);
        let spans = || walks().map(|walk| (walk.size - 1) * walk.step);
        place + shifts[0] + spans().map(|span| span.min(0)).sum::<i64>() < 0
            || place + shifts[1] + spans().map(|span| span.max(0)).sum::<i64>() >= size
    }

    /// `padded` says whether the walks can leave the tensor at all.
    pub fn over(&self, Data { tensor, address }: &Data, padded: bool) -> Described {
        let (ty, bytes, axes) = (tensor.ty, tensor.ty.bytes() as i64, 0..tensor.sizes.len());
        let has_window = |axis: usize| padded && self.leave(axis, tensor.sizes[axis]);
        let stride = |walk: &Walk| walk.step * tensor.strides[walk.axis];
        let is_plain = |walk: &Walk| !walk.varies && !has_window(walk.axis);
        // Each digit costs a division, so neighbours are merged where they can be.
        let indices = self.indices.each_ref().map(|walks| {
            let mut merged: Vec<Walk> = Vec::new();
            for walk in walks.iter().filter(|walk| walk.size > 1 || walk.varies) {
                match merged.last_mut() {
                    Some(last)
                        if is_plain(last)
                            && is_plain(walk)
                            && stride(last) == walk.size * stride(walk) =>
                    {
                        *last = Walk { size: last.size * walk.size, ..*walk }
                    }
                    _ => merged.push(*walk),
                }
            }
            merged
        });

        let start = axes.clone().map(|axis| self.starts[axis].place * tensor.strides[axis]).sum();
        let shifted = axes.clone().filter(|&axis| self.starts[axis].shifts != [0; 2]);
        let group_stride = if self.groups.size > 1 { stride(&self.groups) } else { 0 };
        let last = indices.each_ref().map(|walks| walks.last());
        let steps = last.map(|walk| walk.map_or(i64::MAX, |walk| stride(walk).abs()));
        let run =
            |walk: &Walk| if is_plain(walk) { alignment(LONGEST_RUN, [walk.size]) } else { 1 };
        let runs = last.map(|walk| walk.map_or(1, run));
        let along = if steps[0] < steps[1] { Index::Line } else { Index::K };
        let mut strides = indices.each_ref().map(|walks| Vec::from_iter(walks.iter().map(stride)));
        let most = if strides[along as usize].pop() == Some(1) { runs[along as usize] } else { 1 };
        let distances = [*address as i64 / bytes, start, group_stride].into_iter();
        let distances = distances.chain(shifted.clone().map(|axis| tensor.strides[axis]));
        let width = alignment(most.min(WIDEST / ty.bytes()), distances.chain(strides.concat()));

        let offset = |elements: i64| Size::offset(elements * bytes, tensor.extent() * bytes);
        let digit = |walk: &Walk| Digit {
            size: Divisor(walk.size),
            stride: offset(stride(walk)),
            walk: has_window(walk.axis).then_some((walk.axis, walk.step as i32)),
            varies_on: walk.varies.then_some(walk.axis),
        };
        let window = |axis: usize| {
            let [start, size] = [self.starts[axis].place, tensor.sizes[axis]].map(|it| it as i32);
            has_window(axis).then_some(Window { axis, start, size })
        };
        let matrix = Matrix {
            ty,
            address: *address,
            group_stride: group_stride * bytes,
            start: offset(start),
            strides: shifted.map(|axis| (axis, offset(tensor.strides[axis]))).collect(),
            windows: axes.filter_map(window).collect(),
            digits: indices.each_ref().map(|walks| walks.iter().map(digit).collect()),
        };
        let access = Access { ty, along, width, runs, coordinates: matrix.windows.len() };
        let size = indices.map(|walks| walks.iter().map(|walk| walk.size).product());
        Described { matrix, size, access, steps }
    }
}

impl MatrixView {
    pub fn of_group(&self, group: Val) -> Self {
        Self { address: self.address + self.group_stride * group, ..self.clone() }
    }

    pub fn shift(&mut self, axis: usize, by: Val) {
        for &(_, stride) in self.strides.iter().filter(|&&(of, _)| of == axis) {
            self.start = self.start + stride * by;
        }
        for window in self.windows.iter_mut().filter(|window| window.axis == axis) {
            window.start = window.start + by;
        }
    }

    pub fn resize(&mut self, axis: usize, size: Val) {
        for digit in self.digits.iter_mut().flatten().filter(|it| it.varies_on == Some(axis)) {
            digit.size = size.into();
        }
    }

    pub fn length(&self, index: Index) -> Val {
        self.digits[index as usize].iter().fold(Val::int(1), |all, digit| all * digit.size.value)
    }
}

impl Operand for MatrixView {
    fn array(&self) -> Array {
        Array { address: self.address, ty: self.ty }
    }

    /// The first index carries the starts, since an operand's lines are placed only once.
    fn place(&self, index: Index, value: Val) -> Place {
        let start = |start: Val| if index == Index::Line { start } else { Val::zero(start.ty) };
        let mut coordinates: Vec<_> = self.windows.iter().map(|it| start(it.start)).collect();
        let (mut offset, mut rest) = (start(self.start), value);
        for (position, digit) in self.digits[index as usize].iter().enumerate().rev() {
            let (above, here) = if position == 0 { (rest, rest) } else { digit.size.divide(rest) };
            (rest, offset) = (above, offset + digit.stride * here);
            for (window, coordinate) in self.windows.iter().zip(&mut coordinates) {
                if let Some((_, step)) = digit.walk.filter(|&(axis, _)| axis == window.axis) {
                    *coordinate = *coordinate + here * step;
                }
            }
        }
        Place { index: value, offset, coordinates }
    }

    fn step(&self, index: Index) -> Val {
        self.digits[index as usize].last().map_or(Val::zero(self.start.ty), |digit| digit.stride)
    }

    fn limits(&self) -> Vec<Val> {
        self.windows.iter().map(|window| window.size).collect()
    }
}
