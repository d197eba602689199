//! `info spu`, `set spu` and `overlay`: what an SPE has besides registers and local store.

use std::io::Write;

use spe_isa::event;
use spe_isa::mfc::TagRequest;
use spe_sim::internal::ChannelState;
use spe_sim::{Signal, SignalMode};

use super::{Console, Result, fail, first_word, required};
use crate::engine::Channels;

fn events(mask: u32) -> String {
    let names: Vec<_> =
        event::NAMES.iter().filter(|(event, _)| mask & event != 0).map(|&(_, name)| name).collect();
    if names.is_empty() { format!("{mask:#010x}") } else { format!("{mask:#010x} ({})", names.join(", ")) }
}

fn print_tag_group(status: u32, mask: u32, request: Option<TagRequest>, out: &mut dyn Write) -> Result {
    let query = match request {
        Some(TagRequest::Any) => "'any'",
        Some(TagRequest::All) => "'all'",
        _ => "no",
    };
    Ok(writeln!(
        out,
        "Tag-Group Status  {status:#010x}\nTag-Group Mask    {mask:#010x} ({query} query pending)"
    )?)
}

impl Console {
    fn channels(&self) -> Result<Channels> {
        Ok(self.debugger.channels(self.live_thread()?)?)
    }

    pub(super) fn info_spu_dma(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let state = self.channels()?.state;
        print_tag_group(state.tag_status.unwrap_or(0), state.tag_mask, state.tag_request, out)?;
        writeln!(out, "Stall-and-Notify  {:#010x}", state.stalled_tags)?;
        writeln!(out, "Atomic Cmd Status {:#010x}", state.atomic_status.unwrap_or(0))?;
        if let Some(line) = state.reservation {
            writeln!(out, "Reserved Line     {:#018x}", line.0)?;
        }
        if state.queue.is_empty() {
            return Ok(writeln!(
                out,
                "\nThe queue is empty. With --dma late, commands stay in it until awaited."
            )?);
        }
        writeln!(out, "\nOpcode   Tag EA                 LSA     Size    LstAddr LstSize Issued at")?;
        let spe = self.debugger.state(self.live_thread()?)?;
        for (command, stalled) in state.queue {
            let (mut ea, size) = (command.ea.0, format!("{:#07x}", command.size));
            let sizes = if command.opcode.is_list() {
                let list = std::mem::replace(&mut ea, command.ea.0 & !0xffff_ffff) as u32;
                format!("        {list:#07x} {size}")
            } else {
                size
            };
            let (opcode, site) = (command.opcode.to_string(), spe.site(command.pc.0));
            write!(out, "{opcode:<8} {:<3} {ea:#018x} {:#07x} {sizes:<23} {site}", command.tag, command.ls)?;
            writeln!(out, "{}", if stalled { " (stalled)" } else { "" })?;
        }
        Ok(())
    }

    pub(super) fn info_spu_proxydma(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let Channels { proxy_query_type, proxy_query_mask, proxy_finished_tags, .. } = self.channels()?;
        let request =
            [None, Some(TagRequest::Any), Some(TagRequest::All), None][proxy_query_type as usize & 3];
        print_tag_group(proxy_finished_tags, proxy_query_mask, request, out)?;
        Ok(writeln!(out, "\nThe queue is empty: proxy commands finish as they are issued.")?)
    }

    pub(super) fn info_spu_mailbox(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let ChannelState { inbound, outbound, interrupt, .. } = self.channels()?.state;
        let boxes = [
            ("Inbound", &inbound[..]),
            ("Outbound", outbound.as_slice()),
            ("Outbound Interrupt", interrupt.as_slice()),
        ];
        for (name, words) in boxes {
            writeln!(out, "SPU {name} Mailbox{}", if words.is_empty() { " is empty" } else { "" })?;
            words.iter().try_for_each(|word| writeln!(out, "{word:#010x}"))?;
        }
        Ok(())
    }

    pub(super) fn info_spu_signal(&mut self, _: &str, out: &mut dyn Write) -> Result {
        for ((word, mode), number) in self.channels()?.state.signals.into_iter().zip(1..) {
            let value = word.map_or("not pending".into(), |word| format!("control word {word:#010x}"));
            let mode = if mode == SignalMode::Or { "Or" } else { "Overwrite" };
            writeln!(out, "Signal {number} {value} (Type {mode})")?;
        }
        Ok(())
    }

    pub(super) fn info_spu_event(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let state = self.channels()?.state;
        Ok(writeln!(
            out,
            "Event Status {}\nEvent Mask   {}",
            events(state.pending_events),
            events(state.event_mask)
        )?)
    }

    /// `set spu`: sends the selected SPE a word, as a host would.
    pub(super) fn send_to_spu(&mut self, arguments: &str) -> Result {
        let (name, value) = first_word(arguments);
        let signal = match name.to_ascii_lowercase().as_str() {
            "mailbox" => None,
            "signal1" => Some(Signal::One),
            "signal2" => Some(Signal::Two),
            _ => fail!("\"set spu\" takes \"mailbox\", \"signal1\" or \"signal2\", and a word to send."),
        };
        let word = self.integer(required(value, "a word to send")?)? as u32;
        let spe = self.debugger.act_as_host(self.live_thread()?)?;
        match signal {
            Some(signal) => spe.signal(signal, word),
            None if spe.write_inbound(word) => {}
            None => fail!("The inbound mailbox is full."),
        }
        Ok(())
    }

    pub(super) fn overlay_list(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let (program, mut any) = (self.program()?, false);
        for section in program.image().sections().iter().filter(|section| section.overlay.is_some()) {
            let (Some(address), Some(offset)) = (section.address, section.file_offset) else { continue };
            // `place` guesses an overlay for each region even before any is loaded, so compare the code too.
            let place = self.place(address)?;
            let is_mapped = self.live_thread().is_ok()
                && place.overlay == section.overlay
                && program.code_word(place) == Some(self.target()?.word(address));
            if is_mapped {
                let span = |start: u32| format!("{start:#x} - {:#x}", start.saturating_add(section.size));
                writeln!(
                    out,
                    "Section {}, loaded at {}, mapped at {}",
                    section.name,
                    span(offset),
                    span(address)
                )?;
            }
            any |= is_mapped;
        }
        if any { Ok(()) } else { Ok(writeln!(out, "No sections are mapped.")?) }
    }
}
