//! Changes the host's words in the way that `argp` chooses.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use spu_std::dma::{self, Buffer, List, Stream};
use spu_std::event::{self, Events};
use spu_std::signal::{self, Signal};
use spu_std::vector::U32x4;
use spu_std::{Ea, atomic, decrementer, mailbox};

#[spu_std::entry]
fn main(choice: u64, words: Ea) {
    let count = mailbox::receive() as usize;
    match choice {
        0 => Stream::<u32, 5000>::new().update(words, count, |first, part| {
            part.iter_mut().zip(first as u32..).for_each(|(word, index)| *word = *word * 3 + index);
        }),
        1 => {
            let (mut stream, mut sum) = (Stream::<u8, 48>::new(), 0u8);
            stream.read(words, count, |_, part| {
                sum = part.iter().fold(sum, |sum, byte| sum.wrapping_add(*byte))
            });
            stream.write(words, count, |_, part| part.fill(sum));
        }
        2 => {
            // Forgetting a transfer only delays the wait to the end of the scope.
            let mut vectors = [U32x4::default(); 8];
            #[allow(clippy::forget_non_drop, reason = "safety must not rest on a destructor")]
            dma::scope(|scope| core::mem::forget(scope.get(&mut vectors, words)));
            vectors.reverse();
            dma::put(&vectors[..], words);
        }
        3 => {
            let (mut buffer, mut from, mut to) =
                (Buffer::<[u32; 12]>::zeroed(), List::<4>::new(), List::<4>::new());
            for (source, target) in [(64, 0), (0, 16), (32, 32)] {
                from.push(words.offset(source), 16);
                to.push(words.offset(target), 16);
            }
            dma::scope(|scope| _ = scope.scatter(scope.gather(&mut buffer, &from).wait(), &to));
        }
        4 => {
            (0..100).for_each(|_| atomic::update(words.offset(20), |word: &mut u32| *word += 1));
            atomic::wait_until(words.offset(20), |&word: &u32| word as usize == count);
        }
        _ => {
            event::enable(Events::DECREMENTER | Events::SIGNAL_2);
            decrementer::start(100);
            while !event::wait().contains(Events::DECREMENTER) {}
            signal::send(words, Signal::One.receive() + 1);
            mailbox::send(Signal::Two.try_receive().unwrap_or(count as u32));
        }
    }
}
