//! One checked launch, and the block that describes it to the SPEs.

use ppu_host::internal::address;
use ppu_host::{LOCAL_STORE_SIZE, be};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::args::Content;
use super::range::{Grid, Request};
use super::registry::{Parameter, Record, Space, Waiting};
use crate::types::layout::Shape;
use crate::{Arg, Args, Buffer, Device, Error, Kernel, Machine, Result};

/// The SPU moves and places everything in lines of this many bytes.
const LINE: u64 = 128;

type Quad = [be::U32; 4];

/// The start of the block, as `toolchain/opencl/runtime/state.h` declares it. The address space, size and address of
/// each argument follow it, and then the values.
#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    /// The shared counter from which SPEs claim tiles (work-groups, in format 1), in a cache line of its own.
    next_group: [u8; 128],
    /// The kernel's index (its entry, in format 1), bytes of `__local` variables, bytes of stack, and flags.
    kernel: Quad,
    /// The numbers of dimensions, arguments, SPEs and work-groups.
    counts: Quad,
    size: Quad,
    group: Quad,
    offset: Quad,
    groups: Quad,
    unused: [Quad; 2],
}

/// Where the values begin in the block. The runtime always fetches the places of 16 arguments.
fn values_offset(arguments: usize) -> usize {
    size_of::<Header>() + arguments.next_multiple_of(8).max(16) * size_of::<Quad>()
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
                    slot.address = (values_offset(given) + values.len()) as u64;
                    values.extend(bytes);
                }
                Content::Buffer(buffer) => buffers.push(buffer),
                Content::Null | Content::Local(_) => {}
            }
            slots.push(slot);
        }
        let budget = Budget::new(record, &slots);
        let grid = range
            .resolve(record, device.spe_count(), |group| budget.needed(group) <= LOCAL_STORE_SIZE.into())?;
        budget.check(grid.group.map(u64::from))?;
        Ok(Launch { kernel: kernel.clone(), grid, slots, values, _buffers: buffers })
    }

    pub(super) fn block_len(&self) -> usize {
        values_offset(self.slots.len()) + self.values.len()
    }

    /// Writes the block, which lies at `base`, for `spes` to share.
    pub(super) fn write_block(&self, block: &Buffer<u8>, base: u32, spes: usize) -> ppu_host::Result<()> {
        let (record, grid) = (&self.kernel.record, &self.grid);
        let quad = |words: [u32; 4]| words.map(be::U32::new);
        let triple = |[x, y, z]: [u32; 3]| quad([x, y, z, 0]);
        let header = Header {
            kernel: quad([record.entry, record.locals, record.stack, record.flags]),
            counts: quad([grid.dimensions as u32, self.slots.len() as u32, spes as u32, grid.group_count()]),
            size: triple(grid.size),
            group: triple(grid.group),
            offset: triple(grid.offset),
            groups: triple(grid.groups),
            ..Header::new_zeroed()
        };
        let argument = |slot: &Slot| {
            let base = if slot.space == Space::Value { base } else { 0 };
            triple([slot.space as u32, slot.bytes as u32, base + slot.address as u32])
        };
        let mut bytes =
            [header.as_bytes(), self.slots.iter().map(argument).collect::<Vec<_>>().as_bytes()].concat();
        bytes.resize(values_offset(self.slots.len()), 0);
        bytes.extend(&self.values);
        block.write(0, &bytes)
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

    /// The bytes of the stack, and of what a group's work-items keep at a barrier.
    fn private(&self, mut group: [u64; 3]) -> u64 {
        group.swap(0, self.kernel.lane_axis());
        let [x, y, z] = group;
        let (stack, rows) = (u64::from(self.kernel.stack), y.saturating_mul(z));
        match self.kernel.waiting {
            Waiting::Stacks if self.kernel.has_barriers() => {
                (stack + LINE).saturating_mul(x).saturating_mul(rows)
            }
            Waiting::Stacks => stack + LINE,
            Waiting::Contexts { lanes, size } => x
                .div_ceil(lanes.into())
                .saturating_mul(rows)
                .saturating_mul(size.into())
                .saturating_add(stack + 2 * LINE),
        }
    }

    fn needed(&self, group: [u64; 3]) -> u64 {
        let fixed = u64::from(self.kernel.reserved) + u64::from(self.kernel.locals);
        self.arguments.saturating_add(fixed).saturating_add(self.private(group))
    }

    fn check(&self, group: [u64; 3]) -> Result<()> {
        let Record { name, reserved, locals, .. } = self.kernel;
        let fits = |group| self.needed(group) <= LOCAL_STORE_SIZE.into();
        if fits(group) {
            return Ok(());
        }
        let row = |items| if self.kernel.lane_axis() == 0 { [items, 1, 1] } else { [1, items, 1] };
        let help = match (1..=LOCAL_STORE_SIZE.into()).take_while(|&items| fits(row(items))).last() {
            None => {
                "use less `__local` or private memory, or make large `__constant` arguments `__global`".into()
            }
            Some(most) => format!("with these arguments, a group can have {most} work-items in one row"),
        };
        Err(Error::LocalStore {
            name: name.clone(),
            needed: self.needed(group),
            available: LOCAL_STORE_SIZE.into(),
            reasons: format!(
                "  note: the program and its cache take {reserved}, `__local` variables {locals}, arguments {}, \
                 and private memory {}\n  help: {help}",
                self.arguments,
                self.private(group)
            ),
        })
    }
}
