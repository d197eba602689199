//! How a server reaches its one client: through a TCP port, or on this process's standard streams.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd;

use crate::say;

/// The streams from and to a client.
type Streams = (Box<dyn Read + Send>, Box<dyn Write + Send>);

/// Waits for one client.
pub struct Listener(Transport);

enum Transport {
    Port(TcpListener),
    StandardStreams(Streams),
}

fn listen_error(address: SocketAddr) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
}

impl Listener {
    /// Port 0 means any free port. With no address the client gets the standard streams: the program's
    /// standard input is then empty, and its output goes to standard error.
    pub fn open(address: Option<SocketAddr>) -> io::Result<Listener> {
        if let Some(address) = address {
            return Ok(Listener(Transport::Port(TcpListener::bind(address).map_err(listen_error(address))?)));
        }
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        Ok(Listener(Transport::StandardStreams((Box::new(input), Box::new(output)))))
    }

    /// Returns the client's streams. For a port, it first prints the address on standard error and waits for
    /// a client, and then closes the port.
    pub fn accept(self) -> io::Result<Streams> {
        let port = match self.0 {
            Transport::Port(port) => port,
            Transport::StandardStreams(streams) => return Ok(streams),
        };
        let address = port.local_addr()?;
        if !address.ip().is_loopback() {
            say("warning: whoever connects first can run any code with this program's access to files");
        }
        say(format_args!("Listening on {address}"));
        let (stream, _) = port.accept().map_err(listen_error(address))?;
        stream.set_nodelay(true)?;
        Ok((Box::new(stream.try_clone()?), Box::new(stream)))
    }
}

/// Treats a client that disconnects without notice as a normal end.
pub(super) fn ignore_disconnect<T: Default>(served: io::Result<T>) -> io::Result<T> {
    served.or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Ok(T::default()),
        _ => Err(error),
    })
}
