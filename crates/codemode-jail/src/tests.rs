//! The confinement, tried from inside a real worker.
//!
//! Each probe aims at a file or a process that the test made, and has a control in which it
//! succeeds.

use std::future::poll_fn;
use std::io;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use codemode_executor::Executor;
use codemode_protocol::{Boundary, Death, Worker};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::inside::probes::{OWN_SECRET, WITH_A_THREAD, WITHOUT_FILTER, probe};
use crate::{Jail, Settings};

const WITH_FILTER: &str = "";

fn start(orders: &str) -> io::Result<Box<dyn Worker>> {
    let jail = Jail::new(Settings {
        prelude: orders.into(),
        ..Settings::default()
    });
    Executor::block_on(jail.start(64 << 20))
}

/// All that the worker wrote, or why it died with no word.
fn attempt(orders: &str, name: &str, target: &str) -> Result<String, Death> {
    let mut worker = start(orders).unwrap();
    let request = format!("{name} {target}");
    let mut written = Vec::with_capacity(4096);
    Executor::block_on(async {
        poll_fn(|context| worker.poll_write(context, request.as_bytes()))
            .await
            .unwrap();
        while poll_fn(|context| worker.poll_read(context, &mut written))
            .await
            .unwrap()
            > 0
        {}
        if written.is_empty() {
            return Err(poll_fn(|context| worker.poll_death(context)).await);
        }
        Ok(String::from_utf8_lossy(&written).into_owned())
    })
}

/// A process that waits for the end of its input, and that anyone of its user may trace.
fn start_victim() -> Child {
    let mut command = Command::new("cat");
    let allow_tracing = || {
        // Without Yama this fails, and is not needed.
        let _ = rustix::process::set_ptracer(rustix::process::PTracer::Any);
        Ok(())
    };
    // SAFETY: the hook makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(allow_tracing) };
    command.stdin(Stdio::piped()).spawn().unwrap()
}

#[test]
fn only_the_filter_keeps_a_worker_from_files_sockets_and_processes() {
    let folder = tempfile::tempdir().unwrap();
    let [file, made, socket] =
        ["file", "made", "socket"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&file, "private").unwrap();
    let _listener = UnixListener::bind(&socket).unwrap();
    let mut victim = start_victim();
    let pid = victim.id().to_string();

    let probes = [
        ("open", file.as_str()),
        ("create", &made),
        ("remove", &file),
        ("connect", &socket),
        ("signal", &pid),
        ("trace", &pid),
        ("exec", ""),
        ("fork", ""),
        ("control", ""),
        ("set-limit", ""),
        ("map-code", ""),
        ("map-shared", ""),
    ];
    for (name, target) in probes {
        assert_eq!(
            attempt(WITH_FILTER, name, target),
            Err(Death::ForbiddenCall),
            "{name}"
        );
    }
    assert!(std::fs::exists(&file).unwrap());
    assert!(!std::fs::exists(&made).unwrap());

    for (name, target) in probes {
        assert_eq!(
            attempt(WITHOUT_FILTER, name, target).as_deref(),
            Ok("true"),
            "{name}"
        );
    }
    assert!(victim.wait().unwrap().success());
}

#[test]
fn a_worker_has_neither_the_descriptors_nor_the_variables_nor_the_room_of_its_host() {
    // A descriptor without close-on-exec, as a careless embedder might leave.
    let _leaked = rustix::io::dup(tempfile::tempfile().unwrap()).unwrap();
    for name in [
        "find-descriptor",
        "find-standard-stream",
        "find-variable",
        "map-much",
    ] {
        assert_eq!(
            attempt(WITH_FILTER, name, "").as_deref(),
            Ok("false"),
            "{name}"
        );
        assert!(probe(name, ""), "{name} fails in the host too");
    }
}

#[test]
fn a_worker_has_no_copy_of_its_hosts_memory() {
    // A plain fork of the host would have this at the same address.
    let secret: String = ('a'..='p').collect();
    let address = std::hint::black_box(secret.as_ptr()) as usize;
    let seen = attempt(WITH_FILTER, "peek", &address.to_string()).unwrap();
    assert!(!seen.contains(&secret));

    let control = attempt(WITH_FILTER, "peek", "").unwrap();
    assert!(control.as_bytes().starts_with(&OWN_SECRET), "{control}");
}

#[test]
fn a_template_with_a_second_thread_does_not_fork() {
    let error = start(WITH_A_THREAD).unwrap_err();
    assert!(error.to_string().contains("2 threads"), "{error}");
}

/// Runs `work` on a thread to which the system refuses this signal, as a container's filter might.
fn without_signal<T: Send + 'static>(signal: libc::c_int, work: fn() -> T) -> T {
    let is_that =
        SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, signal as u64).unwrap();
    let rules = [(
        libc::SYS_pidfd_send_signal,
        vec![SeccompRule::new(vec![is_that]).unwrap()],
    )];
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter =
        SeccompFilter::new(rules.into(), SeccompAction::Allow, refusal, architecture).unwrap();
    let thread = std::thread::spawn(move || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        work()
    });
    thread.join().unwrap()
}

#[test]
fn a_signal_that_the_system_refuses_is_an_error() {
    let start_and_stop = || start(WITH_FILTER)?.stop();
    start_and_stop().unwrap();
    for signal in [libc::SIGCONT, libc::SIGSTOP] {
        let error = without_signal(signal, start_and_stop).unwrap_err();
        assert!(error.to_string().contains("forbids stopping"), "{error}");
    }
}
