//! A config's sources of tools, of every kind.

use codemode::{CodeMode, Config, RunningSource, ToolSource};
use codemode_mcp::{Audience, Servers};
use codemode_openapi::RestApi;

pub(crate) struct Sources {
    pub servers: Servers,
    rest_apis: Vec<(RestApi, RunningSource)>,
    codemode: CodeMode,
}

impl Sources {
    pub(crate) fn start(codemode: &CodeMode, audience: Audience) -> Self {
        let mut sources = Self {
            servers: Servers::start_for(codemode, audience),
            rest_apis: Vec::new(),
            codemode: codemode.clone(),
        };
        sources.start_missing_apis(codemode.config());
        sources
    }

    /// A name may pass from one kind to another, so all that goes is gone before anything starts.
    pub(crate) async fn update(&mut self, config: &Config) {
        let wanted: Vec<_> = RestApi::all(config).collect();
        let outdated: Vec<_> = self
            .rest_apis
            .extract_if(.., |(api, _)| !wanted.contains(api))
            .collect();
        for (api, running) in outdated {
            running.stop().await;
            self.codemode.remove_source(api.name());
        }
        self.servers.update(config).await;
        self.start_missing_apis(config);
    }

    pub(crate) async fn stop(self) {
        self.servers.stop().await;
        for (_, running) in self.rest_apis {
            running.stop().await;
        }
    }

    fn start_missing_apis(&mut self, config: &Config) {
        for api in RestApi::all(config) {
            if !self.rest_apis.iter().any(|(running, _)| *running == api) {
                self.rest_apis
                    .push((api.clone(), self.codemode.add_source(api)));
            }
        }
    }
}
