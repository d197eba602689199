//! Answers a program's requests to hear when commands have finished: tag status and multisource synchronisation.

use spe_isa::event;
use spe_isa::mfc::TagRequest;

use super::Mfc;

impl Mfc {
    /// `MFC_WrTagMask`.
    #[inline(always)]
    pub(crate) fn set_tag_mask(&mut self, mask: u32) {
        self.tag_mask = mask;
        self.update_tag_status();
    }

    /// `MFC_WrTagUpdate`.
    #[inline(always)]
    pub(crate) fn request_tag_status(&mut self, condition: u32) {
        let Some(request) = TagRequest::of(condition) else { return };
        self.tag_request = Some(request);
        self.update_tag_status();
    }

    /// Answers the pending request for a tag status, if its condition now holds.
    #[inline(always)]
    pub(super) fn update_tag_status(&mut self) {
        let Some(request) = self.tag_request else { return };
        let idle = self.queue.iter().fold(self.tag_mask, |idle, entry| idle & !entry.command.tag.mask());
        let met = match request {
            TagRequest::Immediate => true,
            TagRequest::Any => idle != 0,
            TagRequest::All => idle == self.tag_mask,
        };
        if met {
            self.tag_request = None;
            if self.tag_status.replace(idle).is_none() {
                self.raised |= event::TAG_STATUS;
            }
        }
    }

    /// `MFC_WrMSSyncReq`.
    pub(crate) fn request_sync(&mut self) {
        self.sync_before = Some(self.issued);
        self.update_sync();
    }

    /// Ends the multisource synchronisation, if the commands before it have finished.
    pub(super) fn update_sync(&mut self) {
        if self.sync_before.is_some_and(|id| self.queue.iter().all(|entry| entry.command.id >= id)) {
            self.sync_before = None;
            self.raised |= event::MULTISOURCE_SYNC;
        }
    }
}
