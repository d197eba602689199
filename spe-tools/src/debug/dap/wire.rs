//! The protocol's messages: JSON, each after a header that gives its length.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use super::{Failure, Result};
use crate::lock;

/// Writing all of local store at once takes a third of a mebibyte.
const MAX_MESSAGE: u64 = 4 << 20;
const MAX_HEADER: u64 = 1024;

fn malformed(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("the client does not speak the Debug Adapter Protocol: {cause}"),
    )
}

/// `None` at the end of the input. Only the protocol's own headers are taken, so that a web page cannot
/// reach a listening adapter with an HTTP request.
pub(super) fn read_message(input: &mut impl BufRead) -> io::Result<Option<Json>> {
    let mut header = input.by_ref().take(MAX_HEADER);
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if header.read_until(b'\n', &mut line)? == 0 {
            return if header.limit() == 0 { Err(malformed("a header is too long")) } else { Ok(None) };
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        match line.split_once(':') {
            None if line.is_empty() && length.is_some() => break,
            None if line.is_empty() => {}
            Some(("content-length", digits)) => {
                length = Some(digits.trim().parse::<u64>().map_err(malformed)?)
            }
            Some(("content-type", _)) => {}
            _ => return Err(malformed("a message must begin with Content-Length")),
        }
    }
    let length =
        length.filter(|&length| length <= MAX_MESSAGE).ok_or_else(|| malformed("a message is over 4 MiB"))?;
    let mut body = Vec::new();
    if input.take(length).read_to_end(&mut body)? as u64 != length {
        return Ok(None);
    }
    serde_json::from_slice(&body).map(Some).map_err(malformed)
}

struct Outgoing {
    stream: Box<dyn Write + Send>,
    sent: u64,
    /// Nothing more is written after the first.
    error: Option<io::Error>,
}

/// Sends messages to the editor, from any thread.
#[derive(Clone)]
pub(super) struct Client(Arc<Mutex<Outgoing>>);

/// An optional field that has no value must be absent. `dataId` is the one field that may be null.
fn drop_nulls(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            fields.retain(|name, value| !value.is_null() || name == "dataId");
            fields.values_mut().for_each(drop_nulls);
        }
        Json::Array(elements) => elements.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Client {
    pub(super) fn new(stream: impl Write + Send + 'static) -> Client {
        Client(Arc::new(Mutex::new(Outgoing { stream: Box::new(stream), sent: 0, error: None })))
    }

    fn send(&self, mut message: Json) {
        let outgoing = &mut *lock(&self.0);
        outgoing.sent += 1;
        message["seq"] = outgoing.sent.into();
        drop_nulls(&mut message);
        let body = message.to_string();
        if outgoing.error.is_none() {
            let written =
                outgoing.stream.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
            outgoing.error = written.and_then(|()| outgoing.stream.flush()).err();
        }
    }

    /// Fails once a message could not be written.
    pub(super) fn check(&self) -> io::Result<()> {
        lock(&self.0)
            .error
            .as_ref()
            .map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    pub(super) fn respond(&self, request: &Json, outcome: Result) {
        let mut response = json!({
            "type": "response",
            "request_seq": request["seq"].as_i64().unwrap_or(0),
            "command": request["command"].as_str().unwrap_or_default(),
            "success": outcome.is_ok(),
        });
        match outcome {
            Ok(body) => response["body"] = body,
            Err(Failure(message)) => {
                response["body"] = json!({});
                response["message"] = message.into();
            }
        }
        self.send(response);
    }

    pub(super) fn event(&self, event: &str, body: Json) {
        self.send(json!({"type": "event", "event": event, "body": body}));
    }

    /// `category` is `stdout` or `stderr` for the program, and `console` for the debugger.
    pub(super) fn output(&self, category: &str, text: &str) {
        self.event("output", json!({"category": category, "output": text}));
    }
}

/// The fields of a request's arguments.
pub(super) trait Fields {
    fn text(&self, name: &str) -> Result<&str>;

    fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T>;

    fn number_or<T: TryFrom<i64>>(&self, name: &str, default: T) -> Result<T>;

    /// An absent list is empty.
    fn list(&self, name: &str) -> Result<&[Json]>;

    /// A list of strings, or one string that is split as a shell would.
    fn words(&self, name: &str) -> Result<Vec<String>>;
}

fn wanted(name: &str, what: &str) -> Failure {
    Failure(format!("\"{name}\" must be {what}."))
}

impl Fields for Json {
    fn text(&self, name: &str) -> Result<&str> {
        self[name].as_str().ok_or_else(|| wanted(name, "a string"))
    }

    fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T> {
        let number = self[name].as_i64().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| wanted(name, "a whole number within its range"))
    }

    fn number_or<T: TryFrom<i64>>(&self, name: &str, default: T) -> Result<T> {
        if self[name].is_null() { Ok(default) } else { self.number(name) }
    }

    fn list(&self, name: &str) -> Result<&[Json]> {
        match &self[name] {
            Json::Null => Ok(&[]),
            Json::Array(elements) => Ok(elements),
            // Lua has one empty table for both.
            Json::Object(fields) if fields.is_empty() => Ok(&[]),
            _ => Err(wanted(name, "a list")),
        }
    }

    fn words(&self, name: &str) -> Result<Vec<String>> {
        let words = match self[name].as_str() {
            Some(line) => shlex::split(line),
            None => self.list(name)?.iter().map(|word| word.as_str().map(String::from)).collect(),
        };
        words.ok_or_else(|| wanted(name, "a list of strings"))
    }
}
