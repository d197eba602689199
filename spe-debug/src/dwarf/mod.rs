//! What the debugger knows about a program: its lines, its stack, its types and variables.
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
mod break_places;
mod cfi;
mod code;
mod disassembly;
mod entry_values;
mod flow_graph;
mod frame;
mod lines;
mod location;
mod location_attribute;
mod memory;
mod moved_stores;
mod piece;
mod prologue;
mod read_types;
mod scope;
mod statements;
mod target;
#[cfg(test)]
pub(crate) mod tests;
mod tree;
pub(crate) mod types;
mod unwind;

use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use break_places::{BreakPlace, PlaceError};
pub(crate) use code::word_is_call;
pub(crate) use frame::{Backtrace, Frame, FrameId};
pub(crate) use lines::{Line, SourceFile};
pub(crate) use location::Locator;
pub(crate) use moved_stores::Corrections;
pub(crate) use piece::{Piece, Storage};
use rustc_hash::FxHashMap;
pub(crate) use scope::{Scope, TypeTag};
use spe_sim::{Image, Spe};
pub(crate) use target::{AccessError, Address, Special, Target};
pub(crate) use tree::Entry;
pub(crate) use unwind::{Call, FIRST_PRESERVED, LINK_OFFSET, RED_ZONE, SP, Saved, StackError};

/// An instruction. Overlays share addresses, so the address alone does not name one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) address: u32,
    pub(crate) overlay: Option<u32>,
}

/// An image and its analyses. Each analysis is made on first use and shared by clones, so keep one for as
/// long as the image is loaded.
#[derive(Clone)]
pub(crate) struct Program(Arc<Analyses>);

/// An instruction, and the line-table row of the statement that is shown as beginning there.
type SourceStop = (Place, Option<usize>);

struct Analyses {
    image: Image,
    tree: OnceLock<Arc<tree::Tree>>,
    entries: OnceLock<code::Entries>,
    call_frames: OnceLock<cfi::CallFrames>,
    /// Frame layouts, by instruction and by whether the frame is a caller's.
    layouts: Mutex<FxHashMap<(Place, unwind::FrameKind), Arc<unwind::Layout>>>,
    reordered: Mutex<FxHashMap<SourceStop, Arc<moved_stores::Reordered>>>,
    /// By the offset of the function's debugging entry.
    addressed_arguments: Mutex<FxHashMap<usize, u128>>,
    scratch_spe: Mutex<Option<Spe>>,
    non_local_jumps: OnceLock<Vec<u32>>,
}

impl Program {
    pub(crate) fn new(image: Image) -> Program {
        Program(Arc::new(Analyses {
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

    /// The entry that lies at `offset` in `.debug_info`.
    pub(crate) fn entry_at(&self, offset: usize) -> Option<Entry> {
        self.tree().entry_at(offset)
    }

    fn tree(&self) -> &Arc<tree::Tree> {
        self.0.tree.get_or_init(|| Arc::new(tree::Tree::new(self.image())))
    }

    /// `address`, in whichever overlay `target` has mapped there.
    pub(crate) fn place(&self, target: &dyn Target, address: u32) -> Place {
        let overlay = spe_abi::image::resident_overlay(self.image(), |at| target.word(at), address);
        Place { address, overlay }
    }
}
