//! Finds the SPU executables inside a host program, for `spe info`.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use goblin::elf::{Elf, Sym};
use memmap2::Mmap;
use spe_abi::image::{FileKind, file_extent, with_utf8_names};
use spe_sim::{Image, ImageError};
use spe_tools::internal::OutputFile;

use crate::failure::{Failure, say};

/// How a 32-bit big-endian ELF file starts.
const IDENTITY: &[u8] = b"\x7fELF\x01\x02\x01";
/// The search ends after this many unusable images, since each may cost a copy of the rest of the file.
const MAX_DAMAGED: usize = 64;

/// The kind of the file, if it is one that can embed SPU images.
pub(crate) fn host_kind(path: &Path) -> Option<FileKind> {
    use FileKind::{Archive, HostObject, OtherElf, PowerPc, X86};
    // Only a regular file is probed, since a pipe can be read only once.
    match path.is_file().then(|| Image::open(path))? {
        Err(ImageError::WrongKind(kind @ (PowerPc | X86 | OtherElf { .. } | HostObject | Archive))) => {
            Some(kind)
        }
        _ => None,
    }
}

/// Prints the images in a file, and saves them if `folder` is given.
pub(crate) fn list(path: &Path, kind: FileKind, folder: Option<&Path>) -> Result<ExitCode, Failure> {
    // SAFETY: the mapping is only read, and nothing is trusted twice: each image is copied, then checked.
    let file = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    let file = file.map_err(|error| Failure::file(path, error))?;
    let Found { images, damage } = search(&file);
    if let (true, Some(first)) = (images.is_empty(), damage.first()) {
        return Err(Failure::file(path, first));
    }
    damage.iter().for_each(|damage| say(format_args!("warning: {damage}")));
    if images.is_empty() {
        let help = match kind {
            FileKind::Archive | FileKind::HostObject => "name the program that it is linked into",
            _ => "if it calls spe_image_open, name the file that it opens",
        };
        let cause = format!("it is {}, not an SPU executable, and embeds none", kind.describe().0);
        return Err(Failure::file(path, format_args!("{cause}\n  help: {help}")));
    }
    let handles =
        Elf::parse(&with_utf8_names(&file)).map(|elf| handle_names(&elf, &file)).unwrap_or_default();
    let mut taken = HashSet::new();
    let plural = if images.len() == 1 { "" } else { "s" };
    let mut listing = format!("{}: {} embedded SPU executable{plural}\n", path.display(), images.len());
    listing += "      offset     bytes  local store  name\n";
    for (number, (offset, image)) in (1..).zip(&images) {
        let name = handles.get(offset).filter(|name| taken.insert(*name));
        let name = name.cloned().unwrap_or_else(|| format!("image-{number}"));
        listing += &format!("  {offset:#010x} {:>9} {:>12}  {name}\n", image.bytes().len(), image.end());
        if let Some(folder) = folder {
            save(folder, &name, image)?;
        }
    }
    io::stdout().write_all(listing.as_bytes()).map_err(|error| Failure::output(&error))?;
    Ok(ExitCode::SUCCESS)
}

fn save(folder: &Path, name: &str, image: &Image) -> Result<(), Failure> {
    let path = folder.join(format!("{name}.elf"));
    fs::create_dir_all(folder).map_err(|error| Failure::file(folder, error))?;
    // `spe_image_open` refuses a file with no execute bit.
    Ok(OutputFile::create(&path)?.executable().finish(image.bytes())?)
}

#[derive(Default)]
struct Found {
    /// The usable images, with their offsets.
    images: Vec<(u64, Image)>,
    /// What is wrong with each unusable image.
    damage: Vec<String>,
}

/// Scans for ELF headers, so it works on stripped files and however the images were embedded.
fn search(file: &[u8]) -> Found {
    let mut found = Found::default();
    let mut offset = 0;
    while let Some(skipped) = file[offset..].windows(IDENTITY.len()).position(|bytes| bytes == IDENTITY) {
        offset += skipped;
        let rest = &file[offset..];
        let mut step = 1;
        match file_extent(rest).map(|end| Image::from_bytes(&rest[..end.min(rest.len() as u64) as usize])) {
            // An archive for the SPU holds object files, which are not damaged executables.
            None | Some(Err(ImageError::WrongKind(_))) => {}
            Some(Ok(image)) => {
                step = image.bytes().len();
                found.images.push((offset as u64, image));
            }
            Some(Err(_)) if found.damage.len() == MAX_DAMAGED => {
                found.damage.push(format!("the search ends at offset {offset:#x}, after so much damage"));
                break;
            }
            Some(Err(error)) => {
                found.damage.push(format!("the SPU executable at offset {offset:#x} is unusable: {error}"))
            }
        }
        offset += step;
    }
    found
}

/// The name of each program handle in a linked file, by the file offset of its image.
fn handle_names(elf: &Elf, file: &[u8]) -> HashMap<u64, String> {
    let pointer = if elf.is_64 { 8 } else { 4 };
    let file_offset = |address: u64| {
        let mut loaded = elf.program_headers.iter();
        let segment = loaded.find(|segment| address.wrapping_sub(segment.p_vaddr) < segment.p_filesz)?;
        segment.p_offset.checked_add(address.wrapping_sub(segment.p_vaddr))
    };
    let load = |address: u64, size: u64| {
        let mut bytes =
            file.get(usize::try_from(file_offset(address)?).ok()?..)?.get(..size as usize)?.to_vec();
        if elf.little_endian {
            bytes.reverse();
        }
        Some(bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    };
    // A position-independent program keeps the pointer in a relocation.
    let relative = elf.dynrelas.iter().filter(|relocation| relocation.r_sym == 0);
    let relocated: HashMap<_, _> =
        relative.filter_map(|found| Some((found.r_offset, found.r_addend? as u64))).collect();
    let handle = |symbol: Sym, name: Option<&str>| {
        let name = name.filter(|name| super::is_identifier(name))?;
        let field = symbol.st_value.checked_add(pointer)?;
        let image = relocated.get(&field).copied().or_else(|| load(field, pointer))?;
        (load(symbol.st_value, 4)? == 3 * pointer).then_some((file_offset(image)?, name.to_owned()))
    };
    let all = elf.syms.iter().map(|symbol| (symbol, &elf.strtab));
    let all = all.chain(elf.dynsyms.iter().map(|symbol| (symbol, &elf.dynstrtab)));
    all.filter(|(symbol, _)| symbol.st_size == 3 * pointer)
        .filter_map(|(symbol, names)| handle(symbol, names.get_at(symbol.st_name)))
        .collect()
}
