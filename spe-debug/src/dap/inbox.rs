//! Reads requests on a thread of its own, so that one can interrupt a long command.

use std::io::{self, BufReader, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::protocol::requests::{Message, Request};
use super::wire::read_message;

/// How long a request to stop the program waits for earlier requests before it interrupts them.
const INTERRUPT_DELAY: Duration = Duration::from_millis(50);
const MAX_WAITING: usize = 64;

pub(super) enum Received {
    Request(Request),
    /// No request came in time.
    Nothing,
    /// The editor has closed the connection.
    End,
}

#[derive(Default)]
struct Shared {
    /// How many messages the server has taken.
    taken: AtomicUsize,
    interrupter: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

pub(super) struct Inbox {
    messages: Receiver<io::Result<Option<Message>>>,
    shared: Arc<Shared>,
}

impl Inbox {
    /// The thread ends with its input, or at the first message after the inbox is dropped.
    pub(super) fn new(input: impl Read + Send + 'static) -> io::Result<Inbox> {
        let (sender, messages) = mpsc::sync_channel(MAX_WAITING);
        let shared = Arc::<Shared>::default();
        let own = Arc::downgrade(&shared);
        std::thread::Builder::new().name("requests".into()).spawn(move || {
            let mut input = BufReader::new(input);
            for count in 1.. {
                let message = read_message(&mut input);
                let request = message.as_ref().ok().and_then(Option::as_ref);
                let is_last = request.is_none();
                let is_urgent =
                    request.is_none_or(|it| matches!(it, Message::Request(it) if it.stops_program()));
                if sender.send(message).is_err() {
                    break;
                }
                let untaken =
                    || own.upgrade().filter(|own| is_urgent && own.taken.load(Ordering::SeqCst) < count);
                while untaken().is_some() {
                    std::thread::sleep(INTERRUPT_DELAY);
                    untaken().inspect(|own| own.interrupter.get().iter().for_each(|interrupt| interrupt()));
                }
                if is_last {
                    break;
                }
            }
        })?;
        Ok(Inbox { messages, shared })
    }

    pub(super) fn set_interrupter(&self, interrupter: impl Fn() + Send + Sync + 'static) {
        self.shared.interrupter.get_or_init(|| Box::new(interrupter));
    }

    pub(super) fn take(&self, timeout: Duration) -> io::Result<Received> {
        match self.messages.recv_timeout(timeout) {
            Ok(message) => {
                self.shared.taken.fetch_add(1, Ordering::SeqCst);
                Ok(match message? {
                    Some(Message::Request(request)) => Received::Request(request),
                    Some(Message::Other) => Received::Nothing,
                    None => Received::End,
                })
            }
            Err(RecvTimeoutError::Timeout) => Ok(Received::Nothing),
            Err(RecvTimeoutError::Disconnected) => Ok(Received::End),
        }
    }
}
