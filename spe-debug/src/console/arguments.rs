//! Splits and parses the arguments of commands.

use std::path::PathBuf;

use regex_lite::Regex;

use super::{Console, Result, fail};

/// The first word, and the rest without its leading space.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

pub(super) fn required<'a>(text: &'a str, what: &str) -> Result<&'a str> {
    if text.is_empty() { fail!("Argument required ({what}).") } else { Ok(text) }
}

/// Splits at each separator that is outside quotes and brackets.
pub(super) fn split_outside_brackets(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let (mut depth, mut quote, mut escaped) = (0usize, None, false);
    let separates = |letter: char| {
        match (quote, letter) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(_), '\\') => escaped = true,
            (Some(open), _) => quote = Some(open).filter(|&open| open != letter),
            (None, '"' | '\'') => quote = Some(letter),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, _) => return depth == 0 && is_separator(letter),
        }
        false
    };
    text.split(separates).collect()
}

pub(super) fn unquoted(text: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// Parses a file name: removes its quotes and expands `~/`.
pub(super) fn file_name(text: &str) -> PathBuf {
    let text = unquoted(text);
    text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or(text.into())
}

pub(super) fn pattern(text: &str) -> Result<Regex> {
    Regex::new(text).or_else(|error| fail!("Invalid regular expression: {error}."))
}

/// The numbers in `known` that a list such as `1 3-5 $bpnum` selects, or all if the list is empty.
pub(super) fn numbers(console: &mut Console, list: &str, known: &[u32], noun: &str) -> Result<Vec<u32>> {
    let mut chosen = if list.is_empty() { known.to_vec() } else { Vec::new() };
    for word in list.split([' ', '\t', ',']).filter(|word| !word.is_empty()) {
        let mut number = |text: &str| match text.parse() {
            Ok(number) => Ok(number),
            Err(_) if text.starts_with('$') => console.count(text, 0),
            Err(_) => fail!("\"{word}\" is not a {noun} number."),
        };
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let range = number(first)?..=number(last)?;
        let before = chosen.len();
        chosen.extend(known.iter().filter(|number| range.contains(number)));
        if chosen.len() == before {
            fail!("No {noun} number {word}.");
        }
    }
    Ok(chosen)
}
