//! The `hint` of a result.

pub const NO_VALUE: &str = "The cell gave no value and no output. End it with `return <value>`.";
pub const SEARCH_SOURCES: &str =
    "tools.search leaves MCP tools out, and some match. Use MCP.$search(query).";

pub const BLOCKS_LEFT_OUT: &str = "A result has pictures, sound, links or files that `.value` \
                                   leaves out. They are in its `.content`; show a picture with \
                                   image(block).";

pub const PICTURE_RETURNED: &str = "A picture in the value is only base64 text. To see one, pass \
                                    its block to image(block), and do not return it.";
pub const WORK_DROPPED: &str = "The cell ended while code was still waiting for a timer, and the \
                                rest of that code did not run. Await it: `await main()`, or \
                                for…of in place of forEach.";

pub fn undeclared_keys(tool: &str, keys: &str, expected: &str) -> String {
    format!("{tool} does not declare {keys}, and may have ignored that. It takes {expected}")
}

pub fn unread_error(tool: &str, text: &str) -> String {
    format!("{tool} gave isError, which throws only through `.value`: {text}")
}

pub fn last_shape(tool: &str, shape: &str) -> String {
    format!("The last result, from {tool}, has this `.value`: {shape}")
}
