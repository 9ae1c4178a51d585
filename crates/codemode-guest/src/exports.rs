//! Code that is written as a module, with a function as its default export.

use oxc_ast::ast::{
    BindingPattern, Declaration, ExportDefaultDeclarationKind, Expression, Program, Statement,
};
use oxc_span::{GetSpan, Span};

/// It stands in place of `export default`, and is as long, so that no position moves.
const BINDING: &str = "var $default =";

/// The code without its `export`s, and the name that its default export then has. `None` unless that
/// is a function which the code does not call itself.
pub(crate) fn as_body(code: &str, program: &Program<'_>) -> Option<(String, String)> {
    let mut body = code.to_owned();
    let mut main = None;
    // From the end, so that the positions which are still to come hold.
    for statement in program.body.iter().rev() {
        match statement {
            Statement::ExportDeclaration(export) => {
                blank(
                    &mut body,
                    export.span.start,
                    export.declaration.span().start,
                );
            }
            Statement::ExportDefaultDeclaration(export) if main.is_none() => {
                let value = export.declaration.span();
                blank(&mut body, export.span.start, value.start);
                main = Some(match exported(&export.declaration, program)? {
                    Exported::Named(name) => name,
                    Exported::Anonymous => {
                        body.insert(value.end as usize, ';');
                        let start = export.span.start as usize;
                        let place = start..start + BINDING.len();
                        body.get(place.clone()).filter(|it| it.trim().is_empty())?;
                        body.replace_range(place, BINDING);
                        "$default"
                    }
                });
            }
            _ => {}
        }
    }
    let main = main?;
    let call = format!("{main}(");
    let calls_it = |statement: &Statement<'_>| {
        let is_run = matches!(
            statement,
            Statement::ExpressionStatement(_) | Statement::IfStatement(_)
        );
        let text = statement.span().source_text(code);
        is_run
            && text
                .match_indices(&call)
                .any(|(at, _)| !text[..at].ends_with(continues_name))
    };
    (!program.body.iter().any(calls_it)).then(|| (body, main.into()))
}

enum Exported<'a> {
    Named(&'a str),
    Anonymous,
}

fn exported<'a>(
    value: &ExportDefaultDeclarationKind<'a>,
    program: &Program<'a>,
) -> Option<Exported<'a>> {
    if let ExportDefaultDeclarationKind::FunctionDeclaration(function) = value {
        let name = function.id.as_ref().map(|id| id.name.as_str());
        return Some(name.map_or(Exported::Anonymous, Exported::Named));
    }
    match value.as_expression()?.get_inner_expression() {
        Expression::Identifier(name) => {
            let name = name.name.as_str();
            let mut statements = program.body.iter();
            let is_function = statements.any(|statement| declares_function(statement, name));
            is_function.then_some(Exported::Named(name))
        }
        expression => expression.is_function().then_some(Exported::Anonymous),
    }
}

fn declares_function(statement: &Statement<'_>, name: &str) -> bool {
    let declaration = match statement {
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        _ => statement.as_declaration(),
    };
    match declaration {
        Some(Declaration::FunctionDeclaration(function)) => {
            function.id.as_ref().is_some_and(|id| id.name == name)
        }
        Some(Declaration::VariableDeclaration(variables)) => {
            variables.declarations.iter().any(|variable| {
                matches!(&variable.id, BindingPattern::BindingIdentifier(id) if id.name == name)
                    && (variable.init.as_ref())
                        .is_some_and(|value| value.get_inner_expression().is_function())
            })
        }
        _ => false,
    }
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

fn continues_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$' | '.')
}
