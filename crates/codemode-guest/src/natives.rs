//! The native functions through which a guest asks and writes. `js/globals.js` builds the globals
//! from them.

use std::cell::{OnceCell, RefCell};

use codemode_advice::guest as advice;
use codemode_protocol::frames::{ToHost, ToWorker};
use codemode_protocol::{
    ErrorCode, Failure, MAX_DEPTH, MAX_ITEMS, MAX_VALUE_BYTES, Rejection, failures, is_picture,
    json_items, shorten,
};
use rquickjs::function::Opt;
use rquickjs::object::Property;
use rquickjs::{Ctx, Exception, Function, Object, Promise, Result, Value};

use crate::decode::decode;
use crate::encode::{EncodeError, Encoder, well_formed};
use crate::pending::{Pending, PendingCall};
use crate::races::{Races, TimedWork};
use crate::{captures, chance, compile, library, port, readings};

/// Bytes of a method and of each name in a target. With the count below, an escaped head stays
/// within its limit.
const MAX_NAME_BYTES: usize = 512;
const MAX_TARGET_NAMES: usize = 8;

type JsString<'js> = rquickjs::String<'js>;
type Target<'js> = Option<Vec<JsString<'js>>>;

pub(crate) struct Natives<'js> {
    pub encoder: Encoder<'js>,
    /// No borrow of it lasts while guest code runs.
    pub pending: RefCell<Pending<'js>>,
    pub races: Races,
    /// The cell's code, once there is a cell.
    pub code: OnceCell<String>,
}

impl<'js> Natives<'js> {
    pub(crate) fn new(encoder: Encoder<'js>) -> Self {
        Self {
            encoder,
            pending: RefCell::default(),
            races: Races::default(),
            code: OnceCell::new(),
        }
    }

    /// The functions as an object, which a cell's code never sees.
    pub(crate) fn to_object(&'js self, ctx: &Ctx<'js>) -> Result<Object<'js>> {
        let natives = Object::new(ctx.clone())?;
        macro_rules! add {
            ($($name:literal => $function:expr,)*) => {
                $(natives.set($name, Function::new(ctx.clone(), $function)?.with_name($name)?)?;)*
            };
        }
        add! {
            "call" => |ctx, method, target, Opt(input)| self.call(ctx, method, target, input),
            "ask" => |ctx, method, target, Opt(input)| self.ask(&ctx, method, target, input),
            "pause" => |ctx| self.pause(&ctx),
            "setTimer" => |ctx, callback, delay_ms| self.set_timer(&ctx, callback, delay_ms),
            "clearTimer" => |id| self.clear_timer(id),
            "parse" => |ctx, text| decode(&ctx, well_formed(text)?.as_bytes()),
            "stringify" => |ctx, value| self.stringify(&ctx, value),
            "text" => write_text,
            "json" => |ctx, value| self.write_json(&ctx, value),
            "image" => |ctx, mime_type, data| write_image(&ctx, mime_type, data),
            "random" => chance::fraction,
            "now" => readings::date,
            "elapsed" => readings::performance,
            "timeOrigin" => readings::performance_origin,
            "load" => library::load,
            "sourceOf" => |ctx, function| self.source_of(&ctx, function),
            "compileScript" => compile::script,
        }
        #[cfg(feature = "intl")]
        crate::intl::add_string_natives(ctx, &natives)?;
        Ok(natives)
    }

    /// Encodes the cell's value or an item of its output. One that is too large ends the cell.
    pub(crate) fn encode_output(&self, ctx: &Ctx<'js>, value: Value<'js>) -> Result<Vec<u8>> {
        self.encoder.encode(value).map_err(|error| match error {
            EncodeError::TooLarge => too_much_output(),
            error => throw(ctx, "The value", error),
        })
    }

    fn encode_input(&self, ctx: &Ctx<'js>, input: Option<Value<'js>>) -> Result<Vec<u8>> {
        let Some(input) = input else {
            return Ok(Vec::new());
        };
        self.encoder
            .encode(input)
            .map_err(|error| throw(ctx, "The input", error))
    }

    fn stringify(&self, ctx: &Ctx<'js>, value: Value<'js>) -> Result<String> {
        let json = self.encode_output(ctx, value)?;
        // An object that stands for a string, such as a date, reads better without quotes.
        Ok(serde_json::from_slice(&json)
            .unwrap_or_else(|_| String::from_utf8_lossy(&json).into_owned()))
    }

    fn write_json(&self, ctx: &Ctx<'js>, value: Value<'js>) -> Result<()> {
        port::send(&ToHost::Json, or_null(&self.encode_output(ctx, value)?));
        Ok(())
    }

    fn call(
        &self,
        ctx: Ctx<'js>,
        method: JsString<'js>,
        target: Target<'js>,
        input: Option<Value<'js>>,
    ) -> Result<Promise<'js>> {
        let (promise, resolve, reject) = ctx.promise()?;
        let method = name(method)?;
        let target = names(target)?;
        let Ok(input) = self
            .encode_input(&ctx, input)
            .and_then(|input| within_item_limit(&ctx, input))
        else {
            reject.call::<_, ()>((ctx.catch(),))?;
            return Ok(promise);
        };
        // Making an error can run guest code, so it is made before the id is taken.
        let error = Exception::from_message(ctx, "")?;
        let mut pending = self.pending.borrow_mut();
        pending.calls_made += 1;
        let id = pending.calls_made;
        pending.calls.insert(
            id,
            PendingCall {
                resolve,
                reject,
                error,
            },
        );
        readings::report();
        port::post(&ToHost::Call { id, method, target }, or_null(&input));
        Ok(promise)
    }

    fn ask(
        &self,
        ctx: &Ctx<'js>,
        method: JsString<'js>,
        target: Target<'js>,
        input: Option<Value<'js>>,
    ) -> Result<Value<'js>> {
        let query = ToHost::Query {
            method: name(method)?,
            target: names(target)?,
        };
        let input = self.encode_input(ctx, input)?;
        readings::report();
        port::send(&query, or_null(&input));
        match port::receive() {
            (ToWorker::Answer { fulfilled: true }, json) => decode(ctx, &json),
            (_, rejection) => Err(ctx.throw(filled_in(
                Exception::from_message(ctx.clone(), "")?,
                &rejection,
            )?)),
        }
    }

    /// Resolves or rejects the promise of a call.
    pub(crate) fn settle(
        &self,
        ctx: &Ctx<'js>,
        id: u32,
        is_fulfilled: bool,
        json: &[u8],
    ) -> Result<()> {
        let Some(call) = self.pending.borrow_mut().calls.remove(&id) else {
            return Ok(());
        };
        if !is_fulfilled {
            return call.reject.call((filled_in(call.error, json)?,));
        }
        match decode(ctx, json) {
            Ok(value) => call.resolve.call((value,)),
            Err(_) => call.reject.call((ctx.catch(),)),
        }
    }

    fn pause(&self, ctx: &Ctx<'js>) -> Result<Promise<'js>> {
        let (promise, resolve, _) = ctx.promise()?;
        self.pending.borrow_mut().yields.push(resolve);
        Ok(promise)
    }

    fn set_timer(&self, ctx: &Ctx<'js>, callback: Function<'js>, delay_ms: f64) -> u32 {
        let id = self.pending.borrow_mut().timers.set(callback, delay_ms);
        self.races.note_timer(ctx, id);
        id
    }

    pub(crate) fn timed_work(&self, ctx: &Ctx<'js>) -> TimedWork {
        self.races.timed_work(ctx, &self.pending.borrow().timers)
    }

    fn source_of(&self, ctx: &Ctx<'js>, function: Function<'js>) -> Result<String> {
        captures::source_of(ctx, function, self.code.get().map_or("", String::as_str))
    }

    fn clear_timer(&self, id: f64) {
        self.pending.borrow_mut().timers.clear(id as u32);
    }
}

fn name(name: JsString<'_>) -> Result<String> {
    Ok(shorten(well_formed(name)?, MAX_NAME_BYTES))
}

fn names(target: Target<'_>) -> Result<Vec<String>> {
    target
        .into_iter()
        .flatten()
        .take(MAX_TARGET_NAMES)
        .map(name)
        .collect()
}

fn within_item_limit(ctx: &Ctx<'_>, input: Vec<u8>) -> Result<Vec<u8>> {
    if input.len() > MAX_ITEMS && json_items(str::from_utf8(&input)?) > MAX_ITEMS {
        return Err(Exception::throw_range(ctx, advice::TOO_MANY_ITEMS));
    }
    Ok(input)
}

fn or_null(json: &[u8]) -> &[u8] {
    if json.is_empty() { b"null" } else { json }
}

/// Output is sent at once, so that it survives the worker's being killed.
fn write_text(text: JsString<'_>) -> Result<()> {
    let text = well_formed(text)?;
    if text.len() > MAX_VALUE_BYTES {
        too_much_output();
    }
    port::send(&ToHost::Text, text.as_bytes());
    Ok(())
}

fn write_image<'js>(ctx: &Ctx<'js>, mime_type: JsString<'js>, data: JsString<'js>) -> Result<()> {
    let mime_type = well_formed(mime_type)?;
    let data = well_formed(data)?;
    if !is_picture(&mime_type, &data) {
        return Err(Exception::throw_type(ctx, advice::NO_PICTURE));
    }
    if data.len() > MAX_VALUE_BYTES {
        port::fail(failures::too_many_pictures());
    }
    port::send(&ToHost::Image { mime_type }, data.as_bytes());
    Ok(())
}

fn too_much_output() -> ! {
    port::fail(Failure::new(
        ErrorCode::OutputLimitExceeded,
        advice::TOO_LARGE_TO_SAVE,
    ))
}

fn throw(ctx: &Ctx<'_>, subject: &str, error: EncodeError) -> rquickjs::Error {
    match error {
        EncodeError::TooLarge => Exception::throw_range(ctx, &advice::too_large(subject)),
        EncodeError::TooDeep => Exception::throw_range(ctx, &advice::too_deep(subject, MAX_DEPTH)),
        EncodeError::Thrown(rquickjs::Error::Exception) => rquickjs::Error::Exception,
        EncodeError::Thrown(error) => Exception::throw_type(ctx, &error.to_string()),
    }
}

/// The error, with the name and message of the host's rejection.
fn filled_in<'js>(error: Exception<'js>, rejection: &[u8]) -> Result<Value<'js>> {
    let rejection: Rejection =
        serde_json::from_slice(rejection).unwrap_or_else(|_| advice::CALL_FAILED.into());
    let property = |text: String| Property::from(text).writable().configurable();
    if let Some(name) = rejection.name {
        error.prop("name", property(name))?;
    }
    error.prop("message", property(rejection.message))?;
    Ok(error.into_value())
}
