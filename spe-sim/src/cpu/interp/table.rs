//! Turns the chapters' one-line definitions into a table of functions, one for each operation.
//!
//! With a separate function for each operation, the compiler can vectorise it at its own element width.

use spe_isa::internal::Fpscr;
use spe_isa::{Format, Instruction, Op, Quad};

use super::host::{Host, Portable, Steps};
use super::{compare, constant, float, integer, memory, shift};
use crate::cpu::spu::Spu;

/// The meaning of an operation that only computes.
pub(super) trait Definition {
    const OP: Op;

    /// The value for RT, from RA, RB, and RC or the old RT.
    fn result<H: Host>(instruction: Instruction, a: Quad, b: Quad, c: Quad, fpscr: &mut Fpscr) -> Quad;

    /// Carries the instruction out on the registers.
    #[inline(always)]
    fn step<H: Host>(spu: &mut Spu, i: Instruction) {
        let (a, b, c) = (spu.regs[i.ra()], spu.regs[i.rb()], spu.regs[i.rc()]);
        // The format is a constant here, which saves decoding it from the word.
        let rt = if const { matches!(Self::OP.spec().format, Format::Rrr) } { i.rt() } else { i.rc() };
        spu.regs[rt] = Self::result::<H>(i, a, b, c, &mut spu.fpscr);
    }
}

/// The function pointers of one [`Definition`].
#[derive(Clone, Copy)]
pub(super) struct Row {
    op: Op,
    pub(super) result: fn(Instruction, Quad, Quad, Quad, &mut Fpscr) -> Quad,
    pub(super) steps: Steps,
}

impl Row {
    pub(super) const fn of<D: Definition>() -> Row {
        Row { op: D::OP, result: D::result::<Portable>, steps: Steps::of::<D>() }
    }
}

/// Defines a chapter's `ROWS`. The first line names the [`Host`] and the arguments of
/// [`Definition::result`]; each further line gives an [`Op`] its result.
macro_rules! definitions {
    (<$host:ident>($i:ident, $a:ident, $b:ident, $c:ident, $fpscr:ident); $($op:ident => $result:expr,)*) => {
        pub(super) const ROWS: &[super::table::Row] = &[$({
            use spe_isa::Quad;
            struct Meaning;
            impl super::table::Definition for Meaning {
                const OP: spe_isa::Op = spe_isa::Op::$op;

                #[inline(always)]
                fn result<$host: super::host::Host>(
                    $i: spe_isa::Instruction,
                    $a: Quad,
                    $b: Quad,
                    $c: Quad,
                    $fpscr: &mut spe_isa::internal::Fpscr,
                ) -> Quad {
                    let _ = ($i, $a, $b, $c, &$fpscr);
                    $result
                }
            }
            super::table::Row::of::<Meaning>()
        }),*];
    };
}
pub(super) use definitions;

static ROWS: [Option<Row>; Op::ALL.len()] = {
    let mut table = [None; Op::ALL.len()];
    let mut chapters: &[_] =
        &[memory::ROWS, constant::ROWS, integer::ROWS, shift::ROWS, compare::ROWS, float::ROWS];
    while let [chapter, later @ ..] = chapters {
        let mut rows = *chapter;
        while let [row, rest @ ..] = rows {
            assert!(table[row.op as usize].replace(*row).is_none(), "an operation is defined twice");
            rows = rest;
        }
        chapters = later;
    }
    table
};

/// The row of `op`, if it only computes.
#[inline(always)]
pub(super) const fn row(op: Op) -> Option<Row> {
    ROWS[op as usize]
}
