//! Code that is written as a module, with a default export.

use std::collections::{BTreeMap, BTreeSet};

use oxc_ast::ast::{
    BindingPattern, CallExpression, Declaration, ExportDefaultDeclarationKind, Expression,
    Function, Program, Statement, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

/// It stands in place of `export default`, and is as long, so that no position moves.
const BINDING: &str = "var $default =";
const ANONYMOUS: &str = "$default";

#[derive(Debug)]
pub(crate) struct Module {
    /// The code without its `export`s.
    pub body: String,
    /// The name that the default export has there.
    pub name: String,
    pub export: Export,
}

#[derive(Debug)]
pub(crate) enum Export {
    Function,
    /// A function that the code runs by itself.
    CalledFunction,
    /// Something that is not plainly a function, and the byte at which it stands.
    Other(usize),
}

/// `None` if the code has no default export.
pub(crate) fn as_module(code: &str, program: &Program<'_>) -> Option<Module> {
    let mut body = code.to_owned();
    let mut default = None;
    // From the end, so that the positions which are still to come hold.
    for statement in program.body.iter().rev() {
        match statement {
            Statement::ExportDeclaration(export) => {
                let declaration = export.declaration.span();
                blank(&mut body, export.span.start, declaration.start);
            }
            Statement::ExportDefaultDeclaration(export) if default.is_none() => {
                let value = export.declaration.span();
                blank(&mut body, export.span.start, value.start);
                let name = name_of(&export.declaration);
                if name.is_none() {
                    body.insert(value.end as usize, ';');
                    let start = export.span.start as usize;
                    let place = start..start + BINDING.len();
                    body.get(place.clone()).filter(|it| it.trim().is_empty())?;
                    body.replace_range(place, BINDING);
                }
                default = Some((name.unwrap_or(ANONYMOUS), export.span.start as usize));
            }
            _ => {}
        }
    }
    let (name, offset) = default?;
    let graph = CallGraph::of(program);
    let export = if !graph.functions.contains_key(name) {
        Export::Other(offset)
    } else if graph.runs(name) {
        Export::CalledFunction
    } else {
        Export::Function
    };
    let name = name.into();
    Some(Module { body, name, export })
}

fn name_of<'a>(value: &ExportDefaultDeclarationKind<'a>) -> Option<&'a str> {
    if let ExportDefaultDeclarationKind::FunctionDeclaration(function) = value {
        return function.id.as_ref().map(|id| id.name.as_str());
    }
    let name = value.as_expression()?.get_identifier_reference()?;
    Some(name.name.as_str())
}

/// Leaves the line ends.
fn blank(code: &mut String, start: u32, end: u32) {
    let text = Span::new(start, end).source_text(code);
    let spaces = text
        .bytes()
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' });
    let spaces: String = spaces.collect();
    code.replace_range(start as usize..end as usize, &spaces);
}

/// What the outermost functions call, and what the code around them does.
#[derive(Default)]
struct CallGraph<'a> {
    functions: BTreeMap<&'a str, Calls<'a>>,
    outside: Calls<'a>,
}

impl<'a> CallGraph<'a> {
    fn of(program: &Program<'a>) -> Self {
        let mut graph = Self::default();
        for statement in &program.body {
            let declaration = match statement {
                Statement::ExportDefaultDeclaration(export) => {
                    graph.add_export(&export.declaration);
                    continue;
                }
                Statement::ExportDeclaration(export) => Some(&export.declaration),
                _ => statement.as_declaration(),
            };
            match declaration {
                Some(Declaration::FunctionDeclaration(function)) => graph.add_function(function),
                Some(Declaration::VariableDeclaration(variables)) => {
                    for variable in &variables.declarations {
                        graph.add_variable(variable);
                    }
                }
                _ => graph.outside.visit_statement(statement),
            }
        }
        graph
    }

    fn add_export(&mut self, value: &ExportDefaultDeclarationKind<'a>) {
        if let ExportDefaultDeclarationKind::FunctionDeclaration(function) = value {
            self.add_function(function);
        } else if value.as_expression().is_some_and(is_function) {
            self.functions.insert(ANONYMOUS, Calls::default());
        }
    }

    fn add_function(&mut self, function: &Function<'a>) {
        let name = function
            .id
            .as_ref()
            .map_or(ANONYMOUS, |id| id.name.as_str());
        let calls = self.functions.entry(name).or_default();
        if let Some(body) = &function.body {
            calls.visit_function_body(body);
        }
    }

    fn add_variable(&mut self, variable: &VariableDeclarator<'a>) {
        let calls = match &variable.id {
            BindingPattern::BindingIdentifier(id)
                if variable.init.as_ref().is_some_and(is_function) =>
            {
                self.functions.entry(id.name.as_str()).or_default()
            }
            _ => &mut self.outside,
        };
        calls.visit_variable_declarator(variable);
    }

    /// Whether the code around the functions calls this one, if only by way of others.
    fn runs(mut self, name: &str) -> bool {
        while let Some(called) = self.outside.0.pop_first() {
            if called == name {
                return true;
            }
            let calls = self.functions.remove(called).unwrap_or_default();
            self.outside.0.extend(calls.0);
        }
        false
    }
}

fn is_function(value: &Expression<'_>) -> bool {
    value.get_inner_expression().is_function()
}

/// The names that are called, or that are handed to a call.
#[derive(Default)]
struct Calls<'a>(BTreeSet<&'a str>);

impl<'a> Visit<'a> for Calls<'a> {
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        // As in `main.call()`.
        let member = call.callee.as_member_expression();
        let callee = member.map_or(&call.callee, |member| member.object());
        let arguments = call.arguments.iter().filter_map(|it| it.as_expression());
        let names = arguments
            .chain([callee])
            .filter_map(Expression::get_identifier_reference);
        self.0.extend(names.map(|name| name.name.as_str()));
        walk::walk_call_expression(self, call);
    }
}
