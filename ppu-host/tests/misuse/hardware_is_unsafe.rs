// A real SPE can write anywhere in the process.
fn main() {
    let _ = ppu_host::Machine::hardware();
}
