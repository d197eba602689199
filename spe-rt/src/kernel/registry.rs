//! Reads the names, signatures and memory requirements of a program's kernels, which `spe-build` puts in its
//! image.

use std::ffi::CStr;
use std::fmt;

use ppu_host::internal::section_data;

use crate::types::layout::{Field, Shape, Type};
use crate::{Error, Program, Result};

const SECTION: &str = ".spe_kernels";
/// The newest format of an image. It covers the records, the launch's block, the mailbox words and the fault's record.
/// Users store images, so a release that changes any of those takes a new number, here and in `spe-codegen`.
const VERSION: u32 = 2;
const MAX_ARGS: usize = 128;
/// How deep structs and arrays may be nested.
const MAX_DEPTH: usize = 64;

/// One kernel's record.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) name: String,
    /// What the runtime knows it by.
    pub(super) entry: u32,
    /// The bytes of local store that the image, the smallest cache and the runtime's margins take.
    pub(super) reserved: u32,
    /// The bytes of its own `__local` variables.
    pub(super) locals: u32,
    pub(super) stack: u32,
    pub(super) flags: u32,
    pub(super) waiting: Waiting,
    pub(super) required_group: Option<[u32; 3]>,
    pub(super) parameters: Vec<Parameter>,
}

/// What work-items keep while they wait at a barrier.
#[derive(Clone, Copy, Debug)]
pub(super) enum Waiting {
    /// In format 1, each has a stack of its own.
    Stacks,
    /// Each chunk of so many neighbours in a row has a context of so many bytes.
    Contexts { lanes: u32, size: u32 },
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) space: Space,
    /// The value's type, or what the pointer points to.
    pub(super) of: Type,
}

/// An argument's address space, numbered as in the SPU's runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Value = 0,
    Global = 1,
    Constant = 2,
    Local = 3,
}

impl Record {
    pub(super) fn has_barriers(&self) -> bool {
        self.flags & 1 != 0
    }

    /// The dimension along which work-items are lanes.
    pub(super) fn lane_axis(&self) -> usize {
        (self.flags >> 1 & 1) as usize
    }
}

pub(super) fn read(program: &Program) -> Result<Vec<Record>> {
    let damaged = || Error::Program("its registry of kernels is damaged\n  help: build it again".into());
    let section = section_data(program, SECTION).ok_or_else(|| {
        Error::Program("it has no kernels\n  help: build it from `.cl` files with `spe_build::Build`".into())
    })?;
    let mut reader = Reader(section);
    let mut records = Vec::new();
    while !reader.0.is_empty() {
        let version = reader.word().ok_or_else(damaged)?;
        if !(1..=VERSION).contains(&version) {
            return Err(Error::format(version, VERSION, "the same release of `spe-build`"));
        }
        records.push(reader.record(version).ok_or_else(damaged)?);
    }
    Ok(records)
}

/// What is left of a stream of big-endian words and C strings.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn word(&mut self) -> Option<u32> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u32::from_be_bytes(*word))
    }

    fn size(&mut self) -> Option<usize> {
        self.word().map(|word| word as usize)
    }

    fn text(&mut self) -> Option<String> {
        let text = CStr::from_bytes_until_nul(self.0).ok()?;
        self.0 = &self.0[text.count_bytes() + 1..];
        Some(text.to_string_lossy().into())
    }

    fn record(&mut self, version: u32) -> Option<Record> {
        Some(Record {
            name: self.text()?,
            entry: self.word()?,
            reserved: self.word()?,
            locals: self.word()?,
            stack: self.word()?,
            flags: self.word()?,
            waiting: match version {
                1 => Waiting::Stacks,
                _ => {
                    Waiting::Contexts { lanes: self.word().filter(|&lanes| lanes != 0)?, size: self.word()? }
                }
            },
            required_group: Some([self.word()?, self.word()?, self.word()?])
                .filter(|size| !size.contains(&0)),
            parameters: (0..self.size().filter(|&count| count <= MAX_ARGS)?)
                .map(|_| self.parameter())
                .collect::<Option<_>>()?,
        })
    }

    fn parameter(&mut self) -> Option<Parameter> {
        let name = self.text()?;
        let space = *[Space::Value, Space::Global, Space::Constant, Space::Local].get(self.size()?)?;
        Some(Parameter { name, space, of: self.read_type(0)? })
    }

    fn read_type(&mut self, depth: usize) -> Option<Type> {
        let (kind, size, align, name) = (self.word()?, self.size()?, self.size()?, self.text()?);
        let shape = match kind {
            _ if depth > MAX_DEPTH || !align.is_power_of_two() => return None,
            0 => Shape::Void,
            1 => Shape::Number(name),
            2 => Shape::Struct(name, self.fields(depth + 1)?),
            3 => self.fields(depth + 1).map(|_| Shape::Union(name))?,
            4 => {
                let len = self.size()?;
                Shape::Array(Box::new(self.read_type(depth + 1)?), len)
            }
            _ => return None,
        };
        Some(Type { size, align, shape })
    }

    fn fields(&mut self, depth: usize) -> Option<Vec<Field>> {
        (0..self.word()?)
            .map(|_| Some(Field { name: self.text()?, offset: self.size()?, of: self.read_type(depth)? }))
            .collect()
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parameter { name, space, of } = self;
        match space {
            Space::Value => write!(f, "{of} {name}"),
            Space::Global => write!(f, "__global {of} *{name}"),
            Space::Constant => write!(f, "__constant {of} *{name}"),
            Space::Local => write!(f, "__local {of} *{name}"),
        }
    }
}
