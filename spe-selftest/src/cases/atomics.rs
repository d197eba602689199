//! Reservations: what keeps one, what ends it, and when that raises the event.

use super::program::{case, case_with_peer};
use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    vec![
        case(
            "atomics/statuses_and_data",
            r#"touch_buffer
               atomic PUTLLC, DATA, 0
               observe "putllc with no reservation", $3
               atomic GETLLAR, DATA+0x35, 0xc7
               observe "getllar of unaligned addresses", $3
               observe_local "its line", DATA
               stqa $125, DATA
               atomic PUTLLC, DATA, 0x80
               observe "putllc", $3
               atomic PUTLLC, DATA+128, 0x80
               observe "a second putllc", $3
               observe_main "the line", 0x80
               atomic PUTLLUC, DATA, 0x100
               observe "putlluc", $3
               observe_main "after putlluc", 0x100"#,
        ),
        reservation_after("nothing", ""),
        reservation_after("own_get", "dma GET, DATA+128, 0, 128; wait"),
        reservation_after("own_put", "dma PUT, DATA, 0, 16; wait"),
        reservation_after("own_put_to_another_line", "dma PUT, DATA, 128, 128; wait"),
        reservation_after("own_sdcrz", "dma SDCRZ, DATA, 0, 128; wait"),
        reservation_after("own_putlluc", "atomic PUTLLUC, DATA, 0"),
        reservation_after("own_putqlluc", "dma PUTQLLUC, DATA, 0, 128; wait"),
        reservation_after("putllc_of_another_line", "atomic PUTLLC, DATA, 128"),
        reservation_after("getllar_of_another_line", "atomic GETLLAR, DATA+128, 128"),
        case_with_peer(
            "atomics/reservation_after_another_spes_put",
            r#"touch_buffer
               signal_peer
               rdch $4, $SPU_RdSigNotify1
               enable_events RESERVATION_EVENT
               atomic GETLLAR, DATA, 0
               signal_peer
               observe_read "event", $SPU_RdEventStat
               atomic PUTLLC, DATA, 0
               observe "putllc", $3"#,
            "rdch $4, $SPU_RdSigNotify1
             touch_buffer
             signal_peer
             rdch $4, $SPU_RdSigNotify1
             dma PUT, DATA, 0x70, 16
             wait",
        ),
        // The simulator finishes an atomic command at once.
        case(
            "atomics/status_takes_time",
            r#"touch_buffer
               dma GETLLAR, DATA, 0, 128
               rchcnt $4, $MFC_RdAtomicStat
               rdch $3, $MFC_RdAtomicStat
               observe "count straight after getllar", $4"#,
        )
        .informative(),
    ]
}

/// Reserves the first line, does the `action`, and sees what is left.
fn reservation_after(name: &str, action: &str) -> Case {
    let source = format!(
        r#"touch_buffer
           enable_events RESERVATION_EVENT
           atomic GETLLAR, DATA, 0
           {action}
           observe_count "events", $SPU_RdEventStat
           atomic PUTLLC, DATA, 0
           observe "putllc", $3"#
    );
    case(format!("atomics/reservation_after_{name}"), source)
}
