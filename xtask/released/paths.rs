//! A program that was written against the releases. Add to it when an item moves; never change it.
//!
//! `cargo-semver-checks` sees one crate at a time, and so nothing of an item that a crate
//! re-exports from another. Each such path is named here, and each item that has moved is used in
//! full.

use std::borrow::Cow;
use std::error::Error;
use std::ffi::OsString;
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// Each name must be the very same type in both crates.
macro_rules! same_types {
    ($outer:ident, $inner:ident: $($name:ident)*) => {
        $(const _: fn($outer::$name) -> $inner::$name = |same| same;)*
    };
}

same_types!(codemode, codemode_bridge:
    Answer Builder CallCount CellResult CodeMode Error ErrorCode Executor ExtensionHandler
    Invocation Outcome Output PayloadError PendingCall Rejection Run RunOptions Saved ServerTools
    Sources Status Task Telemetry ToolFormat WaitReason
);
same_types!(codemode, codemode_config: Config ConfigError);
same_types!(codemode, codemode_namespaces:
    CallContext Cancellation FnTool Json Namespace Plugin Progress Refusal RegistrationError
    RunContext Scope ToolCall ToolDefinition ToolError ToolOutput ToolResult Verdict
);
same_types!(codemode_bridge, codemode_vm: ErrorCode Executor Output Rejection Task);
same_types!(codemode_catalog, codemode_namespaces: ToolDefinition);

#[expect(
    unused_imports,
    reason = "these are no plain types, so they are only named"
)]
mod other_paths {
    use codemode::catalog::Catalog;
    use codemode::config::Surface;
    use codemode::{
        BoxFuture, CONFINED, Extension, Record, Tool, Transcript, blocking_tool_fn, printable,
        tool_fn,
    };
    use codemode_bridge::CONFINED as _;
    use codemode_harness::codemode::CodeMode;
}

fn is_shareable<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
fn is_data<T: Serialize + DeserializeOwned + UnwindSafe + RefUnwindSafe>() {}
fn is_choice<T: Copy + Eq>() {}
fn is_key<T: Hash>() {}
fn is_error<T: Error + UnwindSafe + RefUnwindSafe>() {}

#[test]
fn the_limits_of_the_vm() {
    use codemode_vm::{CONFINED, MAX_DEPTH, MAX_VALUE_BYTES, json_depth};

    const { assert!(CONFINED) };
    assert_eq!([MAX_DEPTH, MAX_VALUE_BYTES], [100_usize, 16 << 20]);
    assert_eq!(json_depth("[[]]"), 2_usize);
}

#[test]
fn the_errors_of_the_vm() {
    use codemode_vm::ErrorCode::*;
    use codemode_vm::{ErrorCode, Failure, Rejection};

    let codes = [
        InvalidInput,
        RuntimeUnavailable,
        Timeout,
        OutputLimitExceeded,
        SnapshotLimitExceeded,
        InternalError,
        MemoryLimitExceeded,
        CallLimitExceeded,
        Aborted,
    ];
    assert_eq!(codes.map(|code| code as u8), [0, 1, 2, 3, 4, 5, 6, 7, 8]);
    is_shareable::<ErrorCode>();
    is_data::<ErrorCode>();
    is_choice::<ErrorCode>();
    is_key::<ErrorCode>();

    let Failure {
        code,
        message,
        oversized_value,
        ..
    } = Failure::new(Timeout, "late");
    let oversized_value: Option<Box<RawValue>> = oversized_value;
    assert_eq!((code, message), (Some(Timeout), "late".to_owned()));
    assert!(oversized_value.is_none());
    is_shareable::<Failure>();
    is_error::<Failure>();

    let Rejection { name, message, .. } = "no".into();
    assert_eq!((name, message), (None::<String>, "no".to_owned()));
    is_shareable::<Rejection>();
    is_data::<Rejection>();
}

#[test]
fn the_syntaxes() {
    use codemode_vm::Syntax::{self, Either, JavaScript, TypeScript};

    assert_eq!(
        [JavaScript, TypeScript, Either].map(|syntax| syntax as u8),
        [0, 1, 2]
    );
    is_shareable::<Syntax>();
    is_data::<Syntax>();
    is_choice::<Syntax>();
}

#[test]
fn the_executor() {
    use codemode_vm::{Executor, Task};

    const _: fn(Task) -> Pin<Box<dyn Future<Output = ()> + Send>> = |same| same;
    const _: fn(tokio::runtime::Handle) -> Executor = Executor::tokio;
    is_shareable::<Executor>();

    let (sender, ran) = std::sync::mpsc::channel();
    Executor::from_fn(Executor::block_on).spawn(async move { sender.send(7).unwrap() });
    assert_eq!(ran.try_recv(), Ok(7));
    let sleep: Box<dyn Future<Output = ()> + Send + Unpin> =
        Box::new(Executor::default().sleep_until(Instant::now()));
    Executor::block_on(sleep);
}

#[test]
fn the_formats() {
    use codemode_bridge::PayloadError::{self, Missing, Repeated, Unexpected};
    use codemode_bridge::ToolFormat::{self, Anthropic, OpenAiChat, OpenAiResponses};

    assert_eq!(
        [OpenAiChat, OpenAiResponses, Anthropic].map(|format| format as u8),
        [0, 1, 2]
    );
    let definition = codemode::ToolDefinition::new("a", "");
    let tool: serde_json::Value = Anthropic.tool("b", &definition);
    assert_eq!(tool["name"], "b");
    is_shareable::<ToolFormat>();
    is_choice::<ToolFormat>();

    for error in [Repeated("exec".to_owned()), Unexpected("exec".to_owned())] {
        assert_ne!(error, Missing("exec"));
    }
    is_shareable::<PayloadError>();
    is_error::<PayloadError>();
}

#[test]
fn the_helpers_of_the_config() {
    use codemode_config::{Secrets, inherited_environment, state_dir};

    const _: fn() -> std::io::Result<PathBuf> = state_dir;
    let variables: Vec<(&'static str, OsString)> = inherited_environment().collect();
    assert!(variables.iter().any(|(name, _)| *name == "PATH"));

    let secrets = Secrets::default();
    secrets.add("hunter22");
    assert_eq!(secrets.redact("hunter22"), Cow::Borrowed("[redacted]"));
    is_shareable::<Secrets>();
}
