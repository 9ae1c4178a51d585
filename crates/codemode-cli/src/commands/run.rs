//! `codemode run`.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, anyhow};
use codemode::config::Surface;
use codemode::{Answer, CellResult, Invocation, Outcome, Output, Run};
use serde_json::json;

use crate::arguments::RunArguments;
use crate::exit::Exit;
use crate::host::Host;
use crate::terminal::{self, BAD, DIM, Text, plain, styled};

/// Far enough past the limit for a cell's code that a cell which is cut here is refused.
const MAX_READ_BYTES: u64 = 2 << 20;
/// How much of a long line an error shows. The error's column is in the middle.
const EXCERPT_CHARS: usize = 120;

/// A cell's code, with the name that errors call it by.
pub(super) struct Code {
    name: String,
    text: String,
}

impl Code {
    pub(super) fn read(arguments: &RunArguments) -> Result<Self, Exit> {
        let Some(path) = &arguments.file else {
            return Ok(Self {
                name: "cell".into(),
                text: arguments.eval.clone().unwrap_or_default(),
            });
        };
        let code = Self::read_file(path).with_context(|| {
            format!(
                "cannot read {} (to run code from the command line, use -e)",
                path.display()
            )
        })?;
        Ok(code)
    }

    fn read_file(path: &Path) -> io::Result<Self> {
        if path.as_os_str() == "-" {
            return Ok(Self {
                name: "cell".into(),
                text: read_limited(io::stdin())?,
            });
        }
        Ok(Self {
            name: path.display().to_string(),
            text: read_limited(std::fs::File::open(path)?)?,
        })
    }

    /// The line that an error names first, with a mark under its column.
    fn excerpt(&self, error: &str) -> Option<Text> {
        let frame = error
            .lines()
            .find_map(|line| line.strip_prefix("    at "))?;
        let (_, position) = frame.trim_end_matches(')').rsplit_once("cell:")?;
        let (line, column) = position.split_once(':')?;
        let index = line.parse::<usize>().ok()?.checked_sub(1)?;
        let column: usize = column.parse().ok()?;

        let mut lines = self.text.trim_start_matches('\u{FEFF}').lines();
        let text = lines.nth(index)?.replace('\t', " ");
        let skipped = column.saturating_sub(EXCERPT_CHARS / 2);
        let shown: String = text.chars().skip(skipped).take(EXCERPT_CHARS).collect();

        let gap = " ".repeat(line.len());
        let indent = " ".repeat(column.saturating_sub(skipped + 1));
        let place = styled(
            DIM,
            format_args!("{gap}--> {}:{line}:{column}\n", self.name),
        );
        let code = styled(DIM, format_args!("{line} |")) + plain(format_args!(" {shown}\n"));
        let mark = styled(DIM, format_args!("{gap} | {indent}")) + styled(BAD, "^");
        Some(place + code + mark)
    }
}

fn read_limited(reader: impl Read) -> io::Result<String> {
    io::read_to_string(reader.take(MAX_READ_BYTES))
}

pub(super) async fn run(host: &Host, code: &Code, as_json: bool) -> Result<(), Exit> {
    if host.codemode.config().tools(None).surface != Surface::CodeMode {
        return Err(anyhow!("code mode is off in this config; set tools.codeMode to true").into());
    }
    host.wait_and_warn(None).await;
    let run = host.run()?;
    let first = exec(&run, code).await?;
    let Ended { result, printed } = wait_for_end(&run, first, as_json).await?;
    let concluded = if as_json {
        terminal::json(&result)
    } else {
        print_outcome(&result, code)
    };
    Exit::fail_unless(result.value().is_some(), printed.and(concluded))
}

async fn exec(run: &Run, code: &Code) -> Result<CellResult, Exit> {
    let is_typescript = code.name.ends_with(".ts") || code.name.ends_with(".mts");
    if !is_typescript {
        return Ok(run.exec(&code.text).await);
    }
    let input = json!({ "code": code.text, "language": "typescript" });
    match run.call(Invocation::new("exec", input)).await {
        Answer::Cell(result) => Ok(*result),
        other => Err(anyhow!(other.into_output().to_text()).into()),
    }
}

struct Ended {
    /// With the cell's latest hint, and with all of its output that has not been printed.
    result: CellResult,
    /// How the printing of the last output went. An error there must not hide a failed cell.
    printed: Result<(), Exit>,
}

/// Prints the output as it comes or, for JSON, gathers it.
async fn wait_for_end(run: &Run, mut result: CellResult, as_json: bool) -> Result<Ended, Exit> {
    let mut gathered = Vec::new();
    let mut hint = None;
    loop {
        hint = hint_for_people(&result).or(hint);
        if as_json {
            gathered.append(&mut result.output);
        }
        let printed = print_output(&result.output);
        let Outcome::Waiting {
            run_id,
            pending_tool_calls,
            ..
        } = &result.outcome
        else {
            result.output = gathered;
            result.hint = hint;
            return Ok(Ended { result, printed });
        };
        printed?;
        if let Some(call) = pending_tool_calls.first() {
            let name = call.tool.as_deref().unwrap_or(call.method);
            terminal::status(&format!("waiting for {name}…"));
        }
        result = run.wait(run_id).await;
    }
}

/// A journal ends with this process, so its id is of no use.
fn hint_for_people(result: &CellResult) -> Option<String> {
    let hint = result.hint.as_ref()?;
    let Outcome::Failed {
        resume: Some(id), ..
    } = &result.outcome
    else {
        return Some(hint.clone());
    };
    let lines: Vec<_> = hint.lines().filter(|line| !line.contains(id)).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn print_output(output: &[Output]) -> Result<(), Exit> {
    for item in output {
        match item {
            Output::Text { text } => terminal::line(plain(text))?,
            Output::Json { value } => terminal::json(value)?,
            other => terminal::json(other)?,
        }
    }
    Ok(())
}

fn print_outcome(result: &CellResult, code: &Code) -> Result<(), Exit> {
    if let Outcome::Failed {
        error,
        code: error_code,
        ..
    } = &result.outcome
    {
        let prefix = match error_code {
            Some(error_code) => format!("[{}] ", json!(error_code).as_str().unwrap_or_default()),
            None => String::new(),
        };
        terminal::error(&format!("{prefix}{error}"));
        if let Some(excerpt) = code.excerpt(error) {
            terminal::stderr_line(excerpt);
        }
    }
    if let Some(hint) = &result.hint {
        terminal::stderr_line(styled(DIM, "hint: ") + plain(hint));
    }
    if let Some(value) = result.value() {
        terminal::json(value)?;
    }
    Ok(())
}
