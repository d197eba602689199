//! Calls for all lanes at once, and what keeps a kernel from being vectorised.

use rustc_hash::FxHashSet;

use super::{PART, Parts, Vectoriser};
use crate::kernels::analysis::{Access, Cfg};
use crate::kernels::is_speculatable;
use crate::kernels::lower::call_vector_form;
use crate::kernels::state::{ATOMIC, BARRIER, COPY, FENCE, LANEWISE, MAP};
use crate::llvm::{Value, opcode};

/// LLVM's intrinsics that work on each element alone, with how many of their arguments are vectors.
const ELEMENTWISE: [(&str, usize); 27] = [
    ("abs", 1),
    ("bitreverse", 1),
    ("bswap", 1),
    ("copysign", 2),
    ("ctlz", 1),
    ("ctpop", 1),
    ("cttz", 1),
    ("fabs", 1),
    ("fma", 3),
    ("fmuladd", 3),
    ("fshl", 3),
    ("fshr", 3),
    ("is", 1),
    ("maxnum", 2),
    ("minnum", 2),
    ("sadd", 2),
    ("scmp", 2),
    ("smax", 2),
    ("smin", 2),
    ("sqrt", 1),
    ("ssub", 2),
    ("uadd", 2),
    ("ucmp", 2),
    ("umax", 2),
    ("umin", 2),
    ("usub", 2),
    ("fptosi", 1),
];

/// Why the work-items of a kernel must run one at a time, if they must, and the instruction to blame.
pub(crate) fn obstacle(cfg: &Cfg) -> Option<(Value, String)> {
    cfg.instructions().into_iter().find_map(|instruction| {
        let name = instruction.callee_name();
        let is_atomic = name == ATOMIC || name.contains(LANEWISE);
        let is_in_loop = cfg.level[cfg.node_of(instruction)].is_some();
        let is_unfit = |value: Value| {
            value.of().is_aggregate() || value.of().is_vector() && value.of().element().space().is_some()
        };
        let reason = match instruction.opcode() {
            _ if is_unfit(instruction) || instruction.operands().into_iter().any(is_unfit) => {
                "it uses a struct as one value".into()
            }
            _ if Access::of(instruction).is_some_and(|it| it.of.bits() % 8 != 0) => {
                "it stores part of a byte".into()
            }
            opcode::CALL if is_in_loop && (name == FENCE || is_atomic && decides_branch(instruction)) => {
                "this loop may wait for another work-item".into()
            }
            opcode::CALL
                if is_atomic
                    || [BARRIER, FENCE, COPY].contains(&name.as_str())
                    || is_speculatable(instruction) =>
            {
                return None;
            }
            opcode::CALL => format!("it calls `{name}`"),
            opcode::SWITCH
            | opcode::INDIRECT_BR
            | opcode::VA_ARG
            | opcode::FENCE
            | opcode::ATOMIC_CMP_XCHG
            | opcode::ATOMIC_RMW => "it uses an operation that has no vector form".into(),
            _ => return None,
        };
        Some((instruction, reason))
    })
}

fn decides_branch(value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        if value == value.block().end() {
            return true;
        }
        pending.extend(value.users().into_iter().filter(|&user| seen.insert(user)));
    }
    false
}

/// The name of an intrinsic for the parts of its types, which follow its own name as `.f32` or `.v2i64`.
fn widened_name(name: &str) -> String {
    let widen = |word: &str| {
        let (count, element) = match word.strip_prefix('v') {
            Some(rest) => rest.split_at(rest.find(['i', 'f'])?),
            None => ("1", word),
        };
        element.strip_prefix(['i', 'f'])?.parse::<u32>().ok()?;
        Some(format!("v{}{element}", PART * count.parse::<u32>().ok()?))
    };
    name.split('.').map(|word| widen(word).unwrap_or_else(|| word.into())).collect::<Vec<_>>().join(".")
}

impl Vectoriser<'_> {
    /// A call whose arguments are the same in all lanes. A barrier that some of them have not reached is a fault.
    pub(super) fn call_once(&self, call: Value, mask: &[Value]) -> Value {
        let build = &self.build;
        if call.callee_name() == BARRIER {
            let missing = self.zip(mask, &self.occupied, |a, b| build.binary(opcode::XOR, a, b));
            let (fault, all_there) = (build.new_block(), build.new_block());
            build.branch(self.any(&missing), fault, all_there);
            build.enter(fault);
            crate::kernels::barriers::fail(build);
            build.enter(all_there);
        }
        self.first_lane(call)
    }

    pub(super) fn call(&self, call: Value, mask: &[Value]) -> Parts {
        let (build, name, operands) = (&self.build, call.callee_name(), call.operands());
        let intrinsic = name
            .strip_prefix("llvm.")
            .and_then(|name| ELEMENTWISE.iter().find(|it| name.split('.').next() == Some(it.0)));
        if let Some(&(_, count)) = intrinsic {
            let vectors: Vec<_> = operands[..count].iter().map(|&it| self.parts(it)).collect();
            let part = |part: usize| {
                let arguments: Vec<_> =
                    vectors.iter().map(|it| it[part]).chain(operands[count..].iter().copied()).collect();
                build.call_named(&widened_name(&name), self.widened(call.of()), &arguments)
            };
            (0..mask.len()).map(part).collect()
        } else if let Some(name) = name.strip_prefix(MAP) {
            // Some functions take longer for some arguments, so a lane that is masked off gets a plain one.
            let plain = |it: Value| self.repeated(self.widened(it.of()).zero());
            let arguments: Vec<_> = operands
                .iter()
                .map(|&it| build.join(&self.blend(mask, &self.parts(it), &plain(it))))
                .collect();
            build.split(call_vector_form(build, name, call.of(), &arguments), self.part_count())
        } else if name.contains(LANEWISE) || is_speculatable(call) {
            let lanes = |(index, &it)| {
                if index == 0 && name.contains(LANEWISE) {
                    self.lane_pointers(it, mask)
                } else {
                    self.lanes(it)
                }
            };
            let arguments: Vec<_> = operands.iter().enumerate().map(lanes).collect();
            let lane =
                |lane: usize| build.copy(call, &arguments.iter().map(|it| it[lane]).collect::<Vec<_>>());
            self.parts_of(&(0..self.chunk.lanes as usize).map(lane).collect::<Vec<_>>())
        } else if name == ATOMIC {
            self.atomic(&operands, mask)
        } else {
            // A copy is made by one work-item alone.
            let lane = build.call_named(
                "llvm.ctlz.i32",
                build.program.int(32),
                &[self.mask_bits(mask), build.program.int(1).zero()],
            );
            let argument = |&it: &Value| {
                build.load(
                    it.of(),
                    build.offset(self.in_memory(&self.parts(it)), build.with(opcode::MUL, lane, 4)),
                    4,
                )
            };
            build.copy(call, &operands.iter().map(argument).collect::<Vec<_>>());
            Vec::new()
        }
    }

    /// The runtime updates a line once for all the lanes that fall in it. Their old values replace their operands.
    fn atomic(&self, operands: &[Value], mask: &[Value]) -> Parts {
        let (build, [addresses, values, expected]) =
            (&self.build, [0, 2, 3].map(|index| self.in_memory(&self.parts(operands[index]))));
        let arguments = [
            addresses,
            self.scalar(operands[1]),
            values,
            expected,
            self.mask_bits(mask),
            self.scalar(operands[4]),
        ];
        build.call_named("__cl_atomic_lanes", build.program.void(), &arguments);
        build.split(build.load(build.program.int(32).vector(self.chunk.lanes), values, 16), self.part_count())
    }
}
