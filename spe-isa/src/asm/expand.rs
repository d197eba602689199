//! Expanding conditions, repetition and macros, within limits.

use std::collections::HashMap;
use std::rc::Rc;

use super::Assembler;
use super::error::{Cause, Failure, Location, Result, excerpt};
use super::macros::{Bindings, Macro, argument, substitute, without_spacing};
use super::scan::Scanner;
use super::source::{Splitter, Statement};
use super::symbols::Mutability;

const MAX_DEPTH: usize = 100;
/// How much text macros and repetition may produce. Filling local store takes about a tenth of this.
const MAX_EXPANSION: usize = 32 << 20;
/// The bytes charged for each statement on top of its text, so that the limit also bounds their number.
const STATEMENT_COST: usize = 16;
/// How many terms of expressions may be evaluated.
const MAX_WORK: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Expansion {
    macros: HashMap<String, Rc<Macro>>,
    conditions: Vec<Condition>,
    depth: usize,
    /// How many macros have been used, which `\@` gives.
    uses: u32,
    size: usize,
}

/// An open `.if`.
struct Condition {
    location: Location,
    active: bool,
    /// Whether no later branch may be taken.
    settled: bool,
    seen_else: bool,
}

/// Where to go after a statement.
#[derive(PartialEq, Eq)]
enum Flow {
    Next,
    /// Out of the innermost macro or repetition.
    LeaveExpansion,
    LeaveFile,
}

/// A mistake in the current statement, or one already placed in a statement that it expanded to.
enum Stop {
    Here(Cause),
    Within(Failure),
}

impl From<Cause> for Stop {
    fn from(cause: Cause) -> Stop {
        Stop::Here(cause)
    }
}

/// Takes the statements up to the `closer` that matches one of `openers`, which has just been read.
fn take_block<'a>(
    following: &mut &'a [Statement],
    opener: &str,
    openers: &[&str],
    closer: &'static str,
) -> Result<&'a [Statement]> {
    let mut depth = 1;
    let end = following.iter().position(|statement| {
        let word = Scanner::new(&statement.text).word();
        depth += i32::from(openers.iter().any(|opener| word.eq_ignore_ascii_case(opener)));
        depth -= i32::from(word.eq_ignore_ascii_case(closer));
        depth == 0
    });
    let (body, rest) = following.split_at(end.ok_or_else(|| Cause::Unmatched(opener.into(), closer))?);
    *following = &rest[1..];
    Ok(body)
}

impl Expansion {
    fn is_active(&self) -> bool {
        self.conditions.last().is_none_or(|condition| condition.active)
    }

    fn charge(&mut self, length: usize) -> Result<()> {
        self.size = self.size.saturating_add(length).saturating_add(STATEMENT_COST);
        if self.size > MAX_EXPANSION {
            return Err(Cause::TooMany(MAX_EXPANSION >> 20, "MiB of text from macros and repetition"));
        }
        Ok(())
    }
}

impl Assembler {
    pub(super) fn run_file(&mut self, statements: &[Statement]) -> Result<(), Failure> {
        match (self.run(statements)?, self.expansion.conditions.last()) {
            (Flow::Next, Some(open)) => Err(Cause::Unmatched(".if".into(), ".endif").at(open.location)),
            _ => Ok(()),
        }
    }

    fn run(&mut self, mut following: &[Statement]) -> Result<Flow, Failure> {
        while let Some(statement) = following.split_off_first() {
            self.location.line = statement.line;
            let location = self.location;
            match self.statement(Scanner::new(&statement.text), &mut following) {
                Ok(_) if self.symbols.work > MAX_WORK => {
                    return Err(Cause::TooMany(MAX_WORK, "terms of expressions to evaluate").at(location));
                }
                Ok(Flow::Next) => {}
                Ok(flow) => return Ok(flow),
                Err(Stop::Here(cause)) => return Err(cause.at(location)),
                Err(Stop::Within(failure)) => return Err(failure),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, mut text: Scanner, following: &mut &[Statement]) -> Result<Flow, Stop> {
        let mut word = text.word();
        while !word.is_empty() && text.eat(":") {
            if self.expansion.is_active() {
                self.label(word)?;
            }
            word = text.word();
        }
        let name = word.to_ascii_lowercase();
        if self.condition(&name, &mut text)? || !self.expansion.is_active() {
            return Ok(Flow::Next);
        }
        match name.as_str() {
            "" if text.is_empty() => {}
            "" => return Err(text.expected("a label, instruction or directive").into()),
            _ if text.eat("=") => self.assign(Scanner::new(word).name()?, Mutability::Variable, &mut text)?,
            ".rept" | ".irp" | ".irpc" => {
                let body = take_block(following, &name, &[".rept", ".irp", ".irpc"], ".endr")?;
                return self.repeat(&name, text, body);
            }
            ".macro" => self.define_macro(&mut text, take_block(following, &name, &[".macro"], ".endm")?)?,
            ".purgem" => drop(self.expansion.macros.remove(&text.name()?.to_ascii_lowercase())),
            ".exitm" if self.expansion.depth != 0 => return Ok(Flow::LeaveExpansion),
            ".endm" | ".exitm" => return Err(Cause::Unmatched(name, ".macro").into()),
            ".endr" => return Err(Cause::Unmatched(name, ".rept").into()),
            ".end" => return Ok(Flow::LeaveFile),
            _ => match self.expansion.macros.get(&name).cloned() {
                Some(definition) => return self.use_macro(&definition, text),
                None if name.starts_with('.') => self.directive(&name, &mut text)?,
                None => self.instruction(&name, &mut text)?,
            },
        }
        text.end()?;
        Ok(Flow::Next)
    }

    /// Handles `.if` and its relatives, and says whether `name` was one.
    fn condition(&mut self, name: &str, text: &mut Scanner) -> Result<bool> {
        if name.starts_with(".if") && !text.rest().starts_with('=') {
            let reached = self.expansion.is_active();
            let active = reached && self.test(name, text)?;
            let settled = active || !reached;
            self.expansion.conditions.push(Condition {
                location: self.location,
                active,
                settled,
                seen_else: false,
            });
        } else if matches!(name, ".else" | ".elseif" | ".endif") {
            let open = self.expansion.conditions.pop().filter(|open| name == ".endif" || !open.seen_else);
            let open = open.ok_or_else(|| Cause::Unmatched(name.into(), ".if"))?;
            if name != ".elseif" {
                text.end()?;
            }
            if name != ".endif" {
                let seen_else = name == ".else";
                let active = !open.settled && (seen_else || self.test(".if", text)?);
                self.expansion.conditions.push(Condition {
                    active,
                    settled: open.settled || active,
                    seen_else,
                    ..open
                });
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn test(&mut self, name: &str, text: &mut Scanner) -> Result<bool> {
        let holds = match name {
            ".if" | ".ifne" => self.constant(text)? != 0,
            ".ifeq" => self.constant(text)? == 0,
            ".ifgt" => self.constant(text)? > 0,
            ".ifge" => self.constant(text)? >= 0,
            ".iflt" => self.constant(text)? < 0,
            ".ifle" => self.constant(text)? <= 0,
            ".ifdef" | ".ifndef" | ".ifnotdef" => self.symbols.is_defined(text.name()?) == (name == ".ifdef"),
            ".ifb" | ".ifnb" => text.take_rest().is_empty() == (name == ".ifb"),
            ".ifc" | ".ifnc" => {
                let first = text.take_while(|c| c != ',').trim_ascii_end();
                text.comma()?;
                (without_spacing(first) == without_spacing(text.take_rest())) == (name == ".ifc")
            }
            ".ifeqs" | ".ifnes" => {
                let first = text.string()?;
                text.comma()?;
                (first == text.string()?) == (name == ".ifeqs")
            }
            _ => return Err(Cause::UnknownDirective(excerpt(name))),
        };
        text.end()?;
        Ok(holds)
    }

    fn define_macro(&mut self, text: &mut Scanner, body: &[Statement]) -> Result<()> {
        let definition = Rc::new(Macro::new(text, body)?);
        match self.expansion.macros.insert(definition.name.clone(), definition) {
            Some(old) => Err(Cause::Macro { name: excerpt(&old.name), problem: "is already defined".into() }),
            None => Ok(()),
        }
    }

    fn use_macro(&mut self, definition: &Macro, text: Scanner) -> Result<Flow, Stop> {
        let number = self.expansion.uses.to_string();
        self.expansion.uses += 1;
        let arguments = without_spacing(text.rest());
        let mut bindings = definition.bind(&mut Scanner::new(&arguments))?;
        self.expansion.charge(bindings.len() * STATEMENT_COST)?;
        bindings.insert("@", &number);
        let caller = self.location;
        self.location.macro_call.get_or_insert(caller.line);
        let flow = self.expand(&definition.body, &bindings)?;
        self.location = caller;
        Ok(if flow == Flow::LeaveExpansion { Flow::Next } else { flow })
    }

    fn repeat(&mut self, name: &str, mut text: Scanner, body: &[Statement]) -> Result<Flow, Stop> {
        let arguments;
        let mut values = Vec::new();
        let (parameter, count) = if name == ".rept" {
            (None, self.count("count", &mut text)? as usize)
        } else {
            let parameter = text.name()?;
            text.eat(",");
            arguments = without_spacing(text.take_rest());
            let mut list = Scanner::new(&arguments);
            while !list.is_empty() {
                if name == ".irpc" {
                    let characters =
                        if list.at_string() { list.quoted()? } else { list.take_while(|c| c != ' ') };
                    values.extend(characters.split_inclusive(|_| true));
                } else {
                    values.push(argument(&mut list)?);
                    list.eat(",");
                }
            }
            (Some(parameter), values.len().max(1))
        };
        text.end()?;
        for round in 0..count {
            let binding = parameter.map(|parameter| (parameter, values.get(round).copied().unwrap_or("")));
            match self.expand(body, &binding.into_iter().collect())? {
                Flow::Next => {}
                Flow::LeaveExpansion => break,
                Flow::LeaveFile => return Ok(Flow::LeaveFile),
            }
        }
        Ok(Flow::Next)
    }

    /// Runs `body` once, with values in place of parameters.
    fn expand(&mut self, body: &[Statement], bindings: &Bindings) -> Result<Flow, Stop> {
        if self.expansion.depth == MAX_DEPTH {
            return Err(Cause::TooDeep("macros and repetitions", MAX_DEPTH).into());
        }
        self.expansion.charge(0)?;
        let mut splitter = Splitter::default();
        for statement in body {
            let parts = substitute(&statement.text, bindings);
            let length = parts.iter().fold(0usize, |length, part| length.saturating_add(part.len()));
            self.expansion.charge(length.max(statement.text.len()))?;
            splitter.add_line(parts.concat().as_bytes(), statement.line)?;
        }
        let open_conditions = self.expansion.conditions.len();
        self.expansion.depth += 1;
        let flow = self.run(&splitter.statements).map_err(Stop::Within);
        self.expansion.depth -= 1;
        if matches!(flow, Ok(Flow::LeaveExpansion)) {
            self.expansion.conditions.truncate(open_conditions);
        }
        flow
    }
}
