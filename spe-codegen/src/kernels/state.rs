//! What compiled kernels share with their runtime, `toolchain/opencl/runtime/state.h`, and with the built-in functions.

use crate::llvm::{Builder, Value, opcode};

/// The address spaces, as clang numbers them.
pub(super) mod space {
    pub(crate) const PRIVATE: u32 = 0;
    pub(crate) const GLOBAL: u32 = 1;
    pub(crate) const CONSTANT: u32 = 2;
    pub(crate) const LOCAL: u32 = 3;
}

/// The quadwords of `__cl_state`. Most have a word for each axis.
pub(super) mod row {
    pub(crate) const GLOBAL_ID: u32 = 0;
    /// It is computed, and never stored.
    pub(crate) const LOCAL_ID: u32 = 1;
    pub(crate) const GROUP_ID: u32 = 2;
    pub(crate) const LOCAL_SIZE: u32 = 3;
    /// The global id of the group's first work-item.
    pub(crate) const FIRST_ID: u32 = 4;
    /// The number of dimensions, and the addresses of the scratch quadword, the sink and the contexts.
    pub(crate) const LAUNCH: u32 = 9;
    /// The least and the greatest value in a tile of each of the first three rows.
    pub(crate) const LOWEST: u32 = 10;
    pub(crate) const HIGHEST: u32 = 13;
    /// The global ids outside which the kernel does nothing.
    pub(crate) const CLIP_START: u32 = 16;
    pub(crate) const CLIP_END: u32 = 17;
    /// For each window, the words of [`window`](super::window).
    pub(crate) const WINDOWS: u32 = 18;
}

pub(super) mod window {
    pub(crate) const DATA: u32 = 0;
    pub(crate) const SHADOW: u32 = 1;
    pub(crate) const PITCH: u32 = 2;
    /// The bytes of a whole buffer that is in local store, or else 0.
    pub(crate) const LIMIT: u32 = 3;
}

/// Memory that the lanes that are masked off may read and write.
pub(super) const SINK: Query = Query { row: row::LAUNCH, word: 2 };
pub(super) const CONTEXTS: Query = Query { row: row::LAUNCH, word: 3 };

/// The room that the runtime leaves after the image, and around what DMA changes. So the lanes of one access may span
/// this many bytes.
pub(super) const GUARD: u32 = 1024;
pub(super) const MAX_WINDOWS: usize = 16;

pub(super) const BARRIER: &str = "__cl_barrier";
pub(super) const ATOMIC: &str = "__cl_atomic";
pub(super) const FENCE: &str = "__cl_flush_cache";
pub(super) const COPY: &str = "__cl_copy";
/// In the name of a function that updates what its first argument points to, for one work-item at a time.
pub(super) const LANEWISE: &str = "__cl_lanewise";
/// Begins the name of a scalar function whose vector form is in the runtime.
pub(super) const MAP: &str = "__cl_map_";
/// Begins the name of each variable of the source that is in memory.
pub(super) const PRIVATE: &str = "private";
const QUERY: &str = "__cl_query";

/// A word of the state. Until it is lowered, it is a call that LLVM takes for a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) struct Query {
    pub row: u32,
    pub word: u32,
}

impl Query {
    pub(super) fn new(row: u32, word: u32) -> Query {
        Query { row, word }
    }

    pub(super) fn of_window(index: usize, word: u32) -> Query {
        Query { row: row::WINDOWS + index as u32, word }
    }

    pub(super) fn of(value: Value) -> Option<Query> {
        (value.callee()?.name() == QUERY).then_some(())?;
        Some(Query::new(value.operand(0).number()? as u32, value.operand(1).number()? as u32))
    }

    /// Whether it differs among the work-items of a tile.
    pub(super) fn is_id(self) -> bool {
        self.row <= row::GROUP_ID
    }

    pub(super) fn ask(self, build: &Builder<'_>) -> Value {
        let arguments = [self.row, self.word].map(|it| build.word(it.into()));
        build.call(build.declare(QUERY, arguments[0].of(), &arguments).pure(), &arguments)
    }

    /// The least and the greatest value of this id in a tile.
    pub(super) fn ask_bounds(self, build: &Builder<'_>) -> [Value; 2] {
        [row::LOWEST, row::HIGHEST].map(|rows| Query::new(rows + self.row, self.word).ask(build))
    }

    fn place(self, build: &Builder<'_>) -> (Value, u32) {
        (
            build.advance(build.program.external("__cl_state"), 16 * self.row + 4 * self.word),
            alignment(self.word),
        )
    }

    pub(super) fn load(self, build: &Builder<'_>) -> Value {
        if self.row == row::LOCAL_ID {
            let [id, first] = [row::GLOBAL_ID, row::FIRST_ID].map(|row| Query { row, ..self }.load(build));
            return build.subtract(id, first);
        }
        let (pointer, alignment) = self.place(build);
        build.load(build.program.int(32), pointer, alignment)
    }

    pub(super) fn store(self, build: &Builder<'_>, value: Value) {
        let (pointer, alignment) = self.place(build);
        build.store(value, pointer, alignment);
    }
}

fn alignment(word: u32) -> u32 {
    1 << ((4 * word) | 16).trailing_zeros()
}

/// The value of a kernel's parameter, which is the one at `index` and has the type of `like`.
pub(super) fn load_argument(build: &Builder<'_>, index: usize, like: Value) -> Value {
    let place = build.advance(build.program.external("__cl_arguments"), 16 * index as u32 + 12);
    let address = build.load(build.program.int(32), place, 4);
    match like.of().space() {
        Some(space::LOCAL) => build.reinterpret(build.with(opcode::AND, address, -16), like.of()),
        Some(_) => build.reinterpret(address, like.of()),
        None => build.load(like.of(), build.reinterpret(address, build.program.pointer(space::PRIVATE)), 16),
    }
}

/// A kernel's code for one work-item, or for a chunk of them that are lanes.
///
/// It takes the kernel's arguments, the data and the shadow of each window, the chunk's context, and the number of
/// the barrier to start from. It gives the number of the one that it stops at. The number 0 is the start, or the end.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub function: Value,
    pub argument_count: usize,
}

impl Body {
    pub(super) fn arguments(self) -> Vec<Value> {
        self.function.parameters()[..self.argument_count].to_vec()
    }

    pub(super) fn argument_index(self, value: Value) -> Option<usize> {
        value.is_argument().then(|| self.arguments().iter().position(|&it| it == value))?
    }

    /// `part` is the data or the shadow.
    pub(super) fn window_index(self, window: usize, part: u32) -> usize {
        self.argument_count + 2 * window + part as usize
    }

    pub(super) fn window(self, window: usize, part: u32) -> Value {
        self.function.parameters()[self.window_index(window, part)]
    }

    pub(super) fn context(self) -> Value {
        self.window(MAX_WINDOWS, 0)
    }

    pub(super) fn start(self) -> Value {
        self.window(MAX_WINDOWS, 1)
    }
}
