//! What `spe_offload.h` records of a function, and how a loop is cut into slices and tiles.

use std::fmt;
use std::ops::Range;

use ppu_host::internal::address;
use ppu_host::{Context, be};

use crate::kernel::args::Content;
use crate::{Arg, Error, Machine, Program, Result};

/// `SPE__VERSION`, which covers all that the header shares with this module.
const VERSION: u32 = 1;
const MAX_STREAMS: usize = 8;
const WRITTEN: u32 = 2;
/// DMA needs both ends aligned to a quadword, and is fastest between lines.
const QUADWORD: u64 = 16;
const LINE: u64 = 128;
/// The most bytes that one DMA command moves. A larger tile would only make the first one arrive later.
const MAX_TRANSFER: u64 = 0x4000;

ppu_host::plain! {
    struct Stream {
        element_bytes: be::U32,
        access: be::U32,
    }

    /// `struct spe__entry`.
    struct Record {
        version: be::U32,
        params_bytes: be::U32,
        tile_bytes: be::U32,
        pointers: [be::U32; 2],
        streams: [Stream; MAX_STREAMS],
    }

    /// `struct spe__order`: how a run is divided among the workers, and the address of each stream.
    #[derive(Default)]
    pub(super) struct Order {
        workers: be::U32,
        length: be::U32,
        slice: be::U32,
        tile: be::U32,
        addresses: [be::U32; MAX_STREAMS],
    }
}

/// One function of a program. `Display` prints its name and its streams.
pub(super) struct Entry<'a> {
    name: &'a str,
    pub(super) address: u32,
    record: Record,
}

impl<'a> Entry<'a> {
    /// Reads the record of the function `name` from `spe`, which must have `program` loaded.
    pub(super) fn find(program: &Program, spe: &Context, name: &'a str) -> Result<Entry<'a>> {
        let symbol = program.symbol(&format!("spe_offload_{name}")).map_err(|_| {
            Error::Invalid(format!(
                "the program offloads no function `{name}`\n  \
                 help: name it in `SPE_OFFLOAD` or `SPE_OFFLOAD_LOOP`, and do not strip the program"
            ))
        })?;
        let record: Record = spe.local_store().get(symbol.address)?;
        if record.version != VERSION {
            return Err(Error::format(record.version.get(), VERSION, "this release's spe_offload.h"));
        } else if record.params_bytes > ppu_host::LOCAL_STORE_SIZE {
            return Err(Error::Program(format!("its record of `{name}` is damaged\n  help: build it again")));
        }
        Ok(Entry { name, address: symbol.address, record })
    }

    fn streams(&self) -> impl Iterator<Item = &Stream> + Clone {
        self.record.streams.iter().take_while(|stream| stream.access != 0)
    }

    fn element_sizes(&self) -> impl Iterator<Item = u64> + Clone {
        self.streams().map(|stream| stream.element_bytes.get().into())
    }

    /// Checks a run's arguments, and says what each of the `workers` is to do.
    pub(super) fn order(
        &self,
        machine: &Machine,
        workers: usize,
        params_bytes: usize,
        args: &[Arg],
    ) -> Result<Order> {
        let expected = self.streams().count();
        if params_bytes != self.record.params_bytes.get() as usize {
            return Err(Error::Invalid(format!(
                "the parameters of `{}` have {} bytes, but it was given {params_bytes}",
                self.name, self.record.params_bytes
            )));
        } else if args.len() != expected {
            return Err(Error::ArgumentCount { signature: self.to_string(), expected, given: args.len() });
        }
        let mut order = Order { workers: (workers as u32).into(), ..Order::default() };
        let mut ranges = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            let range = self.stream_range(machine, arg, &ranges).map_err(|problem| Error::Argument {
                signature: self.to_string(),
                index,
                problem,
            })?;
            order.addresses[index].set(range.start as u32);
            ranges.push(range);
        }
        if let Some(first) = ranges.first() {
            let length = (first.end - first.start) / args[0].of.size as u64;
            let slice = length.div_ceil(workers as u64).next_multiple_of(self.step(LINE));
            [order.length, order.slice, order.tile] =
                [length, slice, self.tile()?].map(|count| (count as u32).into());
        }
        Ok(order)
    }

    /// Checks `arg` as the stream that follows the `earlier` ones, and gives its address range. An error is a
    /// phrase to follow "argument 2 of the loop".
    fn stream_range(
        &self,
        machine: &Machine,
        arg: &Arg,
        earlier: &[Range<u64>],
    ) -> Result<Range<u64>, String> {
        let Stream { element_bytes, access } = self.record.streams[earlier.len()];
        let buffer = match &arg.content {
            Content::Buffer(buffer) if arg.of.size == element_bytes.get() as usize && arg.of.size != 0 => {
                buffer
            }
            _ => {
                let given = arg.of.size;
                return Err(format!(
                    "is a buffer of {element_bytes}-byte elements, but was given {arg:?}, which has {given} bytes"
                ));
            }
        };
        let start = address(machine, buffer).map_err(|error| format!("cannot be used: {error}"))?.get();
        let (range, length) = (start..start + buffer.len() as u64, (buffer.len() / arg.of.size) as u64);
        if !start.is_multiple_of(QUADWORD) {
            return Err(format!(
                "must be aligned to 16 bytes, but the slice starts {} past such a boundary",
                start % QUADWORD
            ));
        }
        for (index, (other, stream)) in earlier.iter().zip(self.streams()).enumerate() {
            let other_length = (other.end - other.start) / u64::from(stream.element_bytes.get());
            let writes = [access, stream.access].map(|access| access & WRITTEN != 0);
            let overlaps = range.start < other.end && other.start < range.end;
            if length != other_length {
                return Err(format!("has {length} elements, but argument {index} has {other_length}"));
            } else if overlaps && (writes == [true; 2] || (writes.contains(&true) && range != *other)) {
                return Err(format!(
                    "overlaps argument {index}, so tiles would race\n  \
                     help: a buffer that is written may be given again only whole, and to be read"
                ));
            }
        }
        Ok(range)
    }

    /// The fewest elements that make a multiple of `bytes`, a power of two, in every stream.
    fn step(&self, bytes: u64) -> u64 {
        self.element_sizes().map(|size| bytes >> size.trailing_zeros().min(bytes.ilog2())).max().unwrap_or(1)
    }

    /// The elements of a tile: whole lines if they fit, or else quadwords.
    fn tile(&self) -> Result<u64> {
        let sizes = self.element_sizes();
        let needed =
            |tile: u64| 2 * sizes.clone().map(|size| (tile * size).next_multiple_of(LINE)).sum::<u64>();
        let available = u64::from(self.record.tile_bytes.get());
        let most = (MAX_TRANSFER / sizes.clone().max().unwrap_or(1)).max(self.step(QUADWORD));
        let largest = |step: u64| {
            (1..=most / step).rev().map(|steps| steps * step).find(|&tile| needed(tile) <= available)
        };
        largest(self.step(LINE)).or_else(|| largest(self.step(QUADWORD))).ok_or_else(|| Error::LocalStore {
            name: self.name.into(),
            needed: needed(self.step(QUADWORD)),
            available,
            reasons: "  note: that is for two of its smallest tiles\n  help: define SPE_OFFLOAD_TILE_BYTES to be more"
                .into(),
        })
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |stream: &Stream| match stream.access.get() {
            1 => "SPE_IN",
            WRITTEN => "SPE_OUT",
            _ => "SPE_INOUT",
        };
        write!(f, "{}({})", self.name, Vec::from_iter(self.streams().map(name)).join(", "))
    }
}
