//! The host's side: mailboxes, signals, stops, cancelling, proxy DMA and time slices. These test the hardware back end
//! and the kernel as much as the chip.

use ppu_host::{Context, Result, Signal, SignalMode, be};

use super::program::{self, await_end, buffer, finish, load};
use crate::case::{Case, Observation, Target};

type Observed = Result<Vec<Observation>>;

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::new("host/mailboxes", mailboxes),
        Case::new("host/signals", signals),
        Case::new("host/stop_and_callback", stop_and_callback),
        // The call is `close(-1)`, which gives its result and `errno`.
        program::case(
            "host/library_call",
            r#"il $3, -1
               stqa $3, DATA
               dsync
               stop 0x2101
               .int (2 << 24) | DATA
               lqa $3, DATA
               observe "result", $3
               rotqbyi $3, $3, 12
               observe "errno", $3"#,
        ),
        Case::new("host/cancel_while_blocked", |target| cancel_and_resume(target, "")),
        Case::new("host/cancel_while_busy", |target| {
            cancel_and_resume(target, "1: rchcnt $4, $SPU_RdInMbox; brz $4, 1b")
        }),
        Case::new("host/proxy_dma", proxy_dma),
        Case::new("host/atomics_with_two_spes", atomics),
        Case::new("host/more_contexts_than_spes", time_slices),
    ]
}

fn word(name: &str, word: u32) -> Observation {
    Observation::new(name, format_args!("{word:#x}"))
}

/// A context that has `source` loaded, and is not running.
fn loaded(target: &Target, source: &str) -> Result<Context> {
    load(target.machine.context(), source, &buffer(target)?)
}

/// The host's own observations, and then those of the program.
fn with_log(target: &Target, spe: &Context, own: impl IntoIterator<Item = Observation>) -> Observed {
    Ok(own.into_iter().chain(finish(target, spe)?.observations()).collect())
}

fn mailboxes(target: &Target) -> Observed {
    let source = r#"observe_count "words waiting", $SPU_RdInMbox
        .irp number, 1, 2, 3, 4, 5
        observe_read "word \number", $SPU_RdInMbox
        .endr
        write $SPU_WrOutIntrMbox, 6
        write $SPU_WrOutMbox, 7
        write $SPU_WrOutMbox, 8"#;
    let spe = loaded(target, source)?;
    (0x11..=0x14).try_for_each(|word| spe.inbound().send_timeout(word, target.timeout))?;
    let room = word("room after four words", spe.inbound().room()? as u32);
    spe.start(())?;
    spe.inbound().send_timeout(0x15, target.timeout)?;
    let own = [
        room,
        word("interrupt mailbox", spe.interrupt().recv_timeout(target.timeout)?),
        word("first outbound word", spe.outbound().recv_timeout(target.timeout)?),
        word("second outbound word", spe.outbound().recv_timeout(target.timeout)?),
    ];
    with_log(target, &spe, own)
}

fn signals(target: &Target) -> Observed {
    let source = r#"observe_read "overwritten", $SPU_RdSigNotify1
        observe_read "ORed", $SPU_RdSigNotify2
        observe_count "count after the read", $SPU_RdSigNotify2
        write $SPU_WrOutMbox, 0
        observe_read "a signal of zero", $SPU_RdSigNotify2"#;
    let builder = target.machine.context().signal_mode(Signal::Two, SignalMode::Or);
    let spe = load(builder, source, &buffer(target)?)?;
    for signal in [Signal::One, Signal::Two] {
        spe.signal(signal, 0x0f)?;
        spe.signal(signal, 0x30)?;
    }
    spe.start(())?;
    spe.outbound().recv_timeout(target.timeout)?;
    spe.signal(Signal::Two, 0)?;
    with_log(target, &spe, [])
}

fn stop_and_callback(target: &Target) -> Observed {
    let source = r#"load_quad $3, 1, 2, 3, 4
        stop 0x1234
        stop 0x2110
        .int DATA
        observe_local "what the callback stored", DATA
        observe_quad "a register", $3
        stop 0x2007"#;
    let spe = loaded(target, source)?;
    spe.on_stop(0x2110, |call| Ok(call.local_store.set(call.operand, be::U32::new(call.operand))?))?;
    spe.start(())?;
    let first = Observation::new("first stop", await_end(target, &spe)?.value);
    spe.resume()?;
    with_log(target, &spe, [first])
}

/// Cancels a run that waits for mail, after whatever `polling` it does first.
fn cancel_and_resume(target: &Target, polling: &str) -> Observed {
    let source = format!("write $SPU_WrOutMbox, 0\n{polling}\nobserve_read \"word\", $SPU_RdInMbox");
    let spe = loaded(target, &source)?;
    spe.start(())?;
    spe.outbound().recv_timeout(target.timeout)?;
    spe.cancel();
    let first = Observation::new("first stop", await_end(target, &spe)?.value);
    spe.resume()?;
    spe.inbound().send_timeout(0x42, target.timeout)?;
    with_log(target, &spe, [first])
}

fn proxy_dma(target: &Target) -> Observed {
    let source = r#"write $SPU_WrOutMbox, DATA
        rdch $3, $SPU_RdInMbox
        observe_local "last of the get", DATA+0x7ff0
        observe_main "last of the put", 0xfff0"#;
    let buffer = buffer(target)?;
    let spe = load(target.machine.context(), source, &buffer)?;
    spe.start(())?;
    let data = spe.outbound().recv_timeout(target.timeout)?;
    spe.local_store().dma_get(data, &buffer.slice(0..0x8000)?)?;
    spe.local_store().dma_put(data, &buffer.slice(0x8000..0x1_0000)?)?;
    spe.inbound().send_timeout(0, target.timeout)?;
    with_log(target, &spe, [])
}

fn atomics(target: &Target) -> Observed {
    let source = "il $4, 1000
        write $SPU_WrOutMbox, 0
     1: atomic GETLLAR, DATA, 0
        lqa $5, DATA
        ai $5, $5, 1
        stqa $5, DATA
        atomic PUTLLC, DATA, 0
        brnz $3, 1b
        ai $4, $4, -1
        brnz $4, 1b";
    let line = target.machine.buffer::<u8>(128)?;
    let counter = line.cast::<be::U32>()?.atomic(0)?;
    let spes =
        [load(target.machine.context(), source, &line)?, load(target.machine.context(), source, &line)?];
    spes.iter().try_for_each(|spe| spe.start(()))?;
    spes[0].outbound().recv_timeout(target.timeout)?;
    for _ in 0..1000 {
        counter.fetch_add(1);
    }
    let other = Observation::new("end of the other", await_end(target, &spes[1])?.value);
    let end = await_end(target, &spes[0])?;
    Ok(vec![Observation::new("total", counter.load()), other, end])
}

/// No context finishes until all have begun, so the kernel must save and restore some of them.
fn time_slices(target: &Target) -> Observed {
    let source = r#"load_quad $3, 1, 2, 3, 4
        fscrwr $3
        write $MFC_WrTagMask, 0x1234
        write $SPU_WrSRR0, 0x5678
        dma GET, DATA, 0, 16, 2
        write $SPU_WrOutMbox, 0
        rdch $4, $SPU_RdInMbox
        observe_quad "a register", $3
        fscrrd $3
        observe_quad "FPSCR", $3
        observe_read "tag mask", $MFC_RdTagMask
        observe_read "SRR0", $SPU_RdSRR0
        wait 4
        observe_local "data", DATA"#;
    let spes =
        (0..target.machine.spe_count()? + 2).map(|_| loaded(target, source)).collect::<Result<Vec<_>>>()?;
    spes.iter().try_for_each(|spe| spe.start(()))?;
    spes.iter().try_for_each(|spe| spe.outbound().recv_timeout(target.timeout).map(drop))?;
    spes.iter().try_for_each(|spe| spe.inbound().send_timeout(0, target.timeout))?;
    let mut logs = spes.iter().map(|spe| finish(target, spe)).collect::<Result<Vec<_>>>()?;
    // Contexts that agree are reported once, so that the observations do not depend on the number of SPEs.
    logs.dedup();
    Ok(logs.into_iter().flat_map(|log| log.observations()).collect())
}
