//! Runs `work.js` in a bare engine. A real worker could not write what the engine has counted.

use std::error::Error;

use rquickjs::{CatchResultExt, Context, Promise, Runtime};

/// As the guest's heap does. The engine's own rule would make the collector seem hot.
const GARBAGE_BYTES: usize = 32 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let runtime = Runtime::new()?;
    runtime.set_gc_threshold(GARBAGE_BYTES);
    Context::full(&runtime)?.with(|ctx| {
        let work = ctx.eval::<Promise<'_>, _>(include_str!("work.js"));
        let done = work.and_then(|work| work.finish::<()>());
        Ok(done.catch(&ctx).map_err(|error| error.to_string())?)
    })
}
