// The context that gives an address keeps its memory alive. Nothing else has one, and nothing else is shared.
fn address(buffer: &ppu_host::Buffer<u8>, spe: &ppu_host::Context) {
    let _ = buffer.ea();
    let on_the_stack = [0u8; 128];
    let _ = spe.share(&on_the_stack);
}

fn main() {}
