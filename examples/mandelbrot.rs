//! Six SPEs draw the Mandelbrot set into `mandelbrot.png`, with double-buffered DMA.
//!
//! Their side is the Rust crate in `spu/mandelbrot`, whose image is checked in.

mod common;
#[path = "spu/mandelbrot_job.rs"]
mod job;

use std::fs;
use std::process::ExitCode;
use std::time::Instant;

use ppu_host::{Ea, Machine, Program, Stop, be, plain, wait_all};

use self::job::Job;

const FILE: &str = "mandelbrot.png";
const SPES: u32 = 6;
const WIDTH: u32 = 1600;
const HEIGHT: u32 = 1200;
const LIMIT: u32 = 256;
const LEFT: f32 = -2.25;
const TOP: f32 = PIXEL * HEIGHT as f32 / 2.0;
const PIXEL: f32 = 1.0 / 512.0;

/// The escape time of every pixel.
fn compute(cell: &Machine) -> ppu_host::Result<Vec<u32>> {
    let program = Program::from_bytes(include_bytes!("spu/mandelbrot.elf"))?;
    let counts = cell.buffer::<be::U32>((WIDTH * HEIGHT) as usize)?;
    let mut spes = Vec::new();
    for first_row in 0..SPES {
        let spe = cell.load(&program)?;
        let job = Job {
            counts: spe.share(&counts)?,
            width: WIDTH.into(),
            height: HEIGHT.into(),
            first_row: first_row.into(),
            row_step: SPES.into(),
            limit: LIMIT.into(),
            left: LEFT.into(),
            top: TOP.into(),
            pixel: PIXEL.into(),
            padding: [0; 8],
        };
        spe.start(&cell.buffer_from(&[job])?)?;
        spes.push(spe);
    }
    wait_all(&spes, None)?.into_iter().try_for_each(Stop::success)?;
    Ok(counts.to_vec().into_iter().map(u32::from).collect())
}

fn escape_time(x: u32, y: u32) -> u32 {
    let c = (LEFT + x as f32 * PIXEL, TOP - y as f32 * PIXEL);
    let orbit =
        std::iter::successors(Some(c), |&(re, im)| Some((re * re - im * im + c.0, 2.0 * re * im + c.1)));
    orbit.take(LIMIT as usize).take_while(|(re, im)| re * re + im * im <= 4.0).count() as u32
}

/// Compares every eighth pixel of every row with the host's own answer. An SPU rounds toward zero, and on the
/// set's edge the last bit decides, so a few may differ.
fn check(counts: &[u32]) -> common::Outcome {
    for (y, row) in (0..).zip(counts.chunks(WIDTH as usize)) {
        let samples = (y % 8..WIDTH).step_by(8);
        let (total, wrong) =
            (samples.len(), samples.filter(|&x| row[x as usize] != escape_time(x, y)).count());
        if wrong > total / 20 {
            return Err(format!("in row {y}, {wrong} of {total} pixels are not the host's").into());
        }
    }
    Ok(())
}

fn colour(count: u32) -> [u8; 3] {
    let shade = (count as f32).ln_1p() / (LIMIT as f32).ln_1p();
    let glow = |peak: f32| (255.0 * (-((shade - peak) / 0.24).powi(2)).exp()) as u8;
    if count == LIMIT { [0; 3] } else { [glow(0.85), glow(0.72), glow(0.55)] }
}

fn encode(counts: &[u32]) -> Result<Vec<u8>, png::EncodingError> {
    let palette: Vec<_> = (0..=LIMIT).map(colour).collect();
    let pixels: Vec<_> = counts.iter().map(|&count| palette[count.min(LIMIT) as usize]).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish().map(|()| file)
}

fn draw(cell: &Machine) -> common::Outcome {
    let began = Instant::now();
    let counts = compute(cell)?;
    println!("{SPES} SPEs computed {WIDTH} by {HEIGHT} pixels in {:.0?}", began.elapsed());
    check(&counts)?;
    fs::write(FILE, encode(&counts)?).map_err(|error| format!("cannot write {FILE}: {error}"))?;
    println!("The host agrees with them. Wrote {FILE}");
    Ok(())
}

fn main() -> ExitCode {
    common::main(draw)
}

#[test]
fn the_picture_is_the_hosts_even_if_dma_finishes_late() -> common::Outcome {
    let mut counts = compute(&*ppu_host::Simulator::builder().options("--dma late").build()?)?;
    check(&counts)?;
    assert!(encode(&counts)?.starts_with(b"\x89PNG"));
    counts[..WIDTH as usize].fill(0);
    assert!(check(&counts).is_err(), "a lost row went unnoticed");
    Ok(())
}
