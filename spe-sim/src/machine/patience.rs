//! Gives up the core when a program spins, since whoever it waits for may need that core.

use crate::spu::Spu;

/// The looks between offers of the core. They take several times as long as an offer that nobody wants.
const LOOKS: u32 = 256;
/// A program that runs more instructions than this between two polls is taken to be working.
const LONGEST_SPIN: u64 = 256;

/// Counts a program's looks at something that only time or another thread can change.
#[derive(Default)]
pub(crate) struct Patience {
    looks: u32,
    /// The instruction count at the last poll.
    polled_at: u64,
    #[cfg(test)]
    yields: u32,
}

impl Patience {
    /// A look that working programs take too, so that it counts only in a tight loop.
    #[inline]
    pub(crate) fn poll(&mut self, spu: &Spu) {
        if spu.retired.wrapping_sub(std::mem::replace(&mut self.polled_at, spu.retired)) <= LONGEST_SPIN {
            self.wear();
        }
    }

    /// A look that always counts.
    #[inline]
    pub(crate) fn wear(&mut self) {
        self.looks += 1;
        if self.looks == LOOKS {
            self.give_way();
        }
    }

    /// The program has got somewhere.
    pub(crate) fn restore(&mut self) {
        self.looks = 0;
    }

    #[cold]
    fn give_way(&mut self) {
        self.restore();
        #[cfg(test)]
        {
            self.yields += 1;
        }
        std::thread::yield_now();
    }
}

#[cfg(test)]
mod tests {
    use spe_isa::Quad;

    use crate::{Engine, Image, Options, Start, Stop, System};

    /// How often 1000 rounds of `body` give up the core, on each engine.
    fn yields(body: &str) -> [u32; 2] {
        let macros = include_str!("../../tests/machine/macros.s");
        let source =
            format!("{macros}\nil $6, 1000\nagain: {body}\nai $6, $6, -1; brnz $6, again; stop 0x2000");
        [Engine::Interp, Engine::Jit].map(|engine| {
            let system = System::new(Options { engine, ..Options::default() });
            let (buffer, mut spe) = (system.allocate(256).unwrap(), system.create_spe().unwrap());
            spe.load(&Image::from_assembly(&source).unwrap()).unwrap();
            spe.start(Start::Registers([Quad::from_preferred(buffer.ea().0 as u32); 3])).unwrap();
            assert!(matches!(spe.run(), Stop::Exit(0)));
            spe.channels.mfc.patience.yields
        })
    }

    const GETLLAR: &str = "dma GETLLAR, 0x4000, 0; rdch $5, $ch27";
    const PUTLLC: &str = "dma PUTLLC, 0x4000, 0; rdch $5, $ch27";

    #[test]
    fn every_kind_of_spin_gives_up_the_core() {
        for body in [
            "rchcnt $5, $SPU_RdInMbox",
            "rdch $5, $SPU_RdDec",
            "rchcnt $5, $SPU_RdInMbox; rdch $5, $SPU_RdDec",
            "dma GET, 0x4000, 0, 16; wait",
            GETLLAR,
            &format!("{GETLLAR}; dma GETLLAR, 0x4000, 128; rdch $5, $ch27"),
            &format!("{GETLLAR}; {PUTLLC}"),
        ] {
            assert!(yields(body).iter().all(|&yields| yields >= 3), "{body}");
        }
    }

    #[test]
    fn a_program_that_works_between_looks_keeps_the_core() {
        for body in [
            "rdch $5, $SPU_RdDec; rchcnt $5, $SPU_WrOutMbox; il $7, 200\nwork: ai $7, $7, -1; brnz $7, work",
            "dma GET, 0x4000, 0; wait; dma PUT, 0x4000, 128; wait",
            &format!("{GETLLAR}; stqa $6, 0x4000; {PUTLLC}"),
        ] {
            assert_eq!(yields(body), [0; 2], "{body}");
        }
    }
}
