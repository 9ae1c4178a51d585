//! Dependencies point one way, and each layer stays as light as it says.

use std::collections::BTreeSet;

/// A crate may use only those before it.
const LAYERS: [&str; 27] = [
    "codemode-advice",
    "codemode-system",
    "codemode-dialects",
    "codemode-config",
    "codemode-setup",
    "codemode-namespaces",
    "codemode-formats",
    "codemode-catalog",
    "codemode-semantic",
    "codemode-ts",
    "codemode-intl",
    "codemode-protocol",
    "codemode-executor",
    "codemode-store",
    "codemode-guest",
    "codemode-jail",
    "codemode-wasm",
    "codemode-vm",
    "codemode-bridge",
    "codemode",
    "codemode-workspace",
    "codemode-mcp",
    "codemode-openapi",
    "codemode-harness",
    "codemode-agent",
    "codemode-codex",
    "codemode-cli",
];

fn linked(package: &str, flags: &[&str]) -> BTreeSet<String> {
    let arguments = [
        "tree",
        "--edges",
        "normal",
        "--prefix",
        "none",
        // Elsewhere Wasmtime is always there.
        "--target",
        "x86_64-unknown-linux-gnu",
        "--package",
        package,
    ];
    let tree = codemode_fixtures::cargo()
        .args(arguments)
        .args(flags)
        .output()
        .unwrap();
    assert!(
        tree.status.success(),
        "{}",
        String::from_utf8_lossy(&tree.stderr)
    );
    String::from_utf8(tree.stdout)
        .unwrap()
        .lines()
        .skip(1)
        .filter_map(|line| line.split(' ').next())
        .map(Into::into)
        .collect()
}

#[test]
fn each_crate_uses_only_those_above_it() {
    assert_eq!(
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../crates"))
            .unwrap()
            .count(),
        LAYERS.len()
    );
    for (index, package) in LAYERS.iter().enumerate() {
        let ours = linked(package, &["--all-features"])
            .into_iter()
            .filter(|name| name.starts_with("codemode"));
        for name in ours {
            assert!(
                LAYERS[..index].contains(&name.as_str()),
                "{package} uses {name}"
            );
        }
    }
}

#[test]
fn the_light_layers_link_nothing_heavy() {
    for (package, flags, banned) in [
        (
            "codemode-namespaces",
            &[][..],
            &[
                "rquickjs",
                "oxc_parser",
                "json5",
                "jsonschema",
                "tokio",
                "async-io",
            ][..],
        ),
        (
            "codemode-catalog",
            &[],
            &["rquickjs", "oxc_parser", "tokio"],
        ),
        (
            "codemode-guest",
            &[],
            &["codemode-executor", "rustix", "seccompiler"],
        ),
        (
            "codemode-vm",
            &[],
            &["codemode-catalog", "oxc_transformer", "tokio", "wasmtime"],
        ),
        (
            "codemode",
            &["--no-default-features"],
            &["oxc_transformer", "tokio", "rmcp", "rusqlite"],
        ),
        ("codemode-harness", &[], &["tokio", "reqwest", "rmcp"]),
        (
            "codemode-codex",
            &[],
            &["codemode-agent", "reqwest", "rmcp"],
        ),
        ("codemode-workspace", &[], &["codemode-bridge", "tokio"]),
    ] {
        let linked = linked(package, flags);
        assert!(linked.contains("serde"), "the tree was not read");
        for name in banned {
            assert!(!linked.contains(*name), "{package} links {name}");
        }
    }
}
