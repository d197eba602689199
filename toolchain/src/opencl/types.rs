//! OpenCL's number types, and the header that declares them with the functions that are named after them.

/// A scalar's name in OpenCL, its name in C, its size, and for an integer its lowest and highest value.
type Scalar = (&'static str, &'static str, usize, Option<(&'static str, &'static str)>);

const SCALARS: [Scalar; 10] = [
    ("char", "char", 1, Some(("-128", "127"))),
    ("uchar", "unsigned char", 1, Some(("0", "255"))),
    ("short", "short", 2, Some(("-32768", "32767"))),
    ("ushort", "unsigned short", 2, Some(("0", "65535"))),
    ("int", "int", 4, Some(("(-0x7fffffff - 1)", "0x7fffffff"))),
    ("uint", "unsigned", 4, Some(("0", "0xffffffffu"))),
    ("long", "long long", 8, Some(("(-0x7fffffffffffffffLL - 1)", "0x7fffffffffffffffLL"))),
    ("ulong", "unsigned long long", 8, Some(("0", "0xffffffffffffffffULL"))),
    ("float", "float", 4, None),
    ("double", "double", 8, None),
];

pub(super) const WIDTHS: [usize; 5] = [2, 3, 4, 8, 16];

/// The C type of a lane, and the number of lanes, if `name` is one of OpenCL's scalars or vectors.
pub(super) fn number(name: &str) -> Option<(&'static str, usize)> {
    let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (_, lane, ..) = SCALARS.iter().find(|(known, ..)| *known == scalar)?;
    let width = match &name[scalar.len()..] {
        "" => 1,
        digits => WIDTHS.into_iter().find(|width| width.to_string() == digits)?,
    };
    Some((lane, width))
}

/// The text of `types.h`.
pub(super) fn header() -> String {
    let mut lines = vec![
        "typedef unsigned char uchar;\ntypedef unsigned short ushort;\ntypedef unsigned uint;".to_owned(),
        "typedef long long __cl_long;\ntypedef unsigned long long ulong;".into(),
        "typedef unsigned size_t, uintptr_t, cl_mem_fence_flags;\ntypedef int ptrdiff_t, intptr_t;".into(),
    ];
    for (scalar, lane, size, limits) in SCALARS {
        for width in [1].into_iter().chain(WIDTHS) {
            let name = if width == 1 { scalar.into() } else { format!("{scalar}{width}") };
            let type_name = if width == 1 { lane } else { &name };
            if width > 1 {
                let size = size * width.next_power_of_two();
                let mark = if width == 3 { ", warn_if_not_aligned(1)" } else { "" };
                lines.push(format!(
                    "typedef {lane} {name} __attribute__((vector_size({size}), aligned({size}){mark}));"
                ));
            }
            lines.push(format!("#define as_{name}(...) __CL_AS({type_name}, __VA_ARGS__)"));
            let mut convert = |suffix: &str, rule, rounding| {
                let (lowest, highest) = limits.unwrap_or(("0", "0"));
                lines.push(format!(
                    "#define convert_{name}{suffix}(x) \
                     __CL_CONVERT({type_name}, {lane}, {lowest}, {highest}, {rule}, __CL_ROUND_{rounding}, x)"
                ));
            };
            convert("", "__CL_WRAP", "rtz");
            if limits.is_some() {
                convert("_sat", "__CL_SATURATE", "rtz");
                for rounding in ["rtz", "rte", "rtp", "rtn"] {
                    convert(&format!("_{rounding}"), "__CL_WRAP", rounding);
                    convert(&format!("_sat_{rounding}"), "__CL_SATURATE", rounding);
                }
            }
        }
    }
    for width in WIDTHS {
        lines.push(format!("#define vload{width}(offset, pointer) __CL_LOAD({width}, offset, pointer)"));
        lines.push(format!(
            "#define vstore{width}(x, offset, pointer) __CL_STORE({width}, x, offset, pointer)"
        ));
    }
    lines.join("\n") + "\n"
}
