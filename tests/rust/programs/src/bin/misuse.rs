//! Each line that ends in a comment must get the error that the comment quotes.

#![no_std]
#![no_main]

use spu_std::dma::{self, Buffer, List};
use spu_std::{Ea, vector::F32x4};

type Words = Buffer<[u32; 32]>;

fn read_during_a_get(buffer: &mut Words, from: Ea) -> u32 {
    dma::scope(|scope| {
        let _transfer = scope.get(buffer, from);
        buffer[0] // cannot borrow `*buffer` as immutable
    })
}

fn write_after_forgetting(buffer: &mut Words, to: Ea) {
    dma::scope(|scope| {
        core::mem::forget(scope.put(buffer, to));
        buffer[0] = 1; // cannot borrow `*buffer` as mutable more than once
    });
}

fn write_during_a_shared_put(buffer: &mut Words, to: Ea) {
    dma::scope(|scope| {
        scope.put_shared(buffer, to);
        buffer[0] = 1; // cannot borrow `*buffer` as mutable because
    });
}

fn two_gets_to_one_buffer(buffer: &mut Words, from: Ea) {
    dma::scope(|scope| {
        scope.get(buffer, from);
        scope.get(buffer, from); // cannot borrow `*buffer` as mutable more than once
    });
}

fn buffer_that_ends_first(from: Ea) {
    dma::scope(|scope| {
        let mut buffer = Words::zeroed();
        scope.get(&mut buffer, from); // `buffer` does not live long enough
    });
}

fn transfer_that_leaves_its_scope(buffer: &mut Words, from: Ea) {
    dma::scope(|scope| scope.get(buffer, from)); // lifetime may not live long enough
}

fn change_of_a_list_in_use(buffer: &mut Words, list: &mut List<2>) {
    dma::scope(|scope| {
        scope.gather(buffer, list);
        list.clear(); // cannot borrow `*list` as mutable because
    });
}

fn part_that_outlives_its_turn(stream: &mut dma::Stream<u32, 4>, from: Ea) {
    let mut kept: &[u32] = &[];
    stream.read(from, 8, |_, part| kept = part); // borrowed data escapes outside of closure
}

fn words_that_may_share_a_quadword(words: &mut [u32], from: Ea) {
    dma::get(words, from); // `u32` may share a quadword with other data
}

fn values_that_not_all_bytes_are(from: Ea) -> bool {
    dma::read(from) // `bool: FromBytes` is not satisfied
}

fn vectors_of_two_kinds(a: F32x4, b: spu_std::vector::U32x4) -> F32x4 {
    a + b // mismatched types
}

#[spu_std::entry]
fn main() {}
