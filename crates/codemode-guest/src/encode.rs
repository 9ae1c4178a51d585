//! Guest values to JSON text. Each property is read once, and what JSON lacks gets a stand-in.

use std::ffi::c_void;

use codemode_protocol::{MAX_DEPTH, MAX_VALUE_BYTES};
use rquickjs::atom::PredefinedAtom;
use rquickjs::function::This;
use rquickjs::{Function, Object, Value, qjs};

use crate::handle::{Handle, Key, Kind, Realm};

/// How many keys are remembered in their written form.
const CACHED_KEYS: usize = 32;
/// Here serde_json writes the same digits as the engine, and several times as fast.
const PLAIN_NUMBERS: std::ops::Range<f64> = 1e-4..1e15;

#[derive(Debug)]
pub(crate) enum EncodeError {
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
pub(crate) struct Encoder<'js> {
    /// Turns a `Map`, an `Error` and the like into plain data.
    simplify: Function<'js>,
    object_class: qjs::JSClassID,
    array_class: qjs::JSClassID,
}

impl<'js> Encoder<'js> {
    pub(crate) fn new(simplify: Function<'js>) -> rquickjs::Result<Self> {
        let realm = Realm::of(simplify.ctx());
        let (object_class, array_class) = (realm.object()?.class(), realm.array()?.class());
        Ok(Self {
            object_class,
            array_class,
            simplify,
        })
    }

    /// For the host. Empty for `undefined`, a function or a symbol.
    pub(crate) fn encode(&self, value: Value<'js>) -> Result<Vec<u8>, EncodeError> {
        self.write(value, Dialect::Bridge, MAX_VALUE_BYTES)
    }

    /// Exactly as `JSON.stringify` would.
    pub(crate) fn stringify(
        &self,
        value: Value<'js>,
        max_bytes: usize,
    ) -> Result<Vec<u8>, EncodeError> {
        self.write(value, Dialect::Standard, max_bytes)
    }

    fn write(
        &self,
        value: Value<'js>,
        dialect: Dialect,
        max_bytes: usize,
    ) -> Result<Vec<u8>, EncodeError> {
        let realm = Realm::of(self.simplify.ctx());
        let mut writer = Writer {
            encoder: self,
            realm,
            dialect,
            max_bytes,
            out: Vec::new(),
            parents: Vec::new(),
            keys: Vec::new(),
        };
        writer.value(&realm.hold(&value), Place::Root)?;
        Ok(writer.out)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// What JSON lacks gets a stand-in.
    Bridge,
    /// Plain data is written here, and all else by the engine's own `JSON.stringify`.
    Standard,
}

/// Where a value stands in its parent. `toJSON` is told this.
#[derive(Clone, Copy)]
enum Place<'k, 'a, 'js> {
    Root,
    Index(u32),
    Name(&'k Key<'a, 'js>),
}

struct Writer<'a, 'js> {
    encoder: &'a Encoder<'js>,
    realm: Realm<'a, 'js>,
    dialect: Dialect,
    max_bytes: usize,
    out: Vec<u8>,
    /// The addresses of the objects that are being written.
    parents: Vec<*mut c_void>,
    /// Rows repeat their keys.
    keys: Vec<(Key<'a, 'js>, Vec<u8>)>,
}

/// Whether anything was written.
type Written = Result<bool, EncodeError>;

impl<'a, 'js> Writer<'a, 'js> {
    fn value(&mut self, value: &Handle<'a, 'js>, place: Place<'_, 'a, 'js>) -> Written {
        match value.kind() {
            Kind::Object(address) => self.object(value, address, place),
            Kind::BigInt if self.dialect == Dialect::Standard => self.by_engine(value, place),
            _ => self.primitive(value),
        }
    }

    fn object(
        &mut self,
        object: &Handle<'a, 'js>,
        address: *mut c_void,
        place: Place<'_, 'a, 'js>,
    ) -> Written {
        let is_cycle = self.parents.contains(&address);
        let is_plain = self.is_plain(object);
        match self.dialect {
            Dialect::Standard if is_cycle || !is_plain || self.parents.len() == MAX_DEPTH => {
                return self.by_engine(object, place);
            }
            Dialect::Bridge if is_cycle => return self.text("[Circular]"),
            _ => {}
        }
        let mut data = match self.by_to_json(object, place)? {
            Some(data) => data,
            None if is_plain => return self.children(address, object),
            None => object.clone(),
        };
        match (data.kind(), self.dialect) {
            (Kind::Object(_), _) if self.is_plain(&data) => {}
            (Kind::Object(_), Dialect::Bridge) => {
                data = self.realm.hold(&self.encoder.simplify).call([&data])?;
            }
            (Kind::Object(_) | Kind::BigInt, Dialect::Standard) => {
                return self.by_engine_as_it_is(data.to_value());
            }
            _ => {}
        }
        match data.kind() {
            Kind::Object(_) if !data.is_function() => self.children(address, &data),
            _ => self.primitive(&data),
        }
    }

    fn is_plain(&self, object: &Handle<'a, 'js>) -> bool {
        [self.encoder.object_class, self.encoder.array_class].contains(&object.class())
    }

    /// What the value's `toJSON` gives, if it has one.
    fn by_to_json(
        &self,
        value: &Handle<'a, 'js>,
        place: Place<'_, 'a, 'js>,
    ) -> rquickjs::Result<Option<Handle<'a, 'js>>> {
        let to_json = value.get_predefined(PredefinedAtom::ToJSON)?;
        if !to_json.is_function() {
            return Ok(None);
        }
        let name = match place {
            Place::Root => self.realm.string(""),
            Place::Index(index) => self.realm.string(&index.to_string()),
            Place::Name(key) => key.to_string(),
        }?;
        let to_json: Function<'js> = to_json.to_value().get()?;
        let data = to_json.call((This(value.to_value()), name.to_value()))?;
        Ok(Some(self.realm.hold(&data)))
    }

    fn primitive(&mut self, value: &Handle<'a, 'js>) -> Written {
        match value.kind() {
            Kind::String => self.string(value),
            Kind::Int(number) => self.json(&number),
            Kind::Bool(flag) => self.json(&flag),
            Kind::Null => self.json(&()),
            Kind::Float(number) if !number.is_finite() => self.json(&()),
            Kind::Float(number) if !PLAIN_NUMBERS.contains(&number.abs()) => {
                self.raw(value.to_text()?.bytes())
            }
            Kind::Float(number) if number as i64 as f64 == number => self.json(&(number as i64)),
            Kind::Float(number) => self.json(&number),
            Kind::BigInt => {
                let digits = String::from_utf8_lossy(value.to_text()?.bytes()).into_owned();
                if digits.parse::<i64>().is_err() && digits.parse::<u64>().is_err() {
                    return self.text(&digits);
                }
                self.raw(digits.as_bytes())
            }
            Kind::Undefined | Kind::Symbol | Kind::Object(_) => Ok(false),
        }
    }

    fn children(&mut self, parent: *mut c_void, data: &Handle<'a, 'js>) -> Written {
        if self.parents.len() == MAX_DEPTH {
            return Err(EncodeError::TooDeep);
        }
        self.parents.push(parent);
        let written = if data.class() == self.encoder.array_class {
            self.items(data)
        } else {
            self.members(data)
        };
        self.parents.pop();
        written
    }

    fn items(&mut self, array: &Handle<'a, 'js>) -> Written {
        self.out.push(b'[');
        for index in 0..array.length()? {
            if index > 0 {
                self.out.push(b',');
            }
            if !self.value(&array.item(index)?, Place::Index(index))? {
                self.json(&())?;
            }
        }
        self.raw(b"]")
    }

    fn members(&mut self, object: &Handle<'a, 'js>) -> Written {
        self.out.push(b'{');
        let start = self.out.len();
        for key in object.keys()? {
            let before = self.out.len();
            if before > start {
                self.out.push(b',');
            }
            self.key(&key)?;
            if !self.value(&object.get(&key)?, Place::Name(&key))? {
                self.out.truncate(before);
            }
        }
        self.raw(b"}")
    }

    fn key(&mut self, key: &Key<'a, 'js>) -> Result<(), EncodeError> {
        if let Some((_, written)) = self.keys.iter().find(|(known, _)| known == key) {
            self.out.extend_from_slice(written);
            return Ok(());
        }
        let start = self.out.len();
        self.string(&key.to_string()?)?;
        self.out.push(b':');
        if self.keys.len() < CACHED_KEYS {
            self.keys.push((key.clone(), self.out[start..].into()));
        }
        Ok(())
    }

    fn string(&mut self, string: &Handle<'a, 'js>) -> Written {
        let text = string.to_text()?;
        let needs_care = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | 0x80..);
        if !text.bytes().iter().any(needs_care) {
            self.out.push(b'"');
            self.raw(text.bytes())?;
            return self.raw(b"\"");
        }
        match (str::from_utf8(text.bytes()), self.dialect) {
            (Ok(text), _) => self.text(text),
            (Err(_), Dialect::Bridge) => self.text(&well_formed(string.to_value().get()?)?),
            (Err(_), Dialect::Standard) => self.by_engine_as_it_is(string.to_value()),
        }
    }

    /// Has the engine write a value. It would tell `toJSON` that the value is the root, so that is
    /// called here.
    fn by_engine(&mut self, value: &Handle<'a, 'js>, place: Place<'_, 'a, 'js>) -> Written {
        let data = self.by_to_json(value, place)?;
        self.by_engine_as_it_is(data.as_ref().unwrap_or(value).to_value())
    }

    /// Has the engine write a value without calling its `toJSON`. For that the value is handed over
    /// as the result of another `toJSON`, on which the engine calls none.
    fn by_engine_as_it_is(&mut self, data: Value<'js>) -> Written {
        let ctx = data.ctx().clone();
        let mut holder = data.clone();
        if data.is_object() || data.is_big_int() {
            let object = Object::new_proto(ctx.clone(), None)?;
            object.set(
                PredefinedAtom::ToJSON,
                Function::new(ctx.clone(), move || data.clone())?,
            )?;
            holder = object.into_value();
        }
        match ctx.json_stringify(holder)? {
            Some(json) => self.raw(json.to_cstring()?.as_bytes()),
            None => Ok(false),
        }
    }

    fn text(&mut self, text: &str) -> Written {
        if text.len() > self.max_bytes {
            Err(EncodeError::TooLarge)
        } else {
            self.json(&text)
        }
    }

    fn json(&mut self, value: &impl serde::Serialize) -> Written {
        serde_json::to_writer(Bounded(self), value)
            .map(|()| true)
            .map_err(|_| EncodeError::TooLarge)
    }

    fn raw(&mut self, json: &[u8]) -> Written {
        if self.out.len() + json.len() > self.max_bytes {
            return Err(EncodeError::TooLarge);
        }
        self.out.extend_from_slice(json);
        Ok(true)
    }
}

/// Escaping can make text six times as long, so the limit is checked while it is written.
struct Bounded<'w, 'a, 'js>(&'w mut Writer<'a, 'js>);

impl std::io::Write for Bounded<'_, '_, '_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0
            .raw(bytes)
            .map(|_| bytes.len())
            .map_err(|_| std::io::ErrorKind::OutOfMemory.into())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A guest's string as UTF-8, with U+FFFD for each lone surrogate.
pub(crate) fn well_formed(text: rquickjs::String<'_>) -> rquickjs::Result<String> {
    Ok(
        String::from_utf8(text.to_cstring()?.as_bytes().to_vec()).unwrap_or_else(|error| {
            // The engine writes a lone surrogate as three bytes, which is also the length of
            // U+FFFD.
            let mut bytes = error.into_bytes();
            for at in 0..bytes.len() {
                if let Some(surrogate @ [0xED, 0xA0..=0xBF, _]) = bytes.get_mut(at..at + 3) {
                    surrogate.copy_from_slice("\u{FFFD}".as_bytes());
                }
            }
            String::from_utf8_lossy(&bytes).into_owned()
        }),
    )
}
