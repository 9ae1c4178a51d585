//! The native half of `URL`, `TextEncoder` and `TextDecoder`.

use std::collections::BTreeMap;

use rquickjs::{Ctx, Function, Object, Result, TypedArray};
use url::{Url, form_urlencoded, quirks};

use crate::encode::well_formed;

/// A longer URL counts as invalid, because its copies here are outside the guest's heap.
const MAX_URL_BYTES: usize = 2 << 20;

pub(crate) fn natives<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;
    natives.set("parseUrl", Function::new(ctx.clone(), parse_url)?)?;
    natives.set("changeUrl", Function::new(ctx.clone(), change_url)?)?;
    natives.set("formEncode", Function::new(ctx.clone(), form_encode)?)?;
    natives.set("formDecode", Function::new(ctx.clone(), form_decode)?)?;
    natives.set("utf8Encode", Function::new(ctx.clone(), utf8_encode)?)?;
    natives.set("utf8Decode", Function::new(ctx.clone(), utf8_decode)?)?;
    Ok(natives)
}

type Parts = BTreeMap<&'static str, String>;

fn parse_url(input: String, base: Option<String>) -> Option<Parts> {
    if input.len() + base.as_ref().map_or(0, String::len) > MAX_URL_BYTES {
        return None;
    }
    let base = base.as_deref().map(Url::parse).transpose().ok()?;
    Url::options()
        .base_url(base.as_ref())
        .parse(&input)
        .ok()
        .as_ref()
        .map(parts)
}

/// As in a browser, a value that does not fit its part is ignored.
fn change_url(href: String, part: String, value: String) -> Option<Parts> {
    let mut url = Url::parse(&href)
        .ok()
        .filter(|_| href.len() + value.len() <= MAX_URL_BYTES)?;
    match part.as_str() {
        "href" => url = Url::parse(&value).ok()?,
        "protocol" => quirks::set_protocol(&mut url, &value).unwrap_or(()),
        "username" => quirks::set_username(&mut url, &value).unwrap_or(()),
        "password" => quirks::set_password(&mut url, &value).unwrap_or(()),
        "host" => quirks::set_host(&mut url, &value).unwrap_or(()),
        "hostname" => quirks::set_hostname(&mut url, &value).unwrap_or(()),
        "port" => quirks::set_port(&mut url, &value).unwrap_or(()),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    Some(parts(&url))
}

fn parts(url: &Url) -> Parts {
    let parts = [
        ("href", quirks::href(url)),
        ("origin", &quirks::origin(url)),
        ("protocol", quirks::protocol(url)),
        ("username", quirks::username(url)),
        ("password", quirks::password(url)),
        ("host", quirks::host(url)),
        ("hostname", quirks::hostname(url)),
        ("port", quirks::port(url)),
        ("pathname", quirks::pathname(url)),
        ("search", quirks::search(url)),
        ("hash", quirks::hash(url)),
    ];
    parts
        .into_iter()
        .map(|(part, value)| (part, value.to_owned()))
        .collect()
}

fn form_encode(text: String) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Decodes one name or value, which holds no `&`.
fn form_decode(text: String) -> String {
    form_urlencoded::parse(format!("={text}").as_bytes())
        .map(|(_, value)| value)
        .collect()
}

fn utf8_encode<'js>(ctx: Ctx<'js>, text: rquickjs::String<'js>) -> Result<TypedArray<'js, u8>> {
    // Copied, so that the bytes count against the heap.
    TypedArray::new_copy(ctx, well_formed(text)?)
}

/// `None` if `fatal` and the bytes are not UTF-8.
fn utf8_decode(bytes: TypedArray<'_, u8>, fatal: bool) -> Option<String> {
    // SAFETY: the slice stays valid while no guest code runs, and none does before it is copied.
    let bytes = unsafe { bytes.as_bytes() }.unwrap_or_default();
    (!fatal || str::from_utf8(bytes).is_ok()).then(|| String::from_utf8_lossy(bytes).into_owned())
}
