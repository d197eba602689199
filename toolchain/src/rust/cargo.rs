//! Has Cargo build a crate and all that it uses into one module of LLVM IR.

use std::ffi::OsString;
use std::fs::Permissions;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;

use super::{Options, sysroot};
use crate::{Error, Image, dependencies};

/// The SPU lays data out as this target does.
pub(super) const TARGET: &str = "powerpc-unknown-linux-gnu";

/// The IR is all that is wanted, so this only makes the file by which Cargo knows that a program is built.
const NO_LINKER: &str = "#!/bin/sh\nwhile [ \"$1\" != -o ]; do shift; done\n: >\"$2\"\n";

/// Another build may be about to run it, so it is replaced whole.
fn write_script(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    if fs::read(path).is_ok_and(|present| present == text.as_bytes()) {
        return Ok(());
    }
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.into_temp_path().persist(path)?)
}

/// A Cargo that takes nothing from the build that may be running this.
pub(super) fn command(subcommand: &str, manifest: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for variable in
        ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"]
    {
        cargo.env_remove(variable);
    }
    cargo.args([subcommand, "--quiet", "--color=never", "--manifest-path"]).arg(manifest);
    cargo
}

/// Runs Cargo. If it fails, the error is about `name`, and has what Cargo and rustc said.
pub(super) fn run(cargo: &mut Command, name: &str) -> Result<Output, Error> {
    let output = cargo.output().map_err(Error::io(Path::new(cargo.get_program())))?;
    let diagnostics = String::from_utf8_lossy(&output.stderr).trim_end().into();
    if output.status.success() { Ok(output) } else { Err(Error::Rejected { name: name.into(), diagnostics }) }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn path(text: &Value) -> PathBuf {
    text.as_str().unwrap_or_default().into()
}

pub(super) struct Package {
    pub name: String,
    manifest: PathBuf,
    workspace: PathBuf,
    target_folder: PathBuf,
    /// Its programs. If it has none, its library is compiled.
    binaries: Vec<String>,
}

impl Package {
    /// `place` is its folder or its manifest.
    pub(super) fn find(place: &Path) -> Result<Package, Error> {
        let manifest = if place.is_dir() { place.join("Cargo.toml") } else { place.into() };
        let manifest = manifest.canonicalize().map_err(Error::io(&manifest))?;
        let shown = manifest.to_string_lossy();
        let metadata = run(command("metadata", &manifest).args(["--no-deps", "--format-version=1"]), &shown)?;
        let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap_or_default();
        let rejected = |why: &str| Error::Rejected { name: shown.to_string(), diagnostics: why.into() };
        let package =
            items(&metadata["packages"]).find(|package| path(&package["manifest_path"]) == manifest);
        let package = package.ok_or_else(|| rejected("it is a workspace; name the folder of one package"))?;
        let binaries = items(&package["targets"]).filter(|target| target["kind"][0] == "bin");
        let binaries = binaries.filter_map(|target| target["name"].as_str()).map(String::from).collect();
        // The build that runs a script has its own target folder locked.
        let own_folder = env::var_os("OUT_DIR").map(|out| Path::new(&out).join("spu-target"));
        Ok(Package {
            name: package["name"].as_str().unwrap_or_default().into(),
            workspace: path(&metadata["workspace_root"]),
            target_folder: own_folder.unwrap_or_else(|| path(&metadata["target_directory"]).join("spu")),
            binaries,
            manifest,
        })
    }

    /// Gives the bitcode, and adds the sources and the warnings to `image`.
    pub(super) fn build(&self, options: Options<'_>, image: &mut Image) -> Result<Vec<u8>, Error> {
        let Options { cargo_flags: flags, has_debug_data } = options;
        // The back end vectorises, for the SPU. A loop that rustc has tried is marked, and not tried again.
        let mut rustc_flags =
            OsString::from("-Cno-vectorize-loops\x1f-Cno-vectorize-slp\x1f-Crelocation-model=static");
        for flag in sysroot::flags()? {
            rustc_flags.extend([OsString::from("\x1f"), flag]);
        }
        let mut cargo = command("rustc", &self.manifest);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", rustc_flags).env("CARGO_TARGET_DIR", &self.target_folder);
        for (setting, value) in [
            ("LTO", "fat"),
            ("PANIC", "abort"),
            ("CODEGEN_UNITS", "1"),
            ("DEBUG", if has_debug_data { "2" } else { "0" }),
            ("STRIP", "none"),
        ] {
            cargo.env(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
        }
        cargo.env("CARGO_INCREMENTAL", "0").args([
            "--release",
            "--target",
            TARGET,
            "--message-format=json-render-diagnostics",
        ]);
        let is_chosen = flags.iter().any(|flag| flag.to_string_lossy().starts_with("--bin"));
        match &self.binaries[..] {
            _ if is_chosen => {}
            [] => _ = cargo.args(["--lib", "--crate-type=staticlib"]),
            [only] => _ = cargo.args(["--bin", only]),
            [first, ..] => {
                let diagnostics = format!(
                    "`{}` has several programs\nhelp: choose one, as with `Build::cargo_flag(\"--bin={first}\")`",
                    self.name
                );
                return Err(Error::Rejected { name: image.name.clone(), diagnostics });
            }
        }
        let mut hasher = DefaultHasher::new();
        (&self.manifest, flags, has_debug_data).hash(&mut hasher);
        let bitcode = self.target_folder.join(format!("{:016x}.bc", hasher.finish()));
        let linker = self.target_folder.join("no-linker");
        write_script(&linker, NO_LINKER).map_err(Error::io(&linker))?;
        let flag = |name: &str, path: &Path| OsString::from_iter([name.as_ref(), path.as_os_str()]);
        cargo.args(flags).arg("--").args([flag("--emit=llvm-bc=", &bitcode), flag("-Clinker=", &linker)]);
        let output = run(&mut cargo, &image.name)?;
        image.warnings.push_str(&String::from_utf8_lossy(&output.stderr));

        let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
        let artifacts: Vec<_> = messages.filter(|message| message["reason"] == "compiler-artifact").collect();
        let is_local =
            |artifact: &&Value| artifact["package_id"].as_str().is_some_and(|id| id.starts_with("path+"));
        image
            .inputs
            .extend(artifacts.iter().filter(is_local).map(|artifact| path(&artifact["manifest_path"])));
        image.inputs.extend(["Cargo.toml", "Cargo.lock"].map(|name| self.workspace.join(name)));
        let product = artifacts.last().map(|artifact| path(&artifact["filenames"][0])).unwrap_or_default();
        let rule = product.with_extension("d");
        image.inputs.extend(dependencies::parse(&fs::read_to_string(&rule).map_err(Error::io(&rule))?));
        fs::read(&bitcode).map_err(Error::io(&bitcode))
    }
}
