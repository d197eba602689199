//! Calls, frames, the runtime's library, and what is refused.

use spe_codegen::{Error, Input, Output, compile};
use spe_sim::Stop;

use crate::Run;
use crate::values::byte_array;

fn error(ir: &str, output: Output) -> String {
    compile(&[Input::new("test.ll", ir)], output).unwrap_err().to_string()
}

#[test]
fn main_gets_the_loaders_registers_between_the_constructors_and_the_destructors() {
    let step = |name, digit| {
        format!(
            "define void @{name}() {{
                %old = load volatile i32, ptr @order
                %shifted = mul i32 %old, 16
                %new = add i32 %shifted, {digit}
                store volatile i32 %new, ptr @order
                ret void
            }}\n"
        )
    };
    let steps: String =
        ["a", "b", "c", "d", "e"].into_iter().zip(1..).map(|(name, digit)| step(name, digit)).collect();
    let list = |first, second| {
        format!(
            "appending global [2 x %hook] [%hook {{i32 9, ptr @{first}, ptr null}}, %hook {{i32 1, ptr @{second}, ptr null}}]"
        )
    };
    let run = Run::of(&format!(
        "%hook = type {{i32, ptr, ptr}}
        @order = global i32 0
        @llvm.global_ctors = {}
        @llvm.global_dtors = {}
        {steps}
        define i32 @main(i64 %id, i64 %argp) {{
            call void @c()
            %status = trunc i64 %argp to i32
            ret i32 %status
        }}",
        list("b", "a"),
        list("d", "e"),
    ));
    assert_eq!((run.status(), run.variable("order", 4)), (crate::ARGP as u8, vec![0, 1, 0x23, 0x45]));
}

#[test]
fn variadic_arguments_lie_where_clang_looks_for_them() {
    let run = Run::of(
        "@pair = global {double, i32} {double 2.0, i32 30}
        define i32 @sum(i32 %first, ...) noinline optnone {
            %list = alloca [12 x i8], align 4
            %copy = alloca [12 x i8], align 4
            call void @llvm.va_start(ptr %list)
            %word = va_arg ptr %list, i32
            call void @llvm.va_copy(ptr %copy, ptr %list)
            %wide = va_arg ptr %copy, i64
            %skipped = va_arg ptr %copy, i32
            ; A pointer to a struct has the struct's alignment.
            %slot = va_arg ptr %copy, i64
            %high = lshr i64 %slot, 32
            %struct = inttoptr i64 %high to ptr
            %field = getelementptr i8, ptr %struct, i32 8
            %member = load i32, ptr %field
            store i32 0, ptr %field
            %low = trunc i64 %wide to i32
            %a = add i32 %first, %word
            %b = add i32 %low, %member
            %r = add i32 %a, %b
            ret i32 %r
        }
        define i32 @main() noinline optnone {
            %r = call i32 (i32, ...) @sum(i32 1, i32 2, i64 4294967300, i32 9, ptr byval({double, i32}) align 8 @pair)
            ret i32 %r
        }",
    );
    assert_eq!((run.status(), run.variable("pair", 12)[11]), (37, 30));
}

#[test]
fn structs_are_values_and_calls_go_through_pointers_and_labels() {
    let run = Run::of(
        "%pair = type {i8, [2 x i64]}
        @callee = global ptr @swap
        @label = global ptr blockaddress(@main, %right)
        define %pair @swap(%pair %in) {
            %first = extractvalue %pair %in, 1, 0
            %second = extractvalue %pair %in, 1, 1
            %half = insertvalue %pair %in, i64 %first, 1, 1
            %out = insertvalue %pair %half, i64 %second, 1, 0
            ret %pair %out
        }
        define %pair @forward(%pair %in) noinline {
            %callee = load volatile ptr, ptr @callee
            %out = tail call %pair %callee(%pair %in)
            ret %pair %out
        }
        define i8 @main() {
            %out = call %pair @forward(%pair {i8 1, [2 x i64] [i64 10, i64 20]})
            %label = load volatile ptr, ptr @label
            indirectbr ptr %label, [label %wrong, label %right]
        wrong:
            ret i8 0
        right:
            %wide = extractvalue %pair %out, 1, 0
            %r = trunc i64 %wide to i8
            ret i8 %r
        }",
    );
    assert_eq!(run.status(), 20);
}

#[test]
fn a_switch_finds_each_case_however_sparse() {
    let cases = [0, 1, 2, 3, 5, 6, 7, 9, 40, 41, 42, 43, 44, 45, 46, 90, 150, 200, 255];
    let labels: String = cases.iter().map(|case| format!("i8 {case}, label %c{case}\n")).collect();
    let arms: String = cases.iter().map(|case| format!("c{case}: ret i8 {}\n", case ^ 0x55)).collect();
    let run = Run::of(&format!(
        "@out = global [256 x i8] zeroinitializer
        define i8 @choose(i8 %x) noinline optnone {{
            switch i8 %x, label %other [{labels}]
            {arms}
            other: ret i8 1
        }}
        define void @main() {{
        entry: br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %loop]
            %x = trunc i32 %i to i8
            %r = call i8 @choose(i8 %x)
            %p = getelementptr i8, ptr @out, i32 %i
            store volatile i8 %r, ptr %p
            %next = add i32 %i, 1
            %again = icmp ult i32 %next, 256
            br i1 %again, label %loop, label %end
        end: ret void
        }}"
    ));
    assert_eq!(run.status(), 0);
    assert_eq!(
        run.variable("out", 256),
        Vec::from_iter((0..=255).map(|x| if cases.contains(&x) { x ^ 0x55 } else { 1 }))
    );
}

/// A program that recurses `depth` times, with a frame of `allocation`, beside a variable that must stay zero.
fn recursion(depth: u32, allocation: &str) -> Run {
    Run::of(&format!(
        "@last = global [4096 x i8] zeroinitializer
        define i32 @descend(i32 %n, i32 %size) noinline optnone {{
            %room = alloca i8, i32 {allocation}, align 64
            call void @llvm.memset(ptr %room, i8 -1, i32 {allocation}, i1 1)
            %more = icmp ne i32 %n, 0
            br i1 %more, label %deeper, label %end
        deeper:
            %m = sub i32 %n, 1
            %below = call i32 @descend(i32 %m, i32 %size)
            %byte = load volatile i8, ptr %room
            %one = zext i8 %byte to i32
            %r = sub i32 %below, %one
            ret i32 %r
        end:
            %address = ptrtoint ptr %room to i32
            %misalignment = and i32 %address, 63
            ret i32 %misalignment
        }}
        define i32 @main() {{
            store volatile i8 0, ptr @last
            %r = call i32 @descend(i32 {depth}, i32 20001)
            ret i32 %r
        }}"
    ))
}

#[test]
fn a_stack_that_overflows_stops_the_program_before_it_reaches_any_data() {
    for allocation in ["16", "900", "20000", "%size"] {
        assert_eq!(recursion(9, allocation).status(), 9, "{allocation}");
        let run = recursion(100_000, allocation);
        assert!(matches!(run.stop, Stop::Signal(0x3ffe)), "{allocation}: {:?}", run.stop);
        assert!(run.variable("last", 4096).iter().all(|&byte| byte == 0), "{allocation}");
    }
}

#[test]
fn copies_and_fills_change_exactly_their_bytes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut memory: Vec<u8> = (0..400).map(|_| rng.u8(..)).collect();
    let (initial, mut calls) = (byte_array(&memory), String::new());
    for _ in 0..600 {
        let (size, to, from, byte) =
            (rng.usize(..100) >> rng.u8(..3), rng.usize(..300), rng.usize(..300), rng.u8(..));
        let at = |offset| format!("ptr getelementptr (i8, ptr @memory, i32 {offset})");
        if rng.u8(..10) == 0 {
            calls += &format!("call ptr @memset({}, i32 {byte}, i32 {size})\n", at(to));
            memory[to..][..size].fill(byte);
        } else {
            let name = if to.abs_diff(from) < size { "memmove" } else { "memcpy" };
            calls += &format!("call ptr @{name}({}, {}, i32 {size})\n", at(to), at(from));
            memory.copy_within(from..from + size, to);
        }
        // Copies alone would soon make all the bytes alike.
        calls += &format!("store i8 {byte}, {}\n", at(from));
        memory[from] = byte;
    }
    let run = Run::of(&format!(
        "@memory = global {initial}
        declare ptr @memcpy(ptr, ptr, i32)
        declare ptr @memmove(ptr, ptr, i32)
        declare ptr @memset(ptr, i32, i32)
        define void @main() noinline optnone {{\n{calls} ret void }}"
    ));
    assert_eq!(run.variable("memory", 400), memory);
}

#[test]
fn the_heap_gives_blocks_that_do_not_overlap_and_takes_them_all_back() {
    let (mut rng, mut code, mut live) = (fastrand::Rng::with_seed(2), String::new(), Vec::new());
    let release = |(block, size): (usize, usize)| {
        let check =
            format!("%found{block} = call ptr @memchr(ptr %p{block}, i32 {}, i32 {size})", block % 200);
        let end = format!("%end{block} = getelementptr i8, ptr %p{block}, i32 {}", size - 1);
        format!(
            "{check}\n{end}\ncall void @expect(ptr %found{block}, ptr %p{block})
            %last{block} = call ptr @memchr(ptr %end{block}, i32 {}, i32 1)
            call void @expect(ptr %last{block}, ptr %end{block})\ncall void @free(ptr %p{block})\n",
            block % 200
        )
    };
    for block in 0..200 {
        let size = rng.usize(1..3000);
        code += &format!(
            "%p{block} = call ptr @malloc(i32 {size})\ncall ptr @memset(ptr %p{block}, i32 {block}, i32 {size})\n"
        );
        live.push((block, size));
        while rng.bool() && !live.is_empty() {
            code += &release(live.swap_remove(rng.usize(..live.len())));
        }
    }
    code.extend(live.into_iter().map(release));
    let run = Run::of(&format!(
        "declare ptr @malloc(i32) declare void @free(ptr) declare void @abort()
        declare ptr @memset(ptr, i32, i32) declare ptr @memchr(ptr, i32, i32)
        define void @expect(ptr %a, ptr %b) noinline {{
            %same = icmp eq ptr %a, %b
            br i1 %same, label %yes, label %no
        no: call void @abort() unreachable
        yes: ret void
        }}
        define void @main() noinline optnone {{
            {code}
            %most = call ptr @malloc(i32 220000)
            call void @expect(ptr %most, ptr %p0)
            %more = call ptr @malloc(i32 40000)
            call void @expect(ptr %more, ptr null)
            ret void
        }}"
    ));
    assert_eq!(run.status(), 0);
}

#[test]
fn printf_passes_each_kind_of_argument() {
    let run = Run::of(
        r#"@format = constant [33 x i8] c"%d %lld%% %*s %.2f %c %lu %#hhx!\00"
        @text = constant [3 x i8] c"ab\00"
        @out = global [64 x i8] zeroinitializer
        declare i32 @__nldbl_snprintf(ptr, i32, ptr, ...)
        define i32 @main() {
            %r = call i32 (ptr, i32, ptr, ...) @__nldbl_snprintf(ptr @out, i32 64, ptr @format,
                i32 -1, i64 1099511627776, i32 4, ptr @text, double 2.5, i32 120, i32 7, i32 511)
            ret i32 %r
        }"#,
    );
    assert_eq!(run.variable("out", run.status().into()), b"-1 1099511627776%   ab 2.50 x 7 0xff!");
}

/// A `main` whose instruction is on line 7 of `source.c`.
fn with_line(declarations: &str, instruction: &str) -> String {
    format!(
        r#"{declarations}
        define void @main(ptr %p, i32 %n) noinline optnone !dbg !3 {{
            {instruction}, !dbg !4
            ret void
        }}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!2}}
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "source.c", directory: "")
        !2 = !{{i32 2, !"Debug Info Version", i32 3}}
        !3 = distinct !DISubprogram(name: "main", file: !1, line: 5, unit: !0, spFlags: DISPFlagDefinition)
        !4 = !DILocation(line: 7, scope: !3)"#
    )
}

#[test]
fn what_cannot_be_compiled_is_an_error_with_its_line() {
    let many = vec!["i32 0"; 73].join(", ");
    let refused = [
        ("", "load volatile fp128, ptr %p", "no type `fp128`"),
        ("", "load volatile ppc_fp128, ptr %p", "-mlong-double-64"),
        ("", "call void asm sideeffect \"sync\", \"\"()", "inline assembly"),
        ("", "call ptr @llvm.returnaddress(i32 1)", "no `llvm.returnaddress"),
        ("", "alloca [300000 x i8]", "300000 bytes"),
        ("", &format!("call void %p({many})"), "72 registers"),
        (
            "declare void @elsewhere()",
            "call void @elsewhere()",
            "`elsewhere` is used, but no file defines it",
        ),
        ("declare i32 @__spu_ai(i32, i32)", "call i32 @__spu_ai(i32 0, i32 %n)", "must be a constant"),
        ("declare i32 @__spu_ai(i32, i32)", "call i32 @__spu_ai(i32 0, i32 512)", "takes -512 to 511"),
        ("declare i32 @__spu_a(i32)", "call i32 @__spu_a(i32 0)", "other operands"),
        ("declare i128 @__spu_dfceq(i128, i128)", "call i128 @__spu_dfceq(i128 0, i128 0)", "PowerXCell"),
    ];
    for (declarations, instruction, cause) in refused {
        let message = error(&with_line(declarations, instruction), Output::Executable);
        assert!(message.contains(cause) && message.contains("--> source.c:7  in `main`"), "{message}");
    }
}

#[test]
fn a_call_to_gccs_code_takes_only_what_both_compilers_pass_alike() {
    let call =
        |declaration: &str, call: &str| with_line(&format!("declare {declaration}"), &format!("call {call}"));
    let allowed =
        call("<4 x float> @c(i8, i64, double, ptr)", "<4 x float> @c(i8 1, i64 2, double 3.0, ptr %p)");
    assert!(compile(&[Input::new("test.ll", allowed)], Output::Object).unwrap().starts_with(b"\x7fELF"));
    for refused in [
        call("void @c(i32, ...)", "void (i32, ...) @c(i32 1, i32 2)"),
        call("void @c(ptr byval([3 x i32]))", "void @c(ptr byval([3 x i32]) %p)"),
        call("void @c(ptr sret([3 x i32]))", "void @c(ptr sret([3 x i32]) %p)"),
        call("{i32, i32} @c()", "{i32, i32} @c()"),
        call("void @c(<2 x i32>)", "void @c(<2 x i32> zeroinitializer)"),
        "define void @c(i32, ...) { ret void }".into(),
    ] {
        assert!(error(&refused, Output::Object).contains("GCC"), "{refused}");
    }
}

#[test]
fn a_file_that_cannot_be_used_says_why() {
    let main = "define i32 @main() { ret i32 3 }";
    assert_eq!(Run::of(&format!("\u{feff}; A comment\r\n{main}\r\n")).status(), 3);
    for (ir, cause) in [
        ("int main() {}", "test.ll:1:1"),
        ("BC\u{c0}", "not LLVM IR"),
        ("define i32 @main() { %a = add i32 %a, 1\n ret i32 %a }", "not valid"),
        (&format!("target triple = \"x86_64-pc-linux-gnu\"\n{main}"), "--target=powerpc-unknown-linux-gnu"),
        ("", "no file defines `main`"),
    ] {
        assert!(error(ir, Output::Executable).contains(cause), "{}", error(ir, Output::Executable));
    }
    let twice =
        compile(&[Input::new("a.ll", main), Input::new("b.ll", main)], Output::Executable).unwrap_err();
    assert!(
        matches!(twice, Error::Input { path, cause } if path.ends_with("b.ll") && cause.contains("main"))
    );
}

#[test]
fn a_program_whose_stack_would_not_fit_is_refused() {
    let ir = "@data = global [200000 x i8] zeroinitializer
        define void @callee() noinline optnone { %room = alloca [70000 x i8]\n store i8 0, ptr %room\n ret void }
        define void @main() { store volatile i8 1, ptr @data\n call void @callee()\n ret void }";
    let error = compile(&[Input::new("test.ll", ir)], Output::Executable).unwrap_err();
    assert!(matches!(error, Error::TooLarge { data: 200_000.., stack: 70_000..72_000, .. }), "{error}");
}

#[test]
fn large_variables_share_a_place_only_while_their_lifetimes_are_apart() {
    let fill = |name: &str, byte: u8| {
        format!(
            "call void @llvm.lifetime.start(ptr %{name})\ncall void @llvm.memset(ptr %{name}, i8 {byte}, i32 100000, i1 1)"
        )
    };
    let take = |name: &str| {
        format!("%{name}.byte = load volatile i8, ptr %{name}\ncall void @llvm.lifetime.end(ptr %{name})")
    };
    let variables: String =
        ["a", "b", "c", "d"].map(|name| format!("%{name} = alloca [100000 x i8]\n")).concat();
    let steps = [
        fill("a", 1),
        fill("b", 2),
        take("a"),
        "br label %next\nnext:".into(),
        fill("c", 4),
        take("b"),
        fill("d", 8),
        take("c"),
        take("d"),
    ];
    let run = Run::of(&format!(
        "define i8 @main() noinline optnone {{
            {variables}
            {}
            %ab = or i8 %a.byte, %b.byte
            %cd = or i8 %c.byte, %d.byte
            %r = or i8 %ab, %cd
            ret i8 %r
        }}",
        steps.join("\n")
    ));
    assert_eq!(run.status(), 15);
}

#[test]
fn a_long_vector_moves_between_any_two_addresses() {
    let source: Vec<u8> = (1..=96).collect();
    for length in [32, 40, 64] {
        let run = Run::of(&format!(
            "@from = global {}, align 16
            @to = global [256 x [96 x i8]] zeroinitializer, align 16
            define void @move(ptr %to, ptr %from) noinline {{
                %bytes = load <{length} x i8>, ptr %from, align 1
                store <{length} x i8> %bytes, ptr %to, align 1
                ret void
            }}
            define i32 @main() {{
            entry:
                br label %loop
            loop:
                %case = phi i32 [0, %entry], [%next, %loop]
                %high = lshr i32 %case, 4
                %low = and i32 %case, 15
                %from = getelementptr i8, ptr @from, i32 %high
                %to = getelementptr [96 x i8], ptr @to, i32 %case, i32 %low
                call void @move(ptr %to, ptr %from)
                %next = add i32 %case, 1
                %more = icmp ult i32 %next, 256
                br i1 %more, label %loop, label %done
            done:
                %kept = load volatile i8, ptr @to
                ret i32 0
            }}",
            byte_array(&source)
        ));
        for (case, row) in run.variable("to", 256 * 96).chunks(96).enumerate() {
            let mut expected = [0; 96];
            expected[case % 16..][..length].copy_from_slice(&source[case / 16..][..length]);
            assert_eq!(row, expected, "{length} bytes, case {case}");
        }
    }
}

#[test]
fn instructions_on_the_two_sides_of_a_branch_keep_their_own_immediates() {
    let run = Run::of(
        "@choice = global i1 true
        declare i32 @__spu_shli(i32, i32)
        define i32 @main() {
            %choice = load volatile i1, ptr @choice
            br i1 %choice, label %left, label %right
        left:
            %four = call i32 @__spu_shli(i32 1, i32 2)
            br label %done
        right:
            %eight = call i32 @__spu_shli(i32 1, i32 3)
            br label %done
        done:
            %status = phi i32 [%four, %left], [%eight, %right]
            ret i32 %status
        }",
    );
    assert_eq!(run.status(), 4);
}
