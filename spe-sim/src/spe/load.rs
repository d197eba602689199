//! Loading a program into an SPE, and starting it.

use spe_abi::image::Image;
use spe_abi::load::{self, Links, LoadError, Start};

use super::Spe;
use crate::observe::event::Event;

impl Spe {
    /// Copies a program into local store, leaving the rest as it is, and points the SPU at its entry.
    pub fn load(&mut self, image: &Image) -> Result<(), LoadError> {
        self.load_linked(image, &Links::default())
    }

    /// [`Self::load`], for a program that refers to its host's memory.
    #[doc(hidden)]
    pub fn load_linked(&mut self, image: &Image, links: &Links) -> Result<(), LoadError> {
        let shared = self.shared();
        load::load(&*shared.ls, image, links, || shared.environment.place(image))?;
        self.note_loaded(image);
        Ok(())
    }

    /// Does the rest of [`Self::load`], for a program that the host has copied into local store itself.
    #[doc(hidden)]
    pub fn note_loaded(&mut self, image: &Image) {
        self.channels.reset(&self.spu);
        self.channels.context.image = Some(image.clone());
        self.set_next_pc(image.entry());
        self.executor.program_loaded(&mut self.spu, image);
        self.channels.context.emit(&self.spu, || Event::Loaded(image));
    }

    /// Sets the registers for a start at the entry of the loaded program.
    pub fn start(&mut self, start: Start<'_>) -> Result<(), LoadError> {
        let shared = &self.channels.context.shared;
        let place_arguments =
            |block: &[u8]| Ok(self.argument_block.insert(shared.environment.buffer_of(block)?).ea());
        let registers = load::start(&*shared.ls, shared.ls_buffer.ea(), start, place_arguments)?;
        self.spu.regs[1..=6].copy_from_slice(&registers);
        if let Some(entry) = self.channels.context.image.as_ref().map(Image::entry) {
            self.set_next_pc(entry);
        }
        Ok(())
    }
}
