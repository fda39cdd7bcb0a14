//! CUDA's rules and state. `bindings` names the function that serves each entry point.

pub mod array;
pub mod context;
pub mod device;
pub mod driver;
pub mod event;
pub mod graph;
pub mod graphics;
pub mod launch;
pub mod link;
pub mod memory;
pub mod module;
pub mod native;
pub mod pointer;
pub mod private;
pub mod stream;
pub mod texture;
