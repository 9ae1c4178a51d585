//! What only an embedder can give the harness: answers, middleware, a reset and an expected
//! program.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use codemode_fixtures::model::{Step, in_turn, say};
use codemode_fixtures::{has, lacks};
use codemode_harness::codemode::{CodeMode, RunOptions};
use codemode_harness::{Core, Event, HarnessPlugin, Image, Store, Turn};
use codemode_workspace::Workspace;
use serde_json::json;

use super::site::{Lab, MODELS, Site, call, cell, results};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA\
                     DUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

pub(super) async fn check(lab: &Lab<'_>) -> Result<()> {
    the_user_is_asked(lab).await?;
    middleware_sees_every_result(lab).await?;
    a_reset_starts_afresh(lab).await?;
    the_fingerprint_covers_the_real_program(lab).await
}

fn core(site: &Site<'_>) -> Result<Core> {
    let mut config = site.config.clone();
    config["tools"] = json!({ "codeMode": true, "shell": true });
    let builder = CodeMode::builder().plugin(
        Workspace::open(site.path("work"))?
            .with_shell(true)
            .plugin(),
    );
    let core = Core::new(
        builder.config(config.to_string().parse()?).build()?,
        Store::at(site.path("state")),
    )?;
    Ok(core.with_plugin(codemode_codex::plugin_with(site.path("bin/codex")))?)
}

fn which_colour() -> Step {
    let option = |label| json!({ "label": label, "description": "A colour." });
    let question = json!({
        "id": "q",
        "header": "Paint",
        "question": "Which?",
        "options": [option("Red"), option("Teal")],
    });
    call(
        "message_user.request_user_input",
        json!({ "questions": [question] }),
    )
}

async fn the_user_is_asked(lab: &Lab<'_>) -> Result<()> {
    let wider = |cmd| {
        call(
            "exec_command",
            json!({
                "cmd": cmd,
                "sandbox_permissions": "require_escalated",
                "justification": "Please",
            }),
        )
    };
    let steps = [
        which_colour(),
        wider("touch no"),
        wider("touch yes"),
        say("done"),
    ];
    let site = lab.site(MODELS[2], in_turn(steps))?;
    let core = core(&site)?;
    let streamed = Arc::new(Mutex::new(Vec::new()));
    let approving =
        RunOptions::new().approver(|call| async move { call.input.as_str().contains("touch yes") });
    let sink = streamed.clone();
    let turn = Turn::new("Ask")
        .run_options(approving)
        .ask_user(|_| async { Some("2".into()) })
        .on_event(move |event| {
            if let Event::Text(text) = event {
                sink.lock().expect("no panic").push(text.to_owned());
            }
        });
    let answer = core.turn(&core.store().open("s")?, turn).await?;
    has!(results(&site.last_request())[0], "Teal");
    assert!(site.path("work/yes").exists() && !site.path("work/no").exists());
    let declined = answer
        .last_tool_error
        .context("the declined command is forgotten")?;
    assert!(!declined.may_have_started && declined.arguments.as_str().contains("touch no"));
    assert_eq!(*streamed.lock().expect("no panic"), ["d", "o", "n", "e"]);
    Ok(())
}

async fn middleware_sees_every_result(lab: &Lab<'_>) -> Result<()> {
    let steps = [
        cell("return 'sec' + 'ret'"),
        call("exec_command", json!({ "cmd": "printf sec; echo ret" })),
        which_colour(),
        say("done"),
    ];
    let site = lab.site(MODELS[2], in_turn(steps))?;
    let masking = HarnessPlugin::new("mask")
        .middleware_runtimes(["codex"])
        .result_middleware(|mut result| async {
            result.text = result.text.replace("secret", "masked");
            result
        });
    let core = core(&site)?.with_plugin(masking)?;
    let turn = Turn::new("Tell").ask_user(|_| async { Some("a secret shade".into()) });
    core.turn(&core.store().open("s")?, turn).await?;
    has!(results(&site.last_request())[0], "masked");
    has!(results(&site.last_request())[2], "a masked shade");
    lacks!(results(&site.last_request()).concat(), "secret");
    Ok(())
}

async fn a_reset_starts_afresh(lab: &Lab<'_>) -> Result<()> {
    let site = lab.site(MODELS[0], in_turn([say("noted")]))?;
    let core = core(&site)?;
    let session = core.store().open("s")?;
    core.turn(
        &session,
        Turn::new("quince").image(Image::new("image/png", PIXEL)),
    )
    .await?;
    has!(site.last_request(), "quince", "data:image/png");
    core.reset(&session).await?;
    assert_eq!(session.binding(), None);
    core.turn(&session, Turn::new("medlar")).await?;
    lacks!(site.last_request(), "quince");
    Ok(())
}

/// On a copy of npm's layout, whose launcher stays the same while its program changes.
async fn the_fingerprint_covers_the_real_program(lab: &Lab<'_>) -> Result<()> {
    let site = lab.site(MODELS[0], in_turn([say("noted")]))?;
    std::fs::create_dir_all(site.path("@openai/codex/bin"))?;
    std::fs::create_dir_all(site.path("@openai/codex-linux-x64/bin"))?;
    let launcher = site.path("@openai/codex/bin/codex.js");
    let native = site.path("@openai/codex-linux-x64/bin/codex");
    std::fs::rename(site.path("bin/codex"), &launcher)?;
    std::os::unix::fs::symlink(&launcher, site.path("bin/codex"))?;
    std::fs::write(&native, "one")?;

    let core = core(&site)?;
    let session = core.store().open("s")?;
    assert_eq!(
        core.turn(&session, Turn::new("Hello"))
            .await?
            .runtime_artifact,
        None
    );
    let artifact = core
        .turn(&session, Turn::new("Hello").runtime_artifact(None))
        .await?
        .runtime_artifact;
    let expecting =
        Turn::new("Hello").runtime_artifact(Some(artifact.context("no artifact came")?));
    core.turn(&session, expecting.clone()).await?;
    std::fs::write(&native, "two")?;
    has!(
        core.turn(&session, expecting)
            .await
            .expect_err("it has changed"),
        "would not run the expected program"
    );
    assert_eq!(site.model.requests().len(), 3);
    Ok(())
}
