//! The native half of `Intl`.
//!
//! A formatter lives outside the guest's heap, so a guest holds only its arguments, as a key. The
//! formatters of the latest keys are kept.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use codemode_advice::intl as advice;
use codemode_intl::{
    Collator, DateTimeFormat, Error, ListFormat, Number, NumberFormat, Parts, PluralRules,
    RelativeTimeFormat, Request,
};
use codemode_protocol::MAX_VALUE_BYTES;
use rquickjs::function::{Opt, This};
use rquickjs::{Coerced, Ctx, Exception, Function, IntoJs, Object, Result, Value};

use crate::collation;
use crate::decode::decode;
use crate::encode::well_formed;
use crate::outside::outside;

const KEPT_FORMATTERS: usize = 32;
const MAX_ITEMS_IN_PARTS: usize = 10_000;

type JsString<'js> = rquickjs::String<'js>;

struct Cache<T>(RefCell<VecDeque<(String, Rc<T>)>>);

thread_local! {
    static COLLATORS: Cache<Collator> = const { Cache::new() };
    static DATES: Cache<DateTimeFormat> = const { Cache::new() };
    static LISTS: Cache<ListFormat> = const { Cache::new() };
    static NUMBERS: Cache<NumberFormat> = const { Cache::new() };
    static PLURALS: Cache<PluralRules> = const { Cache::new() };
    static RELATIVES: Cache<RelativeTimeFormat> = const { Cache::new() };
}

impl<T> Cache<T> {
    const fn new() -> Self {
        Self(RefCell::new(VecDeque::new()))
    }

    fn get(
        &self,
        ctx: &Ctx<'_>,
        key: &str,
        new: impl FnOnce(&Request) -> std::result::Result<T, Error>,
    ) -> Result<Rc<T>> {
        if let Some((_, kept)) = self.0.borrow().iter().find(|(known, _)| known == key) {
            return Ok(kept.clone());
        }
        let made = Request::parse(key).and_then(|request| new(&request));
        let made = Rc::new(made.map_err(|error| throw(ctx, error))?);
        let mut kept = self.0.borrow_mut();
        kept.push_front((key.into(), made.clone()));
        kept.truncate(KEPT_FORMATTERS);
        Ok(made)
    }
}

fn collator(ctx: &Ctx<'_>, key: &str) -> Result<Rc<Collator>> {
    COLLATORS.with(|cache| cache.get(ctx, key, Collator::new))
}

/// The key may name, third, the method of `Date` that asks.
fn date_format(ctx: &Ctx<'_>, key: &str) -> Result<Rc<DateTimeFormat>> {
    let new = |request: &Request| {
        let arguments: serde_json::Value = serde_json::from_str(key).unwrap_or_default();
        DateTimeFormat::new(request, arguments[2].as_str(), outside().time_zone())
    };
    DATES.with(|cache| cache.get(ctx, key, new))
}

fn list_format(ctx: &Ctx<'_>, key: &str) -> Result<Rc<ListFormat>> {
    LISTS.with(|cache| cache.get(ctx, key, ListFormat::new))
}

fn number_format(ctx: &Ctx<'_>, key: &str) -> Result<Rc<NumberFormat>> {
    NUMBERS.with(|cache| cache.get(ctx, key, NumberFormat::new))
}

fn plural_rules(ctx: &Ctx<'_>, key: &str) -> Result<Rc<PluralRules>> {
    PLURALS.with(|cache| cache.get(ctx, key, PluralRules::new))
}

fn relative_format(ctx: &Ctx<'_>, key: &str) -> Result<Rc<RelativeTimeFormat>> {
    RELATIVES.with(|cache| cache.get(ctx, key, RelativeTimeFormat::new))
}

/// For `js/intl.js`.
pub(crate) fn natives<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;
    macro_rules! add {
        ($($name:literal => $function:expr,)*) => {
            $(natives.set($name, Function::new(ctx.clone(), $function)?)?;)*
        };
    }
    add! {
        "resolve" => resolve,
        "locales" => locales,
        "timeZones" => codemode_intl::time_zones,
        "formatDate" => format_date,
        "formatNumber" => format_number,
        "formatRelative" => format_relative,
        "formatList" => format_list,
        "selectPlural" => select_plural,
        "compare" => compare,
    }
    Ok(natives)
}

/// Adds the methods of strings, which need no script.
pub(crate) fn add_string_natives<'js>(ctx: &Ctx<'js>, natives: &Object<'js>) -> Result<()> {
    let in_general = Function::new(ctx.clone(), locale_compare)?;
    natives.set("localeCompare", collation::with_fast_path(in_general)?)?;
    natives.set("changeCase", Function::new(ctx.clone(), change_case)?)
}

fn resolve(ctx: Ctx<'_>, service: String, key: String) -> Result<Value<'_>> {
    let resolved = match service.as_str() {
        "Collator" => collator(&ctx, &key)?.resolved.to_string(),
        "DateTimeFormat" => date_format(&ctx, &key)?.resolved.to_string(),
        "ListFormat" => list_format(&ctx, &key)?.resolved.to_string(),
        "NumberFormat" => number_format(&ctx, &key)?.resolved.to_string(),
        "PluralRules" => plural_rules(&ctx, &key)?.resolved.to_string(),
        _ => relative_format(&ctx, &key)?.resolved.to_string(),
    };
    decode(&ctx, resolved.as_bytes())
}

fn locales(ctx: Ctx<'_>, key: String, only_supported: bool) -> Result<Vec<String>> {
    let request = Request::parse(&key).map_err(|error| throw(&ctx, error))?;
    Ok(if only_supported {
        request.supported_locales()
    } else {
        request.canonical_locales()
    })
}

fn format_date(
    ctx: Ctx<'_>,
    key: String,
    time: f64,
    local_offset: i32,
    in_parts: bool,
) -> Result<Value<'_>> {
    let parts = date_format(&ctx, &key)?.format(time, local_offset);
    let parts = parts.map_err(|error| throw(&ctx, error))?;
    if in_parts {
        return written(&ctx, &parts, true);
    }
    // V8 does this too, since much code looks for a plain space before "PM".
    parts.text().replace('\u{202f}', " ").into_js(&ctx)
}

fn format_number<'js>(
    ctx: Ctx<'js>,
    key: String,
    value: Value<'js>,
    in_parts: bool,
) -> Result<Value<'js>> {
    let number = match value.as_number() {
        Some(number) => Number::from(number),
        None => Number::parse(&value.get::<String>()?).map_err(|error| throw(&ctx, error))?,
    };
    written(&ctx, &number_format(&ctx, &key)?.format(number), in_parts)
}

fn format_relative(
    ctx: Ctx<'_>,
    key: String,
    value: f64,
    unit: String,
    in_parts: bool,
) -> Result<Value<'_>> {
    let parts = relative_format(&ctx, &key)?.format(value.into(), &unit);
    written(&ctx, &parts.map_err(|error| throw(&ctx, error))?, in_parts)
}

fn format_list<'js>(
    ctx: Ctx<'js>,
    key: String,
    items: Vec<JsString<'js>>,
    in_parts: bool,
) -> Result<Value<'js>> {
    let mut texts = Vec::new();
    // The copies are outside the guest's heap, where one string may stand many times.
    let mut bytes = 0;
    for item in items {
        let text = well_formed(item)?;
        bytes += text.len() + size_of::<String>();
        if bytes > MAX_VALUE_BYTES || (in_parts && texts.len() == MAX_ITEMS_IN_PARTS) {
            return Err(Exception::throw_range(&ctx, advice::LIST_TOO_LONG));
        }
        texts.push(text);
    }
    written(&ctx, &list_format(&ctx, &key)?.format(&texts), in_parts)
}

fn select_plural(ctx: Ctx<'_>, key: String, value: f64) -> Result<&'static str> {
    Ok(plural_rules(&ctx, &key)?.select(value.into()))
}

fn compare<'js>(
    ctx: Ctx<'js>,
    key: JsString<'js>,
    Coerced(left): Coerced<JsString<'js>>,
    Coerced(right): Coerced<JsString<'js>>,
) -> Result<i32> {
    let collator = collator(&ctx, str::from_utf8(key.to_cstring()?.as_bytes())?)?;
    order(&collator, left, right)
}

fn locale_compare<'js>(
    ctx: Ctx<'js>,
    This(left): This<Value<'js>>,
    Opt(right): Opt<Value<'js>>,
    Opt(locales): Opt<Value<'js>>,
    Opt(options): Opt<Value<'js>>,
) -> Result<i32> {
    let undefined = || Value::new_undefined(ctx.clone());
    let text = |value: Value<'js>| match value.try_into_string() {
        Ok(text) => Ok(text),
        Err(other) => other.get().map(|Coerced(text)| text),
    };
    let (left, right) = (text(left)?, text(right.unwrap_or_else(undefined))?);
    if locales.is_none() {
        return order(&*collator(&ctx, "[]")?, left, right);
    }
    if options.is_none()
        && let Some(locale) = locales.as_ref().and_then(Value::as_string)
    {
        let key = serde_json::to_string(&[locale.to_string()?]).unwrap_or_default();
        return order(&*collator(&ctx, &key)?, left, right);
    }
    let arguments = vec![locales, options].into_js(&ctx)?;
    match ctx.json_stringify(arguments)? {
        Some(key) => compare(ctx, key, Coerced(left), Coerced(right)),
        None => order(&*collator(&ctx, "[]")?, left, right),
    }
}

fn order(collator: &Collator, left: JsString<'_>, right: JsString<'_>) -> Result<i32> {
    let (left, right) = (left.to_cstring()?, right.to_cstring()?);
    Ok(collator.compare(left.as_bytes(), right.as_bytes()) as i32)
}

fn change_case(ctx: Ctx<'_>, key: String, text: JsString<'_>, is_upper: bool) -> Result<String> {
    let request = Request::parse(&key).map_err(|error| throw(&ctx, error))?;
    let change = if is_upper {
        codemode_intl::to_upper_case
    } else {
        codemode_intl::to_lower_case
    };
    Ok(change(&request, &well_formed(text)?))
}

fn written<'js>(ctx: &Ctx<'js>, parts: &Parts, in_parts: bool) -> Result<Value<'js>> {
    if in_parts {
        decode(ctx, parts.to_json().to_string().as_bytes())
    } else {
        parts.text().into_js(ctx)
    }
}

fn throw(ctx: &Ctx<'_>, error: Error) -> rquickjs::Error {
    match error {
        Error::Range(message) => Exception::throw_range(ctx, &message),
        Error::Type(message) => Exception::throw_type(ctx, &message),
    }
}
