//! The tokens that are in force.

use std::sync::Arc;

use codemode::Resource;
use codemode::config::GatewaySettings;
use parking_lot::Mutex;
use rmcp::transport::StreamableHttpServerConfig;

use super::tenant::Tenant;
use crate::gateway::account::{Account, Identity};
use crate::gateway::backend::Backend;
use crate::gateway::changes;

pub(in crate::gateway) struct Tenants {
    pub(super) backend: Backend,
    rules: StreamableHttpServerConfig,
    pub(super) open_requests: Resource,
    /// With no tokens, there is one that takes everybody.
    current: Mutex<Arc<[Arc<Tenant>]>>,
}

impl Tenants {
    pub(super) fn new(
        backend: Backend,
        rules: StreamableHttpServerConfig,
        max_connections: usize,
    ) -> Self {
        Self {
            backend,
            rules,
            // Some connections are always idle or free, so that a newcomer gets an answer.
            open_requests: Resource::new(max_connections * 7 / 8, max_connections / 2),
            current: Mutex::default(),
        }
    }

    pub(super) fn all(&self) -> Arc<[Arc<Tenant>]> {
        self.current.lock().clone()
    }

    pub(super) fn with_token(&self, token: &str) -> Option<Arc<Tenant>> {
        self.all()
            .iter()
            .find(|tenant| tenant.has_token(token))
            .cloned()
    }

    pub(in crate::gateway) fn need_a_token(&self) -> bool {
        self.all()
            .iter()
            .any(|tenant| tenant.account.identity.token.is_some())
    }

    /// A token that has another name or agent than before counts as revoked and new.
    pub(in crate::gateway) fn set(&self, settings: &GatewaySettings) {
        let mut current = self.current.lock();
        let wanted = identities(settings);
        let (mut next, revoked): (Vec<_>, Vec<_>) =
            (current.iter().cloned()).partition(|tenant| wanted.contains(&tenant.account.identity));
        for tenant in revoked {
            tenant.revoke();
        }
        for identity in wanted {
            if !next
                .iter()
                .any(|tenant| tenant.account.identity == identity)
            {
                next.push(Arc::new(self.tenant(identity, &next)));
            }
        }
        if next.len() > 1 {
            for tenant in &next {
                tenant.account.owner.make_shared();
            }
        }
        *current = next.into();
    }

    fn tenant(&self, identity: Identity, others: &[Arc<Tenant>]) -> Tenant {
        let mut accounts = others.iter().map(|other| &other.account);
        let tools_changed = match accounts.find(|other| other.identity.agent == identity.agent) {
            Some(other) => other.tools_changed.clone(),
            None => changes::watch(&self.backend, identity.agent.as_deref()),
        };
        let limits = &self.backend.codemode.config().tools(None).code_mode;
        let max_running_calls = Some(limits.max_running_cells.div_ceil(2));
        let account = Account::new(&self.backend, identity, tools_changed, max_running_calls);
        Tenant::new(account, &self.rules, self.open_requests.clone())
    }
}

impl Drop for Tenants {
    fn drop(&mut self) {
        for tenant in &*self.all() {
            tenant.revoke();
        }
    }
}

fn identities(settings: &GatewaySettings) -> Vec<Identity> {
    if settings.tokens.is_empty() {
        return vec![Identity::default()];
    }
    let identity = |token: &String| {
        let named = settings
            .named_tokens
            .iter()
            .find(|named| named.token == *token);
        Identity {
            token: Some(token.trim().into()),
            name: named.map(|named| named.name.clone()),
            agent: named.and_then(|named| named.agent.clone()),
        }
    };
    settings.tokens.iter().map(identity).collect()
}
