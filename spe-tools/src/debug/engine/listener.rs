//! The TCP port on which a front end waits for its one client.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};

use crate::say;

/// Reads `[ADDRESS:]PORT`. With no address it is that of the loopback interface.
pub fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text).parse();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "expected a port, or an IP address and a port such as 192.0.2.1:2345")
}

/// A port that is open. Its errors name the address.
pub struct Listener(TcpListener);

fn unable(address: SocketAddr) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
}

impl Listener {
    /// Port 0 means any that is free.
    pub fn bind(address: SocketAddr) -> io::Result<Listener> {
        TcpListener::bind(address).map(Listener).map_err(unable(address))
    }

    /// Says on standard error where it listens, waits for a client, and closes the port.
    pub fn accept(self) -> io::Result<TcpStream> {
        let address = self.0.local_addr()?;
        if !address.ip().is_loopback() {
            say("warning: whoever connects first can run any code with this program's access to files");
        }
        say(format_args!("Listening on {address}"));
        let (stream, _) = self.0.accept().map_err(unable(address))?;
        stream.set_nodelay(true).map(|()| stream)
    }
}
