//! Written by `scripts/bindings`, from NVIDIA's headers.
#![allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks, reason = "made by bindgen")]

#[rustfmt::skip]
pub mod libcuda;
#[rustfmt::skip]
pub mod nvrtc;
