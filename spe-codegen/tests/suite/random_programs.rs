//! Random programs of loops, branches, calls and accesses at any alignment, over more variables than there are
//! registers. Each goes through LLVM's optimiser and ours, and must leave memory as a direct evaluation does.

use std::fmt::Write;

use fastrand::Rng;
use num_bigint::BigInt;

use crate::integer_operations::{bitcast, operations, resize};
use crate::operations::Operation;
use crate::values::{Type, Value, byte_array, small};
use crate::{Run, seeds};

const WORD: Type = Type::int(32);
const MEMORY_SIZE: usize = 1024;
/// An address is a base, plus a multiple of a loop's counter. These keep it in the memory.
const MAX_BASE: usize = 256;
const MAX_TRIPS: u32 = 20;

enum Expression {
    Variable(usize),
    Constant(Type, Value),
    Counter,
    Load(Type, Address),
    /// The index of an operation, and its operands.
    Apply(usize, Vec<Expression>),
}

struct Address {
    /// One of two pointers into the memory, of which the compiler knows nothing, or else the memory itself.
    pointer: usize,
    offset: usize,
    stride: usize,
    alignment: usize,
}

enum Statement {
    Assign(usize, Expression),
    Store(Type, Address, Expression),
    Copy(Address, Address, usize),
    /// Runs the arm that the word's remainder chooses.
    Switch(Expression, Vec<Vec<Statement>>),
    /// Runs once more than the word's remainder.
    Loop(Expression, Vec<Statement>),
}

struct Generator {
    rng: Rng,
    types: Vec<Type>,
    variables: Vec<Type>,
    /// What may be applied, and what has been.
    choices: Vec<Operation>,
    used: Vec<Operation>,
    /// The offsets of the two pointers and of the memory.
    pointers: [usize; 3],
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        let common = [
            (8, 1),
            (16, 1),
            (32, 1),
            (64, 1),
            (32, 4),
            (8, 16),
            (16, 8),
            (8, 4),
            (64, 2),
            (1, 1),
            (128, 1),
            (24, 1),
            (32, 3),
        ];
        let shapes = (0..rng.usize(1..4)).map(|_| rng.choice(common).unwrap()).chain([(32, 1)]);
        let types: Vec<_> = shapes.map(|(bits, count)| Type::int(bits).with_count(count)).collect();
        let count = rng.choice([3, 6, 12, 150]).unwrap();
        let variables = (0..count).map(|_| *rng.choice(&types).unwrap()).collect();
        let is_known = |of: &Type| types.contains(of) || of.bits == 1;
        let choices = types
            .iter()
            .flat_map(|&of| operations(of, &mut rng))
            .filter(|it| it.inputs.iter().all(is_known))
            .collect();
        let pointers = [rng.usize(..64) << rng.u8(..3), rng.usize(..16) << rng.u8(..5), 0];
        Generator { rng, types, variables, choices, used: Vec::new(), pointers }
    }

    fn apply(&mut self, operation: Operation, operands: Vec<Expression>) -> Expression {
        self.used.push(operation);
        Expression::Apply(self.used.len() - 1, operands)
    }

    fn convert(&mut self, mut expression: Expression, from: Type, to: Type) -> Expression {
        let [whole, wanted] = [from, to].map(|of| Type::int(of.bits * of.count));
        let steps = if from.count == to.count {
            vec![resize(from, to.bits, self.rng.bool())]
        } else {
            vec![bitcast(from, whole), resize(whole, wanted.bits, true), bitcast(wanted, to)]
        };
        for step in steps {
            expression = self.apply(step, vec![expression]);
        }
        expression
    }

    fn address(&mut self, of: Type) -> Address {
        let pointer = self.rng.usize(..3);
        let unit = if self.rng.u8(..4) == 0 { 1 } else { of.size().next_power_of_two() };
        let offset = (self.rng.usize(..MAX_BASE) >> self.rng.u8(..5)) / unit * unit;
        let stride = self.rng.choice([0, of.size(), of.size(), 16]).unwrap();
        Address {
            pointer,
            offset,
            stride,
            alignment: 1 << (self.pointers[pointer] | offset | stride | unit).trailing_zeros(),
        }
    }

    fn expression(&mut self, of: Type, depth: u32) -> Expression {
        let choices: Vec<_> = self.choices.iter().filter(|it| it.result == of && depth > 0).collect();
        // The first few of a type are the plainest, and the commonest in real programs.
        let limit = if self.rng.bool() { choices.len().min(18) } else { choices.len() };
        if let Some(operation) = self.rng.choice(&choices[..limit]).map(|&it| it.clone()) {
            let operands =
                operation.inputs.iter().map(|&input| (input, self.rng.u32(..depth))).collect::<Vec<_>>();
            let operands = operands.into_iter().map(|(input, depth)| self.expression(input, depth)).collect();
            return self.apply(operation, operands);
        }
        match self.rng.u8(..8) {
            0 => Expression::Constant(of, of.random(&mut self.rng)),
            1 => self.convert(Expression::Counter, WORD, of),
            2..5 if of.bits.is_multiple_of(8) => Expression::Load(of, self.address(of)),
            _ => {
                let variable = self.rng.usize(..self.variables.len());
                self.convert(Expression::Variable(variable), self.variables[variable], of)
            }
        }
    }

    fn statements(&mut self, count: usize, depth: u32) -> Vec<Statement> {
        let statement = |_| {
            let (of, length) = (*self.rng.choice(&self.types).unwrap(), self.rng.usize(1..5));
            match self.rng.u8(..12) {
                0 | 1 if depth > 0 => {
                    Statement::Loop(self.expression(WORD, 1), self.statements(length, depth - 1))
                }
                2 if depth > 0 => {
                    let arms = (0..self.rng.choice([2, 2, 2, 3, 9]).unwrap())
                        .map(|arm| self.statements((length + arm) % 3, depth - 1))
                        .collect();
                    Statement::Switch(self.expression(WORD, 2), arms)
                }
                3 if depth > 0 => Statement::Copy(self.address(of), self.address(of), self.rng.usize(..80)),
                4..8 if of.bits.is_multiple_of(8) => {
                    Statement::Store(of, self.address(of), self.expression(of, 3))
                }
                _ => {
                    let variable = self.rng.usize(..self.variables.len());
                    Statement::Assign(variable, self.expression(self.variables[variable], 3))
                }
            }
        };
        (0..count).map(statement).collect()
    }
}

struct Printer<'a> {
    program: &'a Generator,
    text: String,
    next: usize,
    counter: String,
}

impl Printer<'_> {
    fn name(&mut self) -> String {
        self.next += 1;
        format!("n{}", self.next)
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn value(&mut self, instruction: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn address(&mut self, address: &Address) -> String {
        let base = ["%p", "%q", "@memory"][address.pointer];
        self.value(format!(
            "getelementptr [{} x i8], ptr {base}, i32 {}, i32 {}",
            address.stride, self.counter, address.offset
        ))
    }

    fn expression(&mut self, expression: &Expression) -> String {
        let instruction = match expression {
            Expression::Variable(index) => format!("load {}, ptr %v{index}", self.program.variables[*index]),
            Expression::Constant(of, value) => return of.literal(value),
            Expression::Counter => return self.counter.clone(),
            Expression::Load(of, address) => {
                format!("load {of}, ptr {}, align {}", self.address(address), address.alignment)
            }
            Expression::Apply(index, operands) => {
                let Operation { inputs, result, .. } = &self.program.used[*index];
                let operands: Vec<_> = inputs
                    .iter()
                    .zip(operands)
                    .map(|(of, it)| format!("{of} {}", self.expression(it)))
                    .collect();
                format!("call {result} @operation{index}({})", operands.join(", "))
            }
        };
        self.value(instruction)
    }

    fn remainder(&mut self, word: &Expression, divisor: usize) -> String {
        let word = self.expression(word);
        self.value(format!("urem i32 {word}, {divisor}"))
    }

    fn statement(&mut self, statement: &Statement) {
        let line = match statement {
            Statement::Assign(index, value) => {
                format!("store {} {}, ptr %v{index}", self.program.variables[*index], self.expression(value))
            }
            Statement::Store(of, address, value) => {
                format!(
                    "store {of} {}, ptr {}, align {}",
                    self.expression(value),
                    self.address(address),
                    address.alignment
                )
            }
            Statement::Copy(to, from, size) => {
                format!(
                    "call void @llvm.memmove(ptr {}, ptr {}, i32 {size}, i1 0)",
                    self.address(to),
                    self.address(from)
                )
            }
            Statement::Switch(word, arms) => {
                let (choice, label) = (self.remainder(word, arms.len()), self.name());
                let cases: String =
                    (1..arms.len()).map(|arm| format!("i32 {arm}, label %{label}.{arm} ")).collect();
                self.line(format!("switch i32 {choice}, label %{label}.0 [{cases}]"));
                for (arm, statements) in arms.iter().enumerate() {
                    self.line(format!("{label}.{arm}:"));
                    statements.iter().for_each(|it| self.statement(it));
                    self.line(format!("br label %{label}"));
                }
                format!("{label}:")
            }
            Statement::Loop(word, body) => {
                let (last, n) = (self.remainder(word, MAX_TRIPS as usize), self.name());
                self.line(format!("br label %{n}.before\n{n}.before: br label %{n}"));
                self.line(format!("{n}: %{n}.i = phi i32 [0, %{n}.before], [%{n}.next, %{n}.latch]"));
                let outer = std::mem::replace(&mut self.counter, format!("%{n}.i"));
                body.iter().for_each(|it| self.statement(it));
                self.counter = outer;
                self.line(format!("br label %{n}.latch\n{n}.latch: %{n}.next = add i32 %{n}.i, 1"));
                format!(
                    "%{n}.again = icmp ult i32 %{n}.i, {last}\nbr i1 %{n}.again, label %{n}, label %{n}.end\n{n}.end:"
                )
            }
        };
        self.line(line);
    }
}

struct Machine<'a> {
    program: &'a Generator,
    memory: Vec<u8>,
    variables: Vec<Value>,
    counter: usize,
}

impl Machine<'_> {
    fn address(&self, address: &Address) -> usize {
        self.program.pointers[address.pointer] + address.offset + self.counter * address.stride
    }

    fn evaluate(&self, expression: &Expression) -> Value {
        match expression {
            Expression::Variable(index) => self.variables[*index].clone(),
            Expression::Constant(_, value) => value.clone(),
            Expression::Counter => vec![BigInt::from(self.counter)],
            Expression::Load(of, address) => of.read(&self.memory[self.address(address)..]),
            Expression::Apply(index, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.evaluate(operand)).collect();
                (self.program.used[*index].evaluate)(&operands).into_iter().map(Option::unwrap).collect()
            }
        }
    }

    fn run(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Assign(index, value) => self.variables[*index] = self.evaluate(value),
                Statement::Store(of, address, value) => {
                    let (start, bytes) = (self.address(address), of.to_bytes(&self.evaluate(value)));
                    self.memory[start..][..of.size()].copy_from_slice(&bytes);
                }
                Statement::Copy(to, from, size) => {
                    let [to, from] = [to, from].map(|address| self.address(address));
                    self.memory.copy_within(from..from + size, to);
                }
                Statement::Switch(word, arms) => {
                    self.run(&arms[small(&self.evaluate(word)[0]) as usize % arms.len()])
                }
                Statement::Loop(word, body) => {
                    let outer = self.counter;
                    for counter in 0..=small(&self.evaluate(word)[0]) as usize % MAX_TRIPS as usize {
                        self.counter = counter;
                        self.run(body);
                    }
                    self.counter = outer;
                }
            }
        }
    }
}

fn check(seed: u64) {
    let mut program = Generator::new(seed);
    let statements = program.statements(12 + program.variables.len() / 3, 2);
    let memory: Vec<_> = (0..MEMORY_SIZE).map(|_| program.rng.u8(..)).collect();
    let variables: Vec<_> = program.variables.iter().map(|of| of.random(&mut program.rng)).collect();

    // Each variable starts and ends in a quadword of `@state`.
    let slots = |values: &[Value]| -> Vec<u8> {
        let slot = |(of, value): (&Type, _)| of.to_bytes(value).into_iter().chain([0; 16]).take(16);
        program.variables.iter().zip(values).flat_map(slot).collect()
    };
    let mut printer = Printer { program: &program, text: String::new(), next: 0, counter: "0".into() };
    let slot = |index: usize| format!("ptr getelementptr (i8, ptr @state, i32 {})", 16 * index);
    for (index, of) in program.variables.iter().enumerate() {
        let first = printer.value(format!("load volatile {of}, {}", slot(index)));
        printer.line(format!("%v{index} = alloca {of}\nstore {of} {first}, ptr %v{index}"));
    }
    statements.iter().for_each(|statement| printer.statement(statement));
    for (index, of) in program.variables.iter().enumerate() {
        let last = printer.expression(&Expression::Variable(index));
        printer.line(format!("store volatile {of} {last}, {}", slot(index)));
    }
    let attributes =
        |index: usize| if (index as u64 + seed).is_multiple_of(40) { "noinline" } else { "alwaysinline" };
    let functions: String = program
        .used
        .iter()
        .zip(0..)
        .map(|(it, index)| it.define(&format!("operation{index}"), attributes(index)))
        .collect();
    let ([p, q, _], body) = (program.pointers, printer.text);
    let ir = format!(
        "@memory = global {}, align 16
        @state = global {}, align 16
        @p = global ptr getelementptr (i8, ptr @memory, i32 {p})
        @q = global ptr getelementptr (i8, ptr @memory, i32 {q})
        {functions}
        define i32 @main() {{
            %p = load volatile ptr, ptr @p
            %q = load volatile ptr, ptr @q
            {body}
            ret i32 0
        }}",
        byte_array(&memory),
        byte_array(&slots(&variables)),
    );

    let mut machine = Machine { program: &program, memory, variables, counter: 0 };
    machine.run(&statements);
    let (run, state) = (Run::of(&ir), slots(&machine.variables));
    assert_eq!(run.status(), 0, "seed {seed}");
    assert!(run.variable("memory", MEMORY_SIZE) == machine.memory, "seed {seed} leaves other memory");
    assert!(run.variable("state", state.len()) == state, "seed {seed} leaves other variables");
}

#[test]
fn random_programs_leave_memory_as_their_evaluation_does() {
    for seed in seeds(0..60) {
        println!("seed {seed}");
        check(seed);
    }
}
