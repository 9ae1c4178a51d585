//! Fetches a model from Hugging Face into the user's cache, once.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use codemode_system::{cache_dir, private};
use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};

use crate::encoder::Design;
use crate::files::{CONFIG, File, POOLING, TOKENIZER, WEIGHTS};
use crate::problem::{Cause, Problem};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// For the answer to begin, and for each piece of it.
const TIMEOUT: Duration = Duration::from_secs(30);
const PIECE_BYTES: usize = 256 << 10;

/// Gives the model's folder. `progress` is told the bytes of the weights so far, and in all.
pub(crate) fn fetch(name: &str, progress: impl FnMut(u64, u64)) -> Result<PathBuf, Problem> {
    let folder = cache_dir()?.join("models").join(name);
    // The weights come last, so with them the model is whole.
    if WEIGHTS.is_in(&folder) {
        return Ok(folder);
    }
    private::create_folder(&folder)?;
    let lock = fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    if WEIGHTS.is_in(&folder) {
        return Ok(folder);
    }
    let hub = Repository::new(name, &folder)?;
    hub.download(CONFIG, |_, _| {})?;
    match hub.download(POOLING, |_, _| {}) {
        Err(Problem::Refused { status, .. }) if status == StatusCode::NOT_FOUND => {}
        pooling => pooling?,
    }
    // A model that cannot be run is refused before its large files are fetched.
    Design::read(&folder)?;
    hub.download(TOKENIZER, |_, _| {})?;
    hub.download(WEIGHTS, progress)?;
    Ok(folder)
}

struct Repository<'a> {
    client: Client,
    url: String,
    token: Option<String>,
    folder: &'a Path,
}

impl<'a> Repository<'a> {
    fn new(name: &str, folder: &'a Path) -> Result<Self, Problem> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into());
        // An embedder may have chosen a provider already, and then that one stays.
        #[allow(deprecated, reason = "ring builds much faster than aws-lc")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent(concat!("codemode/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT);
        Ok(Self {
            client: client.build().map_err(|error| unreachable(CONFIG, error))?,
            url: format!("{}/{name}/resolve/main", endpoint.trim_end_matches('/')),
            token: variable("HF_TOKEN"),
            folder,
        })
    }

    fn download(&self, file: File, mut progress: impl FnMut(u64, u64)) -> Result<(), Problem> {
        let mut response = self.request(file)?;
        let total = response.content_length().unwrap_or(0);
        file.check_size(total)?;
        // One name for all attempts, so that those which were cut off do not pile up.
        let partial = self.folder.join("partial");
        let mut copy = fs::File::create(&partial)?;
        let mut piece = vec![0; PIECE_BYTES];
        let mut done = 0;
        loop {
            let read = response.read(&mut piece);
            let length = read.map_err(|error| unreachable(file, error))?;
            if length == 0 {
                break;
            }
            done += length as u64;
            file.check_size(done)?;
            copy.write_all(&piece[..length])?;
            progress(done, total.max(done));
        }
        copy.sync_all()?;
        drop(copy);
        let path = self.folder.join(file.name);
        private::create_folder(path.parent().unwrap_or(self.folder))?;
        Ok(fs::rename(partial, path)?)
    }

    fn request(&self, file: File) -> Result<Response, Problem> {
        let mut request = self.client.get(format!("{}/{}", self.url, file.name));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        // A redirect's URL is signed, and an endpoint's may hold a password.
        let sent = request.send();
        let response = sent.map_err(|error| unreachable(file, error.without_url()))?;
        match response.status() {
            StatusCode::OK => Ok(response),
            status => Err(Problem::Refused {
                file: file.name,
                status,
            }),
        }
    }
}

fn unreachable(file: File, cause: impl Into<Cause>) -> Problem {
    Problem::Unreachable {
        file: file.name,
        cause: cause.into(),
    }
}
