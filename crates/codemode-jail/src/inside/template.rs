//! The template's whole life: make a ready guest, then fork it once for each request.

use std::error::Error;
use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Read};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use codemode_guest::{Engine, Outside};
use codemode_protocol::failures;
use rustix::process::{self, Resource, Signal};

use super::process::{TIME_ZONE, ThisProcess};
use super::{pages, reaper};
use crate::control::{NO_WORKER, Request, VERSION_LINE};
use crate::sys::{self, Confinement};

/// The stack on which a worker parses and runs.
const STACK_BYTES: u64 = 16 << 20;

unsafe extern "C" {
    safe fn tzset();
}

/// What each worker inherits.
struct Ready {
    engine: Engine,
    confinement: Confinement,
}

/// Makes this process a template. `zone` is the host's `TZ`.
///
/// # Safety
/// No code of the program may run afterwards, since its descriptors are taken or closed.
pub(super) unsafe fn serve(zone: &OsStr) -> ! {
    // SAFETY: the host made descriptor 0 a socket, and by the caller's promise nothing else uses
    // it.
    let socket = unsafe { UnixStream::from_raw_fd(0) };
    // SAFETY: the caller's promise is the same.
    match unsafe { prepare(&socket, zone) } {
        Ok(ready) => serve_requests(&socket, |memory_bytes, theirs| {
            // SAFETY: `prepare` ended with a count of the threads, and nothing here starts one.
            unsafe { fork_worker(&ready, &socket, theirs, memory_bytes) }
        }),
        Err(cause) => serve_requests(&socket, |_, theirs| decline(&theirs, &cause)),
    }
}

/// # Safety
/// Nothing may use a descriptor above 2 that is open now.
unsafe fn prepare(socket: &UnixStream, zone: &OsStr) -> Result<Ready, Box<dyn Error>> {
    let prelude = read_prelude(socket)?;
    #[cfg(test)]
    let prelude = super::probes::take_orders(prelude);
    check_single_thread()?;
    // SAFETY: this is the caller's promise.
    unsafe { sys::close_from(3) }?;
    // SAFETY: there is one thread, as was just checked.
    unsafe { load_time_zone(zone) };
    reaper::start()?;

    let stack_bytes = sys::limit(Resource::Stack, STACK_BYTES)?;
    let engine = Engine::new(&ThisProcess, stack_bytes as usize / 2, &prelude)?;
    // An allocator may have started a thread meanwhile.
    check_single_thread()?;
    // SAFETY: there is one thread, as was just checked.
    let _ = unsafe { pages::prepare_for_forks() };
    let confinement = Confinement::prepare()?;
    engine.rehearse();
    // The C allocator tidies its free lists at a large request. Left to a worker, that would copy a
    // dozen pages.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(64 << 10)));
    check_single_thread()?;
    Ok(Ready {
        engine,
        confinement,
    })
}

fn read_prelude(socket: &UnixStream) -> Result<String, Box<dyn Error>> {
    let (length, _) = sys::receive_number(socket.as_fd())?;
    let mut greeting = String::new();
    socket.take(length).read_to_string(&mut greeting)?;
    let prelude = greeting
        .strip_prefix(VERSION_LINE)
        .ok_or("the worker program is of another version")?;
    Ok(prelude.into())
}

/// A fork has only the thread that made it, so a lock that another held would stay locked in every
/// worker.
fn check_single_thread() -> Result<(), Box<dyn Error>> {
    match sys::thread_count()? {
        1 => Ok(()),
        threads => Err(format!(
            "the worker program has {threads} threads before `main`, and so cannot fork; name \
             another, such as the `codemode` binary, as the worker program"
        )
        .into()),
    }
}

/// A worker cannot open the zone's file.
///
/// # Safety
/// The process must have one thread.
unsafe fn load_time_zone(zone: &OsStr) {
    if !zone.is_empty() {
        // SAFETY: the environment may change only while no other thread reads it, and there is
        // none.
        unsafe { std::env::set_var("TZ", zone) };
    }
    tzset();
    if let Some(name) = name_of_zone(zone) {
        TIME_ZONE.get_or_init(|| name);
    }
}

/// `TZ` holds a name or a file's path. Without it, the system's zone is a link to such a file.
fn name_of_zone(zone: &OsStr) -> Option<String> {
    let given = match zone.to_str()?.trim_start_matches(':') {
        "" | "/etc/localtime" => match std::fs::read_link("/etc/localtime") {
            Ok(file) => file.to_str()?.to_owned(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => "UTC".into(),
            Err(_) => std::fs::read_to_string("/etc/timezone").ok()?,
        },
        given => given.into(),
    };
    Some(given.rsplit("zoneinfo/").next()?.trim().into())
}

/// Serves requests until the host is gone, and then ends this process and its workers.
fn serve_requests(socket: &UnixStream, provide_worker: impl Fn(u64, UnixStream)) -> ! {
    while let Ok((number, Some(theirs))) = sys::receive_number(socket.as_fd()) {
        let theirs = UnixStream::from(theirs);
        match Request::from_number(number) {
            Some(Request::Fork { memory_bytes }) => provide_worker(memory_bytes, theirs),
            Some(Request::HowEnded(worker)) => {
                let _ = sys::send_number(&theirs, reaper::signal_that_ended(worker), None);
            }
            None => {}
        }
    }
    if process::getpgrp() == process::getpid() {
        let _ = process::kill_current_process_group(Signal::KILL);
    }
    ThisProcess.exit()
}

/// Tells the host why it gets no worker.
fn decline(theirs: &UnixStream, cause: &dyn Display) {
    let answer = [&NO_WORKER.to_le_bytes(), cause.to_string().as_bytes()].concat();
    let _ = sys::send(theirs.as_fd(), &answer);
}

/// Returns in the template alone.
///
/// # Safety
/// The process must have one thread.
unsafe fn fork_worker(ready: &Ready, socket: &UnixStream, theirs: UnixStream, memory_bytes: u64) {
    ThisProcess.give_way();
    // SAFETY: with one thread no lock is held, so the child may use the allocator and the engine.
    match unsafe { libc::fork() } {
        0 => become_worker(ready, socket, theirs, memory_bytes),
        -1 => decline(
            &theirs,
            &sys::no_process(&"forking a worker", &io::Error::last_os_error()),
        ),
        _ => {}
    }
}

fn become_worker(ready: &Ready, socket: &UnixStream, own: UnixStream, memory_bytes: u64) -> ! {
    ThisProcess.give_way();
    if greet(socket, own.into()).is_err() {
        ThisProcess.exit();
    }
    ready.engine.warm_up();
    #[cfg(test)]
    super::probes::run_in_place_of_guest(&ready.confinement, memory_bytes);
    // SAFETY: this function does not return, and the guest uses descriptor 0 alone.
    if let Err(cause) = unsafe { ready.confinement.enter(memory_bytes) } {
        ready.engine.refuse(failures::no_sandbox(cause));
    }
    ready.engine.run(memory_bytes as usize)
}

/// Puts the worker's own socket in place of the template's, and gives the host the means to kill
/// it.
fn greet(socket: &UnixStream, own: OwnedFd) -> io::Result<()> {
    rustix::stdio::dup2_stdin(own)?;
    let pid = process::getpid().as_raw_pid() as u64;
    sys::send_number(socket, pid, sys::own_handle().as_ref().map(AsFd::as_fd))
}
