//! Why a call to a REST API failed.

pub const TOO_LARGE: &str = "its answer is over 16 MiB; ask for less at a time";
pub const STOPPED: &str = "its entry has changed since this cell began, so use a new cell";
pub const MAY_HAVE_ACTED: &str = "The call may have had its effect.";
pub const WRONG_CREDENTIAL: &str = "It refuses the credential in the config. Tell the user.";

pub fn not_sent(operation: &str, cause: &str) -> String {
    format!("{operation} was not sent: {cause}.")
}

pub fn failed(api: &str, cause: &str, may_have_acted: bool) -> String {
    let effect = if may_have_acted { MAY_HAVE_ACTED } else { "" };
    let message = format!("The call to {api} failed: {cause}. {effect}");
    message.trim_end().into()
}

pub fn redirected(status: u16, target: &str) -> String {
    format!(
        "HTTP {status}: it redirects to {target}. Only a read is sent on, within the API's origin \
         and five times at most. The whole address is in .http.headers.location."
    )
}

pub fn try_later(seconds: u64) -> String {
    format!("It asks to be called again in {seconds} s.")
}

/// A write is not sent again with the token that its refusal has renewed.
pub fn needs_login(api: &str, is_write: bool) -> String {
    let first = if is_write {
        "Try once more. Then ask"
    } else {
        "Ask"
    };
    format!("{first} the user to put a credential in the config, or to run `codemode login {api}`.")
}
