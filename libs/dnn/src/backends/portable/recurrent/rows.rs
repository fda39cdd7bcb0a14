//! Between the program's sequences and our rows.

use kernel_builder::{
    Array, Grid, Size, Val, Vector, coordinates, for_each, kernel, or_zero, parameters, when,
};
use library_common::{Result, Stream};

use crate::problem::Data;
use crate::problem::recurrent::{Order, Sequences};

parameters! {
    #[derive(Copy)]
    Layout => LayoutView {
        order: Order,
        /// The times, the samples and the width.
        sizes: [Size; 3],
        /// The lengths and the starts, unless all samples are as long as can be.
        lists: Option<Vector>,
        theirs: Vector,
        ours: Vector,
    }
}

impl Layout {
    fn new((sequences, address): (&Sequences, u64), lists: Option<Vector>, rows: &Data) -> Self {
        let order = match sequences.order {
            Order::Packed if lists.is_none() => Order::TimeMajor,
            order => order,
        };
        let sizes =
            [sequences.steps, sequences.batch(), sequences.width].map(|size| rows.size(size));
        let (theirs, ours) =
            (Vector::dense(sequences.ty, address), Vector::dense(rows.tensor.ty, rows.address));
        Self { order, sizes, lists, theirs, ours }
    }
}

impl LayoutView {
    /// Gives `visit` each element of ours, the program's, and whether they are within their sample.
    fn each(self, visit: impl FnOnce(Array, Array, Val)) {
        let [times, samples, width] = self.sizes;
        for_each(times * samples * width, |index| {
            let at = coordinates(index, &self.sizes);
            let row = match (self.order, self.lists) {
                (Order::Packed, Some(lists)) => lists.get(samples + at[0]) + at[1],
                (Order::BatchMajor, _) => at[1] * times + at[0],
                _ => at[0] * samples + at[1],
            };
            let length = self.lists.map_or(times, |lists| lists.get(at[1]));
            visit(self.ours.at(index), self.theirs.at(row * width + at[2]), at[0].lt(length));
        });
    }
}

/// Rows past the end of a sample become 0.
pub fn gather(
    stream: Stream,
    from: (&Sequences, u64),
    lists: Option<Vector>,
    rows: &Data,
) -> Result {
    let layout = Layout::new(from, lists, rows);
    kernel!("gather_rows", stream, Grid::over(rows.tensor.elements()), |layout| {
        layout.each(|ours, theirs, is_within| {
            ours.set(0, or_zero(is_within, theirs.ty.wide(), || theirs.get(0)))
        });
    })
}

pub fn scatter(
    stream: Stream,
    rows: &Data,
    lists: Option<Vector>,
    to: (&Sequences, u64),
) -> Result {
    let (layout, fill) = (Layout::new(to, lists, rows), to.0.fill);
    kernel!("scatter_rows", stream, Grid::over(rows.tensor.elements()), |layout, fill| {
        layout.each(|ours, theirs, is_within| match layout.order {
            Order::Packed => when(is_within, || theirs.set(0, ours.get(0))),
            _ => theirs.set(0, is_within.select(ours.get(0), fill)),
        });
    })
}
