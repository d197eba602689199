//! The registers as spu-gdb names and types them.

use std::sync::LazyLock;

use super::Value;
use crate::dwarf::types::Signedness::{Signed, Unsigned};
use crate::dwarf::types::{Encoding, Type};
use crate::dwarf::{Call, Piece, Saved, Special, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Register {
    General(usize),
    Pc,
    Sp,
    /// The preferred word of `$r0`.
    Link,
    Special(Special),
}

const NAMED: [(&str, Register); 9] = [
    ("pc", Register::Pc),
    ("sp", Register::Sp),
    ("lr", Register::Link),
    ("id", Register::Special(Special::Id)),
    ("fpscr", Register::Special(Special::Fpscr)),
    ("srr0", Register::Special(Special::Srr0)),
    ("lslr", Register::Special(Special::Lslr)),
    ("decr", Register::Special(Special::Decr)),
    ("decr_status", Register::Special(Special::DecrStatus)),
];

static LANES: LazyLock<Type> = LazyLock::new(|| {
    let lanes = |bits: u64| Type::base(&format!("int{bits}_t"), bits / 8, Encoding::Integer(Signed)).vector();
    let members = [
        ("uint128", quadword()),
        ("v2_int64", lanes(64)),
        ("v4_int32", lanes(32)),
        ("v8_int16", lanes(16)),
        ("v16_int8", lanes(8)),
        ("v2_double", Type::float(8).vector()),
        ("v4_float", Type::float(4).vector()),
    ];
    Type::register(members.into_iter())
});

fn quadword() -> Type {
    Type::base("uint128_t", 16, Encoding::Integer(Unsigned))
}

/// The names without their `$`: first those that are not numbered.
pub(crate) fn register_names() -> impl Iterator<Item = String> {
    NAMED.iter().map(|(name, _)| String::from(*name)).chain((0..128).map(|number| format!("r{number}")))
}

impl Register {
    pub(super) fn called(name: &str) -> Option<Register> {
        let name = name.to_ascii_lowercase();
        let number =
            name.strip_prefix('r').and_then(|number| number.parse().ok()).filter(|&number| number < 128);
        number.map(Register::General).or_else(|| NAMED.iter().find(|(own, _)| *own == name).map(|it| it.1))
    }

    /// The register's value in the frame of `call`.
    pub(super) fn value(self, call: &Call) -> Value {
        let general = |number| match call.register(number) {
            Saved::Lost => Storage::Missing("not saved"),
            saved => Storage::Register(saved, 0),
        };
        let (ty, storage) = match self {
            Register::General(number) => (LANES.clone(), general(number)),
            Register::Pc if call.depth == 0 => (Type::code().pointer(), Storage::Pc),
            Register::Pc => return Value::integer(Type::code().pointer(), call.pc.address.into()),
            Register::Sp => (Type::void().pointer(), general(1)),
            Register::Link => (Type::code().pointer(), general(0)),
            Register::Special(special @ Special::Fpscr) => (quadword(), Storage::Special(special, 0)),
            Register::Special(special) => (Type::integer(4, Unsigned), Storage::Special(special, 0)),
        };
        let size = ty.size();
        Value::located(ty, vec![Piece { size, storage }])
    }
}
