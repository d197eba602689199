// Only a `Simulator` can capture output or count instructions.
fn inspect(cell: &ppu_host::Machine, spe: &ppu_host::Context) {
    let _ = cell.take_stdout();
    let _ = cell.stats(spe);
}

fn main() {}
