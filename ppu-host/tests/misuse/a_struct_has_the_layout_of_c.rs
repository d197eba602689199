// The SPU's compiler would put `address` at byte 8.
ppu_host::plain! {
    struct Job {
        count: ppu_host::be::U32,
        address: ppu_host::Ea,
        flags: ppu_host::be::U32,
    }
}

fn main() {}
