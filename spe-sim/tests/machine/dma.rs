//! Transfers, tags, ordering, lists, the proxy queue and their errors.

use spe_isa::LsAddr;
use spe_isa::mfc::{DmaErrorClass, Tag};
use spe_sim::internal::Area;
use spe_sim::{DmaCommand, DmaError, Ea, FaultKind, ListElement, Opcode, Options, Stop, System};

use crate::rig::{
    Rig, always_shows, exits, late, on_both_engines, seeded, spawn, started, under_every_policy,
};

const STALL: u32 = 0x8000_0000;

#[test]
fn every_legal_size_moves_exactly_its_bytes() {
    under_every_policy(|options| {
        for size in [0, 1, 2, 4, 8, 16, 48, 0x4000] {
            let at = if size < 16 { 8 } else { 16 };
            let source = format!(
                "dma PUT, 0x8000 + {at}, {at}, {size}; wait; dma GET, 0x10000 + {at}, {at}, {size}; wait"
            );
            let mut rig = Rig::new(options.clone(), &source);
            rig.handle.write_ls(0x8000, &[0xAB; 0x5000]);
            let mut expected = rig.buffer.to_vec();
            expected[at..at + size].fill(0xAB);
            rig.finish();
            assert!(rig.buffer.to_vec() == expected, "size {size}");
            let mut fetched = vec![0; 0x5000];
            rig.handle.read_ls(0x10000, &mut fetched);
            assert!((0..0x5000).all(|n| (fetched[n] == 0xAB) == (at..at + size).contains(&n)), "size {size}");
        }
    });
}

#[test]
fn local_store_addresses_wrap() {
    always_shows(
        ".space 16\n_start: dma GET, 0x7fff0, 0x100, 32; wait; peek 0x3fff0; peek 0",
        &[0x100, 0x110],
    );
}

#[test]
fn parameters_keep_their_values_but_the_high_address_does_not() {
    always_shows(
        "dma GET, 0x4000, 32, 16; wait; set $MFC_LSA, 0x5000; set $MFC_Cmd, GET; wait; peek 0x5000",
        &[32],
    );
    always_shows("set $MFC_EAH, 1; set $MFC_Cmd, 0xc0; dma GET, 0x4000, 32; wait; peek 0x4000", &[32]);
}

#[test]
fn each_broken_rule_is_its_own_error() {
    use DmaError::*;
    on_both_engines(|options| {
        let ea = Rig::new(options.clone(), "").buffer.ea();
        let cases = [
            ("dma GET, 0x4000, 0, 3", Size { size: 3 }),
            ("dma GET, 0x4000, 0, 12", Size { size: 12 }),
            ("dma PUT, 0x4000, 0, 24", Size { size: 24 }),
            ("dma GET, 0x4000, 0, 0x4010", TooLarge { size: 0x4010 }),
            ("dma 0x89, 0, 0, 0x4010", TooLarge { size: 0x4010 }),
            ("dma SNDSIG, 0x4000, 0, 8", SignalSize { size: 8 }),
            ("dma GET, 0x4004, 4, 8", LsAlignment { ls: LsAddr(0x4004), alignment: 8 }),
            ("dma GET, 0x4008, 8, 32", LsAlignment { ls: LsAddr(0x4008), alignment: 16 }),
            ("dma GET, 0x4000, 8, 32", OffsetsDiffer { ls: LsAddr(0x4000), ea: ea.offset(8) }),
            ("dma GET, 0x4000, 4, 4", OffsetsDiffer { ls: LsAddr(0x4000), ea: ea.offset(4) }),
            ("dma GET + LIST, 0x4000, 0x3000, 12, 0, $4", ListSize { size: 12 }),
            ("dma GET + LIST, 0x4000, 0x3000, 0x4008, 0, $4", ListSize { size: 0x4008 }),
            ("dma GET + LIST, 0x4000, 0x3004, 8, 0, $4", ListAlignment { list: LsAddr(0x3004) }),
            ("dma GET + LIST, 0x4008, 0x3000, 8, 0, $4", LsAlignment { ls: LsAddr(0x4008), alignment: 16 }),
            ("dma 0x43, 0x4000, 0", UnknownOpcode { opcode: Opcode(0x43) }),
            ("dma 0x140, 0x4000, 0", UnknownOpcode { opcode: Opcode(0x140) }),
            ("dma 0x48, 0x4000, 0", WrongQueue { opcode: Opcode(0x48) }),
            ("dma GET, 0x4001, 0, 3, 32", Tag { tag: Tag(32) }),
            ("dma GET, 0x4000, 0, 16, 0, $4", Unmapped { ea: Ea(0), nearest: None }),
            ("dma GETLLAR, 0x4000, 0, 16, 0, $4", Unmapped { ea: Ea(0), nearest: None }),
            ("dma PUT, 0x4000, 0x7ff0, 32", Unmapped { ea: ea.offset(0x8000), nearest: Some((ea, 0x8000)) }),
        ];
        for (source, expected) in cases {
            let fault = Rig::new(options.clone(), source).fault();
            assert!(
                matches!(fault.kind, FaultKind::Dma { error, .. } if error == expected),
                "{source}: {fault}"
            );
        }
    });
    always_shows(
        "dma 0x01020000 + GET, 0x4004, 0x14, 4; wait; lqa $5, 0x4000; rotqbyi $5, $5, 4; out $5",
        &[0x14],
    );
}

#[test]
fn a_wrong_upper_half_blames_the_issuing_instruction_however_late_it_is_found() {
    under_every_policy(|options| {
        let mut rig = Rig::new(options, "set $MFC_EAH, 7; dma GET, 0x4000, 0, 16\nafter: wait");
        let fault = rig.fault();
        assert_eq!(fault.site.address + 4, rig.spe.view().image().unwrap().symbol("after").unwrap().address);
        assert!(fault.to_string().contains("get of 16 bytes from EA 0x710000000"), "{fault}");
    });
}

#[test]
fn a_dropped_buffer_is_unmapped_and_a_storage_fault_is_retried() {
    on_both_engines(|options| {
        let system = System::new(options);
        let buffer = system.allocate(128).unwrap();
        let ea = buffer.ea();
        let mut spe =
            started(&system, "dma GET, 0x4000, 0; stop 1; dma GET, 0x4000, 0; wait; peek 0x4000", [ea; 2]);
        assert!(matches!(spe.run(), Stop::Signal(1)));
        drop(buffer);
        assert!(matches!(spe.run(), Stop::Fault(_)));
        let other = system.create_spe().unwrap().handle();
        other.write_ls(0, &[0, 0, 0, 9]);
        other.map(Area::LocalStore, ea);
        exits(spe.run());
        assert_eq!(spe.handle().read_outbound(), Some(9));
    });
}

#[test]
fn a_store_into_a_get_survives_only_an_early_transfer() {
    on_both_engines(|options| {
        let source = "dma GET, 0x4000, 16; il $5, 7; stqa $5, 0x4000; wait; peek 0x4000";
        assert_eq!(Rig::new(options.clone(), source).finish(), [7]);
        assert_eq!(Rig::new(late(options), source).finish(), [16]);
    });
}

#[test]
fn waiting_for_one_tag_leaves_a_late_transfer_of_another_unfinished() {
    on_both_engines(|options| {
        let source =
            "dma GET, 0x4000, 16, 16, 1; dma GET, 0x5000, 32, 16, 2; wait 4; peek 0x4000; peek 0x5000
                      set $ch22, 0xe; set $ch23, 0; show $ch24; set $ch22, 6; set $ch23, 1; show $ch24";
        let mut rig = Rig::new(late(options), source);
        assert_eq!(rig.finish(), [0, 32, 0xc, 4]);
        assert_eq!(rig.ls_word(0x4000), 16, "the MFC carries on after the SPU stops");
    });
}

#[test]
fn polling_sees_every_transfer_finish() {
    always_shows(
        "dma GET, 0x4000, 16; set $ch22, 1\npoll: set $ch23, 0; rdch $5, $ch24; brz $5, poll; peek 0x4000",
        &[16],
    );
    always_shows(
        "dma GET, 0x4000, 16; set $ch22, 1; set $ch23, 2\npoll: rchcnt $5, $ch24; brz $5, poll; peek 0x4000",
        &[16],
    );
    always_shows("dma GET, 0x4000, 16\npoll: lqa $5, 0x4000; brz $5, poll; out $5", &[16]);
}

#[test]
fn an_empty_mask_meets_all_but_not_any() {
    always_shows(
        "set $ch23, 3; count $ch24; set $ch23, 2; show $ch24; set $ch23, 1; count $ch24; set $ch22, 8; show $ch24",
        &[0, 0, 0, 8],
    );
}

#[test]
fn only_fences_and_barriers_order_transfers() {
    let outcomes = |options: &Options, second: &str| {
        let source = format!("dma GET, 0x4000, 16, 16; {second}; wait 3; peek 0x4000");
        let mut seen: Vec<_> =
            (0..40).flat_map(|seed| Rig::new(seeded(options.clone(), seed), &source).finish()).collect();
        seen.sort();
        seen.dedup();
        seen
    };
    on_both_engines(|options| {
        for ordered in [
            "dma GET + FENCE, 0x4000, 32, 16",
            "dma GET + BARRIER, 0x5000, 0; dma GET, 0x4000, 32, 16",
            "set $MFC_Cmd, 0xc8; dma GET, 0x4000, 32, 16, 1",
            "set $MFC_Cmd, 0xcc; dma GET, 0x4000, 32, 16, 1",
            "set $MFC_Cmd, 0xc0; dma GET, 0x4000, 32, 16, 1",
        ] {
            assert_eq!(outcomes(&options, ordered), [32], "{ordered}");
        }
        for unordered in [
            "dma GET, 0x4000, 32, 16",
            "dma GET + FENCE, 0x5000, 0; dma GET, 0x4000, 32, 16",
            "dma GET + BARRIER, 0x4000, 32, 16, 1",
        ] {
            assert_eq!(outcomes(&options, unordered), [16, 32], "{unordered}");
        }
    });
}

#[test]
fn mfcsync_and_mfceieio_wait_for_a_stalled_list_of_another_tag() {
    for opcode in [0xC8, 0xCC] {
        let source = format!(
            "ila $5, 0x6000; dma GET + LIST, 0x4000, 0, 16, 5, $5; show $MFC_RdListStallStat
             set $MFC_TagID, 2; set $MFC_Cmd, {opcode}
             set $MFC_WrTagMask, 4; set $MFC_WrTagUpdate, 0; show $MFC_RdTagStat
             set $MFC_WrListStallAck, 5; wait 4; out $71"
        );
        under_every_policy(|options| {
            let mut rig = Rig::new(options, &source);
            rig.write_list(0x6000, &[(0x8000_0010, 0), (0x10, 16)]);
            assert_eq!(rig.finish(), [1 << 5, 0, 1 << 2]);
        });
    }
}

#[test]
fn a_full_queue_holds_the_next_command_until_there_is_room() {
    always_shows(".rept 40\ndma GET + FENCE, 0x4000, 16\n.endr\nwait; count $MFC_Cmd", &[16]);
}

#[test]
fn of_the_cache_commands_only_sdcrz_changes_data() {
    always_shows(
        "dma 0x80, 0, 128; dma 0x81, 0, 128; dma 0x8d, 0, 128; dma 0x8f, 0, 128; dma 0x89, 0, 256; wait
         dma GET, 0x4000, 128, 384; wait; peek 0x4000; peek 0x4080; peek 0x4100",
        &[128, 0, 384],
    );
}

#[test]
fn list_elements_fill_successive_quadwords() {
    under_every_policy(|options| {
        let mut rig = Rig::new(options, "dma GET + LIST, 0x4000, 0x3000, 32, 0, $4; wait; count $ch25");
        rig.write_list(0x3000, &[(4, 0x108), (0, 0x999), (0x8000 | 32, 0x200), (STALL | 16, 0x300)]);
        assert_eq!(rig.finish(), [0], "the last element does not stall");
        let words = [0x4000, 0x4008, 0x4010, 0x4020, 0x4030].map(|address| rig.ls_word(address));
        assert_eq!(words, [0, 0x108, 0x200, 0x210, 0x300]);
    });
}

#[test]
fn a_stalled_list_stays_busy_and_reads_its_next_element_after_the_acknowledgement() {
    under_every_policy(|options| {
        let source = "set $ch22, 2; set $ch23, 0; set $ch1, 2
                      dma GET + LIST, 0x4000, 0x3000, 16, 1, $4; show $ch0; show $ch25
                      set $ch23, 2; count $ch24; show $ch24
                      set $ch26, 2; count $ch24; stop 1; set $ch26, 1; show $ch24; peek 0x4000; peek 0x4010";
        let mut rig = Rig::new(options, source);
        rig.write_list(0x3000, &[(STALL | 16, 0x100), (16, 0x200)]);
        rig.pause();
        assert!(matches!(rig.spe.channel_state().queue[..], [(DmaCommand { tag: Tag(1), .. }, true)]));
        rig.write_list(0x3008, &[(16, 0x300)]);
        assert_eq!(rig.finish(), [2, 2, 1, 2, 0, 2, 0x100, 0x300]);
    });
}

#[test]
fn a_fenced_list_may_be_fetched_by_the_command_before_it() {
    under_every_policy(|options| {
        let source =
            "dma GET, 0x3000, 0, 16; dma GET + LIST + FENCE, 0x4000, 0x3000, 8, 0, $4; wait; peek 0x4000";
        let mut rig = Rig::new(options, source);
        rig.buffer.write(0, &(16 << 32 | (rig.buffer.ea().0 + 0x500)).to_be_bytes()).unwrap();
        assert_eq!(rig.finish(), [0x500]);
    });
}

#[test]
fn a_bad_list_element_fails_after_the_earlier_ones_have_landed() {
    on_both_engines(|options| {
        let crossing = DmaError::Crosses4GiB { ea: Ea(0xFFFF_FFF0), size: 32 };
        for (element, expected) in [((24, 0), DmaError::Size { size: 24 }), ((32, 0xEFFF_FFF0), crossing)] {
            let mut rig = Rig::new(options.clone(), "dma PUT + LIST, 0x4000, 0x3000, 16, 0, $4; wait");
            rig.write_list(0x3000, &[(16, 0x100), element]);
            let kind = rig.fault().kind;
            assert!(
                matches!(kind, FaultKind::Dma { element: Some(ListElement { index: 1, .. }), error, .. } if error == expected),
                "{kind:?}"
            );
            assert_eq!(rig.buffer_word(0x100), 0);
        }
    });
}

#[test]
fn dma_reaches_the_local_store_signals_and_mailbox_of_another_spe() {
    under_every_policy(|options| {
        let system = System::new(options);
        let mut receiver = started(
            &system,
            "rdch $5, $ch3; rdch $6, $ch29; lqa $7, 0x8000; a $5, $5, $6; a $5, $5, $7; out $5",
            [Ea(0); 2],
        );
        let target = receiver.handle();
        let source = "il $5, 7; stqa $5, 0x4000; dma PUT, 0x4000, 0x8000, 16
                      dma SNDSIG + FENCE, 0x400c, 0x1400c, 4, 0, $4; dma PUT, 0x400c, 0x400c, 4, 0, $4";
        let mut sender = started(&system, source, [target.ls_ea(), target.problem_state_ea().unwrap()]);
        receiver.enlist();
        sender.enlist();
        [receiver, sender].map(spawn).into_iter().for_each(|thread| exits(thread.join().unwrap()));
        assert_eq!(target.read_outbound(), Some(21));
    });
}

#[test]
fn the_proxy_queue_moves_data_and_refuses_lists_and_atomics() {
    let rig = Rig::new(Options::default(), "");
    let proxy = |opcode, ls, offset, tag| {
        rig.handle.proxy_dma(&DmaCommand::new(opcode, ls, rig.buffer.ea().offset(offset), 16, tag))
    };
    proxy(Opcode::GET, LsAddr(0x4000), 0x100, Tag(3)).unwrap();
    proxy(Opcode::PUT.fenced(), LsAddr(0x4000), 0x200, Tag(4)).unwrap();
    assert_eq!(rig.buffer_word(0x200), 0x100);
    assert_eq!([8, !0, !0].map(|mask| rig.handle.take_finished_proxy_tags(mask)), [8, 16, 0]);
    for opcode in [Opcode(0x44), Opcode(0xD0)] {
        assert_eq!(proxy(opcode, LsAddr(0x4000), 0, Tag(0)), Err(DmaError::WrongQueue { opcode }));
    }
    assert_eq!(proxy(Opcode::GET, LsAddr(0x4000), 4, Tag(0)).unwrap_err().class(), DmaErrorClass::Alignment);
}
