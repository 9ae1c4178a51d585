//! The workspace tools on real folders.

use std::fs;
use std::path::PathBuf;

use codemode_fixtures::has;
use codemode_namespaces::CallContext;
use codemode_workspace::Workspace;
use futures_lite::future::block_on;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The workspace is `inside`, beside a file that must stay out of reach.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site =
            Self(tempfile::tempdir_in(dunce::canonicalize(std::env::temp_dir()).unwrap()).unwrap());
        for (path, text) in [
            ("outside.txt", "private needle"),
            (".gitignore", "*.txt"),
            ("inside/.gitignore", "*.log\nbuild/"),
            ("inside/a.txt", "\u{FEFF}one\r\nneedle two\r\nthree"),
            ("inside/a/b.rs", "needle"),
            ("inside/a/c.log", "needle"),
            ("inside/build/d.rs", "needle"),
            ("inside/e.bin", "needle\0"),
        ] {
            let path = site.path(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        // Windows lets few users make links.
        #[cfg(unix)]
        for (target, link) in [("../outside.txt".into(), "link"), (site.path(""), "up")] {
            std::os::unix::fs::symlink::<PathBuf, _>(target, site.path("inside").join(link))
                .unwrap();
        }
        site
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn workspace(&self) -> Workspace {
        Workspace::open(self.path("inside"))
            .unwrap()
            .with_shell(true)
    }

    fn call(&self, name: &str, input: Value) -> Result<Value, String> {
        let mut tools = self.workspace().plugin().tools.into_iter();
        let tool = tools.find(|tool| tool.definition().name == name).unwrap();
        let output = block_on(tool.call(input.into(), CallContext::default()))
            .map_err(|error| error.to_string())?;
        Ok(output.details.unwrap().parse().unwrap())
    }

    fn paths(&self, name: &str, input: Value) -> Vec<String> {
        let found = self.call(name, input).unwrap();
        let key = if name == "ls" { "entries" } else { "matches" };
        let items = found[key].as_array().unwrap();
        items
            .iter()
            .map(|item| item["path"].as_str().unwrap().into())
            .collect()
    }
}

#[test]
fn read_gives_lines() {
    let site = Site::new();
    for (input, text, truncated) in [
        (
            json!({ "path": "a.txt" }),
            "one\r\nneedle two\r\nthree",
            false,
        ),
        (
            json!({ "path": "a/../a.txt", "offset": 2, "limit": 1 }),
            "needle two\r\n",
            true,
        ),
        (
            json!({ "path": site.path("inside/a.txt"), "offset": 9 }),
            "",
            false,
        ),
    ] {
        assert_eq!(
            site.call("read", input),
            Ok(json!({ "text": text, "truncated": truncated }))
        );
    }
    fs::write(site.path("inside/long"), "123456\n".repeat(400_000)).unwrap();
    let long = site.call("read", json!({ "path": "long" })).unwrap();
    assert_eq!(long["text"].as_str().unwrap().len(), (2 << 20) / 7 * 7);
    assert_eq!(long["truncated"], true);
    let refusal = |path| site.call("read", json!({ "path": path })).unwrap_err();
    has!(refusal("a"), "not a regular file");
    #[cfg(target_os = "linux")]
    {
        rustix::fs::mkfifoat(rustix::fs::CWD, site.path("inside/pipe"), 0o600.into()).unwrap();
        has!(refusal("pipe"), "not a regular file");
    }
}

#[test]
fn ls_and_grep_follow_gitignore_and_no_link() {
    let site = Site::new();
    let links: &[&str] = if cfg!(unix) { &["link", "up"] } else { &[] };
    assert_eq!(
        site.paths("ls", json!({})),
        [&[".gitignore", "a", "a.txt", "e.bin"], links].concat()
    );
    assert_eq!(site.paths("ls", json!({ "glob": "*.rs" })), ["a/b.rs"]);
    assert_eq!(
        site.call("ls", json!({ "path": "a" })).unwrap()["entries"],
        json!([{ "path": "a/b.rs", "kind": "file", "bytes": 6 }])
    );
    assert_eq!(
        site.paths("grep", json!({ "pattern": "needle" })),
        ["a/b.rs", "a.txt"]
    );
    let found = site
        .call("grep", json!({ "pattern": "two$|^one", "path": "a.txt" }))
        .unwrap();
    assert_eq!(
        found["matches"],
        json!([
            { "path": "a.txt", "line": 1, "text": "one" },
            { "path": "a.txt", "line": 2, "text": "needle two" },
        ])
    );
    has!(
        site.call("grep", json!({ "pattern": "(" })).unwrap_err(),
        "unclosed"
    );
}

#[test]
fn a_gitignore_above_the_workspace_counts_only_in_a_repository() {
    let site = Site::new();
    fs::create_dir(site.path(".git")).unwrap();
    assert_eq!(site.paths("ls", json!({ "glob": "*.txt" })), ["a.txt"]);
    fs::write(site.path(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
    assert!(site.paths("ls", json!({ "glob": "*.txt" })).is_empty());
}

#[test]
fn no_path_leaves_the_workspace() {
    let site = Site::new();
    for path in [
        json!("../outside.txt"),
        json!(site.path("outside.txt")),
        #[cfg(unix)]
        json!("link"),
        #[cfg(unix)]
        json!("up/outside.txt"),
        #[cfg(windows)]
        json!(r"a\..\..\outside.txt"),
        #[cfg(windows)]
        json!(site.path("outside.txt").canonicalize().unwrap()),
        #[cfg(windows)]
        json!("C:outside.txt"),
        #[cfg(windows)]
        json!(r"\Windows"),
        #[cfg(windows)]
        json!(r"\\.\pipe\a"),
        json!(".."),
    ] {
        for (name, input) in [
            ("read", json!({ "path": path })),
            ("ls", json!({ "path": path })),
            ("grep", json!({ "path": path, "pattern": "" })),
        ] {
            has!(site.call(name, input).unwrap_err(), "outside the workspace");
        }
    }
    assert!(
        site.paths("grep", json!({ "pattern": "private", "glob": "../*" }))
            .is_empty()
    );
}

#[cfg(windows)]
#[test]
fn a_path_may_be_spelt_in_each_way_that_windows_allows_but_names_no_device_or_stream() {
    let site = Site::new();
    let file = site.path(r"inside\a\b.rs");
    let usual = file.to_str().unwrap();
    let verbatim = format!(r"\\?\{usual}");
    for path in [
        r"A\B.RS",
        &usual.to_uppercase(),
        &usual.replace('\\', "/"),
        &verbatim,
    ] {
        assert_eq!(
            site.call("read", json!({ "path": path })).unwrap()["text"],
            "needle"
        );
    }
    assert_eq!(site.paths("ls", json!({ "glob": r"A\*.RS" })), ["a/b.rs"]);
    for path in [
        "NUL",
        "a/com1.txt",
        "a.txt:hidden",
        "a.txt.",
        ".. /outside.txt",
    ] {
        for name in ["read", "ls"] {
            has!(
                site.call(name, json!({ "path": path })).unwrap_err(),
                "no ordinary file"
            );
        }
    }
}

#[cfg(windows)]
#[test]
fn the_shell_is_cmd_and_gets_its_line_as_it_was_written() {
    let site = Site::new();
    let run = |command: &str| site.call("exec", json!({ "command": command }));
    let ran = run(r#"type "a\b.rs" && echo "x y"&& exit 3"#).unwrap();
    assert_eq!(ran["stdout"], "needle\"x y\"\r\n");
    assert_eq!(ran["exitCode"], 3);
    codemode_fixtures::lacks!(run("set").unwrap(), "CARGO_PKG_NAME");
    has!(run("echo a\necho b").unwrap_err(), "nothing ran");
}

#[cfg(unix)]
#[test]
fn the_shell_has_a_short_environment_and_bounded_output() {
    let site = Site::new();
    let run = |command: &str| site.call("exec", json!({ "command": command })).unwrap();
    let want =
        json!({ "exitCode": 3, "stdout": "needle", "stderr": "unset\n", "truncated": false });
    assert_eq!(
        run("cat a/b.rs; echo ${CARGO_PKG_NAME:-unset} >&2; exit 3"),
        want
    );
    let flood = run("head -c 5000000 /dev/zero; kill -9 $$");
    assert_eq!(flood["stdout"].as_str().unwrap().len(), 1 << 20);
    assert_eq!(flood["truncated"], true);
    assert_eq!(flood["exitCode"], 137);
}

#[cfg(target_os = "linux")]
#[test]
fn the_shells_processes_end_with_its_call() {
    use codemode_fixtures::{eventually, processes};
    use futures_lite::future::poll_once;

    let site = Site::new();
    let left = site
        .call("exec", json!({ "command": "sleep 600 & echo $!" }))
        .unwrap();
    eventually("the child is gone", || {
        processes::state(left["stdout"].as_str().unwrap().trim().parse().unwrap()).is_none()
    });

    let shell = site.workspace().plugin().tools.pop().unwrap();
    let mut call = shell.call(
        json!({ "command": "sleep 600 & echo $! > pid; wait" }).into(),
        CallContext::default(),
    );
    assert!(block_on(poll_once(&mut call)).is_none());
    let pid = || {
        let text = fs::read_to_string(site.path("inside/pid")).ok()?;
        text.trim().parse().ok()
    };
    eventually("the child has started", || pid().is_some());
    drop(call);
    eventually("the child is gone", || {
        processes::state(pid().unwrap()).is_none()
    });
}

#[test]
fn a_long_line_is_searched_across_its_windows() {
    let site = Site::new();
    let line = format!(
        "{}first{}last{}",
        "x".repeat(65_000),
        "y".repeat(30_000),
        "z".repeat(100_000)
    );
    fs::write(site.path("inside/long"), line).unwrap();
    for (pattern, matches) in [
        ("firsty+last", 1),
        ("z$", 1),
        ("y$", 0),
        ("^y", 0),
        (r"\bz", 0),
    ] {
        let found = site.paths("grep", json!({ "pattern": pattern, "path": "long" }));
        assert_eq!(found.len(), matches, "{pattern}");
    }
}
