//! The parameters and arguments of macros, and the substitution of arguments for parameters.

use std::collections::HashMap;

use super::error::{Cause, Result, excerpt};
use super::scan::{Scanner, is_word};
use super::source::Statement;

const MAX_PARAMETERS: usize = 256;

pub(super) struct Macro {
    pub name: String,
    parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
}

struct Parameter {
    name: String,
    default: String,
    required: bool,
    takes_the_rest: bool,
}

/// The text that stands for each parameter.
pub(super) type Bindings<'a> = HashMap<&'a str, &'a str>;

impl Macro {
    /// Reads what follows `.macro`.
    pub(super) fn new(text: &mut Scanner, body: &[Statement]) -> Result<Macro> {
        let name = text.name()?.to_ascii_lowercase();
        let mut parameters = Vec::new();
        text.eat(",");
        while !text.is_empty() {
            if parameters.len() == MAX_PARAMETERS {
                return Err(Cause::TooMany(MAX_PARAMETERS, "parameters"));
            }
            let name = text.name()?.into();
            let (required, takes_the_rest) = (text.eat(":req"), text.eat(":vararg"));
            let default = if text.eat("=") { argument(text)?.into() } else { String::new() };
            text.eat(",");
            parameters.push(Parameter { name, default, required, takes_the_rest });
        }
        Ok(Macro { name, parameters, body: body.to_vec() })
    }

    /// Reads the arguments of one use, given by position or as `name=value`.
    pub(super) fn bind<'a>(&'a self, text: &mut Scanner<'a>) -> Result<Bindings<'a>> {
        let problem = |problem| Cause::Macro { name: excerpt(&self.name), problem };
        let mut bindings = Bindings::new();
        let mut in_order = self.parameters.iter();
        while !text.is_empty() {
            let mut after = *text;
            let keyword = after.word();
            let parameter = if !keyword.is_empty() && !after.eat("==") && after.eat("=") {
                *text = after;
                let found = self.parameters.iter().find(|parameter| parameter.name == keyword);
                found.ok_or_else(|| problem(format!("has no parameter `{}`", excerpt(keyword))))?
            } else {
                let too_many = || format!("has too many arguments: it takes {}", self.parameters.len());
                in_order.next().ok_or_else(|| problem(too_many()))?
            };
            let value = if parameter.takes_the_rest { text.take_rest() } else { argument(text)? };
            text.eat(",");
            bindings.insert(&parameter.name, value);
        }
        for parameter in &self.parameters {
            let value = bindings.entry(&parameter.name).or_default();
            if value.is_empty() && parameter.required {
                return Err(problem(format!("needs a value for `{}`", excerpt(&parameter.name))));
            } else if value.is_empty() {
                *value = &parameter.default;
            }
        }
        Ok(bindings)
    }
}

/// Whether the space at `index` separates two words. One beside an operator or a comma does not.
fn is_between_words(text: &str, index: usize) -> bool {
    text[..index].ends_with(|c| is_word(c) || c == ')' || c == '"')
        && text[index + 1..].starts_with(|c| is_word(c) || c == '"' || c == '(')
}

/// Arguments as GNU as passes them on: outside strings, only the spaces between words are kept.
pub(super) fn without_spacing(text: &str) -> String {
    let (mut in_string, mut is_escaped) = (false, false);
    let kept = text.char_indices().filter(|&(index, c)| {
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        c != ' ' || in_string || is_between_words(text, index) || text[..index].ends_with('"')
    });
    kept.map(|(_, c)| c).collect()
}

/// Takes one argument. It ends at a comma, or at a space between two words outside parentheses.
pub(super) fn argument<'a>(text: &mut Scanner<'a>) -> Result<&'a str> {
    if text.at_string() {
        return text.quoted();
    }
    let rest = text.rest();
    let mut depth = 0;
    let ends_here = |&(index, c): &(usize, char)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' || (c == ' ' && depth <= 0 && is_between_words(rest, index))
    };
    let end = rest.char_indices().find(ends_here).map_or(rest.len(), |(index, _)| index);
    *text = Scanner::new(&rest[end..]);
    Ok(rest[..end].trim_ascii_end())
}

/// The parts of `text` once `\name` and `\@` are replaced as `bindings` says, and `\()` is removed.
pub(super) fn substitute<'a>(text: &'a str, bindings: &Bindings<'a>) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let length =
            if after.starts_with('@') { 1 } else { after.find(|c| !is_word(c)).unwrap_or(after.len()) };
        let (replacement, length) = match bindings.get(&after[..length]) {
            Some(&value) => (value, length),
            None if after.starts_with("()") => ("", 2),
            None => ("\\", 0),
        };
        parts.extend([before, replacement]);
        rest = &after[length..];
    }
    parts.push(rest);
    parts
}
