//! Ranges, and how SPEs share them.

use std::array;

use spe_rt::{Device, Float, Int, Kernel, Local, NdRange, Program, Queue, Result, Uint, Uint16};

use crate::{KERNELS, LONG, assert_fails, device, ints, kernel, machine};

/// Launches the kernel `survey`, checks that each of the `items` ran once, and gives the ids and sizes that
/// each recorded.
fn survey<const D: usize>(queue: &Queue, range: NdRange<D>, items: usize) -> Result<Vec<[usize; 16]>> {
    let cell = queue.device().machine();
    let (visits, places) = (cell.buffer::<Uint>(items)?, cell.buffer::<Uint16>(items)?);
    queue.launch(&kernel("survey"), range, (&visits, &places))?.wait()?;
    assert!(visits.to_vec() == vec![1; items], "{range:?}");
    Ok(places.to_vec().iter().map(|place| place.get().map(|word| word as usize)).collect())
}

fn check_ids<const D: usize>(
    queue: &Queue,
    size: [usize; D],
    offset: [usize; D],
    group: [usize; D],
) -> Result<()>
where
    [usize; D]: spe_rt::Extent<D>,
{
    let places = survey(queue, NdRange::new(size).offset(offset).group(group), size.iter().product())?;
    let widen =
        |sizes: [usize; D], rest| -> [usize; 3] { array::from_fn(|axis| *sizes.get(axis).unwrap_or(&rest)) };
    let (size, offset, group) = (widen(size, 1), widen(offset, 0), widen(group, 1));
    for (linear, place) in places.into_iter().enumerate() {
        let id = [linear % size[0], linear / size[0] % size[1], linear / size[0] / size[1]];
        for axis in 0..3 {
            let (number, within) = (id[axis] / group[axis], id[axis] % group[axis]);
            let expected =
                [offset[axis] + id[axis], number, within, group[axis].min(size[axis] - number * group[axis])];
            assert_eq!([0, 3, 6, 9].map(|field| place[field + axis]), expected, "axis {axis} of {id:?}");
        }
        assert_eq!(place[12], D);
    }
    Ok(())
}

#[test]
fn every_item_runs_once_with_offsets_and_uneven_groups() -> Result<()> {
    let queue = device()?.queue();
    check_ids(&queue, [101], [u32::MAX as usize - 101], [7])?;
    check_ids(&queue, [3], [0], [50])?;
    check_ids(&queue, [13, 5], [2, 1000], [4, 2])?;
    check_ids(&queue, [5, 4, 7], [1, 2, 3], [2, 4, 3])
}

#[test]
fn a_group_size_is_chosen_that_covers_any_range_with_work_for_every_spe() -> Result<()> {
    let queue = device()?.queue();
    survey(&queue, NdRange::new(1), 1)?;
    survey(&queue, NdRange::new([0, 5]), 0)?;
    survey(&queue, NdRange::new([2, 31, 3]), 186)?;
    let last = survey(&queue, NdRange::new(999), 999)?[998];
    assert!(last[3] >= 3 * 4 && last[3] < 100, "it made {} groups", last[3] + 1);
    Ok(())
}

#[test]
fn a_chosen_group_shrinks_to_fit_local_store() -> Result<()> {
    let queue = device()?.queue();
    let (buffer, reverse) = (ints(&queue, 0..64)?, kernel("reverse_with_arrays"));
    let launch =
        |range: NdRange<1>, scratch| queue.launch(&reverse, range, (&buffer, Local::<Int>::new(scratch)));
    let scratch =
        (0..0x10000).rev().step_by(256).find(|&scratch| launch(NdRange::new(0).group(4), scratch).is_ok());
    assert_fails(launch(NdRange::new(64).group(64), scratch.unwrap()), &["a group can have"]);
    launch(NdRange::new(64), scratch.unwrap())?.wait()?;
    let group = buffer.get(0)?.get() + 1;
    assert!((4..64).contains(&group));
    assert_eq!(buffer.to_vec(), Vec::from_iter((0..64).map(|index| index ^ (group - 1))));
    Ok(())
}

#[test]
fn a_required_group_size_is_the_default_and_the_only_one() -> Result<()> {
    let queue = device()?.queue();
    let (size, fixed) = (ints(&queue, [0])?.cast::<Uint>()?, kernel("fixed_groups"));
    queue.launch(&fixed, [8, 8], (&size,))?.wait()?;
    assert_eq!(size.to_vec(), [42]);
    assert_fails(
        queue.launch(&fixed, NdRange::new([8, 8]).group([2, 4]), (&size,)),
        &["[4, 2, 1], not [2, 4]"],
    );
    assert_fails(queue.launch(&fixed, 8, (&size,)), &["[4, 2, 1], in a range of [8]"]);
    Ok(())
}

#[test]
fn impossible_ranges_are_refused() -> Result<()> {
    let (queue, nothing) = (device()?.queue(), kernel("nothing"));
    let huge = NdRange::new([1 << 30; 3]);
    assert_fails(queue.launch(&nothing, NdRange::new(8).group(0), ()), &["`nothing`", "not [0]"]);
    assert_fails(
        queue.launch(&nothing, NdRange::new(8).offset(usize::MAX), ()),
        &["dimension 0 has 8 items"],
    );
    assert_fails(queue.launch(&nothing, huge.group([usize::MAX; 3]), ()), &["a group must have"]);
    assert_fails(queue.launch(&nothing, huge, ()), &["groups, and the most is 2147483647"]);
    Ok(())
}

#[test]
fn other_spes_take_over_the_groups_that_a_stuck_one_has_not_claimed() -> Result<()> {
    let queue = Device::with_spes(&machine()?, 2)?.queue();
    let counter = ints(&queue, [0])?.cast::<Uint>()?;
    // An even split would leave 31 groups behind the first, which waits for 50 of the other 63.
    queue.launch(&kernel("await_count"), NdRange::new(64).group(1), (&counter, 50u32))?.wait_timeout(LONG)?;
    assert_eq!(counter.to_vec(), [63]);
    Ok(())
}

#[test]
fn independent_launches_run_at_once() -> Result<()> {
    let queue = device()?.queue_builder().out_of_order().build();
    let (counter, count) = (ints(&queue, [0])?.cast::<Uint>()?, kernel("await_count"));
    let waiting = queue.launch(&count, 1, (&counter, 1u32))?;
    queue.launch(&count, NdRange::new(1).offset(1), (&counter, 0u32))?;
    waiting.wait_timeout(LONG)
}

#[test]
fn kernels_of_two_programs_take_turns_on_one_spe() -> Result<()> {
    let cell = machine()?;
    let queue = Device::with_spes(&cell, 1)?.queue();
    let other = Program::from_bytes(include_bytes!("../../examples/spu/vector_add.elf"))?;
    let (sum, count) = (cell.buffer_from(&[Float::new(1.0)])?, ints(&queue, [0])?);
    for _ in 0..3 {
        queue.launch(&Kernel::new(&other, "vector_add")?, 1, (&sum, &sum, &sum))?;
        queue.launch(&kernel("add"), 1, (&count, 1))?;
    }
    queue.finish()?;
    assert_eq!((sum.get(0)?.get(), count.get(0)?.get()), (8.0, 3));
    Ok(())
}

#[test]
fn an_unknown_kernel_is_answered_with_the_names_that_there_are() -> Result<()> {
    let count = format!("it has {}, among them `survey`", Kernel::all(&KERNELS)?.len());
    assert_fails(Kernel::new(&KERNELS, "surveys"), &["no kernel `surveys`", &count]);
    let plain_c = Program::from_bytes(include_bytes!("../spu/offload.elf"))?;
    assert_fails(Kernel::new(&plain_c, "add"), &["it has no kernels"]);
    assert_eq!(kernel("add").to_string(), "add(__global int *values, int addend)");
    Ok(())
}

#[test]
fn a_damaged_or_later_registry_is_an_error_or_is_harmless() -> Result<()> {
    let (queue, whole) = (device()?.queue(), include_bytes!("../../examples/spu/vector_add.elf"));
    let start = whole.windows(15).position(|bytes| bytes == b"\0\0\0\x02vector_add\0").unwrap();
    let buffer = ints(&queue, [0])?.cast::<Float>()?;
    let mut refusals = 0;
    for offset in start..start + 80 {
        let mut bytes = whole.to_vec();
        bytes[offset] ^= 0xFF;
        let kernel = Kernel::new(&Program::from_bytes(&bytes)?, "vector_add");
        refusals += usize::from(
            kernel.and_then(|kernel| queue.launch(&kernel, 0, (&buffer, &buffer, &buffer))).is_err(),
        );
    }
    assert!(refusals >= 30, "{refusals}");
    let mut later = whole.to_vec();
    later[start + 3] = 3;
    assert_fails(Kernel::all(&Program::from_bytes(&later)?), &["in format 3", "formats up to 2"]);
    queue.finish()
}
