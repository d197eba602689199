//! Explains why an SPE stopped in the middle of a launch.

use ppu_host::{Context, Stop, be};

use super::launch::Launch;
use super::registry::Space;
use crate::Error;

/// With this status the SPU's runtime says that it found a mistake, and has described it at [`SYMBOL`].
const MISTAKE: u8 = 86;
const SYMBOL: &str = "spe_kernel_fault";

pub(super) fn explain(launch: &Launch, spe: &Context, cause: &ppu_host::Error) -> Error {
    let is_mistake = matches!(cause, ppu_host::Error::Stopped(Stop::Exit(MISTAKE)));
    let report = is_mistake.then(|| describe_mistake(launch, spe)).flatten();
    Error::fault(launch.kernel.name(), report.unwrap_or_else(|| cause.to_string()))
}

fn describe_mistake(launch: &Launch, spe: &Context) -> Option<String> {
    let record = spe.local_store().get::<[[be::U32; 4]; 3]>(SYMBOL).ok()?;
    let [[code, pc, address, size], item, group] = record.map(|quad| quad.map(be::U32::get));
    let (title, detail) = match code {
        1 => ("access outside every buffer", describe_access(launch, address.into(), size)),
        2 => ("unmatched barrier", "waits here, but another work-item of the group has ended".into()),
        3 => ("local store is too small", format!("needs {size} bytes")),
        4 => (
            "unmatched barrier",
            "waits here, and another work-item of the group at a different barrier".into(),
        ),
        _ => return None,
    };
    let dimensions = launch.grid.dimensions;
    Some(format!(
        "{title} on SPE {}\n  --> {}  {detail}\n  note: in work-item {:?} of group {:?}",
        spe.id(),
        launch.kernel.program.locate(pc),
        &item[..dimensions],
        &group[..dimensions],
    ))
}

/// Places an address by the buffer argument that is nearest to it.
fn describe_access(launch: &Launch, address: u64, size: u32) -> String {
    let what = if size == 0 {
        format!("reaches {address:#x}")
    } else {
        format!("reaches {size} bytes at {address:#x}")
    };
    let buffers = launch.slots.iter().zip(&launch.kernel.record.parameters);
    let nearest = buffers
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
