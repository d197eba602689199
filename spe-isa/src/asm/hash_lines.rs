//! Telling a preprocessor's directives from comments, since both begin with `#`.
//!
//! GNU as skips both, so both arms of an `#ifdef` would run. A line counts as a directive if it has the form
//! of one and does not read as a sentence: `# if DEBUG > 1` is one, and `# if the count is 0` is not.

use super::scan::Scanner;

/// Finds the first directive in a file that is not preprocessed.
#[derive(Default)]
pub(super) struct DirectiveFinder {
    /// The first line that begins with `#if` or `# if name`. It is a directive if an `#endif` follows.
    possible_condition: Option<u32>,
}

/// Whether `word` is more likely English than the name of a macro.
fn is_lower_case_word(word: &str) -> bool {
    word != "defined" && word.starts_with(|c: char| c.is_lowercase()) && !word.contains('_')
}

fn has_lower_case_word(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| {
        let mut letters = word.chars();
        is_lower_case_word(word)
            || letters.next().is_some_and(char::is_uppercase) && is_lower_case_word(letters.as_str())
    })
}

/// Whether `text` begins with three plain words in lower case.
fn is_sentence(text: &str) -> bool {
    let is_plain = |word: &&str| word.trim_end_matches([',', '.', ':']).chars().all(char::is_lowercase);
    text.split_whitespace().take(3).filter(is_plain).count() == 3
}

impl DirectiveFinder {
    /// Takes the next line that is outside `/* */`, and gives the number of a line that is a directive.
    pub(super) fn check(&mut self, line: &[u8], number: u32) -> Option<u32> {
        let line = line.trim_ascii_start();
        if !line.starts_with(b"#") && !line.starts_with("\u{a0}".as_bytes()) {
            return None;
        }
        let line = String::from_utf8_lossy(line).replace('\u{a0}', " ");
        let line = line.trim_start().strip_prefix('#')?;
        let line = line.split("//").next()?.split("/*").next()?.trim_end();
        // Comments nearly always have a space after the `#`, and directives seldom.
        let is_spaced = line.starts_with([' ', '\t']);
        let mut text = Scanner::new(line);
        let keyword = text.word();
        let rest = text.rest();
        let has_name = text.name().is_ok();
        let is_directive = match keyword {
            "ifdef" | "ifndef" => has_name && (text.is_empty() || !is_spaced),
            "include" | "include_next" => {
                let is_path = |(open, close)| rest.starts_with(open) && rest.ends_with(close);
                [('"', '"'), ('<', '>')].into_iter().any(is_path)
            }
            "define" if is_spaced => has_name && !has_lower_case_word(rest),
            "define" => has_name && !is_sentence(rest),
            "if" => {
                let has_only_macros = !has_lower_case_word(rest) && !rest.contains('$');
                let tests_macro = rest.trim_start_matches(['!', '(', ' ']).starts_with("defined");
                if !is_spaced || has_only_macros || tests_macro || has_name && text.is_empty() {
                    self.possible_condition.get_or_insert(number);
                }
                false
            }
            "endif" if is_spaced && !rest.is_empty() => false,
            "endif" => return self.possible_condition.or((!is_spaced).then_some(number)),
            _ => false,
        };
        is_directive.then_some(number)
    }
}
