//! DMA commands and lists, from the SPU and by proxy. None may read or write beyond the memory it was given.

#![no_main]

use std::sync::{Arc, LazyLock};

use arbitrary::Arbitrary;
use ppu_host::session::{Session, SimulatorArgs};
use spe_fuzz::guard::{GuardedSpace, assert_no_canary};
use spe_fuzz::program::{Program, local_store};
use spe_fuzz::{begin_input, compile_eagerly, pick, word};
use spe_isa::channel::{
    MFC_LSA, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_LIST_STALL_ACK, MFC_WR_TAG_MASK,
    MFC_WR_TAG_UPDATE,
};
use spe_sim::{Completion, Ea, Engine, Options, SpeHandle, Stop, System};

const LISTS: u32 = 0x8000;
const LIST_SPACING: u32 = 0x800;
const BUFFER_LEN: usize = 0x4080;
const OPCODES: [u32; 20] = [
    0x20, 0x21, 0x22, 0x28, 0x30, 0x40, 0x41, 0x42, 0x48, 0x80, 0x89, 0xA0, 0xA2, 0xB0, 0xB4, 0xB8, 0xC0,
    0xC8, 0xCC, 0xD0,
];
const LIST_OPCODES: [u32; 7] = [0x24, 0x25, 0x26, 0x34, 0x44, 0x45, 0x46];

static WATCHED: LazyLock<SimulatorArgs> = LazyLock::new(|| "--check --timing".parse().unwrap());

#[derive(Arbitrary, Debug)]
struct Input {
    jit: bool,
    /// The simulator's own address space has a quicker path, but no guards.
    guarded: bool,
    /// The checker and the timing model follow transfers too.
    watched: bool,
    completion: u8,
    seed: u8,
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
enum Step {
    Command {
        opcode: u8,
        ls: Number,
        ea: Address,
        size: Number,
        tag: u8,
    },
    List {
        opcode: u8,
        ls: Number,
        tag: u8,
        elements: Vec<Element>,
        wild: Option<(Number, Number)>,
    },
    Wait {
        mask: u32,
        condition: u8,
    },
    AwaitStall,
    Acknowledge {
        tag: u8,
    },
    Write {
        channel: u8,
        value: Number,
    },
    Read {
        channel: u8,
    },
    /// A write to the problem-state registers, through which the host queues proxy commands.
    Proxy {
        opcode: u8,
        ls: Number,
        ea: Address,
        size: Number,
    },
}

#[derive(Arbitrary, Debug)]
struct Element {
    stall: bool,
    size: Number,
    ea: Address,
}

/// Most transfers that are not aligned are refused, so most numbers are aligned.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Number {
    Quadwords(u8),
    Lines(u8),
    BelowTop(u8),
    PowerOfTwo(u8),
    Any(u32),
}

impl Number {
    fn value(self) -> u32 {
        match self {
            Number::Quadwords(count) => 16 * u32::from(count),
            Number::Lines(count) => 128 * u32::from(count),
            Number::BelowTop(count) => spe_isa::LS_SIZE - 16 * u32::from(count),
            Number::PowerOfTwo(exponent) => 1 << (exponent % 16),
            Number::Any(value) => value,
        }
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Address {
    After { area: u8, offset: Number },
    Before { area: u8, offset: Number },
    Any(u64),
}

impl Address {
    fn value(self, areas: &[Ea]) -> u64 {
        let start = |area: u8| areas[usize::from(area) % areas.len()].0;
        match self {
            Address::After { area, offset } => start(area).wrapping_add(offset.value().into()),
            Address::Before { area, offset } => start(area).wrapping_sub(offset.value().into()),
            Address::Any(ea) => ea,
        }
    }
}

/// Writes the lists to local store and queues the proxy commands; gives the code for the rest.
fn prepare(steps: &[Step], spe: &SpeHandle, areas: &[Ea]) -> Program {
    let mut program = Program::default();
    let issue = |program: &mut Program, ls, ea: u64, size, tag: u8, opcode| {
        for (channel, value) in
            (MFC_LSA..).zip([ls, (ea >> 32) as u32, ea as u32, size, (tag % 33).into(), opcode])
        {
            program.write_channel(channel, value);
        }
    };
    for (step, list) in steps.iter().take(64).zip((LISTS..).step_by(LIST_SPACING as usize)) {
        match *step {
            Step::Command { opcode, ls, ea, size, tag } => {
                issue(&mut program, ls.value(), ea.value(areas), size.value(), tag, pick(&OPCODES, opcode));
            }
            Step::List { opcode, ls, tag, ref elements, wild } => {
                let words = elements.iter().flat_map(|element| {
                    [u32::from(element.stall) << 31 | element.size.value(), element.ea.value(areas) as u32]
                });
                spe.write_ls(list, &words.flat_map(u32::to_be_bytes).collect::<Vec<_>>());
                let (list, size) = wild
                    .map_or((list, 8 * elements.len() as u32), |(list, size)| (list.value(), size.value()));
                issue(&mut program, ls.value(), list.into(), size, tag, pick(&LIST_OPCODES, opcode));
            }
            Step::Wait { mask, condition } => {
                program.write_channel(MFC_WR_TAG_MASK, mask);
                program.write_channel(MFC_WR_TAG_UPDATE, (condition % 4).into());
                program.read_channel(MFC_RD_TAG_STAT);
            }
            Step::AwaitStall => program.read_channel(MFC_RD_LIST_STALL_STAT),
            Step::Acknowledge { tag } => program.write_channel(MFC_WR_LIST_STALL_ACK, (tag % 33).into()),
            Step::Write { channel, value } => program.write_channel(channel % 32, value.value()),
            Step::Read { channel } => program.read_channel(channel % 32),
            Step::Proxy { opcode, ls, ea, size } => {
                let ea = ea.value(areas);
                let values =
                    [ls.value(), (ea >> 32) as u32, ea as u32, size.value() << 16, pick(&OPCODES, opcode)];
                (0x3004..)
                    .step_by(4)
                    .zip(values)
                    .for_each(|(offset, value)| spe.write_register(offset, value));
                spe.read_register(0x3014);
            }
        }
    }
    program
}

libfuzzer_sys::fuzz_target!(
    // SAFETY: nothing else runs yet.
    init: unsafe { compile_eagerly() },
    |input: Input| {
        begin_input();
        let mut options = Options::default();
        options.engine = if input.jit { Engine::Jit } else { Engine::Interp };
        options.seed = Some(input.seed.into());
        let completions = [Completion::Immediate, Completion::Late, Completion::Random];
        options.completion = Some(pick(&completions, input.completion));
        let system = match input.guarded {
            true => System::with_address_space(options, Arc::new(GuardedSpace::default())),
            false => System::new(options),
        };
        let (mut spe, peer) = (system.create_spe().unwrap(), system.create_spe().unwrap());
        if input.watched {
            Session::new(&WATCHED).unwrap().attach(&mut spe);
        }
        let handles = [spe.handle(), peer.handle()];
        let buffer = system.allocate(BUFFER_LEN).unwrap();
        let mut areas = vec![buffer.ea(), buffer.ea().offset(BUFFER_LEN as u64)];
        for handle in &handles {
            let registers = handle.problem_state_ea().unwrap();
            areas.push(handle.ls_ea());
            areas.extend([0x3000, 0x4000, 0x1_4000].map(|offset| registers.offset(offset)));
        }
        areas.push(system.allocate(128).unwrap().ea());

        spe.load(&prepare(&input.steps, &handles[0], &areas).image()).unwrap();
        spe.set_budget(Some(100_000));
        // A host may resume an SPE after a fault.
        for _ in 0..4 {
            let stop = spe.run();
            word(stop.report(&spe.view()));
            if !matches!(stop, Stop::Fault(_) | Stop::Requested | Stop::Observer) {
                break;
            }
        }
        handles.iter().map(local_store).chain([buffer.to_vec()]).for_each(|seen| assert_no_canary(&seen));
    }
);
