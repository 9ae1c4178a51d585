//! What all instances in a process share: the compiled guest, its imports, and the ticker.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::sync::OnceLock;

use parking_lot::Mutex;
use wasmtime::error::Context;
use wasmtime::{Config, Engine, InstancePre, Module, Result};

use crate::cache::Cache;
use crate::imports::{self, Guest};
use crate::ticker::Ticker;

static GUEST: &[u8] = include_bytes!("../prebuilt/guest.wasm.zst");
static GUEST_DIGEST: &str = include_str!("../prebuilt/guest.sha256");

/// The engine stops a recursion by the stack in linear memory. Its frames on this one, the thread's
/// own, are up to sixteen times as large.
pub(crate) const NATIVE_STACK_BYTES: usize = 32 << 20;

pub(crate) const NO_THREAD: &str = "there is no thread for it; raise the limit on processes \
                                    (`ulimit -u`, or the container's pids limit)";

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

pub(crate) struct Runtime {
    pub guest: InstancePre<Guest>,
    pub ticker: Ticker,
}

impl Runtime {
    pub(crate) fn is_loaded() -> bool {
        RUNTIME.get().is_some()
    }

    /// The first call may take seconds. A failure is not kept, since its cause may pass.
    pub(crate) fn get() -> Result<&'static Self> {
        static LOADING: Mutex<()> = Mutex::new(());
        let _alone = LOADING.lock();
        if let Some(runtime) = RUNTIME.get() {
            return Ok(runtime);
        }
        let engine = Engine::new(&config())?;
        let runtime = Self {
            guest: imports::link(&module(&engine)?)?,
            ticker: Ticker::start(engine).context(NO_THREAD)?,
        };
        Ok(RUNTIME.get_or_init(|| runtime))
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(NATIVE_STACK_BYTES)
        .async_stack_size(NATIVE_STACK_BYTES)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .table_lazy_init(false)
        // Only Windows cannot do without.
        .native_unwind_info(cfg!(windows));
    config
}

fn module(engine: &Engine) -> Result<Module> {
    let mut key = DefaultHasher::new();
    (GUEST_DIGEST, engine.precompile_compatibility_hash()).hash(&mut key);
    let cache = Cache::new(key.finish());
    if let Some(module) = cache.load(engine) {
        return Ok(module);
    }
    tracing::warn!("compiling the sandbox for this machine, which takes some seconds, once");
    let mut wasm = Vec::new();
    ruzstd::decoding::StreamingDecoder::new(GUEST)?.read_to_end(&mut wasm)?;
    // Wasmtime would otherwise start rayon's global threads, which never end.
    let threads = rayon::ThreadPoolBuilder::new().build().context(NO_THREAD)?;
    let compiled = threads.install(|| Module::new(engine, wasm))?;
    if let Err(error) = cache.store(&compiled) {
        tracing::warn!(
            "the compiled sandbox cannot be kept, so each start will compile it: {error}; set \
             CODEMODE_CACHE_DIR to a folder that you can write"
        );
    }
    // Mapped from its file, it takes memory only as far as it is used, and processes share that.
    let module = cache.load(engine).unwrap_or(compiled);
    codemode_executor::release_free_memory();
    Ok(module)
}
