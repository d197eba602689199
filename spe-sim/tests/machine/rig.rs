//! An SPE with a program, a buffer, and a host that collects its outbound words.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use spe_isa::Quad;
use spe_sim::internal::{Activity, Waiter};
use spe_sim::{Buffer, Completion, Ea, Engine, Fault, Image, Options, Spe, SpeHandle, Start, Stop, System};

pub(crate) const BUFFER_LEN: usize = 0x8000;

pub(crate) fn on_both_engines(mut test: impl FnMut(Options)) {
    for engine in [Engine::Interp, Engine::Jit] {
        println!("on {engine:?}");
        let mut options = Options::default();
        options.engine = engine;
        test(options);
    }
}

/// Both engines, with DMA finishing at once, late, and as several seeds choose.
pub(crate) fn under_every_policy(mut test: impl FnMut(Options)) {
    on_both_engines(|options| {
        test(options.clone());
        test(late(options.clone()));
        (0..8).for_each(|seed| test(seeded(options.clone(), seed)));
    });
}

pub(crate) fn late(mut options: Options) -> Options {
    options.completion = Some(Completion::Late);
    options
}

pub(crate) fn seeded(mut options: Options, seed: u64) -> Options {
    options.seed = Some(seed);
    options
}

/// `source`, with the macros before it and an exit after it.
pub(crate) fn program(source: &str) -> Image {
    let source = format!("{}\n{source}\nstop 0x2000\n", include_str!("macros.s"));
    Image::from_assembly(&source).unwrap_or_else(|error| panic!("{error}"))
}

/// An SPE that starts `source` with these addresses in `$3` and `$4`.
pub(crate) fn started(system: &System, source: &str, addresses: [Ea; 2]) -> Spe {
    let mut spe = system.create_spe().unwrap();
    spe.load(&program(source)).unwrap();
    let [first, second] = addresses.map(|ea| Quad::from_preferred(ea.0 as u32));
    spe.start(Start::Registers([first, second, Quad::ZERO])).unwrap();
    spe
}

pub(crate) fn collect_outbound(spe: &Spe, words: &Arc<Mutex<Vec<u32>>>) {
    let words = words.clone();
    assert!(spe.handle().listen(move |spe, _| words.lock().unwrap().extend(spe.read_outbound())));
}

pub(crate) fn spawn(mut spe: Spe) -> JoinHandle<Stop> {
    spe.enlist();
    std::thread::spawn(move || spe.run())
}

#[track_caller]
pub(crate) fn exits(stop: Stop) {
    assert!(matches!(stop, Stop::Exit(0)), "{stop:?}");
}

pub(crate) fn await_block(spe: &SpeHandle, channel: u8) {
    let start = Instant::now();
    while spe.activity() != (Activity::Blocked { channel }) {
        assert!(start.elapsed() < Duration::from_secs(60), "still {:?}", spe.activity());
        std::thread::yield_now();
    }
}

pub(crate) struct Rig {
    pub(crate) system: System,
    pub(crate) spe: Spe,
    pub(crate) handle: SpeHandle,
    /// Each word holds its own offset.
    pub(crate) buffer: Buffer,
    words: Arc<Mutex<Vec<u32>>>,
}

impl Rig {
    pub(crate) fn new(options: Options, source: &str) -> Rig {
        let system = System::new(options);
        let buffer = system.allocate(BUFFER_LEN).unwrap();
        let pattern: Vec<_> = (0..BUFFER_LEN as u32).step_by(4).flat_map(u32::to_be_bytes).collect();
        buffer.write(0, &pattern).unwrap();
        let spe = started(&system, source, [buffer.ea(), Ea(0)]);
        let words = Arc::default();
        collect_outbound(&spe, &words);
        Rig { system, handle: spe.handle(), spe, buffer, words }
    }

    pub(crate) fn words(&self) -> Vec<u32> {
        std::mem::take(&mut self.words.lock().unwrap())
    }

    /// Runs to the exit, and gives the outbound words.
    #[track_caller]
    pub(crate) fn finish(&mut self) -> Vec<u32> {
        exits(self.spe.run());
        self.words()
    }

    /// Runs to a `stop 1`.
    #[track_caller]
    pub(crate) fn pause(&mut self) {
        let stop = self.spe.run();
        assert!(matches!(stop, Stop::Signal(1)), "{stop:?}");
    }

    #[track_caller]
    pub(crate) fn fault(&mut self) -> Fault {
        match self.spe.run() {
            Stop::Fault(fault) => *fault,
            stop => panic!("{stop:?}"),
        }
    }

    #[track_caller]
    pub(crate) fn deadlock(&mut self) -> Waiter {
        match self.spe.run() {
            Stop::Deadlock(deadlock) => deadlock.waiters[0].clone(),
            stop => panic!("{stop:?}"),
        }
    }

    /// Runs to the exit while `host` acts on another thread.
    pub(crate) fn finish_beside(&mut self, host: impl FnOnce(&SpeHandle, &Buffer) + Send) -> Vec<u32> {
        let (token, handle, buffer) = (self.system.host(), &self.handle, &self.buffer);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                host(handle, buffer);
                drop(token);
            });
            exits(self.spe.run());
        });
        self.words()
    }

    pub(crate) fn ls_word(&self, address: u32) -> u32 {
        self.spe.view().word(address)
    }

    pub(crate) fn buffer_word(&self, offset: usize) -> u32 {
        word_at(&self.buffer, offset)
    }

    /// Writes a DMA list of first words and offsets into the buffer.
    pub(crate) fn write_list(&self, address: u32, elements: &[(u32, u32)]) {
        let words = elements.iter().flat_map(|&(head, offset)| [head, self.buffer.ea().0 as u32 + offset]);
        self.handle.write_ls(address, &words.flat_map(u32::to_be_bytes).collect::<Vec<_>>());
    }
}

pub(crate) fn word_at(buffer: &Buffer, offset: usize) -> u32 {
    let mut word = [0; 4];
    buffer.read(offset, &mut word).unwrap();
    u32::from_be_bytes(word)
}

/// The outbound words of `source` must be `expected`, whenever DMA finishes.
#[track_caller]
pub(crate) fn always_shows(source: &str, expected: &[u32]) {
    under_every_policy(|options| assert_eq!(Rig::new(options, source).finish(), expected, "{source}"));
}
