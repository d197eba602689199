//! Fails in the way that `argp` chooses.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

extern crate alloc;

use alloc::vec::Vec;
use core::hint::black_box;

use spu_std::dma::{self, Buffer, List};
use spu_std::{Ea, println};

#[inline(never)]
fn element(index: usize) -> u32 {
    [1, 2, 3][index] // index
}

#[allow(unconditional_recursion)]
fn recurse(depth: u32) -> u32 {
    let padding = black_box([depth; 40]);
    recurse(depth + 1) + black_box(padding)[3]
}

#[spu_std::entry]
fn main(choice: u64, memory: Ea) -> Result<(), &'static str> {
    match choice {
        0 => println!("{}", element(black_box(7))), // call
        1 => panic!("{} and {:?}", 1.5f32, Some("text")),
        2 => println!("{}", recurse(0)),
        3 => {
            let mut blocks = Vec::new();
            while blocks.try_reserve(1).is_ok() {
                blocks.push(black_box([7u8; 1000]));
            }
            println!("{} blocks", blocks.len());
            // The stack has given its room to the heap, and must know it.
            println!("{}", recurse(blocks.len() as u32));
        }
        4 => dma::write(1u32, memory.offset(2)), // misaligned
        5 => {
            let (mut buffer, mut list) = (Buffer::<[u8; 16]>::zeroed(), List::<2>::new());
            list.push(memory, 32);
            dma::scope(|scope| _ = scope.gather(&mut buffer, &list)); // list
        }
        _ => return Err("no such choice"),
    }
    Ok(())
}
