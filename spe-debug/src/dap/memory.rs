//! The editor's views of memory and of instructions.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use spe_isa::LS_SIZE;

use super::protocol::requests::{Disassemble, ReadMemory, WriteMemory};
use super::protocol::responses::{Body, DisassembledInstruction};
use super::{Failure, Result, Session, refuse};
use crate::dwarf::{Address, Target};
use crate::engine::ThreadId;

/// An aligned block of this many bytes is either all readable or all unreadable.
const UNIT: u64 = 16;
const MAX_READ: u64 = 1 << 20;
const MAX_INSTRUCTIONS: i64 = 2 * LS_SIZE as i64 / 4;
/// Where the number of a thread lies in an address.
const THREAD_SHIFT: u32 = 32;

/// A place in memory as the editor holds it. Editors take addresses for numbers in one space, so each
/// thread's local store begins 4 GiB after the last. Main storage is `ea:` and then its address.
#[derive(Clone, Copy)]
pub(super) struct Reference {
    pub(super) thread: ThreadId,
    pub(super) address: Address,
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Address::Local(_) => write!(f, "{:#x}", self.number()),
            Address::Main(ea) => write!(f, "ea:{ea:#x}"),
        }
    }
}

impl Reference {
    /// Reads a reference that the editor has sent, and adds `offset` to it.
    pub(super) fn parse(text: &str, offset: i64) -> Result<Reference> {
        let digits = text.strip_prefix("ea:").unwrap_or(text);
        let number = digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16));
        let number = number.map_err(|_| Failure(format!("{text} is not an address.")))?;
        let (thread, address) = match digits == text {
            true => (((number >> THREAD_SHIFT) as u32).saturating_add(1), Address::Local(number as u32)),
            false => (1, Address::Main(number)),
        };
        Ok(Reference { thread: ThreadId(thread), address: address.offset(offset) })
    }

    fn number(self) -> u64 {
        match self.address {
            Address::Local(address) => {
                u64::from(self.thread.0.saturating_sub(1)) << THREAD_SHIFT | u64::from(address)
            }
            Address::Main(ea) => ea,
        }
    }
}

impl Session {
    fn focus_on_memory(&mut self, reference: &str, offset: i64) -> Result<Reference> {
        self.check_stopped()?;
        let reference = Reference::parse(reference, offset)?;
        if matches!(reference.address, Address::Local(_)) && self.debugger().is_alive() {
            self.debugger().state(reference.thread)?;
            self.console.focus(reference.thread, 0);
        }
        Ok(reference)
    }

    pub(super) fn read_memory(&mut self, arguments: ReadMemory) -> Result {
        let reference = self.focus_on_memory(&arguments.memory_reference, arguments.offset)?;
        let count = arguments.count.min(MAX_READ) as usize;
        let bytes = self.console.evaluate(|context| {
            let mut bytes = Vec::new();
            while bytes.len() < count {
                let address = reference.address.offset(bytes.len() as i64);
                let mut unit = vec![0; ((UNIT - address.number() % UNIT) as usize).min(count - bytes.len())];
                if context.program.read(context.target, address, &mut unit).is_err() {
                    break;
                }
                bytes.extend(unit);
            }
            Ok(bytes)
        })?;
        let address = format!("{:#x}", reference.number());
        Ok(Body::ReadMemory { address, data: BASE64.encode(&bytes), unreadable_bytes: count - bytes.len() })
    }

    pub(super) fn write_memory(&mut self, arguments: WriteMemory) -> Result {
        let (reference, bytes) = (
            self.focus_on_memory(&arguments.memory_reference, arguments.offset)?,
            BASE64.decode(&arguments.data)?,
        );
        self.console
            .evaluate(|context| Ok(context.program.write(context.target, reference.address, &bytes)?))?;
        Ok(Body::WriteMemory { bytes_written: bytes.len() })
    }

    /// The protocol wants as many entries as it asked for, even beyond the ends of local store.
    pub(super) fn disassemble(&mut self, arguments: Disassemble) -> Result {
        let Reference { thread, address: Address::Local(address) } =
            self.focus_on_memory(&arguments.memory_reference, arguments.offset)?
        else {
            return refuse("Only local store holds instructions.");
        };
        let first = i64::from(address as i32 >> 2) + i64::from(arguments.instruction_offset);
        let count = arguments.instruction_count;
        let base = Reference { thread, address: Address::Local(0) }.number() as i64;
        let indices = first..first + MAX_INSTRUCTIONS.min(count.into());
        let listed = self.console.evaluate(|context| {
            let (program, target): (_, &dyn Target) = (context.program, context.target);
            let describe = |index: i64| {
                let shown = base.wrapping_add(4 * index);
                let shown = if shown < 0 { shown.to_string() } else { format!("{shown:#010x}") };
                let Some(address) = u32::try_from(4 * index).ok().filter(|&address| address < LS_SIZE) else {
                    return (
                        DisassembledInstruction {
                            address: shown,
                            presentation_hint: Some("invalid"),
                            ..Default::default()
                        },
                        None,
                    );
                };
                let place = program.place(target, address);
                let (word, text) = program.disassemble(target, place);
                let instruction = DisassembledInstruction {
                    address: shown,
                    instruction: text.replace('\t', " "),
                    instruction_bytes: Some(format!("{word:08x}")),
                    symbol: program.symbolic(place).filter(|symbol| !symbol.contains('+')),
                    ..Default::default()
                };
                (instruction, program.instruction_line(place))
            };
            Ok(indices.map(describe).collect::<Vec<_>>())
        })?;
        let mut instructions = Vec::new();
        for (mut instruction, line) in listed {
            if let Some(line) = line {
                instruction.location = Some(self.source(&line.file));
                instruction.line = Some(self.line_number(&line));
            }
            instructions.push(instruction);
        }
        Ok(Body::Disassemble { instructions })
    }
}
