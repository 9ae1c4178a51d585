//! What a guard on the call path says. Where it matters, it says whether the tool ran.

pub const CANCELLED: &str = "The call was cancelled.";
pub const CUT_OFF: &str = "The call was cut off.";
pub const RESULT_TOO_LARGE: &str = "The result is over 16 MiB. Ask for less at once.";
pub const NO_EXTENSION: &str = "No extension takes this request.";
pub const BAD_SEARCH: &str = "search takes a string, then { limit }.";

pub fn result_too_deep(levels: usize) -> String {
    format!("The result is nested over {levels} levels deep.")
}

pub fn blocked(plugin: &str, tool: &str, reason: &str) -> String {
    format!("The plugin {plugin} blocked {tool}: {reason}")
}

/// Each of `reasons` is a sentence from [`rule_applies`].
pub fn nobody_to_ask(tool: &str, reasons: &[String]) -> String {
    let start = format!("{tool} needs approval, and there is nobody to ask.");
    did_not_run(start, reasons)
}

pub fn not_approved(tool: &str, reasons: &[String]) -> String {
    let start = format!("{tool} needs approval, and it was not given.");
    did_not_run(start, reasons)
}

pub fn denied(tool: &str, reason: String) -> String {
    did_not_run(format!("{tool} is denied."), &[reason])
}

fn did_not_run(start: String, reasons: &[String]) -> String {
    let sentences = [&[start], reasons].concat().join(" ");
    format!("{sentences} It did not run; tell the user.")
}

pub const POLICY_CHANGED: &str = "The policy has changed since this cell began.";

/// A person who is asked reads this too.
pub fn rule_applies(
    rule: &str,
    is_for_writes: bool,
    is_by_input: bool,
    read: Option<&str>,
) -> String {
    let what = match (is_by_input, is_for_writes) {
        (true, _) => " to this input",
        (false, true) => " to writes",
        (false, false) => "",
    };
    let since = read.map(|tool| format!(", since {tool} has been called"));
    format!(
        "The rule {rule} applies{what}{}.",
        since.unwrap_or_default()
    )
}

/// The problem is the end of a sentence, such as `: it lacks id` or ` at /id: …`.
pub fn wrong_input(tool: &str, problem: &str, expected: &str) -> String {
    format!("The input of {tool} is wrong{problem}. It takes {expected}")
}

pub fn wrong_output(tool: &str, problem: &str) -> String {
    format!("{tool} ran, but its result breaks its outputSchema{problem}.")
}

pub fn invalid_schema(tool: &str, problem: &str) -> String {
    format!("{tool} was not run: {problem}. Its owner has to mend that.")
}

pub fn panicked(tool: &str) -> String {
    format!("{tool} panicked.")
}

/// The key is the setting that holds the timeout.
pub fn timed_out(tool: &str, key: &str, limit_ms: u128) -> String {
    format!(
        "{tool} gave no answer within {key} ({limit_ms}), and was cancelled. It may have had its \
         effect."
    )
}

pub fn never_finished(tool: &str, factor: u32, key: &str, limit_ms: u128) -> String {
    format!(
        "{tool} reported progress for {factor} times {key} ({limit_ms}), and was cancelled. It \
         may have had its effect."
    )
}

pub fn withheld(tool: &str, plugin: &str, fault: &str) -> String {
    format!("{tool} ran, but its result is withheld: a hook of {plugin} {fault}.")
}

pub fn failed_silently(tool: &str) -> String {
    format!("{tool} failed and gave no reason.")
}

pub fn extension_failed(fault: &str) -> String {
    format!("The extension {fault}.")
}

pub const FUNCTION_GAVE_NO_ANSWER: &str =
    "The program that has this function gave no answer. The call may have had its effect.";
