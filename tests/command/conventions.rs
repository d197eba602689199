//! What users expect of any command: a version, completions, and plain text when they ask for it.

use super::Folder;

#[test]
fn the_version_is_the_packages() {
    let expected = format!("spe {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(Folder::with("").spe("--version"), (0, expected, String::new()));
}

#[test]
fn bash_completes_subcommands_and_their_options() {
    let complete = |words: &str, position: usize| {
        let script = format!(
            "source <(\"$SPE\" completions bash); COMP_WORDS=({words}); COMP_CWORD={position}
             _spe spe \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        let folder = Folder::with("");
        folder.write("complete", &script);
        folder.shell("bash complete").1
    };
    assert_eq!([complete("spe prof", 1), complete("spe run --sandb", 2)], ["profile\n", "--sandbox\n"]);
}

#[test]
fn no_color_keeps_escapes_off_a_terminal() {
    let help = |no_color: &str| {
        let script = format!(
            "env -u CLICOLOR -u CLICOLOR_FORCE TERM=xterm NO_COLOR={no_color} script -qec '\"$SPE\" --help' /dev/null </dev/null"
        );
        let (status, shown, _) = Folder::with("").shell(&script);
        assert!(status == 0 && shown.contains("Usage:"), "{shown}");
        shown.contains('\x1b')
    };
    assert_eq!([help(""), help("1")], [true, false]);
}
