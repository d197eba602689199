//! The form in which failures explain themselves.

use std::fmt;

use spe_abi::image::Site;

/// A message in the manner of a compiler's. Whoever prints it puts `error: ` in front.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Report {
    title: String,
    lines: Vec<String>,
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Report {
    /// Begins with what happened.
    pub fn new(title: impl Into<String>) -> Report {
        Report { title: title.into(), lines: Vec::new() }
    }

    /// Adds a place in the program, and what the code there did.
    pub fn at(self, site: &Site, label: impl fmt::Display) -> Report {
        self.line(format!("--> {site}  {label}"))
    }

    /// Adds a place that is given as text.
    pub fn at_line(self, place: impl fmt::Display) -> Report {
        self.line(format!("--> {place}"))
    }

    /// Adds the callers of the first place, innermost first.
    pub fn called_from(mut self, callers: Vec<String>) -> Report {
        let index = self.lines.len().min(1);
        self.lines.splice(index..index, callers.iter().map(|caller| format!("      called from {caller}")));
        self
    }

    /// Adds a fact.
    pub fn note(self, text: impl fmt::Display) -> Report {
        self.line(format!("note: {text}"))
    }

    /// Adds what to change.
    pub fn help(self, text: impl fmt::Display) -> Report {
        self.line(format!("help: {text}"))
    }

    fn line(mut self, line: String) -> Report {
        self.lines.push(line);
        self
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)?;
        self.lines.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
