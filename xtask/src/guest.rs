//! The prebuilt WebAssembly guest: building it, and telling whether it is stale.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::shell::{cargo, output, root};
use crate::{cross, tools};

const PACKAGE: &str = "codemode-wasm-guest";
const TARGET: &str = "wasm32-unknown-unknown";
const GUEST: &str = "crates/codemode-wasm/prebuilt/guest.wasm.zst";
/// The digest of the guest, by which its compiled form is cached.
const GUEST_DIGEST: &str = "crates/codemode-wasm/prebuilt/guest.sha256";
/// The digest of all that it was built from.
const SOURCES_DIGEST: &str = "crates/codemode-wasm/prebuilt/sources.sha256";

const RUST_FLAGS: [&str; 4] = [
    "-Ctarget-feature=+simd128",
    "-Clink-arg=--wrap=localtime_r",
    "-Clink-arg=--export=__global_base",
    "-Clink-arg=-zstack-size=8388608",
];
/// In Wasmtime even a short copy in bulk is a call into the host.
const C_FLAGS: &str = "-msimd128 -mno-bulk-memory -mno-bulk-memory-opt";
/// Whatever these do not reach is removed.
const EXPORTS: [&str; 5] = [
    "memory",
    "__global_base",
    "room_for_greeting",
    "prepare",
    "run",
];
const FEATURES: [&str; 7] = [
    "--enable-bulk-memory",
    "--enable-multivalue",
    "--enable-mutable-globals",
    "--enable-nontrapping-float-to-int",
    "--enable-reference-types",
    "--enable-sign-ext",
    "--enable-simd",
];

pub(crate) fn check() -> Result<()> {
    let is_fresh = fs::read_to_string(SOURCES_DIGEST)? == sources_digest()?
        && fs::read_to_string(GUEST_DIGEST)? == digest(&fs::read(GUEST)?);
    ensure!(
        is_fresh,
        "the WebAssembly guest is stale; run `cargo xtask guest`"
    );
    Ok(())
}

pub(crate) fn build() -> Result<()> {
    let sources = sources_digest()?;
    let clang = tools::conda(&["clang=21.1.8", "llvm-tools=21.1.8", "zstd=1.5.7"])?;
    let module = prune(&compile(&clang)?)?;
    let mut compress = Command::new(clang.join("zstd"));
    output(compress.args(["-19", "--force", "-o", GUEST]).arg(module))?;
    fs::write(GUEST_DIGEST, digest(&fs::read(GUEST)?))?;
    Ok(fs::write(SOURCES_DIGEST, sources)?)
}

fn compile(clang: &Path) -> Result<PathBuf> {
    let flags = RUST_FLAGS
        .map(String::from)
        .into_iter()
        .chain(path_flags()?);
    let mut build = cross::command(&cross::rust()?.join("cargo"), &[], "guest")?;
    build
        .args([
            "build",
            "--locked",
            "--profile",
            "guest",
            "--target",
            TARGET,
            "--package",
            PACKAGE,
        ])
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            flags.collect::<Vec<_>>().join("\x1f"),
        )
        .env("CC_wasm32_unknown_unknown", clang.join("clang"))
        .env("AR_wasm32_unknown_unknown", clang.join("llvm-ar"))
        .env("CFLAGS_wasm32_unknown_unknown", C_FLAGS);
    output(&mut build)?;
    Ok(tools::folder().join(format!("guest/{TARGET}/guest/codemode_wasm_guest.wasm")))
}

/// Keeps this machine's folders out of the messages of panics, so that each machine builds the
/// same bytes.
fn path_flags() -> Result<Vec<String>> {
    let metadata = output(cargo().args([
        "metadata",
        "--format-version=1",
        "--filter-platform",
        TARGET,
    ]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let foreign = packages.find(|package| package["source"].is_string());
    let manifest = foreign.and_then(|package| package["manifest_path"].as_str());
    let registry = manifest.and_then(|manifest| Path::new(manifest).ancestors().nth(2));
    let folders = [root(), registry.context("no dependency was found")?];
    Ok(folders
        .map(|folder| format!("--remap-path-prefix={}=", folder.display()))
        .into())
}

fn prune(module: &Path) -> Result<PathBuf> {
    let host = json!({ "name": "host", "root": true, "reaches": EXPORTS });
    let exports = EXPORTS.map(|name| json!({ "name": name, "export": name }));
    let graph = module.with_extension("json");
    fs::write(
        &graph,
        Value::from_iter([host].into_iter().chain(exports)).to_string(),
    )?;
    let pruned = module.with_extension("pruned.wasm");
    let mut prune = Command::new(cross::rust()?.join("wasm-metadce"));
    output(
        prune
            .args(FEATURES)
            .arg(module)
            .arg("-f")
            .arg(graph)
            .arg("-o")
            .arg(&pruned),
    )?;
    Ok(pruned)
}

/// Of this recipe and its profile, of each dependency's version and features, and of our own crates' files.
fn sources_digest() -> Result<String> {
    let tree = [
        "tree",
        "--edges",
        "normal,no-proc-macro",
        "--prefix",
        "none",
        "--no-dedupe",
    ];
    let which = [
        "--target",
        TARGET,
        "--package",
        PACKAGE,
        "--format",
        "{p} {f}",
    ];
    let tree = output(cargo().args(tree).args(which))?;
    let tree = tree.replace(&format!("{}/", root().display()), "");
    let packages: std::collections::BTreeSet<&str> = tree.lines().collect();
    let mut sources = [
        include_bytes!("guest.rs").as_slice(),
        include_bytes!("cross.rs"),
    ]
    .concat();
    let manifest = fs::read_to_string("Cargo.toml")?;
    let tables = manifest.split("\n\n");
    for profile in
        tables.filter(|it| it.contains("[profile.release") || it.contains("[profile.guest"))
    {
        sources.extend(profile.bytes());
    }
    for package in packages {
        sources.extend(package.bytes());
        let Some((folder, _)) = package
            .split_once('(')
            .and_then(|(_, it)| it.split_once(')'))
        else {
            continue;
        };
        for entry in walkdir::WalkDir::new(Path::new(folder).join("src")).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                sources.extend(fs::read(entry.path())?);
            }
        }
    }
    Ok(digest(&sources))
}

fn digest(bytes: &[u8]) -> String {
    format!("{:x}\n", Sha256::digest(bytes))
}
