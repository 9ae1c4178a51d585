//! One list's servers on their way behind a gateway.

use std::path::{Path, PathBuf};

use codemode_config::{Config, ConfigError};
use codemode_dialects::text;
use serde_json::{Value, json};

use crate::client::{Client, Environment, add_variable};
use crate::disk::{self, Staged};
use crate::draft::Draft;
use crate::entry::Entry;
use crate::error::SetupError;
use crate::list::{List, Scope, items};
use crate::machine::Machine;
use crate::record::{Gateway, Record};
use crate::rules::{Policy, id_glob};
use crate::stay::Stay;
use crate::variables::PROJECT_VARIABLE;

/// What is to become of one list of servers.
pub struct Move {
    pub(crate) client: &'static Client,
    pub(crate) list: List,
    /// The name of the gateway's entry.
    pub gateway: String,
    /// The file that the servers go to.
    pub config: PathBuf,
    /// The servers that an earlier run has moved.
    pub behind: Vec<String>,
    /// Those of them for which the client has a guard that the gateway lacks.
    pub unguarded: Vec<String>,
    pub(crate) movers: Vec<Mover>,
    /// The servers that do not move.
    pub stays: Vec<(String, Stay)>,
    /// Whether the client's rules let cells run with no question.
    pub(crate) is_exec_allowed: bool,
    /// Whether an earlier run has made the gateway's entry.
    pub(crate) has_gateway: bool,
    /// Whether the gateway is to ask about every write.
    pub(crate) asks_for_writes: bool,
}

/// A server that moves.
pub(crate) struct Mover {
    pub name: String,
    pub entry: Entry,
    pub policy: Policy,
    /// Whether the client's question about each cell is all that guards some of its tools.
    pub relies_on_client: bool,
}

/// Whether the client will ask before it runs a cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExecApproval {
    /// It asks. To allow `exec` for good would allow each tool that is not gated.
    Asked,
    /// Its own rules allow it, and the gateway gates what it would have asked about.
    AlreadyAllowed,
    /// The gateway's entry allows it, since the gateway gates what it would have asked about.
    GivenAhead,
    /// The gateway's entry allows it, since the gateway asks about every write.
    ReplacedByRule,
    /// The gateway asks about every write, so the user may allow it in the client.
    MayBeReplacedByRule,
}

impl Move {
    /// The client's file.
    pub fn file(&self) -> &Path {
        &self.list.file
    }

    /// Where the list holds.
    pub fn scope(&self) -> Scope {
        self.list.scope
    }

    /// The servers that move now.
    pub fn servers(&self) -> Vec<&str> {
        self.movers
            .iter()
            .map(|mover| mover.name.as_str())
            .collect()
    }

    /// The globs of the tools that the gateway will deny.
    pub fn denied(&self) -> Vec<String> {
        self.globs(|policy| &policy.deny)
    }

    /// The globs of the tools that the gateway will ask about.
    pub fn gated(&self) -> Vec<String> {
        self.globs(|policy| &policy.ask)
    }

    fn globs(&self, of: fn(&Policy) -> &Vec<String>) -> Vec<String> {
        let mut globs = Vec::new();
        for Mover { name, policy, .. } in &self.movers {
            globs.extend(of(policy).iter().map(|tools| id_glob(name, tools)));
        }
        globs
    }

    /// Whether the client will ask before it runs a cell.
    pub fn exec_approval(&self) -> ExecApproval {
        let can_approve = self.client.approve_ahead.is_some() && !self.has_gateway;
        if self.is_exec_allowed && self.asks_for_writes {
            ExecApproval::ReplacedByRule
        } else if self.is_exec_allowed {
            ExecApproval::AlreadyAllowed
        } else if can_approve && !self.movers.iter().any(|mover| mover.relies_on_client) {
            ExecApproval::GivenAhead
        } else if !self.asks_for_writes {
            ExecApproval::Asked
        } else if can_approve {
            ExecApproval::ReplacedByRule
        } else {
            ExecApproval::MayBeReplacedByRule
        }
    }

    /// Whether a question about each write could take the place of the client's about each cell.
    pub fn could_ask_for_writes(&self) -> bool {
        self.client.can_be_asked
            && !self.movers.is_empty()
            && self.exec_approval() == ExecApproval::Asked
    }

    /// Makes it so, if it could.
    pub fn ask_for_writes(&mut self) {
        self.asks_for_writes |= self.could_ask_for_writes();
    }

    /// Whether the client is known to have approved the servers, so that setup may start them.
    pub fn may_start(&self) -> bool {
        self.list.scope == Scope::Home || self.client.shows_approval
    }

    /// The gateway's config once this has been applied, as if the client had the current folder
    /// open.
    ///
    /// # Errors
    /// Somebody has put a wrong setting in it.
    pub fn trial_config(&self, machine: &Machine) -> Result<Config, ConfigError> {
        let written = Config::load(&self.config)?;
        let mut document = Value::clone(written.document());
        let reference = format!("${{{PROJECT_VARIABLE}}}");
        let folder = text::literal(&machine.folder.to_string_lossy());
        text::rewrite(&mut document, |text| text.replace(&reference, &folder));
        Config::from_value(document)
    }

    /// Writes the config, the record and the client's file, in that order, so that no server is
    /// ever in none of them. If the config of a gateway that was removed is in the way, it is set
    /// aside, and its new name is given.
    ///
    /// # Errors
    /// A file cannot be edited or written, or the client's has changed since it was read. That
    /// file is then as it was.
    pub fn apply(&self, machine: &Machine) -> Result<Option<PathBuf>, SetupError> {
        machine.check_own_folders()?;
        machine.program.keep()?;
        let List { file, at, .. } = &self.list;
        let current = machine.snapshot(file)?;
        let mut record = Record::of(machine, self.client.name, file)?;
        if !self.has_gateway {
            // Somebody who has removed the gateway's entry starts afresh.
            record.gateways.retain(|gateway| gateway.at != *at);
        }
        let earlier = record.gateways.iter().position(|gateway| gateway.at == *at);
        let mut gateway = match earlier {
            Some(index) => record.gateways[index].clone(),
            None => self.new_gateway(),
        };

        let mut draft = Draft::new(file, &current.text)?;
        let present = &draft.get(at)[&self.gateway];
        let entry = self.gateway_entry(machine, present);
        if *present == gateway.entry {
            gateway.entry = entry.clone();
        }
        draft.update(at, &json!({ &self.gateway: entry }))?;
        for Mover { name, .. } in &self.movers {
            gateway
                .servers
                .insert(name.clone(), draft.take(at, name, &self.gateway)?);
        }
        let edited = draft.finish()?;
        record.note_edit(&current.text, &edited)?;
        let staged = Staged::new(file, &edited)?;
        machine.check_unchanged(file)?;

        let is_in_the_way = !self.has_gateway && self.config.exists();
        let set_aside = is_in_the_way
            .then(|| disk::set_aside(&self.config))
            .transpose()?;
        self.write_config(&mut gateway, &entry)?;
        match earlier {
            Some(index) => record.gateways[index] = gateway,
            None => record.gateways.push(gateway),
        }
        record.write(machine)?;
        machine.replace(file, staged)?;
        Ok(set_aside)
    }

    fn new_gateway(&self) -> Gateway {
        Gateway {
            at: self.list.at.clone(),
            name: self.gateway.clone(),
            entry: Value::Null,
            config: self.config.clone(),
            config_digest: Some(disk::digest("")),
            servers: Default::default(),
        }
    }

    fn gateway_entry(&self, machine: &Machine, present: &Value) -> Value {
        let mut entry = present.clone();
        if !entry.is_object() {
            let arguments = ["serve", "--config", &self.config.to_string_lossy()];
            entry = (self.client.entry_for)(&machine.program.path.to_string_lossy(), &arguments);
        }
        for name in self.movers.iter().flat_map(|mover| &mover.entry.variables) {
            (self.client.pass_variable)(&mut entry, name);
        }
        if let Some(approve) = self.client.approve_ahead
            && !self.is_exec_allowed
            && matches!(
                self.exec_approval(),
                ExecApproval::GivenAhead | ExecApproval::ReplacedByRule
            )
        {
            approve(&mut entry);
        }
        entry
    }

    fn write_config(&self, gateway: &mut Gateway, entry: &Value) -> Result<(), SetupError> {
        let present = disk::read_or_empty(&self.config)?;
        let mut draft = Draft::new(
            &self.config,
            if present.is_empty() {
                "{\n}\n"
            } else {
                &present
            },
        )?;
        draft.update(&[], &self.settings(draft.get(&[]), entry))?;
        let text = draft.finish()?;
        let was_ours = gateway.config_digest == Some(disk::digest(present));
        gateway.config_digest = was_ours.then(|| disk::digest(&text));
        disk::write_private(&self.config, &text)
    }

    /// What must change in the `present` config, for the gateway that has this entry.
    fn settings(&self, present: &Value, gateway_entry: &Value) -> Value {
        let mut servers = present["mcpServers"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        for Mover { name, entry, .. } in &self.movers {
            servers.insert(name.clone(), entry.value.clone());
        }
        if self.client.environment == Environment::AllButSecrets {
            // What is passed to the gateway for one server is not for the others to inherit.
            let passed = gateway_entry["env"]
                .as_object()
                .into_iter()
                .flat_map(|env| env.keys());
            for name in passed {
                for server in servers
                    .values_mut()
                    .filter(|server| server["inheritEnv"] == true)
                {
                    add_variable(server, "env", name, Value::Null);
                }
            }
        }
        let mut settings = json!({ "mcpServers": servers });
        // A config that is there already keeps what its user has made of this.
        if present["mcpServers"].is_null() && present["tools"]["codeMode"].is_null() {
            settings["tools"]["codeMode"] = json!({ "enabled": true, "telemetry": false });
        }
        if self.asks_for_writes && !asks_for_writes(present) {
            let earlier = items(&present["tools"]["rules"]).cloned();
            settings["tools"]["rules"] = earlier.chain([rule_for_writes()]).collect();
        }
        for (key, globs) in [("deny", self.denied()), ("requireApproval", self.gated())] {
            if !globs.is_empty() {
                let earlier = items(&present["tools"][key]).cloned();
                settings["tools"][key] =
                    earlier.chain(globs.into_iter().map(Value::from)).collect();
            }
        }
        settings
    }
}

/// Whether a config has the rule that [`Move::ask_for_writes`] adds.
pub(crate) fn asks_for_writes(config: &Value) -> bool {
    items(&config["tools"]["rules"]).any(|rule| *rule == rule_for_writes())
}

fn rule_for_writes() -> Value {
    json!({ "tools": ["*"], "only": "writes", "then": "ask" })
}
