//! `qXfer:spu`: the files of Linux's spufs, from which GDB gets `info spu` and its derived registers.

use std::io::Write;

use spe_isa::mfc::{QUEUE_DEPTH, TagRequest};
use spe_isa::{LS_SIZE, Quad};
use spe_sim::internal::ChannelState;
use spe_sim::{DmaCommand, Signal, SignalMode};

use super::wire::{escape, hex, hex_pair, unescape};
use crate::dwarf::{Special, Target};
use crate::engine::{Debugger, ThreadId};

const PROXY_QUEUE_DEPTH: usize = 8;

/// Answers `read:ID/NAME:OFFSET,LENGTH` or `write:ID/NAME:OFFSET:DATA`. `None` is an error.
pub(super) fn transfer(debugger: &mut Debugger, request: &[u8]) -> Option<Vec<u8>> {
    let mut fields = request.splitn(4, |&byte| byte == b':');
    let (verb, (spe, name)) = (fields.next()?, str::from_utf8(fields.next()?).ok()?.split_once('/')?);
    let thread = debugger.threads().into_iter().rfind(|thread| spe.parse() == Ok(thread.spe))?.id;
    match verb {
        b"read" => {
            let (contents, (offset, len)) = (read(debugger, thread, name)?, hex_pair(fields.next()?)?);
            let rest = &contents[offset.min(contents.len() as u64) as usize..];
            let part = &rest[..len.min(rest.len() as u64) as usize];
            Some(
                [if part.len() == rest.len() { b'l' } else { b'm' }]
                    .into_iter()
                    .chain(escape(part))
                    .collect(),
            )
        }
        b"write" if hex(fields.next()?)? == 0 => {
            let data = unescape(fields.next()?)?;
            write(debugger, thread, name, &data).map(|()| format!("{:x}", data.len()).into())
        }
        _ => None,
    }
}

fn read(debugger: &Debugger, thread: ThreadId, name: &str) -> Option<Vec<u8>> {
    let text = |value: u32| format!("{value:#x}\n").into_bytes();
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect();
    let spe = debugger.state(thread).ok()?;
    match name {
        "srr0" => return Some(text(spe.processor().srr0)),
        "lslr" => return Some(text(LS_SIZE - 1)),
        "fpcr" => {
            let fpscr = spe.special(Special::Fpscr);
            // GDB does not show a failed read to its user, so warn here.
            if fpscr.is_none() {
                let _ = writeln!(
                    std::io::stderr(),
                    "warning: $fpscr is unknown. {}",
                    Special::Fpscr.why_unknown()
                );
            }
            return fpscr.map(|fpscr| fpscr.bytes().into());
        }
        _ => {}
    }
    let channels = debugger.channels(thread).ok()?;
    let state = &channels.state;
    let (signal, mode) = state.signals[usize::from(name.starts_with("signal2"))];
    Some(match name {
        "decr" => text(state.decrementer),
        "decr_status" => text(state.decrementer_running.into()),
        "event_status" => text(state.pending_events),
        "event_mask" => text(state.event_mask),
        "signal1" | "signal2" => words(signal.as_slice()),
        "signal1_type" | "signal2_type" => text((mode == SignalMode::Or).into()),
        "mbox_info" => words(state.outbound.as_slice()),
        "ibox_info" => words(state.interrupt.as_slice()),
        "wbox_info" => words(&state.inbound),
        "dma_info" => dma_info(state),
        "proxydma_info" => {
            // Proxy commands finish at once, so every tag is idle.
            let header = [channels.proxy_query_type, channels.proxy_query_mask, channels.proxy_query_mask];
            queue_info(&header, [].into_iter(), PROXY_QUEUE_DEPTH)
        }
        _ => return None,
    })
}

fn write(debugger: &mut Debugger, thread: ThreadId, name: &str, data: &[u8]) -> Option<()> {
    let mut processor = debugger.state(thread).ok()?.processor().clone();
    match name {
        "srr0" => processor.srr0 = hex(data.trim_ascii().strip_prefix(b"0x")?)? as u32 & (LS_SIZE - 4),
        "fpcr" => (processor.fpscr, processor.lacks_flags) = (Quad::from_bytes(data.try_into().ok()?), false),
        "signal1" | "signal2" => {
            let (word, signal) =
                (data.try_into().ok()?, if name == "signal1" { Signal::One } else { Signal::Two });
            debugger.act_as_host(thread).ok()?.signal(signal, u32::from_be_bytes(word));
            return Some(());
        }
        _ => return None,
    }
    debugger.set_processor(thread, &processor).ok()
}

fn dma_info(state: &ChannelState) -> Vec<u8> {
    let request = match state.tag_request {
        Some(TagRequest::Any) => 5,
        Some(TagRequest::All) => 6,
        _ => 0,
    };
    let [status, atomic] = [state.tag_status, state.atomic_status].map(Option::unwrap_or_default);
    let header = [request, state.tag_mask, status, state.stalled_tags, atomic];
    queue_info(&header, state.queue.iter().map(|(command, _)| queue_entry(command)), QUEUE_DEPTH)
}

fn queue_info(header: &[u32], entries: impl Iterator<Item = [u64; 4]>, depth: usize) -> Vec<u8> {
    let entries = entries.chain(std::iter::repeat([0; 4])).take(depth).flatten();
    header.iter().copied().map(u64::from).chain(entries).flat_map(u64::to_be_bytes).collect()
}

/// A command as the MFC's context-save registers hold it.
fn queue_entry(command: &DmaCommand) -> [u64; 4] {
    // Bits are numbered from the most significant, as in IBM's manuals.
    let field = |first: u32, last: u32, value: u64| (value & ((1 << (last - first + 1)) - 1)) << (63 - last);
    let (ea, size) = (command.ea.0, u64::from(command.size));
    let name = field(27, 34, command.opcode.0.into()) | field(35, 39, command.tag.0.into());
    let (ls, valid) = (field(0, 13, (command.ls.0 / 16).into()), field(16, 16, 1));
    if command.opcode.is_list() {
        let list = field(0, 14, ea / 8) | field(15, 26, size / 8) | field(40, 40, 1);
        return [name | list, ea & !0xFFFF_FFFF, ls, valid];
    }
    let size = if size < 16 { field(14, 24, size) } else { field(14, 24, size / 16) | field(38, 38, 1) };
    [name, ea & !0xFFF, ls | size | field(25, 36, ea) | field(39, 39, 1), valid]
}
