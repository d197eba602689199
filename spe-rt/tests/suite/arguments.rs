//! Arguments: their capture, and their checks.

use spe_rt::{
    Arg, Args, Buffer, ClType, Double, Double16, Error, Event, Float, Float3, Int, Int4, Local, Long,
    NdRange, Queue, Result, Short, Uchar, Ulong, cl_struct,
};

use crate::types::Body;
use crate::{assert_fails, device, ints, kernel, machine};

fn body(tag: u8) -> Body {
    Body { tag, position: [1.0, 2.0, 3.5].into(), ids: [1, -1 << 40].map(Long::new), ..Body::default() }
}

#[test]
fn sixteen_arguments_of_every_kind_arrive() -> Result<()> {
    let queue = device()?.queue();
    let cell = queue.device().machine();
    let (out, table) = (cell.buffer::<Double>(16)?, cell.buffer_from(&[0, 0, 0, -9].map(Short::new))?);
    let (ints, doubles) =
        (Int4::new([0, 0, 0, -7]), Double16::new(std::array::from_fn(|index| index as f64)));
    #[rustfmt::skip]
    let args = (
        &out, -1i8, 255u8, -300i16, 60_000u16, -70_000i32, 3u32 << 30, -1i64 << 33, 1u64 << 63, 0.25f32, 1e100f64,
        ints, doubles, body(200), &table.slice(1..4)?, Local::<Int>::new(2),
    );
    queue.launch(&kernel("sixteen"), 1, args)?;
    let two = |power| 2f64.powi(power);
    #[rustfmt::skip]
    let expected = [
        -1.0, 255.0, -300.0, 60_000.0, -70_000.0, 3.0 * two(30), -two(33), two(63), 0.25, 1e100,
        -7.0, 15.0, 200.0, 3.5, -two(40), -9.0,
    ];
    assert_eq!(queue.read(&out)?.wait()?, expected);
    Ok(())
}

#[test]
fn values_are_captured_at_enqueue_and_buffers_are_kept_alive() -> Result<()> {
    let device = device()?;
    let (queue, gate) = (device.queue(), device.user_event());
    let (total, add) = (ints(&queue, [0])?, kernel("add"));
    queue.after([&gate]).launch(&add, 1, (&ints(&queue, [0])?, 1))?;
    for addend in [1, 20, 300] {
        queue.launch(&add, 1, vec![Arg::from(&total), Int::new(addend).into()])?;
    }
    gate.complete();
    assert_eq!(queue.read(&total)?.wait()?, [321]);
    Ok(())
}

#[test]
fn a_struct_can_be_the_element_of_a_slice() -> Result<()> {
    let queue = device()?.queue();
    let bodies = queue.device().machine().buffer_from(&[1, 2, 3].map(body))?;
    queue.launch(&kernel("age"), 2, (&bodies.slice(1..3)?,))?.wait()?;
    assert_eq!(Vec::from_iter(bodies.to_vec().iter().map(|body| body.ids[1].get() + (1 << 40))), [0, 2, 3]);
    Ok(())
}

#[test]
fn a_void_pointer_takes_any_buffer_or_none() -> Result<()> {
    let queue = device()?.queue();
    let (answer, buffer) = (ints(&queue, [9])?, queue.device().machine().buffer::<Body>(1)?);
    for (pointer, is_null) in [(Some(&buffer), 0), (None, 1)] {
        queue.launch(&kernel("is_null"), 1, (&answer, pointer))?;
        assert_eq!(queue.read(&answer)?.wait()?, [is_null]);
    }
    Ok(())
}

#[test]
fn wrong_arguments_are_refused_with_the_signature() -> Result<()> {
    let queue = device()?.queue_builder().record().build();
    let (buffer, add) = (ints(&queue, [0; 4])?, kernel("add"));
    let refused = |args: Args, parts: &[&str]| assert_fails(queue.launch(&add, 1, args), parts);
    refused(
        (&buffer,).into(),
        &["`add(__global int *values, int addend)` takes 2 arguments, but was given 1"],
    );
    refused((&buffer, 1u32).into(), &["argument 1 of", "is `int addend`, but was given a value of `uint`"]);
    refused((&buffer.cast::<Float>()?, 1).into(), &["argument 0 of", "a buffer of `float`", "`cast`"]);
    refused((1, 1).into(), &["is `__global int *values`, but was given a value of `int`"]);
    refused((Local::<Int>::new(1), 1).into(), &["local memory of `int`"]);
    refused((&machine()?.buffer::<Int>(1)?, 1).into(), &["argument 0 of", "another machine"]);
    refused(
        (&buffer.cast::<u8>()?.slice(3..7)?.cast::<Int>()?, 1).into(),
        &["aligned to 4 bytes", "starts 3 past"],
    );
    assert_fails(queue.launch(&kernel("reverse_groups"), 1, (&buffer, &buffer)), &["Local::<T>::new"]);
    assert!(queue.take_events().is_empty());
    Ok(())
}

cl_struct! {
    struct Renamed { kind: Uchar, _gap: [u8; 15], place: Float3, numbers: [Long; 2] }
    struct Unsigned { tag: Uchar, _gap: [u8; 15], position: Float3, ids: [Ulong; 2] }
    struct Swapped { tag: Uchar, _gap: [u8; 15], ids: [Long; 2], position: Float3 }
    struct Extra { tag: Uchar, flags: [u8; 15], position: Float3, ids: [Long; 2] }
    struct Shorter { tag: Uchar, _gap: [u8; 15], position: Float3 }
    struct Longer { tag: Uchar, _gap: [u8; 15], position: Float3, ids: [Long; 2], _more: Int4 }
}

#[test]
fn structs_are_compared_field_by_field() -> Result<()> {
    fn launch<T: ClType>(queue: &Queue) -> Result<Event> {
        queue.launch(&kernel("age"), 0, (None::<&Buffer<T>>,))
    }
    let queue = device()?.queue();
    launch::<Renamed>(&queue)?.wait()?;
    assert_fails(
        launch::<Unsigned>(&queue),
        &["in the field `ids`, the kernel has `long` where the host has `ulong`"],
    );
    assert_fails(
        launch::<Swapped>(&queue),
        &["`position` is at byte 16 in the kernel, and at 32 on the host"],
    );
    assert_fails(launch::<Extra>(&queue), &["no field at byte 1, where the host has `flags`"]);
    assert_fails(launch::<Shorter>(&queue), &["the host has no field at byte 32"]);
    assert_fails(launch::<Longer>(&queue), &["has 48 bytes, and the host's `Longer` has 64"]);
    Ok(())
}

#[test]
fn the_largest_group_that_is_accepted_runs_and_the_next_is_refused_with_the_numbers() -> Result<()> {
    let queue = device()?.queue();
    let (buffer, reverse) = (ints(&queue, 0..2048)?, kernel("reverse_with_arrays"));
    let launch = |items, group, scratch| {
        queue.launch(&reverse, NdRange::new(items).group(group), (&buffer, Local::<Int>::new(scratch)))
    };
    let most = Vec::from_iter(1..2048).partition_point(|&group| launch(0, group, 2048).is_ok());
    launch(most, most, 2048)?.wait()?;
    assert_eq!(buffer.get(0)?, most as i32 - 1);
    let advice = format!("a group can have {most} work-items");
    assert_fails(launch(most + 1, most + 1, 2048), &["but there are 262144", "arguments 8192", &advice]);
    for scratch in [1 << 16, usize::MAX] {
        assert!(matches!(launch(1, 1, scratch), Err(Error::LocalStore { needed: 262_145.., .. })));
    }
    Ok(())
}
