//! Reads a document, and each file in its folder that it refers to.

use std::collections::HashMap;

use codemode::config::OpenApiSettings;
use indexmap::IndexSet;
use serde_json::Value;
use tokio::task::spawn_blocking;
use url::Url;

use super::Document;
use super::fetch::Fetcher;
use super::parse::parse;
use crate::credentials::Credentials;
use crate::http::shown;

const MAX_FILES: usize = 10_000;

pub(crate) async fn load(
    settings: &OpenApiSettings,
    credentials: &Credentials,
) -> Result<Document, String> {
    let address = Url::from_file_path(&settings.document)
        .or_else(|()| Url::parse(&settings.document))
        .map_err(|error| format!("its `openapi` is no file or URL ({error}); mend the config"))?;
    let base = settings
        .base_url
        .as_deref()
        .and_then(|it| Url::parse(it).ok());
    let mut fetcher = Fetcher::new(credentials, base.as_ref().unwrap_or(&address).origin());
    let unreadable = |why| format!("its document {} cannot be read: {why}", shown(&address));

    let (location, bytes) = fetcher.fetch(&address, None).await.map_err(unreadable)?;
    let main = File::parse(bytes, &location, &location)
        .await
        .map_err(unreadable)?;
    let folder = location.join(".").unwrap_or_else(|_| location.clone());
    let mut wanted = main.references;
    let mut others = HashMap::new();
    while let Some(url) = wanted.get_index(others.len()).cloned() {
        if others.len() == MAX_FILES {
            return Err(unreadable("it refers to over 10,000 files".into()));
        }
        let file = match fetcher.fetch(&url, Some(&folder)).await {
            Ok((_, bytes)) => File::parse(bytes, &url, &location).await,
            Err(why) => Err(why),
        };
        let tree = match file {
            Ok(file) => {
                wanted.extend(file.references);
                Ok(file.tree)
            }
            Err(why) => Err(format!("a $ref names {}: {why}", shown(&url))),
        };
        others.insert(url.into(), tree);
    }
    Ok(Document {
        address,
        location,
        root: main.tree,
        others,
    })
}

struct File {
    tree: Value,
    /// The other files that it names.
    references: IndexSet<Url>,
}

impl File {
    async fn parse(bytes: Vec<u8>, own: &Url, main: &Url) -> Result<Self, String> {
        let mut linker = Linker {
            own: own.clone(),
            main: main.clone(),
            references: IndexSet::new(),
        };
        let parsing = spawn_blocking(move || {
            let mut tree = parse(&bytes)?;
            linker.link(&mut tree);
            let references = linker.references;
            Ok(Self { tree, references })
        });
        parsing.await.map_err(|error| error.to_string())?
    }
}

/// Rewrites each `$ref` so that it means the same wherever it is read: a bare fragment for the main
/// file, and a whole URL for any other.
struct Linker {
    own: Url,
    main: Url,
    references: IndexSet<Url>,
}

impl Linker {
    /// The parser has bounded the depth.
    fn link(&mut self, value: &mut Value) {
        if let Some(Value::String(reference)) = value.get_mut("$ref") {
            self.rewrite(reference);
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.link(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.link(member)),
            _ => {}
        }
    }

    fn rewrite(&mut self, reference: &mut String) {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let Ok(file) = self.own.join(file) else {
            return;
        };
        if file == self.main {
            *reference = format!("#{pointer}");
        } else {
            *reference = format!("{file}#{pointer}");
            self.references.insert(file);
        }
    }
}
