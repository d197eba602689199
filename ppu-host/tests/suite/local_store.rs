//! Local store by address and by symbol, and proxy DMA.

use ppu_host::{Error, LOCAL_STORE_SIZE, Result, be};

use crate::support::assert_fails;
use crate::{loaded, started, words};

const PAIR: &str = ".data; .balign 16; pair: .int 0x01020304, 5; .size pair, 8";

#[test]
fn a_symbol_is_read_and_written_in_the_spus_byte_order() -> Result<()> {
    let spe = loaded(&format!("peek pair; {PAIR}"))?;
    let ls = spe.local_store();
    assert_eq!(ls.get::<[u8; 4]>("pair")?, [1, 2, 3, 4]);
    assert_eq!(ls.get::<[be::U32; 2]>("pair")?, [0x0102_0304, 5].map(be::U32::new));
    ls.set("pair", be::F32::new(1.0))?;
    spe.run(())?.success()?;
    assert_eq!(words(&spe)?, [0x3F80_0000]);
    Ok(())
}

#[test]
fn an_access_must_fit_its_symbol_and_local_store() -> Result<()> {
    let spe = loaded(PAIR)?;
    let ls = spe.local_store();
    assert_fails(ls.write("pair", &[0u8; 9]), &["0..9", "8 bytes of `pair`"]);
    assert_fails(ls.get::<u8>("pear"), &["no symbol `pear`"]);
    ls.set(LOCAL_STORE_SIZE - 1, 7u8)?;
    for address in [LOCAL_STORE_SIZE - 1, LOCAL_STORE_SIZE, u32::MAX] {
        assert!(matches!(ls.set(address, be::U16::ZERO), Err(Error::OutOfBounds { .. })));
    }
    assert_eq!((ls.get::<u8>(LOCAL_STORE_SIZE - 1)?, ls.get::<u8>("pair")?), (7, 1));
    Ok(())
}

#[test]
fn a_running_program_sees_the_hosts_store() -> Result<()> {
    let spe = started("out $3; 1: lqa $9, 0x8000; brz $9, 1b; out $9")?;
    words::<1>(&spe)?;
    spe.local_store().set(0x8000, be::U32::new(6))?;
    assert_eq!(words(&spe)?, [6]);
    Ok(())
}

#[test]
fn proxy_dma_moves_more_than_one_transfer_both_ways_running_or_not() -> Result<()> {
    let body = "out $3; rdch $9, $SPU_RdInMbox";
    let (stopped, running) = (loaded(body)?, started(body)?);
    words::<1>(&running)?;
    let data: Vec<_> = (0..10_004).map(be::U32::new).collect();
    for spe in [stopped, running] {
        let (source, target) = (spe.machine().buffer_from(&data)?, spe.machine().buffer(data.len())?);
        spe.local_store().dma_get(0x8010, &source)?;
        assert_eq!(spe.local_store().get::<[be::U32; 2]>(0x8010 + 40_012)?, [10_003, 0].map(be::U32::new));
        spe.local_store().dma_put(0x8020, &target.slice(4..10_004)?)?;
        let copy: Vec<be::U32> = target.to_vec();
        assert!(copy[..4] == [be::U32::ZERO; 4] && copy[4..] == data[4..]);
    }
    Ok(())
}

#[test]
fn proxy_dma_refuses_what_the_mfc_would() -> Result<()> {
    let spe = loaded("")?;
    let buffer = spe.machine().buffer::<u8>(64)?;
    for (address, part) in [(0x8008, 0..16), (0x8000, 8..24), (0x8000, 0..24)] {
        assert_fails(spe.local_store().dma_get(address, &buffer.slice(part)?), &["aligned quadwords"]);
    }
    assert_fails(spe.local_store().dma_put(LOCAL_STORE_SIZE - 16, &buffer), &["bytes of local store"]);
    Ok(())
}
