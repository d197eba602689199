//! `spe run` as the host of a debugger: how `spe debug`, `spe gdbserver` and `spe dap` start a program.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use ppu_host::session::Session;
use spe_debug::internal::{Debugger, Ending, Link, is_core_file};

use super::{Args, run_in};
use crate::failure::{Failure, open_image};

/// The contents of `path`, if it is a core file. A pipe is never one, since it cannot be read twice.
fn core_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(64).read_to_end(&mut start)?;
    }
    is_core_file(&start).then(|| fs::read(path)).transpose()
}

/// A debugger that shows a core file, or that runs the program of `args` each time it is started, reading the file afresh. The program
/// has this process's standard streams, and its mailbox words are shown on standard error.
pub(crate) fn debugger(args: &Args) -> Result<Debugger, Failure> {
    if let Some(bytes) =
        core_file(&args.program.program).map_err(|error| Failure::file(&args.program.program, error))?
    {
        return Debugger::of_core_file(&bytes).map_err(|error| Failure::file(&args.program.program, error));
    }
    let image = open_image(&args.program.program, args.simulator.cpu())?;
    let args = args.clone();
    let launcher = move |link: Link, arguments: Option<Vec<OsString>>| {
        let mut args = args.clone();
        args.program.args = arguments.unwrap_or(args.program.args);
        let session = Session::debugged(&args.simulator, link).map_err(Failure::from);
        let status = session.and_then(|session| run_in(&session, &args, || {}, || Ok(())));
        status.map_or_else(Ending::from, |status| Ending { status, message: None })
    };
    Ok(Debugger::launching(&image, Arc::new(launcher)))
}
