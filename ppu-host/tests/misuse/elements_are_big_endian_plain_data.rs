// A native number has the wrong byte order on x86, and an SPE could make an invalid `bool` or reference.
fn native(_: ppu_host::Buffer<u32>) {}
fn invalid(_: ppu_host::Buffer<bool>) {}
fn pointer(_: ppu_host::Buffer<&'static u8>) {}

fn main() {}
