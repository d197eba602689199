//! `x`: memory in any format and size.

use std::io::Write;

use super::disassembly::Layout;
use super::format_spec::FormatSpec;
use super::{Console, Result, fail};
use crate::dwarf::{Address, Place};

/// The defaults of the next `x`, which are those of the last.
#[derive(Clone, Copy)]
pub(super) struct ExamineDefaults {
    pub(super) next: Option<Address>,
    count: i32,
    format: char,
    size: u32,
}

impl Default for ExamineDefaults {
    fn default() -> ExamineDefaults {
        ExamineDefaults { next: None, count: 1, format: 'x', size: 4 }
    }
}

impl Console {
    pub(super) fn examine_command(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let (mut spec, expression) = FormatSpec::parse(arguments)?;
        if arguments.is_empty() {
            spec.count = Some(self.examine_defaults.count);
        }
        self.examine(spec, expression, out)
    }

    pub(super) fn examine(&mut self, spec: FormatSpec, expression: &str, out: &mut dyn Write) -> Result {
        let format = spec.format.unwrap_or(self.examine_defaults.format);
        let size = match (format, spec.size) {
            ('i', _) | ('a', None) => 4,
            ('s', _) | ('c', None) => 1,
            ('f', size) if size.unwrap_or(self.examine_defaults.size) != 8 => 4,
            (_, size) => size.unwrap_or(self.examine_defaults.size),
        };
        let count = spec.count.unwrap_or(1);
        let mut overlay = None;
        let mut address = match (expression, self.examine_defaults.next) {
            ("", None) => fail!("Argument required (starting display address)."),
            ("", Some(next)) => next,
            _ if format == 'i' => {
                let place = self.code_place(expression)?;
                overlay = place.overlay;
                Address::Local(place.address & !3)
            }
            _ => self.address(expression)?,
        };
        if count < 0 && format == 's' {
            fail!("Strings cannot be examined backward.");
        }
        address = address.offset(i64::from(count.min(0)) * i64::from(size));
        let start = address;
        self.examine_defaults = ExamineDefaults { next: Some(start), count, format, size };
        let mut left = count.unsigned_abs();
        while left != 0 {
            self.check_interrupt()?;
            let units = if matches!(format, 'i' | 's') { 1 } else { left.min(8).min(16 / size) };
            let bytes = match (format, address) {
                ('i', Address::Main(_)) => fail!("An SPU runs only code that is in local store."),
                ('i', Address::Local(address)) => {
                    let place =
                        if overlay.is_some() { Place { address, overlay } } else { self.place(address)? };
                    self.print_instruction(place, Layout::default(), out).map(|()| 4)?
                }
                _ => self.examine_row(address, units, out)?,
            };
            (address, left) = (address.offset(bytes), left - units);
            self.examine_defaults.next = Some(if count < 0 { start } else { address });
        }
        Ok(())
    }

    /// Prints one row, and returns the number of bytes that it covers.
    fn examine_row(&mut self, address: Address, units: u32, out: &mut dyn Write) -> Result<i64> {
        let (ExamineDefaults { format, size, .. }, style) = (self.examine_defaults, self.settings.format);
        let label = match address {
            Address::Local(address) => self.label(self.place(address)?),
            Address::Main(_) => String::new(),
        };
        let (row, bytes) = self.with_context(|context| {
            if format == 's' {
                return context.show_string(address, style);
            }
            let unit =
                |index| context.show_unit(address.offset(i64::from(index * size)), size as usize, format);
            let units: Vec<_> = (0..units).map(unit).collect::<std::result::Result<_, _>>()?;
            Ok((units.join("\t"), units.len() as u64 * u64::from(size)))
        })?;
        writeln!(out, "{address}{label}:\t{row}")?;
        Ok(bytes as i64)
    }
}
