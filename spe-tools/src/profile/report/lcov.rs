//! Line and function coverage, as an lcov tracefile.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{Result, Write};
use std::path::PathBuf;

use spe_abi::image::SymbolKind;
use spe_isa::{Instruction, Op};
use spe_sim::Image;

use super::{printable, sources};
use crate::profile::Profile;
use crate::profile::program::Program;

#[derive(Default)]
struct FileCoverage {
    /// For each line, how often its most frequent instruction ran.
    lines: BTreeMap<u32, u64>,
    /// The first line of each function, and how often its first instruction ran.
    functions: BTreeMap<String, (u32, u64)>,
}

pub(super) fn write(out: &mut String, profile: &Profile) -> Result {
    let mut files = BTreeMap::new();
    for program in &profile.programs {
        program.image.iter().for_each(|image| cover(&mut files, program, image));
    }
    for (path, FileCoverage { lines, functions }) in files {
        writeln!(out, "TN:\nSF:{}", printable(&path.to_string_lossy()))?;
        functions.iter().try_for_each(|(name, (line, _))| writeln!(out, "FN:{line},{name}"))?;
        functions.iter().try_for_each(|(name, (_, runs))| writeln!(out, "FNDA:{runs},{name}"))?;
        let hit = functions.values().filter(|(_, runs)| *runs != 0).count();
        writeln!(out, "FNF:{}\nFNH:{hit}", functions.len())?;
        lines.iter().try_for_each(|(line, runs)| writeln!(out, "DA:{line},{runs}"))?;
        let hit = lines.values().filter(|runs| **runs != 0).count();
        writeln!(out, "LF:{}\nLH:{hit}\nend_of_record", lines.len())?;
    }
    Ok(())
}

fn cover(files: &mut BTreeMap<PathBuf, FileCoverage>, program: &Program, image: &Image) {
    let mut runs = HashMap::<_, u64>::new();
    for slot in &program.slots {
        *runs.entry((slot.address, slot.overlay)).or_default() +=
            slot.counts.instructions + slot.uncounted_runs;
    }
    let runs_at = |address, overlay| runs.get(&(address, overlay)).copied().unwrap_or(0);

    let mut lines = HashMap::<_, u64>::new();
    for segment in image.segments().iter().filter(|segment| segment.executable) {
        let (words, _) =
            image.bytes()[segment.file_offset as usize..][..segment.file_size as usize].as_chunks();
        for (word, address) in words.iter().zip((segment.address..).step_by(4)) {
            // Padding and hints are skipped, since they get the line of whatever code is near them.
            let op = Instruction::decode(u32::from_be_bytes(*word), program.cpu).map(Instruction::op);
            if matches!(op, None | Some(Op::Nop | Op::Lnop | Op::Hbr | Op::Hbra | Op::Hbrr)) {
                continue;
            }
            // An inlined function's code also covers the lines that call it.
            let own = image.site(address, segment.overlay).line();
            let frames = image.source_frames(address, segment.overlay);
            for frame in
                frames.iter().skip_while(|&frame| Some(frame) != own.as_ref()).filter(|frame| frame.line != 0)
            {
                let most = lines.entry((sources::path(frame), frame.line)).or_default();
                *most = runs_at(address, segment.overlay).max(*most);
            }
        }
    }
    for ((path, line), runs) in lines {
        *files.entry(path).or_default().lines.entry(line).or_default() += runs;
    }
    for symbol in image.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function) {
        if let Some(line) = image.source_frames(symbol.address, symbol.overlay).pop() {
            let functions = &mut files.entry(sources::path(&line)).or_default().functions;
            let name = printable(&symbol.name).replace(',', " ");
            functions.entry(name).or_insert((line.line, 0)).1 += runs_at(symbol.address, symbol.overlay);
        }
    }
}
