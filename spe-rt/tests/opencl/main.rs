//! Kernels in OpenCL C, compiled and run. These tests need clang, the SPU compiler and PoCL.

mod against_pocl;
#[allow(dead_code, reason = "the times are for the benchmark")]
mod case;
mod error_bounds;
mod random_kernels;
mod runtime;
mod staging;
mod workloads;

use spe_rt::{Device, Queue, Simulator};

/// Runs `test` at full speed with SPEs on threads of their own, and then under the checker, which also makes
/// transfers finish late.
fn on_both_simulators(test: impl Fn(&Queue)) {
    for simulator in [Simulator::builder().unchecked(), Simulator::builder().seed(1)] {
        test(&Device::with_spes(&simulator.build().unwrap(), 3).unwrap().queue());
    }
}
