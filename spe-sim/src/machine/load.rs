//! Loading and starting a program, as libspe2 and elfspe do.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, Weak};

use spe_isa::{LS_SIZE, Quad};

use super::system::Shared;
use crate::image::Contents;
use crate::memory::LINE_SIZE;
use crate::{Buffer, Ea, Event, Image, Spe, lock};

const STACK_TOP: u32 = 0x3FFF0;
const MAX_ARGUMENT_BYTES: usize = 4096;

/// Why a program could not be loaded or started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The program's `.toe` names this symbol of a host program.
    #[error("the program needs the address of `{0}`, a symbol of the host program that embeds it")]
    HostSymbol(String),
    /// The arguments take this many bytes.
    #[error("the arguments take {0} bytes, and a program can be given at most {MAX_ARGUMENT_BYTES}")]
    ArgumentsTooLong(usize),
    /// Main storage could not be allocated.
    #[error("cannot allocate main storage for the program: {0}")]
    Memory(#[from] io::Error),
}

/// The effective addresses that a program expects its loader to fill in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Links {
    /// Where the host keeps the ELF file, already relocated. By default the system keeps a copy, which
    /// all its SPEs share.
    pub image: Option<Ea>,
    /// The address of `name` for each `_EAR_name`.
    pub symbols: BTreeMap<String, Ea>,
    /// The entries of `.toe` in order, as `embedspu` lists them. They take precedence.
    pub toe: Vec<Ea>,
}

/// What a program finds in its registers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Start<'a> {
    /// For `main(speid, argp, envp)`.
    Argp {
        /// The first argument.
        id: u64,
        /// The second.
        argp: u64,
        /// The third.
        envp: u64,
    },
    /// For `main(argc, argv)`; the first is the program's name.
    Argv(&'a [&'a [u8]]),
    /// Registers 3 to 5, as `SPE_RUN_USER_REGS` gives them.
    Registers([Quad; 3]),
}

/// The copies in main storage of images that fetch from themselves. Each lasts as long as its image.
#[derive(Default)]
pub(crate) struct PlacedImages(Mutex<Vec<(Weak<Contents>, Buffer)>>);

impl Shared {
    fn buffer_of(&self, bytes: &[u8]) -> io::Result<Buffer> {
        let buffer = Buffer::new(&self.memory.space, bytes.len(), LINE_SIZE)?;
        buffer.write(0, bytes).map_err(io::Error::other)?;
        Ok(buffer)
    }

    fn place(&self, image: &Image) -> io::Result<Ea> {
        let mut placed = lock(&self.images.0);
        placed.retain(|(contents, _)| contents.strong_count() != 0);
        if let Some((_, buffer)) =
            placed.iter().find(|(contents, _)| contents.as_ptr() == Arc::as_ptr(&image.0))
        {
            return Ok(buffer.ea());
        }
        let buffer = self.buffer_of(image.bytes())?;
        let ea = buffer.ea();
        buffer.write(0, &image.relocated(ea)).map_err(io::Error::other)?;
        placed.push((Arc::downgrade(&image.0), buffer));
        Ok(ea)
    }
}

fn doubleword(value: u64) -> Quad {
    Quad::from_bits(u128::from(value) << 64)
}

/// The pointers and strings of `argv`, laid out to end at the top of local store.
fn argument_block(arguments: &[&[u8]]) -> Result<Vec<u8>, LoadError> {
    let pointers = 4 * (arguments.len() + 1);
    let len = (pointers + arguments.iter().map(|text| text.len() + 1).sum::<usize>()).next_multiple_of(16);
    if len > MAX_ARGUMENT_BYTES {
        return Err(LoadError::ArgumentsTooLong(len));
    }
    let mut block = vec![0; len];
    let mut next = pointers;
    for (index, text) in arguments.iter().enumerate() {
        block[4 * index..][..4].copy_from_slice(&(LS_SIZE - (len - next) as u32).to_be_bytes());
        block[next..][..text.len()].copy_from_slice(text);
        next += text.len() + 1;
    }
    Ok(block)
}

impl Spe {
    /// Copies a program into local store, leaving the rest as it is, and points the SPU at its entry.
    pub fn load(&mut self, image: &Image) -> Result<(), LoadError> {
        self.load_linked(image, &Links::default())
    }

    /// [`Self::load`], for a program that refers to its host's memory.
    #[doc(hidden)]
    pub fn load_linked(&mut self, image: &Image, links: &Links) -> Result<(), LoadError> {
        let port = self.port().clone();
        let image_ea = match links.image {
            None if image.needs_main_storage() => port.system.place(image)?,
            given => given.unwrap_or_default(),
        };
        let toe = image.toe().iter().enumerate().map(|(index, entry)| {
            let ea = match (links.toe.get(index), &entry.host_symbol) {
                (Some(&ea), _) => ea,
                (None, None) => image_ea,
                (None, Some(name)) => {
                    *links.symbols.get(name).ok_or_else(|| LoadError::HostSymbol(name.clone()))?
                }
            };
            Ok((entry.address, ea))
        });
        let toe = toe.collect::<Result<Vec<_>, LoadError>>()?;

        let bytes = image.relocated(image_ea);
        for segment in image.segments().iter().filter(|segment| segment.overlay.is_none()) {
            let filled = &bytes[segment.file_range()];
            port.ls.write(segment.address, filled);
            port.ls
                .write(segment.address + segment.file_size, &vec![0; segment.size as usize - filled.len()]);
        }
        for (address, ea) in toe {
            port.ls.write(address, &doubleword(ea.0).bytes());
        }
        self.channels.reset();
        self.channels.hook.image = Some(image.clone());
        self.set_next_pc(image.entry());
        self.runner.program_loaded(&mut self.spu, image);
        self.channels.hook.emit(&self.spu, || Event::Loaded(image));
        Ok(())
    }

    /// Sets the registers for a start at the entry of the loaded program.
    pub fn start(&mut self, start: Start<'_>) -> Result<(), LoadError> {
        let port = self.port().clone();
        let arguments = match start {
            Start::Argp { id, argp, envp } => [id, argp, envp].map(doubleword),
            Start::Registers(registers) => registers,
            Start::Argv(arguments) => {
                let block = argument_block(arguments)?;
                // The program fetches the block itself.
                let ea = self.argument_block.insert(port.system.buffer_of(&block)?).ea().0;
                let len = block.len() as u32;
                let place = Quad::from_words([LS_SIZE - len, (ea >> 32) as u32, ea as u32, len]);
                [Quad::from_preferred(arguments.len() as u32), place, Quad::ZERO]
            }
        };
        port.ls.write(STACK_TOP, &[0; 16]);
        self.spu.regs[1] = Quad::from_preferred(STACK_TOP);
        self.spu.regs[2] = Quad::ZERO;
        self.spu.regs[3..6].copy_from_slice(&arguments);
        self.spu.regs[6] = doubleword(port.ls_buffer.ea().0);
        if let Some(entry) = self.channels.hook.image.as_ref().map(Image::entry) {
            self.set_next_pc(entry);
        }
        Ok(())
    }
}
