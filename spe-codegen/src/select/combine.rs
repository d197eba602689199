//! Folds constants, applies algebraic identities, and computes each value once (global value numbering).

use rustc_hash::FxHashMap;
use spe_isa::Op;

use super::known_bits::{Known, KnownBits, from_words, words};
use super::permute::sources;
use crate::debug::Location;
use crate::ir::Symbols;
use crate::machine::{
    BlockId, Cfg, Constant, Definitions, End, Function, Immediate, Inst, Kind, Label, Value, Values, splat,
};

pub(super) struct Combiner<'a> {
    pub function: &'a mut Function,
    pub definitions: Definitions,
    symbols: &'a Symbols,
    cfg: &'a Cfg,
    known: KnownBits<'a>,
    /// Each computation that has been made, with its results and their blocks.
    numbered: FxHashMap<(Kind, Values), Vec<(Value, BlockId)>>,
    block: BlockId,
    code: Vec<Inst>,
    location: Location,
}

pub(super) fn combine(function: &mut Function, symbols: &Symbols) {
    let cfg = &Cfg::new(function);
    let mut replacements: Vec<_> = (0..function.value_count() as u32).map(Value).collect();
    let mut combiner = Combiner {
        known: KnownBits::new(function, cfg, symbols),
        function,
        definitions: Definitions::default(),
        symbols,
        cfg,
        numbered: FxHashMap::default(),
        block: 0,
        code: Vec::new(),
        location: None,
    };
    for &block in &cfg.order {
        combiner.block = block;
        for mut inst in std::mem::take(&mut combiner.function.blocks[block].code) {
            inst.rename(|value| replacements[value.index()]);
            combiner.location = inst.location;
            match inst.result.filter(|_| inst.is_movable()) {
                Some(result) => replacements[result.index()] = combiner.emit(inst.kind, &inst.arguments),
                None => combiner.code.push(inst),
            }
        }
        let mut end = std::mem::take(&mut combiner.function.blocks[block].end);
        end.rename(|value| replacements[value.index()]);
        combiner.simplify_branch(&mut end);
        let block = &mut combiner.function.blocks[block];
        (block.code, block.end) = (std::mem::take(&mut combiner.code), end);
    }
}

fn is_commutative(kind: Kind) -> bool {
    use Op::*;
    kind == Kind::Multiply
        || matches!(
            kind.op(),
            Some(A | Ah | And | Or | Xor | Ceq | Ceqh | Ceqb | Mpy | Mpyu | Mpyhhu | Cg | Fm | Fa)
        )
}

impl Combiner<'_> {
    pub(super) fn known(&self, value: Value) -> Known {
        self.known.get(self.function, value)
    }

    pub(super) fn known_result(&self, kind: Kind, arguments: &[Value]) -> Known {
        self.known.compute(self.function, kind, arguments)
    }

    fn bits(&mut self, bits: u128) -> Value {
        self.function.intern(Constant::Bits(bits))
    }

    fn is(&self, value: Value, bits: u128) -> bool {
        self.function.bits(value) == Some(bits)
    }

    /// What `value` is, with these bits flipped.
    fn flipped(&self, value: Value, bits: u128) -> Option<Value> {
        self.definitions
            .arguments(value, Op::Xor)
            .filter(|&[_, flip]| self.is(flip, bits))
            .map(|[inner, _]| inner)
    }

    fn simplify_branch(&self, end: &mut End) {
        let End::Branch { condition, edges, probability } = end else { return };
        while let Some(inner) = self.flipped(*condition, u128::MAX) {
            *condition = inner;
            edges.swap(0, 1);
            *probability = probability.map(|first| 1.0 - first);
        }
        if let Some(word) = self.known(*condition).preferred(1) {
            *end = End::Jump(edges[usize::from(word == 0)].clone());
        }
    }

    /// Gives the result of an instruction that has no effect, and emits what is needed for it.
    fn emit(&mut self, kind: impl Into<Kind>, arguments: &[Value]) -> Value {
        let (kind, mut arguments) = (kind.into(), Values::from(arguments));
        if is_commutative(kind) {
            // A number comes last, and an address before it.
            arguments.sort_by_key(|&it| {
                (self.function.bits(it).is_some(), self.function.constant(it).is_some(), it)
            });
        }
        let simpler = match kind {
            Kind::Copy(_) => Some(arguments[0]),
            Kind::Permute(control) => Some(self.permute(sources(control, &arguments))),
            _ if let Some(bits) = self.known_result(kind, &arguments).value() => Some(self.bits(bits)),
            Kind::Op(op, Immediate::Number(immediate)) => match self.moved_bytes(op, immediate, &arguments) {
                Some(bytes) => Some(self.permute(bytes)),
                None => self.simplify(op, &arguments),
            },
            _ => None,
        };
        simpler.unwrap_or_else(|| self.number(kind, &arguments))
    }

    /// Emits an instruction, unless the same one has certainly run.
    pub(super) fn number(&mut self, kind: Kind, arguments: &[Value]) -> Value {
        let known = self.known_result(kind, arguments);
        let earlier = self.numbered.entry((kind, arguments.into())).or_default();
        if let Some(&(value, _)) = earlier.iter().rfind(|&&(_, block)| self.cfg.dominates(block, self.block))
        {
            return value;
        }
        let result = self.function.new_value();
        earlier.push((result, self.block));
        let inst = Inst::new(kind, Some(result), arguments, self.location);
        self.known.set(result, known);
        self.definitions.insert(&inst);
        self.code.push(inst);
        result
    }

    fn simplify(&mut self, op: Op, arguments: &[Value]) -> Option<Value> {
        use Op::*;
        let (negative_singles, negative_doubles) = (splat(4, 1 << 31), splat(8, 1 << 63));
        let has_count = |count: Value, mask: u32| self.known(count).preferred(mask) == Some(0);
        Some(match (op, arguments) {
            (A | Ah | Xor | Andc | Shl | Shlh | Rot | Roth | Rotm | Rotma | Rothm | Rotmah, &[a, b])
                if self.is(b, 0) =>
            {
                a
            }
            (Sf | Sfh, &[a, b]) if self.is(a, 0) => b,
            (Shlqbi | Rotqmbi, &[a, count]) if has_count(count, 7) => a,
            (Addx, &[carry, a, b]) if self.is(carry, 0) => self.emit(A, &[a, b]),
            (A, &[a, b]) => return self.add_constant(a, self.function.bits(b)?),
            (Sf, &[a, b]) => {
                let negative = self.bits(from_words(words(self.function.bits(a)?).map(u32::wrapping_neg)));
                self.emit(A, &[b, negative])
            }

            (And | Or, &[a, b]) if a == b => a,
            (And, &[a, b]) if self.known(a).zeros | self.known(b).ones == u128::MAX => a,
            (Or, &[a, b]) if self.known(a).ones | self.known(b).zeros == u128::MAX => a,
            (Or, &[a, b]) if let Some(bytes) = self.interleaved(a, b) => self.permute(bytes),
            (Xor | Andc, &[a, b]) if a == b => self.bits(0),
            (And | Or | Xor, &[a, b])
                if let Some([inner, other]) = self.definitions.arguments(a, op)
                    && self.function.bits(other).and(self.function.bits(b)).is_some() =>
            {
                let both = self.emit(op, &[other, b]);
                self.emit(op, &[inner, both])
            }
            (And | Or, &[a, b]) => {
                let (kept, inverted) =
                    [(a, b), (b, a)].into_iter().find_map(|(x, y)| Some((x, self.flipped(y, u128::MAX)?)))?;
                self.emit(if op == And { Andc } else { Orc }, &[kept, inverted])
            }

            (Selb, &[a, b, _]) if a == b => a,
            (Selb, &[a, b, mask]) if let Some(mask) = self.flipped(mask, u128::MAX) => {
                self.emit(Selb, &[b, a, mask])
            }
            (Selb, &[a, b, mask]) if self.is(a, 0) => self.emit(And, &[b, mask]),
            (Selb, &[a, b, mask]) if self.is(b, 0) => self.emit(Andc, &[a, mask]),
            (Selb, &[a, b, mask]) if self.is(b, u128::MAX) => self.emit(Or, &[a, mask]),
            (Xshw, &[a]) if self.is_signed_halfword(a) => a,

            (Fma, &[a, b, c]) if let Some(c) = self.flipped(c, negative_singles) => {
                self.emit(Fms, &[a, b, c])
            }
            (Fma, &[a, b, c]) if let Some(a) = self.flipped(a, negative_singles) => {
                self.emit(Fnms, &[a, b, c])
            }
            (Fma, &[a, b, c]) if let Some(b) = self.flipped(b, negative_singles) => {
                self.emit(Fnms, &[a, b, c])
            }
            (Dfma, &[c, a, b]) if let Some(c) = self.flipped(c, negative_doubles) => {
                self.emit(Dfms, &[c, a, b])
            }
            _ => return None,
        })
    }

    fn is_signed_halfword(&self, value: Value) -> bool {
        let upper = splat(4, 0xffff_8000);
        self.known(value).zeros & upper == upper || self.definitions.arguments::<1>(value, Op::Xshw).is_some()
    }

    fn add_constant(&mut self, value: Value, addend: u128) -> Option<Value> {
        let moved = |offset: i32| offset.wrapping_add_unsigned(words(addend)[0]);
        match self.function.constant(value) {
            Some(Constant::Frame(slot, offset)) => {
                Some(self.function.intern(Constant::Frame(slot, moved(offset))))
            }
            // Beyond its object, an address might not fit the 18 bits of an `ila`.
            Some(Constant::Address(Label::Symbol(symbol), offset))
                if (moved(offset) as u32) < self.symbols[symbol].size =>
            {
                Some(self.function.intern(Constant::Address(Label::Symbol(symbol), moved(offset))))
            }
            _ => {
                let [inner, other] = self.definitions.arguments(value, Op::A)?;
                self.function.bits(other)?;
                let addend = self.bits(addend);
                let both = self.emit(Op::A, &[other, addend]);
                Some(self.emit(Op::A, &[inner, both]))
            }
        }
    }
}
