//! Channels, events, the decrementer and interrupts.

use spe_isa::channel_name;

use super::program::case;
use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    [counts_and_registers(), tag_status(), events(), interrupts()].concat()
}

fn counts_and_registers() -> Vec<Case> {
    let named = (0..128).filter_map(channel_name).map(|name| format!("observe_count {name}, ${name}\n"));
    // Each word has a bit for each of 32 channels, the lowest channel in the top bit.
    let reserved = (0..128).map(|channel| {
        let count = if channel_name(channel).is_some() {
            "il $3, 0".into()
        } else {
            format!("rchcnt $3, $ch{channel}")
        };
        let observe =
            if channel % 32 == 31 { format!("observe \"up to {channel}\", $4") } else { String::new() };
        format!("{count}; shli $4, $4, 1; or $4, $4, $3; {observe}\n")
    });
    vec![
        case("channels/first_counts", named.collect::<String>()),
        case("channels/counts_of_reserved_channels", reserved.collect::<String>()).informative(),
        case(
            "channels/registers_read_back",
            r#"write $MFC_WrTagMask, 0x87654321
               observe_read "tag mask", $MFC_RdTagMask
               write $SPU_WrEventMask, EVERY_EVENT
               observe_read "event mask", $SPU_RdEventMask
               write $SPU_WrSRR0, -1
               syncc
               observe_read "SRR0", $SPU_RdSRR0
               observe_read "machine status", $SPU_RdMachStat"#,
        ),
        case(
            "channels/reserved_bits_of_the_event_mask",
            r#"write $SPU_WrEventMask, -1
               observe_read "event mask", $SPU_RdEventMask"#,
        )
        .informative(),
        case(
            "channels/misuse_reads_zero_and_writes_nothing",
            r#"write $MFC_WrTagMask, 5
               observe_read "a write channel", $MFC_WrTagMask
               write $MFC_RdTagMask, 6
               observe_read "a read channel that was written", $MFC_RdTagMask
               observe_read "a reserved channel", $ch5"#,
        ),
    ]
}

fn tag_status() -> Vec<Case> {
    vec![
        case("channels/unused_tags_are_idle", r#"observe_idle "status", 0x80000105"#),
        case(
            "channels/empty_tag_mask",
            r#"write $MFC_WrTagMask, 0
               write $MFC_WrTagUpdate, ALL
               observe_read "all", $MFC_RdTagStat
               write $MFC_WrTagUpdate, ANY
               observe_count "count after any", $MFC_RdTagStat
               write $MFC_WrTagMask, 2
               observe_count "count after a new mask", $MFC_RdTagStat"#,
        ),
        case(
            "channels/tag_update_3_requests_nothing",
            r#"write $MFC_WrTagMask, 1
               write $MFC_WrTagUpdate, 3
               observe_count "count", $MFC_RdTagStat"#,
        ),
        case(
            "channels/tag_request_keeps_an_unread_status",
            r#"hold
               write $MFC_WrTagMask, 3
               write $MFC_WrTagUpdate, IMMEDIATE
               settle
               write $MFC_WrTagUpdate, ALL
               observe_count "count of the update channel", $MFC_WrTagUpdate
               observe_count "count while the request waits", $MFC_RdTagStat
               observe_read "unread status", $MFC_RdTagStat
               release
               observe_read "new status", $MFC_RdTagStat"#,
        ),
        case(
            "channels/tag_request_replaces_one_that_waits",
            r#"hold
               write $MFC_WrTagMask, 3
               write $MFC_WrTagUpdate, ALL
               observe_count "count while the first waits", $MFC_RdTagStat
               write $MFC_WrTagUpdate, ANY
               observe_read "status", $MFC_RdTagStat
               release
               observe_count "count once the first could be met", $MFC_RdTagStat"#,
        ),
    ]
}

fn events() -> Vec<Case> {
    vec![
        // Linux raises some events whenever it puts a context on an SPE.
        case(
            "channels/events_pending_at_the_start",
            r#"write $SPU_WrEventMask, EVERY_EVENT
               write $MFC_WrTagUpdate, IMMEDIATE
               settle
               observe_read "with the tag event", $SPU_RdEventStat"#,
        )
        .informative(),
        case(
            "channels/events_stay_pending_until_acknowledged",
            r#"enable_events 0
               write $MFC_WrTagUpdate, IMMEDIATE
               observe_count "count while masked", $SPU_RdEventStat
               write $SPU_WrEventMask, TAG_EVENT
               observe_read "once enabled", $SPU_RdEventStat
               observe_count "count after the read", $SPU_RdEventStat
               write $SPU_WrEventAck, 0
               observe_count "count after acknowledging nothing", $SPU_RdEventStat
               write $SPU_WrEventAck, TAG_EVENT
               observe_count "count after acknowledging it", $SPU_RdEventStat
               observe_read "phantom event", $SPU_RdEventStat"#,
        ),
        case(
            "channels/multisource_synchronisation",
            r#"enable_events MULTISOURCE_EVENT
               dma PUT, DATA, 0, 0x4000
               write $MFC_WrMSSyncReq, 0
               observe_read "event", $SPU_RdEventStat
               observe_count "count", $MFC_WrMSSyncReq
               wait"#,
        ),
        case(
            "channels/decrementer_starts_and_stops",
            r#".macro observe_running name
               rdch $3, $SPU_RdDec
               settle
               rdch $4, $SPU_RdDec
               clgt $3, $3, $4
               observe "counts down \name", $3
               .endm
               observe_running "at the start"
               write $SPU_WrDec, 0x7fffffff
               observe_running "after a write"
               write $SPU_WrEventMask, DECREMENTER_EVENT
               write $SPU_WrEventAck, DECREMENTER_EVENT
               settle
               observe_running "after an enabled acknowledgement"
               write $SPU_WrEventMask, 0
               write $SPU_WrEventAck, DECREMENTER_EVENT
               settle
               observe_running "after a masked acknowledgement""#,
        ),
        case(
            "channels/decrementer_event",
            r#"enable_events DECREMENTER_EVENT
               write $SPU_WrDec, 100
               observe_read "on passing zero", $SPU_RdEventStat
               write $SPU_WrDec, 0x7fffffff
               write $SPU_WrEventAck, DECREMENTER_EVENT
               observe_count "count after a positive write", $SPU_RdEventStat
               write $SPU_WrDec, -1
               observe_count "count after a negative write", $SPU_RdEventStat"#,
        ),
    ]
}

fn interrupts() -> Vec<Case> {
    vec![
        case(
            "channels/interrupt_abandons_a_blocked_read",
            r#".pushsection .interrupt, "ax"
               br 2f
               .popsection
               enable_events DECREMENTER_EVENT
               write $SPU_WrDec, 1000
               ila $3, 1f
               bie $3
            1: rdch $4, $SPU_RdInMbox
               stop 1
            2: rdch $4, $SPU_RdSRR0
               sf $4, $3, $4
               observe "SRR0 from the read", $4
               observe_read "machine status in the handler", $SPU_RdMachStat
               observe_read "event", $SPU_RdEventStat
               write $SPU_WrEventMask, 0
               write $SPU_WrSRR0, 3f
               syncc
               irete
               stop 2
            3: observe_read "machine status after irete", $SPU_RdMachStat"#,
        ),
        // The assembler has no form with both the D and the E bit. The word is `bi $3` with those.
        case(
            "channels/branches_switch_interrupts",
            r#"il $4, 0
               ila $3, 1f
               binze $4, $3
            1: observe_read "E, not taken", $SPU_RdMachStat
               ila $3, 2f
               bize $4, $3
            2: observe_read "E, taken", $SPU_RdMachStat
               ila $3, 3f
               .int (0x1a8 << 21) | (3 << 18) | (3 << 7)
            3: observe_read "D and E", $SPU_RdMachStat"#,
        ),
        case(
            "channels/bisled_follows_the_event_count",
            r#"enable_events TAG_EVENT
               .irp when, before, after
               il $5, 1
               il $4, 0
               ila $3, 1f
               settle
               bisled $4, $3
               il $5, 0
            1: observe "taken \when the event", $5
               sf $4, $4, $3
               observe "target from the link \when the event", $4
               write $MFC_WrTagUpdate, IMMEDIATE
               .endr"#,
        ),
    ]
}
