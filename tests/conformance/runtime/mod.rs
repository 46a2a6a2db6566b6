//! Devices, streams, memory and graphs.

#[cfg(feature = "cudarc")]
mod cudarc;
mod foreign;
mod graphs;
mod kernels;
mod memory;
mod ordering;

pub fn register(suite: &mut cufft_tests::Suite) {
    #[cfg(feature = "cudarc")]
    cudarc::register(suite);
    foreign::register(suite);
    graphs::register(suite);
    kernels::register(suite);
    memory::register(suite);
    ordering::register(suite);
}
