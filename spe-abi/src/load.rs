//! Loading and starting a program, as libspe2 and elfspe do.

use std::collections::BTreeMap;
use std::io;

use spe_isa::{Ea, LS_SIZE, LsAddr, Op, Quad, encode};

use crate::LocalStore;
use crate::image::Image;

const STACK_TOP: LsAddr = LsAddr(0x3FFF0);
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

/// Copies a program into local store, leaving the rest as it is. On an error, nothing has been written.
///
/// If the program [fetches from its own file](Image::needs_main_storage) and `links` do not say where that is,
/// `place_image` must put it in main storage, [relocated](Image::relocated), and give the address.
pub fn load(
    ls: &dyn LocalStore,
    image: &Image,
    links: &Links,
    place_image: impl FnOnce() -> io::Result<Ea>,
) -> Result<(), LoadError> {
    let image_ea = match links.image {
        None if image.needs_main_storage() => place_image()?,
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
        Ok((LsAddr(entry.address), ea))
    });
    let toe = toe.collect::<Result<Vec<_>, LoadError>>()?;

    let bytes = image.relocated(image_ea);
    for segment in image.segments().iter().filter(|segment| segment.overlay.is_none()) {
        let (start, filled) = (LsAddr(segment.address), &bytes[segment.file_range()]);
        ls.write(start, filled);
        ls.write(start.offset(segment.file_size), &vec![0; segment.size as usize - filled.len()]);
    }
    for (address, ea) in toe {
        ls.write(address, &doubleword(ea.0).bytes());
    }
    Ok(())
}

/// Makes the first stack frame, and gives the values of registers 1 to 6 at a program's entry.
///
/// `ls_ea` is where local store is mapped. For [`Start::Argv`], `place_arguments` must put the bytes that it
/// is given in main storage, from where the program fetches them.
pub fn start(
    ls: &dyn LocalStore,
    ls_ea: Ea,
    start: Start<'_>,
    place_arguments: impl FnOnce(&[u8]) -> io::Result<Ea>,
) -> Result<[Quad; 6], LoadError> {
    let [first, second, third] = match start {
        Start::Argp { id, argp, envp } => [id, argp, envp].map(doubleword),
        Start::Registers(registers) => registers,
        Start::Argv(arguments) => {
            let block = argument_block(arguments)?;
            let (Ea(ea), len) = (place_arguments(&block)?, block.len() as u32);
            let transfer = Quad::from_words([LS_SIZE - len, (ea >> 32) as u32, ea as u32, len]);
            [Quad::from_preferred(arguments.len() as u32), transfer, Quad::ZERO]
        }
    };
    ls.write(STACK_TOP, &[0; 16]);
    Ok([Quad::from_preferred(STACK_TOP.0), Quad::ZERO, first, second, third, doubleword(ls_ea.0)])
}

/// Writes code that gives the `registers` from [`start`] their values and branches to `entry`, and returns its
/// address. It lies where the stack will overwrite it.
///
/// This is how a real SPE is started, since Linux offers no way to set the registers of a pinned one.
pub fn write_start_code(ls: &dyn LocalStore, registers: &[Quad; 6], entry: u32) -> LsAddr {
    // Register 2 is zero, and needs no data.
    const LOADED: [usize; 5] = [1, 3, 4, 5, 6];
    const CODE: LsAddr = LsAddr(STACK_TOP.0 - 32);
    let mut code = vec![instruction(Op::Il, &[2, 0])];
    for (number, address) in LOADED.into_iter().zip((CODE.0 - 16 * LOADED.len() as u32..).step_by(16)) {
        ls.write(LsAddr(address), &registers[number - 1].bytes());
        code.push(instruction(Op::Lqa, &[number as i32, address as i32]));
    }
    code.push(instruction(Op::Bra, &[entry as i32]));
    ls.write(CODE, code.as_flattened());
    CODE
}

/// Writes a branch to `target` in the unused last word of the first stack frame, and returns its address.
pub fn write_branch(ls: &dyn LocalStore, target: u32) -> LsAddr {
    let address = STACK_TOP.offset(12);
    ls.write(address, &instruction(Op::Bra, &[target as i32]));
    address
}

fn instruction(op: Op, values: &[i32]) -> [u8; 4] {
    encode(op, values).expect("every address lies in local store").to_be_bytes()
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
