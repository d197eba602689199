//! A tool of your own: an observer that adds up the bytes which each DMA instruction moves.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::ControlFlow;

use spe_sim::{Event, Image, LsAddr, Observer, Options, Start, Stop, System, View};

/// Bytes moved, by the address of the instruction that issued the command.
#[derive(Default)]
struct Traffic(BTreeMap<LsAddr, u64>);

impl Observer for Traffic {
    fn event(&mut self, _spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        if let Event::DmaMoved { command, size, .. } = *event {
            *self.0.entry(command.pc).or_default() += u64::from(size);
        }
        ControlFlow::Continue(())
    }
}

/// Gets 1 KiB from `argp` three times.
const PROGRAM: &str = "
        ila $5, 0x8000; wrch $MFC_LSA, $5; rotqbyi $4, $4, 4; wrch $MFC_EAL, $4
        il $5, 1024; wrch $MFC_Size, $5; il $5, 0x40; il $6, 3
again:  wrch $MFC_Cmd, $5; ai $6, $6, -1; brnz $6, again
        stop 0x2000";

fn main() -> Result<(), Box<dyn Error>> {
    let system = System::new(Options::default());
    let (buffer, mut spe) = (system.allocate(1024)?, system.create_spe()?);
    spe.observe(Box::new(Traffic::default()));
    spe.load(&Image::from_assembly(PROGRAM)?)?;
    spe.start(Start::Argp { id: 0, argp: buffer.ea().0, envp: 0 })?;
    assert!(matches!(spe.run(), Stop::Exit(0)));

    let traffic = spe.take_observer::<Traffic>().ok_or("the observer is gone")?;
    for (pc, bytes) in &traffic.0 {
        println!("{}: {bytes} bytes", spe.view().site(pc.0));
    }
    assert_eq!(traffic.0.values().collect::<Vec<_>>(), [&3072]);
    Ok(())
}

#[test]
fn it_counts_every_transfer() -> Result<(), Box<dyn Error>> {
    main()
}
