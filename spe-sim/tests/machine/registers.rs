//! The problem-state registers, as the register manual and logs from a PS3 give them.

use spe_isa::channel;
use spe_sim::{DmaError, FaultKind, Options, Stop};

use crate::rig::{Rig, await_block, on_both_engines, spawn};

const COMMAND: u32 = 0x3014;
const QUERY_TYPE: u32 = 0x3204;
const QUERY_MASK: u32 = 0x321C;
const RUN_CONTROL: u32 = 0x401C;
const STATUS: u32 = 0x4024;
const NEXT_PC: u32 = 0x4034;

/// All but the opcode, for a transfer between local store 0x4000 and offset 0x40 of the buffer.
fn write_parameters(rig: &Rig, size: u32) {
    let ea = rig.buffer.ea().0 as u32 + 0x40;
    for (register, value) in [(0x3004, 0x4000), (0x300C, ea), (0x3010, size << 16)] {
        rig.handle.write_register(register, value);
    }
}

#[test]
fn a_proxy_command_is_queued_by_reading_its_status() {
    let mut rig = Rig::new(Options::default(), "");
    let spe = rig.handle.clone();
    write_parameters(&rig, 16);
    spe.write_register(COMMAND, 0x40);
    assert_eq!([rig.ls_word(0x4000), spe.read_register(COMMAND), rig.ls_word(0x4000)], [0, 0, 0x40]);
    assert_eq!(spe.read_register(COMMAND), 1, "a second read is out of sequence");
    write_parameters(&rig, 3);
    spe.write_register(COMMAND, 0x40);
    spe.read_register(COMMAND);
    assert!(matches!(rig.fault().kind, FaultKind::ProxyDma { error: DmaError::Size { size: 3 }, .. }));
}

#[test]
fn a_sequence_error_keeps_what_was_written() {
    let rig = Rig::new(Options::default(), "");
    rig.handle.write_register(COMMAND, 0x40);
    assert_eq!(rig.handle.read_register(COMMAND), 1);
    write_parameters(&rig, 16);
    assert_eq!([rig.handle.read_register(COMMAND), rig.ls_word(0x4000)], [0, 0x40]);
}

#[test]
fn parameters_and_class_ids_read_back_and_bits_that_are_not_implemented_are_ignored() {
    let rig = Rig::new(Options::default(), "");
    write_parameters(&rig, 16);
    rig.handle.write_register(COMMAND, 0xFFFF_FF40);
    assert_eq!([rig.handle.read_register(COMMAND), rig.ls_word(0x4000)], [0x0303_0000, 0x40]);
    let read = [0x3004, 0x3008, 0x300C, 0x3010].map(|register| rig.handle.read_register(register));
    assert_eq!(read, [0, 0, rig.buffer.ea().0 as u32 + 0x40, 16 << 16]);
    rig.handle.write_register(NEXT_PC, 0xFFFC_0007);
    assert_eq!(rig.handle.read_register(NEXT_PC), 5);
}

#[test]
fn a_tag_query_reads_back_only_until_it_is_met() {
    let spe = Rig::new(Options::default(), "").handle;
    let query = |mask, condition| {
        spe.write_register(QUERY_MASK, mask);
        spe.write_register(QUERY_TYPE, condition);
        spe.read_register(QUERY_TYPE)
    };
    assert_eq!([query(1, 1), query(1, 2), query(0, 2), query(0, 1)], [0, 0, 0, 1]);
}

#[test]
fn run_control_keeps_its_last_write_and_the_status_shows_a_wait_that_was_cut_short() {
    on_both_engines(|options| {
        let mut rig = Rig::new(options, "stop 1; rdch $5, $SPU_RdInMbox");
        let (spe, _host) = (rig.handle.clone(), rig.system.host());
        let state = || [RUN_CONTROL, STATUS, NEXT_PC].map(|register| spe.read_register(register));
        assert_eq!(state(), [0; 3]);
        rig.pause();
        assert_eq!(state(), [1, 0x1_0002, 4]);
        let run = spawn(rig.spe);
        await_block(&spe, channel::SPU_RD_IN_MBOX);
        assert_eq!(state(), [1, 0x9, 0]);
        spe.write_register(RUN_CONTROL, 0);
        assert!(matches!(run.join().unwrap(), Stop::Requested));
        assert_eq!(state(), [0, 0x8, 4]);
    });
}
