//! Graphs, models, and the lowering of both to a [`Plan`] of primitive [`ops`].
//!
//! This crate computes nothing on samples. It is apart from `monograph` so that the build script
//! can lower the presets and compile them for the GPU ahead of time.

pub mod block;
pub mod dropout;
mod error;
pub mod graph;
mod lower;
pub mod model;
pub mod ops;
mod packing;
pub mod placement;
mod plan;
mod renumbering;
mod tensor;

pub use error::{Error, Result};
pub use packing::Packing;
pub use plan::Plan;
pub use tensor::Tensor;
