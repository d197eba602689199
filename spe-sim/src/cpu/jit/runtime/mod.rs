//! The JIT's runtime: what to compile, which units are valid, and switching to and from the interpreter.

mod background;
mod budget;
pub(super) mod cache;
pub(super) mod dispatch;
mod dump;
mod flag_log;
pub(super) mod fpscr_use;
mod installed;
mod profile;
mod read_log;
mod residents;
mod selection;
pub(super) mod unit;
