//! Proxy DMA, which the host issues. Each command completes as it is issued.

use libspe2_sys::{SPE_MAP_PS, SPE_TAG_ALL, SPE_TAG_ANY, SPE_TAG_IMMEDIATE};
use rustix::io::Errno;
use spe_isa::LsAddr;
use spe_isa::mfc::Tag;
use spe_sim::internal::Activity;
use spe_sim::{DmaCommand, Ea, Opcode};

use super::Library;
use super::context::Context;
use crate::Result;
use crate::kernel::proxy;

impl Library {
    pub(super) fn proxy_dma(&self, context: &Context, opcode: Opcode, arguments: [u64; 7]) -> Result<u64> {
        let [_, ls, _, size, tag, transfer_class, replacement_class] = arguments.map(|word| word as u32);
        if tag > proxy::LAST_TAG || transfer_class > 255 || replacement_class > 255 {
            return Err(Errno::INVAL);
        }
        let mapped = context.flags & SPE_MAP_PS != 0;
        if !mapped && transfer_class | replacement_class != 0 {
            return Err(Errno::IO);
        }
        let (spe, command) =
            (&context.handle, DmaCommand::new(opcode, LsAddr(ls), Ea(arguments[2]), size, Tag(tag)));
        if !mapped {
            proxy::check(spe, &command)?;
        }
        spe.await_reaction();
        match spe.proxy_dma(&command) {
            Ok(()) => {}
            // The MFC reports an error to the thread that runs the SPE. If there is none, the caller gets it.
            Err(error) if spe.activity() == Activity::Stopped => {
                return Err(proxy::refuse(spe, &command, error));
            }
            Err(error) => spe.fail_proxy_command(command, error),
        }
        Ok(0)
    }

    pub(super) fn read_tag_status(
        &self,
        context: &Context,
        mask: u32,
        behavior: u32,
        to: u64,
    ) -> Result<u64> {
        if to == 0 || !matches!(behavior, SPE_TAG_ALL | SPE_TAG_ANY | SPE_TAG_IMMEDIATE) {
            return Err(Errno::INVAL);
        }
        let status = match context.handle.take_finished_proxy_tags(mask) {
            // The mapped status register shows every idle tag, whether or not it was used.
            _ if mask != 0 && context.flags & SPE_MAP_PS != 0 => mask,
            // Without `SPE_MAP_PS`, libspe2 ignores the mask, so some programs pass one that omits their tag.
            0 => context.handle.take_finished_proxy_tags(u32::MAX),
            finished => finished,
        };
        self.process.store(to, 4, status.into()).map(|()| 0)
    }
}
