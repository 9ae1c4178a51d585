//! The bytes of a document's files, from the disk or the web.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use reqwest::Client;
use tokio::task::spawn_blocking;
use url::{Origin, Url};

use crate::credentials::Credentials;
use crate::http::{self, MAX_REDIRECTS, explained};

/// Of all the files together.
const MAX_BYTES: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Fetcher<'a> {
    credentials: &'a Credentials,
    /// The only origin that gets them.
    api: Origin,
    /// That of the last origin which was asked.
    client: Option<(Origin, Client)>,
    room: usize,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(credentials: &'a Credentials, api: Origin) -> Self {
        Self {
            credentials,
            api,
            client: None,
            room: MAX_BYTES,
        }
    }

    /// A file's real address and its bytes. Given a `folder`, no link or redirect leads out of it.
    pub(super) async fn fetch(
        &mut self,
        url: &Url,
        folder: Option<&Url>,
    ) -> Result<(Url, Vec<u8>), String> {
        let check = |url: &Url| match folder {
            Some(folder) if !url.as_str().starts_with(folder.as_str()) => {
                Err("it is outside the document's folder, so it is not read".to_owned())
            }
            _ => Ok(()),
        };
        check(url)?;
        let (location, bytes) = if http::is_web(url) {
            self.download(url.clone(), check).await?
        } else {
            let path = url
                .to_file_path()
                .map_err(|()| "it is no file or web address")?;
            let path = dunce::canonicalize(path).map_err(|error| error.to_string())?;
            let location = Url::from_file_path(&path).map_err(|()| "its path is not whole")?;
            check(&location)?;
            let room = self.room;
            let bytes = spawn_blocking(move || read(&path, room)).await;
            let bytes = bytes.unwrap_or_else(|error| Err(error.into()));
            (location, bytes.map_err(|error| error.to_string())?)
        };
        let room = self.room.checked_sub(bytes.len());
        self.room = room.unwrap_or(0);
        room.ok_or("the document is over 64 MiB; split it")?;
        Ok((location, bytes))
    }

    async fn download(
        &mut self,
        mut url: Url,
        check: impl Fn(&Url) -> Result<(), String>,
    ) -> Result<(Url, Vec<u8>), String> {
        for _ in 0..=MAX_REDIRECTS {
            let client = self.client_for(&url)?;
            let mut request = client.get(url.clone());
            if url.origin() == self.api {
                let headers = self.credentials.headers.clone();
                request = client
                    .get(self.credentials.added_to(url.clone()))
                    .headers(headers);
            }
            let response = request.timeout(TIMEOUT).send().await.map_err(explained)?;
            if let Some(target) = http::redirect(&response) {
                check(&target)?;
                url = target;
            } else if response.status().is_success() {
                return Ok((
                    url,
                    http::body(response, self.room).await.map_err(explained)?,
                ));
            } else {
                return Err(format!("HTTP {}", response.status()));
            }
        }
        Err("it redirects without end".into())
    }

    fn client_for(&mut self, url: &Url) -> Result<Client, String> {
        match &self.client {
            Some((origin, client)) if *origin == url.origin() => Ok(client.clone()),
            _ => Ok(self
                .client
                .insert((url.origin(), http::client_for(url)?))
                .1
                .clone()),
        }
    }
}

/// The file, or a little more than `limit` bytes of it.
fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is no file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
