//! Chooses the built-in functions to compile. There are some ten thousand overloads, so only the names that a program
//! uses are expanded, from the macros in `opencl/builtins`.

use std::collections::BTreeSet;

/// OpenCL C that defines the built-in functions among these mangled names.
pub(super) fn definitions(undefined: &[String]) -> String {
    let names: BTreeSet<_> = undefined.iter().filter_map(|symbol| plain_name(symbol)).collect();
    let expand = |name| {
        let (family, arguments) = family(name).unwrap_or_else(|| (format!("DEFINE_{name}"), String::new()));
        format!("#ifdef {family}\n{family}{arguments}\n#endif\n")
    };
    format!("#include \"builtins.h\"\n{}", names.into_iter().map(expand).collect::<String>())
}

/// A mangled name has the function's own after its length.
fn plain_name(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
    rest.get(..length.parse().ok()?)
        .filter(|name| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'))
}

/// For a name that has a type, a size or a rounding mode in it, the macro and its arguments.
fn family(name: &str) -> Option<(String, String)> {
    let rounding =
        ["_rte", "_rtz", "_rtp", "_rtn"].into_iter().find(|it| name.ends_with(it)).unwrap_or_default();
    let rest = name.strip_suffix(rounding)?;
    let (rest, saturates) = rest.strip_suffix("_sat").map_or((rest, 0), |rest| (rest, 1));
    let (stem, size) = rest.split_at(rest.trim_end_matches(|it: char| it.is_ascii_digit()).len());
    let is_sized = ["", "2", "3", "4", "8", "16"].contains(&size);
    let count = if size.is_empty() { "1" } else { size };
    let (family, arguments) = match stem.split_once('_').unwrap_or((stem, "")) {
        ("atomic" | "atom", operation) => (format!("ATOMIC_{operation}"), String::new()),
        ("native" | "half", _) => (format!("QUICK_{}", name.split_once('_')?.1), String::new()),
        ("convert", of) if is_sized => {
            let form = if size.is_empty() { "SCALAR" } else { "VECTOR" };
            ["char", "short", "int", "long", "float", "double"]
                .contains(&of.trim_start_matches('u'))
                .then_some(())?;
            ("CONVERT".into(), format!(", {of}, {form}, {size}, {saturates}, {rounding}"))
        }
        (verb @ ("vload" | "vstore"), "") if is_sized && !size.is_empty() => {
            (verb.to_uppercase(), format!(", {size}"))
        }
        (verb @ ("vload" | "vstore" | "vloada" | "vstorea"), "half") if is_sized => {
            let stride = if verb.ends_with('a') && size == "3" { "4" } else { count };
            (
                format!("{}_HALF", verb.trim_end_matches('a').to_uppercase()),
                format!(", {size}, {stride}, {rounding}"),
            )
        }
        _ => return None,
    };
    Some((family, format!("({name}{arguments})")))
}
