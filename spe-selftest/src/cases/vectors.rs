//! The simulator's instruction vectors: their results, and a sample's FPSCR under every rounding mode.

use std::sync::Arc;

use ppu_host::{Error, Program, Result, be};
use spe_isa::{Cpu, Instruction, Op, Quad, encode};

use super::program::{await_end, hexadecimal};
use crate::case::{Case, END, Observation, Target};

/// The tests of `spe-sim` hold both of its engines to these results, so they need no recording.
pub(crate) const TABLE: &str = include_str!("../../../spe-sim/testdata/vectors.tsv");

/// The floating-point instructions that set flags or round.
const FLOATING_POINT: [&str; 22] = [
    "fa", "fs", "fm", "fma", "fms", "fnms", "frest", "frsqest", "fi", "csflt", "cuflt", "cflts", "cfltu",
    "dfa", "dfs", "dfm", "dfma", "dfms", "dfnma", "dfnms", "frds", "fesd",
];
/// The FPSCR is observed for one vector in this many, which keeps the recording small.
const SAMPLE_STEP: usize = 8;

/// Where the generated code and its operands lie. Both have room for the 400 vectors of one instruction.
const CODE: u32 = 0x1000;
const OPERANDS: u32 = 0x1_0000;

/// A line of the table, with its number.
type Row = (&'static str, usize);

pub(crate) fn cases(table: &'static str) -> Vec<Case> {
    let rows: Vec<Row> = table.lines().zip(1..).skip(1).collect();
    let mnemonic = |row: &Row| row.0.split('\t').next().unwrap_or_default();
    let (mut results, mut flags) = (Vec::new(), Vec::new());
    for rows in rows.chunk_by(|a, b| mnemonic(a) == mnemonic(b)) {
        let mnemonic = mnemonic(&rows[0]);
        results.push(results_case(mnemonic, rows.into()));
        if FLOATING_POINT.contains(&mnemonic) {
            flags.push(fpscr_case(mnemonic, rows.iter().step_by(SAMPLE_STEP).copied().collect()));
        }
    }
    results.into_iter().chain(flags).collect()
}

fn results_case(mnemonic: &str, rows: Arc<[Row]>) -> Case {
    let observe = |vector: &Vector, result| Observation::new(vector.name(), hexadecimal(result));
    let own_rows = rows.clone();
    let expect = move || {
        let results = rows.iter().map(Vector::parse).map(|vector| observe(&vector, vector.expected));
        results.chain([Observation::new(END, "exit 0")]).collect()
    };
    let case = Case::new(format!("vectors/{mnemonic}"), move |target| {
        let vectors: Vec<_> = own_rows.iter().map(Vector::parse).collect();
        run(target, &vectors, |vector, result, _| observe(vector, result))
    });
    Case { expect: Some(Arc::new(expect)), ..case }
}

fn fpscr_case(mnemonic: &str, rows: Vec<Row>) -> Case {
    Case::new(format!("fpscr/{mnemonic}"), move |target| {
        // The four bits are the rounding modes of the two doubles. Single precision should ignore them.
        let with_modes =
            |(row, modes): (_, u32)| Vector { fpscr: Quad::from_preferred(modes << 8), ..Vector::parse(row) };
        let vectors: Vec<_> = rows.iter().zip((0..16).cycle()).map(with_modes).collect();
        run(target, &vectors, |vector, result, fpscr| {
            let [a, b, c, d] = fpscr.words();
            Observation::new(
                vector.name(),
                format_args!("{} fpscr {a:x}_{b:x}_{c:x}_{d:x}", hexadecimal(result)),
            )
        })
    })
}

struct Vector {
    line: usize,
    instruction: Instruction,
    fpscr: Quad,
    /// Register numbers and their values.
    inputs: Vec<(usize, Quad)>,
    expected: Quad,
}

impl Vector {
    fn parse(&(text, line): &Row) -> Vector {
        let [_, word, a, b, c, t, expected] = text.split('\t').collect::<Vec<_>>()[..] else {
            panic!("line {line} of the vectors does not have seven columns");
        };
        let number = |digits| u128::from_str_radix(digits, 16).expect("the vectors are hexadecimal");
        let i = Instruction::decode(number(word) as u32, Cpu::Cell).expect("each vector is an instruction");
        let inputs =
            [(i.ra(), a), (i.rb(), b), (i.rc(), c), (i.rt(), t)].into_iter().filter(|input| input.1 != "-");
        Vector {
            line,
            instruction: i,
            fpscr: Quad::ZERO,
            inputs: inputs.map(|(register, digits)| (register, Quad::from_bits(number(digits)))).collect(),
            expected: Quad::from_bits(number(expected)),
        }
    }

    fn name(&self) -> String {
        format!("vectors.tsv:{}", self.line)
    }
}

/// Straight-line code that addresses its operands absolutely, since a vector may use any register.
#[derive(Default)]
struct Code {
    words: Vec<be::U32>,
    operands: Vec<be::U128>,
}

impl Code {
    fn emit(&mut self, op: Op, values: &[i32]) -> Result<()> {
        let word = encode(op, values).map_err(|error| Error::Invalid(error.to_string()))?;
        self.words.push(word.into());
        Ok(())
    }

    /// Adds an operand that holds `value`, and a load or a store of it. Returns the operand's index.
    fn access(&mut self, op: Op, register: usize, value: Quad) -> Result<usize> {
        let index = self.operands.len();
        self.operands.push(value.bits().into());
        self.emit(op, &[register as i32, OPERANDS as i32 + 16 * index as i32]).map(|()| index)
    }

    /// Adds a vector, and returns the indices of the operands that get its result and its FPSCR.
    fn add(&mut self, vector: &Vector) -> Result<[usize; 2]> {
        let rt = vector.instruction.rt();
        self.access(Op::Lqa, rt, vector.fpscr)?;
        self.emit(Op::Fscrwr, &[0, rt as i32])?;
        for &(register, value) in &vector.inputs {
            self.access(Op::Lqa, register, value)?;
        }
        self.words.push(vector.instruction.word().into());
        // Until it is stored, the result is wrong in every bit.
        let result = self.access(Op::Stqa, rt, Quad::from_bits(!vector.expected.bits()))?;
        self.emit(Op::Fscrrd, &[rt as i32])?;
        Ok([result, self.access(Op::Stqa, rt, Quad::ZERO)?])
    }
}

/// Runs the `vectors` in one context, and calls `observe` with each one's result and FPSCR.
fn run(
    target: &Target,
    vectors: &[Vector],
    observe: impl Fn(&Vector, Quad, Quad) -> Observation,
) -> Result<Vec<Observation>> {
    let mut code = Code::default();
    let outputs = vectors.iter().map(|vector| code.add(vector)).collect::<Result<Vec<_>>>()?;
    code.emit(Op::Stop, &[0x2000])?;

    let spe = target.machine.load(&Program::from_assembly(&format!("sync; bra {CODE}"))?)?;
    spe.local_store().write(CODE, &code.words)?;
    spe.local_store().write(OPERANDS, &code.operands)?;
    spe.start(())?;
    let end = await_end(target, &spe)?;
    spe.local_store().read(OPERANDS, &mut code.operands)?;

    let operand = |index: usize| Quad::from_bits(code.operands[index].get());
    let observed = vectors.iter().zip(outputs);
    let observed = observed.map(|(vector, [result, fpscr])| observe(vector, operand(result), operand(fpscr)));
    Ok(observed.chain([end]).collect())
}
