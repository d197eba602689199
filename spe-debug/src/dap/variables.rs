//! The trees of variables that an editor shows, and assignment to their leaves.

use std::collections::HashMap;
use std::ops::Range;

use super::memory::Reference;
use super::protocol::requests::{SetExpression, SetVariable, ValueFormat, Variables, VariablesFilter};
use super::protocol::responses::{self, Body, ValueDetails};
use super::stack::Handle;
use super::{Result, Session, refuse};
use crate::engine::ThreadId;
use crate::expr::{Format, Parts, Style, Value, register_names};

/// The most children in one response. An editor asks for those of a long array in pages.
const MAX_CHILDREN: usize = 10_000;
/// How much of a value that can be expanded is shown beside its name.
const SUMMARY_ELEMENTS: usize = 32;
const SUMMARY_BYTES: usize = 200;

/// How much of an expandable value its text shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Summary,
    Full,
}

/// Something that the editor can expand into variables.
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

    /// The text of a value, and the fields that go with it.
    pub(super) fn describe(
        &mut self,
        variable: &Variable,
        requested: ValueFormat,
        detail: Detail,
    ) -> Result<(String, ValueDetails)> {
        let Variable { value, expression, .. } = variable;
        let parts = value.parts();
        let is_summary = parts != Parts::None && detail == Detail::Summary;
        let mut format = Format { style: Style::Variable, ..Format::default() };
        format.letter = requested.hex.then_some('x');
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
        let details = ValueDetails {
            type_name: Some(value.type_name()),
            variables_reference: if parts == Parts::None {
                0
            } else {
                self.handles.add(Handle { frame, container })
            },
            indexed_variables: if let Parts::Indexed(count) = parts {
                Some(count.min(i32::MAX as usize))
            } else {
                None
            },
            memory_reference: address.map(|address| Reference { thread, address }.to_string()),
        };
        Ok((text, details))
    }

    pub(super) fn variables(&mut self, arguments: Variables) -> Result {
        let handle = self.focus_on_handle(arguments.variables_reference)?;
        let is_indexed = matches!(&handle.container, Some(Container::Value(value, _)) if matches!(value.parts(), Parts::Indexed(_)));
        let other_kind = if is_indexed { VariablesFilter::Named } else { VariablesFilter::Indexed };
        let start = arguments.start;
        let count = match arguments.count {
            _ if arguments.filter == Some(other_kind) => 0,
            0 => MAX_CHILDREN,
            count => MAX_CHILDREN.min(count),
        };
        let mut variables = Vec::new();
        for variable in self.contents(handle, start..start.saturating_add(count))? {
            let (value, details) = self.describe(&variable, arguments.format, Detail::Summary)?;
            variables.push(responses::Variable {
                name: variable.name,
                value,
                evaluate_name: variable.expression,
                details,
            });
        }
        Ok(Body::Variables { variables })
    }

    /// The value of the child `name` of the container with this `variablesReference`.
    pub(super) fn named_variable(&mut self, container: usize, name: &str) -> Result<Value> {
        let handle = self.focus_on_handle(container)?;
        let index = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')?.parse::<usize>().ok());
        let range = index.map_or(0..MAX_CHILDREN, |index| index..index.saturating_add(1));
        match self.contents(handle, range)?.into_iter().find(|variable| variable.name == name) {
            Some(variable) => Ok(variable.value),
            None => refuse(format!("There is no {name} here.")),
        }
    }

    fn assign(&mut self, place: &Value, text: &str, format: ValueFormat) -> Result {
        let value = self.console.evaluate(|context| context.assign(place, text))?;
        let variable = Variable { name: String::new(), value, expression: None };
        let (value, details) = self.describe(&variable, format, Detail::Summary)?;
        Ok(Body::SetVariable { value, details })
    }

    pub(super) fn set_variable(&mut self, arguments: SetVariable) -> Result {
        let place = self.named_variable(arguments.variables_reference, &arguments.name)?;
        self.assign(&place, &arguments.value, arguments.format)
    }

    pub(super) fn set_expression(&mut self, arguments: SetExpression) -> Result {
        self.focus_on_frame(arguments.frame_id)?;
        let place = self.console.evaluate(|context| context.value_of(&arguments.expression))?;
        self.assign(&place, &arguments.value, arguments.format)
    }
}
