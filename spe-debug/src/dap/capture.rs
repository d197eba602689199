//! Turns what the program writes to this process's standard streams into messages for the editor.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio::{dup2_stderr, dup2_stdout};

use super::protocol::events::{Category, Event};
use super::wire::Client;
use crate::lock;

/// The capacity of a pipe, so that one read empties it.
const CHUNK: usize = 64 << 10;

struct Stream {
    category: Category,
    pipe: PipeReader,
    /// The first bytes of a UTF-8 character whose last bytes have not been read yet.
    partial: Mutex<Vec<u8>>,
}

/// While it lives, standard output and standard error are pipes.
pub(super) struct Capture {
    client: Client,
    streams: Arc<[Stream; 2]>,
    originals: [OwnedFd; 2],
}

impl Stream {
    /// Sends what is in the pipe, and returns whether the pipe is still open.
    fn forward(&self, client: &Client) -> bool {
        let mut bytes = lock(&self.partial);
        let mut chunk = vec![0; CHUNK];
        match (&self.pipe).read(&mut chunk) {
            Ok(0) => return false,
            Ok(count) => bytes.extend(&chunk[..count]),
            Err(_) => return true,
        }
        let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_partial = std::str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        let whole = bytes.len() - if is_partial { tail.len() } else { 0 };
        let output = String::from_utf8_lossy(bytes.drain(..whole).as_slice()).into_owned();
        client.event(Event::Output { category: self.category, output });
        true
    }
}

impl Capture {
    pub(super) fn begin(client: &Client) -> io::Result<Capture> {
        let originals =
            [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
        let [(out, into_out), (err, into_err)] = [io::pipe()?, io::pipe()?];
        let stream = |category, pipe| {
            rustix::io::ioctl_fionbio(&pipe, true).map(|()| Stream {
                category,
                pipe,
                partial: Mutex::default(),
            })
        };
        let streams = Arc::new([stream(Category::Stdout, out)?, stream(Category::Stderr, err)?]);
        let (own, own_client) = (streams.clone(), client.clone());
        std::thread::Builder::new().name("output".into()).spawn(move || {
            while own.iter().all(|stream| stream.forward(&own_client)) {
                let _ =
                    poll(&mut own.each_ref().map(|stream| PollFd::new(&stream.pipe, PollFlags::IN)), None);
            }
        })?;
        dup2_stdout(into_out)?;
        dup2_stderr(into_err)?;
        Ok(Capture { client: client.clone(), streams, originals })
    }

    /// Sends what has been written so far, so that it comes before the event that reports a stop.
    pub(super) fn flush(&self) {
        self.streams.iter().for_each(|stream| _ = stream.forward(&self.client));
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let _ = dup2_stdout(&self.originals[0]).and(dup2_stderr(&self.originals[1]));
    }
}
