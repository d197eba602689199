//! The messages of the Debug Adapter Protocol, with the fields that this adapter uses.
//!
//! Types and fields have the names that the protocol's specification gives them.

pub(super) mod events;
pub(super) mod requests;
pub(super) mod responses;
