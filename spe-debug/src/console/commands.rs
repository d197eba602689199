//! Every command, with its help.

use super::breakpoints::{Disposition, Enablement};
use super::displays::DisplayChange;
use super::info_breakpoints::PointFilter;
use super::memory::Saving;
use super::registers::Lanes;
use super::running::StepKind;
use super::stack::VariableKind;
use super::symbols::NameKind;
use super::table::Action::{Block, Continues, Once, Prefix, Repeats, Topic};
use super::table::Command;
use super::values::{PrintKind, TypeDetail};
use super::{Console, Error};
use crate::engine::Direction::{Backward, Forward};
use crate::engine::WatchKind;

macro_rules! commands {
    ($($usage:literal => $action:expr, $($help:literal)+;)*) => {
        &[$(Command { usage: $usage, action: $action, help: concat!($($help, "\n"),+).trim_ascii_end() }),*]
    };
}

pub(super) const COMMANDS: &[Command] = commands! {
    "running" => Topic, "Starting, stepping and ending the program."
        "All SPEs stop when one does, and Ctrl-C stops them. While one steps, the others wait until it needs them."
        "\"set scheduler-locking off\" lets them run, and \"on\" holds them during \"continue\" too.";
    "run|r [ARGUMENTS]" => Once(Console::run), "Start the program from its beginning."
        "Arguments are quoted as in a shell, and kept for later runs.";
    "start [ARGUMENTS]" => Once(Console::start), "Start the program, and stop in main.";
    "starti [ARGUMENTS]" => Once(Console::starti), "Start the program, and stop at its first instruction.";
    "continue|c|fg [N]" => Repeats(|c, n, out| c.continue_command(n, c.settings.direction, out)), "Let the program run on."
        "With N, the breakpoint that stopped it is passed N - 1 times.";
    "step|s [N]" => Repeats(|c, n, out| c.step(n, StepKind::Step, c.settings.direction, out)),
        "Run to the next line, entering functions that have line numbers.";
    "next|n [N]" => Repeats(|c, n, out| c.step(n, StepKind::Next, c.settings.direction, out)),
        "Run to the next line, passing over calls.";
    "stepi|si [N]" => Repeats(|c, n, out| c.step(n, StepKind::Stepi, c.settings.direction, out)), "Run one instruction.";
    "nexti|ni [N]" => Repeats(|c, n, out| c.step(n, StepKind::Nexti, c.settings.direction, out)),
        "Run one instruction, or the whole of a call.";
    "finish|fin" => Repeats(|c, rest, out| c.finish(rest, c.settings.direction, out)),
        "Run until the selected frame returns, and print its value.";
    "until|u [LOCATION]" => Repeats(Console::until), "Run to a later line, or to LOCATION, in this frame."
        "At the end of a loop, this runs the remaining rounds. It also stops if the frame returns.";
    "advance LOCATION" => Repeats(Console::advance),
        "Run to LOCATION in any frame, or until this frame returns.";
    "jump|j LOCATION" => Once(Console::jump), "Go on from LOCATION, with the registers as they are.";
    "return [EXPRESSION]" => Once(Console::return_command), "Leave the selected frame at once, with this result.";
    "kill|k" => Once(Console::kill), "End the program.";
    "detach" => Once(Console::detach), "Leave the debugger, and let a host program run on.";
    "thread|t [N | apply all|NUMBERS COMMAND]" => Once(Console::thread_command),
        "Select an SPE, or run a command on several."
        "Before COMMAND, -q drops the headings, -c goes on after an error and -s also hides it.";

    "reverse" => Topic, "Going back in time."
        "The selected SPE goes back alone; main storage and other SPEs stay in the present."
        "Going forward replays its history, and stops again at the present.";
    "reverse-continue|rc" => Repeats(|c, n, out| c.continue_command(n, Backward, out)),
        "Go back to the last breakpoint or watchpoint.";
    "reverse-step|rs [N]" => Repeats(|c, n, out| c.step(n, StepKind::Step, Backward, out)),
        "Go back one line, entering functions.";
    "reverse-next|rn [N]" => Repeats(|c, n, out| c.step(n, StepKind::Next, Backward, out)),
        "Go back one line, passing over calls.";
    "reverse-stepi|rsi [N]" => Repeats(|c, n, out| c.step(n, StepKind::Stepi, Backward, out)),
        "Go back one instruction.";
    "reverse-nexti|rni [N]" => Repeats(|c, n, out| c.step(n, StepKind::Nexti, Backward, out)),
        "Go back one instruction, or the whole of a call.";
    "reverse-finish" => Repeats(|c, rest, out| c.finish(rest, Backward, out)),
        "Go back to the call of the selected frame.";
    "record|rec [full | stop]" => Once(Console::record_command),
        "Keep history, as is the default, or stop keeping it.";

    "breakpoints" => Topic, "Making the program stop."
        "A LOCATION is FUNCTION, LINE, FILE:LINE, FILE:FUNCTION, +LINES, -LINES or *ADDRESS."
        "NUMBERS is a list such as \"1 3-5\", and an empty one means all.";
    "break|b|br|bre|brea [LOCATION] [thread N] [if CONDITION]" =>
        Once(|c, text, out| c.add_breakpoint(text, Disposition::Keep, out)),
        "Stop at a function, line or address."
        "A LOCATION is FUNCTION, LINE, FILE:LINE, FILE:FUNCTION, +LINES, -LINES or *ADDRESS."
        "Without one, it is the next instruction of the selected frame.";
    "tbreak|thbreak [LOCATION] [thread N] [if CONDITION]" =>
        Once(|c, text, out| c.add_breakpoint(text, Disposition::Delete, out)),
        "Set a breakpoint that is deleted when it is hit.";
    "hbreak [LOCATION] [thread N] [if CONDITION]" => Once(|c, text, out| c.add_breakpoint(text, Disposition::Keep, out)),
        "The same as break, which never changes local store either.";
    "dprintf LOCATION,\"FORMAT\",EXPRESSIONS" => Once(Console::dprintf), "Print at a location, and go on.";
    "watch [-location | -ea] EXPRESSION [thread N] [if CONDITION]" =>
        Once(|c, text, out| c.add_watchpoint(text, WatchKind::Write, out)),
        "Stop when a store, a transfer or the host changes a value."
        "A watchpoint on a local variable ends with its frame. -location watches the address instead."
        "-ea takes an address in main storage, and stops at each transfer that writes the byte there.";
    "rwatch [-location] EXPRESSION [thread N] [if CONDITION]" =>
        Once(|c, text, out| c.add_watchpoint(text, WatchKind::Read, out)),
        "Stop when a load or a transfer reads a value."
        "The SPU loads whole quadwords, so the use of a neighbour counts too.";
    "awatch [-location] EXPRESSION [thread N] [if CONDITION]" =>
        Once(|c, text, out| c.add_watchpoint(text, WatchKind::Access, out)),
        "Stop when a value is read or written.";
    "condition N [CONDITION]" => Once(Console::condition),
        "Have breakpoint N stop only if CONDITION holds, or always.";
    "ignore N COUNT" => Once(Console::ignore), "Pass breakpoint N the next COUNT times.";
    "commands [NUMBERS]" => Block(Console::set_commands),
        "Give the latest breakpoint, or these, commands to run when hit."
        "They follow, up to \"end\". A first line \"silent\" hides the stop. One that resumes ends the list.";
    "delete|d|del [display] [NUMBERS]" => Once(Console::delete), "Delete breakpoints or displays.";
    "clear|cl [LOCATION]" => Once(Console::clear), "Delete the breakpoints at a location, or at this line.";
    "enable|en [once | delete | display] [NUMBERS]" => Once(|c, list, _| c.set_enabled(list, Enablement::Enable)),
        "Switch breakpoints or displays on."
        "With \"once\" the next hit disables a breakpoint, and with \"delete\" it deletes it.";
    "disable|dis|disa [display] [NUMBERS]" => Once(|c, list, _| c.set_enabled(list, Enablement::Disable)),
        "Switch breakpoints or displays off.";

    "stack" => Topic, "Looking at calls."
        "Frame 0 is the innermost. Expressions use the variables and registers of the selected frame.";
    "backtrace|bt|where [full] [N]" => Repeats(Console::backtrace),
        "List the frames: the innermost N, or the outermost if N is negative."
        "With \"full\", their local variables follow.";
    "frame|f [N | function NAME]" => Repeats(Console::frame_command), "Select a frame and print it.";
    "select-frame N" => Once(Console::select_frame), "Select a frame in silence.";
    "up [N]" => Repeats(|c, n, out| c.move_through_frames(n, 1, out)), "Select the caller.";
    "down|dow [N]" => Repeats(|c, n, out| c.move_through_frames(n, -1, out)), "Select the callee.";

    "data" => Topic, "Looking at values, and changing them."
        "Expressions are C, with ARRAY@LENGTH, the history $, $$N and $N, and variables of your own, $NAME."
        "Registers are $r0 to $r127, $pc, $sp and $lr. Their lanes are as in $r3.v4_float.";
    "print|p|inspect [/FORMAT] EXPRESSION" => Repeats(|c, text, out| c.print(text, PrintKind::Print, out)),
        "Print a value, and add it to the history."
        "Formats: x hexadecimal, z padded hexadecimal, d signed, u unsigned, o octal, t binary,"
        "c character, f floating point, a address, s string.";
    "output [/FORMAT] EXPRESSION" => Repeats(|c, text, out| c.print(text, PrintKind::Output, out)),
        "Print a bare value, with no end of line.";
    "call EXPRESSION" => Once(|c, text, out| c.print(text, PrintKind::Call, out)),
        "Print a value unless it is void, as after calling one of the program's functions.";
    "printf \"FORMAT\", EXPRESSIONS" => Repeats(Console::printf), "Print as C does.";
    "x [/COUNT FORMAT SIZE] [ADDRESS]" => Continues(Console::examine_command), "Print memory, as in x/4fw."
        "Formats are those of print, and i for instructions. Sizes: b 1 byte, h 2, w 4, g 8, q 16."
        "A negative count goes backward. Whatever is left out is as it was last time.";
    "find [/SIZE COUNT] START, END | +LENGTH, VALUES" => Once(Console::find), "Search memory for values that follow one another."
        "Each has the size of its type, or else b, h, w or g. A string includes its zero.";
    "dump memory FILE START END | value FILE EXPRESSION" => Once(|c, text, _| c.dump(text, Saving::Dump)),
        "Write memory or a value to a file, as plain bytes.";
    "append memory FILE START END | value FILE EXPRESSION" => Once(|c, text, _| c.dump(text, Saving::Append)),
        "The same, at the end of the file.";
    "restore FILE binary ADDRESS [START [END]]" => Once(Console::restore), "Copy a file to memory, or its bytes from START to END."
        "ADDRESS is where the first byte of the file belongs.";
    "display [/FORMAT] EXPRESSION" => Once(Console::display), "Print a value at every stop."
        "With a size, or the format i or s, it is shown as by x.";
    "undisplay [NUMBERS]" => Once(|c, list, _| c.change_displays(list, DisplayChange::Delete)), "Stop displaying values.";
    "ptype EXPRESSION | TYPE" => Repeats(|c, text, out| c.print_type(text, TypeDetail::Definition, out)),
        "Print a type in full.";
    "whatis EXPRESSION | TYPE" => Repeats(|c, text, out| c.print_type(text, TypeDetail::Name, out)),
        "Print the name of a type.";
    "set variable ASSIGNMENT | SETTING VALUE" => Once(Console::set),
        "Change a variable, a register or a setting."
        "\"set spu mailbox WORD\" sends the selected SPE a word, as do signal1 and signal2 for mailbox.";
    "info|i|inf SUBJECT" => Prefix(INFO), "Describe a part of the program or the debugger.";
    "overlay|ov|ovly COMMAND" => Prefix(OVERLAY), "Look at overlays.";

    "files" => Topic, "Looking at source and machine code.";
    "list|l [LOCATION | FIRST,LAST | -]" => Continues(Console::list),
        "Print lines around a location, after the last ones, or with \"-\" before them.";
    "search|forward-search|fo PATTERN" => Repeats(|c, text, out| c.search(text, Forward, out)),
        "Find the next line that matches a regular expression.";
    "reverse-search|rev PATTERN" => Repeats(|c, text, out| c.search(text, Backward, out)),
        "Find the previous one.";
    "disassemble [/s | /m] [/r] [ADDRESS | START,END | START,+LENGTH]" => Once(Console::disassemble),
        "Print the instructions of a function or a range."
        "/s adds source lines, /m also sorts by them, and /r adds the bytes.";
    "directory [FOLDERS]" => Once(Console::directory),
        "Look for source files here first; without a folder, no longer.";

    "support" => Topic, "Scripts, settings and help.";
    "source FILE" => Once(Console::source_command), "Run the commands in a file, up to the first that fails.";
    "echo TEXT" => Repeats(Console::echo), "Print text, with C's escapes and no end of line of its own.";
    "if CONDITION" => Block(Console::if_block), "Run the lines up to \"else\" or \"end\" if CONDITION holds.";
    "while CONDITION" => Block(Console::while_block),
        "Run the lines up to \"end\" for as long as CONDITION holds.";
    "else" => Once(Console::misplaced_keyword), "Begin the lines that \"if\" runs otherwise.";
    "end" => Once(Console::misplaced_keyword), "Close \"if\", \"while\", \"commands\" or \"define\".";
    "loop_break" => Once(|_, _, _| Err(Error::LoopBreak)), "Leave a \"while\".";
    "loop_continue" => Once(|_, _, _| Err(Error::LoopContinue)), "Begin the next round of a \"while\".";
    "define NAME" => Block(Console::define), "Make a command of the lines up to \"end\"."
        "In them, $arg0 and so on are its arguments, and $argc their number.";
    "show [SETTING | values | version]" => Once(Console::show), "Print a setting, or the last ten values.";
    "handle SIGNAL ACTIONS" => Once(|_, _, _| Ok(())),
        "Accepted for GDB's scripts. An SPE has no Unix signals.";
    "complete TEXT" => Once(Console::complete_command), "List what Tab would offer.";
    "help|h [TOPIC | COMMAND | all]" => Once(Console::help), "Explain a topic or a command.";
    "apropos WORD" => Once(Console::apropos), "List the commands whose help has this word.";
    "quit|q|exit [STATUS]" => Once(Console::quit), "Leave the debugger.";
};

const INFO: &[Command] = commands! {
    "address NAME" => Once(Console::info_address), "Where a function or variable is.";
    "all-registers [NAMES]" => Once(|c, names, out| c.info_registers(names, Lanes::All, out)),
        "Registers, in every lane format.";
    "args [PATTERN]" => Repeats(|c, text, out| c.info_variables_of_frame(VariableKind::Arguments, text, out)),
        "The arguments of the selected frame.";
    "breakpoints|b [NUMBERS]" => Once(|c, list, out| c.info_breakpoints(list, PointFilter::All, out)),
        "Breakpoints and watchpoints.";
    "display" => Once(Console::info_display), "The values that are printed at every stop.";
    "files|target" => Once(Console::info_files), "The program's entry point and sections.";
    "frame|f [N]" => Once(Console::info_frame), "A frame's addresses and saved registers.";
    "functions [PATTERN]" => Once(|c, text, out| c.info_names(text, NameKind::Functions, out)),
        "The functions, or those that match.";
    "line [LOCATION]" => Once(Console::info_line), "The addresses of a line.";
    "locals [PATTERN]" => Repeats(|c, text, out| c.info_variables_of_frame(VariableKind::Locals, text, out)),
        "The local variables of the selected frame.";
    "program" => Once(Console::info_program), "Whether the program is under way, and where it stopped.";
    "record" => Once(Console::info_record), "Whether history is kept, and where in it the selected SPE is.";
    "registers|r [NAMES]" => Repeats(|c, names, out| c.info_registers(names, Lanes::Words, out)),
        "All registers as words, or the named ones in every lane format."
        "A name may choose the lanes: r3.v4_float.";
    "source" => Once(Console::info_source), "The current source file.";
    "sources [PATTERN]" => Once(Console::info_sources), "All source files.";
    "spu PART" => Prefix(INFO_SPU), "The channels of the selected SPE.";
    "stack|s [full] [N]" => Once(Console::backtrace), "The same as backtrace.";
    "symbol ADDRESS" => Once(Console::info_symbol), "What lies at an address.";
    "threads [NUMBERS]" => Repeats(Console::info_threads), "The SPEs: where each is, and what it waits for.";
    "variables [PATTERN]" => Once(|c, text, out| c.info_names(text, NameKind::Variables, out)),
        "The static variables, or those that match.";
    "vector [NAMES]" => Once(|c, names, out| c.info_registers(names, Lanes::All, out)),
        "The same as info all-registers.";
    "watchpoints [NUMBERS]" => Once(|c, list, out| c.info_breakpoints(list, PointFilter::Watchpoints, out)), "Watchpoints alone.";
};

const INFO_SPU: &[Command] = commands! {
    "dma" => Repeats(Console::info_spu_dma),
        "Tag status, and unfinished transfers with the lines that issued them.";
    "event" => Repeats(Console::info_spu_event), "Pending and enabled events.";
    "mailbox" => Repeats(Console::info_spu_mailbox), "The words in the three mailboxes.";
    "proxydma" => Repeats(Console::info_spu_proxydma), "Tag status of the host's transfers.";
    "signal" => Repeats(Console::info_spu_signal), "The two signal registers.";
};

const OVERLAY: &[Command] = commands! {
    "auto" => Once(|_, _, _| Ok(())), "Follow overlays as they are loaded, which is always done.";
    "list|list-overlays" => Repeats(Console::overlay_list),
        "The overlays in local store, with their offsets in the file.";
};
