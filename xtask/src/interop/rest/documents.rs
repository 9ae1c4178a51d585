//! Documents that others wrote: many small ones, and a very large one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use codemode_fixtures::http::{Server, json_response};
use codemode_fixtures::processes::figure;
use codemode_fixtures::stdio::Gateway;
use serde_json::{Value, json};

use crate::shell::output;
use crate::tools;

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "options", "head", "patch"];
const MAX_DECLARATION_CHARS: u64 = 16_000;
const MAX_READY_SECONDS: f64 = 2.0;
const MAX_MEGABYTES: f64 = 150.0;
const MAX_CALL_RATIO: f64 = 1.2;

fn entry(document: &Path) -> Value {
    json!({ "openapi": document, "baseUrl": "http://127.0.0.1:1" })
}

fn count_operations(document: &Path) -> Result<usize> {
    let document: Value = fs::read_to_string(document)?.parse()?;
    let items = document["paths"]
        .as_object()
        .into_iter()
        .flat_map(|paths| paths.values());
    let mut count = 0;
    for item in items {
        let pointer = item["$ref"]
            .as_str()
            .map(|it| it[1..].replace("%7B", "{").replace("%7D", "}"));
        let item = pointer.and_then(|it| document.pointer(&it)).unwrap_or(item);
        count += METHODS
            .iter()
            .filter(|method| item.get(method).is_some())
            .count();
    }
    Ok(count)
}

/// Each is there as JSON, and most as YAML too.
pub(super) fn examples(program: &Path) -> Result<()> {
    let package = tools::large_npm_package("examples", "@readme/oas-examples@8.2.2")?;
    let mut servers = json!({});
    let mut wanted = Vec::new();
    for file in walkdir::WalkDir::new(package.join("@readme/oas-examples")).min_depth(3) {
        let file = file?.into_path();
        if file
            .extension()
            .is_some_and(|it| it == "json" || it == "yaml")
        {
            let twin = file
                .display()
                .to_string()
                .replace("/yaml/", "/json/")
                .replace(".yaml", ".json");
            let name = format!("api{}", wanted.len());
            servers[&name] = entry(&file);
            wanted.push((name, count_operations(twin.as_ref())?, file));
        }
    }
    let mut gateway = Gateway::start(program, &json!({ "mcpServers": servers }));
    for (name, operations, file) in &wanted {
        check_operations(&mut gateway, name, *operations)
            .with_context(|| file.display().to_string())?;
    }
    ensure!(wanted.len() > 100, "only {} were found", wanted.len());
    println!("     {} example documents load", wanted.len());
    declarations_compile(program, &gateway, "")
}

fn github_document() -> Result<PathBuf> {
    let package = tools::large_npm_package("github", "@octokit/openapi@24.0.0")?;
    Ok(package.join("@octokit/openapi/generated/api.github.com.json"))
}

pub(super) fn github(program: &Path) -> Result<()> {
    let document = github_document()?;
    let config = json!({
        "mcpServers": { "github": entry(&document) },
        "tools": { "codeMode": { "timeoutMs": 60_000 } },
    });
    let mut gateway = Gateway::start(program, &config);
    let operations = count_operations(&document)?;
    check_operations(&mut gateway, "github", operations)?;
    println!("     GitHub's document has {operations} operations");
    let cell = "const at = { owner: 'a', repo: 'b' };
        const { value, http } = await MCP.github.issuesListForRepo({ ...at, state: 'open' });
        export const read: [string, string] = [value[0].title, http.headers.link];
        // @ts-expect-error
        await MCP.github.issuesCreate({ ...at, body: {} });";
    declarations_compile(program, &gateway, cell)
}

fn check_operations(gateway: &mut Gateway, name: &str, wanted: usize) -> Result<()> {
    codemode_fixtures::eventually("the document has been read", || {
        !gateway
            .value("return MCP.$api()")
            .to_string()
            .contains("starting")
    });
    let sizes = gateway.value(&format!(
        "const api = MCP.{name} ?? {{}}, sizes = [];
        for (const name of Object.keys(api)) sizes.push((await api.$api(name)).header.length);
        return sizes"
    ));
    let sizes: Vec<u64> = serde_json::from_value(sizes)?;
    ensure!(
        sizes.len() == wanted,
        "it has {} operations of {wanted}: {}",
        sizes.len(),
        gateway.log()
    );
    ensure!(
        sizes.iter().all(|&size| size <= MAX_DECLARATION_CHARS),
        "a declaration is too long"
    );
    Ok(())
}

fn declarations_compile(program: &Path, gateway: &Gateway, cell: &str) -> Result<()> {
    let folder = gateway.folder.path();
    let mut types = Command::new(program);
    types.args([
        "tools",
        "types",
        "--out",
        "types",
        "--config",
        "config.json",
    ]);
    let listed = output(types.env("CODEMODE_STATE_DIR", folder).current_dir(folder))?;
    fs::write(folder.join("cell.ts"), cell)?;
    let files: Vec<_> = listed
        .lines()
        .chain(["cell.ts"])
        .map(|path| folder.join(path))
        .collect();
    tools::tsc(&files).map(drop)
}

/// This needs a release build.
pub(in crate::interop) fn measure_github(program: &Path) -> Result<()> {
    let api = Server::start(|_| json_response(200, &json!({ "name": "b" })));
    let mut all = entry(&github_document()?);
    all["baseUrl"] = api.url.clone().into();
    let mut five = all.clone();
    five["includeTools"] = json!([
        "repos/get",
        "issues/get",
        "pulls/get",
        "gists/get",
        "orgs/get"
    ]);
    let start = |entry: &Value| {
        let started = Instant::now();
        let mut gateway = Gateway::start(program, &json!({ "mcpServers": { "github": entry } }));
        call(&mut gateway);
        (gateway, started.elapsed().as_secs_f64())
    };
    let seconds = median((0..5).map(|_| start(&all).1).collect());
    let (mut large, mut small) = (start(&all).0, start(&five).0);
    let peak = figure(large.process.id(), "status", "VmHWM").context("no peak")? as f64 / 1024.0;
    let (among_all, among_five) = (0..500)
        .map(|_| (call(&mut large), call(&mut small)))
        .unzip();
    let (among_all, among_five) = (median(among_all), median(among_five));
    println!(
        "     ready in {seconds:.2} s, with {peak:.0} MB at most; a call takes {among_all:.2} ms, \
         and among five operations {among_five:.2} ms"
    );
    ensure!(
        seconds < MAX_READY_SECONDS
            && peak < MAX_MEGABYTES
            && among_all < among_five * MAX_CALL_RATIO,
        "that is too much"
    );
    Ok(())
}

/// Gives the milliseconds that it took.
fn call(gateway: &mut Gateway) -> f64 {
    let started = Instant::now();
    gateway.value("return (await MCP.github.reposGet({ owner: 'a', repo: 'b' })).value.name");
    started.elapsed().as_secs_f64() * 1000.0
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
