//! `printf` and `scanf`, against the host's C library and where the SPU's sizes differ from its own.

use std::ffi::{CStr, CString};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rustix::io::Errno;

use super::{Argument, BLOCK, BUFFER, Spe, load, seeded};

fn printed(arguments: &[Argument]) -> String {
    let spe = Spe::sandboxed();
    let count = spe.ok("printf", arguments);
    let text = spe.stdout();
    assert_eq!(count as usize, text.len());
    text
}

/// Compares with the host's `snprintf`, to which `$value` is `$argument` in the host's own form.
macro_rules! assert_prints_like_libc {
    ($spe:expr, $format:expr, $argument:expr, $value:expr) => {{
        let format = CString::new($format.as_str()).unwrap();
        let mut text = [0u8; 4096];
        // SAFETY: the format takes one argument of this type, and the size is that of the buffer.
        let count = unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), $value) };
        let expected = CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().to_owned();
        let ours = $spe.ok("sprintf", args![BUFFER, $format.as_str(), $argument]);
        prop_assert_eq!(($spe.text(BUFFER), ours), (expected, count));
    }};
}

/// A directive with random flags, width and precision, up to its length modifier.
fn directive_start() -> impl Strategy<Value = String> {
    let flags = vec(select(&['-', '+', ' ', '#', '0', '\''][..]), 0..4);
    let width = select(&["", "", "1", "7", "24", "300"][..]);
    let precision = select(&["", "", "", ".", ".0", ".1", ".5", ".6", ".17", ".40", ".1200"][..]);
    (flags, width, precision)
        .prop_map(|(flags, width, precision)| format!("<%{}{width}{precision}", String::from_iter(flags)))
}

fn integer() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

#[test]
fn integers_print_as_the_host_library_prints_them() {
    let spe = Spe::sandboxed();
    let cases =
        (directive_start(), select(&["hh", "h", "", "ll", "j"][..]), select(&b"diuoxX"[..]), integer());
    let check = |(start, length, conversion, value): (String, &str, u8, i64)| {
        let format = format!("{start}{length}{}>", conversion as char);
        match length {
            "ll" | "j" => assert_prints_like_libc!(spe, format, value as u64, value),
            _ => assert_prints_like_libc!(spe, format, value as i32, value as i32),
        }
        Ok(())
    };
    seeded(5000).run(&cases, check).unwrap();
}

#[test]
fn floats_print_as_the_host_library_prints_them() {
    let spe = Spe::sandboxed();
    let special = select(&[0.0, -0.0, 0.5, 1e5, 999_999.5, 5e-324, f64::MAX, f64::INFINITY, -f64::NAN][..]);
    let values = prop_oneof![any::<u64>().prop_map(f64::from_bits), -1e6..1e6, special];
    let check = |(start, conversion, value): (String, u8, f64)| {
        assert_prints_like_libc!(spe, format!("{start}{}>", conversion as char), value, value);
        Ok(())
    };
    seeded(5000).run(&(directive_start(), select(&b"aAeEfFgG"[..]), values), check).unwrap();
}

#[test]
fn strings_characters_and_pointers_print_as_the_host_library_prints_them() {
    let spe = Spe::sandboxed();
    let cases =
        (directive_start(), select(&[c"", c"a", c"hello, world"][..]), select(&[0u32, 1, 0x3FFF0][..]));
    let check = |(start, text, address): (String, &CStr, u32)| {
        assert_prints_like_libc!(spe, format!("{start}s>"), text.to_str().unwrap(), text.as_ptr());
        assert_prints_like_libc!(spe, format!("{start}s>"), 0, std::ptr::null::<u8>());
        assert_prints_like_libc!(spe, format!("{start}p>"), address, address as usize);
        assert_prints_like_libc!(spe, format!("{start}c>"), 0x141, 0x141);
        assert_prints_like_libc!(spe, format!("{start}%>"), 0, 0);
        assert_prints_like_libc!(spe, format!("{start}y>"), 0, 0);
        Ok(())
    };
    seeded(1000).run(&cases, check).unwrap();
}

#[test]
fn long_size_t_and_long_double_have_the_sizes_of_the_spu() {
    assert_eq!(printed(args!["%ld %lu %zx %td %Lg", -1, -1, -1, -2, 1.5]), "-1 4294967295 ffffffff -2 1.5");
}

#[test]
fn widths_precisions_and_values_can_come_from_any_argument() {
    assert_eq!(
        printed(args!["[%*d|%*d|%.*f|%.*f]", 4, 1, -4, 2, 1, 0.25, -1, 0.25]),
        "[   1|2   |0.2|0.250000]"
    );
    assert_eq!(printed(args!["%4$s %1$*2$.*3$f %4$s", 2.5, 6, 2, "x"]), "x   2.50 x");
}

#[test]
fn glibc_extensions_print_binary_and_the_cleared_errno() {
    assert_eq!(printed(args!["%#b %m", 5]), "0b101 Success");
}

#[test]
fn percent_n_stores_big_endian_at_each_width() {
    let spe = Spe::sandboxed();
    spe.ok("printf", args!["%258s%hhn%hn%ln%lln", "", BUFFER, BUFFER + 2, BUFFER + 4, BUFFER + 8]);
    assert_eq!(load(&spe.ls, BUFFER), [2, 0, 1, 2, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0, 1, 2]);
}

#[test]
fn wide_characters_are_words_and_must_be_ascii() {
    let spe = Spe::sandboxed();
    assert_eq!(spe.ok("sscanf", args!["ab cd", "%ls %l[a-c]%lc", BUFFER, BUFFER + 16, BUFFER + 32]), 3);
    assert_eq!([0, 4, 8, 16, 20, 32].map(|offset| spe.word(BUFFER + offset)), [97, 98, 0, 99, 0, 100]);
    spe.ok("printf", args!["%4ls|%.1S|%lc", BUFFER, BUFFER, 0x7A]);
    assert_eq!(spe.stdout(), "  ab|a|z");
    assert_eq!(spe.call("printf", args!["%lc", 0x20AC]), Err(Errno::ILSEQ));
}

#[test]
fn snprintf_counts_what_it_leaves_out() {
    let spe = Spe::sandboxed();
    assert_eq!(spe.ok("snprintf", args![BUFFER, 4, "%.2000000000f", 1.0]), 2_000_000_002);
    assert_eq!(spe.text(BUFFER), "1.0");
    assert_eq!(spe.ok("snprintf", args![BUFFER, 0, "%d", 42]), 2);
    assert_eq!(spe.text(BUFFER), "1.0");
    for format in ["%2147483648d", "%.99999999999d", "%2147483647d%d"] {
        assert_eq!(spe.call("snprintf", args![BUFFER, 4, format, 1, 2]), Err(Errno::OVERFLOW), "{format}");
    }
    assert_eq!(spe.call("printf", args!["100%"]), Err(Errno::INVAL));
}

#[test]
fn output_longer_than_one_part_arrives_whole() {
    assert_eq!(printed(args!["a%3000000db", 7]), format!("a{}7b", " ".repeat(2_999_999)));
}

/// Scans one value with both libraries. `size` is that of a number, or 1 for text.
fn assert_scans_like_libc(
    spe: &Spe,
    input: &str,
    directive: &str,
    size: usize,
) -> std::result::Result<(), TestCaseError> {
    let format = format!("{directive}%n");
    let (c_input, c_format) = (CString::new(input).unwrap(), CString::new(&*format).unwrap());
    let (mut value, mut consumed) = ([0u64; 16], 0);
    // SAFETY: the format stores an int and one value, for which no input here needs 128 bytes.
    let count = unsafe {
        *libc::__errno_location() = 0;
        libc::sscanf(c_input.as_ptr(), c_format.as_ptr(), value.as_mut_ptr(), &raw mut consumed)
    };
    let is_out_of_range = std::io::Error::last_os_error().raw_os_error() == Some(libc::ERANGE);
    let mut expected = value.map(u64::to_ne_bytes).concat();
    if cfg!(target_endian = "little") {
        expected[..size].reverse();
    }
    spe.ls.write(BUFFER, &[0; 132]);
    let error = spe.call("sscanf", args![input, &*format, BUFFER, BUFFER + 128]).err();
    prop_assert_eq!(error, is_out_of_range.then_some(Errno::RANGE));
    let ours = spe.word(BLOCK) as i32;
    let stored = load::<128>(&spe.ls, BUFFER).to_vec();
    prop_assert_eq!((ours, spe.word(BUFFER + 128), stored), (count, consumed, expected));
    Ok(())
}

// Versions of glibc differ on a number that is cut short, such as `0x` or `1e+`. None is made here.

#[test]
fn integers_scan_as_the_host_library_scans_them() {
    let spe = Spe::sandboxed();
    let lengths = select(&[("hh", 1), ("h", 2), ("", 4), ("ll", 8)][..]);
    let starts =
        (select(&["", " \t\n\x0B", "z"][..]), select(&["", "-", "+"][..]), select(&["", "0", "0x1"][..]));
    let cases = (
        starts,
        vec(select(&b"01789f "[..]), 0..24),
        select(&["", "1", "4"][..]),
        lengths,
        select(&b"diuox"[..]),
    );
    let outcome =
        seeded(5000).run(&cases, |((space, sign, prefix), mut digits, width, (length, size), conversion)| {
            // Beyond 32 bits, the result depends on the width of the host's `long`.
            digits.truncate(if size == 8 { 24 } else { 6 });
            let input = format!("{space}{sign}{prefix}{}", String::from_utf8(digits).unwrap());
            assert_scans_like_libc(&spe, &input, &format!("%{width}{length}{}", conversion as char), size)
        });
    outcome.unwrap();
}

#[test]
fn floats_scan_as_the_host_library_scans_them() {
    let spe = Spe::sandboxed();
    let spelled =
        select(&["inf", "-INFINITY", "nan", "0x1.8p3", "-0X.1P-2", ".5", "7.", "+", "x", "1e400", ""][..]);
    let numbers = prop_oneof![
        any::<f64>().prop_map(|value| format!("{value:e}")),
        (-1e9..1e9f64).prop_map(|value| value.to_string()),
        spelled.prop_map(String::from),
    ];
    let directives = select(&[("%f", 4), ("%lf", 8), ("%G", 4), (" %le", 8)][..]);
    let outcome = seeded(3000).run(
        &(numbers, select(&["", " 1", ",", "-"][..]), directives),
        |(number, rest, (directive, size))| {
            assert_scans_like_libc(&spe, &format!("{number}{rest}"), directive, size)
        },
    );
    outcome.unwrap();
}

#[test]
fn text_scans_as_the_host_library_scans_it() {
    let spe = Spe::sandboxed();
    let before = select(&["", " ", "a", "%%", "%*s", "%*[a]"][..]);
    let conversions =
        ["s", "2s", "c", "[a-c]", "[^a]", "[]a]", "[^]-]", "[c-a]", "[a-]", "3[-b]", "[a-b-c]", "[a"];
    let cases = (vec(select(&b"abc-]% \n"[..]), 0..8), before, select(conversions.to_vec()));
    let outcome = seeded(5000).run(&cases, |(input, before, conversion)| {
        assert_scans_like_libc(&spe, &String::from_utf8(input).unwrap(), &format!("{before}%{conversion}"), 1)
    });
    outcome.unwrap();
}

#[test]
fn scanned_longs_and_pointers_are_words_and_can_be_named_by_position() {
    let spe = Spe::sandboxed();
    let format = "%3$ld %1$p %2$p";
    let result = spe.call("sscanf", args!["99999999999 0x3f0 (nil)", format, BUFFER + 4, BUFFER + 8, BUFFER]);
    assert_eq!((result, spe.word(BLOCK)), (Err(Errno::RANGE), 3));
    assert_eq!([0, 4, 8].map(|offset| spe.word(BUFFER + offset)), [0x7FFF_FFFF, 0x3F0, 0]);
}
