//! Random programs, on which the JIT must agree with the interpreter.

#![no_main]

use std::sync::Arc;

use arbitrary::Arbitrary;
use spe_fuzz::guard::GuardedSpace;
use spe_fuzz::program::{Program, local_store};
use spe_fuzz::{begin_input, compile_eagerly, pick};
use spe_isa::{Class, Cpu, Op, Operand, Quad};
use spe_sim::{Completion, Engine, Image, Options, Spe, Stop, System};

const BUDGET: u64 = 3000;
/// With few registers, most results are used.
const REGISTERS: i32 = 12;
/// The counters of loops follow them.
const MAX_DEPTH: usize = 3;
/// Addresses, counts, shuffle controls and the singles at which the host's arithmetic differs.
const SPECIAL_WORDS: [u32; 16] = [
    0,
    1,
    16,
    0x2_0000,
    0x3_FFF0,
    0x1000_1000,
    0x0001_0203,
    0x80C0_E01F,
    0x0080_0000,
    0x3F80_0000,
    0xBFC0_0001,
    0x7F7F_FFFF,
    0x7F80_0000,
    0x7FFF_FFFF,
    0x8000_0000,
    0xFFFF_FFFF,
];

#[derive(Arbitrary, Debug)]
struct Input {
    strict_code: bool,
    edp: bool,
    registers: [Value; REGISTERS as usize],
    code: Vec<Item>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Value {
    Splat(u8),
    Special([u8; 4]),
    Any(u128),
}

impl Value {
    fn quad(self) -> Quad {
        let special = |index: u8| pick(&SPECIAL_WORDS, index);
        match self {
            Value::Splat(index) => Quad::from_words([special(index); 4]),
            Value::Special(indices) => Quad::from_words(indices.map(special)),
            Value::Any(bits) => Quad::from_bits(bits),
        }
    }
}

/// The codes beyond the operations' numbers open a loop, close one, or give the operands as a whole word.
#[derive(Arbitrary, Debug)]
struct Item {
    code: u8,
    operands: [u8; 4],
}

fn add_instruction(program: &mut Program, op: Op, bytes: [u8; 4]) {
    let kinds = op.spec().operands.iter().flat_map(|&operand| match operand {
        Operand::ByteOffset | Operand::QuadOffset => vec![operand, Operand::Ra],
        _ => vec![operand],
    });
    let values = kinds.zip(op.value_ranges()).enumerate().map(|(index, (kind, range))| {
        use Operand::*;
        let (byte, wide) = (i32::from(bytes[index]), i32::from(i16::from_be_bytes([bytes[3], bytes[index]])));
        let value = match kind {
            Rt | RtIn | RtInOut | RtUnused | Ra | RaUnused | Rb | RbUnused | Rc => byte % REGISTERS,
            ChannelNumber => byte % 32,
            Relative if op.spec().class == Class::Branch => 4 * (byte % 32 - 8),
            QuadOffset => 16 * (byte - 128),
            Relative | Absolute | HintedBranch => 4 * wide,
            _ => wide,
        };
        let (low, high) = (i64::from(*range.start()), i64::from(*range.end()));
        let wrapped = (low + (i64::from(value) - low).rem_euclid(high - low + 1)) as i32;
        if matches!(kind, Relative | Absolute | HintedBranch) { wrapped & !3 } else { wrapped }
    });
    program.add(op, &values.collect::<Vec<_>>());
}

fn image(code: &[Item]) -> Image {
    let mut program = Program::default();
    let mut open_loops = Vec::new();
    let close = |program: &mut Program, open_loops: &mut Vec<usize>| {
        let Some(start) = open_loops.pop() else { return };
        let counter = REGISTERS + open_loops.len() as i32;
        program.add(Op::Ai, &[counter, counter, -1]);
        program.add(Op::Brnz, &[counter, 4 * (start as i32 - program.words.len() as i32)]);
    };
    for &Item { code, operands } in code.iter().take(500) {
        match (Op::ALL.get(usize::from(code)), code % 3) {
            (Some(&op), _) => add_instruction(&mut program, op, operands),
            (None, 0) if open_loops.len() < MAX_DEPTH => {
                program.add(Op::Il, &[REGISTERS + open_loops.len() as i32, i32::from(operands[0] % 8) + 1]);
                open_loops.push(program.words.len());
            }
            (None, 0 | 1) => close(&mut program, &mut open_loops),
            (None, _) => program.words.push(u32::from_be_bytes(operands)),
        }
    }
    (0..MAX_DEPTH).for_each(|_| close(&mut program, &mut open_loops));
    program.image()
}

fn loaded(input: &Input, image: &Image, engine: Engine) -> Spe {
    let mut options = Options::default();
    options.engine = engine;
    options.cpu = if input.edp { Cpu::Edp } else { Cpu::Cell };
    options.strict_code = input.strict_code;
    // The seed makes the decrementer count instructions.
    options.seed = Some(1);
    options.completion = Some(Completion::Immediate);
    let mut spe =
        System::with_address_space(options, Arc::new(GuardedSpace::default())).create_spe().unwrap();
    spe.load(image).unwrap();
    spe.registers_mut()[..REGISTERS as usize].copy_from_slice(&input.registers.map(Value::quad));
    spe
}

/// How the run ended, and the local store that it left.
fn outcome(mut spe: Spe) -> (impl PartialEq + std::fmt::Debug, Vec<u8>) {
    spe.set_budget(Some(BUDGET));
    let stop = spe.run();
    // At the end of a budget, the JIT need not have kept the registers that the program will overwrite.
    let registers = (!matches!(stop, Stop::BudgetSpent)).then(|| *spe.view().registers());
    let report = stop.report(&spe.view()).to_string();
    let channels = format!("{:?}", spe.channel_state());
    ((report, spe.next_pc(), spe.stats(), channels, registers), local_store(&spe.handle()))
}

/// Whether the program runs code of its own making, which may read a register that only `strict_code` keeps.
fn runs_rewritten_code(input: &Input, image: &Image) -> bool {
    let (mut spe, untouched) = (loaded(input, image, Engine::Interp), loaded(input, image, Engine::Interp));
    for _ in 0..BUDGET {
        let word = spe.view().word(spe.view().pc());
        if word != untouched.view().word(spe.view().pc()) {
            return true;
        }
        spe.set_budget(Some(1));
        if !matches!(spe.run(), Stop::BudgetSpent) {
            break;
        }
    }
    false
}

libfuzzer_sys::fuzz_target!(
    init: {
        assert!(Engine::Jit.is_available());
        // SAFETY: nothing else runs yet.
        unsafe { compile_eagerly() }
    },
    |input: Input| {
        begin_input();
        let image = image(&input.code);
        let [expected, found] = [Engine::Interp, Engine::Jit].map(|engine| outcome(loaded(&input, &image, engine)));
        if found != expected && (input.strict_code || !runs_rewritten_code(&input, &image)) {
            let code = image.section_data(".text").unwrap().as_chunks().0.iter().take(2 * input.code.len() + 1);
            for (address, &word) in (0..).step_by(4).zip(code) {
                eprintln!("{address:4x}: {}", spe_isa::disassemble(u32::from_be_bytes(word), address, Cpu::Edp));
            }
            assert_eq!(found.0, expected.0);
            let address = found.1.iter().zip(&expected.1).position(|(ours, theirs)| ours != theirs);
            panic!("local store differs at {address:x?}");
        }
    }
);
