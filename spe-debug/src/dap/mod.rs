//! The debugger behind the Debug Adapter Protocol, for editors.
//!
//! A [`DapServer`] takes requests until one names a program. From then on a `Session` answers them, through
//! a [`Console`], so that the editor's panes and the commands typed in it share one history and selection.

mod breakpoints;
mod capture;
mod evaluate;
mod inbox;
mod memory;
mod protocol;
mod running;
mod server;
mod stack;
mod stops;
mod variables;
mod watches;
mod wire;

use self::breakpoints::{BreakTarget, Group};
use self::capture::Capture;
use self::protocol::events::{Category, Event};
use self::protocol::requests::Request;
use self::protocol::responses::Body;
use self::running::Step;
pub use self::server::{DapLaunch, DapServer};
use self::wire::Client;
use crate::console::Console;
use crate::engine::{Debugger, Direction};

/// Why a request failed, for the user to read.
#[derive(Debug)]
struct Failure(String);

type Result<T = Body> = std::result::Result<T, Failure>;

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure(error.to_string())
    }
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure(message.into()))
}

/// A program, and what the editor has been told of it.
struct Session {
    client: Client,
    console: Console,
    /// Dropped after `console`, which ends the program, so that its last output is still captured and cannot
    /// corrupt the protocol's stream.
    capture: Option<Capture>,
    /// The numbers that the editor gives the first line of a file and the first column: 0 or 1.
    first_line: u32,
    first_column: u32,
    run: stops::RunState,
    breakpoints: breakpoints::Breakpoints,
    watchable: Vec<watches::Watchable>,
    handles: stack::Handles,
    /// Events to send after the response to the current request.
    pending_events: Vec<Event>,
}

impl Session {
    fn answer(&mut self, request: &Request) -> Result {
        let command = request.command.as_str();
        match command {
            "configurationDone" => self.configuration_done(),
            "restart" => self.start(),
            "terminate" => Ok(self.terminate()),
            "disconnect" => Ok(self.disconnect(request.arguments().unwrap_or_default())),
            "continue" => self.resume(request.arguments()?, Step::Continue, Direction::Forward),
            "next" => self.resume(request.arguments()?, Step::Over, Direction::Forward),
            "stepIn" => self.resume(request.arguments()?, Step::In, Direction::Forward),
            "stepOut" => self.resume(request.arguments()?, Step::Out, Direction::Forward),
            "stepBack" => self.resume(request.arguments()?, Step::Over, Direction::Backward),
            "reverseContinue" => self.resume(request.arguments()?, Step::Continue, Direction::Backward),
            "pause" => Ok(self.pause()),
            "exceptionInfo" => self.exception_info(),
            "setBreakpoints" => self.set_line_breakpoints(request.arguments()?),
            "setFunctionBreakpoints" => {
                self.replace_points(Group::Functions, request.arguments()?, BreakTarget::Function)
            }
            "setInstructionBreakpoints" => {
                self.replace_points(Group::Instructions, request.arguments()?, BreakTarget::Instruction)
            }
            "setDataBreakpoints" => self.replace_points(Group::Data, request.arguments()?, BreakTarget::Data),
            "setExceptionBreakpoints" => Ok(self.set_exception_breakpoints(request.arguments()?)),
            "dataBreakpointInfo" => Ok(self.data_breakpoint_info(request.arguments()?)),
            "threads" => Ok(self.threads()),
            "stackTrace" => self.stack_trace(request.arguments()?),
            "scopes" => self.scopes(request.arguments()?),
            "variables" => self.variables(request.arguments()?),
            "setVariable" => self.set_variable(request.arguments()?),
            "setExpression" => self.set_expression(request.arguments()?),
            "evaluate" => self.evaluate(request.arguments()?),
            "completions" => self.completions(request.arguments()?),
            "readMemory" => self.read_memory(request.arguments()?),
            "writeMemory" => self.write_memory(request.arguments()?),
            "disassemble" => self.disassemble(request.arguments()?),
            "launch" | "attach" => refuse("A program is being debugged already."),
            "source" => {
                refuse("The source file was not found. Name its folder with the command \"directory\".")
            }
            _ => refuse(format!("The request \"{command}\" is not supported.")),
        }
    }

    fn debugger(&mut self) -> &mut Debugger {
        self.console.debugger()
    }

    /// Writes to the editor's debug console.
    fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.pending_events.push(Event::Output { category: Category::Console, output: text.into() });
        }
    }

    /// Writes an error to the editor's debug console, as if the program had printed it.
    fn say_error(&mut self, error: impl std::fmt::Display) {
        self.pending_events
            .push(Event::Output { category: Category::Stderr, output: format!("error: {error}\n") });
    }

    fn send_pending_events(&mut self) {
        if !self.pending_events.is_empty() {
            self.capture.iter().for_each(Capture::flush);
        }
        self.pending_events.drain(..).for_each(|event| self.client.event(event));
    }
}
