//! Functions that outlast their cell.

use std::fs;

use codemode::RunOptions;
use codemode_fixtures::{has, lacks};
use serde_json::json;
use tempfile::TempDir;

use crate::lab::{Lab, as_json, failure};

fn with_files(files: &[(&str, &str)]) -> Lab {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let tools = json!({ "deny": ["secret"], "codeMode": { "maxToolCalls": 3 } });
    Lab::configured(
        json!({ "scripts": folder.path(), "tools": tools }),
        |builder| builder,
    )
}

#[test]
fn a_saved_function_is_there_for_the_runs_later_cells() {
    let lab = Lab::new();
    lab.value(
        "await scripts.save('twice', async ({ n }: { n: number }) => 2 * (await tools.echo({ n })).n);
        await scripts.save('sum', function sum(n) { return n && n + sum(n - 1) })",
    );
    assert_eq!(
        lab.value(
            "return [await scripts.twice({ n: await scripts.sum(3) }), Object.keys(scripts)]"
        ),
        json!([12, ["twice", "sum"]])
    );
    let anew = "await scripts.sum(1); await scripts.save('sum', () => null.a); await scripts.sum()";
    has!(failure(&lab.exec(anew), ""), "TypeError", "in scripts.sum");
    has!(
        failure(&lab.exec("scripts.twise()"), ""),
        "no scripts.twise",
        "twice, sum"
    );

    let other = lab.codemode.run(RunOptions::new()).unwrap();
    assert_eq!(
        as_json(&other.exec_blocking("return Object.keys(scripts)"))["value"],
        json!([])
    );
}

#[test]
fn what_cannot_be_kept_is_refused_when_it_is_saved() {
    let lab = Lab::new();
    for (cell, reason) in [
        (
            "const rate = 2; await scripts.save('a', n => n * rate)",
            "uses rate from outside",
        ),
        (
            "const results = []; await scripts.save('a', () => results.length)",
            "uses results",
        ),
        (
            "await (results => scripts.save('a', () => results.length))([])",
            "uses results",
        ),
        (
            "const rate = 2; await scripts.save('a', () => typeof rate)",
            "uses rate",
        ),
        ("await scripts.save('a', Math.max)", "written out"),
        ("await scripts.save(() => 1)", "a name and then a function"),
        ("await scripts.save('save', () => 1)", "cannot name"),
        (
            "await scripts.save('a', Function(`/*${' '.repeat(7e4)}*/`))",
            "64 KiB",
        ),
        ("await results.save(() => 1)", "scripts.save"),
    ] {
        has!(failure(&lab.exec(cell), ""), reason);
    }
    assert_eq!(lab.value("return Object.keys(scripts)"), json!([]));
    lab.value(
        "const n = [1].map(text => text); await scripts.save('a', n => [n, text, typeof window])",
    );
    let many = "for (let n = 0; ; n++) await scripts.save('a' + n, () => 1)";
    has!(failure(&lab.exec(many), ""), "no room");
}

#[test]
fn a_folders_files_are_offered_as_people_save_them() {
    let lab = with_files(&[
        (
            "weekly-report.ts",
            "\u{FEFF}// @ts-check\r\n/**\r\n * Sums a week\r\n * up. */\r\nconst days = 7;\r\nexport default ({ n }: { n: number }) => n * days\r\n",
        ),
        (
            "count.mjs",
            "#!/usr/bin/env node\n// Counts.\nlet n = 0;\nexport default function next() { return ++n }",
        ),
        ("broken.js", "export default () => {\n  const = 1 }"),
        ("bound.js", "export default Math.max.bind(null, 5)"),
        ("value.js", "export default 1"),
        ("helper.js", "const nothing = 1"),
        ("types.d.ts", "export default function f(): void"),
    ]);
    assert_eq!(
        lab.value("return [await scripts.weeklyReport({ n: 2 }), await scripts.count(), await scripts.count()]"),
        json!([14, 1, 2])
    );
    let description = lab.run.tools().remove(0).description;
    has!(
        description,
        "\nscripts.count() Counts.\n",
        "\nscripts.weeklyReport({ n }: { n: number }) Sums a week up.\n"
    );
    lacks!(description, "scripts.helper", "scripts.types", "null, 5");
    assert_eq!(lab.value("return scripts.bound(1)"), 5);
    has!(
        lab.thrown("scripts.value()"),
        "scripts.value",
        "no function"
    );
    has!(lab.run.declarations()[0].1, "/** Sums a week up. */");
    has!(
        lab.codemode.config().warnings().concat(),
        "helper.js",
        "export default"
    );
    has!(lab.thrown("scripts.broken()"), "scripts.broken", "line 2");
    has!(
        lab.thrown("scripts.save('count', () => 0)"),
        "the user's files"
    );
    lacks!(lab.value("return ALL_TOOLS"), "weekly");
}

#[test]
fn a_script_meets_the_policy_and_the_limits_of_its_cell() {
    let lab = with_files(&[
        ("peek.js", "export default () => tools.callValue('secret')"),
        (
            "busy.js",
            "export default async () => { for (;;) await tools.write() }",
        ),
        ("load.js", "import fs from 'fs'; export default () => fs"),
    ]);
    has!(lab.thrown("scripts.peek()"), "secret");
    has!(lab.thrown("scripts.load()"), "no modules");
    assert!(lab.ran().is_empty());
    has!(lab.exec("await scripts.busy()")["error"], "maxToolCalls");
    assert_eq!(lab.ran().len(), 3);
}

#[test]
fn another_programs_scripts_key_is_no_error() {
    for scripts in [
        json!({ "test": "jest" }),
        json!("no/such/folder"),
        json!("${UNSET_FOR_SURE}"),
    ] {
        let lab = Lab::configured(json!({ "scripts": scripts }), |builder| builder);
        assert_eq!(lab.value("return Object.keys(scripts)"), json!([]));
        assert_eq!(
            lab.codemode.config().warnings().len(),
            usize::from(scripts.is_string())
        );
    }
}
