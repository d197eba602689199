//! Explains why an SPE stopped in the middle of a launch.

use ppu_host::{Context, Stop, be};

use super::launch::Launch;
use super::registry::{Space, Waiting};
use crate::{Error, resident};

/// The exit status of an SPE whose runtime has detected a fault, and written its record at [`RECORD_SYMBOL`].
const FAULT_STATUS: u8 = 86;
const RECORD_SYMBOL: &str = "spe_kernel_fault";

pub(super) fn explain(launch: &Launch, spe: &Context, cause: &ppu_host::Error) -> Error {
    let has_record = matches!(cause, ppu_host::Error::Stopped(Stop::Exit(FAULT_STATUS)));
    let report = has_record.then(|| describe_fault(launch, spe)).flatten();
    Error::fault(launch.kernel.name(), report.unwrap_or_else(|| resident::describe(cause)))
}

fn describe_fault(launch: &Launch, spe: &Context) -> Option<String> {
    let record = spe.local_store().get::<[[be::U32; 4]; 3]>(RECORD_SYMBOL).ok()?;
    let [[code, pc, address, size], item, group] = record.map(|quad| quad.map(be::U32::get));
    let (title, detail) = match code {
        1 => match launch.kernel.record.waiting {
            // Format 1 does not say which argument the pointer came from.
            Waiting::Contexts { .. } if (item[3] as usize) < launch.slots.len() => (
                "access outside its buffer",
                describe_access(launch, address.into(), size, Some(item[3] as usize)),
            ),
            _ => ("access outside every buffer", describe_access(launch, address.into(), size, None)),
        },
        // Only images of format 1 give the codes 2 to 4.
        2 => ("unmatched barrier", "waits here, but another work-item of the group has ended".into()),
        3 => ("local store is too small", format!("needs {size} bytes")),
        4 => (
            "unmatched barrier",
            "waits here, and another work-item of the group at a different barrier".into(),
        ),
        5 => ("unmatched barrier", "only some of the group's work-items wait here".into()),
        _ => return None,
    };
    let dimensions = launch.grid.dimensions;
    let work_item =
        if code == 5 { String::new() } else { format!("work-item {:?} of ", &item[..dimensions]) };
    Some(format!(
        "{title} on SPE {}\n  --> {}  {detail}\n  note: in {work_item}group {:?}",
        spe.id(),
        launch.kernel.program.locate(pc),
        &group[..dimensions],
    ))
}

/// Describes an out-of-bounds access relative to `argument`, or else to the nearest buffer.
fn describe_access(launch: &Launch, address: u64, size: u32, argument: Option<usize>) -> String {
    let what = if size == 0 {
        format!("reaches {address:#x}")
    } else {
        format!("reaches {size} bytes at {address:#x}")
    };
    let buffers = launch.slots.iter().zip(&launch.kernel.record.parameters);
    let nearest = buffers
        .skip(argument.unwrap_or(0))
        .take(argument.map_or(usize::MAX, |_| 1))
        .filter(|(slot, _)| slot.space == Space::Global)
        .min_by_key(|(slot, _)| address.abs_diff(address.clamp(slot.address, slot.address + slot.bytes)));
    match nearest {
        None => what,
        Some((slot, parameter)) if slot.address == 0 => format!("{what}; `{}` is null", parameter.name),
        Some((slot, parameter)) => {
            let element = parameter.of.size.max(1) as i64;
            let index = (address as i64 - slot.address as i64).div_euclid(element);
            format!(
                "{what}, which would be `{}[{index}]`; it has {} elements",
                parameter.name,
                slot.bytes as i64 / element
            )
        }
    }
}
