//! One body of tests for every back end, against an independent float64 reference.

#[macro_use]
mod devices;

mod algorithms;
mod baselines;
mod blocks;
mod case;
mod cpu;
mod cuda;
mod emulated;
mod float16;
mod fused;
mod geometric;
mod hubs;
mod large;
mod layers;
mod learned;
#[cfg(feature = "cuda")]
mod mock_driver;
#[cfg(feature = "cuda")]
mod nvrtc;
mod operators;
mod optimizers;
mod reference;
mod spmm;
mod tape;

use monograph_harness::emulator;
