//! The descriptions of the tools that a model is shown. They hold no text from an untrusted source.

const SOURCES: &str = "\
Call a server's tool as `(await MCP.<server>.<tool>({ ...input })).value`: its structured content, \
else its text parsed as JSON, else its text. Only `.value` throws on a tool's error, so read it \
after a write too. Pictures are in `.content`. Where you must guess a result's fields, also return \
a sample of it.
`await MCP.$search(query)` gives [{ path, description, signature }], with the result's type if \
that is known. `(await MCP.<server>.$api(tool?)).header` and API.read(\"mcp/<server>.d.ts\") give \
full types. Also: MCP.<server>.resources.list(), .resources.templates(), .resources.read({ uri }), \
.prompts.list(), .prompts.get({ name, arguments }).";

const REST_APIS: &str = "
Some servers are REST APIs: the input has the parameters by name and `body`, and the result \
also has `.http`, { status, headers }, for paging by headers.link. Integers past 2^53 are BigInts.";

pub const TOOLS: &str = "\
Tools: `await tools.search(query)` gives [{ id, name, description, input, output }], as ALL_TOOLS \
                         does for all, and `await tools.describe(id)` adds schemas. `await \
                         tools.<name>(input)` or `tools.callValue(id, input)` gives a tool's \
                         data, or throws; `tools.call(id, input)` gives { tool, result: { \
                         content, details } }.";

/// `libraries` are the globals beside standard JavaScript.
pub fn exec(languages: &str, libraries: &[&str], has_scripts: bool) -> String {
    let libraries = libraries.join(", ");
    let scripts = if has_scripts {
        "; `await scripts.save(name, fn)` keeps a function as scripts.<name>(input)"
    } else {
        ""
    };
    format!(
        "Run {languages} in a sandbox that can call tools. The code is the body of an async \
         function: `await` calls and `return` the answer. Only the value and the output come back, \
         so chain, filter and join in one cell, and run independent calls with Promise.all. There \
         is no import, require, fetch, file system or process, and no variable outlives its cell. \
         There is {libraries}.
Output: text(v), json(v), console.log(), image(imageBlock).
For later cells, `await results.save(v)` gives {{ id, shape }} for `await \
         results.load(id)`{scripts}.
If the status is \"waiting\", call wait with the runId; do not run the code again. `await \
         yield_control()` suspends on purpose. If a failure has `resume`, pass that with the whole \
         corrected code, and no call that succeeded is made again."
    )
}

pub fn sources(lines: &str, has_rest_apis: bool) -> String {
    let rest_apis = if has_rest_apis { REST_APIS } else { "" };
    format!(
        "{SOURCES}{rest_apis}\nMCP servers, with tool{{input keys}} where there is room:\n{lines}"
    )
}

/// In place of the tools of a source, or of the last of them.
pub fn count_of_tools(count: usize) -> String {
    format!("{count} tools")
}

/// Follows the name of a source whose tools all wrap their result.
pub fn wrapped_in(key: &str) -> String {
    format!(" (results in .value.{key})")
}

pub fn more_sources(count: usize) -> String {
    format!("and {count} more in Object.keys(MCP)")
}

pub fn scripts(lines: &str) -> String {
    format!("The user's scripts, to be awaited:\n{lines}")
}

pub fn more_scripts(count: usize) -> String {
    format!("and {count} more in Object.keys(scripts)")
}

pub fn unavailable_sources(names: &str) -> String {
    format!("Unavailable now: {names}. `await MCP.$api()` says why.")
}

pub fn namespace(global: &str, description: &str, prompt: &str) -> String {
    format!("The global {global}: {description} {prompt}")
        .trim_end()
        .into()
}

pub fn trusted_tools(index: &str) -> String {
    format!(
        "{TOOLS}\nBelow: \"id\" input -> output. Where the output is ?, first return that value \
         raw; do not guess its field names.\n{index}"
    )
}

pub fn left_out_of_index(count: usize) -> String {
    format!("{count} more tools are left out; find them with tools.search.")
}

/// What a client tells its model of us, even while it hides our tools.
pub fn code_mode_instructions(sources: Option<&str>) -> String {
    let how = "It runs a short JavaScript program, which can search the tools, call several, and \
               return only what matters. Use `wait` when a result says \"waiting\".";
    match sources {
        Some(names) => format!(
            "The tools of these MCP servers are available, and only through this server's `exec` \
             tool: {names}. Use `exec` whenever a task needs one of them. {how}"
        ),
        None => format!("Use `exec` for this server's tools. {how}"),
    }
}

pub fn tool_search_instructions(sources: &str) -> String {
    format!(
        "The tools of these MCP servers are available through this server: {sources}. Find one \
         with `tool_search`, and call it with `tool_call`."
    )
}

pub fn direct_instructions(sources: &str) -> String {
    format!("This server has the tools of these MCP servers: {sources}.")
}

pub fn instructions_of(source: &str, text: &str) -> String {
    format!("The server {source} says: {text}")
}

pub fn types_left_out(source: &str) -> String {
    format!("// These are left out. MCP.{source}.$api(\"<name of the type>\") gives each.\n")
}

pub fn input_left_out(source: &str, tool: &str) -> String {
    format!(
        "// The input is cut. MCP.{source}.$api(\"{tool}\", {{ schema: true }}) gives all of it.\n"
    )
}

pub fn resource_template(uri: &str, about: &str) -> String {
    format!("Resource, for .resources.read({{ uri }}): {uri} {about}")
}

pub fn list_of_sources(count: usize) -> String {
    format!("{count} servers. MCP.<name>.$api(tool?) gives the declarations of one.")
}

pub const CODE: &str = "The function body.";
pub const COMMAND: &str = "An alias of code; not a shell command.";
pub const RESUME: &str = "From a failed result.";
pub const RESTART_SAFE: &str = "Allow only tools that are marked replay-safe, and no MCP tool.";

pub const WAIT: &str =
    "Continue a cell whose status is \"waiting\". It may answer \"waiting\" again.";
pub const TERMINATE: &str = "End the cell instead.";

pub const TOOL_SEARCH: &str = "Find tools by what they do. Gives their ids, best first.";
pub const TOOL_DESCRIBE: &str = "Get a tool's full input and output schemas.";
pub const TOOL_CALL: &str = "Call a tool that tool_search found.";
pub const TOOL_ID: &str = "An id from tool_search.";
pub const TOOL_INPUT: &str = "The tool's input.";
