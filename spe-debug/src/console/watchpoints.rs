//! `watch`, `rwatch` and `awatch`.
//!
//! The engine watches bytes. A computed value, such as `a + b > 3`, is watched through the bytes that it is
//! made from, with a condition that holds when it has changed.

use std::io::Write;

use super::breakpoints::{take_keyword, title};
use super::{Console, Result, fail, first_word};
use crate::dwarf::Address;
use crate::engine::{Access, Cause, PointId, PointOptions, ThreadId, Watch, WatchHit, WatchKind};
use crate::expr::Value;

pub(super) enum Watched {
    /// An object in memory, which has this value's type.
    Stored(Value),
    Computed(ComputedWatch),
}

pub(super) struct ComputedWatch {
    text: String,
    /// Makes the names of its two convenience variables unique.
    serial: usize,
    thread: ThreadId,
    is_local: bool,
    /// The user's condition, without the test for a change.
    pub(super) condition: Option<String>,
}

impl ComputedWatch {
    /// The names of the convenience variables that hold its previous and its latest value.
    fn variables(&self) -> [String; 2] {
        ["old", "new"].map(|age| format!("$_watch{}_{age}", self.serial))
    }

    fn update_expression(&self) -> String {
        format!("{} = ({})", self.variables()[1], self.text)
    }

    /// The condition for the engine: it holds if the value has changed and the user's `condition` holds.
    pub(super) fn test(&self, condition: Option<&str>) -> String {
        let [old, new] = self.variables();
        format!(
            "({old} = {new}, {}, {old} != {new}) && ({})",
            self.update_expression(),
            condition.unwrap_or("1")
        )
    }
}

/// The address and length of the smallest range that holds all of `inputs`. `None` if there are several, and one is in
/// main storage.
fn span(inputs: &[(Address, u64)]) -> Option<(Address, u32)> {
    if let &[(address, size)] = inputs {
        return Some((address, size.try_into().unwrap_or(u32::MAX)));
    }
    let local = inputs.iter().map(|&(address, size)| match address {
        Address::Local(start) => Some((start, start.saturating_add(size.try_into().ok()?))),
        Address::Main(_) => None,
    });
    let local: Vec<_> = local.collect::<Option<_>>()?;
    let (start, end) = local.into_iter().reduce(|(start, end), next| (start.min(next.0), end.max(next.1)))?;
    Some((Address::Local(start), end - start))
}

impl Console {
    pub(super) fn add_watchpoint(&mut self, text: &str, kind: WatchKind, out: &mut dyn Write) -> Result {
        if let ("-ea", address) = first_word(text) {
            let (address, options) = self.point_options(address)?;
            let value = self.value_of(address)?.in_main_storage()?;
            let address = value.address().expect("it lies in main storage");
            let len = value.size().try_into().unwrap_or(u32::MAX);
            let watch = Watch { expression: format!("-ea {address}"), address, len, kind };
            return self.insert_watchpoint(watch, Watched::Stored(value), None, options, out);
        }
        let by_address = take_keyword(text, "-location").filter(|_| !text.starts_with("- "));
        let (text, mut options) = self.point_options(by_address.unwrap_or(text))?;
        let parsed = self.with_context(|context| context.parse(text))?;
        let (value, inputs) = self.with_context(|context| Ok(context.watch(&parsed)))?;
        let (value, is_local) = (value?, by_address.is_none() && parsed.uses_frame());
        // An expression such as `p->mass` may later refer to other bytes, so it is listed as `-location`.
        let may_move = value.address().is_some_and(|own| {
            inputs.as_ref().is_none_or(|inputs| inputs.iter().any(|&(address, _)| address != own))
        });
        let (watched, bytes) = match (value.address(), inputs) {
            (Some(address), _) => (Watched::Stored(value.clone()), span(&[(address, value.size())])),
            (None, None) => fail!(
                "Cannot watch {text}: it is kept in a register here. Compile with -O0, or make it volatile."
            ),
            (None, Some(inputs)) if inputs.is_empty() => fail!("Cannot watch constant value `{text}'."),
            (None, Some(inputs)) if kind == WatchKind::Write && by_address.is_none() => {
                let thread = *options.thread.get_or_insert(self.selection.thread.unwrap_or(ThreadId(1)));
                let (serial, condition) = (self.point_state.watched.len(), options.condition.take());
                let computed_watch = ComputedWatch { text: text.into(), serial, thread, is_local, condition };
                self.value_of(&computed_watch.update_expression())?;
                options.condition = Some(computed_watch.test(computed_watch.condition.as_deref()));
                (Watched::Computed(computed_watch), span(&inputs))
            }
            _ => fail!("Attempt to take address of value not located in memory."),
        };
        let is_computed = matches!(watched, Watched::Computed(_));
        let Some((address, len)) = bytes.filter(|it| !is_computed || matches!(it.0, Address::Local(_)))
        else {
            fail!("Cannot watch {text}: in main storage, only a variable or an address can be watched.")
        };
        let is_local = is_local && matches!(address, Address::Local(_));
        let frame = self.selection.thread.filter(|_| is_local).map(|thread| (thread, self.selection.level));
        let expression =
            if by_address.is_some() || may_move { format!("-location {text}") } else { text.into() };
        self.insert_watchpoint(Watch { expression, address, len, kind }, watched, frame, options, out)
    }

    fn insert_watchpoint(
        &mut self,
        watch: Watch,
        watched: Watched,
        frame: Option<(ThreadId, usize)>,
        options: PointOptions,
        out: &mut dyn Write,
    ) -> Result {
        if watch.kind != WatchKind::Write && matches!(watch.address, Address::Main(_)) {
            fail!("In main storage only writes can be watched. Use \"watch\".");
        }
        let point = self.debugger.add_watchpoint(watch, frame, options)?;
        self.note_latest(&point);
        self.point_state.watched.insert(point.id, watched);
        Ok(writeln!(out, "{}", title(&point))?)
    }

    pub(super) fn computed_watch(&self, id: PointId) -> Option<&ComputedWatch> {
        match self.point_state.watched.get(&id)? {
            Watched::Computed(computed_watch) => Some(computed_watch),
            Watched::Stored(_) => None,
        }
    }

    /// Refuses to go backward with a computed watchpoint. Its condition remembers the previous value, and the
    /// engine searches history out of order.
    pub(super) fn check_reversible(&self) -> Result {
        match self
            .debugger
            .points()
            .iter()
            .find(|point| !point.options.disabled && self.computed_watch(point.id).is_some())
        {
            Some(point) => fail!(
                "Watchpoint {} computes its value, so it cannot go backward. Disable it, and watch a variable.",
                point.id
            ),
            None => Ok(()),
        }
    }

    /// Recomputes the values of computed watchpoints, which a new run or an assignment changes without a hit.
    pub(super) fn refresh_computed_watches(&mut self) {
        let computed_watches = self.point_state.watched.keys().filter_map(|&id| self.computed_watch(id));
        let here = computed_watches.filter(|computed_watch| {
            !computed_watch.is_local && Some(computed_watch.thread) == self.selection.thread
        });
        for assignment in here.map(ComputedWatch::update_expression).collect::<Vec<_>>() {
            // An expression that cannot be evaluated reports that when its watchpoint is hit.
            let _ = self.in_frame(None, |context| context.value_of(&assignment));
        }
    }

    pub(super) fn report_watch(&mut self, hit: &WatchHit, prefix: &str, out: &mut dyn Write) -> Result {
        if let Some(error) = &hit.error {
            writeln!(out, "Error in testing the condition of watchpoint {}:\n{error}", hit.point.id)?;
        }
        let [old, new] = match self.point_state.watched.get(&hit.point.id) {
            Some(Watched::Stored(value)) => {
                [&hit.old, &hit.new].map(|bytes| Ok(value.clone().with_bytes(bytes.clone())))
            }
            Some(Watched::Computed(computed_watch)) => {
                computed_watch.variables().map(|name| self.value_of(&name))
            }
            None => fail!("Watchpoint {} was not set here.", hit.point.id),
        };
        let (old, new) =
            (self.show_value(&old?, self.settings.format)?, self.show_value(&new?, self.settings.format)?);
        writeln!(out, "\n{prefix}{}\n", title(&hit.point))?;
        if hit.old == hit.new {
            writeln!(out, "Value = {new}")?;
        } else {
            writeln!(out, "Old value = {old}\nNew value = {new}")?;
        }
        let verb = if hit.access == Access::Read { "Read" } else { "Written" };
        match &hit.cause {
            Cause::Instruction(_) => Ok(()),
            Cause::Dma { .. } => Ok(writeln!(out, "{verb} by DMA: {}", hit.cause)?),
            cause => Ok(writeln!(out, "{verb} by {cause}")?),
        }
    }
}
