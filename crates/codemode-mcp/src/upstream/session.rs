//! One connection to a server, from its handshake to its end.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use codemode::Config;
use codemode::config::Endpoint;
use codemode_system::{find_program, server_environment, with_causes};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use serde_json::Value;
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::handler::{Handler, Setting};
use super::http::{self, Failure, Http, Kind};
use super::old_sse::OldSse;
use super::process::{Process, Stopped};
use super::stdio::Pipes;
use super::streamable::Streamable;
use crate::oauth::{SignedIn, Unsaved};
use crate::remote::Remote;

/// Tells a server's process which config files its ancestors serve, so that none is served inside
/// itself.
pub(super) const SERVING: &str = "CODEMODE_SERVING";
/// A first start may download the server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_millis(300);
/// How long the old transport may take to say where to post: when it is tried first, and when it is
/// tried last.
const FIRST_GREETING: Duration = Duration::from_secs(2);
const LAST_GREETING: Duration = Duration::from_secs(10);
const IDLE_CHECK: Duration = Duration::from_secs(1);

pub(super) struct Session {
    pub connection: Connection,
    service: RunningService<RoleClient, Handler>,
    process: Option<Process>,
}

/// Why there is no session.
#[derive(Default)]
pub(super) struct Problem {
    pub message: String,
    pub stderr: String,
    /// Another handshake or transport may do.
    pub refused: bool,
}

impl<T: Into<String>> From<T> for Problem {
    fn from(message: T) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }
}

/// A server to connect to.
pub(super) struct Target<'a> {
    pub setting: &'a Arc<Setting>,
    /// What the audience can answer.
    pub abilities: &'a Value,
    pub endpoint: &'a Endpoint,
    pub config: &'a Config,
    pub serving: &'a OsStr,
    pub unsaved: &'a Unsaved,
}

impl Target<'_> {
    pub(super) async fn open(&self) -> Result<Session, Problem> {
        let silent = "it did not answer within 120 s; check that it is an MCP server, and that it \
                      asks for no input";
        timeout(START_TIMEOUT, self.connect())
            .await
            .unwrap_or_else(|_| Err(silent.into()))
    }

    async fn connect(&self) -> Result<Session, Problem> {
        match self.endpoint {
            Endpoint::Stdio {
                command: program,
                args,
                env,
                cwd,
                ..
            } => {
                let folder = cwd.as_deref().unwrap_or(Path::new("."));
                if cwd.is_some() && !folder.is_dir() {
                    return Err(format!(
                        "its `cwd`, {}, is no folder; mend the config",
                        folder.display()
                    )
                    .into());
                }
                let own_path = env
                    .iter()
                    .rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
                let path = own_path
                    .map_or_else(|| std::env::var_os("PATH"), |(_, path)| Some(path.into()));
                let program = find_program(program.as_ref(), path, folder);
                let command = || {
                    let mut command = Command::new(&program);
                    command.args(args).current_dir(folder);
                    command
                        .env_clear()
                        .envs(server_environment())
                        .envs(env.iter().cloned())
                        .env(SERVING, self.serving);
                    command
                };
                either_handshake(|mode| self.over_stdio(command(), mode)).await
            }
            Endpoint::Http {
                url,
                headers,
                oauth,
                prefers_sse,
                ..
            } => {
                let remote = Remote::new(url, headers)?;
                let secrets = self.config.secrets();
                let login =
                    SignedIn::resume(&self.setting.name, &remote, oauth, secrets, self.unsaved)
                        .await;
                let login = login.map_err(|error| format!("it cannot be signed in to: {error}"))?;
                self.over_http(Http { remote, login }, *prefers_sse).await
            }
            _ => Err("its transport is not supported".into()),
        }
    }

    fn handler(&self) -> Handler {
        Handler::new(self.setting.clone(), self.abilities)
    }

    async fn over_stdio(
        &self,
        command: Command,
        mode: ClientLifecycleMode,
    ) -> Result<Session, Problem> {
        let program = command.as_std().get_program().display().to_string();
        let (process, stdout, stdin) =
            Process::spawn(&self.setting.name, command).map_err(|error| {
                format!(
                    "`{program}` cannot be started ({error}); install it, or give its full path as \
                 `command`"
                )
            })?;
        let handler = self.handler();
        let lost = CancellationToken::new();
        let pipes = Pipes::new(stdout, stdin, handler.clone(), lost.clone());
        let direct = pipes.direct.clone();
        match Session::handshake(pipes, handler, mode, lost).await {
            Ok(mut session) => {
                // In the stateless revision, rmcp adds to each request what a handshake would say.
                session.connection.direct = (!session.connection.is_stateless()).then_some(direct);
                session.process = Some(process);
                Ok(session)
            }
            Err(error) => Err(stdio_problem(&error, process.stop().await)),
        }
    }

    /// An entry's `type` only says which transport to try first, since it is often wrong.
    async fn over_http(&self, http: Http, prefers_sse: bool) -> Result<Session, Problem> {
        if prefers_sse && let Ok(Some(session)) = self.over_old_sse(&http, FIRST_GREETING).await {
            return Ok(session);
        }
        match either_handshake(|mode| self.over_streamable(&http, mode)).await {
            Err(problem) if problem.refused => self
                .over_old_sse(&http, LAST_GREETING)
                .await?
                .ok_or(problem),
            opened => opened,
        }
    }

    async fn over_streamable(
        &self,
        http: &Http,
        mode: ClientLifecycleMode,
    ) -> Result<Session, Problem> {
        let handler = self.handler();
        let client = Streamable {
            http: http.clone(),
            handler: handler.clone(),
        };
        let transport = StreamableHttpClientTransport::with_client(client, http.remote.settings());
        let session = Session::handshake(transport, handler, mode, CancellationToken::new()).await;
        session.map_err(|error| self.http_problem(&error))
    }

    /// `None` if the server does not speak it.
    async fn over_old_sse(
        &self,
        http: &Http,
        patience: Duration,
    ) -> Result<Option<Session>, Problem> {
        let handler = self.handler();
        let lost = CancellationToken::new();
        let transport =
            match OldSse::open(http.clone(), patience, handler.clone(), lost.clone()).await {
                Ok(Some(transport)) => transport,
                Err(http::Error::AuthRequired(_)) => return Err(self.needs_login()),
                Err(http::Error::Client(Failure {
                    kind: Kind::Barred,
                    message,
                })) => return Err(message.into()),
                Ok(None) | Err(_) => return Ok(None),
            };
        let session =
            Session::handshake(transport, handler, ClientLifecycleMode::Initialize, lost).await;
        session.map(Some).map_err(|error| self.http_problem(&error))
    }

    fn needs_login(&self) -> Problem {
        format!(
            "it needs a login; run `codemode login {}`",
            self.setting.name
        )
        .into()
    }

    fn http_problem(&self, error: &ClientInitializeError) -> Problem {
        if error.is_authorization_required() || error.auth_challenge().is_some() {
            return self.needs_login();
        }
        let cause = match error {
            ClientInitializeError::TransportError { error, .. } => match Failure::of(error) {
                Failure {
                    kind: Kind::Barred,
                    message,
                } => return message.into(),
                failure => failure.message,
            },
            error => with_causes(error),
        };
        Problem {
            refused: true,
            ..format!("it cannot be used ({cause}); check its `url`").into()
        }
    }
}

/// The old handshake goes first, because probing for the new one kills or stalls some old servers.
async fn either_handshake<F>(open: impl Fn(ClientLifecycleMode) -> F) -> Result<Session, Problem>
where
    F: Future<Output = Result<Session, Problem>>,
{
    match open(ClientLifecycleMode::Initialize).await {
        Err(first) if first.refused => {
            let newest_first = ProtocolVersion::KNOWN_VERSIONS.iter().rev();
            let stateless = newest_first.filter(|version| !version.has_initialize());
            let mode = ClientLifecycleMode::Discover {
                preferred_versions: stateless.cloned().collect(),
            };
            open(mode).await.map_err(|_| first)
        }
        opened => opened,
    }
}

/// Why the handshake with a process failed, which has been stopped since.
fn stdio_problem(error: &ClientInitializeError, Stopped { status, stderr }: Stopped) -> Problem {
    // A server that did answer ends too, once its input is closed.
    let is_gone = matches!(
        error,
        ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. }
    );
    let message = match status {
        Some(status) if is_gone => format!(
            "it ended before it answered ({status}); `codemode doctor` shows what it logged"
        ),
        _ => format!("its handshake failed: {error}"),
    };
    Problem {
        message,
        stderr,
        refused: matches!(error, ClientInitializeError::JsonRpcError(_)),
    }
}

impl Session {
    async fn handshake(
        transport: impl Transport<RoleClient> + 'static,
        handler: Handler,
        mode: ClientLifecycleMode,
        lost: CancellationToken,
    ) -> Result<Self, ClientInitializeError> {
        let service = serve_client_with_lifecycle(handler.clone(), transport, mode).await?;
        let connection = Connection {
            peer: service.peer().clone(),
            direct: None,
            handler,
            lost,
            retired: CancellationToken::new(),
        };
        Ok(Self {
            connection,
            service,
            process: None,
        })
    }

    /// Ends when the server is gone, or the connection is retired.
    pub(super) async fn ended(&mut self) {
        let exit = async {
            let Some(process) = &mut self.process else {
                return std::future::pending().await;
            };
            let _ = process.tree.exited().await;
            // Its last replies may still be in the pipe, which a child of its own may hold open for
            // ever.
            sleep(CLOSE_TIMEOUT).await;
        };
        tokio::select! {
            () = self.connection.lost.cancelled() => {}
            () = self.connection.retired.cancelled() => {}
            () = exit => {}
        }
    }

    /// Lets the calls that are under way on a retired connection finish.
    pub(super) async fn close_when_idle(self) {
        while !self.connection.handler.0.callers.is_empty() {
            sleep(IDLE_CHECK).await;
        }
        self.close().await;
    }

    /// Returns what the server last logged.
    pub(super) async fn close(mut self) -> String {
        self.connection.lost.cancel();
        let _ = timeout(CLOSE_TIMEOUT, self.service.close()).await;
        match self.process {
            Some(process) => process.stop().await.stderr,
            None => String::new(),
        }
    }
}
