//! Data breakpoints, which are the engine's watchpoints.

use super::breakpoints::BreakTarget;
use super::protocol::events::{StopCause, StopReason};
use super::protocol::requests::{AccessType, DataBreakpoint, DataBreakpointInfo};
use super::protocol::responses::Body;
use super::{Failure, Result, Session, refuse};
use crate::dwarf::{Address, Frame, RED_ZONE};
use crate::engine::{Access, Point, PointOptions, ThreadId, Watch, WatchHit, WatchKind};
use crate::expr::{Format, Style, Value};

/// Something that the editor has been told it can watch. Its `dataId` is its index.
#[derive(Clone)]
pub(super) struct Watchable {
    name: String,
    value: Value,
    address: u32,
    thread: Option<ThreadId>,
}

impl Session {
    pub(super) fn data_breakpoint_info(&mut self, arguments: DataBreakpointInfo) -> Body {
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
                let access_types = Some([AccessType::Write, AccessType::Read, AccessType::ReadWrite]);
                Body::DataBreakpointInfo { data_id: Some(id), description, access_types }
            }
            Err(Failure(message)) => {
                Body::DataBreakpointInfo { data_id: None, description: message, access_types: None }
            }
        }
    }

    fn watchable(&mut self, arguments: DataBreakpointInfo) -> Result<Watchable> {
        let name = arguments.name.as_str();
        let mut value = if let Some(container @ 1..) = arguments.variables_reference {
            self.named_variable(container, name)?
        } else {
            self.focus_on_frame(arguments.frame_id)?;
            self.console.evaluate(|context| context.value_of(name))?
        };
        let address = if arguments.as_address { Some(value.to_address()?) } else { value.address() };
        let Some(Address::Local(address)) = address else {
            return refuse(format!("{name} is not in local store, so it cannot be watched."));
        };
        if arguments.as_address || arguments.bytes.is_some() {
            let bytes = format!("*(unsigned char (*)[{}]) {address}", arguments.bytes.unwrap_or(1));
            value = self.console.evaluate(|context| context.value_of(&bytes))?;
        }
        Ok(Watchable { name: name.into(), value, address, thread: self.console.focused_thread() })
    }

    fn watched(&self, request: &DataBreakpoint) -> Option<&Watchable> {
        self.watchable.get(request.data_id.parse::<usize>().ok()?)
    }

    pub(super) fn add_watchpoint(
        &mut self,
        request: &DataBreakpoint,
        mut options: PointOptions,
    ) -> Result<Point> {
        let Some(Watchable { name, value, address, thread }) = self.watched(request).cloned() else {
            return refuse("This data breakpoint is from another session.");
        };
        let kind = match request.access_type {
            Some(AccessType::Read) => WatchKind::Read,
            Some(AccessType::ReadWrite) => WatchKind::Access,
            Some(AccessType::Write) | None => WatchKind::Write,
        };
        // What lies on the stack is watched only until its function returns.
        let owner = thread.and_then(|thread| {
            let state = self.debugger().state(thread).ok().filter(|it| address + RED_ZONE >= it.sp())?;
            let owns = |frame: &Frame| frame.inline_depth == 0 && address < frame.call.cfa;
            Some((thread, state.backtrace().frames.iter().position(owns)?))
        });
        options.thread = thread;
        let watch =
            Watch { expression: name, address: Address::Local(address), len: value.size().try_into()?, kind };
        Ok(self.debugger().add_watchpoint(watch, owner, options)?)
    }

    /// Prints what each hit did to the watched value.
    pub(super) fn watchpoints_hit(&mut self, hits: &[WatchHit]) -> StopCause {
        let lines: Vec<_> = hits.iter().map(|hit| self.describe_hit(hit)).collect();
        self.say(&(lines.join("\n") + "\n"));
        let ids: Vec<_> = hits.iter().map(|hit| hit.point.id.0).collect();
        StopCause {
            description: lines.first().cloned(),
            hit_breakpoint_ids: Some(ids),
            ..StopReason::DataBreakpoint.into()
        }
    }

    fn describe_hit(&mut self, hit: &WatchHit) -> String {
        let verb = if hit.access == Access::Read { "read" } else { "written" };
        let watched = match self.breakpoints.target(hit.point.id) {
            Some(BreakTarget::Data(request)) => self.watched(request).cloned(),
            _ => None,
        };
        let Some(Watchable { name, value, .. }) = watched else {
            return format!("Watchpoint {} was {verb} by {}", hit.point.id, hit.cause);
        };
        let format = Format { style: Style::Variable, elements: 16, ..Format::default() };
        let [old, new] = [&hit.old, &hit.new].map(|bytes| {
            let value = value.clone().with_bytes(bytes.clone());
            self.console.evaluate(|context| Ok(context.show(&value, format))).unwrap_or_default()
        });
        let change =
            if hit.old == hit.new { format!("it is {new}") } else { format!("it was {old}, and is {new}") };
        let failure =
            hit.error.as_ref().map(|error| format!(" (its condition failed: {error})")).unwrap_or_default();
        format!("{name} was {verb} by {}: {change}{failure}", hit.cause)
    }
}
