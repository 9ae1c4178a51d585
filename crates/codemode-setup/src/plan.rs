//! Decides which servers move.

use std::path::PathBuf;
use std::rc::Rc;

use codemode_config::Config;
use serde_json::{Map, Value, json};

use crate::client::Client;
use crate::clients::CLIENTS;
use crate::entry::Entry;
use crate::error::SetupError;
use crate::list::{List, Listed, Scope, has, members};
use crate::machine::Machine;
use crate::moves::{Move, Mover, asks_for_writes};
use crate::record::Record;
use crate::rules::{Decision, id_glob, sanitized};
use crate::stay::{Stay, stay_if};
use crate::{disk, git};

/// What the user has asked for.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Whether a file that git tracks may be changed.
    pub changes_tracked_files: bool,
}

/// What is to become of one client's servers.
pub struct Plan {
    /// Whose they are.
    pub client: &'static Client,
    /// One for each list that has servers.
    pub moves: Vec<Move>,
    /// The files that are left out.
    pub problems: Vec<SetupError>,
}

/// Reads a client's files, and writes nothing.
///
/// Most clients keep their logins where no other program can see them. So a remote server that
/// shows no credential moves only if it answers without one. `reach` is given a config of such
/// servers, and gives the names of those that do.
pub async fn plan(
    machine: &Machine,
    client: &'static Client,
    options: Options,
    reach: impl AsyncFn(Config) -> Vec<String>,
) -> Plan {
    let mut problems = Vec::new();
    let found = find_lists(machine, client, &mut problems);
    let mut moves: Vec<Move> = Vec::new();
    for this in &found {
        let merged = found
            .iter()
            .filter(|other| are_merged(client, &this.list, &other.list));
        let planner = Planner {
            machine,
            client,
            options,
            this,
            merged: merged.collect(),
        };
        match planner.plan(&moves) {
            Ok(mut planned) => {
                keep_possible_logins(&mut planned, &reach).await;
                moves.push(planned);
            }
            Err(problem) => problems.push(problem),
        }
    }
    Plan {
        client,
        moves,
        problems,
    }
}

/// A list that has entries, and the tree of its file.
struct Found {
    list: List,
    tree: Rc<Value>,
}

impl Found {
    fn entries(&self) -> &Value {
        self.list.entries(&self.tree)
    }
}

fn find_lists(machine: &Machine, client: &Client, problems: &mut Vec<SetupError>) -> Vec<Found> {
    let mut found: Vec<Found> = Vec::new();
    let mut unreadable: Vec<PathBuf> = Vec::new();
    for list in (client.lists)(machine) {
        // In the home folder, a project's file may be the user's own.
        if found.iter().any(|known| is_same(&known.list, &list)) || unreadable.contains(&list.file)
        {
            continue;
        }
        match machine.settings(&list.file) {
            Ok(tree) if members(list.entries(&tree)).next().is_some() => {
                found.push(Found { list, tree })
            }
            Ok(_) => {}
            Err(error) => {
                problems.push(error.into());
                unreadable.push(list.file);
            }
        }
    }
    found
}

fn is_same(one: &List, other: &List) -> bool {
    one.at == other.at && disk::real_path(&one.file) == disk::real_path(&other.file)
}

/// Whether the client uses two different lists together.
fn are_merged(client: &Client, one: &List, other: &List) -> bool {
    !is_same(one, other) && (one.scope != other.scope || client.merges_within_scope)
}

struct Planner<'a> {
    machine: &'a Machine,
    client: &'static Client,
    options: Options,
    this: &'a Found,
    merged: Vec<&'a Found>,
}

impl Planner<'_> {
    fn plan(&self, earlier: &[Move]) -> Result<Move, SetupError> {
        let list = &self.this.list;
        let entries = self.this.entries();
        let record = Record::of(self.machine, self.client.name, &list.file)?;
        let mut gateways = record.gateways.into_iter();
        let recorded =
            gateways.find(|gateway| gateway.at == list.at && entries.get(&gateway.name).is_some());
        let has_gateway = recorded.is_some();
        let (gateway, config) = match recorded {
            Some(recorded) => (recorded.name, recorded.config),
            None => (self.free_name(earlier), self.config_path()),
        };
        if has_gateway && !config.exists() {
            return Err(SetupError::ConfigGone(config));
        }
        let settings = if has_gateway {
            self.machine.settings(&config)?
        } else {
            Rc::default()
        };
        let behind = &settings["mcpServers"];

        let is_exec_allowed = self.admit(&gateway, has_gateway);
        let mut movers = Vec::new();
        let mut stays = Vec::new();
        for (name, entry) in members(entries) {
            if has_gateway && name == gateway || name.starts_with("//") {
                continue;
            }
            let server = Listed { list, name, entry };
            match is_exec_allowed
                .clone()
                .and_then(|is_allowed| self.mover(server, is_allowed, &settings))
            {
                Ok(mover) => movers.push(mover),
                Err(reason) => stays.push((name.into(), reason)),
            }
        }
        Ok(Move {
            client: self.client,
            list: list.clone(),
            gateway,
            config,
            behind: members(behind).map(|(name, _)| name.into()).collect(),
            unguarded: self.unguarded(&settings),
            movers,
            stays,
            asks_for_writes: asks_for_writes(&settings),
            is_exec_allowed: is_exec_allowed == Ok(true),
            has_gateway,
        })
    }

    /// The servers in our config for which the client has a guard that the config lacks. It may be
    /// newer than the move, or in a project where setup had not been run.
    fn unguarded(&self, config: &Value) -> Vec<String> {
        let is_guarded = |name: &str| {
            let server = Listed {
                list: &self.this.list,
                name,
                entry: &Value::Null,
            };
            let rules = (self.client.rules)(self.machine, server, Scope::Project);
            rules.and_then(|rules| rules.policy()).is_ok_and(|policy| {
                let has_all = |key: &str, globs: &[String]| {
                    globs
                        .iter()
                        .all(|tools| has(&config["tools"][key], &id_glob(name, tools)))
                };
                has_all("deny", &policy.deny) && has_all("requireApproval", &policy.ask)
            })
        };
        let names = members(&config["mcpServers"]).map(|(name, _)| name);
        names
            .filter(|name| !is_guarded(name))
            .map(String::from)
            .collect()
    }

    /// Another client whose file is a link to this one, or the other way round.
    fn other_reader(&self) -> Option<&'static Client> {
        let reads_it = |client: &Client| {
            (client.lists)(self.machine)
                .iter()
                .any(|list| is_same(list, &self.this.list))
        };
        CLIENTS
            .iter()
            .find(|client| client.name != self.client.name && reads_it(client))
    }

    /// A name for the gateway that would override no entry in another list.
    fn free_name(&self, earlier: &[Move]) -> String {
        let is_taken = |name: &String| {
            let is_planned = |other: &Move| {
                other.gateway == *name && are_merged(self.client, &self.this.list, &other.list)
            };
            earlier.iter().any(is_planned) || self.is_in_merged_list(name)
        };
        let usual = self.this.list.scope.gateway_name();
        let mut name = usual.to_owned();
        let mut number = 1;
        while is_taken(&name) {
            number += 1;
            name = format!("{usual}-{number}");
        }
        name
    }

    fn is_in_merged_list(&self, name: &str) -> bool {
        self.merged
            .iter()
            .any(|other| other.entries().get(name).is_some())
    }

    fn config_path(&self) -> PathBuf {
        let List {
            file, at, project, ..
        } = &self.this.list;
        let project = project.as_ref().and_then(|folder| folder.file_name());
        let place = project.map_or("home".into(), |name| sanitized(&name.to_string_lossy()));
        let digest = disk::digest(format!("{}\n{}", file.display(), at.join("\n")));
        let name = format!("{}-{place:.40}-{digest:.8}.json", self.client.name);
        self.machine.configs().join(name)
    }

    /// Refuses a list that can have no gateway. Otherwise it tells whether the client would run
    /// cells with no question.
    fn admit(&self, name: &str, has_gateway: bool) -> Result<bool, Stay> {
        let list = &self.this.list;
        stay_if(
            !self.options.changes_tracked_files && git::is_tracked(&list.file),
            Stay::Tracked,
        )?;
        if let Some(other) = self.other_reader() {
            return Err(Stay::SharedWith(other.title));
        }
        let entry = &self.this.entries()[name];
        stay_if(
            !has_gateway && !entry.is_null(),
            Stay::NameTaken(name.into()),
        )?;
        stay_if(is_switched_off(entry), Stay::GatewayRefused)?;

        let gateway = Listed { list, name, entry };
        let mut is_allowed = false;
        for scope in [list.scope, Scope::Project] {
            let decision = (self.client.rules)(self.machine, gateway, scope)?.decide("exec");
            stay_if(decision == Some(Decision::Deny), Stay::GatewayRefused)?;
            is_allowed |= decision == Some(Decision::Allow);
        }
        Ok(is_allowed)
    }

    fn mover(&self, server: Listed, is_exec_allowed: bool, config: &Value) -> Result<Mover, Stay> {
        let Self {
            machine, client, ..
        } = *self;
        stay_if(is_switched_off(server.entry), Stay::Disabled)?;
        stay_if(self.is_in_merged_list(server.name), Stay::Overridden)?;
        (client.check)(machine, server)?;
        let mut entry = Entry::translate(client, server)?;

        let rules = (client.rules)(machine, server, server.list.scope)?;
        let mut policy = rules.policy()?;
        // One config serves the home scope in every project.
        let in_project = (client.rules)(machine, server, Scope::Project)?.policy();
        stay_if(
            in_project.as_ref() != Ok(&policy),
            Stay::ProjectRules(machine.folder.clone()),
        )?;
        // With the rule for writes, the user has chosen that reads run unasked.
        if rules.rely_on_default() && is_exec_allowed && !asks_for_writes(config) {
            policy.ask = vec!["*".into()];
        }
        stay_if(
            !policy.ask.is_empty() && !client.can_be_asked,
            Stay::CannotAsk,
        )?;
        if let Some(only) = &policy.only {
            entry.keep_only(only)?;
        }
        let is_other = |present: &Value| *present != entry.value;
        stay_if(
            config["mcpServers"].get(server.name).is_some_and(is_other),
            Stay::AlreadyBehind,
        )?;
        Ok(Mover {
            name: server.name.into(),
            entry,
            policy,
            relies_on_client: rules.rely_on_default(),
        })
    }
}

fn is_switched_off(entry: &Value) -> bool {
    entry["disabled"] == true || entry["enabled"] == false
}

async fn keep_possible_logins(planned: &mut Move, reach: impl AsyncFn(Config) -> Vec<String>) {
    let doubtful = planned
        .movers
        .iter()
        .filter(|mover| mover.entry.may_need_login());
    let doubtful: Map<String, Value> = doubtful
        .map(|mover| (mover.name.clone(), mover.entry.value.clone()))
        .collect();
    if doubtful.is_empty() {
        return;
    }
    let reached = match Config::from_value(json!({ "mcpServers": doubtful })) {
        Ok(config) if planned.may_start() => reach(config).await,
        _ => Vec::new(),
    };
    let must_stay =
        |mover: &mut Mover| doubtful.contains_key(&mover.name) && !reached.contains(&mover.name);
    let staying = planned.movers.extract_if(.., must_stay);
    planned
        .stays
        .extend(staying.map(|mover| (mover.name, Stay::MayNeedLogin)));
}
