//! The table of results, in Markdown. A new column is one entry in [`COLUMNS`].

use crate::Options;
use crate::measure::{Failure, Measurement};

const NAME_WIDTH: usize = 15;

/// A figure, or the word that stands in its place.
type Cell = Result<f64, &'static str>;

struct Column {
    title: &'static str,
    decimals: usize,
    /// Whether the last row shows the column's geometric mean.
    averaged: bool,
    shown: fn(&Options) -> bool,
    cell: fn(&Measurement) -> Cell,
}

impl Column {
    const fn new(title: &'static str, decimals: usize, cell: fn(&Measurement) -> Cell) -> Column {
        Column { title, decimals, averaged: false, shown: |_| true, cell }
    }

    const fn averaged(self) -> Column {
        Column { averaged: true, ..self }
    }

    const fn when(self, shown: fn(&Options) -> bool) -> Column {
        Column { shown, ..self }
    }

    fn text(&self, cell: Cell) -> String {
        cell.map_or_else(String::from, |figure| format!("{figure:.*}", self.decimals))
    }
}

const COLUMNS: &[Column] = &[
    Column::new("  Rounds", 0, |m| Ok(m.rounds.into())),
    Column::new("M instr", 0, |m| Ok(m.jit.instructions / 1e6)),
    Column::new("JIT ms", 1, |m| Ok(m.jit.seconds * 1e3)),
    Column::new("G instr/s", 2, |m| Ok(m.jit.rate() / 1e9)).averaged(),
    Column::new("GFLOPS", 1, |m| {
        Ok(f64::from(m.kernel.flops.ok_or("")?) * f64::from(m.rounds) / m.jit.seconds / 1e9)
    }),
    Column::new("SPE ms", 1, |m| Ok(m.spe_seconds * 1e3)),
    Column::new("JIT x SPE", 2, |m| Ok(m.spe_seconds / m.jit.seconds)).averaged(),
    Column::new("JIT x before", 2, |m| Ok(m.before_seconds.ok_or("")? / m.jit.seconds))
        .averaged()
        .when(|options| options.before.is_some()),
    Column::new("JIT x AVX2", 2, |m| Ok(m.avx2_seconds.ok_or("")? / m.jit.seconds))
        .averaged()
        .when(|options| options.avx2),
    Column::new("Native ms", 1, |m| Ok(m.native_seconds.ok_or("")? * 1e3)),
    Column::new("JIT / native", 2, |m| Ok(m.jit.seconds / m.native_seconds.ok_or("")?)).averaged(),
    Column::new("Compile us/instr", 2, |m| Ok(m.compile_microseconds)).averaged(),
    Column::new("Interp M instr/s", 0, |m| Ok(interpreter_rate(m)? / 1e6))
        .averaged()
        .when(|options| !options.jit_only),
    Column::new("Worst JIT / interp", 2, |m| Ok(m.worst_length.ok_or("")?.0)).when(|options| options.lengths),
    Column::new("At rounds", 0, |m| Ok(m.worst_length.ok_or("")?.1.into())).when(|options| options.lengths),
    Column::new("Peer M instr/s", 0, |m| Ok(peer_rate(m)? / 1e6)).when(has_peer),
    Column::new("JIT x peer", 1, |m| Ok(m.jit.rate() / peer_rate(m).or(Err(""))?)).when(has_peer),
    Column::new("Interp x peer", 1, |m| Ok(interpreter_rate(m)? / peer_rate(m).or(Err(""))?)).when(has_peer),
];

fn has_peer(options: &Options) -> bool {
    options.peer.is_some()
}

fn interpreter_rate(measurement: &Measurement) -> Cell {
    Ok(measurement.interpreter.ok_or("")?.rate())
}

fn peer_rate(measurement: &Measurement) -> Cell {
    match measurement.peer.as_ref().ok_or("")? {
        Ok(timing) => Ok(timing.rate()),
        Err(Failure::Wrong { .. }) => Err("wrong result"),
        Err(Failure::CannotRun(_)) => Err("cannot run"),
    }
}

/// Prints each row as it is measured, so the titles set the widths.
pub(crate) struct Table {
    columns: Vec<&'static Column>,
}

impl Table {
    pub(crate) fn start(options: &Options, title: &str) -> Table {
        let table = Table { columns: COLUMNS.iter().filter(|column| (column.shown)(options)).collect() };
        table.line(&(title[..1].to_uppercase() + &title[1..]), |column| column.title.into());
        table.line(&"-".repeat(NAME_WIDTH), |column| "-".repeat(column.title.len() - 1) + ":");
        table
    }

    pub(crate) fn row(&self, measurement: &Measurement) {
        self.line(measurement.kernel.name(), |column| column.text((column.cell)(measurement)));
    }

    pub(crate) fn failed_row(&self, name: &str) {
        self.line(name, |_| "FAILED".into());
    }

    /// Prints the geometric means over the kernels that were compiled from C and have a figure in the column.
    pub(crate) fn means(&self, measurements: &[Measurement]) {
        let compiled: Vec<_> = measurements.iter().filter(|m| m.kernel.compiled).collect();
        if compiled.len() > 1 {
            self.line("Geometric mean", |column| {
                let logarithms: Vec<f64> =
                    compiled.iter().flat_map(|m| (column.cell)(m)).map(f64::ln).collect();
                let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
                column.text(if column.averaged && !logarithms.is_empty() { Ok(mean) } else { Err("") })
            });
        }
    }

    fn line(&self, name: &str, text: impl Fn(&Column) -> String) {
        let cell = |column: &&Column| format!(" {:>1$} |", text(column), column.title.len());
        println!("| {name:NAME_WIDTH$} |{}", self.columns.iter().map(cell).collect::<String>());
    }
}
