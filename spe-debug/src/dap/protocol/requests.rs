//! What an editor sends: requests, and the arguments of each.

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(crate) enum Message {
    Request(Request),
    /// A response or an event, which this adapter never asks for.
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Request {
    pub(crate) seq: i64,
    pub(crate) command: String,
    /// Their type depends on the command.
    arguments: Json,
}

/// The arguments of a request do not have the type that its command takes.
#[derive(Debug, thiserror::Error)]
#[error("The request's arguments are not valid: {0}.")]
pub(crate) struct InvalidArguments(serde_path_to_error::Error<serde_json::Error>);

impl Request {
    pub(crate) fn arguments<T: DeserializeOwned>(&self) -> Result<T, InvalidArguments> {
        let mut arguments = Json::Object(self.arguments.as_object().cloned().unwrap_or_default());
        remove_empty_fields(&mut arguments);
        serde_path_to_error::deserialize(arguments).map_err(InvalidArguments)
    }

    /// Whether it asks the program to stop, and so must interrupt a typed command that is running it.
    pub(crate) fn stops_program(&self) -> bool {
        matches!(self.command.as_str(), "pause" | "disconnect" | "terminate" | "restart")
    }
}

/// Makes `null`, `[]` and `{}` the same as an absent field. Clients in Lua cannot tell the last two apart.
fn remove_empty_fields(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            fields.retain(|_, value| match value {
                Json::Null => false,
                Json::Array(elements) => !elements.is_empty(),
                Json::Object(fields) => !fields.is_empty(),
                _ => true,
            });
            fields.values_mut().for_each(remove_empty_fields);
        }
        Json::Array(elements) => elements.iter_mut().for_each(remove_empty_fields),
        _ => {}
    }
}

/// Reads a list of strings, or one string that is split as a shell would split it.
fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Words {
        Line(String),
        List(Vec<String>),
    }

    match Words::deserialize(deserializer)? {
        Words::Line(line) => {
            shlex::split(&line).ok_or_else(|| de::Error::custom("a quotation is not closed"))
        }
        Words::List(words) => Ok(words),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Initialize {
    pub(crate) lines_start_at1: Option<bool>,
    pub(crate) columns_start_at1: Option<bool>,
}

/// The arguments that `launch` and `attach` share.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Start {
    pub(crate) stop_on_entry: bool,
    /// The editor's "run without debugging".
    pub(crate) no_debug: bool,
    /// Console commands to run first.
    pub(crate) commands: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Launch {
    pub(crate) program: String,
    #[serde(default, deserialize_with = "words")]
    pub(crate) args: Vec<String>,
    #[serde(default, deserialize_with = "words")]
    pub(crate) options: Vec<String>,
    pub(crate) cwd: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Disconnect {
    pub(crate) terminate_debuggee: bool,
}

/// The arguments of `continue`, `reverseContinue` and the steps.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Resume {
    pub(crate) thread_id: u32,
    pub(crate) granularity: Option<Granularity>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Granularity {
    Instruction,
    #[serde(other)]
    Line,
}

#[derive(Deserialize)]
pub(crate) struct SetBreakpoints {
    pub(crate) source: Source,
    #[serde(default)]
    pub(crate) breakpoints: Vec<Breakpoint<SourceBreakpoint>>,
}

#[derive(Deserialize)]
pub(crate) struct Source {
    pub(crate) path: Option<String>,
    pub(crate) name: Option<String>,
}

/// The arguments of `setFunctionBreakpoints`, `setInstructionBreakpoints` and `setDataBreakpoints`.
#[derive(Deserialize)]
pub(crate) struct Breakpoints<T> {
    #[serde(default = "Vec::new")]
    pub(crate) breakpoints: Vec<Breakpoint<T>>,
}

/// A breakpoint of any kind. `T` says where it is.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Breakpoint<T> {
    #[serde(flatten)]
    pub(crate) target: T,
    pub(crate) condition: Option<String>,
    pub(crate) hit_condition: Option<String>,
    pub(crate) log_message: Option<String>,
}

impl<T> Breakpoint<T> {
    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Breakpoint<U> {
        let Breakpoint { target, condition, hit_condition, log_message } = self;
        Breakpoint { target: convert(target), condition, hit_condition, log_message }
    }
}

#[derive(Deserialize, PartialEq)]
pub(crate) struct SourceBreakpoint {
    pub(crate) line: u32,
}

#[derive(Deserialize, PartialEq)]
pub(crate) struct FunctionBreakpoint {
    pub(crate) name: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InstructionBreakpoint {
    pub(crate) instruction_reference: String,
    #[serde(default)]
    pub(crate) offset: i64,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DataBreakpoint {
    pub(crate) data_id: String,
    pub(crate) access_type: Option<AccessType>,
}

#[derive(Clone, Copy, Deserialize, serde::Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) enum AccessType {
    Read,
    Write,
    ReadWrite,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct SetExceptionBreakpoints {
    pub(crate) filters: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DataBreakpointInfo {
    pub(crate) name: String,
    pub(crate) variables_reference: Option<usize>,
    pub(crate) frame_id: Option<usize>,
    #[serde(default)]
    pub(crate) as_address: bool,
    pub(crate) bytes: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StackTrace {
    pub(crate) thread_id: u32,
    #[serde(default)]
    pub(crate) start_frame: usize,
    /// 0 asks for all.
    #[serde(default)]
    pub(crate) levels: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Scopes {
    pub(crate) frame_id: usize,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ValueFormat {
    pub(crate) hex: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Variables {
    pub(crate) variables_reference: usize,
    pub(crate) filter: Option<VariablesFilter>,
    #[serde(default)]
    pub(crate) start: usize,
    /// 0 asks for all.
    #[serde(default)]
    pub(crate) count: usize,
    #[serde(default)]
    pub(crate) format: ValueFormat,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) enum VariablesFilter {
    Indexed,
    Named,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SetVariable {
    pub(crate) variables_reference: usize,
    pub(crate) name: String,
    pub(crate) value: String,
    #[serde(default)]
    pub(crate) format: ValueFormat,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SetExpression {
    pub(crate) expression: String,
    pub(crate) value: String,
    pub(crate) frame_id: Option<usize>,
    #[serde(default)]
    pub(crate) format: ValueFormat,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Evaluate {
    pub(crate) expression: String,
    pub(crate) frame_id: Option<usize>,
    #[serde(default)]
    pub(crate) context: EvaluateContext,
    #[serde(default)]
    pub(crate) format: ValueFormat,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) enum EvaluateContext {
    Repl,
    Hover,
    Clipboard,
    #[default]
    #[serde(other)]
    Watch,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Completions {
    pub(crate) text: String,
    pub(crate) column: usize,
    pub(crate) frame_id: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReadMemory {
    pub(crate) memory_reference: String,
    #[serde(default)]
    pub(crate) offset: i64,
    pub(crate) count: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WriteMemory {
    pub(crate) memory_reference: String,
    #[serde(default)]
    pub(crate) offset: i64,
    /// In base 64.
    pub(crate) data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Disassemble {
    pub(crate) memory_reference: String,
    #[serde(default)]
    pub(crate) offset: i64,
    #[serde(default)]
    pub(crate) instruction_offset: i32,
    pub(crate) instruction_count: u32,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Launch, Request, SetBreakpoints};

    #[test]
    fn null_and_either_empty_table_stand_for_an_absent_field() {
        for empty in [json!(null), json!([]), json!({})] {
            let arguments = json!({"program": "p", "args": empty, "options": "--seed '3'", "source": {"path": "p.c"}, "breakpoints": empty});
            let request = Request { arguments, ..Request::default() };
            let launch: Launch = request.arguments().unwrap();
            assert_eq!((launch.args, launch.options), (vec![], vec!["--seed".into(), "3".into()]));
            assert!(request.arguments::<SetBreakpoints>().unwrap().breakpoints.is_empty());
        }
    }
}
