//! Writes the part of clang's `spu_intrinsics.h` that follows from the instruction table.

use spe_isa::{Class, Cpu, Op, Operand, channel_name};

/// `si_MNEMONIC` for each instruction that the back end takes as a call, and a name for each channel.
pub(super) fn header() -> String {
    let channels =
        (0..=u8::MAX).filter_map(|number| Some(format!("#define {} {number}\n", channel_name(number)?)));
    Op::ALL.iter().filter_map(|&op| intrinsic(op)).chain(channels).collect()
}

fn intrinsic(op: Op) -> Option<String> {
    use Operand::*;
    let spec = op.spec();
    let is_call = match spec.class {
        Class::Branch => matches!(op, Op::Stop | Op::Sync | Op::Dsync),
        Class::LoadStore | Class::Hint | Class::EvenNop | Class::OddNop => false,
        _ => spec.exists_on(Cpu::Cell),
    };
    is_call.then_some(())?;
    // The back end takes the operands in the order of assembly text.
    let operands = spec.operands.iter().flat_map(|operand| match operand {
        Rt | RtUnused | RaUnused | RbUnused => &[][..],
        RtIn | RtInOut => &[("qword", "t")],
        Ra => &[("qword", "a")],
        Rb => &[("qword", "b")],
        Rc => &[("qword", "c")],
        ByteOffset => &[("int", "i"), ("qword", "a")],
        _ => &[("int", "i")],
    });
    let (types, names): (Vec<_>, Vec<_>) = operands.copied().unzip();
    // The intrinsic takes the base before its offset, and an accumulator after the other registers.
    let mut parameters = names.clone();
    if spec.operands.contains(&ByteOffset) || names.len() == 3 && names[0] == "t" {
        parameters.rotate_left(1);
    }
    let result = if matches!(spec.operands.first(), Some(Rt | RtInOut)) { "qword" } else { "void" };
    let (name, types) = (spec.mnemonic, if types.is_empty() { "void".into() } else { types.join(", ") });
    Some(format!(
        "{result} __spu_{name}({types});\n#define si_{name}({}) __spu_{name}({})\n",
        parameters.join(", "),
        names.join(", ")
    ))
}
