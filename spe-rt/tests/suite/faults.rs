//! Kernels that go wrong.

use spe_rt::{Buffer, Error, Int, NdRange, Result, Status};

use crate::{assert_fails, device, ints, is_simulated, kernel};

fn line(comment: &str) -> String {
    crate::line("kernels.cl", include_str!("../spu/kernels.cl"), comment)
}

#[test]
fn a_fault_fails_its_event_and_the_queue_stays_usable() -> Result<()> {
    let queue = device()?.queue();
    let (buffer, divide) = (ints(&queue, [0; 100])?, kernel("divide"));
    // libspe2 does not say which instruction halted.
    let place = if is_simulated() { line("The dividing line") } else { "SPE".into() };
    for culprit in [0, 57, 99] {
        queue.write(&buffer, (0..100).map(|index| i32::from(index != culprit)))?;
        let (launch, read) = (queue.launch(&divide, 100, (&buffer,))?, queue.read(&buffer)?);
        assert_fails(read.wait(), &["depends on `divide`", &place]);
        assert!(matches!(launch.wait(), Err(Error::Fault { name, .. }) if name == "divide"));

        queue.fill(&buffer, 8)?;
        queue.launch(&divide, 100, (&buffer,))?;
        assert_eq!(queue.read(&buffer)?.wait()?, [125; 100]);
    }
    queue.finish()
}

#[test]
fn an_access_outside_a_buffer_names_the_line_the_element_and_the_item() -> Result<()> {
    let queue = device()?.queue();
    let buffer = ints(&queue, [0; 10])?;
    queue.launch(&kernel("store_at"), NdRange::new(1).offset(5), (&buffer, 995))?;
    let parts =
        ["`store_at` failed", &line("The storing line"), "`values[1000]`; it has 10", "work-item [5]"];
    assert_fails(queue.finish(), &parts);
    queue.launch(&kernel("store_at"), 1, (None::<&Buffer<Int>>, 0))?;
    assert_fails(queue.finish(), &["`values` is null"]);
    Ok(())
}

#[test]
fn a_barrier_that_an_item_skips_is_reported() -> Result<()> {
    let queue = device()?.queue();
    queue.launch(&kernel("skip_barrier"), NdRange::new(12).group(4), ())?;
    assert_fails(queue.finish(), &["unmatched barrier", &line("The waiting line")]);
    Ok(())
}

#[test]
fn a_fault_leaves_a_launch_on_another_spe_alone() -> Result<()> {
    let queue = device()?.queue_builder().out_of_order().build();
    let counter = ints(&queue, [0])?.cast::<spe_rt::Uint>()?;
    let waiting = queue.launch(&kernel("await_count"), 1, (&counter, 1u32))?;
    assert_fails(queue.launch(&kernel("divide"), 4, (&ints(&queue, [0; 4])?,))?.wait(), &["`divide` failed"]);
    assert_eq!(waiting.status(), Status::Running);
    counter.atomic(0)?.store(1);
    queue.finish()
}
