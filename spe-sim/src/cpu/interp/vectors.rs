//! The instruction test vectors of `testdata/vectors.tsv`, for the tests of both engines.

use spe_isa::{Cpu, Instruction, Quad};

use crate::cpu::spu::Spu;

/// One instruction, its inputs and its result, with the FPSCR clear at the start.
#[derive(Debug)]
pub(crate) struct Vector {
    pub(crate) instruction: Instruction,
    /// Register numbers and their values; a register may appear twice, with the same value.
    pub(crate) inputs: Vec<(usize, Quad)>,
    /// RT afterwards.
    pub(crate) expected: Quad,
}

impl Vector {
    /// A new processor that holds the inputs.
    pub(crate) fn spu(&self) -> Spu {
        let mut spu = Spu::new(Cpu::Cell);
        for &(register, value) in &self.inputs {
            spu.regs[register] = value;
        }
        spu
    }
}

/// Every vector, with those of one mnemonic together.
pub(crate) fn all() -> Vec<Vector> {
    let vectors: Vec<_> = include_str!("../../../testdata/vectors.tsv").lines().skip(1).map(parse).collect();
    assert_eq!(vectors.len(), 18_208);
    vectors
}

fn parse(line: &str) -> Vector {
    let [mnemonic, word, a, b, c, t, expected] = line.split('\t').collect::<Vec<_>>()[..] else {
        panic!("not seven columns: {line}");
    };
    let quad = |digits| Quad::from_bits(u128::from_str_radix(digits, 16).unwrap());
    let i = Instruction::decode(u32::from_str_radix(word, 16).unwrap(), Cpu::Cell).unwrap();
    assert_eq!(i.op().spec().mnemonic, mnemonic);
    let columns = [(i.ra(), a), (i.rb(), b), (i.rc(), c), (i.rt(), t)].into_iter();
    let inputs = columns.filter(|&(_, digits)| digits != "-").map(|(n, digits)| (n, quad(digits))).collect();
    Vector { instruction: i, inputs, expected: quad(expected) }
}
