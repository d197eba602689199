//! Reading an instruction: its mnemonic or alias, and its operands.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Assembler;
use super::error::{Cause, Result, excerpt};
use super::expr::{Expr, Operator, Term, combine};
use super::link::Slot;
use super::scan::Scanner;
use crate::channel::channel_number;
use crate::executable::Contents;
use crate::{Op, Operand};

/// What a mnemonic stands for.
#[derive(Clone, Copy)]
struct Form {
    op: Op,
    feature_bits: u32,
    operands: &'static [Operand],
}

/// Other names for the indirect branches: on true and on false.
const ALIASES: [(&str, Op); 4] =
    [("bit", Op::Binz), ("bif", Op::Biz), ("biht", Op::Bihnz), ("bihf", Op::Bihz)];

static FORMS: LazyLock<HashMap<String, Form>> = LazyLock::new(|| {
    let mut forms = HashMap::new();
    for (name, op) in Op::ALL.iter().map(|&op| (op.spec().mnemonic, op)).chain(ALIASES) {
        for &(letter, feature_bits) in [("", 0)].iter().chain(op.features()) {
            // A prefetch hint is for no branch.
            let operands = if op == Op::Hbr && feature_bits != 0 { &[] } else { op.spec().operands };
            forms.insert(format!("{name}{letter}"), Form { op, feature_bits, operands });
        }
    }
    forms.insert("lr".into(), Form { op: Op::Ori, feature_bits: 0, operands: &[Operand::Rt, Operand::Ra] });
    forms
});

impl Form {
    /// The operands that `given` values are for. Those without effect may be left out, and are zero.
    fn operands_for(self, mnemonic: &str, given: usize) -> Result<&'static [Operand]> {
        use Operand::*;
        let optional = |operand: &&Operand| matches!(operand, RtUnused | RaUnused | RbUnused | StopCode);
        let shortest = &self.operands[self.operands.iter().take_while(optional).count()..];
        [self.operands, shortest].into_iter().find(|operands| operands.len() == given).ok_or_else(|| {
            let describe =
                |operand: &Operand| if operand.has_base() { "offset(register)" } else { operand.noun() };
            let wanted = match self.operands {
                [] => "no operands".into(),
                operands => format!("`{}`", operands.iter().map(describe).collect::<Vec<_>>().join(", ")),
            };
            Cause::OperandCount { mnemonic: mnemonic.into(), wanted, given }
        })
    }
}

/// The number of a register or channel that has a name, and the kind of operand that it suits.
fn named_register(name: &str) -> Option<(i64, Operand)> {
    let name = name.to_ascii_lowercase();
    let numbered = |prefix, kind| Some((name.strip_prefix(prefix)?.parse().ok()?, kind));
    match name.as_str() {
        "lr" | "rp" => Some((0, Operand::Ra)),
        "sp" => Some((1, Operand::Ra)),
        "fp" => Some((127, Operand::Ra)),
        _ => numbered("", Operand::Ra)
            .or_else(|| numbered("ch", Operand::ChannelNumber))
            .or_else(|| numbered("sp", Operand::SpecialRegister))
            .or_else(|| Some((channel_number(&name)?.into(), Operand::ChannelNumber))),
    }
}

impl Assembler {
    pub(super) fn instruction(&mut self, mnemonic: &str, text: &mut Scanner) -> Result<()> {
        let form = *FORMS.get(mnemonic).ok_or_else(|| Cause::UnknownInstruction(excerpt(mnemonic)))?;
        if !form.op.spec().exists_on(self.cpu) {
            return Err(Cause::NeedsEdp(form.op.spec().mnemonic));
        }
        let (piece, offset) = self.sections.position();
        if self.sections.section().contents == Contents::NotLoaded {
            return Err(Cause::NotLoaded(excerpt(&self.sections.section().name)));
        }
        if !self.sections.offset_in_section().is_multiple_of(4) {
            return Err(Cause::Misaligned(self.sections.offset_in_section()));
        }
        self.sections.align(4, None, 0)?;

        let given = if text.is_empty() { 0 } else { text.rest().split(',').count() };
        let mut values = Vec::new();
        for (index, &operand) in form.operands_for(mnemonic, given)?.iter().enumerate() {
            if index > 0 {
                text.comma()?;
            }
            values.push((operand, self.operand(operand, text)?));
            if operand.has_base() {
                if !text.eat("(") {
                    return Err(text.expected("a base register in parentheses"));
                }
                values.push((Operand::Ra, self.operand(Operand::Ra, text)?));
                text.close()?;
            }
        }
        self.sections.emit(&(form.op.blank_word() | form.feature_bits).to_be_bytes())?;
        self.lines.record(piece, offset, self.location);
        values.into_iter().try_for_each(|(operand, expr)| {
            self.store((piece, offset), Slot::Operand(form.op, operand), expr)
        })
    }

    fn operand(&mut self, operand: Operand, text: &mut Scanner) -> Result<Expr> {
        match operand {
            Operand::ChannelNumber => self.register(operand, "a channel", text),
            Operand::SpecialRegister => self.register(operand, "a special register", text),
            _ if operand.is_register() => self.register(Operand::Ra, "a register", text),
            _ if operand.has_base() && text.rest().starts_with("($") => Ok(vec![Term::Value(0.into())]),
            _ => self.immediate(operand, text),
        }
    }

    /// Reads a name, a decimal number or any expression, with or without a `$`.
    fn register(&mut self, kind: Operand, wanted: &'static str, text: &mut Scanner) -> Result<Expr> {
        let start = *text;
        let has_dollar = text.eat("$");
        let mut after = *text;
        let name = after.word();
        let is_whole = has_dollar || after.is_empty() || after.rest().starts_with([',', ')']);
        match named_register(name).filter(|_| is_whole) {
            Some((number, found)) if found == kind || name.starts_with(|c: char| c.is_ascii_digit()) => {
                // GNU as takes a register's name for the register, with or without the `$`.
                if !has_dollar && self.symbols.is_defined(name) && self.constant(text)? != number {
                    return Err(Cause::RegisterName(excerpt(name), number));
                }
                *text = after;
                Ok(vec![Term::Value(number.into())])
            }
            None if text.rest().starts_with('(') || self.symbols.is_defined(name) => self.expression(text),
            _ if has_dollar => Err(start.expected(wanted)),
            _ => self.expression(text),
        }
    }

    fn immediate(&mut self, operand: Operand, text: &mut Scanner) -> Result<Expr> {
        // GCC marks the addresses to which its code adds the load address; the value is the same.
        text.eat("%pic");
        let mut expr = self.expression(text)?;
        let Some(shift) =
            [("@h", 16), ("@l", 0)].into_iter().find(|half| text.eat(half.0)).map(|half| half.1)
        else {
            return Ok(expr);
        };
        // `symbol@l+4` is the low half of `symbol+4`.
        if text.rest().starts_with(['+', '-']) {
            expr.extend(self.expression(text)?);
            expr.push(Term::Operator(Operator::Add));
        }
        combine(&mut expr, Operator::ShiftRight, shift);
        combine(&mut expr, Operator::And, 0xffff);
        if operand == Operand::Signed16 {
            combine(&mut expr, Operator::Xor, 0x8000);
            combine(&mut expr, Operator::Subtract, 0x8000);
        }
        Ok(expr)
    }
}
