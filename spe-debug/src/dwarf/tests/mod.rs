//! Runs programs an instruction at a time, for the tests of the stack, the lines and the variables.

mod assembly;
#[cfg(feature = "toolchain-tests")]
mod compiled;
#[cfg(feature = "toolchain-tests")]
mod damaged;
#[cfg(feature = "toolchain-tests")]
mod differential;
#[cfg(feature = "toolchain-tests")]
mod variables;

use spe_isa::Quad;
use spe_sim::{Ea, Engine, Image, Options, Spe, Start, Stop, System};

use super::{AccessError, Address, Frame, Program, Special, Target};
use crate::expr::{Context, Format, Style, Variables};

pub(crate) struct Machine {
    pub(crate) program: Program,
    spe: Spe,
    variables: Variables,
}

impl Machine {
    pub(crate) fn new(image: Image) -> Machine {
        let mut options = Options::default();
        options.engine = Engine::Interp;
        let system = System::new(options);
        let mut spe = system.create_spe().unwrap();
        spe.load(&image).unwrap();
        spe.start(Start::Registers([Quad::ZERO; 3])).unwrap();
        Machine { program: Program::new(image), spe, variables: Variables::default() }
    }

    pub(crate) fn assembled(source: &str) -> Machine {
        Machine::new(Image::from_assembly(source).unwrap())
    }

    /// Runs one instruction, and returns whether there are more.
    pub(crate) fn step(&mut self) -> bool {
        self.spe.set_budget(Some(1));
        match self.spe.run() {
            Stop::Exit(0) => false,
            Stop::BudgetSpent => true,
            stop => panic!("{}", stop.report(&self.spe.view())),
        }
    }

    /// Runs until it next comes to the function or label.
    pub(crate) fn run_to(&mut self, name: &str) {
        let places = self.program.function_places(name).unwrap();
        while {
            assert!(self.step(), "{name} was not reached");
            let here = self.program.place(self, self.pc());
            places.iter().all(|it| it.place != here)
        } {}
    }

    pub(crate) fn functions(&self) -> Vec<String> {
        let frames = self.program.backtrace(self).frames.into_iter();
        frames.map(|frame| frame.function.unwrap_or_default()).collect()
    }

    pub(crate) fn in_frame<T>(&mut self, frame: &Frame, work: impl FnOnce(&mut Context<'_>) -> T) -> T {
        let (program, mut variables) = (self.program.clone(), std::mem::take(&mut self.variables));
        let result = work(&mut Context {
            program: &program,
            target: self,
            frame: Some(frame),
            variables: &mut variables,
        });
        self.variables = variables;
        result
    }

    /// The answer, or the error, of an expression or of a command like GDB's: `up`, `whatis`, `ptype`,
    /// `complete`, `locals`, `args`, `children` or `/x`.
    pub(crate) fn ask(&mut self, question: &str) -> String {
        let command = question.trim_start_matches("up ");
        let frame = self.program.frames(self).nth((question.len() - command.len()) / 3).unwrap();
        let answer = self.in_frame(&frame, |context| {
            let listed = |context: &Context<'_>, values: Vec<(String, _)>, style| {
                let format = Format { style, ..Format::default() };
                let shown =
                    values.iter().map(|(name, value)| format!("{name}={}", context.show(value, format)));
                Ok(shown.collect::<Vec<_>>().join(", "))
            };
            let (letter, text) = match command.split_once(' ').unwrap_or((command, "")) {
                ("whatis", text) => return context.whatis(text),
                ("ptype", text) => return context.ptype(text),
                ("complete", text) => return Ok(context.complete(text).1.join(" ")),
                ("locals", _) => return listed(context, context.locals(), Style::Variable),
                ("args", _) => return listed(context, context.arguments(), Style::Argument),
                ("children", text) => {
                    let value = context.value_of(text)?;
                    return listed(context, context.children(&value, 0..4), Style::Variable);
                }
                (letter, text) if letter.starts_with('/') => (letter.chars().nth(1), text),
                _ => (None, command),
            };
            let value = context.value_of(text)?;
            context.variables.record(value.clone());
            Ok(context.show(&value, Format { letter, ..Format::default() }))
        });
        answer.unwrap_or_else(|error| error.to_string())
    }

    /// Checks lines of `question => answer`, where `?` in an answer stands for the digits of an address.
    pub(crate) fn mistakes<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
        let check = |line: &str| {
            let (question, expected) = line.trim().split_once(" => ").unwrap();
            let answer = self.ask(question).split_whitespace().collect::<Vec<_>>().join(" ");
            let mut parts = expected.split("0x?");
            let rest = answer.strip_prefix(parts.next().unwrap()).and_then(|rest| {
                parts.try_fold(rest, |rest, part| {
                    rest.strip_prefix("0x")?
                        .trim_start_matches(|it: char| it.is_ascii_hexdigit())
                        .strip_prefix(part)
                })
            });
            (rest != Some("")).then(|| format!("{question} gave {answer}, not {expected}"))
        };
        lines.filter_map(check).collect()
    }
}

impl Target for Machine {
    fn pc(&self) -> u32 {
        self.spe.view().pc()
    }

    fn register(&self, number: usize) -> Quad {
        self.spe.view().registers()[number]
    }

    fn special(&self, register: Special) -> Option<Quad> {
        self.spe.view().special(register)
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.spe.view().read_ls(address, bytes);
    }

    fn read_main(&self, ea: u64, bytes: &mut [u8]) -> Result<(), AccessError> {
        self.spe.handle().read_ea(Ea(ea), bytes).map_err(|_| AccessError::Memory(Address::Main(ea)))
    }

    fn set_pc(&mut self, pc: u32) -> Result<(), AccessError> {
        self.spe.set_next_pc(pc);
        Ok(())
    }

    fn set_register(&mut self, number: usize, value: Quad) -> Result<(), AccessError> {
        self.spe.registers_mut()[number] = value;
        Ok(())
    }

    fn write_ls(&mut self, address: u32, bytes: &[u8]) -> Result<(), AccessError> {
        self.write_main(self.spe.view().ls_ea().0 + u64::from(address), bytes)
    }

    fn write_main(&mut self, ea: u64, bytes: &[u8]) -> Result<(), AccessError> {
        self.spe.handle().write_ea(Ea(ea), bytes).map_err(|_| AccessError::Memory(Address::Main(ea)))
    }
}
