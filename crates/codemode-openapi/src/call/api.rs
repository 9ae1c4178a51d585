//! What all the operations of one API share, and the sending of a request there.

use std::time::{Duration, SystemTime};

use codemode::{CallContext, Cancellation, ToolError};
use codemode_advice::rest as advice;
use codemode_mcp::OAuthClient;
use reqwest::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Request, Response, StatusCode};
use url::Url;

use super::routes::Routes;
use crate::credentials::Credentials;
use crate::http::{self, MAX_REDIRECTS, explained};
use crate::operation::is_read;

const MAX_RETRIES: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Api {
    pub name: String,
    pub base: Url,
    pub client: Client,
    pub credentials: Credentials,
    pub oauth: OAuthClient,
    pub routes: Routes,
    /// A cell may outlast the entry, and must not go on with its credentials.
    pub stopped: Cancellation,
}

impl Api {
    /// A write goes out once. A read follows redirects within the origin, is sent again with a
    /// newer token, and waits when it is told to.
    pub(super) async fn send(
        &self,
        mut request: Request,
        context: &CallContext,
    ) -> Result<Response, ToolError> {
        if self.stopped.is_cancelled() {
            return Err(self.broken(advice::STOPPED, false));
        }
        for (name, value) in context.trace.iter().flat_map(|trace| trace.fields()) {
            request
                .headers_mut()
                .entry(name)
                .or_insert(value.try_into()?);
        }
        let mut token = self.token(None).await?;
        let mut has_renewed = false;
        let mut redirects = 0..MAX_REDIRECTS;
        let mut retries = 0..MAX_RETRIES;
        loop {
            let again = is_read(request.method())
                .then(|| request.try_clone())
                .flatten();
            let response = self.send_once(request, token.as_deref()).await?;
            let is_token_refused = response.status() == StatusCode::UNAUTHORIZED && token.is_some();
            let has_newer_token = is_token_refused && !has_renewed && {
                has_renewed = true;
                token = self.token(token).await?;
                token.is_some()
            };
            let Some(again) = again else {
                return Ok(response);
            };
            request = again;
            if has_newer_token {
                continue;
            }
            if let Some(target) = http::redirect(&response)
                && target.origin() == self.base.origin()
                && redirects.next().is_some()
            {
                *request.url_mut() = self.credentials.added_to(target);
            } else if let Some(wait) = wait_asked_for(&response)
                && wait <= MAX_WAIT
                && retries.next().is_some()
            {
                context.untimed(tokio::time::sleep(wait)).await;
            } else {
                return Ok(response);
            }
        }
    }

    async fn send_once(
        &self,
        mut request: Request,
        token: Option<&str>,
    ) -> Result<Response, ToolError> {
        if let Some(token) = token {
            request.headers_mut().insert(
                AUTHORIZATION,
                HeaderValue::try_from(format!("Bearer {token}"))?,
            );
        }
        let is_write = !is_read(request.method());
        self.client.execute(request).await.map_err(|error| {
            let may_have_acted = is_write && !error.is_connect();
            self.broken(&explained(error), may_have_acted)
        })
    }

    async fn token(&self, refused: Option<String>) -> Result<Option<String>, ToolError> {
        if self.credentials.has_authorization() {
            return Ok(None);
        }
        let token = self.oauth.token(refused).await;
        let token = token.map_err(|error| self.broken(&error.to_string(), false))?;
        if let Some(token) = &token {
            self.credentials.secrets.add(token);
        }
        Ok(token)
    }

    pub(super) fn broken(&self, cause: &str, may_have_acted: bool) -> ToolError {
        let message = advice::failed(&self.name, cause, may_have_acted);
        let error = ToolError::new(self.credentials.all_secrets.redact(&message));
        if may_have_acted {
            error.cut_off()
        } else {
            error
        }
    }
}

pub(super) fn wait_asked_for(response: &Response) -> Option<Duration> {
    if !matches!(response.status().as_u16(), 429 | 503) {
        return None;
    }
    let asked = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = asked.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let time = httpdate::parse_http_date(asked).ok()?;
    Some(time.duration_since(SystemTime::now()).unwrap_or_default())
}
