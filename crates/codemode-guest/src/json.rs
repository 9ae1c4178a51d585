//! The guest's `JSON.parse` and `JSON.stringify`. Most of a cell's computing is these two, and our
//! own reader and writer are over twice as fast as the engine's. A reviver, replacer or indent goes
//! to the engine.

use codemode_advice::{clip, guest as advice};
use rquickjs::function::Rest;
use rquickjs::{Ctx, Function, Object, Result, Value};

use crate::decode;
use crate::encode::{EncodeError, Encoder, well_formed};
use crate::heap::Heap;

const QUOTED_CHARS: usize = 80;

pub(crate) fn speed_up<'js>(
    ctx: &Ctx<'js>,
    encoder: &'js Encoder<'js>,
    heap: &'static Heap,
) -> Result<()> {
    let json: Object<'js> = ctx.globals().get("JSON")?;
    json.set("parse", parse(ctx, json.get("parse")?)?)?;
    json.set(
        "stringify",
        stringify(ctx, json.get("stringify")?, encoder, heap)?,
    )
}

fn parse<'js>(ctx: &Ctx<'js>, engines: Function<'js>) -> Result<Function<'js>> {
    let parse = move |ctx: Ctx<'js>, Rest(arguments): Rest<Value<'js>>| {
        if let [text] = arguments.as_slice()
            && let Some(text) = text.as_string()
            && let Some(value) = decode::parse(&ctx, text.clone().to_cstring()?.as_bytes())
        {
            return Ok(value);
        }
        let given = arguments.first().cloned();
        match engines.call((Rest(arguments),)) {
            Err(rquickjs::Error::Exception) => Err(ctx.throw(explained(ctx.catch(), given)?)),
            parsed => parsed,
        }
    };
    Function::new(ctx.clone(), parse)?
        .with_name("parse")?
        .with_length(2)
}

/// Adds to a syntax error what was being parsed, which a model has most likely never seen.
fn explained<'js>(thrown: Value<'js>, given: Option<Value<'js>>) -> Result<Value<'js>> {
    if let Some(error) = thrown.as_exception()
        && error
            .get::<_, String>("name")
            .is_ok_and(|name| name == "SyntaxError")
        && let Some(given) = given
    {
        let addition = match given.try_into_string() {
            Ok(text) => {
                let start = clip(&well_formed(text)?, QUOTED_CHARS);
                advice::text_starts_with(&serde_json::Value::from(start).to_string())
            }
            Err(other) if other.is_object() => advice::PARSED_ALREADY.into(),
            Err(_) => String::new(),
        };
        error.set("message", error.message().unwrap_or_default() + &addition)?;
    }
    Ok(thrown)
}

fn stringify<'js>(
    ctx: &Ctx<'js>,
    engines: Function<'js>,
    encoder: &'js Encoder<'js>,
    heap: &'static Heap,
) -> Result<Function<'js>> {
    let stringify = move |ctx: Ctx<'js>, Rest(arguments): Rest<Value<'js>>| {
        let [value] = arguments.as_slice() else {
            return engines.call((Rest(arguments),));
        };
        match encoder.stringify(value.clone(), heap.limit()) {
            Ok(text) if text.is_empty() => Ok(Value::new_undefined(ctx)),
            Ok(text) => rquickjs::String::from_str(ctx, str::from_utf8(&text)?).map(Into::into),
            Err(EncodeError::Thrown(error)) => Err(error),
            Err(EncodeError::TooLarge | EncodeError::TooDeep) => heap.exhausted(),
        }
    };
    Function::new(ctx.clone(), stringify)?
        .with_name("stringify")?
        .with_length(3)
}
