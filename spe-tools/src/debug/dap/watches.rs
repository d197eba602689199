//! Data breakpoints, which are the engine's watchpoints.

use serde_json::{Value as Json, json};

use super::breakpoints::Group;
use super::wire::Fields;
use super::{Failure, Result, Session, refuse};
use crate::debug::{Access, ThreadId, Watch, WatchHit, WatchKind};
use crate::dwarf::{Address, Frame};
use crate::expr::{Format, Style, Value};

/// The ABI lets a function keep this much below the stack pointer.
const RED_ZONE: u32 = 2000;

/// Something that the editor has been told it can watch. Its `dataId` is its index.
#[derive(Clone)]
pub(super) struct Watchable {
    name: String,
    value: Value,
    address: u32,
    thread: Option<ThreadId>,
}

impl Session {
    pub(super) fn data_breakpoint_info(&mut self, arguments: &Json) -> Json {
        match self.watchable(arguments) {
            Ok(watchable) => {
                let description = format!(
                    "{} ({} bytes at {:#x})",
                    watchable.name,
                    watchable.value.size(),
                    watchable.address
                );
                self.watchable.push(watchable);
                let id = (self.watchable.len() - 1).to_string();
                json!({"dataId": id, "description": description, "accessTypes": ["write", "read", "readWrite"]})
            }
            Err(Failure(message)) => json!({"dataId": null, "description": message}),
        }
    }

    fn watchable(&mut self, arguments: &Json) -> Result<Watchable> {
        let name = arguments.text("name")?;
        let mut value = if arguments.number_or("variablesReference", 0)? != 0 {
            self.named_variable(arguments)?
        } else {
            self.focus_on_frame(arguments)?;
            self.console.evaluate(|context| context.value_of(name))?
        };
        let address =
            if arguments["asAddress"] == true { Some(value.to_address()?) } else { value.address() };
        let Some(Address::Local(address)) = address else {
            return refuse(format!("{name} is not in local store, so it cannot be watched."));
        };
        if arguments["asAddress"] == true || !arguments["bytes"].is_null() {
            let bytes = format!("*(unsigned char (*)[{}]) {address}", arguments.number_or("bytes", 1u32)?);
            value = self.console.evaluate(|context| context.value_of(&bytes))?;
        }
        Ok(Watchable { name: name.into(), value, address, thread: self.console.focused_thread() })
    }

    fn watched(&self, request: &Json) -> Option<&Watchable> {
        self.watchable.get(request["dataId"].as_str()?.parse::<usize>().ok()?)
    }

    pub(super) fn set_data_breakpoints(&mut self, arguments: &Json) -> Result {
        self.replace_points(Group::Data, arguments, |session, request, mut options| {
            let Some(Watchable { name, value, address, thread }) = session.watched(request).cloned() else {
                return refuse("This data breakpoint is from another session.");
            };
            let kind = match request["accessType"].as_str() {
                Some("read") => WatchKind::Read,
                Some("readWrite") => WatchKind::Access,
                _ => WatchKind::Write,
            };
            // What lies on the stack is watched only until its function returns.
            let owner = thread.and_then(|thread| {
                let state =
                    session.debugger().state(thread).ok().filter(|it| address + RED_ZONE >= it.sp())?;
                let owns = |frame: &Frame| frame.inline_depth == 0 && address < frame.call.cfa;
                Some((thread, state.backtrace().frames.iter().position(owns)?))
            });
            options.thread = thread;
            let watch = Watch { expression: name, address, len: value.size().try_into()?, kind };
            Ok(session.debugger().add_watchpoint(watch, owner, options)?)
        })
    }

    /// The body of the `stopped` event.
    pub(super) fn watchpoints_hit(&mut self, hits: &[WatchHit]) -> Json {
        let lines: Vec<_> = hits.iter().map(|hit| self.describe_hit(hit)).collect();
        self.say(&(lines.join("\n") + "\n"));
        let ids: Vec<_> = hits.iter().map(|hit| hit.point.id.0).collect();
        json!({"reason": "data breakpoint", "hitBreakpointIds": ids, "description": lines.first()})
    }

    fn describe_hit(&mut self, hit: &WatchHit) -> String {
        let verb = if hit.access == Access::Read { "read" } else { "written" };
        let watched =
            self.breakpoints.request(hit.point.id).and_then(|request| self.watched(request)).cloned();
        let Some(Watchable { name, value, .. }) = watched else {
            return format!("Watchpoint {} was {verb} by {}", hit.point.id, hit.cause);
        };
        let format = Format { style: Style::Variable, elements: 16, ..Format::default() };
        let [old, new] = [&hit.old, &hit.new].map(|bytes| {
            let value = value.clone().holding(bytes.clone());
            self.console.evaluate(|context| Ok(context.show(&value, format))).unwrap_or_default()
        });
        let change =
            if hit.old == hit.new { format!("it is {new}") } else { format!("it was {old}, and is {new}") };
        let failure =
            hit.error.as_ref().map(|error| format!(" (its condition failed: {error})")).unwrap_or_default();
        format!("{name} was {verb} by {}: {change}{failure}", hit.cause)
    }
}
