//! Turns what is left of OpenCL in a function into plain code: queries, `__global` accesses and maths functions.

use rustc_hash::FxHashMap;

use super::analysis::{Access, root_of};
use super::is_division;
use super::state::{ATOMIC, Body, COPY, LANEWISE, MAP, Query, space};
use crate::llvm::{Builder, Program, Type, Value, opcode, predicate};

/// The most quadwords that one call of a maths function works on. More would gain little, and take as much more room.
const MAX_QUADWORDS: u32 = 4;

/// These must equal the operations of the same names in the runtime's `atomics.h`.
const ADD: i64 = 0;
const DEFERRED_ADD: i64 = 10;

/// The argument that `pointer` is computed from, for the runtime to check its bounds, or else -1 for any of them.
pub(super) fn buffer_number(build: &Builder<'_>, body: Option<Body>, pointer: Value) -> Value {
    let index = body.zip(root_of(pointer)).and_then(|(body, root)| body.argument_index(root));
    build.word(index.map_or(-1, |index| index as i64))
}

/// Gives each call of an atomic function or a copy the number of its buffer, as the last argument.
pub(super) fn pass_buffer_numbers(program: &Program, body: Body) {
    for call in body
        .function
        .instructions()
        .into_iter()
        .filter(|it| [ATOMIC, COPY].contains(&it.callee_name().as_str()))
    {
        call.set_operand(
            call.operands().len() - 1,
            buffer_number(&Builder::before(program, call), Some(body), call.operand(0)),
        );
    }
}

/// If a kernel's only atomics are additions whose results it ignores, the runtime may add them up in its cache first.
/// With any other, the kernel might wait for another SPE that waits for a sum. A fence empties the cache.
pub(super) fn defer_additions(program: &Program, body: Body) {
    let calls: Vec<_> =
        body.function.instructions().into_iter().filter(|it| it.callee_name() == ATOMIC).collect();
    if calls.iter().all(|call| call.operand(1).number() == Some(ADD) && call.users().is_empty()) {
        calls.into_iter().for_each(|call| call.set_operand(1, program.int(32).constant(DEFERRED_ADD)));
    }
}

/// Applies the runtime's vector function `name` to whole quadwords of arguments. A lane of its result is a `result`.
pub(super) fn call_vector_form(build: &Builder<'_>, name: &str, result: Type, arguments: &[Value]) -> Value {
    let (count, quadwords) = (arguments[0].of().count(), arguments[0].of().size() / 16);
    let in_pieces =
        |build: &Builder<'_>, arguments: &[Value], pieces: u32, call: &dyn Fn(&[Value]) -> Value| {
            let arguments: Vec<_> = arguments.iter().map(|&it| build.split(it, pieces)).collect();
            build.join(
                &(0..pieces as usize)
                    .map(|piece| call(&arguments.iter().map(|it| it[piece]).collect::<Vec<_>>()))
                    .collect::<Vec<_>>(),
            )
        };
    if quadwords > MAX_QUADWORDS {
        return in_pieces(build, arguments, quadwords / MAX_QUADWORDS, &|piece| {
            call_vector_form(build, name, result, piece)
        });
    }
    let function = build.declare(&format!("{name}_x{count}"), result.vector(count), arguments).pure();
    if !function.is_defined() {
        let build = Builder::defining(build.program, function);
        let one = |piece: &[Value]| {
            build.call_named(&format!("__cl_vector_{name}"), result.vector(count / quadwords), piece)
        };
        build.leave(Some(in_pieces(&build, &function.parameters(), quadwords, &one)));
        function.make_private();
    }
    build.call(function, arguments)
}

/// Loads each word of the state once, as the function begins. `assume` may clear bits that are known to be zero.
pub(super) fn lower_queries(
    program: &Program,
    function: Value,
    assume: &dyn Fn(&Builder<'_>, Query) -> Value,
) {
    let instructions = function.instructions();
    let queries: Vec<_> = instructions.iter().filter_map(|&it| Some((it, Query::of(it)?))).collect();
    let (build, mut loaded) = (Builder::before(program, instructions[0]), FxHashMap::default());
    build.locate(None);
    let values: Vec<_> = queries
        .iter()
        .map(|&(_, query)| *loaded.entry(query).or_insert_with(|| assume(&build, query)))
        .collect();
    queries.into_iter().zip(values).for_each(|((call, _), value)| call.replace(value));
}

/// Lowers a function's `__global` accesses and maths calls, and checks its divisors. `body` is `None` for a helper.
pub(super) fn lower(program: &Program, function: Value, body: Option<Body>) {
    for instruction in function.instructions() {
        let (build, name) = (Builder::before(program, instruction), instruction.callee_name());
        if let Some(access) = Access::of(instruction).filter(|it| it.is_in(space::GLOBAL)) {
            through_cache(&build, body, access);
        } else if let Some(name) = name.strip_prefix(MAP) {
            let fill = |it: Value| build.pick(it, (0..16 / it.of().size()).map(|_| 0));
            let arguments: Vec<_> = instruction.operands().into_iter().map(fill).collect();
            instruction
                .replace(build.extract(call_vector_form(&build, name, instruction.of(), &arguments), 0));
        } else if is_division(instruction) && instruction.operand(1).number().is_none_or(|it| it == 0) {
            let divisor = build.freeze(instruction.operand(1));
            let has_zero = build.any(build.compare(predicate::EQ, divisor, divisor.of().zero()));
            build.call_named(
                "__spu_hlgti.division",
                program.void(),
                &[build.resize(opcode::ZEXT, has_zero, 32), build.word(0)],
            );
        }
    }
}

/// Once the lanes have their own calls, the functions that they call may be inlined.
pub(super) fn finish(program: &Program) {
    for function in program.globals().into_iter().filter(|it| it.is_function()) {
        if function.name().contains(LANEWISE) {
            function.always_inline();
        } else if function.name().starts_with("__cl_") && !function.is_defined() {
            function.users().into_iter().filter(|it| it.callee() == Some(function)).for_each(Value::pin_call);
        }
    }
}

fn through_cache(build: &Builder<'_>, body: Option<Body>, access: Access) {
    let (program, size) = (build.program, build.program.stored_size(access.of));
    let (address, buffer) = (build.as_number(access.pointer), buffer_number(build, body, access.pointer));
    let (bytes, is_store) = (build.word(size.into()), build.word(access.stored.is_some().into()));
    if size <= access.instruction.alignment().min(16) {
        return access.set_pointer(build.call_named(
            "__cl_reach",
            program.pointer(space::PRIVATE),
            &[address, bytes, buffer, is_store],
        ));
    }
    // It may cross from one line to the next.
    let copy = build.variable(access.of);
    access.set_pointer(copy);
    access.instruction.aligned(16);
    let after = access.stored.map(|_| Builder::before(program, access.instruction.next()));
    let build = after.as_ref().unwrap_or(build);
    build.locate(Some(access.instruction));
    let first_lane = build.word(i32::MIN.into());
    transfer_row(build, access, [copy, address, bytes, first_lane, buffer]);
}

/// Has the cache move lanes that lie side by side. It takes their place in local store, their address, the size of
/// one, their mask and the buffer.
pub(super) fn transfer_row(build: &Builder<'_>, access: Access, arguments: [Value; 5]) {
    let name = if access.stored.is_some() { "__cl_store_row" } else { "__cl_load_row" };
    build.call_named(name, build.program.void(), &arguments);
}
