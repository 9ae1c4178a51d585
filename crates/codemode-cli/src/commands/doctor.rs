//! `codemode doctor`.

use codemode::{CodeMode, Config, Isolation, Outcome, RunOptions, SourceState};
use codemode_setup::Machine;
use serde::Serialize;
use serde_json::json;

use crate::exit::Exit;
use crate::host::Host;
use crate::store;
use crate::terminal::{self, BAD, DIM, GOOD, WARNING, plain, redacted, styled};

#[derive(Serialize)]
struct Check {
    subject: String,
    status: Verdict,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    log: String,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

impl Check {
    fn new(subject: &str, status: Verdict, message: &str) -> Self {
        Self {
            subject: redacted(subject),
            status,
            message: redacted(message),
            log: String::new(),
        }
    }
}

pub(super) async fn check(host: &Host, as_json: bool) -> Result<(), Exit> {
    let checks = run_checks(host).await?;
    let printed = if as_json {
        terminal::json(&checks)
    } else {
        print(&checks)
    };
    let has_passed = checks.iter().all(|check| check.status != Verdict::Failed);
    Exit::fail_unless(has_passed, printed)
}

async fn run_checks(host: &Host) -> Result<Vec<Check>, Exit> {
    let config = host.codemode.config();
    let file = match config.file() {
        Some(file) => file.display().to_string(),
        None => "none given; using the defaults".into(),
    };
    let mut checks = vec![match config.overlooked_server() {
        Some(problem) => Check::new("config", Verdict::Failed, &format!("{file}: {problem}")),
        None => Check::new("config", Verdict::Ok, &file),
    }];
    if config.file().is_none() {
        checks.extend(configs_of_setup());
    }
    if let Err(error) = config.gateway() {
        let message = format!("{error}; `serve --http` needs that mended");
        checks.push(Check::new("config", Verdict::Warning, &message));
    }
    checks.push(sandbox(host).await?);
    if let Some(folder) = &host.workspace {
        checks.push(Check::new(
            "workspace",
            Verdict::Ok,
            &folder.display().to_string(),
        ));
    }
    if store::is_needed(config) {
        checks.push(match store::of(config)?.list().await {
            Ok(cells) => Check::new("store", Verdict::Ok, &format!("cells: {}", cells.len())),
            Err(error) => Check::new("store", Verdict::Failed, &error.to_string()),
        });
    }
    host.wait_for_sources().await;
    for (name, state) in host.codemode.sources() {
        let subject = format!("server {name}");
        checks.push(source(&subject, &state));
        if let SourceState::Up(up) = state {
            let warnings = up.warnings.iter();
            checks.extend(warnings.map(|it| Check::new(&subject, Verdict::Warning, it)));
        }
    }
    checks.extend(search(host).await);
    for warning in host.warnings() {
        checks.push(Check::new("config", Verdict::Warning, &warning));
    }
    checks.extend(policy(&host.codemode));
    Ok(checks)
}

/// Whoever has run `setup` expects their servers to be checked.
fn configs_of_setup() -> impl Iterator<Item = Check> {
    let machine = Machine::current().into_iter();
    machine
        .flat_map(|machine| machine.written_configs())
        .map(|file| {
            let advice = format!("not checked; give --config {}", file.display());
            Check::new("setup's servers", Verdict::Warning, &advice)
        })
}

/// Search works without its model, so the lack of that is no failure.
async fn search(host: &Host) -> Option<Check> {
    let model = host.codemode.config().search_model()?;
    let (verdict, message) = match host.prepare_meaning().await? {
        Ok(()) => (
            Verdict::Ok,
            format!("by words and by meaning, with {model}"),
        ),
        Err(error) => (Verdict::Warning, format!("by words alone: {error}")),
    };
    Some(Check::new("search", verdict, &message))
}

/// A glob for a tool that is absent may be meant for another day. One that misspells a tool which
/// is there leaves it unguarded.
fn policy(codemode: &CodeMode) -> Vec<Check> {
    let mut checks: Vec<Check> = Vec::new();
    let agents = codemode.config().agent_ids().map(Some);
    for agent in [None].into_iter().chain(agents) {
        let mistakes = codemode.policy_mistakes(agent);
        for warning in codemode.policy_warnings(agent) {
            let verdict = if mistakes.contains(&warning) {
                Verdict::Failed
            } else {
                Verdict::Warning
            };
            let check = Check::new("config", verdict, &warning);
            // Each agent has the global rules too.
            if !checks.iter().any(|known| known.message == check.message) {
                checks.push(check);
            }
        }
    }
    checks
}

/// Runs a cell in a code mode of its own, since the config may have turned that off or allowed no
/// tools.
async fn run_trial_cell(host: &Host) -> Result<(Outcome, Isolation), Exit> {
    let settings = &host.codemode.config().tools(None).code_mode;
    let runtime = if settings.prefers_web_assembly() {
        "quickjs-wasi"
    } else {
        "quickjs"
    };
    let config = Config::from_value(json!({
        "tools": { "codeMode": { "enabled": true, "runtime": runtime } },
    }))?;
    let codemode = CodeMode::builder()
        .config(config)
        .executor(host.codemode.executor().clone())
        .build()?;
    let run = codemode.run(RunOptions::new())?;
    let result = run.exec("const works: boolean = true; return works").await;
    Ok((result.outcome, run.isolation()))
}

async fn sandbox(host: &Host) -> Result<Check, Exit> {
    let (outcome, isolation) = run_trial_cell(host).await?;
    let (place, needs) = match isolation {
        Isolation::Process => (
            "its own process, under the system call filter",
            "It needs Linux 5.9 or later with /proc and seccomp, or a build with the feature `wasm`.",
        ),
        _ => (
            "its own WebAssembly instance",
            "It needs leave to run compiled code, and no limit on address space (`ulimit -v`).",
        ),
    };
    if let Outcome::Failed { error, .. } = outcome {
        let cause = error
            .split(" Run `codemode doctor`")
            .next()
            .unwrap_or_default();
        return Ok(Check::new(
            "sandbox",
            Verdict::Failed,
            &format!("{cause} {needs}"),
        ));
    }
    Ok(Check::new(
        "sandbox",
        Verdict::Ok,
        &format!("a cell ran in {place}"),
    ))
}

fn source(subject: &str, state: &SourceState) -> Check {
    match state {
        SourceState::Up(up) => {
            let mut message = format!("{} tools", up.tools.len());
            if !up.summary.is_empty() {
                message += &format!(", {}", up.summary);
            }
            Check::new(subject, Verdict::Ok, &message)
        }
        SourceState::Down(down) => {
            let problem = down.message.replace(
                "`codemode doctor` shows what it logged",
                "run its command by hand, or see its log below",
            );
            Check {
                log: redacted(&down.log),
                ..Check::new(subject, Verdict::Failed, &problem)
            }
        }
        _ => Check::new(
            subject,
            Verdict::Failed,
            "it has not answered in 30 s; run its command by hand to see what it waits for",
        ),
    }
}

fn print(checks: &[Check]) -> Result<(), Exit> {
    for check in checks {
        let mark = match check.status {
            Verdict::Ok => styled(GOOD, "ok  "),
            Verdict::Warning => styled(WARNING, "warn"),
            Verdict::Failed => styled(BAD, "FAIL"),
        };
        terminal::line(mark + plain(format_args!(" {}: {}", check.subject, check.message)))?;
        for line in check.log.lines() {
            terminal::line(styled(DIM, format_args!("     | {line}")))?;
        }
    }
    Ok(())
}
