//! Engine values for the loops that visit each item of a guest's data.
//!
//! Each of the library's values takes and drops a reference to its context, and asks for its type
//! by trying one after another. These borrow their context, and read their type once.

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use rquickjs::atom::PredefinedAtom;
use rquickjs::qjs::{self, JSContext, JSValue};
use rquickjs::{Ctx, Error, Result, Value};

/// A context that lives for `'a`. The guest has one runtime, so all handles are of the same.
#[derive(Clone, Copy)]
pub(crate) struct Realm<'a, 'js>(&'a Ctx<'js>);

/// One reference to a value.
pub(crate) struct Handle<'a, 'js> {
    realm: Realm<'a, 'js>,
    raw: JSValue,
}

/// One reference to a property key.
pub(crate) struct Key<'a, 'js> {
    realm: Realm<'a, 'js>,
    raw: qjs::JSAtom,
}

pub(crate) enum Kind {
    Undefined,
    Null,
    Bool(bool),
    Int(i32),
    Float(f64),
    BigInt,
    String,
    /// With its address, which tells it from every other live one.
    Object(*mut c_void),
    Symbol,
}

impl<'a, 'js> Realm<'a, 'js> {
    pub(crate) fn of(ctx: &'a Ctx<'js>) -> Self {
        Self(ctx)
    }

    pub(crate) fn ctx(self) -> &'a Ctx<'js> {
        self.0
    }

    fn raw(self) -> *mut JSContext {
        self.0.as_raw().as_ptr()
    }

    /// # Safety
    /// `fresh` is an exception, or a reference of this context that nothing else will free.
    unsafe fn own(self, fresh: JSValue) -> Result<Handle<'a, 'js>> {
        // SAFETY: this reads the tag alone.
        if unsafe { qjs::JS_IsException(fresh) } {
            return Err(Error::Exception);
        }
        Ok(self.wrap(fresh))
    }

    fn wrap(self, raw: JSValue) -> Handle<'a, 'js> {
        Handle { realm: self, raw }
    }

    pub(crate) fn hold(self, value: &Value<'js>) -> Handle<'a, 'js> {
        // SAFETY: the value is live, and `'js` ties it to this runtime.
        self.wrap(unsafe { qjs::JS_DupValue(self.raw(), value.as_raw()) })
    }

    pub(crate) fn null(self) -> Handle<'a, 'js> {
        self.wrap(qjs::JS_NULL)
    }

    pub(crate) fn bool(self, flag: bool) -> Handle<'a, 'js> {
        self.wrap(if flag { qjs::JS_TRUE } else { qjs::JS_FALSE })
    }

    pub(crate) fn number(self, number: f64) -> Handle<'a, 'js> {
        self.wrap(qjs::JS_NewFloat64(number))
    }

    pub(crate) fn string(self, text: &str) -> Result<Handle<'a, 'js>> {
        let (start, length) = (text.as_ptr().cast(), text.len() as _);
        // SAFETY: the engine copies so many bytes, which the text has, and gives a new value.
        unsafe { self.own(qjs::JS_NewStringLen(self.raw(), start, length)) }
    }

    pub(crate) fn array(self) -> Result<Handle<'a, 'js>> {
        // SAFETY: the context is live, and the engine gives a new value.
        unsafe { self.own(qjs::JS_NewArray(self.raw())) }
    }

    pub(crate) fn object(self) -> Result<Handle<'a, 'js>> {
        // SAFETY: the context is live, and the engine gives a new value.
        unsafe { self.own(qjs::JS_NewObject(self.raw())) }
    }

    pub(crate) fn key(self, name: &str) -> Result<Key<'a, 'js>> {
        // SAFETY: the engine copies so many bytes, which the name has, and gives a new atom.
        let raw = unsafe { qjs::JS_NewAtomLen(self.raw(), name.as_ptr().cast(), name.len() as _) };
        if raw == qjs::JS_ATOM_NULL {
            return Err(Error::Exception);
        }
        Ok(Key { realm: self, raw })
    }
}

// In each call below the handles and keys are live for as long as they are borrowed, whatever guest
// code runs meanwhile, and the engine checks their types itself.
impl<'a, 'js> Handle<'a, 'js> {
    pub(crate) fn to_value(&self) -> Value<'js> {
        let ctx = self.realm.ctx().clone();
        // SAFETY: the value gets a reference of its own, to something of this context.
        unsafe { Value::from_raw(ctx, qjs::JS_DupValue(self.realm.raw(), self.raw)) }
    }

    fn into_raw(self) -> JSValue {
        ManuallyDrop::new(self).raw
    }

    pub(crate) fn kind(&self) -> Kind {
        // SAFETY: each payload is read as what the tag says that it is.
        unsafe {
            match qjs::JS_VALUE_GET_NORM_TAG(self.raw) {
                qjs::JS_TAG_INT => Kind::Int(qjs::JS_VALUE_GET_INT(self.raw)),
                qjs::JS_TAG_FLOAT64 => Kind::Float(qjs::JS_VALUE_GET_FLOAT64(self.raw)),
                qjs::JS_TAG_BOOL => Kind::Bool(qjs::JS_VALUE_GET_BOOL(self.raw)),
                qjs::JS_TAG_NULL => Kind::Null,
                qjs::JS_TAG_STRING | qjs::JS_TAG_STRING_ROPE => Kind::String,
                qjs::JS_TAG_BIG_INT | qjs::JS_TAG_SHORT_BIG_INT => Kind::BigInt,
                qjs::JS_TAG_OBJECT => Kind::Object(qjs::JS_VALUE_GET_PTR(self.raw)),
                qjs::JS_TAG_SYMBOL => Kind::Symbol,
                _ => Kind::Undefined,
            }
        }
    }

    pub(crate) fn class(&self) -> qjs::JSClassID {
        // SAFETY: the value is live.
        unsafe { qjs::JS_GetClassID(self.raw) }
    }

    pub(crate) fn is_function(&self) -> bool {
        // SAFETY: the value is live.
        unsafe { qjs::JS_IsFunction(self.realm.raw(), self.raw) }
    }

    /// As `Number(value)`, but for a `BigInt`, which throws.
    pub(crate) fn to_number(&self) -> Result<f64> {
        if let Kind::Int(number) = self.kind() {
            return Ok(number.into());
        }
        let mut number = 0.0;
        // SAFETY: the value is live, and the call writes one number.
        check(unsafe { qjs::JS_ToFloat64(self.realm.raw(), &mut number, self.raw) })?;
        Ok(number)
    }

    /// As `String(value)`. A lone surrogate in it makes it invalid UTF-8.
    pub(crate) fn to_text(&self) -> Result<Text> {
        // SAFETY: the value is live, and no context is freed while a guest runs.
        unsafe { Text::of(self.realm.raw(), self.raw) }.ok_or(Error::Exception)
    }

    pub(crate) fn get(&self, key: &Key<'_, 'js>) -> Result<Self> {
        // SAFETY: the value and the atom are live, and the engine gives a new reference.
        unsafe { (self.realm).own(qjs::JS_GetProperty(self.realm.raw(), self.raw, key.raw)) }
    }

    pub(crate) fn get_predefined(&self, key: PredefinedAtom) -> Result<Self> {
        // SAFETY: as above. Such an atom is never freed.
        unsafe { (self.realm).own(qjs::JS_GetProperty(self.realm.raw(), self.raw, key as _)) }
    }

    /// The length of an array.
    pub(crate) fn length(&self) -> Result<u32> {
        Ok(self.get_predefined(PredefinedAtom::Length)?.to_number()? as u32)
    }

    pub(crate) fn item(&self, index: u32) -> Result<Self> {
        // SAFETY: the value is live, and the engine gives a new reference.
        unsafe { (self.realm).own(qjs::JS_GetPropertyUint32(self.realm.raw(), self.raw, index)) }
    }

    /// Assigns, and throws as strict code would.
    pub(crate) fn set_item(&self, index: u32, item: Self) -> Result<()> {
        let ctx = self.realm.raw();
        // SAFETY: both are live, and the call takes the item's reference over.
        check(unsafe { qjs::JS_SetPropertyUint32(ctx, self.raw, index, item.into_raw()) })
    }

    /// Defines a property, where assigning would run setters and give `__proto__` a meaning.
    pub(crate) fn define(&self, key: &Key<'_, 'js>, value: Self) -> Result<()> {
        let (ctx, value) = (self.realm.raw(), value.into_raw());
        // SAFETY: all are live, and the call takes the value's reference over.
        check(unsafe { qjs::JS_DefinePropertyValue(ctx, self.raw, key.raw, value, PLAIN) })
    }

    pub(crate) fn define_item(&self, index: u32, item: Self) -> Result<()> {
        let (ctx, item) = (self.realm.raw(), item.into_raw());
        // SAFETY: both are live, and the call takes the item's reference over.
        check(unsafe { qjs::JS_DefinePropertyValueUint32(ctx, self.raw, index, item, PLAIN) })
    }

    /// As `Object.keys`.
    pub(crate) fn keys(&self) -> Result<Keys<'a, 'js>> {
        let (mut table, mut count) = (null_mut(), 0);
        let wanted = (qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_ENUM_ONLY) as i32;
        let ctx = self.realm.raw();
        // SAFETY: the value is live, and the call writes one pointer and one count.
        check(unsafe {
            qjs::JS_GetOwnPropertyNames(ctx, &mut table, &mut count, self.raw, wanted)
        })?;
        Ok(Keys {
            realm: self.realm,
            table,
            left: 0..count as usize,
        })
    }

    /// Calls a function with no `this`.
    pub(crate) fn call<const COUNT: usize>(&self, arguments: [&Self; COUNT]) -> Result<Self> {
        let mut arguments = arguments.map(|argument| argument.raw);
        let (ctx, first) = (self.realm.raw(), arguments.as_mut_ptr());
        // SAFETY: there are so many live arguments, which the call only borrows. It gives a new
        // reference.
        unsafe {
            let outcome = qjs::JS_Call(ctx, self.raw, qjs::JS_UNDEFINED, COUNT as _, first);
            self.realm.own(outcome)
        }
    }
}

const PLAIN: i32 = qjs::JS_PROP_C_W_E as i32;

fn check(status: i32) -> Result<()> {
    if status < 0 {
        return Err(Error::Exception);
    }
    Ok(())
}

impl Clone for Handle<'_, '_> {
    fn clone(&self) -> Self {
        // SAFETY: the value is live.
        (self.realm).wrap(unsafe { qjs::JS_DupValue(self.realm.raw(), self.raw) })
    }
}

impl Drop for Handle<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: this owns one reference, to something of this context.
        unsafe {
            if qjs::JS_VALUE_HAS_REF_COUNT(self.raw) {
                qjs::JS_FreeValue(self.realm.raw(), self.raw);
            }
        }
    }
}

impl<'a, 'js> Key<'a, 'js> {
    pub(crate) fn to_string(&self) -> Result<Handle<'a, 'js>> {
        // SAFETY: the atom is live, and the engine gives a new reference.
        unsafe { (self.realm).own(qjs::JS_AtomToString(self.realm.raw(), self.raw)) }
    }
}

impl PartialEq for Key<'_, '_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Clone for Key<'_, '_> {
    fn clone(&self) -> Self {
        Self {
            realm: self.realm,
            // SAFETY: the atom is live.
            raw: unsafe { qjs::JS_DupAtom(self.realm.raw(), self.raw) },
        }
    }
}

impl Drop for Key<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the atom, which is of this context.
        unsafe { qjs::JS_FreeAtom(self.realm.raw(), self.raw) };
    }
}

/// The engine's table of an object's keys. It owns the references of those that are left.
pub(crate) struct Keys<'a, 'js> {
    realm: Realm<'a, 'js>,
    table: *mut qjs::JSPropertyEnum,
    left: std::ops::Range<usize>,
}

impl<'a, 'js> Iterator for Keys<'a, 'js> {
    type Item = Key<'a, 'js>;

    fn next(&mut self) -> Option<Self::Item> {
        let place = self.left.next()?;
        Some(Key {
            realm: self.realm,
            // SAFETY: the place is within the table, and each is given out once.
            raw: unsafe { (*self.table.add(place)).atom },
        })
    }
}

impl Drop for Keys<'_, '_> {
    fn drop(&mut self) {
        self.for_each(drop);
        // SAFETY: the table is the engine's, and now owns no atom.
        unsafe { qjs::JS_FreePropertyEnum(self.realm.raw(), self.table, 0) };
    }
}

/// A string's bytes, which the engine keeps until this is dropped.
pub(crate) struct Text {
    ctx: *mut JSContext,
    start: *const c_char,
    length: usize,
}

impl Text {
    /// `None` if that has thrown.
    ///
    /// # Safety
    /// The value must be live in this context, and the context must outlive the text.
    pub(crate) unsafe fn of(ctx: *mut JSContext, value: JSValue) -> Option<Self> {
        let mut length = 0;
        // SAFETY: by the caller's word both are live.
        let start = unsafe { qjs::JS_ToCStringLen2(ctx, &mut length, value, false) };
        (!start.is_null()).then(|| Self {
            ctx,
            start,
            length: length as usize,
        })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the engine gave so many bytes, and they stay until `drop`.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.length) }
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        // SAFETY: they came from `JS_ToCStringLen2` of this context, and are freed only here.
        unsafe { qjs::JS_FreeCString(self.ctx, self.start) }
    }
}
