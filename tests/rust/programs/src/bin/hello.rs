#![no_std]
#![no_main]

#[spu_std::entry]
fn main() {
    spu_std::println!("Hello from the SPU");
}
