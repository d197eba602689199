//! Building OpenCL C: what is refused, and which line each error names. `spe-rt` has the tests that run
//! kernels.

#[allow(dead_code, reason = "other tests use the rest")]
mod support;

use goblin::elf::Elf;
use spe_build::{Build, Compiler, Error, Image};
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
    let error = said.lines().find(|line| line.contains("error: ")).unwrap_or_default();
    assert!(error.starts_with(&format!("k.cl:{line}:")) && error.contains(phrase), "{source}\n{said}");
}

#[test]
fn a_mistake_in_a_statement_is_blamed_on_its_line() {
    let mistakes = [
        ("out[0] = missing;", "'missing' undeclared"),
        ("out[0] = sqrt(missing);", "'missing' undeclared"),
        ("out[0] = read_imagef(0);", "read_imagef"),
        ("out[0] = sqrt(2);", "sqrt needs float or double"),
        ("out[0] = (1 + 2;", "'(' is closed by '}'"),
        ("float *own = out;", "address space"),
        ("float own[n];", "variable length array"),
        ("v = (float4)(1, 2);", "must have 4 lanes"),
        ("v = (float4)(1, 2, 3, 4, 5);", "cannot have 5 parts"),
        ("v = v.s0127;", "no such lane"),
        ("v.xy = v.zw;", "lvalue"),
        ("out[0] = as_float(v);", "its own size"),
        ("atomic_inc((__global long *)out);", "32-bit"),
        ("async_work_group_copy(out, out, 1, 0);", "one side must be __global"),
        ("__local int tile[LOTS] = {0};", "initialiser"),
        ("__local int tile[LOTS], *p;", "separately"),
        ("__global int variable;", "is __global"),
        ("*(float *)out = 1;", "a cast cannot"),
        ("typedef float row[4]; __global row *rows;", "cannot be made __global"),
    ];
    for (statement, phrase) in mistakes {
        assert_refused(&kernel_with(statement), phrase);
    }
}

fn kernel_with(statement: &str) -> String {
    let head = "__kernel void k(__global float *out, float4 v, int n)";
    format!("{head}\n{{\n    long unused = 1L;\n    {statement} //!\n}}\n")
}

#[test]
fn what_only_a_repaired_compiler_gets_right_is_refused_by_another() {
    let statements = [
        ("out[0] = ((__global struct __attribute__((packed)) { char c; int i; } *)out)->i;", "misaligned"),
        ("((__global struct { uint low : 3, rest; } *)out)->low = n;", "its neighbours"),
        (
            "__global struct { uint low : 3; } *p = (__global void *)out; while (n--) p->low = n;",
            "its neighbours",
        ),
    ];
    for (statement, phrase) in statements {
        if Compiler::find().unwrap().is_repaired() {
            build(&[("k.cl", &kernel_with(statement))]).unwrap();
        } else {
            assert_refused(&kernel_with(statement), phrase);
        }
    }
}

#[test]
fn an_argument_that_the_host_cannot_give_is_refused() {
    let seventeen: Vec<_> = (0..17).map(|index| format!("int a{index}")).collect();
    let structs = "struct link { __global int *to; }; struct bits { int flag : 1; }; struct opaque; \
                   struct __attribute__((packed)) tight { int i; };";
    let mistakes = [
        (&seventeen.join(", ")[..], "17 arguments; the most is 16"),
        ("float *p", "must point to __global"),
        ("size_t n", "'size_t'"),
        ("__local int n", "is no pointer"),
        ("struct link l", "a pointer"),
        ("__global struct bits *b", "a bit-field"),
        ("__global struct opaque *o", "undefined struct"),
        ("__global struct tight *t", "cannot be packed"),
        ("image2d_t picture", "'image2d_t'"),
        ("int", "a name"),
    ];
    for (arguments, phrase) in mistakes {
        assert_refused(&format!("{structs}\n__kernel void k({arguments}) //!\n{{}}\n"), phrase);
    }
}

#[test]
fn what_would_break_the_layout_of_local_store_is_refused() {
    assert_refused("void f(void) {\n__local int x; //!\n}\n__kernel void k(void) {}", "inside a kernel");
    assert_refused(
        "__kernel void a(void) { __local int x; }\n__kernel void b(void) {\na(); //!\n}",
        "called",
    );
    assert_refused("__kernel void k(void) {}\n__kernel void k(void) {} //!", "already a kernel");
    let fibonacci = "int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); } //!";
    assert_refused(&format!("{fibonacci}\n__kernel void k(__global int *p) {{ *p = f(*p); }}"), "recursion");
}

#[test]
fn endless_nesting_and_a_file_without_kernels_get_an_explanation() {
    assert_refused(&format!("int x = {}1; //!", "(".repeat(100_000)), "nested more than 256");
    let lengths = format!("{}1.0f{}", "length(".repeat(100), ")".repeat(100));
    assert_refused(&format!("float f(void) {{ return {lengths}; }} //!"), "nested too deeply");
    let doubling: String = (0..40).map(|n| format!("struct s{} {{ struct s{n} a, b; }}; ", n + 1)).collect();
    assert_refused(
        &format!("struct s0 {{ int a; }}; {doubling}\n__kernel void k(struct s40 s) {{}} //!"),
        "2048",
    );
    for source in ["", "int f(void) { return 1; }"] {
        assert!(
            build(&[("k.cl", source)]).unwrap_err().to_string().contains("no function is marked __kernel")
        );
    }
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

/// libgcc's cache is under the GPL and has the same symbols as ours, so the linker could take it silently.
#[test]
fn libgccs_cache_is_not_linked() {
    let image = build(&[("k.cl", SUM)]).unwrap();
    let elf = Elf::parse(image.bytes()).unwrap();
    let names = elf.syms.iter().filter_map(|symbol| elf.strtab.get_at(symbol.st_name));
    let mut names: Vec<_> = names.filter(|name| name.starts_with("__cache")).collect();
    names.sort();
    assert_eq!(
        names,
        ["__cache_fetch", "__cache_fetch_dirty", "__cache_tag_array", "__cache_tag_array_size"]
    );
}
