//! Appends instructions to a block, with constant folding, peephole rules and local value numbering.

use rustc_hash::FxHashMap;
use spe_isa::Quad;

use super::permute::{ByteMap, REVERSE, Shape, ZERO, byte_map, from_host_bytes, host_bytes};
use super::{BlockId, Function, Inst, Lanes, Op, Shift, Table, Value};

/// Whether a [`Builder`] applies its peephole rules and value numbering.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Simplify {
    On,
    Off,
}

pub(crate) struct Builder {
    pub(crate) func: Function,
    pub(crate) block: BlockId,
    /// Whether to apply the peephole rules and value numbering.
    pub(crate) simplify: bool,
    /// The value-numbering table of the current block. A load is reused only in the same `memory_version`.
    known: FxHashMap<Inst, (Value, u32)>,
    memory_version: u32,
}

impl Builder {
    pub(crate) fn new(func: Function, simplify: Simplify) -> Builder {
        let simplify = simplify == Simplify::On;
        Builder { func, block: 0, simplify, known: FxHashMap::default(), memory_version: 0 }
    }

    /// Continues at the end of another block.
    pub(crate) fn switch_to(&mut self, block: BlockId) {
        self.block = block;
        // Clearing takes time in proportion to the capacity.
        if self.known.capacity() > 256 {
            self.known = FxHashMap::default();
        }
        self.known.clear();
    }

    /// Appends an instruction without simplifying it.
    pub(crate) fn append(&mut self, op: Op, args: &[Value]) -> Value {
        let value = self.func.make(Inst::new(op, args));
        self.func.blocks[self.block].insts.push(value);
        self.memory_version += u32::from(op.writes_memory());
        value
    }

    /// Appends an instruction that has no side effects, or reuses an equal one.
    pub(crate) fn pure(&mut self, op: Op, args: &[Value]) -> Value {
        let inst = Inst::new(op, args);
        match self.known.get(&inst) {
            Some(&(value, version)) if !op.reads_memory() || version == self.memory_version => value,
            _ => {
                let value = self.append(op, args);
                self.remember(inst, value);
                value
            }
        }
    }

    /// Records for value numbering that `inst` would now compute `value`.
    pub(crate) fn remember(&mut self, inst: Inst, value: Value) {
        if self.simplify {
            self.known.insert(inst, (value, self.memory_version));
        }
    }

    pub(crate) fn splat(&mut self, word: u32) -> Value {
        self.func.vector(Quad::from_words([word; 4]))
    }

    pub(crate) fn bytes(&mut self, bytes: [u8; 16]) -> Value {
        self.func.vector(from_host_bytes(bytes))
    }

    pub(crate) fn lanes(&mut self, op: Lanes, mut a: Value, mut b: Value) -> Value {
        let rank = |value: Value| (self.func[value].op.is_constant(), value);
        if op.commutes() && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        match self.simplify.then(|| self.simplify_lanes(op, a, b)).flatten() {
            Some(value) => value,
            None => self.pure(Op::Lanes(op), &[a, b]),
        }
    }

    /// `a` combined with a word in every lane.
    pub(crate) fn lanes_imm(&mut self, op: Lanes, a: Value, word: u32) -> Value {
        let b = self.splat(word);
        self.lanes(op, a, b)
    }

    pub(crate) fn not(&mut self, a: Value) -> Value {
        self.lanes_imm(Lanes::Xor, a, u32::MAX)
    }

    /// Shifts by any count: a large one shifts everything out.
    pub(crate) fn shift(&mut self, op: Shift, a: Value, count: u32) -> Value {
        use Shift::*;
        let width = match op {
            Shl16 | Shr16 | Sar16 => 16,
            Shl32 | Shr32 | Sar32 | Rotate32 => 32,
            Shl64 | Shr64 => 64,
        };
        let count = match op {
            Rotate32 => count % width,
            Sar16 | Sar32 => count.min(width - 1),
            _ if count >= width => return self.splat(0),
            _ => count,
        };
        if count == 0 { a } else { self.pure(Op::Shift(op, count as u8), &[a]) }
    }

    /// The bits of `b` where `mask` is set, and of `a` elsewhere.
    pub(crate) fn select(&mut self, a: Value, b: Value, mask: Value) -> Value {
        match self.func.as_vector(mask).map(host_bytes) {
            Some(mask) if mask.iter().all(|&byte| byte == 0 || byte == 0xFF) => {
                self.permute(a, b, byte_map(|byte| byte + (mask[usize::from(byte)] & 16)))
            }
            _ => match self.simplify.then(|| self.match_min_max(a, b, mask)).flatten() {
                Some(extreme) => extreme,
                None => self.pure(Op::Select, &[a, b, mask]),
            },
        }
    }

    pub(crate) fn lookup(&mut self, table: Table, index: Value) -> Value {
        match self.func.as_word(index) {
            Some(index) => self.bytes(table.row(index)),
            None => self.pure(Op::Lookup(table), &[index]),
        }
    }

    pub(crate) fn preferred(&mut self, a: Value) -> Value {
        match (self.func.as_vector(a), self.func.match_op(a, Op::FromWord)) {
            (Some(quad), _) => self.func.word(quad.preferred()),
            (_, Some([word, ..])) => word,
            _ => self.pure(Op::Preferred, &[a]),
        }
    }

    pub(crate) fn reverse(&mut self, a: Value) -> Value {
        self.permute(a, a, REVERSE)
    }

    /// Permutes the bytes of `a` and `b`, merging with permutations that define them if that costs no more.
    pub(crate) fn permute(&mut self, a: Value, b: Value, map: ByteMap) -> Value {
        let picks =
            map.map(|source| (source != ZERO).then_some((if source < 16 { a } else { b }, source & 15)));
        let Some(mut best) = self.gather(&picks) else { unreachable!("two sources always fit") };
        if self.simplify && (self.func[a].op == Op::Permute || self.func[b].op == Op::Permute) {
            let inner = [self.func.as_permute(a), self.func.as_permute(b)];
            let through = picks.map(|pick| {
                let (source, byte) = pick?;
                let Some((sources, map)) = &inner[usize::from(source != a)] else { return pick };
                let from = map[usize::from(byte)];
                (from != ZERO).then(|| (sources[usize::from(from >> 4)], from & 15))
            });
            if let Some(merged) = self.gather(&through)
                && Shape::of(&merged.1).0.cost() <= Shape::of(&best.1).0.cost()
            {
                best = merged;
            }
        }
        let ([a, b], map) = best;
        if a == Value::NONE {
            return self.splat(0);
        }
        if let (Some(x), Some(y)) = (self.func.as_vector(a), self.func.as_vector(b)) {
            let both = [host_bytes(x), host_bytes(y)];
            return self
                .bytes(map.map(|from| both.as_flattened().get(usize::from(from)).copied().unwrap_or(0)));
        }
        if map == byte_map(|byte| byte) {
            return a;
        }
        let map = self.bytes(map);
        self.pure(Op::Permute, &[a, b, map])
    }

    /// The sources and map that give these bytes, if two sources are enough.
    fn gather(&self, picks: &[Option<(Value, u8)>; 16]) -> Option<([Value; 2], ByteMap)> {
        let mut sources = [Value::NONE; 2];
        let mut map = [ZERO; 16];
        for (to, &(source, byte)) in
            map.iter_mut().zip(picks).filter_map(|(to, pick)| Some((to, pick.as_ref()?)))
        {
            if self.func.as_vector(source) != Some(Quad::ZERO) {
                let side = sources.iter().position(|&known| known == source || known == Value::NONE)?;
                sources[side] = source;
                *to = side as u8 * 16 + byte;
            }
        }
        if sources[1] == Value::NONE {
            sources[1] = sources[0];
        }
        Some((sources, map))
    }
}
