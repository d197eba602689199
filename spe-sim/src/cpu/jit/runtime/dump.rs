//! Debugging output for work on the JIT: `SPE_JIT_DUMP` and `SPE_JIT=stats`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use super::unit::Unit;
use crate::cpu::jit::ir::Function;

/// The folder named by `SPE_JIT_DUMP`.
static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("SPE_JIT_DUMP").map(PathBuf::from));

/// Writes the unit's IR and host code, and names the code for `perf`.
pub(super) fn unit(func: &Function, code: &[u8], address: usize) {
    let Some(folder) = &*FOLDER else { return };
    let name = format!("{:05x}-{address:x}", func.entries[0].0);
    let write = || {
        std::fs::write(folder.join(format!("{name}.ir")), func.to_string())?;
        std::fs::write(folder.join(format!("{name}.bin")), code)?;
        let mut map = std::fs::File::options()
            .append(true)
            .create(true)
            .open(folder.join(format!("perf-{}.map", std::process::id())))?;
        writeln!(map, "{address:x} {:x} spu-{name}", code.len())
    };
    if let Err(error) = write() {
        eprintln!("warning: cannot write to SPE_JIT_DUMP ({}): {error}", folder.display());
    }
}

/// What one SPE has compiled. It is printed when dropped.
#[derive(Default)]
pub(super) struct Stats {
    units: usize,
    instructions: usize,
    time: Duration,
}

impl Stats {
    pub(super) fn add(&mut self, unit: &Unit) {
        self.units += 1;
        self.instructions += unit.instructions();
        self.time += unit.compile_time;
    }
}

impl Drop for Stats {
    fn drop(&mut self) {
        let Stats { units, instructions, time } = self;
        eprintln!(
            "JIT: {instructions} words in {units} units, compiled in {} microseconds",
            time.as_micros()
        );
    }
}
