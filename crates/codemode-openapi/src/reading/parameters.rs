//! An operation's parameters: which there are, how each is written, and its key in the input.

use std::collections::HashSet;
use std::convert::Infallible;

use codemode_advice::clip;
use indexmap::IndexMap;
use reqwest::header::HeaderName;
use serde_json::{Value, json};

use super::schemas::{Schemas, described};
use super::written::Written;
use crate::credentials::Credentials;
use crate::document::{Document, items, members, text};
use crate::media::Media;
use crate::operation::{BODY, Parameter, Place, Shape, Style, fill};

const MAX_PARAMETERS: usize = 2000;
const MAX_NAME_BYTES: usize = 256;

/// The parameters of an operation and its path, as they stand in the document.
pub(super) struct Declared<'d> {
    is_swagger: bool,
    /// The operation's, with each parameter in braces.
    pub path: String,
    /// One that the path has and the document forgot is `null`.
    parameters: IndexMap<(Place, String), &'d Value>,
    /// Swagger counts these two among the parameters.
    pub body: Option<&'d Value>,
    pub form: IndexMap<String, &'d Value>,
}

pub(super) struct Input {
    pub parameter: Parameter,
    pub schema: Value,
    pub is_required: bool,
}

impl<'d> Declared<'d> {
    pub(super) fn of(written: &Written<'d>, document: &'d Document) -> Result<Self, String> {
        let mut declared = Self {
            is_swagger: document.is_swagger(),
            // A fragment only tells two operations on one path apart.
            path: written.path.split('#').next().unwrap_or_default().into(),
            parameters: IndexMap::new(),
            body: None,
            form: IndexMap::new(),
        };
        let Ok(_) = fill(written.path, |name| {
            declared
                .parameters
                .insert((Place::Path, name.into()), &Value::Null);
            Ok::<_, Infallible>(String::new())
        });
        // The operation's own replace those of its path.
        for list in [&written.item["parameters"], &written.own["parameters"]] {
            let is_empty = list.is_null() || *list == json!({});
            if !(list.is_array() || is_empty) || items(list).len() > MAX_PARAMETERS {
                return Err("its parameters are no list of at most 2,000".into());
            }
            for parameter in items(list) {
                declared.add(document.follow(parameter)?)?;
            }
        }
        declared.parameters.sort_by_key(|(place, _), _| *place);
        Ok(declared)
    }

    fn add(&mut self, parameter: &'d Value) -> Result<(), String> {
        let place = parameter["in"].as_str().unwrap_or_default();
        if place == "body" {
            self.body = Some(parameter);
            return Ok(());
        }
        let name =
            text(&parameter["name"]).filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
        let name = name.ok_or("a parameter has no name, or one of over 256 bytes")?;
        let is_named = |known: &Place| known.name().eq_ignore_ascii_case(place);
        match Place::ALL.into_iter().find(is_named) {
            None if place == "formData" => drop(self.form.insert(name, parameter)),
            None => return Err(format!("its parameter {name} is in {:?}", clip(place, 40))),
            Some(Place::Header) if HeaderName::try_from(&name).is_err() => {
                return Err(format!("{name:?} cannot be the name of a header"));
            }
            Some(Place::Path) => self.add_to_path(name, parameter),
            Some(place) => drop(self.parameters.insert((place, name), parameter)),
        }
        Ok(())
    }

    /// One that the path does not have could be sent nowhere.
    fn add_to_path(&mut self, name: String, parameter: &'d Value) {
        // Some documents are written from a router's `/users/:id`.
        let (routers, braced) = (format!(":{name}"), format!("{{{name}}}"));
        let segments = self.path.split('/');
        let segments: Vec<_> = segments
            .map(|it| if it == routers { &braced } else { it })
            .collect();
        self.path = segments.join("/");
        let key = (Place::Path, name);
        if self.path.contains(&braced) || self.parameters.contains_key(&key) {
            self.parameters.insert(key, parameter);
        }
    }

    /// Those that a cell may set.
    pub(super) fn inputs(
        &self,
        has_body: bool,
        credentials: &Credentials,
        schemas: &mut Schemas<'d>,
        operation: &str,
    ) -> Vec<Input> {
        let offered = self.parameters.iter();
        let offered = offered.filter(|((place, name), _)| !credentials.sets(*place, name));
        let names: HashSet<&str> = offered
            .clone()
            .map(|((_, name), _)| name.as_str())
            .collect();
        let mut keys: HashSet<String> = has_body.then(|| BODY.into()).into_iter().collect();
        let mut inputs = Vec::new();
        for ((place, name), &written) in offered {
            let mut key = name.clone();
            while keys.contains(&key) || (key != *name && names.contains(key.as_str())) {
                key = format!("{key}_{}", place.name());
            }
            keys.insert(key.clone());
            let mut schema = schema_of(written, schemas, &format!("{operation} {name}"));
            if key != *name {
                let meaning = schema["description"].as_str().unwrap_or_default();
                let note = format!("The {} parameter {name}. {meaning}", place.name());
                schema["description"] = note.trim_end().into();
            }
            let style = if self.is_swagger {
                swagger_style(written)
            } else {
                style(written, *place)
            };
            inputs.push(Input {
                parameter: Parameter {
                    key,
                    name: name.clone(),
                    place: *place,
                    style,
                },
                schema,
                is_required: *place == Place::Path || written["required"] == true,
            });
        }
        inputs
    }
}

pub(super) fn schema_of<'d>(parameter: &'d Value, schemas: &mut Schemas<'d>, hint: &str) -> Value {
    if parameter.is_null() {
        return json!({ "type": "string" });
    }
    let of_content = members(&parameter["content"]).find_map(|(_, media)| media.get("schema"));
    // In Swagger a parameter is its own schema.
    let schema = parameter.get("schema").or(of_content).unwrap_or(parameter);
    described(schemas.convert(schema, hint), parameter)
}

/// Of a parameter, or of a form's field.
pub(super) fn style(written: &Value, place: Place) -> Style {
    let is_json = members(&written["content"]).any(|(name, _)| Media::of(name) == Media::Json);
    let name = written["style"].as_str().unwrap_or(match place {
        Place::Path | Place::Header => "simple",
        Place::Query | Place::Cookie => "form",
    });
    Style {
        shape: match (name, place) {
            _ if is_json => Shape::Json,
            ("label", Place::Path) => Shape::Label,
            ("matrix", Place::Path) => Shape::Matrix,
            ("deepObject", Place::Query) => Shape::DeepObject,
            _ => Shape::Plain,
        },
        separator: match name {
            "spaceDelimited" => " ",
            "pipeDelimited" => "|",
            _ => ",",
        },
        explode: written["explode"].as_bool().unwrap_or(name == "form"),
        allows_reserved: place == Place::Query && written["allowReserved"] == true,
    }
}

pub(super) fn swagger_style(written: &Value) -> Style {
    let format = written["collectionFormat"].as_str().unwrap_or_default();
    Style {
        shape: Shape::Plain,
        separator: match format {
            "ssv" => " ",
            "tsv" => "\t",
            "pipes" => "|",
            _ => ",",
        },
        explode: format == "multi",
        allows_reserved: false,
    }
}
