//! Gives vector operations to a language that has no vector types, such as stable Rust.
//!
//! `__spu_lanes.OPERATION.TYPE` takes and returns `i128`s, and treats them as vectors of `TYPE`. It is defined here in
//! IR and inlined, so that LLVM optimises it as any other vector code. A comparison gives a mask.

use super::api::{self, Ref};
use super::module::{globals, is_defined};

/// IR that defines each such function that a module declares.
pub(super) fn definitions(module: Ref) -> String {
    globals(module)
        .filter(|&global| !is_defined(global))
        .filter_map(|global| define(&api::name(global)))
        .collect()
}

fn define(name: &str) -> Option<String> {
    let (operation, lane) = name.strip_prefix("__spu_lanes.")?.split_once('.')?;
    let bits = match lane {
        "i8" => 8,
        "i16" => 16,
        "i32" | "float" => 32,
        "i64" | "double" => 64,
        _ => return None,
    };
    let (count, is_float) = (128 / bits, !lane.starts_with('i'));
    let (of, mask) = (format!("<{count} x {lane}>"), format!("<{count} x i{bits}>"));
    let compare = |instruction| {
        format!(
            "%t = {instruction} {operation} {of} %a, %b\n%m = sext <{count} x i1> %t to {mask}\n%r = bitcast {mask} %m to {of}"
        )
    };
    let (arity, body) = match (operation, is_float) {
        ("add" | "sub" | "mul" | "and" | "or" | "xor" | "shl" | "lshr" | "ashr", false)
        | ("fadd" | "fsub" | "fmul" | "fdiv", true) => (2, format!("%r = {operation} {of} %a, %b")),
        ("eq" | "ugt" | "sgt", false) => (2, compare("icmp")),
        ("oeq" | "ogt", true) => (2, compare("fcmp")),
        ("fneg", true) => (1, format!("%r = fneg {of} %a")),
        ("fabs" | "sqrt", true) => (1, format!("%r = call {of} @llvm.{operation}({of} %a)")),
        ("fshl", false) | ("fma", true) => {
            (3, format!("%r = call {of} @llvm.{operation}({of} %a, {of} %b, {of} %c)"))
        }
        ("splat", _) => {
            let first = format!("%f = insertelement {of} poison, {lane} %lane, i32 0");
            (0, format!("{first}\n%r = shufflevector {of} %f, {of} poison, <{count} x i32> zeroinitializer"))
        }
        _ => return None,
    };
    let operands = &["a", "b", "c"][..arity];
    let parameters: Vec<_> = operands.iter().map(|it| format!("i128 %{it}.bits")).collect();
    let parameters = if arity == 0 { format!("{lane} %lane") } else { parameters.join(", ") };
    let casts: String =
        operands.iter().map(|it| format!("%{it} = bitcast i128 %{it}.bits to {of}\n")).collect();
    let end = format!("%bits = bitcast {of} %r to i128\nret i128 %bits");
    Some(format!(
        "define linkonce_odr hidden i128 @{name}({parameters}) alwaysinline {{\n{casts}{body}\n{end}\n}}\n"
    ))
}
