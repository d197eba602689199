//! Generates random programs that terminate, with loops, branches, calls, compiler idioms and self-modifying
//! code.

use std::fmt::Write;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use spe_isa::{Class, Op, Operand, Quad};

/// Where the data is. Stores stay within 16 KiB of it, well away from the code.
pub(super) const DATA: u32 = 0x20000;
pub(super) const DATA_SIZE: u32 = 0x400;
/// Registers that only the structure of the program writes: pointers into the data, loop counters,
/// saved links, and scratch for rewriting code.
pub(super) const POINTERS: [usize; 3] = [100, 101, 102];
const COUNTERS: usize = 104;
const LINKS: usize = 120;
const SCRATCH: usize = 125;
const FUNCTIONS: usize = 3;

/// The kind of values and instructions that a program favours.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Anything,
    Scalars,
    /// Singles of ordinary size, with a rare extreme one.
    Singles,
    Doubles,
}

/// Whether the words of a quadword follow the theme, or are edge cases.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    Ordinary,
    Extreme,
}

pub(super) struct Generator {
    rng: TestRng,
    text: String,
    theme: Theme,
    /// The number of working registers. Few make long chains, many make spills.
    registers: usize,
    labels: u32,
    may_store: bool,
    /// Whether singles go through memory by fixed pointers alone, as in a streaming loop.
    streams: bool,
    pub(super) uses_fpscr: bool,
    /// Whether `sync` follows each store into code.
    pub(super) syncs: bool,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Generator {
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let mut this = Generator {
            rng,
            text: String::new(),
            theme: Theme::Anything,
            registers: 0,
            labels: 0,
            may_store: true,
            streams: false,
            uses_fpscr: false,
            syncs: true,
        };
        this.theme = this.pick(&[
            Theme::Anything,
            Theme::Anything,
            Theme::Scalars,
            Theme::Scalars,
            Theme::Singles,
            Theme::Singles,
            Theme::Doubles,
        ]);
        this.registers = this.pick(&[4, 8, 16, 40, 90]);
        this.streams = this.theme == Theme::Singles && this.one_in(2);
        this.uses_fpscr = this.one_in(6);
        this.syncs = !this.one_in(10);
        this
    }

    pub(super) fn below(&mut self, limit: u32) -> u32 {
        self.rng.random_range(0..limit)
    }

    pub(super) fn one_in(&mut self, odds: u32) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn word(&mut self, values: Values) -> u32 {
        let extreme = values == Values::Extreme;
        let random: u32 = self.rng.random();
        let with_exponent = |exponent: u32| random & 0x807F_FFFF | exponent << 23;
        let edges = [
            0,
            1,
            !0,
            1 << 31,
            !0 >> 1,
            0x7F7F_FFFF,
            0x7F80_0000,
            0x7FF0_0000,
            0xFFF8_0000,
            0x80_0000,
            0x10_0000,
            0xFFFF,
            0x8000,
        ];
        match (self.theme, self.below(4)) {
            (Theme::Singles, 0) if !extreme => {
                self.pick(&[0, 1 << 31, 0x3F80_0000, 0xBF80_0000, random % 100, with_exponent(3)])
            }
            (Theme::Singles, _) if !extreme => with_exponent(118 + self.below(12)),
            (Theme::Doubles, _) if !extreme => random & 0x800F_FFFF | (1016 + self.below(12)) << 20,
            (_, 0) => self.pick(&edges),
            (Theme::Singles, _) => with_exponent(self.pick(&[142, 143, 168, 169, 190, 230, 253, 254, 255])),
            (_, 1) => random % 40,
            _ => random,
        }
    }

    pub(super) fn quad(&mut self) -> Quad {
        let values = if self.one_in(50) { Values::Extreme } else { Values::Ordinary };
        Quad::from_words(std::array::from_fn(|_| self.word(values)))
    }

    fn reg(&mut self) -> usize {
        1 + self.below(self.registers as u32) as usize
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn line(&mut self, text: String) {
        writeln!(self.text, "{text}").unwrap();
    }

    /// The word of an instruction that only computes.
    fn computation(&mut self) -> u32 {
        use Op::*;
        let favourites: &[Op] = match self.theme {
            Theme::Anything => &[],
            Theme::Scalars => &[
                A, Ai, Ai, Sf, Sfi, Ah, Ahi, And, Andi, Andhi, Andbi, Andc, Or, Ori, Xor, Xori, Nor, Shl,
                Shli, Shlhi, Rotm, Rotmi, Rotma, Rotmai, Rothmi, Rotmahi, Roti, Ceq, Ceqi, Ceqh, Ceqhi,
                Ceqbi, Cgt, Cgti, Cgth, Cgtb, Clgt, Clgti, Clgthi, Clgtbi, Xsbh, Xshw, Selb, Mpy, Mpyi, Mpyu,
                Mpyh, Il, Ila, Fsmbi, Rotqbyi, Shlqbyi, Rotqmbyi, Rotqmbii, Rotqbii, Shlqbii, Clz,
            ],
            Theme::Singles => &[Fa, Fs, Fm, Fma, Fma, Fms, Fnms],
            Theme::Doubles => &[Dfa, Dfs, Dfm, Dfma, Dfms, Dfnma, Dfnms, Fesd, Frds, Fm],
        };
        let theme = self.theme;
        let op = match theme {
            Theme::Singles if self.one_in(8) => {
                self.pick(&[Fcgt, Fceq, Fcmgt, Fcmeq, Selb, And, Frest, Frsqest, Fi, Csflt, Cflts, Il])
            }
            _ if favourites.is_empty() || self.one_in(30) => self.pick(Op::ALL),
            _ => self.pick(favourites),
        };
        let spec = op.spec();
        let computes = matches!(spec.operands.first(), Some(Operand::Rt | Operand::RtInOut));
        if !computes
            || op == Fscrrd
            || matches!(spec.class, Class::Branch | Class::Channel | Class::LoadStore)
        {
            return self.computation();
        }
        let mut ranges = op.value_ranges();
        let mut values = Vec::new();
        for operand in spec.operands {
            let Some(range) = ranges.next() else { break };
            let small = (self.below(20) as i32 - 10).clamp(*range.start(), *range.end());
            values.push(match operand {
                Operand::Rt | Operand::RtInOut | Operand::Ra | Operand::Rb | Operand::Rc => self.reg() as i32,
                _ if self.one_in(2) => small,
                _ => self.rng.random_range(range),
            });
            values.extend((*operand == Operand::ByteOffset).then(|| self.reg() as i32));
        }
        spe_isa::encode(op, &values).unwrap()
    }

    fn straight(&mut self) {
        let [a, b, c, d, e] = [(); 5].map(|()| self.reg());
        let (pointer, other) = (self.pick(&POINTERS), self.pick(&POINTERS));
        let (offset, byte) = (self.below(8) * 16, self.pick(&[0, 0, 0, 13, 14, 4, 5]));
        let (size, count) = (self.pick(&["b", "h", "w", "w", "d"]), self.below(16));
        let turn = self.pick(&[pointer, pointer, other, c]);
        let text = match self.below(if self.theme == Theme::Singles { 26 } else { 39 }) {
            36..=38 => self.idiom(),
            10 if self.theme == Theme::Singles => {
                format!("{} ${a},${b},${b},${c}", self.pick(&["fma", "fms", "fnms"]))
            }
            3 | 4 | 5 | 8 if self.streams => format!("fa ${a},${b},${c}"),
            0 | 1 => format!("lqd ${a},{offset}(${pointer})"),
            2 => format!("stqd ${a},{offset}(${pointer})"),
            8 if self.one_in(4) => {
                format!("lqd ${a},{offset}(${b}); lqd ${c},-4096(${b}); lqd ${d},8000(${b})")
            }
            3 => format!(
                "ai ${pointer},${pointer},{}; andi ${pointer},${pointer},511; a ${pointer},${pointer},$103",
                self.pick(&[1, 2, 4, 16, 16])
            ),
            4 => format!("lqa ${a},{}", DATA + offset),
            5 => format!(
                "lqr ${SCRATCH},control{}; shufb ${a},${b},${},${SCRATCH}",
                self.below(12),
                self.pick(&[b, c])
            ),
            6 => format!("shufb ${a},${b},${c},${}", self.pick(&[97, 98])),
            9 if self.theme == Theme::Singles => format!(
                "lqd ${a},{offset}(${other}); fma ${b},${a},${c},${d}; stqd ${b},{offset}(${pointer})"
            ),
            35 => format!("lqd ${a},0(${pointer}); lqd ${b},{offset}(${other}); shufb ${d},${a},${b},${c}"),
            7 if self.theme != Theme::Singles && self.one_in(2) => format!(
                "andbi ${a},${b},{}; {} shufb ${d},${c},${e},${a}",
                self.pick(&[15, 31, 63, 0x8F, 0x73]),
                self.pick(&["", "", "shli $,$,3;", "rotmi $,$,-1;", "rotqbyi $,$,5;", "orbi $,$,16;"])
                    .replace('$', &format!("${a}")),
            ),
            10 if self.uses_fpscr && self.one_in(2) => format!(
                "fscrrd ${a}; andi ${SCRATCH},${a},{}; fscrwr ${SCRATCH}",
                self.pick(&[-1, -8, -256, 0, 511])
            ),
            11 if self.one_in(20) => "sync".into(),
            7 => format!("lr ${a},${b}"),
            26 | 27 => {
                format!("lqd ${a},{offset}(${pointer}); ai ${b},${turn},{byte}; rotqby ${d},${a},${b}")
            }
            28 => format!("lqx ${a},${b},${c}; a ${d},${b},${c}; ai ${d},${d},{byte}; rotqby ${e},${a},${d}"),
            29 => format!("lqd ${a},{offset}(${pointer}); rotqbyi ${b},${a},{count}"),
            30 | 31 => format!(
                "lqd ${a},{offset}(${pointer}); c{size}d ${b},{byte}(${turn}); shufb ${a},${d},${a},${b}; stqd ${a},{offset}(${pointer})"
            ),
            32 => format!(
                "mpyh ${a},${b},${c}; mpyh ${d},${c},${b}; mpyu ${e},${b},${c}; a ${a},${a},${d}; a ${a},${a},${e}"
            ),
            33 => format!("andi ${a},${b},511; stqx ${c},${a},${pointer}"),
            34 => format!("stqa ${a},{}", DATA + offset),
            _ => format!(".long {:#x}", self.computation()),
        };
        if self.may_store || !text.contains("stq") {
            self.line(text);
        }
    }

    /// Instructions that the JIT combines, or nearly those. The result often decides a branch, which needs it
    /// as a scalar too.
    fn idiom(&mut self) -> String {
        let [a, b, c, d] = [(); 4].map(|()| self.reg());
        let (greater, label) = (self.pick(&["cgt", "clgt"]), self.label());
        let bound = self.pick(&[-1, 0, 1, 7, 255, i32::MAX, i32::MIN]);
        let near = bound.wrapping_add(self.pick(&[-1, 0, 1]));
        let [x, y] = self.pick(&[[b, c], [c, b]]);
        let text = match self.below(7) {
            0 => format!("{greater} ${d},${b},${c}; selb ${a},${x},${y},${d}"),
            1 => format!(
                "ilhu ${c},{}; iohl ${c},{}; {greater} ${d},${},${}
                 ilhu ${c},{}; iohl ${c},{}; selb ${a},${x},${y},${d}",
                bound >> 16,
                bound & 0xFFFF,
                [b, c][a % 2],
                [c, b][a % 2],
                near >> 16,
                near & 0xFFFF
            ),
            2 => format!(
                "andi ${d},${b},{}; sfi ${d},${d},{}; {} ${a},${c},${d}",
                self.pick(&[15, 31, 63, 127]),
                self.pick(&[0, 0, 32]),
                self.pick(&["rotm", "rotma", "rothm", "rotqmby", "rotqmbi"])
            ),
            3 => format!(
                "andi ${d},${b},{}; {} ${a},${c},${d}",
                self.pick(&[15, 31, 63, 127]),
                self.pick(&["shl", "rot", "mpy", "mpyu"])
            ),
            4 => format!(
                "{} ${d},${b},${c}; xsbh ${a},${d}",
                self.pick(&["ceqb", "clgtb", "cgth", "ceq", "a"])
            ),
            5 => format!("ai ${d},${b},{}; ai ${a},${d},-3", self.pick(&[3, 3, 4])),
            _ => format!(
                "lqd ${a},0(${b}); ai ${d},${b},13; rotqby ${a},${a},${d}; {} ${a},${a}",
                self.pick(&["xsbh", "xshw"])
            ),
        };
        match self.one_in(3) {
            true => format!("{text}; br{} ${a},{label}; ai ${d},${d},1; {label}:", self.pick(&["z", "hnz"])),
            false => text,
        }
    }

    fn rare(&mut self) {
        let (a, b, label) = (self.reg(), self.reg(), self.label());
        let sync = if self.syncs { "sync" } else { "" };
        let text = match self.below(10) {
            0 => format!("wrch $ch{},${a}", self.pick(&[16, 19, 21, 22, 23, 28])),
            1 => format!("{} ${a},$ch{}", self.pick(&["rdch", "rchcnt"]), self.pick(&[3, 8, 13, 24])),
            2 => {
                format!("{} ${a},${b}", self.pick(&["heq", "heq", "heq", "heq", "heq", "heq", "heq", "hlgt"]))
            }
            3 if self.uses_fpscr => format!("{} ${a}", self.pick(&["fscrrd", "fscrwr"])),
            3 => self.pick(&["sync", "syncc"]).into(),
            4 => format!("stqr ${a},control{}", self.below(12)),
            5 => format!("lr ${},${a}; dsync", self.pick(&[97, 98])),
            6 => format!("ila ${a},{label}; bi{} ${a}; stop 1; {label}:", self.pick(&["", "d", "e"])),
            8 => format!(
                "ila ${a},{label}; bi{} ${b},${a}; ai ${b},${b},1; {label}:",
                self.pick(&["zd", "ze", "hnze", "nzd"])
            ),
            7 => {
                // Swaps two instructions between the code and a spare word beside the data.
                let (first, second) = (self.computation(), self.computation());
                let (old, new) = (SCRATCH, SCRATCH + 1);
                let store = match self.one_in(4) {
                    true => format!("stqr ${new},{label}"),
                    false => format!("ila ${old},{label}; stqd ${new},0(${old})"),
                };
                format!(
                    "lqr ${old},{label}; lqr ${new},{label}s; stqr ${old},{label}s; {store}; {sync}
                     .balign 16; {label}: .long {first:#x}; lnop; nop; lnop
                     .data; .balign 16; {label}s: .long {second:#x}; lnop; nop; lnop; .text"
                )
            }
            _ => format!("brsl ${a},{label}; {label}:"),
        };
        self.line(text);
    }

    /// `level` counts the loops around this code, through callers too.
    fn sequence(&mut self, depth: usize, level: usize, function: usize) {
        for _ in 0..1 + self.below(5) {
            let (tested, label, end) = (self.reg(), self.label(), self.label());
            let (counter, branch) = (COUNTERS + 4 * function + depth, self.pick(&["z", "nz", "hz", "hnz"]));
            let most = if level == 0 { self.pick(&[24, 24, 24, 400]) } else { 5 };
            let passes = 1 + self.below(most);
            match if depth == 3 { 9 } else { self.below(16) } {
                0 | 1 => {
                    self.line(format!("br{branch} ${tested},{label}"));
                    self.sequence(depth + 1, level, function);
                    if self.one_in(2) {
                        self.line(format!("br {end}; {label}:"));
                        self.sequence(depth + 1, level, function);
                        self.line(format!("{end}:"));
                    } else {
                        self.line(format!("{label}:"));
                    }
                }
                2 | 3 => {
                    // Entering at the side makes the loop irreducible; leaving early gives it two exits.
                    let (enters, leaves) = (self.one_in(5), self.one_in(3));
                    self.line(format!(
                        "il ${counter},{passes}; {} {label}:",
                        if enters { format!("br{branch} ${tested},{label}m;") } else { String::new() }
                    ));
                    self.sequence(depth + 1, level + 1, function);
                    self.line(format!(
                        "{label}m: {}",
                        if leaves { format!("br{branch} ${tested},{end}") } else { String::new() }
                    ));
                    self.run(4);
                    self.line(format!("ai ${counter},${counter},-1; brnz ${counter},{label}; {end}:"));
                }
                4..=6 => {
                    let way_in = if self.one_in(5) { format!("br {label}t;") } else { String::new() };
                    self.line(format!(
                        "il ${counter},{passes}; {way_in} {label}: ai ${counter},${counter},-1"
                    ));
                    // Loops without stores, and long ones, are compiled in ways of their own.
                    self.may_store = self.one_in(2);
                    let longest = self.pick(&[6, 40, 40, 150]);
                    self.run(longest);
                    self.may_store = true;
                    let test = if self.one_in(3) {
                        format!("cgti ${SCRATCH},${counter},0; and ${SCRATCH},${SCRATCH},${tested}")
                    } else {
                        format!("lr ${SCRATCH},${counter}")
                    };
                    self.line(format!("{label}t: {test}; brnz ${SCRATCH},{label}"));
                }
                7 if function < FUNCTIONS => {
                    let callee = function + 1 + self.below((FUNCTIONS - function) as u32) as usize;
                    let call = if self.one_in(3) {
                        format!("ila $0,f{callee}; bisl $0,$0")
                    } else {
                        format!("brsl $0,f{callee}")
                    };
                    self.line(call);
                }
                7 => self.line(format!("lr $0,${}; bi{branch} ${tested},$0", LINKS + function)),
                8 => self.rare(),
                13 => self.frame(),
                14 if level > 0 => self.switch(depth, level, function),
                15 => {
                    // A counted loop round a branch, with its count at either end.
                    let count = format!("ai ${counter},${counter},-1");
                    let [early, late] = if self.one_in(2) { [&count[..], ""] } else { ["", &count[..]] };
                    self.line(format!("il ${counter},{passes}; {label}: {early}"));
                    self.run(8);
                    self.line(format!("br{branch} ${tested},{end}"));
                    self.run(5);
                    self.line(format!("{end}: {late}"));
                    self.run(8);
                    let other = self.pick(&[counter, counter, tested]);
                    self.line(format!(
                        "cgti ${SCRATCH},${counter},0; and ${SCRATCH},${SCRATCH},${other}; brnz ${SCRATCH},{label}"
                    ));
                }
                _ => self.run(10),
            }
        }
    }

    /// A jump through a table, which sometimes holds an entry that the JIT does not foresee.
    fn switch(&mut self, depth: usize, level: usize, function: usize) {
        let (tested, table, count) = (self.reg(), self.label(), self.pick(&[2, 4, 8]));
        let (index, address) = (SCRATCH, SCRATCH + 1);
        let entries: Vec<String> = (0..count)
            .map(|_| format!("{table}c{}+{}", self.below(count), u32::from(self.one_in(10))))
            .collect();
        self.line(format!(
            "andi ${index},${tested},{}; ila ${address},{table}; a ${index},${index},${address}
             lqd ${address},0(${index}); rotqby ${address},${address},${index}; bi ${address}
             {table}: .long {}",
            4 * (count - 1),
            entries.join(",")
        ));
        for case in 0..count {
            self.line(format!("{table}c{case}:"));
            if self.one_in(4) {
                self.sequence(depth + 1, level, function)
            } else {
                self.run(4)
            }
            if !self.one_in(4) {
                self.line(format!("br {table}e"));
            }
        }
        self.line(format!("{table}e:"));
    }

    /// A prologue and an epilogue, on a stack in the data that may be nearly full.
    fn frame(&mut self) {
        let (saved, size) = (self.reg(), 16 + 16 * self.below(20));
        let (top, free) = (DATA + DATA_SIZE / 2 + 16 * self.below(24), 16 * self.below(32));
        self.line(format!("ila $1,{top}; il ${SCRATCH},{free}; fsmbi $0,0x0F00; selb $1,$1,${SCRATCH},$0"));
        self.line(format!("stqd ${saved},-16($1); stqd $1,-{size}($1); ai $1,$1,-{size}; hbr .+8,${saved}"));
        self.line(format!("stqd ${saved},32($1)"));
        match self.one_in(2) {
            true => self.line(format!("ai $1,$1,{size}")),
            false => self.line(format!("il ${SCRATCH},{size}; a $1,$1,${SCRATCH}")),
        }
    }

    /// Half of the functions save registers on a stack in the data, and may go straight to their epilogue.
    fn function(&mut self, number: usize) {
        let (link, pointer) = (LINKS + number, self.pick(&POINTERS));
        let saved: Vec<usize> = (0..self.pick(&[0, 0, 3, 6])).map(|_| self.reg()).collect();
        self.line(format!("f{number}: lr ${link},$0"));
        if !saved.is_empty() {
            self.line(format!("lr $1,${pointer}"));
            for (n, reg) in saved.iter().enumerate().filter(|&(_, &reg)| reg != 1) {
                let slot = if self.one_in(10) { 0 } else { n };
                self.line(format!("stqd ${reg},{}($1); ai ${reg},${reg},1", 16 * slot));
            }
            self.line(format!("ai $1,$1,-{}", 32 + number / 3));
            for _ in 0..1 + self.below(2) {
                match self.below(8) {
                    0 => self.rare(),
                    1..4 => self.run(3),
                    _ => {}
                }
                let (tested, branch) = (self.reg(), self.pick(&["z", "nz", "nz"]));
                self.line(format!("br{branch} ${tested},f{number}e"));
            }
        }
        self.sequence(2, 1, number);
        self.line(format!("f{number}e:"));
        for (n, reg) in saved.iter().enumerate().filter(|&(_, &reg)| reg != 1) {
            self.line(format!("lqd ${reg},{}($1)", 32 + 16 * n));
        }
        self.line(format!("lr $0,${link}; bi $0"));
    }

    fn run(&mut self, longest: u32) {
        (0..1 + self.below(longest)).for_each(|_| self.straight());
    }

    pub(super) fn program(&mut self) -> String {
        self.line(format!("ila $103,{DATA}"));
        self.sequence(0, 0, 0);
        self.sequence(0, 0, 0);
        self.line("stop 0x2000".into());
        for function in 1..=FUNCTIONS {
            self.function(function);
        }
        self.line(".data; .balign 16".into());
        for n in 0..12 {
            let control = self.control().words().map(|word| format!("{word:#x}")).join(",");
            self.line(format!("control{n}: .long {control}"));
        }
        std::mem::take(&mut self.text)
    }

    /// A shuffle control of one of the shapes that have their own code.
    pub(super) fn control(&mut self) -> Quad {
        let size = if self.theme == Theme::Singles { 4 } else { self.pick(&[1, 2, 4, 4, 8]) };
        let (start, shape, half) = (self.below(32) / size * size, self.below(6), self.below(2) * 8);
        let bytes: Vec<u8> = (0..16 / size)
            .flat_map(|n| {
                let first = match shape {
                    0 => start,
                    1 => (start + n * size) % 32,
                    2 => n * size + self.below(2) * 16,
                    3 => half + n % 2 * 16 + n / 2 * size,
                    4 if self.one_in(4) => self.pick(&[0x80, 0x80, 0xC0, 0xE0, 0x60]),
                    _ => self.below(32) / size * size,
                };
                (first..first + size).map(|byte| byte as u8)
            })
            .collect();
        Quad::from_bytes(bytes.try_into().unwrap())
    }
}
