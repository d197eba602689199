//! The engine's tests, and the rig on which they debug assembly programs with both engines.

mod history;
mod motions;
mod threads;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use ppu_host::session::Session;
use spe_sim::{Image, Spe, StandardHost, StandardStreams, Start, Stop, System};

use super::{
    Debugger, Ending, Event, Exception, Link, Location, Motion, PointId, PointOptions, Reason, SpeState,
    ThreadId, Watch, WatchHit, WatchKind,
};

use crate::dwarf::{Address, Place, Target};

/// `transfer`, `await` and their constants. Register 3 starts as the address of a buffer of 0xA5 bytes.
const MACROS: &str = include_str!("../../../../spe-tools/tests/tools/macros.s");
const FIRST: ThreadId = ThreadId(1);

struct Rig {
    debugger: Debugger,
    image: Image,
    source: String,
}

/// Runs `spes` SPEs, each with its number in register 4 and the next one's local store in register 5.
fn host(link: Link, image: &Image, options: &str, spes: u64) -> Ending {
    let session = Session::new(&options.parse().unwrap()).unwrap();
    let system = System::new(session.options());
    let buffer = system.allocate(0x4000).unwrap();
    buffer.write(0, &[0xA5; 0x4000]).unwrap();
    let streams = StandardStreams::Capture { stdin: b"x".to_vec() };
    let library = Arc::new(StandardHost::new(streams, session.file_access()).unwrap());
    let mut all: Vec<Spe> = (0..spes).map(|_| system.create_spe().unwrap()).collect();
    let stores: Vec<u64> = all.iter().map(|spe| spe.handle().ls_ea().0).collect();
    for (number, spe) in (0..).zip(&mut all) {
        session.attach(spe);
        link.attach(spe);
        spe.load(image).unwrap();
        let words = [buffer.ea().0, number, stores[(number as usize + 1) % stores.len()]];
        spe.start(Start::Registers(words.map(|word| spe_isa::Quad::from_preferred(word as u32)))).unwrap();
        spe.set_library_host(Some(library.clone()));
        spe.enlist();
    }
    let stops: Vec<Stop> = std::thread::scope(|scope| {
        let runs: Vec<_> = all.iter_mut().map(|spe| scope.spawn(|| spe.run())).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    let status = |stop: &Stop| if let Stop::Exit(status) = stop { *status } else { 125 };
    Ending { status: stops.iter().map(status).max().unwrap(), message: None }
}

/// Calls `test` for each engine, with the program stopped at its entry.
fn debug_with(options: &str, spes: u64, source: &str, test: impl Fn(&mut Rig)) {
    let source = format!("{MACROS}{source}");
    let image = Image::from_assembly(&source).unwrap();
    for engine in ["jit", "interp"] {
        let (program, options) = (image.clone(), format!("--engine {engine} {options}"));
        let launcher = Arc::new(move |link, _| host(link, &program, &options, spes));
        let mut rig = Rig {
            debugger: Debugger::launching(&image, launcher),
            image: image.clone(),
            source: source.clone(),
        };
        assert_eq!(rig.debugger.start(), Ok(FIRST));
        test(&mut rig);
    }
}

fn debug(source: &str, test: impl Fn(&mut Rig)) {
    debug_with("", 1, source, test);
}

impl Rig {
    fn address(&self, label: &str) -> u32 {
        self.image.symbol(label).unwrap().address
    }

    fn break_with(&mut self, label: &str, options: PointOptions) -> PointId {
        let place = Place { address: self.address(label), overlay: None };
        self.debugger.add_breakpoint(Location::Address(place), options).unwrap().id
    }

    fn break_at(&mut self, label: &str) -> PointId {
        self.break_with(label, PointOptions::default())
    }

    fn watch(&mut self, address: u32, kind: WatchKind) -> PointId {
        let watch = Watch { expression: "word".into(), address: Address::Local(address), len: 4, kind };
        self.debugger.add_watchpoint(watch, None, PointOptions::default()).unwrap().id
    }

    /// The next stop or exit.
    fn outcome(&mut self) -> Event {
        loop {
            match self.debugger.wait(Some(Duration::from_secs(60))).expect("nothing happened") {
                Event::ThreadStarted { .. } | Event::ThreadExited { .. } => {}
                event => return event,
            }
        }
    }

    fn stop(&mut self) -> (ThreadId, Reason) {
        match self.outcome() {
            Event::Stopped { thread, reason } => (thread, reason),
            other => panic!("{other:?}"),
        }
    }

    fn go(&mut self, motion: Motion) -> Reason {
        self.debugger.resume(FIRST, motion).unwrap();
        self.stop().1
    }

    fn back(&mut self, motion: Motion) -> Reason {
        self.debugger.reverse(FIRST, motion).unwrap();
        self.stop().1
    }

    /// Runs to `label`, and leaves no breakpoint there.
    fn run_to(&mut self, label: &str) {
        self.break_with(label, PointOptions { temporary: true, ..Default::default() });
        let reason = self.go(Motion::Continue);
        assert!(matches!(reason, Reason::Breakpoint { .. }), "{reason:?}");
        self.assert_at(label);
    }

    fn run_to_exit(&mut self) -> u8 {
        self.debugger.resume(FIRST, Motion::Continue).unwrap();
        match self.outcome() {
            Event::Exited(ending) => ending.status,
            other => panic!("{other:?}"),
        }
    }

    fn state(&self) -> SpeState {
        self.debugger.state(FIRST).unwrap()
    }

    fn register(&self, number: usize) -> u32 {
        self.state().register(number).preferred()
    }

    fn set_register(&mut self, number: usize, value: u32) {
        let mut processor = self.state().processor().clone();
        processor.registers[number] = spe_isa::Quad::from_preferred(value);
        self.debugger.set_processor(FIRST, &processor).unwrap();
    }

    #[track_caller]
    fn assert_at(&self, label: &str) {
        assert_eq!(self.state().pc(), self.address(label), "not at {label}");
    }

    /// The text of the line that `site` is in.
    fn text_at(&self, site: &spe_sim::Site) -> &str {
        self.source.lines().nth(site.line().unwrap().line as usize - 1).unwrap().trim()
    }
}

#[track_caller]
fn exception(reason: Reason) -> Exception {
    match reason {
        Reason::Exception(exception) => exception,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn watch_hit(reason: Reason) -> WatchHit {
    match reason {
        Reason::Watchpoint(mut hits) if hits.len() == 1 => hits.remove(0),
        other => panic!("{other:?}"),
    }
}

/// Counts register 10 up to 100,000, and exits with status 7.
const COUNTER: &str = "
        ila $11, 100000
again:  ai $10, $10, 1
test:   ceq $12, $10, $11
        brz $12, again
done:   stop 0x2007";

/// Leaves 5! in register 3, by recursion.
const FACTORIAL: &str = "
        il $3, 5
call:   brsl $0, factorial
back:   lr $20, $3
end:    stop 0x2000
        .type factorial, @function
factorial:
        stqd $0, 16($1)
        stqd $1, -48($1)
        ai $1, $1, -48
        stqd $3, 32($1)
        cgti $4, $3, 1
        brz $4, leave
        ai $3, $3, -1
inner:  brsl $0, factorial
after:  lqd $4, 32($1)
        mpy $3, $3, $4
leave:  ai $1, $1, 48
        lqd $0, 16($1)
return: bi $0
        .size factorial, . - factorial";
