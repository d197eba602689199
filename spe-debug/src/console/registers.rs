//! `info registers` and `info all-registers`.

use std::io::Write;

use super::{Console, Result, fail};
use crate::dwarf::AccessError;
use crate::expr::{self, Format, Style};

const SPECIAL_REGISTERS: [&str; 8] = ["id", "pc", "sp", "fpscr", "srr0", "lslr", "decr", "decr_status"];

/// The lane formats in which the general registers are listed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lanes {
    Words,
    All,
}

impl Console {
    /// Registers that are asked for by name are always shown in every lane format.
    pub(super) fn info_registers(&mut self, names: &str, listed: Lanes, out: &mut dyn Write) -> Result {
        if self.frame().is_err() {
            fail!("The program has no registers now.");
        }
        let general = (0..128).map(|number| format!("r{number}"));
        let (names, lanes): (Vec<_>, _) = match names {
            "" => (
                general.chain(SPECIAL_REGISTERS.map(String::from)).collect(),
                if listed == Lanes::All { "" } else { ".v4_int32" },
            ),
            _ => (
                names.split_whitespace().map(|name| name.trim_start_matches('$').to_lowercase()).collect(),
                "",
            ),
        };
        for name in names {
            let name = if name.parse::<u8>().is_ok() { format!("r{name}") } else { name };
            let is_general = name.strip_prefix('r').is_some_and(|number| number.parse::<u8>().is_ok());
            let text = format!("${name}{}", if is_general { lanes } else { "" });
            let value = match self.with_context(|context| Ok(context.value_of(&text)))? {
                Err(expr::Error::Access(error @ AccessError::UnknownRegister(_))) => {
                    writeln!(out, "{name:<14} <unavailable> {error}")?;
                    continue;
                }
                value => value?,
            };
            if value.is_void() {
                fail!("Invalid register `{name}'");
            }
            let format =
                |letter| Format { letter, pretty: false, repeats: usize::MAX, ..self.settings.format };
            let (natural, hex, padded) = (format(None), format(Some('x')), format(Some('z')));
            let text = if name.contains('.') {
                self.show_value(&value, natural)?
            } else if value.size() == 16 {
                self.show_value(&value, if lanes.is_empty() { hex } else { padded })?
            } else {
                let natural = Format { style: Style::Variable, ..natural };
                format!("{:<19} {}", self.show_value(&value, hex)?, self.show_value(&value, natural)?)
            };
            writeln!(out, "{name:<14} {text}")?;
        }
        Ok(())
    }
}
