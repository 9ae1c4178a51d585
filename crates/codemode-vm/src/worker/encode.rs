//! Guest values to JSON text. Each property is read once, and what JSON lacks gets a stand-in.

use std::io::Write;

use rquickjs::function::This;
use rquickjs::{Atom, Coerced, Function, Object, Type, Value, qjs};

use crate::{MAX_DEPTH, MAX_VALUE_BYTES};

#[derive(Debug)]
pub(super) enum EncodeError {
    TooLarge,
    TooDeep,
    /// A getter or `toJSON` threw.
    Thrown(rquickjs::Error),
}

impl From<rquickjs::Error> for EncodeError {
    fn from(error: rquickjs::Error) -> Self {
        Self::Thrown(error)
    }
}

/// What encoding needs from a context before a guest has had a chance to change it.
pub(super) struct Encoder<'js> {
    /// Turns a `Map`, an `Error` and the like into plain data.
    simplify: Function<'js>,
    plain_class: qjs::JSClassID,
}

impl<'js> Encoder<'js> {
    pub(super) fn new(simplify: Function<'js>) -> rquickjs::Result<Self> {
        Ok(Self { plain_class: class_of(&Object::new(simplify.ctx().clone())?), simplify })
    }

    /// Empty for `undefined`, a function or a symbol.
    pub(super) fn encode(&self, value: Value<'js>) -> Result<Vec<u8>, EncodeError> {
        let mut writer = Writer { encoder: self, out: Vec::new(), parents: Vec::new() };
        writer.value(value, &|| Ok(String::new()))?;
        Ok(writer.out)
    }
}

struct Writer<'a, 'js> {
    encoder: &'a Encoder<'js>,
    out: Vec<u8>,
    parents: Vec<Value<'js>>,
}

impl<'js> Writer<'_, 'js> {
    /// Whether anything was written. `key` is for `toJSON` alone, so it is made only then.
    fn value(&mut self, original: Value<'js>, key: &dyn Fn() -> rquickjs::Result<String>) -> Result<bool, EncodeError> {
        let value = match original.as_object() {
            Some(_) if self.parents.contains(&original) => return self.text("[Circular]"),
            Some(object) => self.plain_data(object, key)?,
            None => original.clone(),
        };
        match value.type_of() {
            Type::Null => self.out.extend(b"null"),
            Type::Bool => self.display(value.get::<bool>()?),
            Type::Int => self.display(value.get::<i32>()?),
            Type::Float if value.get::<f64>()?.is_finite() => self.display(value.get::<Coerced<String>>()?.0),
            Type::Float => self.out.extend(b"null"),
            Type::BigInt => match value.get::<Coerced<String>>()?.0 {
                digits if digits.parse::<i64>().is_ok() || digits.parse::<u64>().is_ok() => self.display(digits),
                digits => return self.text(&digits),
            },
            Type::String => return self.text(&well_formed(value.get()?)?),
            Type::Function | Type::Constructor => return Ok(false),
            _ => match value.into_object() {
                Some(_) if self.parents.len() == MAX_DEPTH => return Err(EncodeError::TooDeep),
                Some(object) => {
                    self.parents.push(original);
                    if object.is_array() { self.array(&object) } else { self.object(&object) }?;
                    self.parents.pop();
                }
                None => return Ok(false),
            },
        }
        self.check_size()
    }

    fn plain_data(
        &self,
        object: &Object<'js>,
        key: &dyn Fn() -> rquickjs::Result<String>,
    ) -> rquickjs::Result<Value<'js>> {
        let value = match object.get::<_, Value<'js>>(rquickjs::atom::PredefinedAtom::ToJSON)?.into_function() {
            Some(to_json) => to_json.call((This(object.clone()), key()?))?,
            None => object.clone().into_value(),
        };
        match value.as_object() {
            Some(object) if !object.is_array() && class_of(object) != self.encoder.plain_class => {
                self.encoder.simplify.call((value,))
            }
            _ => Ok(value),
        }
    }

    fn array(&mut self, array: &Object<'js>) -> Result<(), EncodeError> {
        self.out.push(b'[');
        for index in 0..array.get::<_, f64>(rquickjs::atom::PredefinedAtom::Length)? as u32 {
            if index > 0 {
                self.out.push(b',');
            }
            if !self.value(array.get(index)?, &|| Ok(index.to_string()))? {
                self.out.extend(b"null");
                self.check_size()?;
            }
        }
        self.out.push(b']');
        Ok(())
    }

    fn object(&mut self, object: &Object<'js>) -> Result<(), EncodeError> {
        self.out.push(b'{');
        let start = self.out.len();
        for atom in object.keys::<Atom<'js>>() {
            let (atom, before) = (atom?, self.out.len());
            if before > start {
                self.out.push(b',');
            }
            let key = well_formed(atom.to_js_string()?)?;
            self.text(&key)?;
            self.out.push(b':');
            if !self.value(object.get(atom)?, &|| Ok(key.clone()))? {
                self.out.truncate(before);
            }
        }
        self.out.push(b'}');
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<bool, EncodeError> {
        if text.len() > MAX_VALUE_BYTES || serde_json::to_writer(&mut self.out, text).is_err() {
            return Err(EncodeError::TooLarge);
        }
        self.check_size()
    }

    fn display(&mut self, value: impl std::fmt::Display) {
        // Writing to a vector cannot fail.
        let _ = write!(self.out, "{value}");
    }

    fn check_size(&self) -> Result<bool, EncodeError> {
        if self.out.len() > MAX_VALUE_BYTES { Err(EncodeError::TooLarge) } else { Ok(true) }
    }
}

/// A guest's string as UTF-8, with U+FFFD for each lone surrogate.
pub(super) fn well_formed(text: rquickjs::String<'_>) -> rquickjs::Result<String> {
    Ok(String::from_utf8(text.to_cstring()?.as_bytes().to_vec()).unwrap_or_else(|error| {
        // The engine writes a lone surrogate as three bytes, which is also the length of U+FFFD.
        let mut bytes = error.into_bytes();
        for at in 0..bytes.len() {
            if let Some(surrogate @ [0xED, 0xA0..=0xBF, _]) = bytes.get_mut(at..at + 3) {
                surrogate.copy_from_slice("\u{FFFD}".as_bytes());
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }))
}

fn class_of(object: &Object<'_>) -> qjs::JSClassID {
    // SAFETY: the call reads the header of a value that `object` keeps alive.
    unsafe { qjs::JS_GetClassID(object.as_raw()) }
}
