//! A temporary Cargo project through which `libspe2-sim` is built, wherever its source lies.
//!
//! The source stays untouched, and its sibling crates are the ones beside it. So it also builds from
//! packages that no registry has.

use std::path::Path;
use std::{fs, io};

use tempfile::TempDir;

const SIBLINGS: [&str; 7] =
    ["libspe2-sys", "ppu-host", "spe-abi", "spe-debug", "spe-isa", "spe-sim", "spe-tools"];

pub(super) fn create_for(source: &Path) -> io::Result<TempDir> {
    let project = tempfile::tempdir()?;
    fs::write(project.path().join("Cargo.toml"), manifest(source))?;
    fs::write(project.path().join("lib.rs"), "")?;
    // A package has a lock file of its own, and a checkout has the workspace's.
    if let Some(lock) = source.ancestors().take(2).find_map(|folder| fs::read(folder.join("Cargo.lock")).ok())
    {
        fs::write(project.path().join("Cargo.lock"), lock)?;
    }
    Ok(project)
}

fn manifest(source: &Path) -> String {
    let patches = SIBLINGS.iter().filter_map(|&name| {
        let folders = [format!("{name}-{}", env!("CARGO_PKG_VERSION")), name.into()];
        let folder =
            folders.map(|folder| source.with_file_name(folder)).into_iter().find(|path| path.is_dir())?;
        Some(dependency(name, &folder))
    });
    format!(
        "[package]\nname = 'spe-sdk'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
         [dependencies]\n{}[patch.crates-io]\n{}",
        dependency("libspe2-sim", source),
        patches.collect::<String>()
    )
}

fn dependency(name: &str, folder: &Path) -> String {
    // JSON's strings are also TOML's.
    format!("{name}.path = {}\n", serde_json::Value::from(folder.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    #[test]
    fn unpacked_packages_find_each_other_without_a_registry() {
        let version = env!("CARGO_PKG_VERSION");
        let folder = tempfile::Builder::new().prefix("é's \"folder\"").tempdir().unwrap();
        let needs = super::SIBLINGS.map(|name| format!("{name} = '={version}'\n")).concat();
        for (name, needs) in
            super::SIBLINGS.map(|name| (name, "")).into_iter().chain([("libspe2-sim", &*needs)])
        {
            let package = folder.path().join(format!("{name}-{version}"));
            fs::create_dir_all(package.join("src")).unwrap();
            fs::write(package.join("src/lib.rs"), "").unwrap();
            let manifest =
                format!("[package]\nname = '{name}'\nversion = '{version}'\n[dependencies]\n{needs}");
            fs::write(package.join("Cargo.toml"), manifest).unwrap();
        }
        let project = super::create_for(&folder.path().join(format!("libspe2-sim-{version}"))).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        let output =
            cargo.current_dir(&project).args(["tree", "--offline", "-p", "libspe2-sim"]).output().unwrap();
        let tree = String::from_utf8_lossy(&output.stdout);
        assert_eq!(tree.matches("é's \"folder\"").count(), super::SIBLINGS.len() + 1, "{output:?}");
    }
}
