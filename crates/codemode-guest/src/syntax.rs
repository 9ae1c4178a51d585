//! What must be judged by syntax before a cell runs: module access, and a cell that is one
//! function.

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    CallExpression, Expression, ImportExpression, ImportMeta, ModuleDeclaration, Program,
    Statement, TSImportEqualsDeclaration,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType, Span};

use crate::exports::{self, Module};

/// How code is written.
#[derive(Debug)]
pub(crate) enum Form {
    /// As the body of a function, which is what a model is asked for.
    Body,
    Function(WholeFunction),
    /// With a default export.
    Module(Module),
}

/// What is wrong, and at which byte.
#[derive(Debug)]
pub(crate) enum Refusal {
    Syntax { message: String, offset: usize },
    ModuleAccess { offset: usize },
}

/// A cell that is one function, whose text ends at `end`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WholeFunction {
    pub end: usize,
    pub is_called: bool,
}

/// Whether [`inspect`] could find anything. Most cells need no parser but the engine's.
pub(crate) fn needs_inspection(code: &str) -> bool {
    let start = code.trim_start();
    let start = start.strip_prefix("await").map_or(start, str::trim_start);
    let after_word = start
        .trim_start_matches(|c: char| c.is_alphanumeric() || matches!(c, '_' | '$'))
        .trim_start();
    // An escape can spell `require` without these letters.
    ["import", "export", "require", "\\u"]
        .iter()
        .any(|word| code.contains(word))
        || ["(", "<", "/", "async", "function"]
            .iter()
            .any(|opening| start.starts_with(opening))
        || after_word.starts_with("=>")
}

pub(crate) fn inspect(code: &str, is_typescript: bool) -> Result<Form, Refusal> {
    let arena = Allocator::default();
    let language = if is_typescript {
        SourceType::ts().with_module(true)
    } else {
        SourceType::mjs()
    };
    let options = ParseOptions {
        allow_return_outside_function: true,
        ..ParseOptions::default()
    };
    let parsed = Parser::new(&arena, code, language)
        .with_options(options)
        .parse();
    let Some(error) = parsed.diagnostics.errors().next() else {
        return form_of(code, &parsed.program);
    };
    // A function with no name is an expression, but no statement.
    let alone = code.trim_end().trim_end_matches(';');
    if let Ok(expression) = Parser::new(&arena, alone, language).parse_expression()
        && let Some(function) = function_in(&expression)
    {
        return without_modules(|finder| finder.visit_expression(&expression))
            .map(|()| Form::Function(function));
    }
    let offset = error
        .labels
        .iter()
        .map(|label| label.offset() as usize)
        .max()
        .unwrap_or(0);
    Err(Refusal::Syntax {
        message: error.message.to_string(),
        offset,
    })
}

fn form_of(code: &str, program: &Program<'_>) -> Result<Form, Refusal> {
    let module = exports::as_module(code, program);
    without_modules(|finder| {
        for statement in &program.body {
            match statement {
                Statement::ExportDefaultDeclaration(export) if module.is_some() => {
                    finder.visit_export_default_declaration(export);
                }
                _ => finder.visit_statement(statement),
            }
        }
    })?;
    Ok(match (module, as_whole_function(program)) {
        (Some(module), _) => Form::Module(module),
        (None, Some(function)) => Form::Function(function),
        (None, None) => Form::Body,
    })
}

fn as_whole_function(program: &Program<'_>) -> Option<WholeFunction> {
    let (first, rest) = program.body.split_first()?;
    let is_alone = rest
        .iter()
        .all(|statement| matches!(statement, Statement::EmptyStatement(_)));
    if !is_alone || !program.directives.is_empty() {
        return None;
    }
    match first {
        Statement::FunctionDeclaration(function) => Some(WholeFunction {
            end: function.span.end as usize,
            is_called: false,
        }),
        Statement::ExpressionStatement(statement) => function_in(&statement.expression),
        _ => None,
    }
}

fn function_in(expression: &Expression<'_>) -> Option<WholeFunction> {
    let is_called = match expression.get_inner_expression() {
        Expression::AwaitExpression(awaited) => function_in(&awaited.argument)?.is_called,
        Expression::CallExpression(call) if call.callee.get_inner_expression().is_function() => {
            true
        }
        Expression::CallExpression(call) => match &call.callee {
            Expression::StaticMemberExpression(chained)
                if matches!(chained.property.name.as_str(), "then" | "catch" | "finally") =>
            {
                function_in(&chained.object)
                    .filter(|inner| inner.is_called)?
                    .is_called
            }
            _ => return None,
        },
        function if function.is_function() => false,
        _ => return None,
    };
    Some(WholeFunction {
        end: expression.span().end as usize,
        is_called,
    })
}

fn without_modules(visit: impl FnOnce(&mut ModuleFinder)) -> Result<(), Refusal> {
    let mut finder = ModuleFinder(None);
    visit(&mut finder);
    finder.0.map_or(Ok(()), |span| {
        Err(Refusal::ModuleAccess {
            offset: span.start as usize,
        })
    })
}

struct ModuleFinder(Option<Span>);

impl<'a> Visit<'a> for ModuleFinder {
    fn visit_module_declaration(&mut self, declaration: &ModuleDeclaration<'a>) {
        match declaration {
            // Inside a TypeScript namespace `export` reaches no module. Elsewhere the engine
            // refuses it.
            ModuleDeclaration::ExportDeclaration(_) => {
                walk::walk_module_declaration(self, declaration)
            }
            ModuleDeclaration::ExportNamedDeclaration(export) if export.specifiers.is_empty() => {}
            _ => self.0 = self.0.or(Some(declaration.span())),
        }
    }

    fn visit_ts_import_equals_declaration(&mut self, declaration: &TSImportEqualsDeclaration<'a>) {
        self.0.get_or_insert(declaration.span);
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        self.0.get_or_insert(import.span);
    }

    fn visit_import_meta(&mut self, meta: &ImportMeta) {
        self.0.get_or_insert(meta.span);
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if call.callee.is_specific_id("require") {
            self.0.get_or_insert(call.span);
        }
        walk::walk_call_expression(self, call);
    }
}
