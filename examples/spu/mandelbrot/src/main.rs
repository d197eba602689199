//! Computes some rows of the Mandelbrot set, four pixels at a time. While DMA takes one row to main storage, the next
//! is computed in a second buffer.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

#[path = "../../mandelbrot_job.rs"]
mod job;

use spu_std::dma::{self, Buffer};
use spu_std::vector::{F32x4, U32x4};
use spu_std::{Ea, be, plain};

use self::job::Job;

const MAX_WIDTH: usize = 4096;

type Row = Buffer<[U32x4; MAX_WIDTH / 4]>;

/// How many steps of `z = z * z + c` each of four points stays within radius 2.
fn escape_times(c_re: F32x4, c_im: F32x4, limit: u32) -> U32x4 {
    let (mut re, mut im) = (c_re, c_im);
    let (mut count, mut inside) = (U32x4::splat(0), U32x4::splat(!0));
    for _ in 0..limit {
        let (re2, im2) = (re * re, im * im);
        inside &= !(re2 + im2).greater(F32x4::splat(4.0));
        if !inside.any() {
            break;
        }
        count -= inside;
        (re, im) = (re2 - im2 + c_re, (re + re).mul_add(im, c_im));
    }
    count
}

fn draw(job: &Job, y: u32, row: &mut [U32x4]) {
    let [left, top, pixel] = [job.left, job.top, job.pixel].map(|number| F32x4::splat(number.get()));
    let c_im = top - F32x4::splat(y as f32) * pixel;
    let mut x = F32x4::from([0.0, 1.0, 2.0, 3.0]);
    for counts in row {
        *counts = escape_times(x.mul_add(pixel, left), c_im, job.limit.get());
        x += F32x4::splat(4.0);
    }
}

#[spu_std::entry]
fn main(job: Ea) -> u8 {
    let job: Job = dma::read(job);
    let (width, step) = (job.width.get() as usize, job.row_step.get() as usize);
    if width > MAX_WIDTH || !width.is_multiple_of(4) || step == 0 {
        return 1;
    }
    let (mut first, mut second) = (Row::zeroed(), Row::zeroed());
    dma::scope(|scope| {
        // An empty put gives each buffer a transfer to start from.
        let [mut older, mut newer] = [&mut first, &mut second].map(|row| scope.put_first(0, row, job.counts));
        for y in (job.first_row.get()..job.height.get()).step_by(step) {
            let row = older.wait();
            draw(&job, y, &mut row[..width / 4]);
            let to = job.counts.offset(u64::from(y) * 4 * width as u64);
            (older, newer) = (newer, scope.put_first(width / 4, row, to));
        }
    });
    0
}
