//! Reads `envp` bytes at `argp`: JSON, deflated. Prints its SHA-256, and then the JSON as it is parsed.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;

use sha2::{Digest, Sha256};
use spu_std::dma::Stream;
use spu_std::{Ea, println};

#[spu_std::entry]
fn main(input: Ea, length: u64) {
    let mut deflated = Vec::new();
    Stream::<u8, 1024>::new().read(input, length as usize, |_, part| deflated.extend_from_slice(part));
    let text = miniz_oxide::inflate::decompress_to_vec(&deflated).unwrap();
    println!("{:x}", Sha256::digest(&text));
    println!("{}", serde_json::from_slice::<serde_json::Value>(&text).unwrap());
}
