//! What a function takes from the code around it, and so would lack in a later cell.

use std::collections::BTreeSet;

use codemode_advice::scripts as advice;
use oxc_allocator::Allocator;
use oxc_ast::ast::{
    BindingIdentifier, Expression, IdentifierReference, Statement, UnaryExpression, UnaryOperator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;
use rquickjs::{Coerced, Ctx, Exception, Result};

use crate::compile::unfence;
use crate::encode::well_formed;

const MAX_SOURCE_BYTES: usize = 64 << 10;

/// The source of a function, if that can stand by itself. `cell` is the code of the whole cell.
///
/// Names are not told apart by their scopes. So this may miss one, which then fails when it is
/// used, but it blames none wrongly.
pub(crate) fn source_of<'js>(
    ctx: &Ctx<'js>,
    function: rquickjs::Function<'js>,
    cell: &str,
) -> Result<String> {
    let source = well_formed(function.as_value().get::<Coerced<_>>()?.0)?;
    if source.len() > MAX_SOURCE_BYTES {
        let message = advice::too_long(MAX_SOURCE_BYTES >> 10);
        return Err(Exception::throw_range(ctx, &message));
    }
    let arena = Allocator::default();
    let parsed = Parser::new(&arena, &source, SourceType::cjs()).parse_expression();
    let Some(expression) = parsed.ok().filter(Expression::is_function) else {
        return Err(Exception::throw_type(ctx, advice::NO_FUNCTION));
    };
    let mut names = Names::default();
    names.visit_expression(&expression);

    let cell = unfence(cell);
    let hidden = variables_of(&arena, &cell);
    let is_global =
        |name: &str| name == "arguments" || ctx.globals().contains_key(name).unwrap_or_default();
    let free = names.used.difference(&names.declared).copied();
    let captured: Vec<_> = free
        .filter(|name| hidden.contains(name) || !is_global(name))
        .collect();
    if captured.is_empty() {
        return Ok(source);
    }
    let message = advice::closes_over(&captured);
    Err(Exception::throw_reference(ctx, &message))
}

/// The cell's outermost variables. One such as `results` or `text` hides a global.
fn variables_of<'a>(arena: &'a Allocator, cell: &'a str) -> BTreeSet<&'a str> {
    if cell.len() > MAX_SOURCE_BYTES {
        return BTreeSet::new();
    }
    let options = ParseOptions {
        allow_return_outside_function: true,
        ..ParseOptions::default()
    };
    let parser = Parser::new(arena, cell, SourceType::ts().with_module(true));
    let mut names = Names::default();
    for statement in &parser.with_options(options).parse().program.body {
        match statement {
            Statement::VariableDeclaration(variables) => {
                for variable in &variables.declarations {
                    names.visit_binding_pattern(&variable.id);
                }
            }
            Statement::FunctionDeclaration(function) => {
                names
                    .declared
                    .extend(function.id.iter().map(|id| id.name.as_str()));
            }
            _ => {}
        }
    }
    names.declared
}

#[derive(Default)]
struct Names<'a> {
    declared: BTreeSet<&'a str>,
    used: BTreeSet<&'a str>,
}

impl<'a> Visit<'a> for Names<'a> {
    fn visit_binding_identifier(&mut self, identifier: &BindingIdentifier<'a>) {
        self.declared.insert(identifier.name.as_str());
    }

    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        self.used.insert(identifier.name.as_str());
    }

    /// A function that asks whether a name exists can do without it.
    fn visit_unary_expression(&mut self, unary: &UnaryExpression<'a>) {
        match (unary.operator, &unary.argument) {
            (UnaryOperator::Typeof, Expression::Identifier(asked)) => {
                self.declared.insert(asked.name.as_str());
            }
            _ => walk::walk_unary_expression(self, unary),
        }
    }
}
