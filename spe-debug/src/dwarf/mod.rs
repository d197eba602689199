//! What the debugger and the checker know about a program: its lines, its stack, its types and variables.
//!
//! A [`Program`] answers every question, about an SPE that it sees as a [`Target`]:
//!
//! | Question | Method |
//! |---|---|
//! | Who called this? | [`Program::backtrace`], [`Program::frames`], and cheaply [`Program::calls`] |
//! | Where does `break SPEC` go? | [`Program::function_places`], [`Program::line_places`], [`Program::describe`] |
//! | Which line is this, and where does it end? | [`Program::line_at`] |
//! | What is this variable? | [`crate::expr`] |

mod arguments;
mod breaks;
mod cfi;
mod code;
mod disassembly;
mod entry_values;
mod flow;
mod frame;
mod graph;
mod lines;
mod location;
mod location_attribute;
mod memory;
mod progress;
mod read_types;
mod scope;
mod stores;
mod target;
#[cfg(test)]
pub(crate) mod tests;
mod tree;
pub(crate) mod types;
mod unwind;

use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use breaks::{BreakPlace, PlaceError};
pub(crate) use code::{branch_target, word_is_call};
pub(crate) use frame::{Backtrace, Frame, FrameId};
pub(crate) use lines::{Line, SourceFile};
pub(crate) use location::{Locator, Piece, Storage};
use rustc_hash::FxHashMap;
pub(crate) use scope::{Scope, Tag};
use spe_sim::{Image, Spe};
pub(crate) use stores::{Corrections, quadword_used};
pub(crate) use target::{AccessError, Address, Special, Target};
pub(crate) use tree::Entry;
pub(crate) use unwind::{Call, Saved, StackError};

/// An instruction. Overlays share addresses, so the address alone does not name one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) address: u32,
    pub(crate) overlay: Option<u32>,
}

/// An image and what has been worked out about it. Each part is read when it is first needed, and clones
/// share them, so keep one for as long as the image is loaded.
#[derive(Clone)]
pub(crate) struct Program(Arc<Knowledge>);

/// An instruction, and the row of the statement that is shown as beginning there.
type SourceStop = (Place, Option<usize>);

struct Knowledge {
    image: Image,
    tree: OnceLock<Arc<tree::Tree>>,
    entries: OnceLock<code::Entries>,
    call_frames: OnceLock<cfi::CallFrames>,
    /// By instruction, and whether that is a call in progress.
    layouts: Mutex<FxHashMap<(Place, bool), Arc<unwind::Layout>>>,
    reordered: Mutex<FxHashMap<SourceStop, Arc<stores::Reordered>>>,
    /// By the offset of the function's entry.
    addressed_arguments: Mutex<FxHashMap<usize, u128>>,
    scratch_spe: Mutex<Option<Spe>>,
    non_local_jumps: OnceLock<Vec<u32>>,
}

impl Program {
    pub(crate) fn new(image: Image) -> Program {
        Program(Arc::new(Knowledge {
            image,
            tree: OnceLock::new(),
            entries: OnceLock::new(),
            call_frames: OnceLock::new(),
            layouts: Mutex::default(),
            reordered: Mutex::default(),
            addressed_arguments: Mutex::default(),
            scratch_spe: Mutex::default(),
            non_local_jumps: OnceLock::new(),
        }))
    }

    pub(crate) fn image(&self) -> &Image {
        &self.0.image
    }

    fn tree(&self) -> &Arc<tree::Tree> {
        self.0.tree.get_or_init(|| Arc::new(tree::Tree::new(self.image())))
    }

    /// `address`, in whichever overlay `target` has there now.
    pub(crate) fn place(&self, target: &dyn Target, address: u32) -> Place {
        let overlay = spe_abi::image::resident_overlay(self.image(), |at| target.word(at), address);
        Place { address, overlay }
    }
}
