//! DMA from one SPE to another.

use ppu_host::{Result, Signal, be};

use crate::support::{assert_fails, program};
use crate::{loaded, machine, words};

#[test]
fn an_spe_writes_the_local_store_signals_and_mailbox_of_its_peer() -> Result<()> {
    let machine = machine()?;
    let receiver = machine.context().map_registers().load(&program(
        "show $SPU_RdSigNotify1; show $SPU_RdSigNotify2; show $SPU_RdInMbox; peek inbox
         .data; .balign 16; inbox: .space 16",
    ))?;
    let sender = machine.load(&program(
        ".macro to target, command, size, word
             il $9, \\word; stqa $9, 0x8000
             lqa $9, targets + 16 * \\target; wrch $MFC_EAH, $9; rotqbyi $9, $9, 4
             dma \\command, 0x8010 - \\size, 0, \\size, base=$9; wait
         .endm
         to 0, PUT, 16, 4; to 1, SNDSIG, 4, 1; to 2, SNDSIG, 4, 2; to 3, PUT, 4, 3
         .data; .balign 16; targets: .space 64",
    ))?;
    let peer = sender.connect(&receiver)?;
    let targets =
        [peer.local_store("inbox")?, peer.signal(Signal::One)?, peer.signal(Signal::Two)?, peer.inbound()?];
    sender.local_store().write("targets", &targets.map(|target| [target; 2]))?;
    receiver.start(())?;
    sender.run(())?.success()?;
    assert_eq!(words(&receiver)?, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_peers_local_store_outlives_its_context() -> Result<()> {
    let reader = loaded("wrch $MFC_EAH, $4; dma GET, 0x8000, 0; wait; peek 0x8000")?;
    let other = reader.machine().context().build()?;
    other.local_store().set(0x100, be::U32::new(11))?;
    other.connect(&reader)?;
    let address = reader.connect(&other)?.local_store(0x100)?;
    drop(other);
    reader.run(address)?.success()?;
    assert_eq!(words(&reader)?, [11]);
    Ok(())
}

#[test]
fn registers_have_an_address_only_when_mapped() -> Result<()> {
    let spe = loaded("")?;
    assert_fails(spe.connect(&spe)?.signal(Signal::One), &["map_registers"]);
    Ok(())
}
