//! Each library's symbols, and how far each works, from the tables that the libraries are built from.

use library_common::export::{Support, Table};

pub struct Release {
    /// As in the catalog.
    pub name: &'static str,
    pub table: &'static Table,
    /// Each with whether NVIDIA's headers declare it.
    symbols: &'static [(&'static str, bool)],
}

macro_rules! symbols {
    (table: $table:ident, version: $version:expr; $($symbol:ident: $kind:ident,)*) => {
        (&tables::$table::TABLE, &[$((stringify!($symbol), symbols!(@is_documented $kind))),*])
    };
    (@is_documented undocumented) => { false };
    (@is_documented $kind:ident) => { true };
}

mod tables {
    pub use library_blas::{cublas, cublaslt};
    pub use library_cupti::cupti;
    pub use library_dnn::cudnn;
    pub use library_fft::cufft;
    pub use library_nccl::nccl;
    pub use library_nvml::nvml;
    pub use library_sparse::cusparse;
}

macro_rules! releases {
    ($($name:literal)*) => {
        &[$({
            let (table, symbols): (_, &[_]) = include!(concat!("../../libs/exports/", $name, "/symbols.rs"));
            Release { name: $name, table, symbols }
        }),*]
    };
}

pub static RELEASES: &[Release] = releases! {
    "cublas12" "cublas13" "cublaslt12" "cublaslt13" "cudnn8" "cudnn9" "cufft11" "cufft12"
    "cupti12" "cupti13" "cusparse12" "nccl2" "nvml1"
};

impl Release {
    pub fn named(name: &str) -> &'static Self {
        RELEASES.iter().find(|release| release.name == name).expect("each library is listed here")
    }

    pub fn symbols(&self) -> impl Iterator<Item = (&'static str, Support)> {
        let support = |&(name, is_documented)| (name, self.table.support(name, is_documented));
        self.symbols.iter().map(support)
    }
}
