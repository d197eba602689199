//! How a server reaches its one client: through a TCP port, or on this process's standard streams.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd;

use crate::say;

/// What comes from a client, and what goes to it.
type Streams = (Box<dyn Read + Send>, Box<dyn Write + Send>);

/// The place where a client is expected.
pub struct Listener(Door);

enum Door {
    Port(TcpListener),
    StandardStreams(Streams),
}

fn unable(address: SocketAddr) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
}

impl Listener {
    /// Port 0 means any that is free. With no address, the standard streams are kept for the client: the
    /// program then reads nothing, and its output goes to standard error.
    pub fn open(address: Option<SocketAddr>) -> io::Result<Listener> {
        if let Some(address) = address {
            return Ok(Listener(Door::Port(TcpListener::bind(address).map_err(unable(address))?)));
        }
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        Ok(Listener(Door::StandardStreams((Box::new(input), Box::new(output)))))
    }

    /// For a port, it says on standard error where it listens, waits for a client, and closes the port.
    pub fn accept(self) -> io::Result<Streams> {
        let port = match self.0 {
            Door::Port(port) => port,
            Door::StandardStreams(streams) => return Ok(streams),
        };
        let address = port.local_addr()?;
        if !address.ip().is_loopback() {
            say("warning: whoever connects first can run any code with this program's access to files");
        }
        say(format_args!("Listening on {address}"));
        let (stream, _) = port.accept().map_err(unable(address))?;
        stream.set_nodelay(true)?;
        Ok((Box::new(stream.try_clone()?), Box::new(stream)))
    }
}

/// A client may leave without a word, which is no error.
pub(super) fn unless_client_left<T: Default>(served: io::Result<T>) -> io::Result<T> {
    served.or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Ok(T::default()),
        _ => Err(error),
    })
}
