//! `a.localeCompare(b)`, which a sort calls so often that rquickjs's wrapping of each call would
//! take a third of its time.

use std::cell::LazyCell;
use std::ffi::c_int;

use codemode_intl::{Collator, Request};
use rquickjs::qjs::{self, JSContext, JSValue};
use rquickjs::{Error, Function, Result, Value};

thread_local! {
    static DEFAULT: LazyCell<Option<Collator>> =
        const { LazyCell::new(|| Collator::new(&Request::parse("[]").ok()?).ok()) };
}

/// A function that compares two strings by itself, and leaves any other call to `in_general`.
pub(crate) fn with_fast_path(in_general: Function<'_>) -> Result<Value<'_>> {
    let ctx = in_general.ctx().clone();
    let mut data = in_general.as_raw();
    // SAFETY: the context and the one value are live, and the engine takes a reference of its own
    // to that. The function that it gives is ours to own.
    let function = unsafe {
        let raw =
            qjs::JS_NewCFunctionData(ctx.as_raw().as_ptr(), Some(compare), 1, 0, 1, &mut data);
        Value::from_raw(ctx, raw)
    };
    if function.is_exception() {
        return Err(Error::Exception);
    }
    Ok(function)
}

/// # Safety
/// The engine must call it, as a function with one value of data.
unsafe extern "C" fn compare(
    ctx: *mut JSContext,
    this: JSValue,
    count: c_int,
    given: *mut JSValue,
    _magic: c_int,
    data: *mut JSValue,
) -> JSValue {
    // SAFETY: `given` has `count` values and `data` has one. They and `this` are live during the
    // call, and are only borrowed here.
    unsafe {
        if count == 1
            && let Some(left) = Text::of(ctx, this)
            && let Some(right) = Text::of(ctx, *given)
            && let Some(order) = DEFAULT.with(|collator| {
                Some(
                    LazyCell::force(collator)
                        .as_ref()?
                        .compare(left.bytes(), right.bytes()),
                )
            })
        {
            return qjs::JS_MKVAL(qjs::JS_TAG_INT, order as i32);
        }
        qjs::JS_Call(ctx, *data, this, count, given)
    }
}

/// A string as UTF-8, which the engine keeps until this is dropped.
struct Text {
    ctx: *mut JSContext,
    start: *const std::ffi::c_char,
    length: usize,
}

impl Text {
    /// `None` unless the value is a plain string.
    ///
    /// # Safety
    /// The value must be live in this context, and the context must outlive the text.
    unsafe fn of(ctx: *mut JSContext, value: JSValue) -> Option<Self> {
        let mut length = 0;
        // SAFETY: by the caller's word both are live. No guest code runs for a string.
        let start = unsafe {
            (qjs::JS_VALUE_GET_TAG(value) == qjs::JS_TAG_STRING)
                .then(|| qjs::JS_ToCStringLen2(ctx, &mut length, value, false))?
        };
        (!start.is_null()).then(|| Self {
            ctx,
            start,
            length: length as usize,
        })
    }

    fn bytes(&self) -> &[u8] {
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
