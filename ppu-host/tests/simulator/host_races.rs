//! The host's own accesses against unfinished transfers, and puts against the slices that it shares.

use std::time::Duration;

use ppu_host::{Buffer, Context, Error, Finding, Result, Rule, Signal, Simulator, Stop, be, wait_all};

use crate::support::program;

/// Local store from 0x8000 holds 4 KiB that count as initialised.
const FILL: &str = "dma GET, 0x8000, 8192, 4096; wait";
const PUT: &str = "dma PUT, 0x8000, 0, 4096";
const GET: &str = "dma GET, 0x8000, 0, 4096";
const TELL: &str = "wrch $SPU_WrOutMbox, $3";
const LISTEN: &str = "rdch $9, $SPU_RdInMbox";

fn setup(source: &str) -> Result<(Context, Buffer<u8>)> {
    let cell = Simulator::new()?;
    Ok((cell.load(&program(&format!("{FILL}; {source}")))?, cell.buffer(16384)?))
}

/// Starts `source` on a buffer of 16 KiB, lets `host` act, and waits.
fn run(source: &str, host: impl FnOnce(&Context, &Buffer<u8>) -> Result<()>) -> Result<Stop> {
    let (spe, buffer) = setup(source)?;
    spe.start(&buffer)?;
    host(&spe, &buffer)?;
    spe.wait()
}

#[track_caller]
fn only_finding<T>(outcome: Result<T>, rule: Rule) -> Finding {
    let Err(Error::Finding(run)) = outcome else { panic!("there was no finding") };
    let [finding] = &run.findings[..] else { panic!("{run}") };
    assert_eq!((finding.rule, finding.host.map(|host| host.file())), (rule, Some(file!())), "{run}");
    finding.clone()
}

#[test]
fn a_mailbox_word_written_before_the_tag_wait_orders_nothing() -> Result<()> {
    for put in [PUT, "dma PUT, 0x8000, 0, 16", &format!("{PUT}; dma PUT + FENCE, 0x8000, 4096, 16")] {
        let mut line = 0;
        let mut read = |spe: &Context, buffer: &Buffer<u8>| {
            spe.outbound().recv()?;
            line = line!() + 1;
            buffer.get(5).map(drop)
        };
        run(&format!("{put}; wait; {TELL}"), &mut read)?.success()?;
        let finding = only_finding(run(&format!("{put}; {TELL}; wait"), &mut read), Rule::HostRace);
        assert_eq!((finding.host.unwrap().line(), finding.location.file.as_deref()), (line, Some("input.s")));
        assert!(finding.to_string().contains("wait for tag 0 before it writes the mailbox"), "{finding}");
    }
    Ok(())
}

#[test]
fn a_read_before_the_wait_is_found_whichever_side_comes_first() -> Result<()> {
    let cell = Simulator::new()?;
    let buffer = cell.buffer::<u8>(16384)?;
    let spe = cell.load(&program(&format!("{FILL}; {PUT}; wait")))?;
    spe.start(&buffer)?;
    // A pause lets the SPE finish first, and orders nothing.
    std::thread::sleep(Duration::from_millis(50));
    buffer.to_vec();
    only_finding(spe.wait(), Rule::HostRace);

    // This SPE waits for a flag that the host set before its read, but can only finish afterwards.
    let flag = cell.buffer::<be::U32>(1)?;
    let poll = "1: dma GET, 0x9000, 0, 16, 0, $6; wait; lqa $9, 0x9000; brz $9, 1b";
    let spe = cell.load(&program(&format!("rotqbyi $6, $5, 4; {FILL}; {poll}; {PUT}; wait")))?;
    spe.start((&buffer, &flag))?;
    flag.atomic(0)?.store(1);
    buffer.to_vec();
    only_finding(spe.wait(), Rule::HostRace);
    Ok(())
}

#[test]
fn an_input_may_be_refilled_only_once_its_get_is_over() -> Result<()> {
    let refill = |spe: &Context, buffer: &Buffer<u8>| {
        spe.outbound().recv()?;
        (0..4096).try_for_each(|index| buffer.set(index, 1))
    };
    run(&format!("{GET}; wait; {TELL}"), refill)?.success()?;
    only_finding(run(&format!("{GET}; {TELL}; wait"), refill), Rule::HostRace);
    // The second half is not read, and reading an input is harmless.
    run(&format!("{GET}; wait"), |_, buffer| buffer.write(4096, &buffer.to_vec()[..4096]))?.success()
}

#[test]
fn a_word_or_a_signal_carries_only_what_the_host_did_before_it() -> Result<()> {
    for (listen, is_signal) in [(LISTEN, false), ("rdch $9, $SPU_RdSigNotify2", true)] {
        let source = format!("{listen}; {GET}; wait");
        let send = |spe: &Context| if is_signal { spe.signal(Signal::Two, 1) } else { spe.inbound().send(1) };
        run(&source, |spe, buffer| buffer.set(9, 1).and_then(|()| send(spe)))?.success()?;
        only_finding(run(&source, |spe, buffer| send(spe).and_then(|()| buffer.set(9, 1))), Rule::HostRace);
    }
    Ok(())
}

#[test]
fn polling_a_flag_orders_what_was_fenced_before_it() -> Result<()> {
    let source =
        |fence| format!("{PUT}; il $9, -1; stqa $9, 0x9000; dma PUT + {fence}, 0x9000, 4096, 16; wait");
    let poll = |_: &Context, buffer: &Buffer<u8>| {
        while buffer.get(4096)? == 0 {
            std::thread::yield_now();
        }
        buffer.read(0, &mut [0; 4096])
    };
    run(&source("FENCE"), poll)?.success()?;
    only_finding(run(&source("0"), poll), Rule::HostRace);
    run(&format!("{PUT}; wait; il $9, -1; stqa $9, 0x9000; {LISTEN}"), |spe, buffer| {
        while spe.local_store().get::<u8>(0x9000)? == 0 {
            std::thread::yield_now();
        }
        buffer.to_vec();
        spe.inbound().send(0)
    })?
    .success()
}

#[test]
fn room_in_the_inbound_mailbox_shows_how_far_the_spe_has_got() -> Result<()> {
    let source = format!("{GET}; wait; il $20, 5; 1: {LISTEN}; ai $20, $20, -1; brnz $20, 1b");
    let refill_after = |words: u32| {
        move |spe: &Context, buffer: &Buffer<u8>| {
            (0..words).try_for_each(|word| spe.inbound().send(word))?;
            buffer.set(0, 1)?;
            (words..5).try_for_each(|word| spe.inbound().send(word))
        }
    };
    run(&source, refill_after(5))?.success()?;
    only_finding(run(&source, refill_after(4)), Rule::HostRace);
    Ok(())
}

#[test]
fn local_store_and_proxy_dma_are_checked_too() -> Result<()> {
    type Host = fn(&Context, &Buffer<u8>) -> Result<()>;
    let cases: [(&str, Host); 5] = [
        (GET, |spe, _| spe.local_store().get::<u8>(0x8010).map(drop)),
        (PUT, |spe, _| spe.local_store().set(0x8010, 1u8)),
        (PUT, |spe, buffer| spe.local_store().dma_get(0x8000, &buffer.slice(8192..8448)?)),
        (PUT, |spe, buffer| spe.local_store().dma_get(0x20000, &buffer.slice(0..256)?)),
        (GET, |spe, buffer| spe.local_store().dma_put(0x20000, &buffer.slice(0..256)?)),
    ];
    for (transfer, access) in cases {
        let host =
            |spe: &Context, buffer: &Buffer<u8>| spe.outbound().recv().and_then(|_| access(spe, buffer));
        run(&format!("{transfer}; wait; {TELL}"), host)?.success()?;
        only_finding(run(&format!("{transfer}; {TELL}; wait"), host), Rule::HostRace);
    }
    Ok(())
}

#[test]
fn the_host_may_look_at_what_a_cancelled_run_has_left() -> Result<()> {
    let (spe, buffer) = setup(&format!("{PUT}; {TELL}; {LISTEN}"))?;
    let other = spe.machine().load(&program(LISTEN))?;
    other.start(())?;
    spe.start(&buffer)?;
    spe.outbound().recv()?;
    spe.cancel();
    assert_eq!(spe.wait()?, Stop::Cancelled);
    buffer.to_vec();
    spe.load(&program(""))?;
    spe.run(())?.success()
}

#[test]
#[should_panic = "the host meets an unfinished transfer"]
fn a_race_of_the_host_fails_a_test_that_never_waits() {
    let (spe, buffer) = setup(&format!("{PUT}; {TELL}; wait")).unwrap();
    spe.start(&buffer).unwrap();
    spe.outbound().recv().unwrap();
    buffer.to_vec();
}

#[test]
fn a_small_get_or_a_word_from_the_host_does_not_order_two_spes() -> Result<()> {
    let cell = Simulator::new()?;
    let writer = program(&format!("{FILL}; {LISTEN}; dma GET, 0x9000, 12288, 16; wait; {PUT}; wait"));
    let (spes, buffer) = ([cell.load(&writer)?, cell.load(&writer)?], cell.buffer::<u8>(16384)?);
    for spe in &spes {
        spe.start(&buffer)?;
        spe.inbound().send(0)?;
        std::thread::sleep(Duration::from_millis(20));
    }
    let Err(Error::Finding(run)) = wait_all(&spes, None) else { panic!("there was no finding") };
    assert_eq!(run.findings[0].rule, Rule::SpeRace);
    Ok(())
}

#[test]
fn a_put_may_run_into_a_buffers_padding_but_not_past_a_slice() -> Result<()> {
    let cell = Simulator::new()?;
    let buffer = cell.buffer::<u8>(1000)?;
    let put = |offset: u32, size: u32, shared: &Buffer<u8>| {
        cell.load(&program(&format!(
            "dma PUT, data, {offset}, {size}; wait; .data; .balign 16; data: .space 1024"
        )))?
        .run(shared)
    };
    put(0, 1024, &buffer)?.success()?;
    put(0, 512, &buffer.slice(512..1000)?)?.success()?;
    put(0, 256, &buffer.slice(0..256)?)?.success()?;
    let finding = only_finding(put(0, 272, &buffer.slice(0..256)?), Rule::SliceOverrun);
    assert!(finding.to_string().contains("ends 16 bytes past the end"), "{finding}");
    only_finding(put(256, 16, &buffer.slice(0..256)?), Rule::SliceOverrun);
    Ok(())
}

#[test]
fn a_report_gives_the_call_that_allows_it() -> Result<()> {
    let racy = |cell: Simulator| {
        let (spe, buffer) = (cell.load(&program(&format!("{GET}; wait")))?, cell.buffer::<u8>(4096)?);
        spe.start(&buffer)?;
        buffer.set(0, 1)?;
        spe.wait()
    };
    let finding = only_finding(racy(Simulator::builder().build()?), Rule::HostRace);
    let place = format!("host_races.rs:{}", finding.host.unwrap().line());
    assert!(finding.to_string().contains(&format!(".allow(Rule::HostRace, \"{place}\")")), "{finding}");
    racy(Simulator::builder().allow(Rule::HostRace, &place).build()?)?.success()?;
    only_finding(
        racy(Simulator::builder().allow(Rule::HostRace, "it's another.rs").build()?),
        Rule::HostRace,
    );
    assert!(matches!(Simulator::builder().allow(Rule::HostRace, "a.c:x").build(), Err(Error::Invalid(_))));
    Ok(())
}
