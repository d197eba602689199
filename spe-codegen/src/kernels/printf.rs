//! Turns OpenCL's `printf` into C's, by rewriting its format. A vector becomes its elements, and `long` has 64 bits.

use crate::error::{Unsupported, unsupported};
use crate::llvm::{Builder, Program, Value, opcode, predicate};

use super::state::space;

/// A conversion of the format, without its `%`.
struct Directive<'a> {
    /// The flags, the width and the precision.
    style: &'a [u8],
    count: Option<u32>,
    length: &'a [u8],
    conversion: u8,
}

fn take_while<'a>(text: &mut &'a [u8], letters: &[u8]) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|it| letters.contains(it)).count());
    *text = rest;
    taken
}

impl<'a> Directive<'a> {
    fn parse(text: &mut &'a [u8]) -> Option<Directive<'a>> {
        let style = take_while(text, b"-+ #0123456789.*");
        let count = match take_while(text, b"v") {
            [] => None,
            _ => Some(str::from_utf8(take_while(text, b"0123456789")).ok()?.parse().ok()?),
        };
        let (length, conversion) = (take_while(text, b"hlz"), *text.split_off_first()?);
        b"diouxXcspfFeEgGaA%".contains(&conversion).then_some(Directive { style, count, length, conversion })
    }

    /// One element as C takes it, with the length that the format must then give.
    fn promote(&self, build: &Builder<'_>, value: Value) -> Option<(Value, &'a [u8])> {
        let (of, wants_float) = (value.of(), b"fFeEgGaA".contains(&self.conversion));
        (of.is_float() == wants_float
            && !of.is_aggregate()
            && (self.conversion != b's' || of.space().is_some()))
        .then_some(())?;
        let extension = if b"di".contains(&self.conversion) { opcode::SEXT } else { opcode::ZEXT };
        Some(match of.bits() {
            _ if wants_float => (build.cast(opcode::FP_EXT, value, build.program.double()), b""),
            64 => (value, b"ll"),
            _ => (
                build.resize(extension, value, 32),
                if matches!(self.length, b"h" | b"hh") { self.length } else { b"" },
            ),
        })
    }
}

/// Replaces a call of OpenCL's function.
pub(super) fn rewrite(program: &Program, call: Value) -> Result<(), Unsupported> {
    let build = Builder::before(program, call);
    let Some(original) = call.operand(0).string() else {
        return unsupported!("the format of `printf` must be a string literal");
    };
    let mut given = call.operands().into_iter().skip(1);
    let mut next = || {
        given.next().ok_or_else(|| Unsupported("`printf` has fewer arguments than its format needs".into()))
    };
    let (mut rest, mut format, mut arguments) = (&original[..], Vec::new(), Vec::new());
    while let Some(&letter) = rest.split_off_first() {
        format.push(letter);
        if letter != b'%' {
            continue;
        }
        let Some(directive) = Directive::parse(&mut rest) else {
            return unsupported!("the format of `printf` has an unknown conversion");
        };
        if directive.conversion == b'%' {
            format.push(b'%');
            continue;
        }
        let widths = directive
            .style
            .iter()
            .filter(|&&it| it == b'*')
            .map(|_| next())
            .collect::<Result<Vec<_>, _>>()?;
        let value = next()?;
        let mismatch = || {
            Unsupported(format!(
                "an argument of `printf` does not suit its conversion `{}`",
                char::from(directive.conversion)
            ))
        };
        if directive.count != value.of().is_vector().then(|| value.of().count()) {
            return Err(mismatch());
        }
        for index in 0..value.of().count() {
            let element = if value.of().is_vector() { build.extract(value, index) } else { value };
            let (element, length) = directive.promote(&build, element).ok_or_else(mismatch)?;
            format.extend(
                [if index == 0 { &b""[..] } else { b",%" }, directive.style, length, &[directive.conversion]]
                    .concat(),
            );
            arguments.extend(widths.iter().copied().chain([element]));
        }
    }
    let text = program.add_constant("format", program.string(&format));
    text.make_private();
    arguments.insert(0, text);
    let function = program.variadic_function("printf", program.int(32), &[program.pointer(space::PRIVATE)]);
    let failed = build.compare(predicate::SLT, build.call(function, &arguments), build.word(0));
    call.replace(build.resize(opcode::SEXT, failed, 32));
    Ok(())
}
