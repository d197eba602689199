//! Transfers, their order, and lists. Most cases of order keep a tag busy with a stalled list, so that what they see
//! does not depend on time.

use super::program::{case, case_with_peer};
use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    [transfers(), order(), lists()].concat()
}

fn transfers() -> Vec<Case> {
    vec![
        case(
            "dma/small_sizes",
            r#".irp size, 0, 1, 2, 4, 8
               dma GET, DATA+33*\size, 0x100+\size, \size
               dma PUT|WITH_FENCE, DATA+33*\size, 0x200+33*\size, \size
               wait
               observe_local "get of \size", DATA+32*\size
               observe_main "put of \size", 0x200+32*\size
               .endr"#,
        ),
        case(
            "dma/largest_size_at_unequal_alignment",
            r#"dma GET, DATA+0x30, 0x50, 0x4000
               dma PUT|WITH_FENCE, DATA+0x30, 0x8010, 0x4000
               wait
               observe_main "before", 0x8000
               observe_main "first", 0x8010
               observe_main "last", 0xc000
               observe_main "after", 0xc010"#,
        ),
        case(
            "dma/local_addresses_wrap",
            r#"dma GET, 0xfffc0000+DATA, 0, 16
               dma GET, 0x3fff0, 0x100, 32
               wait
               observe_local "start beyond the end", DATA
               observe_local "before the end", 0x3fff0
               observe_local "after the end", 0"#,
        ),
        case(
            "dma/parameters_keep_their_values",
            r#"dma GET, DATA, 0x40, 16, 3
               wait 8
               write $MFC_LSA, DATA+16
               write $MFC_Cmd, GET
               wait 8
               observe_local "with only the local address written", DATA+16"#,
        ),
        // If the high word stayed, the get would read from an address that nothing maps.
        case(
            "dma/high_address_returns_to_zero",
            r#"write $MFC_EAH, 0x77
               dma BARRIER, DATA, 0, 0
               dma GET, DATA, 0, 16
               wait
               observe_local "data", DATA"#,
        ),
        case(
            "dma/class_ids_are_not_checked",
            r#"dma 0xffff0000|GET, DATA, 0, 16
               wait
               observe_local "data", DATA"#,
        )
        .informative(),
        case(
            "dma/sdcrz_zeroes",
            r#"dma SDCRZ, DATA, 0x100, 128
               wait
               observe_main "before", 0xf0
               observe_main "first", 0x100
               observe_main "last", 0x170
               observe_main "after", 0x180"#,
        ),
        case_with_peer(
            "dma/another_local_store_and_its_signal",
            r#"dma GET, DATA, 0, 16
               dma_peer PUT|WITH_FENCE, DATA, DATA, 16
               wait
               signal_peer 0x1234
               observe_read "answer", $SPU_RdSigNotify1
               dma_peer GET, DATA+16, DATA+16, 16
               wait
               observe_local "data plus the signal", DATA+16"#,
            "rdch $3, $SPU_RdSigNotify1
             lqa $4, DATA
             a $4, $4, $3
             stqa $4, DATA+16
             signal_peer 0x5678",
        ),
        case_with_peer(
            "dma/a_line_is_never_torn",
            r#"dma PUT, DATA, 0, 128
               wait
               il $4, 0
               il $5, 2000
            1: dma GET, DATA, 0, 128
               wait
               lqa $6, DATA
               lqa $7, DATA+112
               ceq $6, $6, $7
               ai $6, $6, 1
               a $4, $4, $6
               ai $5, $5, -1
               brnz $5, 1b
               observe "torn gets", $4"#,
            "il $3, -1
             stqa $3, DATA
             stqa $3, DATA+112
             1: dma PUT, DATA, 0, 128
             dma PUT|WITH_FENCE, DATA+128, 0, 128
             wait
             br 1b",
        ),
    ]
}

fn order() -> Vec<Case> {
    // Tag 0 is held. The command under test is followed by a get with each of the tags 0 and 2.
    let after_a_held_tag = |name: &str, command: &str, tag: u32| {
        let source = format!(
            r#"touch_buffer
               hold
               dma {command}, DATA, 0, 16, {tag}
               dma GET, DATA+16, 0, 16, 0
               dma GET, DATA+32, 0, 16, 2
               observe_idle "idle tags", 7
               observe_local "the command", DATA
               observe_local "a later get with the held tag", DATA+16
               observe_local "a later get with another tag", DATA+32
               release
               wait 7
               observe_local "that with the held tag, at last", DATA+16"#
        );
        case(format!("dma/{name}"), source)
    };
    vec![
        after_a_held_tag("no_order_within_a_tag", "GET", 0),
        after_a_held_tag("fence_holds_only_its_command", "GET|WITH_FENCE", 0),
        after_a_held_tag("barrier_form_holds_its_tag", "GET|WITH_BARRIER", 0),
        after_a_held_tag("barrier_holds_the_queue", "BARRIER", 1),
        after_a_held_tag("mfcsync_holds_the_queue", "MFCSYNC", 1),
        after_a_held_tag("mfceieio_holds_the_queue", "MFCEIEIO", 1),
        case(
            "dma/queue_holds_sixteen",
            r#"hold
               observe_count "room beside a list", $MFC_Cmd
               .rept 15
               dma GET|WITH_FENCE, DATA, 0, 16
               .endr
               observe_count "room when full", $MFC_Cmd
               enable_events 8
               release
               observe_read "event", $SPU_RdEventStat
               wait
               observe_count "room afterwards", $MFC_Cmd"#,
        ),
    ]
}

fn lists() -> Vec<Case> {
    vec![
        case(
            "dma/list_of_small_and_empty_elements",
            r#"elements 0, 4, 0x104, 0, 0x200
               elements 1, 1, 0x30f, 0x8000|16, 0x400
               dma_list GET, DATA, 4
               wait
               .irp offset, 0, 16, 32, 48
               observe_local "at \offset", DATA+\offset
               .endr"#,
        ),
        case(
            "dma/list_is_rewritten_while_stalled",
            r#"elements 0, 16, 0, STALL|16, 0x100
               elements 1, 16, 0x200, 16, 0x300
               dma_list GET, DATA, 4, 5
               observe_read "stalled tags", $MFC_RdListStallStat
               observe_local "the element that stalled", DATA+16
               write $MFC_WrListStallAck, 4
               observe_idle "idle after acknowledging another tag", 0x30
               elements 1, 16, 0x400, 16, 0x500
               dsync
               write $MFC_WrListStallAck, 5
               wait 0x20
               observe_local "the next element", DATA+32"#,
        ),
        case(
            "dma/list_ignores_a_stall_at_its_end",
            r#"touch_buffer
               elements 0, 16, 0, STALL|16, 0x100
               dma_list GET, DATA, 2
               observe_idle "idle", 1
               observe_count "stalls", $MFC_RdListStallStat
               release
               wait"#,
        ),
        case(
            "dma/fenced_list_reads_its_elements_late",
            r#"elements 0, 16, 0x100, 16, 0x200
               dma PUT, LIST, 0x1000, 16
               wait
               elements 0, 16, 0x300, 16, 0x400
               dma GET, LIST, 0x1000, 16
               dma_list GET|WITH_FENCE, DATA, 2
               wait
               observe_local "first element", DATA"#,
        ),
    ]
}
