//! Chapter 3: loads, stores, and the shuffle controls that insert a scalar into a quadword.

use spe_isa::{Instruction, Op, Quad};

use super::Flow;
use super::host::Host;
use super::table::definitions;
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::Spu;

/// Carries out `i`, whose operation is `op`, if it is a load or a store.
#[inline(always)]
pub(super) fn execute<H: Host>(
    op: Op,
    i: Instruction,
    pc: u32,
    spu: &mut Spu,
    ls: &LocalStore,
) -> Option<Flow> {
    let displaced = || spu.regs[i.ra()].preferred().wrapping_add_signed(i.i10() << 4);
    let indexed = || spu.regs[i.ra()].preferred().wrapping_add(spu.regs[i.rb()].preferred());
    let absolute = || (i.i16() << 2) as u32;
    let relative = || pc.wrapping_add(absolute());
    match op {
        Op::Lqd => spu.regs[i.rt()] = H::load(ls, displaced()),
        Op::Lqx => spu.regs[i.rt()] = H::load(ls, indexed()),
        Op::Lqa => spu.regs[i.rt()] = H::load(ls, absolute()),
        Op::Lqr => spu.regs[i.rt()] = H::load(ls, relative()),
        Op::Stqd => H::store(ls, displaced(), spu.regs[i.rt()]),
        Op::Stqx => H::store(ls, indexed(), spu.regs[i.rt()]),
        Op::Stqa => H::store(ls, absolute(), spu.regs[i.rt()]),
        Op::Stqr => H::store(ls, relative(), spu.regs[i.rt()]),
        _ => return None,
    }
    Some(Flow::Next)
}

definitions! {
    <H>(i, a, b, c, fpscr);
    Cbd => insertion::<1>(a, i.i7() as u32),
    Cbx => insertion::<1>(a, b.preferred()),
    Chd => insertion::<2>(a, i.i7() as u32),
    Chx => insertion::<2>(a, b.preferred()),
    Cwd => insertion::<4>(a, i.i7() as u32),
    Cwx => insertion::<4>(a, b.preferred()),
    Cdd => insertion::<8>(a, i.i7() as u32),
    Cdx => insertion::<8>(a, b.preferred()),
}

/// The control with which `shufb` puts a scalar of `SIZE` bytes where `base + offset` lies in its quadword.
#[inline(always)]
fn insertion<const SIZE: usize>(base: Quad, offset: u32) -> Quad {
    let controls = &const { insertion_controls(SIZE) };
    controls[base.preferred().wrapping_add(offset) as usize % 16]
}

const fn insertion_controls(size: usize) -> [Quad; 16] {
    let preferred_slot = 4usize.saturating_sub(size);
    let mut controls = [Quad::ZERO; 16];
    let mut address = 0;
    while address < 16 {
        let (mut bytes, mut n) = ([0; 16], 0);
        while n < 16 {
            bytes[n] = if n / size == address / size { preferred_slot + n % size } else { 0x10 + n } as u8;
            n += 1;
        }
        controls[address] = Quad::from_bytes(bytes);
        address += 1;
    }
    controls
}
