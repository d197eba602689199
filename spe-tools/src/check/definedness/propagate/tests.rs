//! The rules, against what the interpreter gives when the undefined bits take different values.

use fastrand::Rng;
use spe_isa::Op::*;
use spe_isa::{Class, Cpu, Instruction, Op, Quad};
use spe_sim::{Engine, Image, Options, Spe, Stop, System};

use super::{Operand, Shadow, result};

struct Rig {
    spe: Spe,
    random: Rng,
}

impl Rig {
    fn new() -> Rig {
        let mut options = Options::default();
        (options.engine, options.cpu) = (Engine::Interp, Cpu::Edp);
        let mut spe = System::new(options).create_spe().unwrap();
        spe.load(&Image::from_assembly("nop; stop 0x2000").unwrap()).unwrap();
        Rig { spe, random: Rng::with_seed(1) }
    }

    fn word(&mut self) -> u32 {
        self.random.u32(..)
    }

    /// Words that are often empty, full or sparse, so that carries and comparisons meet their edges.
    fn quad(&mut self) -> u128 {
        let words = [(); 4].map(|()| match self.word() % 7 {
            0 | 1 => 0,
            2 => u32::MAX,
            3 => 1 << (self.word() % 32),
            4 => self.word() >> (self.word() % 32),
            5 => self.word() & self.word() & self.word(),
            _ => self.word(),
        });
        Quad::from_words(words).bits()
    }

    fn instruction(&mut self, op: Op) -> Instruction {
        loop {
            let word = u32::from(op.spec().opcode) << 21 | self.word() >> (4 + self.word() % 8);
            if let Some(instruction) = Instruction::decode(word, Cpu::Edp).filter(|it| it.op() == op) {
                return instruction;
            }
        }
    }

    /// The result when the undefined bits are those of `filling`.
    fn run(&mut self, instruction: Instruction, case: &Case, filling: impl Fn(usize) -> u128) -> u128 {
        for register in instruction.reads() {
            let (value, undefined) = case[register];
            self.spe.registers_mut()[register] =
                Quad::from_bits(value & !undefined | filling(register) & undefined);
        }
        self.spe.handle().write_ls(0, &instruction.word().to_be_bytes());
        self.spe.set_next_pc(0);
        assert!(matches!(self.spe.run(), Stop::Exit(0)));
        self.spe.view().registers()[instruction.rt()].bits()
    }
}

/// The value and the undefined bits of each register.
type Case = [(u128, u128); 128];

fn claimed(instruction: Instruction, case: &Case) -> u128 {
    let operand = |register: usize| {
        let (value, undefined) = case[register];
        Operand::new(Quad::from_bits(value), Shadow { undefined, ..Shadow::DEFINED })
    };
    result(instruction, operand).undefined
}

#[test]
fn no_bit_that_is_called_defined_depends_on_an_undefined_one() {
    let mut rig = Rig::new();
    for &op in Op::ALL {
        if matches!(op.spec().class, Class::LoadStore | Class::Branch | Class::Channel) {
            continue;
        }
        for _ in 0..100 {
            let instruction = rig.instruction(op);
            if instruction.writes().is_none() {
                break;
            }
            let mut case = [(0, 0); 128];
            instruction.reads().for_each(|register| case[register] = (rig.quad(), rig.quad() & rig.quad()));
            let (defined, first) = (!claimed(instruction, &case), rig.run(instruction, &case, |_| 0));
            for filling in [u128::MAX, rig.quad(), rig.quad(), rig.quad()] {
                let other = rig.run(instruction, &case, |register| filling.rotate_left(register as u32));
                assert_eq!((first ^ other) & defined, 0, "{op:?} {:#x}", instruction.word());
            }
        }
    }
}

#[test]
fn moves_and_masks_are_exact() {
    let mut rig = Rig::new();
    let masks = [
        And, Andc, Andbi, Andhi, Andi, Or, Orc, Orbi, Orhi, Ori, Xor, Nand, Nor, Eqv, Selb, Xsbh, Xshw, Xswd,
    ];
    let inexact = [Cbd, Cbx, Chd, Chx, Cwd, Cwx, Cdd, Cdx, Frest, Frsqest];
    let moves = Op::ALL.iter().filter(|op| matches!(op.spec().class, Class::Shuffle | Class::Shift));
    for &op in moves.filter(|op| !inexact.contains(op)).chain(&masks) {
        for _ in 0..50 {
            let instruction = rig.instruction(op);
            if instruction.reads().filter(|&register| register == instruction.ra()).count() != 1 {
                continue;
            }
            let mut case = [(0, 0); 128];
            instruction.reads().for_each(|register| case[register].0 = rig.quad());
            case[instruction.ra()].1 = rig.quad();
            let varying = rig.run(instruction, &case, |_| 0) ^ rig.run(instruction, &case, |_| u128::MAX);
            assert_eq!(claimed(instruction, &case), varying, "{op:?} {:#x}", instruction.word());
        }
    }
}
