//! Which harness gets a turn, and what it needs to start.

use codemode_fixtures::has;
use codemode_harness::*;
use serde_json::json;

use crate::support::{Bench, Outcome, Scripted, echo, harness};

#[test]
fn selection_follows_policy_then_priority_and_fails_closed() {
    let high = Scripted {
        support: Support::Yes { priority: 9 },
        ..harness("high", echo)
    };
    let unwilling = Scripted {
        support: Support::No("not this route".into()),
        ..harness("unwilling", echo)
    };
    let all = [
        &harness(EMBEDDED, echo),
        &harness("low", echo),
        &high,
        &unwilling,
    ];
    let named = |provider: &str, model: Option<&str>| {
        let models = json!({ "p/a": { "agentRuntime": model.map(|id| json!({ "id": id })) } });
        let config = json!({
            "models": { "providers": { "p": { "agentRuntime": { "id": provider } } } },
            "agents": { "defaults": { "models": models } },
        });
        Bench::of(config, &all).answered_by()
    };
    assert_eq!(named("auto", None), "high");
    assert_eq!(named("low", None), "low");
    assert_eq!(named("low", Some(EMBEDDED)), EMBEDDED);
    has!(named("unwilling", None), "not this route");
    has!(named("absent", None), "not registered");
    assert_eq!(
        Bench::of(json!({ "plugins": { "allow": ["low"] } }), &all).answered_by(),
        "low"
    );
    assert_eq!(
        Bench::of(json!({ "plugins": { "allow": [] } }), &all).answered_by(),
        EMBEDDED
    );
    let opt_in = || {
        [HarnessPlugin::new("x")
            .off_by_default()
            .harness(high.clone())]
    };
    has!(Bench::new(json!({}), opt_in()).answered_by(), "no harness");
    let enabled = json!({ "plugins": { "entries": { "x": { "enabled": true } } } });
    assert_eq!(Bench::new(enabled, opt_in()).answered_by(), "high");

    let core = Bench::of(json!({}), &all).core;
    let refused = core.with_plugin(HarnessPlugin::new("twin").harness(high));
    has!(refused.err().unwrap(), r#"its harness id "high" is taken"#);
}

#[test]
fn one_undeclared_route_empties_the_ids() {
    let mut declared = Route::default();
    declared.compatible_ids = Some(vec!["x".into()]);
    let mut overridden = Route::default();
    overridden.has_overrides = true;
    let both = declared.and(&overridden);
    assert_eq!(both.compatible_ids, Some(vec![]));
    assert!(both.has_overrides);
}

#[test]
fn a_failed_turn_is_never_replayed_on_another_harness() {
    let embedded = harness(EMBEDDED, echo);
    let failing = harness("x", |_| {
        Box::pin(async { Err(ModelError::new(ModelErrorKind::Transient, "busy")) })
    });
    let models = json!({ "p/b": { "agentRuntime": { "id": EMBEDDED } } });
    let config = json!({ "agents": { "defaults": { "models": models } } });
    assert_eq!(
        Bench::of(config, &[&embedded, &failing]).answered_by(),
        "busy"
    );
    has!(
        Bench::of(json!({}), &[&embedded, &harness("x", |_| panic!("oh"))]).answered_by(),
        "panicked"
    );
    assert!(embedded.log.lock().is_empty());
}

/// It answers with the key that it was given.
fn signing_in() -> Scripted {
    Scripted {
        signs_in: true,
        ..harness("own", |attempt| {
            Box::pin(async { Ok(AttemptResult::new(format!("{:?}", attempt.model().api_key))) })
        })
    }
}

#[test]
fn a_harness_that_signs_in_needs_no_credential() {
    let keyed = |key| json!({ "models": { "providers": { "p": { "apiKey": key } } } });
    let own = signing_in();
    has!(
        Bench::of(keyed("${NO_SUCH_KEY}"), &[&harness("x", echo)]).answered_by(),
        "NO_SUCH_KEY"
    );
    let seen = |key| {
        Bench::of(keyed(key), &[&own])
            .turn(Turn::new("hi"))
            .unwrap()
            .text
    };
    assert_eq!(
        [seen("${NO_SUCH_KEY}"), seen("chosen")],
        ["None", "Some(\"chosen\")"]
    );
}

#[test]
fn a_harness_that_signs_in_gets_only_a_profile_that_was_chosen() {
    let own = signing_in();
    let seen = |order, profile: Option<&str>| {
        let profiles = json!({ "work": { "provider": "p", "apiKey": "paid" } });
        let config = json!({ "auth": { "profiles": profiles, "order": order } });
        let turn = Turn::new("hi").profile(profile.map(Into::into));
        Bench::of(config, &[&own]).turn(turn).unwrap().text
    };
    assert_eq!(seen(json!({}), None), "None");
    has!(seen(json!({}), Some("work")), "paid");
    has!(seen(json!({ "p": ["work"] }), None), "paid");
}

#[test]
fn a_profile_with_no_address_sends_nothing_to_its_providers() {
    let profile = json!({ "provider": "p", "apiKey": "paid", "baseUrl": "${NO_SUCH_URL}" });
    let config = json!({ "auth": { "profiles": { "work": profile } } });
    has!(
        Bench::of(config, &[&harness("x", echo)]).answered_by(),
        "NO_SUCH_URL"
    );
}

#[test]
fn an_artifact_is_reported_on_request_and_checked_before_the_start() {
    let reporting = harness("x", |attempt| {
        Box::pin(async {
            let mut result = AttemptResult::new("ok");
            result.runtime_artifact = attempt
                .wants_runtime_artifact()
                .then(|| RuntimeArtifact::new("x", "same"));
            Ok(result)
        })
    });
    let bench = Bench::of(json!({}), &[&reporting]);
    let expecting = |artifact| bench.turn(Turn::new("hi").runtime_artifact(artifact));
    let refused = expecting(Some(RuntimeArtifact::new("x", "other")));
    has!(refused.unwrap_err(), "would not run the expected program");
    assert!(reporting.log.lock().is_empty());
    assert_eq!(bench.turn(Turn::new("hi")).unwrap().runtime_artifact, None);
    let artifact = expecting(None).unwrap().runtime_artifact;
    assert_eq!(artifact, Some(RuntimeArtifact::new("x", "same")));
    expecting(artifact).unwrap();
}

#[test]
fn a_harness_gets_a_turn_only_if_it_suits_each_profiles_route() {
    struct Picky;
    impl Harness for Picky {
        fn id(&self) -> &str {
            "picky"
        }

        fn supports(&self, route: &Route) -> Support {
            match &route.compatible_ids {
                Some(ids) if ids.contains(&"picky".into()) && !route.has_overrides => {
                    Support::Yes { priority: 1 }
                }
                _ => Support::No("not this route".into()),
            }
        }

        fn run_attempt<'a>(&'a self, attempt: &'a Attempt) -> codemode::BoxFuture<'a, Outcome> {
            echo(attempt)
        }
    }
    let declared = json!({ "compatibleIds": ["picky"] });
    for (second, chosen) in [
        (
            json!({ "runtimePolicy": declared, "baseUrl": "http://127.0.0.1:2" }),
            "picky",
        ),
        (json!({}), EMBEDDED),
        (
            json!({ "runtimePolicy": declared, "proxy": "http://127.0.0.1:3" }),
            EMBEDDED,
        ),
    ] {
        let mut profiles = json!({ "first": { "runtimePolicy": declared }, "second": second });
        for profile in profiles.as_object_mut().unwrap().values_mut() {
            profile["provider"] = "p".into();
            profile["apiKey"] = "a-key".into();
        }
        let plugins = [
            HarnessPlugin::new(EMBEDDED).harness(harness(EMBEDDED, echo)),
            HarnessPlugin::new("picky").harness(Picky),
        ];
        let config = json!({ "auth": { "profiles": profiles } });
        assert_eq!(Bench::new(config, plugins).answered_by(), chosen);
    }
}
