//! What a function takes from the code around it, and so would lack in a later cell.

use std::cell::Cell;
use std::collections::BTreeSet;

use codemode_advice::scripts as advice;
use oxc_allocator::Allocator;
use oxc_ast::ast::{
    BindingIdentifier, CallExpression, Expression, Function, IdentifierReference, UnaryExpression,
    UnaryOperator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;
use oxc_syntax::scope::{ScopeFlags, ScopeId};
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
    let around = variables_around_saves(&arena, &cell);
    let is_global =
        |name: &str| name == "arguments" || ctx.globals().contains_key(name).unwrap_or_default();
    let free = names.used.difference(&names.declared).copied();
    let captured: Vec<_> = free
        .filter(|name| around.contains(name) || !(is_global(name) || names.tested.contains(name)))
        .collect();
    if captured.is_empty() {
        return Ok(source);
    }
    let message = advice::closes_over(&captured);
    Err(Exception::throw_reference(ctx, &message))
}

/// The variables that are in scope where the cell saves a script. One such as `results` or `text`
/// hides a global.
fn variables_around_saves<'a>(arena: &'a Allocator, cell: &'a str) -> BTreeSet<&'a str> {
    if cell.len() > MAX_SOURCE_BYTES {
        return BTreeSet::new();
    }
    let options = ParseOptions {
        allow_return_outside_function: true,
        ..ParseOptions::default()
    };
    let parser = Parser::new(arena, cell, SourceType::ts().with_module(true));
    let mut scopes = Scopes::default();
    scopes.visit_program(&parser.with_options(options).parse().program);
    scopes.around_saves
}

#[derive(Default)]
struct Scopes<'a> {
    /// The names of each scope that is open, outermost first.
    open: Vec<Vec<&'a str>>,
    /// How many of those hold a `scripts.save`.
    holding_save: usize,
    around_saves: BTreeSet<&'a str>,
}

impl<'a> Visit<'a> for Scopes<'a> {
    fn enter_scope(&mut self, _: ScopeFlags, _: &Cell<Option<ScopeId>>) {
        self.open.push(Vec::new());
    }

    fn leave_scope(&mut self) {
        let names = self.open.pop().unwrap_or_default();
        if self.holding_save > self.open.len() {
            self.holding_save = self.open.len();
            self.around_saves.extend(names);
        }
    }

    fn visit_binding_identifier(&mut self, identifier: &BindingIdentifier<'a>) {
        if let Some(names) = self.open.last_mut() {
            names.push(identifier.name.as_str());
        }
    }

    /// The walk would put a declaration's name inside its own scope.
    fn visit_function(&mut self, function: &Function<'a>, flags: ScopeFlags) {
        if let Some(name) = function.id.as_ref().filter(|_| function.is_declaration()) {
            self.visit_binding_identifier(name);
        }
        walk::walk_function(self, function, flags);
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if call.callee.is_specific_member_access("scripts", "save") {
            self.holding_save = self.open.len();
        }
        walk::walk_call_expression(self, call);
    }
}

#[derive(Default)]
struct Names<'a> {
    declared: BTreeSet<&'a str>,
    used: BTreeSet<&'a str>,
    /// A function that asks with `typeof` whether a global exists can do without it.
    tested: BTreeSet<&'a str>,
}

impl<'a> Visit<'a> for Names<'a> {
    fn visit_binding_identifier(&mut self, identifier: &BindingIdentifier<'a>) {
        self.declared.insert(identifier.name.as_str());
    }

    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        self.used.insert(identifier.name.as_str());
    }

    fn visit_unary_expression(&mut self, unary: &UnaryExpression<'a>) {
        if let (UnaryOperator::Typeof, Expression::Identifier(asked)) =
            (unary.operator, &unary.argument)
        {
            self.tested.insert(asked.name.as_str());
        }
        walk::walk_unary_expression(self, unary);
    }
}
