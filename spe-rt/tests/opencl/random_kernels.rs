//! Seeded random kernels give the results of PoCL. Each work-item stores only to places of its own, and reads in bounds.
//!
//! For a longer run: `SPE_TEST_SEEDS=100..900 cargo test -p spe-rt --features toolchain-tests --test opencl random`.

use std::fmt::Write;
use std::time::Duration;
use std::{env, fs};

use fastrand::Rng;
use spe_rt::{Uchar, Uint};

use crate::case::{Case, Pocl, buffer, build, noise, value};
use crate::on_both_simulators;

/// The words that each work-item has in `out` at most, and those that `in` has before and after its picture.
const OWN: usize = 4;
const MARGIN: usize = 16;

struct Generator {
    rng: Rng,
    text: String,
    /// The counters of the loops around the statement that is being written. Each is from 0 to 7.
    counters: Vec<String>,
    has_barriers: bool,
    /// Whether all the work-items of a group get here.
    is_converged: bool,
    own_words: usize,
    /// The number of a work-item among all.
    place: &'static str,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn variable(&mut self) -> &'static str {
        self.pick(&["a", "b", "c", "d"])
    }

    fn small(&mut self) -> String {
        let counter = self.rng.choice(&self.counters).cloned().filter(|_| self.rng.bool());
        counter.unwrap_or_else(|| self.rng.u8(..8).to_string())
    }

    fn load(&mut self) -> String {
        let (s, t, v) = (self.small(), self.small(), self.variable());
        let forms = [
            "in[y * pitch + x]".into(),
            format!("in[(y + {s}) * pitch + x + {t}]"),
            format!("in[(y + {s}) * pitch + x + {t}]"),
            format!("in[{s} * pitch + x]"),
            format!("in[y * pitch + {s}]"),
            format!("in[x * rows + y + {s}]"),
            format!("in[(height - y + {s}) * pitch + width - x]"),
            format!("in[2 * x + {s}]"),
            format!("in[y * 80 + x % 80 + {s}]"),
            "in[y / 3 * pitch + (x ^ 5)]".into(),
            format!("in[{v} % (pitch * rows)]"),
            format!("in[{v} & 15]"),
            format!("in[k + {s}]"),
            format!("line[clamp(x + {s} - 3, 0, width - 1)]"),
            format!("(x + {s} < width ? line[x + {s}] : 1)"),
            format!("(x >= {s} ? line[x - {s}] : 2)"),
            format!("line[(x + {s}) % width]"),
            format!("vload4(x, in + {s}).{}", self.pick(&["x", "y", "w"])),
            format!("(uint)octets[y * pitch + x + {s}]"),
            format!("in[octets[x] % 16 + {s}]"),
            format!("own[{v} % 5]"),
            format!("own[{s} % 5]"),
            self.own_word(),
        ];
        self.pick(&forms)
    }

    fn own_word(&mut self) -> String {
        format!("out[({}) * {} + {}]", self.place, self.own_words, self.rng.usize(..self.own_words))
    }

    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.rng.u8(..8) {
                0..3 => self.variable().into(),
                3 => format!("(uint){}", self.pick(&["x", "y", "k", "v.x", "v.z"])),
                4 => format!("(uint){}", self.small()),
                _ => self.load(),
            };
        }
        let (a, b) = (self.expression(depth - 1), self.expression(self.rng.clone().u32(..depth)));
        match self.rng.u8(..10) {
            0 => format!("({} ? {a} : {b})", self.condition()),
            1 => format!("({a} {} ({b} | 1))", self.pick(&["/", "%"])),
            2 => {
                format!("{}((uint){a}, (uint){b})", self.pick(&["min", "max", "rotate", "mul_hi", "add_sat"]))
            }
            3 => format!("(uint)((ulong){a} * {b} >> 7)"),
            _ => format!("({a} {} {b})", self.pick(&["+", "+", "-", "*", "^", "&", ">>"])),
        }
    }

    fn condition(&mut self) -> String {
        let (s, v) = (self.small(), self.variable());
        let forms = [
            format!("k > {s}"),
            format!("(y + {s}) % 3"),
            format!("x % 7 < {s}"),
            format!("x > {s} * 5"),
            format!("{v} >> {s} & 1"),
            format!("{v} % 16 == {s} && {} & 1", self.variable()),
            format!("x < width - {s} || {v} & 4"),
        ];
        format!("({})", self.pick(&forms))
    }

    fn line(&mut self, text: &str) {
        writeln!(self.text, "{text}").unwrap();
    }

    fn nested(&mut self, head: &str, depth: u32, stays_converged: bool) {
        let before = self.is_converged;
        self.is_converged &= stays_converged;
        self.line(&format!("{head} {{"));
        (0..self.rng.u8(1..4)).for_each(|_| self.statement(depth - 1));
        self.line("}");
        self.is_converged = before;
    }

    fn statement(&mut self, depth: u32) {
        let (target, value, condition) =
            (self.variable(), self.expression(self.rng.clone().u32(..3)), self.condition());
        let text = match self.rng.u8(..if depth == 0 { 9 } else { 16 }) {
            0 => format!("{} = {value};", self.own_word()),
            1 if self.rng.bool() => format!("marks[{}] = {value};", self.place),
            1 => format!("own[{} % 5] = {value};", self.variable()),
            2 => {
                format!("v = v.{} + (uint4)({target}, {value}, v.wx);", self.pick(&["xyzw", "yzwx", "xxzz"]))
            }
            3 if !self.counters.is_empty() && !self.is_converged => {
                format!("if {condition} {};", self.pick(&["break", "continue"]))
            }
            4 if !self.has_barriers && self.rng.u8(..3) == 0 => format!("if {condition} return;"),
            4..6 if self.has_barriers && self.is_converged => {
                let (fence, other) = (
                    "barrier(CLK_LOCAL_MEM_FENCE);",
                    self.pick(&["count - 1 - me", "(me + 3) % count", "0", "me / 2"]),
                );
                format!("{fence} shared[me] = {value}; {fence} {target} += shared[{other}];")
            }
            9..12 => {
                self.nested(&format!("if {condition}"), depth, false);
                return if self.rng.bool() {
                    self.nested("else", depth, false)
                };
            }
            12..15 => {
                let (counter, is_uniform) = (format!("i{}", self.counters.len()), self.rng.bool());
                let end = if is_uniform {
                    self.pick(&["k", "3", "k / 2"]).into()
                } else {
                    self.pick(&[format!("(int)({target}_first % 8)"), "x % 8".into(), "y % 5".into()])
                };
                let heads = [
                    format!("0; {counter} < {end}; {counter}++"),
                    format!("{end}; {counter} > 0; {counter}--"),
                    format!("1; {counter} <= {end}; {counter} += 2"),
                ];
                let head = format!("for (int {counter} = {})", self.pick(&heads));
                self.counters.push(counter);
                self.nested(&head, depth, is_uniform && self.has_barriers);
                return drop(self.counters.pop());
            }
            15 => format!(
                "switch ({value} % 5) {{ case 0: a++; case 1: b ^= c; break; case 3: {target} = {}; }}",
                self.load()
            ),
            _ => format!("{target} {} {value};", self.pick(&["=", "+=", "^="])),
        };
        self.line(&text);
    }
}

/// A kernel's source and its launch.
fn generate(seed: u64) -> (String, Case) {
    let mut rng = Rng::with_seed(seed);
    let group = [rng.choice([1, 3, 8, 16, 32, 64]).unwrap(), rng.choice([1, 1, 2, 5]).unwrap()];
    let size = [group[0] * rng.usize(1..=300 / group[0]), group[1] * rng.usize(1..=40 / group[1])];
    let offset = [rng.choice([0, 0, 1, 4]).unwrap(), rng.usize(..2)];
    let [width, height] = [0, 1].map(|axis| size[axis] + offset[axis]);
    let (pitch, rows) = ((width + MARGIN).next_multiple_of(rng.choice([1, 4, 32]).unwrap()), height + MARGIN);
    let mut generator = Generator {
        has_barriers: rng.u8(..3) == 0,
        own_words: rng.choice([1, 1, 2, 3, OWN]).unwrap(),
        place: rng
            .choice(["y * pitch + x", "y * pitch + x", "x * rows + y", "(height - y) * pitch + width - x"])
            .unwrap(),
        rng: rng.fork(),
        text: String::new(),
        counters: Vec::new(),
        is_converged: true,
    };
    generator.line("kernel void random(global uint *out, global uchar *marks, global const uint *in, global const uint *line,");
    generator.line("    global const uchar *octets, int width, int height, int pitch, int rows, int k) {");
    let x = generator.pick(&[
        "get_global_id(0)",
        "get_global_id(0)",
        "get_group_id(0) * get_local_size(0) + get_local_id(0)",
    ]);
    generator.line(&format!("int x = {x}, y = get_global_id(1);"));
    if generator.has_barriers {
        generator.line("local uint shared[320];");
        generator.line("int me = get_local_id(1) * get_local_size(0) + get_local_id(0), count = get_local_size(0) * get_local_size(1);");
    } else {
        let guard = generator.pick(&[
            "0",
            "x >= width - k",
            "x < 1 || y < k || x > width - 2",
            "(uint)(x - k) >= width / 2",
            "x == k",
        ]);
        generator.line(
            &format!("if (x + y != 5 && ({guard})) return;")
                .replace("x + y != 5 && ", if rng.u8(..4) == 0 { "x + y != 5 && " } else { "" }),
        );
    }
    generator.line(
        "uint a = x * 2654435761u >> 9, b = y * 40503 + x, c = k, d = in[y * pitch + x], own[5] = {1, 2, a};",
    );
    generator.line(
        "const uint a_first = a, b_first = b, c_first = c, d_first = d; uint4 v = (uint4)(a, b, 3, 4);",
    );
    (0..rng.u8(1..6)).for_each(|_| generator.statement(2));
    for word in 0..if rng.bool() { generator.own_words } else { 1 } {
        let (place, count, update) = (generator.place, generator.own_words, generator.pick(&["=", "^="]));
        generator.line(&format!(
            "out[({place}) * {count} + {word}] {update} a + 3 * b + 5 * c + 7 * d + v.y + own[{word}] + 1;"
        ));
    }
    generator.line("}");

    let area = (pitch * rows).max(80 * rows).max(4 * pitch);
    let words = |seed, count| buffer::<Uint, _>(noise(seed, count).map(|bits| bits as u32));
    let bytes = |seed| buffer::<Uchar, _>(noise(seed, area).map(|bits| bits as u8));
    let mut params = vec![words(1, OWN * area), bytes(2), words(3, area), words(4, width), bytes(5)];
    params.extend([width, height, pitch, rows, rng.usize(..8)].map(|it| value(it as i32)));
    (generator.text, Case { kernel: "random", size, offset, group, params })
}

#[test]
fn random_kernels_give_the_results_of_pocl() {
    let seeds = env::var("SPE_TEST_SEEDS").unwrap_or("0..16".into());
    let (first, end) = seeds.split_once("..").expect("SPE_TEST_SEEDS is FIRST..END");
    let folder = tempfile::tempdir().unwrap();
    let mut compared = 0;
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let ((source, case), path) = (generate(seed), folder.path().join(format!("seed-{seed}.cl")));
        fs::write(&path, &source).unwrap();
        let path = path.to_str().unwrap();
        let (expected, program) =
            (case.run_on_pocl(&Pocl::build(path), Duration::ZERO), build(&[path, "-w"]));
        // A guard may leave no work-item anything to do.
        if case.changes_a_buffer(&expected) {
            compared += 1;
            on_both_simulators(|queue| {
                let found = case.disagreement(&case.run_on_spes(queue, &program, Duration::ZERO), &expected);
                assert_eq!(found, None, "seed {seed}:\n{source}");
            });
        }
    }
    assert!(compared > 0, "no kernel did anything");
}
