//! SPU programs in Rust, from their source to a checked run. They are the programs of the package in `programs`.

mod building;
mod library;
mod speed;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ppu_host::{Program, Simulator};
use spe_build::{Build, Error, Image};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rust")
}

fn build(name: &str) -> Build {
    let mut build = Build::new(format!("{name}.elf"));
    build.folder(folder()).file("programs").cargo_flag(format!("--bin={name}"));
    build
}

/// One at a time, or Cargo would wait for its lock, and say so.
fn compile(build: &Build) -> Result<Image, Error> {
    static CARGO: Mutex<()> = Mutex::new(());
    let _turn = CARGO.lock();
    build.compile()
}

fn program(name: &str) -> Program {
    let image = compile(&build(name)).unwrap();
    assert_eq!(image.warnings(), "");
    Program::from_bytes(image.bytes()).unwrap()
}

/// It checks, and its transfers end as late as they may.
fn simulator() -> Simulator {
    Simulator::builder().capture_output().options("--dma late").build().unwrap()
}

fn printed(cell: &Simulator) -> String {
    String::from_utf8(cell.take_stdout()).unwrap()
}

fn source(name: &str) -> String {
    std::fs::read_to_string(folder().join(format!("programs/src/bin/{name}.rs"))).unwrap()
}

/// The file and number of the line of a program that ends with `mark` in a comment.
fn marked_line(name: &str, mark: &str) -> String {
    let index = source(name).lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap();
    format!("src/bin/{name}.rs:{}", index + 1)
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let rest = parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1));
    assert!(rest.is_some(), "expected {parts:#?} in\n{text}");
}
