// An SPE may write a buffer or its local store while a reference to it lives.
fn borrow(buffer: &mut ppu_host::Buffer<u8>, spe: &ppu_host::Context) {
    let _ = &mut buffer[0];
    let _: &[u8] = &**buffer;
    let _ = &spe.local_store()[0];
}

fn main() {}
