//! One token's sessions.
//!
//! rmcp's own table keeps every answer for a minute, read or not, and cannot tell which sessions
//! are idle.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use codemode::{Charge, Owner, Resource};
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::{
    ServerSseMessage, SessionId, SessionManager,
};

use super::session::{Channel, Session};
use crate::gateway::account::unshared;

const MAX_SESSIONS: usize = 4096;
const SWEEP_GAP: Duration = Duration::from_secs(10);
/// How soon a client that lost a stream is to come back.
const RETRY: Duration = Duration::from_secs(3);

pub(super) struct Sessions {
    owner: Owner,
    pub places: Resource,
    table: Mutex<HashMap<SessionId, (Arc<Session>, Charge)>>,
}

impl Sessions {
    pub(super) fn new(owner: Owner, max_idle: Duration) -> Arc<Self> {
        let sessions = Arc::new(Self {
            owner,
            places: unshared(MAX_SESSIONS),
            table: Mutex::default(),
        });
        tokio::spawn(sweep(Arc::downgrade(&sessions), max_idle));
        sessions
    }

    pub(super) fn end_all(&self) {
        let all = std::mem::take(&mut *self.table.lock());
        for (session, _) in all.into_values() {
            session.end();
        }
    }

    fn get(&self, id: &SessionId) -> io::Result<Arc<Session>> {
        self.table
            .lock()
            .get(id)
            .map(|(session, _)| session.clone())
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn end(&self, id: &SessionId) {
        let removed = self.table.lock().remove(id);
        if let Some((session, _)) = removed {
            session.end();
        }
    }

    /// Many clients never close their sessions, so at the limit the one that has been idle for
    /// longest goes.
    fn place(&self) -> io::Result<Charge> {
        loop {
            if let Ok(place) = self.owner.try_charge(&self.places, 1) {
                return Ok(place);
            }
            let Some(oldest) = self.longest_idle() else {
                return Err(io::Error::other(
                    "all of this token's 4,096 sessions are busy",
                ));
            };
            self.end(&oldest);
        }
    }

    fn longest_idle(&self) -> Option<SessionId> {
        let table = self.table.lock();
        let idle = table
            .iter()
            .filter_map(|(id, (session, _))| Some((session.idle_since()?, id)));
        idle.min().map(|(_, id)| id.clone())
    }
}

async fn sweep(sessions: Weak<Sessions>, max_idle: Duration) {
    loop {
        tokio::time::sleep(SWEEP_GAP).await;
        let Some(sessions) = sessions.upgrade() else {
            return;
        };
        let mut expired = Vec::new();
        for (id, (session, _)) in &*sessions.table.lock() {
            session.drop_old_answers();
            if !session.has_listener()
                && session
                    .idle_since()
                    .is_some_and(|since| since.elapsed() > max_idle)
            {
                expired.push(id.clone());
            }
        }
        for id in &expired {
            sessions.end(id);
        }
    }
}

impl SessionManager for Sessions {
    type Error = io::Error;
    type Transport = Channel;

    async fn create_session(&self) -> io::Result<(SessionId, Channel)> {
        let place = self.place()?;
        let id = SessionId::from(uuid::Uuid::new_v4().to_string());
        let (session, channel) = Session::new();
        self.table.lock().insert(id.clone(), (session, place));
        Ok((id, channel))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<ServerJsonRpcMessage> {
        let (_, mut events) = self.get(id)?.request(message).await?;
        let answer = events
            .next()
            .await
            .and_then(|event| event.message)
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Arc::unwrap_or_clone(answer))
    }

    async fn has_session(&self, id: &SessionId) -> io::Result<bool> {
        Ok(self.table.lock().contains_key(id))
    }

    async fn close_session(&self, id: &SessionId) -> io::Result<()> {
        self.end(id);
        Ok(())
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let (name, events) = self.get(id)?.request(message).await?;
        // An event with an id and no data, with which the client can come back.
        let priming = ServerSseMessage::priming(format!("{name}/0"), RETRY);
        Ok(stream::iter([priming]).chain(events))
    }

    async fn accept_message(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<()> {
        self.get(id)?.accept(message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        Ok(self.get(id)?.listen())
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        Ok(self.get(id)?.resume(&last_event_id))
    }
}
