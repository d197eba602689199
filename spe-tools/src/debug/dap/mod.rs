//! The debugger behind the Debug Adapter Protocol, for editors.
//!
//! A [`DapServer`] takes requests until one names a program. From then on a `Session` answers them, through
//! a [`Console`], so that the editor's panes and the commands typed in it share one history and selection.

mod breakpoints;
mod capture;
mod evaluate;
mod inbox;
mod memory;
mod running;
mod stack;
mod variables;
mod watches;
mod wire;

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value as Json, json};

use self::capture::Capture;
use self::inbox::{Inbox, Mail};
use self::wire::{Client, Fields};
use super::Debugger;
use super::connection::unless_client_left;
use super::console::Console;

/// How long a request may wait while the program runs.
const POLL: Duration = Duration::from_millis(10);

/// Why a request failed, for the user to read.
#[derive(Debug)]
struct Failure(String);

type Result<T = Json> = std::result::Result<T, Failure>;

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure(error.to_string())
    }
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure(message.into()))
}

/// What an editor asks to have run.
pub struct DapLaunch {
    /// The SPU program.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// Options of `spe run`.
    pub options: Vec<String>,
    /// The folder to run in.
    pub folder: Option<PathBuf>,
}

type Launcher<'a> = Box<dyn FnMut(&DapLaunch) -> std::result::Result<Debugger, String> + 'a>;

/// Serves one editor.
pub struct DapServer<'a> {
    launcher: Option<Launcher<'a>>,
    /// The debugger of a host's SPEs, until the editor attaches to it.
    hosted: Option<Debugger>,
    captures_output: bool,
    /// The number that the editor gives the first line of a file, and the first column.
    origin: [u32; 2],
    session: Option<Session>,
}

/// A program, and what the editor has been told of it.
struct Session {
    client: Client,
    console: Console,
    /// It is dropped after the console, so that the program's last words do not reach the protocol's stream.
    capture: Option<Capture>,
    first_line: u32,
    first_column: u32,
    run: running::Run,
    breakpoints: breakpoints::Breakpoints,
    watchable: Vec<watches::Watchable>,
    handles: stack::Handles,
    /// Events that must follow the response to the request in hand.
    news: Vec<(&'static str, Json)>,
}

impl<'a> DapServer<'a> {
    /// One that starts the program that the editor names. `launcher` says why it cannot, if so.
    pub fn launching(launcher: impl FnMut(&DapLaunch) -> std::result::Result<Debugger, String> + 'a) -> Self {
        DapServer { launcher: Some(Box::new(launcher)), ..DapServer::new() }
    }

    /// One inside a host program, to which the editor attaches.
    pub(crate) fn hosted(debugger: Debugger) -> Self {
        DapServer { hosted: Some(debugger), ..DapServer::new() }
    }

    fn new() -> Self {
        DapServer { launcher: None, hosted: None, captures_output: false, origin: [1, 1], session: None }
    }

    /// Has all that this process writes to its standard streams sent to the editor, while a program is loaded.
    pub fn capturing_output(self) -> Self {
        DapServer { captures_output: true, ..self }
    }

    /// Answers requests until the editor leaves. Then a program that it started is killed, and a host runs on.
    pub fn serve(
        self,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> io::Result<()> {
        unless_client_left(self.answer_all(&Inbox::new(input)?, &Client::new(output)))
    }

    fn answer_all(mut self, inbox: &Inbox, client: &Client) -> io::Result<()> {
        loop {
            let is_running = self.session.as_mut().is_some_and(|session| session.follow(POLL));
            client.check()?;
            let request = match inbox.take(if is_running { Duration::ZERO } else { Duration::MAX })? {
                Mail::Request(request) if request["type"] == "request" => request,
                Mail::End => return Ok(()),
                _ => continue,
            };
            let (command, arguments) =
                (request["command"].as_str().unwrap_or_default(), &request["arguments"]);
            let outcome = match (command, &mut self.session) {
                ("initialize", _) => Ok(self.initialize(arguments)),
                ("launch" | "attach", None) => self.begin(command, arguments, client, inbox),
                ("disconnect", None) => Ok(Json::Null),
                ("threads", None) => Ok(json!({"threads": []})),
                (_, None) => refuse("No program has been launched."),
                (_, Some(session)) => session.answer(command, arguments),
            };
            client.respond(&request, outcome);
            self.session.iter_mut().for_each(Session::send_news);
            if command == "disconnect" {
                return client.check();
            }
        }
    }

    fn initialize(&mut self, arguments: &Json) -> Json {
        self.origin = ["linesStartAt1", "columnsStartAt1"].map(|name| (arguments[name] != false).into());
        let mut capabilities = json!({
            "exceptionBreakpointFilters": [{"filter": "findings", "label": "Checker findings", "default": true}],
            "completionTriggerCharacters": [".", ">", "$"],
            "supportTerminateDebuggee": true,
        });
        for ability in ABILITIES.split_whitespace() {
            capabilities[format!("supports{ability}")] = true.into();
        }
        capabilities
    }

    fn begin(&mut self, command: &str, arguments: &Json, client: &Client, inbox: &Inbox) -> Result {
        let run = running::Run::new(arguments);
        let console = match (command, &mut self.launcher) {
            ("launch", Some(launcher)) => {
                let request = DapLaunch {
                    program: arguments.text("program")?.into(),
                    arguments: arguments.words("args")?,
                    options: arguments.words("options")?,
                    folder: arguments["cwd"].as_str().filter(|folder| !folder.is_empty()).map(PathBuf::from),
                };
                let mut console = Console::new(launcher(&request).map_err(Failure)?);
                console.set_program_path(&request.program);
                console
            }
            ("launch", None) => return refuse("A host program starts these SPEs, so the request must be \"attach\"."),
            _ => Console::new(self.hosted.take().ok_or(Failure(
                "To attach, run the host program with SPE_SIM=\"--dap PORT\", and connect the editor to that port.".into(),
            ))?),
        };
        inbox.set_interrupter(console.interrupter());
        let session = self.session.insert(Session {
            client: client.clone(),
            capture: self.captures_output.then(|| Capture::begin(client)).transpose()?,
            console,
            first_line: self.origin[0],
            first_column: self.origin[1],
            run,
            breakpoints: Default::default(),
            watchable: Vec::new(),
            handles: Default::default(),
            news: vec![("initialized", Json::Null)],
        });
        for line in arguments["commands"].as_array().into_iter().flatten().filter_map(Json::as_str) {
            let text =
                session.run_command(line).unwrap_or_else(|Failure(message)| format!("{line}: {message}\n"));
            session.say(&text);
        }
        Ok(Json::Null)
    }
}

/// The protocol's name for each is `supports` and then this.
const ABILITIES: &str = "ConfigurationDoneRequest FunctionBreakpoints ConditionalBreakpoints HitConditionalBreakpoints
    LogPoints InstructionBreakpoints DataBreakpoints DataBreakpointBytes EvaluateForHovers ClipboardContext
    SetVariable SetExpression CompletionsRequest ValueFormattingOptions StepBack SteppingGranularity
    RestartRequest TerminateRequest ExceptionInfoRequest DisassembleRequest ReadMemoryRequest WriteMemoryRequest";

impl Session {
    fn answer(&mut self, command: &str, arguments: &Json) -> Result {
        match command {
            "configurationDone" => self.configuration_done(),
            "restart" => self.start(),
            "terminate" => Ok(self.terminate()),
            "disconnect" => Ok(self.disconnect(arguments)),
            "continue" | "next" | "stepIn" | "stepOut" | "stepBack" | "reverseContinue" => {
                self.travel(command, arguments)
            }
            "pause" => Ok(self.pause()),
            "exceptionInfo" => self.exception_info(),
            "setBreakpoints" => self.set_line_breakpoints(arguments),
            "setFunctionBreakpoints" => self.set_function_breakpoints(arguments),
            "setInstructionBreakpoints" => self.set_instruction_breakpoints(arguments),
            "setExceptionBreakpoints" => self.set_exception_breakpoints(arguments),
            "dataBreakpointInfo" => Ok(self.data_breakpoint_info(arguments)),
            "setDataBreakpoints" => self.set_data_breakpoints(arguments),
            "threads" => Ok(self.threads()),
            "stackTrace" => self.stack_trace(arguments),
            "scopes" => self.scopes(arguments),
            "variables" => self.variables(arguments),
            "setVariable" => self.set_variable(arguments),
            "setExpression" => self.set_expression(arguments),
            "evaluate" => self.evaluate(arguments),
            "completions" => self.completions(arguments),
            "readMemory" => self.read_memory(arguments),
            "writeMemory" => self.write_memory(arguments),
            "disassemble" => self.disassemble(arguments),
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
            self.news.push(("output", json!({"category": "console", "output": text})));
        }
    }

    fn send_news(&mut self) {
        if !self.news.is_empty() {
            self.capture.iter().for_each(Capture::flush);
        }
        self.news.drain(..).for_each(|(event, body)| self.client.event(event, body));
    }
}
