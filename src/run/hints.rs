//! Names the option of `spe run` that a failed program may have needed.

use spe_isa::channel::{SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2};
use spe_sim::internal::Awaited;
use spe_sim::internal::gameos::{is_service, is_thread};
use spe_sim::{Report, Spe, Stop};

use super::host::ProgramArgs;

const FOR_CHANNELS: [(u8, &str); 3] = [
    (SPU_RD_IN_MBOX, "give the mailbox its words with --mbox WORD"),
    (SPU_RD_SIG_NOTIFY_1, "send the signal with --signal1 WORD"),
    (SPU_RD_SIG_NOTIFY_2, "send the signal with --signal2 WORD"),
];

pub(super) fn add(mut report: Report, spe: &Spe, stop: &Stop, args: &ProgramArgs) -> Report {
    if !args.gameos && (stop.code().is_some_and(is_service) || spe.view().image().is_some_and(is_thread)) {
        report = report.help("it looks like a thread for the PS3's own system; run it with --gameos");
    }
    let Stop::Deadlock(deadlock) = stop else { return report };
    let is_awaited =
        |channel| deadlock.waiters.iter().any(|waiter| waiter.awaited == Awaited::Channel { channel });
    FOR_CHANNELS
        .into_iter()
        .filter(|&(channel, _)| is_awaited(channel))
        .fold(report, |report, (_, help)| report.help(help))
}
