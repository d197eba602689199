//! Writes, reads, copies and fills.

use spe_rt::{Int, Result, Short3};

use crate::{assert_fails, device, ints, machine};

#[test]
fn a_read_gives_what_the_buffer_held_at_its_place_in_the_queue() -> Result<()> {
    let queue = device()?.queue();
    let (a, b) = (ints(&queue, [0; 4])?, ints(&queue, [0; 4])?);
    queue.write(&a, [1, 2, 3, 4])?;
    queue.copy(&a, &b)?;
    let before = queue.read(&b)?;
    queue.fill(&b.slice(1..3)?, -1)?;
    assert_eq!(queue.read(&b)?.wait()?, [1, -1, -1, 4]);
    assert_eq!(before.wait()?, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_long_copy_may_overlap_in_either_direction() -> Result<()> {
    const LEN: usize = 40_000;
    let queue = device()?.queue();
    for (from, to) in [(0, 3), (3, 0)] {
        let buffer = ints(&queue, 0..LEN as i32 + 3)?;
        let mut expected = buffer.to_vec();
        expected.copy_within(from..from + LEN, to);
        queue.copy(&buffer.slice(from..from + LEN)?, &buffer.slice(to..to + LEN)?)?.wait()?;
        assert!(buffer.to_vec() == expected);
    }
    Ok(())
}

#[test]
fn a_fill_reaches_every_element_of_any_length() -> Result<()> {
    let queue = device()?.queue();
    for len in [0, 1, 8192, 20_001] {
        let buffer = queue.device().machine().buffer::<Short3>(len)?;
        queue.fill(&buffer, [1, -2, 3])?;
        assert!(queue.read(&buffer)?.wait()? == vec![Short3::new([1, -2, 3]); len]);
    }
    Ok(())
}

#[test]
fn unequal_lengths_and_foreign_buffers_are_refused() -> Result<()> {
    let queue = device()?.queue();
    let (buffer, foreign) = (ints(&queue, [0; 4])?, machine()?.buffer::<Int>(4)?);
    assert_fails(queue.write(&buffer, [1; 3]), &["write 3 elements to a buffer of 4"]);
    assert_fails(queue.write(&buffer, [1; 9]), &["write 9 elements"]);
    assert_fails(queue.write(&buffer, 1..), &["more than 4 elements"]);
    assert_fails(queue.copy(&buffer.slice(0..2)?, &buffer), &["copy 2 elements to a buffer of 4"]);
    assert_fails(queue.copy(&foreign, &buffer), &["another machine"]);
    assert_fails(queue.read(&foreign), &["another machine"]);
    queue.finish()?;
    assert_eq!(buffer.to_vec(), [0; 4]);
    Ok(())
}
