//! An operation as IR and as a function of the host, and the comparison of the two.

use std::fmt::Write;
use std::rc::Rc;

use fastrand::Rng;
use num_bigint::BigInt;

use crate::Run;
use crate::values::{Type, Value, byte_array, small};

/// Each lane of a result, unless LLVM leaves it undefined.
type Expected = Vec<Option<BigInt>>;
type Evaluate = dyn Fn(&[Value]) -> Expected;

#[derive(Clone)]
pub(crate) struct Operation {
    pub inputs: Vec<Type>,
    pub result: Type,
    /// Instructions that compute `%r` from `%a`, `%b` and `%c`.
    pub ir: String,
    pub evaluate: Rc<Evaluate>,
}

impl Operation {
    pub(crate) fn new(
        inputs: &[Type],
        result: Type,
        ir: String,
        evaluate: impl Fn(&[Value]) -> Value + 'static,
    ) -> Operation {
        let evaluate = move |values: &[Value]| {
            evaluate(values).into_iter().map(|lane| Some(result.wrap(lane))).collect()
        };
        Operation { inputs: inputs.into(), result, ir, evaluate: Rc::new(evaluate) }
    }

    /// One that treats each lane alike. A scalar input goes to every lane.
    pub(crate) fn by_lanes<R: Into<Option<BigInt>>>(
        inputs: &[Type],
        result: Type,
        ir: String,
        evaluate: impl Fn(&[BigInt]) -> R + 'static,
    ) -> Operation {
        let evaluate = move |values: &[Value]| {
            let lane = |lane: usize| {
                values.iter().map(|value| value[lane % value.len()].clone()).collect::<Vec<_>>()
            };
            (0..result.count as usize)
                .map(|index| evaluate(&lane(index)).into().map(|it| result.wrap(it)))
                .collect()
        };
        Operation { inputs: inputs.into(), result, ir, evaluate: Rc::new(evaluate) }
    }

    pub(crate) fn define(&self, name: &str, attributes: &str) -> String {
        let parameters: Vec<_> =
            self.inputs.iter().zip(["a", "b", "c"]).map(|(of, name)| format!("{of} %{name}")).collect();
        let Operation { result, ir, .. } = self;
        format!(
            "define internal {result} @{name}({}) {attributes} {{\n{ir}\nret {result} %r\n}}\n",
            parameters.join(", ")
        )
    }
}

const CASES: usize = 24;

/// The bytes that the operands and results of one program may take.
const DATA_LIMIT: usize = 24_000;

/// Runs each operation on random operands. The optimiser leaves it as it is written.
pub(crate) fn check(operations: &[Operation], seed: u64) {
    let (mut rng, mut size) = (Rng::with_seed(seed), 0);
    let fits = move |_: &Operation, next: &Operation| {
        size += CASES * next.inputs.iter().chain([&next.result]).map(|of| of.size()).sum::<usize>() + 500;
        size < DATA_LIMIT || std::mem::take(&mut size) == 0
    };
    operations.chunk_by(fits).for_each(|batch| check_batch(batch, &mut rng));
}

fn check_batch(operations: &[Operation], rng: &mut Rng) {
    let (mut ir, mut main, mut cases) = (String::new(), String::new(), Vec::new());
    for (index, operation) in operations.iter().enumerate() {
        let (mut data, mut body, mut arguments) = (Vec::new(), String::new(), Vec::new());
        cases.push(Vec::from_iter((0..CASES).map(|_| {
            let mut values: Vec<_> = operation.inputs.iter().map(|of| of.random(rng)).collect();
            if operation.inputs.get(1) == operation.inputs.first() && rng.u8(..8) == 0 {
                values[1] = values[0].clone();
            }
            data.extend(operation.inputs.iter().zip(&values).flat_map(|(of, value)| of.to_bytes(value)));
            values
        })));
        // The operands are packed, so that they are loaded and stored at every alignment.
        let (mut offset, result) = (0, operation.result);
        for (position, of) in operation.inputs.iter().enumerate() {
            let row = data.len() / CASES;
            writeln!(body, "%p{position} = getelementptr [{row} x i8], ptr @in{index}, i32 %i, i32 {offset}")
                .unwrap();
            writeln!(body, "%v{position} = load {of}, ptr %p{position}, align 1").unwrap();
            arguments.push(format!("{of} %v{position}"));
            offset += of.size();
        }
        ir += &operation.define(&format!("operation{index}"), "noinline optnone");
        let (data, size, arguments) = (byte_array(&data), result.size(), arguments.join(", "));
        ir += &format!(
            "@in{index} = constant {data}
            @out{index} = global [{CASES} x [{size} x i8]] zeroinitializer
            define void @test{index}() noinline optnone {{
            entry: br label %loop
            loop: %i = phi i32 [0, %entry], [%next, %loop]
                {body}
                %r = call {result} @operation{index}({arguments})
                %out = getelementptr [{size} x i8], ptr @out{index}, i32 %i
                store volatile {result} %r, ptr %out, align 1
                %next = add i32 %i, 1
                %again = icmp ult i32 %next, {CASES}
                br i1 %again, label %loop, label %end
            end: ret void
            }}\n"
        );
        writeln!(main, "call void @test{index}()").unwrap();
    }
    let run = Run::of(&format!("{ir} define i32 @main() {{\n{main} ret i32 0 }}"));
    assert_eq!(run.status(), 0);
    for (index, (operation, cases)) in operations.iter().zip(cases).enumerate() {
        let (result, ir) = (operation.result, &operation.ir);
        let output = run.variable(&format!("out{index}"), CASES * result.size());
        for (operands, bytes) in cases.iter().zip(output.chunks(result.size())) {
            let (actual, expected) = (result.read(bytes), (operation.evaluate)(operands));
            let is_nan = |lane| result.is_float && result.bits == 64 && f64::from_bits(small(lane)).is_nan();
            let mut lanes = actual
                .iter()
                .zip(&expected)
                .filter_map(|(actual, expected)| Some((actual, expected.as_ref()?)));
            let is_right =
                lanes.all(|(actual, expected)| actual == expected || is_nan(actual) && is_nan(expected));
            let hex =
                |value: &Value| value.iter().map(|lane| format!("{lane:x}")).collect::<Vec<_>>().join(" ");
            let (operands, expected) =
                (Vec::from_iter(operands.iter().map(hex)), expected.iter().flatten().cloned().collect());
            assert!(is_right, "{ir}\nof {operands:?}\ngave {}\n not {}", hex(&actual), hex(&expected));
        }
    }
}
