//! Callbacks for stop codes.

use std::sync::mpsc;

use ppu_host::{Error, FaultKind, Result, Stop, be};

use crate::support::{assert_fails, library_program};
use crate::{LONG, loaded, machine};

#[test]
fn a_callback_answers_newlibs_send_to_ppe() -> Result<()> {
    let spe = machine()?.load(&library_program())?;
    spe.on_stop(0x2110, |call| {
        let (opcode, data) = (call.operand >> 24, call.operand & 0xFF_FFFF);
        let argument: be::U32 = call.local_store.get(data)?;
        Ok(call.local_store.set(data, argument + opcode)?)
    })?;
    assert_eq!(spe.run(4)?, Stop::Exit(27));
    Ok(())
}

#[test]
fn a_callback_belongs_to_one_code_of_one_context() -> Result<()> {
    let body = "stop 9; stop 9; stop 0x2120; .int 0x1234; stop 8";
    let (spe, bystander) = (loaded(body)?, loaded(body)?);
    let (sender, calls) = mpsc::channel();
    for code in [9, 0x2120] {
        let sender = sender.clone();
        spe.on_stop(code, move |call| Ok(sender.send((code, call.operand))?))?;
    }
    assert_eq!(spe.run(())?, Stop::Signal(8));
    assert_eq!(calls.try_iter().collect::<Vec<_>>(), [(9, 0), (9, 0), (0x2120, 0x1234)]);
    bystander.on_stop(9, |_| Ok(()))?;
    assert!(matches!(bystander.run(()), Err(Error::Fault { kind: FaultKind::UnservedCall, .. })));
    Ok(())
}

#[test]
fn a_callback_that_fails_or_panics_ends_the_run_after_the_call() -> Result<()> {
    let spe = loaded("stop 0x2111; .int 0; stop 0x2112; .int 0")?;
    spe.on_stop(0x2111, |_| Err("no such record".into()))?;
    spe.on_stop(0x2112, |call| panic!("operand {}", call.operand))?;
    assert_fails(spe.run(()), &["0x2111", "no such record"]);
    spe.resume()?;
    assert_fails(spe.wait(), &["0x2112", "panicked: operand 0"]);
    spe.resume()?;
    spe.wait()?.success()
}

#[test]
fn a_program_that_only_calls_back_can_be_cancelled() -> Result<()> {
    let spe = loaded("1: stop 1; br 1b")?;
    let (sender, calls) = mpsc::sync_channel(1);
    spe.on_stop(1, move |_| {
        let _ = sender.try_send(());
        Ok(())
    })?;
    spe.start(())?;
    calls.recv_timeout(LONG).unwrap();
    spe.cancel();
    assert_eq!(spe.wait_timeout(LONG)?, Stop::Cancelled);
    Ok(())
}

#[test]
fn codes_with_a_fixed_meaning_take_no_callback() -> Result<()> {
    let spe = loaded("")?;
    for code in [0, 0x2000, 0x2100, 0x2104, 0x2200, 0x3FFF, 0x8000] {
        assert_fails(spe.on_stop(code, |_| Ok(())), &["reserved"]);
    }
    Ok(())
}
