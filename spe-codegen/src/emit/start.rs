//! The code that a program starts with.

use spe_isa::{LS_SIZE, Op};

use crate::Error;
use crate::ir::Symbol;
use crate::llvm::{Hook, Program};
use crate::machine::registers::{ARGUMENTS, FRAME_HEADER, LINK, OFFSET, PRESERVED, SCRATCH, STACK};
use crate::machine::{Block, Function, Inst, Kind, Label, Value};

/// The ABI's first frame chains to an empty one in the last quadword.
const LAST_FRAME: u32 = LS_SIZE - 16;
pub(super) const FIRST_FRAME: u32 = LAST_FRAME - FRAME_HEADER;

/// `main` gets the three registers that the loader gave.
const MAIN_ARGUMENTS: usize = 3;

/// Makes the first frame, runs the constructors and `main`, and calls `exit`. It names its registers itself.
pub(crate) fn start_code(program: &mut Program) -> Result<(Symbol, Function), Error> {
    let main = program.symbol_named("main");
    if !program.symbols[main].is_defined || !program.symbols[main].is_function {
        return Err(Error::NoMain);
    }
    let set = |register, kind: Kind, arguments: &[Value]| Inst::new(kind, Some(register), arguments, None);
    let store =
        |register, address: u32| Inst::new(Kind::with(Op::Stqa, address as i32), None, &[register], None);
    let call = |symbol| set(LINK, Kind::linked(Op::Brsl, Label::Symbol(symbol), 0), &[]);
    let mut code = vec![
        set(LINK, Op::Il.into(), &[]),
        store(LINK, LAST_FRAME),
        store(LINK, FIRST_FRAME + 16),
        set(STACK, Kind::with(Op::Ila, LAST_FRAME as i32), &[]),
        store(STACK, FIRST_FRAME),
        set(STACK, Kind::with(Op::Ai, -(FRAME_HEADER as i32)), &[STACK]),
        set(SCRATCH, Kind::linked(Op::Ila, Label::FreeStack, 0), &[]),
        set(OFFSET, Kind::with(Op::Fsmbi, 0x0f00), &[]),
        set(STACK, Op::Selb.into(), &[STACK, SCRATCH, OFFSET]),
    ];
    if !program.hooked(Hook::Constructors).is_empty() {
        let kept = || ARGUMENTS.map(Value).zip(PRESERVED.map(Value)).take(MAIN_ARGUMENTS);
        code.extend(kept().map(|(argument, keeper)| Inst::copy(keeper, argument, None)));
        code.push(call(program.symbol_named(Hook::Constructors.function_name())));
        code.extend(kept().map(|(argument, keeper)| Inst::copy(argument, keeper, None)));
    }
    code.push(call(main));
    code.extend((!program.has_result(main)).then(|| set(Value(ARGUMENTS.start), Op::Il.into(), &[])));
    code.push(call(program.symbol_named("exit")));

    let mut function = Function::default();
    function.prefers_size = true;
    function.new_block(Block { code, ..Block::default() });
    Ok((program.symbol_named("_start"), function))
}
