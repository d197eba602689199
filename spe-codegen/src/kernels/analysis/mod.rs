//! What the passes need to know of a kernel: its control flow, its pointers, and which values differ among lanes.

mod cfg;
mod divergence;
mod pointers;

pub(super) use self::cfg::{Cfg, Level, Node, TAIL};
pub(super) use self::divergence::{Divergence, Shape, private_stride};
pub(super) use self::pointers::{Access, root_of};
