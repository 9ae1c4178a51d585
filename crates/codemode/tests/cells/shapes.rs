//! The types that are learned from sources' results.

use std::fs;
use std::path::{Path, PathBuf};

use codemode::{FnTool, Owner, Run, RunOptions, ToolDefinition, ToolOutput};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lab::{Lab, as_json, server};

/// Answers with its input's `text`.
fn set_source(lab: &Lab, description: &str) {
    let say = FnTool::new(
        ToolDefinition::new("say", description),
        |input, _| async move {
            let input: Value = input.parse().unwrap();
            Ok(match input["text"].as_str() {
                Some(text) => ToolOutput::text(text),
                None => ToolOutput::error("{\"failure\":1}"),
            })
        },
    );
    lab.codemode.set_server("m", server([say]));
}

fn kept_in(folder: &Path) -> Lab {
    let lab = Lab::with(json!({}), |builder| builder.shapes_folder(folder));
    set_source(&lab, "Says.");
    lab
}

fn teach(run: &Run, value: &Value) {
    let input = json!({ "text": value.to_string() });
    assert!(
        run.exec_blocking(&format!("await MCP.m.say({input})"))
            .value()
            .is_some()
    );
}

/// `None` if nothing is marked as observed.
fn shown(run: &Run) -> Option<String> {
    let header = as_json(&run.exec_blocking("return (await MCP.m.$api('say')).header"));
    let (_, rest) = header["value"]
        .as_str()
        .unwrap()
        .split_once("/* observed */ ")?;
    Some(rest.split_once(">>;\n").unwrap().0.into())
}

fn learned_from(values: &[Value]) -> String {
    let lab = Lab::new();
    set_source(&lab, "");
    for value in values {
        teach(&lab.run, value);
    }
    shown(&lab.run).unwrap()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let owners = fs::read_dir(folder).unwrap();
    let files = owners.flat_map(|owner| fs::read_dir(owner.unwrap().path()).unwrap());
    files.map(|file| file.unwrap().path()).collect()
}

#[test]
fn a_shape_is_shown_wherever_types_are_and_changes_no_definition() {
    let lab = Lab::new();
    set_source(&lab, "Says.");
    let before = lab.run.tools();
    lab.value("await MCP.m.say({})");
    assert_eq!(shown(&lab.run), None);

    teach(&lab.run, &json!({ "orders": [{ "cents": 1 }] }));
    let shape = "McpResult</* observed */ { orders: Array<{ cents: number }> }>";
    for question in [
        "MCP.$search('say')",
        "MCP.m.$api()",
        "API.read('mcp/m.d.ts')",
    ] {
        has!(lab.value(&format!("return {question}")), shape);
    }
    assert!(
        lab.run
            .declarations()
            .iter()
            .any(|(_, text)| text.contains(shape))
    );
    assert_eq!(lab.run.tools(), before);

    set_source(&lab, "Says something else now.");
    assert_eq!(shown(&lab.run), None);
    teach(&lab.run, &json!(1));
    assert_eq!(shown(&lab.run).unwrap(), "number");
}

#[test]
fn shapes_merge_over_calls() {
    let values = [
        json!({ "rows": [], "next": null, "old": true }),
        json!({ "rows": [{ "id": 1 }, { "id": 2, "note": "" }], "next": "b" }),
        json!("none"),
    ];
    assert_eq!(
        learned_from(&values),
        "{ rows: Array<{ id: number; note?: string }>; next: null | string; old?: boolean } | string"
    );
}

#[test]
fn a_key_that_is_data_becomes_an_index_signature() {
    for key in [
        "someone@example.com",
        "2026-01-02",
        "17",
        "U04AB9XYZ",
        "user_17",
        "a1b2c3",
        "recXyZAbQrTuVw",
        "recXkqPbnWzatfgLm",
        "src/main.rs",
        "a whole sentence",
        "*/ declare",
        "aVeryLongKeyThatIsInTruthASentenceWrittenInOneWord",
    ] {
        assert_eq!(
            learned_from(&[json!({ key: 1 })]),
            "{ [key: string]: number }",
            "{key}"
        );
    }
    let member = json!({ "role": "" });
    for (values, want) in [
        (
            vec![json!({ "ann": member, "bo": member, "cy": member })],
            "{ [key: string]: { role: string } }",
        ),
        (
            vec![json!({ "ann": member, "bo": { "role": "", "age": 1 }, "cy": member })],
            "{ [key: string]: { role: string; age?: number } }",
        ),
        (
            ["ann", "bo", "cy"].map(|key| json!({ key: member })).into(),
            "{ [key: string]: { role: string } }",
        ),
        (vec![json!({ "sha256": "" })], "{ sha256: string }"),
        (
            vec![json!({ "@odata.context": "", "value": [1] })],
            "{ value: Array<number>; [key: string]: any }",
        ),
        (
            vec![json!({ "rows": [1] }), json!({ "error-code": 1 })],
            "{ rows?: Array<number>; [key: string]: any }",
        ),
        (
            vec![json!({ "a b": 1 }), json!({ "plain": 2 })],
            "{ [key: string]: number }",
        ),
        (
            vec![json!({ "sha256": "", "line2": 1, "a b": 1 })],
            "{ sha256: string; line2: number; [key: string]: any }",
        ),
    ] {
        assert_eq!(learned_from(&values), want);
    }
}

#[test]
fn a_shape_stays_small_whatever_a_server_sends() {
    let folder = TempDir::new().unwrap();
    let lab = kept_in(folder.path());
    lab.value(
        "const name = n => [...n.toString()].map(digit => 'abcdefghij'[digit]).join('');
        for (let n = 0; n < 300; n++) {
          let value = { [name(n)]: [n], flag: true };
          for (let level = 0; level < n % 30; level++) value = { [name(n + level)]: value, flag: 1 };
          await MCP.m.say({ text: JSON.stringify(value) });
        }",
    );
    assert!(shown(&lab.run).unwrap().len() <= 4000);
    assert!(fs::read(&files_in(folder.path())[0]).unwrap().len() < 20_000);
}

#[test]
fn each_owner_finds_its_own_shapes_again_and_no_others() {
    let folder = TempDir::new().unwrap();
    let run_of = |lab: &Lab, name: &str| {
        let options = RunOptions::new().owner(Owner::shared().named(name));
        lab.codemode.run(options).unwrap()
    };
    let first = kept_in(folder.path());
    let second = kept_in(folder.path());
    assert_eq!(shown(&second.run), None);
    teach(&first.run, &json!({ "a": "SECRET" }));
    teach(&second.run, &json!({ "b": 1 }));
    teach(&run_of(&first, "TOKEN"), &json!({ "theirs": 1 }));

    let later = kept_in(folder.path());
    assert_eq!(shown(&later.run).unwrap(), "{ b?: number; a?: string }");
    assert_eq!(
        shown(&run_of(&later, "TOKEN")).unwrap(),
        "{ theirs: number }"
    );
    assert_eq!(shown(&run_of(&later, "other")), None);
    let unnamed = RunOptions::new().owner(Owner::shared());
    assert_eq!(shown(&later.codemode.run(unnamed).unwrap()), None);
    for file in files_in(folder.path()) {
        lacks!(
            format!("{file:?}{}", fs::read_to_string(&file).unwrap()),
            "SECRET",
            "TOKEN"
        );
    }
}

#[test]
fn a_stored_file_is_read_replaced_or_left_alone_by_its_version() {
    let folder = TempDir::new().unwrap();
    teach(&kept_in(folder.path()).run, &json!(1));
    let file = files_in(folder.path()).remove(0);
    assert!(
        file.ends_with("local/dbf4d2dc183e512db0d6a50848b1616a.json"),
        "{file:?}"
    );

    fs::write(&file, include_str!("samples/shapes-v1.json")).unwrap();
    assert_eq!(
        shown(&kept_in(folder.path()).run).unwrap(),
        "{ rows: Array<{ [key: string]: number }>; next?: null | string }"
    );
    for (text, is_kept) in [("{ \"version\": 2 }", true), ("{ \"vers", false)] {
        fs::write(&file, text).unwrap();
        let lab = kept_in(folder.path());
        teach(&lab.run, &json!(true));
        assert_eq!(shown(&lab.run).unwrap(), "boolean");
        assert_eq!(fs::read_to_string(&file).unwrap() == text, is_kept);
    }
}

#[test]
fn one_setting_turns_learning_off() {
    let folder = TempDir::new().unwrap();
    let off = json!({ "codeMode": { "learnShapes": false } });
    let lab = Lab::with(off, |builder| builder.shapes_folder(folder.path()));
    set_source(&lab, "Says.");
    teach(&lab.run, &json!({ "a": 1 }));
    assert_eq!(shown(&lab.run), None);
    assert!(files_in(folder.path()).is_empty());
}
