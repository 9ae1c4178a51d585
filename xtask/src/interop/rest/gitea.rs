//! A real Gitea, through the document that it serves.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use codemode_fixtures::stdio::Gateway;
use serde_json::json;

use crate::interop::{Listening, NOBODY, free_port, is_root};
use crate::shell::output;
use crate::tools;

const PASSWORD: &str = "a-made-up-password";

const CELL: &str = r#"
const api = MCP.gitea, at = { owner: "tester", repo: "work" };
(await api.createCurrentUserRepo({ body: { name: at.repo } })).value;
for (let n = 1; n <= 120; n++) {
  (await api.issueCreateIssue({ ...at, body: { title: `Task ${n}`, closed: n % 3 === 0 } })).value;
}
const issues = [];
let pages = 0;
for (let page = 1; page; pages++) {
  const { value, http } = await api.issueListIssues({ ...at, state: "all", limit: 50, page });
  issues.push(...value);
  const next = http.headers.link?.match(/<([^>]+)>; rel="next"/);
  page = next && new URL(next[1]).searchParams.get("page");
}
const attachment = { data: Buffer.from([0, 255, 7]).toString("base64"), filename: "a.zip" };
const attached = await api.issueCreateIssueAttachment({ ...at, index: 1, body: { attachment } });
const file = { ...at, filepath: "notes/a b.txt" };
(await api.repoCreateFile({ ...file, body: { content: btoa("hello") } })).value;
return {
  pages,
  closed: issues.filter((issue) => issue.state === "closed").length,
  sum: issues.reduce((sum, issue) => sum + Number(issue.title.slice(5)), 0),
  attached: attached.value.size,
  file: (await api.repoGetRawFile(file)).value,
  missing: (await api.issueGetIssue({ ...at, index: 121 })).http.status,
};"#;

pub(super) fn check(program: &Path) -> Result<()> {
    let programs = tools::conda(&["gitea=1.25.5"])?;
    let folder = tempfile::tempdir()?;
    let port = free_port()?;
    let settings = format!(
        "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n\
         [security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n"
    );
    let settings_file = folder.path().join("app.ini");
    fs::write(&settings_file, settings)?;
    if is_root() {
        for path in [folder.path(), &settings_file] {
            chown(path, Some(NOBODY), Some(NOBODY))?;
        }
    }
    let gitea = |arguments: &[&str]| {
        let mut command = Command::new(programs.join("gitea"));
        command
            .arg("--config")
            .arg(&settings_file)
            .args(arguments)
            .current_dir(&folder);
        command
            .env("HOME", folder.path())
            .env("GITEA_WORK_DIR", folder.path());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    output(&mut gitea(&["migrate"]))?;
    let user = [
        "--username=tester",
        "--email=tester@example.com",
        "--password",
        PASSWORD,
    ];
    output(gitea(&["admin", "user", "create", "--must-change-password=false"]).args(user))?;
    let _server = Listening::start(&mut gitea(&["web"]), port)?;

    let entry = json!({
        "openapi": format!("http://127.0.0.1:{port}/swagger.v1.json"),
        "basicAuth": { "username": "tester", "password": PASSWORD },
        "writes": "allow",
    });
    let mut gateway = Gateway::start(program, &json!({ "mcpServers": { "gitea": entry } }));
    let totals = gateway.value(CELL);
    let wanted = json!({ "pages": 3, "closed": 40, "sum": 7260, "attached": 3, "file": "hello", "missing": 404 });
    ensure!(totals == wanted, "{totals}");
    Ok(())
}
