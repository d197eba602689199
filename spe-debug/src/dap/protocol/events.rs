//! What the adapter sends unasked. A field that is `None` is left out of the message.

use serde::Serialize;

use super::responses::Breakpoint;

#[derive(Serialize)]
#[serde(tag = "event", content = "body", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Event {
    Initialized,
    Stopped {
        thread_id: u32,
        all_threads_stopped: bool,
        #[serde(flatten)]
        cause: StopCause,
    },
    Continued {
        thread_id: u32,
        all_threads_continued: bool,
    },
    Thread {
        reason: ThreadReason,
        thread_id: u32,
    },
    Breakpoint {
        reason: BreakpointReason,
        breakpoint: Breakpoint,
    },
    Output {
        category: Category,
        output: String,
    },
    Exited {
        exit_code: u8,
    },
    Terminated,
}

/// The fields of `stopped` that say why.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StopCause {
    pub(crate) reason: StopReason,
    pub(crate) description: Option<String>,
    pub(crate) text: Option<String>,
    pub(crate) hit_breakpoint_ids: Option<Vec<u32>>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum StopReason {
    Entry,
    Step,
    Pause,
    Exception,
    Breakpoint,
    #[serde(rename = "function breakpoint")]
    FunctionBreakpoint,
    #[serde(rename = "instruction breakpoint")]
    InstructionBreakpoint,
    #[serde(rename = "data breakpoint")]
    DataBreakpoint,
}

impl From<StopReason> for StopCause {
    fn from(reason: StopReason) -> StopCause {
        StopCause { reason, description: None, text: None, hit_breakpoint_ids: None }
    }
}

impl StopReason {
    pub(crate) fn described(self, description: &str) -> StopCause {
        StopCause { description: Some(description.into()), ..self.into() }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ThreadReason {
    Started,
    Exited,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum BreakpointReason {
    Changed,
    Removed,
}

/// Whose output it is: the debugger's, or the program's on one of its streams.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Category {
    Console,
    Stdout,
    Stderr,
}
