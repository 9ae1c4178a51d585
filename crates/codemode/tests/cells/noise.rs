//! Damaged input for each small parser that a cell or its host has.

use std::fs;

use codemode::catalog::Among;
use codemode::{FnTool, Plugin, StoredCell, ToolDefinition, ToolOutput, TraceContext};
use codemode_fixtures::{lacks, noise};
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::stores::TestStore;

const CODE: &str = "``` ~~~ js ts export default function async => ( ) [ ] /* */ // ${ ` import \
    require return const enum MCP. tools. scripts. res_ ls cell:1:2 at <T> @ts-";

/// A worker that panics ends its cell with one of these.
#[track_caller]
fn check_no_crash(result: &Value, input: &str) {
    let code = result["code"].as_str().unwrap_or_default();
    let has_crashed = matches!(code, "runtime_unavailable" | "internal_error");
    assert!(!has_crashed, "{input:?} gave {result}");
}

#[test]
fn noise_in_a_cell_or_in_its_stack_trace_crashes_no_worker() {
    let lab = Lab::limited(json!({ "timeoutMs": 100 }));
    let cells = [
        "```ts\nconst n: number = (await tools.echo({ n: 1 })).n;\nreturn n\n```",
        "export default async function main() { const { a } = null }",
        "const kept = 1; await scripts.save('f', (a, { b }) => a + b); return scripts.f(1, {})",
    ];
    for mut noise in noise::rounds(100, CODE) {
        let cell = cells[noise.below(cells.len())];
        let stack =
            json!(noise.damaged_text("Error: e\n    at f (cell:1:2)\n    at scripts.f:3:4"));
        let thrown = format!("throw Object.assign(new Error('e'), {{ stack: {stack} }})");
        for code in [noise.damaged_text(cell), thrown] {
            check_no_crash(&lab.exec(&code), &code);
        }
    }
}

#[test]
fn noise_comes_back_through_csv_urls_and_buffers() {
    let lab = Lab::new();
    let differs = r#"text => {
        const bytes = Buffer.from(text);
        const through = name => Buffer.from(bytes.toString(name), name).toString();
        const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
        const copies = [
            ...['base64', 'base64url', 'hex', 'latin1'].map(through),
            [...bytes].map(byte => decoder.decode(Uint8Array.of(byte), { stream: true })).join(''),
            new URLSearchParams(`${new URLSearchParams({ text })}`).get('text'),
            CSV.parse(CSV.stringify([{ a: 1, b: 'x' + text }]))[0].b.slice(1),
        ];
        for (const read of [CSV.parse, atob, it => new URL(it), it => new URLSearchParams(it)]) {
            try { read(text) } catch {}
        }
        return copies.some(copy => copy !== text)
    }"#;
    for mut noise in noise::rounds(5, "a ; + & ? # %C3 %zz http:// [:: @ \"\" AA== -_") {
        let texts: Value = (0..100).map(|_| noise.text(8)).collect();
        assert_eq!(
            lab.value(&format!("return {texts}.filter({differs})")),
            json!([])
        );
    }
}

#[test]
fn noise_in_a_scripts_file_stays_on_its_line_of_the_description() {
    let source = "/** Adds\n * two. */\n// @ts-check\nexport default async function (a, (b)) {}";
    let lines = |source: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("add.js"), source).unwrap();
        let lab = Lab::configured(json!({ "scripts": folder.path() }), |builder| builder);
        lab.run.tools()[0].description.lines().count()
    };
    let usual = lines(source);
    for mut noise in noise::rounds(20, CODE) {
        let damaged = noise.damaged_text(source);
        assert!(lines(&damaged) <= usual, "{damaged:?}");
    }
}

#[test]
fn noise_in_a_schema_a_value_or_a_query_panics_nowhere() {
    let words = "type object array string properties items nullable required minimum \
        exclusiveMinimum $ref # anyOf pattern ( enum additionalItems createIssue 語 a@b.c 2026-01-01";
    let list = json!({ "type": "array", "items": [{ "minimum": 1, "exclusiveMinimum": true }] });
    let schema = json!({ "properties": { "items": list, "type": { "nullable": true } } });
    let lab = Lab::new();
    for mut noise in noise::rounds(100, words) {
        let definition = ToolDefinition::new("t", noise.text(9)).with_input(noise.damaged(&schema));
        let tool = FnTool::new(definition, |input, _| async { Ok(ToolOutput::json(input)) });
        lab.codemode.clear_plugin("noise");
        lab.codemode
            .register(Plugin::new("noise").tool(tool))
            .unwrap();
        let value = noise.value(3);
        let code = format!("await results.save({value}); return tools.t({value})");
        let result = lab.exec(&code);
        check_no_crash(&result, &code);
        lacks!(result, "panicked");
        assert!(
            lab.run
                .catalog()
                .search(&noise.text(9), Among::All, 3)
                .len()
                <= 3
        );
    }
}

#[test]
fn noise_in_a_stored_cell_is_refused_or_read() {
    let store = TestStore::new();
    let lab = store.lab();
    lab.exec("await tools.write({ at: Date.now() }); await results.save(1); await yield_control()");
    let journal = String::from_utf8(store.written.lock().unwrap().1.clone()).unwrap();
    for mut noise in noise::rounds(500, "{\"sent\":1} \"suspended\" null 4294967296 [ ]") {
        if let Ok(cell) = StoredCell::read(noise.damaged_text(&journal).as_bytes()) {
            assert!(cell.calls.len() <= 1);
        }
    }
}

#[test]
fn noise_in_a_trace_context_never_reaches_a_header() {
    let parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
    for mut noise in noise::rounds(1000, "- 00 ff 0 a=b") {
        let parent = [parent.into(), noise.damaged_text(parent)];
        let context = TraceContext::new(&parent[noise.below(2)], &noise.text(4));
        for (_, value) in context.iter().flat_map(TraceContext::fields) {
            assert!(
                value
                    .bytes()
                    .all(|byte| matches!(byte, b'\t' | b' '..=b'~')),
                "{value:?}"
            );
        }
    }
}
