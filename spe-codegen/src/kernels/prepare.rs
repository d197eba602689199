//! Brings clang's output into the form that the passes expect: checked, inlined and simplified.

use std::ffi::CStr;

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::Access;
use super::state::{ATOMIC, BARRIER, Body, COPY, GUARD, LANEWISE, MAX_WINDOWS, PRIVATE, Query, space};
use super::{printf, refuse};
use crate::Error;
use crate::llvm::{Builder, Place, Program, Value, opcode, predicate};

/// None of these passes makes anything of a function's attributes, which would hide that ids change between calls.
/// Nor does any rewrite a loop's test, from which staging finds its bounds.
pub(super) const SIMPLIFY: &CStr = c"sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-rotate,licm),loop(loop-unroll-full),sroa,sccp,gvn,dse,instcombine<no-verify-fixpoint>,adce,\
    simplifycfg<hoist-common-insts;sink-common-insts>,instcombine<no-verify-fixpoint>";

/// After staging, which has told LLVM that windows do not overlap.
pub(super) const SIMPLIFY_STAGED: &CStr =
    c"early-cse<memssa>,instcombine<no-verify-fixpoint>,gvn,loop-mssa(licm),\
    instcombine<no-verify-fixpoint>,dse,adce,simplifycfg";

/// The form of loops that `Cfg` accepts, with a phi for each value that leaves one.
pub(super) const NORMALISE: &CStr =
    c"lower-switch,fix-irreducible,loop-simplify,unify-loop-exits,loop-simplify,lcssa";

/// The most bytes that are copied or filled without a loop.
const MAX_UNROLLED: i64 = 256;

fn calls(function: Value) -> impl Iterator<Item = (Value, Value)> {
    function.instructions().into_iter().filter_map(|call| Some((call, call.callee()?)))
}

/// The functions that `function` is or leads to. Fails on a call that recurses.
pub(super) fn reachable(function: Value) -> Result<Vec<Value>, Error> {
    let (mut found, mut path) = (vec![function], vec![(function, calls(function))]);
    while let Some((_, rest)) = path.last_mut() {
        match rest.next() {
            Some((call, callee)) if path.iter().any(|it| it.0 == callee) => {
                return Err(refuse(
                    call,
                    format!("OpenCL C has no recursion, and this calls `{}` again", callee.name()),
                ));
            }
            Some((_, callee)) if !found.contains(&callee) => {
                found.push(callee);
                path.push((callee, calls(callee)));
            }
            Some(_) => {}
            None => drop(path.pop()),
        }
    }
    Ok(found)
}

/// Whether no `.cl` file defines a function and it is no built-in, so that it must come from C or assembly.
pub(super) fn is_foreign(function: Value) -> bool {
    !function.is_defined()
        && !["llvm.", "__cl_", "__spu_", "_Z"].iter().any(|it| function.name().starts_with(it))
}

/// Checks all functions, and decides which to inline. `inline_all` is for kernels that are to be vectorised.
pub(super) fn prepare_functions(program: &Program, inline_all: bool) -> Result<(), Error> {
    if let Some(printf) = program.function_named("printf") {
        printf.rename("opencl.printf");
        for call in printf.users() {
            printf::rewrite(program, call).map_err(|cause| refuse(call, cause.0))?;
        }
    }
    for function in program.functions() {
        for (call, callee) in calls(function) {
            if is_foreign(callee) && call.operands().iter().any(|it| it.of().space() == Some(space::GLOBAL)) {
                let help = "help: define it in OpenCL C, or copy the data to `__local` or private memory";
                return Err(refuse(
                    call,
                    format!(
                        "no `.cl` file defines `{}`, so it cannot use a `__global` pointer\n  {help}",
                        callee.name()
                    ),
                ));
            }
            call.remove_attribute(Place::Whole, "noinline");
        }
        // Other work-items use the same memory while one waits at a barrier.
        (0..function.parameters().len())
            .for_each(|index| function.remove_attribute(Place::Parameter(index), "noalias"));
        function.use_c_convention();
        if function.name().contains(LANEWISE) {
            function.remove_attribute(Place::Whole, "alwaysinline");
        } else if inline_all || reachable(function)?.iter().any(|it| it.name() == BARRIER) {
            function.always_inline();
        }
    }
    // LLVM must not merge two such calls, since each needs its own source line and constant arguments.
    [BARRIER, ATOMIC, COPY]
        .into_iter()
        .filter_map(|name| program.function_named(name))
        .for_each(|it| it.add_attribute(Place::Whole, "nomerge", 0));
    Ok(())
}

/// The functions whose instructions use a value, directly or in a constant.
fn functions_using(value: Value) -> Vec<Value> {
    value
        .users()
        .into_iter()
        .flat_map(|it| if it.is_instruction() { vec![it.block().function()] } else { functions_using(it) })
        .collect()
}

/// Puts the `__local` variables after the image, where those of kernels that never run together share their room.
/// Gives the bytes that each kernel needs.
pub(super) fn place_local_variables(program: &Program, kernels: &[Value]) -> Result<Vec<u32>, Error> {
    let reached = kernels.iter().map(|&it| reachable(it)).collect::<Result<Vec<_>, _>>()?;
    let mut sizes = vec![0u32; kernels.len()];
    for variable in
        program.globals().into_iter().filter(|it| it.is_variable() && it.of().space() == Some(space::LOCAL))
    {
        let functions = functions_using(variable);
        let owners: Vec<_> =
            (0..kernels.len()).filter(|&it| reached[it].iter().any(|it| functions.contains(it))).collect();
        let start = owners.iter().map(|&it| sizes[it]).max().unwrap_or(0);
        let end = start
            .saturating_add(program.object_size(variable).unwrap_or(0).min(1 << 30).next_multiple_of(16));
        owners.into_iter().for_each(|owner| sizes[owner] = end);
        variable.replace_uses(program.constant_address(
            program.external("_end"),
            GUARD.saturating_add(start),
            space::LOCAL,
        ));
    }
    Ok(sizes)
}

/// A new [`Body`] that calls the kernel, and will have it inlined.
pub(super) fn wrap(program: &Program, kernel: Value) -> Body {
    let (parameters, pointer) = (kernel.parameters(), program.pointer(space::PRIVATE));
    let types =
        parameters.iter().map(|it| it.of()).chain([pointer; 2 * MAX_WINDOWS + 1]).chain([program.int(32)]);
    let function = program.add_function("body", program.int(32), &types.collect::<Vec<_>>());
    function.share_source_with(kernel);
    let (body, build) =
        (Body { function, argument_count: parameters.len() }, Builder::defining(program, function));
    let mut arguments = body.arguments();
    for (index, (argument, parameter)) in arguments.iter_mut().zip(parameters).enumerate() {
        argument.rename(&parameter.name());
        if let Some(size) = program.copied_size(kernel, index).filter(|_| !is_only_read(parameter)) {
            let copy = build.variable(program.int(8).array(size.next_multiple_of(16)));
            build.call_named(
                "llvm.memcpy.p0.p0.i32",
                program.void(),
                &[copy, *argument, build.word(size.into()), program.int(1).zero()],
            );
            *argument = copy;
        }
    }
    build.call(kernel.always_inline(), &arguments);
    build.leave(Some(build.word(0)));
    body
}

fn is_only_read(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| match user.opcode() {
        opcode::LOAD => true,
        opcode::GET_ELEMENT_PTR => is_only_read(user),
        _ => user.callee_name().starts_with("llvm.memcpy") && user.operand(0) != pointer,
    })
}

/// Drops what only informs LLVM, asks each query once, and spells out the copies that the passes must see.
pub(super) fn tidy(program: &Program, function: Value, is_vectorised: bool) {
    let mut queries = FxHashMap::default();
    for instruction in function.instructions() {
        let name = instruction.callee_name();
        let is_global = instruction.operands().iter().any(|it| it.of().space() == Some(space::GLOBAL));
        if ["llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias"]
            .iter()
            .any(|it| name.starts_with(it))
        {
            instruction.erase();
        } else if name.starts_with("llvm.mem") && (is_vectorised || is_global) {
            expand_copy(program, instruction);
        } else if instruction.opcode() == opcode::ALLOCA {
            instruction.rename(PRIVATE);
        } else if let Some(query) = Query::of(instruction) {
            let first = || query.ask(&Builder::before(program, function.entry().start()));
            let shared = *queries.entry(query).or_insert_with(first);
            instruction.replace(shared);
        }
    }
}

/// `memcpy`, `memmove` or `memset` as loads and stores.
fn expand_copy(program: &Program, call: Value) {
    let (name, [to, from, size]) = (call.callee_name(), [0, 1, 2].map(|index| call.operand(index)));
    let is_fill = name.starts_with("llvm.memset");
    let alignment = |index| call.attribute_value(Place::Parameter(index), "align").unwrap_or(1) as u32;
    let alignment = alignment(0).min(if is_fill { 16 } else { alignment(1) }).min(16);
    let unit = size.number().map_or(1, |size| 1 << (size as u32 | alignment).trailing_zeros());
    let unit = if unit == 8 || size.number().is_none_or(|it| it > MAX_UNROLLED) { unit.min(4) } else { unit };
    let of = if unit == 16 { program.int(32).vector(4) } else { program.int(8 * unit) };
    let read = |build: &Builder<'_>, offset| match is_fill {
        true => build.reinterpret(build.pick(from, (0..unit).map(|_| 0)), of),
        false => build.load(of, build.offset(from, offset), unit),
    };
    if let Some(size) = size.number().filter(|&it| it <= MAX_UNROLLED) {
        let build = Builder::before(program, call);
        let pieces: Vec<_> =
            (0..size).step_by(unit as usize).map(|it| (it, read(&build, build.word(it)))).collect();
        pieces
            .into_iter()
            .for_each(|(offset, piece)| _ = build.store(piece, build.advance(to, offset), unit));
    } else {
        let (after, build) = (call.block(), Builder::splitting(program, call));
        let (size, start) = (build.resize(opcode::ZEXT, size, 32), build.new_block());
        let goes_down = match name.starts_with("llvm.memmove") {
            true => build.compare(predicate::UGT, build.as_number(to), build.as_number(from)),
            false => program.int(1).zero(),
        };
        build.branch(build.any(size), start, after);
        build.enter(start);
        build.repeat([build.word(0)], |[done]| {
            let next = build.with(opcode::ADD, done, unit.into());
            let offset = build.select(goes_down, build.subtract(size, next), done);
            build.store(read(&build, offset), build.offset(to, offset), unit);
            ([next], build.compare(predicate::ULT, next, size))
        });
        build.jump(after);
    }
    call.erase();
}

/// Whether the kernel's vectors should become scalars, so that each element gets lanes of its own. That makes
/// swizzles free, but takes a transposition at each load and store.
pub(super) fn prefers_scalars(function: Value) -> bool {
    let instructions = function.instructions();
    let is_swizzle = |it: &&Value| match it.opcode() {
        opcode::EXTRACT_ELEMENT => true,
        opcode::INSERT_ELEMENT => it.operand(2).number() != Some(0) || it.operand(0).is_instruction(),
        opcode::SHUFFLE_VECTOR => it.shuffle_mask().into_iter().collect::<FxHashSet<_>>().len() > 1,
        _ => false,
    };
    let moved: u32 = instructions
        .iter()
        .filter_map(|&it| Access::of(it))
        .filter(|it| it.of.is_vector())
        .map(|it| it.of.count())
        .sum();
    2 * instructions.iter().filter(is_swizzle).count() as u32 > moved
}
