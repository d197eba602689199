//! `disassemble`, and the instructions of `x/i`.

use std::io::Write;
use std::ops::Range;

use spe_isa::LS_SIZE;

use super::{Console, Result, fail, first_word, split_outside_brackets};
use crate::dwarf::{Line, Place};

#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    raw: bool,
    /// The function's first address, if instructions are labelled `<+12>` rather than `<main+12>`.
    function: Option<u32>,
}

impl Console {
    /// ` <main+12>`, or nothing.
    pub(super) fn label(&self, place: Place) -> String {
        let name = self.program().ok().and_then(|program| program.symbolic(place));
        name.map(|name| format!(" <{name}>")).unwrap_or_default()
    }

    pub(super) fn print_instruction(&self, place: Place, layout: Layout, out: &mut dyn Write) -> Result {
        let address = place.address;
        if address >= LS_SIZE {
            fail!("Cannot access memory at address {address:#x}");
        }
        let (word, text) = self.program()?.disassemble(&*self.target()?, place);
        let is_current = self.frame().is_ok_and(|frame| frame.call.pc == place);
        write!(out, "{}", if is_current { "=> " } else { "   " })?;
        match layout.function {
            Some(start) => write!(out, "{address:#010x} <+{}>:\t", address - start)?,
            None => write!(out, "{address:#x}{}:\t", self.label(place))?,
        }
        if layout.raw {
            write!(out, "{}\t", word.to_be_bytes().map(|byte| format!("{byte:02x}")).join(" "))?;
        }
        Ok(writeln!(out, "{text}")?)
    }

    pub(super) fn disassemble(&mut self, mut arguments: &str, out: &mut dyn Write) -> Result {
        let mut modifiers = String::new();
        while let Some(rest) = arguments.strip_prefix('/') {
            let letters;
            (letters, arguments) = first_word(rest);
            modifiers += &letters.to_ascii_lowercase();
        }
        if modifiers.contains(|letter| !"msr".contains(letter)) {
            fail!("Invalid disassembly modifier; there are /s, /m and /r.");
        }
        let (function, overlay, range) = self.code_range(arguments)?;
        match &function {
            Some(name) => writeln!(out, "Dump of assembler code for function {name}:")?,
            None => writeln!(out, "Dump of assembler code from {:#x} to {:#x}:", range.start, range.end)?,
        }
        let layout = Layout { raw: modifiers.contains('r'), function: function.map(|_| range.start) };
        let (program, with_source) = (self.program()?, modifiers.contains(['s', 'm']));
        let mut code = Vec::new();
        for address in (range.start..range.end.min(LS_SIZE + 4)).step_by(4) {
            let place = if overlay.is_some() { Place { address, overlay } } else { self.place(address)? };
            code.push((place, program.instruction_line(place).filter(|_| with_source)));
        }
        if modifiers.contains('m') {
            code.sort_by_key(|(_, line)| line.clone().map(|line| (line.file, line.number)));
        }
        let mut previous: Option<Line> = None;
        for (place, line) in code {
            self.check_interrupt()?;
            if let Some(line) = line.filter(|line| Some(line) != previous.as_ref()) {
                if previous.is_some() {
                    writeln!(out)?;
                }
                if previous.is_none_or(|previous| previous.file != line.file) {
                    writeln!(out, "{}:", line.file.name)?;
                }
                self.print_line(&line, out)?;
                previous = Some(line);
            }
            self.print_instruction(place, layout, out)?;
        }
        Ok(writeln!(out, "End of assembler dump.")?)
    }

    /// Parses the range to disassemble. Returns the function's name if the range is a whole function, the
    /// overlay, and the addresses.
    fn code_range(&mut self, arguments: &str) -> Result<(Option<String>, Option<u32>, Range<u32>)> {
        let place = match split_outside_brackets(arguments, |letter| letter == ',')[..] {
            [start, end] => {
                let start = self.code_place(start.trim())?;
                let end = match end.trim().strip_prefix('+') {
                    Some(length) => start.address.saturating_add(self.count(length, 0)?),
                    None => self.local_address(end)?,
                };
                return Ok((None, start.overlay, start.address & !3..end));
            }
            [""] => self.frame().or_else(|_| fail!("No frame selected."))?.call.place(),
            _ => self.code_place(arguments)?,
        };
        match self.program()?.function_range(place) {
            Some((name, range)) => Ok((Some(name), place.overlay, range)),
            None => fail!("No function contains {:#x}. Try \"disassemble START,+LENGTH\".", place.address),
        }
    }
}
