//! The IR as text.

use std::fmt;

use super::{ExitId, Function, Terminator, Value};

impl Function {
    fn name(&self, value: Value) -> String {
        match (self.as_vector(value), self.as_word(value)) {
            (Some(quad), _) => format!("{quad:?}"),
            (_, Some(word)) => format!("{word:#x}"),
            _ => format!("v{}", value.0),
        }
    }

    fn names(&self, values: impl IntoIterator<Item = Value>) -> String {
        values.into_iter().map(|value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn end_line(&self, f: &mut fmt::Formatter<'_>, exit: Option<ExitId>) -> fmt::Result {
        if let Some(exit) = exit.map(|exit| &self.exits[exit as usize]) {
            write!(f, " -> {:#x}", exit.pc)?;
            exit.regs.iter().try_for_each(|&(reg, value)| write!(f, " ${reg}={}", self.name(value)))?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, block) in self.blocks.iter().enumerate() {
            write!(f, "block {id}({})", self.names(block.params.iter().copied()))?;
            self.entries
                .iter()
                .filter(|entry| entry.1 == id)
                .try_for_each(|(pc, _)| write!(f, " entry {pc:#x}"))?;
            block.header.iter().try_for_each(|header| write!(f, " in loop {header}"))?;
            writeln!(f)?;
            for &value in &block.insts {
                let inst = self[value];
                let result = inst.op.result().map_or(String::new(), |_| format!("v{} = ", value.0));
                write!(f, "  {result}{:?} {}", inst.op, self.names(inst.operands()))?;
                self.end_line(f, inst.op.exit())?;
            }
            write!(f, "  {:?} {}", block.end, self.names(block.end_args.iter().copied()))?;
            self.end_line(f, if let Terminator::SideExit(exit) = block.end { Some(exit) } else { None })?;
        }
        Ok(())
    }
}
