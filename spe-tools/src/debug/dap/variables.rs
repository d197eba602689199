//! The trees of variables that an editor shows, and assignment to their leaves.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Value as Json, json};

use super::memory::Reference;
use super::stack::Handle;
use super::wire::Fields;
use super::{Result, Session, refuse};
use crate::debug::ThreadId;
use crate::expr::{Format, Parts, Style, Value, register_names};

/// The most children in one response. An editor asks for those of a long array in pages.
const MAX_CHILDREN: usize = 10_000;
/// How much of a value that can be expanded is shown beside its name.
const SUMMARY_ELEMENTS: usize = 32;
const SUMMARY_BYTES: usize = 200;

#[derive(Clone)]
pub(super) enum Container {
    Locals,
    Globals,
    Registers,
    /// With the expression that gives it, if there is one.
    Value(Value, Option<String>),
}

pub(super) struct Variable {
    pub(super) name: String,
    pub(super) value: Value,
    pub(super) expression: Option<String>,
}

/// The expression for the part of `parent` that is listed as `name`.
fn path(parent: &str, name: &str) -> Option<String> {
    let is_simple = parent.chars().all(|it| it.is_alphanumeric() || "_$.[]".contains(it));
    let parent = if is_simple { parent.into() } else { format!("({parent})") };
    Some(match name.chars().next()? {
        '[' => parent + name,
        '*' => format!("*{parent}"),
        // The members of a base or of an anonymous union belong to the whole.
        '<' => parent,
        _ => format!("{parent}.{name}"),
    })
}

/// Editors tell variables apart by name, so one that an inner block hides is numbered.
fn distinct(values: Vec<(String, Value)>) -> Vec<Variable> {
    let mut seen: HashMap<String, usize> = HashMap::new();
    let variable = |(name, value): (String, Value)| match *seen
        .entry(name.clone())
        .and_modify(|it| *it += 1)
        .or_default()
    {
        0 => Variable { expression: Some(name.clone()), name, value },
        count => Variable { name: format!("{name} (outer {count})"), value, expression: None },
    };
    values.into_iter().map(variable).collect()
}

impl Session {
    fn contents(
        &mut self,
        Handle { frame, container }: Handle,
        range: Range<usize>,
    ) -> Result<Vec<Variable>> {
        let Some(container) = container else { return refuse("That is a frame, not a variable.") };
        let returned = self.run.returned.clone().filter(|&(thread, _)| frame == Some((thread, 0)));
        Ok(self.console.evaluate(|context| {
            let all = match &container {
                Container::Value(value, parent) => {
                    let child = |(name, value): (String, _)| Variable {
                        expression: parent.as_ref().and_then(|parent| path(parent, &name)),
                        name,
                        value,
                    };
                    return Ok(context.children(value, range).into_iter().map(child).collect());
                }
                Container::Locals => {
                    let (locals, arguments) = (context.locals(), context.arguments());
                    let count = arguments.len();
                    // Locals hide arguments, but are listed after them.
                    let mut all = distinct([locals, arguments].concat());
                    all.rotate_right(count);
                    let result = returned.map(|(_, value)| Variable {
                        name: "(returned)".into(),
                        value,
                        expression: None,
                    });
                    result.into_iter().chain(all).collect()
                }
                Container::Globals => distinct(context.globals()),
                Container::Registers => {
                    let names = register_names().map(|name| format!("${name}"));
                    distinct(
                        names.filter_map(|name| context.value_of(&name).ok().map(|it| (name, it))).collect(),
                    )
                }
            };
            Ok(all.into_iter().skip(range.start).take(range.len()).collect())
        })?)
    }

    /// The fields that all of the protocol's descriptions of a value share, with its text under `key`.
    pub(super) fn describe(&mut self, variable: &Variable, key: &str, arguments: &Json) -> Result {
        let Variable { value, expression, .. } = variable;
        let parts = value.parts();
        let is_summary =
            parts != Parts::None && !matches!(arguments["context"].as_str(), Some("clipboard" | "repl"));
        let mut format = Format { style: Style::Variable, ..Format::default() };
        format.letter = (arguments["format"]["hex"] == true).then_some('x');
        if is_summary {
            format.elements = SUMMARY_ELEMENTS;
        }
        let mut text = match value.bytes().filter(|_| is_summary && value.is_register()) {
            Some(bytes) => format!("{:?}", spe_isa::Quad::from_bytes(bytes.try_into()?)),
            None => self.console.evaluate(|context| Ok(context.show(value, format)))?,
        };
        if is_summary && text.len() > SUMMARY_BYTES {
            text.replace_range(text.floor_char_boundary(SUMMARY_BYTES).., "...");
        }
        let frame = self.console.focused_thread().map(|thread| (thread, self.console.focused_level()));
        let container = Some(Container::Value(value.clone(), expression.clone()));
        let address = if value.is_pointer() { value.to_address().ok() } else { value.address() };
        let thread = frame.map_or(ThreadId(1), |(thread, _)| thread);
        Ok(json!({
            key: text,
            "type": value.type_name(),
            "variablesReference": if parts == Parts::None { 0 } else { self.handles.add(Handle { frame, container }) },
            "indexedVariables": if let Parts::Indexed(count) = parts { Some(count.min(i32::MAX as usize)) } else { None },
            "memoryReference": address.map(|address| Reference { thread, address }.to_string()),
        }))
    }

    pub(super) fn variables(&mut self, arguments: &Json) -> Result {
        let handle = self.focus_on_handle(arguments, "variablesReference")?;
        let is_indexed = matches!(&handle.container, Some(Container::Value(value, _)) if matches!(value.parts(), Parts::Indexed(_)));
        let start: usize = arguments.number_or("start", 0)?;
        let count = match arguments.number_or("count", 0)? {
            _ if arguments["filter"] == if is_indexed { "named" } else { "indexed" } => 0,
            0 => MAX_CHILDREN,
            count => MAX_CHILDREN.min(count),
        };
        let mut variables = Vec::new();
        for variable in self.contents(handle, start..start.saturating_add(count))? {
            let mut json = self.describe(&variable, "value", arguments)?;
            (json["name"], json["evaluateName"]) = (variable.name.into(), variable.expression.into());
            variables.push(json);
        }
        Ok(json!({"variables": variables}))
    }

    /// What a request means by its `variablesReference` and `name`.
    pub(super) fn named_variable(&mut self, arguments: &Json) -> Result<Value> {
        let (handle, name) =
            (self.focus_on_handle(arguments, "variablesReference")?, arguments.text("name")?);
        let index = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')?.parse::<usize>().ok());
        let range = index.map_or(0..MAX_CHILDREN, |index| index..index.saturating_add(1));
        match self.contents(handle, range)?.into_iter().find(|variable| variable.name == name) {
            Some(variable) => Ok(variable.value),
            None => refuse(format!("There is no {name} here.")),
        }
    }

    fn assign(&mut self, place: &Value, arguments: &Json) -> Result {
        let text = arguments.text("value")?;
        let value = self.console.evaluate(|context| context.assign(place, text))?;
        self.describe(&Variable { name: String::new(), value, expression: None }, "value", arguments)
    }

    pub(super) fn set_variable(&mut self, arguments: &Json) -> Result {
        let place = self.named_variable(arguments)?;
        self.assign(&place, arguments)
    }

    pub(super) fn set_expression(&mut self, arguments: &Json) -> Result {
        self.focus_on_frame(arguments)?;
        let text = arguments.text("expression")?;
        let place = self.console.evaluate(|context| context.value_of(text))?;
        self.assign(&place, arguments)
    }
}
