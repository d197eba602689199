//! Rules that are checked only once the types are all known. Each comment quotes the error for its line.

#![no_std]
#![no_main]

use spu_std::dma::{List, Stream};
use spu_std::{Ea, atomic};

#[spu_std::entry]
fn main(address: Ea) {
    Stream::<u32, 3>::new().read(address, 9, |_, _| {}); // a stream's part must be whole quadwords
    List::<4000>::new().push(address, 16); // a list has at most 2,048 pieces
    atomic::load::<[u8; 129]>(address); // an atomic value has at most 128 bytes
}
