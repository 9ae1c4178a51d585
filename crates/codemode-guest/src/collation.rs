//! `a.localeCompare(b)`, which a sort calls so often that rquickjs's wrapping of each call would
//! take a third of its time.

use std::cell::LazyCell;
use std::ffi::c_int;

use codemode_intl::{Collator, Request};
use rquickjs::qjs::{self, JSContext, JSValue};
use rquickjs::{Error, Function, Result, Value};

use crate::handle::Text;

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
    // call, and are only borrowed here. No guest code runs for the text of a string.
    unsafe {
        if count == 1
            && qjs::JS_IsString(this)
            && qjs::JS_IsString(*given)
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
