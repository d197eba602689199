//! The source pass: turns the preprocessed OpenCL C files of one program into C for spu-gcc.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::outline::Outline;
use super::tokens::{Diagnostic, Tokens};
use super::{dialect, entry, global};

/// The built-in functions at which a work-item waits for the rest of its group.
const BARRIERS: [&str; 8] = [
    "barrier",
    "work_group_barrier",
    "wait_group_events",
    "work_group_reduce_add",
    "work_group_reduce_min",
    "work_group_reduce_max",
    "work_group_all",
    "work_group_any",
];

/// What the rest of the build needs to know of a program's OpenCL C.
#[derive(Default)]
pub(super) struct Translation {
    /// The C for each source.
    pub(super) units: Vec<String>,
    pub(super) kernels: Vec<Kernel>,
    /// For every function, the error to give if it turns out to be recursive.
    pub(super) recursion_errors: HashMap<String, Diagnostic>,
}

pub(super) struct Kernel {
    pub(super) name: String,
    pub(super) has_barriers: bool,
}

/// Translates each source to C. A function whose name is also in the C `library` is renamed, or the library's
/// own calls would reach it.
pub(super) fn translate(sources: &[String], library: &HashSet<String>) -> Result<Translation, Diagnostic> {
    let mut units = Vec::new();
    for source in sources {
        let tokens = Tokens::new(source)?;
        units.push((Outline::of(&tokens)?, tokens));
    }
    let with_barriers = functions_with_barriers(&units);
    let defined: HashSet<_> = units
        .iter()
        .flat_map(|(outline, tokens)| outline.functions.iter().map(|function| tokens.text(function.name)))
        .collect();
    let symbol = |name: &str| if library.contains(name) { format!("{name}__cl") } else { name.into() };
    let mut translation = Translation::default();
    for (outline, tokens) in &mut units {
        check_calls_of_kernels(tokens, outline)?;
        global::stage_structs(tokens, outline);
        global::stage_literals(tokens, outline);
        dialect::rewrite(tokens, outline)?;
        // The user's function replaces a built-in one of the same name.
        let own: BTreeSet<_> = outline.signatures.keys().filter(|name| defined.contains(*name)).collect();
        let names: String =
            own.into_iter().map(|name| format!("#undef {name}\n#define {name} {}\n", symbol(name))).collect();
        let mut entries = String::new();
        for function in &outline.functions {
            let name = tokens.text(function.name);
            let recursive = format!("'{name}' calls itself, and OpenCL C has no recursion");
            translation.recursion_errors.insert(symbol(name), tokens.error(function.name, recursive));
            for &at in &function.local_variables {
                tokens.prepend(at, &format!("__CL_LOCAL_VARIABLE(\"{name}\") "));
            }
            function.constants.iter().for_each(|&at| tokens.prepend(at, "static "));
            let has_barriers = with_barriers.contains(name);
            if function.is_kernel {
                if translation.kernels.iter().any(|other| other.name == name) {
                    return Err(tokens.error(function.name, format!("there is already a kernel '{name}'")));
                }
                entries += &entry::write(tokens, outline, function, has_barriers)?;
                translation.kernels.push(Kernel { name: name.into(), has_barriers });
            } else if has_barriers {
                // Otherwise it would save every register on each work-item's stack.
                tokens.prepend(function.head.start, "inline __attribute__((always_inline)) ");
            }
        }
        translation.units.push(names + &tokens.print() + &entries);
    }
    Ok(translation)
}

/// The names of the functions that can reach a barrier.
fn functions_with_barriers<'a>(units: &[(Outline<'a>, Tokens<'a>)]) -> HashSet<&'a str> {
    let mut callers = HashMap::<_, Vec<_>>::new();
    for (outline, tokens) in units {
        for function in &outline.functions {
            for at in function.body.clone().filter(|&at| tokens.is_word(at)) {
                callers.entry(tokens.text(at)).or_default().push(tokens.text(function.name));
            }
        }
    }
    let (mut with_barriers, mut unvisited) = (HashSet::new(), BARRIERS.to_vec());
    while let Some(callee) = unvisited.pop() {
        unvisited.extend(callers.remove(callee).unwrap_or_default());
        with_barriers.insert(callee);
    }
    with_barriers
}

/// All kernels keep their `__local` variables in the same place, so only the one that is launched can have any.
fn check_calls_of_kernels(tokens: &Tokens<'_>, outline: &Outline<'_>) -> Result<(), Diagnostic> {
    let with_variables = outline.functions.iter().filter(|function| !function.local_variables.is_empty());
    let names: HashSet<_> = with_variables.map(|kernel| tokens.text(kernel.name)).collect();
    let mut bodies = outline.bodies();
    bodies.find(|&at| tokens.text(at + 1) == "(" && names.contains(tokens.text(at))).map_or(Ok(()), |at| {
        Err(tokens.error(
            at,
            format!("the kernel '{}' has __local variables, so it cannot be called", tokens.text(at)),
        ))
    })
}

#[cfg(test)]
mod tests {
    use crate::opencl::translate_one;

    /// Spaces separate all the tokens, so that each can be replaced.
    const SOURCE: &str = r#"typedef struct P { float x , y [ 2 ] ; enum { A } e ; } P ;
        P g ( P a ) ; long f ( __local int * p , ... ) { barrier ( 1 ) ; return p -> x + 1UL ; }
        __kernel __attribute__ ( ( reqd_work_group_size ( 1 , 2 , 3 ) ) )
        void k ( __global P * const p , __local float t [ ] [ 4 ] , float4 v ) {
            __local int ( a ) [ 4 ] , b ; __constant float c = 1 ; float4 u = 0 , w = ( float4 ) - v . x ;
            u = ( float4 ) ( v . lo , p [ 0 ] . x , dot ( - v , sin ( ( float4 ) { 1 } ) ) ) . wzyx ;
            * p = g ( g ( p [ 1 ] ) ) ; printf ( "%ld%" , f ( a ) , sizeof ( float4 ) ) ; }"#;

    #[test]
    fn a_source_with_any_token_changed_is_translated_or_refused_without_a_panic() {
        let tokens: Vec<_> = SOURCE.split_whitespace().collect();
        assert!(translate_one(tokens.join(" ")).unwrap().contains("__cl_entry_k"));
        let replacements =
            ", ; . = : * [] {} () (,) struct __attribute__ typedef __local float4 (float4) dot \" é";
        for at in 0..tokens.len() {
            let (before, after) = (tokens[..at].join(" "), tokens[at + 1..].join(" "));
            for replacement in replacements.split(' ').chain([""]) {
                for rest in [&after[..], &format!("{} {after}", tokens[at]), ""] {
                    if let Err(diagnostic) = translate_one(format!("{before} {replacement} {rest}")) {
                        assert!(diagnostic.starts_with(":1: error: "), "{diagnostic}");
                    }
                }
            }
        }
    }
}
