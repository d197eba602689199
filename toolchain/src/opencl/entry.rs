//! Writes a kernel's entry, which the dispatcher runs, and its record in the registry, which the host reads.

use std::rc::Rc;

use super::global;
use super::outline::{Declared, Function, Kind, Outline, Space, Type};
use super::tokens::{Diagnostic, Tokens};

/// The format of an image, which `spe-rt` checks. It covers `runtime.h` too.
const REGISTRY_VERSION: u32 = 1;
const MAX_ARGUMENTS: usize = 16;
/// The most members that the types of one kernel may have, counting those of nested structs.
const MAX_MEMBERS: usize = 2048;

/// Generates a kernel's entry and record, as C to follow the user's own. It is all attributed to the line of
/// the kernel's name.
pub(super) fn write<'a>(
    tokens: &Tokens<'a>,
    outline: &Outline<'a>,
    kernel: &Function<'a>,
    has_barriers: bool,
) -> Result<String, Diagnostic> {
    let name = tokens.text(kernel.name);
    let count = kernel.parameters.len();
    if count > MAX_ARGUMENTS {
        let message = format!("the kernel '{name}' has {count} arguments; the most is {MAX_ARGUMENTS}");
        return Err(tokens.error(kernel.name, message));
    }
    let mut record =
        Record { outline, items: Vec::new(), members: 0, is_global: false, assertions: String::new() };
    record.word(REGISTRY_VERSION);
    record.text(name);
    for symbol in [&format!("entry_{name}"), "reserved", &format!("locals_{name}"), &format!("stack_{name}")]
    {
        record.word(format!("(unsigned)__cl_{symbol}"));
    }
    record.word(u32::from(has_barriers));
    required_size(tokens, kernel)?.into_iter().for_each(|size| record.word(size));
    record.word(count);

    let (mut typedefs, mut loads, mut arguments) = (String::new(), String::new(), Vec::new());
    for (index, (range, Declared { name: at, of })) in kernel.parameters.iter().enumerate() {
        let at = at
            .filter(|at| range.contains(at))
            .ok_or_else(|| tokens.error(range.start, "a kernel's argument needs a type and a name"))?;
        let refuse =
            |problem: String| tokens.error(at, format!("the argument '{}' {problem}", tokens.text(at)));
        let type_name = format!("__cl_type_{index}_{name}");
        let (before, after) = (tokens.edited(range.start..at), tokens.edited(at + 1..range.end));
        let target = match &of.kind {
            // An array parameter is a pointer to its first element.
            Kind::Array(element) => {
                typedefs += &format!("typedef {before} {type_name}_array {after}; ");
                typedefs += &format!("typedef __typeof__(&(*({type_name}_array *)0)[0]) {type_name}; ");
                Some(Rc::new(Type { kind: (**element).clone(), space: of.space }))
            }
            kind => {
                typedefs += &format!("typedef {before} {type_name} {after}; ");
                if let Kind::Pointer(target) = kind { Some(target.clone()) } else { None }
            }
        };
        record.text(tokens.text(at));
        record.is_global = target.as_ref().is_some_and(|target| target.space == Space::Global);
        let value = match target {
            Some(target) if target.space == Space::Private => {
                return Err(refuse("must point to __global, __constant or __local memory".into()));
            }
            Some(target) => {
                record.word(target.space as u32);
                record.describe(&target.kind, &format!("(*({type_name})0)")).map_err(refuse)?;
                format!("({type_name})")
            }
            None if of.space != Space::Private => {
                return Err(refuse("is no pointer, so it must be __private".into()));
            }
            None => {
                record.word(Space::Private as u32);
                record.describe(&of.kind, &format!("(*({type_name} *)0)")).map_err(refuse)?;
                format!("*({type_name} *)")
            }
        };
        arguments.push(format!("__cl_argument_{index}"));
        loads += &format!("{type_name} __cl_argument_{index} = {value}__cl_arguments[{index}].value; ");
    }

    let (fields, values): (String, Vec<_>) = record.items.into_iter().unzip();
    let body = if has_barriers { "__CL_ENTRY_WITH_BARRIERS" } else { "__CL_ENTRY" };
    Ok(format!(
        "{line}{typedefs}{assertions}\
         __attribute__((noreturn)) void __cl_entry_{name}(void) {{ {body}({loads}, {name}({arguments})) }} \
         extern char __cl_reserved[], __cl_locals_{name}[], __cl_stack_{name}[]; \
         static const struct __attribute__((packed)) {{ {fields} }} __cl_record_{name} \
         __attribute__((aligned(1))) __CL_UNLOADED(\".spe_kernels\", \"progbits\") = {{ {values} }};\n",
        line = tokens.line_directive(kernel.name),
        assertions = record.assertions,
        arguments = arguments.join(", "),
        values = values.join(", "),
    ))
}

/// The arguments of `reqd_work_group_size`, or zeros.
fn required_size(tokens: &Tokens<'_>, kernel: &Function<'_>) -> Result<Vec<String>, Diagnostic> {
    let is_attribute = |&at: &usize| tokens.text(at) == "reqd_work_group_size" && tokens.text(at + 1) == "(";
    let Some(at) = kernel.head.clone().find(is_attribute) else { return Ok(vec!["0".into(); 3]) };
    let sizes = tokens.list(at + 1);
    if sizes.len() != 3 {
        return Err(tokens.error(at, "reqd_work_group_size needs three sizes"));
    }
    Ok(sizes.into_iter().map(|size| size.map(|at| tokens.text(at)).collect::<Vec<_>>().join(" ")).collect())
}

/// A record as a packed C struct, so that every size and offset in it is the compiler's own.
struct Record<'o, 'a> {
    outline: &'o Outline<'a>,
    /// The declaration and the value of each field.
    items: Vec<(String, String)>,
    members: usize,
    /// Whether the type that is being described lies in `__global` memory.
    is_global: bool,
    assertions: String,
}

impl<'a> Record<'_, 'a> {
    fn word(&mut self, value: impl ToString) {
        self.items.push((format!("unsigned _{}; ", self.items.len()), value.to_string()));
    }

    fn text(&mut self, text: &str) {
        self.items.push((format!("char _{}[sizeof \"{text}\"]; ", self.items.len()), format!("\"{text}\"")));
    }

    fn type_header(&mut self, kind: u32, place: &str, name: &str) {
        self.word(kind);
        self.word(format!("sizeof {place}"));
        self.word(format!("__alignof__(__typeof__({place}))"));
        self.text(name);
    }

    /// Adds the type of the lvalue `place`, or says what is wrong with it.
    fn describe(&mut self, kind: &Kind<'a>, place: &str) -> Result<(), String> {
        self.members += 1;
        let cannot = |what: &str| Err(format!("cannot be or contain {what}, which the host has no type for"));
        match kind {
            _ if self.members > MAX_MEMBERS => return Err(format!("has more than {MAX_MEMBERS} members")),
            Kind::Void => self.type_header(0, "(char){0}", ""),
            Kind::Number(name) => self.type_header(1, place, name),
            Kind::Record(index) => {
                let record = &self.outline.records[*index];
                if record.fields.is_empty() {
                    return cannot(&format!("the empty or undefined struct '{}'", record.name));
                }
                self.type_header(2 + u32::from(record.is_union), place, record.name);
                self.word(record.fields.len());
                for (field, kind) in &record.fields {
                    self.text(field);
                    self.word(format!("__builtin_offsetof(__typeof__({place}), {field})"));
                    self.describe(kind, &format!("{place}.{field}"))?;
                    if self.is_global {
                        self.assertions += &global::refuse_packed(place, field);
                    }
                }
            }
            Kind::Array(element) => {
                self.type_header(4, place, "");
                self.word(format!("sizeof {place} / sizeof {place}[0]"));
                self.describe(element, &format!("{place}[0]"))?;
            }
            Kind::Pointer(_) | Kind::Function { .. } => return cannot("a pointer that is stored in memory"),
            Kind::Other(what) if what.contains(' ') => return cannot(what),
            Kind::Other(name) => return cannot(&format!("'{name}'")),
        }
        Ok(())
    }
}
