//! Where the time of some commands went: totals, overlaps and a timeline.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::{CommandType, Event, WaitList};

/// The time of all the commands that have one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Total {
    /// Their name.
    pub name: String,
    /// How many ran.
    pub count: usize,
    /// The sum of their running times.
    pub time: Duration,
}

/// How long commands of two names, or two of one name, ran at once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overlap {
    /// The names, in alphabetical order.
    pub names: [String; 2],
    /// The time during which both were running.
    pub time: Duration,
}

/// A summary of some commands. `Display` prints it as a table.
#[derive(Clone, Debug)]
pub struct Profile {
    /// In the order of their starts.
    spans: Vec<Span>,
    totals: Vec<Total>,
    overlaps: Vec<Overlap>,
    busy: Duration,
}

/// A command that ran. Its times count from the first enqueue of the profile.
#[derive(Clone, Debug)]
struct Span {
    name: String,
    queue: Arc<str>,
    command_type: CommandType,
    failed: bool,
    queued: Duration,
    submitted: Duration,
    started: Duration,
    ended: Duration,
}

/// A row of a timeline, which the format calls a thread.
struct Row {
    number: usize,
    free_from: Duration,
}

impl Span {
    fn of(event: &Event, origin: Instant) -> Option<Span> {
        let times = event.times();
        Some(Span {
            name: event.name(),
            queue: event.queue_name().clone(),
            command_type: event.command_type(),
            failed: event.failure().is_some(),
            queued: times.queued - origin,
            submitted: times.submitted? - origin,
            started: times.started? - origin,
            ended: times.ended? - origin,
        })
    }
}

impl Profile {
    /// Waits for `events` to end, and sums them up. Each counts once, and those that never ran are left out.
    pub fn new(events: impl IntoIterator<Item: AsRef<Event>>) -> Profile {
        let mut events = Vec::from_iter(WaitList::from_iter(events));
        events.sort_by_key(Event::ordinal);
        events.dedup();
        events.iter().for_each(|event| _ = event.await_end(None));
        let origin = events.iter().map(|event| event.times().queued).min().unwrap_or_else(Instant::now);
        Profile::of(events.iter().filter_map(|event| Span::of(event, origin)).collect())
    }

    fn of(mut spans: Vec<Span>) -> Profile {
        spans.sort_by_key(|span| span.started);
        let (overlaps, busy) = sweep(&spans);
        Profile { totals: totals(&spans), overlaps, busy, spans }
    }

    /// The totals by name, longest first.
    pub fn totals(&self) -> &[Total] {
        &self.totals
    }

    /// The pairs of names that overlapped, longest first.
    pub fn overlaps(&self) -> &[Overlap] {
        &self.overlaps
    }

    /// The time during which at least one command was running.
    pub fn busy(&self) -> Duration {
        self.busy
    }

    /// The time from the first enqueue to the last end.
    pub fn elapsed(&self) -> Duration {
        self.spans.iter().map(|span| span.ended).max().unwrap_or_default()
    }

    /// The commands as JSON in the Trace Event format, which Perfetto opens. Each queue is a process, with as
    /// many rows as it had commands running at once.
    pub fn timeline(&self) -> String {
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1000.0;
        let mut lines = Vec::new();
        // Each queue has a number and rows.
        let mut queues: HashMap<*const str, (usize, Vec<Row>)> = HashMap::new();
        let mut row_count = 0;
        for span in &self.spans {
            let next = queues.len() + 1;
            let (process, rows) = queues.entry(Arc::as_ptr(&span.queue)).or_insert_with(|| {
                let name = json!({"name": &*span.queue});
                lines.push(json!({"ph": "M", "name": "process_name", "pid": next, "args": name}).to_string());
                (next, Vec::new())
            });
            let row = rows.iter().position(|row| row.free_from <= span.started).unwrap_or_else(|| {
                row_count += 1;
                rows.push(Row { number: row_count, free_from: Duration::ZERO });
                rows.len() - 1
            });
            rows[row].free_from = span.ended;
            let line = json!({
                "ph": "X", "name": span.name, "cat": span.command_type.to_string(),
                "pid": process, "tid": rows[row].number,
                "ts": microseconds(span.started), "dur": microseconds(span.ended - span.started),
                "args": {
                    "queued": microseconds(span.queued), "submitted": microseconds(span.submitted),
                    "failed": span.failed,
                },
            });
            lines.push(line.to_string());
        }
        format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", lines.join(",\n"))
    }
}

fn totals(spans: &[Span]) -> Vec<Total> {
    let mut by_name = BTreeMap::<&str, (usize, Duration)>::new();
    for span in spans {
        let (count, time) = by_name.entry(&span.name).or_default();
        *count += 1;
        *time += span.ended - span.started;
    }
    let mut totals: Vec<_> =
        by_name.into_iter().map(|(name, (count, time))| Total { name: name.into(), count, time }).collect();
    totals.sort_by_key(|total| Reverse(total.time));
    totals
}

/// Walks through the moments at which a command starts or ends. Gives the overlaps and the busy time.
fn sweep(spans: &[Span]) -> (Vec<Overlap>, Duration) {
    let lasting = spans.iter().filter(|span| span.started < span.ended);
    let mut edges: Vec<_> = lasting
        .flat_map(|span| [(span.started, true, &*span.name), (span.ended, false, &*span.name)])
        .collect();
    edges.sort();
    let mut running = BTreeMap::<&str, usize>::new();
    let mut pairs = BTreeMap::<[&str; 2], Duration>::new();
    let (mut busy, mut previous) = (Duration::ZERO, Duration::ZERO);
    for (now, starts, name) in edges {
        let passed = now - std::mem::replace(&mut previous, now);
        if !passed.is_zero() && !running.is_empty() {
            busy += passed;
            for (&first, &count) in &running {
                for (&second, _) in running.range(first..).skip(usize::from(count == 1)) {
                    *pairs.entry([first, second]).or_default() += passed;
                }
            }
        }
        let count = running.entry(name).or_default();
        *count = if starts { *count + 1 } else { *count - 1 };
        if *count == 0 {
            running.remove(name);
        }
    }
    let mut overlaps: Vec<_> =
        pairs.into_iter().map(|(names, time)| Overlap { names: names.map(String::from), time }).collect();
    overlaps.sort_by_key(|overlap| Reverse(overlap.time));
    (overlaps, busy)
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ms = |time: Duration| time.as_secs_f64() * 1e3;
        let pairs: Vec<_> = self.overlaps.iter().map(|overlap| overlap.names.join(" and ")).collect();
        let names = self.totals.iter().map(|total| &total.name).chain(&pairs);
        let width = names.map(|name| name.chars().count()).fold("Command".len(), usize::max).min(100);
        let sum: Duration = self.totals.iter().map(|total| total.time).sum();
        writeln!(f, "{:width$} {:>7} {:>11} {:>6}", "Command", "Count", "ms", "Share")?;
        for Total { name, count, time } in &self.totals {
            let share = if sum.is_zero() { 0.0 } else { 100.0 * time.div_duration_f64(sum) };
            writeln!(f, "{name:width$} {count:>7} {:>11.3} {share:>5.1}%", ms(*time))?;
        }
        if !pairs.is_empty() {
            writeln!(f, "\n{:width$} {:>19}", "Overlap", "ms")?;
        }
        for (names, overlap) in pairs.iter().zip(&self.overlaps) {
            writeln!(f, "{names:width$} {:>19.3}", ms(overlap.time))?;
        }
        write!(
            f,
            "\n{:.3} ms of commands, {:.3} ms busy, {:.3} ms elapsed",
            ms(sum),
            ms(self.busy),
            ms(self.elapsed())
        )
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::{Profile, Span};
    use crate::CommandType;

    /// Commands of one queue, each with its start and end in milliseconds.
    fn profile(commands: &[(&str, u64, u64)]) -> Profile {
        let queue: Arc<str> = "a \"queue\"".into();
        let span = |&(name, started, ended): &(&str, u64, u64)| Span {
            name: name.into(),
            queue: queue.clone(),
            command_type: CommandType::Launch,
            failed: false,
            queued: Duration::ZERO,
            submitted: Duration::ZERO,
            started: Duration::from_millis(started),
            ended: Duration::from_millis(ended),
        };
        Profile::of(commands.iter().map(span).collect())
    }

    const COMMANDS: [(&str, u64, u64); 5] =
        [("blur", 0, 10), ("read", 8, 12), ("blur", 9, 11), ("marker", 12, 12), ("read", 20, 24)];

    #[test]
    fn the_summary_has_totals_by_name_and_overlaps() {
        let expected = "\
Command         Count          ms  Share
blur                2      12.000  60.0%
read                2       8.000  40.0%
marker              1       0.000   0.0%

Overlap                        ms
blur and read               3.000
blur and blur               1.000

20.000 ms of commands, 16.000 ms busy, 24.000 ms elapsed";
        assert_eq!(profile(&COMMANDS).to_string(), expected);
    }

    #[test]
    fn commands_that_overlap_are_on_different_rows_of_the_timeline() {
        let timeline: serde_json::Value = serde_json::from_str(&profile(&COMMANDS).timeline()).unwrap();
        let (queue, spans) = timeline["traceEvents"].as_array().unwrap().split_first().unwrap();
        assert_eq!(queue["args"]["name"], "a \"queue\"");
        assert_eq!(Vec::from_iter(spans.iter().map(|span| &span["tid"])), [1, 2, 3, 1, 1]);
        assert_eq!([&spans[1]["ts"], &spans[1]["dur"]], [8000.0, 4000.0]);
    }

    #[test]
    fn no_commands_make_an_empty_summary_and_a_valid_timeline() {
        let empty = profile(&[]);
        assert_eq!((empty.totals(), empty.elapsed()), (&[][..], Duration::ZERO));
        assert!(serde_json::from_str::<serde_json::Value>(&empty.timeline()).is_ok());
    }
}
