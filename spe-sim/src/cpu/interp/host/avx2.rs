//! The interpreter's loop and byte permutations for x86-64 with AVX2 and FMA.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{BlockEnd, Bus, Definition, Host, Instruction, LocalStore, Quad, Row, Spu};
use crate::cpu::spu::QUAD_MASK;

/// Only the two `target_feature` functions below name this type, so its methods run only on a processor
/// that has those features.
struct Avx2;

#[target_feature(enable = "avx2,fma")]
pub(super) fn execute<const MODE: u8>(
    spu: &mut Spu,
    ls: &LocalStore,
    bus: &mut dyn Bus,
    limit: u64,
    passes: &mut [u8],
) -> BlockEnd {
    crate::cpu::interp::execute::<Avx2, MODE>(spu, ls, bus, limit, passes)
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn step<D: Definition>(spu: &mut Spu, instruction: Instruction) {
    D::step::<Avx2>(spu, instruction);
}

// A register's byte 0 is the last in the host's memory, so "left" is toward higher indices.
impl Host for Avx2 {
    #[inline(always)]
    fn step(row: Row, spu: &mut Spu, instruction: Instruction) {
        // SAFETY: see `Avx2`.
        unsafe { (row.steps.avx2)(spu, instruction) }
    }

    // A scalar byte swap would write two 64-bit halves, and the next vector load of them would stall.
    #[inline(always)]
    fn load(ls: &LocalStore, address: u32) -> Quad {
        // SAFETY: see `Avx2` and `quadword`.
        unsafe { quad(_mm_shuffle_epi8(quadword(ls, address).read_volatile(), REVERSED)) }
    }

    #[inline(always)]
    fn store(ls: &LocalStore, address: u32, value: Quad) {
        // SAFETY: see `Avx2` and `quadword`.
        unsafe { quadword(ls, address).write_volatile(_mm_shuffle_epi8(vector(value), REVERSED)) }
        ls.note_change(address & QUAD_MASK, 16);
    }

    #[inline(always)]
    fn shuffle(a: Quad, b: Quad, control: Quad) -> Quad {
        const CONSTANTS: __m128i = vector(Quad::from_words([0x8080_ffff, 0, 0, 0]));
        let control = vector(control);
        // SAFETY: see `Avx2`.
        unsafe {
            // A selector with its top bit set picks zero from both sources, and then a constant.
            let indices = _mm_xor_si128(control, _mm_set1_epi8(15));
            let (a, b) = (_mm_shuffle_epi8(vector(a), indices), _mm_shuffle_epi8(vector(b), indices));
            let picked = _mm_blendv_epi8(a, b, _mm_slli_epi16::<3>(control));
            let high_digits = _mm_and_si128(_mm_srli_epi16::<4>(control), _mm_set1_epi8(15));
            quad(_mm_or_si128(picked, _mm_shuffle_epi8(CONSTANTS, high_digits)))
        }
    }

    #[inline(always)]
    fn rotate_bytes(a: Quad, count: u32) -> Quad {
        slide(a, 16 - (count & 15) as i8)
    }

    #[inline(always)]
    fn shift_bytes_left(a: Quad, count: u32) -> Quad {
        slide(a, -((count & 31) as i8))
    }

    #[inline(always)]
    fn shift_bytes_right(a: Quad, count: u32) -> Quad {
        slide(a, (0x70 + (count & 31)) as i8)
    }
}

/// Each byte holds its own index.
const INDICES: __m128i = vector(Quad::from_bits(0x0f0e_0d0c_0b0a_0908_0706_0504_0302_0100));
const REVERSED: __m128i = vector(Quad::from_bits(0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f));

/// An aligned pointer into local store.
#[inline(always)]
fn quadword(ls: &LocalStore, address: u32) -> *mut __m128i {
    ls.as_ptr().wrapping_add((address & QUAD_MASK) as usize).cast()
}

/// Byte `n` comes from byte `n + offset` modulo 16, or is zero if that sum has its top bit set.
#[inline(always)]
fn slide(a: Quad, offset: i8) -> Quad {
    // SAFETY: see `Avx2`, whose methods are the only callers.
    quad(unsafe { _mm_shuffle_epi8(vector(a), _mm_add_epi8(INDICES, _mm_set1_epi8(offset))) })
}

#[inline(always)]
const fn vector(quad: Quad) -> __m128i {
    // SAFETY: both are any 16 bytes.
    unsafe { transmute(quad) }
}

#[inline(always)]
fn quad(vector: __m128i) -> Quad {
    // SAFETY: both are any 16 bytes.
    unsafe { transmute(vector) }
}
