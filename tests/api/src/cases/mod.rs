//! The cases, by the part of the API that they test.

pub struct Case {
    pub name: &'static str,
    pub run: fn(),
}

/// The cases that fill the GPU or measure its free memory. On a real GPU, others would disturb them.
pub const ALONE: [&str; 6] = [
    "forgotten_graphs_keep_no_heap",
    "freed_memory_serves_any_allocation",
    "frees_end_with_their_stream",
    "graphs_share_memory",
    "many_frees_behind_a_gate",
    "many_frees_end_with_a_synchronisation",
];

/// Lists a file's cases, and the helpers that those run as further processes.
macro_rules! cases {
    ($($case:ident),* $(; helpers: $($helper:ident),*)?) => {
        pub const CASES: &[super::Case] = &[$(super::Case { name: stringify!($case), run: $case }),*];
        pub const HELPERS: &[super::Case] = &[$($(super::Case { name: stringify!($helper), run: $helper }),*)?];
    };
}

macro_rules! files {
    ($($file:ident),*) => {
        pub fn all() -> impl Iterator<Item = &'static Case> + Send {
            [$($file::CASES),*].into_iter().flatten()
        }

        pub fn helpers() -> impl Iterator<Item = &'static Case> {
            [$($file::HELPERS),*].into_iter().flatten()
        }
    };
}

mod batches;
mod capture;
mod conditional;
mod context;
mod copy;
mod device;
pub mod graph;
pub mod graph_nodes;
mod large;
mod large_kernels;
mod launch;
mod life;
mod memory;
mod module;
pub mod pool;
mod process;
mod reuse;
mod scaling;
mod semaphore;
mod sharing;
pub mod stream;
pub mod texture;

files!(
    large,
    large_kernels,
    launch,
    life,
    process,
    device,
    context,
    memory,
    copy,
    pool,
    reuse,
    sharing,
    module,
    stream,
    capture,
    graph,
    graph_nodes,
    batches,
    conditional,
    scaling,
    semaphore,
    texture
);
