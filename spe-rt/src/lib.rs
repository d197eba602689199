//! Run a function over an array on the Cell's SPEs, real or simulated, with no mailbox protocol of your own.
//!
//! ```
//! use spe_rt::{Device, Float, Kernel, Program, Simulator};
//!
//! // __kernel void vector_add(__global const float *a, __global const float *b, __global float *sum)
//! let program = Program::from_bytes(include_bytes!("../examples/spu/vector_add.elf"))?;
//! let kernel = Kernel::new(&program, "vector_add")?;
//!
//! let cell = Simulator::new()?;
//! let queue = Device::new(&cell)?.queue();
//! let (a, sum) = (cell.buffer::<Float>(3)?, cell.buffer::<Float>(3)?);
//! queue.write(&a, [1.0, 2.0, 3.0])?;
//! queue.launch(&kernel, 3, (&a, &a, &sum))?;
//! assert_eq!(queue.read(&sum)?.wait()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), spe_rt::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Launch kernels in OpenCL C | [`Device`], [`Queue`], [`Kernel`], [`NdRange`], [`Arg`] |
//! | Order and time commands | [`Event`], [`Queue::after`], [`WaitList`], [`UserEvent`], [`Profile`] |
//! | Share data | [`Buffer`], [`Float`] and the other numbers, [`Vector4`] and the other vectors, [`cl_struct!`] |
//! | Offload functions and loops in plain SPU C | [`Workers`] |

#![forbid(unsafe_code)]

mod device;
mod error;
mod event;
mod kernel;
mod offload;
mod profile;
mod queue;
mod resident;
mod service_thread;
mod types;
mod waiting;

pub use device::Device;
pub use error::{Error, Result};
pub use event::list::WaitList;
pub use event::user::UserEvent;
pub use event::{CommandType, Event, Status, Times};
pub use kernel::Kernel;
pub use kernel::args::{Arg, Args, Local};
pub use kernel::range::{Extent, NdRange};
pub use offload::{Run, Workers};
pub use ppu_host;
#[cfg(feature = "simulator")]
#[doc(no_inline)]
pub use ppu_host::Simulator;
#[doc(no_inline)]
pub use ppu_host::{Buffer, Ea, Machine, Plain, Program};
pub use profile::{Overlap, Profile, Total};
pub use queue::Queue;
pub use queue::builder::QueueBuilder;
pub use queue::transfer::Readback;
pub use types::numbers::*;
pub use types::vector::{Vector2, Vector3, Vector4, Vector8, Vector16};
pub use types::{ClType, Scalar};

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide/offload.md")]
#[doc = include_str!("../../docs/reference/kernels.md")]
struct Manual;

/// For this crate's macro alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::types::layout::{Field, Type};
}
