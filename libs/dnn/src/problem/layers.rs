//! The layers that are neither convolutions nor recurrent.

use kernel_builder::parameters;
use library_common::{Result, ensure};

use super::tensor::{Blend, Data, Tensor};

parameters! {
    /// What pooling covers for each output.
    #[derive(Default)]
    Window => WindowView {
        is_average: bool,
        counts_padding: bool,
        keeps_nan: bool,
        /// For each axis of space: the size, the padding and the stride.
        axes: Vec<[i32; 3]>,
    }
}

impl Window {
    pub fn output(&self, x: &Tensor) -> Result<Vec<i64>> {
        ensure(x.sizes.len() == self.axes.len() + 2)?;
        let mut sizes = x.sizes.clone();
        for (length, axis) in sizes[2..].iter_mut().zip(&self.axes) {
            let [size, padding, stride] = axis.map(i64::from);
            *length = (*length + 2 * padding - size).div_euclid(stride) + 1;
        }
        Ok(sizes)
    }

    /// Frameworks that round the output's size up pass one that is larger than we would compute.
    pub fn check(&self, x: &Tensor, y: &Tensor) -> Result {
        ensure(self.output(x)?.len() == y.sizes.len() && x.sizes[..2] == y.sizes[..2])
    }
}

/// What a softmax sums over.
#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    Instance,
    Channels,
}

impl Over {
    pub fn axes(self) -> impl Fn(usize) -> bool + Copy {
        move |axis| axis == 1 || axis > 1 && self == Self::Instance
    }
}

/// What has statistics of its own in a batch normalisation. Each such thing is called a feature.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    Channel,
    /// A channel at one place.
    Activation,
}

impl Feature {
    /// The axes that a feature's statistics are taken over.
    pub fn axes(self) -> impl Fn(usize) -> bool + Copy {
        move |axis| axis == 0 || axis > 1 && self == Self::Channel
    }

    pub fn features(self, x: &Tensor) -> Result<Tensor> {
        let sizes = x
            .sizes
            .iter()
            .enumerate()
            .map(|(axis, &size)| if self.axes()(axis) { 1 } else { size });
        Tensor::packed(x.ty.wide(), sizes.collect(), false)
    }
}

/// A step of training a batch normalisation, with `N` tensors and `L` lists.
pub struct Normalisation<const N: usize, const L: usize> {
    pub feature: Feature,
    pub tensors: [Data; N],
    /// What each list is: a packed tensor with a value for each feature.
    pub list: Tensor,
    /// The lists' addresses, or 0 for one that the program leaves out.
    pub lists: [u64; L],
    pub blend: Blend,
    pub epsilon: f64,
}

/// The tensors are x and y. The lists are the scale, the bias, the running mean and variance, and
/// the saved mean and inverse deviation.
pub type Training = Normalisation<2, 6>;

/// The tensors are x, dy and dx. The lists are the scale, the gradients of the scale and the bias,
/// and the saved mean and inverse deviation.
pub type Gradients = Normalisation<3, 5>;

parameters! {
    /// Local response normalisation divides by `(k + alpha * s) ^ beta`, where `s` is the mean square
    /// of a window of channels.
    #[derive(Copy)]
    Response => ResponseView {
        window: i32,
        alpha: f64,
        beta: f64,
        k: f64,
    }
}

#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub probability: f32,
    pub seed: u64,
    /// The address of the generator's state, which is its seed and the number of masks that it has made.
    /// It is 0 if there is none.
    pub state: u64,
}

impl Dropout {
    pub const STATE_BYTES: usize = 16;
}

/// Connectionist temporal classification. Class 0 is the blank.
pub struct Ctc {
    /// By time, sample and class.
    pub input: Data,
    /// Otherwise the input holds probabilities, and the gradients are by those.
    pub needs_softmax: bool,
    /// The addresses of the labels, of their number in each sample, and of each sample's length in time.
    pub lists: [u64; 3],
    pub most_labels: i64,
    pub costs: u64,
    pub gradients: Option<Data>,
    /// Whether a sample that is too short for its labels leaves its gradients as they were. Otherwise
    /// they become 0.
    pub skips_impossible: bool,
}
