//! The interpreter is compiled twice: for any processor, and for x86-64 with AVX2 and FMA.
//!
//! Only the few byte permutations that a compiler cannot find by itself are written twice.

#[cfg(target_arch = "x86_64")]
mod avx2;

use spe_isa::{Instruction, Quad};

use super::BlockEnd;
use super::table::{Definition, Row};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Spu};

/// A kind of host processor. The default methods define the behaviour, and overrides only speed it up.
pub(super) trait Host {
    /// Carries out `instruction`, whose row is `row`.
    fn step(row: Row, spu: &mut Spu, instruction: Instruction);

    #[inline(always)]
    fn load(ls: &LocalStore, address: u32) -> Quad {
        ls.load(address)
    }

    #[inline(always)]
    fn store(ls: &LocalStore, address: u32, value: Quad) {
        ls.store(address, value);
    }

    /// `shufb`.
    #[inline(always)]
    fn shuffle(a: Quad, b: Quad, control: Quad) -> Quad {
        let sources = [a.bytes(), b.bytes()];
        Quad::from_bytes(control.bytes().map(|selector| match selector {
            0x00..=0x7f => sources.as_flattened()[usize::from(selector & 31)],
            0x80..=0xbf => 0x00,
            0xc0..=0xdf => 0xff,
            0xe0..=0xff => 0x80,
        }))
    }

    /// Rotates left by `count` bytes, modulo 16.
    #[inline(always)]
    fn rotate_bytes(a: Quad, count: u32) -> Quad {
        Quad::from_bits(a.bits().rotate_left(8 * (count & 15)))
    }

    /// Shifts left by `count` bytes, modulo 32.
    #[inline(always)]
    fn shift_bytes_left(a: Quad, count: u32) -> Quad {
        Quad::from_bits(a.bits().unbounded_shl(8 * (count & 31)))
    }

    /// Shifts right by `count` bytes, modulo 32.
    #[inline(always)]
    fn shift_bytes_right(a: Quad, count: u32) -> Quad {
        Quad::from_bits(a.bits().unbounded_shr(8 * (count & 31)))
    }
}

/// [`Definition::step`], compiled for each kind of host.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    portable: fn(&mut Spu, Instruction),
    #[cfg(target_arch = "x86_64")]
    avx2: unsafe fn(&mut Spu, Instruction),
}

impl Steps {
    pub(super) const fn of<D: Definition>() -> Steps {
        Steps {
            portable: D::step::<Portable>,
            #[cfg(target_arch = "x86_64")]
            avx2: avx2::step::<D>,
        }
    }
}

/// Any processor.
pub(super) struct Portable;

impl Host for Portable {
    #[inline(always)]
    fn step(row: Row, spu: &mut Spu, instruction: Instruction) {
        (row.steps.portable)(spu, instruction);
    }
}

/// Whether this processor can run the AVX2 loop.
#[cfg(any(test, target_arch = "x86_64"))]
#[inline(always)]
pub(super) fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Runs the loop that suits this processor best.
pub(super) fn execute<const MODE: u8>(
    spu: &mut Spu,
    ls: &LocalStore,
    bus: &mut dyn Bus,
    limit: u64,
    passes: &mut [u8],
) -> BlockEnd {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        // SAFETY: the processor has both features.
        return unsafe { avx2::execute::<MODE>(spu, ls, bus, limit, passes) };
    }
    super::execute::<Portable, MODE>(spu, ls, bus, limit, passes)
}
