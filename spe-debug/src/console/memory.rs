//! `dump`, `append`, `restore` and `find`: ranges of local store or main storage as plain bytes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;

use spe_isa::LS_SIZE;
use spe_tools::internal::OutputFile;

use super::breakpoints::take_keyword;
use super::{Console, Result, fail, file_name, first_word, required, split_outside_brackets};
use crate::dwarf::Address;
use crate::expr::Value;
use crate::lock;

/// The most bytes that one command handles.
const MAX_BYTES: u64 = 256 << 20;

/// Whether a file is replaced or added to.
#[derive(Clone, Copy)]
pub(super) enum Saving {
    Dump,
    Append,
}

/// The words of a command's arguments, of which a quoted or bracketed one may have spaces.
fn words(text: &str) -> Vec<&str> {
    split_outside_brackets(text, char::is_whitespace).into_iter().filter(|it| !it.is_empty()).collect()
}

fn file_error(path: &std::path::Path, error: impl std::fmt::Display) -> super::Error {
    super::Error::Failed(format!("{}: {error}.", path.display()))
}

impl Console {
    fn read_range(&mut self, start: Address, length: i128) -> Result<Vec<u8>> {
        let Some(length) = u64::try_from(length).ok().filter(|it| (1..=MAX_BYTES).contains(it)) else {
            fail!("The range has {length} bytes, and must have from 1 to {MAX_BYTES}.")
        };
        let mut bytes = vec![0; length as usize];
        self.with_context(|context| Ok(context.program.read(context.target, start, &mut bytes)?))?;
        Ok(bytes)
    }

    pub(super) fn dump(&mut self, text: &str, saving: Saving) -> Result {
        let (kind, rest) = first_word(take_keyword(text, "binary").unwrap_or(text));
        let (words, is_kind) = (words(rest), |name| take_keyword(kind, name).is_some());
        let (path, bytes): (PathBuf, _) = match words[..] {
            [file, start, end] if is_kind("memory") => {
                let (start, end) = (self.address(start)?, self.address(end)?);
                (
                    file_name(file),
                    self.read_range(start, i128::from(end.number()) - i128::from(start.number()))?,
                )
            }
            [file, _, ..] if is_kind("value") => {
                let value = self.value_of(&rest[file.len()..])?;
                let Some(bytes) = value.bytes() else { fail!("value has been optimized out") };
                (file_name(file), bytes.to_vec())
            }
            _ => fail!(
                "Expected \"memory FILE START END\" or \"value FILE EXPRESSION\". The only format is binary."
            ),
        };
        match saving {
            Saving::Dump => OutputFile::create(&path)
                .and_then(|file| file.finish(&bytes))
                .map_err(|error| file_error(&path, error.cause)),
            Saving::Append => {
                let file = fs::OpenOptions::new().append(true).create(true).open(&path);
                file.and_then(|mut file| file.write_all(&bytes)).map_err(|error| file_error(&path, error))
            }
        }
    }

    pub(super) fn restore(&mut self, text: &str, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        let mut words = words(text);
        if words.get(1).is_some_and(|it| it.eq_ignore_ascii_case("binary")) {
            words.remove(1);
        }
        let [file, address, ref part @ ..] = words[..] else {
            fail!("Expected \"FILE binary ADDRESS [START [END]]\".")
        };
        let (path, base, mut bytes) = (file_name(file), self.address(address)?, Vec::new());
        File::open(&path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| file_error(&path, error))?;
        let start = self.count(part.first().unwrap_or(&""), 0)? as usize;
        let end = bytes.len().min(self.count(part.get(1).unwrap_or(&""), u32::MAX)? as usize);
        if start >= end || part.len() > 2 || end as u64 > MAX_BYTES {
            fail!(
                "{file} has {} bytes. Restore from 1 to {MAX_BYTES} of them, with START before END.",
                bytes.len()
            );
        }
        // As in GDB, ADDRESS is where the start of the file belongs.
        let first = base.offset(start as i64);
        self.with_context(|context| Ok(context.program.write(context.target, first, &bytes[start..end])?))?;
        Ok(writeln!(
            out,
            "Restoring binary file {} into memory ({first} to {})",
            path.display(),
            base.offset(end as i64)
        )?)
    }

    pub(super) fn find(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let (mut text, mut size, mut most) =
            (required(text, "START, END or +LENGTH, and values")?, None, usize::MAX);
        while let Some(options) = first_word(text).0.strip_prefix('/') {
            let (digits, letters): (String, String) = options.chars().partition(char::is_ascii_digit);
            most = digits.parse().unwrap_or(most);
            size = match ["", "b", "h", "w", "g"].iter().position(|it| *it == letters) {
                Some(0) => size,
                Some(index) => Some(1 << (index - 1)),
                None => fail!("Invalid size granularity."),
            };
            text = first_word(text).1;
        }
        let [start, end, ref values @ ..] = split_outside_brackets(text, |it| it == ',')[..] else {
            fail!("Missing search parameters.")
        };
        let start = self.address(start)?;
        let length = match end.trim().strip_prefix('+') {
            Some(length) => self.integer(length)?,
            None => i128::from(self.address(end)?.number()) + 1 - i128::from(start.number()),
        };
        let mut pattern: Vec<u8> = Vec::new();
        for value in values {
            let value = self.value_of(value)?;
            match (size, value.bytes()) {
                (Some(size), _) => pattern.extend(&value.to_integer()?.to_be_bytes()[16 - size..]),
                (None, Some(bytes)) => pattern.extend(bytes),
                (None, None) => fail!("value has been optimized out"),
            }
        }
        if pattern.is_empty() {
            fail!("Missing search pattern.");
        }
        // A search may name the end of local store as its last address.
        let room = if let Address::Local(start) = start {
            i128::from(LS_SIZE.saturating_sub(start).max(1))
        } else {
            length
        };
        let (bytes, mut count) = (self.read_range(start, length.min(room))?, 0);
        for (offset, _) in bytes.windows(pattern.len()).enumerate().filter(|it| it.1 == pattern).take(most) {
            self.check_interrupt()?;
            let address = start.offset(offset as i64);
            let label = if let Address::Local(address) = address {
                self.label(self.place(address)?)
            } else {
                String::new()
            };
            writeln!(out, "{address}{label}")?;
            lock(&self.variables).set("_", Value::pointer(address));
            count += 1;
        }
        lock(&self.variables).set("numfound", Value::int(count));
        Ok(match count {
            0 => writeln!(out, "Pattern not found."),
            1 => writeln!(out, "1 pattern found."),
            _ => writeln!(out, "{count} patterns found."),
        }?)
    }
}
