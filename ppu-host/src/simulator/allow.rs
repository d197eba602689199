//! Turns [`SimulatorBuilder::allow`](super::SimulatorBuilder::allow) into the option `--allow`.

use crate::Rule;

/// The option, quoted so that `place` stays one word.
pub(super) fn option(rule: Rule, place: &str) -> String {
    // Each rule is named after its kind: `PutAtExit` is `put_at_exit`.
    let name = format!("{rule:?}");
    let kind = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    let value = format!("{}@{place}", kind.skip(1).collect::<String>());
    // Only a place with a null character cannot be quoted. An empty value is refused, as it should be.
    format!("--allow={}", shlex::try_quote(&value).unwrap_or_default())
}
