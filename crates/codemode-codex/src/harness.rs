//! Which turns Codex takes, and the steps of one.

use codemode_harness::codemode::BoxFuture;
use codemode_harness::{
    Attempt, AttemptResult, Harness, ModelError, Route, RuntimeArtifact, Support,
};

use crate::program::Program;
use crate::server::Server;
use crate::settings::{KEY_VARIABLE, OFFICIAL_ENDPOINTS};
use crate::thread::Thread;
use crate::turn;

pub(crate) const ID: &str = "codex";

/// It offers no finalisation, because Codex shows a model some tools of its own in every turn.
pub(crate) struct Codex {
    pub program: Program,
}

impl Harness for Codex {
    fn id(&self) -> &str {
        ID
    }

    fn label(&self) -> &str {
        "Codex"
    }

    fn supports(&self, route: &Route) -> Support {
        if route.has_overrides {
            Support::No(
                "it cannot use the provider's headers, params, proxy or tls; remove them".into(),
            )
        } else if is_compatible(route) {
            Support::Yes { priority: 100 }
        } else {
            Support::No(r#"the provider lacks runtimePolicy: { compatibleIds: ["codex"] }"#.into())
        }
    }

    fn resolve_model_alias(&self, name: &str) -> Option<String> {
        name.strip_prefix("codex/")
            .map(|model| format!("openai/{model}"))
    }

    fn run_attempt<'a>(
        &'a self,
        attempt: &'a Attempt,
    ) -> BoxFuture<'a, Result<AttemptResult, ModelError>> {
        Box::pin(async {
            let program = self.program.find()?;
            let mut artifact = None;
            if attempt.wants_runtime_artifact() {
                artifact = Some(program.artifact()?);
            }
            let model = attempt.model();
            let key = model.api_key.as_deref().map(|key| (KEY_VARIABLE, key));
            let mut server = Server::start(&program.0, key, model.stall_timeout)?;
            let result = run_on(&mut server, attempt).await;
            server.stop().await;
            let mut result = result?;
            result.runtime_artifact = artifact;
            Ok(result)
        })
    }

    fn validate_runtime_artifact(&self, expected: &RuntimeArtifact) -> bool {
        self.program
            .find()
            .and_then(|program| program.artifact())
            .is_ok_and(|artifact| artifact == *expected)
    }

    fn owns_auth_bootstrap(&self) -> bool {
        true
    }
}

/// The provider's declared ids decide. Without any, only OpenAI's own Responses API will do.
fn is_compatible(route: &Route) -> bool {
    if let Some(ids) = &route.compatible_ids {
        return ids.iter().any(|id| id == ID);
    }
    route.api == "openai-responses" && OFFICIAL_ENDPOINTS.iter().any(|url| route.is_at(url))
}

/// Opens the session's thread on a server that has just started, and runs the turn there.
async fn run_on(server: &mut Server, attempt: &Attempt) -> Result<AttemptResult, ModelError> {
    let opening = async {
        server.initialize().await?;
        Thread::open(server, attempt).await
    };
    let thread = tokio::select! {
        biased;
        () = attempt.cancellation().cancelled() => return Err(ModelError::fatal("cancelled")),
        thread = opening => thread?,
    };
    turn::run(server, attempt, &thread).await
}
