//! The pointwise part of a step. A thread takes one unit of one sample, in one direction.
//!
//! Past the end of its sample, a unit keeps its state, gives 0 and has gradients of 0.

use kernel_builder::{
    Array, Grid, Val, Vector, block, constant_parameter, for_each, kernel, parameters, when,
};
use library_common::{Result, Stream, Type};

use super::Call;
use crate::problem::Data;
use crate::problem::recurrent::{Cell, Saved, Weights};

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Step {
    Forward,
    AfterProjection,
    /// In the backward pass.
    BeforeProjection,
    Backward,
}
constant_parameter!(Step);

parameters! {
    /// An array by direction, row and unit.
    #[derive(Copy)]
    Rows => RowsView {
        ty: Type,
        address: u64,
        strides: [i64; 2],
    }
}

impl From<&Data> for Rows {
    fn from(Data { tensor, address }: &Data) -> Self {
        Self { ty: tensor.ty, address: *address, strides: [tensor.strides[0], tensor.strides[1]] }
    }
}

parameters! {
    /// The arrays are those of `Saved` and `Spaces`.
    Layer => LayerView {
        cell: Cell,
        clip: Option<[f64; 2]>,
        directions: i64,
        steps: i32,
        batch: i32,
        /// Of the cell, and of its output.
        widths: [i32; 2],
        lengths: Option<Vector>,
        biases: [Option<Rows>; 2],
        /// The input's product and the state's.
        sums: [Rows; 2],
        carried: [Rows; 2],
        states: Rows,
        cells: Option<Rows>,
        gates: Rows,
        recurrent: Rows,
        projected: Option<[Rows; 2]>,
        /// The layer's output or, in the backward pass, its gradient.
        output: Rows,
    }
}

impl Layer {
    pub fn new(
        call: &Call,
        saved: &Saved,
        weights: &Weights,
        lengths: Option<Vector>,
        output: &Data,
    ) -> Self {
        let Call { network, x, spaces, .. } = call;
        let strides = [network.output, output.tensor.strides[0]];
        Self {
            cell: network.cell,
            clip: network.clip,
            directions: network.directions,
            steps: x.steps as i32,
            batch: x.batch() as i32,
            widths: [network.hidden as i32, network.output as i32],
            lengths,
            biases: weights.biases.each_ref().map(|bias| bias.as_ref().map(Rows::from)),
            sums: [&spaces.sums, &spaces.recurrent].map(Rows::from),
            carried: spaces.carried.each_ref().map(Rows::from),
            states: (&saved.states).into(),
            cells: saved.cells.as_ref().map(Rows::from),
            gates: (&saved.gates).into(),
            recurrent: (&saved.recurrent).into(),
            projected: saved.projected.as_ref().map(|both| both.each_ref().map(Rows::from)),
            output: Rows { ty: output.tensor.ty, address: output.address, strides },
        }
    }

    pub fn run(&self, stream: Stream, what: Step, step: i64) -> Result {
        let width = self.widths
            [usize::from(matches!(what, Step::AfterProjection | Step::BeforeProjection))];
        let Grid([blocks, ..]) = Grid::over(i64::from(self.batch) * i64::from(width));
        let (layer, step) = (self, step as i32);
        kernel!(
            "recurrent_step",
            stream,
            Grid([blocks, self.directions, 1]),
            |what, step, width, layer| {
                for_each(layer.batch * width, |index| {
                    let (sample, is_forward) = (index / width, block(1).eq(0));
                    let time = is_forward.select(step, layer.steps - 1 - step);
                    let is_active =
                        time.lt(layer.lengths.map_or(layer.steps, |lengths| lengths.get(sample)));
                    let [now, next] = [0, 1].map(|later| (time + later) * layer.batch + sample);
                    let [before, after] =
                        [is_forward.select(now, next), is_forward.select(next, now)];
                    let unit = Unit {
                        layer: &layer,
                        index: index % width,
                        sample,
                        now,
                        before,
                        after,
                        is_active,
                    };
                    match what {
                        Step::Forward => unit.forward(),
                        Step::AfterProjection => {
                            unit.give(unit.at(layer.carried[0], sample).get(0))
                        }
                        Step::BeforeProjection => {
                            let [_, gradient] =
                                layer.projected.expect("only a projection has this step");
                            unit.at(gradient, now).set(0, unit.or_zero(unit.take_gradient()));
                        }
                        Step::Backward => unit.backward(),
                    }
                });
            }
        )
    }
}

struct Unit<'a> {
    layer: &'a LayerView,
    index: Val,
    sample: Val,
    /// The rows of this time, and of the states before and after the step.
    now: Val,
    before: Val,
    after: Val,
    is_active: Val,
}

impl Unit<'_> {
    fn at(&self, RowsView { ty, address, strides }: RowsView, row: Val) -> Array {
        Array { address, ty }.from(strides[0] * block(1) + strides[1] * row + self.index)
    }

    fn gate(&self, rows: RowsView, row: Val, gate: usize) -> Array {
        self.at(rows, row).from(self.layer.widths[0] * gate)
    }

    fn set_gates(&self, rows: RowsView, values: &[Val]) {
        (0..).zip(values).for_each(|(gate, &value)| self.gate(rows, self.now, gate).set(0, value));
    }

    fn or_zero(&self, value: Val) -> Val {
        self.is_active.select(value, 0)
    }

    /// A cell state is clipped where it is used, and kept as it is.
    fn clipped(&self, cell: Val) -> Val {
        self.layer.clip.map_or(cell, |bounds| {
            let [low, high] = bounds.map(|bound| bound.to(cell.ty));
            cell.lt(low).select(low, cell.gt(high).select(high, cell))
        })
    }

    /// A cell state that is at a bound, or past it, passes no gradient on.
    fn unless_clipped(&self, cell: Val, gradient: Val) -> Val {
        self.layer.clip.map_or(gradient, |bounds| {
            let [low, high] = bounds.map(|bound| bound.to(cell.ty));
            (cell.le(low) | cell.ge(high)).select(Val::zero(cell.ty), gradient)
        })
    }

    /// Sets the state after the step, and the output.
    fn give(&self, new: Val) {
        let (layer, old) = (self.layer, self.at(self.layer.states, self.before).get(0));
        self.at(layer.states, self.after).set(0, self.is_active.select(new, old));
        self.at(layer.output, self.now).set(0, self.or_zero(new));
    }

    /// The gradient of the state after the step. An active unit starts that of the state before it at 0.
    fn take_gradient(&self) -> Val {
        let place = self.at(self.layer.carried[0], self.sample);
        let carried = place.get(0);
        when(self.is_active, || place.set(0, 0));
        carried + self.at(self.layer.output, self.now).get(0)
    }

    fn forward(&self) {
        let layer = self.layer;
        let part = |side: usize, gate| {
            let sum = self.gate(layer.sums[side], [self.now, self.sample][side], gate).get(0);
            layer.biases[side].map_or(sum, |bias| sum + self.gate(bias, Val::int(0), gate).get(0))
        };
        let sum = |gate| part(0, gate) + part(1, gate);
        let new = match layer.cell {
            Cell::Relu | Cell::Tanh => {
                let x = sum(0);
                let new = if layer.cell == Cell::Tanh {
                    x.tanh()
                } else {
                    x.lt(0).select(Val::zero(x.ty), x)
                };
                self.set_gates(layer.gates, &[new]);
                new
            }
            Cell::Lstm => {
                let cells = layer.cells.expect("an LSTM has them");
                let gates @ [input, forget, candidate, output] =
                    [sum(0).sigmoid(), sum(1).sigmoid(), sum(2).tanh(), sum(3).sigmoid()];
                let old = self.at(cells, self.before).get(0);
                let cell = forget.fma(self.clipped(old), input * candidate);
                self.at(cells, self.after).set(0, self.is_active.select(cell, old));
                self.set_gates(layer.gates, &gates);
                output * self.clipped(cell).tanh()
            }
            Cell::Gru => {
                let (reset, update, of_state) = (sum(0).sigmoid(), sum(1).sigmoid(), part(1, 2));
                let candidate = reset.fma(of_state, part(0, 2)).tanh();
                self.set_gates(layer.gates, &[reset, update, candidate]);
                self.set_gates(layer.recurrent, &[of_state]);
                update.fma(self.at(layer.states, self.before).get(0) - candidate, candidate)
            }
        };
        match layer.projected {
            Some([raw, _]) => self.at(raw, self.now).set(0, self.or_zero(new)),
            None => self.give(new),
        }
    }

    fn backward(&self) {
        let layer = self.layer;
        let gradient = match layer.projected {
            Some(_) => self.at(layer.sums[1], self.sample).get(0),
            None => self.take_gradient(),
        };
        let gate = |gate| self.gate(layer.gates, self.now, gate).get(0);
        let (sigmoid_slope, tanh_slope) = (|y: Val| y * (-y + 1), |y: Val| -y * y + 1);
        let set = |rows, values: &[Val]| {
            self.set_gates(rows, &Vec::from_iter(values.iter().map(|&it| self.or_zero(it))))
        };
        match layer.cell {
            Cell::Relu => set(layer.gates, &[gate(0).gt(0).select(gradient, 0)]),
            Cell::Tanh => set(layer.gates, &[gradient * tanh_slope(gate(0))]),
            Cell::Lstm => {
                let (cells, carried) = (
                    layer.cells.expect("an LSTM has them"),
                    self.at(layer.carried[1], self.sample),
                );
                let [input, forget, candidate, output] = [0, 1, 2, 3].map(gate);
                let [old, cell] = [self.before, self.after].map(|row| self.at(cells, row).get(0));
                let squashed = self.clipped(cell).tanh();
                let of_cell = carried.get(0)
                    + self.unless_clipped(cell, gradient * output * tanh_slope(squashed));
                when(self.is_active, || carried.set(0, self.unless_clipped(old, of_cell * forget)));
                let gradients = [
                    of_cell * candidate * sigmoid_slope(input),
                    of_cell * self.clipped(old) * sigmoid_slope(forget),
                    of_cell * input * tanh_slope(candidate),
                    gradient * squashed * sigmoid_slope(output),
                ];
                set(layer.gates, &gradients);
            }
            Cell::Gru => {
                let [reset, update, candidate] = [0, 1, 2].map(gate);
                let (old, of_state) =
                    (self.at(layer.states, self.before), self.at(layer.recurrent, self.now));
                let of_candidate = gradient * (-update + 1) * tanh_slope(candidate);
                let of_reset = of_candidate * of_state.get(0) * sigmoid_slope(reset);
                let of_update = gradient * (old.get(0) - candidate) * sigmoid_slope(update);
                when(self.is_active, || {
                    self.at(layer.carried[0], self.sample).set(0, gradient * update)
                });
                set(layer.gates, &[of_reset, of_update, of_candidate]);
                set(layer.recurrent, &[of_reset, of_update, of_candidate * reset]);
            }
        }
    }
}
