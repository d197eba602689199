//! The options that attach a debugger to a host program. They parse even without the feature `debugger`.

use std::net::{Ipv4Addr, SocketAddr};

const CONSOLE_OPTIONS: [&str; 3] = ["debug", "debug_ex", "debug_batch"];

/// The options that attach a debugger.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Attaching (for the SPEs of a host program)")]
pub(super) struct AttachArgs {
    /// Stop at the first SPE's first instruction, and take debugger commands from standard input
    #[arg(long)]
    debug: bool,
    /// Debug, and execute this command first; may be repeated
    #[arg(long, value_name = "COMMAND")]
    debug_ex: Vec<String>,
    /// Debug, and end the program once those commands are done
    #[arg(long)]
    debug_batch: bool,
    /// Wait for GDB on this TCP port of 127.0.0.1, or of the address given
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = socket_address, conflicts_with_all = CONSOLE_OPTIONS)]
    gdbserver: Option<SocketAddr>,
    /// Wait there for an editor, which speaks the Debug Adapter Protocol
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = socket_address, conflicts_with_all = CONSOLE_OPTIONS, conflicts_with = "gdbserver")]
    dap: Option<SocketAddr>,
}

impl AttachArgs {
    pub(super) fn wants_console(&self) -> bool {
        self.debug || self.debug_batch || !self.debug_ex.is_empty()
    }

    pub(super) fn wants_debugger(&self) -> bool {
        self.wants_console() || self.gdbserver.or(self.dap).is_some()
    }

    /// The front end to start, if [`Self::wants_debugger`].
    #[cfg(feature = "debugger")]
    pub(super) fn front_end(&self) -> spe_debug::internal::FrontEnd {
        use spe_debug::internal::{FrontEnd, Interaction};

        let interaction = if self.debug_batch { Interaction::Batch } else { Interaction::Interactive };
        let remote = self.gdbserver.map(FrontEnd::Gdb).or(self.dap.map(FrontEnd::Dap));
        remote.unwrap_or_else(|| FrontEnd::Console { commands: self.debug_ex.clone(), interaction })
    }
}

/// Reads `[ADDRESS:]PORT`. With no address it is that of the loopback interface.
pub fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text).parse();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "expected a port, or an IP address and a port such as 192.0.2.1:2345")
}
