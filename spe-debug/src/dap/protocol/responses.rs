//! What the adapter answers. A field that is `None` is left out of the message.

use std::collections::BTreeMap;

use serde::Serialize;

use super::requests::AccessType;

#[derive(Serialize)]
pub(crate) struct Response<'a> {
    pub(crate) request_seq: i64,
    pub(crate) command: &'a str,
    pub(crate) success: bool,
    /// Why it failed.
    pub(crate) message: Option<String>,
    pub(crate) body: Body,
}

/// The body of the response to the request of the same name.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum Body {
    None,
    /// The protocol wants a failed response to have a body, though it may be empty.
    Error {},
    Initialize(Capabilities),
    Continue {
        all_threads_continued: bool,
    },
    SetBreakpoints {
        breakpoints: Vec<Breakpoint>,
    },
    DataBreakpointInfo {
        data_id: Option<String>,
        description: String,
        access_types: Option<[AccessType; 3]>,
    },
    ExceptionInfo {
        exception_id: &'static str,
        description: String,
        break_mode: &'static str,
    },
    Threads {
        threads: Vec<Thread>,
    },
    StackTrace {
        stack_frames: Vec<StackFrame>,
        total_frames: usize,
    },
    Scopes {
        scopes: Vec<Scope>,
    },
    Variables {
        variables: Vec<Variable>,
    },
    /// Also that of `setExpression`.
    SetVariable {
        value: String,
        #[serde(flatten)]
        details: ValueDetails,
    },
    Evaluate {
        result: String,
        #[serde(flatten)]
        details: ValueDetails,
    },
    Completions {
        targets: Vec<CompletionItem>,
    },
    ReadMemory {
        address: String,
        data: String,
        unreadable_bytes: usize,
    },
    WriteMemory {
        bytes_written: usize,
    },
    Disassemble {
        instructions: Vec<DisassembledInstruction>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Capabilities {
    pub(crate) exception_breakpoint_filters: Vec<ExceptionBreakpointsFilter>,
    pub(crate) completion_trigger_characters: Vec<char>,
    /// The protocol's many flags, such as `supportsStepBack`, by name.
    #[serde(flatten)]
    pub(crate) flags: BTreeMap<&'static str, bool>,
}

#[derive(Serialize)]
pub(crate) struct ExceptionBreakpointsFilter {
    pub(crate) filter: &'static str,
    pub(crate) label: &'static str,
    pub(crate) default: bool,
}

#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Breakpoint {
    pub(crate) id: Option<u32>,
    pub(crate) verified: bool,
    pub(crate) reason: Option<UnverifiedReason>,
    pub(crate) message: Option<String>,
    pub(crate) instruction_reference: Option<String>,
    pub(crate) source: Option<Source>,
    pub(crate) line: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum UnverifiedReason {
    Pending,
    Failed,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) path: Option<String>,
    pub(crate) presentation_hint: Option<&'static str>,
}

#[derive(Serialize)]
pub(crate) struct Thread {
    pub(crate) id: u32,
    pub(crate) name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StackFrame {
    pub(crate) id: usize,
    pub(crate) name: String,
    pub(crate) source: Option<Source>,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) instruction_pointer_reference: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Scope {
    pub(crate) name: &'static str,
    pub(crate) variables_reference: usize,
    pub(crate) presentation_hint: Option<&'static str>,
    pub(crate) expensive: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) evaluate_name: Option<String>,
    #[serde(flatten)]
    pub(crate) details: ValueDetails,
}

/// The fields that all descriptions of a value share.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ValueDetails {
    #[serde(rename = "type")]
    pub(crate) type_name: Option<String>,
    /// 0 if it cannot be expanded.
    pub(crate) variables_reference: usize,
    pub(crate) indexed_variables: Option<usize>,
    pub(crate) memory_reference: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct CompletionItem {
    pub(crate) label: String,
    /// How much of the typed text it replaces.
    pub(crate) length: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DisassembledInstruction {
    pub(crate) address: String,
    pub(crate) instruction: String,
    pub(crate) instruction_bytes: Option<String>,
    pub(crate) symbol: Option<String>,
    pub(crate) location: Option<Source>,
    pub(crate) line: Option<u32>,
    pub(crate) presentation_hint: Option<&'static str>,
}
