//! The framing of messages: JSON, each after a header that gives its length.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value as Json;

use super::protocol::events::Event;
use super::protocol::requests::{Message, Request};
use super::protocol::responses::{Body, Response};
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

/// Reads one message, or returns `None` at the end of the input. Any header but the protocol's own is
/// refused, so that a web page cannot reach a listening adapter with an HTTP request.
pub(super) fn read_message(input: &mut impl BufRead) -> io::Result<Option<Message>> {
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
    let json: Json = serde_json::from_slice(&body).map_err(malformed)?;
    // JSON that is no request cannot be answered, so it is ignored like a response.
    Ok(Some(serde_json::from_value(json).unwrap_or(Message::Other)))
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Payload<'a> {
    Response(Response<'a>),
    Event(Event),
}

#[derive(Serialize)]
struct Envelope<'a> {
    seq: u64,
    #[serde(flatten)]
    payload: Payload<'a>,
}

struct Outgoing {
    stream: Box<dyn Write + Send>,
    sent: u64,
    /// The first failure to write. Nothing more is written after it.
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

    fn send(&self, payload: Payload<'_>) {
        let outgoing = &mut *lock(&self.0);
        outgoing.sent += 1;
        let mut message =
            serde_json::to_value(Envelope { seq: outgoing.sent, payload }).expect("every key is a string");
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

    pub(super) fn respond(&self, request: &Request, outcome: Result) {
        let (body, message) = match outcome {
            Ok(body) => (body, None),
            Err(Failure(message)) => (Body::Error {}, Some(message)),
        };
        self.send(Payload::Response(Response {
            request_seq: request.seq,
            command: &request.command,
            success: message.is_none(),
            message,
            body,
        }));
    }

    pub(super) fn event(&self, event: Event) {
        self.send(Payload::Event(event));
    }
}
