//! The arguments of `exec` and `wait`.

use codemode_advice::{arguments as advice, clip};
use codemode_config::{CodeModeSettings, Language};
use codemode_namespaces::Json;
use codemode_vm::{ErrorCode, Failure, Program, Syntax};
use serde_json::{Map, Value};

use crate::invocation::or_empty;
use crate::{guest, settings};

/// Models that must fill every key write `null` or blank text for those they do not mean.
pub(super) struct Arguments(Map<String, Value>);

impl Arguments {
    pub(super) fn of(json: &Json) -> Result<Self, Failure> {
        or_empty(json.clone())
            .parse()
            .map(Self)
            .map_err(|_| invalid(advice::NO_OBJECT))
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<&str>, Failure> {
        match self.0.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if text.trim().is_empty() => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(invalid(advice::no_string(key))),
        }
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool, Failure> {
        match self.0.get(key) {
            None | Some(Value::Null) => Ok(false),
            Some(value) => value.as_bool().ok_or_else(|| invalid(advice::no_flag(key))),
        }
    }

    pub(super) fn program(&self, settings: &CodeModeSettings) -> Result<Program, Failure> {
        let mut program = program(self.code()?.into(), settings);
        program.syntax = self.syntax(&settings::languages(settings))?;
        program.suspend_on_calls = self.flag("restartSafe")?;
        Ok(program)
    }

    /// The same arguments, with the code under `code` and no `command`.
    pub(super) fn with_code_alone(mut self, code: String) -> Json {
        self.0.shift_remove("command");
        self.0.insert("code".into(), code.into());
        Value::from(self.0).into()
    }

    fn code(&self) -> Result<&str, Failure> {
        match (self.text("code")?, self.text("command")?) {
            (Some(code), Some(command)) if code != command => Err(invalid(advice::TWO_CODES)),
            (Some(code), _) | (None, Some(code)) => Ok(code),
            (None, None) => Err(invalid(advice::NO_CODE)),
        }
    }

    fn syntax(&self, enabled: &[Language]) -> Result<Syntax, Failure> {
        let has_javascript = enabled.contains(&Language::JavaScript);
        let has_typescript = enabled.contains(&Language::TypeScript);
        match self.text("language")? {
            None if has_javascript && has_typescript => Ok(Syntax::Either),
            None | Some("javascript") if has_javascript => Ok(Syntax::JavaScript),
            None | Some("typescript") if has_typescript => Ok(Syntax::TypeScript),
            asked => {
                let asked = clip(asked.unwrap_or("typescript"), 40);
                let names: Vec<_> = enabled.iter().map(|language| language.name()).collect();
                Err(invalid(advice::language_is_off(&asked, &names)))
            }
        }
    }
}

/// What every cell's program has.
pub(super) fn program(code: String, settings: &CodeModeSettings) -> Program {
    let mut program = Program::new(code);
    program.limits = settings::limits(settings);
    program.unqueued_method = Some(guest::EXTENSION_METHOD);
    program
}

pub(super) fn invalid(message: impl Into<String>) -> Failure {
    Failure::new(ErrorCode::InvalidInput, message)
}
