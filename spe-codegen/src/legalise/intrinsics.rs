//! LLVM's intrinsic functions, by name.

use super::floats::Nan;
use super::lanes::Lanes;
use super::{Legaliser, Result};
use crate::error::unsupported;
use crate::ir::{FloatOp, IntegerOp, Relation, Sign, Type};

/// Those that are the C library's functions of the same name.
const LIBM: [&str; 28] = [
    "floor",
    "ceil",
    "trunc",
    "round",
    "roundeven",
    "rint",
    "nearbyint",
    "lround",
    "llround",
    "lrint",
    "llrint",
    "ldexp",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "sinh",
    "cosh",
    "tanh",
    "exp",
    "exp2",
    "log",
    "log2",
    "log10",
    "pow",
];

/// Splits a name such as `umin` into its sign and the rest.
fn signed_name(name: &str) -> Option<(Sign, &str)> {
    match name.split_at_checked(1)? {
        ("s", rest) => Some((Sign::Signed, rest)),
        ("u", rest) => Some((Sign::Unsigned, rest)),
        _ => None,
    }
}

fn arithmetic(name: &str) -> Option<IntegerOp> {
    Some(match name {
        "add" => IntegerOp::Add,
        "sub" => IntegerOp::Subtract,
        "mul" => IntegerOp::Multiply,
        "shl" => IntegerOp::ShiftLeft,
        "and" => IntegerOp::And,
        "or" => IntegerOp::Or,
        "xor" => IntegerOp::Xor,
        _ => return None,
    })
}

impl Legaliser<'_> {
    pub(super) fn intrinsic(&self, name: &str, arguments: &[Lanes], results: &[Type]) -> Result<Vec<Lanes>> {
        let words: Vec<_> = name.split('.').collect();
        let signed_op = signed_name(words[0]).and_then(|(sign, name)| Some((arithmetic(name)?, sign)));
        match (&words[..], arguments, signed_op) {
            ([_, "with", "overflow", ..], &[a, b], Some((op, sign))) => {
                return Ok(self.with_overflow(op, sign, a, b).into());
            }
            (["trap" | "ubsantrap"], ..) => drop(self.call_runtime("abort", &[], Type::WORD)),
            (["debugtrap"], ..) => self.build.push(self.build.inst(spe_isa::Op::Stopd, None, &[])),
            (["stackrestore", ..], &[saved], _) => self.restore_stack(saved),
            (["va_start", ..], &[list], _) => self.va_start(list),
            (["va_copy", ..], &[to, from], _) => self.va_copy(to, from),
            _ => {
                let result = results.first().and_then(|&of| match signed_op {
                    Some((op, sign)) if words.get(1) == Some(&"sat") => {
                        Some(self.saturating(op, sign, arguments[0], arguments[1]))
                    }
                    _ => self.function(&words, arguments, of),
                });
                return match result.filter(|_| results.len() == 1) {
                    Some(result) => Ok(vec![result]),
                    None => unsupported!("the SPU back end has no `llvm.{name}`"),
                };
            }
        }
        Ok(Vec::new())
    }

    /// An intrinsic that has one result.
    fn function(&self, words: &[&str], arguments: &[Lanes], of: Type) -> Option<Lanes> {
        let count = |words: Lanes| self.resize(words, of.bits(), Sign::Unsigned);
        Some(match (words, arguments) {
            (["abs", ..], &[a, _]) => self.negate_if(self.is_negative(a), a),
            (["ctpop", ..], &[a]) => count(self.count_ones(a)),
            (["ctlz", ..], &[a, _]) => count(self.leading_zeros(a)),
            (["cttz", ..], &[a, _]) => count(self.trailing_zeros(a)),
            (["bswap", ..], &[a]) => self.swap_bytes(a),
            (["bitreverse", ..], &[a]) => self.reverse_bits(a),
            (["fshl", ..], &[a, b, c]) => self.funnel_shift(IntegerOp::ShiftLeft, [a, b, c]),
            (["fshr", ..], &[a, b, c]) => self.funnel_shift(IntegerOp::ShiftRight(Sign::Unsigned), [a, b, c]),
            ([name @ ("scmp" | "ucmp"), ..], &[a, b]) => {
                let minus_one_if_less =
                    |x, y| Some(self.resize(self.less(signed_name(name)?.0, x, y), of.bits(), Sign::Signed));
                self.subtract(minus_one_if_less(a, b)?, minus_one_if_less(b, a)?)
            }
            (["experimental", "cttz", "elts", ..], &[vector, _]) => {
                let is_set = self.not(self.equals(vector, 0));
                count(self.leading_zeros(self.reinterpret(is_set, Type::int(vector.of.count))))
            }
            (["ptrmask", ..], &[a, b]) => self.and(a, b),

            (["fabs", ..], &[a]) => self.magnitude(a),
            (["copysign", ..], &[a, b]) => self.copy_sign(a, b),
            (["sqrt", ..], &[a]) => self.square_root(a),
            (["fma" | "fmuladd", ..], &[a, b, c]) => self.multiply_add(a, b, c),
            (["fptosi", "sat", ..], &[a]) => self.saturate_float(a, of.bits(), Sign::Signed),
            (["fptoui", "sat", ..], &[a]) => self.saturate_float(a, of.bits(), Sign::Unsigned),
            (["is", "fpclass", ..], &[a, classes]) => {
                self.is_in_class(a, self.uniform_constant(classes)? as u32)
            }
            (["powi", ..], &[a, b]) => {
                self.call_libm("__spu_powi", &[a, self.resize(b, 32, Sign::Signed)], of)
            }
            ([name, ..], _) if LIBM.contains(name) => self.call_libm(name, arguments, of),

            (["vector", "reduce", name @ ("fadd" | "fmul"), ..], &[start, vector]) => {
                let op = if *name == "fadd" { FloatOp::Add } else { FloatOp::Multiply };
                (0..vector.of.count).fold(start, |sum, lane| self.float(op, sum, self.lane(vector, lane)))
            }
            (["vector", "reduce", name, ..], &[vector]) => {
                let name = name.strip_prefix('f').map_or(name.to_string(), |name| match name {
                    "min" | "max" => format!("{name}num"),
                    _ => name.into(),
                });
                self.binary(&name, vector, vector)?;
                self.reduce(vector, &|a, b| self.binary(&name, a, b).expect("the name has just been tried"))
            }

            (["stacksave", ..], []) => self.stack_pointer(),
            (["frameaddress", ..], &[depth]) if self.uniform_constant(depth)? == 0 => self.stack_pointer(),
            (["returnaddress", ..], &[depth]) if self.uniform_constant(depth)? == 0 => {
                self.word_in(self.link.get()?)
            }
            (["va_arg"], &[list]) => self.va_arg(list, of),
            (["is", "constant", ..] | ["invariant", "start", ..], _) => self.number(of, 0),
            (["objectsize", ..], &[_, minimum, ..]) => {
                self.number(of, self.uniform_constant(minimum)? as i128 - 1)
            }
            (
                [
                    "expect" | "threadlocal" | "launder" | "strip" | "annotation" | "canonicalize"
                    | "arithmetic",
                    ..,
                ]
                | ["ptr", "annotation", ..],
                &[a, ..],
            ) => a,
            ([name, ..], &[a, b]) => self.binary(name, a, b)?,
            _ => return None,
        })
    }

    /// An operation that a reduction can name.
    fn binary(&self, name: &str, a: Lanes, b: Lanes) -> Option<Lanes> {
        Some(match (name, signed_name(name)) {
            (_, Some((sign, "min"))) => self.minimum(sign, a, b),
            (_, Some((sign, "max"))) => self.maximum(sign, a, b),
            ("minnum" | "minimumnum", _) => self.extreme(Relation::LESS, a, b, Nan::Loses),
            ("maxnum" | "maximumnum", _) => self.extreme(Relation::GREATER, a, b, Nan::Loses),
            ("minimum", _) => self.extreme(Relation::LESS, a, b, Nan::Wins),
            ("maximum", _) => self.extreme(Relation::GREATER, a, b, Nan::Wins),
            _ => self.integer(arithmetic(name)?, a, b),
        })
    }
}
