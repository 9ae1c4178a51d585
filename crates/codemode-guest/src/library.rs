//! The JavaScript that we ship. Most of it is compiled only when a cell first uses it.

use rquickjs::context::EvalOptions;
use rquickjs::{Ctx, Function, Object, Result, TypedArray, Value};
use sha2::Digest;

use crate::{chance, csv, web};

/// Evaluates a script that is one function.
pub(crate) fn function<'js>(ctx: &Ctx<'js>, script: &str) -> Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.filename = Some("<runtime>".into());
    ctx.eval_with_options(script, options)
}

/// Runs the script of this name, and gives what it makes.
pub(crate) fn load<'js>(ctx: Ctx<'js>, name: String) -> Result<Value<'js>> {
    let (script, natives) = match name.as_str() {
        "buffer" => (include_str!("js/buffer.js"), web::natives(&ctx)?),
        "clone" => (include_str!("js/clone.js"), Object::new(ctx.clone())?),
        "csv" => (include_str!("js/csv.js"), csv::natives(&ctx)?),
        "text" => (include_str!("js/text.js"), web::natives(&ctx)?),
        "url" => (include_str!("js/url.js"), web::natives(&ctx)?),
        "crypto" => (include_str!("js/crypto.js"), crypto_natives(&ctx)?),
        #[cfg(feature = "intl")]
        "intl" => (include_str!("js/intl.js"), crate::intl::natives(&ctx)?),
        _ => return Ok(Value::new_undefined(ctx)),
    };
    function(&ctx, script)?.call((natives,))
}

fn crypto_natives<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;
    natives.set("digest", Function::new(ctx.clone(), digest)?)?;
    natives.set("randomBytes", Function::new(ctx.clone(), random_bytes)?)?;
    Ok(natives)
}

/// `None` for an algorithm that there is not.
fn digest<'js>(
    ctx: Ctx<'js>,
    algorithm: String,
    bytes: TypedArray<'js, u8>,
) -> Result<Option<TypedArray<'js, u8>>> {
    // SAFETY: the slice stays valid while no guest code runs, and none does before it is hashed.
    let bytes = unsafe { bytes.as_bytes() }.unwrap_or_default();
    let hash = match algorithm.as_str() {
        "SHA-1" => sha1::Sha1::digest(bytes).to_vec(),
        "SHA-256" => sha2::Sha256::digest(bytes).to_vec(),
        "SHA-384" => sha2::Sha384::digest(bytes).to_vec(),
        "SHA-512" => sha2::Sha512::digest(bytes).to_vec(),
        _ => return Ok(None),
    };
    TypedArray::new_copy(ctx, hash).map(Some)
}

fn random_bytes(ctx: Ctx<'_>, count: u32) -> Result<TypedArray<'_, u8>> {
    TypedArray::new_copy(ctx, chance::bytes(count as usize))
}
