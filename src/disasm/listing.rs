//! Printing code in the layout of `objdump -d`.

use std::io::{self, Write};
use std::ops::Range;

use spe_isa::{Cpu, disassemble};
use spe_sim::Symbol;

use super::code::{Code, Section, relative_name};

/// A run of this many zero bytes is shown as `...`.
const SKIPPED_ZEROS: usize = 8;

/// The part of one section that is to be printed.
pub(super) struct Listing<'a> {
    code: &'a Code<'a>,
    section: &'a Section<'a>,
    symbols: Vec<&'a Symbol>,
    range: Range<u32>,
}

impl<'a> Listing<'a> {
    /// All of `code`, or every function of that name: static ones may share theirs.
    pub(super) fn select(code: &'a Code<'a>, function: Option<&str>) -> Vec<Listing<'a>> {
        let mut listings = Vec::new();
        for section in &code.sections {
            let symbols = code.symbols_in(section);
            let Some(function) = function else {
                listings.push(Listing { code, section, symbols, range: section.address..section.end() });
                continue;
            };
            for symbol in
                symbols.iter().filter(|symbol| symbol.name == function || symbol.demangled() == function)
            {
                let next =
                    symbols.iter().map(|other| other.address).find(|&address| address > symbol.address);
                let end = if symbol.size > 0 { symbol.address.checked_add(symbol.size) } else { next };
                let range = symbol.address..end.unwrap_or(u32::MAX).min(section.end());
                listings.push(Listing { code, section, symbols: symbols.clone(), range });
            }
        }
        listings
    }

    pub(super) fn print(&self, out: &mut impl Write, cpu: Cpu) -> io::Result<()> {
        writeln!(out, "\nDisassembly of section {}:", self.section.name)?;
        let mut start = self.range.start;
        while start < self.range.end {
            let from_here = &self.symbols[self.symbols.partition_point(|symbol| symbol.address < start)..];
            let name =
                from_here.first().map_or(self.section.name.clone(), |symbol| relative_name(symbol, start));
            let next = from_here.iter().map(|symbol| symbol.address).find(|&address| address > start);
            let end = next.unwrap_or(u32::MAX).min(self.range.end);
            writeln!(out, "\n{start:08x} <{name}>:")?;
            self.print_block(out, start..end, cpu)?;
            start = end;
        }
        Ok(())
    }

    fn print_block(&self, out: &mut impl Write, block: Range<u32>, cpu: Cpu) -> io::Result<()> {
        let width = if self.section.end() < 0x1000 { 4 } else { 8 };
        let describe = |address| self.code.describe(address, self.section, &self.symbols);
        let symbol_at_zero = self.code.symbols.first().is_some_and(|symbol| symbol.address == 0);
        let mut rest = &self.section.bytes[(block.start - self.section.address) as usize..][..block.len()];
        while !rest.is_empty() {
            let address = block.end - rest.len() as u32;
            let zeros = rest.iter().take_while(|&&byte| byte == 0).count();
            if zeros >= SKIPPED_ZEROS {
                writeln!(out, "\t...")?;
                rest = &rest[if zeros == rest.len() { zeros } else { zeros & !3 }..];
                continue;
            }
            // A partial word is data: the end of a section, or the bytes around an unaligned symbol.
            let (bytes, after) = rest.split_at(rest.len().min(4 - address as usize % 4));
            let hex: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
            write!(out, "{address:width$x}:\t{hex:12}\t")?;
            if let Ok(word) = bytes.try_into() {
                let text = disassemble(u32::from_be_bytes(word), address, cpu);
                writeln!(out, "{}", text.with_symbols(&describe).with_ila_as_address(symbol_at_zero))?;
            } else {
                let values: Vec<_> = bytes.iter().map(|byte| format!("{byte:#x}")).collect();
                writeln!(out, ".byte {}", values.join(","))?;
            }
            rest = after;
        }
        Ok(())
    }
}
