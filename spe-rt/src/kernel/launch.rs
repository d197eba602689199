//! One checked launch, and the block that describes it to the SPEs.

use ppu_host::internal::address;
use ppu_host::{LOCAL_STORE_SIZE, be};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::args::Content;
use super::range::{Grid, Request};
use super::registry::{MAX_ARGS, Parameter, Record, Space};
use crate::types::layout::Shape;
use crate::{Arg, Args, Buffer, Device, Error, Kernel, Machine, Result};

/// The SPU moves and places everything in lines of this many bytes.
const LINE: u64 = 128;

type Quad = [be::U32; 4];

/// The start of the block, as `toolchain/opencl/runtime.h` declares it. Values follow it.
#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    /// The shared counter from which SPEs claim work-groups, in a cache line of its own.
    next_group: [u8; 128],
    /// Entry, bytes of `__local` variables, bytes of stack, and flags.
    kernel: Quad,
    /// The numbers of dimensions, arguments, SPEs and work-groups.
    counts: Quad,
    size: Quad,
    group: Quad,
    offset: Quad,
    groups: Quad,
    unused: [Quad; 2],
    /// The address space, size and address of each argument.
    arguments: [Quad; MAX_ARGS],
}

pub(crate) struct Launch {
    pub(crate) kernel: Kernel,
    pub(super) grid: Grid,
    pub(super) slots: Vec<Slot>,
    /// The arguments that are passed by value, as they follow the header.
    values: Vec<u8>,
    /// Keeps alive all that the kernel can reach.
    _buffers: Vec<Buffer<u8>>,
}

/// One argument. The address of a value counts from the start of the block.
pub(super) struct Slot {
    pub(super) space: Space,
    pub(super) bytes: u64,
    pub(super) address: u64,
}

impl Launch {
    pub(crate) fn new(device: &Device, kernel: &Kernel, range: Request, Args(args): Args) -> Result<Launch> {
        let record = &*kernel.record;
        let (expected, given) = (record.parameters.len(), args.len());
        if expected != given {
            return Err(Error::ArgumentCount { signature: record.to_string(), expected, given });
        }
        let (mut slots, mut values, mut buffers) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (parameter, arg)) in record.parameters.iter().zip(args).enumerate() {
            let mut slot = bind(device.machine(), parameter, &arg).map_err(|problem| Error::Argument {
                signature: record.to_string(),
                index,
                problem,
            })?;
            match arg.content {
                Content::Value(bytes) => {
                    values.resize(
                        values.len().next_multiple_of(parameter.of.align.clamp(16, LINE as usize)),
                        0,
                    );
                    slot.address = (size_of::<Header>() + values.len()) as u64;
                    values.extend(bytes);
                }
                Content::Buffer(buffer) => buffers.push(buffer),
                Content::Null | Content::Local(_) => {}
            }
            slots.push(slot);
        }
        let budget = Budget::new(record, &slots);
        let grid = range.resolve(record, device.spe_count(), budget.max_stacks())?;
        budget.check(grid.group_items())?;
        Ok(Launch { kernel: kernel.clone(), grid, slots, values, _buffers: buffers })
    }

    pub(super) fn block_len(&self) -> usize {
        size_of::<Header>() + self.values.len()
    }

    /// Writes the block, which lies at `base`, for `spes` to share.
    pub(super) fn write_block(&self, block: &Buffer<u8>, base: u32, spes: usize) -> ppu_host::Result<()> {
        let (record, grid) = (&self.kernel.record, &self.grid);
        let quad = |words: [u32; 4]| words.map(be::U32::new);
        let triple = |[x, y, z]: [u32; 3]| quad([x, y, z, 0]);
        let mut header = Header {
            kernel: quad([record.entry, record.locals, record.stack, record.flags]),
            counts: quad([grid.dimensions as u32, self.slots.len() as u32, spes as u32, grid.group_count()]),
            size: triple(grid.size),
            group: triple(grid.group),
            offset: triple(grid.offset),
            groups: triple(grid.groups),
            ..Header::new_zeroed()
        };
        for (argument, slot) in header.arguments.iter_mut().zip(&self.slots) {
            let base = if slot.space == Space::Value { base } else { 0 };
            *argument = triple([slot.space as u32, slot.bytes as u32, base + slot.address as u32]);
        }
        block.write(0, header.as_bytes())?;
        block.write(size_of::<Header>(), &self.values)
    }
}

/// Checks `arg` against `parameter`, and gives its slot. An error is a phrase to follow "argument 2 of the
/// kernel".
fn bind(machine: &Machine, parameter: &Parameter, arg: &Arg) -> Result<Slot, String> {
    let mismatch = || format!("is `{parameter}`, but was given {arg:?}");
    let (bytes, address) = match (parameter.space, &arg.content) {
        (Space::Value, Content::Value(bytes)) => (bytes.len() as u64, 0),
        (Space::Global | Space::Constant, Content::Null) => (0, 0),
        (Space::Global | Space::Constant, Content::Buffer(buffer)) => {
            let address = address(machine, buffer).map_err(|error| format!("cannot be used: {error}"))?;
            (buffer.len() as u64, address.get())
        }
        (Space::Local, Content::Local(len)) => ((*len as u64).saturating_mul(arg.of.size as u64), 0),
        (Space::Local, _) => return Err(mismatch() + "\n  help: pass `Local::<T>::new(len)`"),
        _ => return Err(mismatch()),
    };
    if let Some(difference) = parameter.of.difference(&arg.of) {
        return Err(mismatch()
            + &match (&parameter.of.shape, &arg.content) {
                (Shape::Number(_), Content::Buffer(_)) => {
                    "\n  help: `cast` gives a buffer of other elements".into()
                }
                (Shape::Number(_), _) => String::new(),
                _ => format!(
                    "\n  note: {difference}\n  help: `ClType::c_declaration` writes a struct for both sides"
                ),
            });
    }
    let align = (parameter.of.align as u64).min(LINE);
    if !address.is_multiple_of(align) {
        return Err(format!(
            "must be aligned to {align} bytes, but the slice starts {} past such a boundary",
            address % align
        ));
    }
    Ok(Slot { space: parameter.space, bytes, address })
}

/// What a work-group needs of local store.
struct Budget<'a> {
    kernel: &'a Record,
    /// The bytes of values, `__constant` buffers and `__local` arguments.
    arguments: u64,
}

impl<'a> Budget<'a> {
    fn new(kernel: &'a Record, slots: &[Slot]) -> Budget<'a> {
        let resident = slots.iter().filter(|slot| slot.space != Space::Global);
        let lines = resident.map(|slot| slot.bytes.saturating_add(slot.address % LINE).div_ceil(LINE));
        Budget { kernel, arguments: lines.fold(0, u64::saturating_add).saturating_mul(LINE) }
    }

    fn without_stacks(&self) -> u64 {
        self.arguments.saturating_add(u64::from(self.kernel.reserved) + u64::from(self.kernel.locals))
    }

    /// The bytes of one work-item's stack, plus one line for its state.
    fn stack(&self) -> u64 {
        u64::from(self.kernel.stack) + LINE
    }

    fn max_stacks(&self) -> u64 {
        u64::from(LOCAL_STORE_SIZE).saturating_sub(self.without_stacks()) / self.stack()
    }

    fn check(&self, group_items: u64) -> Result<()> {
        let Record { name, reserved, locals, .. } = self.kernel;
        let stacks = if self.kernel.has_barriers() { group_items } else { 1 };
        let help = match self.max_stacks() {
            most if stacks <= most => return Ok(()),
            0 => {
                "use less `__local` or private memory, or make large `__constant` arguments `__global`".into()
            }
            most => format!("with these arguments, a group can have {most} work-items"),
        };
        Err(Error::LocalStore {
            name: name.clone(),
            needed: self.without_stacks().saturating_add(stacks.saturating_mul(self.stack())),
            available: LOCAL_STORE_SIZE.into(),
            reasons: format!(
                "  note: the program and its cache take {reserved}, `__local` variables {locals}, arguments {}, \
                 and stacks {stacks} times {}\n  help: {help}",
                self.arguments,
                self.stack()
            ),
        })
    }
}
