//! One config entry as a source of tools.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use codemode::catalog::SourceFilter;
use codemode::config::{Endpoint, OpenApiSettings, Server, Writes};
use codemode::{
    BoxFuture, Cancellation, Config, SourceLink, SourceProblem, SourceState, SourceTools,
    ToolDefinition, ToolSource,
};
use codemode_advice::clip;
use codemode_mcp::{Login, LoginError, OAuthClient};
use codemode_system::plain_http_warning;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::call::{Api, OperationTool, Routes};
use crate::credentials::Credentials;
use crate::document::{self, Document, prose};
use crate::operation::Operation;
use crate::reading::{self, Reading};
use crate::{addresses, http};

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const MAX_WARNINGS: usize = 20;
const MAX_PROBLEM_CHARS: usize = 600;
const MAX_INSTRUCTIONS_CHARS: usize = 4000;

/// A REST API that a config names. Hand it to [`CodeMode::add_source`](codemode::CodeMode::add_source),
/// whose executor must be tokio's.
#[derive(Clone)]
pub struct RestApi {
    config: Config,
    server: Server,
    settings: OpenApiSettings,
}

impl RestApi {
    /// One for each enabled entry that has `openapi`. Nothing is read yet.
    pub fn all(config: &Config) -> impl Iterator<Item = Self> {
        config
            .servers()
            .iter()
            .filter_map(|server| match &server.endpoint {
                Ok(Endpoint::OpenApi(settings)) => Some(Self {
                    config: config.clone(),
                    server: server.clone(),
                    settings: settings.clone(),
                }),
                _ => None,
            })
    }

    /// Reads the document, and begins a sign-in with OAuth. `more_scopes` are asked for beside the
    /// config's.
    ///
    /// # Errors
    /// Those of [`Login::begin`]. A document that cannot be used is [`LoginError::Refused`].
    pub async fn login(&self, more_scopes: &[String]) -> Result<Login, LoginError> {
        let (_, api) = self.open().await.map_err(LoginError::Refused)?;
        api.oauth.login(more_scopes).await
    }

    async fn open(&self) -> Result<(Document, Api), String> {
        let credentials = Credentials::new(&self.settings, self.config.secrets())?;
        let document = document::load(&self.settings, &credentials).await?;
        if document.version().is_none() {
            return Err("its document has no `openapi` or `swagger` version; check that it is the right file".into());
        }
        for scheme in document.security_schemes() {
            credentials.hide_value_of(scheme["name"].as_str().unwrap_or_default());
        }
        let base = addresses::base(&self.settings, &document)?;
        let oauth = addresses::oauth(&self.settings, &document, &base)?;
        let api = Api {
            name: self.server.name.clone(),
            client: http::client_for(&base)?,
            oauth: OAuthClient::new(&self.config, &self.server.name, base.as_str(), oauth)
                .map_err(|error| error.to_string())?,
            routes: Routes::default(),
            stopped: Cancellation::default(),
            credentials,
            base,
        };
        Ok((document, api))
    }

    /// Reports the tools, unless it fails.
    async fn start(&self, link: &SourceLink) -> Result<Arc<Api>, String> {
        let (document, api) = self.open().await?;
        let (source, link) = (self.clone(), link.clone());
        let reporting = spawn_blocking(move || {
            let (api, tools) = source.tools(document, api)?;
            link.report(SourceState::Up(tools));
            Ok(api)
        });
        reporting.await.map_err(|error| error.to_string())?
    }

    fn tools(&self, document: Document, mut api: Api) -> Result<(Arc<Api>, SourceTools), String> {
        let Reading {
            operations,
            mut warnings,
        } = reading::read(&document, &api.credentials)?;
        for (_, operation) in &operations {
            api.routes.add(&operation.method, &operation.path);
        }
        let Server {
            name,
            include_tools,
            exclude_tools,
            ..
        } = &self.server;
        let filter = SourceFilter::new(name, include_tools.as_deref(), exclude_tools)
            .map_err(|error| format!("its filter is wrong ({error})"))?;
        let mut first_warnings = Vec::new();
        for glob in filter.unmatched(operations.iter().map(|(tool, _)| tool.name.as_str())) {
            first_warnings.push(format!("no operation matches {glob:?}; check its filter"));
        }
        if api.credentials.has_secret() {
            first_warnings.extend(plain_http_warning(
                api.base.as_str(),
                [("authorization", "")],
            ));
        }
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.split_off(MAX_WARNINGS).len();
            warnings.insert(format!("its document has {more} more faults"));
        }

        let api = Arc::new(api);
        let mut offer = SourceTools::default();
        for (definition, operation) in operations {
            if filter.keeps(&definition.name)
                && let Some(tool) = self.tool(definition, operation, &api)
            {
                offer.tools.push(Arc::new(tool));
            }
        }
        let version = document.version().unwrap_or_default();
        let info = &document.root["info"];
        let about = [
            prose(&info["title"], 200),
            prose(&info["description"], MAX_INSTRUCTIONS_CHARS),
        ];
        offer.summary = format!("{version} at {}", http::shown(&api.base));
        offer.instructions = about.join("\n").trim().into();
        offer.warnings = first_warnings.into_iter().chain(warnings).collect();
        Ok((api, offer))
    }

    /// `None` for a write that the entry hides.
    fn tool(
        &self,
        mut definition: ToolDefinition,
        mut operation: Operation,
        api: &Arc<Api>,
    ) -> Option<OperationTool> {
        let is_read = definition.replay_safe;
        definition.needs_approval = match self.settings.writes {
            Writes::Ask if !is_read => true,
            Writes::Deny if !is_read => return None,
            _ => self.server.needs_approval(&definition.name, is_read),
        };
        definition.timeout = self.server.request_timeout;
        operation
            .server
            .take_if(|_| self.settings.base_url.is_some());
        Some(OperationTool {
            definition,
            operation: Arc::new(operation),
            api: api.clone(),
        })
    }

    /// A document from the web is asked for until it comes.
    async fn start_patiently(&self, link: &SourceLink) -> Option<Arc<Api>> {
        let mut retry = FIRST_RETRY;
        loop {
            let problem = match self.start(link).await {
                Ok(api) => return Some(api),
                Err(problem) => clip(&self.config.secrets().redact(&problem), MAX_PROBLEM_CHARS),
            };
            if retry == FIRST_RETRY {
                tracing::warn!("the server {} is unavailable: {problem}", self.server.name);
            }
            link.report(SourceState::Down(SourceProblem::new(problem)));
            if !self.settings.document.contains("://") {
                return None;
            }
            sleep(retry).await;
            retry = (retry * 2).min(LONGEST_RETRY);
        }
    }
}

impl ToolSource for RestApi {
    fn name(&self) -> &str {
        &self.server.name
    }

    fn identity(&self) -> String {
        let base_url = self.settings.base_url.as_deref();
        base_url.unwrap_or(&self.settings.document).into()
    }

    fn max_concurrency(&self) -> Option<usize> {
        self.server.max_concurrency
    }

    fn serve(self: Box<Self>, link: SourceLink) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let api = tokio::select! {
                api = self.start_patiently(&link) => api,
                () = link.stopped() => None,
            };
            if let Some(api) = api {
                let _until_stopped = api.stopped.on_drop();
                api.oauth.keep_tokens_until(link.stopped()).await;
            }
        })
    }
}

/// Whether the two have the same entry.
impl PartialEq for RestApi {
    fn eq(&self, other: &Self) -> bool {
        self.server == other.server
    }
}

impl fmt::Debug for RestApi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut api = formatter.debug_struct("RestApi");
        api.field("name", &self.server.name).finish_non_exhaustive()
    }
}
