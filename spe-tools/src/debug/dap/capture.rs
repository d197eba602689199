//! Turns what the program writes to this process's standard streams into messages for the editor.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio::{dup2_stderr, dup2_stdout};

use super::wire::Client;
use crate::lock;

/// As much as a pipe holds.
const CHUNK: usize = 64 << 10;

struct Stream {
    category: &'static str,
    pipe: PipeReader,
    /// The start of a character whose end is yet to come.
    partial: Mutex<Vec<u8>>,
}

/// While it lives, standard output and standard error are pipes.
pub(super) struct Capture {
    client: Client,
    streams: Arc<[Stream; 2]>,
    originals: [OwnedFd; 2],
}

impl Stream {
    /// Sends what is in the pipe, and tells whether more can come.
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
        client.output(self.category, &String::from_utf8_lossy(bytes.drain(..whole).as_slice()));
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
        let streams = Arc::new([stream("stdout", out)?, stream("stderr", err)?]);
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

    /// Sends what has been written so far, so that it comes before the news of a stop.
    pub(super) fn flush(&self) {
        self.streams.iter().for_each(|stream| _ = stream.forward(&self.client));
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let _ = dup2_stdout(&self.originals[0]).and(dup2_stderr(&self.originals[1]));
    }
}
