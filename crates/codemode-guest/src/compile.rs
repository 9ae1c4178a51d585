//! From what a model wrote to a function that the engine can call, and from its positions back.

use std::borrow::Cow;

use codemode_advice::{guest as advice, scripts};
use codemode_protocol::frames::{Syntax, ToHost};
use codemode_protocol::{ErrorCode, Failure};
use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Ctx, Exception, Function};

use crate::exports::{Export, Module};
use crate::port;
use crate::position::{FILE_NAME, Position};
use crate::report::{self, StackFrame};
use crate::syntax::{self, Form, Refusal, WholeFunction};

const OPENING: &str = "(async function(){";
const RETURN: &str = "return (";

/// Whose code it is.
#[derive(Clone, Copy)]
enum Unit<'a> {
    Cell,
    /// One of the user's files, by its name in stack traces.
    Script(&'a str),
}

pub(crate) struct Compiled<'js> {
    pub main: Function<'js>,
    pub origins: Origins,
}

/// Leads from a position that the engine reports to one in the code as it was submitted.
pub(crate) struct Origins {
    #[cfg(feature = "typescript")]
    transpiled: Option<codemode_ts::Transpiled>,
    /// What was put in front of code that is one function.
    prefix: &'static str,
    lines: u32,
}

impl Origins {
    pub(crate) fn of(&self, position: Position) -> Position {
        let position = self
            .in_typescript(position.without(OPENING))
            .without(self.prefix);
        Position {
            line: position.line.min(self.lines),
            ..position
        }
    }

    fn in_typescript(&self, position: Position) -> Position {
        #[cfg(feature = "typescript")]
        if let Some(transpiled) = &self.transpiled
            && let Some((line, column)) = transpiled.origin(position.line, position.column)
        {
            return Position { line, column };
        }
        position
    }
}

/// Why code does not compile.
struct Rejected {
    message: String,
    position: Option<Position>,
    /// No other reading of the code could mend it.
    is_final: bool,
}

impl Rejected {
    fn by_parser(refusal: Refusal, code: &str) -> Self {
        let at = |offset| Some(Position::at(code, offset));
        match refusal {
            Refusal::Syntax { message, offset } => Self {
                message: format!("SyntaxError: {message}"),
                position: at(offset),
                is_final: false,
            },
            Refusal::ModuleAccess { offset } => Self {
                message: advice::NO_MODULES.into(),
                position: at(offset),
                is_final: true,
            },
        }
    }

    fn by_engine(ctx: &Ctx<'_>, origins: &Origins) -> Self {
        let (message, frames) = report::describe(ctx.catch());
        let position = frames.first().map(|frame| origins.of(frame.position));
        if message.starts_with("RangeError") || message.contains("stack overflow") {
            return Self {
                message: advice::NESTED_TOO_DEEPLY.into(),
                position,
                is_final: true,
            };
        }
        Self {
            message,
            position,
            is_final: false,
        }
    }

    fn into_failure(self, code: &str) -> Failure {
        if !self.is_final
            && let Some(command) = report::shell_command(code)
        {
            return report::not_a_shell(command);
        }
        let frame = self.position.map(|position| StackFrame {
            function: String::new(),
            position,
        });
        Failure::new(
            ErrorCode::InvalidInput,
            report::with_frames(&self.message, frame.as_slice()),
        )
    }
}

pub(crate) fn compile<'js>(
    ctx: &Ctx<'js>,
    code: &str,
    syntax: Syntax,
) -> Result<Compiled<'js>, Failure> {
    let code = unfence(code);
    let first = match compile_as(ctx, Unit::Cell, &code, syntax == Syntax::TypeScript) {
        Ok(compiled) => return Ok(compiled),
        Err(rejected) => rejected,
    };
    if syntax != Syntax::Either || first.is_final || !cfg!(feature = "typescript") {
        return Err(first.into_failure(&code));
    }
    compile_as(ctx, Unit::Cell, &code, true).map_err(|second| {
        // The reading that got further is the one that was meant.
        let meant = if second.position >= first.position {
            second
        } else {
            first
        };
        meant.into_failure(&code)
    })
}

/// An async function that runs a script's file, and gives its default export.
pub(crate) fn script<'js>(
    ctx: Ctx<'js>,
    name: String,
    code: String,
    is_typescript: bool,
) -> rquickjs::Result<Function<'js>> {
    let compiled = compile_as(&ctx, Unit::Script(&name), &code, is_typescript);
    compiled.map(|compiled| compiled.main).map_err(|rejected| {
        let line = rejected.position.map(|position| position.line);
        let message = scripts::does_not_compile(&name, line, &rejected.message);
        Exception::throw_message(&ctx, &message)
    })
}

fn compile_as<'js>(
    ctx: &Ctx<'js>,
    unit: Unit<'_>,
    code: &str,
    is_typescript: bool,
) -> Result<Compiled<'js>, Rejected> {
    let (body, prefix) = function_body(unit, code, is_typescript)?;
    let body: &str = &body;
    #[cfg(not(feature = "typescript"))]
    if is_typescript {
        return Err(Rejected {
            message: advice::NO_TYPESCRIPT.into(),
            position: None,
            is_final: true,
        });
    }
    let origins = Origins {
        #[cfg(feature = "typescript")]
        transpiled: is_typescript.then(|| transpile(unit, body)).transpose()?,
        prefix,
        lines: 1 + code
            .trim_end()
            .bytes()
            .filter(|&byte| byte == b'\n')
            .count() as u32,
    };
    #[cfg(feature = "typescript")]
    let body = origins
        .transpiled
        .as_ref()
        .map_or(body, |transpiled| transpiled.code());

    let main = match unit {
        Unit::Script(name) => async_function(ctx, name, body, &origins)?,
        // Code that closes the function early may have run, and made calls.
        Unit::Cell => {
            async_function(ctx, FILE_NAME, body, &origins).inspect_err(|_| port::retract())?
        }
    };
    Ok(Compiled { main, origins })
}

/// The code with a `return` of what it stands for, and what that put in front of it.
fn function_body<'a>(
    unit: Unit<'_>,
    code: &'a str,
    is_typescript: bool,
) -> Result<(Cow<'a, str>, &'static str), Rejected> {
    let form = if syntax::needs_inspection(code) {
        while_parsing(unit, || syntax::inspect(code, is_typescript))
    } else {
        Ok(Form::Body)
    };
    match (unit, form.map_err(|it| Rejected::by_parser(it, code))?) {
        (Unit::Cell, Form::Body) => Ok((code.into(), "")),
        (Unit::Cell, Form::Function(WholeFunction { end, is_called })) => {
            let closing = if is_called { ")" } else { ")()" };
            Ok(([RETURN, &code[..end], closing].concat().into(), RETURN))
        }
        (Unit::Cell, Form::Module(Module { body, name, export })) => match export {
            Export::Function => Ok((format!("{body}\n;return {name}()").into(), "")),
            Export::CalledFunction => Ok((body.into(), "")),
            Export::Other(offset) => {
                Err(Rejected::by_parser(Refusal::ModuleAccess { offset }, code))
            }
        },
        (Unit::Script(_), Form::Module(Module { body, name, .. })) => {
            Ok((format!("{body}\n;return {name}").into(), ""))
        }
        (Unit::Script(_), _) => Err(Rejected {
            message: scripts::NO_DEFAULT_EXPORT.into(),
            position: None,
            is_final: true,
        }),
    }
}

#[cfg(feature = "typescript")]
fn transpile(unit: Unit<'_>, body: &str) -> Result<codemode_ts::Transpiled, Rejected> {
    while_parsing(unit, || codemode_ts::transpile(body)).map_err(|error| {
        Rejected::by_parser(
            Refusal::Syntax {
                message: error.message,
                offset: error.offset,
            },
            body,
        )
    })
}

fn async_function<'js>(
    ctx: &Ctx<'js>,
    file_name: &str,
    body: &str,
    origins: &Origins,
) -> Result<Function<'js>, Rejected> {
    let script = format!("{OPENING}{body}\n}})");
    let length = script.len() - "()".len();
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file_name.into());
    // Code that closes the function and opens another is no function body, though it may parse.
    let is_whole = |function: &Function<'js>| {
        !body.contains('}')
            || function
                .as_value()
                .get::<Coerced<String>>()
                .is_ok_and(|text| text.len() == length)
    };
    match ctx.eval_with_options::<Function<'js>, _>(script, options) {
        Ok(function) if is_whole(&function) => Ok(function),
        Err(rquickjs::Error::Exception) => Err(Rejected::by_engine(ctx, origins)),
        _ => Err(Rejected {
            message: advice::STRAY_BRACE.into(),
            position: None,
            is_final: false,
        }),
    }
}

/// Runs a parser that has no depth guard. Before a cell runs the host is told, so that it knows
/// what a crash would mean.
fn while_parsing<T>(unit: Unit<'_>, parse: impl FnOnce() -> T) -> T {
    if let Unit::Script(_) = unit {
        return parse();
    }
    port::send(&ToHost::Parsing(true), &[]);
    let parsed = parse();
    port::send(&ToHost::Parsing(false), &[]);
    parsed
}

/// Takes a byte order mark and a Markdown fence off, and keeps every line where it was.
pub(crate) fn unfence(code: &str) -> Cow<'_, str> {
    let code = code.trim_start_matches('\u{FEFF}');
    let opening = code.trim_start();
    let blank_before = &code[..code.len() - opening.len()];
    let mark = if opening.starts_with('~') { '~' } else { '`' };
    let fence = &opening[..opening.len() - opening.trim_start_matches(mark).len()];
    let body = opening
        .find('\n')
        .and_then(|newline| opening[newline..].trim_end().strip_suffix(fence));
    match body {
        Some(body) if fence.len() >= 3 => [blank_before, body].concat().into(),
        _ => code.into(),
    }
}
