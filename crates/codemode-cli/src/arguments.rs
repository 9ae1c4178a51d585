//! The command line's grammar and help.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};
use codemode_setup::{CLIENTS, Client};

const EXAMPLES: &str = "\
Examples:
  codemode setup
  codemode run -e 'return (await tools.ls({})).entries.length'
  codemode doctor --config mcp.json
  codemode serve --config mcp.json
  codemode agent --model anthropic/MODEL \"What does this project do?\"
  codemode tools search \"create an issue\" --config mcp.json

Exit codes: 0 on success, 1 if the cell, turn or check failed, 2 for bad usage or config.
CODEMODE_LOG sets what is logged to standard error, such as `debug` or `code_mode=debug`.";

/// Shows a model two tools, exec and wait, in place of hundreds, and runs its programs in a
/// sandbox.
#[derive(Parser)]
#[command(name = "codemode", version, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten, next_help_heading = "Common options")]
    pub common: Common,
}

#[derive(Args)]
pub(crate) struct Common {
    /// A JSON5 or TOML file, which may be another program's list of MCP servers
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder for read, ls and grep [default: the current one, if there is no config]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Append a JSON line to this file for each finished exec, wait and nested call
    #[arg(long, global = true, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Put code, inputs and results in the trace too
    #[arg(long, global = true, requires = "trace")]
    pub trace_content: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Move your MCP clients' servers behind the gateway, or back
    #[command(
        after_help = "Examples:\n  codemode setup --dry-run\n  codemode setup --client codex\n  \
                      codemode setup --undo"
    )]
    Setup(SetupArguments),
    /// Run one cell to its end, and print its output and value
    #[command(
        after_help = "Examples:\n  codemode run cell.ts\n  codemode run -e 'return await \
                      MCP.$search(\"issue\")' --config mcp.json"
    )]
    Run(RunArguments),
    /// Serve code mode over MCP, in front of the config's servers
    #[command(
        after_help = "Examples:\n  codemode serve --config mcp.json\n  codemode serve --config \
                      mcp.json --http 127.0.0.1:8080"
    )]
    Serve {
        /// Serve Streamable HTTP here, in place of the standard streams
        #[arg(long, value_name = "ADDRESS")]
        http: Option<String>,
        /// Serve the Python or TypeScript library that has started this process
        #[arg(long, hide = true, conflicts_with = "http")]
        library: bool,
    },
    /// Have a model answer a prompt with the tools, or chat with it
    #[command(
        after_help = "Examples:\n  codemode agent --model openai/MODEL \"Which files mention \
                      TODO?\"\n  codemode agent --config agent.json --session work"
    )]
    Agent(AgentArguments),
    /// Look at stored conversations
    Sessions {
        #[command(subcommand)]
        command: SessionsCommand,
        /// Print JSON
        #[arg(long, global = true)]
        json: bool,
    },
    /// Look at durable cells, and at their writes that are in doubt
    Cells {
        #[command(subcommand)]
        command: CellsCommand,
        /// Print JSON
        #[arg(long, global = true)]
        json: bool,
    },
    /// Look at the catalog and at what the model sees
    Tools {
        #[command(subcommand)]
        command: ToolsCommand,
        /// Print JSON
        #[arg(long, global = true)]
        json: bool,
    },
    /// Check the config, the sandbox and each server
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Sign in to a server that uses OAuth
    #[command(
        after_help = "The page opens with the program in BROWSER, or else with the system's own."
    )]
    Login {
        /// The server's name in the config
        server: String,
        /// Ask for this scope too
        #[arg(long)]
        scope: Vec<String>,
    },
    /// Draw a file that --trace wrote as a tree, with a time bar for each call
    #[command(
        after_help = "Examples:\n  codemode trace calls.jsonl --caller deploys --status blocked --since 2h\n  codemode trace calls.jsonl --summary"
    )]
    Trace(TraceArguments),
    /// Print the JSON Schema of the config file
    Schema,
    /// Print a shell's completions
    #[command(after_help = "Example:\n  codemode completions bash > \
                            ~/.local/share/bash-completion/completions/codemode")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct SetupArguments {
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Put the servers back
    #[arg(long)]
    pub undo: bool,
    /// Only this client; it may be repeated
    #[arg(
        long,
        value_name = "NAME",
        value_parser = PossibleValuesParser::new(CLIENTS.iter().map(|client| client.name)),
    )]
    pub client: Vec<String>,
    /// Also change files that git tracks
    #[arg(long)]
    pub project: bool,
    /// Have the gateway ask about each write, in place of the client's question about each cell
    #[arg(long)]
    pub ask_for_writes: bool,
}

impl SetupArguments {
    /// Those that were named, or else all.
    pub(crate) fn clients(&self) -> impl Iterator<Item = &'static Client> {
        let is_named = |client: &Client| self.client.iter().any(|name| name == client.name);
        CLIENTS
            .iter()
            .filter(move |client| self.client.is_empty() || is_named(client))
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub(crate) struct RunArguments {
    /// The cell's file, or - for standard input
    #[arg(group = "source")]
    pub file: Option<PathBuf>,
    /// The cell's code
    #[arg(
        short,
        long,
        group = "source",
        value_name = "CODE",
        allow_hyphen_values = true
    )]
    pub eval: Option<String>,
    /// Print the whole result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct AgentArguments {
    /// What to ask [default: standard input, or a chat on a terminal]
    pub prompt: Vec<String>,
    /// Add standard input to the prompt
    #[arg(long)]
    pub stdin: bool,
    /// An agent of agents.list
    #[arg(long, value_name = "ID")]
    pub agent: Option<String>,
    /// The model, in place of the agent's own
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub model: Option<String>,
    /// The one of auth.profiles to use [default: each in turn]
    #[arg(long, value_name = "ID")]
    pub profile: Option<String>,
    /// The conversation to go on with, or to start [default: a new one]
    #[arg(long, value_name = "KEY")]
    pub session: Option<String>,
    /// Print the turn's result as JSON, and do not stream
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct TraceArguments {
    /// The trace
    pub file: PathBuf,
    /// Only the calls of the token with this name
    #[arg(long, value_name = "NAME")]
    pub caller: Vec<String>,
    /// Only calls to tools that match, as in a policy
    #[arg(long, value_name = "GLOB")]
    pub tool: Vec<String>,
    /// Only calls that ended so
    #[arg(long, value_parser = ["completed", "waiting", "failed", "cancelled", "blocked"])]
    pub status: Vec<String>,
    /// Only calls from then on: 90m or 2d ago, a date in UTC, or a time such as 2026-01-31T09:00Z
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Only calls before then
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Go on, with a line for each call as it ends
    #[arg(short, long)]
    pub follow: bool,
    /// Show a row for each tool in place of the calls
    #[arg(long, conflicts_with = "follow")]
    pub summary: bool,
}

#[derive(Args)]
pub(crate) struct ExplainArguments {
    /// The tool's id
    pub id: String,
    /// The call's input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    pub input: String,
    /// For this agent of agents.list
    #[arg(long, value_name = "ID")]
    pub agent: Option<String>,
    /// In a run that has called this tool; it may be repeated
    #[arg(long, value_name = "ID")]
    pub after: Vec<String>,
}

#[derive(Subcommand)]
pub(crate) enum SessionsCommand {
    /// List them, newest first
    List,
    /// Print one, with its cells and their nested calls
    Show {
        /// Its key
        key: String,
    },
    /// Remove one
    Delete {
        /// Its key
        key: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum CellsCommand {
    /// List them, those that expire first at the top
    List,
    /// Print one, with its code and its calls
    Show {
        /// Its runId
        id: String,
    },
    /// End one, so that it makes no further call
    Cancel {
        /// Its runId
        id: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum ToolsCommand {
    /// List every tool by id
    List,
    /// Rank the tools for a query
    Search {
        /// What the tool should do
        #[arg(required = true)]
        query: Vec<String>,
        /// How many to show [default: searchDefaultLimit]
        #[arg(long)]
        limit: Option<usize>,
    },
    /// Show one tool with its schemas
    Describe {
        /// Its id
        id: String,
    },
    /// Say what would happen to a call, and which line of the config decides that
    Explain(ExplainArguments),
    /// Write the .d.ts files with which an editor can check a cell
    Types {
        /// The folder to write to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Show what the model sees, and its size beside that of all tools shown directly
    Surface,
}
