//! Building OpenCL C: what is refused, and which line each error names. `spe-rt` has the tests that run
//! kernels.

#[allow(dead_code, reason = "other tests use the rest")]
mod support;

use spe_build::{Build, Error, Image};
use support::tree;

const SUM: &str = "__kernel void sum(__global float4 *all) { all[0].x += sin(all[1].y); }\n";

fn build(files: &[(&str, &str)]) -> Result<Image, Error> {
    Build::new("k.elf").folder(tree(files).path()).file(files[0].0).flags(["-Wall", "-Wextra"]).compile()
}

/// The mistake is on the line that ends in `//!`.
#[track_caller]
fn assert_refused(source: &str, phrase: &str) {
    let source = format!("/* A comment\n   of two lines. */\n#define LOTS 4\n{}{source}", "\n".repeat(20));
    let line = source.lines().position(|line| line.ends_with("//!")).unwrap() + 1;
    let said = build(&[("k.cl", &source)]).map(drop).expect_err(&source).to_string();
    let is_there = said.contains(&format!("k.cl:{line}:")) || said.contains(&format!("k.cl:{line} "));
    assert!(is_there && said.contains(phrase), "{}\n{said}", source.trim_start());
}

#[test]
fn a_mistake_in_a_statement_is_blamed_on_its_line() {
    let mistakes = [
        ("out[0] = missing;", "undeclared identifier 'missing'"),
        ("out[0] = absent(n);", "'absent'"),
        ("float *own = out;", "address space"),
        ("float own[n];", "variable length array"),
        ("v = (float4)(1, 2);", "too few elements"),
        ("atomic_inc((__global long *)out);", "atomic_inc"),
        ("float unwritten(float); out[0] = unwritten(v.x);", "no file defines it"),
        ("void in_c(__global float *); in_c(out);", "cannot use a `__global` pointer"),
        ("printf(n ? \"a\" : \"b\");", "string literal"),
        ("printf(\"%d %d\", n);", "fewer arguments"),
        ("printf(\"%v2hlf\", v);", "does not suit"),
        ("printf(\"%y\", n);", "unknown conversion"),
    ];
    for (statement, phrase) in mistakes {
        let head = "__kernel void k(__global float *out, float4 v, int n)";
        assert_refused(&format!("{head}\n{{\n    {statement} //!\n}}\n"), phrase);
    }
}

#[test]
fn an_argument_that_the_host_cannot_give_is_refused() {
    let many: Vec<_> = (0..129).map(|index| format!("int a{index}")).collect();
    let doubling: String = (0..20).map(|n| format!("struct s{} {{ struct s{n} a, b; }}; ", n + 1)).collect();
    let mistakes = [
        (&many.join(", ")[..], "129 arguments; the most is 128"),
        ("float *p", "__global"),
        ("size_t n", "size_t"),
        ("image2d_t picture", "image"),
        ("__global struct s20 *s", "more than 2048 members"),
    ];
    for (arguments, phrase) in mistakes {
        assert_refused(
            &format!("struct s0 {{ int a; }}; {doubling}\n__kernel void k({arguments}) //!\n{{}}\n"),
            phrase,
        );
    }
}

#[test]
fn recursion_and_a_file_without_kernels_get_an_explanation() {
    let fibonacci = "int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); } //!";
    assert_refused(&format!("{fibonacci}\n__kernel void k(__global int *p) {{ *p = f(*p); }}"), "recursion");
    for source in ["", "int f(void) { return 1; }"] {
        assert!(
            build(&[("k.cl", source)]).unwrap_err().to_string().contains("no function is marked __kernel")
        );
    }
}

#[test]
fn kernels_alone_need_no_gcc_and_flags_for_it_do_no_harm() {
    let folder = tree(&[
        ("k.cl", "__kernel void k(__global int *p) { *p = ONE + TWO; }"),
        ("more/two.h", "#define TWO 2"),
    ]);
    let flags = [
        "-fno-gcse",
        "-D",
        "ONE=1",
        "-iquotemore",
        "-include",
        "two.h",
        "-Wno-maybe-uninitialized",
        "-cl-mad-enable",
    ];
    let image = Build::new("k.elf").folder(folder.path()).file("k.cl").flags(flags).compile().unwrap();
    assert_eq!((image.compiler(), image.warnings()), (None, ""));
}

#[test]
fn a_header_is_an_input_and_takes_the_blame_for_its_own_mistakes() {
    let main = ("k.cl", "#include \"parts/sum.h\"\n");
    let image = build(&[main, ("parts/sum.h", SUM)]).unwrap();
    let names: Vec<_> = image.inputs().iter().map(|input| input.file_name().unwrap()).collect();
    assert_eq!((names, image.warnings()), (vec!["k.cl".as_ref(), "sum.h".as_ref()], ""));
    let said = build(&[main, ("parts/sum.h", "\n\n__kernel void k(void) { missing++; }")]).unwrap_err();
    assert!(said.to_string().contains("parts/sum.h:3:"), "{said}");
}

#[test]
fn an_image_is_the_same_from_any_folder_and_with_any_line_ends() {
    let clean = build(&[("é.cl", &format!("// ça\n{SUM}"))]).unwrap();
    let saved_on_windows = build(&[("é.cl", &format!("\u{feff}// ça\r\n{}", SUM.trim_end()))]).unwrap();
    assert!(clean.bytes() == saved_on_windows.bytes());
}
