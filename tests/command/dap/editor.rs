//! The editor's side of the Debug Adapter Protocol.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::Folder;

pub(super) struct Editor {
    pub(super) process: Child,
    requests: Box<dyn Write>,
    messages: Receiver<Json>,
    events: VecDeque<Json>,
    sent: u64,
    /// All that has come in `output` events, each piece after its category unless that is `stdout`.
    pub(super) output: String,
}

fn read_message(input: &mut impl BufRead) -> Option<Json> {
    let mut header = String::new();
    while !header.ends_with("\r\n\r\n") {
        input.read_line(&mut header).ok().filter(|&count| count != 0)?;
    }
    let mut body = vec![0; header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap()];
    input.read_exact(&mut body).unwrap();
    Some(serde_json::from_slice(&body).unwrap())
}

impl Editor {
    fn over(process: Child, input: impl Read + Send + 'static, requests: impl Write + 'static) -> Editor {
        let (sender, messages) = mpsc::channel();
        let mut input = BufReader::new(input);
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut input)).try_for_each(|it| sender.send(it))
        });
        let requests = Box::new(requests);
        let mut editor =
            Editor { process, requests, messages, events: VecDeque::new(), sent: 0, output: String::new() };
        assert_eq!(editor.ask("initialize", json!({"adapterID": "spe"}))["supportsStepBack"], true);
        editor
    }

    fn spe(folder: &Folder, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
        command
            .args(arguments.split(' '))
            .current_dir(&folder.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command
    }

    pub(super) fn new(folder: &Folder) -> Editor {
        let mut process = Editor::spe(folder, "dap").spawn().unwrap();
        let (input, requests) = (process.stdout.take().unwrap(), process.stdin.take().unwrap());
        Editor::over(process, input, requests)
    }

    /// Connects to the port that `spe` says it is listening on.
    pub(super) fn connected(folder: &Folder, arguments: &str) -> Editor {
        let mut process = Editor::spe(folder, arguments).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let port: u16 = line.strip_prefix("Listening on 127.0.0.1:").expect(&line).parse().unwrap();
        let stream = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        Editor::over(process, stream.try_clone().unwrap(), stream)
    }

    pub(super) fn launch(folder: &Folder, arguments: Json) -> Editor {
        let mut editor = Editor::new(folder);
        editor.ask("launch", arguments);
        editor.event("initialized");
        editor
    }

    fn receive(&mut self) -> Json {
        let message = self.messages.recv_timeout(Duration::from_secs(60)).expect(&self.output);
        if message["event"] == "output" {
            let [category, text] = ["category", "output"].map(|name| message["body"][name].as_str().unwrap());
            self.output += &if category == "stdout" { text.into() } else { format!("[{category}] {text}") };
        }
        message
    }

    pub(super) fn send(&mut self, command: &str, arguments: Json) {
        self.sent += 1;
        let body = json!({"seq": self.sent, "type": "request", "command": command, "arguments": arguments})
            .to_string();
        self.requests.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
    }

    /// The body of the response, or its message if it is a refusal.
    pub(super) fn request(&mut self, command: &str, arguments: Json) -> Result<Json, String> {
        self.send(command, arguments);
        loop {
            match self.receive() {
                other if other["request_seq"] != self.sent => self.events.push_back(other),
                response if response["success"] == true => return Ok(response["body"].clone()),
                refusal => return Err(refusal["message"].as_str().unwrap().into()),
            }
        }
    }

    pub(super) fn ask(&mut self, command: &str, arguments: Json) -> Json {
        self.request(command, arguments).unwrap_or_else(|message| panic!("{command}: {message}"))
    }

    /// The body of the next event of that name.
    pub(super) fn event(&mut self, name: &str) -> Json {
        loop {
            let message = self.events.pop_front().unwrap_or_else(|| self.receive());
            if message["event"] == name {
                return message["body"].clone();
            }
            assert!(
                !matches!(message["event"].as_str(), Some("stopped" | "terminated")),
                "{message}\n{}",
                self.output
            );
        }
    }

    pub(super) fn frame(&mut self, thread: &Json) -> Json {
        self.ask("stackTrace", json!({"threadId": thread}))["stackFrames"][0].take()
    }

    /// Why and where it next stops, as in `breakpoint main:12`.
    pub(super) fn stop(&mut self) -> String {
        let stop = self.event("stopped");
        let frame = self.frame(&stop["threadId"]);
        format!("{} {}:{}", stop["reason"].as_str().unwrap(), frame["name"].as_str().unwrap(), frame["line"])
    }

    /// Sends a request that moves thread 1, and gives the stop.
    pub(super) fn go(&mut self, command: &str) -> String {
        self.ask(command, json!({"threadId": 1}));
        self.stop()
    }

    pub(super) fn break_in(&mut self, folder: &Folder, file: &str, breakpoints: Json) -> Json {
        let source = json!({"path": folder.0.path().join(file)});
        self.ask("setBreakpoints", json!({"source": source, "breakpoints": breakpoints}))["breakpoints"]
            .take()
    }

    /// What the debug console answers.
    pub(super) fn enter(&mut self, text: &str) -> String {
        let answer = self.request("evaluate", json!({"expression": text, "context": "repl"}));
        answer.map_or_else(|message| message, |body| body["result"].as_str().unwrap().into())
    }

    pub(super) fn finish(&mut self) -> Json {
        self.ask("continue", json!({"threadId": 1}));
        self.event("exited")["exitCode"].take()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
