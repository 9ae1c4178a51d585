//! Accepts connections, and closes those that do nothing or are in the way.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_io_timeout::TimeoutWriter;

const MAX_CONNECTIONS: u64 = 16_384;
/// How long a connection may take to send a whole request head, from its start or from its last
/// answer.
const MAX_IDLE: Duration = Duration::from_secs(20);
/// How long a client may take none of what is written to it.
const MAX_STALL: Duration = Duration::from_secs(60);
const MAX_BUFFER_BYTES: usize = 64 << 10;

/// The other half of the descriptors is for cells and servers.
pub(super) fn limit() -> usize {
    let descriptors = cfg_select! {
        unix => rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX),
        _ => u64::MAX,
    };
    (descriptors / 2).min(MAX_CONNECTIONS) as usize
}

#[derive(Clone)]
pub(super) struct Connection(Arc<Mutex<State>>);

struct State {
    /// `None` until it has shown a token.
    tenant: Option<uuid::Uuid>,
    /// Its requests that are whole and not yet answered.
    open_requests: usize,
    idle_since: Instant,
}

/// Keeps a connection from being closed to make room.
pub(super) struct Busy(Connection);

impl Connection {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(State {
            tenant: None,
            open_requests: 0,
            idle_since: Instant::now(),
        })))
    }

    pub(super) fn belongs_to(&self, tenant: uuid::Uuid) {
        self.0.lock().tenant = Some(tenant);
    }

    pub(super) fn busy(self) -> Busy {
        self.0.lock().open_requests += 1;
        Busy(self)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.open_requests -= 1;
        state.idle_since = Instant::now();
    }
}

type Open = HashMap<tokio::task::Id, (Connection, AbortHandle)>;

/// Dropping the future closes all connections.
pub(super) async fn serve<F>(
    listener: TcpListener,
    limit: usize,
    respond: impl Fn(Request<Body>, Connection) -> F + Clone + Send + 'static,
) -> Infallible
where
    F: Future<Output = Response> + Send + 'static,
{
    let mut tasks = JoinSet::new();
    let mut open = Open::new();
    loop {
        let accepted = tokio::select! {
            biased;
            Some(ended) = tasks.join_next_with_id() => {
                let id = match ended {
                    Ok((id, ())) => id,
                    Err(error) => error.id(),
                };
                open.remove(&id);
                continue;
            }
            // One that was closed to make room has its descriptor until its task has ended.
            accepted = listener.accept(), if tasks.len() <= limit => accepted,
        };
        if accepted.is_err() || tasks.len() >= limit {
            close_one(&mut open);
        }
        match accepted {
            Ok((stream, _)) => {
                let connection = Connection::new();
                let task = tasks.spawn(serve_connection(
                    stream,
                    connection.clone(),
                    respond.clone(),
                ));
                open.insert(task.id(), (connection, task));
            }
            // The descriptors have most likely run out.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

/// One tenant's idle connections. These compare by their count first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct IdleGroup {
    count: usize,
    oldest: Idle,
}

/// One idle connection. The one that has been idle for longest is the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Idle {
    since: Instant,
    task: tokio::task::Id,
}

/// Of whoever has the most idle connections, closes the one that has been idle for longest.
fn close_one(open: &mut Open) {
    let mut by_tenant = HashMap::new();
    for (&task, (connection, _)) in &*open {
        let state = connection.0.lock();
        if state.open_requests > 0 {
            continue;
        }
        let idle = Idle {
            since: state.idle_since,
            task,
        };
        let group = by_tenant.entry(state.tenant).or_insert(IdleGroup {
            count: 0,
            oldest: idle,
        });
        group.count += 1;
        group.oldest = group.oldest.min(idle);
    }
    if let Some(largest) = by_tenant.into_values().max()
        && let Some((_, task)) = open.remove(&largest.oldest.task)
    {
        task.abort();
    }
}

async fn serve_connection<F>(
    stream: TcpStream,
    connection: Connection,
    respond: impl Fn(Request<Body>, Connection) -> F,
) where
    F: Future<Output = Response>,
{
    // An answer is two small writes, and the second must not wait for the first to be acknowledged.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(MAX_STALL));
    let service = service_fn(move |request: Request<_>| {
        respond(request.map(Body::new), connection.clone()).map(Ok::<_, Infallible>)
    });
    let mut http = http1::Builder::new();
    // With `writev`, an answer is kept as it is until it is written, and so are its charges.
    http.timer(TokioTimer::new())
        .header_read_timeout(MAX_IDLE)
        .max_buf_size(MAX_BUFFER_BYTES)
        .writev(true);
    let _ = http
        .serve_connection(TokioIo::new(Box::pin(stream)), service)
        .await;
}
