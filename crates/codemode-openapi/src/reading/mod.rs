//! From a document to operations, each with the definition of its tool.

mod bodies;
mod names;
mod parameters;
mod schemas;
mod written;

use std::sync::Arc;

use codemode::ToolDefinition;
use codemode_advice::clip;
use indexmap::{IndexMap, IndexSet};
use reqwest::Method;
use serde_json::{Value, json};

use self::names::Names;
use self::parameters::Declared;
use self::schemas::Schemas;
use self::written::Written;
use crate::addresses::first_server;
use crate::credentials::Credentials;
use crate::document::{Document, members, prose};
use crate::operation::{BODY, Operation, is_read};

const METHODS: [&str; 8] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace",
];
const MAX_OPERATIONS: usize = 100_000;
const MAX_PATH_BYTES: usize = 1024;
const MAX_DESCRIPTION_CHARS: usize = 1500;

pub(crate) struct Reading {
    pub operations: Vec<(ToolDefinition, Operation)>,
    pub warnings: IndexSet<String>,
}

/// A fault in one operation costs that operation, and gives a warning.
pub(crate) fn read(document: &Document, credentials: &Credentials) -> Result<Reading, String> {
    let mut warnings = IndexSet::new();
    let written = find_operations(document, &mut warnings)?;
    let mut names = Names::new(&written);
    let mut reader = Reader {
        document,
        credentials,
        schemas: Schemas::new(document),
    };
    let mut operations = Vec::new();
    for operation in &written {
        let name = names.take(operation, &mut warnings);
        match reader.operation(operation, name) {
            Ok(read) => operations.push(read),
            Err(why) => drop(warnings.insert(format!("{} is left out: {why}", operation.title()))),
        }
        reader.schemas.check_size()?;
    }
    let shared = Arc::new(reader.schemas.finish(&mut warnings)?);
    for (definition, _) in &mut operations {
        definition.shared_schemas = Some(shared.clone());
    }
    Ok(Reading {
        operations,
        warnings,
    })
}

fn find_operations<'d>(
    document: &'d Document,
    warnings: &mut IndexSet<String>,
) -> Result<Vec<Written<'d>>, String> {
    let mut found = Vec::new();
    for (path, outer) in members(&document.root["paths"]) {
        if path.starts_with("x-") {
            continue;
        }
        let item = match document.follow(outer) {
            Ok(item) => item,
            Err(why) => {
                warnings.insert(format!("{} is left out: {why}", clip(path, 200)));
                continue;
            }
        };
        let beside_reference = members(outer).filter(|(key, _)| item.get(key).is_none());
        for (key, own) in members(item).chain(beside_reference) {
            if METHODS.iter().any(|known| known.eq_ignore_ascii_case(key))
                && let Ok(method) = key.to_ascii_uppercase().parse()
            {
                let own = document.follow(own).unwrap_or(&Value::Null);
                found.push(Written {
                    method,
                    path,
                    item,
                    own,
                });
            }
        }
        if found.len() > MAX_OPERATIONS {
            return Err("its document has over 100,000 operations; split it".into());
        }
    }
    Ok(found)
}

struct Reader<'d> {
    document: &'d Document,
    credentials: &'d Credentials,
    schemas: Schemas<'d>,
}

impl<'d> Reader<'d> {
    fn operation(
        &mut self,
        written: &Written<'d>,
        name: String,
    ) -> Result<(ToolDefinition, Operation), String> {
        if !written.own.is_object() {
            return Err("it is no object".into());
        }
        if written.path.len() > MAX_PATH_BYTES {
            return Err("its path is over 1,024 bytes".into());
        }
        if written.method == Method::TRACE {
            return Err("its answer would be the request, with the credentials".into());
        }
        let declared = Declared::of(written, self.document)?;
        let body = bodies::request(written, &declared, &mut self.schemas, &name)?;
        let mut properties = IndexMap::new();
        let mut required = Vec::new();
        let mut parameters = Vec::new();
        for input in declared.inputs(body.is_some(), self.credentials, &mut self.schemas, &name) {
            properties.insert(input.parameter.key.clone(), input.schema);
            required.extend(input.is_required.then(|| input.parameter.key.clone()));
            parameters.push(input.parameter);
        }
        let body = body.map(|request| {
            properties.insert(BODY.into(), request.schema);
            required.extend(request.is_required.then(|| BODY.into()));
            request.body
        });
        // A declaration that has to be cut loses its last fields.
        properties.sort_by_cached_key(|key, _| !required.contains(key));
        let (accept, output) = bodies::response(written, &mut self.schemas, &name);

        let mut input =
            json!({ "type": "object", "required": required, "additionalProperties": false });
        input["properties"] = properties.into_iter().collect();
        let mut definition = ToolDefinition::new(name, description(written));
        definition.input_schema = self.schemas.kept(input);
        definition.output_schema = output.map(|schema| self.schemas.kept(schema));
        definition.replay_safe = is_read(&written.method);
        definition.annotations = Some(json!({ "readOnlyHint": definition.replay_safe }).into());
        definition.gives_http = true;

        let server_of = |owner| first_server(owner, self.document).flatten();
        let operation = Operation {
            method: written.method.clone(),
            path: format!("/{}", declared.path.trim_start_matches('/')),
            server: server_of(written.own).or_else(|| server_of(written.item)),
            parameters,
            body,
            accept,
        };
        Ok((definition, operation))
    }
}

fn description(written: &Written) -> String {
    let summary = prose(&written.own["summary"], 200);
    let details = prose(&written.own["description"], MAX_DESCRIPTION_CHARS);
    let mut title = written.title();
    if written.own["deprecated"] == true {
        title += " (deprecated)";
    }
    let mut lines = if details.starts_with(&summary) && details.len() < 300 {
        vec![details, title]
    } else {
        vec![summary, title, details]
    };
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}
