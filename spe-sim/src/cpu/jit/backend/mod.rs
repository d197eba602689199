//! The back ends, which turn IR into host code and run it. There is one for each host architecture.

pub(super) mod x64;
