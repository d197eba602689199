//! The loop that serves one editor, and the requests that come before there is a program.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::capture::Capture;
use super::inbox::{Inbox, Received};
use super::protocol::events::Event;
use super::protocol::requests::{Initialize, Launch, Request, Start};
use super::protocol::responses::{Body, Capabilities, ExceptionBreakpointsFilter};
use super::stops::{FINDINGS_FILTER, RunState};
use super::wire::Client;
use super::{Failure, Result, Session, refuse};
use crate::connection::ignore_disconnect;
use crate::console::Console;
use crate::engine::Debugger;

/// How long a request may wait while the program runs.
const POLL: Duration = Duration::from_millis(10);

const CAPABILITY_FLAGS: &[&str] = &[
    "supportTerminateDebuggee",
    "supportsClipboardContext",
    "supportsCompletionsRequest",
    "supportsConditionalBreakpoints",
    "supportsConfigurationDoneRequest",
    "supportsDataBreakpointBytes",
    "supportsDataBreakpoints",
    "supportsDisassembleRequest",
    "supportsEvaluateForHovers",
    "supportsExceptionInfoRequest",
    "supportsFunctionBreakpoints",
    "supportsHitConditionalBreakpoints",
    "supportsInstructionBreakpoints",
    "supportsLogPoints",
    "supportsReadMemoryRequest",
    "supportsRestartRequest",
    "supportsSetExpression",
    "supportsSetVariable",
    "supportsStepBack",
    "supportsSteppingGranularity",
    "supportsTerminateRequest",
    "supportsValueFormattingOptions",
    "supportsWriteMemoryRequest",
];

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
    /// The numbers that the editor gives the first line of a file and the first column.
    origin: [u32; 2],
    session: Option<Session>,
}

impl<'a> DapServer<'a> {
    /// A server that has `launcher` start the program that the editor names. Its error is shown to the user.
    pub fn launching(launcher: impl FnMut(&DapLaunch) -> std::result::Result<Debugger, String> + 'a) -> Self {
        DapServer { launcher: Some(Box::new(launcher)), ..DapServer::new() }
    }

    /// A server inside a host program, to which the editor attaches.
    pub(crate) fn hosted(debugger: Debugger) -> Self {
        DapServer { hosted: Some(debugger), ..DapServer::new() }
    }

    fn new() -> Self {
        DapServer { launcher: None, hosted: None, captures_output: false, origin: [1, 1], session: None }
    }

    /// Sends this process's standard output and standard error to the editor while a program is loaded.
    pub fn capturing_output(self) -> Self {
        DapServer { captures_output: true, ..self }
    }

    /// Answers requests until the editor leaves. Then a program that it started is killed, and a host runs on.
    pub fn serve(
        self,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> io::Result<()> {
        ignore_disconnect(self.answer_all(&Inbox::new(input)?, &Client::new(output)))
    }

    fn answer_all(mut self, inbox: &Inbox, client: &Client) -> io::Result<()> {
        loop {
            let is_running = self.session.as_mut().is_some_and(|session| session.poll(POLL));
            client.check()?;
            let request = match inbox.take(if is_running { Duration::ZERO } else { Duration::MAX })? {
                Received::Request(request) => request,
                Received::Nothing => continue,
                Received::End => return Ok(()),
            };
            client.respond(&request, self.answer(&request, client, inbox));
            self.session.iter_mut().for_each(Session::send_pending_events);
            if request.command == "disconnect" {
                return client.check();
            }
        }
    }

    fn answer(&mut self, request: &Request, client: &Client, inbox: &Inbox) -> Result {
        let (start, console) = match (request.command.as_str(), &mut self.session) {
            ("initialize", _) => return Ok(self.initialize(request.arguments()?)),
            (_, Some(session)) => return session.answer(request),
            ("launch", None) => (request.arguments()?, self.launch(request)?),
            ("attach", None) => (request.arguments()?, self.attach()?),
            ("disconnect", None) => return Ok(Body::None),
            ("threads", None) => return Ok(Body::Threads { threads: Vec::new() }),
            (_, None) => return refuse("No program has been launched."),
        };
        inbox.set_interrupter(console.interrupter());
        self.start_session(start, console, client)
    }

    fn initialize(&mut self, arguments: Initialize) -> Body {
        self.origin =
            [arguments.lines_start_at1, arguments.columns_start_at1].map(|it| it.unwrap_or(true).into());
        let findings =
            ExceptionBreakpointsFilter { filter: FINDINGS_FILTER, label: "Checker findings", default: true };
        Body::Initialize(Capabilities {
            exception_breakpoint_filters: vec![findings],
            completion_trigger_characters: vec!['.', '>', '$'],
            flags: CAPABILITY_FLAGS.iter().map(|&name| (name, true)).collect(),
        })
    }

    fn launch(&mut self, request: &Request) -> Result<Console> {
        let Some(launcher) = &mut self.launcher else {
            return refuse("A host program starts these SPEs, so the request must be \"attach\".");
        };
        let Launch { program, args, options, cwd } = request.arguments()?;
        let folder = cwd.filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let launch = DapLaunch { program: program.into(), arguments: args, options, folder };
        let mut console = Console::new(launcher(&launch).map_err(Failure)?);
        console.set_program_path(&launch.program);
        Ok(console)
    }

    fn attach(&mut self) -> Result<Console> {
        let help = "To attach, run the host program with SPE_SIM=\"--dap PORT\", and connect the editor to that port.";
        self.hosted.take().map_or_else(|| refuse(help), |debugger| Ok(Console::new(debugger)))
    }

    fn start_session(&mut self, start: Start, console: Console, client: &Client) -> Result {
        let session = self.session.insert(Session {
            client: client.clone(),
            capture: self.captures_output.then(|| Capture::begin(client)).transpose()?,
            console,
            first_line: self.origin[0],
            first_column: self.origin[1],
            run: RunState {
                stops_on_entry: start.stop_on_entry,
                never_stops: start.no_debug,
                ..RunState::default()
            },
            breakpoints: Default::default(),
            watchable: Vec::new(),
            handles: Default::default(),
            pending_events: vec![Event::Initialized],
        });
        for line in &start.commands {
            let text =
                session.run_command(line).unwrap_or_else(|Failure(message)| format!("{line}: {message}\n"));
            session.say(&text);
        }
        Ok(Body::None)
    }
}
