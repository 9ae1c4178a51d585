//! The choice of the WebAssembly boundary, and its cache. Its cells are tested with all others.

use std::fs;
use std::io::{Seek, SeekFrom, Write};

use codemode_fixtures::{assert_private, has};
use serde_json::json;

use crate::site::{Site, finish};

fn site() -> Site {
    Site::configured(&json!({ "tools": { "codeMode": { "runtime": "quickjs-wasi" } } }))
}

/// Runs a cell with the site's own cache, and gives the log.
#[track_caller]
fn start(site: &Site) -> String {
    let mut command = site.command(&["run", "-e", "return 6 * 7"]);
    let ran = finish(command.env("CODEMODE_CACHE_DIR", site.path("cache")), "");
    assert_eq!(ran.stdout, "42\n", "{}", ran.stderr);
    ran.stderr
}

#[test]
fn doctor_names_the_boundary_in_use() {
    has!(site().output(&["doctor"]), "its own WebAssembly instance");
    let by_default = Site::new().output(&["doctor"]);
    assert_eq!(
        by_default.contains("WebAssembly"),
        !cfg!(target_os = "linux")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_linux_that_forbids_filters_gets_web_assembly() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let calls = [(libc::SYS_seccomp, vec![])].into();
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, architecture);
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    // A filter holds for its thread, and for what that starts.
    let forbidden = std::thread::spawn(move || {
        seccompiler::apply_filter(&filter).unwrap();
        Site::new().output(&["doctor"])
    });
    has!(forbidden.join().unwrap(), "its own WebAssembly instance");
}

#[test]
fn the_guest_is_compiled_once_and_again_if_its_file_is_damaged() {
    let site = site();
    has!(start(&site), "compiling");
    assert_eq!(start(&site), "");

    let mut files = fs::read_dir(site.path("cache")).unwrap();
    let path = files.next().unwrap().unwrap().path();
    assert!(files.next().is_none());
    assert_private(&path);
    let sealed = path.metadata().unwrap().permissions();
    let copy = site.path("copy");
    fs::write(&copy, fs::read(&path).unwrap()).unwrap();
    let mut file = fs::File::options().write(true).open(&copy).unwrap();
    file.seek(SeekFrom::Start(1 << 20)).unwrap();
    file.write_all(b"damage").unwrap();
    file.set_permissions(sealed).unwrap();
    drop(file);
    fs::rename(copy, &path).unwrap();
    has!(start(&site), "compiling");
    assert_eq!(start(&site), "");

    // This is how a tool that writes files would leave it.
    #[cfg(unix)]
    {
        fs::write(site.path("copy"), fs::read(&path).unwrap()).unwrap();
        fs::rename(site.path("copy"), &path).unwrap();
        has!(start(&site), "compiling");
    }
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    let site = site();
    site.write("cache", "a file, and no folder");
    has!(start(&site), "cannot be kept", "CODEMODE_CACHE_DIR");
}
