//! Makes what newlib's allocator gives undefined.

use rustc_hash::FxHashMap;
use spe_isa::LS_SIZE;
use spe_sim::{Image, View};

use super::shadow::{Memory, Source, WordAddress};
use crate::check::backtrace::Place;

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Malloc,
    Memalign,
    Calloc,
    Realloc,
}

/// Every other allocator, and C++'s `new`, ends in one of these. Their first argument is newlib's own state.
const FUNCTIONS: [(&str, Function); 4] = [
    ("_malloc_r", Function::Malloc),
    ("_memalign_r", Function::Memalign),
    ("_calloc_r", Function::Calloc),
    ("_realloc_r", Function::Realloc),
];

/// A call that has yet to return.
struct Request {
    function: Function,
    return_address: u32,
    size: u32,
    /// The bytes at the block's start that the function fills.
    filled: u32,
}

struct Block {
    size: u32,
    call: WordAddress,
    place: Place,
}

#[derive(Default)]
pub(super) struct Heap {
    entries: Vec<(u32, Function)>,
    /// The outermost call, since the functions call each other.
    request: Option<Request>,
    /// The latest block at each address.
    blocks: FxHashMap<WordAddress, Block>,
}

impl Heap {
    pub(super) fn new(image: &Image) -> Heap {
        let entry = |(name, function)| {
            Some((image.symbol(name).filter(|it| it.overlay.is_none())?.address, function))
        };
        Heap { entries: FUNCTIONS.into_iter().filter_map(entry).collect(), ..Heap::default() }
    }

    /// Follows the current instruction. `place` gives the backtrace of the one at an address.
    pub(super) fn step(&mut self, memory: &mut Memory, spe: &View<'_>, place: impl FnOnce(u32) -> Place) {
        let (pc, word) = (spe.pc(), |register: usize| spe.registers()[register].preferred());
        if let Some(Request { function, size, filled, .. }) =
            self.request.take_if(|it| it.return_address == pc)
        {
            let (start, call) = (word(3), pc.wrapping_sub(4) % LS_SIZE);
            if start == 0 || start.saturating_add(size) > LS_SIZE {
                return;
            }
            let (block, place, call) = (WordAddress::new(start), place(call), WordAddress::new(call));
            if function == Function::Calloc {
                // It does not clear memory that it takes to be zero already.
                memory.define(start..start + size);
            } else if filled < size {
                memory.undefine(start + filled..start + size, Source::Heap { block, call });
            }
            self.blocks.insert(block, Block { size, call, place });
        } else if self.request.is_none()
            && let Some(&(_, function)) = self.entries.iter().find(|entry| entry.0 == pc)
        {
            let (size, filled) = match function {
                Function::Malloc => (word(4), 0),
                Function::Memalign => (word(5), 0),
                Function::Calloc => (word(4).saturating_mul(word(5)), 0),
                Function::Realloc => {
                    (word(5), self.blocks.get(&WordAddress::new(word(4))).map_or(0, |old| old.size))
                }
            };
            self.request = Some(Request { function, return_address: word(0), size, filled });
        }
    }

    /// The size and the backtrace of the block that `call` allocated at `block`, unless another has replaced it.
    pub(super) fn block(&self, block: WordAddress, call: WordAddress) -> Option<(u32, &Place)> {
        self.blocks.get(&block).filter(|block| block.call == call).map(|block| (block.size, &block.place))
    }
}
