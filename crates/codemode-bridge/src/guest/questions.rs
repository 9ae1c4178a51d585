//! Answers a guest's questions about the catalog, its saved results and its scripts.

use std::sync::Arc;

use codemode_advice::{calls, hints, names::NO_FUNCTION};
use codemode_catalog::{Among, Catalog, Entry, Server};
use codemode_config::Script;
use codemode_vm::{Query, Rejection, Reply, Request};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::names::{self, Missed, Name};
use super::reply::{self, json, json_array};
use super::requests::{Question, Search};
use super::{api, files};
use crate::embedding::Embedding;
use crate::quota::Quota;
use crate::saved::Results;
use crate::scripts::Scripts;
use crate::settings::SearchLimit;
use crate::shape::Shapes;
use crate::tools::{Toolset, View};
use crate::usage::Usage;

/// How many levels an answer may put around a value.
const ENVELOPE_LEVELS: usize = 2;

/// Answers for all the cells of one run.
pub(crate) struct Answerer {
    pub quota: Arc<Quota>,
    pub results: Results,
    pub scripts: Scripts,
    pub shapes: Option<Arc<Shapes>>,
    pub usage: Arc<Usage>,
    pub search_limit: SearchLimit,
    pub embedding: Option<Arc<Embedding>>,
}

pub(crate) struct Answered {
    pub query: Query,
    pub reply: Reply,
    pub findings: Findings,
}

/// What a cell's questions have shown about its mistakes.
#[derive(Default)]
pub(crate) struct Findings {
    pub hint: Option<String>,
    /// The last name that the guest looked for in vain.
    pub missed: Option<Missed>,
}

impl Findings {
    pub(crate) fn add(&mut self, later: Self) {
        self.hint = later.hint.or(self.hint.take());
        self.missed = later.missed.or(self.missed.take());
    }

    fn look_up(&mut self, toolset: &Toolset, name: Name) -> Reply {
        let exists = name.exists(toolset);
        if !exists && !name.is_the_engines() {
            self.missed = Some(Missed::Name(name));
        }
        json(&exists)
    }
}

impl Answerer {
    /// Answers on another thread, unless that is sure to be quick. The guest is blocked meanwhile
    /// and pays for the time, so that thread only stands in for its worker.
    pub(crate) async fn answer(self: Arc<Self>, view: View, mut query: Query) -> Answered {
        let mut findings = Findings::default();
        let Some(question) = Question::of(query.request()) else {
            return Answered {
                query,
                reply: Err(NO_FUNCTION.into()),
                findings,
            };
        };
        if question.is_search()
            && let Some(embedding) = &self.embedding
        {
            embedding.before_search(&view.toolset.catalog).await;
        }
        let is_quick = question.is_quick();
        let quota = self.quota.clone();
        let work = move || {
            if question.is_search() {
                // The index serves all cells, so none pays for it.
                view.toolset.catalog.prepare_search();
            }
            let reply = query.timed(|request| {
                let json = self.reply(&view, question, &request.input, &mut findings)?;
                reply::within_limits(json, ENVELOPE_LEVELS)
            });
            Answered {
                query,
                reply,
                findings,
            }
        };
        if is_quick {
            work()
        } else {
            quota.unblock(work).await
        }
    }

    /// Does again what a question did to the run, when it got this answer before a replay.
    pub(crate) fn redo(&self, request: &Request, reply: &Reply, newer_scripts: &[String]) {
        #[derive(Deserialize)]
        struct Saved {
            id: String,
        }
        let Ok(answer) = reply else { return };
        match Question::of(request) {
            Some(Question::Save {}) => {
                if let Ok(Saved { id }) = serde_json::from_str(answer) {
                    self.results.save_as(&id, request.input.clone().into());
                }
            }
            Some(Question::Delete { id }) => {
                self.results.delete(&id);
            }
            Some(Question::SaveScript { name }) if !newer_scripts.contains(&name) => {
                let _ = self.save_script(name, &request.input);
            }
            _ => {}
        }
    }

    fn save_script(&self, name: String, source: &RawValue) -> Result<(), Rejection> {
        let source = serde_json::from_str(source.get()).map_err(|_| NO_FUNCTION)?;
        self.scripts.save(name, source)
    }

    fn reply(
        &self,
        view: &View,
        question: Question,
        input: &RawValue,
        findings: &mut Findings,
    ) -> Reply {
        let toolset = &view.toolset;
        let catalog = &toolset.catalog;
        let shapes = self.shapes.as_deref();
        let wants_schemas = input.get() == "true";
        match question {
            Question::HasShortcut { name } => findings.look_up(toolset, Name::Shortcut(name)),
            Question::HasSource { source } => findings.look_up(toolset, Name::Source(source)),
            Question::HasSourceTool { source, tool } => {
                findings.look_up(toolset, Name::SourceTool(source, tool))
            }
            Question::Shortcuts {} => json_array(catalog.shortcuts().map(|(name, _)| name)),
            Question::Sources {} => json_array(catalog.servers().iter().map(Server::guest_name)),
            Question::SourceTools { source } => {
                json_array(api::source(toolset, &source)?.tools().map(|(name, _)| name))
            }
            Question::AllTools {} => json_array(catalog.entries(Among::Tools).map(Entry::summary)),
            Question::SearchTools {} => self.search_tools(toolset, &read_search(input)?, findings),
            Question::SearchSources {} => {
                let found = self.search(catalog, &read_search(input)?, Among::Mcp);
                json_array(found.map(|entry| api::search_hit(catalog, shapes, entry)))
            }
            Question::Describe { id } => {
                self.usage.count_description();
                let entry = catalog.get(&id, Among::Tools);
                json(
                    &entry
                        .ok_or_else(|| names::missing_tool(toolset, &id))?
                        .description(),
                )
            }
            Question::Overview {} => json(&api::overview(toolset)),
            Question::SourceApi { source } => {
                json(&api::of_source(toolset, shapes, &source, wants_schemas)?)
            }
            Question::ToolApi { source, tool } => json(&api::of_tool(
                toolset,
                shapes,
                &source,
                &tool,
                wants_schemas,
            )?),
            Question::ListFiles { prefix } => json(&files::list(view, shapes, &prefix)?),
            Question::ReadFile { path } => {
                json(&json!({ "path": path, "content": files::read(view, shapes, &path)? }))
            }
            Question::BlocksLeftOut {} => {
                findings.hint = Some(hints::BLOCKS_LEFT_OUT.into());
                json(&())
            }
            Question::Save {} => json(&self.results.save(input.to_owned().into())),
            Question::Load { id } => Ok(self.results.load(&id)?.to_string()),
            Question::Delete { id } => json(&self.results.delete(&id)),
            Question::HasScript { name } => {
                let exists = self.scripts.names().contains(&name);
                if !exists && Script::is_name(&name) {
                    findings.missed = Some(Missed::Script(self.scripts.why_missing(&name)));
                }
                json(&exists)
            }
            Question::Scripts {} => json(&self.scripts.names()),
            Question::Script { name } => json(&self.scripts.module(&name)?),
            Question::SaveScript { name } => json(&self.save_script(name, input)?),
        }
    }

    fn search_tools(&self, toolset: &Toolset, search: &Search, findings: &mut Findings) -> Reply {
        let catalog = &toolset.catalog;
        if toolset.counts.mcp > 0 && !catalog.search(&search.query, Among::Mcp, 1).is_empty() {
            findings.hint = Some(hints::SEARCH_SOURCES.into());
        }
        json_array(
            self.search(catalog, search, Among::Tools)
                .map(Entry::summary),
        )
    }

    fn search<'a>(
        &self,
        catalog: &'a Catalog,
        search: &Search,
        among: Among,
    ) -> std::vec::IntoIter<&'a Entry> {
        self.usage.count_search();
        let limit = self.search_limit.when_asked_for(search.limit);
        catalog.search(&search.query, among, limit).into_iter()
    }
}

fn read_search(input: &RawValue) -> Result<Search, Rejection> {
    serde_json::from_str(input.get()).map_err(|_| calls::BAD_SEARCH.into())
}
