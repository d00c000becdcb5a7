//! Written by `scripts/bindings`, from NVIDIA's headers.
#![allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks, reason = "made by bindgen")]

#[rustfmt::skip]
pub mod cublas;
#[rustfmt::skip]
pub mod cublas_lt;
#[rustfmt::skip]
pub mod cusparse;
