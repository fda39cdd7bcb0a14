//! Which number stands for which operation, in each generation.

use crate::operation::matrix;
use crate::operation::memory::{access, ds, format, image};
use crate::{
    Access, BufferOp, Cache, Compare, DsOp, Generation, ImageOp, Level, Mfma, ScalarOp, Test, Type,
    VectorOp,
};

/// Runs of consecutive opcodes: the number of the first, then each one's mnemonic and operation.
pub type Table<T> = &'static [(u32, &'static [(&'static str, T)])];

/// Makes a [`Table`] of the operations in `$scope`. An opcode is written as its mnemonic, followed by
/// `=operation` if the operation has another name.
macro_rules! table {
    (@operation $scope:ident $mnemonic:ident) => { $scope::$mnemonic };
    (@operation $scope:ident $mnemonic:ident $operation:ident) => { $scope::$operation };
    ($scope:ident; $($first:literal $($mnemonic:ident $(= $operation:ident)?)+;)*) => {
        &[$((
            $first,
            &[$((stringify!($mnemonic), table!(@operation $scope $mnemonic $($operation)?))),+],
        )),*]
    };
}

mod gfx10;
mod gfx11;
mod gfx12;
mod gfx9;

pub struct Opcodes {
    /// Has the opcodes that this generation shares with another.
    base: Option<&'static Opcodes>,
    /// SOP2 from 0, SOP1 from 0x100, SOPC from 0x200, SOPK from 0x300, SOPP from 0x400 and SMEM from
    /// 0x500.
    pub scalar: Table<ScalarOp>,
    /// Numbered as `scalar`.
    pub scalar_float: Table<VectorOp>,
    /// Numbered as in VOP3, with VOP3P from 0x400. Comparisons take the numbers below 0x100.
    pub vector: Table<VectorOp>,
    pub compare: fn(u32) -> Option<Compare>,
    /// By their number in VOP3P.
    pub matrix: Table<Mfma>,
    /// The halves of VOPD.
    pub dual: Table<VectorOp>,
    pub scalar_load: Table<Access>,
    /// The mnemonics of this table and the next three lack their encoding's prefix.
    pub ds: Table<DsOp>,
    /// FLAT, GLOBAL, SCRATCH and untyped MUBUF share their opcodes.
    pub access: Table<Access>,
    pub format: Table<BufferOp>,
    pub image: Table<(ImageOp, Level)>,
    /// Numbered as `access`, with SMEM from 0x100.
    pub cache: Table<Cache>,
}

impl Opcodes {
    const NONE: Self = Self {
        base: None,
        scalar: &[],
        scalar_float: &[],
        vector: &[],
        compare: |_| None,
        matrix: &[],
        dual: &[],
        scalar_load: &[],
        ds: &[],
        access: &[],
        format: &[],
        image: &[],
        cache: &[],
    };

    pub fn of(generation: Generation) -> &'static Self {
        match generation {
            Generation::Gfx9 => &gfx9::GFX906,
            Generation::Gfx90a => &gfx9::GFX90A,
            Generation::Gfx942 => &gfx9::GFX942,
            Generation::Gfx10_1 => &gfx10::GFX10_1,
            Generation::Gfx10_3 => &gfx10::GFX10_3,
            Generation::Gfx11 => &gfx11::GFX11,
            Generation::Gfx12 => &gfx12::GFX12,
        }
    }

    fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |layer| layer.base)
    }

    /// The mnemonic and the operation that `code` stands for in one of the tables.
    pub fn find<T: Copy + 'static>(
        &self,
        table: impl Fn(&Self) -> Table<T>,
        code: u32,
    ) -> Option<(&'static str, T)> {
        let mut runs = self.layers().flat_map(table);
        runs.find_map(|(first, run)| run.get(code.checked_sub(*first)? as usize)).copied()
    }

    pub fn find_compare(&self, code: u32) -> Option<Compare> {
        self.layers().find_map(|layer| (layer.compare)(code))
    }
}
