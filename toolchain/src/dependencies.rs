//! Reading the make rule in which GCC lists the files that it read.

use std::path::PathBuf;

/// The files after the colon of `rule`, whose target holds none.
pub(crate) fn parse(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(':').map_or("", |(_, list)| list);
    // No path holds a NUL, so one can stand for the spaces that are part of a name.
    let list = list.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    list.split_ascii_whitespace().map(|name| name.replace('\0', " ").into()).collect()
}

#[test]
fn escapes_and_continued_lines_are_undone() {
    let files = parse("object: a.c my\\ headers/b.h \\\n cost$$/\\#1.h\n");
    assert_eq!(files, ["a.c", "my headers/b.h", "cost$/#1.h"].map(PathBuf::from));
}
