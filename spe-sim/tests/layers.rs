//! The folders of `src` are layers: each uses only those below it.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top. The last three are single files that every layer may use.
const LAYERS: [&str; 9] = ["system", "spe", "mfc", "cpu", "observe", "memory", "random", "sync", "threads"];

/// The sources at or below `path`, except tests.
fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        _ if path.file_stem().unwrap() == "tests" => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// What a file names at the crate's root, which it reaches by `crate::` or by `depth` times `super::`.
fn names_at_root(text: &str, depth: usize) -> Vec<&str> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let by_super = "super::".repeat(depth);
    let rests = code.flat_map(|line| {
        line.split("crate::").skip(1).chain(line.split(&by_super).skip(1)).collect::<Vec<_>>()
    });
    rests
        .map(|rest| rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap())
        .collect()
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut checked = 0;
    for file in sources(&root).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let module = file.strip_prefix(&root).unwrap().with_extension("");
        let parts: Vec<&str> =
            module.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        let level = LAYERS.iter().position(|&layer| layer == parts[0]);
        let level = level.unwrap_or_else(|| panic!("{} is in no layer", file.display()));
        for name in names_at_root(&fs::read_to_string(&file).unwrap(), parts.len()) {
            assert!(
                LAYERS[level..].contains(&name),
                "{} uses `crate::{name}`, but may use only {:?}, and not the crate's re-exports",
                file.display(),
                &LAYERS[level..]
            );
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} uses were found");
}
