//! What models write, and how their errors read.

use codemode_fixtures::{has, lacks};
use serde_json::json;

use crate::lab::{Lab, failure};

#[test]
fn the_forms_that_models_write_all_run() {
    let lab = Lab::new();
    for cell in [
        "return 42 // no newline after this",
        "\u{FEFF}const n = 42;\r\nreturn n\r\n",
        "```js\nreturn 42\n```",
        "~~~js\nreturn 42\n~~~",
        "\n````javascript\nreturn '```'.length + 39\n````\n",
        "async () => 42",
        "// why\n(async () => { return 42 })(); // done",
        "await (async function () { return 42 })()",
        "async function main() { return 42 }",
        "async function () { return 42 }",
        "_ => 42",
        "(async () => { await null; return 41 })().then(n => n + 1).catch(text)",
        "with ({ n: 42 }) { undeclared = n } return undeclared // sloppy, and no import",
        "const text = 40, json = 1, results = 1; return text + json + results",
        "const o = { import: 40, require: () => 2 }; /import\\(/; `require('x')`; return o.import \
         + o.require()",
    ] {
        assert_eq!(lab.value(cell), 42, "{cell}");
    }
}

#[cfg(feature = "typescript")]
#[test]
fn typescript_runs_declared_or_not() {
    let lab = Lab::new();
    for cell in [
        "const n: string = 42; return n",
        "enum E { A = 41, B } return E.B",
        "class C { constructor(private readonly n: number) {} get = () => this.n } return new \
         C(42).get()",
        "namespace N { export const n = 42 } return N.n",
        "async (): Promise<number> => 42",
        "```ts\ntype T = { n: number };\nreturn ({ n: await 42 } satisfies T).n\n```",
    ] {
        assert_eq!(lab.value(cell), 42, "{cell}");
        assert_eq!(
            lab.call("exec", json!({ "code": cell, "language": "typescript" }))["value"],
            42,
            "{cell}"
        );
    }
    // As TypeScript this would be a call with a type argument.
    assert_eq!(
        lab.value("const [a, b, c] = [1, 2, 0]; return a<b>(c)"),
        true
    );
    let waiting = lab.exec("type A = {\n};\n\nawait yield_control();\nconst a: any = null;\na.b");
    has!(failure(&lab.wait(&waiting), ""), "cell:6:");
    has!(
        failure(
            &lab.exec("const a: number = 1;\nconst b: = 2"),
            "invalid_input"
        ),
        "cell:2:"
    );
    let as_javascript = json!({ "code": "const n: number = 1", "language": "javascript" });
    let result = lab.call("exec", as_javascript);
    has!(failure(&result, "invalid_input"), "SyntaxError");
}

#[test]
fn wrong_arguments_are_invalid_input() {
    let lab = Lab::limited(json!({ "languages": ["javascript"] }));
    for (arguments, named) in [
        (json!({}), "`code`"),
        (json!([]), "object"),
        (json!({ "code": " " }), "`code`"),
        (json!({ "code": 1 }), "string"),
        (
            json!({ "code": "return 1", "command": "return 2" }),
            "differ",
        ),
        (
            json!({ "code": "return 1", "language": "typescript" }),
            "typescript",
        ),
        (
            json!({ "code": "return 1", "restartSafe": "yes" }),
            "restartSafe",
        ),
        (json!({ "code": "const n: number = 1" }), "SyntaxError"),
        (json!({ "code": " ".repeat(1 << 20) + "1" }), "1 MiB"),
    ] {
        has!(
            failure(&lab.call("exec", arguments), "invalid_input"),
            named
        );
    }
    assert_eq!(
        lab.call(
            "exec",
            json!({ "code": "", "command": "return 1", "language": null })
        )["value"],
        1
    );
}

#[test]
fn nothing_runs_of_a_source_that_is_refused() {
    let lab = Lab::new();
    for (line, named) in [
        ("import fs from 'fs'", "modules"),
        ("if (false) await import('fs')", "modules"),
        ("import.meta", "modules"),
        ("(require)('fs')", "modules"),
        ("requ\\u0069re('fs')", "modules"),
        ("export default 1", "modules"),
        ("const n = 1; export default n", "modules"),
        ("export default () => require('fs')", "modules"),
        ("const = 1", "cell:2:"),
        ("}); tools.write(); (async function () {", "SyntaxError"),
    ] {
        has!(
            failure(
                &lab.exec(&format!("await tools.write();\n{line}")),
                "invalid_input"
            ),
            named
        );
    }
    assert_eq!(lab.ran(), [""; 0]);
    has!(
        lab.thrown("eval('imp' + 'ort(\"os\")')"),
        "could not load module"
    );
}

#[test]
fn a_shell_command_is_told_apart_from_code() {
    let lab = Lab::new();
    for command in [
        "git log --oneline",
        "ls",
        "ls -la",
        "cat a.txt | wc -l",
        "export A=1",
    ] {
        has!(
            failure(&lab.exec(command), "invalid_input"),
            "JavaScript is expected"
        );
    }
    assert_eq!(lab.value("ls = 1; return ls"), 1);
    has!(failure(&lab.exec("date = missing"), ""), "missing");
}

#[test]
fn an_error_names_its_cause_and_the_submitted_line() {
    let lab = Lab::new();
    let error = failure(
        &lab.exec("function inner() {\n  throw new RangeError('far');\n}\ninner()"),
        "",
    );
    assert_eq!(
        error,
        "RangeError: far\n    at inner (cell:2:13)\n    at cell:4:1"
    );
    for (cell, parts) in [
        ("null.a", ["TypeError", "cell:1:1"]),
        ("```js\n\nmissing\n```", ["missing", "cell:3:"]),
        ("\n\nawait tools.fail()", ["out of paper", "cell:3:"]),
        ("\ntools.fail(); return 1", ["out of paper", "cell:2:"]),
        (
            "setTimeout(() => { throw Error('late') }); await new Promise(() => {})",
            ["late", "cell:1:"],
        ),
        (
            "throw Error('outer', { cause: Error('inner') })",
            ["outer", "inner"],
        ),
        (
            "await Promise.any([tools.fail()])",
            ["AggregateError", "out of paper"],
        ),
        (
            "(1).toLocaleString('ja', { notation: 'scientific' })",
            ["Intl", "cell:1:"],
        ),
        (
            "JSON.parse('### Result\\n7')",
            ["with \"### Result\\n7\"", "cell:1:"],
        ),
        ("JSON.parse({})", ["an object", "cell:1:"]),
        (
            "const helper = null;\nexport default async () => helper.a",
            ["null", "cell:2:28"],
        ),
        (
            "const a = {};\nconst { x } = a.b",
            ["undefined", "cell:2:7"],
        ),
        (
            "const { a } = Object();\nconst f = () => { const { y } = {} };\nconst { x } = a",
            ["undefined", "cell:3:7"],
        ),
        ("text(1);\nconst [x] = await null", ["null", "cell:2:7"]),
        (
            "[null].map(({ a }) => a);\nconst { x } = {}",
            ["null", "cell:1:"],
        ),
        ("Object.keys(null);\nconst { x } = {}", ["null", "cell:1:"]),
        (
            "for (const a of [].b);\nconst [x] = []",
            ["undefined", "cell:1:"],
        ),
        ("throw { reason: 'plain' }", ["reason", "plain"]),
        ("\nthrow Error('é'.repeat(1e6))", ["éé…", "cell:2:"]),
        (
            "new Set<string>(['a'])",
            ["string is not defined", "typescript"],
        ),
        ("await new Promise(() => {})", ["nothing", "settle"]),
        (
            "await tools.list_order()",
            ["TypeError", "openclaw:lab:list_orders"],
        ),
    ] {
        let error = failure(&lab.exec(cell), "");
        has!(error, parts[0], parts[1]);
        lacks!(error, "runtime", "anonymous");
        assert!(error.len() <= 4096);
    }
}

#[test]
fn only_a_cell_that_gave_nothing_is_reminded_of_return() {
    let lab = Lab::new();
    has!(lab.exec("1 + 1")["hint"], "return");
    for cell in ["return null", "text('said')"] {
        let result = lab.exec(cell);
        assert_eq!(result["status"], "completed");
        assert_eq!(result.get("hint"), None);
    }
}

#[test]
fn a_default_export_is_the_cell() {
    let lab = Lab::new();
    for cell in [
        "export default async function () { return 42 }",
        "export default function () { return n }\n[0].length\nconst n = 42",
        "export default function main(n = 0) { return n || main(42) }",
        "const half = 21\nexport default async () => half * 2;",
        "export const half = 21; export function twice(n) { return 2 * n }\nconst main = () => twice(half)\nexport default main // done",
        "export interface In {}\r\nexport default async (): Promise<number> => 42\r\n",
        "```js\nexport default () => 42\n```",
    ] {
        assert_eq!(lab.value(cell), 42, "{cell}");
    }
}

#[test]
fn a_default_export_runs_once_whether_or_not_the_cell_calls_it() {
    for rest in [
        "main()",
        "const value = await main()",
        "try { await main.call() } finally {}",
        "const start = () => main(); setTimeout(start)",
        "function unused() { main() } main.title = 'main()'",
    ] {
        let lab = Lab::new();
        lab.value(&format!(
            "export default async function main() {{ await tools.write() }}\n{rest}"
        ));
        assert_eq!(lab.ran().len(), 1, "{rest}");
    }
}

#[test]
fn a_stack_starts_with_its_message() {
    let lab = Lab::new();
    for (error, start) in [
        ("new RangeError('far')", "RangeError: far\n    at "),
        (
            "await tools.fail().catch(error => error)",
            "Error: out of paper\n    at ",
        ),
        (
            "new (class extends Error { constructor() { super('own'); Error.captureStackTrace(this) } })()",
            "Error: own\n    at ",
        ),
        ("Object.assign(Error('a'), { stack: 'mine' })", "mine"),
    ] {
        let stack = lab.value(&format!("return ({error}).stack"));
        assert!(stack.as_str().unwrap().starts_with(start), "{stack}");
    }
    let quoting = lab.exec("const inner = Error('a');\nthrow Error(inner.stack)");
    assert_eq!(
        failure(&quoting, "").matches("cell:").count(),
        2,
        "{quoting}"
    );
}
