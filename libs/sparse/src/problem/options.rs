//! How a matrix is stored, and what a call does with it.

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Operation {
    None,
    Transpose,
    Adjoint,
}

/// The first index.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Base {
    #[default]
    Zero,
    One,
}

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Fill {
    #[default]
    Lower,
    Upper,
}

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Diagonal {
    #[default]
    Stored,
    Unit,
}

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Symmetry {
    #[default]
    General,
    Symmetric,
    Hermitian,
    Triangular,
}

/// How the elements of a dense matrix or of a block are stored.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Order {
    Columns,
    Rows,
}
kernel_builder::constant_parameter!(Order);

/// Whether a conversion moves the values, or only the indices.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Action {
    Symbolic,
    Numeric,
}

/// What the older calls know of a matrix, beside its arrays.
#[derive(Clone, Default)]
pub struct Description {
    pub symmetry: Symmetry,
    pub fill: Fill,
    pub diagonal: Diagonal,
    pub base: Base,
}
