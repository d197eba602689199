//! `spe info`: describe an image and its local-store budget.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use spe_abi::image::{Section, SymbolKind};
use spe_isa::LS_SIZE;
use spe_sim::{Convention, Image};

use crate::embed::find;
use crate::failure::{Failure, open_image};

const LARGEST_SHOWN: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An SPU executable, or assembly text in a file ending in .s, or a host program, library or object
    program: PathBuf,
    /// Save the images that a host program embeds in this folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    if let Some(kind) = find::host_kind(&args.program) {
        return find::list(&args.program, kind, args.extract.as_deref());
    }
    let image = open_image(&args.program, Default::default())?;
    if args.extract.is_some() {
        return Err(Failure::usage(format_args!(
            "{} is an SPU program itself, so there is nothing to extract",
            args.program.display()
        )));
    }
    let out = &mut io::stdout().lock();
    writeln!(out, "{}: SPU executable, {} bytes", args.program.display(), image.bytes().len())
        .and_then(|()| summary(out, &image))
        .and_then(|()| budget(out, &image))
        .and_then(|()| segments(out, &image))
        .and_then(|()| largest(out, &image))
        .map_err(|error| Failure::output(&error))?;
    Ok(ExitCode::SUCCESS)
}

fn summary(out: &mut impl Write, image: &Image) -> io::Result<()> {
    let entry = image.entry();
    let name = image.function_at(entry, None).filter(|symbol| symbol.address == entry);
    writeln!(
        out,
        "entry:         {entry:#07x}{}",
        name.map_or(String::new(), |symbol| format!(" ({})", symbol.demangled()))
    )?;
    let main = if image.convention() == Convention::Argv { "argc, argv" } else { "speid, argp, envp" };
    writeln!(out, "starts as:     main({main})")?;
    writeln!(out, "symbols:       {}", image.symbols().len())?;
    writeln!(
        out,
        "source lines:  {}",
        if image.section_data(".debug_line").is_some() { "yes" } else { "no" }
    )?;
    let needed: Vec<_> = image.toe().iter().filter_map(|entry| entry.host_symbol.as_deref()).collect();
    if !needed.is_empty() {
        writeln!(out, "host symbols:  {}", needed.join(", "))?;
    }
    if let Some(data) = image.section_data("._ea") {
        writeln!(out, "__ea data:     {} bytes in main storage", data.len())?;
    }
    Ok(())
}

/// What a byte of local store is used for. The order is that of the rows.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Code,
    Overlays,
    Constants,
    Data,
    Zeroed,
    Padding,
    Free,
}

const ROWS: [(Use, &str); 7] = [
    (Use::Code, "code"),
    (Use::Overlays, "overlay regions"),
    (Use::Constants, "constants"),
    (Use::Data, "data"),
    (Use::Zeroed, "zeroed data"),
    (Use::Padding, "padding"),
    (Use::Free, "heap and stack"),
];

fn use_of(section: &Section) -> Use {
    match section {
        Section { overlay: Some(_), .. } => Use::Overlays,
        Section { executable: true, .. } => Use::Code,
        Section { file_offset: None, .. } => Use::Zeroed,
        Section { writable: true, .. } => Use::Data,
        _ => Use::Constants,
    }
}

fn budget(out: &mut impl Write, image: &Image) -> io::Result<()> {
    let mut uses = vec![Use::Free; LS_SIZE as usize];
    let mut mark = |address: u32, size: u32, used| {
        let [start, end] = [address, address.saturating_add(size)].map(|at| at.min(LS_SIZE) as usize);
        uses[start..end].fill(used);
    };
    mark(0, image.end(), Use::Padding);
    if image.sections().is_empty() {
        for segment in image.segments() {
            mark(segment.address, segment.size, Use::Zeroed);
            mark(segment.address, segment.file_size, if segment.executable { Use::Code } else { Use::Data });
        }
    }
    for section in image.sections() {
        if let Some(address) = section.address {
            mark(address, section.size, use_of(section));
        }
    }
    writeln!(out, "\nlocal store, {LS_SIZE} bytes:")?;
    for (row, name) in ROWS {
        let bytes = uses.iter().filter(|&&used| used == row).count();
        if bytes != 0 || row == Use::Free {
            writeln!(out, "  {name:<16}{bytes:>7} {:>5.1}%", bytes as f64 * 100.0 / f64::from(LS_SIZE))?;
        }
    }
    Ok(())
}

fn segments(out: &mut impl Write, image: &Image) -> io::Result<()> {
    writeln!(out, "\nsegments:")?;
    for segment in image.segments() {
        let kind = match (segment.overlay, segment.executable) {
            (Some(number), _) => format!("overlay {number}"),
            (None, true) => "code".into(),
            (None, false) => "data".into(),
        };
        let (start, size) = (segment.address, segment.size);
        writeln!(out, "  {start:#07x}..{:#07x} {size:>6}  {kind}", start + size)?;
    }
    Ok(())
}

fn largest(out: &mut impl Write, image: &Image) -> io::Result<()> {
    let mut symbols: Vec<_> = image.symbols().iter().filter(|symbol| symbol.size != 0).collect();
    symbols.sort_by_key(|symbol| Reverse(symbol.size));
    if !symbols.is_empty() {
        writeln!(out, "\nlargest symbols:")?;
    }
    for symbol in symbols.iter().take(LARGEST_SHOWN) {
        let parentheses = if symbol.kind == SymbolKind::Function { "()" } else { "" };
        writeln!(out, "  {:#07x} {:>15}  {}{parentheses}", symbol.address, symbol.size, symbol.demangled())?;
    }
    Ok(())
}
