//! Runs a closure with vector instructions enabled. They reach only what is inlined into it.
//!
//! The bound `FnOnce` matters. Any other kind of closure is called through a shim, which may not be inlined.

/// Runs work with the widest vectors that the processor has.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// The same with AVX2.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn with_avx2<T>(avx2: pulp::x86::V3, work: impl FnOnce() -> T) -> T {
    avx2.vectorize(work)
}
