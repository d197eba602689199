//! Timing against targets, for this crate's benchmark and `spe-rt`'s.
//!
//! Other work on the machine only ever adds time, so each figure is the best of many short tries, and the
//! two sides of a ratio are tried in turn.

use std::fs;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// How long to spend measuring each figure.
const TRYING: Duration = Duration::from_secs(2);

/// The shortest time, in seconds, that each of the `works` took.
pub(crate) fn best<const N: usize, E>(
    mut works: [&mut dyn FnMut() -> Result<(), E>; N],
) -> Result<[f64; N], E> {
    let (began, mut least) = (Instant::now(), [f64::INFINITY; N]);
    while began.elapsed() < TRYING {
        for (work, least) in works.iter_mut().zip(&mut least) {
            let start = Instant::now();
            work()?;
            *least = least.min(start.elapsed().as_secs_f64());
        }
    }
    Ok(least)
}

pub(crate) fn first_number(text: &str) -> f64 {
    text.split_whitespace().find_map(|word| word.parse().ok()).expect("the kernel gives a number")
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    Under(f64),
    AtLeast(f64),
}

/// Prints each figure with its name, unit and target, and fails if one misses.
pub(crate) fn report(figures: &[(&str, f64, &str, Target)]) -> ExitCode {
    let mut all_met = true;
    for &(what, value, unit, target) in figures {
        let (met, target) = match target {
            Target::Under(limit) => (value < limit, format!("under {limit}")),
            Target::AtLeast(limit) => (value >= limit, format!("at least {limit}")),
        };
        println!("{what:<27} {value:>8.2} {unit:<12} {} {target}", if met { "meets " } else { "MISSES" });
        all_met &= met;
    }
    if !all_met {
        let load = first_number(&fs::read_to_string("/proc/loadavg").expect("this is Linux"));
        println!("Figures that involve two threads need two free cores; the load average is {load}.");
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
